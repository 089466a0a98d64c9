"""A design with its labels, and unpenalised least squares on a model chosen for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from solvers import Design, Entries, as_design
from solvers.estimators._types import Array, Mask
from solvers.estimators.matrix.structures import Subspaces, Support

Model = Sequence[Support | Subspaces]
WILD = 30.0  # a label this many spreads from the median is suspect before any fit


@dataclass
class Sample:
    X: Any  # a stack of matrices, or Entries
    y: Array  # with its median at zero and a spread of one
    intercept: bool

    @cached_property
    def design(self) -> Design:
        return as_design(self.X)

    @property
    def is_entries(self) -> bool:
        return isinstance(self.X, Entries)

    @property
    def power(self) -> float:
        """κ², the mean square entry of the design. Features come standardised."""
        return 1 / self.design.size if self.is_entries else 1.0

    def take(self, rows: Mask) -> "Sample":
        X = self.X
        if rows.all():
            return self
        if isinstance(X, Entries):
            X = Entries(X.rows[rows], X.cols[rows], (X.shape[0], X.shape[1]))
        else:
            X = X[rows]
        return Sample(X, self.y[rows], self.intercept)

    def residuals(self, parts: Array, intercept: float) -> Array:
        return self.y - self.design.predict(parts.sum(axis=0)) - intercept

    def pardon(self, gross: Mask, errors: Array) -> Mask:
        """Unflag the better entries of a matrix's row or column that is mostly flagged.

        Such a row is more likely fitted badly than corrupt, and would stay so without its entries.
        """
        if not isinstance(self.X, Entries):
            return gross
        sizes, pardoned = np.abs(errors), np.zeros(len(gross), bool)
        for lines in (self.X.rows, self.X.cols):
            for line in np.flatnonzero(2 * np.bincount(lines, gross) > np.bincount(lines)):
                (places,) = np.nonzero(lines == line)
                misfit = np.sort(sizes[places])[len(places) // 3]
                # Errors below the labels' own spread can do little harm, so more of those return.
                pardoned[places] |= sizes[places] < max(1.5 * misfit, min(8 * misfit, 1.0))
        return gross & ~(pardoned & (np.abs(self.y) < WILD))

    def least_squares(
        self, model: Model, parts: Array, residuals: Array, rows: Mask
    ) -> tuple[Array, float]:
        """Return the changes of the parts, within the model, and of the intercept that fit best."""
        change, target = np.zeros_like(parts), residuals[rows]
        if not any(each.dimension for each in model):
            return change, self._mean(target)

        def project(flat: Array) -> Array:
            return np.array([each.project(flat.reshape(parts.shape[1:])) for each in model])

        def predict(flat: Array) -> Array:
            labels = self.design.predict(flat.reshape(parts.shape).sum(axis=0))[rows]
            return labels - self._mean(labels)

        def correlate(labels: Array) -> Array:
            spread = np.zeros(len(rows))
            spread[rows] = labels - self._mean(labels)
            return project(self.design.correlate(spread)).ravel()

        operator: Any = LinearOperator((len(target), parts.size), predict, correlate, dtype=float)
        # A rough, damped step will do, and keeps a thinly observed row from straying.
        damping = math.sqrt(0.05 * self.power * model[0].dimension)
        flat = lsqr(operator, target - self._mean(target), damping, 1e-3, 1e-3, iter_lim=25)[0]
        change = flat.reshape(parts.shape)
        return change, self._mean(target - self.design.predict(change.sum(axis=0))[rows])

    def _mean(self, labels: Array) -> float:
        return float(labels.sum() / len(labels)) if self.intercept else 0.0
