"""Fits an estimator in scikit-learn's style, and reads its attributes as a method's results."""

import copy
from typing import Any

import numpy as np

from sim.estimate import Array

BLOCK = 256  # features probed at once


def configured(target: Any, options: dict[str, Any]) -> Any:
    if isinstance(target, type):
        return target(**options)
    estimator = copy.deepcopy(target)
    return estimator.set_params(**options) if options else estimator


def results_of(estimator: Any, X: Any) -> dict[str, Any]:
    outer = inner = estimator
    is_transformed = False
    while not hasattr(inner, "coef_"):
        if hasattr(inner, "steps"):
            inner, is_transformed = inner.steps[-1][1], True
        elif names := [n for n in ("best_estimator_", "estimator_") if hasattr(inner, n)]:
            outer, inner = inner, getattr(inner, names[0])  # searches, and RANSAC
        else:
            break
    found = {"outliers": getattr(inner, "outliers_", None)}
    if hasattr(outer, "inlier_mask_"):
        found["outliers"] = ~outer.inlier_mask_
    if getattr(inner, "sparse_", None) is not None and not is_transformed:
        found |= {"low_rank": inner.low_rank_, "sparse": inner.sparse_}
    if is_transformed or not hasattr(inner, "coef_"):
        return found | _probed(estimator, X)
    intercept = getattr(inner, "intercept_", 0.0)
    if hasattr(inner, "x_weights_"):  # partial least squares counts it from the features' means
        intercept = inner.predict(np.zeros((1, X.shape[1])))
    return found | {"coef": inner.coef_, "intercept": intercept}


def _probed(estimator: Any, X: Any) -> dict[str, Any]:
    """The coefficients in the units of X, whatever the steps of a pipeline did to them."""
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{type(estimator).__name__} has no `coef_`")
    is_sparse, size = hasattr(X, "tocsr"), X.shape[1]

    def predict(rows: Array) -> Array:
        return np.ravel(estimator.predict(type(X.tocsr())(rows) if is_sparse else rows))

    steps = abs(X).max(axis=0)
    steps = np.ravel(steps.toarray() if is_sparse else steps)
    steps = np.where(steps > 0, steps, 1.0)
    intercept = predict(np.zeros((1, size)))[0]
    blocks = (np.eye(min(BLOCK, size - first), size, first) for first in range(0, size, BLOCK))
    changes = np.concatenate([predict(block * steps) for block in blocks]) - intercept
    changes[np.abs(changes) < 1e-14 * abs(intercept)] = 0.0  # rounding, where the model has a zero
    coef, fitted = changes / steps, np.ravel(estimator.predict(X))
    if np.abs(X @ coef + intercept - fitted).max() > 1e-6 * np.abs(fitted).max():
        raise ValueError(f"this {type(estimator).__name__} is not linear in X: it has no `coef`")
    return {"coef": coef, "intercept": intercept}
