"""A truth, or what a method returned."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[np.float64]
else:
    Array = Any

Z95 = 1.959963984540054
INFERENCE = ("se", "low", "high", "p_values")
RESULTS = ("coef", "intercept", "low_rank", "sparse", "outliers", *INFERENCE)


@dataclass(frozen=True)
class Parameter:
    """For a decomposition, `coef` is the sum of the two parts.

    `low` and `high` bound 95% intervals. In these, `se` and `p_values`, NaN means none for that
    coefficient.
    """

    coef: Array
    low_rank: Array | None = None
    sparse: Array | None = None
    outliers: Array | None = None  # as estimated, in the shape of y
    intercept: float = 0.0
    se: Array | None = None
    low: Array | None = None
    high: Array | None = None
    p_values: Array | None = None
    own: dict[str, Any] = field(default_factory=dict)  # further results, by the method's names

    def predict(self, X: Any) -> Array:
        from solvers import as_design

        return as_design(X).predict(self.coef) + self.intercept

    def results(self) -> dict[str, Any]:
        """All that there is, by name."""
        found = {name: value for name, value in vars(self).items() if value is not None}
        return found.pop("own") | found  # type: ignore[no-any-return]
