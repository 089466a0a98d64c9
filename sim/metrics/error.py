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
        return _distance(estimate.compact, truth.compact)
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
    truth = data.truth
    parts = [truth.compact] if truth.sparse is None else [truth.low_rank, truth.sparse]
    size = sum(map(_square_sum, parts))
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


def _distance(estimate: Any, truth: Any) -> float:
    if isinstance(estimate, tuple) and isinstance(truth, tuple):
        (U, s, Vt), (true_U, true_s, true_Vt) = estimate, truth
        return _square_sum(
            (np.hstack([U, true_U]), np.append(s, -true_s), np.vstack([Vt, true_Vt]))
        )
    one, other = (each.dense() if hasattr(each, "dense") else each for each in (estimate, truth))
    return _square_sum(one - other)


def _square_sum(matrix: Any) -> float:
    if isinstance(matrix, tuple):
        matrix = core(*matrix)
    return float(np.vdot(matrix, matrix))


def core(U: Array, s: Array, Vt: Array) -> Array:
    """A small matrix with the singular values of U·diag(s)·Vt."""
    left, right = (np.asarray(np.linalg.qr(side, mode="r")) for side in (U, Vt.T))
    return np.asarray(left * s @ right.T)
