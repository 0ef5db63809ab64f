"""A search's matches, found only as far as the page has asked for them."""

import random
import threading
from collections.abc import Iterator
from itertools import islice

import polars as pl

from afdb.errors import AfdbError
from afdb.patterns import search
from afdb.patterns.parser import parse
from afdb.patterns.verdicts import Judged
from afdb.store.sql import checked_condition
from afdb.store.store import Store

PAGE_SIZE = 25

# The first batch usually fills a page. A smaller one would be no quicker, as planning takes most of the time.
_FIRST_SECONDS = 240
_GROWTH = 8


class Listing:
    """In the order of recording and time or, for judging `blind`, shuffled.

    The shuffle is the same for the same recordings, pattern, filter and seed.
    """

    def __init__(
        self, store: Store, pattern: str, *, where: str | None, verdicts: str | None, blind: bool, seed: int
    ) -> None:
        self.pattern = parse(pattern)
        self.where = where
        self.blind = blind
        # Judging would change what such a filter selects, and with it the order.
        self.verdicts = None if blind else verdicts
        self.total: int | None = None
        self._store = store
        self._found = pl.DataFrame()
        self._finding = threading.Lock()
        self._failure: AfdbError | None = None
        self._batches = self._shuffled(seed) if blind else self._in_order()

    def page(self, offset: int) -> tuple[pl.DataFrame, bool]:
        """Up to `PAGE_SIZE` matches, and whether more follow."""
        end = offset + PAGE_SIZE
        with self._finding:
            while self._found.height <= end and (batch := self._next_batch()) is not None:
                self._found = pl.concat([self._found, batch]) if self._found.height else batch
            return self._found.slice(offset, PAGE_SIZE), self._found.height > end

    def match(self, index: int) -> dict:
        """One of the matches that a page has listed."""
        if index >= self._found.height:
            raise AfdbError(f"There is no match {index + 1} in this search")
        return self._found.row(index, named=True)

    def judged(self, match: dict) -> Judged:
        fields = {**match, "pattern": str(self.pattern)}
        return Judged._make(fields[name] for name in Judged._fields)

    def _next_batch(self) -> pl.DataFrame | None:
        # A generator that has raised would look like the end of the matches.
        if self._failure is None:
            try:
                return next(self._batches, None)
            except AfdbError as error:
                self._failure = error
        raise self._failure

    def _matches_in(self, recordings: pl.DataFrame) -> pl.DataFrame:
        ids = recordings["recording_id"]
        found = self._store.read(
            lambda now: search.matches(now, self.pattern.text, recording_ids=ids, verdicts=self.verdicts)
        )
        return found.join(recordings, "recording_id", maintain_order="left")

    def _in_order(self) -> Iterator[pl.DataFrame]:
        query = f"""SELECT recording_id, frames_hash, role, duration_s FROM cohort
            WHERE {checked_condition(self.where)} ORDER BY recording_id"""
        recordings = self._store.read(lambda now: now.sql(query))
        start, size = 0, 1 + int((recordings["duration_s"].cum_sum() < _FIRST_SECONDS).sum())
        # Even without a recording, the search says what is wrong with the pattern.
        while start == 0 or start < recordings.height:
            yield self._matches_in(recordings.slice(start, size))
            start, size = start + size, size * _GROWTH

    def _shuffled(self, seed: int) -> Iterator[pl.DataFrame]:
        """Number all matches from their counts, shuffle the numbers, and list only the recordings drawn."""
        keys = ["recording_id", "frames_hash"]
        counts = self._store.read(
            lambda now: search.counts(now, self.pattern.text, where=self.where, by=keys)
        )
        counts = counts.sort("recording_id")
        ends = counts["matches"].cum_sum()
        self.total = int(counts["matches"].sum())
        numbers = shuffled_range(self.total, f"{seed} {self.pattern}")
        while len(drawn := pl.Series(list(islice(numbers, PAGE_SIZE + 1)), dtype=ends.dtype)):
            rows = ends.search_sorted(drawn, side="right")
            wanted = counts[rows].select(*keys, nth=drawn - ends.gather(rows) + pl.col("matches"))
            found = self._matches_in(wanted.select(keys).unique())
            found = found.with_columns(nth=pl.int_range(pl.len()).over("recording_id"))
            yield wanted.join(found, [*keys, "nth"], maintain_order="left").drop("nth")


def shuffled_range(count: int, seed: str) -> Iterator[int]:
    """Fisher and Yates's shuffle, which here costs only as much as is taken from it."""
    draws = random.Random(seed)
    moved: dict[int, int] = {}
    for place in range(count):
        # Python promises the same numbers across its versions for `random` alone.
        other = place + int(draws.random() * (count - place))
        yield moved.get(other, other)
        moved[other] = moved.pop(place, place)
