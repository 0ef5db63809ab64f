"""`python -m benchmarks.faults --kills 200` prints what the kills hit, and fails if any did harm."""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.faults.study import COMMANDS, build_study
from benchmarks.faults.trials import Trial, kill, random_aim, rehearse

_LATE = "after it returned"


def row(name: str, trials: list[Trial]) -> str:
    kills = [trial for trial in trials if trial.moment != _LATE]
    cells = [
        len(kills),
        sum(trial.moment == "while writing" for trial in kills),
        sum(trial.committed for trial in kills),
        len(trials) - len(kills),
        sum(trial.reads for trial in trials),
        sum(trial.other_commits for trial in trials),
        sum(bool(trial.faults) for trial in trials),
    ]
    return f"| {name} | {' | '.join(map(str, cells))} |"


def main(
    kills: Annotated[
        int, typer.Option(help="In all. A kill that comes too late is checked, but not counted.")
    ] = 200,
    seed: int = 0,
    command: Annotated[list[str] | None, typer.Option(help="Only this command. Repeatable.")] = None,
) -> None:
    draws, everything = random.Random(seed), []
    print(
        "| Command | Kills | While writing | After its commit | Too late | Reads | Other commits | Faults |"
    )
    print("|---" * 8 + "|")
    with TemporaryDirectory() as folder:
        study = build_study(Path(folder))
        names = command or COMMANDS
        for index, name in enumerate(names):
            rehearsal, trials = rehearse(study, name), []
            while sum(trial.moment != _LATE for trial in trials) < len(range(index, kills, len(names))):
                trials.append(kill(study, rehearsal, random_aim(rehearsal, draws)))
                for fault in trials[-1].faults:
                    print(f"{name}, {trials[-1].aim}: {fault}", file=sys.stderr)
            print(row(f"`{name}`", trials), flush=True)
            everything += trials
    print(row("All", everything))
    raise typer.Exit(int(any(trial.faults for trial in everything)))


if __name__ == "__main__":
    typer.run(main)
