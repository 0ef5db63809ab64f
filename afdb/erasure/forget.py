"""Erasing a speaker from a corpus and from its history."""

from dataclasses import dataclass, field, replace

import polars as pl

from afdb.alignment.erase import drop_references, references_built_from
from afdb.erasure.mentions import Mentions, Names, find_mentions, known_ids, redact_mentions
from afdb.erasure.runs import erase_runs, runs_built_on
from afdb.erasure.traces import Traces, find_traces, holds_speaker
from afdb.errors import AfdbError, did_you_mean
from afdb.store import manifest as layout
from afdb.store import registry
from afdb.store.commit import Commit
from afdb.store.forgotten import REDACTED, Kind, is_forgotten, mark_forgotten, unmark_forgotten
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store

_OWN_ENTRIES = {
    *(layout.MANIFEST, layout.LOCK, layout.TABLES, layout.SNAPSHOTS),
    *(layout.STAGING, layout.AUDIO, layout.ESTIMATORS, *layout.LITTER),
}


@dataclass(frozen=True)
class Erasure:
    """What forgetting a speaker takes away, and what it leaves for the user to do."""

    speaker_id: str
    # An earlier call did the erasing, and this one at most finished it.
    repeated: bool = False
    recordings: list[str] = field(default_factory=list)
    # Those of `recordings` that stand under another speaker, but have this speaker's audio.
    copies: list[str] = field(default_factory=list)
    # Texts that nobody else read: they may be the speaker's own words.
    texts: list[str] = field(default_factory=list)
    # Texts whose reference went, and need `align`.
    references: list[str] = field(default_factory=list)
    # Runs whose results went, and need `rerun --current`.
    runs: list[int] = field(default_factory=list)
    # Imported classifiers: nothing says whom they learnt from.
    models: list[str] = field(default_factory=list)
    # Columns, as `table.column`, in which other people's rows named the speaker.
    redacted: list[str] = field(default_factory=list)
    # Columns where the id may be a coincidence, and files that are not afdb's. Both are left alone.
    doubtful: list[str] = field(default_factory=list)
    foreign_files: list[str] = field(default_factory=list)


def preview(store: Store, speaker_id: str, *, absent: bool = False) -> Erasure:
    """What `forget` would erase, without `redacted` and `doubtful`, which only the erasure finds."""

    def read(current: Snapshot) -> Erasure:
        if _already_forgotten(current, speaker_id, absent):
            return _repeated(current, speaker_id)
        return _planned(current, speaker_id, find_traces(speaker_id, current, _kept(store, current)))

    return store.read(lambda current: read(current.stored))


def forget(store: Store, speaker_id: str, *, absent: bool = False) -> Erasure:
    """One commit removes the speaker and sets `purging`. From then on, any writer finishes the job."""
    with store.commit() as commit:
        current = commit.base
        if _already_forgotten(current, speaker_id, absent):
            commit.manifest.purging = True  # An ingest that ran meanwhile may have staged their audio.
            return _repeated(current, speaker_id)
        kept = _kept(store, current)
        traces = find_traces(speaker_id, current, kept)
        erasure = _planned(current, speaker_id, traces)
        names = _names(current, speaker_id, traces)
        marker = _mark(commit, speaker_id, traces, names)
        drop_references(commit, erasure.recordings)
        for table in registry.tables():
            if "anybody" in table.made_from:
                commit.replace(table.name, [])
        commit.delete_everywhere("recording_id", erasure.recordings)
        commit.delete_everywhere("speaker_id", [speaker_id])
        mentions = _scrub(commit, erasure, names, marker)
        for snapshot in kept:
            if snapshot.number in traces.snapshots:
                commit.manifest.kept_snapshots.remove(snapshot.number)
            else:
                _scrub_kept(snapshot, erasure, names, marker)
        commit.manifest.purging = True
    redacted = [f"{table}.{column}" for table, columns in mentions.changes.items() for column in columns]
    return replace(erasure, redacted=redacted, doubtful=mentions.doubtful)


def readmit(store: Store, speaker_id: str) -> None:
    with store.commit() as commit:
        if not is_forgotten(commit.manifest, "speaker", speaker_id):
            raise AfdbError(f"{store.root}: no speaker {speaker_id} has been forgotten here")
        unmark_forgotten(commit.manifest, speaker_id)


def _already_forgotten(current: Snapshot, speaker_id: str, absent: bool) -> bool:
    if holds_speaker(current, speaker_id):
        return False
    if is_forgotten(current.manifest, "speaker", speaker_id):
        return True
    if not absent or not speaker_id.strip():
        nearest = did_you_mean(speaker_id, current.table("speakers")["speaker_id"])
        raise AfdbError(
            f"{current.root}: there is no speaker {speaker_id}.{nearest} "
            "--absent bars an id that the corpus does not hold, and drops what an interrupted ingest staged."
        )
    return False


def _kept(store: Store, current: Snapshot) -> list[Snapshot]:
    return [store.kept_snapshot(number).stored for number in current.manifest.kept_snapshots]


def _planned(current: Snapshot, speaker_id: str, traces: Traces) -> Erasure:
    recordings = sorted(traces.recordings["recording_id"])
    return Erasure(
        speaker_id,
        recordings=recordings,
        copies=sorted(traces.recordings.filter(pl.col("speaker_id") != speaker_id)["recording_id"]),
        texts=traces.text_ids,
        references=references_built_from(current, recordings),
        runs=runs_built_on(current, traces.snapshots),
        models=current.sql("SELECT file FROM imported_models ORDER BY 1")["file"].to_list(),
        foreign_files=sorted({entry.name for entry in current.root.iterdir()} - _OWN_ENTRIES),
    )


def _repeated(current: Snapshot, speaker_id: str) -> Erasure:
    """A killed `forget` never got to say which runs it erased."""
    erased = current.sql("SELECT run_id FROM runs WHERE snapshot IS NULL ORDER BY run_id")
    return Erasure(speaker_id, repeated=True, runs=erased.to_series().to_list())


def _names(current: Snapshot, speaker_id: str, traces: Traces) -> Names:
    """A recording's id that is also another speaker's, or a text's, is taken to mean that one."""
    others = current.sql("SELECT speaker_id FROM speakers UNION SELECT text_id FROM texts").to_series()
    recording_ids = set(traces.recording_ids) - (set(others) - set(traces.text_ids))
    return Names([speaker_id, *recording_ids], known_ids(current))


def _mark(commit: Commit, speaker_id: str, traces: Traces, names: Names) -> str:
    """Bar the speaker from later ingests, and return what stands in for their ids."""
    texts = commit.base.table("texts").filter(pl.col("text_id").is_in(traces.text_ids))
    # A passage that nobody else had read yet may come back. One that names the speaker may not.
    named = [
        text_id for text_id, text in texts["text_id", "text"].rows() if names.occur_in(f"{text_id} {text}")
    ]
    barred: dict[Kind, list[str]] = {
        "speaker": [speaker_id],
        "recording": traces.recording_ids,
        "audio": traces.audio_hashes,
        "text": named,
    }
    return f"{REDACTED}{mark_forgotten(commit.manifest, barred)}]"


def _scrub(commit: Commit, erasure: Erasure, names: Names, marker: str) -> Mentions:
    """Take out what outlasts the speaker's own rows: their texts, results and mentions."""
    unread = commit.pending().sql("SELECT text_id FROM texts ANTI JOIN recordings USING (text_id)")
    commit.delete("texts", unread.filter(pl.col("text_id").is_in(erasure.texts)))
    erase_runs(commit, erasure.runs, names, marker)
    mentions = find_mentions(commit.pending(), names, marker)
    redact_mentions(commit, mentions)
    return mentions


def _scrub_kept(snapshot: Snapshot, erasure: Erasure, names: Names, marker: str) -> None:
    """A state from before the speaker came stays for its runs, but a filter or remark in it may name them."""
    change = Commit(snapshot)
    change.save_migration()
    _scrub(change, erasure, names, marker)
    if change.manifest != snapshot.manifest:
        change.write_manifest(layout.snapshot_path(snapshot.root, snapshot.number))
