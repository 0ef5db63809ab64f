"""What Whisper's encoder hears in each utterance, 50 times a second."""

import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from afdb.acoustics.spectrum import HOP
from afdb.articulation.pretrained import Encoder, encoder_files
from training.corpora import Utterance, read_list
from training.labels import read_samples

MODEL, LAYER = "openai/whisper-base", 4
# Attention's cost grows with the square of what is heard at once.
_MOST_STEPS = 1000
_MOST_SECONDS = 1500


def taught_utterances(work: Path) -> list[Utterance]:
    """The first 25 minutes of each speaker. Many speakers count for more than many hours."""
    seconds: defaultdict[str, float] = defaultdict(float)
    kept = []
    for utterance in read_list(work):
        seconds[utterance.speaker] += soundfile.info(work / "audio" / f"{utterance.name}.wav").duration
        if seconds[utterance.speaker] <= _MOST_SECONDS:
            kept.append(utterance)
    return kept


def read_steps(work: Path, name: str) -> np.ndarray:
    """(steps, channels). Step `n` stands for the frames `2n` and `2n + 1`."""
    return np.load(work / "steps" / f"{name}.npy")


def main(work: Path) -> None:
    encoder = Encoder(replace(encoder_files(MODEL), layer=LAYER))
    (work / "steps").mkdir(exist_ok=True)
    for utterance in taught_utterances(work):
        path = work / "steps" / f"{utterance.name}.npy"
        if not path.exists():
            samples = read_samples(work, utterance.name)
            rows = np.pad(samples, (0, -len(samples) % (2 * HOP))).reshape(-1, 2 * HOP)
            parts = np.array_split(rows, -(-len(rows) // _MOST_STEPS))
            np.save(path, np.concatenate([encoder.steps(part.ravel()) for part in parts]).astype(np.float16))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
