"""Douglas–Rachford splitting (ADMM), with Anderson acceleration and a weight ρ for each term.

Every term of the penalty gets a copy of its argument, and so does the loss if need be. One
factorisation of the design serves the whole batch. Nothing has to be smooth, so this handles the
max-norm bound and q = 1 at an exact fit, and the design's conditioning matters little.
"""

import numpy as np

from solvers._arrays import Array, divide, lengths
from solvers.algorithms.anderson import History, accelerate
from solvers.algorithms.consensus import Consensus, splits_residual
from solvers.algorithms.warm_prox import WarmNuclearProx
from solvers.core.problem import Problem, stacked
from solvers.core.stopping import GapSchedule, Progress

RELAXATION = 1.6
# ρ is rebalanced at the end of each epoch. Epochs lengthen, so that the iteration settles.
FIRST_EPOCH, EPOCH_GROWTH = 4.0, 1.15
SMALLEST_CHANGE, LARGEST_CHANGE = 2.0, 6.0
# On a degenerate problem the dual drifts in proportion to ρ, which would raise ρ without end. So
# after these first iterations it may rise only by this factor.
SETTLING, LATE_RISE = 100, 4.0


def douglas_rachford(problem: Problem, fits: list[Progress], iterations: int) -> None:
    is_split, scale = splits_residual(problem), None
    rho, last_primal, last_dual = _start(problem, fits)
    consensus, floor = Consensus(problem, rho, is_split), 1e-9 * rho
    nuclear = WarmNuclearProx(problem.nuclear) if problem.nuclear else None
    copies, operators = consensus.copies, problem.proxes(nuclear)
    z = last_primal + last_dual / consensus.root**2
    history, schedule = History.empty(*z.shape), GapSchedule(problem, fits, iterations)
    epoch_end, epoch, ceiling = 2.0, FIRST_EPOCH, LATE_RISE * rho
    # Residuals are relative to the dual, of which least squares keeps its part out of sight.
    unseen = 1e-300 if is_split else 1e-300 + 1e-4 * float(lengths(problem.y).min())
    while True:
        u, steps = z[:, copies[0]], consensus.steps
        if is_split:
            _, v, _, scale = problem.loss(u, steps[0], scale)
            u = u - v * steps[0, :, None]
        proxes = [prox(z[:, copies[j]], steps[j]) for j, prox in enumerate(operators, 1)]
        primal = np.concatenate([u, *[x for x, _ in proxes]], axis=1)
        offset = z - primal
        x, u = consensus.project(primal - offset)
        step = _copied(problem, x, u)
        step -= primal
        step *= RELAXATION
        accelerate(z, step, consensus.root, *history)
        offset *= consensus.root

        live = None
        if due := schedule.due(history.length / (lengths(offset) + unseen)):
            point = problem.evaluate(*problem.assemble(proxes, x[:, problem.last.stop :]))
            v = v if is_split else consensus.loss_gradient(x)
            g = problem.adjoint(v)
            for k in due:
                dual = offset[k] * consensus.root[k]
                part = problem.box_part([dual[at] for at in copies[1:]])
                schedule.fits[k].record(problem, point, k, v[k], g[k], part)
            if not (live := schedule.live(due)):
                return
        if schedule.iteration >= epoch_end:
            epoch_end, epoch = epoch_end + epoch, epoch * EPOCH_GROWTH
            dual, sound = consensus.root * offset, history.age > 0
            factors = _balance(primal - last_primal, dual - last_dual, copies, rho)
            if schedule.iteration <= SETTLING:
                ceiling = LATE_RISE * rho * factors
            factors = np.minimum(factors, ceiling / rho)
            last_primal[sound], last_dual[sound] = primal[sound], dual[sound]
            moved = sound & (np.maximum(factors, 1 / factors).max(axis=1) > SMALLEST_CHANGE)
            if moved.any():
                rho[moved] = np.clip(rho * factors, floor, 1e18 * floor)[moved]
                consensus = Consensus(problem, rho, is_split)
                z[moved] = primal[moved] + dual[moved] / consensus.root[moved] ** 2
                history.age[moved] = 0
        if live and len(live) < len(problem):
            problem, rows = problem.take(live), np.array(live)
            z, rho, floor, history = z[rows], rho[rows], floor[rows], history.take(rows)
            last_primal, last_dual, ceiling = last_primal[rows], last_dual[rows], ceiling[rows]
            nuclear, scale = nuclear.take(rows) if nuclear else None, None
            consensus, operators = Consensus(problem, rho, is_split), problem.proxes(nuclear)


def _start(problem: Problem, fits: list[Progress]) -> tuple[Array, Array, Array]:
    """Return ρ and the terms' primal and dual variables, from the best points so far."""
    point = stacked([fit.best for fit in fits])
    if not all(fit.lower for fit in fits):
        g = problem.adjoint(point.gradient)
        for k, fit in enumerate(fits):
            fit.record(problem, point, k, point.gradient[k], g[k])
    v, size = np.array([fit.dual for fit in fits]), lengths(point.gradient)
    size[size == 0] = 1  # at an exact fit, where q = 1 allows any gradient up to this length
    travel = lengths(point.u) + (problem.loss.q == 1) * 0.1 * lengths(problem.y)
    loss = np.maximum(divide(size, travel, 1.0), 1e-100)
    # A faint penalty allows only a small dual, and ρ must be as small for x to move.
    faint = loss * np.clip(10 * divide(lengths(v), size, 1.0), 1e-7, 1)
    duals = problem.multipliers(problem.adjoint(v))
    rho = [loss if problem.loss.q == 2 else faint, *(problem.column_square * faint for _ in duals)]
    if not splits_residual(problem):
        rho[0] = np.ones(len(problem))
    split = slice(None if splits_residual(problem) else 0)
    primal = _copied(problem, point.x, point.u[:, split])
    return np.stack(rho, axis=1), primal, np.hstack([v[:, split], *duals])


def _copied(problem: Problem, x: Array, u: Array) -> Array:
    return np.concatenate([u, *[x[:, at] for at, _ in problem.terms]], axis=1)


def _balance(primal: Array, dual: Array, copies: list[slice], rho: Array) -> Array:
    """Return the factors that bring each ρ halfway to its term's dual over primal travel."""
    top = np.stack([lengths(dual[:, at]) for at in copies], axis=1)
    bottom = np.stack([lengths(primal[:, at]) for at in copies], axis=1) * rho
    top[:, 1:] *= 2  # the penalty's terms converge faster when somewhat stiffer
    factors = np.sqrt((top + 1e-150) / (bottom + 1e-150))
    result: Array = factors.clip(1 / LARGEST_CHANGE, LARGEST_CHANGE)
    return result
