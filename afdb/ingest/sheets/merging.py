"""Joining new rows with stored ones, so that nothing is lost or overwritten unasked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from afdb.errors import some
from afdb.formats.sheets.grids import as_text
from afdb.ingest.report import PLACE, Report
from afdb.ingest.sheets.cells import missing_codes, typed
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.forgotten import REDACTED

_OLD = "_old_"

# Columns that only describe another one, and are taken from the row that gave that one.
Followers = Mapping[str, str]


@dataclass(frozen=True)
class Merge:
    """Whole rows to add to a table, and whole rows that take the place of stored ones.

    `now_text` are the stored columns that the new rows turn into text. `removed` are keys of stored rows.
    """

    table: str
    added: pl.DataFrame = field(default_factory=pl.DataFrame)
    changed: pl.DataFrame = field(default_factory=pl.DataFrame)
    now_text: Sequence[str] = ()
    removed: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __bool__(self) -> bool:
        return bool(self.added.height or self.changed.height or self.removed.height)

    def onto(self, stored: pl.DataFrame) -> pl.DataFrame:
        """The table as it is once this is applied to its `stored` rows."""
        if not self:
            return stored
        kept = stored.join(self._outgoing, self._outgoing.columns, "anti", maintain_order="left")
        kept = kept.with_columns(as_text(kept[name]) for name in self.now_text)
        return pl.concat([kept, self.changed, self.added], how="diagonal_relaxed")

    def apply(self, commit: Commit) -> None:
        if self:
            if self.now_text:  # A plain cast would spell 61 as 61.0, unlike its sheet.
                stored = commit.pending().table(self.table)
                commit.replace(self.table, stored.with_columns(as_text(stored[n]) for n in self.now_text))
            commit.delete(self.table, self._outgoing)
            commit.append(self.table, pl.concat([self.changed, self.added]))

    @property
    def _outgoing(self) -> pl.DataFrame:
        return pl.concat([self.changed[list(schema.table(self.table).key)], self.removed], how="diagonal")


def stacked(frames: Sequence[pl.DataFrame], report: Report) -> pl.DataFrame:
    """Frames one under the other. A column whose types disagree becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            types.setdefault(name, set()).add(dtype)
    mixed = [name for name, each in types.items() if len(each) > 1 and not all(t.is_numeric() for t in each)]
    report.notes += [
        f"The column {name} holds values of several kinds, and is kept as text" for name in mixed
    ]
    frames = [frame.with_columns(as_text(frame[name]) for name in mixed if name in frame) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def one_row_each(
    rows: pl.DataFrame, key: Sequence[str], report: Report, followers: Followers | None = None
) -> pl.DataFrame:
    """Join the rows that share a key, each filling the other's gaps. They may not contradict each other."""
    rows = rows.drop_nulls(key)
    if not rows[list(key)].is_duplicated().any():
        return rows
    followers = followers or {}
    values = [name for name in rows.columns if name not in (*key, PLACE)]
    for name in [name for name in values if name not in followers]:
        filled = rows.drop_nulls(name).with_columns(
            _first=pl.col(name).first().over(key), _first_place=pl.col(PLACE).first().over(key)
        )
        for row in filled.filter(pl.col(name) != pl.col("_first")).iter_rows(named=True):
            cause = f"{name} {_shown(row[name])} here and {_shown(row['_first'])} in {row['_first_place']}"
            report.problem(row[PLACE], f"duplicate {_named(row, key)}, with conflicting values: {cause}")
    return rows.group_by(key, maintain_order=True).agg(
        pl.col(PLACE).first(), *(pl.col(name).drop_nulls().first() for name in values)
    )


def merge(
    table: str,
    stored: pl.DataFrame,
    rows: pl.DataFrame,
    report: Report,
    *,
    replace: bool = False,
    followers: Followers | None = None,
    verbatim: Collection[str] = (),
) -> Merge:
    """New keys are added and empty cells filled. Another value is a problem, unless `replace`.

    An empty cell never erases a value, but for the `verbatim` columns, which are taken as they come,
    and for a stored code such as -99, which `replace` clears.
    """
    key, followers = list(schema.table(table).key), followers or {}
    own = [name for name in rows.columns if name not in (*key, PLACE, *followers, *verbatim)]
    both = stacked([stored, rows], report)
    now_text = [name for name, dtype in stored.schema.items() if dtype != pl.String == both.schema[name]]
    stored, rows = both.head(stored.height).drop(PLACE), both.tail(rows.height)
    pairs = rows.join(
        stored.rename(lambda name: name if name in key else _OLD + name), key, maintain_order="left"
    )
    # An old sheet still names the speaker whom `forget` struck from a cell.
    pairs = pairs.with_columns(
        pl.when(~pl.col(_OLD + name).str.contains(REDACTED, literal=True).fill_null(False)).then(name)
        for name in own
        if pairs.schema[name] == pl.String
    )
    for name in [*own, *(name for name in followers if name in rows.columns and name not in verbatim)]:
        alone = pl.col(followers[name]).is_null() if name in followers else pl.lit(True)
        conflicts = pairs.filter(alone, pl.col(name) != pl.col(_OLD + name))
        if name in now_text:
            # The sheet's `yes` is the stored `true`, in a column that has gained a `former`.
            conflicts = conflicts.filter(as_text(typed(conflicts[name], None)[0]) != conflicts[_OLD + name])
        for row in conflicts.iter_rows(named=True):
            _report_conflict(row, key, name, report, replace)
    pairs = pairs.with_columns(
        _merged(
            name,
            followers,
            verbatim,
            _codes_to_clear(pairs, stored[name], report) if replace and name in own else [],
        )
        for name in stored.columns
        if name not in key
    )
    differs = {
        name: pl.col(name).ne_missing(pl.col(_OLD + name)) for name in stored.columns if name not in key
    }
    changed = pairs.filter(pl.any_horizontal(differs.values()))
    gaps = (name for name in own if changed.filter(differs[name], pl.col(_OLD + name).is_null()).height)
    if changed.height and (filled := list(gaps)):
        report.changes.append(f"Stored {table} get values that they lacked: {some(filled, 12)}")
    _note_lookalikes(both, rows[[*key, *own]], report)
    added = rows.join(stored, key, "anti", maintain_order="left")
    report.count(table, added=added.height, changed=changed.height, unchanged=pairs.height - changed.height)
    return Merge(table, added[stored.columns], changed[stored.columns], now_text)


def _report_conflict(row: dict[str, Any], key: list[str], name: str, report: Report, replace: bool) -> None:
    owner, old, new = _named(row, key), _shown(row[_OLD + name]), _shown(row[name])
    if replace:
        report.changes.append(f"{row[PLACE]}: {name} of {owner} changes from {old} to {new}")
    else:
        report.problem(
            row[PLACE], f"{owner} has {name} {old} in the corpus, not {new}. --replace overwrites it."
        )


def _note_lookalikes(everything: pl.DataFrame, new: pl.DataFrame, report: Report) -> None:
    """`Before` beside `before` would split a group in two, and `7` beside `007` a speaker."""
    for column in new.select(pl.col(pl.String).exclude("recording_id", "text")):
        spellings = (
            everything[column.name].drop_nulls().unique(maintain_order=True).alias("spelling").to_frame()
        )
        folded = (
            pl.col("spelling")
            .str.normalize("NFKC")
            .str.to_lowercase()
            .str.strip_chars_start("0")
            .str.strip_chars_end(".")
        )
        folded = folded.str.replace_all("_", " ")  # A scale that was a header has underscores.
        groups = spellings.group_by(folded.alias("folded"), maintain_order=True).all()["spelling"]
        alike = groups.filter(groups.list.len() > 1).to_list()
        given = set(column) if alike else set()
        if alike := [group for group in alike if not given.isdisjoint(group)][:5]:
            pairs = "; ".join(" and ".join(map(repr, group)) for group in alike)
            report.notes.append(f"These count as different values of {column.name}: {pairs}")


def holds_missing_code(column: pl.Series) -> pl.Series:
    """Which stored values are codes such as -99."""
    cells = as_text(column)
    return cells.is_in(missing_codes(cells, None)).fill_null(False)


def _codes_to_clear(pairs: pl.DataFrame, stored: pl.Series, report: Report) -> list[object]:
    """The codes for a missing value that are stored where the sheet now has none."""
    emptied = pairs.filter(pl.col(stored.name).is_null()).drop_nulls(_OLD + stored.name)
    if emptied.is_empty() or stored.name == "days_since_treatment":
        return []
    codes = stored.filter(holds_missing_code(stored)).unique().to_list()
    for place, old in emptied.select(PLACE, _OLD + stored.name).rows():
        if old in codes:
            report.changes.append(f"{place}: the stored {stored.name} of {_shown(old)} is cleared")
    return codes


def _merged(name: str, followers: Followers, verbatim: Collection[str], cleared: list[object]) -> pl.Expr:
    new, old = pl.col(name), pl.col(_OLD + name)
    leader = followers.get(name)
    if name in verbatim or leader in verbatim:
        return new
    if leader:
        given = pl.col(leader).is_not_null()
        moved = pl.col(leader).ne_missing(pl.col(_OLD + leader))
        with_leader = pl.when(moved).then(new).otherwise(pl.coalesce(old, new))
        return pl.when(given).then(with_leader).otherwise(pl.coalesce(new, old)).alias(name)
    return pl.coalesce(new, pl.when(~old.is_in(cleared)).then(old) if cleared else old)


def _named(row: dict[str, Any], key: Sequence[str]) -> str:
    return ", ".join(f"{name} {row[name]!r}" for name in key)


def _shown(value: object) -> str:
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else f"{value[:57]}...")
    return str(value).removesuffix(".0")
