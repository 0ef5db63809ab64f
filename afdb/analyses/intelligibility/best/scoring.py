"""`best`'s predictions as tables, and `--model`: scoring recordings with a stored one."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from afdb.analyses.intelligibility.best import model as best
from afdb.analyses.intelligibility.best import model_table
from afdb.analyses.intelligibility.best.model_table import StoredModel
from afdb.analyses.intelligibility.best.neural import best_features
from afdb.analyses.intelligibility.clips import Clips
from afdb.analyses.intelligibility.parameters import Parameters
from afdb.analyses.interface import Result
from afdb.articulation.pretrained import DEFAULT_ENCODER, EncoderFiles, encoder_files
from afdb.cohort.members import Cohort
from afdb.cohort.selection import Candidates
from afdb.errors import AfdbError
from afdb.ingest.tables.recordings import IMPORTED
from afdb.measures.kinds import FEATURES
from afdb.measures.upkeep import measure
from afdb.store.runs import find_run
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

_MEANS = ("probability", "predicted_rating", "speaking_rate", "unfamiliar")
# Far more of a clip's features than this lie three deviations out only if it is unlike the training clips.
_UNFAMILIAR_SHARE = 0.2


def prediction_tables(clips: Clips, predictions: np.ndarray, **known: pl.Expr) -> dict[str, pl.DataFrame]:
    """`recordings`, `speakers` and, if those were scored, `sentences`. `known` adds columns to average."""
    columns = {
        "score": best.SCORE,
        "probability": best.PROBABILITY,
        "predicted_rating": best.RATING,
        "unfamiliar": best.UNFAMILIAR,
    }
    rows = clips.rows.select(
        "speaker_id",
        "recording_id",
        "role",
        "visit",
        "speaking_rate",
        "sentence",
        **known,
        **{name: pl.Series(predictions[:, column], nan_to_null=True) for name, column in columns.items()},
    ).drop_nulls("score")
    values, flagged = [*known, "score", *_MEANS], (pl.col("score") > 0.5).alias("flagged")
    keys = ["speaker_id", "recording_id", "role", "visit"]
    recordings = rows.group_by(keys, maintain_order=True).agg(pl.col(values).mean())
    speakers = recordings.group_by("speaker_id", "role", "visit", maintain_order=True).agg(
        pl.len().alias("recordings"), pl.col(values).mean()
    )
    tables = {"recordings": recordings, "speakers": speakers}
    if clips.unit == "sentence":
        tables["sentences"] = rows.select(*keys, "sentence", *values)
    return {name: table.with_columns(flagged).drop("score") for name, table in tables.items()}


def unfamiliar_notes(recordings: pl.DataFrame) -> list[str]:
    count = recordings.filter(pl.col("unfamiliar") > _UNFAMILIAR_SHARE).height
    note = (
        f"{count} recordings are unlike those that `best` learnt from: over {_UNFAMILIAR_SHARE:.0%} of their "
        "features lie three deviations out (the column `unfamiliar`). Trust their predictions less."
    )
    return [note] if count else []


def prepare(store: Store, parameters: Parameters) -> None:
    source = str(parameters.model)
    if not _is_run(source):
        row = pl.DataFrame({"file": [source], "model": [model_table.read_file(Path(source).expanduser())]})
        with store.commit() as commit:
            if commit.base.table("imported_models").join(row, ["file", "model"]).is_empty():
                commit.delete("imported_models", row.select("file"))
                commit.append("imported_models", row)
    stored, _ = store.read(lambda snapshot: _load(snapshot, source))
    store.read(lambda snapshot: _encoder(snapshot, parameters, stored))
    cohort = store.read(lambda snapshot: _select(snapshot, parameters, stored))
    measure(store, [FEATURES.per(stored.unit)], cohort.members)


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    stored, learnt_from = _load(snapshot, str(parameters.model))
    clips = Clips(snapshot, _select(snapshot, parameters, stored), stored.unit)
    features = best_features(clips, _encoder(snapshot, parameters, stored))
    tables = prediction_tables(clips, best.predict(stored.model, features))
    if learnt_from is not None:
        known = pl.col("speaker_id").is_in(learnt_from.implode())
        tables = {name: table.with_columns(known_speaker=known) for name, table in tables.items()}
    notes = [*clips.notes, *unfamiliar_notes(tables["recordings"])]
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
    if stored.encoder:
        methods += f" It also uses a pretrained encoder (SHA-256 of the weights: {stored.encoder})."
    extra = {"exclusions": clips.exclusions({}), "model": model_table.to_table(stored)}
    return Result({"summary": tables["speakers"], **tables, **extra}, methods, notes)


def _is_run(source: str) -> bool:
    return source.strip().lower().removeprefix("run_").isdigit()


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


def _encoder(snapshot: Snapshot, parameters: Parameters, stored: StoredModel) -> EncoderFiles | None:
    """The model's own encoder, if it has one. Without `--encoder`, it is where the model's run found it."""
    source, name = str(parameters.model), parameters.encoder
    if stored.encoder is None:
        if name or parameters.input == "neural":
            raise AfdbError(f"--model {source} was trained without --input neural, and uses no encoder.")
        return None
    if name is None and _is_run(source):
        name = find_run(snapshot, source).parameters.get("encoder")
    files = encoder_files(name or DEFAULT_ENCODER)
    if files.digest != stored.encoder:
        raise AfdbError(
            f"--model {source} was trained with the encoder whose weights have the SHA-256 {stored.encoder}, "
            f"and {name or DEFAULT_ENCODER} has {files.digest}. Name that encoder with --encoder, or train "
            "the model again."
        )
    return files


def _select(snapshot: Snapshot, parameters: Parameters, stored: StoredModel) -> Cohort:
    candidates = Candidates.matching(snapshot, parameters.where, parameters.task).at_visit(
        parameters.visit, every_visit=True
    )
    estimators = candidates.rows["estimator"]
    other = ~estimators.is_in(stored.estimator.split())
    if other.all():
        raise AfdbError(
            f"--model {parameters.model} was trained on the scores of estimator {stored.estimator[:12]}, "
            f"and these recordings have those of {estimators[0][:12]}. Move the corpus to that "
            "estimator with `afdb reestimate`, or train the model again."
        )
    return candidates.leave_out(other, "its scores are from another estimator than the model's").cohort()
