"""`--model`: scoring recordings with a stored `best`."""

import json
from pathlib import Path

import polars as pl

from afdb.analyses.intelligibility import best, model_table
from afdb.analyses.intelligibility.exclusions import (
    exclusion_notes,
    exclusion_table,
    measured_clips,
    sentence_notes,
)
from afdb.analyses.intelligibility.model_table import StoredModel
from afdb.analyses.intelligibility.parameters import Parameters
from afdb.analyses.intelligibility.predictions import prediction_tables, unfamiliar_notes
from afdb.analyses.interface import Result
from afdb.cohort.candidates import KEPT, at_one_visit, filtered, leave_out
from afdb.errors import AfdbError
from afdb.ingest.tables.recordings import IMPORTED
from afdb.measures.kinds import FEATURES, Unit
from afdb.measures.upkeep import measure
from afdb.store.runs import find_run
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store


def prepare(store: Store, parameters: Parameters) -> None:
    source = str(parameters.model)
    if not _is_run(source):
        row = pl.DataFrame({"file": [source], "model": [model_table.read_file(Path(source).expanduser())]})
        with store.commit() as commit:
            if commit.base.table("imported_models").join(row, ["file", "model"]).is_empty():
                commit.delete("imported_models", row.select("file"))
                commit.append("imported_models", row)
    stored, _ = store.read(lambda snapshot: _load(snapshot, source))
    rows = store.read(lambda snapshot: _select(snapshot, parameters, stored))
    measure(store, [FEATURES.per(_unit(stored))], rows.filter(KEPT))


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    stored, learnt_from = _load(snapshot, str(parameters.model))
    clips, rows = measured_clips(snapshot, _select(snapshot, parameters, stored), _unit(stored))
    tables = prediction_tables(clips, best.predict(stored.model, clips.features))
    if learnt_from is not None:
        known = pl.col("speaker_id").is_in(learnt_from.implode())
        tables = {name: table.with_columns(known_speaker=known) for name, table in tables.items()}
    exclusions = exclusion_table(rows, pl.col("role"), {})
    notes = [*exclusion_notes(exclusions), *sentence_notes(clips), *unfamiliar_notes(tables["recordings"])]
    if learnt_from is not None and (count := tables["recordings"]["known_speaker"].sum()):
        notes.append(
            f"{count} recordings are of speakers whom the model learnt from (`known_speaker`), so they are "
            f"no test of it. Run {parameters.model} has these speakers' held-out predictions."
        )
    if lacking := [inputs for inputs in stored.model if not best.supports(clips.features, inputs).all()][:1]:
        count = (~best.supports(clips.features, lacking[0])).sum()
        notes.append(
            f"{count} clips lack the {lacking[0].replace('and', 'or')}: they were scored on fewer features."
        )
    if learnt_from is None and IMPORTED in stored.estimator.split():
        notes.append(
            "The model learnt from imported frames. afdb cannot tell whether these come from the same "
            "estimator; if they do not, the predictions mean nothing."
        )
    methods = (
        f"{tables['recordings'].height} recordings were scored, by {stored.unit}, with a stored model of "
        f"articulation and timing{', voice and spectrum' if 'audio' in stored.model else ''}. "
        f"It gives the probability of: {stored.detects}."
    )
    extra = {"exclusions": exclusions, "model": model_table.to_table(stored)}
    return Result({"summary": tables["speakers"], **tables, **extra}, methods, notes)


def _is_run(source: str) -> bool:
    return source.strip().lower().removeprefix("run_").isdigit()


def _unit(stored: StoredModel) -> Unit:
    return "sentence" if stored.unit == "sentence" else "recording"


def _load(snapshot: Snapshot, source: str) -> tuple[StoredModel, pl.Series | None]:
    """The model, and the speakers that it learnt from if this corpus knows them."""
    if not _is_run(source):
        found = snapshot.sql("SELECT model FROM imported_models WHERE file = ?", [source])
        if found.is_empty():
            raise AfdbError(
                f"--model {source}: this state of the corpus has not read that file. Add --current."
            )
        return model_table.from_table(pl.DataFrame(json.loads(found.item())), source), None
    earlier = find_run(snapshot, source)
    if earlier.status == "erased":
        raise AfdbError(
            f"--model {source}: its model was erased. Train it again: `afdb rerun` with --current."
        )
    if earlier.analysis != "intelligibility" or "model" not in earlier.tables:
        raise AfdbError(
            f"--model {source}: that run stored no model. A run of intelligibility does, "
            "if `best` is among its systems and it has no --adjust."
        )
    if (original := earlier.parameters["model"]) is not None and _is_run(original):
        return _load(snapshot, original)
    trained = None if original else earlier.table("folds").filter("in_model")["speaker_id"]
    return model_table.from_table(earlier.table("model"), f"Run {earlier.run_id}"), trained


def _select(snapshot: Snapshot, parameters: Parameters, stored: StoredModel) -> pl.DataFrame:
    rows, _ = at_one_visit(filtered(snapshot, parameters.where), parameters.visit, every_visit=True)
    other = ~pl.col("estimator").is_in(stored.estimator.split())
    if rows.select(other.all()).item():
        raise AfdbError(
            f"--model {parameters.model} was trained on the scores of estimator {stored.estimator[:12]}, "
            f"and these recordings have those of {rows['estimator'][0][:12]}. Move the corpus to that "
            "estimator with `afdb reestimate`, or train the model again."
        )
    return leave_out(rows, other, "its scores are from another estimator than the model's")
