"""What every design provides. Its methods take one flattened parameter, or labels, per row."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from solvers._arrays import Array
from solvers.fit import Factors


class Design(ABC):
    shape: tuple[int, ...]
    label_shape: tuple[int, ...]
    can_factorise = True
    is_checked = False

    @cached_property
    def n_labels(self) -> int:
        return math.prod(self.label_shape)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def square_sum(self) -> float:
        """The sum of the matrix's squared entries."""
        return float(self.n_labels)

    def check(self) -> None:
        """Raise a ValueError unless every entry is finite."""
        self.is_checked = self.is_checked or self.square_sum >= 0

    @cached_property
    def sampling_weights(self) -> tuple[Array, Array]:
        """For a matrix parameter, r and c such that ‖X(abᵀ)‖² is about Σ r_i a_i² · Σ c_j b_j²."""
        weight = math.sqrt(self.square_sum / self.size)
        return np.full(self.shape[0], weight), np.full(self.shape[1], weight)

    def predict(self, theta: Array | Factors) -> Array:
        """Return X(Θ), in the shape of the labels. Θ may be given as its factors (U, s, Vt)."""
        if isinstance(theta, Factors):
            rank, shapes = np.size(theta.s), [np.shape(each) for each in theta]
            if shapes != [(*self.shape[:1], rank), (rank,), (rank, *self.shape[1:])]:
                raise ValueError(f"factors of shapes {shapes} do not make a {self.shape} matrix")
            return self.apply_factors(theta.U * theta.s, theta.Vt.T).reshape(self.label_shape)
        return self.apply(np.reshape(theta, (1, self.size))).reshape(self.label_shape)

    def apply_factors(self, left: Array, right: Array) -> Array:
        """Return X(left·rightᵀ), flattened."""
        labels: Array = self.apply((left @ right.T).reshape(1, -1))[0]
        return labels

    def adjoint_matrix(self, v: Array) -> Any:
        """Return Xᵀv as a matrix, or as anything that multiplies like one."""
        return self.correlate(v)

    def correlate(self, labels: Array) -> Array:
        """Return Xᵀ(labels), in the shape of the parameter."""
        return self.adjoint(np.reshape(labels, (1, self.n_labels))).reshape(self.shape)

    def ridge_map(self, labels: Array, weight: Array) -> Callable[[Array], Array]:
        """Return `ridge` as a function of the prior, with any work on the labels done once."""
        return lambda prior: self.ridge(prior, labels, weight)

    @abstractmethod
    def apply(self, x: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, v: Array) -> Array: ...

    @abstractmethod
    def ridge(self, prior: Array, labels: Array, weight: Array) -> Array:
        """Minimise ‖x − prior‖² + weight·‖X(x) − labels‖², with a column of weights."""

    @abstractmethod
    def unexplained(self, v: Array) -> Array:
        """Project onto the null space of Xᵀ, or onto a subspace of it."""

    @abstractmethod
    def matrix(self) -> Any:
        """Return the N × size matrix, dense or SciPy sparse."""


def matrix_shape(shape: Any) -> tuple[int, int]:
    sides = np.asarray(shape)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 1:
        raise ValueError(f"shape must be two positive integers, not {shape!r}")
    return int(sides[0]), int(sides[1])
