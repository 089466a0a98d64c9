"""The nuclear norm, with its bound on the operator norm. A row is a flattened matrix."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers._arrays import Array, Indices, divide
from solvers.terms.singular_values import power_estimate, singular_values


@dataclass(frozen=True)
class NuclearNorm:
    """level·‖B‖_N subject to ‖B‖_op ≤ cap, which may be infinite.

    Its prox keeps the singular vectors, and clips each singular value less step·level to [0, cap].
    """

    shape: tuple[int, ...]
    levels: Array
    caps: Array

    def take(self, rows: Indices) -> Self:
        return type(self)(self.shape, self.levels[rows], self.caps[rows])

    def is_zero(self, k: int) -> bool:
        return bool(self.levels[k] == 0)

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        if not np.isfinite(z).all():  # an overflowed step, which LAPACK would refuse
            return z, np.full(len(z), np.nan)
        left, values, right = np.linalg.svd(z.reshape(-1, *self.shape), full_matrices=False)
        kept = np.minimum(
            np.maximum(values - (steps * self.levels)[:, None], 0), self.caps[:, None]
        )
        return ((left * kept[:, None]) @ right).reshape(z.shape), self.levels * kept.sum(axis=1)

    def dual_terms(self, g: Array, k: int) -> tuple[float, float]:
        """Return the factor that puts fit k's g into the dual ball, and the conjugate at g."""
        level, cap = float(self.levels[k]), float(self.caps[k])
        values = singular_values(g.reshape(self.shape), level if cap < math.inf else cap)
        excess = cap * sum([max(value - level, 0.0) for value in values]) if cap < math.inf else cap
        return 1.0 if values[0] <= level else level / values[0], excess

    def estimated_dual_scale(self, g: Array, k: int) -> float:
        """Return roughly the factor, at most 1, that puts fit k's g into the dual ball."""
        level, largest = float(self.levels[k]), power_estimate(g.reshape(self.shape))
        return level / largest if largest > level else 1.0

    def beyond_dual_ball(self, g: Array, k: int) -> Array:
        """Return fit k's g less its projection on the dual ball."""
        uncapped = type(self)(self.shape, self.levels[k : k + 1], np.array([np.inf]))
        beyond: Array = uncapped.prox(g[None], np.ones(1))[0][0]
        return beyond

    def envelope_hessian(self, z: Array, steps: Array) -> Array:
        left, values, right = np.linalg.svd(self._tall(z)[0], full_matrices=False)
        excess = values - steps[0] * self.levels[0]
        kept = np.clip(excess, 0, self.caps[0])
        slopes = ((excess > 0) & (excess < self.caps[0])).astype(float)
        apart = values[:, None] - values
        close = np.abs(apart) <= 1e-12 * values[0]
        even = np.where(close, slopes, (kept[:, None] - kept) / np.where(close, 1, apart))
        odd = divide(kept[:, None] + kept, values[:, None] + values, 0.0)
        identity = np.eye(z.shape[1])
        turned = self._tall(identity) @ right.T
        core = left.T @ turned
        inside = (np.minimum(even, even.T) * (core + core.mT) + odd * (core - core.mT)) / 2
        moved = (left @ inside + (turned - left @ core) * divide(kept, values, 0.0)) @ right
        jacobian = moved if self.shape[0] >= self.shape[1] else moved.mT
        result: Array = (identity - jacobian.reshape(identity.shape)) / steps[0]
        return result

    def _tall(self, x: Array) -> Array:
        matrices = x.reshape(len(x), *self.shape)
        return matrices if self.shape[0] >= self.shape[1] else matrices.mT
