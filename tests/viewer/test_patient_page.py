import io

import polars as pl
import pytest
import soundfile

from afdb.views.report.coloured_text import coloured_text
from tests.viewer.pages import embedded, text_of
from tests.viewer.study import SPEAKERS, frames_only


def test_a_patients_page_computes_the_visits_that_no_run_has(study, cli, tmp_path):
    before = study.store.snapshot().number
    assert cli("report", study.path, "--speaker", "patient1", "-o", tmp_path / "p.html").status == 0
    assert study.store.snapshot().number == before
    run = study.run("deviation", each_visit=True, permutations=19)
    scores = dict(run.table("speakers").filter(speaker_id="patient1")["visit", "score"].rows())
    expected = f"Deviation score {scores['presurgery']:.1f} {scores['followup']:.1f}"
    assert expected in text_of(tmp_path / "p.html")
    assert f"changed by {scores['followup'] - scores['presurgery']:+.1f}" in text_of(tmp_path / "p.html")
    rates = run.table("speakers")
    usual = rates.filter(role="control")["speaking_rate"].median()
    own = rates.filter(speaker_id="patient1", visit="presurgery")["speaking_rate"].item()
    assert f"median) {own / usual:.2f}" in text_of(tmp_path / "p.html")
    assert len(embedded(tmp_path / "p.html", "image")) == 2
    assert embedded(tmp_path / "p.html", "audio") == []
    from_run = text_of(study.report(speaker="patient1"))
    assert expected in from_run
    assert "From stored run 3" in from_run


def test_a_patients_page_names_nobody_else(study):
    study.run("deviation", each_visit=True, permutations=19, where="speaker_id <> 'patient3'")
    path = study.report(speaker="patient1", audio=True)
    [*sounds] = embedded(path, "audio")
    content = b"".join([path.read_bytes(), *embedded(path, "image"), *sounds])
    assert [speaker for speaker in SPEAKERS if speaker.encode() in content] == ["patient1"]
    durations = study.sql("SELECT duration_s FROM recordings WHERE speaker_id = 'patient1' ORDER BY 1")
    assert [soundfile.info(io.BytesIO(each)).duration for each in sounds] == pytest.approx(
        list(durations["duration_s"]), abs=0.1
    )


def test_the_text_keeps_its_punctuation_and_its_unread_words():
    words = pl.DataFrame(
        {"position": [1, 4], "word": ["De", "de"], "z": [0.3, 3.5], "flagged": [False, True]}
    )
    text = "De bakker zei: “de kat!”\nKlaar."
    pieces = coloured_text(words, text, "nl")
    assert "".join(piece.before + piece.word for piece in pieces) == text
    assert [(piece.word, piece.shade) for piece in pieces[:5]] == [
        ("De", 0),
        ("bakker", None),
        ("zei", None),
        ("de", 2),
        ("kat", None),
    ]


def test_what_a_page_lacks_is_said(bare_study, tmp_path):
    assert "afdb align" in text_of(bare_study.report(tmp_path / "b.html", speaker="patient1"))
    uncontrolled = frames_only(tmp_path / "study", controls=False)
    assert "needs 4 controls" in text_of(uncontrolled.report(speaker="patient1"))
