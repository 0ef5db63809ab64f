"""What a name given to --score, --scale or --adjust means."""

import polars as pl
import pytest

from afdb.errors import AfdbError
from tests.cohort.clinic import PATIENTS

VALUES = [3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]


def with_columns(study, *names):
    study.import_("speakers", pl.DataFrame({"speaker_id": PATIENTS, **dict.fromkeys(names, VALUES)}))


@pytest.mark.parametrize("option", ["score", "scale", "adjust"])
@pytest.mark.parametrize("name", ["speaking_rate", "deviation"])
def test_a_column_with_one_of_afdbs_fixed_names_needs_its_full_spelling(study, name, option):
    with_columns(study, name)
    with pytest.raises(AfdbError, match=f"speakers.{name} for .* or afdb.{name} for"):
        study.run("tumour", **{"score": "clarity", "visit": "post", option: name})


def test_each_spelling_gives_its_own_meaning(study):
    with_columns(study, "speaking_rate", "own")
    own, users, afdbs = (
        study.run("tumour", score="clarity", visit="post", adjust=name).table("differences")["p"].to_list()
        for name in ("own", "speakers.speaking_rate", "afdb.speaking_rate")
    )
    assert own == users != afdbs


def test_bare_speaking_rate_is_the_relative_pace_as_a_score_too(study):
    ranked = study.run("tumour", score="speaking_rate", visit="post").table("ranked")
    assert ranked["score"].to_list() == pytest.approx(ranked["speaking_rate"].to_list())


def test_a_column_and_a_scale_of_one_name_are_told_apart(study):
    with_columns(study, "clarity")
    with pytest.raises(AfdbError, match=r"ratings.clarity for .* or speakers.clarity for"):
        study.run("tumour", score="clarity", visit="post")


def test_scales_that_differ_in_letter_case_are_never_pooled(study):
    before = study.run("tumour", score="CLARITY", visit="post").table("ranked")
    other = "SELECT * REPLACE ('Clarity' AS scale, 'x' || rater AS rater, -value AS value) FROM ratings"
    study.import_("ratings", study.sql(other))
    lower, upper = (study.run("tumour", score=name, visit="post") for name in ("clarity", "Clarity"))
    assert lower.table("ranked").equals(before)
    assert sorted(-upper.table("ranked")["score"]) == before["score"].to_list()
    assert any("write ratings.Clarity" in note for note in lower.notes)
    with pytest.raises(AfdbError, match="several meanings"):
        study.run("tumour", score="CLARITY", visit="post")


def test_a_runs_score_serves_as_a_scale_and_as_a_covariate(study):
    with pytest.raises(AfdbError, match="No current run"):
        study.run("tumour", score="clarity", visit="post", scale="deviation")
    study.run("deviation", each_visit=True, permutations=19)
    run = study.run("tumour", score="clarity", visit="post", scale="deviation", adjust="1:nasality")
    assert run.table("correlations")["rho"].item() < -0.4
    assert "adjusted for 1:nasality" in run.methods


def test_new_ratings_leave_a_run_current_that_used_none(study):
    study.run("tumour", score="age")
    study.import_("ratings", study.sql("SELECT * REPLACE ('ease' AS scale) FROM ratings"))
    assert study.results(1).status == "current"
