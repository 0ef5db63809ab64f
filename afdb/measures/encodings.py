"""Recordings as a pretrained encoder hears them, computed once for each recording and model."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import resample
from afdb.articulation.pretrained import Encoder, EncoderFiles
from afdb.errors import AfdbError
from afdb.measures.inputs import recordings_for
from afdb.measures.kinds import Computed, Kind
from afdb.measures.upkeep import measure
from afdb.recordings.audio import stored_audio
from afdb.recordings.speech import set_aside
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.store.store import NotComputedError
from afdb.workers import parallel_map

# A byte then reaches over five standard deviations on each side.
_STEPS = 24
_PIECE_ROWS = 250
# Recordings that are read together.
_BATCH = 64


def encodings(
    snapshot: Snapshot, files: EncoderFiles, recording_ids: Sequence[str], *, standardised: bool = True
) -> Iterator[np.ndarray]:
    """Each recording's (rows, channels), in the order given: standard scores over the file, or as heard."""
    name, wanted = f"encodings {files.digest[:16]}", id_table("recording_id", recording_ids)
    kind = Kind(name, "encodings", "compute", ("encodings",), ("audio", "set_aside"), encoder=files)
    if missing := recordings_for(snapshot, kind, wanted).filter(~pl.col("is_current")).height:
        if snapshot.is_history:
            raise AfdbError("This run used other weights for --input neural. Add --current to use these.")
        raise NotComputedError(
            f"{missing:,} recordings have not been through this encoder.",
            partial(measure, kinds=[kind], wanted=wanted),
        )
    return _read(snapshot, files, recording_ids, standardised)


def _read(
    snapshot: Snapshot, files: EncoderFiles, recording_ids: Sequence[str], standardised: bool
) -> Iterator[np.ndarray]:
    query = "FROM encodings SEMI JOIN wanted USING (recording_id) WHERE weights = ? ORDER BY piece"
    for first in range(0, len(recording_ids), _BATCH):
        ids = recording_ids[first : first + _BATCH]
        rows = snapshot.sql(query, [files.digest], wanted=id_table("recording_id", ids))
        for recording_id in ids:
            own = rows.filter(recording_id=recording_id)
            codes = np.frombuffer(b"".join(own["channels"]), np.int8)
            scores = codes.reshape(-1, files.channels) / np.float32(_STEPS)
            means, deviations = np.frombuffer(own["scales"][0], "<f4").reshape(2, -1)
            yield scores if standardised else means + deviations * scores


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    assert kind.encoder is not None
    encoder, aside = Encoder(kind.encoder), set_aside(snapshot, recordings["recording_id"])

    def encoded(recording: tuple[str, str]) -> pl.DataFrame:
        recording_id, audio_file = recording
        # Attention would carry a cough or another voice into every frame near it.
        audio = aside[recording_id].silenced(stored_audio(snapshot.root, audio_file))
        values = encoder.encode(resample(*audio))
        scales = np.array([values.mean(axis=0), values.std(axis=0) + 1e-6], "<f4")
        codes = np.rint((values - scales[0]) / scales[1] * _STEPS).clip(-127, 127).astype(np.int8)
        pieces = [codes[first : first + _PIECE_ROWS].tobytes() for first in range(0, len(codes), _PIECE_ROWS)]
        columns = {"piece": range(len(pieces)), "channels": pieces, "scales": scales.tobytes()}
        return pl.DataFrame({"recording_id": recording_id, **columns})

    rows = parallel_map(encoded, recordings["recording_id", "audio_file"].rows(), description="Encoding")
    return Computed({"encodings": list(rows)}, {})
