"""The nuclear norm and its two bounds, for a batch of fits with one flattened matrix each."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from solvers import _svd
from solvers._arrays import Array, Indices, divide

LARGEST_JACOBI = 14  # up to this many vectors, rotations beat a new eigendecomposition
SPARE_VECTORS = 3
SMALL = 4096  # entries, whose products BLAS keeps on one thread


@dataclass
class NuclearNorm:
    """level·‖B‖_N subject to ‖B‖_op ≤ cap, which may be infinite."""

    shape: tuple[int, ...]
    levels: Array
    caps: Array
    bases: Array  # each starts with the leading singular vectors at the last prox
    widths: Indices  # how many of them the next prox searches
    exact: bool = False

    @classmethod
    def of(cls, shape: tuple[int, ...], levels: Array, caps: Array) -> Self:
        side = min(shape)
        bases = np.zeros((len(levels), side, shape[1]))
        return cls(shape, levels, caps, bases, np.full(len(levels), min(side, SPARE_VECTORS)))

    def __post_init__(self) -> None:
        side = min(self.shape)
        spare = side if self.exact else SPARE_VECTORS + side // 200
        self._widest = -1 if self.exact and side > LARGEST_JACOBI else LARGEST_JACOBI + side // 4
        self._shrink = _svd.shrink_small if math.prod(self.shape) <= SMALL else _svd.shrink
        costly = int(side * (1 + 12 * side / max(self.shape)) / 30)  # as dear as a fresh basis
        self._search = spare, self._widest, costly, self.exact

    def take(self, rows: Indices) -> Self:
        fields = self.levels[rows], self.caps[rows], self.bases[rows], self.widths[rows]
        return type(self)(self.shape, *fields, self.exact)

    def exactly(self) -> Self:
        return replace(self, widths=np.full_like(self.widths, min(self.shape)), exact=True)

    def forget(self, k: int) -> None:
        """Make fit k's next prox search everywhere."""
        self.widths[k] = min(self.shape)

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        """Return the prox, and the norm there.

        Unless `exact`, it is only searched for near the last call's singular vectors, and its
        rank may take a few calls to grow. The norm is always that of the point returned.
        """
        matrices = np.ascontiguousarray(z).reshape(-1, *self.shape)
        if max(self.widths.tolist()) > self._widest:
            for k in np.flatnonzero(self.widths > self._widest):
                basis = _svd.fresh_basis(matrices[k], steps[k] * self.levels[k], SPARE_VECTORS)
                self.bases[k, : len(basis)], self.widths[k] = basis, len(basis)
        result, norms = self._shrink(
            matrices, self.bases, self.widths, steps, self.levels, self.caps, *self._search
        )
        return result.reshape(z.shape), norms

    def dual_terms(self, g: Array, k: int) -> tuple[float, float]:
        """Return the factor that puts fit k's g into the dual ball, and the conjugate at g."""
        level, cap = float(self.levels[k]), float(self.caps[k])
        values = _svd.singular_values(g.reshape(self.shape), level if cap < math.inf else cap)
        excess = cap * sum([max(value - level, 0.0) for value in values]) if cap < math.inf else cap
        return 1.0 if values[0] <= level else level / values[0], excess

    def rough_limit(self, g: Array, k: int) -> float:
        """Return roughly the factor, at most 1, that puts fit k's g into the dual ball."""
        level, largest = float(self.levels[k]), _svd.rough_norm(g.reshape(self.shape))
        return level / largest if largest > level else 1.0

    def beyond_dual_ball(self, g: Array, k: int) -> Array:
        """Return fit k's g less its projection on the dual ball."""
        g, size = _svd.normalised(g)
        uncapped = self.of(self.shape, self.levels[k : k + 1] / size, np.array([np.inf])).exactly()
        beyond: Array = size * uncapped.prox(g[None], np.ones(1))[0][0]
        return beyond

    def stiffness(self, z: Array, steps: Array) -> Array:
        """Return I minus the Jacobian of the prox, for a batch of one."""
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
        result: Array = identity - jacobian.reshape(identity.shape)
        return result

    def _tall(self, x: Array) -> Array:
        matrices = x.reshape(len(x), *self.shape)
        return matrices if self.shape[0] >= self.shape[1] else matrices.mT


@dataclass
class Box:
    """The constraint max|B_jk| ≤ bound."""

    bounds: Array

    def take(self, rows: Indices) -> Self:
        return type(self)(self.bounds[rows])

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        bounds = self.bounds[:, None]
        return np.minimum(np.maximum(z, -bounds), bounds), np.zeros(len(z))

    def conjugate(self, g: Array, k: int) -> float:
        return float(self.bounds[k] * np.abs(g).sum())

    def stiffness(self, z: Array, steps: Array) -> Array:
        return np.diag((np.abs(z[0]) >= self.bounds[0]).astype(float))
