"""The sorted-Huber problem on some rows, with its features standardised on those rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from solvers import L1, Fit, Slope, SortedHuber, as_design, solve_many
from solvers.estimators._base import count_clusters
from solvers.estimators._features import standardise
from solvers.estimators._types import Array, Mask
from solvers.estimators.regression import control
from solvers.estimators.regression.sample import Sample

INTERCEPT_COLUMN = 30.0


class Solver(NamedTuple):
    is_sorted: bool
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Penalised:
    fit: Fit
    coef: Array
    intercept: float
    leading: Mask  # the features with a coefficient, or the largest if a refit cannot bear all
    errors: Array  # each label's residual had it been left out, approximately
    used: float  # degrees of freedom
    active: float  # the labels that bear them

    @property
    def leverage(self) -> float:
        return self.used / self.active


class Problem:
    def __init__(self, sample: Sample, rows: Mask, weights: Array, solver: Solver) -> None:
        self.sample, self.rows, self.solver = sample, rows, solver
        X, self.offsets, self.factors = standardise(sample.X[rows], sample.intercept)
        self.roots = np.sqrt(weights[rows] / weights[rows].mean())
        self.y, self.n = sample.y[rows] * self.roots, len(self.roots)
        # The solver's own intercept would lack the rows' weights. A long column stands in for it,
        # on which the penalty is slight.
        self.has_column = bool(sample.intercept and np.ptp(self.roots))
        if self.has_column and isinstance(X, np.ndarray):
            means = self.roots**2 @ X / self.n
            self.offsets = self.offsets + means / np.where(self.factors, self.factors, 1)
            X = np.c_[X - means, np.full(self.n, INTERCEPT_COLUMN)]
        elif self.has_column:
            X = sparse.hstack([X, sparse.csr_array(np.full((self.n, 1), INTERCEPT_COLUMN))])
        if np.ptp(self.roots):
            X = sparse.diags_array(self.roots) @ X
        self.design = as_design(X)

    def levels(self, knee: float, level: float) -> tuple[float, float]:
        """Return the theory's τ for σ = `knee` and its λ for σ = `level`."""
        factor = 1.0 if self.solver.is_sorted else math.log(max(len(self.factors), 2))
        return knee / math.sqrt(self.n), level * math.sqrt(factor / self.n)

    def path(self, knee: float, levels: Sequence[float]) -> list[Penalised]:
        penalty = Slope if self.solver.is_sorted else L1
        pairs = (self.levels(knee, level) for level in levels)
        fits = solve_many(
            self.design,
            [(self.y, SortedHuber(tau), penalty(lam)) for tau, lam in pairs],
            tol=self.solver.tol,
            max_iter=self.solver.max_iter,
            intercept=self.sample.intercept and not self.has_column,
        )
        return [self._read(fit) for fit in fits]

    def _read(self, fit: Fit) -> Penalised:
        sample, p = self.sample, len(self.factors)
        coef = fit.coef[:p] * self.factors
        intercept = fit.intercept + INTERCEPT_COLUMN * float(fit.coef[p:].sum())
        intercept -= float(self.offsets @ coef)
        errors = sample.y - sample.X @ coef - intercept
        active = max(self.n - count_clusters(fit.outliers), 1)
        used = min(count_clusters(fit.coef[:p]) + sample.intercept, active - 0.5)
        errors[self.rows] += (
            (errors[self.rows] - fit.outliers / self.roots) * used / (active - used)
        )
        sizes, most = np.abs(fit.coef[:p]), min(int(control.SATURATED * self.n), sample.widest)
        leading = sizes > np.sort(sizes)[::-1][most:].max(initial=0)
        return Penalised(fit, coef, intercept, leading, errors, used, active)
