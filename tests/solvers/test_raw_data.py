"""Data as it comes: columns in any units, tied labels, and labels far from zero."""

import numpy as np
import pytest
from sklearn import datasets

import solvers as s
from tests.solvers.instances import optimum

pytestmark = pytest.mark.filterwarnings("error::solvers.ConvergenceWarning")


def raw(name):
    rng = np.random.default_rng(0)
    if name == "vandermonde":
        t = np.linspace(0, 10, 60)
        return np.vander(t, 7)[:, :-1], np.sin(t) + 0.1 * rng.normal(size=60)
    if name == "wide":
        X = rng.normal(size=(30, 90))
        return X * 10 ** rng.uniform(-3, 3, 90), X[:, :5].sum(axis=1) + rng.normal(size=30)
    if name == "diabetes":
        X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    else:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X[::3], y[::3].astype(float)


def test_raw_wine_reaches_its_optimum():
    X, y = datasets.load_wine(return_X_y=True)
    task = y, s.Huber(len(y) ** -0.5, q=1), s.L1(len(y) ** -0.5)
    fit = s.solve(X, *task, intercept=True)
    assert fit.objective == pytest.approx(optimum(X, (13,), *task, intercept=True), rel=1e-6)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("name", ["wine", "breast_cancer", "diabetes", "vandermonde", "wide"])
@pytest.mark.parametrize("loss", [s.AbsoluteDeviation(), s.Huber(0.2, q=1), s.LeastSquares()])
@pytest.mark.parametrize("level", [0.1, 1e-6])
def test_raw_columns_are_certified(name, loss, level):
    X, y = raw(name)
    fit = s.solve(X, y, loss, s.L1(level), intercept=True)
    assert fit.relative_gap <= 1e-6
    best = optimum(X, X.shape[1:], y, loss, s.L1(level), intercept=True)
    assert fit.objective == pytest.approx(best, rel=1e-5, abs=1e-8)
    s.solve(X, y, loss, s.Slope(level), intercept=True)


@pytest.mark.parametrize("offset", [1e11, 1.7e12, -1e15])
@pytest.mark.parametrize(
    "loss", [s.LeastSquares(), s.SortedHuber(0.07), s.Huber(0.1, q=1), s.AbsoluteDeviation()]
)
@pytest.mark.parametrize("penalty", [s.Slope(0.05), s.Nuclear(0.2)])
def test_an_intercept_absorbs_any_offset_of_the_labels(offset, loss, penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4, 5))
    y = 3 * X[:, 0].sum(axis=1) + rng.normal(size=200) + 50 * (np.arange(200) < 10) + offset
    near, far = (s.solve(X, each, loss, penalty, intercept=True) for each in (y - offset, y))
    assert far.relative_gap <= 1e-6
    assert far.objective == pytest.approx(near.objective, rel=1e-6)
    assert far.intercept == pytest.approx(near.intercept + offset, rel=1e-15, abs=1e-3)
    np.testing.assert_allclose(far.coef, near.coef, atol=1e-3)
