"""The result of a fit."""

import math
from dataclasses import dataclass

from solvers._arrays import Array


@dataclass(frozen=True, eq=False)
class Fit:
    """A solution and its certificate.

    `gap` is an upper bound on `objective` minus the optimum, whatever the status. `outliers` is
    √N θ, in the shape of y. `low_rank` and `sparse` are None unless the fit is a decomposition.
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

    @property
    def relative_gap(self) -> float:
        """`gap` over `objective`, which is what `tol` bounds."""
        return self.gap / self.objective if 0 < self.gap < math.inf else self.gap
