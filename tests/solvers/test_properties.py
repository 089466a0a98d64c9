"""Adjoints, proxes and the reductions between estimators."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression
from sklearn.linear_model import Lasso

import solvers as s
from solvers.algorithms.warm_prox import WarmNuclearProx
from solvers.terms import NuclearNorm, SortedL1, SortedLoss
from tests.solvers.instances import MATRIX_DESIGNS, VECTOR_DESIGNS, make_design

seeds = st.integers(0, 2**32)
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def awkward_vector(rng):
    """A vector with ties and a wide range of sizes, and weights with ties and zeros."""
    size = int(rng.choice([1, 2, 7, 60, 3000]))
    z = np.round(3 * rng.normal(size=size), rng.integers(4)) * 10.0 ** rng.integers(2, size=size)
    return z, np.sort(np.round(4 * rng.random(size), rng.integers(4)))[::-1].copy()


@pytest.mark.parametrize("name", VECTOR_DESIGNS + MATRIX_DESIGNS)
def test_designs_agree_with_their_matrix(name):
    rng = np.random.default_rng(0)
    X, matrix, shape, label_shape = make_design(name, rng)
    design = s.MultiTask(X.X, shape[1]) if isinstance(X, s.MultiTask) else s.as_design(X)
    theta, v = rng.normal(size=shape), rng.normal(size=label_shape)
    np.testing.assert_allclose(design.predict(theta).ravel(), matrix @ theta.ravel(), atol=1e-12)
    assert np.vdot(design.predict(theta), v) == pytest.approx(np.vdot(theta, design.correlate(v)))
    np.testing.assert_allclose(design.matrix() @ np.eye(theta.size), matrix)
    assert design.square_sum == pytest.approx(np.sum(matrix**2))

    theta, v = theta.reshape(1, -1), v.reshape(1, -1)
    ridge = np.linalg.solve(np.eye(theta.size) + 3 * matrix.T @ matrix, (theta + 3 * v @ matrix).T)
    np.testing.assert_allclose(design.ridge(theta, v, np.array([[3.0]])), ridge.T, atol=1e-10)
    np.testing.assert_allclose(
        design.unexplained(v), v - v @ matrix @ np.linalg.pinv(matrix), atol=1e-10
    )


@quick
@given(seeds)
def test_sorted_norm_agrees_with_isotonic_regression(seed):
    z, weights = awkward_vector(np.random.default_rng(seed))
    norm, order = SortedL1(weights[None]), np.argsort(-np.abs(z))
    sizes = np.abs(z[order])
    expected = isotonic_regression(sizes - 0.7 * weights, increasing=False).x.clip(0)
    (prox,), (value,) = norm.prox(z[None], np.array([0.7]))
    np.testing.assert_allclose(prox[order], np.sign(z[order]) * expected, atol=1e-10)
    assert value == pytest.approx(expected @ weights, rel=1e-12, abs=1e-10)
    assert norm.prox(z[None], np.zeros(1))[1] == pytest.approx(sizes @ weights)
    if z.any():
        limit = min(1, (np.cumsum(weights) / np.cumsum(sizes)).min())
        assert norm.dual_scale(z, 0) == pytest.approx(limit)


@quick
@given(seeds, st.sampled_from([1, 2]))
def test_loss_gradient_closes_the_fenchel_gap(seed, q):
    rng = np.random.default_rng(seed)
    u, weights = awkward_vector(rng)
    weights *= rng.choice([0.1, 1]) / np.sqrt(len(u))
    loss = SortedLoss(SortedL1(weights[None]), q, len(u))
    (value,), (v,), (theta,), _ = loss(u[None])
    assert np.all(np.cumsum(np.sort(np.abs(v))[::-1]) <= np.cumsum(weights) * (1 + 1e-10) + 1e-13)
    assert q == 2 or np.linalg.norm(v) <= 1 + 1e-10
    primal = np.linalg.norm(u - theta) ** q / q + np.sort(np.abs(theta))[::-1] @ weights
    assert value == pytest.approx(primal, rel=1e-9, abs=1e-11)
    assert value == pytest.approx(u @ v - (q == 2) * (v @ v) / 2, rel=1e-9, abs=1e-11)


@quick
@given(seeds, st.sampled_from([0, 1e-9, 0.5, 2]), st.sampled_from([1.5, np.inf]))
def test_nuclear_prox_agrees_with_the_svd(seed, level, cap):
    rng = np.random.default_rng(seed)
    d1, d2, rank = rng.integers(1, 25, size=3)
    z = rng.normal(size=(d1, rank)) * rng.choice([1e-8, 1, 1], rank) @ rng.normal(size=(rank, d2))
    left, values, right = np.linalg.svd(z, full_matrices=False)
    kept = np.clip(values - level, 0, cap)
    norm = NuclearNorm(z.shape, np.array([float(level)]), np.array([cap]))
    for operator in (norm.prox, WarmNuclearProx(norm, exact=True)):
        prox, value = operator(z.reshape(1, -1), np.ones(1))
        np.testing.assert_allclose(prox.reshape(z.shape), (left * kept) @ right, atol=1e-10)
        assert value[0] == pytest.approx(level * kept.sum(), abs=1e-10)


@pytest.mark.parametrize("shape", [(3, 5), (5, 3)])
def test_nuclear_envelope_hessian_is_the_derivative(shape):
    z = np.random.default_rng(1).normal(size=(1, 15))
    values = np.linalg.svd(z.reshape(shape), compute_uv=False)
    norm, one = NuclearNorm(shape, values[1:2] - 0.2, np.array([0.3])), np.ones(1)
    slopes = [
        (norm.prox(z + h, one)[0] - norm.prox(z - h, one)[0])[0] / 2e-5 for h in 1e-5 * np.eye(15)
    ]
    np.testing.assert_allclose(norm.envelope_hessian(z, one), np.eye(15) - slopes, atol=1e-6)


@pytest.mark.parametrize("q", [1, 2])
@pytest.mark.parametrize(("n", "p"), [(80, 20), (60, 400)])
def test_reductions(n, p, q):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = X[:, :3].sum(axis=1) + rng.standard_t(2, size=n)

    def coef(loss, penalty):
        return s.solve(X, y, loss, penalty, tol=1e-11).coef

    flat = coef(s.SortedHuber(0.1, np.full(n, 2), q), s.Slope(0.1, np.full(p, 2)))
    np.testing.assert_allclose(flat, coef(s.Huber(0.2, q), s.L1(0.2)), atol=1e-5)
    squares = coef(s.LeastSquares(q), s.L1(0.2))
    np.testing.assert_allclose(coef(s.SortedHuber(1e6, q=q), s.L1(0.2)), squares, atol=1e-5)
    scale = 1 if q == 2 else np.sqrt(np.mean((y - X @ squares) ** 2))
    lasso = Lasso(0.2 * scale, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(squares, lasso.coef_, atol=1e-5)


def test_huber_is_the_classical_loss():
    y, knee = np.array([-5, -1, 0.2, 1.3, 9]), 1.345
    fit = s.solve(np.zeros((5, 1)), y, s.Huber(knee / np.sqrt(5)), s.L1(1))
    classical = np.where(np.abs(y) <= knee, y**2 / 2, knee * np.abs(y) - knee**2 / 2)
    assert fit.objective == pytest.approx(classical.mean())
    np.testing.assert_allclose(fit.outliers, y - y.clip(-knee, knee), atol=1e-12)
