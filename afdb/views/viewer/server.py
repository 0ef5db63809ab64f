"""Serving a guarded page on this computer, until it is closed or the process is told to stop."""

import logging
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from flask import Flask
from waitress import create_server, wasyncore

from afdb.errors import AfdbError

_LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 2**20
_THREADS = 6
# Being killed, and the closing of the terminal or of a Windows console.
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class LocalServer:
    """A server that runs in the background until `close`. Open its `url` in a browser.

    `make_app` gets the token that the address holds, and should build on `guard.guarded_app`.
    """

    def __init__(self, make_app: Callable[[str], Flask], port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except (OSError, OverflowError) as error:
            raise AfdbError(f"--port {port}: {error}. Leave it out to get a free port.") from None
        self.url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
        self._channels: dict[int, Any] = {}
        # It warns whenever a request has to wait its turn.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(
            make_app(token),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=_MAX_REQUEST_BYTES,
            # Past these sizes, waitress would put patient data in the temporary folder.
            inbuf_overflow=sys.maxsize,
            outbuf_overflow=sys.maxsize,
        )
        self._thread = threading.Thread(target=self._server.run, name="afdb server", daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until the server is closed or the user interrupts."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # Windows cannot interrupt a wait without a limit.

    def run_until_stopped(self, started: Callable[[], object]) -> None:
        """For a command: call `started`, serve until Ctrl+C or a signal to stop, and close in good order.

        Only a second Ctrl+C cuts the closing short. A terminal that goes away sends its signal twice.
        """
        heeded = [number for number in _STOPS if signal.getsignal(number) != signal.SIG_IGN]  # As by nohup.

        def handle(handler: Any) -> None:
            for number in heeded:
                signal.signal(number, handler)

        def stop(*arguments: object) -> None:
            handle(signal.SIG_IGN)
            raise KeyboardInterrupt

        with self:
            with suppress(KeyboardInterrupt):
                handle(stop)
                started()
                self.wait()
            handle(signal.SIG_IGN)

    def close(self) -> None:
        """Stop listening."""
        left: dict[int, Any] = {}

        def end_loop() -> None:
            left.update(self._channels)
            self._channels.clear()

        if self._channels:
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(end_loop)
            self._thread.join()
            # Not in the loop: a busy one would close the trigger's pipe before the line above writes to it.
            wasyncore.close_all(left)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
