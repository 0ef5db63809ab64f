"""The teacher: a small network on Whisper's steps and the spectrum. Its logits are stored for all speech."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from afdb.acoustics.spectrum import BANDS
from afdb.articulation.features import FEATURES
from afdb.articulation.mel.networks import Network, residual
from afdb.articulation.mel.training import STRETCH_FRAMES, Batch, Example, TrainingSet
from afdb.articulation.mel.weights import Design
from afdb.articulation.phones import phone_table
from training.corpora import Utterance
from training.encode import read_steps, taught_utterances
from training.examples import share_out, spoken_frames, with_nasal_vowels
from training.fit import train
from training.labels import read_inputs, read_labels, write_logits

RATE = 0.004
_DROPPED_CHANNELS = 0.1
# A network that is shown two aligners' boundaries learns their consensus.
_ALIGNERS = ("english.jsonl", "sphinx.jsonl")


class StepNetwork(Network):
    """From (..., steps + 2 * context, channels) to the logits of twice as many frames."""

    mean: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.design = Design("steps", 256, (1, 1, 2))
        self.context, width = sum(self.design.dilations), self.design.width
        self.register_buffer("mean", sample.mean(0))
        self.register_buffer("spread", sample.std(0))
        self.stem = nn.Linear(sample.shape[1], width)
        self.hidden = nn.ModuleList(nn.Linear(3 * width, width) for _ in self.design.dilations)
        self.head = nn.Linear(width, 2 * (len(FEATURES) + len(self.design.phones)))

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        scaled = ((steps - self.mean) / self.spread).clamp_(-8, 8)
        state = self.stem(nn.functional.dropout1d(scaled.mT, _DROPPED_CHANNELS, self.training).mT)
        state = residual(state, self.hidden, self.design.dilations)
        logits = self.head(state).unflatten(-1, (2, -1)).flatten(-3, -2)
        return logits[..., : len(FEATURES)], logits[..., len(FEATURES) :]


class StepSet(TrainingSet):
    """Examples of whole pairs of frames, which a network is shown as the teacher's inputs."""

    def __init__(
        self, examples: Sequence[Example], steps: Sequence[np.ndarray], phones: Sequence[str]
    ) -> None:
        super().__init__(examples, phones, phone_table())
        self.steps = torch.empty((len(self._labels) // 2, steps[0].shape[1]), dtype=torch.float16)
        for own, start, length in zip(steps, self._starts // 2, self._lengths // 2, strict=True):
            # The gaps between the examples repeat the last step.
            self.steps[start : start + length] = torch.from_numpy(own.take(range(length), 0, mode="clip"))

    def _draw(self, _: np.random.Generator, centres: np.ndarray, __: object, context: int) -> Batch:
        first = torch.from_numpy(centres)[:, None] // 2 - STRETCH_FRAMES // 4
        steps = (first + torch.arange(-context, STRETCH_FRAMES // 2 + context)) % len(self.steps)
        frames = (2 * first + torch.arange(STRETCH_FRAMES)) % len(self._labels)
        return Batch(self.steps[steps].float(), *self._targets(frames))


def with_spectra(steps: np.ndarray, log_mel: np.ndarray) -> np.ndarray:
    """Each step beside the spectra of its two frames, which say more exactly where a sound begins."""
    return np.hstack([steps, log_mel.take(range(2 * len(steps)), 0, mode="clip").reshape(-1, 2 * BANDS)])


def step_logits(network: StepNetwork, steps: np.ndarray, log_mel: np.ndarray) -> np.ndarray:
    padded = np.pad(with_spectra(steps, log_mel), ((network.context, network.context), (0, 0)), "edge")
    with torch.inference_mode():
        logits = torch.cat(network(torch.from_numpy(padded).float()[None]), dim=-1)
    return logits[0, : len(log_mel)].numpy()


def labelled(work: Path, relabelled: str | None) -> list[tuple[Utterance, list[str]]]:
    """LibriSpeech as each aligner timed it, and the other speech as an earlier teacher did."""
    aligners = [read_labels(work / file) for file in _ALIGNERS]
    others = [read_labels(work / relabelled)] if relabelled else []
    return [
        (utterance, with_nasal_vowels(utterance, labels[utterance.name]))
        for utterance in taught_utterances(work)
        for labels in (aligners if utterance.corpus == "librispeech" else others)
        if utterance.name in labels and not utterance.held_out
    ]


def fitted_network(work: Path, timed: list[tuple[Utterance, list[str]]], count: int) -> StepNetwork:
    examples, steps = [], []
    for utterance, labels in timed:
        inputs = read_inputs(work, utterance.name)
        kept = spoken_frames(labels[: len(inputs)])
        examples.append(Example(inputs[kept], labels[kept]))
        steps.append(with_spectra(read_steps(work, utterance.name), inputs)[kept.start // 2 : kept.stop // 2])
    share_out([utterance for utterance, _ in timed], examples)
    torch.manual_seed(0)
    network = StepNetwork(torch.from_numpy(np.concatenate([own[::100] for own in steps])).float())
    data = StepSet(examples, steps, network.design.phones)
    del examples, steps
    train(network, data, count, RATE)
    return network.cpu().eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--labels", help="a file of `relabel`; without it the teacher learns English alone")
    parser.add_argument("--steps", type=int, required=True)
    options = parser.parse_args()
    work = options.work
    network = fitted_network(work, labelled(work, options.labels), options.steps)
    for name in (utterance.name for utterance in taught_utterances(work)):
        write_logits(work, name, step_logits(network, read_steps(work, name), read_inputs(work, name)))


if __name__ == "__main__":
    main()
