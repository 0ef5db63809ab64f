"""`python -m benchmarks.scale.clinic FOLDER` times a clinic's work for 69 speakers and for 690."""

import shutil
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import soundfile
import typer
import xlsxwriter

from afdb.acoustics.spectrum import RATE
from afdb.demo.sounds import cough, held_vowel
from afdb.store.commit import Commit
from afdb.store.manifest import MANIFEST, Manifest
from afdb.store.snapshot import Snapshot
from benchmarks.scale.archives import passage
from benchmarks.scale.probe import costs, print_table
from testbed.faults.cases import FORMAT_1
from testbed.tasks import in_room, made_syllables, repeated

_SECONDS = 2
_OUTCOMES = "articulation_rate,vowel.hnr_db,syllable_rate,vowel-plosive:attainment,shi"

STEPS = {
    "`ingest` a workbook and its audio": "ingest {}/clinic.xlsx",
    "`ingest`, nothing new": "ingest {}/clinic.xlsx",
    "`import visits`": "import visits {}/visits.csv",
    "`import ratings`": "import ratings {}/ratings.csv --scale ease",
    "`align`": "align",
    "`sql` on `set_aside`": 'sql "FROM set_aside JOIN cohort USING (recording_id)"',
    "`tokens`, measuring all": "tokens -o {}/tokens.parquet",
    "`tokens`, again": "tokens --previous vowel -o {}/tokens.parquet",
    "`measure` the other tasks": "measure --kinds tasks",
    "`outcomes`": "outcomes",
    "`run groups`": f"run groups --visit before --score {_OUTCOMES}",
    "`run tumour`": f"run tumour --visit before --score {_OUTCOMES}",
    "`run change`": "run change --score articulation_rate,shi,clarity",
    "`export tables`": "export tables {}/tables",
    "`export textgrids`": "export textgrids {}/grids",
    "`forget --column`": "forget --column ward --yes",
    "`forget` a speaker": "forget s4 --yes",
    "`check`": "check",
    "Read a corpus of format 1": "info {}/old",
    "Store its migration": "compact {}/old",
}


def write_clinic(speakers: int, folder: Path) -> None:
    """A quarter are controls, and a quarter come back. A fifth do every task, and a tenth cough first."""
    rng = np.random.default_rng(0)
    reading, words = passage(0, _SECONDS)
    others = {
        "vowel": in_room(held_vowel(_SECONDS, rng), rng),
        "syllables": in_room(repeated(made_syllables(rng), 5.5, 12, rng)[0], rng),
        "free": passage(20, 2 * _SECONDS)[0] / 2**15,
    }
    tabs: dict[str, list[dict]] = {"Patients": [], "Controls": [], "Visits": [], "Recordings": []}
    for number in range(speakers):
        who, treated = {"Study ID": f"s{number}"}, date(2020, 1, 1) + timedelta(number)
        person = who | {"Sex": "mf"[number % 2], "Birth date": date(1940 + number % 30, 5, 1), "Ward": "A"}
        tumour = {"Site": ("tonsil li", "tongue", "floor of mouth")[number % 3], "Surgery date": treated}
        if number % 4 == 3:
            tabs["Controls"].append(person)
        else:
            tabs["Patients"].append(person | tumour | {"TNM": f"pT{number // 4 % 4 + 1}N{number % 2}M0"})
        for visit, days in {"before": -10, "after": 180}.items() if number % 4 == 0 else [("before", -10)]:
            when = who | {"Visit": visit}
            tabs["Visits"].append(when | {"Date": treated + timedelta(days), "SHI": int(rng.integers(120))})
            spoken = np.concatenate([0.9 * _peaked(cough(rng)) if number % 10 == 9 else [], reading / 2**16])
            for task, samples in {"reading": spoken, **(others if number % 5 == 0 else {})}.items():
                name = f"s{number}_{visit}_{task}.wav"
                noisy = samples + rng.normal(0, 1e-4, len(samples))
                soundfile.write(folder / name, noisy, RATE + 10 * int(rng.integers(-150, 150)))
                tabs["Recordings"].append(when | {"File": name, "Text ID": task})
    tabs["Texts"] = [
        {"Text ID": task, "Language": "en-us", "Task": task, "Text": words if task == "reading" else None}
        for task in ("reading", *others)
    ]
    _write_sheets({name: pl.DataFrame(rows) for name, rows in tabs.items()}, folder, rng)


def _peaked(samples: np.ndarray) -> np.ndarray:
    return samples / np.abs(samples).max()


def _write_sheets(tabs: dict[str, pl.DataFrame], folder: Path, rng: np.random.Generator) -> None:
    """The workbook, and what comes later: a questionnaire of 30 items, and five listeners' ratings."""

    def scored(rows: pl.DataFrame, header: str, count: int) -> pl.DataFrame:
        values = rng.integers(1, 8, (count, rows.height))
        return rows.with_columns(pl.Series(f"{header} {at + 1}", each) for at, each in enumerate(values))

    with xlsxwriter.Workbook(folder / "clinic.xlsx") as book:
        for name, rows in tabs.items():
            rows.write_excel(book, name)
    scored(tabs["Visits"].select("Study ID", "Visit"), "Item", 30).write_csv(folder / "visits.csv")
    scored(tabs["Recordings"].select("File"), "Rater", 5).write_csv(folder / "ratings.csv")


def write_format_1(speakers: int, path: Path) -> None:
    """The corpus that release 0.1.0 stored for the tests, with its patient `p1` many times over."""
    manifest = Manifest.read(shutil.copytree(FORMAT_1, path) / MANIFEST)
    commit = Commit(Snapshot(path, manifest))
    for table, files in manifest.tables.items():
        rows = pl.read_parquet([path / file.path for file in files])
        if "." not in table and (ids := [name for name in ("speaker_id", "recording_id") if name in rows]):
            own = rows.filter(pl.col(ids[0]) == "p1")
            copies = [own.with_columns(pl.col(ids) + f"-{copy}") for copy in range(speakers - 6)]
            commit.manifest.tables[table] = commit.write(table, [pl.concat([rows, *copies])])
    commit.write_manifest(path / MANIFEST)


def cells(speakers: int, folder: Path) -> Iterator[tuple[str, str]]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_clinic(speakers, folder)
    write_format_1(speakers, folder / "old")
    yield from costs(STEPS, folder)


def main(folder: Path, sizes: Annotated[list[int] | None, typer.Argument(help="Speakers.")] = None) -> None:
    print_table(
        {f"{size} speakers": cells(size, folder.resolve() / f"afdb-{size}") for size in sizes or (69, 690)}
    )


if __name__ == "__main__":
    typer.run(main)
