"""The order of the visits."""

import re

import polars as pl

from afdb.cohort.candidates import spelt_as
from afdb.errors import AfdbError

_BASELINE = re.compile(
    r"(pre|before|baseline)([ _-]?(op|operative|treatment|therapy|surgery))?", re.IGNORECASE
)
_NUMBERED = re.compile(r"([^\d-]*|\w+-)(\d+)(\D*)")


def ordered_visits(patients: pl.DataFrame, wanted: tuple[str, ...]) -> list[str]:
    """As given; or by their days since treatment; or by their names, where those leave no doubt."""
    days = (
        patients.drop_nulls("visit")
        .group_by("visit")
        .agg(days=pl.median("days_since_treatment"))
        .sort("days", "visit")
    )
    visits = days["visit"].to_list()
    if len(visits) < 2:
        raise AfdbError(
            f"`change` needs patients at two visits, and these are at {len(visits)}. "
            "The recordings sheet's column `visit` names each recording's."
        )
    if wanted:
        chosen = [spelt_as(name, visits, "--visits") for name in wanted]
        if len(set(chosen)) != len(chosen) or len(chosen) < 2:
            raise AfdbError("--visits needs two or more different visits, the baseline first")
        return chosen
    if days["days"].drop_nulls().n_unique() == len(visits):
        return visits
    if (by_name := _by_name(visits)) is None:
        raise AfdbError(
            f"In which order were the visits {', '.join(visits)}? Give --visits, the baseline first."
        )
    return by_name


def _by_name(visits: list[str]) -> list[str] | None:
    first = [visit for visit in visits if _BASELINE.fullmatch(visit)]
    later = [visit for visit in visits if visit not in first]
    if len(first) == len(later) == 1:
        return first + later
    numbered = [match for match in map(_NUMBERED.fullmatch, later) if match]
    # Week 6 and month 3 have numbers too, but not on one scale.
    if len(first) > 1 or len(numbered) < len(later) or len({match.group(1, 3) for match in numbered}) > 1:
        return None
    return first + [match[0] for match in sorted(numbered, key=lambda match: int(match[2]))]
