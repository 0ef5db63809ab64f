"""What the recipe's steps hand on: sound, spectra, logits, and phone times as a line of JSON an utterance."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
from scipy.special import expit, log_softmax

from afdb.acoustics.spectrum import RATE
from afdb.articulation.features import FEATURES
from afdb.articulation.mel.training import network_input


def read_samples(work: Path, name: str) -> np.ndarray:
    return soundfile.read(work / "audio" / f"{name}.wav", dtype="float32")[0]


def read_inputs(work: Path, name: str) -> np.ndarray:
    """The `network_input` of an utterance, computed once."""
    cached = work / "inputs" / f"{name}.npy"
    if not cached.exists():
        cached.parent.mkdir(exist_ok=True)
        np.save(cached, network_input(read_samples(work, name), RATE))
    return np.load(cached)


def write_logits(work: Path, name: str, logits: np.ndarray) -> None:
    """Store the teacher's output for each frame: the features, then the phones."""
    (work / "taught").mkdir(exist_ok=True)
    np.save(work / "taught" / f"{name}.npy", logits.astype(np.float16))


def read_outputs(work: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The latest teacher's scores and log posteriors, as an estimator gives them."""
    logits = np.load(work / "taught" / f"{name}.npy").astype(np.float32)
    features, phones = np.hsplit(logits, [len(FEATURES)])
    return expit(features), log_softmax(phones, axis=1)


def write_labels(path: Path, utterances: Iterable[tuple[str, list[str]]]) -> None:
    """Store the IPA phone of each frame, run by run."""
    with path.open("w") as out:
        for name, phones in utterances:
            runs = [(phone, len(list(run))) for phone, run in groupby(phones)]
            print(json.dumps([name, runs]), file=out)


def read_labels(path: Path) -> dict[str, list[str]]:
    lines = map(json.loads, path.read_text().splitlines())
    return {name: [phone for phone, length in runs for _ in range(length)] for name, runs in lines}
