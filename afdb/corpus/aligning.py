"""Aligning recordings."""

from collections.abc import Sequence

import polars as pl

from afdb.corpus.area import Area


class Aligning(Area):
    def align(
        self,
        *,
        rebuild: bool = False,
        text: str | Sequence[str] = (),
        start: str | Sequence[str] = (),
        device: str = "auto",
        scheduler: str | None = None,
    ) -> pl.DataFrame:
        """Align what is new or changed, and return each recording's coverage and quality.

        `rebuild` makes new references, for all texts or for `text`. `start` names the recording that a
        text's new reference grows from.
        """
        from afdb.alignment.aligner import Options, align

        texts, starts = ([names] if isinstance(names, str) else list(names) for names in (text, start))
        return align(self.store, Options(rebuild, texts, starts, device, scheduler))
