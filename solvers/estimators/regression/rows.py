"""The user's rows: their checks, their weights, and which of them the procedure sees."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array

from solvers.estimators._types import Array, Mask
from solvers.estimators.regression import control


def check_features(X: Any) -> None:
    """Refuse what scikit-learn would silently turn into numbers."""
    if np.ma.isMaskedArray(X) and np.ma.is_masked(X):
        raise ValueError("X has masked entries; fill them in, or leave those rows out")
    kinds = X.dtypes.items() if hasattr(X, "columns") and hasattr(X.dtypes, "items") else []
    if names := [name for name, kind in kinds if str(kind) == "category"]:
        raise ValueError(f"the columns {names} are categorical; encode them, as by pd.get_dummies")


def checked_weights(weights: Any, n: int) -> Array:
    if weights is None or np.isscalar(weights):
        weights = np.full(n, 1.0 if weights is None else weights)
    checked: Array = check_array(
        weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if checked.shape != (n,):
        raise ValueError(f"sample_weight must have the shape {(n,)}, not {checked.shape}")
    if checked.min() < 0:
        raise ValueError("sample_weight must not be negative")
    return checked


@dataclass(frozen=True)
class Rows:
    """Rows of zero weight are left out, and copies of a row are merged into one.

    A copy is no new evidence: it would vouch for its original against every test. But where equal
    features come with different labels, or one row is a large part of all, the data are discrete,
    and equal rows are replicates.
    """

    seen: NDArray[np.intp]
    places: NDArray[np.intp]  # of each of the user's rows among those, or −1
    weights: Array

    @classmethod
    def of(cls, X: Any, y: Array, weights: Array) -> Self:
        (present,) = np.nonzero(weights)
        if not len(present):
            raise ValueError("every label is masked or has a sample weight of zero")
        originals = present
        if len(np.unique(y[present])) < len(present):
            firsts: dict[bytes, Any] = {}
            keys = _keys(X[present])
            equals = np.array([firsts.setdefault(k, i) for k, i in zip(keys, present, strict=True)])
            is_common = np.bincount(equals).max() > control.MOST_OUTLIERS * len(present)
            if np.array_equal(y[equals], y[present]) and not is_common:
                originals = equals
        places = np.full(len(y), -1)
        seen, places[present] = np.unique(originals, return_inverse=True)
        sums = np.bincount(places[present], weights[present] / weights.max())
        return cls(seen, places, sums.astype(float))

    def take(self, values: Any) -> Any:
        return values if len(self.seen) == len(self.places) else values[self.seen]

    def spread(self, values: Array | Mask, absent: float) -> Any:
        """Give each of the user's rows its value."""
        return np.where(self.places >= 0, values[self.places], absent)


def _keys(X: Any) -> list[bytes]:
    if isinstance(X, np.ndarray):
        return [row.tobytes() for row in X + 0.0]
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    ends = X.indptr[1:-1]
    pairs = zip(np.split(X.indices, ends), np.split(X.data, ends), strict=True)
    return [columns.tobytes() + values.tobytes() for columns, values in pairs]
