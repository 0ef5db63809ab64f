import shutil

import numpy as np
import pytest
import soundfile

import afdb
from afdb.views.rater.app import create_app
from testbed.corpora import spoken_sources


@pytest.fixture(scope="session")
def aligned(tmp_path_factory):
    """Two patients and two controls read two sentences, p1 very softly. Tests must not change it."""
    folder = spoken_sources(tmp_path_factory.mktemp("listening") / "sources")
    samples, rate = soundfile.read(folder / "audio" / "p1.wav")
    soundfile.write(folder / "audio" / "p1.wav", samples / 30, rate, "PCM_24")
    corpus = afdb.open(folder.with_name("study"), create=True)
    corpus.ingest(folder / "recordings.csv", speakers=folder / "speakers.csv", texts=folder / "texts.csv")
    corpus.align()
    return corpus


@pytest.fixture
def study(aligned, tmp_path):
    return afdb.open(shutil.copytree(aligned.path, tmp_path / "study"))


class Rater:
    """Does what the page does, without a socket. `order` is what the page never learns."""

    def __init__(self, corpus, code, **options):
        with corpus.listen(code, **options) as server:
            self.order = [trial.key for trial in server.session.trials]
            self.client = create_app(server.session, "secret").test_client()

    def ask(self, path, body=None):
        return self.client.open(f"{path}?token=secret", method="GET" if body is None else "POST", json=body)

    def state(self):
        return self.ask("/api/trial").json

    def hear(self):
        self.trial = self.state()
        return np.frombuffer(self.ask(f"/api/sound/{self.trial['handle']}").data, "<f4")

    def send(self, *values):
        answers = {scale["name"]: value for scale, value in zip(self.trial["scales"], values, strict=True)}
        return self.ask(f"/api/answer/{self.trial['handle']}", {"answers": answers, "plays": 1})

    def answer(self, *values):
        """One value for each of the next trials. Returns their sounds."""
        sounds = []
        for value in values:
            sounds.append(self.hear())
            assert (response := self.send(value)).status_code == 200, response.text
        return sounds


@pytest.fixture
def rater():
    return Rater
