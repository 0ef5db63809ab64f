"""The cohort of a run, with the class of each recording."""

from dataclasses import dataclass

import polars as pl

from afdb.analyses.intelligibility.parameters import Parameters
from afdb.cohort.members import ROLES, Cohort
from afdb.cohort.names import column_named, listed
from afdb.cohort.outcomes import Outcome
from afdb.cohort.ratings import consensus
from afdb.cohort.selection import Candidates
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

SETS = ("train", "dev", "test")
LEAST_SPEAKERS = 4

_CLASSES = ("not intelligible", "intelligible")
_SPELLINGS = {
    "training": "train",
    **dict.fromkeys(["devel", "development", "validation"], "dev"),
    "testing": "test",
}
_POOLING = "Or use all with --pool-visits: a speaker's recordings stay in one fold."


@dataclass(frozen=True)
class Sample:
    """The first of the cohort's groups is the one to detect, which the code calls poor.

    `labels` has a row for each recording that --where selects: `recording_id`, `poor`, the `set` of --split,
    and the `rating`, `mean_rating` and `ewe` on the `scale`. `detects` puts the poor class in words.
    """

    cohort: Cohort
    labels: pl.DataFrame
    scale: Outcome | None
    detects: str


def select_sample(snapshot: Snapshot, parameters: Parameters) -> Sample:
    candidates = Candidates.matching(snapshot, parameters.where, parameters.task)
    rows = candidates.rows
    scale = None if parameters.scale is None else candidates.outcomes.number(parameters.scale, "--scale")
    labels = _ratings(snapshot, rows, scale, parameters).with_columns(set=_sets(rows, parameters.split))
    if scale is None or parameters.label:
        poor, groups, reason = rows["role"] == ROLES[0], ROLES, "no role"
        detects = "a patient rather than a control"
    else:
        poor, groups = labels["rating"] <= parameters.threshold, _CLASSES
        reason = f"no rating on the scale {scale.name}"
        rated = scale.meaning
        if parameters.consensus == "ewe":
            rated = f"the raters' evaluator-weighted mean on the scale {scale.name}"
        detects = f"not intelligible ({rated} at or under {parameters.threshold:g})"
    classes = poor.replace_strict([True, False], groups, default=None)
    candidates = candidates.labelled(classes, groups, reason)
    candidates = candidates.at_visit(parameters.visit, every_visit=parameters.pool_visits, advice=_POOLING)
    if not parameters.pool_visits:
        candidates = candidates.one_visit_a_speaker()
    cohort, labels = candidates.cohort(parameters.adjust), labels.with_columns(poor=poor)
    if parameters.split is not None:
        cohort = cohort.without(_sets(cohort.members, parameters.split).is_null(), f"no {parameters.split}")
        _check_sets(cohort.members["speaker_id"], _sets(cohort.members, parameters.split), parameters.split)
    labelled = cohort.members.select("speaker_id", "recording_id").join(labels, "recording_id")
    if shortage := class_shortage(labelled, groups):
        hint = "" if parameters.label else f" Is --threshold {parameters.threshold:g} right for this scale?"
        raise AfdbError(" ".join([f"Too few speakers: {shortage}.{hint}", *cohort.notes]))
    return Sample(cohort.checked((0, 0)), labels, scale, detects)


def class_shortage(rows: pl.DataFrame, groups: tuple[str, str]) -> str | None:
    """What is lacking, if a class has too few speakers. `rows` have `speaker_id`, `poor` and `set`."""
    sets = rows["set"].drop_nulls().unique().sort()
    for name in dict.fromkeys(["train", *sets]) if len(sets) else [None]:
        needed = LEAST_SPEAKERS if name in (None, "train") else 2
        for poor, group in zip((True, False), groups, strict=True):
            count = rows.filter(pl.col("set").eq_missing(pl.lit(name)), poor=poor)["speaker_id"].n_unique()
            if count < needed:
                place = f" in the set {name}" if name else ""
                return f"{count}{place} have recordings of the class `{group}`, and {needed} are needed"
    return None


def _ratings(
    snapshot: Snapshot, rows: pl.DataFrame, scale: Outcome | None, parameters: Parameters
) -> pl.DataFrame:
    ids, unknown = rows.select("recording_id"), pl.lit(None, pl.Float64)
    if scale is not None and scale.source == "ratings":
        rated = ids.join(consensus(snapshot, rows, scale.name), "recording_id", "left", maintain_order="left")
        mean = "mean" if parameters.consensus == "median" else "ewe"
        return rated.select("recording_id", "ewe", rating=parameters.consensus, mean_rating=mean)
    if parameters.consensus == "ewe" and scale is not None:
        raise AfdbError(f"--consensus ewe weighs raters, but --scale {scale.name} is {scale.meaning}")
    values = unknown if scale is None else scale.of(snapshot, rows).cast(pl.Float64)
    return ids.with_columns(ewe=unknown, rating=values, mean_rating=values)


def _sets(rows: pl.DataFrame, split: str | None) -> pl.Series:
    if split is None:
        return pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    column = rows[column_named(rows, split, "--split")]
    return column.cast(pl.String).str.strip_chars().str.to_lowercase().replace(_SPELLINGS)


def _check_sets(speakers: pl.Series, sets: pl.Series, split: str) -> None:
    found = sets.unique().sort().to_list()
    if set(found) - set(SETS) or "train" not in found or len(found) < 2:
        raise AfdbError(
            f"--split {split}: the column must hold train, and dev or test. It holds: {listed(found)}"
        )
    pairs = pl.DataFrame({"speaker_id": speakers, "set": sets}).unique(maintain_order=True)["speaker_id"]
    if len(divided := pairs.filter(pairs.is_duplicated())):
        raise AfdbError(
            f"--split {split}: speaker {divided[0]} is in more than one set, so a system would be tested "
            "on a voice that it has learnt."
        )
