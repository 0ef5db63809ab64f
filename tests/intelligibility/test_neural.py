"""`best` with a pretrained encoder, here a tiny Whisper with random weights."""

import numpy as np
import polars as pl
import pytest

from afdb import AfdbError
from afdb.acoustics.spectrum import resample
from afdb.articulation.pretrained import Encoder, encoder_files
from afdb.recordings.audio import stored_audio
from testbed.corpora import spoken_corpus
from testbed.encoders import tiny_encoder

pytest.importorskip("transformers")

BEST = {"label": "role", "systems": "best", "folds": 3}


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return str(tiny_encoder(tmp_path_factory.mktemp("whisper"), "whisper"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("neural")
    return spoken_corpus(folder / "study", patients=4, controls=4, text="De kat zit. Kees kijkt.")


@pytest.fixture(scope="module")
def trained(corpus, whisper):
    return corpus.run("intelligibility", input="neural", encoder=whisper, **BEST)


def test_the_model_holds_the_encoders_channels_over_the_speech(corpus, trained, whisper):
    files, means = encoder_files(whisper), []
    encoder = Encoder(files)
    for name, audio_file in corpus.sql("SELECT recording_id, audio_file FROM recordings").rows():
        rows = encoder.encode(resample(*stored_audio(corpus.path, audio_file)))
        speech = corpus.sql("SELECT frame FROM frames WHERE recording_id = ? AND manner_null < 0.5", [name])
        means.append(rows[speech["frame"].to_numpy() // 4].mean(axis=0))
    terms = trained.table("model").filter(pl.col("term").str.starts_with("neural."))
    own = terms.filter(pl.col("term").str.contains("mean"), inputs="text and audio")
    assert own["centre"].to_numpy() == pytest.approx(np.mean(means, axis=0), abs=0.01)
    assert own["weight"].abs().max() > 0 and set(terms["inputs"]) == {"text and audio", "audio"}
    assert set(terms["encoder"]) == {files.digest} and files.digest in trained.methods
    assert corpus.rerun(trained.run_id).new is None


def test_a_stored_model_takes_its_own_weights_and_no_others(corpus, trained, whisper, tmp_path):
    path, other = tmp_path / "model.csv", str(tiny_encoder(tmp_path / "other", "whisper", seed=1))
    trained.table("model").write_csv(path)
    by_run = corpus.run("intelligibility", model=str(trained.run_id)).table("recordings")
    by_file = corpus.run("intelligibility", model=str(path), encoder=whisper).table("recordings")
    assert by_file["probability"].to_list() == pytest.approx(by_run["probability"].to_list())
    assert by_run["flagged"].to_list() == (by_run["role"] == "patient").to_list()
    for model in (trained.run_id, path):
        with pytest.raises(AfdbError, match=f"SHA-256 {encoder_files(whisper).digest}"):
            corpus.run("intelligibility", model=str(model), encoder=other)
    trained.table("model").drop("encoder").write_csv(path)
    with pytest.raises(AfdbError, match="not a whole"):
        corpus.run("intelligibility", model=str(path))


def test_sentences_can_be_scored_and_options_must_fit(corpus, whisper):
    corpus.align()
    run = corpus.run("intelligibility", input="neural", encoder=whisper, unit="sentence", **BEST)
    assert run.table("sentences").height == 16 and "neural.sd_0" in run.table("model")["term"]
    plain = corpus.run("intelligibility", unit="sentence", **BEST)
    assert (
        plain.table("sentences")["probability"].to_list() != run.table("sentences")["probability"].to_list()
    )
    for options, cause in [
        ({"model": str(plain.run_id), "input": "neural"}, "uses no encoder"),
        ({**BEST, "encoder": whisper}, "needs --input neural"),
        ({**BEST, "input": "neural", "systems": "duration"}, "Only `best`"),
    ]:
        with pytest.raises(AfdbError, match=cause):
            corpus.run("intelligibility", **options)
