"""A speaker's ids where they stand in other people's rows, such as `matched_to` or a remark.

`AH1` may be a speaker and a phone, `C01` a control and a diagnosis, and `104` a patient and a weight. A cell
is changed only where it must mean the speaker; the rest is reported.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from afdb.store import registry, schema
from afdb.store.commit import Commit
from afdb.store.forgotten import id_key
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier, qualified

# Rows are joined on these, also with those of a later import, so they are never rewritten.
_KEYS = {"speaker_id", "recording_id", "text_id", "visit", "rater", "scale"}
_DIGESTS = {"audio_file", "audio_hash", "frames_hash", "estimator", "match_id"}
_IDS = "SELECT speaker_id FROM speakers UNION SELECT recording_id FROM recordings"

# Shapes of ids, by how seldom they are also something else. Only the first two take in numbers.
ANY_ID = re.compile(r".+", re.DOTALL)
NAME = re.compile(r"(?=.*\D).{3,}|.{5,}", re.DOTALL)
_WORD = re.compile(r"(?=.*[^\W\d]).{3,}", re.DOTALL)
_CODE = re.compile(r"(?=.*\d)(?=.*[^\d.,]).{3,}", re.DOTALL)
_LONG_CODE = re.compile(r"(?=.*\d)(?=.*[^\d.,]).{5,}", re.DOTALL)

# Controls are often C01 and patients p16, and so are the ICD codes and the markers of this field.
_FINDING = re.compile(r"\b(C\d\d|p16|p53)\b", re.IGNORECASE)
_PERSON = "(speaker|patient|control|case|subject|participant|partner|spouse|twin|sibling|brother|sister)"
# The whole header must say so: `pain_control` and `matched_age` are measurements, and `pair` numbers pairs.
_ID_HEADER = re.compile(
    rf"((matched|paired)_(to|with|{_PERSON})(_{_PERSON})?(_id|_code)?|{_PERSON}_(id|code|of|for))(_\d)?"
)
_ABOUT_PEOPLE = re.compile(rf"(^|_)(match|matched|pair|paired|{_PERSON})(_|$)")
_NAMES_A_NUMBER = re.compile(
    rf"\b({_PERSON}( of)?|(matched|paired) (to|with)) #?(\d{{5,}})\b(?![.,]\d)", re.I
)
# A number with decimals or a unit is a measurement.
_MEASURED = re.compile(
    r"\b\d+[.,]\d+\b|\b\d+ ?(%|([kmc]?(g|m|l|gy|hz|s)|db|lbs?|min|y|(year|month|week|day)s?)\b)",
    re.IGNORECASE,
)


class Names:
    """Finds ids as whole words in any letter case, but not inside an id that stays."""

    def __init__(self, erased: Collection[str], staying: Collection[str]) -> None:
        # SQL doubles a quote.
        self.erased = {spelling for name in erased for spelling in (name, name.replace("'", "''"))}
        self.keys = set(map(id_key, erased))
        self._staying_ids = set(staying) - self.erased
        self._staying = set(self.among(pl.Series(list(staying), dtype=pl.String))) - self.erased
        longest_first = sorted(self.erased | self._staying, key=len, reverse=True)
        words = "|".join(map(re.escape, longest_first))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE)

    def is_spelling(self, text: str) -> bool:
        """Whether the whole text is one of the ids, perhaps as a spreadsheet respelt it."""
        return text not in self._staying_ids and id_key(text) in self.keys

    def among(self, texts: pl.Series) -> list[str]:
        """A quick first sieve: the texts that hold an id's letters."""
        lowered = sorted({name.lower() for name in self.erased})
        return texts.filter(texts.str.to_lowercase().str.contains_any(lowered)).to_list()

    def occur_in(self, text: str) -> bool:
        """Whether the text holds an id that is long enough to be noticed."""
        return self.redacted(text, "", NAME) != text

    def redacted(self, text: str, marker: str, wanted: re.Pattern[str]) -> str:
        """The text with the marker for each id that has the wanted shape."""

        def replacement(found: re.Match[str]) -> str:
            return marker if found[0] not in self._staying and wanted.fullmatch(found[0]) else found[0]

        return self._pattern.sub(replacement, text)


@dataclass(frozen=True)
class Cell:
    """A cell of somebody else's that an erasure changes, or points out. `row` tells whose it is."""

    table: str
    row: str
    column: str
    old: str
    new: str | None

    def __str__(self) -> str:
        new = "is emptied" if self.new is None else f"becomes {self.new!r}"
        new = "stays" if self.new == self.old else new
        return f"{self.table}.{self.column} of {self.row}: {self.old!r} {new}"


@dataclass
class Mentions:
    """`changes` has each table's and column's new cells by the old. `doubtful` columns stay as they are."""

    changes: dict[str, dict[str, dict[str, str | None]]] = field(default_factory=dict)
    cells: list[Cell] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    # Remarks that may mean the speaker, and stay.
    remarks: list[Cell] = field(default_factory=list)


def known_ids(snapshot: Snapshot) -> set[str]:
    return set(snapshot.sql(_IDS).to_series())


def lists_speakers(column: pl.Series, names: Names) -> bool:
    """Whether a column of numbers holds ids: by its header, or as most are ids too long for a score."""
    cells = column.drop_nulls().cast(pl.String).str.strip_suffix(".0")
    return bool(_ID_HEADER.fullmatch(column.name)) or 2 * sum(
        len(cell) > 2 and names.is_spelling(cell) for cell in cells
    ) > len(cells)


def find_mentions(snapshot: Snapshot, staying: Mapping[str, str], names: Names, marker: str) -> Mentions:
    """Look in some tables. `staying` has for each the SQL for the rows that outlast the erasure."""
    mentions, ids = Mentions(), set(map(id_key, known_ids(snapshot))) | names.keys
    for table, rows in staying.items():
        for column, is_text, from_sheet in _columns(snapshot, table):
            cell = f"{identifier(column)}::VARCHAR"
            counts = snapshot.sql(
                f"SELECT {cell}, count(*) FROM ({rows}) WHERE {cell} IS NOT NULL GROUP BY 1"
            )
            texts = counts.to_series()
            found = names.among(texts)
            lists_ids = from_sheet and 2 * sum(id_key(text) in ids for text in texts) > len(texts)
            changed: dict[str, str | None] = {}
            if from_sheet and _ID_HEADER.fullmatch(column):
                # The marker is no number, so a column of numbers gets null.
                changed = {text: marker if is_text else None for text in texts if names.is_spelling(text)}
            if is_text:
                # A column of grades repeats its few values. One of people does not.
                of_people = lists_ids and 2 * len(texts) > counts.to_series(1).sum()
                new = {text: _new_cell(text, column, names, marker, of_people) for text in found}
                changed = {old: text for old, text in new.items() if old != text} | changed
            if changed:
                mentions.changes.setdefault(table, {})[column] = changed
                mentions.cells += _cells(snapshot, table, rows, column, changed)
            left = [text for text in found if text not in changed]
            is_free_text = is_text and column not in _KEYS and not registry.run_of(table)
            remarks = {text: text for text in left if is_free_text and _may_name(text, names, from_sheet)}
            if remarks:
                mentions.remarks += _cells(snapshot, table, rows, column, remarks)
            if remarks or any(
                names.occur_in(text) or (lists_ids and len(text) > 2 and names.is_spelling(text))
                for text in left
            ):
                mentions.doubtful.append(f"{table}.{column}")
    return mentions


def redact_mentions(commit: Commit, mentions: Mentions) -> None:
    for table, changes in mentions.changes.items():
        batches = (_changed(batch, changes) for batch in commit.read(commit.manifest.tables.get(table, [])))
        if registry.run_of(table):
            commit.put_result(table, pl.concat(batches))
        else:
            commit.replace(table, batches)


def _columns(snapshot: Snapshot, table: str) -> Iterator[tuple[str, bool, bool]]:
    """The columns that could hold an id, each with whether it is text and whether a sheet added it."""
    types = snapshot.sql(f"FROM {qualified(table)} LIMIT 0").schema
    defined = types if registry.run_of(table) else registry.entries()[table].columns
    for column, dtype in types.items():
        wanted = dtype == pl.String or (dtype.is_numeric() and column not in defined)
        # Ids of recordings are looked at once, in their own table.
        if wanted and column not in _DIGESTS and (column != "recording_id" or table == "recordings"):
            yield column, dtype == pl.String, column not in defined


def _new_cell(text: str, column: str, names: Names, marker: str, of_people: bool) -> str:
    if column in _KEYS:
        return text
    if _ID_HEADER.fullmatch(column):
        return names.redacted(text, marker, ANY_ID)
    if _FINDING.search(text) and not _ABOUT_PEOPLE.search(column):
        return names.redacted(text, marker, _LONG_CODE)
    text = _NAMES_A_NUMBER.sub(lambda phrase: names.redacted(phrase[0], marker, ANY_ID), text)
    if of_people:
        text = names.redacted(text, marker, _WORD)
    is_prose = re.search(r"[^\W\d]{2,}\s|\s[^\W\d]{2,}\b", text)
    return names.redacted(text, marker, _CODE if is_prose or _ABOUT_PEOPLE.search(column) else _LONG_CODE)


def _may_name(text: str, names: Names, from_sheet: bool) -> bool:
    """Whether an id of any shape stands among words, as in `same as 104`, and is no measurement."""
    rest = _MEASURED.sub("", text)
    without = names.redacted(rest, "", ANY_ID)
    return without != rest and re.search(r"[^\W\d]|#" if from_sheet else r"[^\W\d]{2} ", without) is not None


def _cells(
    snapshot: Snapshot, table: str, rows: str, column: str, changed: Mapping[str, str | None]
) -> list[Cell]:
    cell, olds = f"{identifier(column)}::VARCHAR", schema.id_table("old", changed)
    found = snapshot.sql(f"SELECT *, {cell} FROM ({rows}) WHERE {cell} IN (FROM olds)", olds=olds)
    key = () if registry.run_of(table) else schema.table(table).key
    shown = key or [name for name in (*registry.OWNERS, "tier", "start_s") if name in found.columns]
    cells = []
    for row in found.sort(*shown, found.columns[-1]).iter_rows(named=True):
        old = row[found.columns[-1]]
        cells.append(
            Cell(table, ", ".join(str(row[name]) for name in shown) or "a row", column, old, changed[old])
        )
    return cells


def _changed(rows: pl.DataFrame, changes: Mapping[str, Mapping[str, str | None]]) -> pl.DataFrame:
    return rows.with_columns(
        rows[column].replace(
            pl.Series(list(cells)).cast(rows[column].dtype),
            pl.Series(list(cells.values()), dtype=rows[column].dtype),
        )
        for column, cells in changes.items()
    )
