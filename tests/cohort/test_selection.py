from dataclasses import replace

import polars as pl
import pytest

from afdb.analyses.summaries import speaking_rate_ratio
from afdb.cohort.selection import Selection, select_cohort
from afdb.cohort.visits import chosen_visits
from afdb.errors import AfdbError
from testbed.corpora import frames_corpus
from tests.cohort.clinic import CONTROLS, reading


def selected(corpus, **options):
    return corpus.store.read(lambda snapshot: select_cohort(snapshot, Selection(**options)))


@pytest.mark.parametrize("analysis", ["separability", "deviation", "tumour"])
def test_visits_are_never_pooled(pristine, cli, analysis):
    outcome = cli("run", pristine, analysis)
    assert outcome.status != 0
    assert "post, pre" in outcome.err
    assert "--visit" in outcome.err


@pytest.mark.parametrize(
    "options",
    [{"visit": "POST"}, {"where": "visit = 'post'"}, {"where": "days_since_treatment > 0 AND age > 0"}],
)
def test_a_visit_filter_selects_patients_and_keeps_the_controls(study, options):
    cohort = selected(study, **options)
    assert cohort.members.filter(cohort.is_control)["speaker_id"].to_list() == CONTROLS
    assert cohort.members.filter(cohort.is_patient)["visit"].to_list() == ["post"] * 10


def test_exclusions_are_listed_by_group_with_their_reason(study):
    study.import_("speakers", pl.DataFrame({"speaker_id": ["p99"], "role": ["patient"]}))
    cohort = selected(study, visit="post")
    assert cohort.exclusions.select("speaker_id", "group", "reason").rows() == [
        ("p02", "patient", "not recorded at visit post"),
        ("p03", "patient", "not recorded at visit post"),
        ("p99", "patient", "no recording"),
    ]
    assert speaking_rate_ratio(cohort).value == pytest.approx(1 / 1.25, abs=0.05)


def test_visits_that_only_the_days_reveal_are_not_pooled_either(tmp_path):
    recordings = {"recording_id": ["a", "b"], "speaker_id": "p", "days_since_treatment": [-7, 90]}
    speakers = {"speaker_id": ["p"], "role": ["patient"]}
    corpus = frames_corpus(
        tmp_path / "study", {"a": reading(0), "b": reading(1)}, speakers=speakers, recordings=recordings
    )
    with pytest.raises(AfdbError, match="several days"):
        selected(corpus)


def test_any_two_groups(study):
    cohort = selected(study, visit="pre", by="Advanced")
    assert cohort.groups == ("true", "false")
    assert (cohort.is_patient.sum(), cohort.is_control.sum()) == (6, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"visit": "later"}, "They have: post, pre"),
        ({"visit": "pre", "where": "advanced"}, "no controls"),
        ({"visit": "pre", "where": "role = 'control' OR speaker_id < 'p02'"}, "Too few speakers: 2"),
        ({"visit": "pre", "adjust": ("agee",)}, "Did you mean age"),
        ({"visit": "pre", "scale": "clarty"}, "Did you mean clarity"),
        ({"by": "visit"}, "in both groups"),
        ({"where": "age > 200"}, "Nobody matches"),
    ],
)
def test_a_selection_that_cannot_work_says_why(study, options, message):
    with pytest.raises(AfdbError, match=message):
        selected(study, **options)


def visits_named(names):
    return pl.DataFrame(
        {"visit": names, "days_since_treatment": pl.Series([None] * len(names), dtype=pl.Float64)}
    )


@pytest.mark.parametrize(
    "order",
    [
        ["pre", "post"],
        ["Before", "after"],
        ["baseline", "3m", "12m"],
        ["t2", "t10"],
        ["pre-op", "6w", "month 3", "1 year"],
    ],
)
def test_visits_are_ordered_by_names_that_leave_no_doubt(order):
    assert chosen_visits(visits_named(order[::-1]), ()) == order


@pytest.mark.parametrize(
    "names", [["a", "b"], ["pre", "post", "3m"], ["1 week pre", "2 weeks pre"], ["12m", "1y"]]
)
def test_other_visits_need_an_order(names):
    with pytest.raises(AfdbError, match="Give --visits"):
        chosen_visits(visits_named(names), ())


@pytest.mark.parametrize(
    ("analysis", "options"),
    [("deviation", {"permutations": 19}), ("contrast", {"pattern": "vowel-plosive"})],
)
def test_groups_that_hold_both_roles_are_compared_once(study, analysis, options):
    run = study.run(analysis, visit="pre", by="sex", scale="clarity", **options)
    assert set(run.summary["n_patient", "n_control"].rows()) == {(11, 11)}
    assert run.table("speaking_rate")["visit", "n_patient"].rows() == [("pre", 11)]
    assert set(run.table("correlations")["visit"]) == {"pre"}


def test_visits_without_days_come_out_in_time_order(tmp_path):
    visits = ["pre", "6m", "12m"]
    rows = [(name, name, None) for name in CONTROLS[:5]]
    rows += [(f"p{number}_{visit}", f"p{number}", visit) for number in range(3) for visit in visits]
    recordings = pl.DataFrame(rows, ["recording_id", "speaker_id", "visit"], orient="row")
    speakers = {"speaker_id": [*CONTROLS[:5], "p0", "p1", "p2"], "role": ["control"] * 5 + ["patient"] * 3}
    scores = {row[0]: reading(seed, words=4) for seed, row in enumerate(rows)}
    corpus = frames_corpus(tmp_path / "study", scores, speakers=speakers, recordings=recordings)
    corpus.align()
    run = corpus.run("deviation", each_visit=True, permutations=19)
    assert run.summary.filter(measure="auc")["visit"].to_list() == visits
    assert corpus.sql("features-by-site")["visit"].unique(maintain_order=True).to_list() == visits
    assert corpus.sql("articulation-rate").filter(speaker_id="p0")["visit"].to_list() == visits
    ticks = corpus.figures(run.run_id)["scores"].axes[0].get_xticklabels()
    assert [tick.get_text().split()[1] for tick in ticks[1:]] == visits


def test_readings_that_were_recorded_unlike_the_others_are_named(study):
    cohort = selected(study, visit="post")
    odd = pl.col("speaker_id").replace_strict
    members = cohort.members.with_columns(
        bandwidth_hz=odd({"p04": 3900}, default=8000), clipping=odd({"c01": 0.05}, default=0.0)
    )
    (note,) = replace(cohort, members=members).notes[1:]
    assert "clipped or narrow in band: c01, p04_post." in note
    assert len(replace(cohort, members=members.with_columns(bandwidth_hz=3900, clipping=0.0)).notes) == 1
