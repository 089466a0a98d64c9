"""The Burer–Monteiro estimator, with the loss and the sparse penalty of the convex one."""

import warnings
from typing import Any

import numpy as np

from sim.declare import Array, Sizes, only_if
from sim.methods.parts import Loss, Power, for_matrices, scaled_by_sigma
from sim.methods.theory import penalised
from sim.values import Count, Natural, NonNegative

shared_conditions = only_if(
    sigma=lambda q: q == 2,
    tau=lambda loss: loss != "least_squares",
    chi=lambda decomposition: decomposition is not False,
)


@for_matrices
@scaled_by_sigma
@shared_conditions
def burer_monteiro(
    X: Any,
    y: Array,
    sizes: Sizes,
    sigma: NonNegative | None,
    rank: Natural,
    loss: Loss = "sorted_huber",
    q: Power = 2,
    tau: NonNegative = 1.0,
    chi: NonNegative = 0.9,
    iterations: Count = 300,
) -> dict[str, Any]:
    """Minimises the loss over matrices of at most the given rank, with no nuclear penalty. A
    decomposition's Γ has the convex estimator's SLOPE penalty. The minimum need not be attained,
    so the estimate is the last iterate, and `stationary` says whether it had come to rest."""
    from solvers import ConvergenceWarning, solve_rank

    convex = penalised(sizes, sigma, None, None, loss, q=q, tau=tau, chi=chi)
    sparse = convex.penalty.sparse if sizes.decomposition else None
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = solve_rank(X, y, convex.loss, rank, sparse, max_iter=iterations)
    parts: dict[str, Any] = (
        {"low_rank": fit.low_rank, "sparse": fit.sparse} if sparse else {"factors": fit.factors}
    )
    return parts | {"outliers": fit.outliers, "stationary": fit.status == "stationary"}


@for_matrices
@scaled_by_sigma
@shared_conditions
def two_step(
    X: Any,
    y: Array,
    sizes: Sizes,
    sigma: NonNegative | None,
    loss: Loss = "sorted_huber",
    q: Power = 2,
    tau: NonNegative = 1.0,
    lam: NonNegative = 0.7,
    chi: NonNegative = 0.9,
    iterations: Count = 300,
) -> dict[str, Any]:
    """The Burer–Monteiro estimator at the rank where the convex estimate's singular values drop
    most. Its plain rank would be too high, since it keeps some values that are noise."""
    from solvers import solve

    convex = penalised(sizes, sigma, None, None, loss, q=q, tau=tau, lam=lam, chi=chi)
    first = solve(X, y, convex.loss, convex.penalty)
    if first.status != "converged" or first.factors is None:
        raise RuntimeError(f"the convex fit has the status {first.status}")
    values = np.append(first.factors.s, 0.0)
    rank = int(np.argmin(np.diff(values))) + 1 if len(values) > 1 else 0
    return burer_monteiro(X, y, sizes, sigma, rank, loss, q, tau, chi, iterations)
