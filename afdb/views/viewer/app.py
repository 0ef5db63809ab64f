"""The Flask application: the page, and the API that it asks."""

from pathlib import Path
from typing import Any

from flask import Flask, render_template, url_for
from werkzeug.exceptions import HTTPException

from afdb.errors import AfdbError
from afdb.store import schema
from afdb.store.library import named_queries
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store
from afdb.views.viewer.guard import guard
from afdb.views.viewer.listing import searched_recordings
from afdb.views.viewer.run_routes import run_routes
from afdb.views.viewer.search_routes import SearchRoutes
from afdb.views.viewer.speaker_routes import speaker_routes
from afdb.views.viewer.verdict_queue import VerdictQueue

_STATIC = Path(__file__).with_name("static")
# Of the columns that every recording has, only these make groups.
_RECORDING_GROUPS = {"speaker_id", "recording_id", "text_id", "visit"}


class _App(Flask):
    def send_static_file(self, filename: str) -> Any:
        response = super().send_static_file(filename)
        # Windows takes types from its registry, where `.js` is often plain text, which no browser will run.
        response.mimetype = "text/css" if filename.endswith(".css") else "text/javascript"
        return response


def create_app(store: Store, queue: VerdictQueue, token: str, seed: int) -> Flask:
    app = _App(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, token)
    for routes in (SearchRoutes(store, queue, seed).blueprint(), speaker_routes(store), run_routes(store)):
        app.register_blueprint(routes, url_prefix="/api")

    @app.get("/")
    def page() -> str:
        assets = {
            f"/static/{file.name}": url_for("static", filename=file.name, token=token)
            for file in _STATIC.iterdir()
        }
        return render_template("index.html", assets=assets)

    @app.get("/api/corpus")
    def corpus() -> dict[str, Any]:
        patterns = [{"name": name, **vars(query)} for name, query in named_queries("pattern").items()]
        return {**store.read(_contents), "patterns": patterns, "saving": queue.status()}

    @app.errorhandler(AfdbError)
    def explain(error: AfdbError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, str | None], int]:
        return {"error": error.description}, error.code or 500

    return app


def _contents(snapshot: Snapshot) -> dict[str, Any]:
    recordings, speakers = searched_recordings(snapshot, None).height, snapshot.row_count("speakers")
    technical = set(schema.table("recordings").types) - _RECORDING_GROUPS
    filled = snapshot.sql("SELECT count(COLUMNS(*)) FROM cohort").row(0, named=True)
    columns = [name for name, count in filled.items() if count and name not in technical]
    columns = [name for name in columns if not name.endswith("_original")]
    return {
        "description": f"{snapshot.root.name}: {speakers:,} speakers, {recordings:,} recordings",
        "columns": sorted({"role", *columns}),
    }
