"""Estimators of one matrix: robust PCA, decomposition and completion."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from solvers import Entries
from solvers.estimators._types import Array
from solvers.estimators.matrix import tables
from solvers.estimators.matrix.base import MatrixEstimator, MatrixRegressor
from solvers.estimators.matrix.columns import RowModel, column_units
from solvers.estimators.matrix.factors import like
from solvers.estimators.matrix.structures import LowRank, Sparse, Structure

MOST_DENSE = 10**8  # entries of a sparse matrix that may be made dense
SAME_ROW = 1e-6  # the relative difference up to which a row is one that `fit` saw


class OneMatrix(MatrixEstimator):
    """The low-rank fit of one partly observed matrix, and of further rows."""

    @cached_property
    def low_rank_(self) -> Array:
        """The fit of a sparse matrix is formed only when it is read."""
        return np.asarray(self._left @ self._right)

    def _fit_one(self, X: Any) -> None:
        self._check_parameters()
        cells, (n, d) = _cells(X), X.shape
        if not cells.nnz:
            raise ValueError("X has no observed entry")
        is_default = self.alpha is None and self.cv is None and self.refit and self.fit_intercept
        self._columns = np.bincount(cells.indices, minlength=d) > 0
        self.__dict__.pop("low_rank_", None)
        self._model: tables.Table | RowModel
        self._right: Any
        if is_default and (tables.is_table(n, d) or tables.is_thin(n, d, cells.nnz)):
            self._model, self._left, errors = self._fit_factors(cells[:, self._columns])
            right = self._model.right
            self._right = np.repeat(right.mean(axis=1, keepdims=True), d, axis=1)
            self._right[:, self._columns] = right
        else:
            self._seen = matrix = _dense(X).copy()
            if is_default and _is_transposed_table(matrix):
                table, scores, errors = self._fit_factors(_cells(matrix.T))
                self._left = (scores @ table.right).T
                errors = like(_cells(matrix.T), errors).T.tocsr().data
                noise = np.full(d, np.median(np.sqrt(table.factors.noise) * table.units))
            else:
                self._left, noise = _fit_matrix(self, matrix)
                errors = self.outliers_[~np.isnan(matrix)]
            self._model, self._right = RowModel.of(self._left, noise), sparse.eye_array(d)
        outliers = like(cells.copy(), errors)
        outliers.eliminate_zeros()
        self.outliers_: Any = outliers if sparse.issparse(X) else outliers.toarray()
        self.outlier_mask_ = self.outliers_ != 0
        _, values, right = np.linalg.svd(np.linalg.qr(self._left, "r") @ self._right, False)
        self.rank_ = int(np.count_nonzero(values > 1e-9 * values[0]))
        self.components_ = right[: self.rank_]
        if not sparse.issparse(X):
            self.low_rank_ = self._left @ self._right

    def _fit_factors(self, cells: Any) -> tuple[tables.Table, Array, Array]:
        table, scores, errors, self.n_iter_ = tables.fit(cells)
        self.scale_, self.alpha_, self.refitted_ = table.scale, 0.0, True
        self.path_ = {"alpha": np.zeros(0), "refit": np.zeros(0, bool), "error": np.zeros(0)}
        return table, scores, errors

    def _fitted_rows(self, X: Array) -> Array:
        if isinstance(self._model, tables.Table):
            return np.asarray(self._model.infer(_cells(X[:, self._columns])) @ self._right)
        keys = (np.arcsinh(np.nan_to_num(each) / self._model.noise) for each in (X, self._seen))
        places = pairwise_distances_argmin(*keys)
        is_new = ~np.isclose(X, self._seen[places], SAME_ROW, 0, equal_nan=True).all(axis=1)
        fitted: Array = self._left[places]
        if is_new.any():
            fitted[is_new] = self._model.fill(X[is_new])
        return fitted


class MatrixDecomposition(OneMatrix, MatrixRegressor):
    """A matrix as the sum of `low_rank_` and `sparse_`.

    `fit(X, y)` regresses on matrices as `TraceRegressor` does, and `coef_` is that sum.
    `fit(M)` is robust PCA of one matrix, which may hold NaNs: `sparse_` is then its gross errors,
    the same as `outliers_`. The other parameters and attributes are those of `TraceRegressor`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        for name in ("coef_", "intercept_", "rank_", "components_"):  # of the other kind of fit
            self.__dict__.pop(name, None)
        if y is None and self.shape is None:
            if np.ndim(X) == 3:
                raise ValueError("a stack of matrices needs labels y; robust PCA takes one matrix")
            self._fit_one(_checked(self, X, reset=True, accept_sparse=False))
            self.sparse_ = self.outliers_.copy()
        else:
            structures: list[Structure] = [LowRank(), Sparse()]
            self.low_rank_, self.sparse_ = self._regress_on_matrices(X, y, structures)
        return self

    def predict(self, X: Any) -> Array:
        if hasattr(self, "components_"):
            raise ValueError("robust PCA has no labels to predict; read low_rank_ and sparse_")
        return super().predict(X)

    @available_if(lambda self: self.shape is None)  # type: ignore[untyped-decorator]
    def transform(self, X: Any) -> Array:
        """Return the low-rank part of any rows, after robust PCA."""
        check_is_fitted(self, "components_")
        return self._fitted_rows(_checked(self, X, reset=False, accept_sparse=False))


class MatrixCompleter(OneToOneFeatureMixin, TransformerMixin, OneMatrix):  # type: ignore[misc]
    """Fill the NaNs of a matrix from a low-rank fit that withstands gross errors in its entries.

    `transform` leaves observed entries as they are, like any imputer. `low_rank_` is the fit
    itself, with noise and gross errors removed too, and `outliers_` has the matrix's shape. The
    other parameters and attributes are those of `TraceRegressor`.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a matrix with NaNs, or a SciPy sparse one whose stored entries are the observed."""
        self._fit_one(_checked(self, X, reset=True))
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self, "components_")
        X = _dense(_checked(self, X, reset=False))
        filled, rows = np.array(X), np.isnan(X).any(axis=1)
        if rows.any():
            filled[rows] = np.where(np.isnan(X[rows]), self._fitted_rows(X[rows]), X[rows])
        return filled

    def predict(self, rows: Any, cols: Any = None) -> Array:
        """Return the fitted values at these places, without forming the matrix.

        Without `cols`, `rows` is a matrix, and the result is the low-rank part of its rows.
        """
        check_is_fitted(self, "components_")
        if cols is None:
            return self._fitted_rows(_dense(_checked(self, rows, reset=False)))
        rows, cols = np.broadcast_arrays(rows, cols)
        for name, places, size in (
            ("rows", rows, len(self._left)),
            ("cols", cols, len(self._columns)),
        ):
            if places.size and (
                places.dtype.kind not in "iu" or not 0 <= places.min() <= places.max() < size
            ):
                raise ValueError(f"{name} must be whole numbers from 0 to {size - 1}")
        rows, cols = rows.astype(np.intp), cols.astype(np.intp)
        if isinstance(self._model, RowModel):
            return np.asarray(self._left[rows, cols])
        return np.asarray(np.vecdot(self._left[rows], self._right.T[cols]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _checked(estimator: MatrixEstimator, X: Any, reset: bool, accept_sparse: bool = True) -> Any:
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    formats = accept_sparse and ("csr", "csc", "coo")
    options = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "accept_sparse": formats}
    return validate_data(estimator, X, reset=reset, **options)


def _is_transposed_table(matrix: Array) -> bool:
    """Whether the matrix is wide, without an empty row or column, and its columns share a unit."""
    seen, (n, d) = ~np.isnan(matrix), matrix.shape
    if not (tables.is_table(d, n) and seen.any(axis=0).all() and seen.any(axis=1).all()):
        return False
    return bool(np.all(column_units(matrix)[1] == 1))


def _cells(X: Any) -> Any:
    """Return the observed entries as a CSR matrix, zeros included."""
    if isinstance(X, np.ndarray):
        return sparse.csr_array((X[~np.isnan(X)], np.nonzero(~np.isnan(X))), X.shape)
    X = X.tocoo()
    seen = ~np.isnan(X.data)
    cells = sparse.csr_array((X.data[seen], (X.row[seen], X.col[seen])), X.shape)
    if cells.nnz < np.count_nonzero(seen):
        raise ValueError("X stores an entry more than once; average its values first")
    return cells


def _dense(X: Any) -> Array:
    if isinstance(X, np.ndarray):
        return X
    if X.shape[0] * X.shape[1] > MOST_DENSE:
        raise ValueError(
            "X is too large to make dense; fit it with the default parameters, and call predict"
        )
    cells, matrix = _cells(X).tocoo(), np.full(X.shape, np.nan)
    matrix[cells.row, cells.col] = cells.data
    return matrix


def _fit_matrix(estimator: MatrixEstimator, matrix: Array) -> tuple[Array, Array]:
    """Set the shared attributes. Return the low-rank fit, and the noise scale of each column."""
    observed = ~np.isnan(matrix)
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
