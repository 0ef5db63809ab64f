"""`afdb reestimate`: scoring stored audio again, with another estimator or with today's level."""

from pathlib import Path

import polars as pl

from afdb.acoustics.spectrum import resample, speech_level, speech_power, typical_power
from afdb.acoustics.voices import find_voices
from afdb.articulation.estimator import estimator_file
from afdb.errors import AfdbError, some
from afdb.formats.decoding import AudioError
from afdb.ingest.audio.extraction import AudioPart
from afdb.ingest.audio.pipeline import OvertakenError, attach_weights, retried
from afdb.ingest.audio.staging import StagingArea
from afdb.ingest.report import Report
from afdb.ingest.tables.recordings import IMPORTED
from afdb.progress import log
from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_weights
from afdb.recordings.levelling import is_noticeable
from afdb.store.files import sha256
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.workers import parallel_map

_REMADE = ("speech_s", "speech_share", "clipping", "snr_db", "bandwidth_hz")


def wrongly_levelled(snapshot: Snapshot) -> list[str]:
    """The recordings that release 0.1.0 scored at the level of a cough, a beep or another voice.

    It took one level from all frames, and stored no posteriors.
    """
    rows = snapshot.sql(
        """SELECT recording_id, audio_file, frame_count FROM recordings
        ANTI JOIN (FROM posteriors WHERE frame = 0) USING (recording_id)
        WHERE audio_file IS NOT NULL ORDER BY recording_id"""
    )

    def is_off(row: tuple[str, str, int]) -> bool:
        _, audio_file, frames = row
        samples = resample(*stored_audio(snapshot.root, audio_file))
        voices = find_voices(samples, frames)
        if voices.main.all():
            return False
        power = speech_power(samples, frames)
        return is_noticeable(power, speech_level(power, voices), typical_power(power))

    off = list(parallel_map(is_off, rows.rows(), description="Checking levels"))
    return rows["recording_id"].filter(pl.Series(off, dtype=pl.Boolean)).to_list()


def note_wrong_levels(snapshot: Snapshot) -> None:
    if ids := wrongly_levelled(snapshot):
        log.warning(
            "An earlier release scored these at the level of a cough, a beep or another voice: %s. "
            "`afdb reestimate` without --model scores them again.",
            ", ".join(ids),
        )


def reestimate(
    store: Store, model: str | Path | None = None, *, device: str = "auto", scheduler: str | None = None
) -> pl.DataFrame:
    return retried(store, lambda: _attempt(store, model, device, scheduler))


def _attempt(store: Store, model: str | Path | None, device: str, scheduler: str | None) -> pl.DataFrame:
    rows, report = store.read(_recordings), Report()
    weights = store.read(corpus_weights) if model is None else estimator_file(model)
    digest = sha256(weights)
    moving = (rows["estimator"] != digest).any()
    wanted = pl.lit(True) if moving else pl.col("recording_id").is_in(store.read(wrongly_levelled))
    parts = {part.key(digest): part for part in _stored_parts(store, rows.filter(wanted))}
    if not parts:
        report.notes.append("Every recording has the scores of this estimator already")
        report.count("recordings", unchanged=rows.height)
        return report.finish()
    stage, estimators = StagingArea(store, with_audio=False), set(rows["estimator"])
    outcomes = stage.fill(parts, weights, device, scheduler)
    with store.commit() as commit:
        rows = _recordings(commit.base)
        redone = rows.filter(wanted)
        ids, keys = redone["recording_id"], [part.key(digest) for part in _stored_parts(store, redone)]
        stage.clear(parts.keys() - set(keys))
        if set(keys) - outcomes.keys() or set(rows["estimator"]) != estimators:
            raise OvertakenError
        for recording_id, key in zip(ids, keys, strict=True):
            if isinstance(outcomes[key], AudioError):
                report.problem(recording_id, f"{outcomes[key]}. Run `afdb check`.")
        report.stop_on_problems()
        commit.drop_made_from(ids, "scores", "estimator" if moving else "scores")
        sources = redone[["audio_hash", "channel", "source_start_s", "source_end_s"]].iter_rows()
        remade = pl.DataFrame([outcomes[key] for key in keys], dict.fromkeys(_REMADE, pl.Float64))
        hashes = pl.Series(
            "frames_hash", [AudioPart("", *source).key(digest) for source in sources], pl.String
        )
        remade = remade.with_columns(ids, hashes, estimator=pl.lit(digest))
        commit.replace("recordings", rows.update(remade, "recording_id", include_nulls=True))
        stage.append_estimates(commit, dict(zip(ids, keys, strict=True)))
        attach_weights(commit, weights, digest)
    with store.locked():
        stage.clear(parts)
    report.count("recordings", changed=redone.height, unchanged=rows.height - redone.height)
    report.notes.append(
        f"Scored again: {some(ids)}. Their alignments went with the old scores: run `afdb align`. "
        "Stored runs keep the scores that they used; `afdb compact` frees the rest."
    )
    return report.finish()


def _recordings(snapshot: Snapshot) -> pl.DataFrame:
    rows = snapshot.table("recordings")
    if rows.is_empty():
        raise AfdbError(f"{snapshot.root} has no recordings to estimate")
    if IMPORTED in rows["estimator"]:
        raise AfdbError(f"{snapshot.root} holds imported frames, and no audio to estimate from")
    return rows


def _stored_parts(store: Store, recordings: pl.DataFrame) -> list[AudioPart]:
    return [AudioPart(str(store.root / name), Path(name).stem) for name in recordings["audio_file"]]
