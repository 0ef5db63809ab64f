"""Roles, sexes and ages as sheets spell them."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import without_missing
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.headers import plain, without_remark

MAX_AGE = 120

_IMPLIED = "(tab or heading)"


def _spellings(**normal_forms: str) -> dict[str, str]:
    return {plain(name): form for form, names in normal_forms.items() for name in [form, *names.split(",")]}


# Codes such as 1 and 2 are absent, since they differ from study to study.
ROLES = _spellings(
    patient="""patients, pat, pt, p, case, cases, patientin, patiente, patienten, patient group,
        patientengroep, pathological, cancer, hnc, malade, malades""",
    control="""controls, ctrl, ctl, ctr, con, c, hc, healthy, healthy control, healthy controls, control
        group, controle, controles, controlegroep, kontrolle, kontrollen, kontrollgruppe, gezond, gesund,
        temoin, temoins""",
)
_SEXES = _spellings(
    f="female, woman, girl, v, vrouw, vrouwelijk, w, weiblich, frau, femme, feminin",
    m="male, man, boy, mannelijk, mannlich, mann, homme, h, masculin",
    other="x, d, divers, diverse, non binary, nonbinary, intersex, anders, autre",
)
_YEARS = r"(?i)^([\d.,]+) ?(y|yo|yrs?|years?( old)?|j|jr|jaar|jahre|a|ans)?\.?( ?\(\D*\))?$"


def role_named_by(title: str | None) -> str | None:
    """The role of those on a tab or under a heading called `Patients` or `Healthy controls (n = 20)`."""
    words = plain(without_remark(title or "")).split()
    roles = {ROLES[word] for word in words if word in ROLES and (len(word) > 3 or word == "hc")}
    return roles.pop() if len(roles) == 1 else None


def with_implied_role(form: Form) -> Form:
    """Take the role from a tab's name or from headings, if there is one for patients and one for controls."""
    sheet = form.sheet
    for titles, given in (
        (sheet.all_tabs, [sheet.tab] * sheet.cells.height),
        (sheet.headings.unique(), sheet.headings),
    ):
        named = {title: role_named_by(title) for title in titles}
        implied = pl.Series(form.known.get("role", _IMPLIED), map(named.get, given), pl.String)
        if {"patient", "control"} <= set(named.values()) and implied.count():
            form = form.with_cells(form.text("role").alias(implied.name).fill_null(implied))
            form = replace(form, known={**form.known, "role": implied.name})
    return form


def roles(form: Form, report: Report) -> pl.Series:
    header = form.shown(form.known.get("role", "role"))
    if plain(header) in ("role", "rol") or header == _IMPLIED:
        return _normal_forms(form, "role", ROLES, "patient or control", report)
    advice = f"If the column is no role, give it another name, as in --column '{header}=arm'"
    found = _normal_forms(form, "role", ROLES, f"patient or control. {advice}", report)
    # The control arm of a trial has tumours, and must not become the healthy norm.
    for column in [column for column in ("t_stage", "clinical_t", "pathological_t") if column in form.known]:
        staged = form.text(column).str.contains("(?i)^[a-z ]{0,4}[1-4]")
        form.refuse("role", (found == "control") & staged, f"has a T stage. {advice}", report)
    return found


def sexes(form: Form, report: Report) -> pl.Series:
    return _normal_forms(form, "sex", _SEXES, "f, m or other", report)


def ages(form: Form, column: str, report: Report) -> pl.Series:
    """In years, also from `63 y`."""
    if column in form.known:
        form = form.with_cells(form.sheet.cells[form.known[column]].str.replace(_YEARS, "$1"))
    return form.numbers(column, report, 0, MAX_AGE)


def _normal_forms(
    form: Form, column: str, forms: Mapping[str, str], wanted: str, report: Report
) -> pl.Series:
    cells = without_missing(form.text(column))
    read = {cell: forms.get(plain(without_remark(cell))) for cell in cells.drop_nulls().unique()}
    values = pl.Series(column, map(read.get, cells), pl.String)
    unknown, coded = values.is_null() & cells.is_not_null(), cells.str.contains(r"^\d+$")
    form.refuse(column, unknown & ~coded, f"is not {wanted}", report)
    first, second = list(dict.fromkeys(forms.values()))[:2]
    legend = f"--column '{form.shown(form.known.get(column, column))}={column} (1={first}, 2={second})'"
    form.refuse(
        column, unknown & coded, f"is a code whose meaning afdb cannot know. Say it, as in {legend}", report
    )
    return values
