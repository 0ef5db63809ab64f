"""An estimator of another kind is ingested with, stored and aligned like the shipped ones."""

import json

import numpy as np
import soxr
from safetensors.numpy import load_file, save_file

import afdb
from afdb.articulation.estimator import KINDS
from afdb.articulation.phones import SILENCE, feature_table
from afdb.formats.audio import read_audio
from afdb.recordings.posteriors import stored_posteriors
from afdb.recordings.scores import stored_scores
from afdb.timebase import frame_count
from testbed.corpora import spoken_sources


class WaveformEstimator:
    """Like a pretrained encoder, it has its own sample rate, frame rate and phones, and takes no spectrum."""

    phones = ("a", SILENCE, "s")
    context = 2

    def __init__(self, path, device):
        self._quiet = load_file(path)["quiet"].item()

    def scores(self, samples, rate):
        return self.outputs(samples, rate)[0]

    def outputs(self, samples, rate, voices=None):
        frames = frame_count(len(samples), rate)
        steps = np.resize(soxr.resample(samples, rate, 12_000), (frames // 2 + 1, 240))
        hissing = np.diff(np.sign(steps)).astype(bool).mean(axis=1) > 0.4
        heard = np.where(steps.std(axis=1) < self._quiet * samples.std(), 1, 2 * hissing)
        posteriors = (np.eye(3, dtype=np.float32) * 0.97 + 0.01)[heard.repeat(2)[:frames]]
        return (posteriors @ feature_table(self.phones)).astype(np.float32), np.log(posteriors)


def test_another_kind_of_estimator_fits(tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "waveform", WaveformEstimator)
    weights = tmp_path / "waveform.safetensors"
    save_file({"quiet": np.array([0.1])}, weights, {"afdb": json.dumps({"kind": "waveform"})})
    sources = spoken_sources(tmp_path / "sources", patients=1, controls=1, text="Saas, saas, saas.")
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.ingest(sources / "recordings.csv", texts=sources / "texts.csv", model=weights)
    expected = WaveformEstimator(weights, "cpu").scores(*read_audio(sources / "audio" / "p1.wav"))
    [(_, scores)] = stored_scores(corpus.store.snapshot(), ["p1"])
    assert np.abs(scores - expected).mean() < 0.02
    [posteriors] = stored_posteriors(corpus.store.snapshot(), ["p1"])
    assert posteriors.phones == WaveformEstimator.phones and posteriors.log.shape == (len(scores), 3)
    corpus.align()
    assert corpus.sql("SELECT DISTINCT recording_id FROM alignments").height == 2
