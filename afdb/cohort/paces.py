"""How fast each reading goes, by its alignment: from its first speech to its last, pauses included.

`speaking_rate` is relative to the text's time axis: 0.8 is a fifth slower. Unread parts do not count,
nor does what is set aside. Syllables a second are another pace, in the table `timing_measures`.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from afdb.alignment.trajectories import aligned_frames, reference_labels
from afdb.errors import AfdbError
from afdb.recordings.speech import SetAside, set_aside
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.timebase import seconds_at

PACES = ("speaking_rate", "words_per_minute")

_SCHEMA = {"recording_id": pl.String, **dict.fromkeys(PACES, pl.Float64)}


def reading_paces(snapshot: Snapshot, readings: pl.DataFrame) -> pl.DataFrame:
    """`recording_id` and the `PACES` of those readings that are aligned. They need a `text_id`."""
    paces = []
    for (text_id,), readers in readings.drop_nulls("text_id").group_by("text_id", maintain_order=True):
        ids = readers["recording_id"].to_list()
        try:
            frames, labels = aligned_frames(snapshot, text_id, ids), reference_labels(snapshot, text_id)
            paces += _paces(ids, frames, labels, set_aside(snapshot, ids))
        except UnreadableFileError:
            raise
        except AfdbError:
            pass  # An analysis that needs the alignment has already asked for it; the others go without.
    return pl.DataFrame(paces, _SCHEMA, orient="row")


def _paces(
    ids: list[str], aligned: np.ndarray, labels: pl.DataFrame, asides: Mapping[str, SetAside]
) -> list[tuple[str, float, float | None]]:
    speech, positions = labels["speech"].to_numpy(), labels["position"].fill_null(-1).to_numpy()
    lengths = np.maximum(np.bincount(positions[speech] + 1), 1)
    paces = []
    for recording_id, frames in zip(ids, aligned, strict=True):
        spoken = np.flatnonzero(speech & (frames >= 0))
        if len(spoken):
            first, end = frames[spoken[0]], frames[spoken[-1]] + 1
            elapsed = max(int(np.sum(~asides[recording_id].mask(end)[first:])), 1)
            # A word counts by the share of it that was read and is not set aside.
            words = float(
                np.sum(np.bincount(positions[spoken] + 1, minlength=len(lengths))[1:] / lengths[1:])
            )
            rate = int(np.sum(frames[spoken[0] : spoken[-1] + 1] >= 0)) / elapsed
            paces.append((recording_id, rate, 60 * words / seconds_at(elapsed) if words else None))
    return paces
