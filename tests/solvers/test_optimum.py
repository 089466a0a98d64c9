"""Every combination of design, loss and penalty against CVXPY."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest

import solvers as s
from solvers.algorithms import plan
from solvers.core.batching import as_problem
from solvers.core.stopping import Progress
from solvers.core.tasks import checked
from tests.solvers.instances import (
    COMBINATIONS,
    LOSSES,
    make_instance,
    model,
    objective_at,
    optimum,
)

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def name(combination):
    design, (loss, q), penalty = combination
    return f"{design}-{loss}{q}-{penalty}"


def only(algorithm, monkeypatch):
    monkeypatch.setattr(plan, "PLANS", {kind: [plan.Stage(algorithm)] for kind in plan.PLANS})


def check_against_cvxpy(arguments, matrix, shape, intercept=False):
    best = optimum(matrix, shape, *arguments[1:], intercept)
    slack = 2e-8 * abs(best) + 1e-8  # CVXPY's own accuracy
    fit = s.solve(*arguments, intercept=intercept)
    assert fit.status == "converged"
    assert fit.gap <= 1e-6 * fit.objective or fit.objective < 1e-10
    assert fit.objective == pytest.approx(best, rel=1e-6, abs=1e-8)
    (short,) = s.solve_many(arguments[0], [arguments[1:]], max_iter=2, intercept=intercept)
    assert short.n_iter <= 2
    for each in (fit, short):
        recomputed = objective_at(each, matrix, shape, *arguments[1:])
        assert each.objective == pytest.approx(recomputed, rel=1e-10, abs=1e-13)
        assert each.objective - each.gap <= best + slack
        assert each.coef.shape == shape
        assert each.outliers.shape == arguments[1].shape


@pytest.mark.parametrize("combination", COMBINATIONS, ids=name)
def test_matches_cvxpy(combination):
    check_against_cvxpy(*make_instance(*combination))


@pytest.mark.parametrize("combination", COMBINATIONS[::11], ids=name)
def test_intercept(combination):
    (X, y, loss, penalty), matrix, shape = make_instance(*combination, seed=1)
    check_against_cvxpy((X, y + 7, loss, penalty), matrix, shape, intercept=True)


@pytest.mark.parametrize("level", [0, 1e-4])
@pytest.mark.parametrize("combination", COMBINATIONS[3::13], ids=name)
def test_zero_and_faint_penalties(combination, level):
    check_against_cvxpy(*make_instance(*combination, seed=2, level=level))


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_both_bounds_at_once(loss):
    check_against_cvxpy(*make_instance("trace_tall", loss, "both_bounds"))


@pytest.mark.parametrize(
    "method",
    [plan.douglas_rachford, plan.NEWTON.algorithm],
    ids=["splitting", "newton"],
)
@pytest.mark.parametrize("combination", COMBINATIONS[5::29], ids=name)
def test_each_general_method_alone(combination, method, monkeypatch):
    only(method, monkeypatch)
    check_against_cvxpy(*make_instance(*combination, seed=3), intercept=True)


@pytest.mark.parametrize("design", ["tall", "wide", "entries", "tasks_tall"])
def test_a_mixed_batch_gives_each_fit_its_own_optimum(design):
    combinations = [each for each in COMBINATIONS if each[0] == design]
    (X, y, _, _), _, shape = make_instance(*combinations[0])
    rng, tasks = np.random.default_rng(0), []
    for seed in range(12):
        for combination in combinations[seed % 3 :: 3]:
            (_, _, loss, penalty), _, other = make_instance(*combination, seed=seed)
            if other == shape:
                tasks.append((y + rng.normal(size=y.shape), loss, penalty))
    assert len(tasks) > 20
    for task, fit in zip(tasks, s.solve_many(X, tasks), strict=True):
        assert fit.status == "converged"
        assert fit.objective == pytest.approx(s.solve(X, *task).objective, rel=1e-6)


@pytest.mark.parametrize("shape", [(40, 90), (120, 70)])
def test_partial_svd_finds_every_direction(shape):
    """Two of the singular values lie just either side of the threshold."""
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(side, 30))).Q for side in shape)
    values = np.concatenate([[9, 7, 5, 1.01, 0.99], np.linspace(0.9, 0.1, 25)])
    rows, cols = np.indices(shape).reshape(2, -1)
    y = (left * values) @ right.T
    design = s.Entries(np.tile(rows, 2), np.tile(cols, 2), shape)
    fit = s.solve(design, np.tile(y.ravel(), 2), s.LeastSquares(), s.Nuclear(1 / y.size), tol=1e-12)
    np.testing.assert_allclose(fit.coef, (left * np.maximum(values - 1, 0)) @ right.T, atol=1e-6)


def test_the_two_bounds_are_different_estimators():
    y = 3 * np.random.default_rng(0).normal(size=(5, 4))
    left, values, right = np.linalg.svd(y, full_matrices=False)
    shrunk = np.maximum(values - 2, 0)
    arguments = (s.Identity(y.shape), y, s.LeastSquares())
    capped = s.solve(*arguments, s.Nuclear(2 / y.size, op_norm=1.0), tol=1e-12)
    np.testing.assert_allclose(capped.coef, (left * np.minimum(shrunk, 1)) @ right, atol=1e-6)

    boxed = s.solve(*arguments, s.Nuclear(2 / y.size, max_norm=1.0))
    clipped = ((left * shrunk) @ right).clip(-1, 1)
    naive = (np.sum((y - clipped) ** 2) / 2 + 2 * np.linalg.norm(clipped, "nuc")) / y.size
    assert np.abs(boxed.coef).max() <= 1 < np.linalg.norm(boxed.coef, 2)
    assert boxed.objective < 0.999 * naive


def test_an_exact_fit_on_the_way_is_not_taken_for_the_optimum():
    """With q = 1 the gradient vanishes there, and tells the next algorithm nothing."""
    instance = make_instance("identity", ("sorted", 1), "slope", seed=14, level=1, noise=1)
    check_against_cvxpy(*instance, intercept=True)


@pytest.mark.parametrize("combination", COMBINATIONS[3::17], ids=name)
def test_a_diverging_algorithm_certifies_nothing(combination, monkeypatch):
    """Its residuals and coefficients are so large that their sum is only rounding."""

    def diverge(problem, fits, iterations):
        start, _ = fits[0].best
        v, g = start.gradient[0], problem.adjoint(start.gradient)[0]
        for size in 10.0 ** np.arange(10, 40):
            x = size * np.random.default_rng(0).normal(size=start.x.shape)
            fits[0].record(problem, problem.evaluate(x, np.array([size])), 0, v, g)

    arguments, _, _ = make_instance(*combination, seed=3)
    best = s.solve(*arguments).objective
    only(diverge, monkeypatch)
    (fit,) = s.solve_many(arguments[0], [arguments[1:]])
    assert fit.objective - fit.gap <= best * (1 + 1e-12)


@dataclass(frozen=True)
class Euclidean:
    """level·‖x‖₂, written as the manual says a new norm is."""

    levels: np.ndarray

    def take(self, rows):
        return Euclidean(self.levels[rows])

    def is_zero(self, k):
        return self.levels[k] == 0

    def prox(self, z, steps):
        lengths = np.linalg.norm(z, axis=1) + 1e-300
        kept = np.maximum(lengths - steps * self.levels, 0)
        return z * (kept / lengths)[:, None], self.levels * kept

    def dual_scale(self, g, k):
        return self.levels[k] / max(np.linalg.norm(g), self.levels[k])

    def envelope_hessian(self, z, steps):
        share = min(steps[0] * self.levels[0] / np.linalg.norm(z), 1)
        return share * (np.eye(z.size) - (share < 1) * z.T @ z / np.sum(z**2)) / steps[0]


@pytest.mark.parametrize("design", ["tall", "wide", "entries"])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_the_general_algorithms_serve_a_new_norm(design, loss):
    (X, y, loss, _), matrix, shape = make_instance(design, loss, "l1")
    cost, _, variables = model(matrix, shape, y, loss, s.L1(0))
    best = cp.Problem(cp.Minimize(cost + 0.05 * cp.norm(variables["coef"], "fro"))).solve(
        "CLARABEL"
    )
    scale = y.size ** (loss.q / 2)
    problem = as_problem(*checked(s.as_design(X), [(y, loss, s.L1(0))]), intercept=False)
    problem = replace(problem, sparse=Euclidean(np.array([0.05 * scale])))
    progress = Progress(problem, problem.starting_point([]), 0, 1e-7, 20_000, np.inf)
    plan.advance(problem, [progress])
    assert progress.done and progress.objective / scale == pytest.approx(best, rel=1e-6)
