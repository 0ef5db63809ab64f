"""`afdb align`: find what is pending, work without the lock, then commit if that still holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from afdb.alignment.erase import drop_texts
from afdb.alignment.pending import PendingWork, pending_work
from afdb.alignment.results import Results
from afdb.alignment.stages import Stages
from afdb.alignment.warping.assessment import ANOTHER_TEXT
from afdb.errors import AfdbError, some
from afdb.progress import log
from afdb.recordings.tasks import MISMATCHES, READING, mismatch_note
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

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
    if mismatches := store.read(lambda snapshot: mismatch_note(snapshot.stored.sql(MISMATCHES).rows())):
        log.warning("%s", mismatches)
    if quality.is_empty():
        raise AfdbError(
            "No reading has a text_id, so there is nothing to align. Give it in the recordings sheet, "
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
        stages = Stages(snapshot, pending, results, options.device, options.scheduler)
        for group in pending.groups():
            stages.align_group(group)
        with store.commit() as commit:
            if not _still_holds(pending, snapshot, commit.base, options):
                return False
            drop_texts(commit, pending.dropped, pending.outdated)
            results.write(commit)
    built = pending.work.filter("build")["text_id"].n_unique()
    log.info("Recordings aligned: %s. References built: %s.", f"{stages.aligned:,}", f"{built:,}")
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


def _quality_table(snapshot: Snapshot) -> pl.DataFrame:
    return snapshot.sql(
        """SELECT recording_id, text_id, aligned, coverage, quality, glitches, extra_s, words,
            coalesce(reason, CASE WHEN wrong_text THEN 'wrong text' END) AS reason
        FROM alignment_quality ORDER BY text_id, recording_id"""
    )


def _notes(snapshot: Snapshot) -> Iterator[str]:
    """What needs the user's attention, each with what to do about it."""
    for query, note in (
        (
            f"SELECT recording_id FROM cohort WHERE text_id IS NULL AND speech_task = '{READING}'",
            "Not aligned, for want of a text_id: {}.",
        ),
        (
            f"SELECT recording_id FROM alignment_quality WHERE reason = '{ANOTHER_TEXT}'",
            "Left out as another text: {}. Correct the text_id or task or, if both are right, add anchors.",
        ),
        (
            "SELECT DISTINCT text_id FROM alignment_quality WHERE wrong_text",
            "The recordings do not say the words of the text {}, so they get no words, phones or rates. "
            "Correct the text with `afdb import CORPUS texts`, or their text_id, and align again.",
        ),
        (
            f"SELECT recording_id FROM alignment_quality WHERE reason <> '{ANOTHER_TEXT}'",
            "Left out for having no speech: {}.",
        ),
        (
            "SELECT DISTINCT recording_id FROM set_aside WHERE source = 'model'",
            "Talk, noises or tones are set aside in {}. The view set_aside and the viewer show them.",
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
