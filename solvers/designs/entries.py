"""Sampled entries of a matrix: completion."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvers._arrays import Array, Indices, real_array
from solvers._jit import compiled
from solvers.designs.base import Design, matrix_shape
from solvers.designs.sparse_products import Positions, SparseMatrix, sampled_product


class Entries(Design):
    """Sampled entries `Θ[rows[i], cols[i]]` of a matrix of this shape. Repeats are allowed."""

    rows: NDArray[np.integer]
    cols: NDArray[np.integer]

    def __init__(self, rows: Any, cols: Any, shape: tuple[int, int]) -> None:
        self.shape = matrix_shape(shape)
        self.rows = _positions(rows, self.shape[0], "rows")
        self.cols = _positions(cols, self.shape[1], "cols")
        if len(self.rows) != len(self.cols):
            raise ValueError(f"rows has length {len(self.rows)} but cols has {len(self.cols)}")
        if max(len(self.rows), *self.shape) >= 2**32:
            raise ValueError("Entries takes fewer than 2³² entries, rows and columns")
        self.label_shape = self.rows.shape

    @cached_property
    def in_order(self) -> tuple["Entries", Positions]:
        """These entries in the order that makes products quick, and where each came from.

        They go by bands of the long side, whose part of a factor stays in cache, and within a band
        along the short side. Neighbours then seldom add to the same row, which would stall.
        """
        long, short = (self.rows, self.cols)[:: 1 if self.shape[0] >= self.shape[1] else -1]
        band = min(max(self.size // self.n_labels, 16), 256)
        order = _sorted_by(short, 1, min(self.shape), np.arange(self.n_labels, dtype=np.uint32))
        order, entries = _sorted_by(long, band, max(self.shape), order), Entries.__new__(Entries)
        entries.shape, entries.label_shape = self.shape, self.label_shape
        entries.rows, entries.cols = (
            side.astype(np.uint32)[order] for side in (self.rows, self.cols)
        )
        return entries, order

    @cached_property
    def sampling_weights(self) -> tuple[Array, Array]:
        rows, cols = (
            np.bincount(*side)
            for side in ((self.rows, None, self.shape[0]), (self.cols, None, self.shape[1]))
        )
        return rows / self.n_labels**0.5, cols / self.n_labels**0.5

    def apply_factors(self, left: Array, right: Array) -> Array:
        return sampled_product(*self._positions, left, right)

    def adjoint_matrix(self, v: Array) -> SparseMatrix:
        return SparseMatrix(*self._positions, v, self.shape)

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

    @property
    def _positions(self) -> tuple[Positions, Positions]:
        return self.rows.astype(np.uint32, copy=False), self.cols.astype(np.uint32, copy=False)

    @cached_property
    def _places(self) -> Indices:
        return self.rows.astype(np.intp) * self.shape[1] + self.cols.astype(np.intp)

    @cached_property
    def _counts(self) -> Array:
        return self.adjoint(np.ones((1, self.n_labels)))


@compiled
def _sorted_by(keys: NDArray[np.integer], band: int, size: int, order: Positions) -> Positions:
    """Sort `order` stably by key // band, for keys below `size`."""
    starts, result = np.zeros(size + 1, np.intp), np.empty_like(order)
    bands = np.arange(size) // band
    for key in keys:
        starts[bands[key] + 1] += 1
    for key in range(size):
        starts[key + 1] += starts[key]
    for i in order:
        own = bands[keys[i]]
        result[starts[own]] = i
        starts[own] += 1
    return result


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
