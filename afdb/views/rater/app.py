"""The rater's server. It gives out the current item's sound, takes its answer, and can do nothing else."""

import secrets
from dataclasses import asdict
from typing import Any

from flask import Flask, Response, abort, render_template, request

from afdb.acoustics.loudness import RATE
from afdb.errors import AfdbError
from afdb.listening.session import MOST_CHARACTERS, NotTakenError, Progress, Session
from afdb.progress import log
from afdb.views.viewer.guard import asset_addresses, guarded_app
from afdb.views.viewer.server import LocalServer

_MOST_PLAYS = 10_000


class RaterServer(LocalServer):
    """A listening experiment, running in the background until `close`. Give its `url` to the rater."""

    def __init__(self, session: Session, *, port: int = 0) -> None:
        self.session = session
        super().__init__(lambda token: create_app(session, token), port)

    def progress(self) -> tuple[int, int]:
        """How many trials are done, and how many are left."""
        done, waiting = _progress(self.session)
        return done, len(waiting)


def create_app(session: Session, token: str) -> Flask:
    app = guarded_app(__name__, token)
    # The page knows a trial only by a random handle. A repeat has its own.
    handles = [secrets.token_hex(16) for _ in session.trials]
    played: dict[str, int] = {}

    @app.get("/")
    def page() -> str:
        return render_template("index.html", assets=asset_addresses(), experiment=session.experiment)

    @app.get("/api/trial")
    def trial() -> dict[str, Any]:
        done, waiting = _progress(session)
        if (at := min(waiting, default=None)) is None:
            return {"done": done, "left": 0}
        asked = {"handle": handles[at], "scales": list(map(asdict, waiting[at]))}
        return {"done": done, "left": len(waiting), **asked, "rate": RATE, "most_characters": MOST_CHARACTERS}

    @app.get("/api/sound/<handle>")
    def sound(handle: str) -> Response:
        at = min(_progress(session).waiting, default=None)
        if at is None or handles[at] != handle:
            abort(409, "The list has moved on.")
        samples = session.trials[at].item.sound(session.store.root)
        played[handle] = at
        return Response(samples.astype("<f4").tobytes(), mimetype="application/octet-stream")

    @app.post("/api/answer/<handle>")
    def answer(handle: str) -> dict[str, Any]:
        given = request.json if isinstance(request.json, dict) else {}
        answers, plays = given.get("answers"), given.get("plays", 0)
        if handle not in played or not isinstance(answers, dict) or plays not in range(1, _MOST_PLAYS):
            abort(400, "Listen first, and then answer.")
        session.answer(played[handle], answers, int(plays))
        return {}

    app.register_error_handler(NotTakenError, lambda error: ({"error": str(error)}, 409))
    app.register_error_handler(AfdbError, _tell_researcher)
    app.register_error_handler(OSError, _tell_researcher)
    return app


def _progress(session: Session) -> Progress:
    return session.store.read(session.progress)


def _tell_researcher(error: Exception) -> tuple[dict[str, str], int]:
    """The cause may name a recording or a folder, so only the terminal gets it."""
    log.error("Error: %s", error)
    return {"error": "Something went wrong. Please tell the researcher, whose terminal shows the cause."}, 503
