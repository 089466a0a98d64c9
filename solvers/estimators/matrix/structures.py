"""What the tuning needs to know of a parameter that is sparse, of low rank, or a sum of both.

A parameter is an array of parts, which add up to the coefficients. Designs are scaled so that each
coefficient's column has length √(N·κ²), and `level` is the noise that the penalty is set against.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from solvers import L1, Nuclear
from solvers.estimators._base import count_clusters
from solvers.estimators._types import Array, Mask

Freedom = Callable[[float], float]
CLEAR_OF_EDGE = 1.2  # a singular value this far beyond those of noise is signal


class Evidence(NamedTuple):
    """`part + step·gradient` is the part without its shrinkage, in noise of size `error`."""

    part: Array
    gradient: Array
    step: float
    error: float


class Structure(Protocol):
    def penalty(self, level: float, shape: tuple[int, ...]) -> Any: ...

    def freedom(self, part: Array, gradient: Array) -> Freedom:
        """Return the degrees of freedom of a penalised fit, as a function of the step."""

    def clear_part(self, evidence: Evidence) -> "Support | Subspaces":
        """Return the model made of what stands clear of the noise."""


@dataclass
class Support:
    """The arrays that vanish off a support. `search` charges for having chosen it from the data."""

    mask: Mask
    search: float = 0.0
    bar: float = 0.0  # the standard errors by which a coefficient must clear zero

    @property
    def dimension(self) -> int:
        return int(np.count_nonzero(self.mask))

    def project(self, part: Array) -> Array:
        return part * self.mask

    def retract(self, part: Array) -> Array:
        return self.project(part)

    def pruned(self, part: Array, error: float) -> "Support":
        """Drop what a refit has shown to be noise."""
        return replace(self, mask=self.mask & (np.abs(part) >= self.bar * error))


@dataclass
class Subspaces:
    """The matrices of one rank, seen from the one that `retract` returned last."""

    rank: int
    shape: tuple[int, ...]
    search: float = 0.0

    @property
    def dimension(self) -> int:
        return self.rank * (sum(self.shape) - self.rank)

    def project(self, part: Array) -> Array:
        """Project onto the tangent space."""
        inner = self.left.T @ part
        outer = part @ self.right.T - self.left @ (inner @ self.right.T)
        result: Array = self.left @ inner + outer @ self.right
        return result

    def retract(self, part: Array) -> Array:
        left, values, right = np.linalg.svd(part, full_matrices=False)
        self.left, self.right = left[:, : self.rank], right[: self.rank]
        result: Array = self.left * values[: self.rank] @ self.right
        return result

    def pruned(self, part: Array, error: float) -> "Subspaces":
        return self


class Sparse:
    def penalty(self, level: float, shape: tuple[int, ...]) -> L1:
        return L1(level * math.sqrt(math.log(max(math.prod(shape), 2))))

    def freedom(self, part: Array, gradient: Array) -> Freedom:
        count = count_clusters(part)
        return lambda step: count

    def clear_part(self, evidence: Evidence) -> Support:
        part, gradient, step, error = evidence
        bar = math.sqrt(2 * math.log(2 * part.size))
        margins = np.minimum(np.abs(part + step * gradient) / error - bar, 10)
        # Stein's formula for a hard threshold: its height times the density of what lies near it.
        density = np.exp(-8 * margins**2).sum() * math.sqrt(8 / math.pi)
        return Support((margins > 0) & (part != 0), bar * density, bar)


class LowRank:
    def penalty(self, level: float, shape: tuple[int, ...]) -> Nuclear:
        return Nuclear(level * _noise_edge(shape))

    def freedom(self, part: Array, gradient: Array) -> Freedom:
        """The divergence of singular-value thresholding."""
        kept, pulls = (np.linalg.svd(each, compute_uv=False) for each in (part, gradient))
        rank = int(np.count_nonzero(kept > 1e-9 * kept[0]))
        kept, rest = kept[:rank], pulls[rank:]

        def at(step: float) -> float:
            whole = kept + step * pulls[0]
            among = (kept[:, None] + kept).ravel() / (whole[:, None] + whole).ravel()
            among = (1 + among) / 2
            across = (whole * kept)[:, None] / (whole[:, None] ** 2 - (step * rest) ** 2)
            oblong = abs(part.shape[0] - part.shape[1]) - 0.5
            return float(among.sum() + rank / 2 + oblong * np.sum(kept / whole) + 2 * across.sum())

        return at

    def clear_part(self, evidence: Evidence) -> Subspaces:
        part, gradient, step, error = evidence
        values = np.linalg.svd(part + step * gradient, compute_uv=False)
        rank = int(np.count_nonzero(values > CLEAR_OF_EDGE * error * _noise_edge(part.shape)))
        return Subspaces(rank, part.shape)


def _noise_edge(shape: tuple[int, ...]) -> float:
    """The operator norm of a matrix of standard noise."""
    return sum(map(math.sqrt, shape))
