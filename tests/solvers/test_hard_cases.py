"""Scales, huge outliers, exact fits and degenerate data."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import solvers as s
from tests.solvers.instances import optimum

pytestmark = pytest.mark.filterwarnings("error::solvers.ConvergenceWarning")


def data(kind, seed=0):
    """Return a design, clean labels with σ = 1, and a penalty as a function of its scale."""
    rng = np.random.default_rng(seed)
    if kind in ("tall", "wide"):
        X = rng.normal(size=(200, 30 if kind == "tall" else 500))
        return X, 3 * X[:, :4].sum(axis=1) + rng.normal(size=200), lambda c: s.Slope(0.1 * c)
    truth = 2 * np.outer(rng.normal(size=16), rng.normal(size=18))
    if kind == "entries":
        X = s.Entries(rng.integers(16, size=500), rng.integers(18, size=500), truth.shape)
        return X, X.predict(truth) + rng.normal(size=500), lambda c: s.Nuclear(0.02 * c)
    X = rng.normal(size=(300, 6, 7))
    y = np.tensordot(X, truth[:6, :7]) + 5 * X[:, 0, 0] + rng.normal(size=300)
    return X, y, lambda c: s.LowRankPlusSparse(s.Nuclear(0.3 * c, max_norm=2 * c), s.L1(0.15 * c))


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


KINDS = ["tall", "wide", "entries", "decomposition"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_scaling_labels_and_levels_scales_the_coefficients(kind, scale):
    X, y, penalty = data(kind)
    y[:20] += 30
    plain = s.solve(X, y, s.SortedHuber(0.06), penalty(1))
    scaled = s.solve(X, scale * y, s.SortedHuber(0.06 * scale), penalty(scale))
    assert distance(scaled.coef / scale, plain.coef) < 1e-4


@pytest.mark.parametrize("bounds", [{}, {"max_norm": 1}, {"op_norm": 2}])
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-90, 1e-90), (1e90, 1e90), (1e-90, 1e90)])
def test_a_gradient_that_cannot_be_squared_gives_no_false_certificate(bounds, x_scale, y_scale):
    X, y, _ = data("decomposition")
    plain = s.solve(X, y, s.LeastSquares(), s.Nuclear(0.3, **bounds))
    scaled = {name: bound * y_scale / x_scale for name, bound in bounds.items()}
    task = y_scale * y, s.LeastSquares(), s.Nuclear(0.3 * x_scale * y_scale, **scaled)
    (fit,) = s.solve_many(x_scale * X, [task], max_iter=400)
    assert (fit.objective - fit.gap) / y_scale**2 <= plain.objective * (1 + 1e-12)
    if x_scale == y_scale < 1:
        assert fit.status == "converged" and distance(fit.coef, plain.coef) < 1e-3


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_q1_needs_no_new_levels_for_a_new_scale(kind, scale):
    X, y, penalty = data(kind)
    plain, scaled = (s.solve(X, c * y, s.SortedHuber(0.05, q=1), penalty(1)) for c in (1, scale))
    assert distance(scaled.coef / scale, plain.coef) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("loss", "constant"), [(s.SortedHuber, 1), (s.Huber, 1.345)])
@pytest.mark.parametrize("q", [2, 1])
@pytest.mark.parametrize("spread", [False, True])
def test_the_size_of_outliers_does_not_matter(kind, loss, constant, q, spread):
    X, y, penalty = data(kind)
    count, signs = len(y) // 10, np.resize([1, 1, -1], len(y) // 10)
    pattern = signs * (1 + spread * np.random.default_rng(1).permutation(count))
    fits = []
    for size in (1e2, 1e3, 1e5, 1e9):
        labels = y.copy()
        labels[:count] += size * pattern
        fit = s.solve(X, labels, loss(constant * len(y) ** -0.5, q=q), penalty(1))
        assert fit.gap <= 1e-6 * fit.objective
        np.testing.assert_allclose(fit.outliers[:count], size * pattern, rtol=0.3)
        fits.append(fit)
    assert max(distance(fit.coef, fits[0].coef) for fit in fits) < 1e-4
    assert fits[-1].objective > 1e6  # of the problem as posed


def test_large_labels_that_the_design_explains_are_not_outliers():
    X, y, _ = data("tall")
    X[:, 0] = np.arange(200) < 15
    y[:15] += 1e6
    fit = s.solve(X, y, s.SortedHuber(0.07), s.L1(1e-3))
    assert fit.coef[0] == pytest.approx(1e6, abs=10)


@pytest.mark.parametrize(
    ("loss", "level"),
    [(s.LeastSquares(1), 0.01), (s.LeastSquares(1), 1e-6), (s.LeastSquares(), 1e-9)],
)
@pytest.mark.parametrize("p", [150, 2500])
def test_compressive_sensing_is_exact(loss, level, p):
    rng = np.random.default_rng(0)
    X, truth = rng.normal(size=(80, p)), np.zeros(p)
    truth[:5] = [1, -2, 3, 0.1, -1]
    assert distance(s.solve(X, X @ truth, loss, s.L1(level)).coef, truth) < 1e-5


def test_noiseless_regression_with_outliers_is_exact():
    X, _, penalty = data("tall")
    y = X[:, :4].sum(axis=1) + 1e4 * (np.arange(200) < 20)
    fit = s.solve(X, y, s.SortedHuber(0.07, q=1), penalty(0.5))
    assert distance(fit.coef, 1.0 * (np.arange(30) < 4)) < 1e-5


@pytest.mark.parametrize("form", ["huber", "faint", "decomposition"])
def test_robust_pca_is_exact(form):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(50, 2)) @ rng.normal(size=(2, 50))
    y = truth + 10 * rng.normal(size=(50, 50)) * (rng.random((50, 50)) < 0.05)
    level, ratio = 1e-3, 50**-0.5
    loss, penalty = {
        "huber": (s.Huber(50 * level * ratio / 10, q=1), s.Nuclear(level / 10)),
        "faint": (s.Huber(50 * 1e-10 * ratio), s.Nuclear(1e-10)),
        "decomposition": (
            s.LeastSquares(1),
            s.LowRankPlusSparse(s.Nuclear(level), s.L1(level * ratio)),
        ),
    }[form]
    fit = s.solve(s.Identity(y.shape), y, loss, penalty)
    assert distance(fit.coef if fit.low_rank is None else fit.low_rank, truth) < 1e-5


def test_a_small_tau_with_q1_is_least_absolute_deviations():
    X, y, _ = data("tall")
    fit = s.solve(X, y, s.Huber(1e-3, q=1), s.L1(0))
    deviations = -linprog(-y, A_eq=X.T, b_eq=np.zeros(30), bounds=(-1, 1)).fun
    assert fit.objective == pytest.approx(1e-3 * deviations / np.sqrt(200), rel=1e-6)


@pytest.mark.parametrize("level", [0, 1e-14])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_no_penalty_gives_least_squares_in_any_units(level, form):
    X, y, _ = data("tall")
    units = 10.0 ** np.random.default_rng(0).uniform(-5, 5, 30)
    fit = s.solve(form(X * units), y, s.LeastSquares(), s.L1(level))
    assert distance(fit.coef * units, np.linalg.lstsq(X, y)[0]) < 1e-3


@pytest.mark.parametrize("q", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_zero_labels_give_zero(kind, q):
    X, y, penalty = data(kind)
    fit = s.solve(X, 0 * y, s.SortedHuber(0.1, q=q), penalty(1))
    assert not fit.coef.any() and fit.objective == fit.gap == 0


@pytest.mark.parametrize("q", [1, 2])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        "constant",
        "ties",
        "duplicates",
        "zero_columns",
        "zero_design",
        "one_row",
        "zero_tau",
        "offset",
    ],
)
def test_degenerate_data(case, q, intercept):
    rng = np.random.default_rng(0)
    X, y, tau = rng.normal(size=(20, 6)), 3 * rng.normal(size=20), 0.2
    match case:
        case "constant":
            y[:] = 4
        case "ties":
            X, y = np.sign(X), np.round(y / 3)
        case "duplicates":
            X[:, 3:] = X[:, :3]
        case "zero_columns":
            X[:, ::2] = 0
        case "zero_design":
            X[:] = 0
        case "one_row":
            X, y = X[:1], y[:1]
        case "zero_tau":
            tau = 0
        case "offset":
            X += 1e3
    loss, penalty = (
        s.SortedHuber(tau, s.sorted_weights(len(y)), q),
        s.Slope(0.02, s.sorted_weights(6)),
    )
    fit = s.solve(X, y, loss, penalty, intercept=intercept)
    best = optimum(X, (6,), y, loss, penalty, intercept)
    assert fit.objective == pytest.approx(best, rel=1e-6, abs=1e-9)


def test_an_unobserved_row_is_estimated_as_zero():
    X, y, penalty = data("entries")
    seen = X.rows != 3
    fit = s.solve(
        s.Entries(X.rows[seen], X.cols[seen], X.shape), y[seen], s.SortedHuber(0.05), penalty(1)
    )
    assert np.abs(fit.coef[3]).max() < 1e-9 < np.abs(fit.coef).max()


@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_saves_work_and_changes_nothing(kind):
    X, y, penalty = data(kind)
    cold = s.solve(X, y, s.SortedHuber(0.06), penalty(1), intercept=True)
    warm = s.solve(X, y, s.SortedHuber(0.06), penalty(1), intercept=True, start=cold)
    other = s.solve(X, y, s.LeastSquares(), penalty(3))
    moved = s.solve(X, y, s.SortedHuber(0.06), penalty(1), intercept=True, start=other)
    assert warm.n_iter < cold.n_iter
    assert [warm.objective, moved.objective] == pytest.approx([cold.objective] * 2, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_may_mix_huge_outliers_with_none(kind):
    X, y, penalty = data(kind)
    labels = [y + size * (np.arange(len(y)) < 15) for size in (0, 1e2, 1e9, 1e14)] + [0 * y]
    clean, *dirty, zero = s.solve_many(X, [(each, s.Huber(0.1), penalty(1)) for each in labels])
    assert {fit.status for fit in (clean, *dirty, zero)} == {"converged"}
    assert distance(clean.coef, s.solve(X, y, s.Huber(0.1), penalty(1)).coef) < 1e-4
    assert max(distance(fit.coef, dirty[0].coef) for fit in dirty) < 1e-4


@pytest.mark.parametrize("size", [1e3, 1e9])
@pytest.mark.parametrize("max_iter", [1, 2, 5, 12])
def test_the_gap_holds_when_a_fit_with_huge_outliers_is_cut_short(size, max_iter):
    X, y, penalty = data("tall")
    task = (y + size * (np.arange(200) < 20), s.SortedHuber(0.07), penalty(1))
    (short,), best = s.solve_many(X, [task], max_iter=max_iter), s.solve(X, *task, tol=1e-10)
    assert short.objective - short.gap <= best.objective * (1 + 1e-14)
    assert short.status != "converged" or distance(short.coef, best.coef) < 1e-3
