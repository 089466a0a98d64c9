"""SortedHuberRegressor's defaults, against least squares that is told the support and outliers."""

import cvxpy as cp
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import sparse

from solvers.estimators import SortedHuberRegressor

pytestmark = pytest.mark.filterwarnings("error")


def problem(n, p, s, *, seed=0, signal=3.0, sigma=1.0, share=0.0, size=50.0):
    rng = np.random.default_rng([seed, n, p, s])
    X, coef = rng.normal(size=(n, p)), np.zeros(p)
    coef[:s] = signal * rng.choice([-1, 1], s)
    gross = np.arange(n) < round(share * n)
    return X, 2 + X @ coef + sigma * rng.normal(size=n) + size * gross, coef, gross


def squared_errors(X, y, coef, gross, **options):
    """Return the estimator's squared error and the oracle's, intercept included."""
    fit = SortedHuberRegressor(**options).fit(X, y)
    known = np.c_[X[:, coef != 0], np.ones(len(y))]
    oracle = np.linalg.lstsq(known[~gross], y[~gross])[0] - np.r_[coef[coef != 0], 2]
    return np.sum((fit.coef_ - coef) ** 2) + (fit.intercept_ - 2) ** 2, np.sum(oracle**2)


def error_ratio(*shape, seeds=6, options=None, **settings):
    draws = [problem(*shape, seed=seed, **settings) for seed in range(seeds)]
    ours, oracle = np.sum([squared_errors(*draw, **options or {}) for draw in draws], axis=0)
    return ours / oracle


@pytest.mark.parametrize("shape", [(600, 8, 8), (500, 60, 6), (240, 80, 80), (150, 600, 4)])
@pytest.mark.parametrize(("share", "size"), [(0, 0), (0.1, -100), (0.3, 1e9)])
def test_error_is_close_to_the_oracles(shape, share, size):
    assert error_ratio(*shape, share=share, size=size) < 2


@pytest.mark.parametrize("shape", [(25, 2, 2), (400, 10, 10)])
def test_clean_data_lose_little_efficiency(shape):
    assert error_ratio(*shape, seeds=30) < 1.15


def test_dense_signal_with_nearly_as_many_features_as_labels():
    assert error_ratio(110, 90, 90, seeds=3) < 1.5


@pytest.mark.parametrize(("n", "p", "size"), [(600, 5, 6), (60, 5, 10), (120, 40, 14)])
def test_moderate_one_sided_outliers_are_found(n, p, size):
    draws = [problem(n, p, 5, seed=seed, share=0.3, size=size) for seed in range(9)]
    ours, oracle = np.quantile([squared_errors(*draw) for draw in draws], 0.75, axis=0)
    assert ours < 2 * oracle


def test_weak_signals_are_shrunk_and_none_is_invented():
    X, y, coef, gross = problem(500, 100, 20, signal=0.12)
    ordinary = np.linalg.lstsq(np.c_[X, np.ones(500)], y)[0][:-1]
    assert squared_errors(X, y, coef, gross)[0] < 0.7 * np.sum((ordinary - coef) ** 2)
    assert squared_errors(*problem(200, 400, 0, share=0.2))[0] < 0.1


@pytest.mark.parametrize("shape", [(200, 10, 10), (120, 300, 4)])
def test_noiseless_data_are_recovered_exactly(shape):
    X, y, coef, gross = problem(*shape, sigma=0, share=0.15)
    fit = SortedHuberRegressor().fit(X, y)
    np.testing.assert_allclose(fit.coef_, coef, rtol=1e-8, atol=0)
    np.testing.assert_allclose(fit.outliers_, 50 * gross, rtol=1e-8, atol=0)
    assert fit.scale_ == 0


def test_outliers_scale_and_intercept():
    X, y, _, gross = problem(3000, 10, 5, sigma=0.02, share=0.3, size=7.0)
    fit = SortedHuberRegressor().fit(X, y)
    np.testing.assert_allclose(fit.outliers_[gross], 7, atol=0.1)
    np.testing.assert_array_equal(fit.outlier_mask_, fit.outliers_ != 0)
    assert fit.outlier_mask_[~gross].mean() < 0.01
    assert fit.scale_ == pytest.approx(0.02, rel=0.06)
    assert fit.intercept_ == pytest.approx(2, abs=0.002)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_units_and_offsets_change_nothing(form):
    X, y, _, _ = problem(200, 5, 3, share=0.2)
    units, offsets = np.array([1e-9, 1, 1e170, 1e3, 1]), np.array([0, 1e9, 0, -1e8, 0])
    moved = form(X * units + offsets)
    base = SortedHuberRegressor().fit(X, y)
    fit = SortedHuberRegressor().fit(moved, 1e-6 * y + 1e3)
    np.testing.assert_allclose(1e6 * fit.coef_ * units, base.coef_, atol=1e-5)
    np.testing.assert_allclose(1e6 * (fit.predict(moved) - 1e3), base.predict(X), atol=1e-4)


def test_duplicate_columns_share_and_constant_ones_get_nothing():
    X, y, _, _ = problem(200, 3, 3, share=0.1)
    a, b, c = SortedHuberRegressor().fit(X, y).coef_
    fit = SortedHuberRegressor().fit(np.c_[X, X[:, 0], np.full(200, 0.1), np.zeros(200)], y)
    np.testing.assert_allclose(fit.coef_[:4], [a / 2, b, c, a / 2], atol=0.04)  # half an error bar
    np.testing.assert_allclose(fit.coef_[3:], [fit.coef_[0], 0, 0], rtol=1e-4)


@pytest.mark.parametrize(("members", "effect"), [(3, 40), (8, 1e4)])
def test_a_rare_dummy_is_signal(members, effect):
    X, y, _, _ = problem(400, 4, 4, signal=30, share=0.2, size=1e6)
    dummy = np.arange(400) >= 400 - members
    fit = SortedHuberRegressor().fit(np.c_[dummy, X], y + effect * dummy)
    assert fit.coef_[0] == pytest.approx(effect, abs=2)


@pytest.mark.parametrize("size", [100, 1e9])
def test_wild_labels_do_not_take_over_a_small_sample(size):
    for seed in range(40):
        assert squared_errors(*problem(10, 1, 1, seed=seed, share=0.3, size=size))[0] < 20


def test_many_rare_features_in_a_sparse_matrix():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((400, 600)) < 0.015) * 1.0)
    coef = 20.0 * (np.arange(600) < 5)
    y = X @ coef + rng.normal(size=400) + 100 * (np.arange(400) < 20)
    fit = SortedHuberRegressor().fit(X, y)
    np.testing.assert_allclose(fit.coef_[:5], 20, atol=2)


def test_a_contrast_of_collinear_features_is_found():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, 300)
    X, coef = np.c_[x, x**2, x**3], np.array([6.5, -4.5, 1])
    fit = SortedHuberRegressor().fit(X, X @ coef + 0.005 * rng.normal(size=300))
    np.testing.assert_allclose(fit.coef_, coef, rtol=0.05)


@pytest.mark.parametrize("share", [0, 0.3])
def test_constant_labels(share):
    X, y, _, gross = problem(100, 5, 0, sigma=0, share=share, size=1e6)
    fit = SortedHuberRegressor().fit(X, y)
    np.testing.assert_allclose(fit.predict(X), 2, atol=1e-6)
    np.testing.assert_array_equal(fit.outlier_mask_, gross)


@pytest.mark.parametrize("tie", [lambda y: y > 4, lambda y: y > 7, lambda y: np.round(y / 14)])
def test_tied_labels_are_not_one_value_with_outliers(tie):
    X, y, _, _ = problem(400, 3, 3)
    y = tie(y).astype(float)
    ordinary = np.linalg.lstsq(np.c_[X, np.ones(400)], y)[0][:-1]
    np.testing.assert_allclose(SortedHuberRegressor().fit(X, y).coef_, ordinary, rtol=0.1)


def test_two_valued_noise_is_noise():
    X, y, _, _ = problem(400, 3, 3, sigma=0)
    fit = SortedHuberRegressor().fit(X, y + np.random.default_rng(0).choice([-1, 1], 400))
    assert not fit.outlier_mask_.any()
    assert fit.intercept_ == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_tiny_samples_predict_within_their_labels(n):
    X, y, _, _ = problem(n, 6, 0)
    fit = SortedHuberRegressor().fit(X, y)
    assert y.min() - 1e-9 <= fit.predict(X.mean(axis=0, keepdims=True))[0] <= y.max() + 1e-9


@pytest.mark.parametrize("options", [{"cv": 4}, {"penalty": "l1"}, {"alpha": 1.0}])
def test_other_ways_to_set_the_penalty(options):
    assert error_ratio(300, 60, 5, seeds=3, share=0.25, size=1e6, options=options) < 2


@pytest.mark.parametrize("levels", [{}, {"tau": 1.5, "scale": 2.0}])
def test_without_a_refit_the_result_is_a_sorted_huber_optimum(levels):
    X, y, _, _ = problem(40, 6, 3, share=0.1)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    fit = SortedHuberRegressor(alpha=0.8, refit=False, tol=1e-10, **levels).fit(X, y)
    coef, intercept, theta = cp.Variable(6), cp.Variable(), cp.Variable(40)
    theory = levels.get("scale", fit.scale_) / np.sqrt(40)
    tau, lam = levels.get("tau", 1) * theory, 0.8 * theory
    assert fit.levels_ == pytest.approx({"tau": tau, "lam": lam})

    def sorted_norm(x):
        return cp.dotsort(cp.abs(x), np.sqrt(np.log(2 * x.size / np.arange(1, x.size + 1))))

    loss = cp.sum_squares((y - X @ coef - intercept) / np.sqrt(40) - theta) / 2
    objective = loss + tau * sorted_norm(theta) + lam * sorted_norm(coef)
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    np.testing.assert_allclose(fit.coef_, coef.value, atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "signal"), [((60, 4, 3), 1), ((80, 160, 4), 2), ((80, 60, 30), 0.2)]
)
def test_the_sign_of_y_changes_nothing_and_alpha_repeats_the_fit(shape, signal):
    for seed in range(4):
        X, y, _, _ = problem(*shape, seed=seed, signal=signal, share=0.1)
        fit = SortedHuberRegressor().fit(X, y)
        np.testing.assert_allclose(-SortedHuberRegressor().fit(X, -y).coef_, fit.coef_, atol=1e-3)
        again = SortedHuberRegressor(alpha=fit.alpha_).fit(X, y)
        np.testing.assert_allclose(again.coef_, fit.coef_, atol=1e-2)


def test_stack_loss_has_its_four_known_outliers():
    data = sm.datasets.stackloss.load_pandas()
    fit = SortedHuberRegressor().fit(data.exog, data.endog)
    assert list(np.flatnonzero(fit.outlier_mask_) + 1) == [1, 3, 4, 21]
