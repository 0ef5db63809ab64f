"""A corpus stored by a release opens, whole, in every later one."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import afdb
from testbed.corpora import spoken_sources
from tests.released.make import FOLDER, contents


@pytest.fixture(params=sorted(path.stem for path in FOLDER.glob("format-*.json")))
def released(request, tmp_path):
    path = FOLDER / request.param
    expected = json.loads(path.with_suffix(".json").read_text())
    return afdb.open(shutil.copytree(path, tmp_path / "study")), expected


def test_it_holds_all_that_was_stored(released):
    corpus, expected = released
    assert corpus.check() == []
    # The record of what was measured names today's kinds.
    tables = {name: columns for name, columns in expected["tables"].items() if name != "measured"}
    assert contents(corpus, tables) == tables
    # Release 0.1.0 gave a whisper a pitch, jitter and shimmer. HNR has kept its method.
    changed = int("posteriors" not in tables)
    for kind, computed in {"hnr": 0, "pitch": changed, "perturbation": changed}.items():
        assert corpus.measure(kind, where="speaker_id = 'p1'")["computed"].sum() == computed
    assert corpus.query("vowel-plosive")["match_id"].to_list() == expected["matches"]
    assert corpus.query("vowel-plosive", verdicts="accepted").height == 1
    assert corpus.runs()["status"].to_list() == ["current"]
    assert corpus.figures("deviation")


def test_it_takes_new_work_and_keeps_its_erasure(released, tmp_path):
    corpus, _ = released
    sources = spoken_sources(tmp_path / "more", patients=4, controls=0, text="De kat pakt een koek.")
    sheet = pl.DataFrame({"speaker_id": ["p3", "p4"], "role": "patient"})
    corpus.ingest(sources / "audio" / "p3.wav", sources / "audio" / "p4.wav", text_id="text", speakers=sheet)
    aligned = corpus.align().filter("aligned")["recording_id"]
    assert sorted(aligned) == ["c1", "c2", "c3", "c4", "p1", "p2", "p4"]
    assert corpus.check() == []


def test_rerun_says_that_the_method_has_changed(tmp_path, cli):
    path = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "study")
    outcome = cli("rerun", path, 1)
    assert outcome.status and "the method has changed since afdb 0.1.0" in outcome.err
    assert "value_new" in cli("rerun", path, 1, "--current").out
