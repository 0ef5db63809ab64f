import csv
import io
from datetime import date

import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from afdb.formats.sheets import grids
from afdb.formats.sheets.reading import read_sheets
from afdb.ingest.sheets.cells import numbers, typed
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.options import SheetOptions
from tests.ingest.helpers import contents, counts, problems, rows

EVERYONE = """SELECT speaker_id, role, sex, age, t_stage, weight, town
    FROM speakers LEFT JOIN tumours USING (speaker_id) ORDER BY 1"""
EXPECTED = [
    ("007", "patient", "f", 61.5, "T3", 72.25, "Ëlst"),
    ("12345", "control", "m", 48, None, 80, "Goes"),
]
CLEAN = (
    "speaker_id,role,sex,age,t_stage,weight,town\n"
    "007,patient,f,61.5,T3,72.25,Ëlst\n12345,control,m,48,,80,Goes\n"
)
DUTCH = (
    "Cohort 2024;;;;;;\r\n;;;;;;\r\nPatiënt ID;Groep;Geslacht;Leeftijd (jaren);pT;WEIGHT ;Town\r\n"
    "007;Patiënt;V;61,5;3;72,25;Ëlst\r\n;;;;;;\r\n12345; Controle;man;48;n.v.t.;80;Goes\r\n"
    "Totaal;;;;;152,25;\r\n"
)
REDCAP = (
    "record_id,redcap_event_name,redcap_repeat_instrument,group,gender,age,tnm,weight,town,"
    "pain,intake_complete\n"
    "007,baseline_arm_1,,Patient,Female,61.5,,72.25,Ëlst,2,2\n007,month_6_arm_1,,,,,pT3N0M0,,,5,\n"
    "12345,baseline_arm_1,,Control,Male,48,,80,Goes,0,2\n"
)
REDCAP_LABELS = (
    '"Record ID","Event Name","Study ID","Group","Sex (at birth)","Age (years)","T stage","Weight",'
    '"Town","Complete?"\n'
    '1,"Baseline",007,"Patient","Female",61.5,"",72.25,"Ëlst","Complete"\n'
    '1,"Surgery",,"","",,"T3",,"","Incomplete"\n'
    '2,"Baseline",12345,"Control","Male",48,"",80,"Goes","Complete"\n'
)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("sep=,\r" + CLEAN.replace("\n", "\r"), "utf-8-sig"),
        (DUTCH, "cp1252"),
        (REDCAP, "utf-8-sig"),
        (REDCAP_LABELS, "utf-8-sig"),
    ],
)
def test_sheets_as_people_save_them(corpus, sheet, text, encoding):
    corpus.import_("speakers", sheet(text, encoding=encoding))
    assert rows(corpus, EVERYONE) == EXPECTED


def test_a_workbook(corpus, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "clinic.xlsx") as book:
        book.add_worksheet("Read me").write(0, 0, "Confidential")
        for name, age in (("Patients", 61.5), ("Old", 999)):
            tab = book.add_worksheet(name)
            tab.write(2, 1, "Patients")
            tab.write_row(4, 1, ["Patient ID", "group", "gender", "age", "T", "weight", "town"])
            tab.write_row(5, 1, ["007", "patient", "F", age, 3, 72.25, "Ëlst"])
            tab.write_row(7, 1, [12345, "HC", "M", 48, None, 80, "Goes"])
    assert "Name one" in problems(corpus.import_, "speakers", path)[0]
    assert problems(corpus.import_, "speakers", f"{path}#old") == [
        f"{path}#old, row 6: age '999' is out of range (0 to 120). "
        "If it means missing, name it with --missing."
    ]
    corpus.import_("speakers", f"{path}#Patients")
    assert rows(corpus, EVERYONE) == EXPECTED


def test_spss_labels_and_declared_missing_values(corpus, tmp_path):
    data = pl.DataFrame(
        {"PatID": [12345.0, 2.0], "sex": [2.0, 9.0], "age": [999.0, 50.0], "grade": [1.0, 4.0]}
    )
    pyreadstat.write_sav(
        data.to_pandas(),
        str(path := tmp_path / "clinic.sav"),
        variable_value_labels={
            "sex": {1: "male", 2: "female", 9: "not asked"},
            "grade": {1: "poor", 7: "good"},
        },
        missing_ranges={"age": [999], "sex": [9]},
    )
    corpus.import_("speakers", path)
    assert rows(corpus, "SELECT speaker_id, sex, age, grade FROM speakers") == [
        ("12345", "f", None, 1),
        ("2", None, 50, 4),
    ]


def test_every_problem_names_its_row_and_no_corpus_is_made(corpus, sheet):
    path = sheet(
        'Title\n\nid,role,sex,age,note\na,patient,f,999,"two\nlines"\nb,visitor,1,old,\n,,f,,\na,control,f,,\n'
    )
    found = problems(corpus.import_, "speakers", path)
    assert [line.removeprefix(f"{path}, row ")[:34] for line in found] == [
        "4: age '999' is out of range (0 to",
        "5: role 'visitor' is not patient o",
        "5: sex '1' is a code whose meaning",
        "5: age 'old' is not a number",
        "6: id is empty",
        "7: duplicate speaker_id 'a', with ",
    ]
    assert not corpus.path.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("name,age\nx,3\n", "no column for speaker_id"),
        ("id,age\na,61,5\n", "row 2: 3 cells under 2 headers"),
        ('id,note\na,"open\nb,x\n', "row 2: a quotation mark"),
        ("id,age,Age\na,1,2\n", "two columns are called"),
        ("id" + ",c" * 5001, "the limit is 5,000 columns"),
    ],
    ids=range(6),
)
def test_a_broken_sheet(corpus, sheet, text, cause):
    assert cause in problems(corpus.import_, "speakers", sheet(text))[0]


def test_size_limits(corpus, sheet, tmp_path, monkeypatch):
    with xlsxwriter.Workbook(path := tmp_path / "stray.xlsx") as book:
        tab = book.add_worksheet()
        tab.write("A1", "id")
        tab.write("XFD1048576", "stray")
    assert "row 1,048,576 and column 16,384" in problems(corpus.import_, "speakers", path)[0]
    monkeypatch.setattr(grids, "MAX_MEGABYTES", 1e-5)
    assert "larger than the limit" in problems(corpus.import_, "speakers", sheet(CLEAN))[0]


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.sav", "a.dta", "a.parquet", "a.csv"])
def test_a_file_that_is_no_sheet(corpus, tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 8)
    assert name in problems(corpus.import_, "speakers", tmp_path / name)[0]


def test_other_columns_get_usable_names_and_types(cli, corpus, sheet):
    path = sheet(
        "Nr,Group,Weight (kg),2nd visit,Smoker?,Ward,Duration_s,x'); --,Site ID,Pt\n"
        "a,A,70,31/01/2024,yes,0123,4,NA,1,17\nb,B,-,01/02/2024,No,4567,5,text,2,18\n"
    )
    assert cli("import", corpus.path, "speakers", path, "--column", "nr=speaker_id").status == 0
    assert corpus.sql("SELECT * EXCLUDE (sex, age) FROM speakers").row(1, named=True) == {
        "speaker_id": "b",
        "role": None,
        "speaker_group": "B",
        "weight_kg": None,
        "column_2nd_visit": date(2024, 2, 1),
        "smoker": False,
        "ward": "4567",
        "speaker_duration_s": 5,
        "x": "text",
        "site_id": "2",
        "pt": 18,
    }


def test_a_later_sheet_adds_and_fills_but_never_overwrites_unasked(corpus, sheet, caplog):
    corpus.import_("speakers", sheet("id,age,score,site\na,60,1,tonsil\nb,,2,\n"))
    later = sheet("id,age,score,town,site\na,,1,Goes,Tonsilla\nb,50,,,\nc,40,2.5,,\n")
    assert counts(corpus.import_("speakers", later), "speakers") == (1, 2, 0, 0)
    everyone = "SELECT speaker_id, age, score, town FROM speakers ORDER BY 1"
    assert rows(corpus, everyone) == [("a", 60, 1, "Goes"), ("b", 50, 2, None), ("c", 40, 2.5, None)]
    before = contents(corpus)
    corpus.import_("speakers", later)
    other = sheet("id,age,score,town\na,61,1,goes\nb,50,high,\n")
    assert "speaker_id 'a' has age 60 in the corpus, not 61" in problems(corpus.import_, "speakers", other)[0]
    assert contents(corpus) == before
    corpus.import_("speakers", other, replace=True)
    assert rows(corpus, everyone) == [("a", 61, "1", "goes"), ("b", 50, "high", None), ("c", 40, "2.5", None)]
    assert "age of speaker_id 'a' changes from 60 to 61" in caplog.text
    assert "different values of town: 'Goes' and 'goes'" in caplog.text


@pytest.mark.parametrize(
    "cells", [("yes", "no", "former"), ("61", "62.5", ">100"), ("31/01/2024", "01/02/2024", "planned")]
)
def test_a_growing_sheet_may_turn_a_column_into_text(corpus, sheet, cells):
    lines = ["id,own\n", *(f"p{number},{cell}\n" for number, cell in enumerate(cells))]
    corpus.import_("speakers", sheet("".join(lines[:3])))
    assert problems(corpus.import_, "speakers", sheet(f"id,own\np0,{cells[1]}\np2,{cells[2]}\n"))
    corpus.import_("speakers", grown := sheet("".join(lines)))
    assert tuple(corpus.sql("SELECT own FROM speakers ORDER BY speaker_id")["own"]) == cells
    assert counts(corpus.import_("speakers", grown), "speakers") == (0, 0, 3, 0)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "2,5"], ",", [1.234, 2.5]),
        (["1,234", "2.5"], ",", [1234, 2.5]),
        (["1,234", "7"], ",", [None, 7]),
        (["1,234", "7"], ";", [1.234, 7]),
        (["1.234", "7"], ";", [None, 7]),
        (["1.234", "1.234,5", "−0,5"], ";", [1234, 1234.5, -0.5]),
        (["1 234,5", "inf", "1e3"], "\t", [1234.5, None, 1000]),
    ],
)
def test_decimal_marks_are_never_guessed(cells, separator, expected):
    assert numbers(pl.Series(cells), separator).to_list() == expected


def test_ambiguous_dates_stay_text():
    column, doubt = typed(pl.Series(["01/02/2024", "03/04/2024"]), ",")
    assert column.dtype == pl.String and "day or the month" in doubt


_CELLS = st.text("aZ07 ,;|\t\n\"'éëßʃŋəː“€", min_size=1, max_size=12).map(str.strip).filter(bool)


@given(st.lists(st.tuples(_CELLS, _CELLS), min_size=1, max_size=4), st.sampled_from(",;\t"), st.data())
def test_cells_come_back_as_they_were_written(tmp_path_factory, cells, separator, data):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("id", "note"), *cells])
    western = not set("ʃŋəː") & set(text.getvalue())
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", *["cp1252"] * western]))
    (path := tmp_path_factory.mktemp("sheet") / "a.csv").write_bytes(text.getvalue().encode(encoding))
    assert read_sheets(path, lambda row: len({"id", "note"} & set(row)))[0].cells.rows() == cells


def test_other_projects_sheets(shared_data):
    sheets = {path.name: read_sheets(path)[0] for path in (shared_data / "formats" / "sheets").iterdir()}
    for name in ("readxl__deaths.xls", "readxl__deaths.xlsx"):
        assert sheets[name].cells.row(0)[:3] == ("David Bowie", "musician", "69")
        assert sheets[name].row_numbers[0] == 6
    labelled = Form.of(sheets["pyreadstat__sample_missing.sav"], SheetOptions()).sheet.cells["mylabl"]
    assert labelled.to_list()[-2:] == ["Male", None]
    assert len(sheets) == 21
