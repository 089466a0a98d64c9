"""A truth, or what a method returned."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[np.float64]
else:
    Array = Any

Z95 = 1.959963984540054
INFERENCE = ("se", "low", "high", "p_values")
RESULTS = ("coef", "intercept", "low_rank", "sparse", "outliers", "factors", *INFERENCE)


def is_large(shape: tuple[int, ...]) -> bool:
    """Whether a low-rank matrix of this shape is kept as its factors."""
    return len(shape) == 2 and shape[0] * shape[1] >= 10**6


@dataclass(frozen=True)
class Parameter:
    """For a decomposition, `coef` is the sum of the two parts.

    `low` and `high` bound 95% intervals. In these, `se` and `p_values`, NaN means none for that
    coefficient. `coef` may be given as `solvers.Factors`, and is then formed only if it is read.
    """

    coef: Any
    low_rank: Array | None = None
    sparse: Array | None = None
    outliers: Array | None = None  # as estimated, in the shape of y
    intercept: float = 0.0
    se: Array | None = None
    low: Array | None = None
    high: Array | None = None
    p_values: Array | None = None
    own: dict[str, Any] = field(default_factory=dict)  # further results, by the method's names
    factors: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.coef, tuple):
            vars(self)["factors"] = vars(self).pop("coef")

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name != "coef" or not self.factors:
                raise AttributeError(name)
            return self.factors.dense()

    @property
    def compact(self) -> Any:
        """The factors if there are any, and else `coef`."""
        return self.factors or self.coef

    @cached_property
    def largest(self) -> float:
        """The largest entry in size, of B for a decomposition."""
        if not self.factors:
            return float(abs(self.coef if self.low_rank is None else self.low_rank).max())
        U, s, Vt = self.factors
        return max(float(abs(U[k : k + 256] * s @ Vt).max()) for k in range(0, len(U), 256))

    def predict(self, X: Any) -> Array:
        from solvers import as_design

        return as_design(X).predict(self.compact) + self.intercept

    def results(self) -> dict[str, Any]:
        """All that there is, by name."""
        found = {name: value for name, value in vars(self).items() if value is not None}
        found.pop("largest", None)
        return found.pop("own") | found  # type: ignore[no-any-return]
