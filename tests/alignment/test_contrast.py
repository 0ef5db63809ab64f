"""Aligned places, and `contrast` on planted effects and on none."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from afdb.alignment.places.votes import Ballot
from afdb.analyses.contrast import analysis
from afdb.analyses.contrast.scoring import summary_table
from afdb.errors import AfdbError
from afdb.measures.transitions import MEASURES, measure_transitions, speaker_values, vote_variances
from testbed.corpora import frames_corpus
from testbed.readings import PLOSIVES, made_up_text, read, toss_up_readings

TEXT = made_up_text(3, 12)
PATTERN = "vowel-plosive"
# A plosive after a vowel: inside each word, and at the start of some that follow no pause.
PLACES = len(TEXT) + sum(word[0] in PLOSIVES for index, word in enumerate(TEXT) if index % 10)
GROUPS = {
    "control": {},
    "weak": {"plosives": 0.8},
    "faint": {"plosives": 0.45},
    "slow": {"ramp_frames": 6.0, "tempo": 1.5},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    kinds = [kind for kind in GROUPS for _ in range(6)]
    names = [f"{kind}{seed}" for seed, kind in enumerate(kinds)]
    scores = {name: read(TEXT, seed, **GROUPS[kinds[seed]]).scores for seed, name in enumerate(names)}
    roles = ["control" if kind == "control" else "patient" for kind in kinds]
    speakers = pl.DataFrame(
        {"speaker_id": names, "role": roles, "kind": kinds, "age": np.arange(24) % 5 + 50}
    )
    corpus = frames_corpus(tmp_path_factory.mktemp("contrast") / "study", scores, speakers=speakers)
    corpus.align()
    return corpus


def contrast(corpus, kind, **options):
    run = corpus.run("contrast", pattern=PATTERN, by="kind", groups=(kind, "control"), **options)
    return {row["measure"]: row for row in run.summary.iter_rows(named=True)}


def test_aligned_places_hold_every_speaker_matched_or_not(study, cli):
    rows = pl.DataFrame(cli("query", study.path, PATTERN, "--aligned", "--format", "json").rows)
    assert rows.group_by("recording_id").len()["len"].to_list() == [PLACES] * 24
    assert rows["place_id"].unique().sort().to_list() == list(range(1, PLACES + 1))
    is_faint = rows["recording_id"].str.starts_with("faint")
    assert (rows["matched"] == ~is_faint).all()
    plain = rows.join(study.query(PATTERN), ["recording_id", "match_id"])
    assert plain.height == 18 * PLACES
    assert (plain["anchor_s"] - plain["anchor_s_right"]).abs().max() <= 0.031
    assert study.query(PATTERN, aligned=True, where="kind = 'faint'").height == 6 * PLACES


def test_a_control_never_votes_for_its_own_places():
    at = {"a": [20, 60], "b": [21], "c": [19], "c again": [20, 61]}
    matches = [np.array([[frame - 5, frame, frame + 5] for frame in own]) for own in at.values()]
    ballot = Ballot(matches[:3], np.ones((3, 100), dtype=bool), np.array(list("abc")))
    assert ballot.places("a").used.tolist() == [True, False]
    assert ballot.places("b").used.tolist() == [True, True]
    assert ballot.places("b").spans[0].tolist() == [15, 20, 25]
    twice = Ballot([matches[1], matches[3], matches[3]], np.ones((3, 100), dtype=bool), np.array(list("bcc")))
    assert twice.places("c").used.tolist() == [True, False]


def test_times_lie_between_frames_and_ignore_the_height():
    frames = np.arange(60)
    target, first = np.interp(frames, [20.3, 27.8], [0, 0.9]), np.interp(frames, [18.1, 24.1], [1, 0])
    for scale in (1, 0.3):
        [measured] = measure_transitions(target * scale, first, np.array([[10, 23, 26]]))
        assert measured == pytest.approx([0.9 * scale, 0.6 * 0.075, 0.2405 - 0.211, int(scale < 0.5)])
    [flat] = measure_transitions(np.zeros(60), first, np.array([[0, 0, 1]]))
    assert flat == pytest.approx([0, np.nan, np.nan, 1], nan_ok=True)


@pytest.mark.parametrize(("kind", "missed"), [("weak", 0), ("faint", 1)])
def test_weakening_is_recovered_and_leaves_the_times_alone(study, kind, missed):
    summary = contrast(study, kind)
    assert summary["attainment"]["ratio"] == pytest.approx(GROUPS[kind]["plosives"], abs=0.02)
    assert summary["attainment"]["p_adjusted"] < 0.001
    assert summary["rise_time_s"]["ratio"] == pytest.approx(1, abs=0.03)
    assert summary["delay_s"]["difference"] == pytest.approx(0, abs=0.001)
    assert (summary["missed"]["patient"], summary["missed"]["control"]) == (missed, 0)


def test_slowing_is_recovered_and_leaves_the_attainment_alone(study):
    summary = contrast(study, "slow", adjust="age")
    assert (
        summary["rise_time_s"]["ratio_low"] < summary["rise_time_s"]["ratio"] == pytest.approx(1.5, abs=0.06)
    )
    assert summary["rise_time_s"]["control"] == pytest.approx(0.6 * 0.04, abs=0.002)
    assert summary["attainment"]["ratio"] == pytest.approx(1, abs=0.02)
    assert summary["speaking_rate"]["ratio"] == pytest.approx(1 / 1.5, abs=0.05)


def test_the_speaking_rate_is_never_adjusted_for_itself(study):
    adjusted = contrast(study, "weak", adjust="speaking_rate")
    assert adjusted["speaking_rate"] == contrast(study, "weak")["speaking_rate"]


def test_pooled_matches_cannot_see_those_who_never_match(study):
    assert contrast(study, "weak", places="pooled")["attainment"]["ratio"] == pytest.approx(0.8, abs=0.02)
    with pytest.raises(AfdbError, match=r"6 of group faint \(no match\)"):
        contrast(study, "faint", places="pooled")


def test_the_command_stores_draws_and_reproduces(study, cli, tmp_path):
    outcome = cli(
        "run", study.path, "contrast", "--pattern", PATTERN, "--plot", tmp_path / "a.svg", "--format", "json"
    )
    assert [row["measure"] for row in outcome.rows][:4] == ["attainment", "rise_time_s", "delay_s", "missed"]
    assert {path.name for path in tmp_path.iterdir()} == {"a.svg", "a-transitions.svg", "a-measures.svg"}
    curve = study.results("contrast").table("curves").filter(group="control", feature="manner_stop")
    assert curve["mean"][0] < 0.1 < 0.85 < curve["mean"].max()
    assert (curve["low"] <= curve["mean"]).all()
    assert study.rerun("contrast").new is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--pattern", "<+stop,+nasal,+fric>"], "has no match"),
        (["--pattern", "<+vowel>-<-vowel>"], "no target"),
        (["--pattern", PATTERN, "--where", "role = 'patient'"], "no controls"),
        (["--pattern", PATTERN, "--by", "kind", "--groups", "weak,faint"], "no aligned place"),
        (["--pattern", PATTERN, "--places", "text"], "no phones"),
    ],
)
def test_nothing_to_compare_is_a_clear_message(study, cli, options, message):
    outcome = cli("run", study.path, "contrast", *options)
    assert outcome.status == 1
    assert message in outcome.err


def test_a_ratio_is_given_only_where_it_means_something(study):
    run = study.run("contrast", pattern=PATTERN, by="kind", groups=("faint", "control"))
    assert run.summary.filter(pl.col("ratio").is_null())["measure"].to_list() == ["delay_s", "missed"]


def test_random_roles_show_no_effect_even_where_matches_are_a_toss_up(tmp_path):
    """With own votes, the controls would be measured just where they happened to do well."""
    random = np.random.default_rng(0)
    scores = toss_up_readings(TEXT, 40)
    roles = ["p"] * 8 + ["c"] * 6 + ["neither"] * 26
    draws = {f"draw_{draw}": random.permutation(roles).tolist() for draw in range(12)}
    corpus = frames_corpus(tmp_path / "study", scores, speakers={"speaker_id": list(scores), **draws})
    corpus.align()
    options = (analysis.Parameters(pattern=PATTERN, by=column, groups=("p", "c")) for column in draws)
    summaries = pl.concat(analysis.run(corpus.store.snapshot(), each).tables["summary"] for each in options)
    assert summaries.filter(measure="attainment")["ratio"].mean() == pytest.approx(1, abs=0.04)
    assert (summaries["p_adjusted"] < 0.05).sum() <= 1


@pytest.mark.parametrize(("controls", "patients"), [(3, 10), (6, 30), (12, 30)])
def test_a_true_null_is_seldom_rejected_though_the_controls_chose_the_places(controls, patients):
    random, count, places = np.random.default_rng(0), controls + patients, 25
    is_control = np.arange(count) < controls
    cohort = SimpleNamespace(is_patient=~is_control, covariates=np.empty((count, 0)))
    member, place = np.indices((count, places)).reshape(2, -1)
    rejected = []
    for _ in range(250):
        peaks = random.uniform(0.1, 0.9, (count, places))
        votes = (peaks >= 0.5) & is_control[:, None]
        share = ((votes.sum(axis=0) - votes) / (controls - is_control[:, None])).ravel()
        rows = {"member": member, "place_id": place, "share": share, "used": share >= 0.5}
        rows = pl.DataFrame(rows | dict.fromkeys(MEASURES, peaks.ravel()) | {"matched": peaks.ravel() >= 0.5})
        values = {"attainment": speaker_values(rows, is_control)["attainment"]}
        tables = (summary_table(cohort, values, each) for each in (vote_variances(rows, is_control), {}))
        rejected.append([table["p"].item() < 0.05 for table in tables])
    allowing_for_votes, ignoring_them = np.mean(rejected, axis=0)
    assert allowing_for_votes <= 0.06 < ignoring_them
