"""Compare how fully and how fast two groups make a transition (the paper's Experiment A).

\b
Examples:
  afdb run study contrast --pattern vowel-plosive --plot contrast.pdf
  afdb run study contrast --pattern vowel-velar --by location --groups oral,oropharynx
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import polars as pl

from afdb.alignment.places.matching import no_place, read_places
from afdb.alignment.trajectories import reference_labels
from afdb.analyses.contrast.curves import curve_tables, cut_curves
from afdb.analyses.contrast.scoring import summary_table
from afdb.analyses.interface import Result
from afdb.analyses.options import CohortParameters
from afdb.analyses.summaries import cohort_tables
from afdb.cohort.members import Cohort
from afdb.cohort.selection import select_cohort
from afdb.errors import AfdbError
from afdb.measures.transitions import measured_places, speaker_values, vote_variances
from afdb.patterns.language.parser import parse
from afdb.patterns.search import matches
from afdb.store.snapshot import Snapshot

_MINIMUM = (2, 3)
_DRAWS = 2000

_PLACES = {
    "controls": "at the places of the text where at least half of group {control} matched the pattern "
    "(leaving out a speaker's own votes), whether the speaker matched there or not",
    "text": "at the places where the text's phones match the pattern, "
    "whether the speaker matched there or not",
    "pooled": "at their own matches of the pattern, which leaves out the transitions that they missed",
}


@dataclass(frozen=True, kw_only=True)
class Parameters(CohortParameters):
    pattern: Annotated[str, "The transition: a pattern or its name, such as vowel-plosive."]
    places: Annotated[
        Literal["controls", "text", "pooled"],
        "Measure everyone where the controls match, or where the text does; or pool matches, like the paper.",
    ] = "controls"


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    pattern = parse(parameters.pattern)
    if (target := pattern.target_feature) is None:
        raise AfdbError(
            f"--pattern {parameters.pattern}: the step at the anchor wants no feature high, so there is no "
            "target to measure. Give it one, as in <+vowel,-plosive>-<-vowel,+plosive>."
        )
    features = list(dict.fromkeys([target, pattern.first_feature or target]))
    cohort = select_cohort(
        snapshot, parameters.selection, aligned=parameters.places != "pooled", minimum=_MINIMUM
    )
    if len(texts := cohort.members["text_id"].drop_nulls().unique().sort()) > 1:
        raise AfdbError(
            f"Several texts were read, such as {texts[0]} and {texts[1]}. Choose one with --text."
        )
    cohort, places = _places(snapshot, cohort, parameters)
    measured, curves = _measured(snapshot, cohort, places, features)
    values = speaker_values(measured, cohort.is_control)
    transitions = measured.filter("used").drop("used", "member").fill_nan(None)
    speakers = cohort.members.select("speaker_id", "recording_id", group=cohort.group).with_columns(
        pl.Series("transitions", [len(curve) for curve in curves]),
        *(pl.Series(measure, scores, nan_to_null=True) for measure, scores in values.items()),
    )
    pace = cohort.paces["speaking_rate"]
    rate = {pace.name: pace.to_numpy()} if pace.count() else {}
    votes = vote_variances(measured, cohort.is_control) if parameters.places == "controls" else {}
    summary = summary_table(cohort, values | rate, votes)
    tables = {
        "summary": summary,
        "speakers": speakers,
        "transitions": transitions,
        **_place_table(snapshot, cohort, measured),
        **curve_tables(cohort, curves, features, _DRAWS, parameters.seed),
        **cohort_tables(cohort, values),
    }
    notes = [*cohort.notes, *_notes(cohort, speakers, parameters, len(features) > 1)]
    unbounded = summary.filter(pl.col("ratio").is_null(), pl.col("p") < 1, pl.col("measure") != "delay_s")
    notes += [
        f"{measure} has no ratio: the mean of group {cohort.groups[1]} could be near zero."
        for measure in unbounded["measure"]
    ]
    return Result(tables, _methods(cohort, parameters, str(pattern), features, transitions.height), notes)


def _places(snapshot: Snapshot, cohort: Cohort, parameters: Parameters) -> tuple[Cohort, pl.DataFrame]:
    """Where to measure each member, and the cohort without those who have no such place."""
    places = matches(snapshot, parameters.pattern, recording_ids=cohort.recording_ids)
    places = places.with_columns(used=True)
    if places.is_empty() and parameters.places != "text":
        raise AfdbError(f"The pattern {parameters.pattern} has no match in the selected recordings")
    if parameters.places != "pooled":
        readers = cohort.members.select("recording_id", "speaker_id", "text_id", voter=cohort.is_control)
        places = read_places(
            snapshot, parameters.pattern, readers, places, from_text=parameters.places == "text"
        )
        if places.is_empty():
            raise AfdbError(f"{no_place(parameters.places)} `--places pooled` compares the plain matches.")
    has_none = ~cohort.members["recording_id"].is_in(places.filter("used")["recording_id"].implode())
    reason = "no match" if parameters.places == "pooled" else "read none of the places"
    return cohort.without(has_none, reason).checked(_MINIMUM), places.drop("text_id", strict=False)


def _measured(
    snapshot: Snapshot, cohort: Cohort, places: pl.DataFrame, features: list[str]
) -> tuple[pl.DataFrame, list[np.ndarray]]:
    """The places with their measures and `member` number, and each member's curves."""
    members = cohort.members.select("recording_id", group=cohort.group)
    places = places.join(members, "recording_id", maintain_order="left")
    curves = [np.empty(0)] * len(cohort)

    def cut(member: int, tracks: np.ndarray, anchors: np.ndarray) -> None:
        curves[member] = cut_curves(tracks, anchors)

    return measured_places(snapshot, cohort.recording_ids, places, features, cut), curves


def _place_table(snapshot: Snapshot, cohort: Cohort, transitions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each place with its word, and each group's attainment there."""
    if "place_id" not in transitions.columns:
        return {}
    groups = {
        name: pl.col("group") == group
        for name, group in zip(("patient", "control"), cohort.groups, strict=True)
    }
    places = transitions.group_by("place_id").agg(
        pl.col("reference_frame").median().cast(pl.Int32),
        *(pl.col("attainment").filter(is_in).mean().alias(name) for name, is_in in groups.items()),
        *(is_in.sum().alias(f"n_{name}") for name, is_in in groups.items()),
    )
    # The anchor is the very edge of the target's sound.
    labels = reference_labels(snapshot, cohort.text_id).select(
        "reference_frame", pl.col("position", "word", "phone").shift(-2)
    )
    return {"places": places.join(labels, "reference_frame", "left").sort("place_id")}


def _notes(cohort: Cohort, speakers: pl.DataFrame, parameters: Parameters, has_first: bool) -> list[str]:
    notes = []
    if parameters.places == "pooled":
        notes.append(
            "Pooled matches hold only the transitions that a speaker achieved, so they understate impairment."
        )
    if not has_first:
        notes.append("There is no delay_s: the pattern's first step has no feature of its own to fall.")
    for measure in ("rise_time_s", "delay_s") if has_first else ("rise_time_s",):
        lacking = [speakers.filter(group=group)[measure].null_count() for group in cohort.groups]
        if any(lacking):
            counts = " and ".join(
                f"{count} of group {group}" for count, group in zip(lacking, cohort.groups, strict=True)
            )
            notes.append(f"{measure} lacks {counts}: their tracks have no movement to time.")
    return notes


def _methods(cohort: Cohort, parameters: Parameters, pattern: str, features: list[str], count: int) -> str:
    aligned = parameters.places != "pooled"
    sentences = [
        cohort.description,
        f"The pattern was {pattern}.",
        f"Speakers were measured {_PLACES[parameters.places].format(control=cohort.groups[1])}: "
        f"{count:,} transitions in all.",
        f"Attainment is the peak of {features[0]}, and missed is the share of peaks under 0.5.",
        "Rise time runs from 20% to 80% of the speaker's own peak"
        + (f", and delay from the half-fall of {features[1]} to the half-rise" if len(features) > 1 else "")
        + ", in the speaker's own time, interpolated between 10 ms frames.",
        f"Each transition was set against the other speakers of group {cohort.groups[1]} at its place, "
        "and places weighed by their majority." * aligned,
        "Groups were compared on one value a speaker, by "
        + ("least squares with robust errors" if cohort.adjust else "Welch's t test")
        + " (for missed, or a group under ten, with pooled variances if that is more cautious)"
        + (", allowing for the chance in the votes" if parameters.places == "controls" else "")
        + ", with Holm's correction over the measures.",
        f"The curves' 95% intervals come from {_DRAWS:,} bootstrap samples of speakers.",
    ]
    return " ".join(filter(None, sentences))
