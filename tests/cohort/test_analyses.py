"""The four analyses through the API and the command line."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import afdb
from afdb.articulation.features import COLUMN
from afdb.errors import AfdbError
from testbed.corpora import frames_corpus
from tests.cohort.clinic import ADVANCED, PATIENTS, reading, value


def test_separability_finds_the_weak_plosives_and_reproduces(study):
    run = study.run("separability", visit="post", permutations=99, scale="clarity")
    assert value(run, "auc")["low"] < value(run, "auc")["value"] > 0.95
    assert value(run, "p")["value"] <= 0.02
    assert value(run, "fits")["value"] == 10 * 10 * 10
    pairs, speakers = run.table("pairs"), run.table("speakers")
    assert pairs["separability"].mean() == pytest.approx(value(run, "separability")["value"])
    assert speakers.filter(speaker_id="p06")["score"].item() == pytest.approx(
        pairs.filter(patient_id="p06")["separability"].mean()
    )
    assert run.table("features").sort("contribution")["feature"][-1] == "manner_stop"
    assert run.table("words")["share"].sum() == pytest.approx(1)
    assert run.table("correlations").filter(among="all")["rho"].item() < -0.6
    assert any("could not be tested without audio" in note for note in run.notes)
    assert "on age and sex alone" in run.methods
    assert list(study.figures(run.run_id)) == ["matrix", "carriers", "confounds"]
    assert study.rerun(run.run_id).new is None
    assert study.sql("separability-by-tumour")["rank"].to_list() == list(range(1, 11))


def test_separability_on_chosen_features_and_stretches(study):
    options = {"visit": "post", "permutations": 19}
    at_plosives = study.run("separability", features="manner", pattern="<+stop>", **options)
    assert at_plosives.table("features").height == 6
    assert value(at_plosives, "auc")["value"] > 0.95
    assert value(study.run("separability", visit="pre", permutations=99), "p")["value"] > 0.05
    for bad, message in [
        ({"input": "mfcc"}, "needs audio"),
        ({"features": "maner"}, "Did you mean manner"),
        ({"margin": 2}, "--margin"),
    ]:
        with pytest.raises(AfdbError, match=message):
            study.run("separability", **options, **bad)


def test_the_confound_check_names_age_and_unread_endings(tmp_path):
    names = [f"s{number:02}" for number in range(16)]
    scores = {name: reading(seed, words=8 if seed < 7 else None) for seed, name in enumerate(names)}
    speakers = pl.DataFrame(
        {
            "speaker_id": names,
            "role": ["patient"] * 8 + ["control"] * 8,
            "age": [*range(70, 78), *range(40, 48)],
        }
    )
    corpus = frames_corpus(tmp_path / "study", scores, speakers=speakers)
    corpus.align()
    run = corpus.run("separability", permutations=199)
    assert dict(run.table("confounds").select("confound", "confounded").rows()) == {
        "pauses": False,
        "age_sex": True,
        "missing": True,
    }
    assert any("sex could not be tested" in note for note in run.notes)
    assert "on age alone" in run.methods


def test_deviation_scores_each_visit_apart(study):
    run = study.run("deviation", each_visit=True, permutations=99)
    speakers = run.table("speakers")
    after = speakers.filter((pl.col("visit") == "post") | pl.col("in_norm"))
    assert value(run, "auc", visit="post")["value"] == pytest.approx(
        roc_auc_score(~after["in_norm"], after["score"])
    )
    assert value(run, "auc", visit="post")["p"] <= 0.02 < value(run, "auc", visit="pre")["p"]
    assert (
        value(run, "heterogeneity", visit="pre")["low"] < 1 < value(run, "heterogeneity", visit="pre")["high"]
    )
    assert speakers.sort("nasality")["recording_id"][-1] == "p00_post"
    assert speakers.filter(recording_id="p01_post")["coverage"].item() == pytest.approx(7 / 12, abs=0.05)
    features, classes = (
        run.table(name).filter(recording_id="p08_post").sort("z") for name in ("features", "classes")
    )
    assert features["feature"][-1] == "manner"
    assert "plosive" in classes.filter("flagged")["phone_class"]
    assert "vowel" not in classes.filter("flagged")["phone_class"]
    assert features["value"][-1] > features["control_high"][-1]
    assert list(study.figures(run.run_id)) == ["scores", "profile", "words"]
    assert study.sql("deviation-by-tumour")["speaker_id"][0] in [*ADVANCED, "p00"]
    assert study.sql("features-by-site")["patients"].max() == 3
    assert study.sql("words-by-site")["flags"].min() >= 1


def test_a_perfect_separation_stays_significant_when_adjusted(study):
    where = "role = 'control' OR advanced"
    run = study.run("deviation", visit="post", where=where, adjust="age", permutations=99)
    assert value(run, "auc")["value"] == 1
    assert value(run, "auc")["p"] <= 0.05
    assert "jackknife's p" in run.methods


def test_controls_too_few_for_the_covariates_are_named_as_the_cause(study):
    with pytest.raises(AfdbError, match="too few for the covariates"):
        study.run("deviation", visit="post", where="speaker_id < 'c04' OR role = 'patient'", adjust="age,sex")


def test_the_norm_never_pools_visits(study):
    with pytest.raises(AfdbError, match="group oropharynx was recorded at several visits"):
        study.run("deviation", each_visit=True, by="location", groups="oral,oropharynx", permutations=19)


def test_one_new_speaker_without_a_role_is_scored_where_they_deviate(study):
    before = study.run("deviation", where="role = 'control'").table("speakers")
    scores = reading(999)
    scores[250:280, COLUMN["manner_nasal"]] = 0.9
    frames_corpus(study.path, {"new": scores}, speakers={"speaker_id": ["new"], "age": [61]})
    study.align()
    run = study.run("deviation", where="role IS DISTINCT FROM 'patient'")
    assert value(run, "auc")["value"] is None
    assert "were 10 in group control and 1 without a role" in run.methods
    assert value(run, "score of new")["p"] < 0.01
    assert run.table("speakers").filter("in_norm")["score"].to_list() == pytest.approx(
        before["score"].to_list(), abs=1e-4
    )
    flagged = run.table("words").filter("flagged", recording_id="new")["word"]
    assert 0 < len(flagged) <= 2
    assert set(flagged) <= {"2.0 s", "2.5 s"}


def test_change_in_deviation(study):
    run = study.run("change")
    differences = run.table("visits").filter(visit="post")["change"]
    paired, change = stats.ttest_1samp(differences, 0), value(run, "change")
    assert (change["baseline"], change["visit"], change["n"]) == ("pre", "post", 10)
    assert (change["low"], change["high"]) == pytest.approx(paired.confidence_interval())
    assert min(change["low"], value(run, "mixed_model")["low"]) > 0
    assert value(run, "dropout")["value"] == pytest.approx(2 / 12)
    assert value(run, "speaking_rate_change")["high"] < 0
    assert run.table("dropout").select("n_scored", "n_unusable", "n_absent").row(0) == (10, 0, 2)
    assert list(study.figures(run.run_id)) == ["course", "tumour"]
    assert study.sql("change-by-tumour").height == 10


def test_the_methods_of_change_name_only_the_models_that_were_fitted(study):
    run = study.run("change", score="clarity", adjust="days_since_treatment", factors="n_stage")
    assert "mixed model" not in run.methods and "Tumour" not in run.methods
    assert "group control" not in run.methods


def test_an_unrated_visit_is_not_listed_as_unrecorded(study):
    rated = study.sql("SELECT * REPLACE ('ease' AS scale) FROM ratings WHERE recording_id <> 'p00_post'")
    study.import_("ratings", rated)
    exclusions = study.run("tumour", score="ease", visit="post").table("exclusions")
    absent = "not recorded at visit post"
    assert dict(exclusions["speaker_id", "reason"].rows()) == {
        "p00": "no score",
        "p02": absent,
        "p03": absent,
    }


def test_change_compares_only_the_places_read_at_both_visits(study):
    # Impaired only in the ending, which the later visit does not reach.
    impaired = reading(500)
    impaired[450:, COLUMN["manner_nasal"]] = 0.9
    recordings = pl.DataFrame({"recording_id": ["a", "b"], "speaker_id": "p50", "visit": ["pre", "post"]})
    speakers = pl.DataFrame({"speaker_id": ["p50"], "role": ["patient"]})
    frames_corpus(
        study.path, {"a": impaired, "b": reading(501, words=7)}, speakers=speakers, recordings=recordings
    )
    study.align()
    assert study.run("change").table("visits").filter(speaker_id="p50")["score"].abs().max() < 3


def test_change_in_a_rating_adjusts_tumour_effects_for_the_baseline(study):
    import statsmodels.api as sm

    run = study.run("change", score="clarity")
    after = run.table("visits").filter(visit="post")
    terms = np.column_stack(
        [after["speaker_id"].is_in(ADVANCED), after["score"] - after["change"], np.ones(10)]
    )
    effect = run.table("tumour").filter(factor="advanced", level="true").row(0, named=True)
    assert effect["effect"] == pytest.approx(sm.OLS(after["score"].to_numpy(), terms).fit().params[0])
    assert effect["low"] < -3 < effect["high"]
    with pytest.raises(AfdbError, match="one value a speaker"):
        study.run("change", score="age")
    with pytest.raises(AfdbError, match="two visits"):
        study.run("change", where="visit = 'pre'")


@pytest.mark.parametrize(("score", "auc"), [("deviation", 1), ("separability", 1), ("clarity", 0)])
def test_tumour_finds_the_stage_and_not_the_site(study, score, auc):
    run = study.run("tumour", score=score, visit="post", where="speaker_id <> 'p00'")
    stage = run.summary.filter(factor="advanced", level="true").row(0, named=True)
    assert (stage["n"], stage["n_rest"], stage["auc"]) == (6, 3, auc)
    assert run.summary.filter(factor="site")["p"].min() > 0.05
    assert run.table("model").filter(factor="advanced")["p"].item() < 0.05
    assert run.table("within_site").filter(site="all sites")["auc"].item() == auc
    assert list(study.figures(run.run_id)) == ["levels", "ranking"]


def test_tumour_takes_a_runs_scores_but_refits_separability(study):
    deviation = study.run("deviation", visit="post", permutations=19)
    stored, fresh = (
        study.run("tumour", score=score, visit="post") for score in (deviation.run_id, "deviation")
    )
    assert stored.summary["auc"].to_list() == pytest.approx(fresh.summary["auc"].to_list())
    assert study.run("tumour", score="1:nasality", adjust="age").table("ranked")["speaker_id"][-1] == "p00"
    separability = study.run("separability", visit="post", permutations=19)
    refitted = study.run("tumour", score=separability.run_id)
    assert "trained again" in refitted.methods
    assert (
        refitted.table("ranked")["speaker_id"].to_list()
        == separability.table("speakers")["speaker_id"][:10].to_list()
    )
    # The controls have no location, and need none.
    assert study.run("tumour", visit="post", factors="advanced", adjust="location").summary["n"].sum() == 10
    with pytest.raises(AfdbError, match="Did you mean clarity"):
        study.run("tumour", score="clarty")


def test_a_speakers_column_needs_a_visit_only_beside_a_visits_values(study):
    study.import_("speakers", pl.DataFrame({"speaker_id": PATIENTS, "intelligibility": [1] * 3 + [2] * 9}))
    run = study.run("tumour", score="intelligibility", factors="site")
    assert "9 patients tie at the middle" in run.notes[-1]
    assert "within sites" not in run.methods
    with pytest.raises(AfdbError, match="several visits"):
        study.run("tumour", score="intelligibility", scale="clarity")
    rated = study.run("tumour", score="intelligibility", scale="clarity", visit="post")
    assert rated.table("correlations")["n"].to_list() == [10]


def test_the_papers_table_24(cli, shared_data, tmp_path):
    corpus = tmp_path / "study"
    assert cli("import", corpus, "speakers", shared_data / "table24.csv").status == 0
    rows = {
        (row["factor"], row["level"]): row
        for row in cli("run", corpus, "tumour", "--score", "rank", "--format", "json").rows
    }
    for key, expected in {
        ("advanced", "true"): (25, 10, 0.717, "0.008"),
        ("location", "oral"): (21, 8, 0.610, "0.19"),
        ("site", "mobile tongue"): (10, 2, 0.773, "0.008"),
    }.items():
        row = rows[key]
        assert (
            row["n"],
            row["in_first_half"],
            round(row["auc"], 3),
            f"{row['p']:.{len(expected[3]) - 2}f}",
        ) == expected
    # Seven tests: stage, location and five sites.
    smallest = min(rows.values(), key=lambda row: row["p"])
    assert smallest["p_adjusted"] == pytest.approx(7 * smallest["p"])
    assert afdb.open(corpus).results("tumour").table("ranked")["speaker_id"][0] == "P01"


def test_the_confound_check_hears_the_room(noisy_patients):
    run = noisy_patients.run("separability", input="voice", permutations=199)
    assert value(run, "confound_pauses")["value"] == 1
    assert any("the room or the equipment" in note for note in run.notes)
    assert set(run.table("features")["feature_group"]) == {"spectrum", "periodicity"}
    assert run.table("words")["word"].to_list() == ["De", "kat", "wil", "een", "koek"]


@pytest.mark.usefixtures("noise_as_impairment")
@pytest.mark.parametrize("input", ["voice", "mfcc", "precision"])
def test_deviation_on_inputs_that_need_audio(noisy_patients, input):
    run = noisy_patients.run("deviation", input=input, permutations=19)
    assert run.table("speakers")["score"].is_finite().sum() == 12
    assert "koek" in run.table("words")["word"]
    # What noise does to the phones' posteriors depends on the weights.
    assert input == "precision" or value(run, "auc")["value"] > 0.7


def test_a_noisy_room_does_not_pass_for_a_rough_voice(noisy_patients):
    assert value(noisy_patients.run("deviation", input="voice", permutations=19), "auc")["value"] < 0.7
