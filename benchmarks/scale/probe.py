"""`python -m benchmarks.scale.probe FILE ARGUMENTS...` runs a command and writes its processor times."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import wraps
from inspect import getmembers, isfunction
from pathlib import Path
from typing import Any

from afdb.cli.main import invoke
from afdb.corpus import Corpus


class Stopwatch:
    """Adds up the time spent inside the API's methods."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def timed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            before, start = self.seconds, time.process_time()
            try:
                return method(*arguments, **options)
            finally:
                self.seconds = before + time.process_time() - start  # Replaces what inner calls added.

        return call


if __name__ == "__main__":
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # Keeps Praat in this process, whose time is counted.
    stopwatch = Stopwatch()
    for name, method in getmembers(Corpus, isfunction):
        if not name.startswith("_"):
            setattr(Corpus, name, stopwatch.timed(method))
    status = invoke(sys.argv[2:])
    Path(sys.argv[1]).write_text(json.dumps({"command_s": time.process_time(), "api_s": stopwatch.seconds}))
    sys.exit(status)
