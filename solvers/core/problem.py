"""A batch of problems, loss(y − Xx) + penalty(x), that share the design X.

Objectives are N^(q/2) times those that users state, which leaves no √N in any loop. Each fit is one
row. A row of x holds the flattened blocks (b, or B, or B then Γ) and then the intercept, if any.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from solvers._arrays import Array, Indices, divide, repeated
from solvers.designs import Design, Explicit
from solvers.fit import Factors, Fit
from solvers.terms import Box, Norm, NuclearNorm, SortedL1, SortedLoss, Term

Solution = tuple[Array | Factors, Array | None, Array, float]
Prox = Callable[[Array, Array], tuple[Array, Array]]


class Iterate(NamedTuple):
    """A feasible x, with its residual u and what the loss makes of it."""

    x: Array
    u: Array
    outliers: Array
    gradient: Array  # of the loss, in u
    penalty: Array
    objective: Array

    def row(self, k: int) -> "Iterate":
        """Return fit k's point as a batch of one."""
        return self if len(self.x) == 1 else Iterate._make([field[k : k + 1] for field in self])


IterateRow = tuple[Iterate, int]  # one fit's point, as a row of some batch


def stacked(rows: Sequence[IterateRow]) -> Iterate:
    """Return the batch that holds these rows of other batches."""
    first = rows[0][0]
    if len(first.x) == len(rows) and all(p is first and i == k for i, (p, k) in enumerate(rows)):
        return first
    points = [point.row(k) for point, k in rows]
    return Iterate._make(map(np.concatenate, zip(*points, strict=True)))


@dataclass
class Problem:
    design: Design
    y: Array
    loss: SortedLoss
    nuclear: NuclearNorm | None
    box: Box | None
    sparse: Norm | None
    intercept: bool
    offsets: Array  # taken off the labels for the intercept, so that their level swamps no digits
    is_path: bool = False  # whether the fits differ only in their levels, which fall

    def __post_init__(self) -> None:
        size = self.design.size
        self.blocks = (self.nuclear is not None) + (self.sparse is not None)
        self.first = slice(0, size)
        self.last = slice((self.blocks - 1) * size, self.blocks * size)
        self.width = self.blocks * size + self.intercept
        slots = (self.first, self.nuclear), (self.first, self.box), (self.last, self.sparse)
        # Each term of the penalty, with the columns of x that it acts on.
        self.terms: list[tuple[slice, Term]] = [(at, term) for at, term in slots if term]

    @property
    def column_square(self) -> float:
        """The mean square of the lengths of X's columns."""
        return self.design.square_sum / self.design.size or float(self.design.n_labels)

    @property
    def constant(self) -> float:
        """The entry of the intercept's column, which matches the other columns in length."""
        return math.sqrt(self.column_square / self.design.n_labels)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: Sequence[int]) -> Self:
        if len(which) == len(self) == 1:
            return self
        rows = np.array(which)
        return replace(
            self,
            y=self.y[: len(rows)] if self.is_path else self.y[rows],
            offsets=self.offsets[rows],
            loss=self.loss.take(rows),
            nuclear=self.nuclear and self.nuclear.take(rows),
            box=self.box and self.box.take(rows),
            sparse=self.sparse and self.sparse.take(rows),
        )

    @cached_property
    def adjoint_of_ones(self) -> Array:
        return self.adjoint(np.ones((1, self.design.n_labels)))

    def is_unpenalised(self, k: int) -> bool:
        """Whether some block of fit k has a zero level."""
        return any(norm.is_zero(k) for norm in (self.nuclear, self.sparse) if norm)

    @property
    def is_sparse_regression(self) -> bool:
        is_sorted_l1 = isinstance(self.sparse, SortedL1) and not self.nuclear
        return is_sorted_l1 and isinstance(self.design, Explicit)

    @property
    def weights(self) -> Array:
        """The penalty's weights in a sparse regression."""
        assert isinstance(self.sparse, SortedL1)
        return self.sparse.weights

    def restricted(self, columns: Indices) -> Self:
        """Return the sparse regression on these columns."""
        assert isinstance(self.design, Explicit)
        size = len(columns)
        square_sum = self.column_square * size  # for the same `constant`
        design = Explicit(self.design.columns(columns), (size,), square_sum)
        weights = np.ascontiguousarray(self.weights[:, :size])
        return replace(self, design=design, sparse=SortedL1(weights))

    def multipliers(self, g: Array) -> list[Array]:
        """Share g = Xᵀv among the terms as a first guess, in which the box takes none."""
        return [g[:, at] * (term is not self.box) for at, term in self.terms]

    def box_part(self, multipliers: list[Array]) -> Array | None:
        """Pick the max-norm bound's from a list with one multiplier for each term."""
        pairs = zip(self.terms, multipliers, strict=True)
        return next((each for (_, term), each in pairs if term is self.box), None)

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

    def proxes(self, nuclear: Prox | None = None) -> list[Prox]:
        """Return each term's prox, or for the nuclear norm the algorithm's own version of it."""
        return [
            nuclear if nuclear and term is self.nuclear else term.prox for _, term in self.terms
        ]

    def prox(self, z: Array, steps: Array, nuclear: Prox | None = None) -> tuple[Array, Array]:
        """Return a feasible point and its penalty: the prox, unless the max-norm bound binds."""
        if len(self.terms) == 1 and not self.intercept:
            return (nuclear or self.terms[0][1].prox)(z, steps)
        pairs = zip(self.terms, self.proxes(nuclear), strict=True)
        parts = [prox(z[:, at], steps) for (at, _), prox in pairs]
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

    def starting_point(self, starts: Sequence[Fit | None]) -> Iterate:
        """Return zero, or each fit's own start."""
        if self.is_path and len(self) > 1 and not any(starts):
            return Iterate._make(repeated(a, len(self)) for a in self.take([0]).starting_point([]))
        x, none = np.zeros((len(self), self.width)), np.zeros(len(self))
        if not any(starts):
            return self.evaluate(x, none, self.y)
        for row, start, offset in zip(x, starts, self.offsets, strict=True):
            if not start:
                continue
            if self.blocks == 2 and start.low_rank is not None and start.sparse is not None:
                row[self.first], row[self.last] = start.low_rank.ravel(), start.sparse.ravel()
            else:
                row[self.first] = start.coef.ravel()
            if self.intercept:
                row[-1] = (start.intercept - offset) / self.constant
        return self.evaluate(*self.prox(x, none))

    def solution(self, k: int, x: Array, theta: Array) -> Solution:
        """Return copies of fit k's first block, any second one, its outliers and its intercept."""
        shape = self.design.shape  # adding zero copies, and clears the signs of zeros
        last = x[self.last].reshape(shape) + 0.0 if self.blocks == 2 else None
        intercept = float(self.offsets[k] + x[-1] * self.constant) if self.intercept else 0.0
        return x[self.first].reshape(shape) + 0.0, last, theta.copy(), intercept

    def evaluate(self, x: Array, penalty: Array, u: Array | None = None) -> Iterate:
        if u is None:
            u = self.residual(x)
        value, gradient, outliers, _ = self.loss(u)
        return Iterate(x, u, outliers, gradient, penalty, value + penalty)
