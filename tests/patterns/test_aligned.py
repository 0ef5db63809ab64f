"""Counting and judging aligned places. Finding them is tested with the alignment."""

import polars as pl
import pytest

from testbed.corpora import frames_corpus
from testbed.readings import made_up_text, read

PATTERN = "vowel-plosive"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    text = made_up_text(0, words=6)
    scores = {f"c{seed}": read(text, seed).scores for seed in range(3)} | {
        "p": read(text, 3, plosives=0.4).scores
    }
    speakers = {"speaker_id": list(scores), "role": ["control"] * 3 + ["patient"]}
    corpus = frames_corpus(tmp_path_factory.mktemp("aligned"), scores, speakers=speakers)
    corpus.align()
    return corpus


def test_a_speaker_without_matches_is_counted_at_every_place(corpus):
    each = corpus.count(PATTERN)["matches"][0]
    counts = corpus.count(PATTERN, by="role", aligned=True)["role", "matches", "places", "matched_share"]
    assert each >= 6
    assert counts.rows() == [("control", 3 * each, 3 * each, 1), ("patient", 0, each, 0)]
    assert f"{each} places" in corpus.plot_matches(PATTERN, aligned=True).axes[1].get_title()


@pytest.mark.parametrize("pattern", [PATTERN, "<+vowel>-<+plosive>-<+vowel>"])
def test_a_missed_place_is_measured_like_a_matched_one(corpus, pattern):
    rows = corpus.query(pattern, aligned=True, measures=True)
    assert set(rows["step2_feature"]) == {"manner_stop"}
    plain = corpus.query(pattern, measures=True)
    both = rows.join(plain, ["recording_id", "match_id"])
    assert both.height == plain.height >= 3
    for column, within in (("step1_mean", 0.1), ("step2_mean", 0.1), ("step2_duration_s", 0.02)):
        assert (both[column] - both[f"{column}_right"]).abs().median() <= within
    missed = rows.filter(role="patient")
    assert not missed["matched"].any()
    assert missed["step2_mean"].median() == pytest.approx(0.4 * both["step2_mean"].median(), abs=0.1)
    assert missed.equals(corpus.query(pattern, aligned=True, measures=True, where="role = 'patient'"))


def test_a_rejected_match_keeps_its_place(corpus):
    places = corpus.query(PATTERN, aligned=True)
    corpus.judge(PATTERN, {places["match_id"][0]: "rejected"})
    judged = corpus.query(PATTERN, aligned=True, verdicts="not-rejected")
    assert judged.equals(places.with_columns(pl.col("matched") & (pl.int_range(pl.len()) > 0)))
