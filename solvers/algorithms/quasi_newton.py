"""The compiled inner loop of the working-set method: proximal quasi-Newton steps.

The first `free` coefficients are unpenalised. The columns and the Hessian only give changes, so
they are kept in single precision, on a scale of one, with their true scale beside them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from solvers._arrays import Array, Indices
from solvers._jit import compiled, vectorised
from solvers.terms.kernels import (
    dot,
    loss_rows,
    mean_weights,
    moreau_split,
    sort_candidates,
    workspace,
)

Float32 = NDArray[np.float32]
NEAR = 0.97  # a column this close to entering joins a set as well


@vectorised
def _combine(matrix: Float32, weights: Float32, out: Float32) -> None:
    """Write the weighted sum of the matrix's rows, skipping zero weights, four rows a pass."""
    used, count = np.empty(weights.size, np.intp), 0
    for j in range(weights.size):
        used[count] = j
        count += weights[j] != 0
    for i in range(out.size):
        out[i] = 0
    for k in range(0, count - 3, 4):
        a, b, c, d = used[k], used[k + 1], used[k + 2], used[k + 3]
        wa, wb, wc, wd = weights[a], weights[b], weights[c], weights[d]
        for i in range(out.size):
            out[i] += wa * matrix[a, i] + wb * matrix[b, i] + wc * matrix[c, i] + wd * matrix[d, i]
    for k in range(count - count % 4, count):
        row, weight = matrix[used[k]], weights[used[k]]
        for i in range(out.size):
            out[i] += weight * row[i]


@compiled
def _minimise_model(
    hessian: Float32, scale: float, origin: Array, g: Array, w: Array, free: int, accuracy: float
) -> tuple[Array, Array, float]:
    """Minimise dᵀHd/2 − gᵀd + Ω(origin + d) by restarted FISTA with an adaptive step.

    Return origin + d, Hd, and the largest entry of the optimality residual, which is infinite if
    the steps ran out.
    """
    m = origin.size
    floats, integers = workspace(m)
    rows, singles = np.empty((8, m)), np.empty((2, m), np.float32)
    x, hx, y, hy, new, hnew = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5]
    z, dual, curvature, momentum, size = rows[6], rows[7], 1e-300, 1.0, 1e-300
    for i in range(m):
        x[i] = y[i] = origin[i]
        hx[i] = hy[i] = 0.0
        curvature, size = max(curvature, scale * hessian[i, i]), max(size, abs(g[i]))
    for _ in range(2000):
        step = 1 / curvature
        for i in range(m):
            z[i] = new[i] = y[i] + step * (g[i] - hy[i])
        moreau_split(z[free:], w, step, new[free:], dual[free:], floats, integers)
        for i in range(m):
            singles[0, i] = (new[i] - origin[i]) * (scale / size)
        _combine(hessian, singles[0], singles[1])
        square = bend = turn = worst = noise = 0.0
        for i in range(m):
            hnew[i] = singles[1, i] * size
            move, change = new[i] - y[i], hnew[i] - hy[i]
            square += move * move
            bend += move * change
            turn += move * (new[i] - x[i])
            worst = max(worst, abs(curvature * move - change))
            noise = max(noise, 1e-5 * abs(hnew[i]))
        if worst <= max(accuracy, noise):
            return new, hnew, worst
        if not bend <= curvature * square:
            curvature = max(1.5 * curvature, bend / square)
            continue
        momentum = 1.0 if turn < 0 else momentum
        following = (1 + math.sqrt(1 + 4 * momentum * momentum)) / 2
        push, momentum, curvature = (momentum - 1) / following, following, 0.9 * curvature
        for i in range(m):
            y[i], hy[i] = new[i] + push * (new[i] - x[i]), hnew[i] + push * (hnew[i] - hx[i])
            x[i], hx[i] = new[i], hnew[i]
    return x, hx, math.inf


@vectorised
def _update(hessian: Float32, scale: float, move: Array, change: Array, predicted: Array) -> float:
    """Apply a self-scaling BFGS update in place, and return the new scale."""
    bend, expected = dot(move, change), dot(move, predicted)
    if not expected > 0:
        return scale
    if not bend > 0.1 * expected:
        return 0.2 * scale
    pair = np.empty((2, move.size), np.float32)
    for i in range(move.size):
        pair[0, i] = change[i] / bend * math.sqrt(expected / scale)
        pair[1, i] = predicted[i] / math.sqrt(expected) / math.sqrt(scale)
    for j in range(move.size):
        up, down = pair[0, j], pair[1, j]
        for i in range(move.size):
            hessian[j, i] += up * pair[0, i] - down * pair[1, i]
    return scale * bend / expected


@vectorised
def _correlate(columns: Float32, v: Float32, out: Float32) -> None:
    """Write each row's product with v, two rows a pass."""
    for j in range(0, len(columns), 2):
        k = min(j + 1, len(columns) - 1)
        a, b, first, second = columns[j], columns[k], np.float32(0), np.float32(0)
        for i in range(v.size):
            first += a[i] * v[i]
            second += b[i] * v[i]
        out[j], out[k] = first, second


@vectorised
def _narrow(new: Array, old: Array, out: Float32) -> float:
    """Write new − old on a scale of one, and return its true scale."""
    size = 1e-300
    for i in range(new.size):
        size += abs(new[i] - old[i])
    inverse = 1 / size
    for i in range(new.size):
        out[i] = (new[i] - old[i]) * inverse
    return size


@compiled
def proximal_quasi_newton(
    columns: Float32,
    length: float,
    hessian: Float32,
    x: Array,
    u: Array,
    g: Array,
    loss_weights: Array,
    q: int,
    w: Array,
    free: int,
    accuracy: float,
    budget: int,
) -> tuple[Array, float, int, bool]:
    """Minimise over these columns of X, given as rows, until no gradient is off by `accuracy`.

    Return x, its penalty, the iterations used, and whether the method is progressing.
    """
    m, n = columns.shape
    zero, scales = np.empty(1), np.empty(1)
    zero[0] = scales[0] = 0.0  # np.zeros would be one more function to compile
    floats, integers = workspace(m)
    values, v, theta = loss_rows(u, loss_weights, q, zero, scales)
    move, change, singles = np.empty(m), np.empty(m), np.empty((2, max(m, n)), np.float32)
    spare = move[free:], change[free:], floats, integers
    penalty, _ = moreau_split(x[free:], w, 0.0, *spare)  # a prox of no length gives the norm
    objective = values[0] + penalty
    scale = length * length * mean_weights(u[0], v[0], theta[0])[0]
    error, misfit = 0.0, 0.1 if q == 1 or dot(theta[0], theta[0]) > 0 else 0.0
    for j in range(m):
        error = max(error, abs(g[j]))
    force = math.sqrt(dot(v[0], v[0]) / n)
    short, long = singles[0][:m], singles[1][:n]
    for iteration in range(1, budget + 1):
        target = max(accuracy / 2, 0.2 * misfit * error)
        best, predicted, reached = _minimise_model(hessian, scale, x, g, w, free, target)
        size = length * _narrow(best, x, short)
        _combine(columns, short, long)
        new_x, new_u, share = np.empty(m), np.empty((1, n)), 1.0
        while True:
            for j in range(m):
                new_x[j] = best[j] - (1 - share) * (best[j] - x[j])
            for i in range(n):
                new_u[0, i] = u[0, i] - share * size * long[i]
            values, new_v, _ = loss_rows(new_u, loss_weights, q, zero, scales)
            cost, _ = moreau_split(new_x[free:], w, 0.0, *spare)
            # The loss's change is known only to single precision.
            if values[0] + cost <= objective * (1 + 1e-14) + 1e-7 * share * size * force:
                break
            share /= 2.5
            if share < 1e-4:
                return x, penalty, iteration, iteration > 1
        size = length * _narrow(v[0], new_v[0], long)
        _correlate(columns, long, short)
        surprise, largest = 0.0, 1e-300
        for j in range(m):
            move[j], change[j] = new_x[j] - x[j], size * short[j]
            predicted[j] *= share
            g[j] -= change[j]
            surprise = max(surprise, abs(change[j] - predicted[j]))
            largest = max(largest, abs(change[j]))
        x, u, v, penalty, objective = new_x, new_u, new_v, cost, values[0] + cost
        error = surprise + reached if share == 1 else error
        accuracy = max(accuracy, 3e-7 * largest)  # all that single precision can give
        if error <= accuracy or reached == math.inf:
            return x, penalty, iteration, reached < math.inf
        misfit = min(surprise / largest, 1.0)
        scale = _update(hessian, scale, move, change, predicted)
    return x, penalty, budget, False


@compiled
def entering_columns(g: Array, w: Array, chosen: Indices, room: int) -> tuple[Indices, int]:
    """Return up to `room` columns beyond `chosen` whose gradient is near its weight, best first.

    Also count all the columns beyond `chosen` whose gradient exceeds it.
    """
    floats, integers = workspace(g.size)
    taken = np.zeros(g.size, np.bool_)
    for j in chosen:
        taken[j] = True
    ranked, new = sort_candidates(g, w, NEAR, floats, integers), np.empty(room, np.intp)
    count = violators = 0
    for i in range(ranked):
        j = integers[0, i]
        if not taken[j]:
            violators += floats[0, i] > w[min(i, w.size - 1)]
            if count < room:
                new[count] = j
                count += 1
    return new[:count], violators
