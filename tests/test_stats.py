from dataclasses import astuple

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import ndtri
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from memrig import stats
from memrig.stats import Comparison, Estimate


def limits(estimate):
    return estimate.low, estimate.high


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def ones(count, total):
    return [1] * count + [0] * (total - count)


@pytest.mark.parametrize("count", [0, 1, 24, 55])
def test_proportion_is_wilsons(count):
    expected = proportion_confint(count, 55, method="wilson")
    assert astuple(stats.proportion(ones(count, 55))) == approx((count / 55, *expected, 55))


def test_copies_within_a_cluster_add_no_information():
    once = stats.proportion(ones(4, 12), range(12))
    copied = stats.proportion(ones(4, 12) * 10, [*range(12)] * 10)
    assert limits(copied) == approx(limits(once))


def test_a_perfect_score_keeps_its_doubt():
    assert 0.7 < stats.proportion([1] * 50, [*range(5)] * 10).low < 0.93
    assert 0.07 < stats.proportion([0] * 50, [*range(5)] * 10).high < 0.3


def test_mean_and_paired_difference_match_scipy_and_statsmodels():
    first, second = np.random.default_rng(0).normal(size=(2, 60))
    assert limits(stats.mean(first)) == approx(
        tuple(scipy.stats.ttest_1samp(first, 0).confidence_interval())
    )
    paired, expected = stats.paired_difference(first, second), scipy.stats.ttest_rel(first, second)
    assert (*limits(paired), paired.p_value) == approx(
        (*expected.confidence_interval(), expected.pvalue)
    )
    clusters = np.arange(60) % 6
    fit = OLS(first - second, np.ones(60)).fit(
        cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True
    )
    assert limits(stats.mean(first - second, clusters)) == approx(tuple(fit.conf_int()[0]))
    assert stats.paired_difference(first, second, clusters).p_value == approx(fit.pvalues[0])


def test_differences_without_spread():
    same = stats.paired_difference(ones(20, 55), ones(20, 55))
    assert (same.value, same.p_value) == (0, 1)
    assert same.high == -same.low == approx(3 / 55, rel=0.1)  # the rule of three
    assert stats.paired_difference([20.5, 31], [20.5, 31]) == Comparison(0, 0, 0, 2, 1)
    assert stats.paired_difference([2.1, 3.2, 4.3], [2, 3.1, 4.2]).p_value == 0.25


@pytest.mark.parametrize(("wins", "losses"), [(3, 0), (5, 0), (6, 0), (9, 3), (14, 3)])
def test_paired_answers_are_judged_as_mcnemars_exact_test_does(wins, losses):
    result = stats.paired_difference(ones(wins, 55), ones(losses, 55)[::-1])
    significant = scipy.stats.binomtest(wins, wins + losses).pvalue < 0.05
    assert (result.p_value < 0.05) == (result.low > 0) == significant


def test_sum_of_proportions():
    single = stats.sum_of_proportions([30], [200])
    assert limits(single) == approx(proportion_confint(30, 200, method="agresti_coull"), abs=1e-3)
    never = stats.sum_of_proportions([0] * 10, [200] * 10)
    assert astuple(never) == approx((0, 0, 0.024, 2000), abs=1e-3)


@pytest.mark.parametrize("rates", [[0.1] * 10, [0.001] * 10, [0.97] + [0.002] * 9])
def test_sum_of_proportions_covers(rates):
    draws = np.random.default_rng(0).binomial(200, rates, size=(400, 10))
    assert (
        np.mean([covers(stats.sum_of_proportions(d, [200] * 10), sum(rates)) for d in draws]) > 0.92
    )


def test_balanced_accuracy_and_d_prime():
    truth, said_yes = ones(20, 100), ones(15, 20) + ones(8, 80)
    accuracy = stats.balanced_accuracy(truth, np.equal(truth, said_yes))
    youden = confint_proportions_2indep(15, 20, 8, 80, method="newcomb")
    assert astuple(accuracy) == approx((0.825, *((1 + j) / 2 for j in youden), 100))
    z = scipy.stats.norm.ppf
    assert stats.d_prime(truth, said_yes).value == approx(z(15.5 / 21) - z(8.5 / 81))
    perfect = stats.d_prime(truth, truth)
    assert 0 < perfect.low < perfect.value < perfect.high < 10
    assert stats.balanced_accuracy(truth, np.equal(truth, 0)).value == 0.5


@pytest.mark.parametrize("count", [5, 12, 40])
@pytest.mark.parametrize("unequal", [False, True])
def test_coverage_and_false_positives_with_clusters(count, unequal):
    """A latent correlation of 0.3 within clusters; 300 runs have a standard error of 1.3 points."""
    random = np.random.default_rng(0)
    sizes = np.geomspace(2, 24, count).round().astype(int) if unequal else 8
    index = np.repeat(np.arange(count), sizes)
    clusters, truth = index.tolist(), np.arange(len(index)) % 3 == 0
    outcomes, ignoring_clusters = [], []
    for _ in range(300):
        a, b = 0.3**0.5 * random.normal(size=(2, count))[:, index] + 0.7**0.5 * random.normal(
            size=(2, len(index))
        )
        said_yes = a < np.where(truth, ndtri(0.7), ndtri(0.2))
        ignoring_clusters.append(covers(stats.proportion((a < 0).tolist()), 0.5))
        outcomes.append(
            [
                covers(stats.proportion((a < 0).tolist(), clusters), 0.5),
                covers(stats.mean(a.tolist(), clusters), 0),
                stats.paired_difference((a < 0).tolist(), (b < 0).tolist(), clusters).p_value
                > 0.05,
                covers(stats.balanced_accuracy(truth, said_yes == truth, clusters), 0.75),
                covers(stats.d_prime(truth, said_yes, clusters), ndtri(0.7) - ndtri(0.2)),
            ]
        )
    assert np.mean(outcomes, axis=0).min() >= 0.91
    assert np.mean(ignoring_clusters) < 0.88


def test_a_real_difference_is_found():
    clusters = np.arange(240) % 12
    first, second = np.random.default_rng(0).random((2, 240)) < [[0.7], [0.5]]
    assert stats.paired_difference(first, second, clusters).p_value < 0.05


def test_unpaired_rates_agree_with_the_paired_test_and_with_welchs():
    clusters = [*range(12)] * 20
    first, second = np.random.default_rng(0).random((2, 240)) < [[0.6], [0.5]]
    shared = stats.difference_of_proportions(first, second, clusters, clusters)
    paired = stats.paired_difference(first, second, clusters)
    assert (*limits(shared), shared.p_value) == approx((*limits(paired), paired.p_value))
    apart = stats.difference_of_proportions(first, second[:200], range(240), range(240, 440))
    welch = scipy.stats.ttest_ind(1.0 * first, 1.0 * second[:200], equal_var=False)
    assert limits(apart) == approx(tuple(welch.confidence_interval()), abs=0.002)
    assert stats.difference_of_proportions([1], [], "a", "").value is None


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_is_capped_and_keeps_the_order(p_values):
    adjusted = stats.holm(p_values)
    assert all(p <= q <= 1 for p, q in zip(p_values, adjusted, strict=True))
    assert [q for _, q in sorted(zip(p_values, adjusted, strict=True))] == sorted(adjusted)


def test_holm_matches_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.03, 0.04, 0.7]
    assert stats.holm(p_values) == approx(list(multipletests(p_values, method="holm")[1]))


ROWS = st.lists(
    st.tuples(st.booleans(), st.booleans(), st.floats(0, 1), st.sampled_from("abcd")), min_size=1
)


@given(ROWS, st.data())
def test_row_order_changes_no_bit(rows, data):
    def estimates(rows):
        truth, yes, share, clusters = zip(*rows, strict=True)
        return [
            stats.proportion(share, clusters),
            stats.mean(share, clusters),
            stats.paired_difference(share, yes, clusters),
            stats.balanced_accuracy(truth, yes, clusters),
            stats.d_prime(truth, yes, clusters),
        ]

    assert estimates(rows) == estimates(data.draw(st.permutations(rows)))
    assert all(e.low is None or covers(e, e.value) for e in estimates(rows))


def test_too_little_data_is_undefined():
    assert stats.mean([]) == stats.proportion([], []) == Estimate(None, None, None, 0)
    assert stats.proportion([1, 0], "aa") == Estimate(0.5, None, None, 2)
    assert stats.paired_difference([1], [0]) == Comparison(1, None, None, 1, None)
    assert stats.d_prime([1, 1], [1, 0]) == Estimate(None, None, None, 2)
    assert stats.sum_of_proportions([1, 0], [2, 0]) == Estimate(None, None, None, 2)
    assert stats.holm([]) == []


def test_misuse_is_refused():
    for call in [
        lambda: stats.mean([1, float("nan")]),
        lambda: stats.proportion([0, 2]),
        lambda: stats.mean([1, 2], ["a"]),
        lambda: stats.sum_of_proportions([3], [2]),
    ]:
        with pytest.raises(ValueError):
            call()
