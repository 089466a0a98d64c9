"""Singular value thresholding by subspace iteration, from the vectors of the previous call.

A basis holds right singular vectors as rows.
"""

import math

import numpy as np

from solvers._arrays import Array, Indices
from solvers._jit import compiled, vectorised
from solvers.terms.kernels import dot
from solvers.terms.singular_values import gram, normalised

# A vector whose squared value is this near the last one kept slows the search, unless it joins.
NEAR = 0.7


def fresh_basis(matrix: Array, threshold: float, spare: int) -> Array:
    """Return the vectors whose value may exceed the threshold, and some spare ones."""
    matrix, size = normalised(matrix)
    squares, vectors = np.linalg.eigh(gram(matrix))
    below = np.count_nonzero(squares < (threshold / size) ** 2 - 1e-12 * squares[-1])
    leading: Array = vectors.T[::-1][: len(squares) - below + spare]
    return leading if len(vectors) == matrix.shape[1] else leading @ matrix


@vectorised
def _rotate(rows: Array, i: int, j: int, cosine: float, sine: float) -> None:
    a, b = rows[i], rows[j]
    for c in range(a.size):
        a[c], b[c] = cosine * a[c] - sine * b[c], sine * a[c] + cosine * b[c]


@vectorised
def _orthonormalise(rows: Array) -> None:
    """Gram–Schmidt in place. A row that depends on earlier ones gives way to an arbitrary one."""
    for i in range(len(rows)):
        row = rows[i]
        first = square = dot(row, row)
        for attempt in range(12):  # again while much cancels
            if not square > 1e-30 * first + 1e-300:
                for c in range(row.size):
                    row[c] = math.sin((c + 1.5) ** 2 * (i + attempt + 1.5) ** 2)
                first = square = dot(row, row)
            before = square
            for j in range(i):
                overlap = dot(row, rows[j])
                for c in range(row.size):
                    row[c] -= overlap * rows[j, c]
            square = dot(row, row)
            if square > 0.01 * before:
                break
        factor = 1 / math.sqrt(square)
        for c in range(row.size):
            row[c] *= factor


@compiled
def _sweep(right: Array, left: Array, squares: Array, floor: float, matters: float) -> float:
    """Turn both sets of rows alike, to make those of `right` orthogonal and sort them by length.

    This is a sweep of one-sided Jacobi. Rows whose squared lengths stay under the floor are only
    sorted. Return the largest angle met at a square over `matters`; about its square is left.
    """
    width, largest, worst = len(right), 1e-300, 0.0
    for i in range(width):
        largest = max(largest, squares[i])
    unit = 1 / largest
    for i in range(width - 1):
        for j in range(i + 1, width):
            a, b, overlap = squares[i] * unit, squares[j] * unit, dot(right[i], right[j]) * unit
            # By Gershgorin, so small an overlap lifts no value over the floor.
            harmless = abs(overlap) * width < floor * unit - a
            if not (a + 1e-64 < b or (not harmless and overlap * overlap > 1e-26 * a * b + 1e-64)):
                continue
            # The rotation that also leaves the longer row first.
            half = (a - b) / 2
            radius = math.sqrt(half * half + overlap * overlap)
            inverse = 1 / math.sqrt(2 * radius * (radius + abs(half)))
            big, small = (radius + abs(half)) * inverse, overlap * inverse
            cosine, sine = (big, -small) if half >= 0 else (small, -big)
            _rotate(right, i, j, cosine, sine)
            _rotate(left, i, j, cosine, sine)
            squares[i] = ((a + b) / 2 + radius) * largest
            squares[j] = max((a + b) / 2 - radius, 0.0) * largest
            if squares[i] > matters:
                worst = max(worst, abs(sine), abs(overlap) / math.sqrt(a * b + 1e-64))
    return worst


@compiled
def _threshold(
    left: Array, right: Array, threshold: float, cap: float, exact: bool
) -> tuple[float, int, int, float]:
    """Make the rows singular vectors of leftᵀ·right, with the new values as the left's lengths.

    Return the sum of those values, the rank, how many vectors are near it, and the smallest
    square kept.
    """
    width, floor = len(right), threshold * threshold
    # An angle that is left spoils the cap in proportion, and the norm by its square.
    enough, angle, squares = 1e-7 if exact or cap < math.inf else 3e-4, 1.0, np.empty(width)
    for sweeps in range(41):
        for i in range(width):
            squares[i] = dot(right[i], right[i])
        if angle < enough or sweeps == 40:
            break
        angle = _sweep(right, left, squares, floor, 0.0 if exact else floor)
    total, rank, near = 0.0, 0, 0
    for i in range(width):
        value = math.sqrt(squares[i])
        kept = min(max(value - threshold, 0.0), cap)
        factor = 1 / value if squares[i] > 1e-28 * squares[0] else 0.0  # rounding has no direction
        for c in range(left.shape[1]):
            left[i, c] *= kept
        for c in range(right.shape[1]):
            right[i, c] *= factor
        total += kept
        if value > threshold:
            rank, floor = i + 1, squares[i]
        if squares[i] > NEAR * floor:
            near = i + 1
    return total, rank, near, floor


def shrink(
    z: Array,
    bases: Array,
    widths: Indices,
    steps: Array,
    levels: Array,
    caps: Array,
    spare: int,
    widest: int,
    costly: int,
    exact: bool,
) -> tuple[Array, Array]:
    """Threshold each matrix's singular values at step·level and cap them. Also return the norms.

    Only the first `width` vectors of its basis are searched, and both are updated for next time.
    A width above `widest` asks for a fresh basis, as does a slow search of a `costly` width.
    """
    count, height, _ = z.shape
    result, norms = np.empty(z.shape), np.empty(count)
    for k in range(count):
        matrix, width, threshold = z[k], widths[k], steps[k] * levels[k]
        left, right = np.empty((width, height)), bases[k][:width]
        for _ in range(1 if dot(right[-1], right[-1]) > 0 else 3):  # more for vectors that are new
            np.dot(right, matrix.T, left)
            _orthonormalise(left)
            np.dot(left, matrix, right)
        total, rank, near, least = _threshold(left, right, threshold, caps[k], exact)
        np.dot(left[: max(rank, 1)].T, right[: max(rank, 1)], result[k])
        norms[k] = levels[k] * total
        wanted = min(near + 1 if near < width else widest, 2 * rank + spare, widest)
        far_too_few = rank == width and least > 9 * threshold * threshold
        afresh = far_too_few or near == width >= costly
        widths[k] = min(height if afresh else max(wanted, rank + spare), bases.shape[1])
    return result, norms


# Only for small matrices: numba calls SciPy's BLAS, whose threads would fight those of NumPy's.
shrink_small = compiled(shrink)
