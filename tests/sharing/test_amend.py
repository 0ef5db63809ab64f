import io

import polars as pl
import pytest

import afdb


def test_a_correction_uses_the_sheets_vocabulary(small, cli):
    settings = ["Gender=Vrouw", "age=62,5", "T stage=T4a", "site=floor of mouth", "remark="]
    changes = cli(
        "correct", small.path, "007", *(f"--set={each}" for each in settings), "--format", "json"
    ).rows
    assert {"column": "sex", "old": "m", "new": "f"} in changes
    columns = "sex, age, t_stage, advanced, pathological_t, location, site, remark, pack_years"
    assert small.sql(f"SELECT {columns} FROM cohort WHERE speaker_id = '007'").rows() == [
        ("f", 62.5, "T4a", True, None, "oral", "floor of mouth", None, 10)
    ]
    assert small.sql("SELECT remark FROM speakers WHERE speaker_id = 'a b'").item() == "'=A1"
    assert small.correct("007", {"age": 62.5}).is_empty() and small.check() == []


@pytest.fixture
def clinic(tmp_path):
    corpus = afdb.open(tmp_path / "clinic", create=True)
    row = {"id": "#12", "group": "patient", "status": "alive", "cT": "2", "pT": "3"}
    corpus.import_("speakers", pl.DataFrame([row]))
    return corpus


def test_an_own_column_is_not_taken_for_one_of_afdbs(clinic, small, sources):
    assert clinic.correct("#12", {"status": ""}).rows() == [("status", "alive", None)]
    row = {"file": str(sources / "audio" / "p1.wav"), "recording_id": "007", "speaker_id": "007"}
    small.ingest(pl.DataFrame([row | {"visit": "before", "session": "morning"}]))
    assert small.correct_recording("007", {"session": "noon"}).rows() == [("session", "morning", "noon")]


@pytest.mark.parametrize(
    ("corrections", "expected"),
    [
        ([{"cT": "T1"}], ("T3", True, "pathological", "T1", "T3", "3")),
        ([{"cTNM": "T1N0"}], ("T3", True, "pathological", "T1", "T3", "3")),
        ([{"cT": ""}], ("T3", True, "pathological", None, "T3", "3")),
        ([{"pT": "T1"}], ("T1", False, "pathological", "T2", "T1", "T1")),
        ([{"pT": ""}], ("T2", False, "clinical", "T2", None, "T2")),
        ([{"pT": ""}, {"pT": "2"}], ("T2", False, "pathological", "T2", "T2", "2")),
        ([{"pT": "", "cT": ""}], (None,) * 6),
        ([{"t_stage": "cT3"}], ("T3", True, "clinical", "T3", None, "cT3")),
    ],
)
def test_t_stage_stays_the_pathological_t_or_else_the_clinical(clinic, corrections, expected):
    for values in corrections:
        clinic.correct("#12", values)
    columns = "t_stage, advanced, t_basis, clinical_t, pathological_t, t_stage_original"
    assert clinic.sql(f"SELECT {columns} FROM tumours").row(0) == expected


def test_a_recording_moves_to_another_speaker_visit_and_text(small, cli):
    settings = ["--set=speaker_id=a", "--set=visit=after", "--set=text_id=other"]
    assert cli("correct", small.path, "--recording", "007", *settings).status == 0
    assert small.sql(
        "SELECT speaker_id, visit, text_id FROM recordings WHERE recording_id = '007'"
    ).rows() == [("a", "after", "other")]
    assert "007" not in small.store.snapshot().table("alignments")["recording_id"] and small.check() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["007", "--set=age=999"], "--set: age '999' is out of range"),
        (["007", "--set=role=surgeon"], "is not patient or control"),
        (["007", "--set=agee=60"], "Did you mean age?"),
        (["007", "--set=pack_years=many"], "'many' is not one"),
        (["007", "--set=speaker_id=008"], "cannot be corrected"),
        (["007", "--set=sex=f", "--set=gender=m"], "set twice"),
        (["007", "--set=age"], "KEY=VALUE"),
        (["07", "--set=age=60"], "Did you mean 007?"),
        (["--set=age=60"], "either"),
        (["--recording=007", "--set=speaker_id=nobody"], "unknown speaker"),
        (["--recording=007", "--set=speaker_id="], "is empty"),
        (["--recording=007", "--set=duration_s=1"], "cannot be set"),
    ],
)
def test_a_bad_correction_changes_nothing(small, cli, arguments, message):
    before = small.store.snapshot().number
    outcome = cli("correct", small.path, *arguments)
    assert outcome.status == 1 and message in outcome.err
    assert small.store.snapshot().number == before


def test_remove_asks_and_then_takes_every_row(small, cli, monkeypatch):
    audio = small.path / small.sql("SELECT audio_file FROM recordings WHERE recording_id = '007'").item()
    assert "no recording nothing" in cli("remove", small.path, "007", "nothing", "--yes").err
    for answer, status, left in (("", 1, 4), ("n\n", 1, 4), ("y\n", 0, 3)):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        outcome = cli("remove", small.path, "007")
        assert "with 2 ratings" in outcome.err
        assert (outcome.status, small.sql("FROM recordings").height) == (status, left)
    assert small.check() == [] and small.sql("FROM speakers").height == 4
    assert small.sql("SELECT DISTINCT recording_id FROM alignments").height == 3
    small.compact()
    assert not audio.exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("correct", "007", "--set", "remark=caf\udce9"),
        ("forget", "caf\udce9", "--absent", "--yes"),
        ("query", "<word='caf\udce9'>"),
        ("run", "tumour", "--score", "caf\udce9"),
    ],
)
def test_an_argument_in_another_encoding_is_named(small_original, cli, arguments):
    outcome = cli(arguments[0], small_original.path, *arguments[1:])
    assert outcome.status == 1 and r"caf\xe9" in outcome.err and "UTF-8" in outcome.err
