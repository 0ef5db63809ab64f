"""A command in a process of its own, which watches its own writes so that a kill can be aimed at one."""

import io
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

from afdb.cli.main import invoke
from afdb.store.manifest import LOCK, MANIFEST

_WRITES = {"open", "os.rename", "os.remove", "os.link", "os.rmdir"}
_PATIENCE_S = 300

if "forkserver" in multiprocessing.get_all_start_methods():
    _CONTEXT = multiprocessing.get_context("forkserver")
    _CONTEXT.set_forkserver_preload(["testbed.faults.libraries"])
else:
    _CONTEXT = multiprocessing.get_context("spawn")


# A command line, or a function that writes as a server does.
Work = list[str] | Callable[[], None]


@dataclass(frozen=True)
class Aim:
    """The process dies `delay_s` after it begins its `write`th change to a file; 0 is the command's start."""

    write: int
    delay_s: float


@dataclass
class Outcome:
    """`status` is None if the command was killed before it returned."""

    status: int | None = None
    output: str = ""
    writes: int = 0
    manifests: list[bytes] = field(default_factory=list)


def run_command(
    work: Work,
    corpus: Path,
    aim: Aim | None = None,
    prepare: Callable[[], None] | None = None,
    on_write: Callable[[Outcome], None] | None = None,
) -> Outcome:
    """`prepare` is called in the new process, before the command. `on_write` is called in this one."""
    reading, writing = _CONTEXT.Pipe(duplex=False)
    process = _CONTEXT.Process(target=_child, args=(work, corpus, aim, prepare, writing))
    process.start()
    writing.close()
    outcome = Outcome()
    try:
        while reading.poll(_PATIENCE_S):
            match reading.recv():
                case ("write", manifest):
                    outcome.writes += 1
                    outcome.manifests += [manifest] if manifest else []
                    if on_write:
                        on_write(outcome)
                case ("end", status, output):
                    outcome.status, outcome.output = status, output
        raise TimeoutError(f"{work} hangs")
    except (EOFError, ConnectionError):
        process.join()
        if outcome.status is None and (aim is None or process.exitcode == 1):
            raise RuntimeError(f"{work} crashed with status {process.exitcode}") from None
        return outcome
    finally:
        process.kill()
        reading.close()


def _child(work, corpus, aim, prepare, pipe):
    writes, inside, lock = 0, str(corpus), threading.RLock()

    def watch(event, details):
        nonlocal writes
        if (
            event in _WRITES
            and (path := _written_path(event, details)).startswith(inside)
            and LOCK not in path
        ):
            publishes = event == "os.rename" and path == str(corpus / MANIFEST)
            with lock:
                writes += 1
                pipe.send(("write", Path(details[0]).read_bytes() if publishes else None))
                if aim and aim.write == writes:
                    _die_after(aim.delay_s)

    if prepare:
        prepare()
    sys.addaudithook(watch)
    if aim and aim.write == 0:
        _die_after(aim.delay_s)
    with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        status = (work() or 0) if callable(work) else invoke(work)
    with lock:
        pipe.send(("end", status, output.getvalue()))
    _die()  # What the command acknowledged must not depend on a tidy exit.


def _written_path(event, details):
    if event == "open" and not details[2] & (os.O_WRONLY | os.O_RDWR):
        return ""
    return str(details[1] if event in ("os.rename", "os.link") else details[0])


def _die_after(delay_s):
    if delay_s:
        sys.setswitchinterval(1e-4)
        threading.Timer(delay_s, _die).start()
    else:
        _die()


def _die():
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
