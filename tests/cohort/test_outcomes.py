"""Outcomes: as a score, in the table `outcomes`, and in the export."""

import shutil

import polars as pl
import pytest

import afdb
from afdb.errors import AfdbError
from testbed.corpora import frames_corpus
from tests.cohort.clinic import ADVANCED, CONTROLS, PATIENTS, reading, value


def with_questionnaire(study):
    """Everyone scores 10 more after treatment, p02 and p03 too, who were not recorded then."""
    rows = [
        (name, visit, 60 + number + later / 12, number + later * (10 + number % 2), "calm")
        for number, name in enumerate(PATIENTS)
        for later, visit in enumerate(["pre", "post"])
    ]
    study.import_("visits", pl.DataFrame(rows, ["speaker_id", "visit", "age", "vhi", "mood"], orient="row"))


def with_vowels(study):
    """A held vowel of each patient after treatment, which the raters give 100 or more."""
    ids = [f"{name}_a" for name in PATIENTS]
    recordings = {"recording_id": ids, "speaker_id": PATIENTS, "visit": "post", "text_id": "a"}
    study.import_("texts", pl.DataFrame({"text_id": ["a"], "task": ["vowel"]}))
    frames_corpus(study.path, dict.fromkeys(ids, reading(0, words=1)), recordings=recordings)
    for scale in ("clarity", "roughness"):
        rated = {"recording_id": ids, "rater": "1", "scale": scale, "value": range(100, 112)}
        study.import_("ratings", pl.DataFrame(rated))
    study.align()


def test_a_score_computes_only_its_measure_for_those_selected_and_once(noisy_patients, tmp_path):
    study = afdb.open(shutil.copytree(noisy_patients.path, tmp_path / "study"))
    where = "speaker_id <> 'p1'"
    run = study.run("groups", score="articulation_rate", where=where)
    stamps = study.store.snapshot().table("measured")
    assert (set(stamps["kind"]), stamps.height) == ({"timing"}, 11)
    files = study.store.snapshot().manifest.tables["timing_measures"]
    study.run("groups", score="articulation_rate", where=where)
    assert study.store.snapshot().manifest.tables["timing_measures"] == files
    means = f"""SELECT avg(articulation_rate) FROM timing_measures JOIN cohort USING (recording_id)
        WHERE {where} GROUP BY role ORDER BY role DESC"""
    assert run.summary["mean", "mean_against"].row(0) == pytest.approx(study.sql(means).to_series().to_list())
    assert study.rerun(run.run_id).new is None
    assert study.results(run.run_id).status == "current"


def test_every_listed_measure_is_in_the_table_under_its_name(noisy_patients, tmp_path, cli):
    study = afdb.open(shutil.copytree(noisy_patients.path, tmp_path / "study"))
    listed = {row["outcome"]: row for row in cli("outcomes", study.path, "--format", "json").rows}
    assert study.store.snapshot().row_count("measured") == 0
    assert listed["hnr_db"]["unit"] == "dB"
    assert "syllables" not in listed
    assert all(row["meaning"] for row in listed.values())
    study.import_("visits", pl.DataFrame({"speaker_id": ["p1"], "visit": "later", "vhi": 7}))
    table = study.sql("FROM outcomes")
    assert table.filter(outcome="vhi").rows() == [("p1", "later", None, "vhi", 7, None)]
    table = table.filter(pl.col("outcome") != "vhi")
    assert (
        {"hnr_db", "speaking_rate", "timing_measures.speaking_rate"} <= set(table["outcome"]) <= set(listed)
    )
    assert "vowel-plosive:attainment" in table["outcome"]
    expected = study.sql("SELECT recording_id, hnr_db FROM measures ORDER BY 1")
    assert (
        table.filter(outcome="hnr_db").sort("recording_id")["recording_id", "value"].rows() == expected.rows()
    )
    run = study.run("groups", score="hnr_db", adjust="pitch_mean_hz", scale="jitter")
    assert run.table("correlations")["scale"][0] == "jitter"

    study.import_("speakers", study.sql("SELECT speaker_id, age * 2 AS hnr_db FROM speakers"))
    users = study.run("groups", score="hnr_db")
    assert users.summary["mean"].item() > 100
    assert any(".hnr_db." in note for note in users.notes)


def test_a_patterns_attainment_is_contrasts_at_every_visit(study):
    contrast = study.run("contrast", pattern="vowel-plosive", visit="post").table("speakers")
    run = study.run("change", score="vowel-plosive:attainment")
    after = run.table("visits").filter(visit="post").join(contrast, "recording_id")
    assert after.height == 10
    assert after["score"].to_list() == pytest.approx(after["attainment"].to_list())
    assert value(run, "change")["high"] < -0.3
    both = study.run("groups", score="<+vowel,-plosive>-<-vowel,+plosive>:attainment,clarity", visit="post")
    assert both.summary["mean"][0] == pytest.approx(after["score"].mean())
    with pytest.raises(AfdbError, match="vowel-plosive:attainment"):
        study.run("change", score="vowel-plosive")


def test_a_clinic_without_controls_has_attainment_at_the_texts_places(noisy_patients, tmp_path):
    study = afdb.open(shutil.copytree(noisy_patients.path, tmp_path / "study"))
    expected = study.run("contrast", pattern="vowel-plosive", places="text").table("transitions")
    for speaker in study.sql("FROM speakers WHERE role = 'control'")["speaker_id"]:
        study.correct(speaker, {"role": "patient"})
    scores = study.run("groups", score="vowel-plosive:attainment", by="sex").table("scores")
    means = expected.group_by("speaker_id").agg(pl.mean("attainment")).sort("speaker_id")
    assert scores["score"].to_list() == pytest.approx(means["attainment"].to_list())


def test_a_questionnaire_counts_at_visits_without_a_recording(study):
    with_questionnaire(study)
    change = value(study.run("change", score="vhi"), "change")
    assert (change["n"], change["value"]) == (12, 10.5)
    assert study.run("tumour", score="vhi", visit="post").table("ranked").height == 12
    with pytest.raises(AfdbError, match="several visits"):
        study.run("tumour", score="vhi")
    rated = study.run("tumour", score="clarity", visit="post", scale="vhi")
    assert rated.table("correlations")["n"].item() == 10


def test_age_is_that_at_the_visit(study):
    with_questionnaire(study)
    ages = study.run("tumour", score="age", visit="post").table("ranked")["score"]
    assert ages.to_list() == pytest.approx([60 + number + 1 / 12 for number in range(12)])


def test_tasks_are_never_pooled(study):
    def scores(**options):
        return study.run("tumour", visit="post", **options).table("ranked")["score"].to_list()

    before = scores(score="clarity"), scores(score="deviation")
    with_vowels(study)
    assert scores(score="clarity") == before[0]
    assert scores(score="deviation") == pytest.approx(before[1])
    vowels = list(range(100, 112))
    assert scores(score="clarity", task="vowel") == scores(score="vowel.clarity") == vowels
    assert scores(score="roughness") == vowels
    rated = study.run("tumour", score="clarity", visit="post", scale="roughness")
    assert rated.table("correlations")["n"].item() == 10
    with pytest.raises(AfdbError, match="exists for the task reading"):
        scores(score="speaking_rate", task="vowel")
    with pytest.raises(AfdbError, match="Choose with --task from: vowel"):
        scores(score="clarity", where="task = 'vowel'")


def test_the_export_has_a_row_for_each_speaker_and_visit(study, cli, tmp_path):
    with_questionnaire(study)
    with_vowels(study)
    run = study.run("deviation", each_visit=True, permutations=19)
    assert cli("export", study.path, "outcomes", tmp_path / "paper").status == 0
    table, dictionary = (
        pl.read_csv(tmp_path / "paper" / f"{name}.csv") for name in ("outcomes", "dictionary")
    )
    visits = [(name, None) for name in CONTROLS] + [
        (name, visit) for name in PATIENTS for visit in ("pre", "post")
    ]
    assert table["speaker_id", "visit"].rows() == visits
    assert dictionary["column"].to_list() == table.columns
    assert dictionary["description"].null_count() == 0
    row = table.filter(speaker_id=ADVANCED[0], visit="post").row(0, named=True)
    assert (row["t_stage"], row["vhi"], row["mood"], row["visit_number"]) == ("T4", 16, "calm", 2)
    assert (row["clarity"] < 5, row["vowel_clarity"]) == (True, 106)
    assert row["deviation_score"] == pytest.approx(
        run.table("speakers").filter(recording_id="p06_post")["score"].item()
    )
    assert dictionary.filter(column="vowel_clarity")["outcome"].item() == "vowel.clarity"

    study.correct("p00", {"role": "control"})
    outcome = cli("export", study.path, "outcomes", tmp_path / "later", "--where", "advanced")
    assert outcome.status == 0 and "Run 1 is stale" in outcome.err
    later = pl.read_csv(tmp_path / "later" / "outcomes.csv")
    assert later["speaker_id"].unique().sort().to_list() == ADVANCED
    assert "deviation_score" not in later.columns
