"""The result of a fit."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from solvers._arrays import Array


class Factors(NamedTuple):
    """The matrix U·diag(s)·Vt, as its singular value decomposition with no value of zero."""

    U: Array
    s: Array
    Vt: Array

    @classmethod
    def of(cls, matrix: Array) -> "Factors":
        """Decompose a dense matrix, less the values that are only its rounding."""
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        rank = np.count_nonzero(values > 1e-12 * values[0])
        return cls(left[:, :rank].copy(), values[:rank], right[:rank].copy())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.U), self.Vt.shape[1]

    def dense(self) -> Array:
        return (self.U * self.s) @ self.Vt


class _DenseWhenRead:
    """A field that may be given as `Factors`."""

    def __get__(self, fit: Any, owner: type) -> Any:
        if fit is None:
            return self
        if "coef" not in vars(fit):
            vars(fit)["coef"] = fit.factors.dense()
        return vars(fit)["coef"]

    def __set__(self, fit: Any, value: Array | Factors) -> None:
        vars(fit)["factors" if isinstance(value, Factors) else "coef"] = value


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A solution and its certificate.

    `gap` is an upper bound on `objective` minus the optimum, whatever the status. `outliers` is
    √N θ, in the shape of y. `low_rank` and `sparse` are None unless the fit is a decomposition.
    A fit that was found in `factors` forms `coef` only when that is read.
    """

    coef: Array
    outliers: Array
    objective: float
    gap: float
    status: str
    n_iter: int
    intercept: float = 0.0
    low_rank: Array | None = None
    sparse: Array | None = None
    has_low_rank: bool = False

    @cached_property
    def factors(self) -> Factors | None:
        """(U, s, Vt) of the low-rank part, if the fit has one."""
        if not self.has_low_rank:
            return None
        return Factors.of(self.coef if self.low_rank is None else self.low_rank)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `coef`."""
        return self.coef.shape if "coef" in vars(self) or not self.factors else self.factors.shape

    @property
    def relative_gap(self) -> float:
        """`gap` over `objective`, which is what `tol` bounds."""
        return self.gap / self.objective if 0 < self.gap < math.inf else self.gap

    def __repr__(self) -> str:
        names = ["coef" if "coef" in vars(self) else "factors"]
        names += [field.name for field in fields(self)[1:-1]]
        return f"Fit({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


Fit.coef = _DenseWhenRead()  # type: ignore[assignment]
