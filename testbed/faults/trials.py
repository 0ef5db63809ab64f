"""Killing a command, and comparing what is left with the states that it passes when left alone."""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import afdb
from afdb.store.manifest import MANIFEST, Manifest
from afdb.store.snapshot import Snapshot
from testbed.faults.company import SCALE, company, summary
from testbed.faults.residue import residue
from testbed.faults.study import FORGOTTEN, Study
from testbed.faults.victim import Aim, run_command

# The share of kills that fall anywhere in the command's time. The rest follow one of its writes.
_UNAIMED = 0.15


@dataclass(frozen=True)
class Rehearsal:
    """`contents` are those of each state from before the command to after it."""

    command: str
    writes: int
    seconds: float
    contents: list[dict[str, tuple[int, int]]]
    answers: set[tuple]


@dataclass(frozen=True)
class Trial:
    """`moment` is `before writing`, `while writing` or `after it returned`."""

    command: str
    aim: Aim
    moment: str
    committed: bool
    reads: int
    other_commits: int
    faults: list[str]


def contents(snapshot: Snapshot) -> dict[str, tuple[int, int]]:
    """Each table's row count and checksum, whatever its files and order, without the second writer's rows."""
    tables = {}
    for name, files in snapshot.manifest.tables.items():
        if files and name != "ratings":
            rows = pl.concat(pl.read_parquet((snapshot.root / file.path).read_bytes()) for file in files)
            if name == "runs":
                rows = rows.select("run_id", "parameters", pl.col("snapshot").is_null())
            tables[name] = rows.height, sum(rows.with_columns(pl.selectors.float().round(6)).hash_rows())
    return tables


def rehearse(study: Study, command: str) -> Rehearsal:
    with TemporaryDirectory(dir=study.folder) as parent:
        corpus = study.copy(Path(parent))
        start = time.perf_counter()
        outcome = run_command(study.commands(corpus)[command], corpus)
        seconds = time.perf_counter() - start
        if outcome.status or not outcome.manifests:
            raise RuntimeError(f"afdb {command} committed nothing: {outcome.output}")
        states = [afdb.open(study.corpus).store.snapshot()]
        states += [
            Snapshot(corpus, Manifest.parse(content, corpus / MANIFEST)) for content in outcome.manifests
        ]
        return Rehearsal(
            command, outcome.writes, seconds, list(map(contents, states)), set(map(summary, states))
        )


def random_aim(rehearsal: Rehearsal, draws: random.Random) -> Aim:
    if draws.random() < _UNAIMED:
        return Aim(0, draws.uniform(0.001, rehearsal.seconds))
    return Aim(draws.randint(1, rehearsal.writes), draws.choice([0, draws.uniform(0, 0.003)]))


def kill(study: Study, rehearsal: Rehearsal, aim: Aim, pause_s: float = 0.25) -> Trial:
    with TemporaryDirectory(dir=study.folder) as parent:
        corpus = study.copy(Path(parent))
        arguments = study.commands(corpus)[rehearsal.command]
        with company(corpus, pause_s) as others:
            outcome = run_command(arguments, corpus, aim)
        opened = afdb.open(corpus)
        left = contents(opened.store.snapshot())
        faults = [*others.errors, *opened.check()]
        if outcome.status:
            faults.append(f"it failed by itself: {outcome.output}")
        if left not in (rehearsal.contents[-1:] if outcome.status == 0 else rehearsal.contents):
            faults.append(
                "an acknowledged commit is lost" if outcome.status == 0 else "half a commit is left"
            )
        if strange := set(others.answers) - rehearsal.answers:
            faults.append(f"the reader saw half a commit: {strange}")
        committed = left == rehearsal.contents[-1] and opened.store.snapshot().number > _before(
            study, others.ratings
        )
        if rehearsal.command == "forget" and committed:
            faults += residue(corpus, [FORGOTTEN])  # The second writer has had to finish the sweep.
        if not committed or rehearsal.command == "forget":
            faults += _finish(arguments, corpus, rehearsal)
        stored = opened.sql("SELECT value FROM ratings WHERE scale = ? ORDER BY 1", [SCALE])[
            "value"
        ].to_list()
        if stored != others.ratings:
            faults.append(f"the second writer committed {others.ratings}, and the corpus has {stored}")
    moment = (
        "after it returned"
        if outcome.status is not None
        else "while writing"
        if outcome.writes
        else "before writing"
    )
    return Trial(rehearsal.command, aim, moment, committed, len(others.answers), len(others.ratings), faults)


def _before(study: Study, ratings: list[float]) -> int:
    """The snapshot's number if only the second writer has committed."""
    return afdb.open(study.corpus).store.snapshot().number + len(ratings)


def _finish(arguments: list[str], corpus: Path, rehearsal: Rehearsal) -> list[str]:
    """The same command again must give what an undisturbed one does."""
    outcome = run_command(arguments, corpus)
    opened = afdb.open(corpus)
    faults = opened.check()
    if outcome.status:
        faults.append(f"it fails when given again: {outcome.output}")
    elif contents(opened.store.snapshot()) != rehearsal.contents[-1]:
        faults.append("given again, it leaves other rows than an undisturbed run")
    return faults + (residue(corpus, [FORGOTTEN]) if rehearsal.command == "forget" else [])
