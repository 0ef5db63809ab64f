"""Whether a column's cells fit its header: `Group` need not be the role, `CT` can be chemotherapy."""

import re

import polars as pl

from afdb.errors import AfdbError
from afdb.ingest.clinical import tnm
from afdb.ingest.clinical.people import ROLES
from afdb.ingest.clinical.sites import names_a_place
from afdb.ingest.clinical.tumours import TRUTH_OR_DIGIT, letter_and_basis, read_stage_cell
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import STAGE_COLUMNS, plain, without_remark
from afdb.ingest.sheets.identifying import unfit_as_id

T_COLUMNS = frozenset(
    column for column in STAGE_COLUMNS if letter_and_basis(column)[0] == "t" and column != "overall_stage"
)
GROUP_HEADERS = frozenset({"group", "groep", "gruppe", "groupe", "study group"})

_CLASSES = re.compile(r"\bvs\b|versus|early|late|advanced|low|high|small|large|code|1-T?2\b", re.IGNORECASE)


def cells_fit(form: Form, column: str, header: str) -> bool:
    """Whether the cells under a header can be one of afdb's columns. Raises where only the user can tell."""
    cells, name = form.decoded(header).drop_nulls(), plain(without_remark(header))
    if cells.is_empty():
        return True
    if column == "speaker_id":
        return name == "speaker id" or not unfit_as_id(header, cells)
    if column == "role":
        return name in ("role", "rol") or _are_roles(name, cells.unique())
    if column == "age" and (header in form.sheet.legends or re.search(r"[<>≤≥]|\d\+|\d-\d+\W+\d+-", header)):
        raise _unusable_legend(form, header, "is no age in years")
    if column in ("location", "site"):
        return name not in ("location", "locatie", "site") or not _is_hospital(form, header, cells)
    if column == "advanced":
        return cells.str.to_lowercase().is_in(list(TRUTH_OR_DIGIT)).all()
    if column in STAGE_COLUMNS and column != "overall_stage":
        return _are_categories(form, column, header, cells.unique().to_list())
    return True


def _are_roles(name: str, cells: pl.Series) -> bool:
    read = [plain(cell) for cell in cells if plain(cell) in ROLES]
    if name not in GROUP_HEADERS:  # A `Status` of C may be complete, and one of healthy may be cured.
        return len(read) == len(cells) and any(re.match("pati|[ck]ontr|ctrl|case|hc", cell) for cell in read)
    # One misspelt role is an error, but A, B and C are no roles, and neither is C alone.
    return any(len(cell) > 1 for cell in read) or (len(read) == len(cells) and "p" in read)


def _is_hospital(form: Form, header: str, cells: pl.Series) -> bool:
    """A bare `Site` that names no part of the body, though it is filled often or for a control."""
    roles = form.text("role").filter(form.decoded(header).is_not_null()).drop_nulls()
    of_control = any(ROLES.get(plain(role)) == "control" for role in roles)
    addresses = cells.str.contains(r"\d").all()
    return not names_a_place(cells) and (len(cells) >= 5 or of_control or addresses)


def _are_categories(form: Form, column: str, header: str, cells: list[str]) -> bool:
    spelt, (letter, _) = without_remark(header), letter_and_basis(column)
    is_short = len(plain(spelt)) <= 2
    read = [cell for cell in cells if read_stage_cell(column, cell) or tnm.read_overall_stage(cell)]
    if header in form.sheet.legends and len(read) < len(cells):
        if is_short and spelt not in ("T", "cT", "pT"):
            return False
        raise _unusable_legend(form, header, f"gives no {letter.upper()} category")
    if any(letter in cell.lower() for cell in read):
        return True
    # What is left are bare numbers and ticks, which many a column has.
    digits = {cell[0] for cell in cells if re.match(r"\d(?!\d)", cell)}
    if letter == "t" and "0" in digits and digits <= {"0", "1"}:
        return False
    # Such as `T (1-2 vs 3-4)` over cells of 1 and 2.
    if letter == "t" and digits and digits <= {"1", "2"} and _CLASSES.search(header.removeprefix(spelt)):
        raise _unusable_legend(form, header, "does not say what its numbers stand for")
    # REDCap and Castor number the choices, so 5 may be T4b, and then 2 may be T1.
    beyond = {"t": "5", "n": "4"}.get(letter)
    if (
        (not is_short or spelt in ("T", "cT", "pT"))
        and read
        and beyond in cells
        and all(re.fullmatch(r"\d", cell) for cell in cells)
    ):
        raise AfdbError(
            f"{form.sheet.name}: {header!r} holds a {beyond}, so its numbers seem to be codes. Explain them, "
            f"as in --column '{header}={column} (1={letter.upper()}1, 2={letter.upper()}2)', "
            f"or give --missing '{header}={beyond}'."
        )
    if not is_short or spelt in ("cT", "pT", "cN", "pN", "cM", "pM"):
        return bool(read) or (not is_short and not digits)
    if len(read) + ("0" in cells and letter == "t") < 0.6 * len(cells) or not digits:
        return False
    if letter != "t" and T_COLUMNS.isdisjoint(form.known):
        return False
    if letter == "m":  # Or a tick for male.
        staged = any(name.endswith("_n") or name == "n_stage" for name in form.known)
        return staged and "0" in digits and {"f", "v", "w"}.isdisjoint(map(plain, form.sheet.cells.columns))
    if len(spelt) == 2 and not digits <= {"0", "1", "2" if letter == "t" else "1"}:
        raise AfdbError(
            f"{form.sheet.name}: is {header!r} the {column}? Its bare numbers do not show it. If so, give "
            f"--column '{header}={column}'; if not, give it another name, "
            f"as in --column '{header}=own_{plain(spelt)}'."
        )
    return len(spelt) == 1


def _unusable_legend(form: Form, header: str, cause: str) -> AfdbError:
    name = without_remark(form.shown(header))
    return AfdbError(
        f"{form.sheet.name}: the legend of {form.shown(header)!r} {cause}. Keep the column as your own with "
        f"--column '{name}={plain(name).replace(' ', '_')}_group', or drop it with --column '{name}='."
    )
