"""Weights, masks, groups and splits."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold

from solvers.estimators import SortedHuberRegressor, TraceRegressor

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
NOISE = RNG.uniform(-1, 1, 120)
Y = 5 + X @ [3, -2, 1, 2] + NOISE
WEIGHTS = RNG.uniform(0.2, 5, 120)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_give_weighted_least_squares_without_the_outliers(form):
    y = Y + 50 * (np.arange(120) < 10)
    fit = SortedHuberRegressor(alpha=0).fit(form(X), y, sample_weight=1e9 * WEIGHTS)
    expected = LinearRegression().fit(X[10:], y[10:], WEIGHTS[10:])
    np.testing.assert_allclose(fit.predict(X), expected.predict(X), atol=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_reach_the_penalised_fit(form):
    options = {"alpha": 0, "tau": 1e3, "refit": False, "tol": 1e-12}
    fit = SortedHuberRegressor(**options).fit(form(X), Y, sample_weight=WEIGHTS)
    expected = LinearRegression().fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(fit.predict(X), expected.predict(X), atol=1e-4)


def test_masked_labels_and_zero_weights_leave_their_rows_out():
    absent = np.arange(120) < 70
    expected = SortedHuberRegressor().fit(X[70:], Y[70:])
    masked = SortedHuberRegressor().fit(X, np.ma.masked_invalid(np.where(absent, np.nan, Y)))
    weighted = SortedHuberRegressor().fit(X, np.where(absent, -999, Y), sample_weight=~absent)
    for fit in (masked, weighted):
        np.testing.assert_allclose(fit.coef_, expected.coef_)
        np.testing.assert_array_equal(np.isnan(fit.standardised_residuals_), absent)
        assert not fit.outlier_mask_.any()


def test_copies_of_a_row_do_not_vouch_for_it():
    y = Y + 50 * (np.arange(120) == 0)
    rows = np.r_[np.arange(120), np.zeros(50, int)]
    fit = SortedHuberRegressor().fit(X[rows], y[rows])
    np.testing.assert_array_equal(fit.outlier_mask_, rows == 0)


def test_equal_rows_of_discrete_data_are_replicates():
    x = RNG.integers(0, 2, (400, 1))
    y = RNG.integers(0, 3, 400) + x[:, 0]
    error = SortedHuberRegressor().fit(x, y).summary(x, y).se[0]
    assert error == pytest.approx(np.sqrt(2 / 3 * 4 / 400), rel=0.1)


def test_labels_that_dummies_determine_are_fitted_exactly():
    X = np.repeat([[0, 0], [1, 0], [0, 1]], [45, 3, 2], axis=0)
    fit = SortedHuberRegressor().fit(X, X @ [100, 50])
    np.testing.assert_allclose(fit.coef_, [100, 50])
    assert not fit.outlier_mask_.any()


def test_groups_reach_the_splitter():
    groups = np.arange(120) // 10
    expected = SortedHuberRegressor(cv=list(GroupKFold(3).split(X, Y, groups))).fit(X, Y)
    for cv in (3, GroupKFold(3)):
        fit = SortedHuberRegressor(cv=cv).fit(X, Y, groups=groups)
        np.testing.assert_array_equal(fit.path_["error"], expected.path_["error"])


@pytest.mark.parametrize("estimator", [SortedHuberRegressor(), TraceRegressor((4, 1))])
def test_only_a_splits_test_rows_are_scored(estimator):
    quiet = np.arange(120) >= 80
    y = Y - 0.9 * NOISE * quiet
    errors = [
        estimator.set_params(cv=[(np.arange(50), test)]).fit(X, y).path_["error"].min()
        for test in (np.arange(50, 80), np.arange(80, 120))
    ]
    assert errors[0] == pytest.approx(NOISE[50:80].std(), rel=0.25)
    assert errors[1] < errors[0] / 2
