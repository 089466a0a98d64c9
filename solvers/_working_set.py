"""A proximal quasi-Newton method on a growing set of columns, for sparse regression.

The model's Hessian starts as the set's Gram matrix, which is exact for least squares, and BFGS
updates bend it to a robust loss. The whole design is read only to grow the set and to certify.
"""

import math

import numpy as np

from solvers._arrays import Indices
from solvers._problem import Point, Problem, stacked
from solvers._progress import Progress
from solvers._quasi_newton import descend, newcomers

LARGEST_SET = 3000
LONGEST_DESCENT = 60
NEAR = 0.97  # a column this close to entering joins the set as well
# Accuracies, relative to the penalty's level, while many or a few columns are still missing.
ROUGH, FAIR = 0.1, 0.003


class _Columns:
    """The intercept's column and the chosen ones, as rows, with their Gram matrix."""

    def __init__(self, problem: Problem) -> None:
        n, p = problem.design.n_labels, problem.design.size
        self.design, self.free = problem.design, int(problem.intercept)
        # The copies, in both precisions, must stay well under the size of a large design.
        self.capacity = min(p, LARGEST_SET, max(p // 3, 2**22 // n), max(2**27 // n, 16))
        # Dense copies of a sparse design's columns soon cost more than passes over all of it.
        self.capacity = min(self.capacity, max(4 * problem.design.matrix().size // n, 300))
        self.rows = np.empty((self.capacity + self.free, n))
        self.singles = np.empty(self.rows.shape, np.float32)
        self.places = np.arange(p, p + self.free)  # of each row's coefficient in x
        self.gram = np.empty((0, 0), np.float32)
        self.scale = 0.0  # the squared length of one of the first columns
        if self.free:
            self.rows[0] = problem.constant

    def add(self, new: Indices) -> None:
        known, size = len(self.gram), len(self.places) + len(new)
        self.design.copy_columns(new, self.rows[len(self.places) : size])
        rows, singles = self.rows[known:size], self.singles[known:size]
        self.scale = self.scale or float(np.vdot(rows[-1], rows[-1])) or 1.0
        np.multiply(rows, self.scale**-0.5, out=singles, casting="same_kind")
        gram = np.empty((size, size), np.float32)
        gram[known:, known:] = singles @ singles.T
        if known:
            gram[:known, :known], gram[known:, :known] = self.gram, singles @ self.singles[:known].T
            gram[:known, known:] = gram[known:, :known].T
        self.gram, self.places = gram, np.concatenate([self.places, new])


def working_set(problem: Problem, progress: Progress, iterations: int) -> None:
    """Advance a batch of one."""
    assert problem.sparse
    weights, size, loss = problem.sparse.weights, problem.design.size, problem.loss
    if weights[0, 0] == 0:
        return
    point, columns = stacked([progress.best]), _Columns(problem)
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
    while True:
        chosen = columns.places[columns.free :]
        # A set of about √p columns costs as much to build as one pass over the design.
        room = max(int(math.sqrt(size)) + 32, int(np.count_nonzero(point.x)))
        room = min(room, columns.capacity - len(chosen))
        new, violators = newcomers(g[0, :size], weights[0], chosen, NEAR, room)
        stuck = left <= 0 or fine < 1e-13 or (not len(new) and (violators or not len(chosen)))
        if stuck or (accuracy == fine and not violators):
            if progress.record(problem, point, 0, point.gradient[0], g[0]) or stuck:
                return
            fine /= 10 if not len(new) else 1
        if len(new):
            columns.add(new)
        places = columns.places
        # Polish when no column is missing, or when a second pass would cost more than polishing.
        polish = not violators or loss.is_quadratic or size > 10 * len(places)
        accuracy = ROUGH if violators > room else fine if polish else FAIR
        sub_weights = weights[0, : len(places) - columns.free]
        x, u, outliers, v, penalty, objective, used, coping = descend(
            columns.rows[: len(places)],
            columns.gram.copy(),
            columns.scale,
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
        point = Point(np.zeros(g.shape), u, outliers, v, np.array([penalty]), np.array([objective]))
        point.x[0, places] = x
        g = problem.adjoint(point.gradient)
        left = left - used if not progress.advance(used) and coping else 0
