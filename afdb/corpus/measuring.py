"""Acoustic measures that are kept in the corpus."""

from collections.abc import Iterable, Sequence

import polars as pl

from afdb.corpus.area import Area
from afdb.errors import AfdbError, did_you_mean
from afdb.measures.kinds import CLASSICAL, KINDS, Kind, kinds_read_by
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
        report = self._measure([KINDS[name] for name in names if name] or CLASSICAL, where)
        if where and not report["computed", "reused", "left_out"].to_numpy().any():
            raise AfdbError(f"No recording matches --where {where}")
        return report

    def _measure(self, kinds: Iterable[Kind], where: str | None = None) -> pl.DataFrame:
        from afdb.measures.upkeep import measure

        query = f"SELECT recording_id FROM cohort WHERE {checked_condition(where)}"
        return measure(self.store, kinds, self.store.read(lambda snapshot: snapshot.sql(query)))

    def _measure_for(self, query: str) -> None:
        """Compute the measures that a query reads, where they are not stored yet."""
        if not (kinds := kinds_read_by(query)):
            return
        for name, why in self._measure(kinds).drop_nulls("why")["kind", "why"].rows():
            log.warning("Recordings without the measures `%s`: %s.", name, why)
        # Sentences are measured only for an analysis, but those that were must not be stale either.
        for kind in (each.per("sentence") for each in kinds if each.unit):
            self._measure(
                [kind], f"recording_id IN (SELECT recording_id FROM measured WHERE kind = '{kind.name}')"
            )
