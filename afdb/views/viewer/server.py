"""Starting and stopping the viewer."""

import logging
import secrets
import socket
import sys
import threading
from typing import Any, Self

from waitress import create_server, wasyncore

from afdb.errors import AfdbError
from afdb.store.store import Store
from afdb.views.viewer.app import create_app
from afdb.views.viewer.verdict_queue import VerdictQueue

_LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 2**20
_THREADS = 6


class Viewer:
    """A server that runs in the background until `close`. Open its `url` in a browser."""

    def __init__(self, store: Store, *, port: int = 0, seed: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise AfdbError(f"--port {port}: {error}. Leave it out to get a free port.") from None
        self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
        self._verdicts = VerdictQueue(store)
        self._channels: dict[int, Any] = {}
        # It warns whenever a request has to wait its turn.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(
            create_app(store, self._verdicts, token, seed),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=_MAX_REQUEST_BYTES,
            # Past these sizes, waitress would put patient data in the temporary folder.
            inbuf_overflow=sys.maxsize,
            outbuf_overflow=sys.maxsize,
        )
        self._thread = threading.Thread(target=self._server.run, name="afdb viewer", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the viewer is closed or the user interrupts."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows cannot interrupt a wait without a limit.

    def close(self) -> None:
        """Stop listening, and store the verdicts that are still waiting."""
        if self._channels:
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
            self._thread.join()
        self._verdicts.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
