"""What a method may return, what a metric may ask for, and the data that both see."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import HuberRegressor, Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import sim
from sim import ConfigError
from sim.inputs.record import uninstall
from sim.run.replicate.calls import Caller
from sim.run.replicate.data import Replicate
from sim.run.replicate.estimators import results_of
from sim.run.replicate.pieces import PieceRunner
from sim.study import Piece
from solvers import Factors

OLS = """
import numpy as np
from scipy import stats

def ols(X, y):
    coef = np.linalg.lstsq(X, y)[0]
    df = len(y) - len(coef)
    sigma = np.sqrt(np.sum((y - X @ coef) ** 2) / df)
    se = sigma * np.sqrt(np.diag(np.linalg.inv(X.T @ X)))
    return {"coef": coef, "se": se, "sigma": sigma, "wide": sigma > 1, "note": "text"}

def exact(X, y):
    fit, df = ols(X, y), len(y) - X.shape[1]
    reach = stats.t.ppf(0.975, df) * fit["se"]
    p_values = 2 * stats.t.sf(abs(fit["coef"] / fit["se"]), df)
    coef = fit["coef"]
    return {"coef": coef, "low": coef - reach, "high": coef + reach, "p_values": p_values}
"""
ONLY = "methods=[] epsilon=0 +methods.mine._target_=mine.fit"


def data(lab, words, replicate=0):
    plan = lab.load(words).plan
    return Replicate(Caller(plan.sources), replicate), plan.trials[0].cell


def test_the_performance_measures_of_least_squares_are_the_textbooks(lab, shared_workers):
    lab.write("mine.py", OLS)
    lab.write(
        "s.yaml",
        """
        {n: 9, p: 3, sparsity: 1, signal: 1, replicates: 1500,
         methods: {ols: {_target_: mine.ols}, exact: {_target_: mine.exact}},
         metrics: {coverage: {among: 0}, bias: {}, empirical_se: {}, model_se: {among: 0},
                   size: {_base_: rejection_rate, among: null}, test_error: {}}, n_test: 20}
        """,
    )
    report = sim.run_study("s.yaml", quiet=True)
    summary = report.summary.set_index(["method", "metric"])
    normal = 1 - 2 * stats.t.sf(1.96, 6)
    expected = {
        ("exact", "coverage"): 0.95,
        ("exact", "size"): 0.05,
        ("ols", "coverage"): normal,
        ("ols", "size"): 1 - normal,
        ("ols", "bias"): 0,
        ("ols", "empirical_se"): 5**-0.5,  # the mean of an inverse Wishart is 1/(n − p − 1)
        ("ols", "model_se"): 5**-0.5,
        ("ols", "test_error"): 1 + 3 / 5,
        ("ols", "wide"): stats.chi2.sf(6, 6),
    }
    for key, value in expected.items():
        assert abs(summary.loc[key, "value"] - value) < 3.5 * summary.loc[key, "mcse"], key
    fits, metrics = report.fits, report.study.metrics
    assert (fits["coverage"].dtype, fits["wide"].dtype) == ("boolean", "boolean")
    assert set(fits["sigma"]) == {1} and fits["returned_sigma"].nunique() == 1500
    assert set(fits["note"].dropna()) == {"text"} and "note" not in metrics
    assert [metrics[name].better for name in ("coverage", "size", "bias", "wide")] == [
        0.95,
        0.05,
        0,
        None,
    ]


def test_the_intercept_counts_in_predictions(lab):
    lab.write("mine.py", "def fit(X, y): return {'coef': [10, 10, 0, 0, 0], 'intercept': 2}")
    fits = lab.fits(f"{ONLY} +metrics=[prediction_error,model_error,test_error] n_test=4000")
    np.testing.assert_allclose(fits[["prediction_error", "model_error"]], 4)
    np.testing.assert_allclose(fits["test_error"], 5, rtol=0.06)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("{'beta': X[0]}", "no `coef`, only beta"),
        ("{'coef': X[0], 'se': X[0, :2]}", "`se` has shape (2,)"),
        ("{'coef': X[0], 'low': X[0]}", "both `low` and `high`"),
        ("{'coef': X[0], 'low': X[0], 'high': X[0] - 1}", "above its `high`"),
        ("{'coef': X[0], 'p_values': X[0] * 0 + 2}", "outside [0, 1]"),
        ("{'coef': X[0], 'intercept': float('nan')}", "NaN"),
        ("{'coef': X[0], 'model': object()}", "cannot be stored"),
    ],
)
def test_a_malformed_result_says_what_is_wrong(lab, result, cause):
    lab.write("mine.py", f"def fit(X, y): return {result}")
    assert cause in lab.fits(f"{ONLY} replicates=1")["message"][0]


def test_a_metrics_nan_is_a_failure_of_that_metric_alone(lab, shared_workers):
    def gain(coef):
        return np.nan if coef[2] > 0 else 1.0

    def absent(coef):
        return None

    metrics = {"gain": gain, "table": absent}
    report = sim.run_study("tiny.yaml", "methods=[lad]", epsilon=0, replicates=20, metrics=metrics)
    rows = report.summary.set_index("metric")
    assert 0 < report.n_failed == rows.loc["gain", "failed"] == 20 - rows.loc["gain", "replicates"]
    assert (rows.loc["mse", "replicates"], rows.loc["mse", "failed"]) == (20, 0)


def test_a_figure_may_show_a_methods_own_number_and_a_typo_costs_one_replicate(lab):
    lab.write("mine.py", "def fit(X, y): return {'coef': X[0], 'steps': 7}")
    with pytest.raises(ConfigError, match="did you mean steps"):
        lab.fits(f"{ONLY} figures.a.metric=stesp")
    assert set(lab.fits(f"{ONLY} figures.a.metric=steps")["steps"]) == {7}
    assert "1 reused, 2 to compute" in lab.out


def test_shown_seconds_are_each_fits_own(lab):
    assert lab.fits("replicates=1")["seconds"].nunique() == 1 and "seconds" not in lab.info.metrics
    assert lab.fits("replicates=1 figures.a.metric=seconds")["seconds"].nunique() == 2
    assert " 0 reused" in lab.out and lab.info.metrics["seconds"].better == "lower"


def test_estimators_of_any_build_give_coefficients_in_the_units_of_x():
    rng = np.random.default_rng(0)
    X = rng.normal(5, [1e-3, 1, 100], (60, 3))
    y = 3 + X @ [1000, 0, 0.02] + 0.1 * rng.normal(size=60) + 50 * (np.arange(60) < 4)
    pipeline = make_pipeline(StandardScaler(), Lasso(alpha=0.9))
    search = GridSearchCV(pipeline, {"lasso__alpha": [0.5, 0.9]}, cv=2)
    for estimator in (pipeline, search, GridSearchCV(Ridge(), {"alpha": [1]}, cv=2)):
        found = results_of(estimator.fit(X, y), X)
        np.testing.assert_allclose(X @ found["coef"] + found["intercept"], estimator.predict(X))
    assert ((results_of(pipeline, X)["coef"] == 0) == (pipeline[-1].coef_ == 0)).all()
    robust = make_pipeline(StandardScaler(), HuberRegressor()).fit(X, y)
    assert results_of(robust, X)["outliers"][:4].all()
    with pytest.raises(ValueError, match="not linear"):
        results_of(make_pipeline(PolynomialFeatures(), LinearRegression()).fit(X, y), X)


def test_pipelines_and_searches_are_methods(lab, shared_workers):
    lab.write(
        "s.yaml",
        """
        {defaults: [tiny], epsilon: 0.1, magnitude: 100, metrics: [outlier_recall], replicates: 2,
         methods: {
          search: {_target_: sklearn.model_selection.GridSearchCV, cv: 2,
                   estimator: {_target_: sklearn.linear_model.Ridge}, param_grid: {alpha: [1e-9]}}}}
        """,
    )
    methods = {
        "plain": LinearRegression(),
        "pipeline": make_pipeline(StandardScaler(), LinearRegression()),
        "robust": HuberRegressor(),
    }
    fits = sim.run_study("s", config_dir=".", methods=methods, quiet=True).fits.set_index("method")
    for method in ("search", "pipeline"):
        np.testing.assert_allclose(*(fits.loc[m, "squared_error"] for m in (method, "plain")))
    assert fits.loc["robust", "outlier_recall"].tolist() == [1, 1]


@pytest.mark.parametrize("ending", ["return y", "return X, y", "pass"])
def test_a_contamination_may_change_x_and_oracles_get_the_clean_one(lab, ending):
    lab.write(
        "mine.py",
        f"""
        def attack(X, y, count):
            X[:count] = 50
            {ending}
        def fit(X, y): return [X[0, 0] == 50] * 5
        def oracle(X, y, y_clean): return fit(X, y)
        """,
    )
    words = (
        "+methods=[clean] +methods.oracle._target_=mine.oracle contamination._target_=mine.attack"
    )
    fits = lab.fits(f"{ONLY} {words} epsilon=[0,0.1] replicates=1")
    errors = fits.groupby("method")["squared_error"].agg(list)
    assert (errors["mine"], errors["oracle"]) == ([200, 165], [200, 200])
    assert errors["clean"][0] == pytest.approx(errors["clean"][1], rel=1e-3)


def test_the_test_set_is_fresh_clean_and_drawn_only_on_request(lab):
    lab.write(
        "mine.py", "def design(rng, n, p):\n    assert n == 40\n    return rng.normal(size=(n, p))"
    )
    assert set(lab.fits("design._target_=mine.design")["message"]) == {""}
    replicate, cell = data(lab, "epsilon=0.5 magnitude=1000 contamination=leverage")
    test, training = replicate.clean(cell, "test ", 500), replicate.data(cell)
    assert test.X.shape == (500, 5) and not np.isin(test.X, training.X_clean).any()
    assert np.std(test.y - test.X @ training.truth.coef) == pytest.approx(1, abs=0.1)


def test_a_test_set_that_repeats_a_fixed_design_says_so(lab):
    lab.write("mine.py", "import numpy\ndef design(): return numpy.eye(9, 5)")
    fits = lab.fits("design._target_=mine.design metrics=[test_error] epsilon=0 replicates=1")
    assert "the test rows are the fitted rows" in fits["message"][0]


def test_kappa_is_measured_on_a_design_of_ones_own(lab):
    lab.write(
        "mine.py", "def design(rng, n, p, unit): return unit * rng.choice([-1.0, 1.0], (n, p))"
    )
    words = "methods=[least_squares] epsilon=0 replicates=1 design._target_=mine.design"
    errors = [
        lab.fits(f"{words} design.unit={unit} signal={10 / unit}")["squared_error"][0] * unit**2
        for unit in (1, 100)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


def test_principal_component_pursuit_splits_a_decomposition_exactly(lab):
    lab.write(
        "s.yaml",
        """
        {truth: low_rank_sparse, design: identity, noise: none, d1: 40, d2: 40, rank: 2,
         sparsity: 60, methods: [pcp], metrics: [relative_error], replicates: 2}
        """,
    )
    assert lab.fits(study="s.yaml")["relative_error"].max() < 1e-4


def test_least_absolute_deviations_is_median_regression(lab):
    from sklearn.linear_model import QuantileRegressor

    replicate, cell = data(lab, "epsilon=0.1")
    drawn = replicate.data(cell)
    median = QuantileRegressor(alpha=0, fit_intercept=False).fit(drawn.X, drawn.y).coef_
    (error,) = lab.fits("methods=[lad] epsilon=0.1 replicates=1 tol=1e-9")["squared_error"]
    assert error == pytest.approx(np.sum((median - drawn.truth.coef) ** 2), rel=1e-4)


def test_a_large_completion_is_drawn_fitted_and_scored_in_factors(lab, monkeypatch):
    lab.write("mine.py", "def dense(coef, truth): return ((coef - truth) ** 2).sum()")
    lab.write(
        "s.yaml",
        """
        {truth: low_rank, design: entries, d1: 1250, d2: 800, n: 80000, rank: 2, signal: 2000,
         methods: {least_squares: {lam: 1.5}, burer_monteiro: {}, zero: {}}, replicates: 1,
         metrics: [relative_error, estimated_rank, prediction_error]}
        """,
    )
    plan = lab.load(study="s.yaml").plan
    with monkeypatch.context() as patch:
        patch.setattr(Factors, "dense", None)
        rows = PieceRunner(plan).run(Piece(0, (0, 1, 2)))
        uninstall()
    assert [(row.message, row.remark) for row in rows] == [("", "")] * 3
    lab.fits(study="s.yaml")
    fits = lab.fits("+metrics.dense._target_=mine.dense", "s.yaml")
    np.testing.assert_allclose(fits["squared_error"], fits["dense"])
    assert fits["estimated_rank"].tolist() == [2, 2, 0] and fits["relative_error"][1] < 0.15
    assert lab.load("d1=1e5 d2=2e4 n=1e7", "s.yaml").worker_bytes < 4e9
