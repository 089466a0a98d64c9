"""From users' (y, loss, penalty) tasks to batched problems, and from their rows back to fits."""

import math
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from solvers._arrays import Array, finite_square_sum, real_array
from solvers.core.problem import Iterate, Problem
from solvers.designs import Design, MultiTask
from solvers.fit import Fit
from solvers.model import (
    L1,
    AbsoluteDeviation,
    Huber,
    LeastSquares,
    Loss,
    LowRankPlusSparse,
    Nuclear,
    Penalty,
    Slope,
    SortedHuber,
    Task,
    sorted_weights,
)
from solvers.terms import Box, NuclearNorm, SortedL1, SortedLoss

# Numbers per array of a batch: enough to share the overhead, few enough to stay in cache.
LARGEST_BATCH = 2**17
LARGEST_LEVEL = 1e306  # finite still when multiplied by its weights


def batches(
    design: Design, tasks: Sequence[Task], intercept: bool
) -> Iterator[tuple[list[int], Problem]]:
    """Check every task, then yield batches of like problems with their places among the tasks."""
    labels = [real_array(y, "y") for y, _, _ in tasks]
    if isinstance(design, MultiTask) and design.n_tasks is None and labels and labels[0].ndim == 2:
        design = MultiTask(design.X, labels[0].shape[1])
    groups: dict[tuple[int, ...], list[int]] = {}
    for place, (y, (_, loss, penalty)) in enumerate(zip(labels, tasks, strict=True)):
        _check(design, y, loss, penalty)
        nuclear, sparse = _parts(penalty)
        boxed = nuclear is not None and nuclear.max_norm is not None
        kind = loss.q, isinstance(loss, AbsoluteDeviation), nuclear is None, boxed, sparse is None
        groups.setdefault(kind, []).append(place)
    most = max(LARGEST_BATCH // (design.n_labels + design.size), 1)
    # Beside a large design more fits take little room, and share each pass over it.
    most = max(most, min(64, design.size // 32, design.n_labels // 32, 64 * most))
    for group in groups.values():
        pieces = -(-len(group) // most)
        for places in (group[i::pieces] for i in range(pieces)):
            chosen = [(labels[i], *tasks[i][1:]) for i in places]
            yield places, _problem(design, chosen, intercept)


def starting_point(problem: Problem, start: Fit | None) -> Iterate:
    x = np.zeros((len(problem), problem.width))
    if start is None:
        return problem.evaluate(x, np.zeros(len(x)), problem.y)
    if not isinstance(start, Fit) or start.coef.shape != problem.design.shape:
        raise ValueError(f"start must be an earlier Fit with coef of shape {problem.design.shape}")
    finite_square_sum(start.coef, "start")
    x[:, problem.first] = start.coef.ravel()
    if problem.blocks == 2 and start.low_rank is not None and start.sparse is not None:
        x[:, problem.first], x[:, problem.last] = start.low_rank.ravel(), start.sparse.ravel()
    if problem.intercept:
        x[:, -1] = (start.intercept - problem.offsets) / problem.constant
    return problem.evaluate(*problem.prox(x, np.zeros(len(x))))


def as_fit(
    problem: Problem,
    k: int,
    x: Array,
    theta: Array,
    objective: float,
    lower: float,
    status: str,
    n: int,
) -> Fit:
    """Package row k of a batch."""
    shape, scale = problem.design.shape, problem.design.n_labels ** (problem.loss.q / 2)
    objective, lower = objective / scale, lower / scale
    first, last = x[problem.first].reshape(shape), x[problem.last].reshape(shape)
    both = problem.blocks == 2
    return Fit(
        coef=first + last if both else first + 0.0,
        outliers=theta.reshape(problem.design.label_shape) + 0.0,
        objective=float(objective),
        gap=max(float(objective - lower), 0.0) if math.isfinite(objective) else math.inf,
        status=status,
        n_iter=int(n),
        intercept=float(problem.offsets[k] + x[-1] * problem.constant)
        if problem.intercept
        else 0.0,
        low_rank=first + 0.0 if both else None,
        sparse=last + 0.0 if both else None,
    )


def _check(design: Design, y: Array, loss: Loss, penalty: Penalty) -> None:
    if y.shape != design.label_shape:
        raise ValueError(f"y has shape {y.shape}, but the design needs {design.label_shape}")
    finite_square_sum(y, "y")
    if not isinstance(loss, Loss):
        raise ValueError(f"loss must be one of {_names(Loss)}, not {loss!r}")
    if not isinstance(penalty, Penalty):
        raise ValueError(f"penalty must be one of {_names(Penalty)}, not {penalty!r}")
    nuclear, sparse = _parts(penalty)
    if nuclear and len(design.shape) != 2:
        raise ValueError(f"Nuclear needs a matrix parameter, but the design's is {design.shape}")
    for part, size, unit in ((loss, y.size, "labels"), (sparse, design.size, "coefficients")):
        weights = getattr(part, "weights", None)
        if weights is not None and len(weights) != size:
            raise ValueError(f"{type(part).__name__} has {len(weights)} weights for {size} {unit}")


def _names(union: object) -> str:
    return ", ".join(kind.__name__ for kind in get_args(union))


def _parts(penalty: Penalty) -> tuple[Nuclear | None, L1 | Slope | None]:
    if isinstance(penalty, LowRankPlusSparse):
        return penalty.nuclear, penalty.sparse
    return (penalty, None) if isinstance(penalty, Nuclear) else (None, penalty)


def _problem(design: Design, tasks: list[Task], intercept: bool) -> Problem:
    labels, losses = np.array([y.ravel() for y, _, _ in tasks]), [loss for _, loss, _ in tasks]
    n, q = design.n_labels, int(losses[0].q)
    loss = SortedLoss(_norm(losses, n, n ** ((q - 1) / 2)), q, n)
    scale = n ** (q / 2)
    parts = [_parts(penalty) for _, _, penalty in tasks]
    nuclears, sparses = [n for n, _ in parts if n], [s for _, s in parts if s]
    nuclear = box = None
    if nuclears:
        levels = np.array([_scaled(n.lam, scale) for n in nuclears])
        caps = np.array([np.inf if n.op_norm is None else n.op_norm for n in nuclears], float)
        nuclear = NuclearNorm(design.shape, levels, caps)
        if nuclears[0].max_norm is not None:
            box = Box(np.array([n.max_norm for n in nuclears], float))
    sparse = _norm(sparses, design.size, scale) if sparses else None
    offsets = np.median(labels, axis=1) if intercept else np.zeros(len(labels))
    labels -= offsets[:, None]
    return Problem(design, labels, loss, nuclear, box, sparse, intercept, offsets)


def _norm(parts: Sequence[Loss | L1 | Slope], size: int, scale: float) -> SortedL1:
    is_sorted = any(isinstance(part, SortedHuber | Slope) for part in parts)
    weights = np.empty((len(parts), size if is_sorted else 1))
    for row, part in zip(weights, parts, strict=True):
        if isinstance(part, LeastSquares):
            row[:] = np.inf
            continue
        if isinstance(part, AbsoluteDeviation):  # Huber with q = 1 and tau = 1/√N
            row[:] = size**-0.5
            continue
        level = _scaled(part.tau if isinstance(part, Huber | SortedHuber) else part.lam, scale)
        if isinstance(part, SortedHuber | Slope):
            np.multiply(sorted_weights(size) if part.weights is None else part.weights, level, row)
        else:
            row[:] = level
    return SortedL1(weights)


def _scaled(level: float, scale: float) -> float:
    return min(float(level) * scale, LARGEST_LEVEL)
