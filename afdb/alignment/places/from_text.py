"""Where a pattern would match if the text were spoken exactly as its phones prescribe."""

from contextlib import AbstractContextManager

import duckdb
import numpy as np
import polars as pl

from afdb.alignment.trajectories import reference_labels
from afdb.articulation.features import FEATURES
from afdb.articulation.phones import SILENCE, phone_features
from afdb.errors import AfdbError
from afdb.patterns.search import matches
from afdb.recordings.frame_index import index_rows
from afdb.store.manifest import Manifest
from afdb.store.snapshot import Parameters, Snapshot
from afdb.timebase import frame_at, seconds_at


class _IdealReading(Snapshot):
    """A corpus of one recording, held in memory, for the pattern compiler to search."""

    def __init__(self, snapshot: Snapshot, text_id: str, labels: pl.DataFrame) -> None:
        super().__init__(snapshot.root, Manifest())
        silence = phone_features(SILENCE, "ipa")
        known = {phone: phone_features(phone, "ipa") for phone in labels["phone"].drop_nulls().unique()}
        scores = np.array(
            [silence if known.get(phone) is None else known[phone] for phone in labels["phone"]]
        )
        name = pl.lit(text_id).alias("recording_id")
        tiers = pl.concat([_tier(labels, "words", "word"), _tier(labels, "phones", "phone")]).with_columns(
            name
        )
        recording = pl.select(name, speaker_id=name, frames_hash=name, frame_count=len(scores), speech_s=0.0)
        recording = recording.with_columns(role=pl.lit(None, pl.String), visit=pl.lit(None, pl.String))
        self._held = {
            "frames": pl.DataFrame(scores, list(FEATURES), orient="row").with_columns(
                name, frame=labels["reference_frame"]
            ),
            "frame_index": index_rows(text_id, scores),
            **dict.fromkeys(["cohort", "recordings"], recording),
            **dict.fromkeys(["tiers", "segments"], tiers),
            "set_aside": snapshot.sql("FROM set_aside LIMIT 0"),
        }

    def relation(  # type: ignore[override]
        self, query: str, parameters: Parameters = None, **frames: pl.DataFrame
    ) -> AbstractContextManager[duckdb.DuckDBPyRelation]:
        return super().relation(query, parameters, **self._held, **frames)


def text_places(snapshot: Snapshot, text_id: str, pattern: str) -> np.ndarray:
    """The start, anchor and end of each match in the text's phones, in reference frames: (places, 3)."""
    labels = reference_labels(snapshot, text_id)
    if labels["phone"].is_null().all():
        raise AfdbError(
            f"Text {text_id} has no phones to take places from: that needs audio and the text's words. "
            "Take the places from the controls, or add the text with `afdb import CORPUS texts` and align."
        )
    found = matches(_IdealReading(snapshot, text_id, labels), pattern, [text_id]).unique(
        "anchor_s", keep="first", maintain_order=True
    )
    return frame_at(found.select("start_s", "anchor_s", "end_s").to_numpy())


def _tier(labels: pl.DataFrame, tier: str, column: str) -> pl.DataFrame:
    frame = pl.col("reference_frame")
    return (
        labels.group_by(pl.struct("position", column).rle_id().alias("run"))
        .agg(start_s=seconds_at(frame.min()), end_s=seconds_at(frame.max() + 1), label=pl.col(column).first())
        .drop_nulls("label")
        .select(pl.exclude("run"), tier=pl.lit(tier), counts_as=pl.lit(tier), source=pl.lit("model"))
    )
