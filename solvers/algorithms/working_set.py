"""A proximal quasi-Newton method on a growing set of columns, for sparse regression.

The model's Hessian starts as the set's Gram matrix, which is exact for least squares, and BFGS
updates bend it to a robust loss. The whole design is read only to grow the set and to certify.
"""

import math

import numpy as np

from solvers.algorithms.columns import ColumnSet
from solvers.algorithms.quasi_newton import entering_columns, proximal_quasi_newton
from solvers.core.problem import Problem, stacked
from solvers.core.stopping import Progress

LONGEST_DESCENT = 60
TALL = 6  # labels per column, from which uncorrelated columns are nearly orthogonal
COARSE = 0.1  # the accuracy, relative to the penalty's level, while many columns are missing


def widest_set(problem: Problem) -> float:
    """Return how many columns are worth a Gram matrix. SLOPE may keep more than N."""
    is_slope = problem.weights[0, 0] > problem.weights[0, -1]
    return (
        min(max(problem.design.n_labels, 400), 800)
        if is_slope and problem.loss.q == 2
        else math.inf
    )


def working_set(problem: Problem, progress: Progress, iterations: int) -> None:
    """Advance a batch of one."""
    weights, size, loss = problem.weights, problem.design.size, problem.loss
    n = problem.design.n_labels
    if weights[0, 0] == 0:
        return
    point, columns = stacked([progress.best]), ColumnSet(problem)
    g = problem.adjoint(point.gradient)
    # This product shows any NaN or infinity in X, unless a zero hid it.
    problem.design.is_checked |= bool(1e-100 < np.abs(g).max() < 1e100 and point.gradient.all())
    problem.design.check()
    support = np.flatnonzero(point.x[0, :size])
    if len(support) > columns.capacity:
        return
    if len(support):
        columns.add(support)
    left = min(iterations, progress.left)
    fine, accuracy = progress.tol / 2, COARSE
    widest = widest_set(problem)
    while True:
        chosen, active = columns.places[columns.free :], int(np.count_nonzero(point.x))
        # A set of about √p columns costs as much to build as one pass over the design.
        room = max(int(math.sqrt(size)) + 32, active, min(3 * active, n // TALL - len(chosen)))
        room = min(room, columns.capacity - len(chosen))
        new, violators = entering_columns(g[0, :size], weights[0], chosen, room)
        stuck = left <= 0 or fine < 1e-13 or (not len(new) and (violators or not len(chosen)))
        stuck |= len(chosen) + len(new) > widest
        if stuck or (accuracy == fine and not violators):
            if progress.record(problem, point, 0, point.gradient[0], g[0]) or stuck:
                return
            fine /= 10 if not len(new) else 1
        if len(new):
            columns.add(new)
        places, hessian = columns.places, columns.gram().copy()
        accuracy = COARSE if violators > room else fine
        sub_weights = weights[0, : len(places) - columns.free]
        x, penalty, used, progressing = proximal_quasi_newton(
            columns.singles,
            columns.length,
            hessian,
            point.x[0].take(places),
            point.u,
            g[0].take(places),
            loss.norm.weights,
            loss.q,
            sub_weights,
            columns.free,
            accuracy * (sub_weights[-1] or sub_weights[0]),
            min(left, LONGEST_DESCENT),
        )
        whole = np.zeros(g.shape)
        whole[0, places] = x
        point = problem.evaluate(whole, np.array([penalty]), columns.residual(whole))
        g = problem.adjoint(point.gradient)
        left = left - used if not progress.advance(used) and progressing else 0
