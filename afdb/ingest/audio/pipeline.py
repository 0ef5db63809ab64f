"""`afdb ingest`: plan, stage what is new, then plan again and commit once."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from afdb.articulation.estimator import estimator_file
from afdb.errors import AfdbError
from afdb.formats.decoding import AudioError
from afdb.ingest.audio.planning import IngestPlan, IngestRequest
from afdb.ingest.audio.source_files import SourceFiles, stamp_of
from afdb.ingest.audio.sources import Sources, read_sources
from afdb.ingest.audio.staging import Outcome, StagingArea, check_audio
from afdb.ingest.sheets.forms import SheetSource
from afdb.ingest.sheets.options import SheetOptions
from afdb.ingest.tables.imports import import_sheets
from afdb.ingest.tables.recordings import is_export
from afdb.ingest.tables.speakers import listed_speakers
from afdb.progress import log
from afdb.recordings.estimator import corpus_weights
from afdb.recordings.tasks import MISMATCHES, mismatch_note
from afdb.store.commit import Commit
from afdb.store.files import sha256
from afdb.store.manifest import ESTIMATORS
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

_ATTEMPTS = 4


class OvertakenError(Exception):
    """Another command changed the corpus in a way that calls for more work."""


def ingest(
    store: Store,
    sources: Sequence[SheetSource],
    options: SheetOptions,
    *,
    speakers: SheetSource | None = None,
    visits: SheetSource | None = None,
    texts: SheetSource | None = None,
    text_id: str | None = None,
    visit: str | None = None,
    names: str | None = None,
    cut: str | None = None,
    channel: int | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    replace: bool = False,
    skip_bad: bool = False,
    dry_run: bool = False,
) -> pl.DataFrame:
    if channel is not None and not 1 <= channel < 2**15:
        raise AfdbError(f"There is no channel {channel}: channels are counted from 1")
    named = {"speakers": speakers, "visits": visits, "texts": texts}
    found = read_sources(sources, named, names, options, store.read(listed_speakers))
    if store.read(lambda snapshot: _is_own_export(snapshot, found)):
        return import_sheets(store, found.sheets, replace=replace, skip_bad=skip_bad, dry_run=dry_run)

    def attempt() -> pl.DataFrame:
        weights = store.read(lambda snapshot: _weights(snapshot, model))
        request = IngestRequest(found, sha256(weights), text_id, visit, channel, replace, skip_bad, cut)
        files = SourceFiles(store.root)
        plan = store.read(lambda snapshot: IngestPlan(snapshot, request, files, {}))
        if dry_run or plan.report.problems:
            if checked := check_audio(plan.parts):
                plan = store.read(lambda snapshot: IngestPlan(snapshot, request, files, checked))
            plan.report.stop_on_problems()
            if not dry_run:
                raise OvertakenError
        elif any(plan.changes):
            plan = _stage_and_commit(store, request, files, plan, weights, device, scheduler)
        if note := store.read(lambda snapshot: mismatch_note(snapshot.sql(MISMATCHES).rows())):
            plan.report.notes.append(note)
        return plan.report.finish()

    return retried(store, attempt)


def retried(store: Store, attempt: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Start again if another command takes staged files away, or changes what there is to do."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except (OvertakenError, FileNotFoundError):
            log.info("Files changed meanwhile; going on from what is staged")
    try:
        return attempt()
    except OvertakenError as error:
        raise AfdbError(
            f"{store.root}: other commands keep changing the corpus. Run this one again."
        ) from error


def attach_weights(commit: Commit, weights: Path, digest: str) -> None:
    name = f"{ESTIMATORS}/{digest}.safetensors"
    commit.add_file(weights, name)
    if sha256(commit.root / name) != digest:
        raise AfdbError(f"{weights} changed while it was in use, or {name} is damaged. Nothing was changed.")
    commit.manifest.attachments["estimator"] = name


def _is_own_export(snapshot: Snapshot, sources: Sources) -> bool:
    """Whether the one source is this corpus's table of recordings, whose audio it has."""
    if len(sources.recordings) > 1 or not is_export(form := sources.recordings[0].form):
        return False
    stored = snapshot.sql("SELECT recording_id FROM recordings").to_series()
    return form.text("recording_id").is_in(stored.implode()).any()


def _weights(snapshot: Snapshot, model: str | Path | None) -> Path:
    if model is None and "estimator" in snapshot.manifest.attachments:
        return corpus_weights(snapshot)
    return estimator_file(model or "default")


def _stage_and_commit(
    store: Store,
    request: IngestRequest,
    files: SourceFiles,
    plan: IngestPlan,
    weights: Path,
    device: str,
    scheduler: str | None,
) -> IngestPlan:
    stage, parts = StagingArea(store), plan.parts
    outcomes: dict[str, Outcome] = stage.fill(parts, weights, device, scheduler)
    for key, part in parts.items():
        if stamp_of(part.path) != files.stamps[part.path]:
            stage.clear([key])
            outcomes[key] = AudioError(
                Path(part.path), "it changed while it was read; is it still being copied?"
            )
    with store.commit() as commit:
        plan = IngestPlan(commit.base, request, files, outcomes)
        # What an erasure has ruled out meanwhile must not stay staged, even if this run fails.
        stage.clear(parts.keys() - plan.parts.keys())
        plan.report.stop_on_problems()
        if plan.parts.keys() - outcomes.keys():
            raise OvertakenError
        for changes in plan.changes:
            changes.apply(commit)
        if plan.to_score:
            attach_weights(commit, weights, request.estimator)
            for key in plan.parts:
                if not isinstance(facts := outcomes[key], AudioError):
                    commit.add_file(stage.audio(key), facts["audio_file"], link=True)
            stage.append_estimates(commit, plan.to_score)
        files.remember(plan.paths)
    with store.locked():
        stage.clear(parts)
    return plan
