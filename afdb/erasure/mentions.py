"""A speaker's ids where they stand in other people's rows, such as `matched_to` or a remark.

`AH1` may be a speaker and a phone, and `C01` a control and a diagnosis. A cell is changed only where a
coincidence is unlikely; the rest is reported.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import polars as pl

from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.parquet import columns_of
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier, qualified

# Rows are joined on these, also with those of a later import, so they are never rewritten.
_KEYS = {"speaker_id", "recording_id", "text_id", "rater", "scale"}
_DIGESTS = {"audio_file", "audio_hash", "frames_hash", "estimator", "match_id"}
_IDS = "SELECT speaker_id FROM speakers UNION SELECT recording_id FROM recordings"

# Shapes of ids, by how seldom they are also something else.
ANY_ID = re.compile(r".+", re.DOTALL)
NAME = re.compile(r"(?=.*\D).{3,}|.{5,}", re.DOTALL)
_CODE = re.compile(r"(?=.*\d)((?=.*\D).{3,}|.{5,})", re.DOTALL)
_LONG_CODE = re.compile(r"(?=.*\d).{5,}", re.DOTALL)

# Controls are often C01, C02 and so on, and so are the ICD codes of this field.
_DIAGNOSIS = re.compile(r"\bC\d\d\b", re.IGNORECASE)
_ABOUT_PEOPLE = re.compile("match|pair|partner|control|speaker")


class Names:
    """Finds ids as whole words in any letter case, but not inside an id that stays."""

    def __init__(self, erased: Collection[str], staying: Collection[str]) -> None:
        # SQL doubles a quote.
        self.erased = {spelling for name in erased for spelling in (name, name.replace("'", "''"))}
        self._staying = set(self.among(pl.Series(list(staying), dtype=pl.String))) - self.erased
        longest_first = sorted(self.erased | self._staying, key=len, reverse=True)
        words = "|".join(map(re.escape, longest_first))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE)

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


@dataclass
class Mentions:
    """`changes` has each table's and column's new cells by the old. `doubtful` columns stay as they are."""

    changes: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)


def known_ids(snapshot: Snapshot) -> set[str]:
    return set(snapshot.sql(_IDS).to_series())


def find_mentions(snapshot: Snapshot, names: Names, marker: str) -> Mentions:
    """Look in every table but `runs`, once the speaker's own rows are gone."""
    mentions, ids = Mentions(), known_ids(snapshot) | names.erased
    for table, column, cells in _distinct_cells(snapshot):
        texts = cells.cast(pl.String)
        found = names.among(texts)
        from_sheet = "." not in table and column not in schema.table(table).types
        lists_ids = bool(found) and from_sheet and 2 * len(ids.intersection(texts)) > len(texts)
        if cells.dtype.is_integer():
            # Small numbers, such as session 1 and 2, are hardly ever ids.
            new = {text: marker for text in found if lists_ids and text in names.erased and len(text) > 2}
        else:
            new = {text: _new_cell(text, column, names, marker, lists_ids) for text in found}
        if changed := {old: text for old, text in new.items() if old != text}:
            mentions.changes.setdefault(table, {})[column] = changed
        if any(names.occur_in(text) for text in new if text not in changed):
            mentions.doubtful.append(f"{table}.{column}")
    return mentions


def redact_mentions(commit: Commit, mentions: Mentions) -> None:
    for table, changes in mentions.changes.items():
        batches = (_changed(batch, changes) for batch in commit.read(commit.manifest.tables.get(table, [])))
        if "." in table:
            commit.put_result(table, pl.concat(batches))
        else:
            commit.replace(table, batches)


def _new_cell(text: str, column: str, names: Names, marker: str, lists_ids: bool) -> str:
    if column in _KEYS:
        return text
    if _DIAGNOSIS.search(text) and not _ABOUT_PEOPLE.search(column):
        return names.redacted(text, marker, _LONG_CODE)
    if lists_ids:
        return names.redacted(text, marker, ANY_ID)
    is_prose = re.search(r"[^\W\d]{2,}\s|\s[^\W\d]{2,}\b", text)
    return names.redacted(text, marker, _CODE if is_prose else _LONG_CODE)


def _changed(rows: pl.DataFrame, changes: dict[str, dict[str, str]]) -> pl.DataFrame:
    # The marker is no number, so a column of numbers gets null.
    return rows.with_columns(
        rows[column].cast(pl.String).replace(cells).cast(rows[column].dtype, strict=False)
        for column, cells in changes.items()
    )


def _distinct_cells(snapshot: Snapshot) -> Iterator[tuple[str, str, pl.Series]]:
    """The values of each text column, and of each column of whole numbers that a sheet added."""
    for table, files in snapshot.manifest.tables.items():
        if not files or table == "runs":
            continue
        types = columns_of(snapshot.root / files[0].path)
        defined = types if "." in table else schema.table(table).types
        for column, dtype in types.items():
            wanted = dtype == pl.String or (dtype.is_integer() and column not in defined)
            # Ids of recordings are looked at once, in their own table.
            if wanted and column not in _DIGESTS and (column != "recording_id" or table == "recordings"):
                cells = snapshot.sql(f"SELECT DISTINCT {identifier(column)} FROM {qualified(table)}")
                yield table, column, cells.to_series().drop_nulls().alias(column)
