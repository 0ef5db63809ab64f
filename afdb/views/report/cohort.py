"""The content of the cohort's report."""

import json
from typing import Any

import polars as pl

from afdb.analyses.interface import NAMES
from afdb.articulation.estimator import SHIPPED, estimator_file
from afdb.patterns.verdicts import precision
from afdb.store.files import sha256
from afdb.store.runs import Run, stored_runs
from afdb.store.snapshot import Snapshot
from afdb.views.cells import shown_parameters, shown_table
from afdb.views.embedding import embedded, embedded_figures
from afdb.views.report.characteristics import characteristics
from afdb.views.report.listening import embedded_audio
from afdb.views.report.quality import quality_figure, quality_table, recording_quality

_MAX_ROWS = 80
_SAMPLE_S = 10
# A reader needs these to trust a summary, so they are never folded away.
_CHECKS = ("confound", "exclusions", "speaking_rate", "dropout", "correlations")


def cohort_report(snapshot: Snapshot, audio: bool) -> dict[str, Any]:
    recordings = recording_quality(snapshot)
    doubtful = recordings.filter(pl.col("concerns") != "")
    runs = _reported(stored_runs(snapshot))
    judged = precision(snapshot)
    return {
        "name": snapshot.root.name,
        "snapshot": snapshot.number,
        "speakers": characteristics(snapshot),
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
    section: dict[str, Any] = {"run": run, "parameters": shown_parameters(run.parameters)}
    if run.status == "erased":
        return section
    tables = {name: rows for name, rows in run.tables.items() if name != "summary" and rows.height}
    checks = [name for name in tables if name.startswith(_CHECKS)]
    small = [name for name, rows in tables.items() if name not in checks and rows.height <= _MAX_ROWS]
    return section | {
        "summary": shown_table(run.summary, drop_empty=True),
        "figures": embedded_figures(run),
        "checks": {name: shown_table(tables[name], _MAX_ROWS, drop_empty=True) for name in checks},
        "folded": {name: shown_table(tables[name], drop_empty=True) for name in small},
        "large": [name for name in tables if name not in checks and name not in small],
    }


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
