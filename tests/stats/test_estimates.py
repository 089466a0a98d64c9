"""Standard errors are checked against the spread that they claim to measure."""

import numpy as np
import pytest
from scipy import stats

from sim.stats import estimates
from sim.stats.paired import difference

ESTIMATORS = {
    "mean": estimates.mean,
    "root": estimates.root_mean_square,
    "median": estimates.Quantile(0.5),
    "q90": estimates.Quantile(0.9),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_standard_errors_match_the_spread_over_repeated_studies(name):
    rng = np.random.default_rng(0)
    shared = rng.chisquare(8, (2000, 400))
    first, second = (shared + rng.chisquare(2, shared.shape) for _ in range(2))
    first[:, :50] = np.nan
    estimator = ESTIMATORS[name]
    results = [estimator(first)]
    if not isinstance(estimator, estimates.Quantile):
        results.append(difference(estimator, first, second))
    for found in results:
        assert found.mcse.mean() == pytest.approx(found.value.std(), rel=0.08)
        assert set(found.used) == {350}


def test_the_bootstrap_of_a_difference_of_quantiles_errs_on_the_safe_side():
    rng = np.random.default_rng(0)
    first, second = rng.chisquare(8, (300, 100)) + rng.chisquare(2, (2, 300, 100))
    found = difference(estimates.Quantile(0.5), first, second)
    assert 1 < found.mcse.mean() / found.value.std() < 1.3
    too_few = difference(estimates.Quantile(0.9), first[:1, :30], second[:1, :30])
    assert np.isfinite(too_few.value) and np.isnan([too_few.mcse, too_few.low]).all()


def ends(found):
    return found.low, found.high


def test_intervals_agree_with_scipy():
    a, b = np.random.default_rng(1).normal(size=(2, 1, 12))
    paired = ends(difference(estimates.mean, a, b))
    assert np.ravel(paired) == pytest.approx(stats.ttest_rel(a[0], b[0]).confidence_interval())
    for hits in (0, 3, 12):
        share = estimates.proportion((np.arange(12.0) < hits)[None].astype(float))
        wilson = stats.binomtest(hits, 12).proportion_ci(method="wilson")
        assert np.ravel(ends(share)) == pytest.approx(wilson)
        assert share.mcse[0] == pytest.approx(np.sqrt(hits * (12 - hits) / 12**3))
    values = np.random.default_rng(2).normal(size=(1, 80))
    for level in (0.5, 0.9, 0.95):
        exact = stats.quantile_test(values[0], p=level).confidence_interval()
        assert np.ravel(ends(estimates.Quantile(level)(values))) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("level", "value", "mcse"), [(0.9, 10, 35), (0.95, 20, 73), (0.99, 100, 381)]
)
def test_a_quantile_is_left_out_without_enough_replicates(level, value, mcse):
    counts = np.array([value - 1, value, mcse - 1, mcse])
    values = np.where(np.arange(mcse) < counts[:, None], np.arange(mcse) ** 2, np.nan)
    found = estimates.Quantile(level)(values)
    assert np.isnan(found.value[0])
    assert found.value[1:] == pytest.approx(np.nanquantile(values[1:], level, axis=1))
    assert np.isnan(found.mcse).tolist() == [True, True, True, False]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_no_replicate_or_one_gives_no_standard_error(name):
    found = ESTIMATORS[name](np.array([[np.nan, np.nan], [1.0, np.nan], [0.0, np.nan]]))
    assert np.isnan(found.value[0])
    assert np.isnan(found.mcse).all()


def test_a_mean_is_dominated_when_one_replicate_doubles_it():
    nan = np.nan
    values = [[1, 1, 1, 4.9], [1, 1, 1, 5.1], [0, 0, 0, 0], [9, nan, nan, nan], [1, 1, 1, np.inf]]
    assert estimates.dominated(np.array(values)).tolist() == [False, True, False, False, True]


def test_a_rates_interval_stays_within_0_and_1_and_is_never_a_point():
    values = np.array([[0.0] * 10, [1.0] * 10, [0.9] + [0.0] * 9, [0.1] * 10, [0.49, 0.51] * 5])
    found = estimates.rate(values)
    assert (found.low >= 0).all() and (found.high <= 1).all()
    assert (found.high - found.low)[:4].min() > 0.25
    assert found.high[4] == pytest.approx(estimates.mean(values).high[4], rel=1e-4)


@pytest.mark.parametrize("estimator", [estimates.proportion, estimates.rate])
def test_shares_that_always_agree_may_still_differ(estimator):
    same = np.array([[1.0] * 20, [0.0, 1.0] * 10])
    found = difference(estimator, same, same)
    assert (found.low < -0.1).all() and (found.high > 0.1).all()
