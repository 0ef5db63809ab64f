"""What a researcher would write for the paper's features: librosa and six torch nets. It stores nothing."""

from collections.abc import Iterable
from pathlib import Path

import librosa
import numpy as np
import torch

from afdb.articulation.features import GROUPS

CONTEXT = 7


class PlainScript:
    """The weights are random, which costs the same as trained ones."""

    def __init__(self) -> None:
        self.nets = [
            torch.nn.Sequential(
                torch.nn.Linear(39 * CONTEXT, 300),
                torch.nn.Sigmoid(),
                torch.nn.Linear(300, len(values)),
                torch.nn.Sigmoid(),
            )
            for values in GROUPS.values()
        ]

    def run(self, files: Iterable[Path]) -> None:
        for file in files:
            self.scores(file)

    def scores(self, file: Path) -> np.ndarray:
        samples, rate = librosa.load(file, sr=16000)
        mfcc = librosa.feature.mfcc(
            y=samples, sr=rate, n_mfcc=13, n_fft=512, win_length=400, hop_length=160, n_mels=40
        )
        features = np.vstack([mfcc, librosa.feature.delta(mfcc), librosa.feature.delta(mfcc, order=2)]).T
        padded = np.pad(features, ((CONTEXT // 2, CONTEXT // 2), (0, 0)), "edge")
        inputs = torch.from_numpy(np.hstack([padded[at : at + len(features)] for at in range(CONTEXT)]))
        with torch.inference_mode():
            return torch.cat([net(inputs) for net in self.nets], dim=1).numpy()
