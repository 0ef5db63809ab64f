import re
from html import unescape

import polars as pl
import pytest

import afdb
from tests.viewer.pages import embedded, text_of
from tests.viewer.study import MARKUP, frames_only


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
    study.run("deviation", visit="presurgery", permutations=19, input="trajectories")
    study.import_("speakers", pl.DataFrame({"speaker_id": ["new"], "role": ["patient"]}))
    study.run(
        "deviation",
        visit="followup",
        permutations=19,
        input="trajectories",
        where=f"speaker_id <> '{MARKUP}'",
    )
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


def test_what_a_corpus_lacks_is_said(bare_study, tmp_path):
    cohort = text_of(bare_study.report(tmp_path / "a.html", audio=True))
    assert "No analysis has been run" in cohort
    assert "imported frames without audio" in cohort
    uncontrolled = frames_only(tmp_path / "study", controls=False)
    assert "No speaker has the role control" in text_of(uncontrolled.report())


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
