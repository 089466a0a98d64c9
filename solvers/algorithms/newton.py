"""The proximal method of multipliers, with semismooth Newton steps on each subproblem.

Every term is replaced by its Moreau envelope, shifted by its multiplier. A step costs a dense
Hessian, but few are needed however degenerate or badly scaled the problem is, so this finishes
the fits on which first-order methods crawl.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from solvers._arrays import Array, Indices
from solvers.core.duality import less_rounding
from solvers.core.problem import Problem, stacked
from solvers.core.stopping import Progress

LARGEST_HESSIAN = 1600
LARGEST_UNRESTRICTED = 150
LARGEST_MATRIX = 5 * 10**7
FIRST_RHO, LAST_RHO, RHO_GROWTH = 10.0, 1e6, 5.0
LONGEST_SUBPROBLEM = 40
PATIENCE = 30  # subproblems without progress


def suits_newton(problem: Problem) -> bool:
    return problem.is_sparse_regression or _is_small(problem)


@dataclass
class _Lagrangian:
    """One subproblem. `multipliers` holds the loss's, then one for each term of the penalty."""

    problem: Problem
    centre: Array
    multipliers: list[Array]
    smoothing: Array
    step: Array
    damping: Array
    scale: Array | None = None  # the loss's at the last call

    def duals(self, x: Array, u: Array) -> tuple[list[Array], list[tuple[Array, Array]]]:
        """Return the multipliers that x implies, and each term's prox."""
        shifted = u + self.smoothing * self.multipliers[0]
        _, v, _, self.scale = self.problem.loss(shifted, self.smoothing, self.scale)
        duals, proxes = [v], []
        for (at, term), multiplier in zip(self.problem.terms, self.multipliers[1:], strict=True):
            target = x[:, at] + self.step * multiplier
            proxes.append(term.prox(target, self.step))
            duals.append((target - proxes[-1][0]) / self.step)
        return duals, proxes

    def penalty_gradient(self, x: Array, duals: list[Array]) -> Array:
        gradient = self.damping * (x - self.centre)
        for (at, _), dual in zip(self.problem.terms, duals[1:], strict=True):
            gradient[:, at] += dual
        return gradient

    def slope(self, x: Array, u: Array, move: Array, image: Array, length: float) -> float:
        x = x + length * move
        duals, _ = self.duals(x, u - length * image)
        return float(np.vdot(self.penalty_gradient(x, duals), move) - np.vdot(duals[0], image))

    def hessian(self, x: Array, u: Array, matrix: Array) -> Array:
        shifted = u + self.smoothing * self.multipliers[0]
        hessian = self.problem.loss.envelope_hessian(shifted, self.smoothing, matrix)
        for (at, term), multiplier in zip(self.problem.terms, self.multipliers[1:], strict=True):
            hessian[at, at] += term.envelope_hessian(x[:, at] + self.step * multiplier, self.step)
        return hessian + np.diag(self.damping + 1e-14 * np.diag(hessian))

    def travel(self, x: Array, duals: list[Array]) -> tuple[float, float]:
        """How far the outer iteration moves x and the multipliers, in units of the objective."""
        moves = [np.sum((new - old) ** 2) for new, old in zip(duals, self.multipliers, strict=True)]
        primal = np.sum(self.damping * (x - self.centre) ** 2)
        return float(primal), float(self.smoothing[0] * moves[0] + self.step[0] * sum(moves[1:]))


def semismooth_newton(problem: Problem, progress: Progress, iterations: int) -> None:
    """Advance a batch of one."""
    point, v, size = stacked([progress.best]), progress.dual[None], problem.design.size
    x, g = point.x.copy(), problem.adjoint(v)
    multipliers = problem.multipliers(g)
    restrict = problem.is_sparse_regression and size > LARGEST_UNRESTRICTED
    columns, sub, matrix = np.arange(0 if restrict else size), problem, None
    rho, last = FIRST_RHO, progress.n_iter + iterations
    costs, gaps = (point.objective[0], point.penalty[0]), []
    while True:
        if restrict:
            columns = _with_likely_columns(columns, point.x[0, :size], g[0, :size])
            sub, matrix = problem.restricted(columns), None
        if not _is_small(sub):
            return
        if matrix is None:
            matrix = np.ascontiguousarray(sub.apply(np.eye(sub.width)).T)
        places = np.append(columns, np.arange(size, problem.width))
        guess = [v, *(each[:, columns] for each in multipliers)]
        lagrangian, top = _subproblem(sub, matrix, x[:, places], guess, rho, *costs)
        try:
            found, u, settled = _minimise(lagrangian, matrix, progress.advance)
        except np.linalg.LinAlgError:  # the Hessian has overflowed, so leave the fit to others
            return

        (v, *duals), proxes = lagrangian.duals(found, u)
        feasible = np.zeros_like(x)
        feasible[:, places], penalty = sub.assemble(proxes, found[:, sub.last.stop :])
        x[:, places] = found
        for multiplier, dual in zip(multipliers, duals, strict=True):
            multiplier[:, columns] = dual
        point, g = problem.evaluate(feasible, penalty), problem.adjoint(v)
        box_part = problem.box_part([dual[0] for dual in duals])
        done = progress.record(problem, point, 0, v[0], g[0], box_part)
        # The prox zeroes the tiny coefficients that columns in huge units need; x has them.
        raw = problem.evaluate(*problem.prox(x, np.zeros(1)))
        costs = min(costs, *((each.objective[0], each.penalty[0]) for each in (point, raw)))
        if not done and rho >= top / 2:
            done = progress.record(problem, raw, 0, v[0], g[0], box_part)
        if not done and problem.is_sparse_regression and settled:
            polished = _polished(lagrangian, matrix, found, u)
            correlations = problem.adjoint(polished)[0]
            correlations[places] = less_rounding(correlations[places], polished[0], matrix)
            done = progress.record(problem, point, 0, polished[0], correlations)
        gaps.append(progress.objective - progress.lower)
        stalled = len(gaps) > PATIENCE and gaps[-1] > 0.9 * gaps[-PATIENCE]
        if done or stalled or progress.is_spent() or progress.n_iter >= last:
            return
        primal_travel, dual_travel = lagrangian.travel(found, [v, *duals])
        if not settled:
            rho = max(rho / 2, FIRST_RHO)
        elif rho < top or dual_travel > 100 * primal_travel:
            rho = min(rho * RHO_GROWTH, top if rho < top else 1000 * top)
        elif primal_travel > 100 * dual_travel:
            rho = max(rho / RHO_GROWTH, top)


def _subproblem(
    problem: Problem,
    matrix: Array,
    x: Array,
    multipliers: list[Array],
    rho: float,
    objective: float,
    penalty: float,
) -> tuple[_Lagrangian, float]:
    """Weigh each envelope by `rho` times its term's own scale.

    Also return the largest rho at which the Hessian can still be solved accurately.
    """
    labels, squares = float(np.vdot(problem.y, problem.y)), np.sum(matrix**2, axis=0)
    size = float(np.sum(x[:, : problem.last.stop] ** 2)) or labels / problem.column_square
    pull = max(math.sqrt(size * np.sum(each**2)) for each in multipliers[1:])
    cost = min(max(penalty, pull, 1e-8 * objective), objective)
    smoothing, step = np.array([labels / objective]) / rho, np.array([size / cost]) / rho
    damping = np.where(squares > 0, squares, problem.column_square) * cost / (10 * rho * labels)
    top = LAST_RHO * math.sqrt(cost / objective)
    return _Lagrangian(problem, x, multipliers, smoothing, step, damping), top


def _minimise(
    lagrangian: _Lagrangian, matrix: Array, count: Callable[[], bool]
) -> tuple[Array, Array, bool]:
    """Return the subproblem's minimiser, its residual, and whether it settled."""
    x = lagrangian.centre
    u = lagrangian.problem.y - x @ matrix.T
    for iteration in range(LONGEST_SUBPROBLEM):
        duals, _ = lagrangian.duals(x, u)
        descent = duals[0] @ matrix - lagrangian.penalty_gradient(x, duals)
        hessian = lagrangian.hessian(x, u, matrix)
        scale = 1 / np.sqrt(np.diag(hessian))
        move = scale * np.linalg.solve(scale[:, None] * hessian * scale, scale * descent[0])[None]
        image, decrease = move @ matrix.T, float(np.vdot(descent, move))
        length = _search(partial(lagrangian.slope, x, u, move, image), -decrease)
        settled = length == 0 or (
            length > 0.5 and decrease <= 1e-3 * sum(lagrangian.travel(x, duals))
        )
        if length:
            x, u = x + length * move, u - length * image
        if count():
            return x, u, False
        if settled or (iteration and np.abs(length * move).max() <= 1e-15 * np.abs(x).max()):
            return x, u, True
    return x, u, False


def _polished(lagrangian: _Lagrangian, matrix: Array, x: Array, u: Array) -> Array:
    """Return the loss's multiplier v, moved the least so that Xᵀv is the penalty's on the support.

    Otherwise v's errors, small beside a long column, may be large beside the level.
    """
    problem, smoothing = lagrangian.problem, lagrangian.smoothing
    (v, dual), ((sparse, _),) = lagrangian.duals(x, u)
    (outliers,) = problem.loss(u + smoothing * lagrangian.multipliers[0], smoothing).outliers
    miss = -(v @ matrix)[0]
    miss[problem.last] += dual[0]
    active = np.append(sparse[0] != 0, [True] * problem.intercept).astype(bool)
    free = problem.loss.norm.off_clusters(outliers, matrix[:, active])
    lengths = np.linalg.norm(matrix[:, active], axis=0) + 1e-300
    move: Array = np.linalg.lstsq((free / lengths).T, miss[active] / lengths)[0]
    return v + move


def _search(slope: Callable[[float], float], initial: float) -> float:
    """Return a step in [0, 1] near the root of a rising slope, by safeguarded secants."""
    if not initial < 0:
        return 0.0
    low, high, at_low, at_high = 0.0, 1.0, initial, slope(1.0)
    if at_high <= -0.01 * initial:
        return 1.0
    for attempt in range(40):
        length = low + (high - low) * at_low / (at_low - at_high)
        if attempt % 2 or not low < length < high:
            length = (low * high) ** 0.5 if low else high / 10
        value = slope(length)
        if abs(value) <= -0.01 * initial or (0.3 * initial <= value <= 0):
            return length
        if value < 0:
            low, at_low = length, value
        else:
            high, at_high = length, value
        if high - low < 1e-3 * high:
            return high  # just past a kink, which the next Hessian should see
    return low


def _is_small(problem: Problem) -> bool:
    entries = problem.width * problem.design.n_labels
    return problem.width <= LARGEST_HESSIAN and entries <= LARGEST_MATRIX


def _with_likely_columns(columns: Indices, x: Array, g: Array) -> Indices:
    """Add the support of x, and the columns most correlated with the residual beyond it."""
    ranked = np.argsort(np.where(x != 0, -np.inf, -np.abs(g)))
    return np.union1d(columns, ranked[: np.count_nonzero(x) * 5 // 4 + 30])
