from itertools import permutations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from afdb.statistics.covariates import adjusted, coefficient, design
from afdb.statistics.intervals import difference, jackknife, mean, means_without_each, ratio
from afdb.statistics.ranks import auc, auc_estimate, refitted_auc, spearman
from afdb.statistics.testing import holm, sign_flip_p

samples = st.lists(st.integers(0, 9), min_size=1, max_size=12)


def covered(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


@given(samples, samples)
def test_auc_equals_scikit_learns_and_lies_in_its_interval(first, second):
    estimate = auc_estimate(first, second)
    expected = roc_auc_score([1] * len(first) + [0] * len(second), first + second)
    assert auc(first, second) == pytest.approx(expected)
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert estimate.low < estimate.high


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holm_equals_statsmodels_and_skips_missing_tests(p):
    adjusted_p = holm([None, *p])
    assert np.isnan(adjusted_p[0])
    assert adjusted_p[1:] == pytest.approx(multipletests(p, method="holm")[1])


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1, 1), (3, 1), (2, 3)])
def test_auc_interval_covers(shift, spread):
    random = np.random.default_rng(0)
    estimates = [auc_estimate(random.normal(shift, spread, 12), random.normal(0, 1, 25)) for _ in range(300)]
    assert covered(estimates, stats.norm.cdf(shift / np.hypot(1, spread))) >= 0.92


def test_one_changed_pair_does_not_blow_up_the_interval_of_a_perfect_auc():
    assert refitted_auc(1, [1] * 12, [1] * 11 + [0.95]).low > 0.7


def test_means_and_differences_equal_scipys():
    first, second = np.random.default_rng(0).normal(size=(2, 9)) * [[1], [3]]
    welch = stats.ttest_ind(first, second[:6], equal_var=False)
    assert difference(first, [*second[:6], np.nan])[1:] == pytest.approx(
        (*welch.confidence_interval(), welch.pvalue)
    )
    assert mean(first)[1:3] == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert jackknife(first.mean(), [means_without_each(first)]) == pytest.approx(mean(first))


def test_ratio_and_correlation_intervals_cover():
    random = np.random.default_rng(0)
    ratios = [ratio(random.gamma(8, 0.1, 20), random.gamma(20, 0.05, 10)) for _ in range(400)]
    assert 0.92 <= covered(ratios, 0.8) <= 0.98
    pairs = random.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], (400, 20))
    assert 0.92 <= covered([spearman(*each.T)[1] for each in pairs], 6 / np.pi * np.arcsin(0.35)) <= 0.98


def test_coefficient_equals_statsmodels_and_covers_with_unequal_spread():
    random = np.random.default_rng(0)
    group = np.arange(30) < 6
    covariates = design(
        pl.DataFrame({"age": random.normal(60, 9, 30) + 8 * group, "sex": ["f", "m"] * 15}), ["age", "sex"]
    )
    outcomes = 2 * group + covariates[:, 0] + random.normal(size=(400, 30)) * (1 + 2 * group)
    estimates = [coefficient(outcome, group, covariates) for outcome in outcomes]
    fit = sm.OLS(outcomes[0], np.column_stack([group, covariates, np.ones(30)])).fit(cov_type="HC2")
    assert estimates[0].value == pytest.approx(fit.params[0])
    assert fit.bse[0] * 1.96 < estimates[0].high - estimates[0].value < fit.bse[0] * 2.6
    assert 0.92 <= covered(estimates, 2) <= 0.98
    values = adjusted(outcomes[0], covariates, group)
    assert values[group].mean() - values[~group].mean() == pytest.approx(fit.params[0])


def test_an_effect_that_a_covariate_determines_is_not_estimated():
    group = np.arange(10) < 5
    assert coefficient(np.arange(10.0), group, group[:, None] * 2.0).value is None


def test_values_without_spread_get_no_test():
    ages = np.linspace(40, 70, 10)
    assert mean([-1, -1, -1]) == (-1, None, None, None)
    assert coefficient(ages, np.arange(10) % 2, ages[:, None]).p is None


def test_sign_flips_agree_with_the_exact_test():
    differences = np.array([0.5, 1.2, -0.3, 0.8, 0.9, -0.1, 0.4, 0.2])
    exact = stats.permutation_test((differences,), np.sum, permutation_type="samples").pvalue
    assert sign_flip_p(differences, 20_000, np.random.default_rng(0)) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("ratings", [[1, 2, 3, 4], [1, 2, 3, 4, 5], [1, 1, 2, 3, 3], [1, 1, 1, 2, 2]])
def test_spearmans_p_keeps_its_level_over_all_orders_of_a_few_speakers(ratings):
    p = np.array([spearman(order, ratings)[1].p for order in permutations(range(len(ratings)))])
    assert all(np.mean(p <= level + 1e-12) == pytest.approx(level) for level in np.unique(p))


def test_a_ratio_agrees_with_the_difference_and_needs_a_denominator_clear_of_zero():
    random = np.random.default_rng(0)
    for first, second in random.gamma(9, 1, (100, 2, 6)) * [[1.4], [1]]:
        estimate = ratio(first, second)
        assert (estimate.low < 1 < estimate.high) == (difference(first, second).p > 0.05)
    assert ratio([0.2, 0.3, 0.25], [0, 0, 0.04, 0.01]) == (None,) * 4
