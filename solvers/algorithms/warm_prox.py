"""The proxes that an algorithm calls again and again, with what it remembers between calls."""

import math
from copy import copy
from typing import Self

import numpy as np

from solvers._arrays import Array, Indices
from solvers.algorithms.subspace_iteration import fresh_basis, shrink, shrink_small
from solvers.terms import NuclearNorm

LARGEST_JACOBI = 14  # up to this many vectors, rotations beat a new eigendecomposition
SPARE_VECTORS = 3
SMALL = 4096  # entries, whose products BLAS keeps on one thread


class WarmNuclearProx:
    """The nuclear norm's prox, searched for near the singular vectors of the last call.

    Unless `exact`, its rank may take a few calls to grow. The norm that it returns is always that
    of its point.
    """

    def __init__(self, norm: NuclearNorm, exact: bool = False) -> None:
        self.norm, count, side = norm, len(norm.levels), min(norm.shape)
        spare = side if exact else SPARE_VECTORS + side // 200
        self._bases = np.zeros((count, side, norm.shape[1]))  # each starts with the leading vectors
        self._widths = np.full(count, min(side, spare if exact else SPARE_VECTORS))  # to search
        self._widest = -1 if exact and side > LARGEST_JACOBI else LARGEST_JACOBI + side // 4
        self._shrink = shrink_small if math.prod(norm.shape) <= SMALL else shrink
        costly = int(side * (1 + 12 * side / max(norm.shape)) / 30)  # as dear as a fresh basis
        self._search = spare, self._widest, costly, exact

    def take(self, rows: Indices) -> Self:
        taken = copy(self)
        taken.norm = self.norm.take(rows)
        taken._bases, taken._widths = self._bases[rows], self._widths[rows]
        return taken

    def restart(self, k: int) -> None:
        """Make fit k's next prox search everywhere."""
        self._widths[k] = min(self.norm.shape)

    def __call__(self, z: Array, steps: Array) -> tuple[Array, Array]:
        norm, bases, widths = self.norm, self._bases, self._widths
        matrices = np.ascontiguousarray(z).reshape(-1, *norm.shape)
        if max(widths.tolist()) > self._widest:
            for k in np.flatnonzero(widths > self._widest):
                basis = fresh_basis(matrices[k], steps[k] * norm.levels[k], SPARE_VECTORS)
                bases[k, : len(basis)], widths[k] = basis, len(basis)
        result, norms = self._shrink(
            matrices, bases, widths, steps, norm.levels, norm.caps, *self._search
        )
        return result.reshape(z.shape), norms
