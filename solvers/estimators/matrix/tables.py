"""Factor analysis without the gross errors, for tables and for large, thinly observed matrices.

A cell is set aside if it lies far from what the rest of its row predicts. The rank doubles until
the new factors fade again, so gross errors are found before there are factors enough to fit them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from solvers.estimators._types import Array, Mask
from solvers.estimators.matrix.factors import EXACT, Factors, Scores, like

MOST_COLUMNS = 100  # of a table
LARGE, THIN = 10**6, 0.25  # the entries of a large matrix, and the most that a thin one observes
MOST_FACTORS = 64
STRICT = 3.0  # standard deviations beyond which a cell is set aside while the rank grows
CUTOFFS = 3.7, 6.0  # the same in the end, for normal and for heavy tails
HEAVY = 0.006, 0.008  # the shares of cells between STRICT and the first cut-off that mark those
ROW_DOF = 8.0  # of the Student-t law by which a large row has large noise
POOLING = 10  # cells of typical size that a column's median is imagined to have
ROUGH, SETTLED = 0.05, 0.01  # the fit's change in a step, over the noise, at which a stage ends
STEPS = 5, 200  # the least and the most in a stage
LARGEST = 1e100


def is_table(n: int, d: int) -> bool:
    """With many rows for each column, that column's own offset, unit and noise cost little."""
    return n > 2 * d and d <= MOST_COLUMNS


def is_thin(n: int, d: int, observed: int) -> bool:
    return n * d > LARGE and observed < THIN * n * d


@dataclass(frozen=True)
class Table:
    centres: Array
    units: Array
    factors: Factors
    cutoff: float

    @property
    def right(self) -> Array:
        """The matrix that takes a row's scores to its fit, in the columns' own units."""
        right: Array = self.factors.loadings.T * self.units
        right[-1] += self.centres
        return right

    @property
    def scale(self) -> float:
        noise = self.factors.noise
        return float(np.median(np.sqrt(noise) * self.units * (noise > EXACT)))

    def infer(self, cells: Any) -> Array:
        """Return the scores of any rows. The noise falls to its level, so gross errors go first."""
        cells = _standardised(cells, self.centres, self.units)
        kept = np.abs(cells.data) <= self.cutoff
        least = float(np.median(self.factors.noise))
        for haze in [*np.geomspace(1, least, 4 + int(abs(np.log(least)))), 0, 0, 0]:
            sizes = _sizes(cells, self.factors.scores(cells, kept, haze), kept)
            kept = sizes <= (STRICT if haze else self.cutoff)
        return self.factors.scores(cells, kept).means


class Fitted(NamedTuple):
    table: Table
    scores: Array
    outliers: Array  # for each cell
    steps: int


def fit(cells: Any) -> Fitted:
    n, d = cells.shape
    centres, units = _units(cells) if is_table(n, d) else (np.full(d, x) for x in _bulk(cells.data))
    cells = _standardised(cells, centres, units)
    model, kept, residuals = Factors.none(d), np.abs(cells.data) <= STRICT, cells.data
    most, rank, steps = min(n - 1, d - 1, MOST_FACTORS), -1, 0
    while rank < model.rank and (rank < 0 or model.rank < most):
        rank = model.rank
        model = model.grown(like(cells, residuals * kept), min(max(rank, 2), most - rank))
        model, scores, kept, count = _settled(model, cells, kept, None)
        residuals, steps = cells.data - scores.fitted, steps + count
    sizes = _sizes(cells, scores, kept)
    cutoff = float(np.interp(np.mean((sizes > STRICT) & (sizes < CUTOFFS[0])), HEAVY, CUTOFFS))
    model, scores, kept, count = _settled(model, cells, kept, cutoff)
    outliers = ~kept * (cells.data - scores.fitted) * units[cells.indices]
    return Fitted(Table(centres, units, model, cutoff), scores.means, outliers, steps + count)


def _settled(
    model: Factors, cells: Any, kept: Mask, cutoff: float | None
) -> tuple[Factors, Scores, Mask, int]:
    before, tolerance = np.zeros(cells.nnz), SETTLED if cutoff else ROUGH
    for step in range(1, STEPS[1] + 1):
        scores = model.scores(cells, kept)
        change = kept @ ((scores.fitted - before) ** 2 / model.noise[cells.indices])
        if (change <= tolerance**2 * kept.sum() and step >= STEPS[0]) or step == STEPS[1]:
            break
        model, before = model.updated(cells, kept, scores), scores.fitted
        if step > 1:
            sizes = _sizes(cells, scores, kept)
            kept = sizes <= (cutoff or _strict_cutoffs(cells, sizes))
    return model, scores, kept, step


def _sizes(cells: Any, scores: Scores, kept: Mask) -> Array:
    """Return each cell's error in standard deviations, allowing for the size of its row's."""
    rows = np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))
    own = np.minimum(np.abs(scores.z), CUTOFFS[0]) ** 2 * kept
    others, counts = (np.bincount(rows, each)[rows] - each for each in (own, 1.0 * kept))
    sizes: Array = np.abs(scores.z) / np.sqrt(
        np.maximum((ROW_DOF + others) / (ROW_DOF + counts), 1)
    )
    return sizes


def _strict_cutoffs(cells: Any, sizes: Array) -> Array:
    """Go by each column's median size, since the gross errors that are kept inflate its noise."""
    counts = np.bincount(cells.indices, minlength=cells.shape[1])
    ordered = np.sort(cells.indices + sizes / (2 + 2 * sizes)) % 1  # by column, then by size
    middles = ordered[np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(sizes) - 1)]
    medians = np.minimum(2 * middles / np.maximum(1 - 2 * middles, 1e-9), LARGEST)
    scales = (counts * medians + POOLING * np.median(sizes)) / (counts + POOLING) / 0.6745
    cutoffs: Array = STRICT * np.maximum(scales, 0.5)[cells.indices]
    return cutoffs


def _units(cells: Any) -> tuple[Array, Array]:
    by_column = cells.tocsc()
    columns = np.split(by_column.data, by_column.indptr[1:-1])
    bulks = [_bulk(x) for x in columns]
    lost = [np.mean(np.abs(x - c) > STRICT * u) for x, (c, u) in zip(columns, bulks, strict=True)]
    if np.median(lost) > 0.15:  # gross errors are so common that they may near half of a column
        bulks = [_bulk(x, 0.5) for x in columns]
    centres, units = np.array(bulks).T
    return centres, units


def _bulk(values: Array, majority: float = 0.6) -> tuple[float, float]:
    """Return the mean and standard deviation of what lies near the shortest range of a majority."""
    ordered, span = np.sort(values), int(majority * len(values))
    lows, highs = ordered[: len(ordered) - span], ordered[span:]
    shortest = highs - lows <= (highs - lows).min() * (1 + 1e-9)
    centre, width = np.mean((lows + highs)[shortest]) / 2, (highs - lows).min()
    sizes = np.abs(values - centre)
    if not width:  # most values are tied, so the others give the unit
        others = sizes[sizes > 4 * np.spacing(abs(centre))]
        if not len(others):
            return float(centre), max(EXACT * abs(float(centre)), 1e-100)
        return float(centre), float(np.median(others))
    near = (values[sizes <= 2 * width] - centre) / width
    return float(centre + width * near.mean()), float(width * near.std())


def _standardised(cells: Any, centres: Array, units: Array) -> Any:
    with np.errstate(over="ignore"):
        values = (cells.data - centres[cells.indices]) / units[cells.indices]
    return like(cells, np.clip(values, -LARGEST, LARGEST))
