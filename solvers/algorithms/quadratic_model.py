"""The working set's subproblem: a quadratic model plus the sorted ℓ1 norm."""

import math

import numpy as np

from solvers._arrays import Array
from solvers._jit import vectorised
from solvers.algorithms.barzilai_borwein import G, R, X, advance, starting_state
from solvers.algorithms.float32 import Float32, combine, difference
from solvers.terms.kernels import moreau_split, pool_adjacent_violators, sort_again, workspace

MOST_STEPS = 3000
RESOLUTION = 3e-7  # of a gradient, relative to its last change, in single precision


@vectorised
def minimise_model(
    hessian: Float32, scale: float, origin: Array, g: Array, w: Array, free: int, accuracy: float
) -> tuple[Array, Array, float]:
    """Minimise dᵀHd/2 − gᵀd + Ω(origin + d) by proximal gradient, where H is scale·hessian.

    The ℓ1 norm allows a Jacobi preconditioner, so the columns' units do not matter. SLOPE's prox
    needs one unit for all. Return origin + d, Hd, and the largest entry of the optimality residual,
    which is infinite if the steps ran out.
    """
    m, is_flat = origin.size, w[0] == w[-1]
    units, inverse = _units(hessian, scale, is_flat)
    xs, gs, dual, knees = np.empty((1, m)), np.empty((1, m)), np.empty(m), np.zeros(m)
    x, force, move, image = xs[0], gs[0], np.empty(m, np.float32), np.empty(m, np.float32)
    for i in range(m):
        x[i], force[i] = origin[i] * units[i], g[i] * inverse[i]
        knees[i] = w[0] * inverse[i] if is_flat and i >= free else 0.0
    (floats, integers), nothing = workspace(m), np.zeros(m)
    ones, zeros, loss, penalty = np.ones((1, 1)), np.zeros((1, 1)), np.zeros(1), np.empty(1)
    penalised, spare = x[free:], dual[free:]
    penalty[0] = moreau_split(origin[free:], w, 0.0, np.empty(m - free), spare, floats, integers)[0]
    vectors, numbers, zs, steps, residuals = starting_state(
        xs, gs, ones[0], ones[0], penalty, penalty
    )
    z, last_x, last_g, r, last_loss = zs[0], vectors[0, X], vectors[0, G], vectors[0, R], 0.0
    target, worst, floor = z[free:], math.inf, -1.0
    for i in range(m):
        integers[0, i] = i
    for _ in range(MOST_STEPS):
        step, cost = steps[0], 0.0
        for i in range(m):
            x[i] = z[i] - min(max(z[i], -step * knees[i]), step * knees[i])
            cost += knees[i] * abs(x[i])
        if not is_flat:
            sort_again(target, floats, integers)
            cost, _ = pool_adjacent_violators(
                target, w, step * inverse[0], penalised, spare, m - free, floats, integers
            )
            cost *= inverse[0]
        # Each product gives only the last change, so that its rounding shrinks with the steps.
        for i in range(m):
            dual[i] = (x[i] - last_x[i]) * inverse[i]
        size, gain = scale * difference(dual, nothing, move), 0.0
        combine(hessian, move, image)
        for i in range(m):
            force[i] = last_g[i] - size * image[i] * inverse[i]
            gain += (x[i] - last_x[i]) * (force[i] + last_g[i])
        loss[0], penalty[0] = last_loss - gain / 2, cost
        if not advance(
            vectors, numbers, zs, steps, residuals, xs, gs, ones, ones, zeros, loss, penalty, 1.0
        )[0]:
            continue
        last_loss, off, miss = loss[0], 0.0, 0.0
        for i in range(m):
            off += 1.0 if abs(r[i] * units[i]) > accuracy else 0.0
            miss += r[i] * r[i]
        floor = floor if floor >= 0 else RESOLUTION**2 * miss
        if off == 0 or miss <= floor:
            worst = 0.0
            for i in range(m):
                worst = max(worst, abs(r[i] * units[i]))
            break
    for i in range(m):
        x[i], force[i] = last_x[i] * inverse[i], g[i] - last_g[i] * units[i]
    return x, force, worst


@vectorised
def _units(hessian: Float32, scale: float, is_flat: bool) -> tuple[Array, Array]:
    """Return factors on x that bring the Hessian's diagonal to at most 1, and their inverses."""
    units, inverse, largest = np.empty(len(hessian)), np.empty(len(hessian)), 1e-150
    for i in range(units.size):
        units[i] = math.sqrt(scale) * math.sqrt(abs(hessian[i, i]))
        largest = max(largest, units[i])
    for i in range(units.size):
        if not (is_flat and units[i] > 1e-15 * largest):
            units[i] = largest
        inverse[i] = 1 / units[i]
    return units, inverse
