"""Sampled entries of a matrix: completion."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from solvers._arrays import Array, Indices, real_array
from solvers._jit import compiled
from solvers.designs.base import Design, matrix_shape


class Entries(Design):
    """Sampled entries `Θ[rows[i], cols[i]]` of a matrix of this shape. Repeats are allowed."""

    def __init__(self, rows: Any, cols: Any, shape: tuple[int, int]) -> None:
        self.shape = matrix_shape(shape)
        self.rows = _positions(rows, self.shape[0], "rows")
        self.cols = _positions(cols, self.shape[1], "cols")
        if len(self.rows) != len(self.cols):
            raise ValueError(f"rows has length {len(self.rows)} but cols has {len(self.cols)}")
        self.label_shape = self.rows.shape
        self._places = self.rows * self.shape[1] + self.cols

    def apply(self, x: Array) -> Array:
        return x.take(self._places, axis=1)

    def adjoint(self, v: Array) -> Array:
        sums = np.zeros((len(v), self.size))
        _scatter(v.reshape(len(v), self.n_labels), self._places, sums)
        return sums

    def ridge(self, prior: Array, labels: Array, weight: Array) -> Array:
        return self.ridge_map(labels, weight)(prior)

    def ridge_map(self, labels: Array, weight: Array) -> Callable[[Array], Array]:
        pull, damping = weight * self.adjoint(labels), 1 + weight * self._counts
        return lambda prior: (prior + pull) / damping

    def unexplained(self, v: Array) -> Array:
        return v - self.apply(self.adjoint(v) / np.maximum(self._counts, 1))

    def matrix(self) -> Any:
        from scipy import sparse

        n = self.n_labels
        kind = np.int32 if max(n, self.size) < 2**31 else np.int64  # scikit-learn wants 32 bits
        places = (np.arange(n, dtype=kind), self._places.astype(kind))
        return sparse.csr_array((np.ones(n), places), shape=(n, self.size))

    @cached_property
    def _counts(self) -> Array:
        return self.adjoint(np.ones((1, self.n_labels)))


@compiled
def _scatter(v: Array, places: Indices, sums: Array) -> None:
    for k in range(len(v)):
        for i in range(places.size):
            sums[k, places[i]] += v[k, i]


def _positions(values: Any, size: int, name: str) -> Indices:
    array = real_array(values, name)
    if array.ndim != 1 or array.size == 0 or np.any(array != np.floor(array)):
        raise ValueError(f"{name} must be a non-empty vector of integers")
    if array.min() < 0 or array.max() >= size:
        stray = array.min() if array.min() < 0 else array.max()
        raise ValueError(f"{name} holds {stray:.0f}, out of the range 0 to {size - 1}")
    return array.astype(np.intp)
