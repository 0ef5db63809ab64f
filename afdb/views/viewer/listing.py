"""A search's matches, found only as far as the page has asked for them."""

import random
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice

import polars as pl

from afdb.errors import AfdbError
from afdb.patterns.language.parser import parse
from afdb.patterns.search import Search, described
from afdb.patterns.sql.scope import selecting
from afdb.patterns.verdicts import Judged
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.views.viewer.scenes import MANNERS

PAGE_SIZE = 25

# The first batch usually fills a page. A smaller one would be no quicker, as planning takes most of the time.
_FIRST_SECONDS = 240
_GROWTH = 8
# A shuffle opens with the matches in this many random seconds, which are found without counting the rest.
_OPENING_SECONDS = 16

_MAX_TRACKS = 5
_KEYS = ["recording_id", "frames_hash"]


class Listing(ABC):
    """Rows with `recording_id`, `frames_hash`, `start_s`, `anchor_s` and `end_s`, fetched in batches."""

    blind = False

    def __init__(self, store: Store, batches: Iterator[pl.DataFrame]) -> None:
        self.found = pl.DataFrame()
        self._store = store
        self._batches = batches
        self._finding = threading.Lock()
        self._failure: AfdbError | None = None

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The tracks to draw."""

    @abstractmethod
    def counts(self, snapshot: Snapshot, by: str) -> tuple[pl.DataFrame, list[str]]:
        """The number of `matches` for each value of a column, and notes on what that leaves out."""

    @abstractmethod
    def described(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows of a page with their `word`, `phone`, `speaker_id`, `role` and `visit`."""

    def page(self, offset: int) -> tuple[pl.DataFrame, bool]:
        """Up to `PAGE_SIZE` matches, and whether more may follow. The first ones wait for no others."""
        end = offset + PAGE_SIZE
        enough = end + 1 if offset else 1
        with self._finding:
            while self.found.height < enough and (batch := self._next_batch()) is not None:
                self.found = pl.concat([self.found, batch]) if self.found.height else batch
            return self.found.slice(offset, PAGE_SIZE), self.found.height >= enough

    def match(self, index: int) -> dict:
        """One of the matches that a page has listed."""
        if index >= self.found.height:
            raise AfdbError(f"There is no match {index + 1} in this search")
        return self.found.row(index, named=True)

    def gone(self, rows: pl.DataFrame) -> list[bool]:
        """For each row, whether its recording has been replaced or removed since the search."""
        if rows.is_empty():
            return []
        today = self._store.read(lambda now: searched_recordings(now, None, None))
        return rows.join(today, _KEYS, "left", maintain_order="left")["duration_s"].is_null().to_list()

    def _next_batch(self) -> pl.DataFrame | None:
        # A generator that has raised would look like the end of the matches.
        if self._failure is None:
            try:
                return next(self._batches, None)
            except AfdbError as error:
                self._failure = error
        raise self._failure


class MatchListing(Listing):
    """A pattern's matches, in the order of recording and time or, for judging `blind`, shuffled.

    The shuffle is the same for the same recordings, pattern, filter and seed.
    """

    def __init__(self, store: Store, search: Search, *, blind: bool, seed: int) -> None:
        self.pattern = parse(search.pattern)
        self.blind = blind
        # Judging would change what a filter on verdicts selects, and with it the order.
        self.search = replace(search, verdicts=None if blind else search.verdicts, tell=lambda note: None)
        super().__init__(store, self._shuffled(f"{seed} {self.pattern}") if blind else self._in_order())

    @property
    def features(self) -> list[str]:
        steps = (step for branch in self.pattern.branches for step in branch.steps)
        tested = [self.pattern.target_feature, *(test.feature for step in steps for test in step.features)]
        return list(dict.fromkeys(filter(None, tested)))[:_MAX_TRACKS] or list(MANNERS)

    def counts(self, snapshot: Snapshot, by: str) -> tuple[pl.DataFrame, list[str]]:
        notes: list[str] = []
        search = replace(self.search, task=self.search.task_for(), tell=notes.append)
        rows = search.counts(snapshot, by)
        return rows, notes if rows["matches"].sum() else [*notes, search.why_nothing(snapshot)]

    def described(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._store.read(lambda now: described(now, rows))

    @property
    def total(self) -> int:
        return int(self._counts["matches"].sum())

    @cached_property
    def _counts(self) -> pl.DataFrame:
        return self._store.read(lambda now: self.search.counts(now, _KEYS))

    def judged(self, rows: pl.DataFrame) -> list[Judged]:
        if rows.is_empty():
            return []
        fields = rows.with_columns(pattern=pl.lit(str(self.pattern))).select(Judged._fields)
        return list(map(Judged._make, fields.iter_rows()))

    def _recordings(self) -> pl.DataFrame:
        return self._store.read(
            lambda now: searched_recordings(now, self.search.where, self.search.task_for())
        )

    def _matches_in(self, recordings: pl.DataFrame) -> pl.DataFrame:
        narrowed = replace(self.search, where=None, recording_ids=recordings["recording_id"])
        found = self._store.read(narrowed.matches)
        return found.join(recordings.select(_KEYS), "recording_id", maintain_order="left")

    def _in_order(self) -> Iterator[pl.DataFrame]:
        recordings = self._recordings()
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
        recordings = self._recordings()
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


@lru_cache(maxsize=2)
def searched_recordings(snapshot: Snapshot, where: str | None, task: str | None) -> pl.DataFrame:
    """Kept, since a user tries one pattern after another under the same filter."""
    return snapshot.sql(f"""SELECT recording_id, frames_hash, duration_s FROM cohort
        WHERE {selecting(where, task)} ORDER BY recording_id""")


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
