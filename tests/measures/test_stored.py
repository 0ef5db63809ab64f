"""Measures in a corpus: computed when first needed, once, and again after their inputs change."""

import shutil

import numpy as np
import parselmouth
import polars as pl
import pytest
import soundfile
from parselmouth.praat import call

import afdb
from afdb.articulation.phones import phone_features
from afdb.articulation.pronunciation import pronounce
from afdb.measures import praat as recordings
from afdb.recordings.phones import described
from testbed.corpora import frames_corpus, spoken_corpus, synthetic_scores


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("measures") / "study"
    corpus = spoken_corpus(path, patients=1, controls=1, text="Die kaas op de koek.")
    corpus.align()
    corpus.measure()
    return corpus


@pytest.fixture
def corpus(original, tmp_path):
    return afdb.open(shutil.copytree(original.path, tmp_path / "study"))


def phone_tier(recording_id, labels, times):
    rows = {"start_s": times[:-1], "end_s": times[1:], "label": labels}
    return pl.DataFrame(rows).with_columns(recording_id=pl.lit(recording_id), tier=pl.lit("phones"))


def computed(corpus, *kinds):
    return dict(corpus.measure(*kinds)["kind", "computed"].rows())


def test_values_equal_praats_on_the_source_file(original):
    sound = parselmouth.Sound(str(original.path.with_name("study-sources") / "audio" / "p1.wav"))
    whole = original.sql("FROM measures WHERE recording_id = 'p1'").row(0, named=True)
    assert whole["hnr_db"] == pytest.approx(call(sound.to_harmonicity(), "Get mean", 0, 0), abs=0.01)
    assert whole["pitch_mean_hz"] == pytest.approx(call(sound.to_pitch(), "Get mean", 0, 0, "Hertz"))
    vowels = original.sql("FROM phone_measures WHERE recording_id = 'p1' AND manner = 'vowel'")
    formant = sound.to_formant_burg(maximum_formant=whole["formant_ceiling_hz"])
    assert (vowels.height, whole["formant_ceiling_hz"]) == (5, 5000)
    assert vowels["f1_hz"].to_list() == pytest.approx(
        [formant.get_value_at_time(1, t) for t in vowels["mid_s"]]
    )


def test_a_second_call_reuses_everything(corpus, cli):
    before = corpus.store.snapshot().number
    rows = cli("measure", corpus.path, "--format", "json").rows
    assert [(row["kind"], row["computed"], row["reused"]) for row in rows] == [
        (kind, 0, 2) for kind in ("praat", "timing", "phones")
    ]
    assert corpus.store.snapshot().number == before
    assert corpus.check() == []


def test_named_queries_give_the_classical_measures(original):
    rates = dict(original.sql("articulation-rate")["speaker_id", "articulation_rate"].rows())
    assert 2 < rates["p1"] < rates["c1"] < 7
    space = original.sql("vowel-space")
    assert space["area_hz2"].null_count() == 2 and "Too few usable tokens of /i/" in space["why"][0]
    assert 0.02 < original.sql("closure-duration")["closure_s"].median() < 0.15


def test_a_new_phone_tier_renews_what_rests_on_it_but_not_praat(corpus):
    labels = ["sil", "K", "AE1", "T", "sp", "S", "AE1", "T", "EN"]
    corpus.import_("segments", phone_tier("p1", labels, [0.0, 0.1, 0.2, 0.4, 0.5, 0.8, 0.9, 1.0, 1.1, 1.2]))
    timing = corpus.sql("FROM timing_measures WHERE recording_id = 'p1'").row(0, named=True)
    expected = {"phones": 7, "syllables": 3, "pauses": 1, "pause_s": 0.3, "articulation_rate": 3 / 0.8}
    assert {name: timing[name] for name in expected} == pytest.approx(expected)
    assert computed(corpus) == {"praat": 0, "timing": 0, "phones": 1}
    phones = corpus.sql("FROM phone_measures WHERE recording_id = 'p1' ORDER BY start_s")
    assert "".join(phones["phone"]) == "kætsætn"
    assert phones["after_pause"].arg_true().to_list() == [0, 3]


def test_replaced_audio_is_measured_again_and_noise_has_no_pitch(corpus, tmp_path):
    soundfile.write(tmp_path / "p1.wav", np.random.default_rng(0).normal(0, 0.1, 8000), 16000)
    corpus.ingest(tmp_path / "p1.wav", replace=True)
    rows = corpus.sql("SELECT pitch_mean_hz, voiced_share FROM measures WHERE recording_id = 'p1'").rows()
    assert rows == [(None, 0)]
    report = corpus.measure("timing").row(0, named=True)
    assert report["left_out"] == 1 and "afdb align" in report["why"]
    assert corpus.check() == []


def test_a_recording_removed_meanwhile_leaves_no_rows(corpus, monkeypatch):
    corpus.import_("speakers", pl.DataFrame({"speaker_id": ["p1"], "sex": ["f"]}), replace=True)
    compute = recordings.formants

    def overtaken(*arguments):
        rows = compute(*arguments)
        with corpus.store.commit() as commit:
            commit.delete_everywhere("recording_id", ["p1"])
        return rows

    monkeypatch.setattr(recordings, "formants", overtaken)
    corpus.measure("praat")
    assert corpus.sql("SELECT recording_id FROM measures").rows() == [("c1",)]


def test_only_a_table_in_sql_starts_measuring_and_frames_get_their_timing(tmp_path, cli):
    corpus = frames_corpus(tmp_path / "frames", {"a": synthetic_scores(), "b": synthetic_scores()})
    corpus.import_("segments", phone_tier("a", ["t", "a", "?!"], [0.2, 0.3, 0.5, 0.6]))
    corpus.sql("SELECT 'measures' AS phone_measures")
    assert corpus.sql("FROM measured").is_empty()
    outcome = cli("sql", corpus.path, "SELECT phone, f1_hz FROM phone_measures", "--format", "json")
    assert outcome.rows == [{"phone": phone, "f1_hz": None} for phone in ("t", "a", None)]
    assert "no audio" in outcome.err and "no phone tier" in outcome.err
    assert corpus.sql("articulation-rate")["speaking_rate"].to_list() == pytest.approx([2.5, None])
    assert "Did you mean praat" in cli("measure", corpus.path, "--kinds", "prat").err


def test_agreement_equals_shrout_and_fleisss_example(tmp_path):
    given = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    corpus = frames_corpus(tmp_path / "rated", {f"r{at}": synthetic_scores(3) for at in range(6)})
    rows = [(f"r{at}", f"j{rater}", "full", int(value)) for (at, rater), value in np.ndenumerate(given)]
    rows += [(recording, rater, "gaps", value) for recording, rater, _, value in rows[1:]]
    rows += [("r0", "j0", "alone", 3), ("r1", "j0", "alone", 3)]
    corpus.import_("ratings", pl.DataFrame(rows, ["recording_id", "rater", "scale", "value"], orient="row"))
    alone, full, gaps = corpus.sql("rater-agreement")["icc_1", "icc_1k", "icc_2", "icc_2k"].rows()
    assert full == pytest.approx([0.17, 0.44, 0.29, 0.62], abs=0.005)
    assert alone == (None,) * 4 and gaps[0] is not None and gaps[2] is None
    weights = [np.corrcoef(column, given.mean(axis=1))[0, 1] for column in given.T]
    assert corpus.sql("raters").filter(scale="full")["weight"].to_list() == pytest.approx(weights)
    consensus = corpus.sql("rating-consensus")
    assert consensus.filter(scale="full")["ewe"].to_list() == pytest.approx(np.average(given, 1, weights))
    assert consensus.filter(scale="alone")["ewe"].to_list() == [3, 3]


def test_a_recording_that_one_rater_heard_is_no_part_of_the_agreement(tmp_path):
    corpus = frames_corpus(tmp_path / "rated", {f"r{at}": synthetic_scores(3) for at in range(4)})
    rows = {"recording_id": ["r0", "r1", "r2"] * 2, "rater": list("aaabbb"), "value": [1, 2, 4, 2, 4, 3]}
    ratings = pl.DataFrame(rows).with_columns(scale=pl.lit("grade"))
    corpus.import_("ratings", ratings)
    shared = corpus.sql("rater-agreement").row(0)
    corpus.import_("ratings", ratings.head(1).with_columns(recording_id=pl.lit("r3"), value=9))
    assert corpus.sql("SELECT count(*) FROM ratings").item() == 7
    assert corpus.sql("rater-agreement").row(0) == pytest.approx(shared)


def test_a_diphthong_in_two_phones_is_one_syllable():
    rows = phone_tier("a", ["l", "eː", "ʊ", "z", "i", "ə"], np.arange(7) / 10)
    rows = described(rows.with_columns(position=pl.Series([1, 1, 1, 2, 2, 3]), alphabet=pl.lit("ipa")))
    assert rows["syllabic"].arg_true().to_list() == [1, 4, 5]
    assert rows["gliding"].arg_true().to_list() == [1, 2]


def test_the_rest_of_a_passage_that_was_cut_off_is_not_missing(tmp_path):
    text = "de kat zit op de mat en kijkt naar de vis die in de kom zwemt"
    sounds = [phone_features(phone) for word in pronounce(text, "nl") for phone in word.phones]
    silence = [phone_features("")] * 4
    readings = {"cut": silence + sounds[:20], "given_up": silence + sounds[:20] + silence}
    corpus = frames_corpus(
        tmp_path / "cut", {name: np.repeat(own, 8, axis=0) for name, own in readings.items()}
    )
    corpus.import_("texts", pl.DataFrame({"text_id": ["text"], "language": ["nl"], "text": [text]}))
    missing = corpus.sql(
        "SELECT value FROM clip_features WHERE feature = 'fit.missing_share' ORDER BY recording_id"
    )
    assert missing["value"].to_list() == pytest.approx([0, 1 - 20 / len(sounds)], abs=0.08)
