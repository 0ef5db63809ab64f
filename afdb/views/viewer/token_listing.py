"""The sounds that a choice of tokens selects, to step through like a pattern's matches."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from afdb.measures.tokens import TokenChoice, select_tokens
from afdb.patterns.search import group_columns, with_visit
from afdb.patterns.sql.scope import one_of
from afdb.store.snapshot import Snapshot
from afdb.store.sql import identifier, literal
from afdb.store.store import Store
from afdb.views.cells import shown
from afdb.views.viewer.listing import Listing
from afdb.views.viewer.scenes import MANNERS

_LISTED = ["word", "phone", "speaker_id", "role", "visit", "frames_hash"]


class TokenListing(Listing):
    """Listing them measures nothing, unless the filter asks for a measure."""

    def __init__(self, store: Store, choice: TokenChoice) -> None:
        self._choice = choice
        super().__init__(store, self._tokens())

    @property
    def features(self) -> list[str]:
        return list(MANNERS)

    def counts(self, snapshot: Snapshot, by: str) -> tuple[pl.DataFrame, list[str]]:
        recordings = self.found["recording_id"].unique().to_list()
        columns = with_visit(snapshot, group_columns(snapshot, by), one_of(recordings))
        keys = ", ".join(map(identifier, columns))
        query = f"""SELECT {keys}, count(*) AS matches, count(DISTINCT speaker_id) AS speakers
            FROM listed JOIN cohort USING (recording_id) GROUP BY ALL ORDER BY ALL"""
        return snapshot.sql(query, listed=self.found.select("recording_id")), []

    def described(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows

    def measures(self, index: int) -> dict[str, str]:
        """What was heard in one token, and the measures that suit it. Only its recording is measured."""
        token = self.match(index)
        choice = replace(self._choice, where=f"recording_id = {literal(token['recording_id'])}")
        rows = self._store.read(lambda snapshot: select_tokens(snapshot, choice, brief=True))
        values = next(rows.filter(start_s=token["start_s"]).iter_rows(named=True), {})
        return {name: shown(value) for name, value in values.items() if name not in token and shown(value)}

    def _tokens(self) -> Iterator[pl.DataFrame]:
        rows = self._store.read(lambda snapshot: select_tokens(snapshot, self._choice, _LISTED))
        yield rows.with_columns(anchor_s="start_s")
