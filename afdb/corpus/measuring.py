"""Acoustic measures that are kept in the corpus."""

from collections.abc import Iterable, Sequence

import polars as pl

from afdb.analyses.measures.kinds import CLASSICAL, KINDS, Kind, kinds_read_by
from afdb.corpus.area import Area
from afdb.errors import AfdbError, did_you_mean
from afdb.progress import log
from afdb.store.sql import checked_condition


class Measuring(Area):
    def measure(self, kinds: str | Sequence[str] = (), *, where: str | None = None) -> pl.DataFrame:
        """Compute the measures that are missing or stale, and count the recordings of each kind.

        The default `kinds` are `praat`, `timing` and `phones`. The classifiers use `features`, `voices`
        and `compare`. SQL and analyses compute what they need by themselves.
        """
        names = [name.strip().lower() for name in (kinds.split(",") if isinstance(kinds, str) else kinds)]
        for name in filter(None, names):
            if name not in KINDS:
                raise AfdbError(
                    f"No measures are named {name}.{did_you_mean(name, KINDS)} There are: {', '.join(KINDS)}"
                )
        return self._measure([KINDS[name] for name in names if name] or CLASSICAL, where)

    def _measure(self, kinds: Iterable[Kind], where: str | None = None) -> pl.DataFrame:
        from afdb.analyses.measures.upkeep import measure

        query = f"SELECT recording_id FROM cohort WHERE {checked_condition(where)}"
        wanted = self.store.read(lambda snapshot: snapshot.sql(query))
        if where and wanted.is_empty():
            raise AfdbError(f"No recording matches --where {where}")
        return measure(self.store, kinds, wanted)

    def _measure_for(self, query: str) -> None:
        """Compute the measures that a query reads, where they are not stored yet."""
        if kinds := kinds_read_by(query):
            for kind, why in self._measure(kinds).drop_nulls("why")["kind", "why"].rows():
                log.warning("Recordings without the measures `%s`: %s.", kind, why)
