"""The processor time and peak memory of commands, each in a process of its own. It needs Linux."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

import psutil

from afdb.cli.main import invoke
from afdb.corpus import Corpus


def costs(steps: Mapping[str, str], folder: Path) -> Iterator[tuple[str, str]]:
    """Each step's cell. In its command line `{}` is the folder, and the corpus is its `study` or `old`."""
    for step, line in steps.items():
        command, *rest = shlex.split(line)
        corpus = [] if "{}/old" in rest else ["{}/study"]
        arguments = [word.replace("{}", str(folder)) for word in (command, *corpus, *rest)]
        probe = [sys.executable, "-m", __name__, str(folder / "cost.json"), *arguments]
        ended = subprocess.run(probe, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if ended.returncode:
            print(ended.stderr, file=sys.stderr)
            yield step, "**failed**"
        else:
            cost = json.loads((folder / "cost.json").read_text())
            yield step, "{command_s:.1f} ({api_s:.1f}), {megabytes:.0f}".format(**cost)


def print_table(columns: Mapping[str, Iterable[tuple[str, str]]]) -> None:
    table: dict[str, list[str]] = {}
    for name, cells in columns.items():
        for step, cell in cells:
            print(f"{name}: {step}: {cell}", file=sys.stderr)
            table.setdefault(step, []).append(cell)
    print("Processor seconds of the command (of its API call), peak megabytes\n")
    rows = [[step, *cells] for step, cells in table.items()]
    for row in [["Command", *columns], ["---"] * (len(columns) + 1), *rows]:
        print(f"| {' | '.join(row)} |")


def _processor_seconds() -> float:
    """Of this process, of the workers that have ended, and of those that wait for more."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children()))


def _peak_megabytes() -> float:
    """Of this process and the workers that are still there."""
    processes = [psutil.Process(), *psutil.Process().children()]
    statuses = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024 / 1e6


class _Stopwatch:
    """Adds up the time spent inside the API's methods."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def timed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            before, start = self.seconds, _processor_seconds()
            try:
                return method(*arguments, **options)
            finally:
                self.seconds = before + _processor_seconds() - start  # Replaces what inner calls added.

        return call


if __name__ == "__main__":
    stopwatch = _Stopwatch()
    for name, method in getmembers(Corpus, isfunction):
        if name == "__init__" or not name.startswith("_"):
            setattr(Corpus, name, stopwatch.timed(method))
    status = invoke(sys.argv[2:])
    cost = {"command_s": _processor_seconds(), "api_s": stopwatch.seconds, "megabytes": _peak_megabytes()}
    Path(sys.argv[1]).write_text(json.dumps(cost))
    sys.exit(status)
