"""Every interval that a report prints, judged by how often it holds the truth.

The laws are those of a study: skewed errors, of which two methods share nearly all.
Run with -s to see the rates.
"""

import numpy as np
import pytest
from scipy import stats

from sim.stats import estimates
from sim.stats.paired import difference, exponent, winner

STUDIES = 2000
FEW = 300  # where each study needs a bootstrap


def check(name, low, high, truth, least=0.93):
    """The rate may miss `least` by three of its own standard errors."""
    rate = np.mean((low <= truth) & (truth <= high))
    print(f"{name}: {rate:.3f}")
    assert rate > least - 3 * np.sqrt(least * (1 - least) / len(low))
    assert np.isfinite(high - low).all()


def errors(studies, replicates, own):
    """Two methods' squared errors: chi-square with 10 degrees of freedom, and 1.1 times that."""
    rng, shape = np.random.default_rng(0), (studies, replicates)
    shared = rng.chisquare(10 - own, shape)
    return shared + rng.chisquare(own, shape), 1.1 * (shared + rng.chisquare(own, shape))


@pytest.mark.parametrize("replicates", [20, 100])
def test_means_and_their_differences(replicates):
    first, second = errors(STUDIES, replicates, own=1)
    for name, estimator, form in [
        ("mean", estimates.mean, np.positive),
        ("root mean square", estimates.root_mean_square, np.sqrt),
    ]:
        found = estimator(form(first))
        check(name, found.low, found.high, form(10))
        found = difference(estimator, form(second), form(first))
        check(f"difference, {name}", found.low, found.high, form(11) - form(10))


@pytest.mark.parametrize("replicates", [20, 100])
@pytest.mark.parametrize("law", [stats.norm(), stats.t(5)], ids=["normal", "t5"])
def test_standard_deviations_and_their_differences(law, replicates):
    first, other = law.rvs((2, STUDIES, replicates), random_state=0)
    found = estimates.standard_deviation(first)
    check("sd", found.low, found.high, law.std())
    found = difference(estimates.standard_deviation, first + 0.5 * other, first)
    check("difference, sd", found.low, found.high, law.std() * (np.sqrt(1.25) - 1))


@pytest.mark.parametrize("replicates", [20, 100])
@pytest.mark.parametrize(("share", "lead"), [(0.5, 0.1), (0.95, 0.02), (0.995, 0.005)])
def test_shares_and_their_differences(share, lead, replicates):
    draws = np.random.default_rng(0).random((STUDIES, replicates))
    first, second = 1.0 * (draws < share), 1.0 * (draws < share - lead)
    for name, estimator in ("share", estimates.proportion), ("rate", estimates.rate):
        found = estimator(first)
        # A count is whole, so Wilson's interval swings about its level: to 0.90 near 0 and 1.
        check(name, found.low, found.high, share, least=0.9)
        found = difference(estimator, first, second)
        check(f"difference, {name}", found.low, found.high, lead)


@pytest.mark.parametrize("replicates", [20, 100])
@pytest.mark.parametrize(("trials", "chance"), [(5, 0.01), (10, 0.1), (200, 0.05), (20, 0.95)])
def test_rates_and_their_differences(trials, chance, replicates):
    rng = np.random.default_rng(0)
    counts = rng.binomial(trials, chance, (STUDIES, replicates))
    found = estimates.rate(counts / trials)
    check("rate", found.low, found.high, chance)
    found = difference(estimates.rate, counts / trials, rng.binomial(counts, 0.9) / trials)
    check("difference, rate", found.low, found.high, 0.1 * chance)


@pytest.mark.parametrize("own", [0.01, 2])
@pytest.mark.parametrize(("level", "replicates"), [(0.5, 20), (0.5, 100), (0.9, 40), (0.95, 100)])
def test_quantiles_and_their_differences(level, replicates, own):
    first, second = errors(STUDIES, replicates, own)
    estimator, truth = estimates.Quantile(level), stats.chi2.ppf(level, 10)
    found = estimator(first)
    check("quantile", found.low, found.high, truth)
    found = difference(estimator, second[:FEW], first[:FEW])
    check("difference, quantile", found.low, found.high, 0.1 * truth)


@pytest.mark.parametrize("replicates", [20, 100])
@pytest.mark.parametrize("estimator", [estimates.mean, estimates.Quantile(0.5)], ids=["mean", "q"])
def test_exponents_although_cells_share_their_replicates(estimator, replicates):
    rng, x = np.random.default_rng(0), np.array([100.0, 200.0, 400.0])
    draws = rng.chisquare(9.9, (FEW, 1, replicates)) + rng.chisquare(0.1, (FEW, 3, replicates))
    *_, low, high = np.transpose([exponent(estimator, x, own / x[:, None]) for own in draws])
    check("exponent", low, high, -1)


@pytest.mark.parametrize(
    ("estimator", "better", "offsets"),
    [
        (estimates.mean, "lower", (0, 0)),
        (estimates.Quantile(0.5), "higher", (0, 0)),
        (estimates.mean, 10.0, (-1, 1)),
    ],
)
def test_one_of_two_equally_good_methods_is_seldom_marked(estimator, better, offsets):
    first, second = errors(FEW, 30, own=0.01)
    pairs = np.stack([first + offsets[0], second / 1.1 + offsets[1]], axis=1)
    assert np.mean([winner(estimator, pair, better) is not None for pair in pairs]) < 0.08


def test_a_mean_with_rare_breakdowns_is_covered_only_by_many_replicates():
    """3% of the fits are 20 times worse. The manual states this limit."""
    rng = np.random.default_rng(0)
    for replicates, least, most in (20, 0.4, 0.6), (100, 0.8, 0.9), (1000, 0.92, 0.96):
        values = errors(STUDIES, replicates, own=1)[0]
        found = estimates.mean(values * np.where(rng.random(values.shape) < 0.03, 20, 1))
        rate = np.mean(np.abs(found.value - 15.7) <= found.high - found.value)
        print(f"mean with breakdowns, {replicates}: {rate:.3f}")
        assert least < rate < most
