"""Metrics of the error in the parameter and in predictions."""

import math
from typing import Any

import numpy as np

from sim.declare import Array, Data, Parameter, measure


@measure("lower")
def squared_error(estimate: Parameter, data: Data) -> float:
    """The squared distance from the truth, summed over both parts of a decomposition."""
    truth = data.truth
    if truth.sparse is None:
        return _distance(estimate.coef, truth.coef)
    return _distance(estimate.low_rank, truth.low_rank) + _distance(estimate.sparse, truth.sparse)


@measure("lower")
def squared_error_low_rank(estimate: Parameter, data: Data) -> float | None:
    """The squared error in a decomposition's low-rank part B."""
    truth = data.truth.low_rank
    return None if truth is None else _distance(estimate.low_rank, truth)


@measure("lower")
def squared_error_sparse(estimate: Parameter, data: Data) -> float | None:
    """The squared error in a decomposition's sparse part Γ."""
    truth = data.truth.sparse
    return None if truth is None else _distance(estimate.sparse, truth)


@measure("lower")
def squared_error_scaled(estimate: Parameter, data: Data) -> float | None:
    """The squared error over the noise's mean square, which compares noise levels."""
    noise = _distance(data.y_clean, data.mean) / data.mean.size
    return squared_error(estimate, data) / noise if noise else None


@measure("lower")
def relative_error(estimate: Parameter, data: Data) -> float | None:
    """The error over that of estimating zero, neither squared."""
    nothing = np.zeros_like(data.truth.coef)
    size = squared_error(Parameter(nothing, nothing, nothing), data)
    return math.sqrt(squared_error(estimate, data) / size) if size else None


@measure("lower")
def prediction_error(estimate: Parameter, data: Data) -> float:
    """The mean squared difference between the fitted and the noiseless labels, on the clean
    design and with any intercept."""
    return _distance(estimate.predict(data.X_clean), data.mean) / data.mean.size


@measure("lower")
def test_error(estimate: Parameter, X_test: Any, y_test: Array) -> float:
    """The mean squared residual on fresh, uncontaminated rows."""
    return _distance(estimate.predict(X_test), y_test) / y_test.size


@measure("lower")
def root_test_error(estimate: Parameter, X_test: Any, y_test: Array) -> float:
    """The root mean squared residual on fresh, uncontaminated rows."""
    return math.sqrt(test_error(estimate, X_test, y_test))


@measure("lower")
def model_error(estimate: Parameter, X_test: Any, mean_test: Array) -> float:
    """The test error without the noise: the mean squared error of predictions on fresh rows."""
    return test_error(estimate, X_test, mean_test)


def _distance(estimate: Array | None, truth: Array | None) -> float:
    assert estimate is not None and truth is not None
    difference = estimate - truth
    return float(np.vdot(difference, difference))
