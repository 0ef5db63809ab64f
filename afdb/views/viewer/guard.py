"""Who may ask the viewer, and what the browser may do with its answers."""

import secrets

from flask import Flask, Response, abort, g, request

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


def guard(app: Flask, token: str) -> None:
    """Refuse every request without the token.

    It travels in the query string, which neither Flask nor waitress logs. A cookie would also go to
    every other server on this machine, whatever its port.
    """
    app.config["TRUSTED_HOSTS"] = _HOSTS

    @app.before_request
    def check_token() -> None:
        g.nonce = secrets.token_urlsafe(16)
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the full address that `afdb serve` printed. It changes at each start.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers["Content-Security-Policy"] = _POLICY.format(nonce=g.nonce)
        return response
