"""Recordings as a pretrained encoder hears them, computed once for each recording and model."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import resample
from afdb.articulation.pretrained import Encoder, EncoderFiles
from afdb.errors import AfdbError
from afdb.progress import log
from afdb.recordings.audio import stored_audio
from afdb.recordings.speech import SetAside, set_aside
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.store.store import NotComputedError, Store
from afdb.workers import parallel_map

# A byte then reaches over five standard deviations on each side.
_STEPS = 24
_PIECE_ROWS = 250
# Recordings that are read together, or computed between two commits.
_BATCH = 64


class _Source(NamedTuple):
    recording_id: str
    audio_file: str
    set_aside: SetAside

    @property
    def inputs(self) -> str:
        return hashlib.sha256(repr((self.audio_file, self.set_aside.spans)).encode()).hexdigest()[:32]


def encodings(
    snapshot: Snapshot, files: EncoderFiles, recording_ids: Sequence[str], *, standardised: bool = True
) -> Iterator[np.ndarray]:
    """Each recording's (rows, channels), in the order given: standard scores over the file, or as heard."""
    sources = _sources(snapshot, recording_ids)
    query = "SELECT recording_id, inputs FROM encodings WHERE weights = ? AND piece = 0"
    stored = dict(snapshot.sql(query, [files.digest]).rows())
    if missing := [each for each in sources if stored.get(each.recording_id) != each.inputs]:
        if snapshot.is_history:
            raise AfdbError("This run used other weights for --input neural. Add --current to use these.")
        raise NotComputedError(
            f"{len(missing):,} recordings have not been through this encoder.",
            partial(_store, files, missing),
        )
    return _read(snapshot, files, recording_ids, standardised)


def _sources(snapshot: Snapshot, recording_ids: Sequence[str]) -> list[_Source]:
    query = "SELECT recording_id, audio_file FROM recordings SEMI JOIN wanted USING (recording_id) ORDER BY 1"
    rows = snapshot.sql(query, wanted=id_table("recording_id", recording_ids)).rows()
    aside = set_aside(snapshot, recording_ids)
    return [_Source(recording_id, audio_file, aside[recording_id]) for recording_id, audio_file in rows]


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


def _store(files: EncoderFiles, sources: list[_Source], store: Store) -> None:
    log.info("Running the encoder on %s recordings, once.", f"{len(sources):,}")
    encoder = Encoder(files)

    def encoded(source: _Source) -> pl.DataFrame:
        # Attention would carry a cough or another voice into every frame near it.
        audio = source.set_aside.silenced(stored_audio(store.root, source.audio_file))
        values = encoder.encode(resample(*audio))
        scales = np.array([values.mean(axis=0), values.std(axis=0) + 1e-6], "<f4")
        codes = np.rint((values - scales[0]) / scales[1] * _STEPS).clip(-127, 127).astype(np.int8)
        pieces = [codes[first : first + _PIECE_ROWS].tobytes() for first in range(0, len(codes), _PIECE_ROWS)]
        keys = {"recording_id": source.recording_id, "weights": files.digest, "inputs": source.inputs}
        return pl.DataFrame(
            {**keys, "piece": range(len(pieces)), "channels": pieces, "scales": scales.tobytes()}
        )

    for first in range(0, len(sources), _BATCH):
        batch = sources[first : first + _BATCH]
        rows = pl.concat(parallel_map(encoded, batch, description="Encoding"))
        with store.commit() as commit:
            # Meanwhile a recording may have been changed or erased.
            now = _sources(commit.base, [each.recording_id for each in batch])
            rows = rows.filter(
                pl.col("recording_id").is_in([each.recording_id for each in now if each in batch])
            )
            commit.delete("encodings", rows.select("recording_id", "weights").unique())
            commit.append("encodings", rows)
