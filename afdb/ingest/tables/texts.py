"""Texts sheets."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from afdb.errors import AfdbError
from afdb.ingest.report import Report
from afdb.ingest.sheets.forms import Form, Renames, SheetSource
from afdb.ingest.sheets.headers import TEXT_COLUMNS
from afdb.ingest.sheets.merging import Merge, merge, one_row_each, stacked
from afdb.ingest.sheets.references import without_forgotten
from afdb.ingest.tables.segments import drop_model_tiers
from afdb.store import schema
from afdb.store.commit import Commit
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
                """SELECT recording_id FROM recordings SEMI JOIN (
                    FROM changed ANTI JOIN texts USING (text_id, language, text)) USING (text_id)""",
                changed=self.rows.changed,
            )
            drop_model_tiers(commit, reworded)


def read_texts(source: SheetSource, renames: Renames = None) -> Form:
    form = Form.read(source, TEXT_COLUMNS, renames)
    form.require("text_id", "language", "text")
    return form


def plan_texts(snapshot: Snapshot, forms: Sequence[Form], report: Report, *, replace: bool) -> TextChanges:
    if not forms:
        return TextChanges(Merge("texts"))
    stored = snapshot.table("texts")
    rows = stacked([_text_rows(form, stored.schema, report) for form in forms], report)
    rows = without_forgotten(snapshot, "texts", rows, report, "text")
    return TextChanges(
        merge("texts", stored, one_row_each(rows, ["text_id"], report), report, replace=replace)
    )


def _text_rows(form: Form, stored: pl.Schema, report: Report) -> pl.DataFrame:
    from afdb.articulation.pronunciation import voice_of

    for column in ("language", "text"):
        form.refuse(column, form.text(column).is_null(), "is empty", report)
    languages = form.text("language").str.to_lowercase()
    for language in languages.drop_nulls().unique():
        try:
            voice_of(language)
        except AfdbError as error:
            form.refuse("language", languages == language, f"is unknown: {error}", report)
    extras = form.extras(stored, schema.table("texts").types, "text", report)
    return pl.DataFrame([form.places, form.ids("text_id", report), languages, form.text("text"), *extras])
