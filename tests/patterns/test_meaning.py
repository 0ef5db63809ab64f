"""Cases worked out by hand. `spelt` explains the letters."""

import hashlib

import polars as pl
import pytest

from afdb import AfdbError
from afdb.patterns.search import matches
from tests.patterns.corpora import corpus_of, in_frames, spelt


@pytest.mark.parametrize(
    ("letters", "pattern", "expected"),
    [
        ("VVPP", "vowel-plosive", [(0, 2, 4)]),
        ("_VVV_PPP_", "vowel-plosive", [(1, 5, 8)]),
        ("VV__PP VPP VVP_", "vowel-plosive", []),
        ("VV_VPP", "vowel-plosive", []),
        ("V" * 200 + "P" * 200, "vowel-plosive", [(0, 200, 400)]),
        ("VVWWVVWWVV", "<+vowel>-<+nasal>", [(0, 2, 4), (0, 6, 8)]),
        ("W_WW_WWW", "nasalised-vowel", [(2, 2, 4), (5, 5, 8)]),
        ("__V__", "<-vowel>", [(0, 0, 2), (3, 3, 5)]),
        ("VVPPVV VVPP_PPVV", "intervocalic-plosive", [(0, 2, 6)]),
        ("VVPPNN", "<+vowel>-<+stop>-@<+nasal>", [(0, 4, 6)]),
        ("VVPP VVPPP VVPPPP", "<+vowel>-<+stop,30..30ms>", [(5, 7, 10)]),
        ("VV_VV___PP", "<+vowel>-0..80ms-<+stop>", [(3, 8, 10)]),
        ("VV_VV___PP", "<+vowel>-40..80ms-<+stop>", [(0, 8, 10)]),
        ("VVPPFF VVFF", "<+vowel>-(<+stop>|<+fric>)", [(0, 2, 4), (7, 9, 11)]),
        ("NNWWPP", "(<+vowel>|<+nasal>)-<+stop>", [(0, 4, 6)]),
        ("VVPP NNFF VVFF", "(<+vowel>-<+stop>|<+nasal>-<+fric>)", [(0, 2, 4), (5, 7, 9)]),
    ],
)
def test_matches(tmp_path, letters, pattern, expected):
    corpus = corpus_of(tmp_path, {"a": spelt(letters)})
    assert [match[1:] for match in in_frames(corpus.query(pattern))] == expected
    assert corpus.count(pattern)["matches"].item() == len(expected)


def test_no_match_crosses_recordings(tmp_path):
    corpus = corpus_of(tmp_path, {"a": spelt("V" * 60), "b": spelt("P" * 60)})
    for pattern in ("vowel-plosive", "<+vowel>-0..60s-<+stop>"):
        assert corpus.query(pattern).is_empty()


def test_match_ids_rest_on_the_scores_the_pattern_and_the_place(tmp_path):
    corpus = corpus_of(tmp_path, {"a": spelt("_VVPP"), "b": spelt("_VVPPP"), "copy": spelt("_VVPP")})
    first, other, copy = corpus.query("{-plosive, +vowel} – {+stop, -vowel}")["match_id"]
    frames_hash = corpus.sql("FROM recordings WHERE recording_id = 'a'")["frames_hash"].item()
    spelling = "<+manner_vowel,-manner_stop>-<+manner_stop,-manner_vowel>"
    assert first == copy == hashlib.md5(f"{frames_hash} {spelling}".encode()).hexdigest()[:16] + "-3"
    assert first not in (other, corpus.query("<+vowel>-<+stop>")["match_id"][0])


def test_copies_of_a_recording_are_judged_apart(tmp_path):
    corpus = corpus_of(tmp_path, dict.fromkeys("abc", spelt("VVPP")))
    judged = corpus.query("vowel-plosive").head(2)["match_id", "recording_id", "anchor_s"]
    with corpus.store.commit() as commit:
        verdicts = pl.Series("verdict", ["accepted", "rejected"])
        commit.append("verdicts", judged.with_columns(verdicts, pattern=pl.lit(""), judged=pl.lit("")))
    assert corpus.query("vowel-plosive", verdicts="accepted")["recording_id"].to_list() == ["a"]
    assert corpus.count("vowel-plosive", verdicts="not-rejected")["matches"].to_list() == [1, 0, 1]
    with pytest.raises(AfdbError, match="accepted or not-rejected"):
        corpus.query("vowel-plosive", verdicts="good")


@pytest.fixture(scope="module")
def tiered(tmp_path_factory):
    segments = [
        ("a", "words", 0.0, 0.04, "Kat", "model"),
        ("a", "phones", 0.0, 0.02, "E", "model"),
        ("a", "phones", 0.02, 0.04, "e\u0301", "model"),
        ("a", "my notes", 0.015, 0.045, "it's\n-- odd", "user"),
        ("b", "words", 0.0, 0.04, "kat", "model"),
        ("b", "words", 0.0, 0.04, "pak", "user"),
        ("c", "words", 0.0, 0.04, "kat", "model"),
        ("c", "Word", 0.0, 1e30, "dak", "user"),
    ]
    return corpus_of(
        tmp_path_factory.mktemp("tiered"), dict.fromkeys("abc", spelt("VVPPP")), segments=segments
    )


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ('<+stop,word="kat">', [("a", 2, 2, 4)]),
        ('<word~"ak$">', [("b", 0, 0, 4), ("c", 0, 0, 5)]),
        ('<word!~"ak$">', [("a", 0, 0, 4)]),
        ('<phone="e">', []),
        ('<phone="é">', [("a", 2, 2, 4)]),
        ('<"my notes"="it\'s\n-- odd">', [("a", 1, 1, 4)]),
    ],
)
def test_tiers(tiered, pattern, expected):
    assert in_frames(tiered.query(pattern)) == expected


def test_tier_faults_are_named(tiered, cli):
    assert "Did you mean phones?" in cli("query", tiered.path, '<fones="a">').err
    assert "Not a regular expression" in cli("query", tiered.path, '<phone~"[a">').err
    assert "in 2 of the recordings, such as b" in cli("query", tiered.path, '<phone="a">', "--count").err


def test_the_largest_pattern_runs(tmp_path):
    corpus = corpus_of(tmp_path, {"a": spelt("VVPP" * 8)})
    pattern = "-".join(["(<+vowel>|<+nasal>)-<+stop>"] * 3 + ["<+vowel>-0..20ms-<+stop>"] * 5)
    assert in_frames(corpus.query(pattern)) == [("a", 0, 2, 32)]


def test_measures_of_steps_without_a_feature_and_of_shorter_alternatives(tiered):
    only_tier = tiered.query('<word="kat">', measures=True)
    assert only_tier["step1_feature", "step1_manner_stop", "step1_duration_s"].rows() == [
        ("voice_voiced", (1 / 16 + 7 / 8) / 2, 0.04)
    ]
    uneven = tiered.query("<+vowel>|<-stop>-<+stop>", measures=True, where="recording_id = 'a'")
    assert uneven.select("^step.*$").rows() == [
        ("manner_vowel", 7 / 8, 7 / 8, 0.02, None, None, None, None),
        ("manner_stop", 1 / 16, 1 / 16, 0.02, "manner_stop", 7 / 8, 7 / 8, 0.03),
    ]


@pytest.mark.parametrize("pattern", ["vowel-plosive", "<vowel>0.3>-<+stop>"])
@pytest.mark.parametrize("wanted", [[], ["c", "a"], ["b", *map(str, range(600))]], ids=len)
def test_searching_some_recordings(tiered, pattern, wanted):
    found = matches(tiered.store.snapshot(), pattern, recording_ids=iter(wanted))
    assert found["recording_id"].to_list() == sorted(set("abc") & set(wanted))
