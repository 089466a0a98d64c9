"""The max-norm bound."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers._arrays import Array, Indices


@dataclass(frozen=True)
class Box:
    """The constraint max|B_jk| ≤ bound. Its prox clips the entries."""

    bounds: Array

    def take(self, rows: Indices) -> Self:
        return type(self)(self.bounds[rows])

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        bounds = self.bounds[:, None]
        return np.minimum(np.maximum(z, -bounds), bounds), np.zeros(len(z))

    def conjugate(self, g: Array, k: int) -> float:
        return float(self.bounds[k] * np.abs(g).sum())

    def envelope_hessian(self, z: Array, steps: Array) -> Array:
        return np.diag((np.abs(z[0]) >= self.bounds[0]) / steps[0])
