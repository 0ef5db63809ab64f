"""A table's file in `schema/` is all that the commands need to know of it."""

import sys
from types import SimpleNamespace

import polars as pl
import pytest

from afdb.cohort import outcomes
from afdb.measures.kinds import Computed
from afdb.store import registry, schema
from testbed.corpora import frames_corpus, synthetic_scores

LENGTHS = """-- How long each recording is.
-- @made_by measure lengths
-- @made_from scores
CREATE TABLE lengths (
    recording_id VARCHAR PRIMARY KEY, -- The recording
    length_frames INTEGER NOT NULL -- Length [frames]
);
"""


@pytest.fixture
def computed(monkeypatch, tmp_path):
    """Adds a measure's module and schema file, and lists the recordings that it gets."""
    seen = []

    def compute(snapshot, recordings, kind):
        seen.extend(recordings["recording_id"])
        return Computed({"lengths": [recordings.select("recording_id", length_frames="frame_count")]}, {})

    (tmp_path / "lengths.sql").write_text(LENGTHS)
    files = [*registry.files("afdb.schema").iterdir(), tmp_path / "lengths.sql"]
    with monkeypatch.context() as patch:
        patch.setattr(registry, "files", lambda package: SimpleNamespace(iterdir=lambda: files))
        patch.setitem(sys.modules, "afdb.measures.lengths", SimpleNamespace(compute=compute))
        registry.entries.cache_clear()
        outcomes._measures.cache_clear()
        yield seen
    registry.entries.cache_clear()
    outcomes._measures.cache_clear()


def test_a_new_measure_is_one_module_and_its_schema(computed, tmp_path):
    scores = {f"p{number}": synthetic_scores(3 + number) for number in range(8)}
    speakers = {"speaker_id": list(scores), "role": "patient", "t_stage": ["T1"] * 4 + ["T4"] * 4}
    corpus = frames_corpus(tmp_path / "study", scores, speakers=speakers)
    longest = "recording_id = (SELECT arg_max(recording_id, length_frames) FROM lengths)"
    assert corpus.count("<+vowel>", where=longest)["speaker_id"].to_list() == [
        max(scores, key=lambda name: len(scores[name]))
    ]
    assert dict(corpus.sql("FROM lengths").rows()) == {name: len(each) for name, each in scores.items()}
    corpus.export_tables(tmp_path / "out", tables=["lengths"])
    assert "Length [frames]" in pl.read_csv(tmp_path / "out" / "dictionary.csv")["description"]
    scored = corpus.run("tumour", score="length_frames").table("ranked")
    assert dict(scored["speaker_id", "score"].rows()) == {name: len(each) for name, each in scores.items()}
    corpus.remove("p0")
    corpus.forget("p1")
    assert sorted(corpus.sql("FROM lengths")["recording_id"]) == list(scores)[2:]
    assert sorted(computed) == list(scores) and corpus.check() == []


@pytest.mark.parametrize("table", registry.tables(), ids=lambda table: table.name)
def test_an_entry_names_only_what_can_change(table):
    assert table.made_by in ("user", "ingest", "align", "afdb", "measure")
    if not table.is_measure:
        assert set(table.made_from) <= {*registry.Change.__args__, "anybody"}
    if set(table.made_from) - {"estimator", "anybody"}:
        assert "recording_id" in schema.table(table.name).types
