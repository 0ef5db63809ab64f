"""The viewer: its page, and the API that the page asks."""

from dataclasses import asdict
from typing import Any

from flask import Flask, render_template

from afdb.recordings.tasks import TASKS
from afdb.store import registry, schema
from afdb.store.library import named_queries
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.views.viewer.guard import asset_addresses, guarded_app
from afdb.views.viewer.run_routes import run_routes
from afdb.views.viewer.search_routes import SearchRoutes
from afdb.views.viewer.server import LocalServer
from afdb.views.viewer.speaker_routes import speaker_routes
from afdb.views.viewer.verdict_queue import VerdictQueue

# Of the columns that every recording has, only these make groups.
_RECORDING_GROUPS = {"speaker_id", "recording_id", "text_id", "visit"}


class Viewer(LocalServer):
    """The viewer, running in the background until `close`. Open its `url` in a browser."""

    def __init__(self, store: Store, *, port: int = 0, seed: int = 0) -> None:
        self._verdicts = VerdictQueue(store)
        super().__init__(lambda token: create_app(store, self._verdicts, token, seed), port)

    def close(self) -> None:
        """Stop listening, and store the verdicts that are still waiting."""
        super().close()
        self._verdicts.close()


def create_app(store: Store, queue: VerdictQueue, token: str, seed: int) -> Flask:
    app = guarded_app(__name__, token)
    for routes in (SearchRoutes(store, queue, seed).blueprint(), speaker_routes(store), run_routes(store)):
        app.register_blueprint(routes, url_prefix="/api")

    @app.get("/")
    def page() -> str:
        return render_template("index.html", assets=asset_addresses())

    @app.get("/api/corpus")
    def corpus() -> dict[str, Any]:
        patterns = [{"name": name, **vars(query)} for name, query in named_queries("pattern").items()]
        return {**store.read(_contents), "patterns": patterns}

    @app.get("/api/status")
    def status() -> dict[str, Any]:
        """Every tab keeps asking this. `data` and `verdicts` change when those do."""
        saving, snapshot = queue.status(), store.snapshot()
        verdicts = f"{snapshot.number} {queue.changes}"
        return {"saving": asdict(saving), "data": _data_revision(snapshot), "verdicts": verdicts}

    return app


def _data_revision(snapshot: Snapshot) -> int:
    """The last commit that changed more than verdicts and measures."""
    aside = {"verdicts", *(entry.name for entry in registry.tables() if entry.made_by == "measure")}
    return max(
        (number for table, number in snapshot.manifest.revisions.items() if table not in aside), default=0
    )


def _contents(snapshot: Snapshot) -> dict[str, Any]:
    recordings, speakers = snapshot.row_count("recordings"), snapshot.row_count("speakers")
    technical = set(schema.table("recordings").types) - _RECORDING_GROUPS
    filled = snapshot.sql("SELECT count(COLUMNS(*)) FROM cohort").row(0, named=True)
    columns = [name for name, count in filled.items() if count and name not in technical]
    columns = [name for name in columns if not name.endswith("_original")]
    tasks = snapshot.sql("SELECT DISTINCT speech_task FROM cohort")["speech_task"]
    return {
        "description": f"{snapshot.root.name}: {speakers:,} speakers, {recordings:,} recordings",
        "columns": sorted({"role", *columns}),
        "tasks": [task for task in TASKS if task in tasks],
    }
