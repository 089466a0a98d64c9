"""The sorted Huber loss, of which every other loss is a case."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from solvers._arrays import Array, Indices
from solvers.terms import kernels
from solvers.terms.sorted_l1 import SortedL1


class LossValue(NamedTuple):
    """The loss at residuals u = outliers + scale·gradient."""

    value: Array
    gradient: Array
    outliers: Array
    scale: Array


@dataclass(frozen=True)
class SortedLoss:
    """min over θ of ρ_q(u − θ) + norm(θ). An infinite norm gives least squares."""

    norm: SortedL1
    q: int
    size: int  # of a row

    @cached_property
    def is_quadratic(self) -> bool:
        return self.q == 2 and min(self.norm.weights[:, 0].tolist()) == math.inf

    @cached_property
    def is_polyhedral(self) -> bool:
        """Whether every residual counts as an outlier, as in least absolute deviations."""
        return self.q == 1 and all(kernels.is_polyhedral(w, self.size) for w in self.norm.weights)

    def take(self, rows: Indices) -> Self:
        return type(self)(self.norm.take(rows), self.q, self.size)

    def __call__(
        self, u: Array, smoothing: Array | None = None, guess: Array | None = None
    ) -> LossValue:
        """Evaluate the loss, or its Moreau envelope with this smoothing.

        For q = 1 the scale is searched for, which a `guess` of it shortens.
        """
        if smoothing is None and self.is_quadratic:
            return LossValue(np.vecdot(u, u) / 2, u, np.zeros(u.shape), np.ones(len(u)))
        smoothing = np.zeros(len(u)) if smoothing is None else smoothing
        scale = np.zeros(len(u)) if guess is None else guess.copy()
        u, w, v, theta = (
            np.ascontiguousarray(u),
            self.norm.weights,
            np.empty(u.shape),
            np.empty(u.shape),
        )
        room = kernels.numpy_workspace(w.shape[1])
        return LossValue(
            kernels.loss_rows(u, w, self.q, smoothing, scale, v, theta, *room), v, theta, scale
        )

    def dual_scale(self, v: Array, k: int) -> float:
        """Return the largest factor, at most 1, at which fit k's conjugate is finite at v."""
        factor = self.norm.dual_scale(v, k)
        return factor if self.q == 2 else min(factor, 1 / max(math.sqrt(v @ v), 1.0))

    def envelope_hessian(self, u: Array, smoothing: Array, matrix: Array) -> Array:
        """Return MᵀHM for the Hessian H of the envelope, for a batch of one."""
        _, gradient, (outliers,), (scale,) = self(u, smoothing)
        free = self.norm.off_clusters(outliers, matrix)
        if self.q == 1 and scale > smoothing[0]:  # the gradient stays on the unit sphere
            radial = self.norm.off_clusters(outliers, gradient.T)
            free -= radial @ (radial.T @ free) / (np.sum(radial**2) + 1e-300)
        result: Array = free.T @ free / scale
        return result
