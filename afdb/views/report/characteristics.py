"""Who is in the cohort: table 23 of the AF paper, with a column for each role."""

from dataclasses import dataclass

import polars as pl

from afdb.store.snapshot import Snapshot

GROUPS = {"patient": "Patients", "control": "Controls", None: "No role"}

_SEXES = {"m": "male", "f": "female"}
_UNKNOWN = "unknown"
_SPEAKER_FACTORS = {"sex": "Sex"}
_TUMOUR_FACTORS = {
    "location": "Tumour location",
    "site": "Tumour site",
    "stage_group": "T classification",
    "t_stage": "T category",
}


@dataclass(frozen=True)
class GroupTable:
    """Each section has a title, and rows of a label and a cell for each group."""

    groups: list[str]
    sections: dict[str, list[list[str]]]


def by_role(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    groups = {name: rows.filter(pl.col("role").eq_missing(role)) for role, name in GROUPS.items()}
    return {name: members for name, members in groups.items() if members.height}


def characteristics(snapshot: Snapshot) -> GroupTable:
    speakers = snapshot.sql("""
        SELECT speaker_id, role, sex, age, location, site, t_stage,
            CASE advanced WHEN true THEN 'T3–4' WHEN false THEN 'below T3' END AS stage_group,
            speaker_id IN (SELECT speaker_id FROM recordings) AS recorded
        FROM speakers LEFT JOIN tumours USING (speaker_id)""").with_columns(pl.col("sex").replace(_SEXES))
    groups = by_role(speakers)
    members = list(groups.values())
    sections = {"Speakers": [["all", *(f"{each.height:,}" for each in members)]]}
    if not speakers["recorded"].all():
        sections["Speakers"].append(["with a recording", *(_share(each["recorded"]) for each in members)])
    if speakers["age"].count():
        sections["Age in years"] = _age_rows(members)
    for column, title in (_SPEAKER_FACTORS | _TUMOUR_FACTORS).items():
        if speakers[column].count():
            sections[title] = _level_rows(speakers[column], members)
    return GroupTable(list(groups), sections)


def _level_rows(values: pl.Series, groups: list[pl.DataFrame]) -> list[list[str]]:
    """A group with no value at all, such as the controls for a tumour's site, gets empty cells."""
    columns = [group[values.name] for group in groups]
    levels = sorted(values.drop_nulls().unique(), key=str.casefold)
    if any(column.count() and column.has_nulls() for column in columns):
        levels.append(None)
    return [
        [
            level or _UNKNOWN,
            *(_share(column.eq_missing(level)) if column.count() else "" for column in columns),
        ]
        for level in levels
    ]


def _age_rows(groups: list[pl.DataFrame]) -> list[list[str]]:
    ages = [group["age"].drop_nulls().to_numpy() for group in groups]
    rows = [
        ["mean (SD)", *(f"{age.mean():.1f} ({age.std(ddof=1):.1f})" if len(age) > 1 else "" for age in ages)],
        ["range", *(f"{age.min():g}–{age.max():g}" if len(age) else "" for age in ages)],
    ]
    if any(group["age"].has_nulls() for group in groups):
        rows.append([_UNKNOWN, *(_share(group["age"].is_null()) for group in groups)])
    return rows


def _share(which: pl.Series) -> str:
    return f"{which.sum():,} ({which.sum() / len(which):.0%})"
