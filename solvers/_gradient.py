"""Proximal gradient, with the steps of `_spectral`.

It needs no factorisation and is the quickest method for a batch of well-conditioned problems.
Where labels are few, the penalty starts inflated, so that the iterates stay sparse or of low rank.
"""

from dataclasses import replace

import numpy as np

from solvers._arrays import Array
from solvers._designs import Explicit
from solvers._matrix_designs import Identity
from solvers._problem import Point, Problem, stacked
from solvers._progress import Checks, Progress
from solvers._sorted import SortedLoss, SortedNorm
from solvers._spectral import State, advance, starting_state

FIRST_SHARE = 0.3  # of the first gradient, which the inflated penalty covers
FLAT_STEPS = 3
SMALLEST_ROUGH = 2**18  # multiplications in a product that repay single precision


def spectral_gradient(problem: Problem, fits: list[Progress], iterations: int) -> None:
    reach, point = 1 / (problem.curvature * problem.blocks), stacked([fit.best for fit in fits])
    # Cheap stand-ins steer the early steps. Only the problem itself is ever recorded.
    products, loss, refine = _roughened(problem), _flattened(problem.loss, point), False
    g = products.adjoint(point.gradient)
    inflations = [_inflation(problem, k, row) for k, row in enumerate(g[:, problem.first])]
    state = starting_state(point, g, inflations, reach)
    checks = Checks(problem, fits, iterations)
    while True:
        x, penalty = problem.prox(state.z, state.steps)
        u = problem.y - products.apply(x)
        value, v, outliers = loss(u)
        g = products.adjoint(v)
        if refine:  # a stand-in gave the last objectives, so they may be out of reach
            state.allow(value, penalty)
        accepted, is_near = advance(*state, x, g, u, v, outliers, value, penalty, reach)
        due = checks.due(state.residuals)
        is_rough, is_flat = products.design is not problem.design, loss is not problem.loss
        if refine := is_rough and is_near:
            products = problem
        if is_flat and (due or checks.iteration == FLAT_STEPS):
            loss, refine = problem.loss, True
        if not due:
            continue
        point = Point(x, u, outliers, v, penalty, value + penalty)
        if is_rough or is_flat or not accepted:
            point = problem.evaluate(*state.accepted())
            g = problem.adjoint(point.gradient)
        for k in due:
            fit = checks.fits[k]
            done = fit.record(problem, point, k, point.gradient[k], g[k])
            if problem.nuclear and not done and fit.relative_gap > 5 * state.residuals[k]:
                problem.nuclear.forget(k)  # the singular vectors seem to lag behind
                state.forget(k)
        if not (live := checks.live(due)):
            return
        if len(live) < len(problem):
            problem, rows = problem.take(live), np.array(live)
            state, loss = State._make([field[rows] for field in state]), problem.loss


def _inflation(problem: Problem, k: int, g: Array) -> float:
    design = problem.design
    if isinstance(design, Identity) or design.n_labels >= 1.5 * design.size:
        return 1.0
    share = problem.nuclear.rough_limit(g, k) if problem.nuclear else 1.0
    if problem.sparse:
        share = min(share, problem.sparse.limit(g, k))
    return min(max(FIRST_SHARE / share, 1.0), 1e8) if share > 0 else 1.0


def _flattened(loss: SortedLoss, point: Point) -> SortedLoss:
    """Return plain Huber in place of a sorted loss that would have to sort nearly every label."""
    weights = loss.norm.weights
    if weights.shape[1] == 1 or np.count_nonzero(point.outliers != 0) < 0.8 * weights.size:
        return loss
    return replace(loss, norm=SortedNorm(weights.mean(axis=1, keepdims=True)))


def _roughened(problem: Problem) -> Problem:
    """Return the problem with its design in single precision, where that pays and is in range."""
    design = problem.design
    if not isinstance(design, Explicit) or not design.is_dense:
        return problem
    if len(problem) * design.values.size < SMALLEST_ROUGH:
        return problem
    squares = [problem.curvature, *np.vecdot(problem.y, problem.y).tolist()]
    in_range = min(squares) > 1e-20 and max(squares) < 1e20
    return replace(problem, design=design.rough) if in_range else problem
