"""How a corpus of format 1 becomes one of today's format."""

import json
import shutil

import polars as pl
import pytest

import afdb
from afdb import upgrades
from afdb.store import registry, schema
from afdb.store.manifest import FORMAT, Manifest
from afdb.store.migration import Upgrade
from testbed.faults.residue import residue
from tests.released.make import FOLDER


@pytest.fixture
def path(tmp_path):
    return shutil.copytree(FOLDER / "format-1", tmp_path / "study")


def files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file() and file.suffix != ".lock"}


def stored_format(path):
    return json.loads((path / "manifest.json").read_text())["format"]


def add_steps(monkeypatch, reshape=(), mend=()):
    [real] = upgrades.UPGRADES
    monkeypatch.setattr(upgrades, "UPGRADES", [Upgrade([*real.reshape, *reshape], [*real.mend, *mend])])


def mend_age(migration):
    is_p1 = pl.col("speaker_id") == "p1"
    migration.replace(
        "speakers", migration.table("speakers").with_columns(age=pl.col("age").fill_null(0) + is_p1)
    )
    migration.note("is a year older", "p1")


def test_reading_writes_nothing_and_finds_todays_columns(path):
    before, corpus = files(path), afdb.open(path)
    for snapshot in (corpus.store.snapshot(), corpus.store.kept_snapshot(11).stored):
        # Rows that the registry did not know of would outlive an erasure.
        stored = {name for name, own in snapshot.manifest.tables.items() if own and not registry.run_of(name)}
        assert stored <= {table.name for table in registry.tables()}
        for table in (table for table in registry.tables() if not table.is_measure):
            types = snapshot.sql(f"FROM {table.name} LIMIT 0").schema
            assert dict(schema.table(table.name).types).items() <= dict(types).items(), table.name
    assert corpus.sql("FROM cohort").height == 6 and corpus.check() == []
    assert files(path) == before


def test_the_first_commit_stores_it_and_leaves_runs_current(path):
    corpus = afdb.open(path)
    cohort = corpus.sql("FROM cohort ORDER BY recording_id")
    corpus.compact()
    assert stored_format(path) == FORMAT
    assert corpus.sql("FROM cohort ORDER BY recording_id").equals(cohort)
    assert corpus.runs()["status"].to_list() == ["current"] and corpus.check() == []


def test_a_mended_value_is_reported_once_stored_and_spares_the_runs_own_state(path, monkeypatch, cli):
    age = "SELECT age FROM speakers WHERE speaker_id = 'p1'"
    old = afdb.open(path).sql(age).item()
    add_steps(monkeypatch, mend=[mend_age])
    assert "p1: is a year older" in cli("info", path).err
    corpus = afdb.open(path)
    assert corpus.runs()["status"].to_list() == ["stale"]
    corpus.run("deviation")  # It reads the migration in memory, and its commit stores it.
    assert "year older" not in cli("info", path).err
    assert corpus.runs()["status"].to_list() == ["stale", "current"] and corpus.rerun(2).new is None
    assert corpus.sql(age).item() == (old or 0) + 1
    assert corpus.store.kept_snapshot(11).sql(age).item() == old
    assert corpus.sql("SELECT note FROM upgrade_notes WHERE speaker_id = 'p1'").item() == "is a year older"
    corpus.forget("p1")
    assert residue(path, ["year older"]) == [] and corpus.check() == []


def test_equal_rows_and_new_columns_make_no_run_stale(path, monkeypatch):
    add_steps(
        monkeypatch,
        reshape=[lambda migration: migration.add_columns("speakers", mood="calm")],
        mend=[lambda migration: migration.replace("recordings", migration.table("recordings").reverse())],
    )
    corpus = afdb.open(path)
    assert corpus.runs()["status"].to_list() == ["current"]
    assert set(corpus.store.kept_snapshot(11).table("cohort")["mood"]) == {"calm"}


def test_a_crash_before_the_manifest_leaves_format_1_to_migrate_again(path, monkeypatch):
    add_steps(monkeypatch, mend=[mend_age])
    before, ages = files(path), afdb.open(path).sql("FROM speakers ORDER BY 1")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Manifest, "write", lambda manifest, path: 1 / 0)
        afdb.open(path).compact()
    assert before.items() < files(path).items()
    corpus = afdb.open(path)
    corpus.compact()
    assert stored_format(path) == FORMAT and corpus.check() == []
    assert corpus.sql("FROM speakers ORDER BY 1").equals(ages)
