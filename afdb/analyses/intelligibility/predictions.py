"""`best`'s predictions as tables by sentence, recording and speaker."""

import numpy as np
import polars as pl

from afdb.analyses.intelligibility import best
from afdb.analyses.intelligibility.clips import Clips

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
        sentence="#sentence",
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
