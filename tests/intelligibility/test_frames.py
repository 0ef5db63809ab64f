"""The analysis on imported frames, where effects can be planted: folds, calibration and stored models."""

import shutil

import numpy as np
import polars as pl
import pytest

import afdb
from afdb.errors import AfdbError
from testbed.corpora import frames_corpus, synthetic_scores

RATED = {"scale": "clarity", "threshold": 6}


def blurred_corpus(path, speakers, seed=0):
    """Two texts a speaker. The lower a recording's rating, the more its features blur."""
    random, scores, rows = np.random.default_rng(seed), {}, []
    for speaker, level in enumerate(random.permutation(np.linspace(2, 10, speakers))):
        for text in range(2):
            name, truth = f"s{speaker:02}_{text}", level + random.normal(0, 0.4)
            clean = synthetic_scores(14, text_seed=text, seed=random.integers(1000))
            blur = 0.06 * (11 - truth) * (clean[:, :1] < 0.5)
            scores[name] = (1 - blur) * clean + blur * clean[20:-20].mean(axis=0)
            rows.append((name, name[:3], f"text{text}", truth))
    table = pl.DataFrame(rows, ["recording_id", "speaker_id", "text_id", "truth"], orient="row")
    people = table.group_by("speaker_id", maintain_order=True).agg(
        age=(80 - 4 * pl.col("truth").mean()).round(2)
    )
    people = people.with_columns(part=pl.Series(np.resize(["Train", "train", "dev", "test"], speakers)))
    corpus = frames_corpus(path, scores, speakers=people, recordings=table.drop("truth"))
    for rater in "ab":
        rate(corpus, "clarity", table["truth"] + random.normal(0, 0.3, table.height), rater)
    return corpus


def rate(corpus, scale, values, rater="a"):
    rows = corpus.sql("SELECT recording_id FROM recordings ORDER BY 1")
    corpus.import_(
        "ratings", rows.with_columns(rater=pl.lit(rater), scale=pl.lit(scale), value=pl.Series(values))
    )


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    corpus = blurred_corpus(tmp_path_factory.mktemp("frames") / "study", 40)
    corpus.run("intelligibility", **RATED)
    return corpus


@pytest.fixture
def corpus(original, tmp_path):
    return afdb.open(shutil.copytree(original.path, tmp_path / "study"))


def test_a_planted_effect_is_found_and_what_needs_audio_is_named(original):
    run = original.results(1)
    recalls = dict(run.summary["system", "uar"].rows())
    assert list(recalls) == ["mlpp", "articulation", "duration", "best"]
    assert recalls["best"] > 85 and recalls["articulation"] > 85 and recalls["duration"] < 70
    assert run.summary.filter(system="best")["p"].item() < 0.01
    assert run.table("correlations")["low"].min() > 0.85
    assert (
        run.table("recordings")["predicted_rating"] - run.table("recordings")["rating"]
    ).abs().mean() < 0.7
    assert run.table("recordings")["probability"].mean() == pytest.approx(0.5, abs=0.08)
    assert run.table("agreement").filter(measure="icc_2")["low"].item() > 0.8
    assert any("prosody" in note and "no audio" in note for note in run.notes)
    assert "a classifier for each of 2 texts" in run.methods
    assert run.table("folds")["speaker_id"].is_unique().all()


def test_the_methods_describe_only_what_ran(corpus):
    methods = corpus.run("intelligibility", **RATED, systems="duration").methods
    assert "The systems were: duration." in methods
    assert "subsystems" not in methods and "compared with" not in methods


def test_shuffled_labels_give_chance(corpus):
    recalls = []
    for seed in range(1, 5):
        rate(corpus, f"null{seed}", np.random.default_rng(seed).permutation(np.linspace(2, 10, 40)).repeat(2))
        options = {"scale": f"null{seed}", "threshold": 6, "folds": 3, "seed": seed}
        recalls.append(
            corpus.run("intelligibility", systems="mlpp,articulation,best", **options).summary["uar"]
        )
    assert np.abs(np.mean(recalls, axis=0) - 50).max() < 11


def test_the_test_sets_labels_cannot_change_its_scores(corpus):
    options = {"split": "PART", "systems": "mlpp,articulation,naive_bayes,best", "fuse": "mlpp,articulation"}
    truth = corpus.sql(
        "SELECT value, part FROM ratings JOIN cohort USING (recording_id) "
        "WHERE rater = 'a' ORDER BY recording_id"
    )
    rate(corpus, "plain", truth["value"])
    rate(corpus, "flipped", np.where(truth["part"] == "test", 12 - truth["value"], truth["value"]))
    plain, flipped = (
        corpus.run("intelligibility", scale=s, threshold=6, **options) for s in ("plain", "flipped")
    )
    assert plain.table("decisions").drop("label").equals(flipped.table("decisions").drop("label"))
    assert (plain.summary["uar"] + flipped.summary["uar"]).to_list() == pytest.approx([100] * 4)
    assert plain.table("table2")["set"].to_list() == ["dev", "test"] * 2
    assert plain.summary["speakers"].to_list() == [10] * 4


def test_what_age_explains_is_not_recalled_after_adjusting_for_it(corpus):
    """Ratings that follow age, and nothing else in the speech."""
    ages = corpus.sql("SELECT age FROM speakers ORDER BY speaker_id")["age"].to_numpy()
    recalls = []
    for seed in range(4):
        liked = -ages + np.random.default_rng(seed).normal(0, 6, len(ages))
        rate(corpus, f"liked{seed}", (liked - np.median(liked)).repeat(2))
        options = {"scale": f"liked{seed}", "threshold": 0, "systems": "articulation,best", "folds": 3}
        runs = [corpus.run("intelligibility", adjust=adjust, **options) for adjust in ("", "age")]
        recalls.append([run.summary["uar"] for run in runs])
    plain, adjusted = np.mean(recalls, axis=0)
    assert plain.min() > 68 and adjusted.max() < 58, (plain, adjusted)
    assert "model" not in runs[1].tables
    with pytest.raises(AfdbError, match="--adjust age follows the groups not intelligible and intelligible"):
        corpus.run("intelligibility", adjust="age", **RATED)


def test_a_sentence_rated_in_one_class_is_pooled_with_a_note(corpus):
    rate(corpus, "lopsided", np.column_stack([np.linspace(2, 10, 40), [9] * 40]).ravel())
    run = corpus.run("intelligibility", scale="lopsided", threshold=6, systems="mlpp", consensus="ewe")
    assert run.summary["n"].item() == 80
    assert any("scored pooled" in note for note in run.notes)
    assert run.table("by_sentence")["uar"].is_null().to_list() == [False, True]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_an_exported_model_scores_another_corpus(original, tmp_path, cli, suffix):
    file, other = tmp_path / f"model.{suffix}", blurred_corpus(tmp_path / "other", 8, seed=1)
    assert cli("results", original.path, 1, "--table", "model", "-o", file).status == 0
    run = other.run("intelligibility", model=file)
    scored = run.table("recordings").join(other.sql("rating-consensus"), "recording_id")
    assert (scored["predicted_rating"] - scored["median"]).abs().mean() < 0.8
    assert run.table("model").equals(original.results(1).table("model"))
    file.write_bytes(file.read_bytes()[:-2000])
    assert other.rerun(run.run_id).new is None
    with pytest.raises(AfdbError, match="not a whole intelligibility model"):
        other.run("intelligibility", model=file)


def test_a_runs_model_marks_known_speakers_and_is_forgotten_with_them(corpus, cli):
    corpus.import_("speakers", pl.DataFrame({"speaker_id": ["new", "quiet"]}))
    frames_corpus(
        corpus.path, {"new": synthetic_scores(14), "quiet": synthetic_scores(14)[:19].repeat(2, axis=0)}
    )
    run = corpus.run("intelligibility", model=1)
    assert run.summary.filter(~pl.col("known_speaker"))["speaker_id", "flagged"].rows() == [("new", False)]
    assert run.table("exclusions")["recording_id", "reason"].rows() == [
        ("quiet", "it holds under 0.1 s of speech")
    ]
    assert list(corpus.figures(run.run_id)) == ["scored"]
    assert cli("forget", corpus.path, "s03", "--yes").status == 0
    assert "erased" in cli("run", corpus.path, "intelligibility", "--model", 1).err
    assert corpus.sql("FROM clip_features WHERE recording_id LIKE 's03%'").is_empty()


def test_a_model_of_another_estimator_is_refused(corpus, tmp_path):
    corpus.results(1).table("model").with_columns(estimator=pl.lit("0f" * 32)).write_csv(tmp_path / "m.csv")
    with pytest.raises(AfdbError, match="afdb reestimate"):
        corpus.run("intelligibility", model=tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--scale S --threshold X"),
        ({"scale": "clarty", "threshold": 6}, "Did you mean clarity"),
        ({"scale": "clarity", "threshold": 0}, "0 have recordings of the class `not intelligible`"),
        ({"label": "role"}, "Too few speakers"),
        ({**RATED, "systems": "bset"}, "Did you mean best"),
        ({**RATED, "systems": "voice"}, "no audio"),
        ({**RATED, "split": "text_id"}, "must hold train"),
        ({**RATED, "unit": "sentence"}, "afdb align"),
        ({**RATED, "folds": 2}, "from 3"),
        ({"model": "absent.csv"}, "no such file"),
        ({"model": "9"}, "no run 9"),
    ],
)
def test_impossible_runs_say_why(corpus, options, message):
    with pytest.raises(AfdbError, match=message):
        corpus.run("intelligibility", **options)


def test_visits_are_not_pooled_silently_nor_a_speaker_split(tmp_path):
    names = [f"{speaker}{visit}" for speaker in "abcdefgh" for visit in "12"]
    rows = {"recording_id": names, "speaker_id": [name[0] for name in names], "visit": ["train", "test"] * 8}
    people = {"speaker_id": list("abcdefgh"), "role": ["patient", "control"] * 4}
    scores = {name: synthetic_scores(8, seed=at) for at, name in enumerate(names)}
    corpus = frames_corpus(tmp_path / "visits", scores, recordings=rows, speakers=people)
    with pytest.raises(AfdbError, match="--pool-visits"):
        corpus.run("intelligibility", label="role")
    with pytest.raises(AfdbError, match="more than one set"):
        corpus.run("intelligibility", label="role", pool_visits=True, split="visit")
    run = corpus.run("intelligibility", label="role", pool_visits=True, systems="best,mlpp", folds=3)
    assert run.summary["n", "speakers"].rows() == [(16, 8)] * 2
    assert any("no p without a baseline" in note for note in run.notes)
    one_visit = corpus.run("intelligibility", label="role", visit="test", systems="duration", folds=3)
    assert one_visit.table("decisions")["recording_id"].to_list() == names[1::2]
