"""Pulling huge outliers in, so that they neither fill the objective nor swamp its digits.

Once an outlier is saturated its size no longer matters, only its rank among the others. So every
wide gap between the sorted residuals can be narrowed without changing the solution.
"""

from dataclasses import replace

import numpy as np

from solvers._arrays import Array
from solvers._jit import compiled
from solvers.core.problem import Iterate, IterateRow, Problem
from solvers.core.stopping import Progress

# Outliers are huge when the objective would be this many times smaller with them pulled in.
HUGE = 10.0
FIRST_REACH = 40.0  # the widest gap left, in typical residuals


class OutlierShift:
    """How one fit's outliers are pulled in, from one round of solving to the next."""

    def __init__(self, objective: float) -> None:
        self.reach = FIRST_REACH
        # At the start a strong signal can pass for outliers, so the bar is set lower there.
        self.bar = objective / HUGE
        self.shift: Array | None = None  # what was taken off the labels
        self.width = 0.0  # of the widest gap
        self.progress: Progress | None = None  # of the last round

    def labels(self, problem: Problem, k: int, point: Iterate, row: int) -> Array | None:
        """Return fit k's labels pulled in, if that brings its objective far below the bar."""
        if problem.loss.is_quadratic:
            return None
        self.shift, objective = None, float(point.objective[row])
        if not (objective > 0 and HUGE * point.penalty[row] < self.bar):
            return None
        largest, knee = _peaks(point.u[row], point.outliers[row])
        # No residual, and so not the objective either, shrinks by more than the largest would.
        if not largest * (self.bar / objective) > 0.98 * HUGE * self.reach * knee:
            return None
        if np.mean(np.abs(point.u[row]) > largest / self.reach) >= 2 / 3:
            return None
        one, at = problem.take([k]), point.row(row)
        labels, self.width = _narrowed(one, at, self.reach)
        pulled = one.evaluate(at.x, at.penalty, at.u - one.y + labels).objective[0]
        if not (self.width > 0 and HUGE * pulled < min(objective, self.bar)):
            return None
        self.shift = one.y[0] - labels
        return labels

    def undo(self, problem: Problem, k: int, progress: Progress) -> tuple[IterateRow, float, bool]:
        """Return fit k's best point and bound on its true labels, and whether these can stand."""
        (best, row), lower = progress.best, progress.lower
        self.bar, self.progress = progress.objective, progress
        if self.shift is not None:
            best, row, lower = best.row(row), 0, progress.lower_with_shift
            weights = problem.loss.norm.weights[k]
            apart = _stand_apart(weights, self.shift, best.outliers[0], self.width)
            best = problem.take([k]).evaluate(best.x, best.penalty)
            objective = float(best.objective[0])
            if not (apart and objective - lower <= progress.tol * objective):
                self.reach, self.bar = 100 * self.reach, objective
                return (best, row), lower, False
        return (best, row), lower, self.labels(problem, k, best, row) is None


def pull_in(problem: Problem, point: Iterate, pulls: list[OutlierShift]) -> tuple[Problem, Iterate]:
    """Return the batch with its huge outliers pulled in, and the point on those labels."""
    found = [pull.labels(problem, k, point, k) for k, pull in enumerate(pulls)]
    if all(labels is None for labels in found):
        return problem, point
    rows = [old if new is None else new for old, new in zip(problem.y, found, strict=True)]
    y = np.array(rows)
    pulled = replace(problem, y=y, is_path=problem.is_path and bool((y == y[0]).all()))
    return pulled, pulled.evaluate(point.x, point.penalty)


@compiled
def _peaks(u: Array, outliers: Array) -> tuple[float, float]:
    """Return the largest residual, and the largest that is left beside the outliers."""
    largest = knee = 0.0
    for i in range(u.size):
        largest, knee = max(largest, abs(u[i])), max(knee, abs(u[i] - outliers[i]))
    return largest, knee


def _narrowed(problem: Problem, point: Iterate, reach: float) -> tuple[Array, float]:
    """Return one fit's labels with no gap wider than `reach` typical residuals, and that width."""
    u, fitted = point.u[0], problem.apply(point.x)[0]
    order = np.argsort(np.abs(u))
    sizes = np.abs(u[order])
    nonzero = sizes[sizes > 0]
    typical = nonzero[len(nonzero) // 3] if len(nonzero) else 0.0
    knee = np.abs(point.gradient).max() * problem.loss(point.u).scale[0]
    signal = np.abs(fitted - problem.intercept * fitted.mean()).max()
    width = reach * max(typical, knee, 0.01 * signal)
    gaps = np.diff(sizes, prepend=0.0)
    narrowed = np.cumsum(np.minimum(gaps, width))
    moved = np.logical_or.accumulate(gaps > width)
    weights = problem.loss.norm.weights[0]
    if weights[0] == weights[-1]:  # flat weights do not need even the ranks
        narrowed, moved = np.minimum(sizes, width), sizes > width
    labels, places = problem.y[0].copy(), order[moved]
    labels[places] = fitted[places] + np.sign(u[places]) * narrowed[moved]
    return labels, float(width)


def _stand_apart(weights: Array, shift: Array, outliers: Array, width: float) -> bool:
    moved = shift != 0
    sizes = np.where(moved, np.sign(shift) * outliers, np.abs(outliers))
    if weights[0] == weights[-1]:
        return bool((sizes[moved] > width / 8).all())
    order = np.argsort(np.abs(shift))
    amounts, sizes = np.abs(shift[order]), sizes[order]
    # Within a group the amounts differ only by the rounding of the labels.
    boundary = np.diff(amounts, prepend=0.0) > np.maximum(1e-9 * width, 1e-14 * amounts)
    below = np.maximum.accumulate(np.concatenate([[0.0], sizes[:-1]]))
    above = np.minimum.accumulate(sizes[::-1])[::-1]
    return bool((above - below > width / 8)[boundary].all())
