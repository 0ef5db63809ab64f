"""The order of the visits."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from afdb.cohort.names import spelt_as
from afdb.errors import AfdbError
from afdb.store.snapshot import Snapshot

_EVENT = r"([ _-]?(op|op[eé]rat\w+|treatment|therapy|surgery|rt|traitement|behandeling))?"
_BASELINE = re.compile(rf"(pr[eéä]|before|baseline|voor|vor|avant){_EVENT}|[tvjm]0", re.IGNORECASE)
_ARM = re.compile(r"_arm_\d+$")  # REDCap's events end so.
_NUMBERED = re.compile(r"([^\d-]*|\w+-)(\d+(?:\.\d+)?)(\D*)")
_UNIT_DAYS = {
    r"d|days?|dag(en)?|tage?|jours?": 1,
    r"w|wks?|weeks?|weken|wochen?|semaines?": 7,
    r"m|mos?|mnd|months?|maand(en)?|monate?|mois": 30.4375,
    r"y|yrs?|years?|jaar|jr|jahre?|ans?": 365.25,
}
# A word by which `2 weeks pre` lies before `1 week pre`.
_COUNTS_BACK = re.compile(r"pr[eéä]|before|prior|voor|vor|avant", re.IGNORECASE)


class VisitOrder(NamedTuple):
    """Where neither days nor names tell the order, `known` is false and `visits` are alphabetical."""

    visits: list[str]
    known: bool


def visit_order(recordings: pl.DataFrame) -> VisitOrder:
    """The named visits by their median `days_since_treatment`, or else by names that leave no doubt."""
    days = (
        recordings.drop_nulls("visit")
        .group_by("visit")
        .agg(days=pl.median("days_since_treatment"))
        .sort("days", "visit")
    )
    visits = days["visit"].to_list()
    if len(visits) < 2 or days["days"].drop_nulls().n_unique() == len(visits):
        return VisitOrder(visits, known=True)
    by_name = _by_name(visits)
    return VisitOrder(by_name or sorted(visits), known=by_name is not None)


def visit_numbers(snapshot: Snapshot) -> pl.DataFrame:
    """The rows of the table `visit_order`."""
    visits, known = visit_order(
        snapshot.sql(
            """SELECT visit, days_since_treatment FROM (
                SELECT speaker_id, visit, days_since_treatment FROM recordings
                UNION ALL SELECT speaker_id, visit, days_since_treatment FROM visits
            ) ANTI JOIN (SELECT speaker_id FROM speakers WHERE role = 'control') USING (speaker_id)"""
        )
    )
    rows = pl.DataFrame({"visit": visits}, {"visit": pl.String})
    return rows.with_columns(visit_number=pl.when(known).then(pl.int_range(pl.len()) + 1))


def chosen_visits(recordings: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    """The visits that `--visits` names, or else all in their order. An order in doubt is an error."""
    visits, known = visit_order(recordings)
    if wanted:
        chosen = [spelt_as(name, visits, "--visits") for name in wanted]
        if len(set(chosen)) != len(chosen) or len(chosen) < 2:
            raise AfdbError("--visits needs two or more different visits, the baseline first")
        return chosen
    if not known:
        raise AfdbError(
            f"In which order were the visits {', '.join(visits)}? Give --visits, the baseline first."
        )
    return visits


def _by_name(visits: list[str]) -> list[str] | None:
    first = [visit for visit in visits if _BASELINE.fullmatch(_ARM.sub("", visit))]
    later = [visit for visit in visits if visit not in first]
    if len(first) > 1 or any(_COUNTS_BACK.search(visit) for visit in later):
        return None
    if len(later) == 1:
        return first + later
    times = {visit: time for visit in later if (time := _time(visit)) is not None}
    if len(set(times.values())) < len(later) or len({scale for scale, _ in times.values()}) > 1:
        return None
    return first + sorted(later, key=times.__getitem__)


def _time(visit: str) -> tuple[str, float] | None:
    """A scale and the visit's place on it: days for `6w` or `month 3`, or else its words and its number."""
    if (match := _NUMBERED.fullmatch(_ARM.sub("", visit).lower())) is None:
        return None
    words = re.findall(r"[^\W\d_]+", f"{match[1]} {match[3]}")
    for unit, days in _UNIT_DAYS.items():
        if any(re.fullmatch(unit, word) for word in words):
            return "days", float(match[2]) * days
    return " ".join(["numbered", *words]), float(match[2])
