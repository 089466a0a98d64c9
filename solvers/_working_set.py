"""A proximal quasi-Newton method on a growing set of columns, for sparse regression.

The model's Hessian starts as the set's Gram matrix, which is exact for least squares, and BFGS
updates bend it to a robust loss. The whole design is read only to grow the set and to certify.
"""

import math

import numpy as np

from solvers._columns import TALL, Columns
from solvers._problem import Problem, stacked
from solvers._progress import Progress
from solvers._quasi_newton import descend, newcomers
from solvers._wide_set import wide_set

LONGEST_DESCENT, LONGEST_TRIAL = 60, 20  # with the whole Gram matrix, and without
# `wide_set` takes over SLOPE from as many columns as labels, held within these limits.
SMALLEST_WIDE, LARGEST_NARROW = 400, 800
ROUGH = 0.1  # the accuracy, relative to the penalty's level, while many columns are missing


def working_set(problem: Problem, progress: Progress, iterations: int) -> None:
    """Advance a batch of one."""
    assert problem.sparse
    weights, size, loss = problem.sparse.weights, problem.design.size, problem.loss
    n = problem.design.n_labels
    if weights[0, 0] == 0:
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
    left = min(iterations, progress.left)
    fine, accuracy = progress.tol / 2, ROUGH
    may_widen = loss.q == 2 and weights[0, 0] > weights[0, -1]
    while True:
        chosen, active = columns.places[columns.free :], int(np.count_nonzero(point.x))
        # A set of about √p columns costs as much to build as one pass over the design.
        room = max(int(math.sqrt(size)) + 32, active, min(3 * active, n // TALL - len(chosen)))
        room = min(room, columns.capacity - len(chosen))
        new, violators = newcomers(g[0, :size], weights[0], chosen, room)
        stuck = left <= 0 or fine < 1e-13 or (not len(new) and (violators or not len(chosen)))
        if stuck or (accuracy == fine and not violators):
            if progress.record(problem, point, 0, point.gradient[0], g[0]) or stuck:
                return
            fine /= 10 if not len(new) else 1
        if may_widen and len(chosen) + len(new) > min(max(n, SMALLEST_WIDE), LARGEST_NARROW):
            return wide_set(problem, progress, point, g, columns.capacity)
        if len(new):
            columns.add(new)
        places, (hessian, is_whole) = columns.places, columns.hessian()
        accuracy = ROUGH if violators > room else fine
        sub_weights = weights[0, : len(places) - columns.free]
        x, penalty, used, coping = descend(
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
            min(left, LONGEST_DESCENT if is_whole else LONGEST_TRIAL),
        )
        whole = np.zeros(g.shape)
        whole[0, places] = x
        point = problem.evaluate(whole, np.array([penalty]), columns.residual(whole))
        g = problem.adjoint(point.gradient)
        if not (coping or is_whole):
            columns.are_correlated = coping = True
        left = left - used if not progress.advance(used) and coping else 0
