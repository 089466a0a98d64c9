"""Designs for a matrix parameter that never form their N × d1·d2 matrix."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from solvers._arrays import Array, Indices, real_array
from solvers._designs import Design, as_design
from solvers._jit import compiled


class Entries(Design):
    """Sampled entries `Θ[rows[i], cols[i]]` of a matrix of this shape. Repeats are allowed."""

    def __init__(self, rows: Any, cols: Any, shape: tuple[int, int]) -> None:
        self.shape = _matrix_shape(shape)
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


class Identity(Design):
    """Every entry of a matrix of this shape, observed once: robust PCA."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = self.label_shape = _matrix_shape(shape)

    def apply(self, x: Array) -> Array:
        return x.copy()

    def adjoint(self, v: Array) -> Array:
        return v.copy()

    def ridge(self, prior: Array, labels: Array, weight: Array) -> Array:
        return (prior + weight * labels) / (1 + weight)

    def unexplained(self, v: Array) -> Array:
        return np.zeros_like(v)

    def matrix(self) -> Any:
        from scipy import sparse

        return sparse.eye_array(self.size, format="csr")


class MultiTask(Design):
    """The labels XΘ, for X of shape (n, d1). `solve` reads the number of tasks d2 from y."""

    def __init__(self, X: Any, n_tasks: int | None = None) -> None:
        self.X, self.n_tasks = real_array(X, "X"), n_tasks
        if self.X.ndim != 2:
            raise ValueError(f"MultiTask needs X of shape (n, d1), not {self.X.shape}")
        self._task = as_design(self.X)
        self.shape = _matrix_shape((self.X.shape[1], 1 if n_tasks is None else n_tasks))
        self.label_shape = (len(self.X), self.shape[1])
        self._square_sum = self._task.square_sum * self.shape[1]
        self.can_factorise = self._task.can_factorise

    @property
    def square_sum(self) -> float:
        return self._square_sum

    def apply(self, x: Array) -> Array:
        return (self.X @ x.reshape(len(x), *self.shape)).reshape(len(x), -1)

    def adjoint(self, v: Array) -> Array:
        return (self.X.T @ v.reshape(len(v), *self.label_shape)).reshape(len(v), -1)

    def ridge(self, prior: Array, labels: Array, weight: Array) -> Array:
        weights = np.repeat(weight, self.shape[1], axis=0)
        return self._join(self._task.ridge(self._by_task(prior), self._by_task(labels), weights))

    def unexplained(self, v: Array) -> Array:
        return self._join(self._task.unexplained(self._by_task(v)))

    def matrix(self) -> Any:
        from scipy import sparse

        return sparse.kron(self.X, sparse.eye_array(self.shape[1]), format="csr")

    def _by_task(self, rows: Array) -> Array:
        tasks = self.shape[1]
        return rows.reshape(len(rows), -1, tasks).mT.reshape(len(rows) * tasks, -1)

    def _join(self, rows: Array) -> Array:
        fits = len(rows) // self.shape[1]
        return np.ascontiguousarray(rows.reshape(fits, self.shape[1], -1).mT).reshape(fits, -1)


@compiled
def _scatter(v: Array, places: Indices, sums: Array) -> None:
    for k in range(len(v)):
        for i in range(places.size):
            sums[k, places[i]] += v[k, i]


def _matrix_shape(shape: Any) -> tuple[int, int]:
    sides = np.asarray(shape)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise ValueError(f"shape must be two positive integers, not {shape!r}")
    return int(sides[0]), int(sides[1])


def _positions(values: Any, size: int, name: str) -> Indices:
    array = real_array(values, name)
    if array.ndim != 1 or array.size == 0 or np.any(array != np.floor(array)):
        raise ValueError(f"{name} must be a non-empty vector of integers")
    if array.min() < 0 or array.max() >= size:
        stray = array.min() if array.min() < 0 else array.max()
        raise ValueError(f"{name} holds {stray:.0f}, out of the range 0 to {size - 1}")
    return array.astype(np.intp)
