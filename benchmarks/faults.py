"""`python -m benchmarks.faults --kills 500` prints what the kills hit, and fails if any did harm."""

import logging
import random
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from testbed.faults.cases import cases
from testbed.faults.study import build_study
from testbed.faults.trials import Rehearsal, Trial, kill, random_aim, rehearse

_LATE = "after it returned"
_HEADINGS = (
    *("Command", "Kills", "While writing", "After its commit", "Too late"),
    *("Given again", "Reads", "Other commits", "Faults"),
)


def row(name: str, trials: list[Trial]) -> str:
    kills = [trial for trial in trials if trial.moment != _LATE]
    cells = [
        len(kills),
        sum(trial.moment == "while writing" for trial in kills),
        sum(trial.committed for trial in kills),
        len(trials) - len(kills),
        sum(trial.given_again for trial in trials),
        sum(trial.reads for trial in trials),
        sum(trial.other_commits for trial in trials),
        sum(bool(trial.faults) for trial in trials),
    ]
    return f"| {name} | {' | '.join(map(str, cells))} |"


def killed(rehearsal: Rehearsal, turn: int, seed: int) -> list[Trial]:
    """One kill, after any that came too late. Every third has company, and every fourth is given again."""
    name, trials = rehearsal.case.name, list[Trial]()
    draws = random.Random(f"{name} {turn} {seed}")
    while not trials or trials[-1].moment == _LATE:
        trials.append(kill(rehearsal, random_aim(rehearsal, draws), alone=turn % 3 > 0, again=turn % 4 == 0))
        for fault in trials[-1].faults:
            print(f"{name}, {trials[-1].aim}: {fault}", file=sys.stderr)
    return trials


def main(
    kills: Annotated[
        int, typer.Option(help="In all. One that comes too late is checked, not counted.")
    ] = 500,
    seed: int = 0,
    command: Annotated[list[str] | None, typer.Option(help="Only this command. Repeatable.")] = None,
) -> None:
    """The commands take turns, so Ctrl+C prints a fair sample."""
    logging.disable(logging.WARNING)  # Each opening of an older corpus tells of its migration.
    found: dict[str, list[Trial]] = defaultdict(list)
    with TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        known = cases(build_study(Path(folder)))
        rehearsals = [rehearse(known[name]) for name in command or known]
        for number in range(kills):
            turn, place = divmod(number, len(rehearsals))
            found[rehearsals[place].case.name] += killed(rehearsals[place], turn, seed)
            print(f"{number + 1} kills", end="\r", file=sys.stderr)
    everything = [trial for trials in found.values() for trial in trials]
    print(f"| {' | '.join(_HEADINGS)} |")
    print("|---" * len(_HEADINGS) + "|")
    for name, trials in (*found.items(), ("All", everything)):
        print(row(name, trials))
    raise typer.Exit(int(any(trial.faults for trial in everything)))


if __name__ == "__main__":
    typer.run(main)
