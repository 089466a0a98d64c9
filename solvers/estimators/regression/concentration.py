"""Least trimmed squares, by concentration steps from a few deterministic halves of the rows.

No convex fit resists a cluster of outliers at the edge of the design. One of these halves is likely
to miss it.
"""

import numpy as np

from solvers.estimators._types import Array
from solvers.estimators.regression import control
from solvers.estimators.regression.least_squares import RIDGE, Subspace


def trimmed_residuals(space: Subspace) -> Array | None:
    """Return the residuals of the best trimmed fit, if there are rows for one."""
    sample, size = space.sample, space.dimension
    rows = np.flatnonzero(sample.central)
    if not 0 < space.rank <= control.MOST_TRIMMED or len(rows) < 2 * size + 2:
        return None
    most = max(control.SUBSAMPLE, control.ROWS_PER_FEATURE * size)
    rows = np.random.default_rng(0).permutation(rows)[:most]
    basis, y = space.basis[rows], sample.y[rows]
    half = (len(rows) + size + 1) // 2
    ranks = _orderings(basis, y)
    for _ in range(control.CONCENTRATION_STEPS):
        chosen = ranks <= np.partition(ranks, half - 1)[:, half - 1 : half]
        weighted = basis.T * chosen[:, None, :]
        gram = weighted @ basis + RIDGE * len(rows) * np.eye(size)
        coordinates = np.linalg.solve(gram, weighted @ y[:, None])[:, :, 0]
        ranks = (y - coordinates @ basis.T) ** 2
    best = coordinates[np.partition(ranks, half - 1)[:, :half].sum(axis=1).argmin()]
    residuals: Array = sample.y - space.basis @ best
    return residuals


def _orderings(basis: Array, y: Array) -> Array:
    """Rank the rows from either end and from the middle of several directions.

    These are the labels, the fitted values, and Peña and Yohai's principal sensitivity components.
    """
    orthonormal = np.linalg.qr(basis)[0]
    residuals = y - orthonormal @ (y @ orthonormal)
    leverages = np.einsum("ij,ij->i", orthonormal, orthonormal)
    influence = orthonormal * (residuals / np.maximum(1 - leverages, 1e-9))[:, None]
    components = np.linalg.eigh(influence.T @ influence)[1][:, -control.COMPONENTS :]
    directions = np.r_[[y, y - residuals], (orthonormal @ components).T]
    directions -= np.median(directions, axis=1, keepdims=True)
    ranks: Array = np.r_[directions, -directions, np.abs(directions), [leverages]]
    return ranks
