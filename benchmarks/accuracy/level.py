"""How far other sounds move the level at which a speaker is scored, in decibels.

python -m benchmarks.accuracy.level

The thresholds were chosen on every second file of each set; these are the other files.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import HOP, RATE, resample, speech_level, speech_power, typical_power
from afdb.acoustics.voices import find_voices
from afdb.cli.output import emit
from afdb.formats.audio import read_audio
from benchmarks.harness import SHARED_DATA
from testbed.intrusions import at_peak, beep, click, cough, inserted

SETS = ("stella", "saarbruecken", "sustained")
DISTURBED_FILES = 12


def levels(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's power and level."""
    power = speech_power(samples, len(samples) // HOP)
    return power, speech_level(power, find_voices(samples, len(power)))


def room(samples: np.ndarray, seconds: float) -> np.ndarray:
    quietest = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600).std(axis=1).min()
    return np.random.default_rng(0).normal(0, min(quietest, samples.std() / 20), round(seconds * RATE))


def talk(samples: np.ndarray, other: np.ndarray, seconds: float, decibels: float) -> np.ndarray:
    other = np.resize(other, round(seconds * RATE))
    own, theirs = (typical_power(speech_power(each, len(each) // HOP)) for each in (samples, other))
    return np.r_[
        room(samples, 0.4), other * np.sqrt(own / theirs) * 10 ** (decibels / 20), room(samples, 0.4)
    ]


# From a recording and another person's reading to the sound. Those named `first` go before the speech.
SOUNDS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "cough, 26 dB": lambda own, _: at_peak(cough(RATE), own, 26),
    "beep, 14 dB": lambda own, _: at_peak(beep(RATE), own, 14),
    "click, 30 dB": lambda own, _: at_peak(click(RATE), own, 30),
    "3 s of talk, 12 dB": lambda own, other: talk(own, other, 3, 12),
    "30 s of talk first, 6 dB": lambda own, other: talk(own, other, 30, 6),
    "30 s of talk first, 12 dB": lambda own, other: talk(own, other, 30, 12),
    "60 s of the room first": lambda own, _: room(own, 60),
}


def main() -> None:
    random, rows = np.random.default_rng(0), []
    folders = {name: sorted((SHARED_DATA / name / "audio").iterdir())[1::2] for name in SETS}
    sets = {name: [resample(*read_audio(file)) for file in files] for name, files in folders.items()}
    for name, recordings in sets.items():
        for number, samples in enumerate(recordings):
            power, level = levels(samples)
            speech = power > level / 30
            shifts = {"nothing, against one level from all frames": level / typical_power(power)}
            for kind, make in SOUNDS.items() if number < DISTURBED_FILES else ():
                sound = make(samples, sets["stella"][-1 - number])
                sound = np.pad(sound, (0, -len(sound) % HOP))
                at = 0 if "first" in kind else int(random.integers(len(power)))
                moved = levels(inserted(samples, sound, at * HOP))[1]
                shifts[kind] = np.delete(moved, range(at, at + len(sound) // HOP)) / level
            rows += [(name, kind, abs(10 * np.log10(own[speech])).mean()) for kind, own in shifts.items()]
    shift = pl.col("shift")
    table = pl.DataFrame(rows, ["set", "added", "shift"], orient="row")
    emit(
        table.group_by("set", "added", maintain_order=True).agg(
            n=pl.len(), median=shift.median(), largest=shift.max(), over_1_db=(shift > 1).sum()
        )
    )


if __name__ == "__main__":
    main()
