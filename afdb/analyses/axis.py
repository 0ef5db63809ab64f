"""A text's time axis and what lies where on it. It was built without roles, so every analysis may use it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from afdb.alignment.trajectories import reference_labels, reference_scores
from afdb.articulation.features import COLUMN, PRESENT
from afdb.articulation.phones import phone_features
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot
from afdb.timebase import seconds_at

# Without the text's words, stretches of this many frames stand in for them.
_STRETCH_FRAMES = 50


@dataclass(frozen=True)
class Axis:
    """The arrays have a row a frame.

    `features` tells which of the 28 the intended phone has, or without a text, the readers' mean.
    `position` is the frame's word, or -1. `words` has `position`, `word`, `start_s` and `end_s`.
    """

    speech: np.ndarray
    features: np.ndarray
    position: np.ndarray
    words: pl.DataFrame

    @classmethod
    def of(cls, snapshot: Snapshot, text_id: str) -> Self:
        labels = reference_labels(snapshot, text_id)
        if not labels["speech"].any():
            raise AfdbError(f"The readings of text {text_id} have no speech in common")
        features = reference_scores(snapshot, [text_id])[text_id] >= PRESENT
        for phone in labels["phone"].drop_nulls().unique():
            if (intended := phone_features(phone)) is not None:
                features[labels["phone"].eq_missing(phone).to_numpy()] = intended > 0
        frame = pl.col("reference_frame")
        if labels["word"].null_count() == labels.height:
            stretch = frame // _STRETCH_FRAMES
            name = pl.format("{} s", seconds_at(stretch * _STRETCH_FRAMES))
            labels = labels.with_columns(position=pl.when("speech").then(stretch + 1), word=name)
        words = (
            labels.filter("speech", pl.col("position").is_not_null())
            .group_by(pl.col("position").cast(pl.Int32))
            .agg(pl.first("word"), start_s=seconds_at(frame.min()), end_s=seconds_at(frame.max() + 1))
            .sort("position")
        )
        return cls(labels["speech"].to_numpy(), features, labels["position"].fill_null(-1).to_numpy(), words)

    def has(self, feature: str) -> np.ndarray:
        return self.features[:, COLUMN[feature]] & self.speech
