import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import afdb
from afdb.store import manifest as manifests
from testbed.faults.disks import limit_file_size, obey_permissions
from testbed.faults.victim import run_command

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs file size limits and mode bits")


def files(folder):
    """Staged files and the lock are no part of a corpus's state."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in paths if not {"staging", "writer.lock"} & set(path.parts)}


def assert_refused(outcome, cause):
    status, output = (outcome.status, outcome.output if hasattr(outcome, "output") else outcome.err)
    assert status == 1 and cause in output.partition("Error: ")[2], output
    assert "Traceback" not in output


@posix
@pytest.mark.parametrize(
    ("command", "size", "cause"),
    [
        ("ingest", 20_000, "disk full"),  # While it stages audio.
        ("forget", 20_000, "too large"),  # While it writes a table.
        ("correct", 6_000, "too large"),  # While it writes the manifest.
    ],
)
def test_a_full_disk_changes_nothing(study, corpus, command, size, cause):
    before = files(corpus)
    outcome = run_command(study.commands(corpus)[command], corpus, prepare=partial(limit_file_size, size))
    assert_refused(outcome, cause)
    # Files that no manifest names may stay until `compact`.
    assert files(corpus).items() >= before.items()


@posix
@pytest.mark.parametrize("format", ["parquet", "xlsx", "sav"])
def test_a_full_disk_leaves_no_part_of_an_export(corpus, tmp_path, format):
    arguments = [
        "export",
        str(corpus),
        "tables",
        str(tmp_path / "out"),
        "--table=segments",
        f"--format={format}",
    ]
    assert_refused(
        run_command(arguments, corpus, prepare=partial(limit_file_size, 2000)), "cannot be written"
    )
    assert not (tmp_path / "out").exists()


@posix
def test_a_read_only_corpus_is_read_and_refuses_writers(study, corpus, tmp_path):
    for path in [corpus, *corpus.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    before, commands = files(corpus), study.commands(corpus)
    for name, *options in (
        ["check"],
        ["query", "<+vowel>", "--count"],
        ["export", "kaldi", str(tmp_path / "out")],
    ):
        outcome = run_command([name, str(corpus), *options], corpus, prepare=obey_permissions)
        assert outcome.status == 0, outcome.output
    for name in ("ingest", "correct", "forget"):
        assert_refused(run_command(commands[name], corpus, prepare=obey_permissions), "ermission denied")
    assert files(corpus) == before


@pytest.mark.parametrize("harm", ["missing", "cut short", "one byte"])
def test_a_damaged_file_is_named_and_never_rewritten(study, corpus, cli, harm):
    name = afdb.open(corpus).store.snapshot().manifest.tables["frames"][0].path
    content = bytearray((corpus / name).read_bytes())
    content[len(content) // 2] ^= 1
    (corpus / name).write_bytes(content if harm == "one byte" else content[:1000])
    if harm == "missing":
        (corpus / name).unlink()
    before, commands = files(corpus), study.commands(corpus)
    refusing = [["check", corpus], commands["compact"], commands["remove"], commands["forget"]]
    refusing += [["sql", corpus, "SELECT sum(manner_stop) FROM frames"]]
    refusing += [["export", corpus, "tables", corpus.parent / "out", "--table=frames"]]
    for arguments in refusing:
        assert_refused(cli(*arguments), name.rpartition("/")[2])
    assert files(corpus) == before


@pytest.mark.parametrize("is_large", [False, True])
def test_an_open_corpus_notices_a_file_that_changed(corpus, monkeypatch, is_large):
    monkeypatch.setattr(manifests, "_SMALL_TABLE", 0 if is_large else 2**30)
    opened, query = afdb.open(corpus), "SELECT count(*) FROM frames"
    for path in corpus.glob("tables/*/*"):
        os.utime(path, (1e9, 1e9))  # As in a copy.
    opened.compact()
    file = opened.store.snapshot().manifest.tables["frames"][0]
    path, before = corpus / file.path, opened.sql(query)
    assert before.item() and (not is_large or file.modified_ns == path.stat().st_mtime_ns)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(afdb.AfdbError, match=f"{file.path} is damaged"):
        opened.sql(query)


def test_audio_with_a_changed_sample_rate_is_not_measured(corpus, cli):
    name = afdb.open(corpus).sql("SELECT min(audio_file) FROM recordings").item()
    content = bytearray((corpus / name).read_bytes())
    content[18] ^= 4
    (corpus / name).write_bytes(content)
    assert_refused(cli("measure", corpus, "--kinds", "cpps"), name)


def test_every_command_refuses_a_newer_format(study, corpus, cli):
    manifest = json.loads((corpus / "manifest.json").read_text())
    (corpus / "manifest.json").write_text(json.dumps(manifest | {"format": manifest["format"] + 1, "new": 1}))
    before = files(corpus)
    for arguments in [*study.commands(corpus).values(), ["info", corpus], ["check", corpus]]:
        assert_refused(cli(*arguments), "Upgrade afdb")
    assert files(corpus) == before


def test_writers_at_once_all_land(study, corpus):
    commands = study.commands(corpus)
    names = ["ingest", "ingest", "forget", "correct"]
    with ThreadPoolExecutor(len(names)) as pool:
        outcomes = list(pool.map(lambda name: run_command(commands[name], corpus), names))
    assert [outcome.output for outcome in outcomes if outcome.status] == []
    opened = afdb.open(corpus)
    assert opened.sql("SELECT count(*), count(DISTINCT speaker_id), max(age) FROM cohort").row(0) == (
        9,
        7,
        71,
    )
    assert opened.check() == []
