"""Who may ask a local server, and what the browser may do with its answers."""

import secrets
from pathlib import Path

from flask import Flask, Response, abort, current_app, g, request, url_for
from werkzeug.exceptions import HTTPException

from afdb.errors import AfdbError

# Any other name means that some site's address was pointed at this machine.
_HOSTS = ["127.0.0.1", "localhost"]

_POLICY = (
    "default-src 'none'; script-src 'self' 'nonce-{nonce}'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class _App(Flask):
    def send_static_file(self, filename: str) -> Response:
        response = super().send_static_file(filename)
        # Windows takes types from its registry, where `.js` is often plain text, which no browser will run.
        response.mimetype = "text/css" if filename.endswith(".css") else "text/javascript"
        return response


def guarded_app(module: str, token: str) -> Flask:
    """An application that refuses every request without the token, and answers errors as `{"error": ...}`.

    Its `static` and `templates` folders lie beside `module`. The token travels in the query string, which
    neither Flask nor waitress logs. A cookie would also go to every other server on this machine.
    """
    app = _App(module)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.config["TRUSTED_HOSTS"] = _HOSTS

    @app.before_request
    def check_token() -> None:
        g.nonce = secrets.token_urlsafe(16)
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the full address that afdb printed. It changes at each start.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers["Content-Security-Policy"] = _POLICY.format(nonce=g.nonce)
        return response

    @app.errorhandler(AfdbError)
    def explain(error: AfdbError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, str | None], int]:
        return {"error": error.description}, error.code or 500

    return app


def asset_addresses() -> dict[str, str]:
    """For a page's import map: the address, with the token, of each static file."""
    return {
        f"/static/{file.name}": url_for("static", filename=file.name, token=request.args["token"])
        for file in Path(str(current_app.static_folder)).iterdir()
    }
