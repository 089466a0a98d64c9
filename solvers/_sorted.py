"""The sorted ℓ1 norm and the loss built on it, for a batch of fits with one row each."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers import _kernels
from solvers._arrays import Array, Indices


@dataclass
class SortedNorm:
    """Σ w_i |x|_(i). A single column of weights stands for the ℓ1 norm."""

    weights: Array

    def take(self, rows: Indices) -> Self:
        return type(self)(self.weights[rows])

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        """Return the prox, and the norm there."""
        return _kernels.prox_rows(np.ascontiguousarray(z), self.weights, steps)

    def limit(self, g: Array, k: int) -> float:
        """Return the largest factor, at most 1, that puts fit k's g into the dual unit ball."""
        return _kernels.limit(g, self.weights[k])

    def stiffness(self, z: Array, steps: Array) -> Array:
        """Return I minus the Jacobian of the prox, for a batch of one."""
        return self.off_clusters(self.prox(z, steps)[0][0], np.eye(z.shape[1]))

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


@dataclass
class SortedLoss:
    """min over θ of ρ_q(u − θ) + norm(θ). An infinite norm gives least squares."""

    norm: SortedNorm
    q: int
    scales: Array  # from the last evaluation: u = θ + scale·gradient

    def __post_init__(self) -> None:
        self.is_quadratic = self.q == 2 and min(self.norm.weights[:, 0].tolist()) == math.inf
        self._none = np.zeros(len(self.scales))

    def take(self, rows: Indices) -> Self:
        return type(self)(self.norm.take(rows), self.q, self.scales[rows])

    def __call__(self, u: Array, smoothing: Array | None = None) -> tuple[Array, Array, Array]:
        """Return the loss, or its Moreau envelope with this smoothing, its gradient, and θ."""
        rows, smoothing = np.ascontiguousarray(u), self._none if smoothing is None else smoothing
        return _kernels.loss_rows(rows, self.norm.weights, self.q, smoothing, self.scales)

    def scale_at(self, u: Array) -> float:
        """Return the s in u = θ + s·gradient, for a batch of one."""
        self(u)
        return float(self.scales[0])

    def limit(self, v: Array, k: int) -> float:
        """Return the largest factor, at most 1, at which fit k's conjugate is finite at v."""
        limit = self.norm.limit(v, k)
        return limit if self.q == 2 else min(limit, 1 / max(math.sqrt(v @ v), 1.0))

    def curvature(self, u: Array, smoothing: Array, matrix: Array) -> Array:
        """Return MᵀHM for the Hessian H of the envelope, for a batch of one."""
        _, gradient, (outliers,) = self(u, smoothing)
        free = self.norm.off_clusters(outliers, matrix)
        if self.q == 1 and self.scales[0] > smoothing[0]:  # the gradient stays on the unit sphere
            radial = self.norm.off_clusters(outliers, gradient.T)
            free -= radial @ (radial.T @ free) / (np.sum(radial**2) + 1e-300)
        result: Array = free.T @ free / self.scales[0]
        return result
