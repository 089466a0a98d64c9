"""What the paper's tuning and the theory's have in common."""

from math import log, sqrt
from typing import Annotated, Any, Literal

from sim.declare import Array, requires
from sim.values import Must

Loss = Literal["sorted_huber", "huber", "huber_classical", "least_squares"]
Bound = Literal["op_norm", "max_norm", "none"] | None
Power = Literal[1, 2]
Offset = Annotated[float, Must("at least 1", lambda value: value >= 1)]

for_matrices = requires(lambda d1: d1 is not None, "this method needs a truth that is a matrix")
scaled_by_sigma = requires(
    lambda sigma, q: q == 1 or sigma > 0, "this tuning is scaled by σ; with no noise, use q=1"
)


def loss_of(name: Loss, tau: float, weights: Array, q: int) -> Any:
    """The loss for as many labels as there are weights. Huber's level gains the factor √log N."""
    from solvers import Huber, LeastSquares, SortedHuber

    if name == "sorted_huber":
        return SortedHuber(tau, weights, q)
    if name == "least_squares":
        return LeastSquares(q)
    return Huber(tau * sqrt(log(len(weights))) if name == "huber" else tau, q)


def is_bounded(bound: Bound) -> bool:
    return bound not in (None, "none")


def nuclear_of(level: float, bound: Bound, a: float | None) -> Any:
    from solvers import Nuclear

    return Nuclear(level, **{str(bound): a}) if is_bounded(bound) else Nuclear(level)
