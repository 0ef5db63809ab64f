"""What must not be stored as it stands: columns that identify people, and codes for missing values."""

import re
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from afdb.errors import AfdbError
from afdb.ingest.sheets.cells import missing_codes, numbers, small_codes, without_unit
from afdb.ingest.sheets.forms import MEASURES, Form
from afdb.ingest.sheets.headers import names_an_id, without_remark
from afdb.ingest.sheets.identifying import identifies

_TOP_OF_A_SHORT_SCALE = 5


def screened(form: Form, ratings: Collection[str] = ()) -> Form:
    """Without the other columns that identify a person. A likely code for a missing value is an error.

    `ratings` are the headers of listeners' scales.
    """
    left_out = dict(form.left_out)
    for header in form.others:
        # Naming a column asks for it, but `birth_date` only says what the column is.
        asked = header in form.renamed and header != "birth_date"
        cells, description = form.sheet.cells[header], form.sheet.descriptions.get(header)
        if not asked and (
            kind := identifies(header, cells) or (description and identifies(description, cells))
        ):
            left_out[header] = kind
    form = replace(form, left_out=left_out)
    measures = [form.known[column] for column in (*MEASURES, "age", "recording_age") if column in form.known]
    doubts = [
        _advice(form, header, code)
        for header in dict.fromkeys([*form.others, *measures, *form.birth_headers])
        if header not in form.settled and not names_an_id(header)
        for code in _likely_codes(form, header, header in ratings)
    ]
    if doubts:
        raise AfdbError("\n  ".join(doubts))
    return form


def _likely_codes(form: Form, header: str, is_rating: bool) -> list[str]:
    cells, separator = without_unit(form.sheet.cells[header])[0], form.sheet.separator
    if header in (form.known.get("age"), form.known.get("recording_age")):
        return _age_codes(cells, separator)
    codes = missing_codes(cells, separator)
    if header == form.known.get("days_since_treatment"):  # Nine days before treatment is no code.
        return [code for code in codes if re.fullmatch("-?999.?", code)]
    if is_rating:
        return codes + small_codes(cells, separator, _TOP_OF_A_SHORT_SCALE)
    return codes + small_codes(cells, separator)


def _age_codes(cells: pl.Series, separator: str | None) -> list[str]:
    """0 among adults, and 99 where nobody else has reached 90. Other codes are out of an age's range."""
    coded = cells.is_in(["0", "99"])
    if not coded.any() or not (others := numbers(cells, separator).filter(~coded).drop_nulls().to_list()):
        return []
    suspect = {"0": min(others) >= 18, "99": max(others) < 90}
    return [code for code in cells.filter(coded).unique(maintain_order=True) if suspect[code]]


def _advice(form: Form, header: str, code: str) -> str:
    place = form.places.filter(without_unit(form.sheet.cells[header])[0] == code)[0]
    name = without_remark(header)
    # Elsewhere in the sheet, 99 may well be a weight and -1 a change.
    option = (
        f"--missing '{name}={code}'" if code.isdigit() or code == "-1" else f"--missing={code.split()[0]}"
    )
    return (
        f"{place}: {header} {code!r} looks like a code for a missing value. "
        f"If it is one, give {option}. If it is a real value, give --missing '{name}='."
    )
