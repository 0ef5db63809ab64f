"""The days since treatment and the ages that follow from dates, whichever sheet brought them.

They fill empty cells and follow when a date changes. What a sheet states itself stays.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from afdb.errors import some
from afdb.formats.sheets.grids import as_text
from afdb.ingest.clinical.people import MAX_AGE
from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import dates, short_year_advice
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import VISIT_COLUMNS, candidates
from afdb.ingest.sheets.merging import Merge
from afdb.ingest.tables.visits import KEY, note_unjoined, respelt
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.forgotten import forgotten_columns
from afdb.store.snapshot import Snapshot

Tables = dict[str, pl.DataFrame]

_TABLES = ("speakers", "visits", "recordings")
_DAYS = "days_since_treatment"
_AGE_AT_TREATMENT = "age_at_treatment"
_YEAR = 365.25
_AROUND = (
    "(date|datum|o[fn]|der?|du|la?|van|first|primary|start|begin|ei?nde?|speaker|visit|recording|[dmyj]+)*"
)
_TREATMENT_DATE = re.compile(
    f"{_AROUND}(treatment|surgery|surgical|operation|operatie|operations|op|ok|behandel(ing)?|behandlungs?|traitement"
    f"|chirurgie|intervention|resection|(chemo)?(radio)?therap(y|ie)|(chemo)?radiation|c?rt){_AROUND}"
)


def _years(days: pl.Expr) -> pl.Expr:
    """To a tenth of a year, so that an age and its date do not give the birth date away."""
    return ((days * 10 / _YEAR).floor() / 10).round(1)


def _days(start: str, end: str) -> pl.Expr:
    return (pl.col(end) - pl.col(start)).dt.total_days().cast(pl.Float64)


_AGE = pl.coalesce(
    _years(pl.col(_AGE_AT_TREATMENT) * _YEAR + pl.col(_DAYS) + 1e-6), _years(_days("born", "date"))
)

# Each column that may follow from others, in the order in which they build on each other.
_RULES = [
    ("visits", _DAYS, _days("treated", "date")),
    ("recordings", _DAYS, pl.coalesce(_days("treated", "date"), "visit_days")),
    ("speakers", _AGE_AT_TREATMENT, _years(_days("born", "treated"))),
    ("visits", "age", _AGE),
    ("recordings", "recording_age", pl.when(pl.col("visit_age").is_null()).then(_AGE)),
    ("speakers", "age", _years(pl.coalesce(_days("born", "treated"), _days("born", "date")))),
]


@dataclass(frozen=True)
class TimelineChanges:
    """Whole tables, as they are once the other changes are made and the dates applied."""

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.tables)

    def apply(self, commit: Commit) -> None:
        for name, rows in self.tables.items():
            commit.replace(name, rows)


def birth_dates(forms: Iterable[Form], report: Report) -> pl.DataFrame:
    """`speaker_id` and `born`. No message quotes a birth date."""
    found = [pl.DataFrame(schema={"speaker_id": pl.String, "born": pl.Date})]
    for form in forms:
        for header in form.birth_headers:
            cells = form.decoded(header)
            born, ambiguous = dates(cells, form.day_first(header))
            if ambiguous or born.count() < cells.count():
                rows = form.sheet.row_numbers.filter(born.is_null() & cells.is_not_null())
                cause = (
                    f"may have the day or month first. Give --column '{header}=birth_date (dmy)' or '(mdy)'"
                    if ambiguous
                    else "is not a date such as 1957-04-23" + short_year_advice(cells, header, "birth_date")
                )
                report.notes.append(f"{form.sheet.name}, row {some(rows)}: no age, since {header!r} {cause}")
            found.append(pl.DataFrame([form.text("speaker_id"), born.alias("born")]))
    return pl.concat(found).drop_nulls().unique("speaker_id", keep="first", maintain_order=True)


def plan_timeline(
    snapshot: Snapshot, merges: Sequence[Merge], births: pl.DataFrame, report: Report, *, replace: bool
) -> TimelineChanges:
    """What follows from the dates once the `merges` are made. Apply it after them."""
    if not (merges := [each for each in merges if each and each.table in _TABLES]) and births.is_empty():
        return TimelineChanges()
    before = {name: snapshot.table(name) for name in _TABLES}
    merged = before | {each.table: each.onto(before[each.table]) for each in merges}
    after = merged | {"visits": respelt(merged["visits"], merged["recordings"])}
    known_before, found = Report(), Report()
    old, new = _Dates(before, births.clear(), known_before), _Dates(after, births, found)
    # An old doubt about dates must not stop a command that has nothing to do with it.
    for problem in found.problems:
        if problem in known_before.problems:
            report.notes.append(": ".join(problem))
        else:
            report.problem(*problem)
    after["speakers"] = _with_shifted_age(after["speakers"], old, new)
    erased = forgotten_columns(snapshot.manifest)
    for table, column, rule in [each for each in _RULES if each[1] not in erased]:
        key = list(schema.table(table).key)
        earlier = old.facts(before, table).select(*key, _old=rule)
        earlier = respelt(earlier, after["visits"]) if table == "visits" else earlier
        rows = new.facts(after, table).join(earlier, key, "left", maintain_order="left")
        stated, derived = rows[column], rows.select(rule).to_series()
        # Excel takes a birth date of `23-04-29` for 2029.
        if column != _DAYS and (impossible := ~derived.is_between(0, MAX_AGE).fill_null(True)).any():
            ids = some(rows["speaker_id"].filter(impossible).unique(maintain_order=True))
            report.notes.append(
                f"No {table}.{column} for {ids}: check the year of birth and of the other dates"
            )
            derived = derived.set(impossible, None)
        follows = stated.is_null() | (stated == rows["_old"]).fill_null(False)
        at_odds = ~follows & ((stated - derived).abs() > 1).fill_null(False)
        # Only a birth date that is given again can mend the ages that an earlier one gave.
        if replace and column != _DAYS and table != "speakers":
            follows |= at_odds & rows["born"].is_not_null()
        if not (values := derived.zip_with(follows, stated).alias(column)).equals(stated):
            after[table] = after[table].with_columns(values)
            changed = rows.filter(values.ne_missing(stated))["speaker_id"].unique(maintain_order=True)
            report.changes.append(f"{table}.{column} is worked out for {some(changed)}")
        odd = rows.filter(at_odds & ~follows)["speaker_id"].unique(maintain_order=True)
        if len(odd) and column != "age":
            report.notes.append(
                f"{table}.{column} stays as it was given, but the dates say otherwise for {some(odd)}"
            )
    note_unjoined(after["recordings"], after["visits"], report)
    _note_gaps(after, new, report)
    return TimelineChanges({name: rows for name, rows in after.items() if not rows.equals(merged[name])})


class _Dates:
    """The dates in one state of the three tables."""

    def __init__(self, tables: Tables, births: pl.DataFrame, report: Report) -> None:
        recordings, self.births = tables["recordings"], births
        names = {name.removeprefix("recording_"): name for name in recordings.columns}
        dated = [names[name] for group in candidates(names, "visit_date", VISIT_COLUMNS) for name in group]
        self.is_needed = bool(dated or tables["visits"]["visit_date"].count() or births.height)
        # Dates that nothing needs may be as doubtful as they like.
        self.treated = _treatment_dates(tables, report if self.is_needed else Report())
        recorded = (
            _as_dates(recordings[dated[0]], report if self.treated.height else Report()) if dated else None
        )
        self.of_rows = {"visits": tables["visits"]["visit_date"], "recordings": recorded}

    def facts(self, tables: Tables, table: str) -> pl.DataFrame:
        """The columns that `_RULES` read and write, for each row of a table."""
        speakers = tables["speakers"]
        at_treatment = speakers.get_column(_AGE_AT_TREATMENT, default=None)
        ages = speakers.select(
            "speaker_id", pl.lit(at_treatment).cast(pl.Float64, strict=False).alias(_AGE_AT_TREATMENT)
        )
        rows = self._dated(tables, table)
        if table == "recordings":
            visits = tables["visits"].select(*KEY, visit_days=_DAYS, visit_age="age")
            rows = rows.join(visits, KEY, "left", maintain_order="left")
        for other in (ages, self.treated, self.births):
            rows = rows.join(other, "speaker_id", "left", maintain_order="left")
        return rows

    def _dated(self, tables: Tables, table: str) -> pl.DataFrame:
        """afdb's columns of a table, and `date`. A speaker's is that of their first visit."""
        rows = tables[table].select(schema.table(table).types.names())
        if table != "speakers":
            return rows.with_columns(date=pl.lit(self.of_rows[table]).cast(pl.Date))
        dated = pl.concat(self._dated(tables, name)[["speaker_id", "date"]] for name in self.of_rows)
        return rows.join(dated.group_by("speaker_id").min(), "speaker_id", "left", maintain_order="left")


def _treatment_dates(tables: Tables, report: Report) -> pl.DataFrame:
    """`speaker_id` and `treated`, from the column `treatment_date` or those named like `surgery_date`."""
    columns = [
        (rows["speaker_id"], column)
        for rows in tables.values()
        for column in rows
        if _TREATMENT_DATE.fullmatch(column.name.replace("_", ""))
        and (column.dtype == pl.Date or as_text(column).str.contains(r"^\d{5}$|\d\W\w+\W\d").any())
    ]
    chosen = [each for each in columns if each[1].name.endswith("treatment_date")] or columns
    found = pl.DataFrame(schema={"speaker_id": pl.String, "treated": pl.Date, "column": pl.String})
    for ids, column in chosen:
        treated = pl.DataFrame([ids, _as_dates(column, report).alias("treated")]).drop_nulls()
        found = found.vstack(treated.with_columns(column=pl.lit(column.name)))
    found = found.unique(["speaker_id", "treated"], keep="first", maintain_order=True)
    if (twice := found.filter(pl.col("speaker_id").is_duplicated())).height:
        names = twice["column"].unique(maintain_order=True)
        report.problem(
            " and ".join(names),
            "a speaker has two dates of treatment. Say which one days_since_treatment counts from, by "
            f"giving its sheet with --column '{names[0].replace('_', ' ')}=treatment_date'.",
        )
    return found.clear().drop("column") if twice.height else found.drop("column")


def _as_dates(column: pl.Series, report: Report) -> pl.Series:
    """An own column, which is text if it has a cell such as `not operated`."""
    if column.dtype == pl.Date:
        return column
    days, ambiguous = dates(cells := as_text(column))
    if ambiguous:
        report.problem(
            column.name,
            f"{ambiguous!r} may have the day or the month first. Give its sheet with --replace and "
            f"--column '{column.name.replace('_', ' ')}={column.name} (dmy)' or '(mdy)'.",
        )
    elif len(unread := cells.filter(days.is_null() & cells.str.contains(r"\d"))):
        advice = short_year_advice(unread, column.name.replace("_", " "), column.name)
        report.problem(column.name, f"{unread[0]!r} is not a date such as 2024-01-31{advice}")
    return days


def _with_shifted_age(speakers: pl.DataFrame, old: _Dates, new: _Dates) -> pl.DataFrame:
    """The age at treatment moves with a corrected date of treatment."""
    moved = old.treated.join(new.treated, "speaker_id").select(
        "speaker_id", days=_days("treated", "treated_right")
    )
    if speakers.schema.get(_AGE_AT_TREATMENT) != pl.Float64 or not (moved["days"] != 0).any():
        return speakers
    days = speakers[["speaker_id"]].join(moved, "speaker_id", "left", maintain_order="left")["days"]
    return speakers.with_columns(
        pl.when(days != 0)
        .then((pl.col(_AGE_AT_TREATMENT) + days / _YEAR).round(1))
        .otherwise(_AGE_AT_TREATMENT)
        .alias(_AGE_AT_TREATMENT)
    )


def _note_gaps(tables: Tables, found: _Dates, report: Report) -> None:
    speakers = found.facts(tables, "speakers")
    if len(ageless := speakers.filter(pl.col("born").is_not_null(), pl.col("age").is_null())["speaker_id"]):
        report.notes.append(
            f"The birth dates of {some(ageless)} are dropped, and gave no age: there is no date to count to. "
            "Give their dated visits in the same `afdb ingest`, or import this sheet again after the visits."
        )
    undated = found.facts(tables, "visits").filter(pl.col("date").is_not_null(), pl.col(_DAYS).is_null())
    if len(ids := speakers.filter(role="patient").join(undated, "speaker_id", "semi")["speaker_id"]):
        report.notes.append(
            f"No days_since_treatment for {some(ids)}: they need a date of treatment, such as `Surgery date`."
        )
