import csv
import datetime as dt
import io
import json
import zipfile

import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afdb import AfdbError
from afdb.formats.sheets.writing import (
    EXCEL_ROWS,
    SUFFIXES,
    csv_text,
    escaped,
    json_text,
    unescaped,
    write_table,
)
from afdb.store.store import Store

FORMULAS = ["=SUM(A1)", "+SUM(A1)", "-2+3", "@SUM(A1)", " =1+1", "\t=A1", "-cmd|' /C calc'!A0", "-ing"]
HARMLESS = ["@", "-", "--", "@U", "@:", "-5", "+1,5", "-1e-3", "007", "'t", "a=b", "="]
TEXTS = [*FORMULAS, *HARMLESS, "{=A1}", "<r><b>&</r>", "http://example.org", "ʃã", 'a "b",\nc', "_x0041_"]


def test_csv_escapes_formulas_and_nothing_else():
    rows = pl.DataFrame({"=name()": FORMULAS + HARMLESS, "number": -1.5})
    header, *cells = csv.reader(io.StringIO(csv_text(rows)))
    assert header == ["'=name()", "number"]
    assert cells == [["'" + text, "-1.5"] for text in FORMULAS] + [[text, "-1.5"] for text in HARMLESS]


@given(st.lists(st.text("'=+-@( \t1a", max_size=5), min_size=50))
def test_escaping_is_reversible(texts):
    cells = pl.DataFrame({"cell": texts}).select(escaped(pl.col("cell")))
    assert cells.select(unescaped(pl.col("cell")))["cell"].to_list() == texts


def test_excel_keeps_text_as_text(tmp_path):
    write_table(pl.DataFrame({"label": TEXTS, "n": range(len(TEXTS))}), tmp_path / "t.xlsx")
    assert pl.read_excel(tmp_path / "t.xlsx").rows() == [(text, n) for n, text in enumerate(TEXTS)]
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet and b"<f " not in sheet and b"hyperlink" not in sheet


def test_spss_gets_legal_names_and_the_same_values(tmp_path):
    names = ["count(*)", "count", "Count", "2nd visit", "by", "é" * 40, "é" * 41, "*", "end."]
    rows = pl.DataFrame({"label": TEXTS} | {name: range(len(TEXTS)) for name in names})
    write_table(rows, tmp_path / "t.sav", {"label": "What was said"})
    read, meta = pyreadstat.read_sav(tmp_path / "t.sav", output_format="polars")
    assert read.rows() == rows.rows()
    assert read.columns[:6] == ["label", "count_3", "count", "Count_2", "v_2nd_visit", "v_by"]
    assert meta.column_labels[:2] == ["What was said", "count(*)"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("height", [0, 2])
def test_every_type_is_written(tmp_path, suffix, height):
    rows = pl.DataFrame(
        {
            "nan": [float("nan"), float("inf")],
            "none": [None, None],
            "list": [["a"], None],
            "struct": [{"a": b"x"}, None],
            "bytes": [b"\xff", None],
            "flag": [True, None],
            "day": [dt.date(2020, 1, 2), None],
            "moment": [dt.datetime(2020, 1, 2, tzinfo=dt.UTC), None],
            "time": [dt.time(1, 2), None],
            "span": [dt.timedelta(seconds=3), None],
            "kind": pl.Series(["=A1", None], dtype=pl.Categorical),
            "big": [2**60 + 1, None],
        }
    ).head(height)
    path = tmp_path / f"t{suffix}"
    write_table([rows, rows], path)
    read = {
        ".csv": pl.read_csv,
        ".tsv": lambda path: pl.read_csv(path, separator="\t"),
        ".json": lambda path: pl.DataFrame(json.loads(path.read_text())),
        ".parquet": pl.read_parquet,
        ".xlsx": lambda path: pl.read_excel(path, drop_empty_rows=False, raise_if_empty=False),
        ".sav": lambda path: pyreadstat.read_sav(path, output_format="polars")[0],
    }[suffix](path)
    assert (int(read["big"][2]) == 2**60 + 1) if height else read.is_empty()
    assert list(tmp_path.iterdir()) == [path]


def test_json_is_strict_and_scores_keep_their_digits():
    scores = pl.Series([129 / 256, 255 / 256], dtype=pl.Float32)
    rows = pl.DataFrame({"p": [float("nan"), -float("inf")], "score": scores, "x": scores * 0 + 0.1})
    assert json.loads(json_text(rows), parse_constant=pytest.fail) == [
        {"p": None, "score": 129 / 256, "x": 0.1},
        {"p": None, "score": 255 / 256, "x": 0.1},
    ]


@pytest.mark.parametrize(
    ("rows", "name", "message"),
    [
        (pl.DataFrame({"n": pl.int_range(EXCEL_ROWS, eager=True)}), "t.xlsx", "1,048,575 rows"),
        (pl.DataFrame({"text": ["a" * 40_000]}), "t.xlsx", "32,767"),
        (pl.DataFrame({"text": ["a" * 40_000]}), "t.sav", "32,767"),
        (pl.DataFrame({"n": [1]}), "t.docx", "must end in"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, rows, name, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(AfdbError, match=message):
        write_table(rows, tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_nothing_is_written_into_a_corpus(tmp_path):
    Store(tmp_path / "study", create=True).staging()
    (tmp_path / "link.json").symlink_to(tmp_path / "study" / "manifest.json")
    for name in ("study/manifest.json", "study/tables/new/t.csv", "other/../study/t.csv", "link.json"):
        with pytest.raises(AfdbError, match="lies in the corpus"):
            write_table(pl.DataFrame({"n": [1]}), tmp_path / name)
    assert Store(tmp_path / "study").snapshot().number == 0
