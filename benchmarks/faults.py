"""`python -m benchmarks.faults --kills 200` prints what the kills hit, and fails if any did harm."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from testbed.faults.study import COMMANDS, Study, build_study
from testbed.faults.trials import Trial, kill, random_aim, rehearse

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


def trials_of(study: Study, command: str, kills: int, seed: int) -> list[Trial]:
    rehearsal, draws, trials = rehearse(study, command), random.Random(f"{command} {seed}"), []
    while sum(trial.moment != _LATE for trial in trials) < kills:
        trials.append(kill(study, rehearsal, random_aim(rehearsal, draws)))
        for fault in trials[-1].faults:
            print(f"{command}, {trials[-1].aim}: {fault}", file=sys.stderr)
    return trials


def main(
    kills: Annotated[
        int, typer.Option(help="In all. One that comes too late is checked, not counted.")
    ] = 200,
    seed: int = 0,
    command: Annotated[list[str] | None, typer.Option(help="Only this command. Repeatable.")] = None,
    jobs: Annotated[int, typer.Option(help="How many commands to try at once.")] = 2,
) -> None:
    names, everything = command or COMMANDS, []
    print(
        "| Command | Kills | While writing | After its commit | Too late | Reads | Other commits | Faults |"
    )
    print("|---" * 8 + "|")
    with TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        study = build_study(Path(folder))
        shares = [len(range(index, kills, len(names))) for index in range(len(names))]
        results = pool.map(lambda name, share: trials_of(study, name, share, seed), names, shares)
        for name, trials in zip(names, results, strict=True):
            print(row(f"`{name}`", trials), flush=True)
            everything += trials
    print(row("All", everything))
    raise typer.Exit(int(any(trial.faults for trial in everything)))


if __name__ == "__main__":
    typer.run(main)
