"""The sorted ℓ1 norm, of which the ℓ1 norm is a case."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers._arrays import Array, Indices
from solvers.terms import kernels


@dataclass(frozen=True)
class SortedL1:
    """Σ w_i |x|_(i). A single column of weights stands for the ℓ1 norm.

    Its prox is the non-negative isotonic regression of |z|_(i) − step·w_i, with z's signs.
    """

    weights: Array

    def take(self, rows: Indices) -> Self:
        return type(self)(self.weights[rows])

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        return kernels.prox_rows(np.ascontiguousarray(z), self.weights, steps)

    def dual_scale(self, g: Array, k: int) -> float:
        return kernels.dual_scale(g, self.weights[k])

    def is_zero(self, k: int) -> bool:
        return bool(self.weights[k, 0] == 0)

    def envelope_hessian(self, z: Array, steps: Array) -> Array:
        return self.off_clusters(self.prox(z, steps)[0][0], np.eye(z.shape[1]) / steps[0])

    def off_clusters(self, x: Array, matrix: Array) -> Array:
        """Remove from each column of the matrix the directions in which x's clusters can move."""
        result = matrix.copy()
        support = np.flatnonzero(x)
        if self.weights[0, 0] == self.weights[0, -1] or not len(support):
            result[support] = 0
            return result
        support = support[np.argsort(np.abs(x[support]))]
        _, starts, counts = np.unique(np.abs(x[support]), return_index=True, return_counts=True)
        signs = np.sign(x[support, None])
        means = np.add.reduceat(signs * matrix[support], starts) / counts[:, None]
        result[support] -= signs * np.repeat(means, counts, axis=0)
        return result
