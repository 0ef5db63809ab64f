"""--adjust by a column that follows the groups gives the reason, never a number."""

import polars as pl
import pytest

from afdb.errors import AfdbError
from tests.cohort.clinic import CONTROLS, PATIENTS

COLUMNS = {
    "hospital": ["north"] * 12 + ["south"] * 10,
    "room": ["a"] * 11 + ["b"] * 11,
    "year": [*range(2000, 2012), *range(2012, 2022)],
    # Neither follows the groups, but their difference does.
    "start": [number % 7 for number in range(22)],
    "finish": [number % 7 + (number < 12) for number in range(22)],
    "dose_gy": [50] * 6 + [70] * 6 + [None] * 10,
    "weight_kg": [60 + number % 5 * 4 + (number < 12) * 14 for number in range(22)],
}
ANALYSES = {
    "contrast": {"pattern": "vowel-plosive"},
    "separability": {"permutations": 19},
    "deviation": {"permutations": 19},
    "groups": {"score": "clarity"},
    "intelligibility": {"label": "role"},
}


@pytest.fixture
def study(study):
    study.import_("speakers", pl.DataFrame({"speaker_id": PATIENTS + CONTROLS, **COLUMNS}))
    return study


@pytest.mark.parametrize("analysis", ANALYSES)
def test_a_covariate_that_follows_the_groups_is_refused(study, analysis):
    for adjust, named in [
        ("sex,hospital", "hospital"),
        ("room", "room"),
        ("year", "year"),
        ("start,finish", "start,finish"),
        ("role", "role"),
    ]:
        with pytest.raises(AfdbError, match=f"--adjust {named} follows the groups patient and control"):
            study.run(analysis, visit="post", adjust=adjust, **ANALYSES[analysis])


def test_a_covariate_that_differs_in_part_leaves_the_planted_effect(study):
    options = {"visit": "post", "adjust": "weight_kg"}
    summary = study.run("contrast", pattern="vowel-plosive", **options).summary
    assert summary["ratio_low"][0] < (6 * 0.3 + 4 * 0.6) / 10 < summary["ratio_high"][0] < 0.8
    run = study.run("separability", permutations=19, **options)
    assert run.summary["value"][0] > 0.75
    assert any("weight_kg explains" in note for note in run.notes)


def test_a_tumour_level_that_a_covariate_follows_is_not_tested(study):
    options = {"score": "clarity", "adjust": "dose_gy"}
    run = study.run("tumour", visit="post", **options)
    assert run.summary.filter(pl.col("auc").is_null())["factor"].to_list() == ["advanced"] * 2
    assert "advanced" not in run.table("differences")["factor"]
    followed = study.run("change", **options)
    assert "advanced" not in followed.table("tumour")["factor"]
    for notes in run.notes, followed.notes:
        assert any("advanced true is not tested: --adjust dose_gy follows it" in note for note in notes)
    with pytest.raises(AfdbError, match="dose_gy follows it"):
        study.run("tumour", visit="post", factors="advanced", **options)


def test_a_covariate_that_follows_the_visits_gives_no_mixed_model(study):
    run = study.run("change", score="clarity", adjust="speaking_rate")
    assert run.summary.filter(measure="mixed_model")["value"].to_list() == [None]
    assert any("follows the visits" in note for note in run.notes)
