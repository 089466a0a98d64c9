"""Proofs that the operator norm of a large matrix G is below a bound, and Lanczos's method.

G is dense or a `SparseMatrix`, and has no more columns than rows.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from solvers._arrays import Array

RISK = 1e-9  # that any of one fit's randomised proofs is wrong
LARGEST_GRAM = 5 * 10**8  # multiplications that an exact proof may take, or this many an entry:
GRAM_PER_ENTRY = 4000
MOST_STEPS = 2000


def is_norm_below(matrix: Any, bound: float, known: Array, attempt: int) -> bool:
    """Return True only if ‖G‖ ≤ bound. `known` holds its leading right vectors, roughly.

    The proof is exact if the Gram matrix is cheap. If not, a fit's attempt number j = 1, 2, … is
    wrong with probability at most RISK/(j(j + 1)), whatever G is.
    """
    (height, width), is_dense = matrix.shape, isinstance(matrix, np.ndarray)
    entries = matrix.size if is_dense else matrix.values.size
    if height * width**2 <= max(LARGEST_GRAM, GRAM_PER_ENTRY * entries):
        slack = (matrix.T @ matrix if is_dense else matrix.gram()) / -(bound**2)
        slack.flat[:: width + 1] += 1
        try:
            return bool(np.isfinite(np.linalg.cholesky(slack)[-1, -1]))
        except np.linalg.LinAlgError:
            return False
    # Split GᵀG along the known vectors. By its Schur complement, the rest must stay below `most`.
    most, image = bound**2, matrix.T @ (matrix @ known)
    if known.size:
        inside = known.T @ image
        values, vectors = np.linalg.eigh((inside + inside.T) / 2)
        if not values[-1] < most:
            return False
        most -= np.linalg.norm((image - known @ inside) @ vectors / np.sqrt(most - values), 2) ** 2
    return most > 0 if known.shape[1] == width else _is_rest_below(matrix, most, known, attempt)


def _is_rest_below(matrix: Any, most: float, known: Array, attempt: int) -> bool:
    """Bound the top eigenvalue μ by the Lanczos polynomials p, as Hochstenbach (2013) does.

    Each Lanczos vector is p(GᵀG) times the first, and has length one. So |γ·p(μ)| ≤ 1, where γ is
    the first's component along μ's eigenvector, and P(|γ| < δ) ≤ δ√width for a random one.
    """
    needed = math.sqrt(matrix.shape[1]) * attempt * (attempt + 1) / RISK
    before, value, last = 0.0, 1.0, 0.0
    steps = lanczos(matrix, known, np.random.default_rng([1, attempt]))
    for _, (_, diagonal, beside) in zip(range(MOST_STEPS), steps, strict=False):
        rise = (most - diagonal) * value - last * before
        if not rise > 0:  # p has a root above `most`, and so has GᵀG an eigenvalue
            return False
        if rise >= needed * beside:  # and p only grows from here
            return True
        before, value, last = value, rise / beside, beside
    return False


def lanczos(
    matrix: Any, known: Array, rng: np.random.Generator, kept: int = 0
) -> Iterator[tuple[Array, float, float]]:
    """Yield the Lanczos vectors of GᵀG off the known ones, each with its tridiagonal's entries.

    Rounding soon spoils their orthogonality, except that to the first `kept` of them.
    """
    basis, size = np.vstack([known.T, np.empty((kept, len(known)))]), known.shape[1]
    vector = rng.standard_normal(matrix.shape[1])
    vector -= known @ (vector @ known)
    vector, before, beside = vector / np.linalg.norm(vector), 0 * vector, 0.0
    while True:
        if size < len(basis):
            basis[size], size = vector, size + 1
        image = matrix.T @ (matrix @ vector) - beside * before
        diagonal = float(vector @ image)
        image -= diagonal * vector
        image -= (basis[:size] @ image) @ basis[:size]
        beside = float(np.linalg.norm(image))
        yield vector, diagonal, beside
        if not beside > (1e-14 * diagonal if kept else 0):  # they span an invariant subspace
            return
        before, vector = vector, image / beside
