"""The lasso from a nearby solution, by an active-set method (Osborne, Presnell and Turlach 2000).

From one level of a path to the next, few columns enter or leave. So a Cholesky factor of the
support's Gram matrix is updated, and each step is exact however the columns are correlated.

`factor` holds the lower triangle row after row. `active` lists its columns, then their count.
"""

import math

import numpy as np

from solvers._arrays import Array, Indices
from solvers._jit import compiled, vectorised
from solvers.algorithms.float32 import Float32, combine
from solvers.terms.kernels import unsigned

SMALLEST_PIVOT = 1e-5  # relative to its diagonal entry, that single precision resolves
MOST_PASSES = 30


@compiled
def active_set(
    gram: Float32,
    scale: float,
    x: Array,
    g: Array,
    level: float,
    free: int,
    accuracy: float,
    factor: Array,
    active: Indices,
) -> bool:
    """Lower the objective, updating x and g. Say whether no gradient is now off by `accuracy`."""
    m = x.size
    signs, step, origin, is_active = np.empty(m), np.empty(m), np.empty(m), np.zeros(m, np.bool_)
    move, change, residuals = np.empty(m, np.float32), np.empty(m, np.float32), np.empty(m)
    for i in range(active[-1] - 1, -1, -1):
        is_active[active[i]] = active[i] < free or x[active[i]] != 0
        if not is_active[active[i]]:
            _remove(factor, active, i)
    for j in range(m):
        signs[j] = 0.0 if j < free else math.copysign(1.0, x[j])
        if (j < free or x[j] != 0) and not is_active[j]:
            is_active[j] = _append(factor, active, gram, j)
            if not is_active[j]:
                return False
    for passes in range(MOST_PASSES):
        worst, excess, count = 0.0, 0.0, active[-1]
        for j in range(m):
            if passes and not is_active[j] and abs(g[j]) > level + accuracy:
                excess, signs[j] = 1.0, math.copysign(1.0, g[j])
                is_active[j] = _append(factor, active, gram, j)
            origin[j], residuals[j] = x[j], g[j] - level * signs[j]
            worst = max(worst, abs(residuals[j]) * is_active[j])
        if passes and worst <= accuracy and count == active[-1]:
            return not excess
        remaining = 1.0
        while True:  # step to the minimiser for these signs, or until a coefficient reaches zero
            for i in range(active[-1]):
                step[i] = remaining * residuals[active[i]] / scale
            _solve(factor, active[-1], step)
            share, leaving = 1.0, -1
            for i in range(active[-1]):
                j = active[i]
                if signs[j] * (x[j] + share * step[i]) < 0:
                    share, leaving = -x[j] / step[i], i
            for i in range(active[-1]):
                x[active[i]] += share * step[i]
            if leaving < 0:
                break
            x[active[leaving]], is_active[active[leaving]] = 0.0, False
            remaining *= 1 - share
            _remove(factor, active, leaving)
        size = 1e-300
        for j in range(m):
            size += abs(x[j] - origin[j])
        for j in range(m):
            move[j] = (x[j] - origin[j]) / size
        combine(gram, move, change)
        for j in range(m):
            g[j] -= scale * size * change[j]
    return False


@vectorised
def _forward(factor: Array, count: int, b: Array) -> None:
    for i in range(count):
        top, total = unsigned(i * (i + 1) // 2), 0.0
        for j in range(unsigned(i)):
            total += factor[top + j] * b[j]
        b[i] = (b[i] - total) / factor[top + unsigned(i)]


@vectorised
def _solve(factor: Array, count: int, b: Array) -> None:
    _forward(factor, count, b)
    for i in range(count - 1, -1, -1):
        top = unsigned(i * (i + 1) // 2)
        b[i] = known = b[i] / factor[top + unsigned(i)]
        for j in range(unsigned(i)):
            b[j] -= known * factor[top + j]


@vectorised
def _append(factor: Array, active: Indices, gram: Float32, j: int) -> bool:
    """Add column j, unless it all but depends on the others."""
    count = active[-1]
    if count == active.size - 1:
        return False
    row, pivot = factor[count * (count + 1) // 2 :], float(gram[j, j])
    for i in range(count):
        row[i] = gram[j, active[i]]
    _forward(factor, count, row)
    for i in range(count):
        pivot -= row[i] * row[i]
    if not pivot > SMALLEST_PIVOT * gram[j, j]:
        return False
    row[count], active[count], active[-1] = math.sqrt(pivot), j, count + 1
    return True


@compiled
def _remove(factor: Array, active: Indices, place: int) -> None:
    """Drop a row, and bring the later ones back into a triangle by Givens rotations."""
    count = active[-1] - 1
    cosines, sines = np.empty(count), np.empty(count)
    for i in range(place, count):
        new, old = unsigned(i * (i + 1) // 2), unsigned((i + 1) * (i + 2) // 2)
        for j in range(unsigned(place)):
            factor[new + j] = factor[old + j]
        carried = factor[old + unsigned(place)]
        for j in range(unsigned(place), unsigned(i)):
            entry = factor[old + j + unsigned(1)]
            factor[new + j] = cosines[j] * carried + sines[j] * entry
            carried = cosines[j] * entry - sines[j] * carried
        entry = factor[old + unsigned(i + 1)]
        length = math.sqrt(carried * carried + entry * entry)
        factor[new + unsigned(i)], cosines[i], sines[i] = length, carried / length, entry / length
        active[i] = active[i + 1]
    active[-1] = count
