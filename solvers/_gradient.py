"""Proximal gradient, with the steps of `_spectral`.

It needs no factorisation and is the quickest method for a batch of well-conditioned problems.
Where labels are few, the penalty starts inflated, so that the iterates stay sparse or of low rank.
"""

from dataclasses import replace

import numpy as np

from solvers._arrays import Array
from solvers._certificate import lower_bound
from solvers._designs import Explicit
from solvers._matrix_designs import Identity
from solvers._problem import Point, Problem, stacked
from solvers._progress import Checks, Progress
from solvers._spectral import State, advance, starting_state

FIRST_SHARE = 0.3  # of the first gradient, which the inflated penalty covers
SMALLEST_ROUGH = 2**18  # multiplications in a product that repay single precision


def spectral_gradient(problem: Problem, fits: list[Progress], iterations: int) -> None:
    reach, point = 1 / (problem.curvature * problem.blocks), stacked([fit.best for fit in fits])
    g = problem.adjoint(point.gradient)
    inflations = [_inflation(problem, point, k, g[k]) for k in range(len(g))]
    state = starting_state(point, g, inflations, reach)
    checks, products, refine = Checks(problem, fits, iterations), _roughened(problem), False
    while True:
        x, penalty = problem.prox(state.z, state.steps)
        u = problem.y - products.apply(x)
        value, v, outliers = problem.loss(u)
        g = products.adjoint(v)
        if refine:  # the last objectives were rounded, and may lie below any that can be reached
            state.allow(value, penalty)
        accepted, is_near = advance(*state, x, g, u, v, outliers, value, penalty, reach)
        is_rough = products.design is not problem.design
        if refine := is_rough and is_near:
            products = problem
        if not (due := checks.due(state.residuals)):
            continue
        point = Point(x, u, outliers, v, penalty, value + penalty)
        if is_rough or not accepted:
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
            state = State._make([field[rows] for field in state])


def _inflation(problem: Problem, point: Point, k: int, g: Array) -> float:
    design = problem.design
    if isinstance(design, Identity) or design.n_labels >= 1.5 * design.size:
        return 1.0
    share = lower_bound(problem, k, (point, k), point.gradient[k], g).factor
    return min(max(FIRST_SHARE / share, 1.0), 1e8) if share > 0 else 1.0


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
