import base64
import io
import re
from html import unescape

import polars as pl
import pytest
import soundfile

import afdb
from afdb.views.report.coloured_text import coloured_text
from tests.viewer.study import MARKUP, SPEAKERS, frames_only


def text_of(path):
    """What a reader sees, with single spaces."""
    page = re.sub(r"(?s)<style>.*</style>", "", path.read_text(encoding="utf-8"))
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())


def embedded(path, kind):
    return [
        base64.b64decode(each)
        for each in re.findall(rf'src="data:{kind}/\w+;base64,([^"]*)"', path.read_text("utf-8"))
    ]


@pytest.fixture(scope="module")
def cohort_report(full_study, tmp_path_factory):
    return full_study.report(tmp_path_factory.mktemp("report") / "cohort.html")


def test_the_cohort_report_has_table_23(cohort_report):
    text = text_of(cohort_report)
    assert "Patients Controls Speakers all 4 6" in text
    assert "female 1 (25%) 3 (50%) male 3 (75%) 3 (50%)" in text
    assert "Tumour location oral 1 (25%) oropharynx 3 (75%)" in text
    assert "mean (SD) 63.5 (6.5) 52.5 (9.4)" in text


def test_table_23_of_the_paper_follows_from_its_patients(shared_data, tmp_path):
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.import_("speakers", shared_data / "table24.csv")
    text = text_of(corpus.report())
    assert "oral 21 (41%) oropharynx 30 (59%)" in text
    assert "below T3 26 (51%) T3–4 25 (49%)" in text
    assert "no recordings" in text


def test_the_cohort_report_has_each_run_with_its_figures_and_methods(cohort_report, full_study):
    text = text_of(cohort_report)
    assert all(full_study.results(run).methods in text for run in (1, 2))
    assert "permutations = 19" in text
    assert "Stale" not in text
    assert len(embedded(cohort_report, "image")) == 1 + len(full_study.figures(1)) + len(
        full_study.figures(2)
    )


def test_a_report_stands_alone_and_is_silent(cohort_report):
    page = cohort_report.read_text(encoding="utf-8")
    assert all(
        target.startswith(("data:image/", "#")) for target in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    assert not re.search(r"<script|<audio|url\(|@import", page)


def test_only_the_latest_of_equal_runs_is_reported_and_stale_ones_are_marked(study, monkeypatch):
    monkeypatch.setattr("afdb.views.report.cohort.embedded_figures", lambda run: [])
    study.run("deviation", visit="presurgery", permutations=19)
    study.import_("speakers", pl.DataFrame({"speaker_id": ["new"], "role": ["patient"]}))
    study.run("deviation", visit="followup", permutations=19, where=f"speaker_id <> '{MARKUP}'")
    page = study.report().read_text(encoding="utf-8")
    sections = dict(re.findall(r'(?s)<section id="run-(\d+)"(.*?)</section>', page))
    assert {run: "Stale" in section for run, section in sections.items()} == {
        "1": True,
        "3": True,
        "4": False,
    }
    assert MARKUP not in page
    assert MARKUP in unescape(page)


def test_erased_runs_get_a_line(study):
    study.forget("patient2")
    text = text_of(study.report())
    assert text.count("Erased.") == 2
    assert "patient2" not in text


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


def test_what_a_corpus_lacks_is_said(bare_study, tmp_path):
    cohort = text_of(bare_study.report(tmp_path / "a.html", audio=True))
    assert "No analysis has been run" in cohort
    assert "imported frames without audio" in cohort
    assert "afdb align" in text_of(bare_study.report(tmp_path / "b.html", speaker="patient1"))
    uncontrolled = frames_only(tmp_path / "study", controls=False)
    assert "No speaker has the role control" in text_of(uncontrolled.report())
    assert "needs 4 controls" in text_of(uncontrolled.report(speaker="patient1"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--speaker", "patient9"], "no speaker patient9"),
        (["-o", "r.pdf"], ".html"),
        (["-o", "study/r.html"], "outside"),
    ],
)
def test_a_bad_request_writes_nothing(study, cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("report", "study", *options)
    assert outcome.status == 1
    assert message in outcome.err
    assert not [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.pdf")]
