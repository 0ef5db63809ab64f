"""`python -m tests.released.make` stores a small synthetic corpus of today's format, once for each format."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import afdb
from afdb.store.manifest import FORMAT, LOCK
from testbed.corpora import spoken_sources

FOLDER = Path(__file__).parent


def contents(corpus, columns):
    """For each table, its rows counted and its columns summed up, whatever their order or encoding."""
    snapshot, found = corpus.store.snapshot(), {}
    for table, names in columns.items():
        rows = snapshot.table(table)
        found[table] = {name: [rows.height, rows[name].null_count(), _total(rows[name])] for name in names}
    return found


def _total(column):
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return round(column.cast(pl.Float64).fill_nan(0).abs().log1p().sum(), 4)
    return sum(sum(str(cell).encode()) for cell in column.drop_nulls().to_list())


def make(corpus, sources):
    corpus.ingest(sources / "recordings.csv", speakers=sources / "speakers.csv", texts=sources / "texts.csv")
    corpus.forget("p3")
    corpus.correct("p1", {"site": "tonsil", "t_stage": "pT3"})
    ratings = {"recording_id": ["p1", "c1"], "rater": "synthetic", "scale": "clarity", "value": [4, 9]}
    corpus.import_("ratings", pl.DataFrame(ratings))
    note = {"recording_id": "p1", "tier": "notes", "start_s": 0.25, "end_s": 0.5, "label": "ʃwa"}
    corpus.import_("segments", pl.DataFrame(note))
    corpus.align()
    corpus.measure("praat,timing,phones,features,voices", where="speaker_id = 'p1'")
    corpus.run("deviation")
    corpus.judge("vowel-plosive", {corpus.query("vowel-plosive")["match_id"][0]: "accepted"})
    corpus.compact()


if __name__ == "__main__":
    path = FOLDER / f"format-{FORMAT}"
    if path.exists():
        raise SystemExit(f"{path} was made by a release, and must never change")
    corpus = afdb.open(path, create=True)
    with TemporaryDirectory() as folder:
        make(corpus, spoken_sources(Path(folder), patients=3, controls=4, text="De kat pakt een koek."))
    (path / LOCK).unlink(missing_ok=True)
    snapshot = corpus.store.snapshot()
    columns = {table: snapshot.table(table).columns for table in snapshot.manifest.tables}
    expected = {
        "matches": corpus.query("vowel-plosive")["match_id"].to_list(),
        "tables": contents(corpus, columns),
    }
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
