import hashlib
import json

import polars as pl
import pytest
import xlsxwriter

import afdb
from afdb import AfdbError


def rows(corpus, query):
    return corpus.sql(query).rows()


def counts(summary, table):
    """Rows added, changed, unchanged and skipped."""
    return next(row[1:] for row in summary.rows() if row[0] == table)


def contents(corpus):
    """Every file that a reader can see, with its hash."""
    files = [path for path in corpus.path.rglob("*") if path.is_file() and "staging" not in path.parts]
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files if path.suffix != ".lock"}


def staged(corpus):
    return sorted(corpus.path.glob("staging/*/*"))


def problems(call, *arguments, **options):
    """The lines of the error that a call raises."""
    with pytest.raises(AfdbError) as raised:
        call(*arguments, **options)
    lines = [line.strip() for line in str(raised.value).splitlines()]
    return lines[1:] if "Nothing was changed" in lines[0] else lines


def write_textgrid(path, end_s, **tiers):
    """Each tier lists (start, end, label), without gaps, or (time, label)."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "0", end_s, "<exists>", len(tiers)]
    for name, items in tiers.items():
        kind = "TextTier" if len(items[0]) == 2 else "IntervalTier"
        lines += [f'"{kind}"', f'"{name}"', "0", end_s, len(items)]
        for *times, label in items:
            lines += [*times, '"' + label.replace('"', '""') + '"']
    path.write_text("\n".join(map(str, lines)) + "\n", encoding="utf-16")
    return path


def write_workbook(path, **tabs):
    """Each tab lists its rows."""
    with xlsxwriter.Workbook(path, {"default_date_format": "dd-mm-yyyy"}) as book:
        for name, lines in tabs.items():
            tab = book.add_worksheet(name)
            for number, line in enumerate(lines):
                tab.write_row(number, 0, line)
    return path


def stored_text(corpus):
    """The cells of every table file, and the manifest."""
    tables = [
        pl.read_parquet(path).select(pl.exclude(pl.Binary)).write_json()
        for path in corpus.path.rglob("*.parquet")
    ]
    return "".join(tables) + (corpus.path / "manifest.json").read_text()


def as_released(corpus, **tables):
    """The corpus in format 1, with these tables as release 0.1.0 stored them."""
    with corpus.store.commit() as commit:
        for name, cells in tables.items():
            commit.manifest.tables[name], commit.manifest.revisions[name] = commit.write(name, [cells]), 1
    manifest = corpus.path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1}))
    return afdb.open(corpus.path)
