import polars as pl
import pytest

from afdb.cohort.selection import CohortParameters, select_cohort
from afdb.cohort.visits import ordered_visits
from afdb.errors import AfdbError
from testbed.corpora import frames_corpus
from tests.cohort.clinic import CONTROLS, reading


def selected(corpus, **options):
    return corpus.store.read(lambda snapshot: select_cohort(snapshot, CohortParameters(**options)))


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
    assert cohort.speaking_rate_ratio().value == pytest.approx(1 / 1.25, abs=0.05)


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
    "order", [["pre", "post"], ["Before", "after"], ["baseline", "3m", "12m"], ["t2", "t10"]]
)
def test_visits_are_ordered_by_names_that_leave_no_doubt(order):
    assert ordered_visits(visits_named(order[::-1]), ()) == order


@pytest.mark.parametrize("names", [["a", "b"], ["pre", "6w", "3m"]])
def test_other_visits_need_an_order(names):
    with pytest.raises(AfdbError, match="Give --visits"):
        ordered_visits(visits_named(names), ())
