"""Killing a command, and comparing what is left with the states that it passes when left alone."""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import afdb
from afdb.corpus import Corpus
from afdb.store.files import sha256
from afdb.store.manifest import FORMAT, MANIFEST, Manifest, file_faults, snapshot_path
from afdb.store.snapshot import Snapshot
from testbed.faults.cases import Case
from testbed.faults.company import SCALE, Company, summary
from testbed.faults.residue import residue
from testbed.faults.study import awkward_copy
from testbed.faults.victim import Aim, run_command

# The share of kills that fall anywhere in the command's time. The rest follow one of its writes.
_UNAIMED = 0.1
_RATED = "SELECT value FROM ratings WHERE scale = ? ORDER BY 1"
_TIMES = {"trials": ["answered"], "verdicts": ["judged"]}

Contents = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Rehearsal:
    """`contents` are those of each state from before the command to after it."""

    case: Case
    writes: int
    seconds: float
    contents: list[Contents]
    answers: set[tuple]


@dataclass(frozen=True)
class Trial:
    """`moment` is `before writing`, `while writing` or `after it returned`."""

    aim: Aim
    moment: str
    committed: bool
    given_again: bool
    reads: int
    other_commits: int
    faults: list[str]


def contents(snapshot: Snapshot) -> Contents:
    """Each table's row count and checksum, whatever its files and order, without the second writer's rows."""
    names = [name for name, files in snapshot.manifest.tables.items() if files]
    tables = {name: _rows(snapshot, name) for name in names} | dict(snapshot.unsaved)
    if "ratings" in tables:
        tables["ratings"] = tables["ratings"].filter(pl.col("scale") != SCALE)
    tables["runs"] = tables["runs"].select("run_id", "parameters", pl.col("snapshot").is_null())
    return {name: _summed(rows.drop(_TIMES.get(name, []))) for name, rows in tables.items() if rows.height}


def _rows(snapshot: Snapshot, table: str) -> pl.DataFrame:
    files = snapshot.manifest.tables[table]
    return pl.concat(pl.read_parquet((snapshot.root / file.path).read_bytes()) for file in files)


def _summed(rows: pl.DataFrame) -> tuple[int, int]:
    return rows.height, rows.with_columns(pl.selectors.float().round(6)).hash_rows().sum()


def rehearse(case: Case) -> Rehearsal:
    with TemporaryDirectory() as parent:
        corpus = awkward_copy(case.corpus, Path(parent))
        start = time.perf_counter()
        outcome = run_command(case.work(corpus), corpus)
        seconds = time.perf_counter() - start
        if outcome.status or not outcome.manifests:
            raise RuntimeError(f"{case.name} committed nothing: {outcome.output}")
        states = [afdb.open(case.corpus).store.snapshot()]
        states += [
            Snapshot(corpus, Manifest.parse(content, corpus / MANIFEST)) for content in outcome.manifests
        ]
        return Rehearsal(
            case,
            outcome.writes,
            seconds,
            list(map(contents, states)),
            set(map(summary, states)),
        )


def random_aim(rehearsal: Rehearsal, draws: random.Random) -> Aim:
    if draws.random() < _UNAIMED:
        return Aim(0, draws.uniform(0.001, rehearsal.seconds))
    return Aim(draws.randint(1, rehearsal.writes), draws.choice([0, draws.uniform(0, 0.003)]))


def kill(rehearsal: Rehearsal, aim: Aim, *, alone: bool = False, again: bool = True) -> Trial:
    """A second writer tidies up after the victim. `alone`, the corpus is judged as the kill left it.

    With `again`, a command that did not finish is then given again.
    """
    case = rehearsal.case
    with TemporaryDirectory() as parent:
        corpus = awkward_copy(case.corpus, Path(parent))
        opened = afdb.open(corpus)
        others, before = Company(opened, case.rated), opened.store.snapshot()
        outcome = run_command(case.work(corpus), corpus, aim, on_write=None if alone else others.on_write)
        if not alone:
            others.finish()
        state = opened.store.snapshot()
        left = contents(state)
        faults = [*others.errors, *_damage(state)]
        if outcome.status:
            faults.append(f"it failed by itself: {outcome.output}")
        if left not in (rehearsal.contents[-1:] if outcome.status == 0 else rehearsal.contents):
            faults.append(
                "an acknowledged commit is lost" if outcome.status == 0 else "half a commit is left"
            )
        if strange := set(others.answers) - rehearsal.answers:
            faults.append(f"the reader saw half a commit: {strange}")
        untouched = before.number + len(others.ratings)
        committed = left == rehearsal.contents[-1] and state.number > untouched
        if committed and not alone:
            faults += _residue(corpus, case)  # The second writer has had to finish the sweep.
        if again := again and (not committed or bool(case.erased)):
            faults += _finish(opened, rehearsal)
        # With the same manifest and sound files, it is the corpus that was copied.
        if opened.store.snapshot().manifest != before.manifest:
            faults += opened.check()
        stored = [] if alone else opened.sql(_RATED, [SCALE])["value"].to_list()
        if stored != others.ratings:
            faults.append(f"the second writer committed {others.ratings}, and the corpus has {stored}")
    killed = "while writing" if outcome.writes else "before writing"
    moment = killed if outcome.status is None else "after it returned"
    return Trial(aim, moment, committed, again, len(others.answers), len(others.ratings), faults)


def _damage(state: Snapshot) -> list[str]:
    """The part of `check` that equal `contents` leave open: the checksums of all files."""
    root, manifest = state.root, state.manifest
    kept = [Manifest.read(snapshot_path(root, number)) for number in manifest.kept_snapshots]
    attached = [*_rows(state, "recordings")["audio_file"], *manifest.attachments.values()]
    return [
        *(fault for each in (manifest, *kept) for fault in file_faults(root, each, each.tables)),
        *(f"{name} is damaged" for name in attached if sha256(root / name) != Path(name).stem),
    ]


def _finish(corpus: Corpus, rehearsal: Rehearsal) -> list[str]:
    """The same command again must give what an undisturbed one does."""
    outcome = run_command(rehearsal.case.work(corpus.path), corpus.path)
    faults = []
    if outcome.status:
        faults.append(f"it fails when given again: {outcome.output}")
    elif contents(corpus.store.snapshot()) != rehearsal.contents[-1]:
        faults.append("given again, it leaves other rows than an undisturbed run")
    elif Manifest.read(corpus.path / MANIFEST).format != FORMAT:
        faults.append("given again, it leaves the old format")
    return faults + _residue(corpus.path, rehearsal.case)


def _residue(corpus: Path, case: Case) -> list[str]:
    return residue(corpus, case.erased) if case.erased else []
