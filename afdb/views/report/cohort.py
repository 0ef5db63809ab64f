"""The content of the cohort's report."""

import json
import re
from dataclasses import replace
from typing import Any

import polars as pl

from afdb.analyses.interface import NAMES
from afdb.analyses.runs import asked
from afdb.articulation.estimator import SHIPPED, estimator_file
from afdb.patterns.verdicts import precision
from afdb.store.files import sha256
from afdb.store.runs import Run, stored_runs
from afdb.store.snapshot import Snapshot
from afdb.views.cells import ShownTable, shown_parameters, shown_table
from afdb.views.embedding import embedded, embedded_figures
from afdb.views.outcome_plots import shown_outcomes
from afdb.views.report.characteristics import TableOptions, characteristics
from afdb.views.report.listening import embedded_audio
from afdb.views.report.quality import quality_figure, quality_table, recording_quality
from afdb.views.wording import feature_name, in_words, level_name, run_groups

_MAX_ROWS = 80
_SAMPLE_S = 10
# A reader needs these to trust a summary, so they are never folded away.
_CHECKS = {
    "confounds": "Confound checks",
    "exclusions": "Who was left out",
    "speaking_rate": "Speaking rate",
    "dropout": "Dropout",
    "correlations": "Correlations",
}
_HEADERS = {
    "low": "95% CI, low",
    "high": "95% CI, high",
    "p_adjusted": "corrected p",
    "hedges_g": "Hedges' g",
}
_ROLE = re.compile(r"\b(patient|control)\b")
# The columns whose cells are afdb's own names for things, and not the user's text.
_NAMES = {"measure": in_words, "confound": in_words, "factor": in_words, "feature": feature_name}


def cohort_report(snapshot: Snapshot, audio: bool, table: TableOptions) -> dict[str, Any]:
    recordings = recording_quality(snapshot)
    doubtful = recordings.filter(pl.col("concerns") != "")
    runs = _reported(stored_runs(snapshot))
    judged = precision(snapshot)
    return {
        "name": snapshot.root.name,
        "snapshot": snapshot.number,
        "speakers": characteristics(snapshot, table),
        "has_controls": snapshot.sql("SELECT count(*) > 0 FROM speakers WHERE role = 'control'").item(),
        "recordings": recordings.height,
        "imported": recordings["audio_file"].null_count(),
        "quality": quality_table(recordings),
        "quality_figure": embedded("Recording quality", quality_figure(recordings))
        if recordings.height
        else None,
        "doubtful": shown_table(doubtful.select("recording_id", "role", "concerns"), _MAX_ROWS),
        "samples": _samples(snapshot, recordings) if audio else [],
        "sample_s": _SAMPLE_S,
        "precision": shown_table(judged),
        "sections": [_section(run) for run in runs],
        "estimator": _estimator(snapshot),
        "aligned": snapshot.row_count("alignments") > 0,
    }


def _reported(runs: list[Run]) -> list[Run]:
    """The latest run for each analysis and set of parameters, with the newest first in each analysis."""
    latest = {(run.analysis, json.dumps(run.parameters, sort_keys=True)): run for run in runs}
    return sorted(latest.values(), key=lambda run: (NAMES.index(run.analysis), -run.run_id))


def _section(run: Run) -> dict[str, Any]:
    section: dict[str, Any] = {
        "run": run,
        "asked": asked(run),
        "parameters": shown_parameters(run.parameters),
    }
    if run.status == "erased":
        return section | {"groups": []}
    tables = {name: rows for name, rows in run.tables.items() if name != "summary" and rows.height}
    checks = {name: title for name, title in _CHECKS.items() if name in tables}
    if "outcome" in tables.get("speaking_rate", pl.DataFrame()).columns:
        del checks["speaking_rate"]  # It comes again for each outcome.
    others = [name for name in tables if name not in checks]
    return section | {
        "groups": list(run_groups(run).values()),
        "summary": _worded(run, run.summary),
        "figures": embedded_figures(run),
        "checks": {title: _worded(run, tables[name], _MAX_ROWS) for name, title in checks.items()},
        "folded": {name: _worded(run, tables[name]) for name in others if tables[name].height <= _MAX_ROWS},
        "large": [name for name in others if tables[name].height > _MAX_ROWS],
    }


def _worded(run: Run, rows: pl.DataFrame, limit: int | None = None) -> ShownTable:
    """A result table in words. Stored columns call any first group `patient`, and any second `control`."""
    groups = dict(zip(("patient", "control"), run_groups(run).values(), strict=True))
    if "legend" in run.tables and "outcome" in rows.columns:
        # Only a `value` is in the outcome's unit.
        outcomes = [each if "value" in rows else each._replace(unit=None) for each in shown_outcomes(run)]
        titles = {each.name: each.title(1000) for each in outcomes}
        if len(set(titles.values())) == len(titles):
            rows = rows.with_columns(pl.col("outcome").replace(titles))
    if {"factor", "level"} <= set(rows.columns):
        stage = pl.col("level").replace({each: level_name("advanced", each) for each in ("true", "false")})
        rows = rows.with_columns(level=pl.when(factor="advanced").then(stage).otherwise("level"))
    rows = rows.with_columns(
        pl.col(column).replace({name: words(name) for name in rows[column].drop_nulls().unique()})
        for column, words in _NAMES.items()
        if rows.schema.get(column) == pl.String
    )
    table = shown_table(rows, limit, drop_empty=True)
    headers = [_HEADERS.get(column, in_words(column)) for column in table.columns]
    return replace(table, columns=[_ROLE.sub(lambda role: groups[role[0]], each) for each in headers])


def _samples(snapshot: Snapshot, recordings: pl.DataFrame) -> list[dict[str, Any]]:
    """The doubtful recordings come first."""
    audible = recordings.drop_nulls("audio_file").sort(pl.col("concerns") == "", "recording_id")
    return [
        row | {"source": embedded_audio(snapshot.root, row["audio_file"], _SAMPLE_S)}
        for row in audible.head(_MAX_ROWS).iter_rows(named=True)
    ]


def _estimator(snapshot: Snapshot) -> dict[str, str | None] | None:
    """The hash of the weights, and their name if this release ships them. Imported scores have neither."""
    digest = snapshot.sql("SELECT min(estimator) FROM recordings WHERE estimator <> 'imported'").item()
    if digest is None:
        return None
    return {
        "digest": digest,
        "name": next((name for name in SHIPPED if sha256(estimator_file(name)) == digest), None),
    }
