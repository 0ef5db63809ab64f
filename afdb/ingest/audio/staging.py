"""Finished recordings that wait for their commit, so that an interrupted run can resume.

Several runs share the folder, and `forget` deletes it. So any file may vanish until the lock is held,
and a FileNotFoundError makes the run plan again.
"""

import json
import operator
import time
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from afdb.articulation.estimator import Estimator, load_estimator
from afdb.articulation.features import FEATURES
from afdb.formats.decoding import AudioError
from afdb.ingest.audio.extraction import AudioFacts, AudioPart, Extraction, extract
from afdb.progress import log
from afdb.recordings.estimator import Weights
from afdb.recordings.frame_index import LEVELS
from afdb.recordings.posteriors import append_posteriors
from afdb.recordings.scores import Scored, append_scores
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.files import sha256, sync
from afdb.store.manifest import AUDIO
from afdb.store.store import Store
from afdb.workers import parallel_map

Outcome = AudioFacts | AudioError

_KEPT_SECONDS = 30 * 24 * 3600


class StagingArea:
    """Each part's key names two files: its scores with its facts, and its FLAC audio."""

    def __init__(self, store: Store, *, with_audio: bool = True) -> None:
        self.folder = store.staging() / ("ingest" if with_audio else "reestimate")
        self.folder.mkdir(exist_ok=True)
        self._with_audio = with_audio

    def fill(
        self, parts: Mapping[str, AudioPart], weights: Path, device: str, scheduler: str | None
    ) -> dict[str, Outcome]:
        """Extract the parts that are not staged yet, and return the outcome of all."""
        staged = [path.stem for path in self.folder.glob("*.scores") if path.stem in parts]
        resumed = zip(staged, parallel_map(self._intact, staged, description="Resuming"), strict=False)
        outcomes: dict[str, Outcome] = {key: facts for key, facts in list(resumed) if facts}
        if outcomes:
            log.info(
                "Resuming: %s of %s recordings were staged already", f"{len(outcomes):,}", f"{len(parts):,}"
            )
        if left := {key: part for key, part in parts.items() if key not in outcomes}:
            work = (
                self._fill_here(left, weights, device)
                if scheduler is None
                else self._fill_on_cluster(left, weights, device, scheduler)
            )
            outcomes.update(zip(left, work, strict=True))
        return outcomes

    def audio(self, key: str) -> Path:
        return self.folder / f"{key}.flac"

    def append_estimates(self, commit: Commit, keys: Mapping[str, str]) -> None:
        """Store what the estimator made of some recordings, given the key of each one's part."""
        intrusions: list[tuple[str, float, float, str]] = []

        def scores() -> Iterator[Scored]:
            for name, key in keys.items():
                staged = self._read(key)
                intrusions.extend((name, *row) for row in staged.facts["intrusions"])
                yield name, staged.codes[:, : len(FEATURES)] / np.float32(LEVELS)

        def posteriors() -> Iterator[tuple[str, Sequence[str], np.ndarray]]:
            for name, key in keys.items():
                staged = self._read(key)
                yield name, staged.facts["phones"], staged.codes[:, len(FEATURES) :].copy()

        # Each of the two large tables keeps one core busy.
        appends = partial(append_scores, commit, scores()), partial(append_posteriors, commit, posteriors())
        list(parallel_map(operator.call, appends, description="Storing"))
        commit.append("intrusions", pl.DataFrame(intrusions, schema.table("intrusions").types, orient="row"))

    def clear(self, keys: Collection[str]) -> None:
        """Delete these parts' files, and those that nobody came back for. The caller holds the lock."""
        with suppress(OSError):
            for path in self.folder.iterdir():
                with suppress(OSError):
                    if (
                        path.name.partition(".")[0] in keys
                        or path.stat().st_mtime < time.time() - _KEPT_SECONDS
                    ):
                        path.unlink()

    def _fill_here(self, parts: Mapping[str, AudioPart], weights: Path, device: str) -> Iterator[Outcome]:
        work = partial(self._extract, load_estimator(weights, device))
        return parallel_map(work, parts.items(), description="Estimating")

    def _extract(self, estimator: Estimator, keyed: tuple[str, AudioPart]) -> Outcome:
        key, part = keyed
        draft = self._draft(key)
        try:
            return self._keep(key, extract(part, estimator, draft if self._with_audio else None), draft)
        except AudioError as error:
            return error
        finally:
            draft.unlink(missing_ok=True)

    def _fill_on_cluster(
        self, parts: Mapping[str, AudioPart], weights: Path, device: str, scheduler: str
    ) -> Iterator[Outcome]:
        work = partial(_extract_on_worker, Weights.read(weights, device), self._with_audio)
        loaded: Iterable[AudioPart] = (
            replace(part, content=Path(part.path).read_bytes()) for part in parts.values()
        )
        results = parallel_map(work, loaded, description="Estimating", scheduler=scheduler, total=len(parts))
        with closing(results):  # type: ignore[type-var]
            for key, result in zip(parts, results, strict=True):
                if isinstance(result, AudioError):
                    yield result
                    continue
                draft = self._draft(key)
                try:
                    draft.write_bytes(result[1])
                    yield self._keep(key, result[0], draft)
                finally:
                    draft.unlink(missing_ok=True)

    def _draft(self, key: str) -> Path:
        return self.folder / f"{key}.{uuid.uuid4().hex}.draft"

    def _keep(self, key: str, extracted: Extraction, draft: Path) -> AudioFacts:
        """`draft` holds the audio. The scores come last, and mark the part as staged."""
        facts = extracted.facts
        if self._with_audio:
            facts["audio_file"] = f"{AUDIO}/{sha256(draft)}.flac"
            sync(draft)  # Here the wait overlaps other work. In the commit it would not.
            draft.replace(self.audio(key))
        content = json.dumps(facts).encode() + b"\n" + extracted.codes.tobytes()
        draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
        draft.replace(self.folder / f"{key}.scores")
        return facts

    def _read(self, key: str) -> Extraction:
        path = self.folder / f"{key}.scores"
        content = path.read_bytes()
        # Staged scores are not synced, so a power cut can tear them.
        if len(content) <= 4 or zlib.crc32(content[4:]).to_bytes(4) != content[:4]:
            raise FileNotFoundError(path)
        line, _, codes = content[4:].partition(b"\n")
        facts = json.loads(line)
        return Extraction(facts, np.frombuffer(codes, np.uint8).reshape(facts["frame_count"], -1))

    def _intact(self, key: str) -> AudioFacts | None:
        with suppress(FileNotFoundError):
            facts = self._read(key).facts
            if not self._with_audio or sha256(self.audio(key)) == Path(facts["audio_file"]).stem:
                return facts
        return None


def check_audio(parts: Mapping[str, AudioPart]) -> dict[str, Outcome]:
    """Decode and measure, without estimating or writing anything."""
    return dict(zip(parts, parallel_map(_checked, parts.values(), description="Checking"), strict=True))


def _checked(part: AudioPart) -> Outcome:
    try:
        return extract(part, None, None).facts
    except AudioError as error:
        return error


def _extract_on_worker(
    weights: Weights, with_audio: bool, part: AudioPart
) -> tuple[Extraction, bytes] | AudioError:
    flac = BytesIO()
    try:
        return extract(part, weights.on_worker(), flac if with_audio else None), flac.getvalue()
    except AudioError as error:
        return error
