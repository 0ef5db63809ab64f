"""Other spellings of what clinics' sheets hold: people, stages, codes, units and listeners."""

import sys
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from afdb.articulation.phones import phone_features
from afdb.articulation.wording import phrases
from afdb.cohort.visits import visit_order
from afdb.ingest.clinical.sites import read_place
from afdb.ingest.clinical.tnm import read_tnm
from afdb.ingest.sheets.identifying import identifies, unfit_as_id
from testbed.faults.disks import obey_permissions
from tests.ingest.helpers import as_released, problems, rows, stored_text

PEOPLE = "FROM speakers LEFT JOIN tumours USING (speaker_id) ORDER BY speaker_id"


@pytest.mark.parametrize(
    ("header", "cell", "kind"),
    [
        ("DN", "13/04/1987", "birth dates"),
        ("Né(e) le", "13/04/1987", "birth dates"),
        ("column 4", "1957-04-13", "birth dates"),
        ("demo_dob", "1985-03-14", "birth dates"),
        ("demo_first_name", "Jan", "names"),
        ("bl_initials", "JB", "names"),
        ("Name des Patienten", "Jan Bos", "names"),
        ("Vor- und Zuname", "Jan Bos", "names"),
        ("drug_name", "Cisplatin", None),
        ("Nachn.", "Meier", "names"),
        ("Nom de jeune fille", "Dupont", "names"),
        ("Cliënt naam", "Jan Bos", "names"),
        ("Deelnemer", "Jan Bos", "names"),
        ("Seen by", "J. de Vries", "names"),
        ("Woonplaats", "Utrecht", "addresses"),
        ("EPD", "1234563", "hospital numbers"),
        ("Unit no", "1234563", "hospital numbers"),
        ("KV-Nummer", "A123456783", "hospital numbers"),
        ("Numéro de sécurité sociale", "157047512345673", "hospital numbers"),
        ("NISS", "57.04.23-123.45", "hospital numbers"),
        ("Diagnosed", "13/04/2004", None),
        ("Procedure", "Total Glossectomy", None),
        ("Session id", "1234563", None),
        ("Batch no", "20210314", None),
        ("Vowel space", "1234563", None),
    ],
)
def test_identifying_columns_are_known_by_header_or_cells(header, cell, kind):
    assert identifies(header, pl.Series([cell])) == kind


@pytest.mark.parametrize(
    ("header", "cells", "kind"),
    [
        ("Subject", ["Jansen", "Bakker"], "names"),
        ("ID", ["4839201", "5512093"], "hospital numbers"),
        ("speaker", ["Adam", "Eve"], None),
        ("Participant Id", ["110001", "110002"], None),
    ],
)
def test_surnames_and_hospital_numbers_are_no_ids(header, cells, kind):
    assert unfit_as_id(header, pl.Series(cells)) == kind


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("T1 (post CRT)", ["yT1"]),
        ("T1 na chemoradiatie", ["yT1"]),
        ("pT2(y)", ["ypT2"]),
        ("(y)pT2", ["ypT2"]),
        ("cT4N2 / pT1N0 after chemo", ["T4", "N2", "ypT1", "ypN0"]),
        ("pT2N0 (after radical surgery)", ["T2", "N0"]),
        ("T1+T3", []),
    ],
)
def test_a_remark_says_that_a_category_is_from_after_treatment(cell, names):
    assert [each.name for each in read_tnm(cell)] == names


def test_the_skin_of_the_cheek_is_not_in_the_mouth():
    assert read_place("cheek (skin)") is None
    assert read_place("supra-glottis").site == "supraglottis"


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("id,cT,pT (after CRT)\na,T4,1\n", "t_stage, pathological_t", [("T4", "ypT1")]),
        ("id,cT,T stage (post-treatment)\na,T4,T1\n", "t_stage", [("T4",)]),
        ("id,T stage (recurrence),TNM (primary)\na,T4,T1N0\n", "t_stage", [("T1",)]),
        ("id,cT,pT,Neoadjuvant\na,T4,T1,yes\nb,T3,T2,no\nc,T3,T2,\n", "t_stage", [("T4",), ("T2",), ("T2",)]),
        (
            "id,cT,pT,therapy\na,T4,T1,induction CT + surgery\nb,T3,T2,surgery\n",
            "t_stage",
            [("T4",), ("T2",)],
        ),
        ("id,T,cT,N,cN\na,ypT1,T4,0,N2\n", "t_stage, n_stage", [("T4", "N2")]),
        ("id,Age (mnd)\na,60\n", "age, age_mnd", [(None, 60)]),
        ("id,kg,mixed\na,80 kg,80 kg\nb,75.5,170 lb\n", "kg, mixed", [(80, "80 kg"), (75.5, "170 lb")]),
        ("id,change\na,-1\nb,0\nc,1\nd,1\ne,2\n", "change", [(-1,), (0,), (1,), (1,), (2,)]),
        ("N° patient;Âge\nP1;61 ans\n", "speaker_id, age", [("P1", 61)]),
        ("Deelnemer,PID\nP1,4839201\n", "speaker_id", [("P1",)]),
        ("id,age\nGroup2,\np1,60\nGem.,60\nØ,60\nStand 03.01.2024,\n", "speaker_id", [("p1",)]),
        ("record_id,redcap_event_name,age\n1,m12_arm_1,100\n1,m0_arm_1,98\n", "age", [(98,)]),
    ],
)
def test_a_sheet_is_read_as_a_clinician_would(corpus, sheet, text, columns, expected):
    corpus.import_("speakers", sheet(text))
    assert rows(corpus, f"SELECT {columns} {PEOPLE}") == expected


@pytest.mark.parametrize(
    ("header", "cells", "option"),
    [
        ("Age", "61 99 55", "--missing 'Age=99'"),
        ("Age", "61 0 55", "--missing 'Age=0'"),
        ("HPV", "0 1 9 1 0 0", "--missing 'HPV=9'"),
        ("Height", "180 -1", "--missing 'Height=-1'"),
        ("t_stage", "2 5 3", "--column 't_stage=t_stage (1=T1"),
    ],
)
def test_small_codes_are_refused(corpus, header, cells, option):
    people = pl.DataFrame({header: cells.split()}).with_row_index("id")
    assert option in problems(corpus.import_, "speakers", people)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,Logopedist 1,Observer2\np1,3,4\n", [("1", "rating", 3), ("2", "rating", 4)]),
        ("Datei,Hörer,Klang\np1,7,4\n", [("7", "klang", 4)]),
        ("file,words\np1,80%\n", [("1", "words", 80)]),
        ("file,rater,x (1-5; 0=niet te beoordelen)\np1,a,0\np1,b,2\n", [("b", "x", 2)]),
    ],
)
def test_ratings_in_other_languages(study, sheet, text, expected):
    study.import_("ratings", sheet(text))
    assert rows(study, "SELECT rater, split_part(scale, '_', 1), value FROM ratings ORDER BY 1") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",,After chemoradiation\nid,cT,pT\na,T4,T1", ("T4", None, "ypT1")),
        (",After CRT,,\nid,margin,pT,cT\na,free,T1,T4", ("T4", None, "ypT1")),
        (",Findings after CRT\nid,pT (1=T1; 2=T2)\na,1", ("ypT1", None, "ypT1")),
        (",Clinical,,,Pathological,,\nid,T,N,M,T,N,M\na,3,0,0,2,1,0", ("T2", "N1", "T2")),
        ("id,cTNM,,ypTNM,\n,T,N,T,N\na,4,2,1,0", ("T4", "N2", "ypT1")),
        ("id,sex,age,Tumour,\n,,,T,N\na,f,60,T4,N2", ("T4", "N2", None)),
        ("Speech after radiotherapy,,\nid,cT,pT\na,T4,T1", ("T1", None, "T1")),
        ("Speech after radiotherapy,,2024\nid,pT,cT\na,T1,T4", ("T1", None, "T1")),
        (",Speech after radiotherapy,\nid,sex,pT\na,f,T1", ("T1", None, "T1")),
        ("Study:,Speech after radiotherapy\nid,pT\na,T1", ("T1", None, "T1")),
    ],
)
def test_a_group_qualifies_its_headers_and_a_title_does_not(corpus, sheet, text, expected):
    corpus.import_("speakers", sheet(text))
    assert rows(corpus, "SELECT t_stage, n_stage, pathological_t FROM tumours") == [expected]


def test_a_merged_group_qualifies_all_its_headers(corpus, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "clinic.xlsx") as book:
        tab = book.add_worksheet()
        tab.merge_range("A1:A2", "ID")
        tab.merge_range("B1:C1", "After chemoradiation")
        tab.write_row("B2", ["pN", "pT"])
        tab.write_row("A3", ["a", 0, 1])
    corpus.import_("speakers", path)
    assert rows(corpus, "SELECT t_stage, n_stage, advanced FROM tumours") == [("ypT1", "ypN0", None)]


def test_stages_under_unknown_groups_are_refused_with_the_option(corpus, sheet):
    path = sheet(",MRI,PET\nid,T,T\na,T3,T2\n")
    assert "--column 'T (MRI)=t_stage'" in problems(corpus.import_, "speakers", path)[0]
    corpus.import_("speakers", path, columns={"T (MRI)": "t_stage"})
    assert rows(corpus, "SELECT t_stage FROM tumours") == [("T3",)]


@pytest.mark.parametrize(
    ("text", "options", "expected", "advice"),
    [
        ("file,anna,bob\np1,3,4", {}, [("1", "anna"), ("1", "bob")], "--scale NAME"),
        ("file,trial,anna,bob\np1,1,3,4", {"scale": "x"}, [("anna", "x"), ("bob", "x")], "'trial=NAME'"),
        ("file,rater,trial,RT (ms),clarity\np1,a,1,812,4", {}, [("a", "clarity")], "'trial=NAME'"),
        ("file,rater,lag,clarity\np1,a,812,4", {}, [("a", "clarity"), ("a", "lag")], "--column 'lag='"),
        ("file,rater,RT,x\np1,a,812,4", {"columns": {"RT": "rt", "x": "y"}}, [("a", "rt"), ("a", "y")], ""),
        ("file,JB,RT\np1,3,4", {"scale": "x"}, [("JB", "x"), ("RT", "x")], ""),
        (",Rater 1,Rater 2\nfile,ease,ease\np1,3,4", {}, [("1", "ease"), ("2", "ease")], ""),
    ],
)
def test_no_column_becomes_a_scale_silently(study, sheet, caplog, text, options, expected, advice):
    study.import_("ratings", sheet(text), **options)
    assert rows(study, "SELECT rater, scale FROM ratings ORDER BY ALL") == expected
    assert advice in caplog.text if advice else "--" not in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="needs mode bits")
def test_a_read_only_corpus_refuses_with_afdbs_error(study, sheet):
    ages = sheet("id,kg\np1,80\n")
    study.import_("speakers", ages)
    study.store.staging()
    for path in [study.path, *study.path.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    # Root gives up its privileges for this thread alone.
    with ThreadPoolExecutor(1, initializer=obey_permissions) as pool:
        for call in ([study.import_, "speakers", ages], [study.forget, "p1"], [study.store.staging]):
            assert "the corpus cannot be written" in pool.submit(problems, *call).result()[0]


def test_the_labels_of_spss_variables_count(corpus, tmp_path):
    cells = pl.DataFrame({"id": ["a"], "v1": ["Jansen"], "tstage": [2.0]})
    labels = ["Study id", "Achternaam", "T stage (1=T1-2; 2=T3-4)"]
    pyreadstat.write_sav(cells, tmp_path / "s.sav", column_labels=labels)
    corpus.import_("speakers", tmp_path / "s.sav")
    assert rows(corpus, "SELECT t_stage FROM tumours") == [("T3-4",)]
    assert "Jansen" not in stored_text(corpus)


def test_a_trials_control_arm_is_no_healthy_control(corpus, sheet):
    arms = sheet("id,Condition,T\na,control,T3\n")
    assert "--column 'Condition=arm'" in problems(corpus.import_, "speakers", arms)[0]
    corpus.import_("speakers", arms, columns={"Condition": "arm"})
    assert rows(corpus, "SELECT role, arm FROM speakers") == [(None, "control")]


def test_no_age_at_a_visit_from_the_baseline_or_a_wrong_century(corpus, sheet):
    corpus.import_("speakers", sheet("id,Surgery date,DOB\na,2021-03-14,2029-04-23\n"))
    corpus.import_("visits", sheet("id,visit,date,Age at baseline\na,12m,2022-03-14,91\n"))
    assert rows(corpus, "SELECT age FROM speakers UNION ALL SELECT age FROM visits") == [(91,), (None,)]


def test_years_of_two_digits_need_the_order_or_a_months_name(corpus, sheet):
    corpus.import_("speakers", sheet("id;Surgery date;DOB (dd-mm-yy)\na;14-Mar-21;23-04-57\n"))
    visits = sheet("id;visit;datum\na;6m;15-09-21\n")
    assert "--column 'datum=visit_date (dmy)'" in problems(corpus.import_, "visits", visits)[0]
    corpus.import_("visits", visits, columns={"datum": "visit_date (dmy)"})
    assert rows(corpus, "SELECT days_since_treatment, age FROM visits") == [(185, 64.3)]


def test_the_spoken_dutch_corpuss_mark_for_a_noise_is_no_phone():
    assert phone_features("ggg") is None


def test_an_admission_date_is_not_taken_for_the_visits(corpus, sheet):
    visits = sheet("id,visit,Datum,Opnamedatum\na,6m,2021-09-15,2021-03-13\n")
    assert "could be visit_date" in problems(corpus.import_, "visits", visits)[0]


@pytest.mark.parametrize(
    "visits",
    [["baseline_arm_1", "month_6_arm_1", "month_12_arm_1"], ["pré-op", "6 semaines", "3 mois", "1 an"]],
)
def test_visits_are_ordered_by_redcaps_and_french_names(visits):
    recordings = pl.DataFrame({"visit": visits}).with_columns(days_since_treatment=pl.lit(None, pl.Float64))
    assert visit_order(recordings) == (visits, True)


def test_codes_stored_by_the_release_are_named_and_cleared(study, sheet, caplog):
    weights = pl.DataFrame({"speaker_id": ["c1", "p1", "p2"], "kg": [80, -99, 70]})
    ratings = pl.DataFrame({"recording_id": "p1", "rater": ["a", "b"], "scale": "x", "value": [6.0, -99.0]})
    speakers = study.sql("FROM speakers").join(weights, "speaker_id")
    old = as_released(study, speakers=speakers, ratings=ratings)
    notes = str(rows(old, "FROM upgrade_notes"))
    assert "speakers.kg holds -99" in notes
    assert "ratings of x hold -99" in notes
    old.import_("speakers", sheet("id,kg\nc1,80\np1,-99\np2,\n"), missing=["-99"], replace=True)
    old.import_("ratings", ratings, missing=["-99"], replace=True)
    assert rows(old, "SELECT kg FROM speakers ORDER BY speaker_id") == [(80,), (None,), (70,)]
    assert rows(old, "SELECT value FROM ratings") == [(6,)]


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        (
            "en",
            "open (patient coughs twice) the (2 sec) door (a very old one)",
            "open the door a very old one",
        ),
        ("nl", "ggg hij loo*a loopt", "hij loo loopt"),
        ("fr", "Une ville, p. ex. Lyon.", "Une ville par-exemple Lyon"),
    ],
)
def test_transcribers_notes_are_not_said(language, text, said):
    found = phrases(text, language)
    assert " ".join(word.said for phrase in found for word in phrase.words) == said
    assert found[-1].sentence == 0
