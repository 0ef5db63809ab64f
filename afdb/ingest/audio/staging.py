"""Finished recordings that wait for their commit, so that an interrupted run can resume.

Several runs share the folder, and `forget` deletes it. So any file may vanish until the lock is held,
and a FileNotFoundError makes the run plan again.
"""

import json
import time
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from afdb.articulation.features import FEATURES
from afdb.formats.decoding import AudioError
from afdb.ingest.audio.extraction import Extracted, Job, Scorer, extract
from afdb.progress import log
from afdb.recordings.estimator import Weights
from afdb.recordings.frame_index import LEVELS
from afdb.store.files import sha256, sync
from afdb.store.manifest import AUDIO
from afdb.store.store import Store
from afdb.workers import parallel_map

Facts = dict[str, Any]
Outcome = Facts | AudioError

_KEPT_SECONDS = 30 * 24 * 3600


class Stage:
    """Each job's key names two files: its scores with its facts, and its FLAC audio."""

    def __init__(self, store: Store, *, with_audio: bool = True) -> None:
        self.folder = store.staging() / ("ingest" if with_audio else "reestimate")
        self.folder.mkdir(exist_ok=True)
        self._with_audio = with_audio

    def fill(
        self, jobs: Mapping[str, Job], weights: Path, device: str, scheduler: str | None
    ) -> dict[str, Outcome]:
        """Do the jobs that are not staged yet, and return the outcome of all."""
        staged = [path.stem for path in self.folder.glob("*.scores") if path.stem in jobs]
        resumed = zip(staged, parallel_map(self._intact, staged, description="Resuming"), strict=False)
        outcomes: dict[str, Outcome] = {key: facts for key, facts in list(resumed) if facts}
        if outcomes:
            log.info(
                "Resuming: %s of %s recordings were staged already", f"{len(outcomes):,}", f"{len(jobs):,}"
            )
        if left := {key: job for key, job in jobs.items() if key not in outcomes}:
            work = (
                self._here(left, weights, device)
                if scheduler is None
                else self._away(left, weights, device, scheduler)
            )
            outcomes.update(zip(left, work, strict=True))
        return outcomes

    def audio(self, key: str) -> Path:
        return self.folder / f"{key}.flac"

    def scores(self, key: str) -> np.ndarray:
        return self._read(key).codes.astype(np.float32) / LEVELS

    def clear(self, keys: Collection[str]) -> None:
        """Delete these jobs' files, and those that nobody came back for. The caller holds the lock."""
        with suppress(OSError):
            for path in self.folder.iterdir():
                with suppress(OSError):
                    if (
                        path.name.partition(".")[0] in keys
                        or path.stat().st_mtime < time.time() - _KEPT_SECONDS
                    ):
                        path.unlink()

    def _here(self, jobs: Mapping[str, Job], weights: Path, device: str) -> Iterator[Outcome]:
        from afdb.articulation.estimator import load_estimator

        work = partial(self._extract, load_estimator(weights, device))
        return parallel_map(work, jobs.items(), description="Estimating")

    def _extract(self, scorer: Scorer, keyed: tuple[str, Job]) -> Outcome:
        key, job = keyed
        draft = self._draft(key)
        try:
            return self._keep(key, extract(job, scorer, draft if self._with_audio else None), draft)
        except AudioError as error:
            return error
        finally:
            draft.unlink(missing_ok=True)

    def _away(self, jobs: Mapping[str, Job], weights: Path, device: str, scheduler: str) -> Iterator[Outcome]:
        work = partial(_extract_on_worker, Weights.read(weights, device), self._with_audio)
        loaded: Iterable[Job] = (replace(job, content=Path(job.path).read_bytes()) for job in jobs.values())
        results = parallel_map(work, loaded, description="Estimating", scheduler=scheduler, total=len(jobs))
        with closing(results):  # type: ignore[type-var]
            for key, result in zip(jobs, results, strict=True):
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

    def _keep(self, key: str, extracted: Extracted, draft: Path) -> Facts:
        """`draft` holds the audio. The scores come last, and mark the job as done."""
        facts = extracted.facts
        if self._with_audio:
            facts["audio_file"] = f"{AUDIO}/{sha256(draft)}.flac"
            sync(draft)  # Here the wait overlaps other work. In the commit it would not.
            draft.replace(self.audio(key))
        content = json.dumps(facts).encode() + b"\n" + extracted.codes.tobytes()
        draft.write_bytes(zlib.crc32(content).to_bytes(4) + content)
        draft.replace(self.folder / f"{key}.scores")
        return facts

    def _read(self, key: str) -> Extracted:
        path = self.folder / f"{key}.scores"
        content = path.read_bytes()
        # Staged scores are not synced, so a power cut can tear them.
        if len(content) <= 4 or zlib.crc32(content[4:]).to_bytes(4) != content[:4]:
            raise FileNotFoundError(path)
        facts, _, codes = content[4:].partition(b"\n")
        return Extracted(json.loads(facts), np.frombuffer(codes, np.uint8).reshape(-1, len(FEATURES)))

    def _intact(self, key: str) -> Facts | None:
        with suppress(FileNotFoundError):
            facts = self._read(key).facts
            if not self._with_audio or sha256(self.audio(key)) == Path(facts["audio_file"]).stem:
                return facts
        return None


def check_audio(jobs: Mapping[str, Job]) -> dict[str, Outcome]:
    """Decode and measure, without estimating or writing anything."""
    return dict(zip(jobs, parallel_map(_checked, jobs.values(), description="Checking"), strict=True))


def _checked(job: Job) -> Outcome:
    try:
        return extract(job, None, None).facts
    except AudioError as error:
        return error


def _extract_on_worker(weights: Weights, with_audio: bool, job: Job) -> tuple[Extracted, bytes] | AudioError:
    flac = BytesIO()
    try:
        return extract(job, weights.on_worker(), flac if with_audio else None), flac.getvalue()
    except AudioError as error:
        return error
