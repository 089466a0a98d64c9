"""What the matrix estimators share, and regression on matrices."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from solvers.estimators._base import MAX_ITER, SelfTuning, labels
from solvers.estimators._features import standardise
from solvers.estimators._types import Array
from solvers.estimators.matrix.sample import Sample
from solvers.estimators.matrix.structures import LowRank, Structure
from solvers.estimators.matrix.tuning import Tuned, tune


class MatrixEstimator(SelfTuning):
    """The attributes that the matrix estimators share."""

    def _tune(self, X: Any, y: Array, structures: list[Structure]) -> Tuned:
        self._check_parameters()
        tuned = tune(
            Sample(X, y, bool(self.fit_intercept)),
            structures,
            alpha=self.alpha,
            refit=self.refit,
            cv=self.cv,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        self.scale_ = 0.0 if tuned.is_exact else tuned.scale
        self.alpha_, self.refitted_ = tuned.alpha, tuned.is_refit
        self.n_iter_, self.path_ = tuned.n_iter, tuned.path
        self.outliers_, self.outlier_mask_ = tuned.outliers, tuned.outliers != 0
        return tuned


class MatrixRegressor(RegressorMixin, MatrixEstimator):  # type: ignore[misc]
    """A regressor whose samples are matrices, stacked or flattened."""

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        alpha: float | None = None,
        refit: bool = True,
        cv: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.shape = shape
        super().__init__(
            alpha=alpha, refit=refit, cv=cv, fit_intercept=fit_intercept, tol=tol, max_iter=max_iter
        )

    def predict(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        X = validate_data(self, _flattened(X, self.coef_.shape)[0], dtype=np.float64, reset=False)
        fitted: Array = X @ self.coef_.ravel() + self.intercept_
        return fitted

    def _regress_on_matrices(self, X: Any, y: Any, structures: list[Structure]) -> Array:
        if np.ma.is_masked(X) or np.ma.is_masked(y):
            raise ValueError("X or y has masked entries; leave those samples out")
        X, shape = _flattened(X, self.shape)
        X, y = validate_data(self, X, y, dtype=np.float64)
        if shape is None:
            raise ValueError("X must have the shape (n, d1, d2); if it is flat, set shape=(d1, d2)")
        try:
            d1, d2 = shape
            X = X.reshape(len(X), d1, d2)
        except (TypeError, ValueError):
            raise ValueError(f"shape={shape!r} does not fit {X.shape[1]} features") from None
        X, offsets, factors = standardise(X, bool(self.fit_intercept), jointly=True)
        tuned = self._tune(X, labels(y), structures)
        # A constant entry of a matrix keeps its coefficient, lest the rank rise.
        parts: Array = tuned.parts * factors.max()
        self.coef_ = parts.sum(axis=0)
        self.intercept_ = tuned.intercept - float(np.vdot(offsets, self.coef_))
        return parts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = self.shape is not None
        return tags


class TraceRegressor(MatrixRegressor):
    """Regression on matrices, y_i ≈ ⟨X_i, B⟩ with B of low rank, despite gross errors in y.

    X has the shape (n, d1, d2), or (n, d1·d2) with `shape=(d1, d2)`. `coef_` and `low_rank_` are
    both B. docs/your-data.md lists the other parameters and attributes.
    """

    def fit(self, X: Any, y: Any) -> Self:
        (self.low_rank_,) = self._regress_on_matrices(X, y, [LowRank()])
        return self


def _flattened(X: Any, shape: tuple[int, ...] | None) -> tuple[Any, tuple[int, ...] | None]:
    """Return one row a sample, and the shape of a sample where it is known."""
    if not hasattr(X, "ndim"):
        X = np.asarray(X)
    if X.ndim != 3:
        return X, shape
    X = np.asarray(X)
    if shape is not None and not np.array_equal(shape, X.shape[1:]):
        raise ValueError(f"X holds matrices of shape {X.shape[1:]}, not {shape}")
    return X.reshape(len(X), X.shape[1] * X.shape[2]), X.shape[1:]
