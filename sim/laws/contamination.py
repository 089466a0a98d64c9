"""Contaminations. Each returns the labels `y` with `count` = round(εN) of them changed.

The labels that are changed at one ε are changed, in the same way, at every larger ε.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from sim.declare import Array
from sim.laws.draws import signs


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


def _add(y: Array, places: Any, amounts: Any) -> Array:
    changed = y.copy()
    changed.ravel()[places] += amounts
    return changed
