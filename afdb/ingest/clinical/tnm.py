"""The TNM classification as sheets spell it, and which of a patient's categories is the stage."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from afdb.ingest.sheets.cells import month_number

BASES = {"c": "clinical", "p": "pathological"}

_GROUP = r"(iv|i{1,3}) ?([abc]?)"
_ROMAN = re.compile(rf"(?:stage|stadium|stade)? ?[cp]?{_GROUP}")
_NAMED_GROUP = re.compile(rf"\b(?:stage|stadium|stade) ?{_GROUP}\b")
_EDITION = re.compile(r"(?:(?:tnm|ajcc|uicc)[ -]?([5-9])(?:th)?|\b([5-9])th)(?: ?(?:edition|ed\.?))?")
# The c of `T2cN0` and of `N0cM0` belongs to what follows.
_CATEGORY = re.compile(
    r"""(?P<timing>[yr]{0,2})(?P<basis>[cp]?)(?:
        (?P<t>t\ ?(?:is|x|[0-4](?:[ab]|\ [ab]\b|[cd](?![nm]))?(?:[-/](?:t?[1-4][ab]?|b))?))
        |(?P<n>n\ ?(?:x|\+|2c|[0-3](?:[ab]|c(?!m))?(?:[-/]n?[1-3][abc]?(?!\d))?))
        |(?P<m>m\ ?(?:x|[01][abc]?)))(?!\d)""",
    re.VERBOSE,
)
_REMARK = re.compile(
    r"[ ,;:.+/-]|[rglv][0-4x]|p16|hpv|e[nc]e|(pos|neg)\w*|left|right|links|rechts|li|re|l|r|scc|and|en|und"
)
_RECURRENCE = re.compile(r"\b(recur|r[eé][cz]id)\w*")
# `After surgery` is any pT, and `before induction` any cT.
_AFTER_TREATMENT = re.compile(
    r"""\b(after|post|na|nach|apr[eè]s)[ _-]?((the|de|der|la|le)\ )?
        ((c?rtx?|rctx?|ctx|nact?)\b|treat|th[eé]rap|trait|behand|chemo|chimio|radio[ct]|radiat|irrad|bestra
            |n[eé]o|indu[ck])\w*
        |\(y[cp]?\)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Category:
    """A `value` such as T4a or N0. `timing` is `y` after treatment and `r` for a recurrence."""

    value: str
    basis: str | None = None
    timing: str = ""

    @property
    def letter(self) -> str:
        return self.value[0].lower()

    @property
    def name(self) -> str:
        """The normal form, which keeps a prefix only if it is not about the tumour before treatment."""
        return self.timing + (self.basis or "")[:1] + self.value if self.timing else self.value

    @property
    def doubt(self) -> int:
        """0 if it gives the extent before treatment, and more the less it says of that."""
        if self.value[1] == "X":
            return 3
        # T0 is all that remains of any tumour after a biopsy or a good response.
        return 2 if self.timing else int(self.value == "T0")

    @property
    def advanced(self) -> bool | None:
        """Whether the tumour was T3 or T4 before treatment. TX, T2-3, pT0 and ypT1 leave it open."""
        if self.timing or (self.doubt and self.basis == "pathological"):
            return None
        sides = {digit >= "3" for digit in re.findall(r"\d", self.value.replace("is", "0"))}
        return sides.pop() if len(sides) == 1 else None


@dataclass(frozen=True)
class Reading:
    """A category and its cell. `precedence` is -1 in a column T or N, and 1 if stored without c or p."""

    category: Category
    cell: str
    place: str = ""
    precedence: int = 0


def stage_among(readings: Iterable[Reading]) -> Reading | None:
    """The reading of one letter that best gives the extent before treatment: p goes before c, if it does."""
    order = ["pathological", None, "clinical"]
    return min(
        readings,
        key=lambda each: (each.category.doubt, each.precedence, order.index(each.category.basis)),
        default=None,
    )


@lru_cache(maxsize=4096)
def read_tnm(cell: str, bare_letter: str = "") -> list[Category]:
    """The categories in a cell such as `cT2N0 / pT3N1 R0`; none if it leaves doubt.

    `bare_letter` is what a number on its own stands for.
    """
    # Pn is perineural invasion.
    text = _tidy(re.sub(r"(?<=\s)Pn[01xX]\b", "", cell))
    text = re.sub(r"\(y\) ?(?=[cp]?[tn])", "y", text)
    timing = timing_named_in(text)
    for remark in (_EDITION, _NAMED_GROUP, _RECURRENCE, _AFTER_TREATMENT):
        text = remark.sub("", text)
    doubtful = "?" in text
    text = re.sub(r"[(\[](?![yr]?[cp][tn][\dx])[^)\]]*[)\]]|[()\[\]]", " ", text).strip()
    # The letter O for a zero.
    text = re.sub(r"(t[\dx][ab]? ?n)o(?= ?m[o01x]\b|$)", r"\g<1>0", text)
    text = re.sub(r"(n[\dx][abc]? ?m)o\b", r"\g<1>0", text)
    if re.match(r"[\d+]|(x|is)\b", text):
        text = bare_letter + text
    found: list[Category] = []
    position, unknown_words = 0, False
    while position < len(text):
        if token := _CATEGORY.match(text, position):
            found.append(_category(token, found[-1] if found else None))
        elif token := re.compile(r"\w+|.").match(text, position):
            known = _REMARK.fullmatch(token[0]) is not None
            unknown_words |= not known
            doubtful |= not known and not found
        position = token.end() if token else len(text)
    # After T and N, anything else is a remark. After T alone, it may be `T2 or larger`.
    whole = {"t", "n"} <= {category.letter for category in found}
    if doubtful or (unknown_words and not whole):
        return []
    # In `cT4N2 / pT1N0 after CRT`, the remark is about the second.
    bases = {each.basis for each in found}
    is_meant = bases - {"clinical"} if timing == "y" and len(bases) > 1 else bases
    found = [
        replace(each, timing=each.timing or timing) if each.basis in is_meant else each for each in found
    ]
    # Two tumours, as in `T1+T3`.
    extents = {(each.basis, each.timing, each.value[:2]) for each in found if each.letter == "t"}
    return found if len(extents) == len({extent[:2] for extent in extents}) else []


@lru_cache(maxsize=4096)
def timing_named_in(text: str) -> str:
    """`r` for a remark such as `recurrence`, `y` for one such as `after CRT`, or else nothing."""
    text = text.lower()
    return "r" if _RECURRENCE.search(text) else "y" if _AFTER_TREATMENT.search(text) else ""


def _category(token: re.Match[str], previous: Category | None) -> Category:
    """N and M share the prefix of the T before them, unless they have another."""
    spelt = (token["t"] or token["n"] or token["m"]).replace(" ", "")
    value = spelt[0].upper() + re.sub(r"[-/][tn]?", "-", spelt[1:]).replace("x", "X")
    basis, timing = BASES.get(token["basis"]), token["timing"]
    if previous and not token["t"] and basis in (None, previous.basis):
        return Category(value, previous.basis, timing or previous.timing)
    return Category(value, basis, timing)


@lru_cache(maxsize=4096)
def read_overall_stage(cell: str) -> str | None:
    """A stage group from I to IVC. Stage III or IV says nothing of T: a small tumour with nodes has it."""
    text = _tidy(cell)
    parts = _ROMAN.fullmatch(re.sub(r" ?\(.*\)", "", text)) or _NAMED_GROUP.search(text)
    return (parts[1] + parts[2]).upper() if parts else None


@lru_cache(maxsize=4096)
def read_edition(cell: str) -> str | None:
    parts = _EDITION.search(_tidy(cell))
    return (parts[1] or parts[2]) if parts else None


@lru_cache(maxsize=4096)
def undo_excel_date(cell: str) -> str | None:
    """The range that Excel took for a date. 3 April and 4 March both come from `3-4`."""
    text = re.sub(r"[^\W\d]{3,}", lambda name: str(month_number(name[0]) or name[0]), cell)
    date = re.fullmatch(r"\d{4}-(\d\d)-(\d\d)(?: 00:00:00)?|(\d\d?)[-/.](\d\d?)[-/.]\d{4}", text)
    if not (parts := date or (text != cell and re.fullmatch(r"(\d\d?)\W+(\d\d?)", text))):
        return None
    low, high = sorted(int(number) for number in parts.groups() if number)
    return f"{low}-{high}" if 1 <= low < high <= 4 else None


def _tidy(cell: str) -> str:
    text = re.sub(r"[–—−]|\b(?:or|to|of|oder|ou)\b", "-", " ".join(cell.lower().split()))
    return re.sub(r" ?([-/]) ?", r"\1", re.sub(r"(?<=^\d)[.,]0+$", "", text))
