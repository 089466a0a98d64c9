"""The lower bound for the nuclear norm of one fit whose Xᵀv is too large to decompose."""

import math

import numpy as np

from solvers._arrays import Array
from solvers.core.duality import DualBound, best_multiple
from solvers.core.operator_norm import is_norm_below
from solvers.core.problem import Problem
from solvers.fit import Factors


class FactoredDual:
    """A dual proposal v. Norms are those of Xᵀv, in units of the level."""

    def __init__(self, problem: Problem, v: Array, factors: Factors) -> None:
        assert problem.nuclear
        self._problem, self._most = problem, 1.0
        if problem.intercept:
            v = v - v.mean()
            self._most = problem.loss.dual_scale(v, 0)
        self._v, self._linear = v, float(v.dot(problem.y[0]))
        self._matrix = problem.design.adjoint_matrix(v / problem.nuclear.levels[0])
        left, self._known = factors.U, factors.Vt.T
        if len(left) < len(self._known):
            self._matrix, left, self._known = self._matrix.T, self._known, left
        image = self._matrix @ self._known
        self.slopes = np.vecdot(left.T, image.T)  # along each of the fit's own directions
        gram = np.nan_to_num(image.T @ image)
        self.least_norm = math.sqrt(np.linalg.eigvalsh(gram).max(initial=1.0))

    def hoped(self, norm: float) -> DualBound:
        """Return the bound that would hold if the operator norm were at most this."""
        return best_multiple(self._problem, self._v, self._linear, min(1 / norm, self._most))

    def proven(self, norm: float, attempt: int) -> DualBound:
        """Return that bound if the norm can be proved, and otherwise a bound of zero."""
        return self.hoped(
            norm if is_norm_below(self._matrix, norm, self._known, attempt) else math.inf
        )
