"""The phone posteriors of stored recordings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afdb.recordings.audio import stored_audio
from afdb.recordings.estimator import corpus_estimator
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.workers import parallel_map


class Posteriors(NamedTuple):
    """`log` holds each frame's natural log posteriors of the `phones`: (frames, phones)."""

    phones: tuple[str, ...]
    log: np.ndarray


def stored_posteriors(
    snapshot: Snapshot, recording_ids: Sequence[str], device: str = "auto"
) -> Iterator[Posteriors]:
    """The posteriors of recordings that have audio, lazily and in the order given."""
    if not len(recording_ids):
        return
    rows = snapshot.sql(
        "SELECT recording_id, audio_file, frame_count FROM recordings SEMI JOIN wanted USING (recording_id)",
        wanted=id_table("recording_id", recording_ids),
    )
    stored = {recording_id: rest for recording_id, *rest in rows.iter_rows()}
    estimator = corpus_estimator(snapshot, device)

    def estimate(recording_id: str) -> Posteriors:
        audio_file, frames = stored[recording_id]
        log = estimator.outputs(*stored_audio(snapshot.root, audio_file))[1]
        return Posteriors(estimator.phones, log[:frames])

    yield from parallel_map(estimate, recording_ids, description="Estimating")
