"""The splitting's linear step: the projection of its copies onto a single x."""

import numpy as np

from solvers._arrays import Array
from solvers._problem import Problem


class Metric:
    """The weights ρ, with all that follows from them alone.

    `sizes` are the lengths of the copies. The first, the loss's, is empty for least squares.
    """

    def __init__(self, problem: Problem, rho: Array, sizes: list[int]) -> None:
        self.problem = problem
        self.root, self.steps = np.sqrt(rho).repeat(sizes, axis=1), np.ascontiguousarray(1 / rho.T)
        # The box shares B with the nuclear norm, and B shares the design with Γ.
        stiffness = rho[:, 1:3].sum(axis=1, keepdims=True) if problem.box else rho[:, 1:2]
        give = 1 / stiffness + (1 / rho[:, -1:] if problem.blocks == 2 else 0)
        self._box_share, self._first_share = rho[:, 2:3] / stiffness, 1 / (give * stiffness)
        self._weight = rho[:, :1] * give
        if problem.intercept:
            design, ones = problem.design, np.ones_like(problem.y)
            self._mimic = design.ridge(np.zeros((len(rho), design.size)), ones, self._weight)
            self._rest = 1 - design.apply(self._mimic)
            self._total = np.maximum(self._rest.sum(axis=1, keepdims=True), 1e-13 * design.n_labels)
        self._fixed = None if sizes[0] else problem.design.ridge_map(problem.y, self._weight)

    def project(self, targets: list[Array]) -> tuple[Array, Array]:
        """Return the x whose copies lie nearest the targets, and its residual if that has one."""
        problem, first = self.problem, targets[1]
        if problem.box:
            first = first + self._box_share * (targets[2] - first)
        prior = first + targets[-1] if problem.blocks == 2 else first
        if self._fixed:
            labels, coef = problem.y, self._fixed(prior)
        else:
            labels = problem.y - targets[0]
            coef = problem.design.ridge(prior, labels, self._weight)
        intercept, u = [], targets[0]
        if problem.intercept or not self._fixed:
            rest = labels - problem.design.apply(coef)
            if problem.intercept:
                level = rest.sum(axis=1, keepdims=True) / self._total
                coef, rest = coef - level * self._mimic, rest - level * self._rest
                intercept = [level / problem.constant]
            u = u if self._fixed else u + rest
        blocks = [coef]
        if problem.blocks == 2:
            first = first + self._first_share * (coef - prior)
            blocks = [first, coef - first]
        return np.concatenate(blocks + intercept, axis=1), u
