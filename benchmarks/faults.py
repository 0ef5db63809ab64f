"""`python -m benchmarks.faults --kills 500` prints what the kills hit, and fails if any did harm."""

import logging
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from testbed.faults.cases import Case, cases
from testbed.faults.study import build_study
from testbed.faults.trials import Trial, kill, random_aim, rehearse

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


def trials_of(case: Case, kills: int, seed: int) -> list[Trial]:
    rehearsal, draws, trials = rehearse(case), random.Random(f"{case.name} {seed}"), []
    while sum(trial.moment != _LATE for trial in trials) < kills:
        aim = random_aim(rehearsal, draws)
        # Kills at the same write mostly leave the same state, so the command is given again after the first.
        again = all(trial.aim.write != aim.write for trial in trials)
        trials.append(kill(rehearsal, aim, alone=len(trials) % 3 > 0, again=again))
        for fault in trials[-1].faults:
            print(f"{case.name}, {trials[-1].aim}: {fault}", file=sys.stderr)
    return trials


def main(
    kills: Annotated[
        int, typer.Option(help="In all. One that comes too late is checked, not counted.")
    ] = 500,
    seed: int = 0,
    command: Annotated[list[str] | None, typer.Option(help="Only this command. Repeatable.")] = None,
    jobs: Annotated[int, typer.Option(help="How many commands to try at once.")] = 2,
) -> None:
    everything = []
    logging.disable(logging.WARNING)  # Each opening of an older corpus tells of its migration.
    print(f"| {' | '.join(_HEADINGS)} |")
    print("|---" * len(_HEADINGS) + "|")
    with TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        known = cases(build_study(Path(folder)))
        names = command or list(known)
        shares = [len(range(index, kills, len(names))) for index in range(len(names))]
        results = pool.map(lambda name, share: trials_of(known[name], share, seed), names, shares)
        for name, trials in zip(names, results, strict=True):
            print(row(name, trials), flush=True)
            everything += trials
    print(row("All", everything))
    raise typer.Exit(int(any(trial.faults for trial in everything)))


if __name__ == "__main__":
    typer.run(main)
