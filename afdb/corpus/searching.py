"""Finding patterns, and drawing them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from afdb.corpus.area import Area
from afdb.errors import AfdbError
from afdb.patterns import search
from afdb.patterns.language.parser import parse
from afdb.store.snapshot import Snapshot
from afdb.store.store import Answer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Columns = str | Sequence[str] | None


class Searching(Area):
    def query(
        self,
        pattern: str,
        *,
        where: str | None = None,
        measures: bool = False,
        verdicts: str | None = None,
        aligned: bool = False,
        places: str | None = None,
    ) -> pl.DataFrame:
        """The matches of a pattern, or of a named one, by recording and time.

        `where` is an SQL condition on recordings, speakers and tumours. `measures` adds each step's mean,
        peak and duration. `verdicts` keeps the `accepted` or the `not-rejected` matches. `aligned` lists
        every speaker at the same places, matched or not; `places` takes them from `controls` or `text`.
        """
        return self._search(
            pattern, lambda snapshot: _rows(snapshot, pattern, where, measures, verdicts, aligned, places)
        )

    def count(
        self,
        pattern: str,
        *,
        where: str | None = None,
        by: Columns = None,
        verdicts: str | None = None,
        aligned: bool = False,
        places: str | None = None,
    ) -> pl.DataFrame:
        """`matches`, `speech_s` and `per_minute` for each speaker, or for each value of the columns `by`.

        With `aligned`, also the number of `places` read and the `matched_share` of them.
        """

        def counted(snapshot: Snapshot) -> pl.DataFrame:
            if aligned or places:
                rows = _rows(snapshot, pattern, where, False, verdicts, aligned, places)
                return search.place_counts(snapshot, rows, by)
            return search.counts(snapshot, pattern, where=where, by=by, verdicts=verdicts)

        return self._search(pattern, counted)

    def explain(
        self,
        pattern: str,
        *,
        where: str | None = None,
        count: bool = False,
        by: Columns = None,
        measures: bool = False,
        verdicts: str | None = None,
    ) -> str:
        """The SQL that `query`, or `count`, would run. `sql` can run it too."""
        return self._search(
            pattern,
            lambda snapshot: (
                search.counts_query(snapshot, pattern, where, None, by, verdicts)
                if count or by
                else search.matches_query(snapshot, pattern, where, None, measures, verdicts)
            ),
        )

    def plot_matches(
        self,
        pattern: str,
        *,
        where: str | None = None,
        by: Columns = None,
        verdicts: str | None = None,
        aligned: bool = False,
        places: str | None = None,
    ) -> "Figure":
        """The matches drawn over one another, in a panel for each role or each value of `by`."""
        from afdb.views.overlay import draw_overlay

        def drawn(snapshot: Snapshot) -> "Figure":
            columns = search.group_columns(snapshot, by or "role")
            rows = _rows(snapshot, pattern, where, False, verdicts, aligned, places)
            return draw_overlay(snapshot, parse(pattern), rows, columns)

        return self._search(pattern, drawn)

    def plot(
        self, recording_id: str, *, start_s: float | None = None, end_s: float | None = None
    ) -> "Figure":
        """A recording's 28 tracks under its tiers. Without `end_s`, 10 seconds of them."""
        from afdb.views.tracks import draw_tracks

        return self.store.read(lambda snapshot: draw_tracks(snapshot, recording_id, start_s, end_s))

    def plot_path(self, recording_id: str) -> "Figure":
        """A recording's alignment with the reference of its text."""
        from afdb.views.path import draw_path

        return self.store.read(lambda snapshot: draw_path(snapshot, recording_id))

    def _search(self, pattern: str, reader: Callable[[Snapshot], Answer]) -> Answer:
        """Read, unless the pattern is faulty or tests words or phones of a text that has since changed."""
        tests_text = parse(pattern).tests_text

        def checked(snapshot: Snapshot) -> Answer:
            if tests_text:
                from afdb.alignment.status import refuse_stale

                refuse_stale(snapshot)
            return reader(snapshot)

        return self.store.read(checked)


def _rows(
    snapshot: Snapshot,
    pattern: str,
    where: str | None,
    measures: bool,
    verdicts: str | None,
    aligned: bool,
    places: str | None,
) -> pl.DataFrame:
    if not (aligned or places):
        return search.matches(snapshot, pattern, where=where, measures=measures, verdicts=verdicts)
    if measures:
        raise AfdbError(
            "An aligned place may hold no run to measure. `afdb run CORPUS contrast` measures there."
        )
    from afdb.alignment.places import aligned_matches

    rows = aligned_matches(snapshot, pattern, where=where, places=places or "controls")
    return search.judged_places(snapshot, pattern, rows, verdicts) if verdicts else rows
