"""The corpus's tables as files, with a data dictionary from the comments in `schema/`."""

from collections.abc import Iterator, Sequence

import polars as pl

from afdb.alignment.status import refuse_stale
from afdb.errors import AfdbError, did_you_mean
from afdb.exchange.folder import ExportFolder
from afdb.exchange.recordings import chosen_recordings
from afdb.formats.sheets.writing import SUFFIXES, write_table
from afdb.store import schema
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier

# Each view's description, and the tables that describe its columns.
_VIEWS = {
    "cohort": (
        "One row a recording, with its speaker's and tumour's data.",
        ("recordings", "speakers", "tumours"),
    ),
    "tiers": ("The segments that count: the user's tier wins over the model's.", ("segments",)),
}
_USUAL = (
    *("speakers", "tumours", "recordings", "texts", "ratings", "segments", "verdicts"),
    *("alignment_quality", "measures", "timing_measures", "phone_measures"),
)
_FROM_ALIGN = ("alignment", "reference", "segments", "tiers")
_BATCH_ROWS = 500_000


def export_tables(
    snapshot: Snapshot, folder: ExportFolder, *, names: Sequence[str], format: str, where: str | None
) -> None:
    suffix = "." + format.lower().removeprefix(".")
    if suffix not in SUFFIXES:
        raise AfdbError(f"--format {format}: choose from {', '.join(known[1:] for known in SUFFIXES)}")
    chosen = (
        chosen_recordings(snapshot, where).select("recording_id", "speaker_id", "text_id") if where else None
    )
    dictionary = []
    for name in table_names(snapshot, names, filtered=bool(where)):
        if name.startswith(_FROM_ALIGN):
            refuse_stale(snapshot)
        query = _query(name, filtered=bool(where))
        frames = {} if chosen is None else {"chosen": chosen}
        with snapshot.relation(query, None, **frames) as relation:
            columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
        about, descriptions = _described(snapshot, name, list(columns))
        with folder.file(name + suffix) as draft:
            try:
                write_table(_batches(snapshot, query, frames), draft, descriptions)
            except AfdbError as error:
                raise AfdbError(str(error).replace(str(draft), name + suffix)) from error
        dictionary += [
            (name, column, kind, descriptions.get(column), about) for column, kind in columns.items()
        ]
    headers = ["table", "column", "type", "description", "table_description"]
    with folder.file("dictionary" + suffix) as draft:
        write_table(pl.DataFrame(dictionary, dict.fromkeys(headers, pl.String), orient="row"), draft)


def _checked(snapshot: Snapshot, names: Sequence[str]) -> list[str]:
    """The tables that the user means. `deviation.speakers` is named for its run, as `run_3.speakers`."""
    known = [*schema.table_names(), *_VIEWS, *(name for name in snapshot.manifest.tables if "." in name)]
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


def table_names(snapshot: Snapshot, names: Sequence[str], *, filtered: bool) -> list[str]:
    """The named tables, or else the usual ones that have rows and, without a filter, the runs' results."""
    if names:
        return _checked(snapshot, names)
    usual = ["cohort", *(name for name in _USUAL if snapshot.row_count(name))]
    results = sorted(name for name in snapshot.manifest.tables if "." in name or name == "runs")
    return usual if filtered else usual + results


def _query(name: str, *, filtered: bool) -> str:
    source = ".".join(map(identifier, name.split(".")))
    if "." in name or name == "runs":
        if filtered:
            raise AfdbError(f"{name} is about every speaker in a run, so --where cannot narrow it")
        return f"FROM {source}"
    table = schema.table(_VIEWS[name][1][0] if name in _VIEWS else name)
    query = f"FROM {source}"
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
    if "." in name:
        run_id = int(name.partition(".")[0].removeprefix("run_"))
        analysis = snapshot.sql("SELECT analysis FROM runs WHERE run_id = ?", [run_id]).item()
        known = schema.table("recordings").comments | schema.table("speakers").comments
        ids: dict[str, str] = {
            column: known[column] for column in ("recording_id", "speaker_id", "role") if column in columns
        }
        return f"A result of run {run_id}; the manual's page on {analysis} describes it.", ids
    about, sources = _VIEWS[name] if name in _VIEWS else (schema.table(name).description, (name,))
    comments: dict[str, str] = {}
    for source in (*sources, "recordings"):
        comments = schema.table(source).comments | comments
    return about, {column: comments.get(column, "From the study's own sheet") for column in columns}
