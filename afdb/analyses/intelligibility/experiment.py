"""Training and testing the systems on labelled recordings."""

import numpy as np
import polars as pl

from afdb.analyses.intelligibility import description
from afdb.analyses.intelligibility.best import model as best
from afdb.analyses.intelligibility.best import model_table
from afdb.analyses.intelligibility.best.scoring import prediction_tables, unfamiliar_notes
from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.analyses.intelligibility.comparison import Comparison
from afdb.analyses.intelligibility.folds import Folds
from afdb.analyses.intelligibility.parameters import Parameters, all_kinds
from afdb.analyses.intelligibility.raters import rater_tables
from afdb.analyses.intelligibility.sample import Sample, class_shortage, select_sample
from afdb.analyses.intelligibility.systems.runner import Systems
from afdb.analyses.interface import Result
from afdb.articulation.pretrained import DEFAULT_ENCODER, EncoderFiles, encoder_files
from afdb.errors import AfdbError
from afdb.measures.clips import compare
from afdb.measures.kinds import FEATURES
from afdb.measures.upkeep import measure
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

# The baselines hold 6,373 functionals of every clip, and a kernel of clips by clips, in memory.
MOST_COMPARE_CLIPS = 10_000


def prepare(store: Store, parameters: Parameters) -> None:
    sample = store.read(lambda snapshot: select_sample(snapshot, parameters))
    _encoder(parameters)
    measure(store, [FEATURES.per(parameters.unit)], sample.cohort.members)
    # What makes a run impossible is said before the slow measures.
    clips = store.read(lambda snapshot: _clips(snapshot, sample, parameters))
    measure(store, all_kinds(parameters, _without_compare(clips) is None)[1:], clips.rows)


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    sample = select_sample(snapshot, parameters)
    clips = _clips(snapshot, sample, parameters)
    systems = Systems(
        clips, _folds(clips, parameters), parameters, _without_compare(clips), _encoder(parameters)
    )
    systems.run()
    if not systems.results:
        raise AfdbError(" ".join(description.notes(systems)))
    comparison = Comparison(systems)
    tables = {
        "summary": comparison.summary(),
        "table1": comparison.table_1(),
        "table2": comparison.table_2(),
        "by_sentence": comparison.by_sentence(),
        "decisions": comparison.decisions(),
        **_best_tables(systems, comparison, sample.detects),
        **{name: pl.concat(parts) for name, parts in systems.tables.items()},
        **({} if systems.clusters is None else {"clusters": comparison.clusters(systems.clusters)}),
        **({"selected_features": comparison.selections()} if systems.selected else {}),
        **rater_tables(snapshot, sample, clips),
        "speaking_rate": comparison.speaking_rate(),
        "folds": _fold_table(systems),
        "exclusions": clips.exclusions(systems.left_out),
    }
    notes = [*clips.notes, *description.notes(systems)]
    notes += unfamiliar_notes(tables["recordings"]) if "recordings" in tables else []
    return Result(tables, description.methods(systems, sample.detects, comparison.baseline), notes)


def _clips(snapshot: Snapshot, sample: Sample, parameters: Parameters) -> Clips:
    clips = Clips(snapshot, sample.cohort, parameters.unit, sample.labels)
    if shortage := class_shortage(clips.rows, clips.cohort.groups):
        raise AfdbError(" ".join([f"Too few speakers: {shortage}.", *clips.notes]))
    return clips


def _encoder(parameters: Parameters) -> EncoderFiles | None:
    return encoder_files(parameters.encoder or DEFAULT_ENCODER) if parameters.input == "neural" else None


def _without_compare(clips: Clips) -> str | None:
    if len(clips) > MOST_COMPARE_CLIPS:
        return f"the ComParE features are used for at most {MOST_COMPARE_CLIPS:,} clips"
    return None if compare.is_installed() else compare.MISSING


def _folds(clips: Clips, parameters: Parameters) -> Folds:
    if parameters.split is None:
        return Folds.cross_validated(clips.speakers, clips.poor, parameters.folds, parameters.seed)
    return Folds.split(
        clips.speakers, clips.poor, clips.rows["set"].to_numpy(), parameters.folds, parameters.seed
    )


def _model_clips(systems: Systems) -> np.ndarray:
    """The stored model learns from everyone, or with a named split, is the one that was tested last."""
    folds = systems.folds
    return (
        folds.within(folds.trials[-1].train)
        if systems.parameters.split
        else np.ones(len(folds.blocks), dtype=bool)
    )


def _fold_table(systems: Systems) -> pl.DataFrame:
    fold, in_model = pl.Series(systems.folds.blocks + 1), pl.Series(_model_clips(systems))
    rows = systems.clips.rows.select("speaker_id", "set", fold=fold, in_model=in_model)
    return rows.unique(maintain_order=True)


def _best_tables(systems: Systems, comparison: Comparison, detects: str) -> dict[str, pl.DataFrame]:
    if systems.best is None:
        return {}
    clips, parameters = systems.clips, systems.parameters
    known = {"observed": pl.col("poor").cast(pl.Float64), "rating": pl.col("rating")}
    tables = prediction_tables(clips, systems.best.scores, **known)
    tables["calibration"] = comparison.calibration()
    if parameters.scale is not None:
        tables["correlations"] = comparison.correlations()
    if not parameters.adjust:
        train = np.flatnonzero(_model_clips(systems))
        features = FeatureMatrix(systems.best_features.names, systems.best_features.values[train])
        model = best.train_model(clips, train, features, parameters)
        estimators = " ".join(clips.rows["estimator"].unique().sort())
        weights = systems.encoder.digest if systems.encoder else None
        stored = model_table.StoredModel(model, detects, parameters.unit, estimators, weights)
        tables["model"] = model_table.to_table(stored)
    return tables
