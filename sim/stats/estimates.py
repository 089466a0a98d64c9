"""Statistics with their Monte-Carlo standard errors and 95% intervals.

Every estimator takes a matrix with one row per cell and one column per replicate, in which NaN
marks a replicate that failed or was not run. The standard errors of the mean, the proportion,
the root mean square and the standard deviation are those of Morris, White and Crowther (2019).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, stdtrit

from sim.estimate import Z95 as Z95

Array = NDArray[np.float64]
Counts = NDArray[np.int64]
RESAMPLES, _AT_ONCE = 1000, 250


@dataclass(frozen=True)
class Estimates:
    """One estimate per cell.

    `influence` is each replicate's share of the estimate's error, to first order: the products of
    two rows sum to the covariance that their shared data causes. A quantile has none.
    """

    value: Array
    mcse: Array
    low: Array
    high: Array
    used: Counts
    influence: Array


Estimator = Callable[[Array], Estimates]


def student(replicates: Counts | int) -> Array:
    """The multiple of a standard error that makes a 95% interval."""
    return np.asarray(stdtrit(np.asarray(replicates) - 1.0, 0.975), dtype=np.float64)


@np.errstate(all="ignore")
def linearised(value: Array, influence: Array, used: Counts) -> Estimates:
    """Estimates whose error is a sum over the replicates, with Student's interval."""
    mcse = np.sqrt(np.einsum("ij,ij->i", influence, influence))
    half = student(used) * mcse
    return Estimates(value, mcse, value - half, value + half, used, influence)


@np.errstate(all="ignore")
def mean(values: Array) -> Estimates:
    present = ~np.isnan(values)
    used = present.sum(axis=1)
    value = np.sum(values, axis=1, where=present) / used
    centred = np.where(present, values - value[:, None], 0.0)
    return linearised(value, centred / np.sqrt(used * (used - 1.0))[:, None], used)


@np.errstate(all="ignore")
def root_mean_square(values: Array) -> Estimates:
    """With the delta method's standard error."""
    inner = mean(values**2)
    value = np.sqrt(inner.value)
    slope = np.where(value > 0, 0.5 / value, 0.0)
    found = linearised(value, inner.influence * slope[:, None], inner.used)
    return replace(found, low=np.maximum(found.low, 0))


@np.errstate(all="ignore")
def standard_deviation(values: Array) -> Estimates:
    """Its standard error assumes normal values. Its interval, after Bonett (2006), does not."""
    centre = mean(values)
    used = centre.used
    deviations = (values - centre.value[:, None]) ** 2
    squares = mean(deviations)
    value = np.sqrt(squares.value * used / (used - 1))
    # The jackknife's influence, since the first-order one is too small under heavy tails.
    k = used[:, None]
    rest = np.maximum(k * squares.value[:, None] - deviations * k / (k - 1), 0)
    influence = (1 - k) * mean(np.sqrt(rest / (k - 2))).influence
    kurtosis = mean((values - Quantile(0.5).of(values)[:, None]) ** 4).value / squares.value**2
    widening = np.where(used > 4, used / (used - Z95), np.nan)
    reach = Z95 * widening * np.sqrt((kurtosis - (used - 3) / used) / (used - 1))
    low, high = (value * np.sqrt(widening * np.exp(end)) for end in (-reach, reach))
    mcse = value / np.sqrt(2 * (used - 1))
    return Estimates(value, mcse, low, high, used, influence)


@np.errstate(all="ignore")
def proportion(indicators: Array) -> Estimates:
    """The share of ones, with Wilson's interval."""
    inner = mean(indicators)
    shrink = np.sqrt((inner.used - 1) / inner.used)
    low, high = _wilson(inner.value, Z95**2 / inner.used)
    return replace(inner, mcse=inner.mcse * shrink, low=low, high=high)


@np.errstate(all="ignore")
def rate(values: Array) -> Estimates:
    """The mean of values in [0, 1].

    Its interval is Wilson's, for as many trials as would give the same standard error. Values that
    are all alike say nothing of their spread, so they count as one trial each.
    """
    inner = mean(values)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    trials = np.where(varies, inner.value * (1 - inner.value) / inner.mcse**2, inner.used)
    low, high = _wilson(inner.value, student(inner.used) ** 2 / trials)
    return replace(inner, low=low, high=high)


def _wilson(share: Array, pull: Array) -> tuple[Array, Array]:
    """`pull` is the squared critical value over the number of trials."""
    centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return np.clip(low, 0, share), np.clip(high, share, 1)


@dataclass(frozen=True)
class Quantile:
    """The sample quantile, with the interval between two order statistics that holds for any law.

    The standard error and the interval are missing when they would reach past the sample, and an
    upper quantile itself when less than one replicate is expected above it.
    """

    level: float

    @np.errstate(all="ignore")
    def __call__(self, values: Array) -> Estimates:
        level, ordered, used = self.level, np.sort(values, axis=1), (~np.isnan(values)).sum(axis=1)

        def at(levels: Array | float) -> Array:
            return _order_statistic(ordered, np.clip(levels, 0.0, 1.0) * (used - 1))

        value = np.where((level <= 0.5) | (used * (1 - level) > 1 - 1e-9), at(level), np.nan)
        reach = Z95 * np.sqrt(level * (1 - level) / used)
        spread = (at(level + reach) - at(level - reach)) / (2 * Z95)
        mcse = np.where(reach <= min(level, 1 - level), spread, np.nan)

        counts, which = np.unique(used, return_inverse=True)
        ranks = [np.searchsorted(bdtr(np.arange(k + 1), k, level), [0.025, 0.975]) for k in counts]
        first, last = (np.reshape(ranks, (-1, 2)) - [1, 0])[which].T
        inside = (first >= 0) & (last < used)
        low, high = (_order_statistic(ordered, np.where(inside, i, np.nan)) for i in (first, last))
        return Estimates(value, mcse, low, high, used, np.empty((len(values), 0)))

    def of(self, values: Array) -> Array:
        """The bare value of each row."""
        last = (~np.isnan(values)).sum(axis=1) - 1
        return _order_statistic(np.sort(values, axis=1), self.level * last)

    def resampled(self, values: Array) -> Array:
        """Rows by bootstrap samples. All rows draw the same replicates, and so does a redraw."""
        values = values[:, ~np.isnan(values).all(axis=0)]
        rng, count, blocks = np.random.default_rng(0), values.shape[1], []
        for _ in range(RESAMPLES // _AT_ONCE):
            picks = rng.integers(count, size=(_AT_ONCE, count))
            blocks.append([self.of(row[picks]) for row in values])
        return np.hstack(blocks)


@np.errstate(all="ignore")
def _order_statistic(ordered: Array, position: Array) -> Array:
    """Each row's value at a position from 0, interpolated. NaN at a position that is NaN."""
    rows, place = np.arange(len(ordered)), np.fmax(position, 0)
    below, above = (ordered[rows, end(place).astype(int)] for end in (np.floor, np.ceil))
    found = np.where(above == below, below, below + (place % 1) * (above - below))
    return np.where(np.isnan(position), np.nan, found)


@np.errstate(all="ignore")
def dominated(values: Array) -> NDArray[np.bool_]:
    """Whether a single replicate more than doubles the mean magnitude."""
    used = (~np.isnan(values)).sum(axis=1)
    sizes = np.where(np.isnan(values), 0.0, np.abs(values))
    total = sizes.sum(axis=1)
    sizes[np.arange(len(sizes)), sizes.argmax(axis=1)] = 0.0
    return np.asarray(total / used > 2 * sizes.sum(axis=1) / (used - 1))
