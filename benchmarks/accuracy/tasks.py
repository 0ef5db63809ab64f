"""The tasks' measures against known rates and against Praat, and how often a task is mistaken.

python -m benchmarks.accuracy.tasks DATA

The rules were set on every other TIMIT speaker, starting with the first. The rates here are of the rest.
"""

import sys
from collections import Counter, defaultdict
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import soundfile

from afdb.acoustics.spectrum import HOP, RATE, resample
from afdb.acoustics.tasks import Performance
from afdb.ingest.tables.segments import read_annotations
from afdb.timebase import seconds_at
from testbed.tasks import Syllable, in_room, repeated

_OPEN_VOWELS = ("aa", "ae", "ah", "ao", "eh", "ay", "er")


def performance(samples: np.ndarray) -> Performance:
    return Performance(samples, np.zeros(len(samples) // HOP, bool))


def real_syllables(folder: Path) -> list[list[Syllable]]:
    """Each speaker's /p t k/ with the vowel after them."""
    found = defaultdict(list)
    for path in sorted(folder.glob("*.TextGrid")):
        samples = resample(*soundfile.read(path.with_suffix(".flac")))
        phones = read_annotations(path).filter(tier="timit")["label", "start_s", "end_s"].rows()
        for pair in pairwise(phones):
            burst, vowel = (samples[int(start_s * RATE) : int(end_s * RATE)] for _, start_s, end_s in pair)
            if pair[0][0] in ("p", "t", "k") and pair[1][0] in _OPEN_VOWELS and len(vowel) > 0.07 * RATE:
                found[path.stem[:5]].append((burst / vowel.std(), vowel / vowel.std()))
    return list(found.values())


def rates(folder: Path) -> None:
    rng, speakers = np.random.default_rng(1), real_syllables(folder)[1::2]
    for leak in (0, 0.25, 0.4, 0.6, 0.7):
        errors = []
        for syllables, kinds, rate in product(speakers, (1, 3), range(2, 9)):
            sound, onsets = repeated(syllables[:kinds], rate, 24, rng, leak, unevenness=0.05)
            trains = performance(in_room(sound, rng, snr_db=30)).whole_repetitions()
            found = np.concatenate([np.diff(train.onsets) for train in trains] or [[np.inf]])
            errors.append(abs(np.diff(onsets).mean() / seconds_at(found.mean()) - 1))
        print(f"Closures filled to {leak}: {np.sum(np.array(errors) < 0.03)} of {len(errors)} within 3%")


def verdicts(data: Path) -> None:
    for name, step in (("sustained", 1), ("stella", 1), ("saarbruecken", 1), ("rated", 5)):
        paths = sorted((data / name / "audio").iterdir())[::step]
        print(name, Counter(performance(resample(*soundfile.read(path))).sounds_like for path in paths))


def main(data: Path) -> None:
    rates(data / "phones-timit")
    verdicts(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
