"""The columns of a partly observed matrix: their units, and filling in rows from their span."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from solvers.estimators._types import Array
from solvers.estimators.matrix.residuals import CAP

BLOCK = 2**22  # numbers held at once while filling rows


def column_units(matrix: Array) -> tuple[Array, Array]:
    """Return a centre and a spread for each column, or 0 and 1 where the columns are alike.

    Columns of one kind are best left alone: centring them adds to the rank, and scaling them makes
    their noise unequal. Chance alone spreads the columns of a low-rank matrix by a factor of ten.
    """
    centres, counts = _quantiles(matrix, 0.5), np.count_nonzero(~np.isnan(matrix), axis=0)
    sizes = np.abs(matrix - centres)
    sizes[sizes == 0] = np.nan
    spreads = _quantiles(sizes, 0.5) / 0.6745
    varies = ~np.isnan(spreads)
    if not varies.any():
        return centres, np.ones(len(centres))
    judged = varies & (counts >= min(10, counts[varies].max()))
    low, typical, high = np.quantile(spreads[judged], [0.25, 0.5, 0.75], method="nearest")
    # Outliers can take over a column's median by chance, but hardly its best fifth.
    middle, counted = np.median(centres), counts >= counts[judged].min()
    nearest = _quantiles(np.abs(matrix - middle), 0.2) * counted
    is_wide = (nearest > 4 * typical) & (spreads > 10 * typical)
    if high > 6 * low or is_wide.any() or typical > 1000 * spreads[judged].min():
        return centres, np.where(varies, spreads, spreads[varies].min())
    gap = _quantiles(matrix, 0.2)[counted].max() - _quantiles(matrix, 0.8)[counted].min()
    return centres * (gap > 2 * typical), np.ones(len(centres))


def _quantiles(matrix: Array, share: float) -> Array:
    """Return a quantile of each column's observed entries, or NaN where it has none."""
    counts = np.count_nonzero(~np.isnan(matrix), axis=0)
    places = (share * (counts - 1)).astype(np.intp)
    return np.take_along_axis(np.sort(matrix, axis=0), places[None], axis=0).ravel()


@dataclass(frozen=True)
class RowModel:
    """A row is `mean + scores @ loadings + noise`, with standard normal scores."""

    mean: Array
    loadings: Array
    noise: Array  # the standard deviation in each column

    @classmethod
    def of(cls, fitted: Array, noise: Array) -> Self:
        mean = fitted.mean(axis=0)
        _, values, right = np.linalg.svd((fitted - mean) / noise, full_matrices=False)
        rank = np.count_nonzero(values > max(1e-9 * values[0], 0.1 * np.sqrt(len(fitted))))
        return cls(mean, values[:rank, None] * right[:rank] / np.sqrt(len(fitted)), noise)

    def fill(self, rows: Array) -> Array:
        """Return the fit of each row to its observed entries, ignoring gross errors among them."""
        blocks = np.array_split(rows, 1 + rows.size * len(self.loadings) // BLOCK)
        return np.vstack([self._fill(block) for block in blocks])

    def _fill(self, rows: Array) -> Array:
        observed = ~np.isnan(rows)
        target = np.where(observed, (rows - self.mean) / self.noise, 0.0)
        fitted = np.zeros_like(target)
        # Reweighted least squares: Huber's weights while the knee falls from the size of a whole
        # row to that of the noise, then weights that let gross errors go.
        spread = max(float(np.sqrt(np.sum(self.loadings**2) / len(self.mean))), 1.0)
        falling = np.geomspace(spread, 1.0, 10 + int(4 * np.log(spread)))
        for knee, power in [*((each, 1) for each in falling), *[(CAP, 4)] * 4]:
            weights = observed * (knee / np.maximum(np.abs(target - fitted), knee)) ** power
            weighted = self.loadings * weights[:, None, :]
            gram = weighted @ self.loadings.T
            gram += np.eye(len(self.loadings)) * (knee**2 if power == 1 else 1.0)
            fitted = np.linalg.solve(gram, weighted @ target[:, :, None])[:, :, 0] @ self.loadings
        return self.mean + self.noise * fitted
