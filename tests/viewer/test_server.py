"""The real server, on a loopback port of its own."""

import logging
import re
import signal
import subprocess
import sys
from http.client import HTTPConnection
from json import dumps, loads
from urllib.parse import urlsplit

import pytest

from afdb import AfdbError
from tests.viewer.study import PATTERN


def ask(url, path, *, query=None, host=None, body=None):
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    headers = {"Host": host or address.netloc, "Content-Type": "application/json"}
    target = f"{path}?{address.query if query is None else query}"
    connection.request("GET" if body is None else "POST", target, body and dumps(body), headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.fixture(scope="module")
def url(bare_study):
    with bare_study.serve() as viewer:
        yield viewer.url


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/speakers", "/api/runs", "/absent"])
@pytest.mark.parametrize("query", ["", "token=", "token=wrong", "token=%C3%A9"])
def test_every_request_needs_the_token(url, path, query):
    response = ask(url, path, query=query)
    assert response.status == 403
    assert "patient" not in response.text


def test_only_the_names_of_loopback_are_answered(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert ask(url, "/api/speakers", host="localhost:8700").status == 200
    refused = ask(url, "/api/speakers", host="clinic.example")
    assert refused.status == 400
    assert "patient" not in refused.text


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/speakers"])
def test_the_browser_may_keep_nothing_and_load_nothing_from_elsewhere(url, path):
    response = ask(url, path)
    assert response.status == 200
    assert response.headers["Cache-Control"] == "no-store"
    assert response.headers["Referrer-Policy"] == "no-referrer"
    assert "Set-Cookie" not in response.headers
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert not re.search(r"unsafe|http|\*", response.headers["Content-Security-Policy"])


def test_the_token_is_new_each_time_and_never_logged(url, bare_study, caplog, monkeypatch):
    monkeypatch.setattr("afdb.views.viewer.run_routes.stored_runs", lambda snapshot: 1 / 0)
    with caplog.at_level(logging.DEBUG), bare_study.serve() as viewer:
        assert ask(viewer.url, "/api/runs").status == 500
    token = urlsplit(viewer.url).query.removeprefix("token=")
    assert token not in url
    assert "ZeroDivisionError" in caplog.text
    assert token not in caplog.text


def test_closing_survives_a_loop_that_a_request_wakes_first(bare_study, monkeypatch):
    viewer = bare_study.serve()
    trigger = viewer._server.trigger
    pull = trigger._physical_pull
    monkeypatch.setattr(trigger, "_physical_pull", lambda: (pull(), viewer._thread.join(), pull()))
    viewer.close()
    bare_study.serve(port=urlsplit(viewer.url).port).close()


def test_a_port_in_use_is_a_clear_error(url, bare_study):
    with pytest.raises(AfdbError, match="--port"):
        bare_study.serve(port=urlsplit(url).port)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_the_command_saves_its_verdicts_when_told_to_stop(study, name):
    command = [sys.executable, "-m", "afdb", "serve", study.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            found = loads(ask(url, "/api/searches", body={"pattern": PATTERN, "blind": True}).text)["matches"]
            with study.store.locked():
                ask(
                    url,
                    "/api/verdicts",
                    body=[{"handle": each["handle"], "verdict": "accepted"} for each in found],
                )
                server.send_signal(getattr(signal, name))
                assert any("Saving the last verdicts" in line for line in server.stderr)
                server.send_signal(getattr(signal, name))
            assert server.wait(60) == 0
        finally:
            server.kill()
    assert study.precision()["judged"][0] == len(found) == 25
