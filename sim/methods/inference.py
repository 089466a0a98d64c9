"""Methods that give every coefficient an interval and a p-value.

They take a matrix's entries as features, and make no use of its rank. Of a decomposition, they
estimate the whole as its sparse part.
"""

from math import log, sqrt
from typing import Any

import numpy as np

from sim.declare import Array, Sizes


def debiased(
    X: Any, y: Array, sizes: Sizes | None = None, fit_intercept: bool = False
) -> dict[str, Any]:
    """SortedHuberRegressor's summary: a debiasing step on the labels that it keeps, with sandwich
    standard errors. It is not told σ."""
    from solvers.estimators import SortedHuberRegressor

    X, y = _flattened(X, y)
    model = SortedHuberRegressor(fit_intercept=fit_intercept).fit(X, y)
    table = model.summary(X, y).rename(columns={"p_value": "p_values"})
    results: dict[str, Any] = {str(name): table[name].to_numpy() for name in table}
    results["coef"] = np.where(np.isnan(results["coef"]), model.coef_, results["coef"])
    results |= {"intercept": model.intercept_, "outliers": model.outliers_}
    return _with_parts(results, sizes)


def debiased_lasso(X: Any, y: Array, sizes: Sizes | None = None) -> dict[str, Any]:
    """The desparsified lasso of Zhang and Zhang (2014), on all labels. Least squares on the support
    of a square-root lasso gives σ and the first estimate, and nodewise square-root lassos at
    √(log p / N) give the scores."""
    from scipy import special

    from solvers import L1, LeastSquares, solve
    from solvers.estimators.regression.nodewise import nodewise_residuals

    X, y = _flattened(X, y)
    n, p = X.shape
    level, units = sqrt(log(p) / n), np.sqrt(np.mean(X * X, axis=0))
    support = solve(X / np.where(units, units, 1), y, LeastSquares(q=1), L1(level)).coef != 0
    coef = np.zeros(p)
    coef[support] = np.linalg.lstsq(X[:, support], y)[0]
    residuals, scores = y - X @ coef, nodewise_residuals(X, level)
    scores /= np.where(units, np.sum(scores * X, axis=0), np.nan)
    coef += np.nan_to_num(residuals @ scores)
    sigma = np.linalg.norm(residuals) / sqrt(max(n - int(support.sum()), 1))
    se = sigma * np.linalg.norm(scores, axis=0)
    p_values = 2 * special.ndtr(-np.abs(coef) / np.where(se, se, np.nan))
    return _with_parts({"coef": coef, "se": se, "p_values": p_values}, sizes)


def _flattened(X: Any, y: Array) -> tuple[Array, Array]:
    from solvers import as_design

    matrix = as_design(X).matrix()
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), y.ravel()


def _with_parts(results: dict[str, Any], sizes: Sizes | None) -> dict[str, Any]:
    parts = {"low_rank": 0 * results["coef"], "sparse": results["coef"]}
    return results | parts if sizes and sizes.decomposition else results
