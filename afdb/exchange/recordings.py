"""The recordings that an export covers, and their audio as WAV."""

import wave
from pathlib import Path

import polars as pl
import soundfile

from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition

_BLOCK_SAMPLES = 2**20


def chosen_recordings(snapshot: Snapshot, where: str | None) -> pl.DataFrame:
    """Rows of `cohort`, in order of their id."""
    rows = snapshot.sql(f"FROM cohort WHERE {checked_condition(where)} ORDER BY recording_id")
    if rows.is_empty():
        raise AfdbError(f"No recording meets --where {where}" if where else f"{snapshot.root}: no recordings")
    return rows


def check_audio(recordings: pl.DataFrame) -> None:
    silent = recordings.filter(pl.col("audio_file").is_null())["recording_id"]
    if len(silent):
        raise AfdbError(
            f"{silent[0]} has only imported frames, and no audio ({len(silent)} such recordings). "
            'Leave them out with --where "audio_file IS NOT NULL".'
        )


def write_wav(
    sound: soundfile.SoundFile, path: Path, span: range | None = None, *, pcm16: bool = False
) -> None:
    """Copy all samples, or a span of them, at the stored depth unless `pcm16` is asked for."""
    span = range(sound.frames) if span is None else span
    width = 3 if sound.subtype == "PCM_24" and not pcm16 else 2
    sound.seek(span.start)
    # Through libsndfile, a full disk would look like damaged audio.
    with path.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setparams((1, width, sound.samplerate, len(span), "NONE", ""))
        for block in sound.blocks(_BLOCK_SAMPLES, frames=len(span), dtype="int32"):
            wav.writeframesraw(block.astype("<i4").view("u1").reshape(-1, 4)[:, 4 - width :].tobytes())
