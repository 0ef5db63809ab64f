"""`afdb reestimate`: scoring a corpus's stored audio with another estimator."""

from pathlib import Path

import polars as pl

from afdb.articulation.estimator import estimator_file
from afdb.errors import AfdbError
from afdb.formats.decoding import AudioError
from afdb.ingest.audio.extraction import AudioPart
from afdb.ingest.audio.pipeline import OvertakenError, attach_weights, retried
from afdb.ingest.audio.staging import StagingArea, append_intrusions
from afdb.ingest.report import Report
from afdb.ingest.tables.recordings import IMPORTED
from afdb.recordings.scores import append_scores
from afdb.store.files import sha256
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store


def reestimate(
    store: Store, model: str | Path, *, device: str = "auto", scheduler: str | None = None
) -> pl.DataFrame:
    weights = estimator_file(model)
    return retried(store, lambda: _attempt(store, weights, device, scheduler))


def _attempt(store: Store, weights: Path, device: str, scheduler: str | None) -> pl.DataFrame:
    digest, report = sha256(weights), Report()
    rows, parts = store.read(lambda snapshot: _stored_parts(snapshot, digest))
    if (rows["estimator"] == digest).all():
        report.notes.append("The corpus has this estimator already")
        report.count("recordings", unchanged=rows.height)
        return report.finish()
    stage = StagingArea(store, with_audio=False)
    outcomes = stage.fill(parts, weights, device, scheduler)
    with store.commit() as commit:
        rows, needed = _stored_parts(commit.base, digest)
        stage.clear(parts.keys() - needed.keys())
        if needed.keys() - outcomes.keys():
            raise OvertakenError
        facts = [outcomes[key] for key in rows["_key"]]
        for recording_id, outcome in zip(rows["recording_id"], facts, strict=True):
            if isinstance(outcome, AudioError):
                report.problem(recording_id, f"{outcome}. Run `afdb check`.")
        report.stop_on_problems()
        commit.drop_made_from(rows["recording_id"], "estimator", "scores")
        speech = pl.DataFrame(facts, {"speech_s": pl.Float64, "speech_share": pl.Float64})
        commit.replace("recordings", rows.drop("_key").with_columns(*speech, estimator=pl.lit(digest)))
        append_scores(
            commit, ((name, stage.scores(key)) for name, key in rows[["recording_id", "_key"]].iter_rows())
        )
        append_intrusions(commit, dict(zip(rows["recording_id"], facts, strict=True)))
        attach_weights(commit, weights, digest)
    with store.locked():
        stage.clear(parts)
    report.count("recordings", changed=rows.height)
    report.notes.append(
        "Alignments went with the old scores: run `afdb align`. "
        "Stored runs keep the scores that they used; `afdb compact` frees the rest."
    )
    return report.finish()


def _stored_parts(snapshot: Snapshot, digest: str) -> tuple[pl.DataFrame, dict[str, AudioPart]]:
    """The recordings, with their new `frames_hash` and the `_key` of their part; and the parts."""
    rows = snapshot.table("recordings")
    if rows.is_empty():
        raise AfdbError(f"{snapshot.root} has no recordings to estimate")
    if IMPORTED in rows["estimator"]:
        raise AfdbError(f"{snapshot.root} holds imported frames, and no audio to estimate from")
    parts = [AudioPart(str(snapshot.root / name), Path(name).stem) for name in rows["audio_file"]]
    keys = [part.key(digest) for part in parts]
    sources = rows[["audio_hash", "channel", "source_start_s", "source_end_s"]].iter_rows()
    hashes = [AudioPart("", *source).key(digest) for source in sources]
    return rows.with_columns(_key=pl.Series(keys), frames_hash=pl.Series(hashes)), dict(
        zip(keys, parts, strict=True)
    )
