"""What the search tab asks: matches, their counts, curves and scenes, and verdicts on them."""

from dataclasses import asdict
from itertools import count
from typing import Any, TypeVar

import polars as pl
from flask import Blueprint, abort, request

from afdb.errors import AfdbError
from afdb.measures.tokens import TokenChoice
from afdb.patterns.search import Search
from afdb.patterns.verdicts import checked_verdict, precision
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.views.cells import shown_table
from afdb.views.viewer.beside import scenes_side_by_side
from afdb.views.viewer.group_curves import group_curves
from afdb.views.viewer.listing import PAGE_SIZE, Listing, MatchListing
from afdb.views.viewer.scenes import blind_scene, find_recording, stretch_round
from afdb.views.viewer.token_listing import TokenListing
from afdb.views.viewer.verdict_queue import VerdictQueue

_PAGE_GROUPS = 1000
_SIGHTED_COLUMNS = ("speaker_id", "recording_id", "role", "visit", "anchor_s")

Answer = dict[str, Any]
AnyListing = TypeVar("AnyListing", bound=Listing)


class SearchRoutes:
    """The page knows a match only by its handle: its search's number and its place in that listing."""

    def __init__(self, store: Store, queue: VerdictQueue, seed: int) -> None:
        self._store = store
        self._queue = queue
        self._seed = seed
        self._numbers = count(1)
        self._listings: dict[int, Listing] = {}
        # A filter may name a patient, so a tab that reloads asks for its form here, and stores none of it.
        self._forms: dict[int, Answer] = {}

    def blueprint(self) -> Blueprint:
        routes = Blueprint("search", __name__)
        routes.post("/searches")(self.start)
        for answer in (
            self.form,
            self.matches,
            self.states,
            self.total,
            self.counts,
            self.curves,
            self.precision,
        ):
            routes.get(f"/searches/<int:number>/{answer.__name__}")(answer)
        routes.get("/matches/<handle>")(self.scenes)
        routes.get("/matches/<handle>/measures")(self.measures)
        routes.post("/verdicts")(self.verdicts)
        return routes

    def start(self) -> Answer:
        form = request.json if isinstance(request.json, dict) else {}
        number = next(self._numbers)
        self._listings[number] = listing = self._listed(form)
        self._forms[number] = form
        return {"search": number, "blind": listing.blind, "page_size": PAGE_SIZE, **self.matches(number)}

    def _listed(self, form: Answer) -> Listing:
        where, task, verdicts = (str(form.get(name) or "") or None for name in ("where", "task", "verdicts"))
        if form.get("find") == "sounds":
            names = (str(form.get(name) or "") for name in ("phone", "word", "previous", "next"))
            phone, word, previous, following = names
            return TokenListing(self._store, TokenChoice(phone, word, previous, following, where, task))
        if not isinstance(form.get("pattern"), str):
            abort(400, "A search needs a pattern.")
        search = Search(form["pattern"], where, task, verdicts=verdicts)
        return MatchListing(self._store, search, blind=bool(form.get("blind")), seed=self._seed)

    def form(self, number: int) -> Answer:
        return self._forms.get(number, {})

    def matches(self, number: int) -> Answer:
        listing = self._listing(number)
        offset = max(request.args.get("offset", 0, type=int), 0)
        rows, more = listing.page(offset)
        if rows.is_empty():
            return {"matches": [], "more": False}
        shown = listing.described(rows).select("word", "phone", *(() if listing.blind else _SIGHTED_COLUMNS))
        listed = [
            {"handle": f"{number}-{index}", **({} if state["gone"] else row), **state}
            for index, row, state in zip(count(offset), shown.to_dicts(), self._states(listing, rows))
        ]
        return {"matches": listed, "more": more}

    def states(self, number: int) -> list[Answer]:
        """How the first `count` matches stand now."""
        listing = self._listing(number)
        return self._states(listing, listing.found.head(request.args.get("count", 0, type=int)))

    def _states(self, listing: Listing, rows: pl.DataFrame) -> list[Answer]:
        gone = listing.gone(rows)
        verdicts = (
            self._queue.current(listing.judged(rows))
            if isinstance(listing, MatchListing)
            else [None] * len(gone)
        )
        return [
            {"verdict": None if lost else verdict, "gone": lost}
            for verdict, lost in zip(verdicts, gone, strict=True)
        ]

    def total(self, number: int) -> Answer:
        return {"total": self._of_pattern(number).total}

    def counts(self, number: int) -> Answer:
        listing = _sighted(self._listing(number))
        rows, notes = self._store.read(lambda snapshot: listing.counts(snapshot, _by()))
        page = shown_table(rows, _PAGE_GROUPS, request.args.get("offset", 0, type=int))
        return {"counts": page, "total": rows["matches"].sum(), "notes": notes}

    def curves(self, number: int) -> Answer:
        listing = _sighted(self._of_pattern(number))
        return self._store.read(lambda snapshot: group_curves(snapshot, listing, _by()))

    def precision(self, number: int) -> list[Answer]:
        """While judging, a count by role would tell whose match has just been judged."""
        listing = self._of_pattern(number)
        rows = self._store.read(lambda snapshot: precision(snapshot, listing.pattern.text))
        return (rows.filter(role="all") if listing.blind else rows).to_dicts()

    def scenes(self, handle: str) -> Answer:
        number, index = _located(handle)
        listing = self._listing(number)
        match = listing.match(index)
        stretch = stretch_round(match["start_s"], match["anchor_s"], match["end_s"])

        def read(snapshot: Snapshot) -> Answer:
            recording = find_recording(snapshot, match["recording_id"])
            if recording["frames_hash"] != match["frames_hash"]:
                raise AfdbError("This recording has changed since the search. Search again.")
            if listing.blind:
                title = f"Match {index + 1:,}"
                return {"scenes": [blind_scene(snapshot, recording, stretch, listing.features, title)]}
            return scenes_side_by_side(snapshot, recording, stretch, listing.features)

        return self._store.read(read)

    def measures(self, handle: str) -> Answer:
        number, index = _located(handle)
        listing = self._listing(number)
        return (
            listing.measures(index) if isinstance(listing, TokenListing) else abort(409, "This needs sounds.")
        )

    def verdicts(self) -> Answer:
        """One that says which verdict it had `seen` is refused if the match has another by now."""
        given, seen, handles = {}, {}, {}
        for item in request.json if isinstance(request.json, list) else [None]:
            match item:
                case {"handle": str(handle), "verdict": verdict, **rest}:
                    number, index = _located(handle)
                case _:
                    abort(400, "Send a list of handles with their verdicts.")
            if not (listing := self._of_pattern(number)).blind:
                abort(409, "Verdicts are given blind.")
            [judged] = listing.judged(pl.DataFrame([listing.match(index)]))
            given[judged], handles[judged] = checked_verdict(verdict), handle
            if "seen" in rest:
                seen[judged] = checked_verdict(rest["seen"])
        refused = [handles[judged] for judged in self._queue.put(given, seen)]
        return {**asdict(self._queue.status()), "refused": refused}

    def _listing(self, number: int) -> Listing:
        return self._listings.get(number) or abort(404, "There is no such search.")

    def _of_pattern(self, number: int) -> MatchListing:
        listing = self._listing(number)
        return listing if isinstance(listing, MatchListing) else abort(409, "This needs a pattern.")


def _sighted(listing: AnyListing) -> AnyListing:
    return abort(409, "Groups are withheld while judging.") if listing.blind else listing


def _located(handle: str) -> tuple[int, int]:
    number, _, index = handle.partition("-")
    if not (number.isdecimal() and index.isdecimal()):
        abort(404, "There is no such match.")
    return int(number), int(index)


def _by() -> str:
    return request.args.get("by") or "role"
