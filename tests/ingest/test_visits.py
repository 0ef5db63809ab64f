"""Visits, what follows from their dates, tasks, and a whole workbook."""

import shutil
from datetime import date
from itertools import permutations

import polars as pl
import pytest

import afdb
from testbed.corpora import frames_table, synthetic_scores
from tests.ingest.helpers import as_released, contents, problems, rows, stored_text, write_workbook

SPEAKERS = "Patient ID,Group,Date of birth,Surgery date\np1,patient,23-04-1957,14-03-2021\n"
VISITS = "Patient ID,Visit,Date,MDADI\np1,Pre,2021-03-04,81\np1,Month 12,2022-04-28,64.5\n"
TIMELINE = "SELECT visit, days_since_treatment, age, mdadi FROM cohort ORDER BY 2"


def frames(**columns):
    """Two recordings of p1."""
    scores = {"a": synthetic_scores(1), "b": synthetic_scores(1, seed=1)}
    about = pl.DataFrame({"recording_id": ["a", "b"], "speaker_id": "p1", **columns})
    return frames_table(scores).drop(about.columns[1:], strict=False).join(about, "recording_id")


@pytest.mark.parametrize("order", list(permutations(["speakers", "visits", "frames"])))
def test_dates_give_days_and_ages_whichever_sheet_comes_first(corpus, sheet, order):
    sources = {
        "speakers": sheet(SPEAKERS, "s.csv"),
        "visits": sheet(VISITS, "v.csv"),
        "frames": frames(visit=["pre", "month_12"]),
    }
    for kind in order:
        corpus.import_(kind, sources[kind])
    assert rows(corpus, TIMELINE) == [("pre", -10, 63.7, 81), ("month_12", 410, 64.9, 64.5)]
    assert corpus.sql("FROM speakers").columns[4:] == ["surgery_date", "age_at_treatment"]
    before = contents(corpus)
    for kind in order:
        corpus.import_(kind, sources[kind])
    assert contents(corpus) == before and corpus.check() == []


def test_days_and_ages_follow_a_corrected_date_but_stated_ones_stay(corpus, sheet, caplog):
    corpus.import_("speakers", sheet(SPEAKERS))
    corpus.import_("visits", sheet(VISITS))
    corpus.import_("frames", frames(visit=["Pre", "Month 12"], days_since_treatment=[None, 365]))
    assert "the dates say otherwise for p1" in caplog.text
    corpus.correct("p1", {"surgery_date": "2021-04-20"})
    assert rows(corpus, TIMELINE) == [("Pre", -47, 63.7, 81), ("Month 12", 365, 64.9, 64.5)]
    corpus.correct_recording("a", {"visit": "Month 12"})
    assert rows(corpus, "SELECT days_since_treatment FROM cohort WHERE recording_id = 'a'") == [(373,)]


def test_a_recordings_own_date_or_age_counts_too(corpus, sheet):
    corpus.import_("speakers", sheet(SPEAKERS))
    corpus.import_("frames", frames())
    corpus.import_("recordings", sheet("recording_id,speaker,Date,Age\na,p1,2021-03-04,\nb,p1,2022-04-28,\n"))
    assert rows(corpus, "SELECT days_since_treatment, age FROM cohort ORDER BY 1") == [
        (-10, 63.7),
        (410, 64.9),
    ]
    corpus.import_("recordings", sheet("recording_id,speaker,Age\na,p1,63\nb,p1,65\n"), replace=True)
    assert rows(corpus, "SELECT age FROM cohort ORDER BY 1") == [(63,), (65,)]


def test_a_control_gets_ages_from_the_dated_visits(corpus, sheet, caplog):
    speakers = sheet("id,role,DOB\nc1,control,1960-01-01\n", "s.csv")
    corpus.import_("speakers", speakers)
    assert "import this sheet again after the visits" in caplog.text
    corpus.import_("visits", sheet("id,visit,date\nc1,one,2020-07-03\nc1,two,2022-01-02\n"))
    corpus.import_("speakers", speakers)
    assert rows(corpus, "SELECT age FROM visits") == [(60.5,), (62,)]
    assert rows(corpus, "FROM speakers") == [("c1", "control", None, 60.5)]


@pytest.mark.parametrize(
    ("speakers", "visits", "advice", "columns", "days"),
    [
        (
            "id,Surgery date,RT start\np1,2021-03-14,2021-05-01\n",
            "2021-05-02",
            "=treatment_date",
            {"rt start": "treatment_date"},
            1,
        ),
        ("id,Surgery date\np1,2021-03-01\n", "02/03/2021", "(dmy)", {"date": "visit_date (dmy)"}, 1),
        (
            "id,Surgery date\np1,03/01/2021\n",
            "2021-03-02",
            "(mdy)",
            {"surgery date": "surgery_date (mdy)"},
            1,
        ),
    ],
)
def test_a_doubtful_date_is_refused(corpus, sheet, speakers, visits, advice, columns, days):
    speakers, visits = sheet(speakers, "s.csv"), sheet(f"id,visit,date\np1,post,{visits}\n")
    corpus.import_("speakers", speakers)
    assert advice in problems(corpus.import_, "visits", visits)[0]
    corpus.import_("speakers", speakers, columns=columns, replace=True)
    corpus.import_("visits", visits, columns=columns)
    assert rows(corpus, "SELECT days_since_treatment FROM visits") == [(days,)]


def test_bad_visits(corpus, sheet):
    corpus.import_("speakers", sheet(SPEAKERS))
    path = sheet("id,visit,date,pain\np9,a,,1\np1,,,1\np1,b,31-02-2021,1\np1,c,,1\np1,C,,2\n")
    causes = ["unknown speaker 'p9'", "visit is empty", "is not a date", "conflicting values"]
    found = problems(corpus.import_, "visits", path)
    assert [cause in line for cause, line in zip(causes, found, strict=True)] == [True] * 4


@pytest.mark.parametrize("kind", ["speakers", "visits"])
def test_redcap_events_are_visits(corpus, sheet, kind):
    export = sheet(
        "record_id,redcap_event_name,sex,age,smoker,ct,pt,surgery_date,visit_date,pain,intake_complete\n"
        "p1,baseline_arm_1,f,61,yes,T4,,,2021-03-04,4,2\n"
        "p1,month_12_arm_1,,62,,,ypT0,2021-03-14,2022-03-14,2,\n"
    )
    corpus.import_(kind, export)
    corpus.import_("frames", frames(visit=["baseline", "month_12_arm_1"]))
    assert rows(corpus, "FROM speakers") == [("p1", None, "f", 61, True)]
    assert rows(corpus, "SELECT age, days_since_treatment, pain, t_stage FROM cohort ORDER BY 1") == [
        (61, -10, 4, "T4"),
        (62, 365, 2, "T4"),
    ]


def test_a_field_moves_to_the_visits_once_a_later_event_has_it(corpus, sheet):
    early = "record_id,redcap_event_name,smoker,pain\np1,baseline_arm_1,yes,4\n"
    corpus.import_("speakers", sheet(early))
    corpus.import_("speakers", sheet(early + "p1,month_6_arm_1,,2\n"))
    corpus.import_("frames", frames(visit=["baseline", "month 6"]))
    assert rows(corpus, "SELECT smoker, pain FROM cohort ORDER BY visit") == [(True, 4), (True, 2)]


@pytest.mark.parametrize("with_files", [False, True])
def test_one_ingest_takes_a_workbook_and_a_folder(cli, corpus, sources, tmp_path, with_files):
    (audio := tmp_path / "sound").mkdir()
    for old, new in (("p1", "P01_pre"), ("p2", "p01 month6"), ("c1", "C01_pre")):
        shutil.copy(sources / "audio" / f"{old}.wav", audio / f"{new}.wav")
    visits = [
        ["Study ID", "Visit", "Date", "Weight", "File"],
        ["P01", "Pre", date(2021, 3, 4), 78, "P01_pre"],
        ["P01", "Month 6", date(2021, 9, 14), 70, "D:\\clinic\\P01 month6.WAV"],
        ["P01", "Month 12", date(2022, 3, 14), 72, None],
        ["C01", "Pre", date(2021, 1, 1), 60, "C01_pre.wav"],
    ]
    book = write_workbook(
        tmp_path / "clinic.xlsx",
        Notes=[["Confidential"]],
        Patients=[
            ["Study ID", "Name", "Born", "Surgery date", "cTNM", "Weight"],
            ["P01", "Hendrika", date(1957, 4, 23), date(2021, 3, 14), "cT3N0 (p16+)", 85],
        ],
        Controls=[["Study ID", "Name", "Born"], ["C01", "Wiebe", date(1960, 7, 1)]],
        Visits=[row if with_files else row[:-1] for row in visits],
        Texts=[["Text ID", "Language", "Text"], ["cat", "nl", "De kat pakt."]],
        Ratings=[["Study ID", "Visit", "Rater 1", "Rater 2"], ["P01", "month 6", 3, 4]],
    )
    outcome = cli("ingest", corpus.path, book, audio, "--model", "paper", "--text-id", "cat")
    assert outcome.status == 0 and "#Notes: this tab was not read" in outcome.err, outcome.err
    columns = "speaker_id, role, visit, days_since_treatment, age, advanced, weight, visit_weight"
    assert rows(corpus, f"SELECT {columns} FROM cohort ORDER BY 1, 4") == [
        ("C01", "control", "Pre", None, 60.5, None, None, 60),
        ("P01", "patient", "Pre", -10, 63.7, True, 85, 78),
        ("P01", "patient", "Month 6", 184, 64.3, True, 85, 70),
    ]
    assert rows(
        corpus, "SELECT visit, avg(value) FROM ratings JOIN recordings USING (recording_id) GROUP BY 1"
    ) == [("Month 6", 3.5)]
    assert corpus.sql("FROM visits").height == 4 and corpus.sql("FROM texts").height == 1
    assert "Hendrika" not in stored_text(corpus) + outcome.err and "1960-" not in stored_text(corpus)


def test_a_name_that_splits_in_two_ways(corpus, sources, tmp_path):
    (audio := tmp_path / "sound").mkdir()
    for old, new in (("p1", "PD_01_pre"), ("c1", "PD_02_month_6")):
        shutil.copy(sources / "audio" / f"{old}.wav", audio / f"{new}.wav")
    options = {"names": "{speaker_id}_{visit}", "model": "paper"}
    assert "{speaker_id+}_{visit}" in problems(corpus.ingest, audio, **options)[0]
    marked = corpus.ingest(audio, names="{speaker_id+}_{visit}", model="paper", dry_run=True)
    assert marked.filter(table="speakers")["added"].item() == 2
    corpus.ingest(audio, speakers=pl.DataFrame({"id": ["PD_01", "PD_02"]}), **options)
    assert rows(corpus, "SELECT speaker_id, visit FROM recordings") == [
        ("PD_01", "pre"),
        ("PD_02", "month_6"),
    ]


TASKS = "SELECT task, speech_task FROM cohort ORDER BY recording_id"


def test_a_task_comes_from_the_recording_or_its_text_or_is_reading(corpus, sheet):
    corpus.import_("frames", frames(text_id=["aaa", "story"]))
    assert rows(corpus, TASKS) == [("reading", "reading")] * 2
    corpus.import_("texts", sheet("text_id,language,text,task\naaa,,,Vowel\nstory,nl,De kat.,\n"))
    assert rows(corpus, TASKS) == [("vowel", "vowel"), ("reading", "reading")]
    corpus.import_("recordings", sheet("recording_id,Task\nb,FREE\n"))
    assert rows(corpus, TASKS) == [("vowel", "vowel"), ("free", "free")]
    assert (
        "is not reading, vowel"
        in problems(corpus.import_, "recordings", sheet("recording_id,task\na,vowl\n"))[0]
    )
    assert (
        "text is empty"
        in problems(corpus.import_, "texts", sheet("text_id,language,task\nnew,nl,reading\n"))[0]
    )


def test_a_task_column_with_other_values_stays_the_users(corpus, caplog):
    corpus.import_("frames", frames(task=["Cued", "free"]))
    assert rows(corpus, TASKS) == [("Cued", "reading"), ("free", "reading")]
    assert "stays your own column" in caplog.text


def test_forget_takes_the_visits_for_good(corpus, sheet):
    corpus.import_("visits", visits := sheet(VISITS + "p2,Pre,2021-05-05,90\n"))
    corpus.forget("p1")
    afdb.open(corpus.path).import_("visits", visits)
    assert (
        rows(corpus, "SELECT speaker_id FROM visits")
        == rows(corpus, "SELECT speaker_id FROM speakers")
        == [("p2",)]
    )


@pytest.mark.parametrize(
    ("values", "expected"), [([1, 2], ["reading"] * 2), (["Vowel", None], ["vowel", "reading"])]
)
def test_a_released_corpus_keeps_its_task_column(corpus, values, expected):
    corpus.import_("frames", frames())
    old = corpus.sql("FROM recordings").drop("task", "recording_age").with_columns(task=pl.Series(values))
    study = as_released(corpus, recordings=old)
    assert study.sql("FROM recordings")["task"].equals(old["task"].cast(pl.String))
    assert study.sql(TASKS)["speech_task"].to_list() == expected
