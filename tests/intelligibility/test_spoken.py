"""Every system on synthetic speech, in which the patients are slower."""

import numpy as np
import polars as pl
import pytest
import soundfile

from afdb.analyses.intelligibility.parameters import SYSTEMS
from afdb.demo.voices import speak
from afdb.measures.clips import compare
from testbed.corpora import spoken_corpus


def whispered(samples):
    """Each 20 ms with its own spectral envelope, but random phases."""
    from scipy import signal

    transform = signal.ShortTimeFFT(signal.get_window("hann", 128), 32, 1)
    spectra = np.abs(transform.stft(samples))
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(spectra.shape))
    return transform.istft(spectra * phases, k1=len(samples))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spoken")
    corpus = spoken_corpus(folder / "study", patients=5, controls=5, text="De kat zit. Kees kijkt.")
    samples, rate = speak("De kat zit. Kees kijkt.", words_per_minute=130)
    soundfile.write(folder / "whisper.wav", whispered(samples), rate)
    soundfile.write(folder / "brief.wav", samples[rate // 4 :][: rate // 5], rate)
    rows = {"file": [str(folder / "whisper.wav"), str(folder / "brief.wav")], "speaker_id": ["p1", "p2"]}
    corpus.ingest(pl.DataFrame(rows))
    corpus.align()
    return corpus


def test_every_system_runs_reproduces_and_draws(corpus, tmp_path):
    run = corpus.run("intelligibility", label="role", folds=3)
    assert tuple(run.summary["system"]) == SYSTEMS
    assert run.summary.filter(system="best")["uar"].item() >= 70
    assert run.summary.filter(pl.col("p").is_null())["system"].to_list() == ["svm"]
    assert run.summary.filter("uses_other_recordings")["system"].to_list() == ["joint", "joint_posterior"]
    assert run.summary.select((pl.col("low") <= pl.col("uar")) & (pl.col("uar") <= pl.col("high")))[
        "low"
    ].all()
    assert ("brief", "patient", "it lasts under 0.25 s") in run.table("exclusions")[
        "recording_id", "group", "reason"
    ].rows()
    for name, table in run.tables.items():
        assert not any(column.is_nan().any() for column in table if column.dtype.is_float()), name
    assert run.table("network_edges").filter(system="naive_bayes")["parent"].to_list() == ["label"] * 3
    assert run.table("recordings").filter(recording_id="whisper").height == 1
    assert corpus.rerun(run.run_id).new is None
    assert list(corpus.figures(run.run_id)) == ["systems", "predictions", "clusters", "networks"]
    assert corpus.measure("features,praat,compare,voices")["computed"].to_list()[0] == 0


def test_without_the_extra_the_baselines_are_named_and_duration_is_the_rival(corpus, monkeypatch):
    monkeypatch.setattr(compare, "is_installed", lambda: False)
    run = corpus.run("intelligibility", label="role", folds=3, systems="svm,duration,joint")
    assert run.summary.select("system", pl.col("p").is_null()).rows() == [
        ("duration", True),
        ("joint", False),
    ]
    assert any("svm" in note and "afdb[baseline]" in note for note in run.notes)
    assert any("afdb's own measures" in note for note in run.notes)


def test_passages_are_scored_by_sentence_through_either_word_tier(corpus):
    options = {"label": "role", "unit": "sentence", "systems": "best,prosody", "folds": 3}
    run = corpus.run("intelligibility", **options)
    sentences = run.table("sentences")
    assert sentences["sentence"].to_list() == [1, 2] * 10
    means = sentences.group_by("recording_id", maintain_order=True).agg(pl.col("probability").mean())
    assert run.table("recordings")["probability"].to_list() == pytest.approx(means["probability"].to_list())
    words = corpus.sql("SELECT * EXCLUDE (source, position, sentence) FROM tiers WHERE tier = 'words'")
    first_only = words.filter(pl.col("label").is_in(["De", "kat", "zit"]), recording_id="c1")
    corpus.import_("segments", first_only.with_columns(pl.col("label").str.to_uppercase()))
    again = corpus.run("intelligibility", **options).table("sentences")
    assert again.filter(recording_id="c1")["sentence"].to_list() == [1]
