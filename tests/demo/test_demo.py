import shlex

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import afdb
from afdb.analyses.interface import NAMES
from afdb.cli.demo import demo
from afdb.cli.main import invoke
from afdb.demo.impairment import Severity, impaired
from afdb.demo.voices import speak, speak_phones
from afdb.recordings.tasks import TASKS


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "my demo"
    assert invoke(["demo", str(folder), "--quick"]) == 0
    return folder


def test_the_study_is_whole_and_marked_as_synthetic(folder):
    corpus = afdb.open(folder / "study")
    for task in TASKS:
        visits = corpus.sql(
            f"""SELECT role, visit, count(*), count(site), count(shi_total) FROM cohort
            WHERE speech_task = '{task}' GROUP BY ALL ORDER BY ALL"""
        )
        assert visits.rows() == [
            ("control", None, 12, 0, 0),
            ("patient", "after", 12, 12, 12),
            ("patient", "before", 20, 20, 20),
        ]
    assert corpus.sql("SELECT DISTINCT origin FROM speakers").item() == "synthetic"
    assert corpus.sql("SELECT count(DISTINCT rater), count(*) FROM ratings").row(0) == (3, 3 * 44)
    assert b"Synthetic" in (folder / "audio" / "c01.wav").read_bytes()
    assert (folder / "figures" / "matches.png").exists()


def test_the_workbooks_dates_give_the_days_of_the_plain_sheet(folder):
    columns = "speaker_id", "visit", "days_since_treatment"
    stored = afdb.open(folder / "study").sql("FROM cohort WHERE task = 'reading'")
    assert set(stored[columns].rows()) == set(pl.read_csv(folder / "recordings.csv")[columns].rows())


def test_the_cough_and_nothing_else_is_set_aside(folder):
    assert afdb.open(folder / "study").sql("SELECT recording_id, kind FROM set_aside").rows() == [
        ("p03_before", "noise")
    ]


def test_plosives_are_found_less_often_as_the_stage_rises(folder):
    counts = afdb.open(folder / "study").count(
        "vowel-plosive", by=["speaker_id", "t_stage"], where="visit IS DISTINCT FROM 'after'"
    )
    assert spearmanr(counts["t_stage"].fill_null("T0").rank(), counts["per_minute"]).statistic < -0.5


def test_printed_commands_are_the_ones_that_run(capsys, tmp_path, monkeypatch):
    ran = []
    monkeypatch.setattr("afdb.demo.clinic.write_sources", lambda folder: None)
    monkeypatch.setattr("afdb.cli.main.build_app", lambda arguments: lambda line, **_: ran.append(line))

    demo(tmp_path / "it's here")
    lines = capsys.readouterr().out.splitlines()
    assert [shlex.split(line)[2:] for line in lines if line.startswith("$ afdb")] == ran
    assert sum(line[0] == "run" for line in ran) == len(NAMES)


@pytest.mark.parametrize("target", [".", "mine.txt"])
def test_a_users_files_are_never_overwritten(cli, tmp_path, target):
    (tmp_path / "mine.txt").write_text("kept")
    outcome = cli("demo", tmp_path / target)
    assert outcome.status == 1
    assert "Name a new one" in outcome.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_severity_fills_and_lengthens_the_closure():
    audio, phones = speak_phones("appel")
    burst = next(phone.start for phone in phones if phone.label == "p")
    versions = [impaired(audio, phones, Severity(amount, 0)).samples for amount in (0, 0.4, 0.8)]
    closure = slice(burst - audio.rate // 40, burst - audio.rate // 100)
    assert np.array_equal(versions[0], audio.samples)
    assert np.all(np.diff([version[closure].std() for version in versions]) > 0)
    assert np.all(np.diff([len(version) for version in versions]) > 0)


def test_an_unknown_language_is_named():
    with pytest.raises(afdb.AfdbError, match="'qqq'"):
        speak("Hallo", "qqq")
