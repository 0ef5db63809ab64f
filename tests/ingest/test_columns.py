"""Which column is taken for what, and what is never stored."""

from datetime import date

import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import afdb
from afdb.ingest.sheets.cells import dates, missing_codes
from afdb.ingest.sheets.headers import legend_in
from afdb.ingest.sheets.identifying import identifies
from tests.ingest.helpers import problems, rows, stored_text, write_workbook

PEOPLE = "FROM speakers LEFT JOIN tumours USING (speaker_id) ORDER BY speaker_id"


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("id,RT,CT\na,1,1\nb,1,0\n", "t_stage, ct", [(None, 1), (None, 0)]),
        ("id,T,CT (1=yes; 2=no),Pn\na,3,1,0\nb,1,2,1\n", "t_stage, n_stage", [("T3", None), ("T1", None)]),
        ("id,CT,PT\na,T4,ypT0\n", "t_stage", [("T4",)]),
        ("id,T,M,F\na,2,1,0\nb,3,0,1\n", "m_stage, m", [(None, 1), (None, 0)]),
        ("id,T,N,M\na,2,0,0\nb,3,2,1\n", "n_stage, m_stage", [("N0", "M0"), ("N2", "M1")]),
        ("id,T,M\na,2,1\nb,3,0\n", "m_stage", [(None,), (None,)]),
        ("id,change\na,−10\n", "change", [(-10,)]),
        ("id,N\na,2\nb,3\n", "n_stage, n", [(None, 2), (None, 3)]),
        ("id,Status,Type\na,C,P\nb,P,P\n", "role", [(None,), (None,)]),
        ("id,Group\na,C\nb,C\n", "role", [(None,), (None,)]),
        ("id,Group\na,C\nb,P\n", "role", [("control",), ("patient",)]),
        ("id,T stage (1=T1-2; 2=T3-4)\na,1\nb,2\n", "t_stage, advanced", [("T1-2", False), ("T3-4", True)]),
        ("id;Sex (m=1, f=2);Group [0: control, 1: patient]\na;2;0\n", "sex, role", [("f", "control")]),
        ("id,Age (999=unknown)\na,63 y\nb,999\nc,58 jaar\n", "age", [(63,), (None,), (58,)]),
        ("id,Age (group)\na,2\n", "age, age_group", [(None, 2)]),
    ],
)
def test_a_column_is_taken_only_if_its_cells_fit(corpus, sheet, text, columns, expected):
    corpus.import_("speakers", sheet(text))
    assert rows(corpus, f"SELECT {columns} {PEOPLE}") == expected


@pytest.mark.parametrize(
    ("text", "option", "columns", "expected"),
    [
        ("Study ID,Subject\nP1,S7\n", "--column=Subject=speaker_id", "speaker_id", [("S7",)]),
        ("Patient\nAnna de Vries\n", "--column=Patient=speaker_id", "speaker_id", [("Anna de Vries",)]),
        ("Patientnummer\n4839201\n", "--column=Patientnummer=speaker_id", "speaker_id", [("4839201",)]),
        ("id,CT\na,4\n", "--column=CT=clinical_t", "t_stage", [("T4",)]),
        ("id,Age (1=<50; 2=50+)\na,2\n", "--column=Age=age_group", "age, age_group", [(None, 2)]),
        ("id;T (1 early, 2 late)\na;2\n", "--column=T=", "t_stage", [(None,)]),
        ("id,T (1-2 vs 3-4)\na,2\n", "--column=T=t_group", "t_stage, t_group", [(None, 2)]),
        ("id,Sex\na,2\n", "--column=Sex=sex (1=f, 2=m)", "sex", [("m",)]),
        ("id,T (1=T1-2; 2=T3-4)\na,3\n", "--missing=T=3", "t_stage", [(None,)]),
        ("id,kg\na,80\nb,-99\n", "--missing=-99", "kg", [(80,), (None,)]),
        ("id,pain,kg\na,3,99\nb,99,80\n", "--missing=pain=99", "pain, kg", [(3, 99), (None, 80)]),
        ("id,days\na,3\nb,999\n", "--missing=days=", "days", [(3,), (999,)]),
        (
            "id,seen\na,14-03-2021\nb,01-01-2999\n",
            "--missing=01-01-2999",
            "seen",
            [(date(2021, 3, 14),), (None,)],
        ),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(
    cli, corpus, sheet, text, option, columns, expected
):
    refusal = cli("import", corpus.path, "speakers", path := sheet(text))
    assert refusal.status == 1 and not corpus.path.exists()
    assert option.replace("=", " ", 1) in refusal.err.replace("'", "").replace("missing=", "missing ")
    assert cli("import", corpus.path, "speakers", path, option).status == 0
    assert rows(corpus, f"SELECT {columns} {PEOPLE}") == expected


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (["3", "7", "999"], ["999"]),
        (["80", "99", "120"], []),
        (["1", "5", "88"], ["88"]),
        (["20", "25", "88"], []),
        (["80", "-99,0", "-9"], ["-99,0", "-9"]),
        (["-12", "-9", "4"], []),
        (["950", "999"], []),
        (["2021-03-14", "2999-01-01", "30/12/1899"], ["2999-01-01", "30/12/1899"]),
    ],
)
def test_a_code_stands_apart_from_the_values(cells, codes):
    assert missing_codes(pl.Series(cells), ";") == codes


def test_one_code_does_not_excuse_another(corpus, sheet):
    path = sheet("id,pain\na,3\nb,99\nc,-99\n")
    assert "'-99' looks like a code" in problems(corpus.import_, "speakers", path, missing=["pain=99"])[0]
    corpus.import_("speakers", path, missing=["pain=99", "-99"])
    assert rows(corpus, "SELECT pain FROM speakers") == [(3,), (None,), (None,)]


@pytest.mark.parametrize("header", ["Weight (kg)", "T stage (TNM 8)", "T (1-4)", "Score (0-10)", "Sex (M/F)"])
def test_a_remark_is_no_legend(header):
    assert legend_in(header) == {}


@given(
    st.dates(date(1930, 1, 1), date(2040, 1, 1)),
    st.sampled_from(["%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]),
)
def test_a_date_in_a_spelling_without_doubt(day, spelling):
    assert dates(pl.Series([day.strftime(spelling)]))[0].item() == day


def test_every_import_accounts_for_each_column(cli, corpus, sheet):
    path = sheet(
        "Nr,Groep,Site,pT,Weight (kg),Note\na,patient,tonsil li,3,70,x\nb,patient,knee,,80,\nc,HC,,,60,\n"
    )
    options = ["--column", "Nr=speaker_id", "--column", "note="]
    for _ in ("new", "again"):
        told = [
            " ".join(line.split())
            for line in cli("import", corpus.path, "speakers", path, *options).err.splitlines()
        ]
        assert told[1:10] == [
            "Nr -> speaker_id",
            "Groep -> role",
            "Site -> site",
            "pT -> pathological_t",
            "Weight (kg) -> your own column weight_kg (numbers)",
            "Note -> left out: dropped by --column",
            "role: control 1, patient 2",
            "location: oropharynx 1, unknown 1",
            "t_stage: T3 1, unknown 1",
        ]
    assert (
        "no sheet has a column 'Nots'"
        in problems(corpus.import_, "speakers", path, columns={"Nr": "id", "Nots": None})[0]
    )


PRIVATE = {
    "Achternaam": "Zwartkruis",
    "Patient": "Hendrika Zwartkruis",
    "First name": "Hendrika",
    "DOB": "23-04-1957",
    "Home address": "Dorpsweg 41",
    "Postcode": "4461 XW",
    "Tel.": "0113 654321",
    "Reach at": "hz@example.org",
    "Location": "41 Tulip Street",
    "MRN": "7654321",
    "Patientnummer": "4839201",
    "Pt": "5512093",
}


def test_what_identifies_a_person_is_neither_stored_nor_told(cli, corpus, tmp_path):
    pl.DataFrame({"Studienummer": "P01", "Surgery date": "2021-03-14", **PRIVATE}).write_csv(
        path := tmp_path / "s.csv"
    )
    outcome = cli("import", corpus.path, "speakers", path)
    assert corpus.sql("FROM speakers").columns[4:] == ["surgery_date", "age_at_treatment"]
    assert rows(corpus, "SELECT speaker_id, age FROM speakers") == [("P01", 63.8)]
    everything = stored_text(corpus) + outcome.out + outcome.err
    assert [value for value in [*PRIVATE.values(), "1957-"] if value in everything] == []
    assert all(repr(header) in outcome.err for header in PRIVATE)
    corpus.import_("speakers", path, columns={"Achternaam": "surname", "DOB": "dob"})
    assert rows(corpus, "SELECT surname, dob FROM speakers") == [("Zwartkruis", date(1957, 4, 23))]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("Drug name", "Cisplatin"),
        ("Hospital name", "Goes"),
        ("Birth year", "1957"),
        ("Country of birth", "Peru"),
        ("Phone", "iPhone 12"),
        ("Hospital", "2"),
        ("Patient", "yes"),
        ("Nominal", "3"),
        ("Eye contact", "good"),
        ("diagnosis", "Chordektomie, Taschenfaltenstimme"),
    ],
)
def test_a_harmless_column_stays(header, cell):
    assert identifies(header, pl.Series([cell])) is None


@pytest.mark.parametrize(
    "text",
    [
        "id,age\nPatients,\np1,60\nOropharynx,\nControls,\nc1,62\n",
        "id,age\np1,60\nc1,62\nMean,61\nSD,1.4\n",
        "id,age\np1,60\nSubtotal,60\nc1,62\n\nAantal rijen: 2\n",
        "id,age\np1,60\nc1,62\nTotal,2 patients\nExported by:,the clinic\n",
        "id\np1\nc1\nTotal\n",
    ],
)
def test_headings_and_footers_are_no_speakers(corpus, sheet, text):
    corpus.import_("speakers", sheet(text))
    assert rows(corpus, "SELECT speaker_id FROM speakers") == [("p1",), ("c1",)]


def test_rows_that_only_look_like_footers_stay(corpus, sheet):
    corpus.import_("speakers", sheet("id,age\nAB,60\nJK,\nSD,62\n"))
    corpus.import_("texts", sheet("text_id,language,text\nkind,en,kind\nmean,en,mean\n"))
    assert corpus.sql("FROM speakers").height == 3 and corpus.sql("FROM texts").height == 2


def test_merged_cells_two_header_rows_and_padded_ids(corpus, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "clinic.xlsx") as book:
        tab, padded = book.add_worksheet(), book.add_format({"num_format": "000"})
        tab.merge_range("A1:A2", "ID")
        tab.merge_range("B1:B2", "Role")
        tab.merge_range("C1:D1", "Tumour")
        tab.write_row("C2", ["Site", "T"])
        tab.write_column("A3", [7, 12], padded)
        tab.merge_range("B3:B4", "patient")
        tab.merge_range("C3:C4", "tonsil")
        tab.write_column("D3", [1, 4])
    corpus.import_("speakers", path)
    assert rows(corpus, f"SELECT speaker_id, role, site, t_stage {PEOPLE}") == [
        ("007", "patient", "tonsil", "T1"),
        ("012", "patient", "tonsil", "T4"),
    ]


def test_an_id_that_has_lost_its_zeros_is_pointed_out(corpus, sheet, caplog):
    corpus.import_("speakers", sheet("id,age\n007,60\n"))
    corpus.import_("speakers", sheet("id,age\n7,60\n"))
    assert "different values of speaker_id: '007' and '7'" in caplog.text


def test_tabs_for_patients_and_controls(corpus, tmp_path):
    path = write_workbook(
        tmp_path / "clinic.xlsx",
        Patients=[["ID", "Age"], ["p1", 60]],
        Controls=[["ID", "Age"], ["c1", 62]],
        Tumours=[["ID", "T"], ["p1", 3]],
        Screened=[["ID", "Reason"], ["x1", "declined"]],
    )
    corpus.import_("speakers", f"{path}#controls")
    assert rows(corpus, "SELECT speaker_id, role FROM speakers") == [("c1", "control")]
    corpus.import_("speakers", path)
    assert rows(corpus, f"SELECT role, age, t_stage {PEOPLE}") == [
        ("control", 62, None),
        ("patient", 60, "T3"),
    ]


RATINGS = "SELECT recording_id, rater, scale, value FROM ratings ORDER BY ALL"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("file,Rater 1,Rater 2,Mean\np1.wav,4,5,4.5\n", {}, [("1", "rating", 4), ("2", "rating", 5)]),
        ("recording,L1,L2\np1,4,5\n", {"scale": "clarity"}, [("L1", "clarity", 4), ("L2", "clarity", 5)]),
        ("recording,scale,listenerA,listenerB\np1,ease,4,\n", {}, [("A", "ease", 4)]),
        ("recording,ease_r1,Judge 2 voice\np1,4,5\n", {}, [("2", "voice", 5), ("r1", "ease", 4)]),
        ("recording,Anna,Ben\np1,4,5\n", {"scale": "ease"}, [("Anna", "ease", 4), ("Ben", "ease", 5)]),
        ("recording,Wetness,Creak\np1,4,5\n", {"rater": "k"}, [("k", "creak", 5), ("k", "wetness", 4)]),
        ("Patient,Listener,Ease\np1,k,4\n", {}, [("k", "ease", 4)]),
        ("recording;rater;ease\np1;1;6\np1;2;-99\n", {"missing": ["-99"]}, [("1", "ease", 6)]),
    ],
)
def test_ratings_by_listener(study, sheet, text, options, expected):
    if "Anna" in text or "Creak" in text or "-99" in text:
        assert f"--{next(iter(options))}" in problems(study.import_, "ratings", sheet(text))[0]
    study.import_("ratings", sheet(text), **options)
    assert rows(study, RATINGS) == [("p1", *row) for row in expected]


def test_a_listeners_column_is_never_passed_over(study, sheet):
    path = sheet("recording,Rater 1,Rater 2\np1,4,about 5\n")
    assert "Rater 2 'about 5' is not a number" in problems(study.import_, "ratings", path)[0]


def test_an_spss_scale_with_a_label_on_every_value(study, tmp_path):
    data = pl.DataFrame(
        {"recording": ["p1", "p2", "c1"], "rater": [1.0] * 3, "ease": [1.0, 3.0, 9.0], "sex": [1.0] * 3}
    )
    labels = {
        "ease": {1: "poor", 2: "fair", 3: "good", 9: "not rated"},
        "rater": {1: "K"},
        "sex": {1: "male"},
    }
    pyreadstat.write_sav(data, str(path := tmp_path / "q.sav"), variable_value_labels=labels)
    study.import_("ratings", path)
    assert rows(study, RATINGS) == [("p1", "K", "ease", 1), ("p2", "K", "ease", 3)]


def test_an_exported_sheet_of_recordings_reads_back(study, tmp_path):
    study.export_tables(tmp_path / "out", format="xlsx", tables=["recordings"])
    before, exported = study.sql("FROM recordings ORDER BY 1"), tmp_path / "out" / "recordings.xlsx"
    assert study.ingest(exported)["unchanged"].to_list() == [3]
    study.ingest(before.with_columns(visit=pl.lit("pre"), room=pl.lit("A")))
    assert study.sql("FROM recordings ORDER BY 1").equals(
        before.with_columns(visit=pl.lit("pre"), room=pl.lit("A"))
    )
    copy = afdb.open(tmp_path / "copy", create=True)
    copy.ingest(exported, study.path / "audio", model="paper")
    kept = ["recording_id", "speaker_id", "text_id", "frame_count"]
    assert copy.sql("FROM recordings ORDER BY 1")[kept].equals(before[kept])
    assert copy.sql("FROM recordings").columns == before.columns
