"""Each metric on an example small enough to work out."""

from dataclasses import replace

import numpy as np
import pytest

from sim import Data, Parameter, Sizes, metrics
from solvers import Identity

X = np.array([[1.0, 0, 0, 0], [0, 2, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]])
COEF = np.array([3.0, 4, 0, 0])
CLEAN = X @ COEF + 2
SIZES = Sizes(4, (4,), "dense", 1.0, False)
VECTOR = Data(X, np.add(CLEAN, [1e9, 9, 9, 0]), CLEAN, X @ COEF, Parameter(COEF), 4, SIZES)
ESTIMATE = Parameter(np.array([2.0, 1e-12, 1, 1]), outliers=np.array([1e9, 5, 1e-12, 0]))


def pair(low_rank, sparse):
    low_rank, sparse = np.array(low_rank, float), np.array(sparse, float)
    return Parameter(low_rank + sparse, low_rank, sparse)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("squared_error", 19),
        ("squared_error_scaled", 19 / 4),
        ("relative_error", 19**0.5 / 5),
        ("prediction_error", (1 + 64 + 4) / 4),
        ("support_precision", 1 / 3),
        ("support_recall", 1 / 2),
        ("false_positive_rate", 1),
        ("false_negative_rate", 1 / 2),
        ("false_discovery_rate", 2 / 3),
        ("estimated_sparsity", 3),
        ("bias", -3 / 4),
        ("outlier_precision", 1),
        ("outlier_recall", 2 / 3),
        ("squared_error_low_rank", None),
        ("squared_error_sparse", None),
    ],
)
def test_a_vector(name, value):
    assert getattr(metrics, name)(ESTIMATE, VECTOR) == pytest.approx(value)


def test_a_decomposition_is_judged_by_its_parts():
    truth = pair([[1, 1], [1, 1]], [[2, 0], [0, 0]])
    estimate = pair([[1, 1], [0, 0]], [[2, 0], [1, 1]])  # the right sum, wrongly split
    data = replace(VECTOR, X=Identity((2, 2)), mean=truth.coef, truth=truth)
    assert metrics.prediction_error(estimate, data) == 0
    assert metrics.squared_error_low_rank(estimate, data) == 2
    assert metrics.squared_error_sparse(replace(estimate, sparse=np.zeros((2, 2))), data) == 4
    assert metrics.squared_error(estimate, data) == 4
    assert metrics.relative_error(estimate, data) == pytest.approx(0.5**0.5)
    assert metrics.support_precision(estimate, data) == pytest.approx(1 / 3)
    assert metrics.support_recall(estimate, data) == 1
    assert metrics.estimated_rank(estimate) == 1


def test_rank_ignores_dust():
    assert metrics.estimated_rank(Parameter(np.diag([5, 0.01, 1e-9]))) == 2
    assert metrics.estimated_rank(Parameter(np.zeros((2, 2)))) == 0
    assert metrics.estimated_rank(ESTIMATE) is None


def test_a_share_of_nothing_is_left_out():
    zero = Parameter(np.zeros(4))
    assert metrics.support_precision(zero, VECTOR) is None
    assert metrics.support_recall(zero, VECTOR) == 0
    assert metrics.outlier_recall(zero, VECTOR) is None
    assert metrics.outlier_recall(ESTIMATE, replace(VECTOR, y=CLEAN)) is None
    assert metrics.relative_error(ESTIMATE, replace(VECTOR, truth=zero)) is None
    assert metrics.squared_error_scaled(ESTIMATE, replace(VECTOR, y_clean=VECTOR.mean)) is None


@pytest.mark.parametrize(
    ("among", "covered", "length", "rejected"),
    [
        ("all", 2 / 3, 2, 2 / 3),
        ("support", 1 / 2, 2, 1),
        (None, 1, 2, 0),
        (0, True, 3, True),
        (3, None, None, None),
    ],
)
def test_intervals_are_judged_where_there_are_any(among, covered, length, rejected):
    low, high = np.array([1.0, 1, -1, np.nan]), np.array([4.0, 2, 1, np.nan])
    found = (
        metrics.coverage(low, high, VECTOR, among),
        metrics.interval_length(low, high, VECTOR, among),
        metrics.rejection_rate(replace(ESTIMATE, low=low, high=high), VECTOR, among),
    )
    assert found == (covered, length, rejected)
    assert isinstance(found[0], bool) == (among == 0)
