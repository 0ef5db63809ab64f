import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import afdb
from afdb.store import maintenance, parquet
from afdb.store.parquet import ROW_GROUP_ROWS, by_file, read_batches, write_batches


def add(corpus, *ids, **columns):
    with corpus.store.commit() as commit:
        commit.append("speakers", pl.DataFrame({"speaker_id": ids, **columns}))


def ids(source):
    return source.sql("SELECT speaker_id FROM speakers ORDER BY ALL")["speaker_id"].to_list()


def files(corpus):
    return {path: path.read_bytes() for path in corpus.path.rglob("*") if path.is_file()}


@pytest.fixture(params=["plain", "c[1] é's/speaker_id=9"])
def corpus(tmp_path, request):
    return afdb.open(tmp_path / request.param, create=True)


def test_a_failed_commit_leaves_nothing(corpus):
    add(corpus, "007")
    before = files(corpus)
    with pytest.raises(KeyError), corpus.store.commit() as commit:
        commit.append("speakers", pl.DataFrame({"speaker_id": ["b"]}))
        commit.delete_everywhere("speaker_id", ["007"])
        raise KeyError
    assert files(corpus) == before
    assert ids(corpus) == ["007"]


def test_a_snapshot_does_not_see_later_commits(corpus):
    add(corpus, "a")
    earlier = corpus.store.snapshot()
    add(corpus, "b")
    assert (ids(earlier), ids(corpus)) == (["a"], ["a", "b"])


def test_a_moved_corpus_opens(corpus, tmp_path):
    add(corpus, "a")
    assert ids(afdb.open(shutil.move(corpus.path, tmp_path / "moved"))) == ["a"]


def test_new_columns_reach_old_rows(corpus):
    add(corpus, "a", weight=[70])
    add(corpus, "b", weight=[61.5], smoker=[True])
    add(corpus, "c")
    rows = corpus.sql("SELECT weight, smoker FROM speakers ORDER BY speaker_id").rows()
    assert rows == [(70, None), (61.5, True), (None, None)]


def test_writers_take_turns(corpus):
    names = [f"s{number:02}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: add(afdb.open(corpus.path, create=True), name), names))
    assert ids(corpus) == names


def test_compaction_keeps_rows_and_kept_snapshots(corpus):
    add(corpus, "a")
    add(corpus, "b")
    with corpus.store.commit() as commit:
        commit.keep(commit.base)
        commit.delete_everywhere("speaker_id", ["a"])
    add(corpus, "c")
    stray = corpus.path / "tables" / "speakers" / "left-by-a-crash.parquet"
    stray.write_bytes(b"half")
    compaction = corpus.compact()
    assert (compaction.files_before, compaction.files_after) == (2, 1)
    assert not stray.exists()
    assert ids(corpus) == ["b", "c"]
    assert ids(corpus.store.kept_snapshot(2)) == ["a", "b"]
    assert corpus.check() == []


def test_a_reader_overtaken_by_compaction_reads_again(corpus):
    add(corpus, "a")
    add(corpus, "b")

    def overtaken(snapshot):
        corpus.compact()
        return ids(snapshot)

    assert corpus.store.read(overtaken) == ["a", "b"]


@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.parametrize("warm", [False, True])
def test_a_missing_file_is_an_error_and_not_fewer_rows(corpus, lost, warm):
    add(corpus, "a")
    add(corpus, "b")
    if warm:
        ids(corpus)
    name = corpus.store.snapshot().manifest.tables["speakers"][lost].path
    (corpus.path / name).unlink()
    with pytest.raises(afdb.AfdbError, match=f"{name} is missing"):
        ids(corpus)
    assert corpus.check() == [f"{name} is missing"]


def test_check_finds_rows_without_an_owner(corpus, cli):
    add(corpus, "a", "a")
    with corpus.store.commit() as commit:
        commit.append("tumours", pl.DataFrame({"speaker_id": ["b"]}))
    outcome = cli("check", corpus.path)
    assert outcome.status == 1
    assert "speakers repeats a key: 'a'" in outcome.err
    assert "tumours has a speaker_id that is not in speakers: 'b'" in outcome.err


def test_a_users_folder_never_becomes_a_corpus(tmp_path):
    (tmp_path / "audio").mkdir()
    with pytest.raises(afdb.AfdbError, match="not empty"):
        afdb.open(tmp_path, create=True)


def test_a_newer_format_is_refused(corpus, cli):
    add(corpus, "a")
    manifest = corpus.path / "manifest.json"
    manifest.write_text(json.dumps({"format": 99, "something": "new"}))
    outcome = cli("info", corpus.path)
    assert outcome.status == 1
    assert "Upgrade afdb" in outcome.err


@given(
    st.lists(
        st.sampled_from([1, 1000, ROW_GROUP_ROWS - 1, ROW_GROUP_ROWS, ROW_GROUP_ROWS + 1]),
        min_size=1,
        max_size=4,
    )
)
def test_batches_of_any_size_come_back_in_order(tmp_path, sizes):
    whole = pl.DataFrame({"frame": pl.int_range(sum(sizes), eager=True)})
    batches = (whole.slice(sum(sizes[:index]), size) for index, size in enumerate(sizes))
    assert write_batches(tmp_path / "rows.parquet", batches) == whole.height
    assert pl.concat(read_batches(tmp_path / "rows.parquet")).equals(whole)


@given(st.lists(st.integers(1, 14), min_size=1, max_size=12), st.integers(1, 40))
def test_files_end_with_the_recording_that_fills_them(lengths, batch_rows):
    whole = pl.DataFrame({"recording_id": [f"r{at}" for at, rows in enumerate(lengths) for _ in range(rows)]})
    expected = [0]
    for rows in lengths:
        if expected[-1] >= 10:
            expected.append(0)
        expected[-1] += rows
    with patch.object(parquet, "FILE_ROWS", 10):
        parts = [pl.concat(batches) for batches in by_file(whole.iter_slices(batch_rows))]
    assert [part.height for part in parts] == expected
    assert pl.concat(parts).equals(whole)


def test_removing_a_recording_rewrites_only_its_file(corpus, monkeypatch):
    monkeypatch.setattr(parquet, "FILE_ROWS", 2)
    rows = pl.DataFrame({"recording_id": list("aabbcc"), "rater": list("121212"), "scale": "s", "value": 1.0})
    with corpus.store.commit() as commit:
        commit.append("ratings", rows)
    before = corpus.store.snapshot().manifest.tables["ratings"]
    with corpus.store.commit() as commit:
        commit.delete_everywhere("recording_id", ["b"])
    assert corpus.store.snapshot().manifest.tables["ratings"] == [before[0], before[2]]
    assert corpus.sql("FROM ratings")["recording_id"].to_list() == list("aacc")


def test_compaction_leaves_a_file_of_few_wide_rows_alone(corpus, monkeypatch):
    monkeypatch.setattr(maintenance, "_SMALL_FILE_BYTES", 10_000)
    for text_id, text in (("wide", random.Random(0).randbytes(20_000).hex()), ("a", "a"), ("b", "b")):
        with corpus.store.commit() as commit:
            commit.append("texts", pl.DataFrame({"text_id": [text_id], "language": "nl", "text": text}))
    wide = corpus.store.snapshot().manifest.tables["texts"][0]
    corpus.compact()
    first, merged = corpus.store.snapshot().manifest.tables["texts"]
    assert (first, merged.rows) == (wide, 2)
