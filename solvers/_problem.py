"""A batch of problems, loss(y − Xx) + penalty(x), that share the design X.

Objectives are N^(q/2) times those that users state, which leaves no √N in any loop. Each fit is one
row. A row of x holds the flattened blocks (b, or B, or B then Γ) and then the intercept, if any.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from solvers._arrays import Array, Indices, divide
from solvers._designs import Design, Explicit
from solvers._nuclear import Box, NuclearNorm
from solvers._sorted import SortedLoss, SortedNorm

Term = SortedNorm | NuclearNorm | Box


class Point(NamedTuple):
    """A feasible x, with its residual u and what the loss makes of it."""

    x: Array
    u: Array
    outliers: Array
    gradient: Array  # of the loss, in u
    penalty: Array
    objective: Array

    def row(self, k: int) -> "Point":
        """Return fit k's point as a batch of one."""
        return self if len(self.x) == 1 else Point._make([field[k : k + 1] for field in self])


Row = tuple[Point, int]  # one fit's point, as a row of some batch


def stacked(rows: Sequence[Row]) -> Point:
    """Return the batch that holds these rows of other batches."""
    first = rows[0][0]
    if len(first.x) == len(rows) and all(p is first and i == k for i, (p, k) in enumerate(rows)):
        return first
    points = [point.row(k) for point, k in rows]
    return Point._make(map(np.concatenate, zip(*points, strict=True)))


@dataclass
class Problem:
    design: Design
    y: Array
    loss: SortedLoss
    nuclear: NuclearNorm | None
    box: Box | None
    sparse: SortedNorm | None
    intercept: bool

    def __post_init__(self) -> None:
        size = self.design.size
        self.blocks = (self.nuclear is not None) + (self.sparse is not None)
        self.first = slice(0, size)
        self.last = slice((self.blocks - 1) * size, self.blocks * size)
        self.width = self.blocks * size + self.intercept
        alone = self.width == size and not self.box
        self._only_term = (self.nuclear or self.sparse) if alone else None

    @property
    def curvature(self) -> float:
        """The mean square of the lengths of X's columns."""
        return self.design.square_sum / self.design.size or float(self.design.n_labels)

    @property
    def constant(self) -> float:
        """The entry of the intercept's column, which matches the other columns in length."""
        return math.sqrt(self.curvature / self.design.n_labels)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: Sequence[int]) -> Self:
        rows = np.array(which)
        return replace(
            self,
            y=self.y[rows],
            loss=self.loss.take(rows),
            nuclear=self.nuclear and self.nuclear.take(rows),
            box=self.box and self.box.take(rows),
            sparse=self.sparse and self.sparse.take(rows),
        )

    @cached_property
    def adjoint_of_ones(self) -> Array:
        return self.adjoint(np.ones((1, self.design.n_labels)))

    def is_free(self, k: int) -> bool:
        """Whether some block of fit k has a zero level."""
        if self.nuclear and self.nuclear.levels[k] == 0:
            return True
        return bool(self.sparse and self.sparse.weights[k, 0] == 0)

    @property
    def can_restrict(self) -> bool:
        return not self.nuclear and isinstance(self.design, Explicit)

    def restricted(self, columns: Indices) -> Self:
        """Return the sparse regression on these columns."""
        assert self.sparse and isinstance(self.design, Explicit)
        size = len(columns)
        square_sum = self.curvature * size  # for the same `constant`
        design = Explicit(self.design.columns(columns), (size,), square_sum)
        weights = np.ascontiguousarray(self.sparse.weights[:, :size])
        return replace(self, design=design, sparse=SortedNorm(weights))

    def terms(self) -> Iterator[tuple[slice, Term]]:
        """Yield each term of the penalty, with the columns of x that it acts on."""
        if self.nuclear:
            yield self.first, self.nuclear
        if self.box:
            yield self.first, self.box
        if self.sparse:
            yield self.last, self.sparse

    def multipliers(self, g: Array) -> list[Array]:
        """Share g = Xᵀv among the terms as a first guess, in which the box takes none."""
        return [g[:, at] * (term is not self.box) for at, term in self.terms()]

    def with_exact_prox(self) -> Self:
        return replace(self, nuclear=self.nuclear and self.nuclear.exactly())

    def coef(self, x: Array) -> Array:
        if self.blocks == 2:
            return x[:, self.first] + x[:, self.last]
        return x[:, self.first] if self.intercept else x

    def apply(self, x: Array) -> Array:
        labels = self.design.apply(self.coef(x))
        return labels + self.constant * x[:, -1:] if self.intercept else labels

    def residual(self, x: Array) -> Array:
        return self.y - self.apply(x)

    def adjoint(self, v: Array) -> Array:
        g = self.design.adjoint(v)
        if self.width > g.shape[1]:
            total = [self.constant * v.sum(axis=1, keepdims=True)] if self.intercept else []
            g = np.hstack([g] * self.blocks + total)
        return g

    def prox(self, z: Array, steps: Array) -> tuple[Array, Array]:
        """Return a feasible point and its penalty: the prox, unless the max-norm bound binds."""
        if self._only_term:
            return self._only_term.prox(z, steps)
        parts = [
            (z, steps) if term is self.box else term.prox(z[:, at], steps)
            for at, term in self.terms()
        ]
        return self.assemble(parts, z[:, self.last.stop :])

    def assemble(self, parts: list[tuple[Array, Array]], intercept: Array) -> tuple[Array, Array]:
        """Join the terms' proxes into a feasible x and its penalty. The box's is not used."""
        if self.box:
            # Unlike clipping, shrinking keeps the rank and gives the nuclear norm for free.
            low_rank, value = parts[0]
            factor = np.minimum(divide(self.box.bounds, np.abs(low_rank).max(axis=1), 1.0), 1.0)
            parts = [
                (self.box.prox(low_rank * factor[:, None], factor)[0], value * factor),
                *parts[2:],
            ]
        if self.width == self.design.size:
            return parts[0]
        blocks, values = zip(*parts, strict=True)
        return np.hstack([*blocks, intercept]), np.sum(values, axis=0)

    def evaluate(self, x: Array, penalty: Array, u: Array | None = None) -> Point:
        if u is None:
            u = self.residual(x)
        value, gradient, outliers = self.loss(u)
        return Point(x, u, outliers, gradient, penalty, value + penalty)
