"""Estimators of one matrix: robust PCA, decomposition and completion."""

import hashlib
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from solvers import Entries
from solvers.estimators._types import Array
from solvers.estimators.matrix.base import MatrixEstimator, MatrixRegressor
from solvers.estimators.matrix.columns import RowModel, column_units
from solvers.estimators.matrix.structures import LowRank, Sparse, Structure


class MatrixDecomposition(MatrixRegressor):
    """A matrix as the sum of `low_rank_` and `sparse_`.

    `fit(X, y)` regresses on matrices as `TraceRegressor` does, and `coef_` is that sum.
    `fit(M)` is robust PCA of one matrix, which may hold NaNs: `sparse_` is then its gross errors,
    the same as `outliers_`. The other parameters and attributes are those of `TraceRegressor`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        if y is None and self.shape is None:
            if np.ndim(X) == 3:
                raise ValueError("a stack of matrices needs labels y; robust PCA takes one matrix")
            self.low_rank_, _ = _fit_matrix(self, _checked(self, X, reset=True))
            self.sparse_ = self.outliers_.copy()
            for name in ("coef_", "intercept_"):  # of an earlier regression
                self.__dict__.pop(name, None)
        else:
            structures: list[Structure] = [LowRank(), Sparse()]
            self.low_rank_, self.sparse_ = self._regress_on_matrices(X, y, structures)
        return self

    def predict(self, X: Any) -> Array:
        if hasattr(self, "sparse_") and not hasattr(self, "coef_"):
            raise ValueError("robust PCA has no labels to predict; read low_rank_ and sparse_")
        return super().predict(X)


class MatrixCompleter(OneToOneFeatureMixin, TransformerMixin, MatrixEstimator):  # type: ignore[misc]
    """Fill the NaNs of a matrix from a low-rank fit that withstands gross errors in its entries.

    `transform` leaves observed entries as they are, like any imputer. `low_rank_` is the fit
    itself, with noise and gross errors removed too, and `outliers_` has the matrix's shape. The
    other parameters and attributes are those of `TraceRegressor`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = _checked(self, X, reset=True)
        self.low_rank_, noise = _fit_matrix(self, X)
        self._row_model = RowModel.of(self.low_rank_, noise)
        self._row_places = {_digest(row): place for place, row in enumerate(X)}
        return self

    def transform(self, X: Any) -> Array:
        """Fill rows that `fit` saw from `low_rank_`, and others from a robust fit to its span."""
        check_is_fitted(self, "low_rank_")
        X = _checked(self, X, reset=False)
        missing = np.isnan(X)
        places = np.array([self._row_places.get(_digest(row), -1) for row in X])
        fitted = self.low_rank_[places]
        new = (places < 0) & missing.any(axis=1)
        if new.any():
            fitted[new] = self._row_model.fill(X[new])
        filled: Array = np.where(missing, fitted, X)
        return filled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _checked(estimator: MatrixEstimator, X: Any, reset: bool) -> Array:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    matrix: Array = validate_data(
        estimator, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=reset
    )
    return matrix


def _digest(row: Array) -> bytes:
    # Neither NaN nor zero has just one bit pattern.
    return hashlib.sha256(np.where(np.isnan(row), np.inf, row + 0.0).tobytes()).digest()


def _fit_matrix(estimator: MatrixEstimator, matrix: Array) -> tuple[Array, Array]:
    """Set the shared attributes. Return the low-rank fit, and the noise scale of each column."""
    observed = ~np.isnan(matrix)
    if not observed.any():
        raise ValueError("X has no observed entry")
    has_row, has_column = observed.any(axis=1), observed.any(axis=0)
    seen = np.ix_(has_row, has_column)
    core = matrix[seen]
    centres, spreads = column_units(core) if estimator.fit_intercept else (0.0, np.ones(1))
    core = (core - centres) / spreads
    rows, cols = np.nonzero(observed[seen])
    tuned = estimator._tune(Entries(rows, cols, core.shape), core[rows, cols], [LowRank()])

    fitted, outliers = np.empty(matrix.shape), np.zeros(matrix.shape)
    fitted[seen] = centres + spreads * _absorb(tuned.parts[0], tuned.intercept, tuned.scale)
    fitted[np.ix_(~has_row, has_column)] = fitted[seen].mean(axis=0)
    fitted[:, ~has_column] = fitted[:, has_column].mean(axis=1, keepdims=True)
    outliers[observed] = tuned.outliers
    estimator.outlier_mask_ = outliers != 0
    estimator.outliers_ = np.where(estimator.outlier_mask_, matrix - fitted, 0.0)
    noise = np.full(matrix.shape[1], tuned.scale * spreads.max())
    noise[has_column] = tuned.scale * spreads
    estimator.scale_ *= float(np.median(spreads))
    return fitted, noise


def _absorb(low_rank: Array, intercept: float, scale: float) -> Array:
    """Add the intercept, without raising the rank unless that stands out from the noise."""
    left, values, right = np.linalg.svd(low_rank + intercept, full_matrices=False)
    rank = int(np.count_nonzero(values > 1e-9 * values[0]))
    is_faint = values[rank - 1] < scale * np.sqrt(max(low_rank.shape))
    if is_faint and rank > np.linalg.matrix_rank(low_rank, rtol=1e-9) > 0:
        result: Array = left[:, : rank - 1] * values[: rank - 1] @ right[: rank - 1]
        return result
    return low_rank + intercept
