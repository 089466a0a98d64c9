"""Regression on vectors and on matrices."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_scalar, validate_data

from solvers.estimators._features import standardise
from solvers.estimators._sample import Sample
from solvers.estimators._structures import LowRank, Sparse, Structure
from solvers.estimators._tuning import Tuned, tune
from solvers.estimators._types import Array

MAX_ITER = 20_000


class SelfTuning(BaseEstimator):  # type: ignore[misc]
    """The parameters and attributes that all four estimators share."""

    def __init__(
        self,
        *,
        alpha: float | None = None,
        refit: bool = True,
        cv: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.alpha = alpha
        self.refit = refit
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _tune(self, X: Any, y: Array, structures: list[Structure]) -> Tuned:
        for name in ("refit", "fit_intercept"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}")
        if self.alpha is not None:
            if not (isinstance(self.alpha, Real) and 0 <= self.alpha < np.inf):
                raise ValueError(f"alpha must be None or a number from 0 up, not {self.alpha!r}")
            if self.cv is not None:
                raise ValueError("cv chooses alpha, so give only one of them")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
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

    def _regress(self, X: Any, y: Any, structures: list[Structure]) -> Array:
        """Fit checked data. Return the parts of `coef_`."""
        X, offsets, factors = standardise(X, bool(self.fit_intercept), jointly=X.ndim == 3)
        tuned = self._tune(X, np.asarray(y, dtype=np.float64), structures)
        # A constant entry of a matrix keeps its coefficient, lest the rank rise.
        parts: Array = tuned.parts * (factors.max() if X.ndim == 3 else factors)
        self.coef_ = parts.sum(axis=0)
        self.intercept_ = tuned.intercept - float(np.vdot(offsets, self.coef_))
        return parts


class SortedHuberRegressor(RegressorMixin, SelfTuning):  # type: ignore[misc]
    """Sparse linear regression that withstands gross errors in y, with nothing to tune.

    Parameters
    ----------
    penalty : "slope" or "l1"
    alpha : float, optional
        The penalty level, as a multiple of the theory's at the estimated noise scale. By default
        it is chosen by approximate leave-one-out error.
    refit : bool
        Set gross errors aside, and undo the shrinkage where that predicts better. With False, the
        result is a penalised sorted-Huber optimum on all labels.
    cv : int, splitter or iterable of splits, optional
        Choose the level by robust cross-validation instead.
    fit_intercept : bool
    tol, max_iter
        For each call of `solvers.solve`.

    Attributes
    ----------
    coef_, intercept_
    outliers_, outlier_mask_
        The estimated gross error of each label (zero for a clean one), and where it is not zero.
    scale_
        The estimated standard deviation of the noise.
    alpha_, refitted_, path_, n_iter_
        The chosen level, whether its refit was chosen, the fits compared, and solver iterations.
    """

    def __init__(
        self,
        penalty: str = "slope",
        *,
        alpha: float | None = None,
        refit: bool = True,
        cv: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = MAX_ITER,
    ) -> None:
        self.penalty = penalty
        super().__init__(
            alpha=alpha, refit=refit, cv=cv, fit_intercept=fit_intercept, tol=tol, max_iter=max_iter
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Fit X of shape (n, p), dense or SciPy sparse."""
        if self.penalty not in ("slope", "l1"):
            raise ValueError(f"penalty must be 'slope' or 'l1', not {self.penalty!r}")
        X, y = validate_data(self, X, y, accept_sparse=("csc", "csr"), dtype=np.float64)
        self._regress(X, _labels(y), [Sparse(self.penalty == "slope")])
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse=("csc", "csr"), dtype=np.float64, reset=False)
        labels: Array = X @ self.coef_ + self.intercept_
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class MatrixRegressor(RegressorMixin, SelfTuning):  # type: ignore[misc]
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
        labels: Array = X @ self.coef_.ravel() + self.intercept_
        return labels

    def _regress_on_matrices(self, X: Any, y: Any, structures: list[Structure]) -> Array:
        X, shape = _flattened(X, self.shape)
        X, y = validate_data(self, X, y, dtype=np.float64)
        if shape is None:
            raise ValueError("X must have the shape (n, d1, d2); if it is flat, set shape=(d1, d2)")
        try:
            d1, d2 = shape
            X = X.reshape(len(X), d1, d2)
        except (TypeError, ValueError):
            raise ValueError(f"shape={shape!r} does not fit {X.shape[1]} features") from None
        return self._regress(X, _labels(y), structures)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = self.shape is not None
        return tags


class TraceRegressor(MatrixRegressor):
    """Regression on matrices, y_i ≈ ⟨X_i, B⟩ with B of low rank, despite gross errors in y.

    X has the shape (n, d1, d2), or (n, d1·d2) with `shape=(d1, d2)`. `coef_` and `low_rank_` are
    both B. The other parameters and attributes are those of `SortedHuberRegressor`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        (self.low_rank_,) = self._regress_on_matrices(X, y, [LowRank()])
        return self


def _labels(y: Any) -> Array:
    labels: Array = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return labels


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
