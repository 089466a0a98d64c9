"""Weighted least squares on a set of features, and backward elimination among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from solvers.estimators._types import Array, Mask
from solvers.estimators.regression import control
from solvers.estimators.regression.sample import Sample

COLLINEAR = 1e-5  # the least eigenvalue of correlations that normal equations can bear
ALIASED = 1e-10  # the singular value below which features determine one another
RIDGE = 1e-12  # gives a direction that no weighted row has an enormous variance

Weights = Array | Mask


@dataclass(frozen=True)
class Solution:
    basis: Array
    root: Array  # the coordinates' covariance is root.T @ root
    coordinates: Array
    residuals: Array

    @cached_property
    def reach(self) -> Array:
        """The variance of each fitted value, for unit noise at unit weight."""
        return _squares(self.basis @ self.root.T)


class Elimination(NamedTuple):
    support: Mask  # what stands clear of the noise
    gains: Array  # the square sum that each feature adds to those before it, chosen or not
    length: float  # of the labels' code with that support


class Subspace:
    """The span of some features and the intercept, in a basis that suits these weights.

    A Gram matrix under similar weights is then well conditioned, however collinear the features
    are. Aliased ones share their coefficient.
    """

    def __init__(self, sample: Sample, support: Mask, weights: Weights) -> None:
        self.sample, self.support = sample, support
        columns = sample.columns(support)
        # A row of no weight may hold the only evidence on a feature, so it counts faintly.
        shares = weights + RIDGE / np.maximum(_squares(columns), 1)
        self.means = shares @ columns * (sample.intercept / shares.sum())
        columns -= self.means
        weighted = columns * np.sqrt(shares / shares.sum())[:, None]
        gram = weighted.T @ weighted
        lengths = np.sqrt(gram.diagonal())
        lengths[lengths < ALIASED * np.abs(self.means) + 1e-150] = np.inf
        if np.linalg.eigvalsh(gram / np.outer(lengths, lengths)).min(initial=1) > COLLINEAR:
            self.to_coef, self.aliased = np.diag(1 / lengths), np.zeros(len(lengths), bool)
            columns /= lengths
        else:
            _, values, right = np.linalg.svd(np.linalg.qr(weighted, "r") / lengths, False)
            values, right = values[values > ALIASED], right[values > ALIASED]
            self.to_coef = right.T / values / lengths[:, None]
            self.aliased = _squares(right.T) < 1 - 1e-6
            columns = columns @ self.to_coef
        self.rank = columns.shape[1]
        self.dimension = self.rank + sample.intercept
        self.basis = np.ones((len(columns), self.dimension), order="F")
        self.basis[:, : self.rank] = columns
        self._solved: dict[bytes, Solution] = {}
        self._eliminated: dict[bytes, Elimination] = {}

    def restricted(self, support: Mask, weights: Weights) -> "Subspace":
        is_whole = np.array_equal(support, self.support)
        return self if is_whole else Subspace(self.sample, support, weights)

    def solve(self, weights: Weights) -> Solution:
        key = weights.tobytes()
        if key not in self._solved:
            self._solved = {key: self._solve(weights.astype(float))}
        return self._solved[key]

    def eliminate(self, weights: Weights) -> Elimination:
        """Drop features down to the shortest code, and on until all pass the bar.

        The weights add up to a number of labels.
        """
        key = weights.tobytes()
        if key not in self._eliminated:
            self._eliminated = {key: self._eliminate(weights)}
        return self._eliminated[key]

    def coefficients(self, solution: Solution) -> tuple[Array, float]:
        coef = np.zeros(len(self.support))
        coef[self.support] = self.to_coef @ solution.coordinates[: self.rank]
        level = float(solution.coordinates[self.rank :].sum())
        return coef, level - float(self.means @ coef[self.support])

    def _solve(self, weights: Array) -> Solution:
        basis, y = self.basis, self.sample.y
        if not self.dimension:
            return Solution(basis, np.zeros((0, 0)), np.zeros(0), y)
        scaled = basis * np.sqrt(weights)[:, None]
        gram = scaled.T @ scaled
        gram.flat[:: len(gram) + 1] += RIDGE * np.maximum(gram.diagonal(), 1)
        root = linalg.lapack.dtrtri(np.linalg.cholesky(gram), lower=1)[0]
        coordinates = root @ ((weights * y) @ basis) @ root
        return Solution(basis, root, coordinates, y - basis @ coordinates)

    def _eliminate(self, weights: Weights) -> Elimination:
        solution, p = self.solve(weights), len(self.support)
        spread = self.to_coef @ solution.root[:, : self.rank].T
        coef = self.to_coef @ solution.coordinates[: self.rank]
        order, gains = _backward(coef, spread @ spread.T)
        n = float(weights.sum()) - self.sample.intercept
        left = float(weights @ solution.residuals**2) + np.append(np.cumsum(gains[::-1])[::-1], 0)
        dof = n - np.append(0, np.cumsum(gains > 0))
        variances = np.maximum(left / np.maximum(dof, 1e-9), self.sample.floor**2)
        precision = np.tril(np.log1p(gains / variances[:, None]), -1).sum(axis=1) / 2
        lengths = n / 2 * np.log(variances) + precision + _naming(np.arange(len(left)), p)
        size = int(np.argmin(np.where(dof >= 1, lengths, np.inf)))
        while size and gains[size - 1] < bar(p) ** 2 * variances[size]:
            size -= 1
        chosen = np.zeros(p, bool)
        chosen[np.flatnonzero(self.support)[order[:size]]] = True
        return Elimination(chosen, gains, float(lengths[size]))


def can_refit(sample: Sample, support: Mask, n: float) -> bool:
    """Whether n labels leave a degree of freedom for the noise, and the cost is bearable."""
    size = int(np.count_nonzero(support))
    return not size or size <= min(sample.widest, round(n) - 1 - sample.intercept)


def bar(p: int) -> float:
    """Return the t statistic that a feature needs: more than the largest of p that are noise."""
    return math.sqrt(2 * math.log(control.RIVALS * p))


def model_length(gains: Array, scale: float, p: int) -> float:
    """Return the length of a code that names the features and gives each to its precision."""
    return float(np.log1p(gains / scale**2).sum() / 2 + _naming(np.array(len(gains)), p))


def _naming(sizes: NDArray[np.int_], p: int) -> Array:
    """Return the length of a code for a subset of each size, with every size equally likely."""
    length: Array = control.FEATURE * sizes - special.betaln(sizes + 1, p - sizes + 1)
    return length


def _backward(coef: Array, covariance: Array) -> tuple[NDArray[np.intp], Array]:
    """Drop the least significant feature until none is left. Return them from the last dropped."""
    size = len(coef)
    order, gains = np.zeros(size, int), np.zeros(size)
    covariance = np.asfortranarray(covariance)
    negligible, dropped = 1e-13 * covariance.diagonal(), np.zeros(size)
    for place in reversed(range(size)):
        variances = covariance.diagonal()
        squares = coef * coef / np.where(variances > negligible, variances, np.inf)
        order[place] = j = (squares + dropped).argmin()
        gains[place], dropped[j] = squares[j], np.inf
        if variances[j] > negligible[j]:  # otherwise it went with its alias
            column = covariance[:, j].copy()
            coef = coef - column * (coef[j] / column[j])
            linalg.blas.dger(-1 / column[j], column, column, a=covariance, overwrite_a=1)
    return order, gains


def _squares(rows: Array) -> Array:
    sums: Array = np.einsum("ij,ij->i", rows, rows)
    return sums
