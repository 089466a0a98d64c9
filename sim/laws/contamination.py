"""Contaminations. Each returns `y`, or `(X, y)`, with `count` = round(εN) labels or rows changed.

The labels that are changed at one ε are changed, in the same way, at every larger ε.
"""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator

from sim.declare import Array, requires
from sim.laws.draws import signs
from sim.values import Finite, Must, NonNegative

Position = Annotated[float, Must("in [0, 1]", lambda value: 0 <= value <= 1)]
of_features = requires(
    lambda dense: dense is not False, "it needs a dense design, with a row for each label"
)


def none(y: Array) -> Array:
    """No outliers."""
    return y


def shift_first(y: Array, count: int, magnitude: float) -> Array:
    """The magnitude is added to the first round(εN) labels."""
    return _add(y, np.arange(count), magnitude)


def shift(rng: Generator, y: Array, count: int, magnitude: float) -> Array:
    """The magnitude is added to round(εN) labels, chosen at random."""
    return _add(y, rng.permutation(y.size)[:count], magnitude)


def random_sign(rng: Generator, y: Array, count: int, magnitude: float) -> Array:
    """The magnitude, with a random sign, is added to round(εN) labels, chosen at random."""
    places = rng.permutation(y.size)[:count]
    return _add(y, places, magnitude * signs(rng, y.size)[:count])


def flip(rng: Generator, y: Array, count: int) -> Array:
    """round(εN) labels, chosen at random, change their sign."""
    places = rng.permutation(y.size)[:count]
    return _add(y, places, -2 * y.flat[places])


def adversary(y: Array, count: int, magnitude: float, X: Any, truth: Array) -> Array:
    """An adversary who sees the features takes the round(εN) labels with the largest |⟨Xᵢ, v⟩|,
    and pushes each by the magnitude times the sign of ⟨Xᵢ, v⟩. It aims along v = −Θ*, where the
    penalty's bias helps it, or along the first coordinate if Θ* is zero."""
    from solvers import as_design

    direction = -truth if truth.any() else np.eye(1, truth.size)
    leverage = as_design(X).predict(direction).ravel()
    places = np.argsort(-np.abs(leverage), kind="stable")[:count]
    return _add(y, places, np.where(leverage[places] < 0, -magnitude, magnitude))


def block(
    rng: Generator, y: Array, count: int, magnitude: float, position: Position | None = None
) -> Array:
    """The magnitude is added to round(εN) consecutive labels. They lie at random, or at the
    position: 0 is the start and 1 the end."""
    room = y.size - count
    start = min(int((rng.random() if position is None else position) * (room + 1)), room)
    return _add(y, np.arange(start, start + count), magnitude)


@of_features
def leverage(
    rng: Generator,
    X: Any,
    y: Array,
    count: int,
    magnitude: float,
    location: Finite,
    scale: NonNegative,
) -> tuple[Array, Array]:
    """The magnitude is added to round(εN) labels, chosen at random, and their features are
    replaced by independent normal ones with mean `location` and standard deviation `scale`."""
    places, X = rng.permutation(y.size)[:count], _features(X)
    X[places] = rng.normal(location, scale, (count, *X.shape[1:]))
    return X, _add(y, places, magnitude)


@of_features
def cellwise(
    rng: Generator, X: Any, y: Array, epsilon: float, magnitude: float
) -> tuple[Array, Array]:
    """A share ε of the entries of X, chosen at random, is replaced by the magnitude. The labels
    stay those of the clean X."""
    X = _features(X)
    X.flat[rng.permutation(X.size)[: round(epsilon * X.size)]] = magnitude
    return X, y


def _features(X: Any) -> Array:
    if not isinstance(X, np.ndarray):
        raise ValueError("this contamination needs a dense design, with a row for each label")
    return X.copy()


def _add(y: Array, places: Any, amounts: Any) -> Array:
    changed = y.copy()
    changed.ravel()[places] += amounts
    return changed
