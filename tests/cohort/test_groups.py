"""`groups`, and several outcomes in `tumour` and `change`."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import afdb
from afdb.analyses.groups.analysis import FEWEST_SPEAKERS
from afdb.errors import AfdbError
from afdb.statistics.effect_sizes import hedges_g
from afdb.statistics.intervals import difference


def holm(p_values):
    return pytest.approx(multipletests(list(p_values), method="holm")[1].tolist())


@pytest.fixture
def sheet(tmp_path):
    """`planted` is 2 SDs higher in the patients; `aged` only follows age, and the patients are older."""
    random, is_patient = np.random.default_rng(0), np.arange(50) < 30
    age = random.normal(50 + 12 * is_patient, 6)
    speakers = pl.DataFrame(
        {
            "speaker_id": [f"s{number:02}" for number in range(50)],
            "role": np.where(is_patient, "patient", "control"),
            "age": age,
            "planted": random.normal(2 * is_patient),
            "noise": random.normal(size=50),
            "aged": random.normal(age / 2),
            "rare": [1.0, 2.0, 3.0] + [None] * 47,
        }
    )
    corpus = afdb.open(tmp_path / "study", create=True)
    corpus.import_("speakers", speakers)
    return corpus, speakers


def test_groups_gives_welchs_test_and_holms_correction(sheet, cli):
    corpus, speakers = sheet
    rows = pl.DataFrame(
        cli("run", corpus.path, "groups", "--score", "planted,noise,aged", "--format", "json").rows
    )
    patients, controls = speakers.filter(role="patient"), speakers.filter(role="control")
    for row in rows.rows(named=True):
        first, second = patients[row["outcome"]], controls[row["outcome"]]
        assert row["p"] == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
        assert (row["mean"], row["mean_against"]) == pytest.approx((first.mean(), second.mean()))
        plain = (first.mean() - second.mean()) / np.sqrt((first.var() + second.var()) / 2)
        assert row["hedges_g"] == pytest.approx(plain * (1 - 3 / (4 * 48 - 1)), rel=0.01)
    assert rows["p_adjusted"].to_list() == holm(rows["p"])
    assert 0 < rows["low"][0] < 2 < rows["high"][0]
    assert (rows["p_adjusted"] < 0.05).to_list() == [True, False, True]


def test_a_covariate_takes_out_what_only_follows_it(sheet):
    run = sheet[0].run("groups", score=["planted", "aged"], adjust="age")
    assert (run.summary["p"] < 0.05).to_list() == (run.summary["low"] > 0).to_list() == [True, False]


def test_an_outcome_with_too_few_speakers_gets_its_reason(sheet):
    run = sheet[0].run("groups", score="planted,rare")
    assert run.summary["outcome"].to_list() == ["planted"]
    assert run.notes[0].startswith("rare is left out. Too few speakers: 3")
    with pytest.raises(AfdbError, match="Too few speakers: 3"):
        sheet[0].run("groups", score="rare")


@pytest.mark.parametrize("sizes", [(FEWEST_SPEAKERS, FEWEST_SPEAKERS), (FEWEST_SPEAKERS, 20), (30, 12)])
@pytest.mark.parametrize("effect", [0, 1.5])
def test_the_null_holds_and_the_effect_sizes_interval_covers(sizes, effect):
    random, covered, rejected = np.random.default_rng(1), [], []
    for _ in range(1000):
        first, second = random.normal(effect, 1.2, sizes[0]), random.normal(0, np.sqrt(2 - 1.2**2), sizes[1])
        estimate = hedges_g(difference(first, second), first, second)
        covered.append(estimate.low <= effect <= estimate.high)
        rejected.append(estimate.p < 0.05)
    assert 0.925 <= np.mean(covered) <= 0.985
    assert effect or np.mean(rejected) <= 0.07


def test_any_two_groups_are_drawn_under_their_names(study):
    run = study.run(
        "groups", score="deviation,clarity", visit="post", by="site", groups="tonsil,mobile tongue"
    )
    assert run.summary["group", "against", "n", "n_against"].row(0) == ("tonsil", "mobile tongue", 5, 5)
    figures = study.figures(run.run_id)
    axes = figures["effects"].axes[0]
    assert "tonsil minus mobile tongue" in axes.get_xlabel()
    assert axes.get_yticklabels()[0].get_text() == "Deviation (SDs of the controls)"
    assert list(figures) == ["effects", "scores"]
    with pytest.raises(AfdbError, match="learnt from the groups"):
        study.run("groups", score="separability", visit="post")


def test_tumour_corrects_several_outcomes_together(study):
    both = study.run("tumour", score="deviation,clarity", visit="post")
    alone = study.run("tumour", score="clarity", visit="post").summary
    assert both.summary.filter(outcome="clarity")["auc", "p"].equals(alone["auc", "p"])
    # Each factor has two levels, and so counts once.
    for table in (both.summary, both.table("differences")):
        assert table["p_adjusted"][::2].to_list() == holm(table["p"][::2])
    assert list(study.figures(both.run_id)) == ["levels"]


def test_change_corrects_several_outcomes_together(study):
    run = study.run("change", score="clarity,speaking_rate,deviation")
    changes = run.summary.filter(measure="change")
    assert changes["outcome"].to_list() == ["clarity", "speaking_rate", "deviation"]
    assert changes["p_adjusted"].to_list() == holm(changes["p"])
    assert (changes["value"] > 0).to_list() == [False, False, True]
    assert list(study.figures(run.run_id)) == ["changes", "course", "tumour"]
    assert study.sql("change-by-tumour")["outcome"].n_unique() == 3
    assert study.rerun(run.run_id).new is None
