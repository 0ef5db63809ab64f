"""Agreement between and within raters, against published values and formulas written out here."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from testbed.corpora import frames_corpus, synthetic_scores

# Shrout and Fleiss (1979), table 2.
JUDGED = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])


def rated(path, values, speakers=None):
    names = [f"r{at}" for at in range(len(values))]
    recordings = {"recording_id": names, "speaker_id": speakers or names}
    corpus = frames_corpus(path, {name: synthetic_scores(3) for name in names}, recordings=recordings)
    rows = [(names[at], f"j{rater}", "ease", float(value)) for (at, rater), value in np.ndenumerate(values)]
    corpus.import_("ratings", pl.DataFrame(rows, ["recording_id", "rater", "scale", "value"], orient="row"))
    return corpus


def test_values_and_intervals_equal_those_of_rs_psych(tmp_path, cli):
    rows = cli("agreement", rated(tmp_path / "study", JUDGED).path, "--format", "json").rows
    found = {row["measure"]: [row["value"], row["low"], row["high"]] for row in rows}
    assert found == {
        "icc_1": pytest.approx([0.166, -0.133, 0.72], abs=5e-3),
        "icc_1k": pytest.approx([0.443, -0.884, 0.91], abs=5e-3),
        "icc_2": pytest.approx([0.290, 0.019, 0.76], abs=5e-3),
        "icc_2k": pytest.approx([0.620, 0.071, 0.93], abs=5e-3),
    }
    assert "Did you mean ease" in cli("agreement", tmp_path / "study", "--scale", "Ease").err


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
    rows = {row[1:4]: row[6:] for row in study.agreement().rows()}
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
