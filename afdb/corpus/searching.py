"""Finding patterns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from afdb.corpus.area import Area
from afdb.patterns import search

if TYPE_CHECKING:
    pass

Columns = str | Sequence[str] | None


class Searching(Area):
    def query(
        self, pattern: str, *, where: str | None = None, measures: bool = False, verdicts: str | None = None
    ) -> pl.DataFrame:
        """The matches"""
        return self.store.read(
            lambda snapshot: search.matches(
                snapshot, pattern, where=where, measures=measures, verdicts=verdicts
            )
        )

    def count(
        self, pattern: str, *, where: str | None = None, by: Columns = None, verdicts: str | None = None
    ) -> pl.DataFrame:
        """The matches"""
        return self.store.read(
            lambda snapshot: search.counts(snapshot, pattern, where=where, by=by, verdicts=verdicts)
        )
