"""Ratings sheets: a row a rating, or a column a scale."""

from collections.abc import Sequence
from dataclasses import replace as with_fields

import polars as pl

from afdb.errors import AfdbError, some
from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import numbers, without_missing
from afdb.ingest.sheets.forms import Form, Renames, SheetSource
from afdb.ingest.sheets.headers import RATING_COLUMNS, SPEAKER_COLUMNS, names_an_id, recognise, snake_case
from afdb.ingest.sheets.merging import Merge, merge, one_row_each, stacked
from afdb.ingest.sheets.references import of_known_recordings, recording_ids
from afdb.store import schema
from afdb.store.snapshot import Snapshot

_LARGEST = 1e9
_ONLY_RATER = "1"


def read_ratings(source: SheetSource, renames: Renames = None) -> Form:
    return Form.read(source, RATING_COLUMNS, renames)


def plan_ratings(
    snapshot: Snapshot,
    forms: Sequence[Form],
    report: Report,
    *,
    replace: bool,
    skip_bad: bool = False,
    recordings: pl.Series | None = None,
) -> Merge:
    """With `recordings`, which are being ingested, only their ratings are taken."""
    if not forms:
        return Merge("ratings")
    stored, found = snapshot.table("ratings"), Report()
    rows = stacked([rows for form in forms for rows in _rating_rows(form, stored.schema, found)], report)
    if recordings is None:
        rows = of_known_recordings(snapshot, "ratings", rows, found)
    else:
        rows = rows.filter(pl.col("recording_id").is_in(recordings.to_list()))
    rows = report.skip_or_refuse("ratings", rows, found, skip_bad).drop_nulls("value")
    rows = one_row_each(rows, schema.table("ratings").key, report)
    return merge("ratings", stored, rows, report, replace=replace)


def _rating_rows(form: Form, stored: pl.Schema, report: Report) -> list[pl.DataFrame]:
    keys = pl.DataFrame([form.places, recording_ids(form, report)]).with_columns(
        form.ids("rater", report) if "rater" in form.known else pl.lit(_ONLY_RATER).alias("rater")
    )
    if "scale" in form.known:
        form.require("value")
        values = form.numbers("value", report, -_LARGEST, _LARGEST)
        extras = form.extras(stored, schema.table("ratings").types, "rating", report)
        return [keys.hstack([form.ids("scale", report), values, *extras])]
    return [
        keys.with_columns(
            with_fields(form, known={"value": header}).numbers("value", report, -_LARGEST, _LARGEST),
            scale=pl.lit(snake_case(header)),
        )
        for header in _scales(form, report)
    ]


def _scales(form: Form, report: Report) -> list[str]:
    """Without a `scale` column, each column of numbers is a scale, but for ids."""
    headers = [*([form.known["value"]] if "value" in form.known else []), *form.others]
    scales = [
        header
        for header in headers
        if numbers(without_missing(form.sheet.cells[header]), form.sheet.separator).count()
        and not (names_an_id(header) or "speaker_id" in recognise([header], SPEAKER_COLUMNS))
    ]
    if not scales:
        raise AfdbError(
            f"{form.sheet.name}: no ratings. Give columns scale and value, or a column for each scale."
        )
    left_out = [header for header in headers if header not in scales]
    report.notes.append(
        f"{form.sheet.name}: the scales are {some(map(snake_case, scales), 12)}"
        + f"; not read: {some(left_out)}" * bool(left_out)
    )
    return scales
