"""Proximal gradient, with Barzilai–Borwein steps.

It needs no factorisation and is the quickest method for a batch of well-conditioned problems.
Where labels are few, it starts at a higher level (continuation), which keeps the iterates sparse
or of low rank.
"""

from dataclasses import replace

import numpy as np

from solvers._arrays import Array
from solvers.algorithms.barzilai_borwein import State, advance, mean_curvature, starting_state
from solvers.algorithms.warm_prox import WarmNuclearProx
from solvers.core.problem import Iterate, Problem, stacked
from solvers.core.stopping import GapSchedule, Progress
from solvers.designs import Explicit, Identity

FIRST_SHARE = 0.3  # of the first gradient, which the first level covers
SMALLEST_FLOAT32 = 2**18  # multiplications in a product that repay single precision


def proximal_gradient(problem: Problem, fits: list[Progress], iterations: int) -> None:
    reach, point = 1 / (problem.column_square * problem.blocks), stacked([fit.best for fit in fits])
    problem.design.check()
    # Single precision steers the early steps. Only the problem itself is ever recorded.
    products, refine, scale = _in_float32(problem), False, None
    nuclear = WarmNuclearProx(problem.nuclear) if problem.nuclear else None
    g = products.adjoint(point.gradient)
    continuations = [_continuation(problem, k, row) for k, row in enumerate(g[:, problem.first])]
    curvatures = [*map(mean_curvature, point.u, point.gradient, point.outliers)]
    first = reach / np.array(curvatures), np.array(continuations), point.penalty, point.objective
    state = State(*starting_state(point.x, g, *first))
    schedule = GapSchedule(problem, fits, iterations)
    while True:
        x, penalty = problem.prox(state.z, state.steps, nuclear)
        u = problem.y - products.apply(x)
        value, v, outliers, scale = problem.loss(u, guess=scale)
        g = products.adjoint(v)
        if refine:  # single precision gave the last objectives, so they may be out of reach
            state.allow(value, penalty)
        accepted, is_near = advance(*state, x, g, u, v, outliers, value, penalty, reach)
        due = schedule.due(state.residuals)
        is_float32 = products.design is not problem.design
        if refine := is_float32 and is_near:
            products = problem
        if not due:
            continue
        point = Iterate(x, u, outliers, v, penalty, value + penalty)
        if is_float32 or not accepted:
            point = problem.evaluate(*state.accepted())
            g = problem.adjoint(point.gradient)
        for k in due:
            fit = schedule.fits[k]
            done = fit.record(problem, point, k, point.gradient[k], g[k])
            if nuclear and not done and fit.relative_gap > 5 * state.residuals[k]:
                nuclear.restart(k)  # the singular vectors seem to lag behind
                state.forget(k)
        if not (live := schedule.live(due)):
            return
        if len(live) < len(problem):
            problem, rows = problem.take(live), np.array(live)
            state = State._make([field[rows] for field in state])
            nuclear, scale = nuclear.take(rows) if nuclear else None, scale[rows]


def _continuation(problem: Problem, k: int, g: Array) -> float:
    design = problem.design
    if isinstance(design, Identity) or design.n_labels >= 1.5 * design.size:
        return 1.0
    share = problem.nuclear.estimated_dual_scale(g, k) if problem.nuclear else 1.0
    if problem.sparse:
        share = min(share, problem.sparse.dual_scale(g, k))
    return min(max(FIRST_SHARE / share, 1.0), 1e8) if share > 0 else 1.0


def _in_float32(problem: Problem) -> Problem:
    """Return the problem with its design in single precision, where that pays and is in range."""
    design = problem.design
    if not isinstance(design, Explicit) or not design.is_dense:
        return problem
    if len(problem) * design.values.size < SMALLEST_FLOAT32:
        return problem
    squares = [problem.column_square, *np.vecdot(problem.y, problem.y).tolist()]
    in_range = min(squares) > 1e-20 and max(squares) < 1e20
    return replace(problem, design=design.float32) if in_range else problem
