import os
import socket
import subprocess
import sys
import threading
import time
from itertools import count, islice
from pathlib import Path

import pytest

import afdb
from afdb import workers
from afdb.ingest.audio import staging
from afdb.workers import core_count, parallel_map
from tests.ingest.helpers import problems

HTTP_OPTIONS = "--no-dashboard --dashboard-address 127.0.0.1:0"


def test_results_keep_their_order_and_few_items_are_taken_ahead():
    items = count()

    def slow_when_even(item):
        time.sleep(0.002 * (item % 2 == 0))
        return item**2

    results = parallel_map(slow_when_even, items, description="Squaring")
    assert list(islice(results, 10)) == [item**2 for item in range(10)]
    results.close()
    assert next(items) <= 10 + 4 * core_count()


def test_all_cores_work_at_once_and_an_error_comes_through():
    barrier = threading.Barrier(core_count(), timeout=30)
    assert sorted(parallel_map(lambda _: barrier.wait(), range(core_count()), description="")) == [
        *range(core_count())
    ]
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda item: 1 / item, [1, 0], description=""))


def test_processes_keep_the_order_and_a_death_is_one_clear_error():
    assert list(parallel_map(abs, range(-9, 0), description="", processes=True)) == [*range(9, 0, -1)]
    with pytest.raises(afdb.AfdbError, match="enough memory"):
        list(parallel_map(os._exit, [1], description="", processes=True))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler on loopback, and a function that starts a worker's process."""
    distributed = pytest.importorskip("distributed")
    started = []
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=0, processes=True, **options) as local:

        def start_worker():
            command = [
                sys.executable,
                "-m",
                "dask",
                "worker",
                local.scheduler_address,
                "--no-nanny",
                "--nthreads=1",
            ]
            command += ["--host=127.0.0.1", "--memory-limit=0", *HTTP_OPTIONS.split()]
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
            started.append(
                subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
            )
            return started[-1]

        yield local.scheduler_address, start_worker
        for worker in started:
            worker.kill()
            worker.wait()


def test_a_cluster_gives_the_same_corpus_though_a_worker_is_killed(
    cluster, study, sources, tmp_path, monkeypatch
):
    address, start_worker = cluster
    first, keep = start_worker(), staging.StagingArea._keep

    def kill_then_keep(*arguments):
        if first.poll() is None:
            first.kill()
            first.wait()
            start_worker()
        return keep(*arguments)

    monkeypatch.setattr(staging.StagingArea, "_keep", kill_then_keep)
    (sources / "audio" / "z.wav").write_text("Not audio")
    # The workers stand in another folder, so these paths lead nowhere for them.
    monkeypatch.chdir(sources)
    remote = afdb.open(tmp_path / "remote", create=True)
    remote.ingest("audio", text_id="text", model="paper", scheduler=address, skip_bad=True)
    assert first.poll() is not None
    for query in ("FROM recordings ORDER BY 1", "FROM frames ORDER BY 1, 2"):
        assert remote.sql(query).equals(study.sql(query))
    assert remote.check() == []


def test_the_manuals_recipes_keep_dasks_http_server_on_loopback():
    page = (Path(__file__).parents[2] / "docs" / "cluster.md").read_text("utf-8")
    commands = [line for line in page.splitlines() if line.startswith("dask ")]
    assert len(commands) == 4 and all(command.endswith(HTTP_OPTIONS) for command in commands)


def test_a_scheduler_that_is_not_there(corpus, sources, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert "Cannot connect" in problems(corpus.ingest, sources / "audio", scheduler=address)[0]
