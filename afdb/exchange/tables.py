"""The corpus's tables as files, with a data dictionary from the comments in `schema/`."""

from collections.abc import Iterator, Sequence

import polars as pl

from afdb.errors import AfdbError, did_you_mean
from afdb.exchange.folder import ExportFolder
from afdb.exchange.recordings import chosen_recordings
from afdb.formats.sheets.writing import SUFFIXES, write_table
from afdb.progress import log
from afdb.store import registry, schema
from afdb.store.snapshot import STALE_RUN, Snapshot
from afdb.store.sql import identifier, qualified

_STATUSES = {"run_id": pl.Int32, "status": pl.String}
_BATCH_ROWS = 500_000


def export_tables(
    snapshot: Snapshot, folder: ExportFolder, *, names: Sequence[str], format: str, where: str | None
) -> None:
    suffix = table_suffix(format)
    chosen = (
        chosen_recordings(snapshot, where).select("recording_id", "speaker_id", "text_id") if where else None
    )
    names = _checked(snapshot, names) if names else _usual(snapshot, filtered=bool(where))
    if chosen is not None:
        snapshot = snapshot.about(chosen["recording_id"])
    snapshot.require_fresh(names)
    statuses = snapshot.run_statuses()
    dictionary = []
    for name in names:
        # The results' staleness has been reported above, once for each run.
        source = snapshot.stored if registry.run_of(name) else snapshot
        query = _query(name, filtered=bool(where))
        frames = {} if chosen is None else {"chosen": chosen}
        if name == "runs":
            frames["statuses"] = pl.DataFrame(list(statuses.items()), _STATUSES, orient="row")
        with source.relation(query, None, **frames) as relation:
            columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
        about, descriptions = _described(snapshot, name, list(columns))
        write_file(folder, name + suffix, _batches(source, query, frames), descriptions)
        dictionary += [
            (name, column, kind, descriptions.get(column), about) for column, kind in columns.items()
        ]
    headers = ["table", "column", "type", "description", "table_description"]
    rows = pl.DataFrame(dictionary, dict.fromkeys(headers, pl.String), orient="row")
    write_file(folder, "dictionary" + suffix, rows)


def table_suffix(format: str) -> str:
    suffix = "." + format.lower().removeprefix(".")
    if suffix not in SUFFIXES:
        raise AfdbError(f"--format {format}: choose from {', '.join(known[1:] for known in SUFFIXES)}")
    return suffix


def write_file(
    folder: ExportFolder,
    name: str,
    rows: pl.DataFrame | Iterator[pl.DataFrame],
    descriptions: dict[str, str] | None = None,
) -> None:
    with folder.file(name) as draft:
        try:
            write_table(rows, draft, descriptions)
        except AfdbError as error:
            raise AfdbError(str(error).replace(str(draft), name)) from error


def _checked(snapshot: Snapshot, names: Sequence[str]) -> list[str]:
    """The tables that the user means. `deviation.speakers` is named for its run, as `run_3.speakers`."""
    known = [*registry.entries(), *filter(registry.run_of, snapshot.manifest.tables)]
    checked = []
    for given in names:
        run, dot, table = given.strip().lower().rpartition(".")
        name = snapshot.manifest.aliases.get(run, run) + dot + table
        if name not in known:
            raise AfdbError(
                f"No table is named {given}.{did_you_mean(name, known)} There are: {', '.join(known)}"
            )
        checked.append(name)
    return list(dict.fromkeys(checked))


def _usual(snapshot: Snapshot, *, filtered: bool) -> list[str]:
    """The tables marked `@exported` that have rows and, without a filter, the runs with their results."""
    usual = [
        name
        for name, entry in registry.entries().items()
        if entry.exported
        and snapshot.row_count(registry.tables_behind(name)[0].name)
        and _is_ready(snapshot, entry)
    ]
    results = sorted(filter(registry.run_of, snapshot.manifest.tables))
    return usual if filtered or not snapshot.row_count("runs") else [*usual, "runs", *results]


def _is_ready(snapshot: Snapshot, entry: registry.Entry) -> bool:
    """A table that waits for `align` does not hold up the others, unless it was asked for."""
    try:
        snapshot.require_fresh([entry.name] if entry.made_by == "align" else [])
    except AfdbError as error:
        log.warning("Left out %s. %s", entry.name, error)
        return False
    return True


def _query(name: str, *, filtered: bool) -> str:
    query = f"FROM {qualified(name)}"
    if registry.run_of(name) or name == "runs":
        if filtered:
            raise AfdbError(f"{name} is about every speaker in a run, so --where cannot narrow it")
        return f"{query} JOIN statuses USING (run_id) ORDER BY run_id" if name == "runs" else query
    table = schema.table(registry.tables_behind(name)[0].name)
    if name == "frames":  # With the columns that `afdb import frames` needs.
        query = """SELECT recording_id, speaker_id, text_id, frames.* EXCLUDE (recording_id)
            FROM frames JOIN recordings USING (recording_id)"""
    if filtered:
        owner = next((key for key in ("recording_id", "speaker_id", "text_id") if key in table.types), None)
        if owner is None:
            raise AfdbError(f"{name} is about no recording, speaker or text, so --where cannot narrow it")
        query += f" WHERE {owner} IN (SELECT {owner} FROM chosen)"
    # Sorting every frame would take the memory of the whole table.
    order = ", ".join(map(identifier, table.key)) or "ALL"
    return f"{query} ORDER BY {order}" if schema.COUNTERS.isdisjoint(table.types) else query


def _batches(snapshot: Snapshot, query: str, frames: dict[str, pl.DataFrame]) -> Iterator[pl.DataFrame]:
    with snapshot.relation(query, None, **frames) as relation:
        reader = relation.to_arrow_reader(_BATCH_ROWS)
        yield pl.DataFrame(reader.schema.empty_table())
        yield from map(pl.DataFrame, reader)


def _described(snapshot: Snapshot, name: str, columns: list[str]) -> tuple[str, dict[str, str]]:
    """The table's description, and those of its columns that have one."""
    if run_id := registry.run_of(name):
        analysis = snapshot.sql("SELECT analysis FROM runs WHERE run_id = ?", [run_id]).item()
        known = schema.table("recordings").comments | schema.table("speakers").comments
        ids: dict[str, str] = {
            column: known[column] for column in ("recording_id", "speaker_id", "role") if column in columns
        }
        about = f"A result of run {run_id}; the manual's page on {analysis} describes it."
        return (
            f"{STALE_RUN.format(run_id)} {about}" if snapshot.run_statuses()[run_id] == "stale" else about
        ), ids
    about, sources = (
        registry.entries()[name].description,
        [table.name for table in registry.tables_behind(name)],
    )
    comments = (
        {"status": "current, stale (its inputs have changed since) or erased"} if name == "runs" else {}
    )
    for source in (*sources, "recordings"):
        comments = schema.table(source).comments | comments
    return about, {column: comments.get(column, "From the study's own sheet") for column in columns}
