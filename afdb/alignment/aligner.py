"""`afdb align`: find what is pending, work without the lock, then commit if that still holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain

import numpy as np
import polars as pl

from afdb.alignment.erase import drop_texts
from afdb.alignment.jobs import RecordingJob, ReferenceJob, Spoken, recording_job, reference_job
from afdb.alignment.pending import PendingWork, pending_work
from afdb.alignment.results import Results
from afdb.alignment.trajectories import reference_scores
from afdb.alignment.warping.anchors import Marked, bind, guess_marks, marks_of
from afdb.alignment.warping.assessment import ANOTHER_TEXT
from afdb.alignment.warping.paths import Anchor
from afdb.alignment.warping.tracks import Track
from afdb.articulation.pronunciation import Word, pronounce
from afdb.errors import AfdbError, some
from afdb.progress import log
from afdb.recordings.stored import Weights, corpus_weights, stored_scores
from afdb.store.snapshot import Snapshot, UnreadableFileError
from afdb.store.store import Store
from afdb.workers import parallel_map

_ATTEMPTS = 5

# A reference of fewer readings keeps much of their peculiarities.
_FEW_SOURCES = 8
_WORTH_REBUILDING = f"""
    SELECT text_id FROM alignment_quality JOIN reference_axes USING (text_id) GROUP BY text_id, source_count
    HAVING (source_count < {_FEW_SOURCES} AND count_if(aligned) >= greatest(2 * source_count, 3)
            AND any_value(frame_count) < 40000)
        OR count_if(beyond_s >= 2) >= greatest(3, count(*) / 4)
        OR count_if(reason = '{ANOTHER_TEXT}') > count_if(aligned)
    ORDER BY text_id"""


@dataclass(frozen=True)
class AlignOptions:
    rebuild: bool = False
    text_ids: Sequence[str] = ()
    start: Sequence[str] = ()
    device: str = "auto"
    scheduler: str | None = None

    def pending(self, snapshot: Snapshot) -> PendingWork:
        return pending_work(snapshot, self.rebuild, self.text_ids, self.start)


def align(store: Store, options: AlignOptions) -> pl.DataFrame:
    """Bring all alignments and model tiers up to date, in one commit, and return their quality."""
    if options.text_ids and not options.rebuild:
        raise AfdbError("--text chooses the references to rebuild, so it needs --rebuild")
    if not any(store.read(partial(_attempt, store, options)) for _ in range(_ATTEMPTS)):
        raise AfdbError(f"{store.root} kept changing while it was being aligned. Run `afdb align` again.")
    quality = store.read(lambda snapshot: _quality_table(snapshot.stored))
    if quality.is_empty():
        raise AfdbError(
            "No recording has a text_id, so there is nothing to align. Give it in the recordings sheet, "
            "or with --text-id when you ingest."
        )
    for note in store.read(lambda snapshot: list(_notes(snapshot.stored))):
        log.warning("%s", note)
    return quality


def _attempt(store: Store, options: AlignOptions, snapshot: Snapshot) -> bool:
    """Whether the work was committed. It is not if another writer changed what it rests on."""
    snapshot = snapshot.stored
    pending = options.pending(snapshot)
    if pending.is_empty:
        if snapshot.row_count("alignment_quality"):
            log.info("Everything was aligned already.")
        return True
    with Results(store) as results:
        worker = _Aligner(snapshot, pending, options, results)
        for group in pending.groups():
            worker.align_group(group)
        with store.commit() as commit:
            if not _still_holds(pending, snapshot, commit.base, options):
                return False
            drop_texts(commit, pending.dropped, pending.outdated)
            results.write(commit)
    built = pending.work.filter("build")["text_id"].n_unique()
    log.info("Recordings aligned: %s. References built: %s.", f"{worker.aligned:,}", f"{built:,}")
    return True


def _still_holds(pending: PendingWork, then: Snapshot, now: Snapshot, options: AlignOptions) -> bool:
    """Recordings that were added meanwhile do no harm: they wait for the next `align`."""
    if now.number == then.number:
        return True
    if now.manifest.revisions.get("reference_axes") != then.manifest.revisions.get("reference_axes"):
        return False
    latest = options.pending(now)
    changed = pending.work.join(latest.work, ["recording_id", "inputs", "build"], "anti")
    return (
        changed.is_empty()
        and latest.dropped == pending.dropped
        and set(pending.outdated) <= set(latest.outdated)
    )


class _Aligner:
    def __init__(
        self, snapshot: Snapshot, pending: PendingWork, options: AlignOptions, results: Results
    ) -> None:
        self.aligned = 0
        self._snapshot, self._pending, self._options, self._results = snapshot, pending, options, results
        self._map = partial(parallel_map, scheduler=options.scheduler)
        self._texts = {
            text_id: rest
            for text_id, *rest in snapshot.sql("SELECT text_id, text, language FROM texts").rows()
        }
        self._words = lru_cache(maxsize=4096)(self._pronounced)
        # Faulty anchors are refused before any work.
        self._marks = {
            text_id: marks_of(rows)
            for (text_id,), rows in pending.anchors.partition_by("text_id", as_dict=True).items()
        }

    def align_group(self, group: pl.DataFrame) -> None:
        """The recordings of some texts. Only their references and sources are in memory together."""
        sources = group.drop_nulls("source")
        loaded = dict(stored_scores(self._snapshot, sources["recording_id"]))
        kept = reference_scores(self._snapshot, group.filter(~pl.col("build"))["text_id"].unique().to_list())
        references = {
            text_id: Track.of(scores) for text_id, scores in chain(kept.items(), self._built(sources, loaded))
        }
        anchors = self._anchors(references)
        work = {row["recording_id"]: row for row in group.iter_rows(named=True)}
        others = stored_scores(self._snapshot, [name for name in work if name not in loaded])
        jobs = (
            RecordingJob(
                name,
                scores,
                references.get(work[name]["text_id"]),
                anchors.get(name, ()),
                self._spoken(work[name]),
            )
            for name, scores in chain(loaded.items(), others)
        )
        function = partial(recording_job, self._weights)
        for result in self._map(function, jobs, description="Aligning", total=len(work)):
            row = work[result.recording_id]
            self._results.add_recording(result, row["text_id"], row["inputs"])
            self.aligned += result.path.reason is None

    def _built(
        self, sources: pl.DataFrame, scores: dict[str, np.ndarray]
    ) -> Iterator[tuple[str, np.ndarray]]:
        texts = (
            sources.group_by("text_id", maintain_order=True)
            .agg(pl.col("recording_id").sort_by("source"))
            .rows()
        )
        # A chosen start is always the first source.
        jobs = [
            ReferenceJob([scores[name] for name in names], 0 if names[0] in self._pending.start else None)
            for _, names in texts
        ]
        shared = self._map(
            reference_job, [job for job in jobs if len(job.readings) > 1], description="Building references"
        )
        for (text_id, names), job in zip(texts, jobs, strict=True):
            reference = next(shared) if len(names) > 1 else reference_job(job)
            self._results.add_reference(
                text_id, reference.scores, [names[index] for index in reference.sources]
            )
            yield text_id, reference.scores
        next(shared, None)  # Lets the pool close.

    def _anchors(self, references: dict[str, Track]) -> dict[str, list[Anchor]]:
        anchors: dict[str, list[Anchor]] = {}
        for text_id, marks in self._marks.items():
            if marks and text_id in references:
                jobs = (
                    Marked(scores, references[text_id], marks[name])
                    for name, scores in stored_scores(self._snapshot, marks)
                )
                guesses = list(self._map(guess_marks, jobs, description="Placing anchors", total=len(marks)))
                anchors |= bind(marks, guesses, len(references[text_id]))
        return anchors

    @cached_property
    def _weights(self) -> Weights | None:
        """None if no recording has both audio and words, so that torch is never loaded."""
        if not self._pending.work.drop_nulls("audio_file")["text_id"].is_in(list(self._texts)).any():
            return None
        return Weights.read(corpus_weights(self._snapshot), self._options.device)

    def _spoken(self, recording: dict[str, str]) -> Spoken | None:
        root, audio_file, text_id = self._snapshot.root, recording["audio_file"], recording["text_id"]
        if audio_file is None or text_id not in self._texts:
            return None
        try:
            content = (root / audio_file).read_bytes() if self._options.scheduler else None
        except FileNotFoundError as error:
            raise UnreadableFileError(f"{root}: {audio_file} is missing. Run `afdb check`.") from error
        return Spoken(self._words(text_id), root, audio_file, content)

    def _pronounced(self, text_id: str) -> list[Word]:
        try:
            return pronounce(*self._texts[text_id])
        except AfdbError as error:
            raise AfdbError(f"Text {text_id}: {error}") from error


def _quality_table(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.sql(
        """SELECT recording_id, text_id, aligned, coverage, quality, glitches, extra_s, words, reason
        FROM alignment_quality ORDER BY text_id, recording_id"""
    )


def _notes(snapshot: Snapshot) -> Iterator[str]:
    """What needs the user's attention, each with what to do about it."""
    for query, note in (
        (
            "SELECT recording_id FROM recordings WHERE text_id IS NULL",
            "Not aligned, for want of a text_id: {}.",
        ),
        (
            f"SELECT recording_id FROM alignment_quality WHERE reason = '{ANOTHER_TEXT}'",
            "Left out as another text: {}. Correct the text_id or, if it is right, add anchors.",
        ),
        (
            f"SELECT recording_id FROM alignment_quality WHERE reason <> '{ANOTHER_TEXT}'",
            "Left out for having no speech: {}.",
        ),
        (
            "SELECT recording_id FROM alignment_quality WHERE glitches > 0",
            "Glitches remain in {}. `afdb plot --path` shows them, and anchors mend them.",
        ),
        (
            _WORTH_REBUILDING,
            "`afdb align --rebuild` is worth it for the text {}: today's recordings give a better reference. "
            "Stored runs keep the old one.",
        ),
    ):
        names = snapshot.sql(query).to_series().sort()
        if len(names):
            yield note.format(some(names))
