"""Shortcuts only steer an algorithm: no answer or certificate may depend on them."""

import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from scipy import sparse
from sklearn.linear_model import Lasso

import solvers as s
from solvers import _gradient, _methods, _wide_set, _working_set
from solvers._columns import Columns
from solvers._nuclear import NuclearNorm
from tests.solvers.instances import objective_at, optimum

pytestmark = pytest.mark.filterwarnings("error::solvers.ConvergenceWarning")


def spy(monkeypatch, owner, name):
    """Return a list that receives each result of this function."""
    function, results = getattr(owner, name), []

    def noting(*arguments):
        results.append(function(*arguments))
        return results[-1]

    monkeypatch.setattr(owner, name, noting)
    return results


def lasso(X, y, level):
    return Lasso(level, fit_intercept=False, tol=1e-14, max_iter=10**5).fit(X, y).coef_


@pytest.mark.parametrize("signal", [1, 1e5])
@pytest.mark.parametrize("max_iter", [3, 1000])
def test_single_precision_leaves_no_trace_in_a_batch(signal, max_iter, monkeypatch):
    used = spy(monkeypatch, _gradient, "_roughened")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 70))
    y = signal * X[:, :10].sum(axis=1) + rng.normal(size=1000)
    levels = [0.01, 0.03, 0.1, 0.3]
    tasks = [(y, s.LeastSquares(), s.L1(level)) for level in levels]
    fits = s.solve_many(X, tasks, tol=1e-9, max_iter=max_iter)
    assert used[0].design.values.dtype == np.float32
    for fit, level in zip(fits, levels, strict=True):
        best = lasso(X, y, level)
        ours, least = (
            np.mean((y - X @ coef) ** 2) / 2 + level * np.abs(coef).sum()
            for coef in (fit.coef, best)
        )
        assert fit.objective == pytest.approx(ours, rel=1e-12)
        assert fit.objective - fit.gap <= least * (1 + 1e-12)
        assert max_iter == 3 or (fit.status == "converged" and fit.n_iter < 60)


@pytest.mark.parametrize("q", [1, 2])
def test_plain_huber_leaves_no_trace_in_a_sorted_fit(q, monkeypatch):
    losses = spy(monkeypatch, _gradient, "_flattened")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 5))
    y = 100 * X[:, 0] + rng.normal(size=40)
    task = y, s.SortedHuber(0.02, s.sorted_weights(40), q), s.L1(0.01)
    least = optimum(X, (5,), *task)
    for max_iter in (1, 2, 3, 4, 1000):
        fit = s.solve_many(X, 4 * [task], max_iter=max_iter)[0]
        assert fit.objective == pytest.approx(objective_at(fit, X, (5,), *task), rel=1e-10)
        assert fit.objective - fit.gap <= least * (1 + 1e-8)
    assert losses[0].norm.weights.shape == (4, 1) and fit.status == "converged"


def read_only(X):
    X = X.copy()
    X.setflags(write=False)
    return X


LAYOUTS = [
    np.copy,
    np.asfortranarray,
    read_only,
    lambda X: X.repeat(2, 1)[:, ::2],
    sparse.csr_array,
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("intercept", [False, True])
def test_a_working_set_reads_any_layout(layout, intercept, monkeypatch):
    fallbacks = spy(monkeypatch, _methods, "spectral_gradient")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 200))
    y = X[:, ::20].sum(axis=1) + rng.normal(size=150) + 3 * intercept
    given = layout(X)
    fit = s.solve(given, y, s.LeastSquares(), s.L1(0.1), intercept=intercept, tol=1e-9)
    peer = Lasso(0.1, fit_intercept=intercept, tol=1e-14).fit(X, y)
    np.testing.assert_allclose(
        [*fit.coef, fit.intercept], [*peer.coef_, peer.intercept_], atol=1e-6
    )
    assert not fallbacks
    assert sparse.issparse(given) or given.flags.writeable == (layout is not read_only)


@pytest.mark.parametrize("layout", [np.copy, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_wide_set_finds_the_optimum_alone(layout, intercept, monkeypatch):
    monkeypatch.setattr(_working_set, "SMALLEST_WIDE", 0)
    rounds = spy(monkeypatch, _wide_set, "_solve_on")
    fallbacks = spy(monkeypatch, _methods, "spectral_gradient")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 120))
    y = 5 * X[:, 7] + rng.normal(size=30) + 3 * intercept + 20 * (np.arange(30) < 2)
    task = y, s.SortedHuber(0.1, s.sorted_weights(30)), s.Slope(0.1, s.sorted_weights(120))
    least = optimum(X, (120,), *task, intercept)
    fit = s.solve(layout(X), *task, intercept=intercept)
    assert rounds and not fallbacks
    with pytest.warns(s.ConvergenceWarning):
        cut = s.solve(layout(X), *task, intercept=intercept, max_iter=fit.n_iter - 20)
    assert (cut.status, cut.n_iter) == ("max_iter", fit.n_iter - 20)
    for each in (fit, cut):
        assert each.objective == pytest.approx(objective_at(each, X, (120,), *task), rel=1e-10)
        assert each.objective - each.gap <= least * (1 + 1e-8)
    assert fit.objective == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize(("n", "p", "share"), [(500, 200, 0.9), (4000, 1010, 0)])
def test_a_batch_passes_between_gradient_steps_and_working_sets(n, p, share, monkeypatch):
    """Correlated columns are too slow for the first, and dense fits for the second."""
    sets = spy(monkeypatch, _methods, "working_set")
    splittings = spy(monkeypatch, _methods, "douglas_rachford")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    X[:, 1::2] = share * X[:, ::2] + (1 - share) * X[:, 1::2]
    y = X[:, :40] @ rng.normal(size=40) + rng.normal(size=n)
    levels = np.linspace(0.3, 0.4, 6) / n**0.5
    fits = s.solve_many(X, [(y, s.LeastSquares(), s.L1(level)) for level in levels], tol=1e-8)
    assert len(sets) == (6 if share else 1) and not splittings
    for fit, level in list(zip(fits, levels, strict=True))[::5]:
        np.testing.assert_allclose(fit.coef, lasso(X, y, level), atol=1e-5)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_partial_gram_matrix_gives_the_same_lasso(hidden, monkeypatch):
    """Weak columns join last, so their correlation is hidden from the first look."""
    hessians = spy(monkeypatch, Columns, "hessian")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 300))
    if hidden:
        X[:, 150:] = np.repeat(X[:, 150::5], 5, axis=1) + 0.1 * X[:, 150:]
    y = X @ np.repeat([5, 0.05], [60, 240]) + rng.normal(size=2000)
    fit = s.solve(X, y, s.LeastSquares(), s.L1(0.005), tol=1e-9)
    wholes = [is_whole for _, is_whole in hessians]
    assert not all(wholes) and wholes[-1] == hidden
    np.testing.assert_allclose(fit.coef, lasso(X, y, 0.005), atol=1e-5)


@pytest.mark.parametrize("shape", [(9, 12), (50, 30), (60, 90)])
@pytest.mark.parametrize("cap", [np.inf, 2.0])
@pytest.mark.parametrize("share", [0.2, 0.7])
def test_a_searched_prox_is_always_feasible_and_becomes_exact(shape, cap, share):
    rng = np.random.default_rng(0)
    z = rng.normal(size=shape)
    left, values, right = np.linalg.svd(z, full_matrices=False)
    level = share * values[0]
    norm = NuclearNorm.of(shape, np.array([level]), np.array([cap]))
    for noise in [1, 0.3, 0.01] + 80 * [0]:
        (x,), (value,) = norm.prox((z + noise * rng.normal(size=shape)).reshape(1, -1), np.ones(1))
        found = np.linalg.svd(x.reshape(shape), compute_uv=False)
        assert value == pytest.approx(level * found.sum(), rel=1e-11)
        assert found[0] <= cap * (1 + 1e-12)
    expected = (left * np.clip(values - level, 0, cap)) @ right
    np.testing.assert_allclose(x.reshape(shape), expected, atol=1e-8)


def test_an_exact_prox_forgets_a_matrix_of_lower_rank():
    z = np.random.default_rng(0).normal(size=(12, 6))
    norm = NuclearNorm.of(z.shape, np.array([0.5]), np.array([np.inf])).exactly()
    norm.prox((z * [1, 1, 1, 0, 0, 0])[:, [0, 1, 2, 0, 4, 5]].reshape(1, -1), np.ones(1))
    left, values, right = np.linalg.svd(z, full_matrices=False)
    x = norm.prox(z.reshape(1, -1), np.ones(1))[0].reshape(z.shape)
    np.testing.assert_allclose(x, (left * np.maximum(values - 0.5, 0)) @ right, atol=1e-12)


@pytest.mark.parametrize("rank", [2, 40])
def test_plain_thresholding_takes_a_few_iterations_at_any_rank(rank):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(80, rank)) @ rng.normal(size=(rank, 100)) + 0.1 * rng.normal(
        size=(80, 100)
    )
    fit = s.solve(s.Identity(y.shape), y, s.LeastSquares(), s.Nuclear(2.5 / y.size))
    left, values, right = np.linalg.svd(y, full_matrices=False)
    np.testing.assert_allclose(fit.coef, (left * np.maximum(values - 2.5, 0)) @ right, atol=1e-5)
    assert fit.n_iter <= 8


def test_a_tall_matrix_does_not_wait_for_its_singular_vectors():
    """Its noise has nearly equal singular values, some of which pass the threshold."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 100)) + rng.normal(size=(3000, 100))
    y[rng.random(y.shape) < 0.1] += 50
    penalty = s.Nuclear((3000**0.5 + 10) / y.size)
    assert s.solve(s.Identity(y.shape), y, s.SortedHuber(y.size**-0.5), penalty).n_iter <= 20


def test_the_clock_stands_still_while_numba_works():
    before = s.clock()
    with global_compiler_lock:
        time.sleep(0.5)
    paused = s.clock()
    time.sleep(0.5)
    assert paused - before < 0.25 < s.clock() - paused
