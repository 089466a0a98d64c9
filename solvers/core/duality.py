"""Lower bounds on the optimum of one fit, which is row k of a batch.

For any v, the optimum is at least ⟨v, y⟩ − loss*(v) − penalty*(Xᵀv). Algorithms only propose v;
here it is moved into the domain of both conjugates, so the bound holds however poor v is.
"""

import math
from typing import NamedTuple

import numpy as np

from solvers._arrays import Array
from solvers.core.problem import IterateRow, Problem


class DualBound(NamedTuple):
    """A lower bound, which the dual point factor·v proves."""

    value: float
    factor: float
    v: Array


def lower_bound(
    problem: Problem, k: int, near: IterateRow, v: Array, g: Array, box_part: Array | None = None
) -> DualBound:
    """Bound the optimum from a v in the domain of the loss's conjugate, and g = Xᵀv.

    ⟨v, y⟩ is summed as ⟨v, u⟩ + ⟨g, x⟩ at the point `near`, which must be the best one known: a
    poor one would swamp it with rounding. `box_part` is a guess of the part of g that the max-norm
    bound absorbs.
    """
    (point, row), most = near, 1.0
    if problem.intercept:  # its conjugate is finite only where v sums to zero
        mean = v.sum() / len(v)
        v, g = v - mean, g - mean * problem.adjoint_of_ones[0]
        most = problem.loss.dual_scale(v, k)
    linear = float(v.dot(point.u[row]) + g.dot(point.x[row]))
    g = g[problem.first]
    if problem.sparse:
        most = min(most, problem.sparse.dual_scale(g, k))
    if not problem.nuclear:
        return best_multiple(problem, v, linear, most)

    # Either shrink v until the nuclear norm covers g, or let a bound pay for the excess.
    cost = 0.0
    if problem.box and box_part is not None:
        g, cost = g - box_part, problem.box.conjugate(box_part, k)
    shrink, excess = problem.nuclear.dual_terms(g, k)
    excess += cost
    if problem.box:
        beyond = problem.nuclear.beyond_dual_ball(g, k) + (0 if box_part is None else box_part)
        excess = min(excess, problem.box.conjugate(beyond, k))
    shrunk = best_multiple(problem, v, linear - cost, min(shrink, most))
    if not excess < math.inf:
        return shrunk
    paid = best_multiple(problem, v, linear - excess, most)
    return paid if paid.value > shrunk.value else shrunk


def unpenalised_bound(problem: Problem, k: int, near: IterateRow, v: Array) -> DualBound:
    """Like `lower_bound`, from the part of v with Xᵀv = 0, which any penalty allows."""
    (point, row), square = near, v.dot(v)
    (v,) = problem.design.unexplained(v[None])
    if problem.intercept:
        (ones,) = problem.design.unexplained(np.ones((1, len(v))))
        if ones.dot(ones) > 1e-20 * len(v):
            v = v - v.dot(ones) / ones.dot(ones) * ones
    most = (
        problem.loss.dual_scale(v, k) if v.dot(v) > 1e-12 * square else 0.0
    )  # else it is rounding
    return best_multiple(problem, v, float(v.dot(point.u[row])), most)


def less_rounding(g: Array, v: Array, matrix: Array) -> Array:
    """Return g = Xᵀv with each entry moved towards zero by its rounding error.

    For a column in huge units that error exceeds tol·level, so no v could meet the level exactly.
    The result is the exact product for an X that is off in its last two bits.
    """
    error = 2 * np.finfo(float).eps * (np.abs(v) @ np.abs(matrix))
    result: Array = g - np.clip(g, -error, error)
    return result


def best_multiple(problem: Problem, v: Array, linear: float, most: float) -> DualBound:
    """Maximise the dual objective over the multiples of v up to `most`."""
    if not (0 < linear < math.inf and most >= 0):  # also where anything has overflowed
        return DualBound(0.0, 0.0, v)
    if problem.loss.q == 1:
        return DualBound(most * linear, most, v)
    square = float(v.dot(v))
    factor = min(linear / max(square, 1e-300), most)
    return DualBound(factor * (linear - factor * square / 2), factor, v)
