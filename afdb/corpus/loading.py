"""Adding recordings and sheets."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import polars as pl

from afdb.corpus.area import Area

Source = str | PathLike[str] | pl.DataFrame


class Loading(Area):
    """Each method returns, for each table, the rows `added`, `changed`, `unchanged` and `skipped`.

    Bad input raises one `AfdbError` that lists every problem, and changes nothing.
    """

    def ingest(
        self,
        *sources: Source,
        speakers: Source | None = None,
        texts: Source | None = None,
        text_id: str | None = None,
        visit: str | None = None,
        names: str | None = None,
        columns: Mapping[str, str] | None = None,
        channel: int | None = None,
        model: str | Path | None = None,
        device: str = "auto",
        scheduler: str | None = None,
        replace: bool = False,
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> pl.DataFrame:
        """Add the recordings that are new in audio files, folders, or sheets with `file` and `speaker_id`.

        `names` is a template for file names, such as `{speaker_id}_{visit}`. `columns` renames sheets'
        headers. `channel` counts from 1. `model` is by default the corpus's own estimator.
        """
        from afdb.ingest.audio.pipeline import ingest

        return ingest(
            self.store,
            sources,
            speakers=speakers,
            texts=texts,
            text_id=text_id,
            visit=visit,
            names=names,
            columns=columns,
            channel=channel,
            model=model,
            device=device,
            scheduler=scheduler,
            replace=replace,
            skip_bad=skip_bad,
            dry_run=dry_run,
        )

    def import_(
        self,
        kind: str,
        *sources: Source,
        columns: Mapping[str, str] | None = None,
        text_id: str | None = None,
        replace: bool = False,
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> pl.DataFrame:
        """Add `speakers`, `texts`, `ratings`, `segments` or `frames`, from files or data frames."""
        from afdb.ingest.tables.imports import import_

        return import_(
            self.store,
            kind,
            sources,
            columns=columns,
            text_id=text_id,
            replace=replace,
            skip_bad=skip_bad,
            dry_run=dry_run,
        )

    def reestimate(
        self, model: str | Path, *, device: str = "auto", scheduler: str | None = None
    ) -> pl.DataFrame:
        """Score all stored audio with another estimator. What was derived from the old scores is dropped."""
        from afdb.ingest.audio.reestimation import reestimate

        return reestimate(self.store, model, device=device, scheduler=scheduler)
