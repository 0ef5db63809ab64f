"""A recording's scores: reading them as an array, and storing them in `frames` and `frame_index`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from afdb.articulation.features import COLUMN, FEATURES, PRESENT
from afdb.recordings.frame_index import LEVELS, index_rows
from afdb.store.commit import Commit
from afdb.store.parquet import ROW_GROUP_ROWS
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.timebase import seconds_at

# A recording's id and its scores, (frames, 28).
Scored = tuple[str, np.ndarray]

_BATCH_FRAMES = 2**16


def stored_scores(snapshot: Snapshot, recording_ids: Iterable[str]) -> Iterator[Scored]:
    """Each recording's id and scores, (frames, 28), in the order in which they are stored."""
    wanted = id_table("recording_id", recording_ids)
    counts = snapshot.sql(
        "SELECT recording_id, frame_count FROM recordings SEMI JOIN wanted USING (recording_id)",
        wanted=wanted,
    )
    if not counts.height:
        return
    query = (
        f"SELECT recording_id, frame, {', '.join(FEATURES)} FROM frames SEMI JOIN wanted USING (recording_id)"
    )
    with snapshot.relation(query, wanted=counts) as relation:
        try:
            batches = map(pl.DataFrame, relation.to_arrow_reader(_BATCH_FRAMES))
            yield from whole_recordings(batches, dict(counts.iter_rows()))
        except OSError as error:  # How DuckDB's errors arrive in mid-stream.
            raise UnreadableFileError(f"{snapshot.root}: frames cannot be read. Run `afdb check`.") from error


def floored(scores: Any) -> Any:
    """An array, or a polars expression, as multiples of 1/256. Flooring keeps the test against 0.5."""
    return abs(scores * LEVELS // 1 / LEVELS)


def speech_facts(scores: np.ndarray, duration_s: float) -> dict[str, float]:
    """The columns of `recordings` that follow from the scores."""
    speech_s = seconds_at(int(np.count_nonzero(scores[:, COLUMN["manner_null"]] < PRESENT)))
    return {
        "duration_s": duration_s,
        "frame_count": len(scores),
        "speech_s": speech_s,
        "speech_share": min(speech_s / duration_s, 1.0),
    }


def append_scores(commit: Commit, recordings: Iterable[Scored]) -> None:
    """Store floored scores and their index, holding few recordings in memory at a time."""
    index: list[pl.DataFrame] = []

    def frames() -> Iterator[pl.DataFrame]:
        for group in _groups(recordings):
            index.append(pl.concat([index_rows(*recording) for recording in group], rechunk=True))
            yield from _frame_rows(group)

    commit.append("frames", frames())
    commit.append("frame_index", index)


def whole_recordings(batches: Iterable[pl.DataFrame], frame_counts: Mapping[str, int]) -> Iterator[Scored]:
    """Gather rows of `frames`, in any order, and yield each recording as soon as it is complete."""
    open_: dict[str, np.ndarray] = {}
    missing = dict(frame_counts)
    for batch in batches:
        runs = batch["recording_id"].rle().struct.unnest()
        frames, scores = batch["frame"].to_numpy(), batch[list(FEATURES)].to_numpy()
        first = 0
        for length, recording_id in runs.iter_rows():
            rows, first = slice(first, first + length), first + length
            if recording_id not in missing:
                continue
            if recording_id not in open_:
                open_[recording_id] = np.empty((missing[recording_id], len(FEATURES)), np.float32)
            open_[recording_id][frames[rows]] = scores[rows]
            missing[recording_id] -= length
            if not missing[recording_id]:
                yield recording_id, open_.pop(recording_id)


def _groups(recordings: Iterable[Scored]) -> Iterator[list[Scored]]:
    """Making a data frame costs as much as a short recording's rows, so they share one."""
    group, frames = [], 0
    for recording in recordings:
        group.append(recording)
        frames += len(recording[1])
        if frames >= ROW_GROUP_ROWS:
            yield group
            group, frames = [], 0
    if group:
        yield group


def _frame_rows(group: list[Scored]) -> Iterator[pl.DataFrame]:
    ids, arrays = zip(*group, strict=True)
    owners = np.repeat(np.arange(len(ids)), [len(scores) for scores in arrays])
    frames = np.concatenate([np.arange(len(scores), dtype=np.int32) for scores in arrays])
    scores = np.concatenate(arrays)
    for first in range(0, len(frames), ROW_GROUP_ROWS):
        rows = slice(first, first + ROW_GROUP_ROWS)
        keys = pl.DataFrame({"recording_id": pl.Series(ids).gather(owners[rows]), "frame": frames[rows]})
        yield keys.hstack(pl.from_numpy(scores[rows], list(FEATURES), orient="row"))
