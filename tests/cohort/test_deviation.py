"""Odd controls, copied audio, and pretrained encoders."""

import hashlib
import json
import shutil

import numpy as np
import polars as pl
import pytest

import afdb
from afdb.analyses.deviation.norms import Readings
from afdb.articulation.pretrained import Encoder, encoder_files
from afdb.errors import AfdbError
from testbed.corpora import frames_corpus
from testbed.encoders import tiny_encoder
from tests.cohort.clinic import reading


def add(study, name, role, scores):
    frames_corpus(study.path, {name: scores}, speakers={"speaker_id": [name], "role": [role]})
    study.align()


def test_an_impaired_control_is_named_and_changes_no_patients_score(study):
    clean = study.run("deviation", visit="post", permutations=19)
    add(study, "odd", "control", reading(500, plosives=0.1))
    run = study.run("deviation", visit="post", permutations=19)
    assert run.table("speakers").filter("outlying")["speaker_id"].to_list() == ["odd"]
    assert any("left out of the norm: odd" in note for note in run.notes)
    for table, column in (("speakers", "score"), ("words", "p_adjusted")):
        before, after = (each.table(table).filter(pl.col("speaker_id") >= "p") for each in (clean, run))
        assert after[column].to_list() == pytest.approx(before[column].to_list(), abs=1e-3)


def test_a_patient_among_few_controls_is_an_outlier_too():
    healthy = np.random.default_rng(0).normal(size=8)
    distances = np.append((healthy - healthy.mean()) / healthy.std(ddof=1), 0)[:, None]
    readings = Readings(np.zeros((9, 1, 1)), np.ones((9, 1), bool), np.ones(1), np.ones((1, 1)))
    for beyond, expected in ((6.3, [8]), (3, [])):
        distances[8] = beyond
        assert readings.outlying(distances, np.ones(9, bool)).nonzero()[0].tolist() == expected


@pytest.mark.parametrize("analysis", ["deviation", "separability"])
def test_the_same_audio_in_both_groups_is_an_error(study, analysis):
    add(study, "copy", "patient", reading(0))
    with pytest.raises(AfdbError, match=r"copy \(group patient\) and c00 \(group control\) hold the same"):
        study.run(analysis, where="visit IS NULL", permutations=19)


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("whisper"), "whisper")


def test_whispers_rows_are_its_own_middle_layer(whisper):
    """A single window of 30 s needs no padding, so the model's own `forward` is the reference."""
    import torch
    import transformers

    samples = np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32)
    heard = transformers.AutoFeatureExtractor.from_pretrained(whisper)(samples, sampling_rate=16000)
    model = transformers.AutoModel.from_pretrained(whisper).encoder
    expected = model(torch.tensor(heard.input_features), output_hidden_states=True).hidden_states[2]
    found = Encoder(encoder_files(str(whisper))).steps(samples)
    assert found == pytest.approx(expected[0].detach().numpy(), abs=1e-4)


@pytest.mark.parametrize("kind", ["whisper", "wav2vec2"])
def test_a_sound_lands_on_its_row_at_any_gain(kind, tmp_path):
    encoder = Encoder(encoder_files(str(tiny_encoder(tmp_path, kind))))
    quiet = np.random.default_rng(0).normal(0, 0.01, 16000 * 20 + 123).astype(np.float32)
    quiet[:1600] *= 50
    loud = quiet.copy()
    loud[300 * 640 : 301 * 640] += 0.3 * np.sin(np.arange(640))
    rows = encoder.encode(loud)
    assert len(rows) == 501
    assert np.abs(rows - encoder.encode(quiet)).sum(axis=1).argmax() == 300
    assert encoder.encode(loud / 100) == pytest.approx(rows, abs=1e-2)


@pytest.mark.usefixtures("noise_as_impairment")
def test_neural_is_computed_once_recorded_and_erased(noisy_patients, whisper, tmp_path, monkeypatch):
    study = afdb.open(shutil.copytree(noisy_patients.path, tmp_path / "study"))
    options = {"input": "neural", "encoder": str(whisper), "permutations": 19}
    run = study.run("deviation", **options)
    assert run.summary.filter(measure="auc")["value"].item() > 0.8
    assert hashlib.sha256((whisper / "model.safetensors").read_bytes()).hexdigest() in run.methods
    monkeypatch.delattr(Encoder, "encode")
    assert study.run("separability", **options).summary.filter(measure="auc")["value"].item() > 0.8
    assert study.rerun(run.run_id).new is None
    speaker = run.table("speakers")["speaker_id"][0]
    study.forget(speaker)
    assert study.sql("SELECT count(DISTINCT recording_id) FROM encodings").item() == 11
    assert study.check() == []


def test_a_bad_encoder_gets_its_reason(noisy_patients, whisper, tmp_path, cli):
    def error(encoder):
        outcome = cli("run", noisy_patients.path, "deviation", "--input", "neural", "--encoder", encoder)
        assert outcome.status
        return outcome.err

    assert "no such folder" in error(tmp_path / "absent")
    assert "config.json" in error(tmp_path)
    damaged = shutil.copytree(whisper, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut short")
    assert "damaged" in error(damaged)
    (damaged / "config.json").write_text(json.dumps({"model_type": "bert"}))
    assert "of the kind bert" in error(damaged)
