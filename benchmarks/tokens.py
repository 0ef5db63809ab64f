"""`afdb tokens` on `stella` against a plain Parselmouth script, as whole processes on the same cores.

The script gets pitch, intensity, HNR, formants and spectral moments. It is spared the closures, bursts,
voice onsets, nasality and heard phones, which Praat has no commands for.
"""

import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import parselmouth
import polars as pl

from benchmarks.harness import SHARED_DATA, Bench, Figure
from benchmarks.processes import afdb_cost, python_cost


def plain_rows(phones: list[dict]) -> list[list[float]]:
    sound = parselmouth.Sound(phones[0]["file"])
    pitch, intensity, harmonicity = sound.to_pitch(), sound.to_intensity(), sound.to_harmonicity()
    formant = sound.to_formant_burg(maximum_formant=5000 if phones[0]["sex"] == "m" else 5500)
    rows = []
    for phone in phones:
        middle, quarter = phone["mid_s"], phone["duration_s"] / 4
        row = [pitch.get_value_at_time(middle), intensity.get_value(middle), harmonicity.get_value(middle)]
        row += [formant.get_value_at_time(number, middle) for number in (1, 2, 3, 4)]
        if phone["manner"] == "fric":
            spectrum = sound.extract_part(
                middle - quarter, middle + quarter, parselmouth.WindowShape.HANNING
            ).to_spectrum()
            spectrum.formula("if x < 500 or x > 7500 then 0 else self fi")
            row += [spectrum.get_centre_of_gravity(), spectrum.get_standard_deviation()]
            row += [spectrum.get_skewness(), spectrum.get_kurtosis()]
        rows.append(row)
    return rows


def plain_script(listing: str, cores: int) -> None:
    recordings = [phones.to_dicts() for phones in pl.read_parquet(listing).partition_by("file")]
    with ProcessPoolExecutor(cores) as pool:
        print(sum(map(len, pool.map(plain_rows, recordings))))


def _aligned(bench: Bench) -> Path:
    import afdb

    path, source = bench.folder / "stella-aligned", SHARED_DATA / "stella"
    if not path.exists():
        rows = pl.read_csv(source / "recordings.csv", infer_schema=False)
        rows = rows.head(max(round(rows.height * bench.scale), 4))
        corpus = afdb.open(path, create=True)
        corpus.ingest(
            rows.with_columns(file=f"{source}/" + pl.col("file")),
            speakers=source / "speakers.csv",
            texts=source / "texts.csv",
        )
        corpus.align()
    return path


def measure(bench: Bench) -> Iterator[Figure]:
    # The plain script runs from this module too, and must not pay for afdb's imports.
    from afdb.workers import core_count

    copy, listing = bench.folder / "stella-tokens", bench.folder / "tokens.parquet"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(_aligned(bench), copy)
    first, again = (afdb_cost("tokens", copy, "-o", listing).seconds for _ in range(2))
    tokens = pl.read_parquet(listing)
    tokens.select(
        "mid_s", "duration_s", "manner", "sex", file=f"{copy}/" + pl.col("audio_file")
    ).write_parquet(listing)
    peer, name = python_cost("-m", "benchmarks.tokens", listing, core_count()).seconds, "Parselmouth script"
    yield Figure(f"`tokens` of `stella`, {tokens.height:,} sounds", first, 2, peer, name)
    yield Figure("The same a second time", again, 20, peer, name)


if __name__ == "__main__":
    plain_script(sys.argv[1], int(sys.argv[2]))
