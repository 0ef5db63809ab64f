"""What sheets change in `texts`, and the column `task`, which recordings have too."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from afdb.errors import AfdbError, some
from afdb.ingest.report import Report
from afdb.ingest.sheets.cells import without_missing
from afdb.ingest.sheets.forms import Form
from afdb.ingest.sheets.merging import Merge, merge, one_row_each, stacked
from afdb.ingest.sheets.own_columns import own_columns
from afdb.ingest.sheets.references import without_forgotten
from afdb.ingest.tables.segments import drop_model_tiers
from afdb.ingest.tables.trials import rescore_transcriptions
from afdb.recordings.tasks import TASKS
from afdb.store import schema
from afdb.store.commit import Commit
from afdb.store.forgotten import forgotten_columns
from afdb.store.snapshot import Snapshot


@dataclass(frozen=True)
class TextChanges:
    rows: Merge

    def __bool__(self) -> bool:
        return bool(self.rows)

    def apply(self, commit: Commit) -> None:
        """The model's word and phone tiers go when their words change. `align` makes them again."""
        self.rows.apply(commit)
        if self.rows.changed.height:
            reworded = commit.base.sql(
                """SELECT recording_id FROM recordings
                JOIN changed new USING (text_id) JOIN texts old USING (text_id)
                WHERE new.language IS DISTINCT FROM old.language OR new.text IS DISTINCT FROM old.text""",
                changed=self.rows.changed,
            )
            drop_model_tiers(commit, reworded)
            rescore_transcriptions(commit, reworded)


def plan_texts(snapshot: Snapshot, forms: Sequence[Form], report: Report, *, replace: bool) -> TextChanges:
    if not forms:
        return TextChanges(Merge("texts"))
    stored = snapshot.table("texts")
    rows = stacked([_text_rows(snapshot, form, stored.schema, report) for form in forms], report)
    rows = without_forgotten(snapshot, "texts", rows, report, "text")
    return TextChanges(
        merge("texts", stored, one_row_each(rows, ["text_id"], report), report, replace=replace)
    )


def _text_rows(snapshot: Snapshot, form: Form, stored: pl.Schema, report: Report) -> pl.DataFrame:
    from afdb.articulation.pronunciation import voice_of

    tasks, are_afdbs = task_cells(snapshot, "texts", form, report)
    is_read = (tasks.fill_null("reading") == "reading") | (not are_afdbs)
    hint = ". Only the tasks vowel, syllables and free need none." if "task" in form.known else ""
    form.refuse("text", is_read & form.text("text").is_null(), f"is empty{hint}", report)
    form.refuse("language", is_read & form.text("language").is_null(), "is empty", report)
    languages = form.text("language").str.to_lowercase()
    for language in languages.drop_nulls().unique():
        try:
            voice_of(language)
        except AfdbError as error:
            form.refuse("language", languages == language, f"is unknown: {error}", report)
    extras = own_columns(
        form, stored, schema.table("texts").types, "text", report, forgotten_columns(snapshot.manifest)
    )
    return pl.DataFrame(
        [form.places, form.ids("text_id", report), languages, form.text("text"), tasks, *extras]
    )


def task_cells(snapshot: Snapshot, table: str, form: Form, report: Report) -> tuple[pl.Series, bool]:
    """A sheet's `task` column, and whether it names afdb's tasks. One other value makes it the user's."""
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
