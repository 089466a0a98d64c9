"""Singular values of a dense matrix, from its Gram matrix where that resolves them."""

import math

import numpy as np

from solvers._arrays import Array

# The Gram matrix resolves singular values down to this share of the largest.
GRAM_RESOLUTION = 1e-4


def singular_values(matrix: Array, level: float) -> list[float]:
    """Return the singular values in falling order, accurate where they exceed the level."""
    matrix, size = normalised(matrix)
    values = np.sqrt(np.abs(np.linalg.eigvalsh(gram(matrix))))[::-1]
    if level < GRAM_RESOLUTION * size * values[0]:
        values = np.linalg.svd(matrix, compute_uv=False)
    return [size * value for value in values.tolist()]


def power_estimate(matrix: Array) -> float:
    """Estimate the largest singular value from below, by power steps from the longest row."""
    matrix, size = normalised(matrix)
    vector = matrix[np.vecdot(matrix, matrix).argmax()]
    for _ in range(2):
        vector = matrix.dot(vector / math.sqrt(vector.dot(vector) or 1.0))
        vector = (vector / math.sqrt(vector.dot(vector) or 1.0)).dot(matrix)
    return size * math.sqrt(vector.dot(vector))


def normalised(matrix: Array) -> tuple[Array, float]:
    """Return the matrix scaled so that its squares neither vanish nor overflow, and the scale.

    The scale is NaN, and the matrix zero, if it is not finite.
    """
    if 1e-200 < np.vdot(matrix, matrix) < 1e200:
        return matrix, 1.0
    size = float(np.abs(matrix).max()) or 1.0
    return (matrix / size, size) if size < math.inf else (np.zeros_like(matrix), math.nan)


def gram(matrix: Array) -> Array:
    return matrix.T @ matrix if len(matrix) >= matrix.shape[1] else matrix @ matrix.T
