"""Regressions that share their features."""

from typing import Any

import numpy as np

from solvers._arrays import Array, real_array
from solvers.designs.base import Design, matrix_shape
from solvers.designs.explicit import as_design


class MultiTask(Design):
    """The labels XΘ, for X of shape (n, d1). `solve` reads the number of tasks d2 from y."""

    def __init__(self, X: Any, n_tasks: int | None = None) -> None:
        self.X, self.n_tasks = real_array(X, "X"), n_tasks
        if self.X.ndim != 2:
            raise ValueError(f"MultiTask needs X of shape (n, d1), not {self.X.shape}")
        self._task = as_design(self.X)
        self.shape = matrix_shape((self.X.shape[1], 1 if n_tasks is None else n_tasks))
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
