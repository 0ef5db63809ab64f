"""Who is in the cohort: a paper's Table 1, such as table 23 of the AF paper."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from afdb.cohort.names import column_named
from afdb.cohort.resolver import Resolver
from afdb.cohort.selection import matching_rows
from afdb.cohort.visits import visit_order
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot
from afdb.views.cells import as_given
from afdb.views.outcome_plots import ShownOutcome
from afdb.views.report.group_table import GroupTable, by_group
from afdb.views.wording import SEXES, capital, in_words

USUAL_COLUMNS = ("age", "sex", "location", "site", "advanced", "t_stage", "n_stage", "treatment")

_TITLES = {"age": "Age in years", "location": "Tumour location", "site": "Tumour site"}
_VALUES = {"sex": SEXES, "advanced": {"yes": "T3–4", "no": "below T3"}}
_UNKNOWN = "unknown"
_CONTROL = pl.col("role").eq_missing("control")
# A column of whole numbers with at most this many values, such as a grade, is counted and not averaged.
_MOST_GRADES = 6
_MOST_GROUPS = 12


@dataclass(frozen=True)
class TableOptions:
    """The options of the same names."""

    columns: Sequence[str] = ()
    by: str = "role"
    where: str | None = None


def characteristics(snapshot: Snapshot, options: TableOptions) -> GroupTable:
    """A column for each group, and a section for each of `columns`. A speaker counts once."""
    if not snapshot.row_count("speakers"):
        return GroupTable([], {})
    speakers = _Speakers(snapshot, options.where)
    by = column_named(speakers.rows, options.by, "--by")
    groups = _groups(speakers.first(speakers.rows[by], "--by"), speakers.first(speakers.rows["role"], "--by"))
    if len(groups) > _MOST_GROUPS:
        raise AfdbError(f"--by {by}: it has {len(groups)} values, and a table at most {_MOST_GROUPS} groups")
    masks = list(groups.values())
    sections = {"Speakers": [["all", *(f"{mask.sum():,}" for mask in masks)]]}
    recorded = speakers.rows.group_by("speaker_id", maintain_order=True).agg(pl.count("recording_id") > 0)
    if not recorded["recording_id"].all():
        shares = (_share(recorded["recording_id"].filter(mask)) for mask in masks)
        sections["Speakers"].append(["with a recording", *shares])
    for name in options.columns or [name for name in USUAL_COLUMNS if name != by]:
        title, values = speakers.titled(name)
        if options.columns or values.count():
            sections[title] = _rows(values, [values.filter(mask) for mask in masks])
    notes = [
        "Values are numbers of speakers (%), unless the row says otherwise.",
        *(["Age is each speaker's lowest."] if speakers.ages_differ and _TITLES["age"] in sections else []),
        *([f"The speakers are those with {options.where}."] if options.where else []),
        *([f"At {speakers.occasion}: {', '.join(speakers.varying)}."] if speakers.varying else []),
    ]
    return GroupTable(list(groups), sections, " ".join(notes))


def _groups(values: pl.Series, roles: pl.Series) -> dict[str, pl.Series]:
    """Spellings of one value are one group. Controls without a value are not among the unknown."""
    if values.dtype == pl.String:
        spellings = _spellings(values)
        values = pl.Series(values.name, [spellings.get(value) for value in values], pl.String)
    return by_group(values, roles.eq_missing("control"))


class _Speakers:
    """One value a speaker, from rows for their recordings and visits. `varying` names what had several."""

    def __init__(self, snapshot: Snapshot, where: str | None) -> None:
        rows = matching_rows(snapshot, where, unrecorded="visits")
        visits, self._order_known = visit_order(rows.filter(~_CONTROL))
        number = pl.col("visit").replace_strict(
            visits, range(len(visits)), default=None, return_dtype=pl.Int32
        )
        self.rows = rows.sort("speaker_id", number, "days_since_treatment", "visit", nulls_last=True)
        starts = self.rows.filter(~_CONTROL).drop_nulls("visit").unique("speaker_id", keep="first")["visit"]
        # The visit at which most patients start, and of several such the earliest.
        self._baseline = max(visits, key=Counter(starts).__getitem__, default=None)
        self.occasion = f"the patients' visit {self._baseline}" if visits else "each speaker's first visit"
        self.varying: list[str] = []
        self.ages_differ = rows.select((pl.col("age").n_unique().over("speaker_id") > 1).any()).item()
        self._snapshot = snapshot

    def titled(self, name: str) -> tuple[str, pl.Series]:
        """A column of `cohort` or an outcome: its title, and each speaker's value."""
        resolver = Resolver(self._snapshot, None)
        is_outcome = resolver.knows(name) or not name.isidentifier()
        if name.lower() in map(str.lower, self.rows.columns) or not is_outcome:
            column = column_named(self.rows, name, "--columns")
            return _TITLES.get(column, capital(in_words(column))), self.first(self.rows[column], "--columns")
        outcome = resolver.number(name, "--columns")
        title = ShownOutcome(outcome.name, outcome.label, outcome.unit).title(1000)
        return title, self.first(outcome.at_visits(self._snapshot, self.rows).alias(name), "--columns")

    def first(self, values: pl.Series, option: str) -> pl.Series:
        """A later visit never stands in for the first, since it would mix before and after treatment."""
        value, visit, days = pl.col("value"), pl.col("visit"), pl.col("days_since_treatment")
        rows = self.rows.select("speaker_id", "role", "visit", days, value=values)
        speakers = rows.group_by("speaker_id", maintain_order=True)
        occasions = pl.coalesce(visit, days.cast(pl.String)).n_unique()
        varies = speakers.agg(varies=(value.n_unique() > 1) & (occasions > 1))["varies"].any()
        is_first = visit == visit.first()
        if varies:
            is_first = pl.when(_CONTROL).then(is_first).otherwise(visit == pl.lit(self._baseline, pl.String))
        # Without a visit's name, the day tells.
        at_first = value.filter(pl.coalesce(is_first, days == days.min(), True)).drop_nulls().first()
        each = speakers.agg(value=value.min() if values.name == "age" else at_first)
        if varies and values.name != "age":
            if not self._order_known:
                raise AfdbError(
                    f"{option} {values.name}: it differs between visits, whose order is not known. "
                    "Choose one, as in --where \"visit = 'intake'\"."
                )
            self.varying.append(in_words(values.name))
        return each["value"].alias(values.name)


def _rows(values: pl.Series, groups: list[pl.Series]) -> list[list[str]]:
    """A group with no value at all, such as the controls for a tumour's site, gets empty cells."""
    if not values.count():
        return [[_UNKNOWN, *(_share(group.is_null()) for group in groups)]]
    if values.dtype.is_temporal():
        rows = [["range", *(f"{each.min()!s} to {each.max()!s}" if each.count() else "" for each in groups)]]
    elif values.dtype.is_numeric() and not _is_graded(values):
        everyone, *numbers = (each.drop_nulls().cast(pl.Float64).to_numpy() for each in (values, *groups))
        cells = [_measures(each, everyone) for each in numbers]
        rows = [list(row) for row in zip(("mean (SD)", "median (quartiles)", "range"), *cells, strict=True)]
    else:
        names = _level_names(values)
        groups = [pl.Series([names.get(value) for value in group], dtype=pl.String) for group in groups]
        rows = [
            [level, *(_share(group.eq_missing(level)) if group.count() else "" for group in groups)]
            for level in sorted(set(names.values()), key=_natural)
        ]
    if any(group.count() and group.has_nulls() for group in groups):
        rows.append([_UNKNOWN, *(_share(group.is_null()) if group.count() else "" for group in groups)])
    return rows


def _is_graded(values: pl.Series) -> bool:
    known = values.drop_nulls()
    is_small = known.is_in(pl.Series(range(_MOST_GRADES + 1)).cast(known.dtype).implode()).all()
    return values.name != "age" and is_small and known.n_unique() <= _MOST_GRADES


def _measures(values: np.ndarray, everyone: np.ndarray) -> list[str]:
    """All groups get the same decimals: those that give the SD of `everyone` two digits, and at least one."""
    decimals = max(1, 1 - int(np.floor(np.log10(everyone.std() or 1))))
    whole, to = (everyone == everyone.round()).all(), " to " if everyone.min() < 0 else "–"

    def text(*numbers: float, decimals: int = decimals) -> str:
        return to.join(f"{number:z.{decimals}f}".replace("-", "−") for number in numbers)

    ends = sorted({values.min(), values.max()}) if len(values) else []
    extremes = text(*ends, decimals=0 if whole else decimals)
    if len(values) < 2:
        return ["", "", extremes]
    low, median, high = np.percentile(values, [25, 50, 75])
    return [
        f"{text(values.mean())} ({text(values.std(ddof=1))})",
        f"{text(median)} ({text(low, high)})",
        extremes,
    ]


def _level_names(values: pl.Series) -> dict[object, str]:
    words = _VALUES.get(values.name, {})
    return {value: words.get(text, text) for value, text in _spellings(values).items()}


def _spellings(values: pl.Series) -> dict[object, str]:
    """Values that differ only in letter case or spaces are one level, under their commonest spelling."""
    spellings: dict[str, str] = {}
    names = {}
    for value, _ in Counter(values.drop_nulls()).most_common():
        text = " ".join(as_given(value).split())
        if text.casefold() != _UNKNOWN:
            names[value] = spellings.setdefault(text.casefold(), text)
    return names


def _natural(level: str) -> list[str]:
    """So that `N2` comes before `N10`."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", level.casefold())]


def _share(which: pl.Series) -> str:
    return f"{which.sum():,} ({which.sum() / len(which):.0%})"
