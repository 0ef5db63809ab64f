"""The column `task` of texts and recordings: afdb's if it holds only `TASKS`, here and in `cohort`."""

import polars as pl

from afdb.errors import some
from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import without_missing
from afdb.ingest.sheets.forms import Form
from afdb.recordings.tasks import TASKS
from afdb.store.snapshot import Snapshot


def task_cells(snapshot: Snapshot, table: str, form: Form, report: Report) -> tuple[pl.Series, bool]:
    """A sheet's `task` column, and whether it names afdb's tasks. If not, it is the user's own."""
    cells = without_missing(form.text("task"))
    if not cells.count():
        return cells, True
    stored = snapshot.sql(f"SELECT DISTINCT task FROM {table} WHERE task IS NOT NULL").to_series()
    strange = ~cells.str.to_lowercase().is_in(TASKS)
    if stored.str.to_lowercase().is_in(TASKS).all():
        if not strange.any():
            return cells.str.to_lowercase(), True
        # One more value would turn the tasks that the corpus has into a column of the user's.
        if len(stored) or form.is_correction:
            form.refuse("task", strange, f"is not {', '.join(TASKS[:-1])} or {TASKS[-1]}", report)
            return cells, True
    values = [value for value in {*cells.drop_nulls(), *stored} if value.lower() not in TASKS]
    report.notes.append(
        f"{form.sheet.name}: task holds {some(map(repr, sorted(values)), 3)}, so it stays your own column. "
        f"afdb takes it for the task only if all its values are {', '.join(TASKS[:-1])} or {TASKS[-1]}."
    )
    if "task" in form.known and form.origins is None:
        report.accounts[form.sheet.name][form.shown(form.known["task"])] = "your own column task (text)"
    return cells, False
