"""A whole matrix of labels: robust PCA."""

from typing import Any

import numpy as np

from solvers._arrays import Array
from solvers.designs.base import Design, matrix_shape


class Identity(Design):
    """Every entry of a matrix of this shape, observed once: robust PCA."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape = self.label_shape = matrix_shape(shape)

    def apply(self, x: Array) -> Array:
        return x.copy()

    def adjoint(self, v: Array) -> Array:
        return v.copy()

    def apply_factors(self, left: Array, right: Array) -> Array:
        return (left @ right.T).ravel()

    def adjoint_matrix(self, v: Array) -> Any:
        return v.reshape(self.shape)

    def ridge(self, prior: Array, labels: Array, weight: Array) -> Array:
        return (prior + weight * labels) / (1 + weight)

    def unexplained(self, v: Array) -> Array:
        return np.zeros_like(v)

    def matrix(self) -> Any:
        from scipy import sparse

        return sparse.eye_array(self.size, format="csr")
