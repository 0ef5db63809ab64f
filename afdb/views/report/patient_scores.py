"""One speaker's deviation from the controls, with nothing of any other speaker in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from afdb.alignment.status import recording_states
from afdb.analyses.deviation import analysis as deviation
from afdb.analyses.deviation.inputs import FEWEST_CONTROLS
from afdb.analyses.parameters import build
from afdb.errors import AfdbError
from afdb.progress import log
from afdb.store.runs import stored_runs
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.store.sql import literal

# They serve only the group's test, which the page does not show.
_FEWEST_PERMUTATIONS = 19


@dataclass(frozen=True)
class Scores:
    """The speaker's rows of `deviation`'s tables. `run_id` is None if they were computed for this page."""

    overall: pl.DataFrame
    words: pl.DataFrame
    features: pl.DataFrame
    classes: pl.DataFrame
    left_out: dict[str, str]
    controls: int
    method: str
    run_id: int | None


def scores_of(
    snapshot: Snapshot, speaker_id: str, text_id: str | None, readings: pl.DataFrame
) -> Scores | str:
    """The scores of a speaker's readings of one text, or a sentence on why there are none.

    All visits come from one run, so that they are comparable.
    """
    if text_id is None:
        return "Without a text_id, a recording cannot be compared with the controls' readings."
    for run in reversed(stored_runs(snapshot)):
        if (
            run.analysis == "deviation"
            and run.status == "current"
            and not run.is_older
            and _against_controls(run.parameters)
        ):
            scored = run.table("speakers").join(readings, "recording_id", "semi")
            if scored.height == readings["visit"].n_unique():
                return _own_rows(run.tables, run.parameters, speaker_id, run.run_id)
    if obstacle := _obstacle(snapshot, text_id, readings):
        return obstacle
    where = f"role = 'control' OR speaker_id = {literal(speaker_id)}"
    values = {"text": text_id, "where": where, "each_visit": True, "permutations": _FEWEST_PERMUTATIONS}
    parameters: Any = build(deviation.Parameters, values)
    try:
        result = deviation.run(snapshot, parameters)
    except UnreadableFileError:
        raise
    except AfdbError as error:
        log.warning("%s", error)  # It may name another speaker, so it stays off the page.
        return "These readings could not be compared with the controls. `afdb run CORPUS deviation` says why."
    return _own_rows(result.tables, vars(parameters), speaker_id, None)


def _against_controls(parameters: Mapping[str, Any]) -> bool:
    return parameters["by"].lower() == "role" and not parameters["groups"]


def _obstacle(snapshot: Snapshot, text_id: str, readings: pl.DataFrame) -> str | None:
    controls = snapshot.sql("FROM cohort WHERE role = 'control' AND text_id = ?", [text_id])
    if (count := controls["speaker_id"].n_unique()) < FEWEST_CONTROLS:
        return f"A score needs {FEWEST_CONTROLS} controls who read the same text, and there are {count}."
    needed = pl.concat([controls["recording_id"], readings["recording_id"]])
    states = recording_states(snapshot).join(needed.to_frame(), "recording_id", "semi")
    if (~states["tried"] | states["stale"]).any():
        return "The readings are not aligned yet. Run `afdb align`, and make this page again."
    return None


def _own_rows(
    tables: Mapping[str, pl.DataFrame], parameters: Mapping[str, Any], speaker_id: str, run_id: int | None
) -> Scores:
    """A run's notes, methods and filter may name other patients, so none of them is passed on."""
    overall, words, features, classes, exclusions = (
        tables[name].filter(speaker_id=speaker_id)
        for name in ("speakers", "words", "features", "classes", "exclusions")
    )
    method = f"The score is the analysis `deviation`, with the input {parameters['input']}."
    if parameters["adjust"]:
        method += f" It was adjusted for {', '.join(parameters['adjust'])}."
    if run_id is not None and parameters["where"]:
        method += " The run used a selection of the speakers."
    others = tables["speakers"].filter(pl.col("role") == "control", pl.col("speaker_id") != speaker_id)
    # The run's rate is relative to the text's time axis, whose pauses are shorter than a reader's.
    overall = overall.with_columns(pl.col("speaking_rate") / others["speaking_rate"].median())
    left_out = dict(exclusions.select("recording_id", "reason").iter_rows())
    return Scores(overall, words, features, classes, left_out, others.height, method, run_id)
