"""L-BFGS on the factors B = UVᵀ, with the moves that change their rank."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from solvers._arrays import Array, Indices, Mask
from solvers.algorithms.factored_objective import FactoredObjective, FactoredPoint
from solvers.algorithms.lbfgs import lbfgs
from solvers.core.factored import FactoredProblem
from solvers.core.operator_norm import lanczos
from solvers.core.problem import Iterate
from solvers.core.stopping import Progress
from solvers.fit import Factors

LONGEST_RUN = 30
# Shares of the largest singular value that the fit misses: the first level, and each later one.
FIRST_LEVEL, LEVEL_DROP = 0.6, 0.5


class FactoredDescent:
    """It starts at the fit's best point and a level of zero, which `grow` takes as not yet set."""

    here: FactoredPoint
    decrease: float  # that the last step promised
    _steps: Iterator[tuple[FactoredPoint, float]]
    _factors: Factors | None

    def __init__(self, problem: FactoredProblem, progress: Progress) -> None:
        self.problem, self.progress = problem, progress
        self.objective, self._rng = FactoredObjective(problem), np.random.default_rng(0)
        self._move_to(self.objective(progress.best[0].x[0]))
        self.update_multipliers()

    @property
    def level(self) -> float:
        return self.objective.level

    @property
    def rank(self) -> int:
        return int(self.problem.parts(self.here.x).left.shape[1])

    @property
    def energy(self) -> float:
        """Roughly what the loss would be if every residual stopped at its knee."""
        v = self.here.loss.gradient
        return float(np.vdot(v, v)) / (2 * self.here.curvature) + 1e-300

    def factors(self) -> Factors:
        if self._factors is None:
            self._factors = self.problem.parts(self.here.x).factors()
        return self._factors

    def set_level(self, level: float) -> None:
        self.objective.level = level
        self._restart(self.factors())

    def run(self, accuracy: float) -> None:
        """Step until the promised decrease is this share of the energy."""
        for _ in range(0 if self.progress.is_spent() else LONGEST_RUN):
            if step := next(self._steps, None):
                (self.here, self.decrease), self._factors = step, None
            else:
                was_fresh = self.decrease == math.inf
                self._restart(self.factors())
                self.decrease = 0.0 if was_fresh else math.inf  # zero at the limit of precision
            if self.progress.advance() or self.decrease <= accuracy * self.energy:
                return

    def update_multipliers(self) -> float:
        """See `FactoredObjective.update_multipliers`."""
        if self.objective.is_smooth:
            return 0.0
        travel = self.objective.update_multipliers(self.here, self.decrease)
        self._restart(self.factors())
        return travel

    def grow(self, lowest: float, most: int, steps: int) -> int:
        """Add up to `most` directions in which Xᵀv exceeds the level, and return how many.

        Unless more may be waiting, the level then falls, down to `lowest`.
        """
        factors, new = self.factors(), self._missing_directions(steps, most)
        top = float(new.s.max(initial=0.0))
        bar = self.level or max(lowest, FIRST_LEVEL * top)
        new = _select(new, np.flatnonzero(new.s > bar)[:most])
        level = bar if len(new.s) == most else max(lowest, LEVEL_DROP * min(bar, top))
        if not len(new.s):
            if level != self.level:
                self.set_level(level)
            return 0
        squares = factors.s.sum() * (level - self.level)
        self.objective.level, highest = level, self.here.value + squares + 1e-13 * self.here.value
        sizes = self._steps_along(new, new.s)
        left, right = np.hstack([factors.U, new.U]), np.vstack([factors.Vt, new.Vt])
        for _ in range(20):
            self._restart(Factors(left, np.append(factors.s, sizes), right))
            if self.here.value <= highest:
                break
            sizes = sizes / 4
        return len(new.s)

    def prune(self, slopes: Array) -> bool:
        """Drop the directions that a step of their own would take to zero, given uᵀ(Xᵀv)v."""
        factors = self.factors()
        stays = factors.s + self._steps_along(factors, slopes) > 0
        if is_pruned := np.count_nonzero(stays) < self.rank:
            self._restart(_select(factors, stays))
        return bool(is_pruned)

    def iterate(self, level: float) -> Iterate:
        """Return the point as one of the problem itself, at this level."""
        problem, here, penalty = self.problem, self.here, np.array([level * self.factors().s.sum()])
        if self.objective.is_smooth:
            value, gradient, outliers, _ = here.loss
            return Iterate(here.x[None], here.u, outliers, gradient, penalty, value + penalty)
        if not problem.sparse:
            return problem.evaluate(here.x[None], penalty, here.u)
        x = problem.parts(here.x)._replace(sparse=here.sparse).joined()
        _, norm = problem.sparse.prox(here.sparse[None], np.zeros(1))
        return problem.evaluate(x[None], penalty + norm)

    def _move_to(self, here: FactoredPoint) -> None:
        self.here, self.decrease, self._steps = here, math.inf, lbfgs(self.objective, here)
        self._factors = None

    def _restart(self, factors: Factors) -> None:
        self._move_to(self.objective(self.problem.parts(self.here.x).balanced(factors).joined()))

    def _steps_along(self, factors: Factors, slopes: Array) -> Array:
        """Return how far each singular value would move by a Newton step of its own."""
        rows, cols = self.problem.design.sampling_weights
        curvatures = self.here.curvature * (rows @ factors.U**2) * (factors.Vt**2 @ cols)
        steps: Array = (slopes - self.level) / (curvatures + 1e-300)
        return steps

    def _missing_directions(self, steps: int, most: int) -> Factors:
        """Estimate Xᵀv's leading singular triples beyond the fit's own, with values from below."""
        factors, matrix = self.factors(), self.here.matrix
        is_wide, known = len(factors.U) < factors.shape[1], factors.Vt.T
        if is_wide:
            matrix, known = matrix.T, factors.U
        if (steps := min(steps, len(known) - len(factors.s))) <= 0:
            return _select(factors, np.arange(0))
        found = zip(*islice(lanczos(matrix, known, self._rng, steps), steps), strict=True)
        vectors, diagonal, beside = map(np.array, found)
        _, ritz = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[:-1], -1))
        basis = vectors.T @ ritz[:, : -most - 1 : -1]
        left, values, right = Factors.of(matrix @ basis)
        right = right @ basis.T
        return Factors(right.T, values, left.T) if is_wide else Factors(left, values, right)


def _select(factors: Factors, which: Indices | Mask) -> Factors:
    return Factors(factors.U[:, which], factors.s[which], factors.Vt[which])
