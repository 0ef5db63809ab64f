"""Erasing a speaker from a corpus and from its history."""

from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from afdb.alignment.erase import drop_references, references_built_from
from afdb.erasure.mentions import Cell, Names, find_mentions, known_ids, redact_mentions
from afdb.erasure.runs import erase_runs, run_cells, runs_built_on, without_names
from afdb.erasure.traces import Traces, find_traces, holds_speaker
from afdb.errors import AfdbError, did_you_mean
from afdb.ingest.tables.trials import forget_wordings
from afdb.store import manifest as layout
from afdb.store import registry
from afdb.store.commit import Commit, rewriting
from afdb.store.forgotten import Kind, id_key, is_forgotten, mark_forgotten, next_marker, unmark_forgotten
from afdb.store.schema import id_table
from afdb.store.snapshot import Snapshot
from afdb.store.sql import literal, qualified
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
    # Each cell of somebody else's that names the speaker, now or in a state that a run keeps.
    cells: list[Cell] = field(default_factory=list)
    # Other people's remarks that may mean the speaker, such as `same as 104`. They stay.
    remarks: list[Cell] = field(default_factory=list)
    # Speakers whose id is another spelling of this one. They stay.
    namesakes: list[str] = field(default_factory=list)
    # Columns where the id may be a coincidence, and files that are not afdb's. Both are left alone.
    doubtful: list[str] = field(default_factory=list)
    foreign_files: list[str] = field(default_factory=list)

    @property
    def redacted(self) -> list[str]:
        """The columns, as `table.column`, in which other people's rows named the speaker."""
        return list(
            dict.fromkeys(f"{cell.table}.{cell.column}" for cell in self.cells if cell.table != "runs")
        )


class _Plan:
    """All that an erasure will do, worked out without writing: so the question tells the truth."""

    def __init__(self, store: Store, current: Snapshot, speaker_id: str) -> None:
        kept = [store.kept_snapshot(number).stored for number in current.manifest.kept_snapshots]
        self.traces = find_traces(speaker_id, current, kept)
        self.names = _names(current, speaker_id, self.traces)
        self.marker = next_marker(current.manifest)
        self.erasure = _losses(current, speaker_id, self.traces)
        # A state from before the speaker came stays for its runs, but a filter or remark in it may name them.
        self.history = [state for state in kept if state.number not in self.traces.snapshots]
        self._mentions = {}
        cells: dict[Cell, None] = {}
        for state in (current, *self.history):
            found = self._mentions[state.number] = find_mentions(
                state, self._staying(state), self.names, self.marker
            )
            cells |= dict.fromkeys(
                [*found.cells, *run_cells(state, self.erasure.runs, self.names, self.marker)]
            )
        now = self._mentions[current.number]
        self.erasure = replace(self.erasure, cells=list(cells), doubtful=now.doubtful, remarks=now.remarks)

    def scrub(self, commit: Commit) -> None:
        """Take out of a state what outlasts the speaker's own rows: their texts, results and mentions."""
        texts = self._unread_texts(commit.base)
        forget_wordings(commit, texts)
        commit.delete("texts", id_table("text_id", texts))
        erase_runs(commit, self.erasure.runs, partial(without_names, names=self.names, marker=self.marker))
        redact_mentions(commit, self._mentions[commit.base.number])

    def _unread_texts(self, state: Snapshot) -> list[str]:
        read = state.sql(
            f"SELECT text_id FROM recordings WHERE {_none_of('recording_id', self.erasure.recordings)}"
        )
        return sorted(set(self.erasure.texts) - set(read["text_id"]))

    def _staying(self, state: Snapshot) -> dict[str, str]:
        """For each table that could name the speaker, the SQL for the rows that are not erased anyway."""
        leaving = {"speaker_id": [self.erasure.speaker_id], "recording_id": self.erasure.recordings}
        results = [
            name for name in state.manifest.tables if registry.run_of(name) not in (None, *self.erasure.runs)
        ]
        staying = {name: f"FROM {qualified(name)}" for name in results}
        for table in registry.tables():
            if state.row_count(table.name) and table.name != "runs" and "anybody" not in table.made_from:
                own = {"text_id": self._unread_texts(state)} if table.name == "texts" else leaving
                conditions = [_none_of(column, ids) for column, ids in own.items() if column in table.columns]
                staying[table.name] = f"FROM {table.name} WHERE {' AND '.join(conditions) or 'true'}"
        return staying


def preview(store: Store, speaker_id: str, *, absent: bool = False) -> Erasure:
    """What `forget` would do."""

    def read(current: Snapshot) -> Erasure:
        if _already_forgotten(current, speaker_id, absent):
            return _repeated(current, speaker_id)
        return _Plan(store, current, speaker_id).erasure

    return store.read(lambda current: read(current.stored))


def forget(store: Store, speaker_id: str, *, absent: bool = False) -> Erasure:
    """One commit removes the speaker and sets `purging`. From then on, any writer finishes the job."""
    with store.commit() as commit:
        current = commit.base
        commit.manifest.purging = True  # Also when repeated: an ingest may have staged their audio meanwhile.
        if _already_forgotten(current, speaker_id, absent):
            return _repeated(current, speaker_id)
        plan = _Plan(store, current, speaker_id)
        _bar(commit, speaker_id, plan.traces, plan.names)
        drop_references(commit, plan.erasure.recordings)
        for table in registry.tables():
            if "anybody" in table.made_from:
                commit.replace(table.name, [])
        commit.delete_everywhere("recording_id", plan.erasure.recordings)
        commit.delete_everywhere("speaker_id", [speaker_id])
        plan.scrub(commit)
        for number in plan.traces.snapshots:
            commit.manifest.kept_snapshots.remove(number)
        for state in plan.history:
            with rewriting(state) as change:
                plan.scrub(change)
    return plan.erasure


def readmit(store: Store, speaker_id: str) -> None:
    with store.commit() as commit:
        if not is_forgotten(commit.manifest, "speaker", speaker_id):
            raise AfdbError(f"{store.root}: no speaker {speaker_id} has been forgotten here")
        unmark_forgotten(commit.manifest, speaker_id)


def _already_forgotten(current: Snapshot, speaker_id: str, absent: bool) -> bool:
    if holds_speaker(current, speaker_id):
        return False
    namesakes = _namesakes(current, speaker_id)
    if is_forgotten(current.manifest, "speaker", speaker_id, as_spelt=bool(namesakes)):
        return True
    if namesakes:
        raise AfdbError(f"{current.root}: there is no speaker {speaker_id}. Did you mean {namesakes[0]}?")
    if not absent or not speaker_id.strip():
        nearest = did_you_mean(speaker_id, current.table("speakers")["speaker_id"])
        raise AfdbError(
            f"{current.root}: there is no speaker {speaker_id}.{nearest} "
            "--absent bars an id that the corpus does not hold, and drops what an interrupted ingest staged."
        )
    return False


def _namesakes(current: Snapshot, speaker_id: str) -> list[str]:
    others = set(current.table("speakers")["speaker_id"]) - {speaker_id}
    return sorted(other for other in others if id_key(other) == id_key(speaker_id))


def _none_of(column: str, ids: list[str]) -> str:
    return f"coalesce({column} NOT IN ({', '.join(map(literal, ids)) or 'NULL'}), true)"


def _losses(current: Snapshot, speaker_id: str, traces: Traces) -> Erasure:
    recordings = sorted(traces.recordings["recording_id"])
    return Erasure(
        speaker_id,
        recordings=recordings,
        copies=sorted(traces.recordings.filter(pl.col("speaker_id") != speaker_id)["recording_id"]),
        texts=traces.text_ids,
        references=references_built_from(current, recordings),
        runs=runs_built_on(current, lambda run: run.snapshot in traces.snapshots),
        namesakes=_namesakes(current, speaker_id),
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


def _bar(commit: Commit, speaker_id: str, traces: Traces, names: Names) -> None:
    """Bar the speaker from later ingests."""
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
    mark_forgotten(commit.manifest, barred)
