"""Least absolute deviations and principal component pursuit."""

import numpy as np
import pytest
from scipy.optimize import linprog

import solvers as s

pytestmark = pytest.mark.filterwarnings("error::solvers.ConvergenceWarning")


def pursuit(n, rank, share, seed):
    """Return the low-rank truth, the spikes, and the fit of Candès, Li, Ma and Wright (2011)."""
    rng = np.random.default_rng([seed, n, rank, int(1000 * share)])
    truth = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, n)) / n
    spikes = rng.choice([-1, 1], (n, n)) * (rng.random((n, n)) < share)
    fit = s.solve(s.Identity((n, n)), truth + spikes, s.AbsoluteDeviation(), s.Nuclear(n**-1.5))
    return truth, spikes, fit


@pytest.mark.parametrize(("n", "p"), [(7, 2), (300, 20), (2000, 5)])
def test_without_a_penalty_it_is_the_linear_program(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = X.sum(axis=1) + rng.standard_cauchy(n)
    fit = s.solve(X, y, s.AbsoluteDeviation(), s.L1(0))
    least = -linprog(-y, A_eq=X.T, b_eq=np.zeros(p), bounds=(-1, 1)).fun / n
    assert fit.objective == pytest.approx(least, rel=1e-6)
    assert fit.objective == pytest.approx(np.abs(y - X @ fit.coef).mean(), rel=1e-12)
    np.testing.assert_allclose(fit.outliers, y - X @ fit.coef, atol=1e-11)


def test_pursuit_recovers_the_rank_and_the_spikes():
    truth, spikes, fit = pursuit(100, 5, 0.1, 0)
    assert np.linalg.norm(fit.coef - truth) < 1e-5 * np.linalg.norm(truth)
    assert np.linalg.matrix_rank(fit.coef, 1e-5) == 5
    np.testing.assert_allclose(fit.outliers, spikes, atol=1e-4)


@pytest.mark.parametrize(("rank", "share", "seed"), [(8, 0.15, 0), (12, 0.05, 4), (20, 0.4, 0)])
def test_pursuit_is_certified_at_and_beyond_its_phase_transition(rank, share, seed):
    truth, spikes, fit = pursuit(50, rank, share, seed)
    value = np.linalg.norm(fit.coef, "nuc") + np.abs(truth + spikes - fit.coef).sum() / 50**0.5
    assert fit.objective * 50**1.5 == pytest.approx(value, rel=1e-10)
    assert fit.relative_gap <= 1e-6
