"""Whole commands on real readings: against release 0.1.0, and for one new patient as a study grows."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import soundfile

import afdb
from benchmarks.harness import SHARED_DATA, Bench, Figure
from benchmarks.processes import afdb_seconds

RELEASE = "0a5139b"
STELLA = SHARED_DATA / "stella"


def measure(bench: Bench) -> Iterator[Figure]:
    copies = max(round(10 * bench.scale), 2)
    small, large = _new_patient(bench, 1), _new_patient(bench, copies)
    for command in small:
        name = f"One new patient into a study of {69 * copies}: `{command}`"
        yield Figure(name, large[command], 0.75, small[command], "In a study of 69")
    # By now this checkout's kernels are compiled too.
    ours, theirs = (_ingest_and_align(bench, code) for code in (None, _release(bench)))
    for command in ours:
        yield Figure(f"`{command}` of `stella`, whole process", ours[command], 2, theirs[command], "0.1.0")


def _release(bench: Bench) -> Path:
    """The released code, from the repository's history, with its kernels compiled."""
    if not (folder := bench.folder / "release").exists():
        archive = bench.folder / "release.tar"
        subprocess.run(["git", "archive", RELEASE, "-o", archive], cwd=Path(__file__).parents[1], check=True)
        shutil.unpack_archive(archive, folder, filter="data")
        _ingest_and_align(bench, folder)
    return folder


def _ingest_and_align(bench: Bench, code: Path | None) -> dict[str, float]:
    shutil.rmtree(corpus := bench.folder / "stella-commands", ignore_errors=True)
    sheets = STELLA / "recordings.csv", "--speakers", STELLA / "speakers.csv", "--texts", STELLA / "texts.csv"
    return {
        "ingest": afdb_seconds("ingest", corpus, *sheets, code=code),
        "align": afdb_seconds("align", corpus, code=code),
    }


def _new_patient(bench: Bench, copies: int) -> dict[str, float]:
    """The times of the three commands, in a study that has made a patient's page before."""
    shutil.rmtree(corpus := bench.folder / "growing", ignore_errors=True)
    shutil.copytree(_study(bench, copies), corpus)
    sheet = _readings(_readers().filter(role="patient").head(1), [copies], bench.folder / "new")
    patient = pl.read_csv(sheet)["speaker_id"].item()
    return {
        "ingest": afdb_seconds("ingest", corpus, sheet),
        "align": afdb_seconds("align", corpus),
        "report": afdb_seconds("report", corpus, "--speaker", patient, "-o", bench.folder / "patient.html"),
    }


def _study(bench: Bench, copies: int) -> Path:
    """So many copies of the readers of `stella`. The bench's folder keeps it."""
    path, readers = bench.folder / f"study-{copies}", _readers()
    if not path.exists():
        sheet = _readings(readers, list(range(copies)), bench.folder / "copies")
        afdb.open(path, create=True).ingest(sheet, texts=STELLA / "texts.csv")
        shutil.rmtree(sheet.parent)
    earlier = f"{readers.filter(role='patient')['speaker_id'][0]}-0"
    afdb_seconds("align", path)
    afdb_seconds("report", path, "--speaker", earlier, "-o", bench.folder / "patient.html")
    return path


def _readers() -> pl.DataFrame:
    return pl.read_csv(STELLA / "recordings.csv").join(pl.read_csv(STELLA / "speakers.csv"), "speaker_id")


def _readings(readers: pl.DataFrame, copies: list[int], folder: Path) -> Path:
    """A sheet of recordings with their speakers' data. Each copy is played a little faster than the last."""
    folder.mkdir(exist_ok=True)
    rows = readers.join(pl.DataFrame({"copy": copies}), how="cross")
    rows = rows.with_columns(speaker_id=pl.format("{}-{}", "speaker_id", "copy"))
    for file, name, copy in rows["file", "speaker_id", "copy"].rows():
        samples, rate = soundfile.read(STELLA / file, dtype="int16")
        soundfile.write(folder / f"{name}.wav", samples, rate + 100 * copy)
    rows.with_columns(file=pl.col("speaker_id") + ".wav").drop("copy").write_csv(folder / "recordings.csv")
    return folder / "recordings.csv"
