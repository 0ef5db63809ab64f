"""Agreement between and within raters, against formulas written out here."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from afdb import AfdbError
from afdb.statistics.agreement import repeated, two_way
from testbed.corpora import frames_corpus, synthetic_scores

# Shrout and Fleiss (1979), table 2.
JUDGED = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])


def rated(path, values, speakers=None):
    names = [f"r{at}" for at in range(len(values))]
    recordings = {"recording_id": names, "speaker_id": speakers or names}
    corpus = frames_corpus(path, {name: synthetic_scores(3) for name in names}, recordings=recordings)
    rows = [(names[at], f"j{rater}", "ease", float(value)) for (at, rater), value in np.ndenumerate(values)]
    sheet = pl.DataFrame(rows, ["recording_id", "rater", "scale", "value"], orient="row")
    corpus.import_("ratings", sheet.drop_nans())
    return corpus


def shrout_and_fleiss(values):
    """Each correlation with its limits, by the paper's formulas, or for icc_2 by Tian and Cappelleri's."""
    (n, k), f = values.shape, lambda *degrees: stats.f.ppf(0.975, *degrees)
    items, judges = k * values.mean(axis=1).var(ddof=1), n * values.mean(axis=0).var(ddof=1)
    within = values.var(axis=1, ddof=1).mean()
    error = (n * within - judges) / (n - 1)
    ratios = items / within * np.array([1, 1 / f(n - 1, n * (k - 1)), f(n * (k - 1), n - 1)])
    rho = (items - error) / (items + (k - 1) * error + k * (judges - error) / n)
    a, b = k * rho * judges / error, n * (1 + (k - 1) * rho) - k * rho
    degrees = (k - 1) * (n - 1) * (a + b) ** 2 / ((n - 1) * a**2 + b**2)
    over, under, rest = f(n - 1, degrees), f(degrees, n - 1), k * judges + (k * n - k - n) * error
    low = n * (items - over * error) / (over * rest + n * items)
    second = np.array([rho, low, n * (under * items - error) / (rest + n * under * items)])
    assert repeated(items, judges, error, n, k)[:3] == pytest.approx(second)
    draws = stats.chi2.rvs([[n - 1], [k - 1], [(n - 1) * (k - 1)]], size=(3, 100_000), random_state=1)
    of_error = (n - 1) * (k - 1) * error / draws[2]
    of_items, of_judges = (
        ((n - 1) * items / draws[0] - of_error) / k,
        ((k - 1) * judges / draws[1] - of_error) / n,
    )
    second[1:] = np.quantile(of_items / (of_items + of_judges + of_error), [0.025, 0.975])
    return {
        "icc_1": pytest.approx((ratios - 1) / (ratios + k - 1)),
        "icc_1k": pytest.approx(1 - 1 / ratios),
        "icc_2": pytest.approx(second, abs=0.01),
        "icc_2k": pytest.approx(k * second / (1 + (k - 1) * second), abs=0.02),
    }


def test_values_and_intervals_follow_shrout_and_fleiss(tmp_path, cli):
    rows = cli("agreement", rated(tmp_path / "study", JUDGED).path, "--format", "json").rows
    found = {row["measure"]: [row["value"], row["low"], row["high"]] for row in rows}
    assert found == shrout_and_fleiss(JUDGED)
    assert "Did you mean ease" in cli("agreement", tmp_path / "study", "--scale", "Ease").err


def test_a_second_rater_of_some_recordings_is_compared_on_those(tmp_path):
    values = np.vstack([JUDGED[:, [0, 3]], [[1, np.nan]] * 20])
    rows = rated(tmp_path / "study", values).agreement()
    assert {row[3]: list(row[6:9]) for row in rows.rows()} == shrout_and_fleiss(JUDGED[:, [0, 3]])
    assert set(rows["n", "raters", "items"].rows()) == {(6, 2, "recordings")}


def test_an_interval_holds_its_own_value():
    assert repeated(between=0.125, raters=10, error=4, items=4, k=2)[1:3] == (None, None)
    value, low, high, _ = two_way(between=0.125, raters=10, error=4, items=4, k=2)
    assert low < value < high


@pytest.mark.parametrize(("items", "k"), [(100, 2), (40, 3)])
def test_the_interval_covers_when_a_few_raters_differ_in_severity(items, k):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(250):
        values = 3**0.5 * rng.normal(size=(items, 1)) + rng.normal(size=k) + rng.normal(size=(items, k))
        between, raters = k * values.mean(axis=1).var(ddof=1), items * values.mean(axis=0).var(ddof=1)
        error = (items * values.var(axis=1, ddof=1).mean() - raters) / (items - 1)
        _, low, high, _ = two_way(between, raters, error, items, k)
        covered += low <= 0.6 <= high
    assert 0.92 <= covered / 250 <= 0.99


def test_equal_ratings_give_no_correlation_of_rounding_errors(tmp_path):
    with pytest.raises(AfdbError, match="different ratings"):
        rated(tmp_path / "study", np.full((7, 3), 0.1)).agreement()


def test_raters_who_heard_different_sentences_are_compared_on_the_same_ones(study, rater):
    for code, sentences in (("A", "all"), ("B", 1)):
        own = rater(study, code, likert="ease:1-9", sentences=sentences, repeat=0)
        own.answer(
            *({"p1": 1, "p2": 2, "c1": 3, "c2": 4}[name] if at == 1 else 9 for name, at, _ in own.order)
        )
    assert set(study.agreement()["n", "value", "items"].rows()) == {(4, 1, "sentences")}


def test_copies_of_a_speakers_recording_do_not_narrow_the_interval(tmp_path):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(8, 1)) + rng.normal(size=(8, 3)), 6, axis=0)
    alone, shared = (
        rated(tmp_path / name, values, speakers).agreement().row(0, named=True)
        for name, speakers in (("alone", None), ("shared", [f"s{at // 6}" for at in range(48)]))
    )
    assert shared["value"] == pytest.approx(alone["value"])
    rests = [np.delete(values, range(first, first + 6), axis=0) for first in range(0, 48, 6)]
    f = np.array([stats.f_oneway(*rest).statistic for rest in rests])
    margin = stats.t.ppf(0.975, 7) * np.sqrt(7 * ((f - 1) / (f + 2)).var())
    assert [shared["low"], shared["high"]] == pytest.approx(shared["value"] + margin * np.array([-1, 1]))
    assert shared["low"] < alone["low"] < alone["high"] < shared["high"]


def test_a_rater_is_compared_with_their_own_first_answers(study, rater, cli):
    assert "no ratings" in cli("agreement", study.path).err
    first, second = {"p1": 2, "p2": 4, "c1": 7, "c2": 9}, {"p1": 3, "p2": 4, "c1": 9, "c2": 8}
    for code, answers in (("A", (first, second)), ("B", (first, first))):
        own = rater(study, code, likert="ease:1-9", repeat=1)
        own.answer(*(answers[presentation - 1][name] for name, _, presentation in own.order))
    rows = {row[1:4]: row[6:9] for row in study.agreement().rows()}
    pairs = np.array([[first[name], second[name]] for name in first])
    items, times = 2 * pairs.mean(axis=1).var(ddof=1), 4 * pairs.mean(axis=0).var(ddof=1)
    error = np.diff(pairs).var(ddof=1) / 2
    value, low, high = rows["within", "A", "icc_2"]
    assert (
        low < value == pytest.approx((items - error) / (items + error + (times - error) / 2)) and value < high
    )
    upper = stats.ttest_1samp([1, 0, 2, 1], 0).confidence_interval().high
    assert rows["within", "A", "mean_difference"] == pytest.approx((1, 0, upper))
    assert rows["within", "B", "icc_2"] == rows["between", None, "icc_2"] == (1, None, None)
