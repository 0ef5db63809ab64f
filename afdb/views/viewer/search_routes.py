"""What the search tab asks: matches, their counts, curves and scenes, and verdicts on them."""

from dataclasses import asdict
from itertools import count
from typing import Any

import polars as pl
from flask import Blueprint, abort, request

from afdb.errors import AfdbError
from afdb.patterns import search
from afdb.patterns.language.syntax import Pattern
from afdb.patterns.verdicts import checked_verdict, precision
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.timebase import frame_at
from afdb.views.cells import shown_table
from afdb.views.viewer.beside import scenes_side_by_side
from afdb.views.viewer.group_curves import group_curves
from afdb.views.viewer.listing import PAGE_SIZE, Listing
from afdb.views.viewer.scenes import Stretch, blind_scene, find_recording
from afdb.views.viewer.verdict_queue import VerdictQueue
from afdb.views.viewer.words import words_at_anchors

_MAX_GROUPS = 1000
_MAX_TRACKS = 5
# A scene reaches this far on each side of the anchor, and farther if the match does.
_LEAST_REACH, _MOST_REACH, _MARGIN = 60, 250, 20

Answer = dict[str, Any]


class SearchRoutes:
    """The page knows a match only by its handle: its search's number and its place in that listing."""

    def __init__(self, store: Store, queue: VerdictQueue, seed: int) -> None:
        self._store = store
        self._queue = queue
        self._seed = seed
        self._numbers = count(1)
        self._listings: dict[int, Listing] = {}

    def blueprint(self) -> Blueprint:
        routes = Blueprint("search", __name__)
        routes.post("/searches")(self.start)
        for answer in (self.matches, self.total, self.counts, self.curves, self.precision):
            routes.get(f"/searches/<int:number>/{answer.__name__}")(answer)
        routes.get("/matches/<handle>")(self.scenes)
        routes.post("/verdicts")(self.verdicts)
        return routes

    def start(self) -> Answer:
        match request.json:
            case {"pattern": str(pattern), **options}:
                where, verdicts = (str(options.get(name) or "") or None for name in ("where", "verdicts"))
            case _:
                abort(400, "A search needs a pattern.")
        blind = bool(options.get("blind"))
        listing = Listing(self._store, pattern, where=where, verdicts=verdicts, blind=blind, seed=self._seed)
        number = next(self._numbers)
        self._listings[number] = listing
        page = self.matches(number)
        return {"search": number, "blind": blind, "page_size": PAGE_SIZE, **page}

    def matches(self, number: int) -> Answer:
        listing = self._listing(number)
        offset = max(request.args.get("offset", 0, type=int), 0)
        rows, more = listing.page(offset)
        if rows.is_empty():
            return {"matches": [], "more": False}
        # The queue is read first: a verdict that leaves it meanwhile is in the table by then.
        waiting = self._queue.waiting()
        stored, words = self._store.read(
            lambda now: (_stored_verdicts(now, rows), words_at_anchors(now, rows))
        )
        listed = [
            {
                "handle": f"{number}-{offset + index}",
                "word": words[index],
                "verdict": waiting.get(
                    listing.judged(row), stored.get((row["match_id"], row["recording_id"]))
                ),
                **{name: row[name] for name in ("recording_id", "role", "anchor_s") if not listing.blind},
            }
            for index, row in enumerate(rows.iter_rows(named=True))
        ]
        return {"matches": listed, "more": more}

    def total(self, number: int) -> Answer:
        return {"total": self._listing(number).total}

    def counts(self, number: int) -> Answer:
        listing = self._sighted(number)
        rows = self._store.read(
            lambda snapshot: search.Search(
                listing.pattern.text, listing.where, verdicts=listing.verdicts
            ).counts(snapshot, _by())
        )
        return {"counts": shown_table(rows, _MAX_GROUPS), "total": rows["matches"].sum()}

    def curves(self, number: int) -> Answer:
        listing = self._sighted(number)
        return self._store.read(lambda snapshot: group_curves(snapshot, listing, _by()))

    def precision(self, number: int) -> list[Answer]:
        """While judging, a count by role would tell whose match has just been judged."""
        listing = self._listing(number)
        rows = self._store.read(lambda snapshot: precision(snapshot, listing.pattern.text))
        return (rows.filter(role="all") if listing.blind else rows).to_dicts()

    def scenes(self, handle: str) -> Answer:
        listing, index = self._located(handle)
        match = listing.match(index)
        stretch, features = _stretch_round(match), _features_of(listing.pattern)

        def read(snapshot: Snapshot) -> Answer:
            recording = find_recording(snapshot, match["recording_id"])
            if recording["frames_hash"] != match["frames_hash"]:
                raise AfdbError("This recording has changed since the search. Search again.")
            if listing.blind:
                return {
                    "scenes": [blind_scene(snapshot, recording, stretch, features, f"Match {index + 1:,}")]
                }
            return scenes_side_by_side(snapshot, recording, stretch, features)

        return self._store.read(read)

    def verdicts(self) -> Answer:
        given = {}
        for item in request.json if isinstance(request.json, list) else [None]:
            match item:
                case {"handle": str(handle), "verdict": verdict}:
                    listing, index = self._located(handle)
                case _:
                    abort(400, "Send a list of handles with their verdicts.")
            if not listing.blind:
                abort(409, "Verdicts are given blind.")
            given[listing.judged(listing.match(index))] = checked_verdict(verdict)
        self._queue.put(given)
        return asdict(self._queue.status())

    def _listing(self, number: int) -> Listing:
        return self._listings.get(number) or abort(404, "There is no such search.")

    def _sighted(self, number: int) -> Listing:
        listing = self._listing(number)
        return abort(409, "Groups are withheld while judging.") if listing.blind else listing

    def _located(self, handle: str) -> tuple[Listing, int]:
        number, _, index = handle.partition("-")
        if not (number.isdecimal() and index.isdecimal()):
            abort(404, "There is no such match.")
        return self._listing(int(number)), int(index)


def _by() -> str:
    return request.args.get("by") or "role"


def _stored_verdicts(snapshot: Snapshot, matches: pl.DataFrame) -> dict[tuple[str, str], str]:
    if not snapshot.row_count("verdicts"):
        return {}
    rows = snapshot.sql(
        "SELECT match_id, recording_id, verdict FROM verdicts SEMI JOIN page USING (match_id)",
        page=matches.select("match_id"),
    )
    return {(match_id, recording_id): verdict for match_id, recording_id, verdict in rows.iter_rows()}


def _stretch_round(match: dict) -> Stretch:
    start, anchor, end = (frame_at(match[name]) for name in ("start_s", "anchor_s", "end_s"))
    before, after = (
        min(max(reach + _MARGIN, _LEAST_REACH), _MOST_REACH) for reach in (anchor - start, end - anchor)
    )
    return Stretch(anchor - before, anchor + after, (start, anchor, end))


def _features_of(pattern: Pattern) -> list[str]:
    tested = [test.feature for branch in pattern.branches for step in branch.steps for test in step.features]
    return list(dict.fromkeys(filter(None, [pattern.target_feature, *tested])))[:_MAX_TRACKS]
