"""What the runs tab asks: stored runs, their tables and their figures."""

from dataclasses import asdict
from typing import Any

import polars as pl
from flask import Blueprint, request

from afdb.analyses.runs import asked
from afdb.store.runs import Run, find_run, stored_runs
from afdb.store.store import Store
from afdb.views.cells import shown_parameters, shown_table
from afdb.views.embedding import embedded_figures
from afdb.views.wording import run_groups

_PAGE_ROWS = 1000


def run_routes(store: Store) -> Blueprint:
    routes = Blueprint("runs", __name__)

    @routes.get("/runs")
    def runs() -> dict[str, Any]:
        rows = [
            (run.run_id, f"{run.analysis} {asked(run)}".strip(), run.status, run.created[:10])
            for run in store.read(stored_runs)
        ]
        listed = pl.DataFrame(rows[::-1], ["run", "asked", "status", "date"], orient="row")
        return asdict(shown_table(listed))

    @routes.get("/runs/<int:run_id>")
    def run(run_id: int) -> dict[str, Any]:
        return store.read(lambda snapshot: _described(find_run(snapshot, run_id)))

    @routes.get("/runs/<int:run_id>/table")
    def table(run_id: int) -> dict[str, Any]:
        rows = store.read(lambda snapshot: find_run(snapshot, run_id).table(request.args["name"]))
        return asdict(shown_table(rows, _PAGE_ROWS, request.args.get("offset", 0, type=int)))

    @routes.get("/runs/<int:run_id>/figures")
    def figures(run_id: int) -> list[Any]:
        return store.read(lambda snapshot: embedded_figures(find_run(snapshot, run_id)))

    return routes


def _described(run: Run) -> dict[str, Any]:
    return {
        **{name: getattr(run, name) for name in ("analysis", "status", "created", "methods", "notes")},
        "parameters": shown_parameters(run.parameters),
        "tables": list(run.tables),
        "matrix": _matrix(run) if run.analysis == "separability" and run.status != "erased" else None,
    }


def _matrix(run: Run) -> dict[str, Any]:
    """A row for each control and a column for each patient, from the least separable to the most."""
    pairs, speakers = run.table("pairs"), run.table("speakers").sort("rank")["speaker_id", "recording_id"]
    patients, controls = (
        speakers.join(pairs, left_on="speaker_id", right_on=side, how="semi", maintain_order="left")
        for side in ("patient_id", "control_id")
    )
    cells = pairs.select("patient_id", "control_id", pl.col("separability").fill_nan(None))
    values = {(patient, control): value for patient, control, value in cells.iter_rows()}
    across, down = patients["speaker_id"].to_list(), controls["speaker_id"].to_list()
    return {
        "groups": list(run_groups(run).values()),
        "patients": patients.to_dicts(),
        "controls": controls.to_dicts(),
        "values": [[values.get((patient, control)) for patient in across] for control in down],
    }
