"""Reading back what ingest stored: the estimator, audio and scores."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import soundfile

from afdb.articulation.features import FEATURES
from afdb.errors import AfdbError
from afdb.formats.audio import Audio
from afdb.recordings.scores import whole_recordings
from afdb.store.files import sha256
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.workers import limit_torch_threads

if TYPE_CHECKING:
    from afdb.articulation.estimator import Estimator

_BATCH_FRAMES = 2**16
_LOADING = threading.Lock()
_loaded: dict[tuple[str, str], "Estimator"] = {}


@dataclass(frozen=True)
class Weights:
    """An estimator that can travel to a worker on another machine."""

    digest: str
    content: bytes = field(repr=False)
    device: str = "auto"

    @classmethod
    def read(cls, path: Path, device: str = "auto") -> "Weights":
        return cls(sha256(path), path.read_bytes(), device)

    def on_worker(self) -> "Estimator":
        """The estimator, loaded once a process. Call it from a function given to `parallel_map`."""
        from afdb.articulation.estimator import load_estimator

        with _LOADING:
            if (key := (self.digest, self.device)) not in _loaded:
                with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                    path = Path(folder, f"{self.digest}.safetensors")
                    path.write_bytes(self.content)
                    _loaded.clear()
                    _loaded[key] = load_estimator(path, self.device)
            limit_torch_threads()
            return _loaded[key]


def corpus_weights(snapshot: Snapshot) -> Path:
    """The file of the weights that made the corpus's scores."""
    if (name := snapshot.manifest.attachments.get("estimator")) is None:
        raise AfdbError(f"{snapshot.root} has no estimator, as no audio was ingested into it")
    path = snapshot.root / name
    if not path.exists() or sha256(path) != path.stem:
        raise UnreadableFileError(f"{snapshot.root}: {name} is missing or damaged. Run `afdb check`.")
    return path


def corpus_estimator(snapshot: Snapshot, device: str = "auto") -> "Estimator":
    from afdb.articulation.estimator import load_estimator

    return load_estimator(corpus_weights(snapshot), device)


@contextmanager
def opened_audio(root: Path, audio_file: str, content: bytes | None = None) -> Iterator[soundfile.SoundFile]:
    try:
        with soundfile.SoundFile(root / audio_file if content is None else BytesIO(content)) as sound:
            yield sound
    except soundfile.SoundFileError as error:
        raise UnreadableFileError(f"{root}: {audio_file} is missing or damaged. Run `afdb check`.") from error


def stored_audio(
    root: Path,
    audio_file: str,
    start_s: float | None = None,
    end_s: float | None = None,
    content: bytes | None = None,
) -> Audio:
    """A recording, or the part of it between two times. A worker gives the file's `content`."""
    with opened_audio(root, audio_file, content) as sound:
        first, end = (
            default if seconds is None else min(max(round(seconds * sound.samplerate), 0), sound.frames)
            for seconds, default in ((start_s, 0), (end_s, sound.frames))
        )
        if end <= first:
            return Audio(np.empty(0, np.float32), sound.samplerate)
        if first:
            sound.seek(first)
        return Audio(sound.read(end - first, "float32"), sound.samplerate)


def stored_scores(snapshot: Snapshot, recording_ids: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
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
