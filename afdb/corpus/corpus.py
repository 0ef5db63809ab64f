"""The class that `afdb.open` returns."""

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from afdb.alignment.status import refuse_stale
from afdb.corpus.aligning import Aligning
from afdb.corpus.analysing import Analysing
from afdb.corpus.loading import Loading
from afdb.corpus.measuring import Measuring
from afdb.corpus.searching import Searching
from afdb.corpus.sharing import Sharing
from afdb.corpus.viewing import Viewing
from afdb.store.integrity import faults
from afdb.store.library import resolve
from afdb.store.overview import overview
from afdb.store.snapshot import Parameters, Snapshot
from afdb.store.sql import checked_select, words_in

if TYPE_CHECKING:
    from afdb.store.compaction import Compaction


class Corpus(Loading, Searching, Aligning, Measuring, Analysing, Viewing, Sharing):
    """A corpus folder. The methods mirror the commands, and each call sees the latest commit."""

    def __repr__(self) -> str:
        return f"afdb.open({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self.store.root

    def info(self) -> pl.DataFrame:
        """What the corpus holds, as rows of `item` and `value`."""
        return self.store.read(overview)

    def sql(self, query: str, parameters: Parameters = None) -> pl.DataFrame:
        """Run one SELECT, or a named query. `parameters` fill its `?` or `$name` places."""
        select = checked_select(resolve(query, "sql"))
        self._measure_for(select)

        def read(snapshot: Snapshot) -> pl.DataFrame:
            if words_in(select) & {"alignments", "alignment_stretches"}:
                refuse_stale(snapshot)
            return snapshot.sql(select, parameters)

        return self.store.read(read)

    def check(self) -> list[str]:
        """Verify every file and the links between tables. A sound corpus gives an empty list."""
        while True:
            snapshot = self.store.snapshot()
            found = self.store.read(lambda latest: faults(self.store, latest))
            # A compaction that ran meanwhile makes files look missing.
            if not found or self.store.snapshot().number == snapshot.number:
                return found

    def compact(self) -> "Compaction":
        """Merge small files, and delete those that neither the corpus nor a run needs."""
        from afdb.store.compaction import compact

        return compact(self.store)
