"""A search's matches, found only as far as the page has asked for them."""

import random
import threading
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice

import polars as pl

from afdb.errors import AfdbError
from afdb.patterns.language.parser import parse
from afdb.patterns.search import Search
from afdb.patterns.verdicts import Judged
from afdb.store.snapshot import Snapshot
from afdb.store.sql import checked_condition
from afdb.store.store import Store

PAGE_SIZE = 25

# The first batch usually fills a page. A smaller one would be no quicker, as planning takes most of the time.
_FIRST_SECONDS = 240
_GROWTH = 8
# A shuffle opens with the matches in this many random seconds, which are found without counting the rest.
_OPENING_SECONDS = 16

_KEYS = ["recording_id", "frames_hash"]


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
        self._store = store
        self._found = pl.DataFrame()
        self._finding = threading.Lock()
        self._failure: AfdbError | None = None
        self._batches = self._shuffled(f"{seed} {self.pattern}") if blind else self._in_order()

    def page(self, offset: int) -> tuple[pl.DataFrame, bool]:
        """Up to `PAGE_SIZE` matches, and whether more may follow. The first ones wait for no others."""
        end = offset + PAGE_SIZE
        enough = end + 1 if offset else 1
        with self._finding:
            while self._found.height < enough and (batch := self._next_batch()) is not None:
                self._found = pl.concat([self._found, batch]) if self._found.height else batch
            return self._found.slice(offset, PAGE_SIZE), self._found.height >= enough

    @property
    def total(self) -> int:
        return int(self._counts["matches"].sum())

    @cached_property
    def _counts(self) -> pl.DataFrame:
        return self._store.read(
            lambda now: Search(self.pattern.text, self.where, verdicts=self.verdicts).counts(now, _KEYS)
        )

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
            lambda now: Search(self.pattern.text, recording_ids=ids, verdicts=self.verdicts).matches(now)
        )
        return found.join(recordings, "recording_id", maintain_order="left")

    def _in_order(self) -> Iterator[pl.DataFrame]:
        recordings = self._store.read(lambda now: searched_recordings(now, self.where))
        start, size = 0, 1 + int((recordings["duration_s"].cum_sum() < _FIRST_SECONDS).sum())
        # Even without a recording, the search says what is wrong with the pattern.
        while start == 0 or start < recordings.height:
            yield self._matches_in(recordings.slice(start, size))
            start, size = start + size, size * _GROWTH

    def _shuffled(self, seed: str) -> Iterator[pl.DataFrame]:
        opening = self._in_random_seconds(seed)
        yield opening
        for batch in self._drawn_by_number(seed):
            rest = batch.join(opening, ["recording_id", "match_id"], "anti", maintain_order="left")
            yield rest.select(opening.columns)

    def _in_random_seconds(self, seed: str) -> pl.DataFrame:
        """Every second, and so every match, has the same chance."""
        recordings = self._store.read(lambda now: searched_recordings(now, self.where))
        seconds = recordings.select(*_KEYS, size=pl.col("duration_s").ceil().cast(pl.Int64))
        wanted = next(_draws(seconds, _OPENING_SECONDS, f"seconds {seed}"), seconds.rename({"size": "nth"}))
        found = self._matches_in(wanted.select(_KEYS).unique())
        timed = found.with_columns(nth=pl.col("anchor_s").floor().cast(pl.Int64))
        found = timed.join(wanted, [*_KEYS, "nth"], "semi", maintain_order="left")
        return found[list(shuffled_range(found.height, f"opening {seed}"))]

    def _drawn_by_number(self, seed: str) -> Iterator[pl.DataFrame]:
        """Number all matches from their counts, shuffle the numbers, and list only the recordings drawn."""
        for wanted in _draws(self._counts.select(*_KEYS, size="matches"), PAGE_SIZE + 1, seed):
            found = self._matches_in(wanted.select(_KEYS).unique())
            found = found.with_columns(nth=pl.int_range(pl.len()).over("recording_id"))
            yield wanted.join(found, [*_KEYS, "nth"], maintain_order="left")


@lru_cache(maxsize=1)
def searched_recordings(snapshot: Snapshot, where: str | None) -> pl.DataFrame:
    """Kept, since a user tries one pattern after another under the same filter."""
    return snapshot.sql(f"""SELECT recording_id, frames_hash, role, duration_s FROM cohort
        WHERE {checked_condition(where)} ORDER BY recording_id""")


def _draws(recordings: pl.DataFrame, at_once: int, seed: str) -> Iterator[pl.DataFrame]:
    """The `size` items of each recording in shuffled order, each as the `nth` of its recording."""
    ends = recordings["size"].cum_sum()
    numbers = shuffled_range(int(recordings["size"].sum()), seed)
    while len(drawn := pl.Series(list(islice(numbers, at_once)), dtype=ends.dtype)):
        rows = ends.search_sorted(drawn, side="right")
        yield recordings[rows].select(*_KEYS, nth=drawn - ends.gather(rows) + pl.col("size"))


def shuffled_range(count: int, seed: str) -> Iterator[int]:
    """Fisher and Yates's shuffle, which here costs only as much as is taken from it."""
    draws = random.Random(seed)
    moved: dict[int, int] = {}
    for place in range(count):
        # Python promises the same numbers across its versions for `random` alone.
        other = place + int(draws.random() * (count - place))
        yield moved.get(other, other)
        moved[other] = moved.pop(place, place)
