"""L-BFGS, with a preconditioner that is on the Hessian's scale and may change at each step."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from solvers._arrays import Array

MEMORY = 4


class Evaluation(Protocol):
    x: Array
    value: float
    gradient: Array

    def precondition(self, vector: Array) -> Array:
        """Multiply by a guess of the inverse Hessian here."""


Here = TypeVar("Here", bound=Evaluation)


def lbfgs(evaluate: Callable[[Array], Here], here: Here) -> Iterator[tuple[Here, float]]:
    """Yield each point and the decrease that its step promised, until no step helps."""
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    while True:
        direction, weights = -here.gradient, []
        for move, change, bend in reversed(pairs):
            weights.append(move @ direction / bend)
            direction -= weights[-1] * change
        direction = here.precondition(direction)
        for (move, change, bend), weight in zip(pairs, reversed(weights), strict=True):
            direction += (weight - change @ direction / bend) * move
        slope = float(here.gradient @ direction)
        there = _search(evaluate, here, direction, slope) if slope < 0 else None
        if there is None:
            return
        move, change = there.x - here.x, there.gradient - here.gradient
        if (bend := float(move @ change)) > 0:
            pairs.append((move, change, bend))
        here = there
        yield here, -slope / 2


def _search(
    evaluate: Callable[[Array], Here], here: Here, direction: Array, slope: float
) -> Here | None:
    """Backtrack. Where the value changes by less than its rounding, the slope alone decides."""
    length, rounding = 1.0, 1e-13 * abs(here.value)
    for _ in range(25):
        there = evaluate(here.x + length * direction)
        rise, new_slope = there.value - here.value, float(there.gradient @ direction)
        if rise <= 1e-4 * length * slope - rounding or (
            rise <= rounding and new_slope < -0.9 * slope
        ):
            return there
        secant = slope / (slope - new_slope) if new_slope > 0 else 0.0
        del there  # before the next takes its room
        length *= min(max(secant, 0.2), 0.6)
    return None
