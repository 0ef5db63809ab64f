"""Which recordings and snapshots hold a speaker, now or in the past."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from afdb.store.snapshot import Snapshot

# `voice` follows a recording through corrections. Equal audio is one voice, under whichever id.
_RECORDINGS = """SELECT recording_id, speaker_id, text_id, audio_hash,
    coalesce(audio_file, frames_hash || recording_id) AS voice FROM recordings"""


@dataclass(frozen=True)
class Traces:
    """`recordings` are in the current state. The names and hashes include those of earlier states."""

    recordings: pl.DataFrame
    snapshots: list[int]
    recording_ids: list[str]
    audio_hashes: list[str]
    text_ids: list[str]


def find_traces(speaker_id: str, current: Snapshot, kept: Sequence[Snapshot]) -> Traces:
    states = [current, *sorted(kept, key=lambda snapshot: -snapshot.number)]
    recordings = [state.sql(_RECORDINGS) for state in states]
    theirs = pl.col("voice").is_in(_voices(speaker_id, recordings))
    erased, others = pl.concat(recordings).filter(theirs), recordings[0].filter(~theirs)

    def only_theirs(rows: pl.DataFrame, column: str) -> list[str]:
        return sorted(set(rows[column].drop_nulls()) - set(others[column]))

    return Traces(
        recordings=recordings[0].filter(theirs),
        snapshots=[
            state.number
            for state, rows in zip(states[1:], recordings[1:], strict=True)
            if rows.filter(theirs).height or holds_speaker(state, speaker_id)
        ],
        recording_ids=only_theirs(erased, "recording_id"),
        # Another speaker may be on the other channel of the same source file.
        audio_hashes=only_theirs(erased, "audio_hash"),
        text_ids=only_theirs(erased.join(current.table("texts"), "text_id", "semi"), "text_id"),
    )


def holds_speaker(snapshot: Snapshot, speaker_id: str) -> bool:
    return snapshot.sql("SELECT 1 FROM speakers WHERE speaker_id = ?", [speaker_id]).height > 0


def _voices(speaker_id: str, newest_first: list[pl.DataFrame]) -> list[str]:
    """The latest state that holds a voice says whose it is: an earlier one may have been mistaken."""
    voices: set[str] = set()
    decided: set[str] = set()
    for recordings in newest_first:
        voices |= set(recordings.filter(speaker_id=speaker_id)["voice"]) - decided
        decided.update(recordings["voice"])
    return sorted(voices)
