"""SLOPE on more columns than there are labels, as its clusters allow, by gradient steps.

The Gram matrix of those columns would be large and singular. Each round takes the support and the
columns near entering afresh, since every idle one slows every step.
"""

import numpy as np

from solvers._arrays import Indices
from solvers.algorithms.columns import column_capacity
from solvers.algorithms.proximal_gradient import proximal_gradient
from solvers.algorithms.screening import entering_columns
from solvers.algorithms.working_set import widest_set
from solvers.core.problem import Iterate, Problem, stacked
from solvers.core.stopping import Progress

ROUNDS = 12
# Iterations for the coarse rounds. A fit that needs more is too near interpolation.
LONGEST_COARSE = 300
# Tolerances while many columns are missing, and while some may be: a late one costs a whole round.
COARSE, FAIR = 0.03, 1e-3


def has_wide_support(problem: Problem, progress: Progress) -> bool:
    point, row = progress.best
    return bool(4 * np.count_nonzero(point.x[row]) > widest_set(problem))


def wide_set(problem: Problem, progress: Progress, iterations: int) -> None:
    """Advance a batch of one."""
    point, capacity = stacked([progress.best]), column_capacity(problem)
    g = problem.adjoint(point.gradient)
    weights, tol, last = problem.weights[0], COARSE, progress.n_iter + LONGEST_COARSE
    for rounds_left in range(ROUNDS, -1, -1):
        done = progress.record(problem, point, 0, point.gradient[0], g[0])
        support = np.flatnonzero(point.x[0, problem.first])
        room = min(len(support) + 32, capacity - len(support))
        if done or progress.is_spent() or min(room, rounds_left, last - progress.n_iter) <= 0:
            return
        new, violators = entering_columns(g[0, problem.first], weights, support, room)
        if not len(support) + len(new):
            return
        if tol < COARSE:
            tol = min(tol / 2, progress.tol)
        elif 3 * violators < room:
            tol, last = FAIR, progress.n_iter + iterations
        columns = np.union1d(support, new)
        point = _solve_on(columns, problem, progress, point, tol, last - progress.n_iter)
        g = problem.adjoint(point.gradient)


def _solve_on(
    columns: Indices, problem: Problem, progress: Progress, start: Iterate, tol: float, left: int
) -> Iterate:
    places = np.append(columns, np.arange(problem.design.size, problem.width))  # any intercept
    part, start = problem.restricted(columns), start._replace(x=start.x[:, places])
    inner = Progress(part, start, 0, tol, progress.left, progress.deadline)
    proximal_gradient(part, [inner], left)
    progress.advance(inner.n_iter)
    best, x = inner.best[0], np.zeros((1, problem.width))
    x[:, places] = best.x
    return best._replace(x=x)
