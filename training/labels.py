"""Phone times as the recipe's steps hand them on: a line of JSON for each utterance."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile


def read_samples(work: Path, name: str) -> np.ndarray:
    return soundfile.read(work / "audio" / f"{name}.wav", dtype="float32")[0]


def write_labels(path: Path, utterances: Iterable[tuple[str, list[str]]]) -> None:
    """Store the IPA phone of each frame, run by run."""
    with path.open("w") as out:
        for name, phones in utterances:
            runs = [(phone, len(list(run))) for phone, run in groupby(phones)]
            print(json.dumps([name, runs]), file=out)


def read_labels(path: Path) -> dict[str, list[str]]:
    lines = map(json.loads, path.read_text().splitlines())
    return {name: [phone for phone, length in runs for _ in range(length)] for name, runs in lines}
