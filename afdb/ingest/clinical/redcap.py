"""REDCap exports, which give a speaker one row for each event or repeated form."""

import re
from dataclasses import replace

import polars as pl

from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import plain, recognise

_OCCASION = {
    "event": "redcapeventname eventname",
    "instrument": "redcaprepeatinstrument repeatinstrument",
    "instance": "redcaprepeatinstance repeatinstance",
}
_FORM_STATUS = re.compile(r"(.+ )?complete( \d+)?")
_STATUSES = ["0", "1", "2", "incomplete", "unverified", "complete"]


def without_redcap_layout(form: Form) -> Form:
    """Drop REDCap's own columns. One whose value differs between events becomes a column for each."""
    cells, speaker = form.sheet.cells, form.known["speaker_id"]
    occasion = recognise(cells.columns, _OCCASION)
    record = recognise(cells.columns, {"record": "recordid"}).get("record")
    if not occasion and not record:
        return form
    statuses = [
        header
        for header in form.others
        if _FORM_STATUS.fullmatch(plain(header)) and cells[header].str.to_lowercase().is_in(_STATUSES).all()
    ]
    form = replace(form, ignored=[*form.ignored, *statuses, *occasion.values()])
    if not occasion:
        return form
    if record:  # The study's own code is typed in one event only.
        cells = cells.with_columns(
            _column(speaker).fill_null(_column(speaker).drop_nulls().first().over(record))
        )
    when = cells.select(
        pl.concat_str(map(_column, occasion.values()), separator=" ", ignore_nulls=True)
    ).to_series()
    for header in form.others:
        if cells.select(_column(header).drop_nulls().n_unique().over(_column(speaker)).gt(1).any()).item():
            names = when.filter(cells[header].is_not_null()).unique(maintain_order=True)
            split = [cells[header].set(when != name, None).alias(f"{header} {name}") for name in names]
            cells = pl.DataFrame([*(column for column in cells if column.name != header), *split])
    return replace(form, sheet=replace(form.sheet, cells=cells))


def _column(header: str) -> pl.Expr:
    return pl.col(f"^{pl.escape_regex(header)}$")
