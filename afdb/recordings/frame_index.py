"""The bit planes that patterns are matched on: see `schema/frame_index.sql`."""

from typing import TYPE_CHECKING

import polars as pl

from afdb.articulation.features import FEATURES, PRESENT

if TYPE_CHECKING:
    import numpy as np

# Stored scores are multiples of 1 / LEVELS.
LEVELS = 256

# A transition at frame t depends on frames t-3 to t+1. Blocks overlap by that much,
# so that finding one needs no look at another row.
FRAMES_BEFORE = 3
FRAMES_AFTER = 1
WORD_BITS = 64
BLOCK_FRAMES = WORD_BITS - FRAMES_BEFORE - FRAMES_AFTER

PLANES = ("recorded", *FEATURES)


def index_rows(recording_id: str, scores: "np.ndarray") -> pl.DataFrame:
    """The rows of `frame_index` for one recording's scores, of shape (frames, 28)."""
    import numpy as np  # Queries need the constants above, and start faster without NumPy.

    blocks = -(-len(scores) // BLOCK_FRAMES)
    bits = np.zeros((len(PLANES), blocks * BLOCK_FRAMES + WORD_BITS), bool)
    inside = bits[:, FRAMES_BEFORE : FRAMES_BEFORE + len(scores)]
    inside[0] = True
    inside[1:] = (scores >= PRESENT).T
    windows = np.lib.stride_tricks.sliding_window_view(bits, WORD_BITS, axis=1)[:, ::BLOCK_FRAMES][:, :blocks]
    words = np.packbits(np.ascontiguousarray(windows), bitorder="little").view("<u8")
    return pl.DataFrame(
        {
            "recording_id": pl.Series([recording_id]).new_from_index(0, blocks),
            "block": np.arange(blocks, dtype=np.int32),
            **dict(zip(PLANES, words.reshape(len(PLANES), blocks), strict=True)),
        }
    )
