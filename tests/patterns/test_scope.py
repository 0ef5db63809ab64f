"""Which speech a search covers, and what it says of each match."""

import numpy as np
import polars as pl
import pytest

from tests.patterns.corpora import corpus_of, in_frames, spelt

READING = "__VVVVPPPPPPVVVVFFFFFF__"
PHONES = [(0.02, 0.06, "aː"), (0.06, 0.12, "ɡ"), (0.12, 0.16, "aː"), (0.16, 0.22, "ɹ")]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """`c` has no tiers."""
    tiers = [("phones", *phone) for phone in PHONES] + [("words", 0.02, 0.22, "Agar")]
    segments = [(name, *row, "user") for name in "ab" for row in tiers]
    scores = {"a": spelt(READING), "b": spelt(READING.replace("P", "F")), "c": spelt(READING + "_")}
    return corpus_of(tmp_path_factory.mktemp("scope"), scores, segments=segments)


def test_matches_come_with_their_word_phone_and_role(corpus):
    assert corpus.query("vowel-plosive")["recording_id", "word", "phone", "role", "visit"].rows() == [
        ("a", "Agar", "ɡ", "patient", None),
        ("c", None, None, "patient", None),
    ]


@pytest.mark.parametrize("step", ['phone="g"', 'phone="ɡ"', 'phone~"^[kg]"'])
def test_a_phone_is_found_as_typed_and_measured_on_its_manner(corpus, step):
    found = corpus.query(f'<phone="a:">-<{step}>', measures=True)
    assert found[
        "recording_id", "step2_feature", "step2_mean", "step2_manner_fric", "step2_duration_s"
    ].rows() == [
        ("a", "manner_stop", 7 / 8, 1 / 16, 0.06),
        ("b", "manner_stop", 1 / 16, 7 / 8, 0.06),
    ]


@pytest.mark.parametrize(("step", "advice"), [('phone="r"', "ɹ"), ('word="agarr"', "Agar")])
def test_a_label_that_nobody_has_gets_a_suggestion(cli, corpus, step, advice):
    assert f"Did you mean {advice}?" in cli("query", corpus.path, f"<{step}>", "--count").err


def test_a_missing_tier_does_not_lower_a_rate(cli, corpus):
    outcome = cli("query", corpus.path, '<+stop,word="agar">', "--by", "role", "--format", "json")
    assert outcome.rows[1] == {"role": "patient", "matches": 1, "speech_s": 0.2, "per_minute": 300}
    assert "no tier 'words' in 1 of the recordings, such as c" in outcome.err


def test_tasks_are_never_pooled(cli, tmp_path):
    corpus = corpus_of(tmp_path, {"a": spelt("VVPP" * 2), "b": spelt("VVPP" * 9)})
    with corpus.store.commit() as commit:
        rows = commit.base.table("recordings").with_columns(speaker_id=pl.lit("sa"))
        commit.replace("recordings", rows.with_columns(task=pl.Series([None, "syllables"])))
    assert corpus.count("vowel-plosive")["matches", "speech_s"].rows() == [(2, 0.08)]
    assert corpus.count("vowel-plosive", by="task")["task", "matches"].rows() == [
        ("reading", 2),
        ("syllables", 9),
    ]
    listed = cli("query", corpus.path, "vowel-plosive", "--task", "Syllables", "--format", "json").rows
    assert [row["recording_id"] for row in listed] == ["b"] * 9
    corpus.judge("vowel-plosive", {listed[0]["match_id"]: "accepted"})
    assert "with --task" in cli("query", corpus.path, "vowel-plosive", "--where", "recording_id = 'b'").err
    assert "Did you mean vowel?" in cli("query", corpus.path, "vowel-plosive", "--task", "vowels").err


@pytest.mark.parametrize("indexed", [True, False])
def test_what_is_set_aside_counts_like_sound_without_any_feature(tmp_path, indexed):
    random = np.random.default_rng(0)
    letters = "".join(
        str(letter) * int(random.integers(1, 7)) for letter in random.choice(list("VVPPF_"), 150)
    )
    spans = [(0, 7), (57, 64), (118, 200), (301, 304)]
    aside = np.any([(np.arange(len(letters)) >= a) & (np.arange(len(letters)) < b) for a, b in spans], axis=0)
    marks = [("a", "set_aside", a / 100, b / 100, "talk", "user") for a, b in spans]
    blanked = "".join("_" if gone else letter for letter, gone in zip(letters, aside, strict=True))
    scores = {"a": spelt(letters), "b": spelt(blanked)}
    corpus = corpus_of(tmp_path, scores, segments=marks, indexed=indexed)
    for pattern in ("vowel-plosive", "<vowel>0.7,30..ms>", "<+vowel>-20..150ms-<+stop>"):
        found = in_frames(corpus.query(pattern))
        own = [times for name, *times in found if name == "a"]
        assert own == [
            times for name, *times in found if name == "b" and not aside[times[0] : times[2]].any()
        ]
        counts = corpus.count(pattern)
        assert counts["matches"][0] == len(own) > 5
        assert counts["speech_s"][0] == pytest.approx(counts["speech_s"][1])
