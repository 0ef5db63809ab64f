"""How fast each reading goes, by its alignment."""

import numpy as np
import polars as pl

from afdb.cohort.candidates import KEPT
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.timebase import seconds_at


def with_speaking_rate(snapshot: Snapshot, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the pace from a reading's first speech to its last, pauses included, if one text is aligned.

    `speaking_rate` is relative to the text's time axis: 0.8 is a fifth slower. Unread parts do not count.
    """
    from afdb.alignment.trajectories import aligned_frames, reference_labels

    readings = rows.filter(KEPT, pl.col("text_id").is_not_null())
    paces: list[tuple[str, float, float | None]] = []
    if readings["text_id"].n_unique() == 1:
        text_id, ids = readings["text_id"][0], readings["recording_id"].to_list()
        try:
            paces = _paces(ids, aligned_frames(snapshot, text_id, ids), reference_labels(snapshot, text_id))
        except UnreadableFileError:
            raise
        except AfdbError:
            pass  # An analysis that needs the alignment has already asked for it; the others go without.
    schema = {"recording_id": pl.String, "speaking_rate": pl.Float64, "words_per_minute": pl.Float64}
    rows = rows.drop("speaking_rate", "words_per_minute", strict=False)
    return rows.join(pl.DataFrame(paces, schema, orient="row"), "recording_id", "left", maintain_order="left")


def _paces(
    ids: list[str], aligned: np.ndarray, labels: pl.DataFrame
) -> list[tuple[str, float, float | None]]:
    speech, positions = labels["speech"].to_numpy(), labels["position"].fill_null(-1).to_numpy()
    paces = []
    for recording_id, frames in zip(ids, aligned, strict=True):
        spoken = np.flatnonzero(speech & (frames >= 0))
        if len(spoken):
            elapsed = int(np.ptp(frames[spoken])) + 1
            words = int(np.sum(np.unique(positions[spoken]) >= 0))
            rate = int(np.sum(frames[spoken[0] : spoken[-1] + 1] >= 0)) / elapsed
            paces.append((recording_id, rate, 60 * words / seconds_at(elapsed) if words else None))
    return paces
