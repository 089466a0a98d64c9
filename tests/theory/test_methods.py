"""The tuning rules, against their formulas and through what they must achieve."""

from math import log, sqrt

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sim import ConfigError, Sizes
from sim.methods.theory import penalised

VECTOR = Sizes(400, (50,), "dense", 1.0, False)
BOTH = Sizes(400, (4, 25), "entries", 0.1, True)


def test_levels_for_a_vector():
    found = penalised(VECTOR, 2.0, None, None)
    assert (found.loss.tau, found.penalty.lam) == pytest.approx((0.1, 0.07))
    assert_allclose(found.loss.weights[[0, -1]], np.sqrt(np.log([800, 2])))
    assert_allclose(found.penalty.weights[[0, -1]], np.sqrt(np.log([100, 2])))
    found = penalised(VECTOR, 2.0, None, None, loss="huber", penalty="l1")
    assert found.loss.tau == pytest.approx(0.1 * sqrt(log(400)))
    assert found.penalty.lam == pytest.approx(0.07 * sqrt(log(50)))


def test_classical_huber_has_its_knee_at_1_345_sigma(load):
    trial = load("huber_vs_sorted", "methods=huber_classical sigma=2").plan.trials[0]
    assert penalised(VECTOR, **trial.method.arguments).loss.tau * 20 == pytest.approx(2.69)


def test_levels_for_a_decomposition():
    penalty = penalised(BOTH, 2.0, 3.0, None, penalty="l1", chi_a=0.5, bound="max_norm").penalty
    assert penalty.nuclear.lam == pytest.approx(0.7 * 0.01 * (2 + 5))
    assert (penalty.nuclear.max_norm, penalty.nuclear.op_norm) == (3, None)
    assert penalty.sparse.lam == pytest.approx(0.9 * 0.01 * sqrt(log(100)) + 0.015)
    penalty = penalised(BOTH, 2.0, 3.0, None, chi_a=0.5, bound="op_norm").penalty
    assert (penalty.nuclear.max_norm, penalty.nuclear.op_norm) == (None, 3)
    largest = penalty.sparse.lam * penalty.sparse.weights[0]
    assert largest == pytest.approx(0.9 * 0.01 * sqrt(log(200)) + 0.015)


def test_methods_declare_what_they_are_told(load):
    def needs(study, words=""):
        return {name: list(m.needs) for name, m in load(study, words).info.methods.items()}

    assert needs("unknown_sigma") == {
        "scale_free": [],
        "sorted_huber": ["sigma"],
        "wrong_sigma": [],
    }
    assert needs("robust_pca") == {"least_squares": ["a", "sigma"], "zero": []}
    assert needs("robust_pca", "methods.least_squares.bound=none")["least_squares"] == ["sigma"]
    assert needs("multitask")["clean"] == ["oracle", "sigma"]


@pytest.mark.parametrize(
    ("study", "words", "message"),
    [
        ("sparse_eps", "sigma=0", "use q=1"),
        ("sparse_eps", "noise=none", "use q=1"),
        ("unknown_sigma", "methods.wrong_sigma.sigma=0", "use q=1"),
        ("sparse_eps", "design=entries", "matrix"),
        ("sparse_eps", "noise=student_t noise.df=0", "above 0"),
        ("sparse_eps", "design=toeplitz design.rho=1", "rho"),
        ("sparse_eps", "methods.sorted_huber.bound=max_norm", "bound"),
        ("sparse_eps", "methods.sorted_huber.chi=2", "chi"),
        ("lowrank_eps", "methods.sorted_huber.chi=2", "chi"),
        ("lowrank_eps", "methods.sorted_huber.penalty=l1", "penalty"),
        ("robust_pca", "methods.least_squares.tau=2", "tau"),
    ],
)
def test_settings_that_cannot_work_are_refused(load, study, words, message):
    with pytest.raises(ConfigError, match=message):
        load(study, words)


@pytest.mark.parametrize("design", ["gaussian", "entries_nonuniform", "identity", "multitask"])
@pytest.mark.parametrize("q", [1, 2])
def test_errors_scale_with_the_data(fits, design, q):
    def error(unit):
        sizes = "d1=6 d2=5 sparsity=2 epsilon=0.05" + " n=120" * (design != "identity")
        words = f"design={design} {sizes} methods=sorted_huber methods.sorted_huber.q={q}"
        scaled = {"sigma": 0.1, "signal": 5, "spikiness": 1, "magnitude": 50}
        words += "".join(f" {name}={value * unit}" for name, value in scaled.items())
        return fits("decomposition_eps", words).squared_error.item() / unit**2

    assert error(1000) == pytest.approx(error(1), rel=0.02)


def test_the_oracle_and_zero_ignore_the_outliers(fits):
    words = "methods=[clean,least_squares,zero] n=200 p=30 sparsity=4 epsilon=[0,0.2]"
    errors = fits("huber_vs_sorted", words).pivot(index="epsilon", columns="method").squared_error
    assert_allclose(errors.clean, errors.least_squares[0], rtol=1e-2)
    assert errors.least_squares[0.2] > 50 * errors.clean[0.2]
    assert_allclose(errors.zero, 400)
