import shutil

import numpy as np
import pytest
import soundfile

import afdb
from testbed.corpora import spoken_sources
from tests.cohort.clinic import clinic


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    return clinic(tmp_path_factory.mktemp("clinic") / "study").path


@pytest.fixture
def study(pristine, tmp_path):
    return afdb.open(shutil.copytree(pristine, tmp_path / "study"))


@pytest.fixture(scope="session")
def noisy_patients(tmp_path_factory):
    """Real audio's path, on synthetic speech: only the patients have noise in their room."""
    folder = spoken_sources(
        tmp_path_factory.mktemp("spoken"), patients=6, controls=6, text="De kat wil een koek."
    )
    for seed, path in enumerate(sorted(folder.glob("audio/p*.wav"))):
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples + np.random.default_rng(seed).normal(0, 0.02, len(samples)), rate)
    corpus = afdb.open(folder / "study", create=True)
    corpus.ingest(folder / "recordings.csv", speakers=folder / "speakers.csv", texts=folder / "texts.csv")
    corpus.align()
    return corpus


@pytest.fixture
def noise_as_impairment(monkeypatch):
    """`deviation` does not make up for the patients' noise, which then stands for a rough voice."""
    monkeypatch.setattr("afdb.analyses.deviation.inputs.common_grounds", lambda *_: {})
