"""Training and testing the systems on labelled recordings."""

import numpy as np
import polars as pl

from afdb.analyses.intelligibility import description, ratings, sample
from afdb.analyses.intelligibility.best import model as best
from afdb.analyses.intelligibility.best import model_table
from afdb.analyses.intelligibility.best.scoring import prediction_tables, unfamiliar_notes
from afdb.analyses.intelligibility.clips import Clips, FeatureMatrix
from afdb.analyses.intelligibility.comparison import Comparison
from afdb.analyses.intelligibility.exclusions import (
    exclusion_notes,
    exclusion_table,
    measured_clips,
    sentence_notes,
)
from afdb.analyses.intelligibility.folds import Folds
from afdb.analyses.intelligibility.parameters import Parameters, all_kinds
from afdb.analyses.intelligibility.systems.runner import Systems
from afdb.analyses.interface import Result
from afdb.cohort.candidates import KEPT, filtered
from afdb.errors import AfdbError
from afdb.measures.clips import compare
from afdb.measures.kinds import FEATURES
from afdb.measures.upkeep import measure
from afdb.statistics.covariates import design
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

# The baselines hold 6,373 functionals of every clip, and a kernel of clips by clips, in memory.
MOST_COMPARE_CLIPS = 10_000


def prepare(store: Store, parameters: Parameters) -> None:
    rows = store.read(lambda snapshot: sample.select(snapshot, parameters))
    wanted = rows.filter(KEPT)
    measure(store, [FEATURES.per(parameters.unit)], wanted)
    # What makes a run impossible is said before the slow measures.
    clips, _ = store.read(lambda snapshot: _clips(snapshot, rows, parameters))
    measure(store, all_kinds(parameters, _without_compare(clips) is None)[1:], clips.rows)


def run(snapshot: Snapshot, parameters: Parameters) -> Result:
    clips, rows = _clips(snapshot, sample.select(snapshot, parameters), parameters)
    systems = Systems(clips, _folds(clips, parameters), parameters, _without_compare(clips))
    systems.run()
    if not systems.results:
        raise AfdbError(" ".join(description.notes(systems)))
    comparison = Comparison(systems)
    exclusions = exclusion_table(rows, comparison.label(), systems.left_out)
    tables = {
        "summary": comparison.summary(),
        "table1": comparison.table_1(),
        "table2": comparison.table_2(),
        "by_sentence": comparison.by_sentence(),
        "decisions": comparison.decisions(),
        **_best_tables(systems, comparison),
        **{name: pl.concat(parts) for name, parts in systems.tables.items()},
        **({} if systems.clusters is None else {"clusters": comparison.clusters(systems.clusters)}),
        **({"selected_features": comparison.selections()} if systems.selected else {}),
        **_rater_tables(snapshot, clips, parameters),
        "speaking_rate": comparison.speaking_rate(),
        "folds": _fold_table(systems),
        "exclusions": exclusions,
    }
    notes = [*exclusion_notes(exclusions), *sentence_notes(clips), *description.notes(systems)]
    notes += unfamiliar_notes(tables["recordings"]) if "recordings" in tables else []
    return Result(tables, description.methods(systems, comparison.baseline), notes)


def _clips(snapshot: Snapshot, rows: pl.DataFrame, parameters: Parameters) -> tuple[Clips, pl.DataFrame]:
    clips, rows = measured_clips(snapshot, rows, parameters.unit)
    if shortage := sample.class_shortage(clips.rows, parameters):
        why = "; ".join(rows["#reason"].drop_nulls().unique().sort())
        raise AfdbError(f"Too few speakers: {shortage}. Other recordings were left out: {why}.")
    clips.covariates = design(clips.rows, sample.covariates(rows, parameters))
    return clips, rows


def _without_compare(clips: Clips) -> str | None:
    if len(clips) > MOST_COMPARE_CLIPS:
        return f"the ComParE features are used for at most {MOST_COMPARE_CLIPS:,} clips"
    return None if compare.is_installed() else compare.MISSING


def _folds(clips: Clips, parameters: Parameters) -> Folds:
    if parameters.split is None:
        return Folds.cross_validated(clips.speakers, clips.poor, parameters.folds, parameters.seed)
    return Folds.split(
        clips.speakers, clips.poor, clips.rows["#set"].to_numpy(), parameters.folds, parameters.seed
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
    rows = systems.clips.rows.select("speaker_id", set="#set", fold=fold, in_model=in_model)
    return rows.unique(maintain_order=True)


def _best_tables(systems: Systems, comparison: Comparison) -> dict[str, pl.DataFrame]:
    if systems.best is None:
        return {}
    clips, parameters = systems.clips, systems.parameters
    known = {"observed": pl.col("#poor").cast(pl.Float64), "rating": pl.col("#rating")}
    tables = prediction_tables(clips, systems.best.scores, **known)
    tables["calibration"] = comparison.calibration()
    if parameters.scale is not None:
        tables["correlations"] = comparison.correlations()
    if not parameters.adjust:
        train = np.flatnonzero(_model_clips(systems))
        features = FeatureMatrix(clips.features.names, clips.features.values[train])
        model = best.train_model(clips, train, features, parameters)
        estimators = " ".join(clips.rows["estimator"].unique().sort())
        stored = model_table.StoredModel(model, description.detected(parameters), parameters.unit, estimators)
        tables["model"] = model_table.to_table(stored)
    return tables


def _rater_tables(snapshot: Snapshot, clips: Clips, parameters: Parameters) -> dict[str, pl.DataFrame]:
    if parameters.scale is None:
        return {}
    # The raters' weights, and so the labels, come from all recordings that --where selects.
    given = ratings.ratings_on(snapshot, parameters.scale, filtered(snapshot, parameters.where))
    used = given.join(clips.rows, "recording_id", "semi", maintain_order="left")
    if used.is_empty():
        return {}
    return {
        "raters": ratings.named_query(snapshot, "raters", given),
        "agreement": ratings.agreement(snapshot, used),
    }
