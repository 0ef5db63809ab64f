"""Every way of writing to a corpus, as something to be killed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

import afdb
from testbed.faults.study import FORGOTTEN, WARD, Study
from testbed.faults.victim import Work

FORMAT_1 = Path(__file__).parents[2] / "tests" / "released" / "format-1"


@dataclass(frozen=True)
class Case:
    """`work` is for a copy of `corpus`. It keeps the recording `rated`, and leaves no file with `erased`."""

    name: str
    corpus: Path
    work: Callable[[Path], Work]
    rated: str
    erased: tuple[str, ...] = ()


def cases(study: Study) -> dict[str, Case]:
    erased = {"forget": (FORGOTTEN,), "forget --column": (WARD,)}
    works = {
        name: lambda copy, name=name: study.commands(copy)[name] for name in study.commands(study.corpus)
    }
    works |= {"listen": partial(partial, _listen), "verdicts": partial(partial, _judge)}
    found = [
        Case(name, study.corpus, work, "CX00417_a", erased.get(name, ())) for name, work in works.items()
    ]
    return {case.name: case for case in (*_migrations(), *found)}


def _migrations() -> list[Case]:
    """The first command that writes to a corpus of release 0.1.0 also stores its migration."""

    def case(command: str, *options: str, erased: tuple[str, ...] = ()) -> Case:
        return Case(
            f"migration by {command}", FORMAT_1, lambda copy: [command, str(copy), *options], "c1", erased
        )

    # The id is too short to look for in compressed bytes.
    recordings = pl.concat(map(pl.read_parquet, (FORMAT_1 / "tables" / "recordings").iterdir()))
    hashes = recordings.filter(speaker_id="p1").select("audio_hash", "frames_hash").row(0)
    return [
        case("correct", "p2", "--set", "age=71"),
        case("compact"),
        case("forget", "p1", "--yes", erased=hashes),
    ]


def _listen(corpus: Path) -> None:
    """What the rater's server does with the answers that are still due."""
    with afdb.open(corpus).listen("A", likert="ease:1-7", where="role = 'patient'", repeat=0) as server:
        session = server.session
        for trial in session.store.read(session.progress).waiting.keys() & {0, 1}:
            session.answer(trial, {"ease": 3 + trial}, plays=1)


def _judge(corpus: Path) -> None:
    opened = afdb.open(corpus)
    opened.judge("<+vowel>", dict.fromkeys(opened.query("<+vowel>")["match_id"][:5], "accepted"))
