"""Each law's defining property."""

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

from sim.laws import contamination, design, noise, truth
from solvers import as_design

MANY = 100_000


def follows(values, law):
    return stats.kstest(np.ravel(values), law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "options", "covariance"),
    [
        (design.gaussian, {}, np.eye(6)),
        (design.rademacher, {}, np.eye(6)),
        (design.uniform, {}, np.eye(6)),
        (design.student_t, {"df": 8}, np.eye(6)),
        (design.toeplitz, {"rho": -0.7}, linalg.toeplitz((-0.7) ** np.arange(6))),
        (design.equicorrelated, {"rho": 0.4}, 0.4 + 0.6 * np.eye(6)),
    ],
)
def test_dense_designs_are_centred_with_their_covariance(rng, draw, options, covariance):
    X = draw(rng, MANY, (2, 3), **options)
    assert X.shape == (MANY, 2, 3)
    rows = X.reshape(MANY, 6)
    assert_allclose(rows.mean(axis=0), 0, atol=0.02)
    assert_allclose(rows.T @ rows / MANY, covariance, atol=0.03)


def test_dense_designs_have_their_marginals(rng):
    size = (5000, (2,))
    assert follows(design.gaussian(rng, *size), stats.norm())
    assert follows(design.uniform(rng, *size), stats.uniform(-(3**0.5), 2 * 3**0.5))
    assert follows(design.student_t(rng, *size, 3), stats.t(3, scale=1 / stats.t(3).std()))
    assert set(design.rademacher(rng, *size).flat) == {-1, 1}


@pytest.mark.parametrize(
    ("draw", "options", "rows", "cols"),
    [
        (design.entries, {}, [1, 1, 1], [1, 1]),
        (design.entries_nonuniform, {"ratio": 3}, [3, 2, 1], [3, 1]),
    ],
)
def test_entries_are_sampled_with_their_probabilities(rng, draw, options, rows, cols):
    shares = draw(rng, MANY, (3, 2), **options).correlate(np.ones(MANY)) / MANY
    assert_allclose(shares, np.outer(rows, cols) / sum(rows) / sum(cols), atol=0.006)


def test_identity_and_multitask_labels(rng):
    theta = rng.standard_normal((3, 2))
    assert_array_equal(design.identity((3, 2)).predict(theta), theta)
    tasks = design.multitask(rng, 2000, (3, 2))
    assert_allclose(tasks.predict(theta), tasks.X @ theta)
    assert follows(tasks.X, stats.norm())


NOISES = {
    "gaussian": lambda rng, size, X: noise.gaussian(rng, size, 3),
    "rademacher": lambda rng, size, X: noise.rademacher(rng, size, 3),
    "skewed": lambda rng, size, X: noise.skewed(rng, size, 3, 0.2),
    "student_t": lambda rng, size, X: noise.student_t(rng, size, 3, 8),
    "lognormal": lambda rng, size, X: noise.lognormal(rng, size, 3, 0.5),
    "contaminated_normal": lambda rng, size, X: noise.contaminated_normal(rng, size, 3, 0.1, 3),
    "heteroscedastic": lambda rng, size, X: noise.heteroscedastic(rng, size, 3, X),
    "nonlinear": lambda rng, size, X: noise.nonlinear(rng, size, 3, X),
}


@pytest.mark.parametrize("name", NOISES)
@pytest.mark.parametrize("draw", [design.gaussian, design.multitask])
def test_noise_is_centred_with_standard_deviation_sigma(rng, name, draw):
    X = draw(default_rng(1), MANY, (30, 1))
    values = NOISES[name](rng, as_design(X).label_shape, X)
    assert values.shape == as_design(X).label_shape
    assert abs(values.mean()) < 0.04
    assert values.std() == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("name", NOISES)
@pytest.mark.parametrize(
    "draw", [design.gaussian, design.rademacher, design.entries, design.multitask]
)
def test_noise_is_uncorrelated_with_the_features(rng, name, draw):
    X = as_design(draw(default_rng(1), MANY, (3, 2)))
    values = NOISES[name](rng, X.label_shape, X)
    errors = np.sqrt(abs(X.matrix()).T ** 2 @ values.ravel() ** 2)
    assert np.abs(X.correlate(values).ravel() / errors).max() < 4


def test_noises_have_their_marginals(rng):
    assert not noise.none((4, 2)).any()
    assert follows(noise.gaussian(rng, (5000,), 2), stats.norm(scale=2))
    assert follows(noise.student_t(rng, (5000,), 2, 3), stats.t(3, scale=2 / stats.t(3).std()))
    assert set(noise.rademacher(rng, (100,), 2)) == {-2, 2}
    assert_allclose(np.unique(noise.skewed(rng, (100,), 2, 0.2)), [-1, 4])


def test_the_features_decide_dependent_noise(rng):
    X = rng.standard_normal((1000, 1))
    size = np.abs(X[:, 0])
    assert np.corrcoef(np.abs(noise.heteroscedastic(rng, (1000,), 1, X)), size)[0, 1] > 0.9999
    assert np.corrcoef(noise.nonlinear(rng, (1000,), 1, X), size)[0, 1] > 0.9999


def contaminate(name, count):
    rng = default_rng(2)
    X, coef = design.multitask(rng, 50, (3, 4)), rng.standard_normal((3, 4))
    y = X.predict(coef) + 1
    arguments = {
        "shift_first": (y, count, 7),
        "flip": (rng, y, count),
        "adversary": (y, count, 7, X, coef),
    }.get(name, (rng, y, count, 7))
    y.flags.writeable = False
    return y, getattr(contamination, name)(*arguments)


@pytest.mark.parametrize("name", ["shift_first", "shift", "random_sign", "flip", "adversary"])
def test_outliers_are_counted_exactly_and_nested(name):
    y, earlier = contaminate(name, 0)
    assert_array_equal(earlier, y)
    for count in (1, 17, 199, 200):
        _, later = contaminate(name, count)
        assert np.count_nonzero(later != y) == count
        assert_array_equal(later[earlier != y], earlier[earlier != y])
        earlier = later


@pytest.mark.parametrize(("name", "amounts"), [("shift", [0, 7]), ("random_sign", [-7, 0, 7])])
def test_outliers_have_their_size_and_are_scattered(name, amounts):
    y, changed = contaminate(name, 60)
    assert_array_equal(np.unique((changed - y).round(9)), amounts)
    assert 15 < np.count_nonzero(changed[:25] != y[:25]) < 45


def test_flipped_labels_change_sign():
    y, changed = contaminate("flip", 60)
    assert_array_equal(np.abs(changed), np.abs(y))


def test_the_adversary_pushes_the_most_aligned_labels():
    X, y = np.array([[1.0, 9], [-3, 0], [2, 0], [0, -8]]), np.zeros(4)
    assert_array_equal(contamination.adversary(y, 2, 5, X, np.array([2.0, 0])), [0, 5, -5, 0])
    assert_array_equal(contamination.adversary(y, 2, 5, X, np.zeros(2)), [0, -5, 5, 0])


def test_sparse_truths(rng):
    assert_array_equal(truth.sparse(4, 2, 3), [3, 3, 0, 0])
    assert_allclose(truth.approx_sparse(4, 2, 3, decay=2), [3, 3, 3 * 4 / 9, 3 / 4])
    assert not truth.approx_sparse(4, 0, 3, decay=2).any()
    coef = truth.sparse_random(rng, 100, 30, 3)
    assert np.count_nonzero(coef) == 30 > np.count_nonzero(coef[:50])
    assert set(coef) == {-3, 0, 3}


def test_low_rank_truths_have_their_singular_values(rng):
    assert_allclose(linalg.svdvals(truth.low_rank(rng, 6, 4, 2, 3)), [3, 3, 0, 0], atol=1e-12)
    assert_allclose(linalg.svdvals(truth.approx_low_rank(rng, 4, 6, 2, 3, 1)), [3, 3, 2, 1.5])
    assert not truth.low_rank(rng, 6, 4, 0, 3).any()


def test_singular_vectors_favour_no_direction(rng):
    draws = np.array([truth.low_rank(rng, 3, 2, 1, 1) for _ in range(1500)])
    assert_allclose(draws.mean(axis=0), 0, atol=0.045)
    assert_allclose((draws**2).mean(axis=0), 1 / 6, atol=0.025)


def test_decompositions_have_their_rank_support_and_spikiness(rng):
    for (low_rank, sparse), bound in [
        (truth.low_rank_sparse(rng, 6, 8, 2, 5, 3, 0.4), 0.4),
        (truth.decomposition(rng, 100, 6, 8, 2, 5, 3, 0.4), 0.04),
    ]:
        assert np.linalg.matrix_rank(low_rank) == 2
        assert np.abs(low_rank).max() == pytest.approx(bound)
        assert_array_equal(np.abs(sparse[sparse != 0]), [3] * 5)


@pytest.mark.parametrize(
    ("draw", "options", "law"),
    [
        (noise.student_t, {"df": 1}, stats.cauchy(scale=3)),
        (noise.student_t, {"df": 3, "standardise": False}, stats.t(3, scale=3)),
        (
            noise.lognormal,
            {"sdlog": 0.5, "standardise": False},
            stats.lognorm(0.5, -3 * np.e**0.125, 3),
        ),
    ],
)
def test_unscaled_noises_are_sigma_times_their_law(rng, draw, options, law):
    assert follows(draw(rng, (5000,), 3, **options), law)


def test_contaminated_normal_noise_is_its_mixture(rng):
    values = noise.contaminated_normal(rng, (5000,), 1, 0.2, 10, standardise=False)
    mixture = stats.kstest(values, lambda x: 0.8 * stats.norm.cdf(x) + 0.2 * stats.norm.cdf(x / 10))
    assert mixture.pvalue > 1e-3


def test_blocks_are_consecutive_and_nested():
    def changed(seed, count, **options):
        return np.flatnonzero(
            contamination.block(default_rng(seed), np.zeros(20), count, 1, **options)
        )

    for seed in range(50):
        few, many = changed(seed, 3), changed(seed, 8)
        assert np.ptp(few) == 2 and np.ptp(many) == 7 and set(few) < set(many)
    assert_array_equal(changed(0, 3, position=1), [17, 18, 19])


def test_leverage_points_and_cellwise_outliers_change_x(rng):
    X, y = np.zeros((1000, 5)), np.zeros(1000)
    moved, labels = contamination.leverage(rng, X, y, 100, 20, location=50, scale=2)
    assert_array_equal(moved.any(axis=1), labels == 20)
    assert follows(moved[labels == 20], stats.norm(50, 2)) and labels.sum() == 2000
    cells, labels = contamination.cellwise(rng, X, y, 0.1, 7)
    assert (cells == 7).sum() == 500 and not labels.any() and not X.any()


def test_a_truth_of_given_values_is_padded_with_zeros():
    assert_array_equal(truth.values(4, [3, 1.5]), [3, 1.5, 0, 0])
