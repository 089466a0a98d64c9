"""Forms of input, bad input, and fits that stop early."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import solvers as s

X = np.random.default_rng(0).integers(-5, 6, size=(30, 8)).astype(float)
Y = X[:, 0] - 2 * X[:, 1] + np.arange(30) % 3
LOSS, PENALTY = s.SortedHuber(0.2), s.Slope(0.1)


def frozen(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def spoilt(array, value):
    array = array.copy()
    array.flat[-1] = value
    return array


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.int8),
        lambda a: a.astype(">f8"),
        lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
        np.asfortranarray,
        np.ndarray.tolist,
        frozen,
    ],
)
def test_forms_of_array_give_the_same_fit(form):
    expected = s.solve(X, Y, LOSS, PENALTY).coef
    np.testing.assert_allclose(s.solve(form(X), form(Y), LOSS, PENALTY).coef, expected, atol=1e-6)


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array]
)
def test_sparse_forms_give_the_same_fit(form):
    fit = s.solve(form(X.astype(int)), Y, LOSS, PENALTY)
    np.testing.assert_allclose(fit.coef, s.solve(X, Y, LOSS, PENALTY).coef, atol=1e-6)


@pytest.mark.parametrize("design", [s.Identity(X.shape), s.MultiTask(frozen(X[:, :4]))])
def test_inputs_are_not_written_to(design):
    loss = s.SortedHuber(0.1, frozen(s.sorted_weights(X.size)))
    first = s.solve(design, frozen(X), loss, s.Nuclear(0.01))
    before = first.coef.copy()
    s.solve(design, frozen(X), loss, s.Nuclear(0.02, max_norm=0.5), start=first)
    np.testing.assert_array_equal(first.coef, before)


@pytest.mark.parametrize("penalty", [PENALTY, s.L1(0), s.L1(1e9)])
@pytest.mark.parametrize("y", [Y, spoilt(Y, 0), 0 * Y])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_non_finite_design_is_always_refused(form, value, cause, y, penalty):
    design = form(spoilt(X, value))
    for options in ({}, {"max_iter": 0}, {"start": s.solve(X, Y, LOSS, PENALTY)}):
        with pytest.raises(ValueError, match=f"X contains {cause}"):
            s.solve(design, y, LOSS, penalty, **options)
    with pytest.raises(ValueError, match=f"X contains {cause}"):
        s.fixed_steps(design, [(y, LOSS, penalty)], steps=2, step_size=0.1, outlier_step_size=0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: s.solve(X, spoilt(Y, np.nan), LOSS, PENALTY), "y contains NaN"),
        (lambda: s.solve(X, spoilt(Y, np.inf), LOSS, PENALTY), "y contains infinity"),
        (lambda: s.solve(X, 1e200 * Y, LOSS, PENALTY), "y is too large"),
        (lambda: s.solve(X, 1e-200 * Y, LOSS, PENALTY), "y is too small"),
        (lambda: s.solve(X, np.ma.masked_less(Y, 0), LOSS, PENALTY), "masked"),
        (lambda: s.solve(X, Y[1:], LOSS, PENALTY), r"y has shape \(29,\)"),
        (lambda: s.solve(X + 1j, Y, LOSS, PENALTY), "real numbers"),
        (lambda: s.solve(X[:0], Y[:0], LOSS, PENALTY), "non-empty"),
        (lambda: s.solve(X, Y, PENALTY, LOSS), "loss must be"),
        (lambda: s.solve(X, Y, LOSS, s.Nuclear(1)), "matrix parameter"),
        (lambda: s.solve(spoilt(X, np.nan).reshape(30, 2, 4), Y, LOSS, s.Nuclear(1)), "NaN"),
        (lambda: s.solve(X, Y, LOSS, s.Slope(1, [2, 1])), "2 weights for 8 coefficients"),
        (lambda: s.solve(X, Y, s.SortedHuber(1, [2, 1]), PENALTY), "2 weights for 30 labels"),
        (lambda: s.solve(X, Y, LOSS, PENALTY, tol=-1), "tol"),
        (lambda: s.solve(X, Y, LOSS, PENALTY, start=np.zeros(8)), "start"),
        (lambda: s.solve(s.MultiTask(X), np.ones((29, 2)), LOSS, PENALTY), "y has shape"),
        (lambda: s.MultiTask(spoilt(X, np.nan)), "X contains NaN"),
        (lambda: s.Entries([0, 3], [0, 0], (3, 3)), "rows holds 3, out of the range"),
        (lambda: s.Entries([0, 1], [0, -1], (3, 3)), "cols holds -1"),
        (lambda: s.Entries([0.5], [0], (3, 3)), "integers"),
        (lambda: s.Entries([0, 1], [0], (3, 3)), "length"),
        (lambda: s.Entries([0], [0], (30, 8)).predict(s.Factors(X, Y[:8], X[:2])), "factors"),
        (lambda: s.Identity((3, 0)), "shape"),
        (lambda: s.Slope(1, [1, 2]), "non-increasing"),
        (lambda: s.SortedHuber(1, [1, -1]), "non-negative"),
        (lambda: s.Slope(1, [np.nan]), "weights contains NaN"),
        (lambda: s.L1(-1), "lam"),
        (lambda: s.Huber(np.nan), "tau"),
        (lambda: s.Nuclear(1, max_norm=-1), "max_norm"),
        (lambda: s.LeastSquares(3), "q must be"),
        (lambda: s.LowRankPlusSparse(s.L1(1), s.L1(1)), "Nuclear"),
        (lambda: s.sorted_weights(5, A=0.5), "A must be"),
    ],
)
def test_bad_input_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize(("option", "value"), [("max_iter", 1), ("max_iter", 0), ("timeout", 0)])
def test_stopping_early_warns_and_sets_the_status(option, value):
    with pytest.warns(s.ConvergenceWarning, match=option) as caught:
        fit = s.solve(X, Y, LOSS, PENALTY, **{option: value})
    assert fit.status == option
    assert f"relative duality gap is {fit.gap / fit.objective:.3g}," in str(caught[0].message)
    assert 0 < fit.objective - s.solve(X, Y, LOSS, PENALTY).objective <= fit.gap


def test_the_solvers_import_no_framework():
    heavy = {"sim", "hydra", "joblib", "pandas", "sklearn"}
    code = f"import solvers, sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


class RunningSums(s.Design):
    """A user's design: the running sums of the coefficients, written as the manual says."""

    shape = label_shape = (30,)
    square_sum = 30 * 31 / 2

    def apply(self, x):
        return x.cumsum(axis=1)

    def adjoint(self, v):
        return v[:, ::-1].cumsum(axis=1)[:, ::-1]

    def ridge(self, prior, labels, weight):
        systems = np.eye(30) + weight[:, :, None] * (self.matrix().T @ self.matrix())
        return np.linalg.solve(systems, (prior + weight * self.adjoint(labels))[..., None])[..., 0]

    def unexplained(self, v):
        return 0 * v

    def matrix(self):
        return np.tri(30)


@pytest.mark.parametrize("q", [1, 2])
def test_a_design_of_ones_own(q):
    fits = [s.solve(each, Y, s.Huber(0.2, q), s.L1(0.01)) for each in (RunningSums(), np.tri(30))]
    assert fits[0].objective == pytest.approx(fits[1].objective, rel=1e-6)
