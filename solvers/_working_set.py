"""Sparse regression on a growing set of columns. All of X is read only to grow it and to certify.

A narrow set is solved by proximal quasi-Newton steps. Their Hessian starts as the set's Gram
matrix, which is exact for least squares, and BFGS updates bend it to a robust loss. A set with far
more columns than labels has a large and singular Gram matrix, and goes to the gradient method.
"""

import math
from typing import NamedTuple

import numpy as np

from solvers._arrays import Array
from solvers._columns import TALL, Columns
from solvers._gradient import spectral_gradient
from solvers._problem import Point, Problem, stacked
from solvers._progress import Progress
from solvers._quasi_newton import descend, newcomers

LONGEST_DESCENT, LONGEST_TRIAL = 60, 20  # with the whole Gram matrix, and without
LONGEST_GRADIENT = 2000
NEAR = 0.97  # a column this close to entering joins the set as well
WIDE, SMALLEST_WIDE = 1.8, 400  # columns per label, and in all
# Accuracies, relative to the penalty's level: while many columns are missing, and while some may be
# in a wide set, which is too slow to solve in full more than once.
ROUGH, FAIR = 0.1, 1e-3


class Round(NamedTuple):
    """What a method made of one set of columns."""

    x: Array  # at `Columns.places`
    penalty: float
    iterations: int
    is_coping: bool


def working_set(problem: Problem, progress: Progress, iterations: int) -> None:
    """Advance a batch of one, by so many quasi-Newton steps. A gradient run counts as ten."""
    assert problem.sparse
    weights, size, n = problem.sparse.weights[0], problem.design.size, problem.design.n_labels
    if weights[0] == 0:
        return
    point, columns = stacked([progress.best]), Columns(problem)
    g = problem.adjoint(point.gradient)
    # This product shows any NaN or infinity in X, unless a zero hid it.
    problem.design.is_checked |= bool(1e-100 < np.abs(g).max() < 1e100 and point.gradient.all())
    problem.design.check()
    support = np.flatnonzero(point.x[0, :size])
    if len(support) > columns.capacity:
        return
    if len(support):
        columns.add(support)
    left, fine, accuracy = iterations, progress.tol / 2, ROUGH
    widest = max(WIDE * n, SMALLEST_WIDE) if problem.loss.q == 2 else math.inf
    while True:
        chosen, active = columns.places[columns.free :], int(np.count_nonzero(point.x))
        # A set of about √p columns costs as much to build as one pass over the design.
        room = max(int(math.sqrt(size)) + 32, active, min(3 * active, n // TALL - len(chosen)))
        room = min(room, columns.capacity - len(chosen))
        new, violators = newcomers(g[0, :size], weights, chosen, NEAR, room)
        stuck = left <= 0 or fine < 1e-13 or (not len(new) and (violators or not len(chosen)))
        if stuck or (accuracy == fine and not violators):
            if progress.record(problem, point, 0, point.gradient[0], g[0]) or stuck:
                return
            fine /= 10 if not len(new) else 1
        if len(new):
            columns.add(new)
        is_wide = len(columns.places) > widest
        closer = max(FAIR, fine) if is_wide and accuracy == ROUGH else fine
        accuracy = ROUGH if violators > room else closer
        if is_wide:
            found, left = _by_gradient(columns, point, accuracy, progress), left - 10
        else:
            found = _by_quasi_newton(columns, point, g[0], accuracy, min(left, progress.left))
            left -= found.iterations
        x = np.zeros(g.shape)
        x[0, columns.places] = found.x
        point = problem.evaluate(x, np.array([found.penalty]), columns.residual(x))
        g = problem.adjoint(point.gradient)
        if progress.advance(found.iterations) or not found.is_coping:
            left = 0


def _by_quasi_newton(columns: Columns, point: Point, g: Array, accuracy: float, left: int) -> Round:
    problem, places, (hessian, is_whole) = columns.problem, columns.places, columns.hessian()
    assert problem.sparse
    weights = problem.sparse.weights[0, : len(places) - columns.free]
    x, penalty, used, is_coping = descend(
        columns.singles,
        columns.length,
        hessian,
        point.x[0].take(places),
        point.u,
        g.take(places),
        problem.loss.norm.weights,
        problem.loss.q,
        weights,
        columns.free,
        accuracy * (weights[-1] or weights[0]),
        min(left, LONGEST_DESCENT if is_whole else LONGEST_TRIAL),
    )
    if not (is_coping or is_whole):
        columns.are_correlated = is_coping = True
    return Round(x, penalty, used, is_coping)


def _by_gradient(columns: Columns, point: Point, accuracy: float, progress: Progress) -> Round:
    problem = columns.problem.restricted(columns.places[columns.free :])
    start = point._replace(x=point.x[:, np.roll(columns.places, -columns.free)])  # intercept last
    tol = min(2 * accuracy, 0.03)
    inner = Progress(problem, start, 0, tol, progress.left, progress.deadline, None, 0)
    spectral_gradient(problem, [inner], LONGEST_GRADIENT)
    best, k = inner.best
    return Round(np.roll(best.x[k], columns.free), float(best.penalty[k]), inner.n_iter, inner.done)
