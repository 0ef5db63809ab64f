"""One table for a statistics program: a row for each speaker and visit, and a column for each outcome."""

import re

import polars as pl

from afdb.cohort.outcome_table import outcome_values
from afdb.cohort.outcomes import KEYS, SHEETS, Outcome
from afdb.cohort.selection import matching_rows, refuse_unnamed_visits
from afdb.exchange.folder import ExportFolder
from afdb.exchange.tables import table_suffix, write_file
from afdb.recordings.tasks import READING
from afdb.store import schema
from afdb.store.snapshot import Snapshot

_DICTIONARY = ["column", "label", "unit", "description", "outcome", "task"]


def export_outcomes(snapshot: Snapshot, folder: ExportFolder, *, format: str, where: str | None) -> None:
    """`outcomes` and its `dictionary`. A visit's recordings of one task are averaged."""
    suffix = table_suffix(format)
    rows = matching_rows(snapshot, where, unrecorded="visits")
    refuse_unnamed_visits(rows)
    table, descriptions = _clinical_columns(snapshot, rows)
    entries: list[tuple[str | None, ...]] = [
        (name, name, None, descriptions[name], None, None) for name in table.columns
    ]
    for outcome, values in outcome_values(snapshot, rows.drop_nulls("recording_id"), rows.clear()):
        name = outcome.name if outcome.task == READING else f"{outcome.task}.{outcome.name}"
        column = _column_name(name, table.columns)
        means = values.group_by(KEYS["visit"]).agg(pl.mean("value").alias(column))
        table = table.join(means, KEYS["visit"], "left", nulls_equal=True, maintain_order="left")
        descriptions[column] = _title(outcome)
        entries.append((column, outcome.label, outcome.unit or None, outcome.description, name, outcome.task))
    write_file(folder, f"outcomes{suffix}", table, descriptions)
    dictionary = pl.DataFrame(entries, dict.fromkeys(_DICTIONARY, pl.String), orient="row")
    write_file(folder, f"dictionary{suffix}", dictionary.insert_column(1, _types(table)))


def _clinical_columns(snapshot: Snapshot, rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
    """The visits in time order, with what the sheets say of them and their speakers; and each description."""
    table = (
        rows.group_by(KEYS["visit"])
        .agg(pl.mean("days_since_treatment", "age"))
        .join(snapshot.table("visit_order"), "visit", "left")
        .sort("speaker_id", "visit_number", "visit")
    )
    descriptions = schema.table("visits").comments | schema.table("visit_order").comments
    for sheet in ("speakers", "tumours", "visits"):
        comments, columns = schema.table(sheet).comments, snapshot.table(sheet)
        columns = columns.drop(name for name in comments if name.endswith("_original"))
        columns = columns.drop({"age", "days_since_treatment"} & set(comments))
        before = set(table.columns)
        table = table.join(columns, KEYS[SHEETS[sheet]], "left", suffix=f"_{sheet}", maintain_order="left")
        for name in set(table.columns) - before:
            descriptions[name] = comments.get(name, f"From the study's own sheet of {sheet}")
    return table, descriptions


def _column_name(name: str, taken: list[str]) -> str:
    """A name that R, SPSS and Stata take as it is: `vowel_hnr_db`, `run_3_score`."""
    column = re.sub(r"^(?=\d)", "run_" if ":" in name else "x", re.sub(r"\W+", "_", name).strip("_"))
    while column.lower() in map(str.lower, taken):
        column += "_2"
    return column


def _title(outcome: Outcome) -> str:
    return outcome.label + (f" ({outcome.unit})" if outcome.unit else "") + f", task {outcome.task}"


def _types(table: pl.DataFrame) -> pl.Series:
    names = {pl.Boolean: "true or false", pl.Date: "date"}
    return pl.Series(
        "type",
        ["number" if dtype.is_numeric() else names.get(dtype.base_type(), "text") for dtype in table.dtypes],
    )
