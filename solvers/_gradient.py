"""Proximal gradient with spectral (Barzilai–Borwein) steps and a non-monotone safeguard.

It needs no factorisation and is the quickest method for a batch of well-conditioned problems.
Where labels are few, the penalty starts inflated, so that the iterates stay sparse or of low rank.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from solvers._arrays import Array
from solvers._certificate import lower_bound
from solvers._designs import Explicit
from solvers._jit import vectorised
from solvers._kernels import mean_weight
from solvers._matrix_designs import Identity
from solvers._problem import Point, Problem, stacked
from solvers._progress import Checks, Progress

MEMORY = 8
LARGEST_GROWTH = 10.0
FIRST_SHARE = 0.3  # of the first gradient, which the inflated penalty covers
DEFLATION, SETTLED = 4.0, 0.1  # the inflation falls by this factor at this residual
# Single precision serves until a move, relative to x, or a residual is this small.
ROUGH_MOVE, ROUGH_RESIDUAL = 5e-7, 3e-5
SMALLEST_ROUGH = 2**18  # multiplications in a product

# The columns of `_State.numbers`. The natural step is that of reweighted least squares, and the
# last objectives come at the end.
STEP, NATURAL, INFLATION, PENALTY, RECENT = range(5)


class _State(NamedTuple):
    x: Array
    g: Array  # minus the loss's gradient in x
    numbers: Array
    z: Array  # the next argument of the prox,
    steps: Array  # and its step
    residuals: Array  # of optimality, relative to g


def spectral_gradient(problem: Problem, fits: list[Progress], iterations: int) -> None:
    reach = 2 / (problem.curvature * problem.blocks)
    state = _start(problem, stacked([fit.best for fit in fits]), reach)
    checks, products, refine = Checks(fits, iterations), _roughened(problem), False
    while True:
        x, penalty = problem.prox(state.z, state.steps)
        u = problem.y - products.apply(x)
        value, v, outliers = problem.loss(u)
        g = products.adjoint(v)
        if refine:  # the last objectives were rounded, and may lie below any that can be reached
            state.numbers[:, -1] = 1.001 * (value + state.numbers[:, INFLATION] * penalty)
        accepted, is_near = _step(*state, x, g, u, v, value, penalty, reach)
        is_rough = products.design is not problem.design
        if refine := is_rough and is_near:
            products = problem
        if not (due := checks.due(state.residuals)):
            continue
        point = Point(x, u, outliers, v, penalty, value + penalty)
        if is_rough or not accepted:
            point = problem.evaluate(state.x.copy(), state.numbers[:, PENALTY].copy())
            g = problem.adjoint(point.gradient)
        for k in due:
            checks.fits[k].record(problem, point, k, point.gradient[k], g[k])
        if not (live := checks.live(due)):
            return
        if len(live) < len(problem):
            problem, rows = problem.take(live), np.array(live)
            state = _State._make([field[rows] for field in state])


def _start(problem: Problem, point: Point, reach: float) -> _State:
    g, numbers = problem.adjoint(point.gradient), np.empty((len(problem), RECENT + MEMORY))
    for k, row in enumerate(numbers):
        step, penalty = reach / mean_weight(point.u[k], point.gradient[k]), point.penalty[k]
        inflation = _inflation(problem, point, k, g[k])
        row[:RECENT] = step, step, inflation, penalty
        row[RECENT:] = point.objective[k] + (inflation - 1) * penalty
    z, steps = point.x + numbers[:, STEP, None] * g, numbers[:, STEP] * numbers[:, INFLATION]
    return _State(point.x.copy(), g, numbers, z, steps, np.ones(len(g)))


def _inflation(problem: Problem, point: Point, k: int, g: Array) -> float:
    design = problem.design
    if isinstance(design, Identity) or design.n_labels >= 1.5 * design.size:
        return 1.0
    share = lower_bound(problem, point, k, point.gradient[k], g).factor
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


@vectorised
def _step(
    x: Array,
    g: Array,
    numbers: Array,
    z: Array,
    steps: Array,
    residuals: Array,
    new_x: Array,
    new_g: Array,
    u: Array,
    v: Array,
    loss: Array,
    penalty: Array,
    reach: float,
) -> tuple[bool, bool]:
    """Accept or reject each trial point, and update the state in place.

    Say whether all were accepted, and whether any has come as near as single precision can.
    """
    all_accepted, is_near = True, False
    for k in range(len(x)):
        own = numbers[k]
        square = bend = miss = size = length = highest = 0.0
        inverse = 1 / own[STEP]
        for i in range(x.shape[1]):
            move, change = new_x[k, i] - x[k, i], g[k, i] - new_g[k, i]
            square += move * move
            bend += move * change
            miss += (move * inverse - change) ** 2
            size += new_g[k, i] ** 2
            length += new_x[k, i] ** 2
        for j in range(RECENT, own.size):
            highest = max(highest, own[j])
        value = loss[k] + own[INFLATION] * penalty[k]
        accepted = value <= highest * (1 + 1e-14) - 1e-4 * square * inverse
        longest = own[STEP] * ((LARGEST_GROWTH if square > 0 else 1.0) if accepted else 1 / 3)
        step = max(min(square / bend, longest) if bend > 0 else longest, 1e-280)
        is_far, residuals[k], all_accepted = residuals[k] > 0.01, 1.0, all_accepted and accepted
        if accepted:
            natural = reach / mean_weight(u[k], v[k]) if is_far else own[NATURAL]
            if natural < 0.9 * own[NATURAL]:  # the secant lags behind a loss that stiffens
                step = min(step, natural)
            for j in range(RECENT, own.size - 1):
                own[j] = own[j + 1]
            own[-1], own[PENALTY], own[NATURAL] = value, penalty[k], natural
            for i in range(x.shape[1]):
                x[k, i], g[k, i] = new_x[k, i], new_g[k, i]
            # While x still moves, a prox that is only searched for may be off as well.
            residual = math.sqrt((miss + 1e-4 * square * inverse * inverse) / (size + 1e-300))
            if own[INFLATION] == 1:
                residuals[k] = residual
            elif residual < SETTLED:
                own[INFLATION] = max(own[INFLATION] / DEFLATION, 1.0)
                for j in range(RECENT, own.size):
                    own[j] = loss[k] + own[INFLATION] * penalty[k]
        own[STEP], steps[k] = step, step * own[INFLATION]
        for i in range(x.shape[1]):
            z[k, i] = x[k, i] + step * g[k, i]
        is_near |= residuals[k] < ROUGH_RESIDUAL or not square >= ROUGH_MOVE**2 * length
    return all_accepted, is_near
