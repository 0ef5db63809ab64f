"""One Gaussian over each clip's LPC cepstra."""

import numpy as np
import polars as pl

from afdb.acoustics.lpc import lpc_cepstra
from afdb.measures.clips.spans import clip_vectors
from afdb.measures.kinds import Computed, Kind
from afdb.store.snapshot import Snapshot


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    return clip_vectors(
        snapshot, recordings, kind, "moments", lambda samples: moments(lpc_cepstra(samples)).ravel()
    )


def moments(frames: np.ndarray) -> np.ndarray:
    """The count, sums and sums of products of the frames in one matrix. Merging two clips adds theirs."""
    extended = np.column_stack([np.ones(len(frames)), frames])
    return extended.T @ extended
