"""The TNM classification as sheets spell it."""

import re

_ROMAN = re.compile(r"(?:stage|stadium)?[cp]?(iv|i{1,3})([abc]?)", re.IGNORECASE)
_T = r"(?P<t>is|x|[0-4](?:[-/]t?[1-4]|[a-d])?)"
_N = r"(?P<n>x|[0-3][a-c]?|\+)"
_M = r"(?P<m>x|[01][a-c]?)"
_PREFIX = r"[yr]{0,2}[cp]?"
_TNM = re.compile(rf"[yr]{{0,2}}(?P<basis>[cp]?)t{_T}(?:{_PREFIX}n{_N})?(?:{_PREFIX}m{_M})?")
_ALONE = {"n": re.compile(rf"(?:{_PREFIX}n)?{_N}"), "m": re.compile(rf"(?:{_PREFIX}m)?{_M}")}
_EDITION = re.compile(r"\(?(?:(?:tnm|ajcc|uicc)-?([5-9])(?:th)?|([5-9])th)(?:ed\.?|edition)?\)?")
_MONTHS = {"jan": 1, "feb": 2, "mar": 3, "mrt": 3, "mär": 3, "apr": 4}

BASES = {"c": "clinical", "p": "pathological"}


def read_tnm(cell: str, *, bare_number: bool) -> dict[str, str] | None:
    """`t`, and those of `basis`, `n`, `m` and `edition` that a cell such as `pT2 N1 M0` gives."""
    text = _compact(cell)
    found = {}
    if edition := _EDITION.search(text):
        found["edition"] = edition[1] or edition[2]
        text = text.replace(edition[0], "")
    if not (parts := _TNM.fullmatch(text) or (bare_number and _TNM.fullmatch(f"t{text}"))):
        return None
    if parts["basis"]:
        found["basis"] = BASES[parts["basis"]]
    return found | {letter: _category(letter, parts[letter]) for letter in "tnm" if parts[letter]}


def read_category(letter: str, cell: str) -> str | None:
    """An N or M category on its own."""
    parts = _ALONE[letter].fullmatch(_compact(cell))
    return _category(letter, parts[letter]) if parts else None


def read_overall_stage(cell: str) -> str | None:
    """A stage group from I to IVC. Stage III or IV says nothing of T: a small tumour with nodes has it."""
    parts = _ROMAN.fullmatch(_compact(cell))
    return (parts[1] + parts[2]).upper() if parts else None


def read_edition(cell: str) -> str | None:
    text = _compact(cell)
    parts = _EDITION.fullmatch(text) or _EDITION.fullmatch(f"tnm{text}")
    return (parts[1] or parts[2]) if parts else None


def undo_excel_date(cell: str) -> str | None:
    """The range that Excel took for a date. 3 April and 4 March both come from `3-4`."""
    text = cell.lower()
    for name, month in _MONTHS.items():
        text = re.sub(rf"{name}\w*", str(month), text)
    date = re.fullmatch(r"\d{4}-(\d\d)-(\d\d)(?: 00:00:00)?|(\d\d?)[-/.](\d\d?)[-/.]\d{4}", text)
    if not (parts := date or (text != cell.lower() and re.fullmatch(r"(\d\d?)\W+(\d\d?)", text))):
        return None
    low, high = sorted(int(number) for number in parts.groups() if number)
    return f"{low}-{high}" if 1 <= low < high <= 4 else None


def is_advanced(t_stage: str) -> bool | None:
    """Whether a normal form is T3 or T4. TX and T2-3 leave it open."""
    sides = {int(digit) >= 3 for digit in re.findall(r"\d", t_stage)} or (
        {False} if t_stage == "Tis" else set()
    )
    return sides.pop() if len(sides) == 1 else None


def _compact(cell: str) -> str:
    text = re.sub(r"[–—−]|\b(?:or|to|of)\b", "-", cell.lower())
    return re.sub(r"[\s;]|,(?!\d)|(?<=\d)[.,]0+$", "", text)


def _category(letter: str, value: str) -> str:
    return letter.upper() + re.sub(r"[-/]t?", "-", value).replace("x", "X")
