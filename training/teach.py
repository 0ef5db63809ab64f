"""The teacher: the mean logits of a first network, and of a small one that is fitted on Whisper's steps."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from afdb.articulation.features import FEATURES
from afdb.articulation.mel.networks import Network
from afdb.articulation.mel.training import STRETCH_FRAMES, Batch, Example, TrainingSet
from afdb.articulation.mel.weights import Design
from afdb.articulation.phones import phone_table
from training.encode import read_steps, taught_utterances
from training.examples import share_out, spoken_frames, with_nasal_vowels
from training.fit import train
from training.labels import read_inputs, read_labels, read_logits, write_logits

STEPS, RATE = 1500, 0.004
_DROPPED_CHANNELS = 0.1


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
        scaled = ((steps - self.mean) / self.spread).clamp(-8, 8)
        state = self.stem(nn.functional.dropout1d(scaled.mT, _DROPPED_CHANNELS, self.training).mT)
        logits = self.head(self.through(state, self.hidden)).unflatten(-1, (2, -1)).flatten(-3, -2)
        return logits[..., : len(FEATURES)], logits[..., len(FEATURES) :]


class StepSet(TrainingSet):
    """Examples of whole pairs of frames, which a network is shown as Whisper's steps."""

    def __init__(
        self, examples: Sequence[Example], steps: Sequence[np.ndarray], phones: Sequence[str]
    ) -> None:
        super().__init__(examples, phones, phone_table())
        # The gaps between the examples repeat the last step.
        parts = [
            np.pad(own, ((0, frames // 2 - len(own)), (0, 0)), "edge")
            for own, frames in zip(steps, self._lengths, strict=True)
        ]
        self.steps = torch.from_numpy(np.concatenate(parts))

    def _draw(self, random: np.random.Generator, _: object, context: int) -> Batch:
        first = torch.from_numpy(self._centres(random))[:, None] // 2 - STRETCH_FRAMES // 4
        steps = (first + torch.arange(-context, STRETCH_FRAMES // 2 + context)) % len(self.steps)
        frames = (2 * first + torch.arange(STRETCH_FRAMES)) % len(self._labels)
        return Batch(self.steps[steps].float(), *self._targets(frames))


def step_logits(network: StepNetwork, steps: np.ndarray) -> np.ndarray:
    padded = np.pad(steps, ((network.context, network.context), (0, 0)), "edge")
    with torch.inference_mode():
        return torch.cat(network.cpu().eval()(torch.from_numpy(padded).float()[None]), dim=-1)[0].numpy()


def fitted_network(work: Path, labels: dict[str, list[str]]) -> StepNetwork:
    used = [own for own in taught_utterances(work) if own.name in labels and not own.held_out]
    examples, steps = [], []
    for utterance in used:
        own = with_nasal_vowels(utterance, labels[utterance.name])
        kept = spoken_frames(own)
        examples.append(Example(read_inputs(work, utterance.name)[kept], own[kept]))
        steps.append(read_steps(work, utterance.name)[kept.start // 2 : kept.stop // 2])
    share_out(used, examples)
    torch.manual_seed(0)
    network = StepNetwork(torch.from_numpy(np.concatenate([own[::100] for own in steps])).float())
    train(network, StepSet(examples, steps, network.design.phones), STEPS, RATE)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("labels")
    parser.add_argument("first", help="the folder of the first network's logits")
    parser.add_argument("out", help="a folder for the teacher's")
    options = parser.parse_args()
    network = fitted_network(options.work, read_labels(options.work / options.labels))
    for utterance in taught_utterances(options.work):
        first = read_logits(options.work / options.first, utterance.name)
        second = step_logits(network, read_steps(options.work, utterance.name))[: len(first)]
        write_logits(options.work / options.out, utterance.name, (first + second) / 2)


if __name__ == "__main__":
    main()
