"""Archives of any size, cut from a quarter of an hour of real speech."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

from afdb.formats.tiers.textgrid import read_textgrid
from benchmarks.harness import SHARED_DATA

_RATE = 16_000
_SECOND_VISITS = 8


@dataclass(frozen=True)
class Archive:
    """Each text comes in an ingest of its own, with `readings` recordings of about `seconds`."""

    texts: int
    readings: int
    seconds: float

    def tenth(self) -> "Archive":
        return replace(self, texts=self.texts // 10)


_LONG, _SHORT = Archive(10, 120, 300), Archive(200, 250, 2)
ARCHIVES = {
    "paper": Archive(1, 69, 60),
    "long-10h": _LONG.tenth(),
    "long-100h": _LONG,
    "short-5000": _SHORT.tenth(),
    "short-50000": _SHORT,
}


def write_speakers(archive: Archive, folder: Path) -> Path:
    """A quarter are controls. Nothing about a speaker goes with their speech."""
    rows = [
        {"speaker_id": f"s{number}", "sex": "mf"[number % 2], "age": 40 + number * 7 % 35}
        | (
            {"role": "control"}
            if number % 4 == 3
            else {
                "role": "patient",
                "t_stage": f"T{number // 4 % 4 + 1}",
                "site": ("tonsil", "mobile tongue", "floor of mouth")[number % 4],
            }
        )
        for number in range(archive.readings - _SECOND_VISITS)
    ]
    pl.DataFrame(rows).write_csv(folder / "speakers.csv")
    return folder / "speakers.csv"


def write_batch(archive: Archive, text: int, folder: Path) -> None:
    """One text's audio with `recordings.csv`, `ratings.csv` and `texts.csv`, over any earlier batch.

    The readers differ in the rate at which the same samples are played, by up to a tenth.
    """
    samples, words = passage(3.0 * text, archive.seconds)
    random = np.random.default_rng(text)
    speakers = archive.readings - _SECOND_VISITS
    rows = []
    for number, rate in enumerate(random.permutation(range(14_400, 17_600, 10))[: archive.readings]):
        soundfile.write(folder / f"{number}.wav", samples, rate)
        first = number < speakers
        speaker = number if first else 4 * (number - speakers)
        rows.append(
            {
                "file": f"{number}.wav",
                "recording_id": f"t{text}-{number}",
                "speaker_id": f"s{speaker}",
                "text_id": f"t{text}",
                "visit": "before" if first else "after",
                "days_since_treatment": -10 if first else 180,
            }
        )
    recordings = pl.DataFrame(rows)
    recordings.write_csv(folder / "recordings.csv")
    values = pl.Series(random.integers(1, 11, recordings.height))
    ratings = recordings.select("recording_id", rater=pl.lit("r1"), scale=pl.lit("clarity"), value=values)
    ratings.write_csv(folder / "ratings.csv")
    pl.DataFrame({"text_id": f"t{text}", "language": "en-us", "text": words}).write_csv(folder / "texts.csv")


def passage(start_s: float, seconds: float) -> tuple[np.ndarray, str]:
    """16-bit samples from the first word after `start_s`, and their words."""
    samples, words = _speech()
    inside = words.filter(pl.col("end_s") > start_s)
    first = inside["start_s"][0]
    inside = inside.filter(pl.col("start_s") < first + seconds)
    return samples[int(first * _RATE) : int((first + seconds) * _RATE)], " ".join(inside["label"])


@cache
def _speech() -> tuple[np.ndarray, pl.DataFrame]:
    """All of `phones-english` end to end, and its words."""
    parts, words, offset = [], [], 0.0
    for path in sorted((SHARED_DATA / "phones-english").glob("*.flac")):
        parts.append(soundfile.read(path, dtype="int16")[0])
        words += [
            {"start_s": offset + word.start_s, "end_s": offset + word.end_s, "label": word.label}
            for word in read_textgrid(path.with_suffix(".TextGrid"))
            if word.tier == "words" and word.label
        ]
        offset += len(parts[-1]) / _RATE
    if not parts:
        raise SystemExit(f"This benchmark needs the real speech in {SHARED_DATA}")
    return np.concatenate(parts), pl.DataFrame(words)
