"""Null behaviour, planted effects and interval coverage, on arrays."""

import numpy as np
import pytest
from scipy import stats

from afdb.analyses.change.course import visit_effects
from afdb.analyses.deviation import comparison
from afdb.analyses.deviation.cases import Cases, corrected_p, overall_cases, single_cases
from afdb.analyses.deviation.norms import Readings
from afdb.analyses.factors import Level
from afdb.analyses.separability import protocol
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.tumour.scores import balanced_memberships
from afdb.statistics.ranks import auc, auc_estimate, stratified_auc


@pytest.fixture(autouse=True)
def _without_threads(monkeypatch):
    """Starting a pool takes longer than these tiny jobs."""
    for module in (comparison, protocol):
        monkeypatch.setattr(module, "parallel_map", lambda function, items, description: map(function, items))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def readings(values, read=None):
    read = np.ones(values.shape[:2], bool) if read is None else read
    bins = read.shape[1]
    return Readings(
        values * read[:, :, None], read, np.full(bins, 5), np.arange(bins)[:, None] % 4 == range(4)
    )


def nothing(count):
    return np.empty((count, 0))


def coverage(estimates, truth=None):
    """By default, of the estimates' own mean."""
    truth = np.mean([each.value for each in estimates]) if truth is None else truth
    return np.mean([each.low <= truth <= each.high for each in estimates])


def separability(values, is_patient, seed, covariates=None):
    kernel = SpeakerKernel(values, is_patient, covariates)
    settings = protocol.Settings(draws=1, margin=0.6, strength=100, permutations=19, seed=seed)
    return protocol.estimates(kernel, protocol.held_out_trials(kernel, settings), settings)


@pytest.mark.parametrize(
    ("shift", "expected_auc", "rejected"), [(0, (0.46, 0.54), (0.01, 0.1)), (0.4, (0.88, 0.99), (0.7, 1))]
)
def test_separability_under_the_null_and_with_an_effect(random, shift, expected_auc, rejected):
    is_patient = np.arange(22) < 14
    studies = [
        separability(random.normal(size=(22, 20, 5)) + shift * is_patient[:, None, None], is_patient, seed)
        for seed in range(100)
    ]
    aucs, shares = zip(*studies, strict=True)
    assert expected_auc[0] < np.mean([each.value for each in aucs]) < expected_auc[1]
    assert rejected[0] <= np.mean([each.p <= 0.05 for each in aucs]) <= rejected[1]
    assert min(coverage(aucs), coverage(shares)) >= 0.92
    assert np.mean([each.high - each.low for each in aucs]) < 0.7


def test_adjusting_removes_what_age_explains_and_no_more(random):
    is_patient = np.arange(30) < 18
    found = []
    for seed in range(20):
        age = random.normal(size=(30, 1)) + 1.5 * is_patient[:, None]
        aged = random.normal(size=(30, 20, 5)) + age[:, :, None] * random.normal(size=(20, 5))
        ill = aged + 0.8 * is_patient[:, None, None]
        found.append(
            [
                separability(*each, seed, covariates)[0].value
                for *each, covariates in [
                    (aged, is_patient, None),
                    (aged, is_patient, age),
                    (ill, is_patient, age),
                ]
            ]
        )
    plain, adjusted, with_effect = np.mean(found, axis=0)
    assert plain > 0.72
    assert adjusted == pytest.approx(0.5, abs=0.07)
    assert with_effect > 0.85


def test_distances_are_mean_cosine_distances_to_all_controls_but_one(random):
    from scipy.spatial.distance import cdist

    values, is_control = random.normal(size=(9, 7, 3)), np.arange(9) < 6
    values /= np.linalg.norm(values, axis=2, keepdims=True)
    read = np.ones((9, 7), bool)
    read[0, 4:] = False
    found = readings(values, read).distances(is_control)
    for time_bin in range(7):
        readers = np.flatnonzero(read[:6, time_bin])
        pairs, count = cdist(values[:, time_bin], values[readers, time_bin], "cosine"), len(readers)
        patients = np.delete(pairs[6:], time_bin % count, axis=1).mean(axis=1)
        assert found[6:, time_bin] == pytest.approx(np.log(patients + 0.02))
        controls = np.log(pairs[readers].sum(axis=1) / (count - 1) + 0.02)
        assert stats.zscore(found[readers, time_bin]) == pytest.approx(stats.zscore(controls))


def scattered(random, scales):
    """Readers who differ in how far they stray from one pattern."""
    return (
        random.normal(size=(len(scales), 80, 6))
        * (scales * random.lognormal(0, 0.1, len(scales)))[:, None, None]
    )


@pytest.mark.parametrize("controls", [4, 8, 20])
def test_a_twentieth_of_healthy_speakers_pass_the_limit(random, controls):
    is_control = np.arange(controls + 10) >= 10
    studies = [
        overall_cases(
            readings(scattered(random, np.full(controls + 10, 0.2))), is_control, nothing(controls + 10)
        )
        for _ in range(400)
    ]
    assert 0.01 < np.mean([each.p[:10] < 0.05 for each in studies]) < 0.05
    assert np.mean([auc(each.z[:10], each.z[10:]) for each in studies]) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize(("odd", "bins"), [(1, slice(None)), (3, slice(None)), (1, slice(None, None, 4))])
def test_impaired_controls_do_not_shrink_the_patients_scores(random, odd, bins):
    is_control, kept = np.arange(30) >= 10, []
    for _ in range(30):
        values = scattered(random, np.where(is_control, 0.2, 0.3))
        clean = overall_cases(readings(values), is_control, nothing(30)).z[:10].mean()
        values[-odd:, bins] *= 3
        kept.append(overall_cases(readings(values), is_control, nothing(30)).z[:10].mean() / clean)
    assert np.mean(kept) == pytest.approx(1, abs=0.07)


def test_single_cases_equal_the_t_test_and_the_regressions_prediction(random):
    import statsmodels.api as sm

    distances, is_control, ages = random.normal(size=(9, 1)), np.arange(9) < 8, random.normal(size=(9, 1))
    logs, weights = distances[:, 0], np.ones((9, 1))
    plain = single_cases(distances, weights, is_control, nothing(9))
    for case in (0, 8):
        controls = np.delete(logs[:8], case) if case < 8 else logs[:8]
        expected = stats.ttest_ind([logs[case]], controls, alternative="greater")
        assert plain.t[case] == pytest.approx(expected.statistic, abs=1e-4)
        assert plain.p[case] >= expected.pvalue - 1e-4
    predicted = sm.OLS(logs[:8], sm.add_constant(ages[:8])).fit().get_prediction([1, ages[8, 0]])
    expected = (logs[8] - predicted.predicted_mean) / predicted.se_obs
    assert single_cases(distances, weights, is_control, ages).t[8] == pytest.approx(expected[0], abs=1e-4)


def test_healthy_patients_who_read_less_score_like_controls(random):
    is_control = np.arange(32) >= 20
    aucs, beyond = [], []
    for _ in range(300):
        # The end of the text is the hardest, and most patients stop before it.
        values = random.normal(size=(32, 100, 6)) * np.linspace(0.1, 0.4, 100)[:, None]
        ends = np.where(
            random.random(32) < np.where(is_control, 0.15, 0.6), random.integers(30, 100, 32), 100
        )
        cases = overall_cases(readings(values, np.arange(100) < ends[:, None]), is_control, nothing(32))
        aucs.append(auc(cases.z[:20], cases.z[20:]))
        beyond.append(np.mean(cases.p[:20] < 0.05))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.02)
    assert 0.015 < np.mean(beyond) < 0.055


def test_flags_hold_their_rate_when_healthy_readers_slur_a_word_now_and_then(random):
    is_control, flagged, unguarded, found = np.arange(60) < 18, [], [], []
    for _ in range(20):
        distances = random.normal(size=(60, 40)) + 3 * (random.random((60, 40)) < 0.02)
        distances[59, 0] = 9
        words = [
            single_cases(each[:, None], np.ones((60, 1)), is_control, nothing(60)) for each in distances.T
        ]
        cases = Cases(*np.transpose(words, (1, 2, 0)))
        flags = corrected_p(cases, is_control) < 0.05
        flagged.append(flags[18:59].any(axis=1).mean())
        unguarded.append((stats.t.sf(cases.t[18:59], 17) < 0.05 / 40).any(axis=1).mean())
        found.append(flags[59, 0])
    assert np.mean(flagged) < 0.08 < 0.15 < np.mean(unguarded)
    assert np.mean(found) >= 0.8


def test_the_interval_of_one_score_covers(random):
    is_control, covered = np.arange(11) < 10, []
    for _ in range(400):
        distances = np.append(random.normal(size=10), 2)[:, None]
        low, high = single_cases(distances, np.ones((11, 1)), is_control, nothing(11)).interval()
        covered.append(low[10] <= 2 <= high[10])
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(("spread", "rejected"), [(1, (0.01, 0.1)), (1.25, (0.8, 1))])
def test_deviation_under_the_null_and_with_scattered_patients(random, spread, rejected):
    is_control, studies = np.arange(24) >= 14, []
    for _ in range(100):
        scales = 0.2 * random.lognormal(0, 0.08, 24) * np.where(is_control, 1, spread)
        values = random.normal(size=(24, 30, 6)) * scales[:, None, None]
        studies.append(comparison.compare(readings(values), is_control, nothing(24), 19, random))
    aucs, ratios, means = ([study[name] for study in studies] for name in ("auc", "heterogeneity", "score"))
    assert rejected[0] <= np.mean([each.p <= 0.05 for each in aucs]) <= rejected[1]
    assert np.mean([each.value for each in ratios]) == pytest.approx(spread, abs=0.02)
    assert min(coverage(aucs), coverage(ratios, spread), coverage(means)) >= 0.9


def test_a_shift_that_all_patients_share_is_not_heterogeneity(random):
    is_control = np.arange(40) >= 25
    values = random.normal(0, 0.1, (40, 100, 6)) + ~is_control[:, None, None]
    assert comparison.heterogeneity(readings(values), is_control, nothing(40)).value == pytest.approx(
        1, abs=0.03
    )


def test_thirty_and_twenty_one_patients_impaired_alike_in_different_directions(random):
    is_patient = np.arange(69) < 51
    larger = np.arange(51) < 30
    level = Level("location", "oral", ~larger, larger, mirror=False, confounder=None)
    settings = protocol.Settings(draws=1, margin=0.6, strength=100, permutations=19, seed=0)
    significant = []
    for seed in range(60):
        values = random.normal(size=(69, 100, 6))
        values[:30, :10] += 0.8
        values[30:51, 10:20] += 0.8
        kernel = SpeakerKernel(values, is_patient)
        scores = (
            protocol.held_out_trials(kernel, settings).memberships(is_patient)[0].mean(axis=1),
            balanced_memberships(kernel, level, [], 100, seed)[0],
            overall_cases(readings(values), ~is_patient, nothing(69)).z[:51],
        )
        significant.append([auc_estimate(each[larger], each[~larger]).p < 0.05 for each in scores])
    plain, balanced, deviation = np.mean(significant, axis=0)
    assert plain > 0.45
    assert max(balanced, deviation) <= 0.14


def test_stage_within_site_ignores_what_the_sites_explain(random):
    estimates = [
        stratified_auc(
            [
                (random.normal(3, 1, 9), random.normal(3, 1, 3)),
                (random.normal(0, 1, 3), random.normal(0, 1, 9)),
            ]
        )
        for _ in range(300)
    ]
    assert 0.02 <= np.mean([each.p < 0.05 for each in estimates]) <= 0.08
    assert coverage(estimates, 0.5) >= 0.92


def test_the_mixed_model_equals_statsmodels_and_covers_when_the_worst_drop_out(random):
    from statsmodels.regression.mixed_linear_model import MixedLM

    estimates = []
    for _ in range(25):
        own = random.normal(0, 1.5, 24)
        before, after = own + random.normal(size=24), own + 1 + random.normal(size=24)
        came = np.flatnonzero(before < 1)
        scores, speakers = np.r_[before, after[came]], np.r_[np.arange(24), came]
        later = (np.arange(len(scores)) >= 24)[:, None]
        estimates += visit_effects(scores, speakers, later, nothing(len(scores)))
    expected = MixedLM(scores, np.column_stack([later, np.ones(len(scores))]), speakers).fit().fe_params[0]
    assert estimates[-1].value == pytest.approx(expected, abs=1e-3)
    assert np.mean([each.value for each in estimates]) == pytest.approx(1, abs=0.2)
    assert coverage(estimates, 1) >= 0.88
