"""SLOPE on more columns than there are labels, as its clusters allow, by gradient steps.

The Gram matrix of those columns would be large and singular. Each round takes the support and the
columns near entering afresh, since every idle one slows every step.
"""

import numpy as np

from solvers._arrays import Array, Indices
from solvers._gradient import spectral_gradient
from solvers._problem import Point, Problem
from solvers._progress import Progress
from solvers._quasi_newton import newcomers

ROUNDS = 12
# Iterations for the rough rounds together, and for the others. A fit that needs more is too near
# interpolation for gradient steps.
LONGEST_ROUGH, LONGEST_FINE = 300, 2000
# Tolerances while many columns are missing, and while some may be: a late one costs a whole round.
ROUGH, FAIR = 0.03, 1e-3


def wide_set(problem: Problem, progress: Progress, point: Point, g: Array, capacity: int) -> None:
    """Advance a batch of one from this point and its gradient, on at most `capacity` columns."""
    assert problem.sparse
    weights, tol, last = problem.sparse.weights[0], ROUGH, progress.n_iter + LONGEST_ROUGH
    for rounds_left in range(ROUNDS, -1, -1):
        done = progress.record(problem, point, 0, point.gradient[0], g[0])
        support = np.flatnonzero(point.x[0, problem.first])
        room = min(len(support) + 32, capacity - len(support))
        if done or progress.is_spent() or min(room, rounds_left, last - progress.n_iter) <= 0:
            return
        new, violators = newcomers(g[0, problem.first], weights, support, room)
        if not len(support) + len(new):
            return
        if tol < ROUGH:
            tol = min(tol / 2, progress.tol)
        elif 3 * violators < room:
            tol, last = FAIR, progress.n_iter + LONGEST_FINE
        columns = np.union1d(support, new)
        point = _solve_on(columns, problem, progress, point, tol, last - progress.n_iter)
        g = problem.adjoint(point.gradient)


def _solve_on(
    columns: Indices, problem: Problem, progress: Progress, start: Point, tol: float, left: int
) -> Point:
    places = np.append(columns, np.arange(problem.design.size, problem.width))  # any intercept
    part, start = problem.restricted(columns), start._replace(x=start.x[:, places])
    inner = Progress(part, start, 0, tol, progress.left, progress.deadline, None, 0)
    spectral_gradient(part, [inner], left)
    progress.advance(inner.n_iter)
    best, x = inner.best[0], np.zeros((1, problem.width))
    x[:, places] = best.x
    return best._replace(x=x)
