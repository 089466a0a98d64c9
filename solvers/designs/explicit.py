"""Designs given as arrays or SciPy sparse matrices."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from solvers._arrays import Array, Indices, finite_square_sum, real_array
from solvers.designs.base import Design

LARGEST_FACTORISATION = 5000
LARGEST_DENSE_COPY = 10**8


class Explicit(Design):
    """A design given by its matrix, dense or SciPy sparse."""

    def __init__(
        self, values: Any, shape: tuple[int, ...], square_sum: float | None = None
    ) -> None:
        self.values, self.shape, self._square_sum = values, shape, square_sum
        self.label_shape = values.shape[:1]
        self.is_dense = isinstance(values, np.ndarray)
        self.can_factorise = min(values.shape) <= LARGEST_FACTORISATION

    @property
    def square_sum(self) -> float:
        if self._square_sum is None:
            self._square_sum = finite_square_sum(self.values, "X")
        return self._square_sum

    def apply(self, x: Array) -> Array:
        return _product(x, self.values.T)

    def adjoint(self, v: Array) -> Array:
        return _product(v, self.values)

    @cached_property
    def float32(self) -> "Explicit":
        """A dense design in single precision, whose products take half the time."""
        return Explicit(self.values.astype(np.float32), self.shape, self.square_sum)

    def columns(self, which: Indices) -> Array:
        """Return a dense copy of these columns."""
        if self.is_dense and self.values.flags.c_contiguous:
            return np.take(self.values, which, axis=1)
        chosen: Array = self.values[:, which] if self.is_dense else self.values[:, which].toarray()
        return chosen

    def ridge(self, prior: Array, labels: Array, weight: Array) -> Array:
        return self.ridge_map(labels, weight)(prior)

    def ridge_map(self, labels: Array, weight: Array) -> Callable[[Array], Array]:
        values, basis = self._spectrum
        damping = 1 + weight * values
        if self.n_labels >= self.size:
            pull = weight * self.adjoint(labels)
            return lambda prior: _product(_product(prior + pull, basis) / damping, basis.T)

        def solve(prior: Array) -> Array:
            rotated = _product(labels - self.apply(prior), basis)
            return prior + self.adjoint(_product(rotated * weight / damping, basis.T))

        return solve

    def unexplained(self, v: Array) -> Array:
        if not self.is_dense and self.n_labels * self.size > LARGEST_DENSE_COPY:
            return np.zeros_like(v)
        basis = self._range
        if basis.shape[1] == self.n_labels:
            return np.zeros_like(v)
        return v - (v @ basis) @ basis.T

    def matrix(self) -> Any:
        return self.values

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        tall = self.values if self.n_labels >= self.size else self.values.T
        gram = tall.T @ tall
        values, basis = np.linalg.eigh(gram if self.is_dense else gram.toarray())
        return np.maximum(values, 0), basis

    @cached_property
    def _range(self) -> Array:
        """An orthonormal basis of the columns, scaled first so that their units hide none."""
        dense = self.values if self.is_dense else self.values.toarray()
        sizes = np.abs(dense).max(axis=0)
        basis, values, _ = np.linalg.svd(dense / np.where(sizes, sizes, 1), full_matrices=False)
        result: Array = basis[:, values > 1e-14 * values[0]]
        return result


def _product(rows: Array, matrix: Any) -> Array:
    single = matrix.dtype == np.float32
    rows = rows.astype(np.float32) if single else rows
    # BLAS first copies the matrix for a product with several rows, which a few do not repay.
    if 1 < len(rows) < 4 and isinstance(matrix, np.ndarray):
        return np.ascontiguousarray((rows[:, None] @ matrix)[:, 0], float)
    turned = single and len(matrix) > matrix.shape[1]  # then up to twice as fast
    return np.ascontiguousarray((matrix.T @ rows.T).T if turned else rows @ matrix, float)


def as_design(X: Any) -> Design:
    """Check any form of design that `solve` takes, and return it as an operator."""
    design = unchecked_design(X)
    design.check()
    return design


def unchecked_design(X: Any) -> Design:
    """Leave out the pass over a dense X, which a quick fit can share with its first product."""
    if isinstance(X, Design):
        return X
    if not hasattr(X, "tocsc"):
        return _explicit(real_array(X, "X"))
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"a sparse X must have a non-empty shape (n, p), not {X.shape}")
    matrix = X.tocsc(copy=True)
    matrix.data = real_array(matrix.data, "X")
    matrix.sum_duplicates()
    return Explicit(matrix, matrix.shape[1:], finite_square_sum(matrix.data, "X"))


def centred(design: Design) -> tuple[Design, Array | None]:
    """Return a dense design less its column means, and those, if they would swamp its spread."""
    if not isinstance(design, Explicit) or not design.is_dense:
        return design, None
    design.check()
    means = design.correlate(np.full(design.n_labels, 1 / design.n_labels))
    if design.n_labels * np.vdot(means, means) <= 0.1 * design.square_sum:
        return design, None
    values = design.values - means.ravel()
    values[:, np.ptp(values, axis=0) == 0] = 0  # a constant column would keep its mean's rounding
    return Explicit(values, design.shape), means


def _explicit(array: Array) -> Explicit:
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"X must have a non-empty shape (n, p) or (n, d1, d2), not {array.shape}")
    matrix = array.reshape(len(array), -1)
    if not matrix.flags.f_contiguous:
        matrix = np.ascontiguousarray(matrix)
    return Explicit(matrix, array.shape[1:])
