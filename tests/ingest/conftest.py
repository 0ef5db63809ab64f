import shutil

import pytest
import soundfile

import afdb
from testbed.corpora import spoken_sources


@pytest.fixture(scope="session")
def _sources(tmp_path_factory):
    return spoken_sources(
        tmp_path_factory.mktemp("ingest") / "sources", patients=2, controls=1, text="De kat pakt."
    )


@pytest.fixture
def sources(_sources, tmp_path):
    """Readings by p1, p2 and c1 in `audio/`, with their three sheets."""
    return shutil.copytree(_sources, tmp_path / "sources")


@pytest.fixture(scope="session")
def speech(_sources):
    """Samples and their rate."""
    return soundfile.read(_sources / "audio" / "p1.wav", dtype="float32")


@pytest.fixture
def corpus(tmp_path):
    """Still absent."""
    return afdb.open(tmp_path / "study", create=True)


@pytest.fixture(scope="session")
def _study(_sources):
    corpus = afdb.open(_sources.with_name("study"), create=True)
    corpus.ingest(_sources / "recordings.csv", speakers=_sources / "speakers.csv", model="paper")
    return corpus.path


@pytest.fixture
def study(_study, tmp_path):
    """The sources, ingested with `paper`."""
    return afdb.open(shutil.copytree(_study, tmp_path / "study"))


@pytest.fixture
def sheet(tmp_path):
    def write(text, name="sheet.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
