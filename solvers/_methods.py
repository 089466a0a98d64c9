"""Which algorithms run on a problem, and in what order.

Each takes over, from the best point so far, the fits that the ones before it left uncertified.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from solvers._designs import Explicit
from solvers._gradient import spectral_gradient
from solvers._newton import newton_multipliers, suits_newton
from solvers._problem import Problem
from solvers._progress import Progress
from solvers._splitting import douglas_rachford
from solvers._working_set import working_set

Method = Callable[[Problem, list[Progress], int], None]
UNLIMITED = sys.maxsize
SMALLEST_BATCH = 4  # of fits that gain from sharing their products


def advance(problem: Problem, fits: list[Progress]) -> None:
    for method, iterations in _plan(problem):
        rows = [k for k, fit in enumerate(fits) if not (fit.done or fit.is_spent())]
        if rows:
            some = problem if len(rows) == len(fits) else problem.take(rows)
            method(some, [fits[k] for k in rows], iterations)
        if all(fit.done for fit in fits):
            break
    problem.design.check()


def _plan(problem: Problem) -> Iterator[tuple[Method, int]]:
    design = problem.design
    is_batch = len(problem) >= SMALLEST_BATCH
    if problem.can_restrict and (not is_batch or design.size > 1000):
        yield partial(_one_by_one, working_set, until=_is_dense), 200
    design.check()
    is_large = design.n_labels * design.size >= 10**5  # so that splitting is dear
    if problem.can_restrict and is_batch and is_large and problem.loss.q == 2:
        yield spectral_gradient, 60  # enough for the easy fits
        yield partial(_one_by_one, working_set), 200
    # Gradient steps move mass between the two parts of a decomposition only slowly.
    if not problem.box and (problem.blocks == 1 or not design.can_factorise):
        yield spectral_gradient, _patience(problem)
    splitting = douglas_rachford if design.can_factorise or problem.box else spectral_gradient
    if suits_newton(problem):
        unknowns = min(design.size, 2 * design.n_labels) if problem.can_restrict else problem.width
        for patience in (1, 3, 9):  # where Newton's method stalls, a better start often helps
            # A Newton step costs more splitting steps the more unknowns it has.
            yield splitting, patience * (200 + 2 * unknowns)
            yield partial(_one_by_one, newton_multipliers), 3000
    yield splitting, UNLIMITED


def _one_by_one(
    method: Callable[[Problem, Progress, int], None],
    problem: Problem,
    fits: list[Progress],
    iterations: int,
    until: Callable[[Progress], bool] | None = None,
) -> None:
    """Leave the rest, if they make a batch, once a fit meets `until`."""
    for k, fit in enumerate(fits):
        if not fit.is_spent():
            method(problem if len(fits) == 1 else problem.take([k]), fit, iterations)
        if until and len(fits) - k > SMALLEST_BATCH and until(fit):
            return


def _is_dense(fit: Progress) -> bool:
    """Whether the support is so large that like fits do better as a batch than on working sets."""
    point, row = fit.best
    return bool(3 * np.count_nonzero(point.x[row]) > point.x.shape[1])


def _patience(problem: Problem) -> int:
    """Return how many gradient steps to try: more where a factorisation would cost many."""
    design = problem.design
    if not design.can_factorise:
        return 2000
    if not isinstance(design, Explicit):
        return 80
    side = min(design.n_labels, design.size)
    return (
        80
        + min(side**3 // ((3 + len(problem)) * (design.values.size + 10**4)), 10_000)
        + side // 10
    )
