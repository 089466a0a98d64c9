"""Compiled products in single precision. They only give changes, so they need no more.

Matrices and vectors are kept on a scale of one, with their true scale beside them.
"""

import numpy as np
from numpy.typing import NDArray

from solvers._arrays import Array, Indices
from solvers._jit import vectorised

Float32 = NDArray[np.float32]


@vectorised
def combine(matrix: Float32, weights: Float32, out: Float32) -> None:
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


@vectorised
def correlate(matrix: Float32, which: Indices, v: Float32, out: Float32) -> None:
    """Write the product of each of these rows with v, two rows a pass."""
    for j in range(0, which.size, 2):
        k = min(j + 1, which.size - 1)
        a, b, first, second = which[j], which[k], np.float32(0), np.float32(0)
        for i in range(v.size):
            first += matrix[a, i] * v[i]
            second += matrix[b, i] * v[i]
        out[j], out[k] = first, second


@vectorised
def difference(new: Array, old: Array, out: Float32) -> float:
    """Write new − old on a scale of one, and return its true scale."""
    size = 1e-300
    for i in range(new.size):
        size += abs(new[i] - old[i])
    inverse = 1 / size
    for i in range(new.size):
        out[i] = (new[i] - old[i]) * inverse
    return size
