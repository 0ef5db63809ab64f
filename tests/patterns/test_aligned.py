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


def test_a_rejected_match_keeps_its_place(corpus):
    places = corpus.query(PATTERN, aligned=True)
    corpus.judge(PATTERN, {places["match_id"][0]: "rejected"})
    judged = corpus.query(PATTERN, aligned=True, verdicts="not-rejected")
    assert judged.equals(places.with_columns(pl.col("matched") & (pl.int_range(pl.len()) > 0)))
