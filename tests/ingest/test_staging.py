"""Interrupted runs, and other writers that come between an ingest's staging and its commit."""

import shutil

import polars as pl
import pytest

import afdb
from afdb.ingest.audio import staging
from tests.ingest.helpers import counts, problems, rows, staged


@pytest.fixture
def extracted(monkeypatch):
    """The stems of the files that are decoded and scored."""
    stems, extract = [], staging.extract

    def noting(part, estimator, flac):
        stems.append(part.path[-6:-4])
        return extract(part, estimator, flac)

    monkeypatch.setattr(staging, "extract", noting)
    return stems


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something once, when the next ingest has staged its files."""
    fill = staging.StagingArea.fill

    def arrange(action):
        def then_act(*arguments):
            outcomes = fill(*arguments)
            monkeypatch.setattr(staging.StagingArea, "fill", fill)
            action()
            return outcomes

        monkeypatch.setattr(staging.StagingArea, "fill", then_act)

    return arrange


def interrupt():
    raise KeyboardInterrupt


def test_a_run_resumes_and_redoes_only_torn_files(corpus, sources, meanwhile, extracted):
    meanwhile(interrupt)
    with pytest.raises(KeyboardInterrupt):
        corpus.ingest(sources / "audio", model="paper")
    assert rows(corpus, "SELECT count(*) FROM recordings") == [(0,)]
    flac, _, _, scores, *_ = staged(corpus)
    for path in (flac, scores):
        path.write_bytes(path.read_bytes()[:-28])
    extracted.clear()
    assert counts(corpus.ingest(sources / "audio", model="paper"), "recordings") == (3, 0, 0, 0)
    assert len(extracted) == 2
    assert corpus.check() == []
    assert not staged(corpus)


def test_mending_one_bad_file_does_not_redo_the_rest(corpus, sources, extracted):
    (path := sources / "audio" / "p2.wav").rename(sources / "p2.wav")
    path.touch()
    assert len(problems(corpus.ingest, sources / "audio", model="paper")) == 1
    (sources / "p2.wav").replace(path)
    extracted.clear()
    corpus.ingest(sources / "audio", model="paper")
    assert extracted == ["p2"]


def test_another_ingest_of_the_same_files(corpus, sources, meanwhile):
    meanwhile(lambda: afdb.open(corpus.path).ingest(sources / "audio" / "p1.wav", model="paper"))
    assert counts(corpus.ingest(sources / "audio", model="paper"), "recordings") == (2, 0, 1, 0)
    assert corpus.check() == []


def test_another_estimator_arrives(corpus, sources, meanwhile):
    meanwhile(lambda: afdb.open(corpus.path).ingest(sources / "audio" / "p1.wav", model="default"))
    assert "another estimator" in problems(corpus.ingest, sources / "audio", model="paper")[0]
    assert rows(corpus, "SELECT recording_id FROM recordings") == [("p1",)]


def test_a_conflicting_speaker_arrives(corpus, sources, meanwhile):
    meanwhile(lambda: corpus.import_("speakers", pl.DataFrame({"speaker_id": ["c1"], "role": "patient"})))
    [line] = problems(corpus.ingest, sources / "audio", speakers=sources / "speakers.csv", model="paper")
    assert "has role 'patient' in the corpus" in line


def test_a_speaker_is_forgotten(corpus, sources, meanwhile, cli):
    corpus.import_("speakers", sources / "speakers.csv")
    meanwhile(lambda: cli("forget", corpus.path, "p1", "--yes"))
    summary = corpus.ingest(sources / "recordings.csv", speakers=sources / "speakers.csv", model="paper")
    assert counts(summary, "recordings") == (2, 0, 0, 1)
    assert rows(corpus, "SELECT speaker_id FROM speakers ORDER BY 1") == [("c1",), ("p2",)]
    assert len(list(corpus.path.rglob("*.flac"))) == 2
    assert corpus.check() == []


def test_a_file_that_is_still_being_copied(corpus, sources, meanwhile):
    meanwhile(lambda: shutil.copy(sources / "audio" / "p1.wav", sources / "audio" / "p2.wav"))
    assert (
        "p2.wav: it changed while it was read" in problems(corpus.ingest, sources / "audio", model="paper")[0]
    )


def test_a_disk_that_fills_at_the_last_write(sources, study):
    resource = pytest.importorskip("resource")
    [(name,)] = rows(study, "SELECT audio_file FROM recordings WHERE recording_id = 'p1'")
    corpus, limits = (
        afdb.open(study.path.with_name("full"), create=True),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, ((study.path / name).stat().st_size - 50, limits[1]))
    try:
        [line] = problems(corpus.ingest, sources / "audio" / "p1.wav", model="paper")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Is the disk full?" in line
    assert not staged(corpus)
