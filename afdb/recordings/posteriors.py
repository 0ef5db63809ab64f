"""A recording's phone posteriors: reading them as an array, and storing them in `posteriors`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.store.commit import Commit
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.workers import parallel_map

# Stored log posteriors are multiples of 1/8, down to -32.
_STEPS = 8
_BATCH_FRAMES, _PACKED_FRAMES = 2**19, 2**14


class Posteriors(NamedTuple):
    """`log` holds each frame's natural log posteriors of the `phones`: (frames, phones)."""

    phones: tuple[str, ...]
    log: np.ndarray


def packed(log_posteriors: np.ndarray) -> np.ndarray:
    """The bytes of the column `changes`, (frames, phones). Changes take a quarter less room than values."""
    codes = np.empty(log_posteriors.shape, np.uint8)
    for first in range(0, len(codes), _PACKED_FRAMES):  # Hours of them are too large to copy whole.
        rows = slice(first, first + _PACKED_FRAMES)
        codes[rows] = np.rint(log_posteriors[rows] * -_STEPS).clip(0, 255)
    return np.diff(codes, axis=0, prepend=np.zeros_like(codes[:1]))


def _unpacked(changes: np.ndarray) -> np.ndarray:
    return np.cumsum(changes, axis=0, dtype=np.uint8) * np.float32(-1 / _STEPS)


def as_stored(log_posteriors: np.ndarray) -> np.ndarray:
    """Rounded as in the table, so that they compare with those that are read from it."""
    return _unpacked(packed(log_posteriors))


def append_posteriors(commit: Commit, recordings: Iterable[tuple[str, Sequence[str], np.ndarray]]) -> None:
    """Store each recording's id, phones and `packed` posteriors."""
    import pyarrow as pa

    def rows(recording_id: str, phones: Sequence[str], changes: np.ndarray) -> pl.DataFrame:
        frames, width = changes.shape
        cells = pa.Array.from_buffers(pa.binary(width), frames, [None, pa.py_buffer(changes)])
        return pl.DataFrame(
            {
                "recording_id": pl.Series([recording_id]).new_from_index(0, frames),
                "frame": np.arange(frames, dtype=np.int32),
                "phones": pl.Series([" ".join(phones)]).extend_constant(None, frames - 1),
                "changes": pl.Series(cells),
            }
        )

    commit.append("posteriors", (rows(*recording) for recording in recordings))


def stored_posteriors(
    snapshot: Snapshot, recording_ids: Sequence[str], device: str = "auto"
) -> Iterator[Posteriors]:
    """The posteriors of recordings that have audio, lazily and in the order given.

    Where release 0.1.0 stored none, the corpus's estimator makes them on the `device`.
    """
    if not len(recording_ids):
        return
    rows = snapshot.sql(
        "SELECT recording_id, audio_file, frame_count FROM recordings SEMI JOIN wanted USING (recording_id)",
        wanted=id_table("recording_id", recording_ids),
    )
    files, frames = (dict(rows[["recording_id", name]].iter_rows()) for name in ("audio_file", "frame_count"))
    estimator = cache(partial(corpus_estimator, snapshot, device))

    def estimated(recording_id: str) -> Posteriors:
        log = estimator().outputs(*stored_audio(snapshot.root, files[recording_id]))[1]
        return Posteriors(estimator().phones, as_stored(log[: frames[recording_id]]))

    ends = accumulate(frames[recording_id] for recording_id in recording_ids)
    for _, batch in groupby(zip(recording_ids, ends, strict=True), lambda each: each[1] // _BATCH_FRAMES):
        ids = [recording_id for recording_id, _ in batch]
        stored = snapshot.sql(
            "FROM posteriors SEMI JOIN wanted USING (recording_id)", wanted=id_table("recording_id", ids)
        ).partition_by("recording_id", as_dict=True)
        if missing := [recording_id for recording_id in ids if (recording_id,) not in stored]:
            estimator()
        made = parallel_map(estimated, missing, description="Estimating")
        for recording_id in ids:
            yield _from_rows(stored[recording_id,]) if (recording_id,) in stored else next(made)


def posterior_phones(snapshot: Snapshot, recording_id: str) -> tuple[str, ...]:
    """The `phones` of `stored_posteriors` for a recording that has audio."""
    stored = snapshot.sql(
        "SELECT phones FROM posteriors WHERE recording_id = ? AND frame = 0", [recording_id]
    )
    return tuple(stored.item().split(" ")) if stored.height else corpus_estimator(snapshot, "cpu").phones


def _from_rows(rows: pl.DataFrame) -> Posteriors:
    rows = rows.sort("frame")
    phones = tuple(rows["phones"][0].split(" "))
    changes = rows["changes"].bin.reinterpret(dtype=pl.Array(pl.UInt8, len(phones))).to_numpy()
    return Posteriors(phones, _unpacked(changes))
