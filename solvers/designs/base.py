"""What every design provides. Its methods take one flattened parameter, or labels, per row."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from solvers._arrays import Array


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

    def predict(self, theta: Array) -> Array:
        """Return X(Θ), in the shape of the labels."""
        return self.apply(np.reshape(theta, (1, self.size))).reshape(self.label_shape)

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
