"""Train `default` on the teacher's scores and on the phone times that the teacher gave."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from afdb.articulation.features import FEATURES
from afdb.articulation.mel.networks import build_network, read_network, write_network
from afdb.articulation.mel.training import NASAL_VOWEL_WEIGHT, Example, TrainingSet
from afdb.articulation.mel.weights import DESIGNS
from afdb.articulation.phones import MODEL_PHONES, SILENCE, phone_features, phone_table
from training.boundaries import silent_edges, snapped
from training.corpora import Utterance
from training.encode import taught_utterances
from training.examples import share_out, spoken_frames, with_nasal_vowels
from training.fit import train
from training.labels import read_inputs, read_labels, read_outputs
from training.rooms import inputs_in_a_room

STRETCHES = 72
ROOM_SHARE = 0.25
_PAUSE = np.append(phone_features(SILENCE), np.array(MODEL_PHONES) == SILENCE)


class Round(NamedTuple):
    """It goes on from the weights of the round `start`, or from nothing.

    Where there is a text, the teacher has its share of the say, and the phone times have the rest.
    `stress` is that of `share_out`.
    """

    start: str | None
    steps: int
    rate: float
    teacher_share: float
    stress: float
    nasal_vowel_weight: float


# The short last round dwells on the best-timed labels, and on the rare nasal vowels.
ROUNDS = {
    "first": Round(None, 12_000, 0.0025, 0.6, 1, NASAL_VOWEL_WEIGHT),
    "default": Round("first", 600, 0.0003, 0.8, 3, 10),
}


class TaughtSet(TrainingSet):
    """Examples with the teacher's scores and posteriors for each frame, and its share of the say in each."""

    def __init__(
        self,
        examples: Sequence[Example],
        taught: Sequence[tuple[np.ndarray, float]],
        nasal_vowel_weight: float,
    ) -> None:
        super().__init__(examples, MODEL_PHONES, phone_table(), nasal_vowel_weight=nasal_vowel_weight)
        self._taught = torch.zeros((len(self._labels), len(_PAUSE)), dtype=torch.float16)
        self._say = torch.zeros((len(self._labels), 1))
        for start, (outputs, say) in zip(self._starts, taught, strict=True):
            self._taught[start : start + len(outputs)] = torch.from_numpy(outputs)
            self._say[start : start + len(outputs)] = say

    def _targets(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features, phones, weights = super()._targets(frames)
        taught, say = self._taught[frames].float(), self._say[frames]
        # The nasality of a nasal vowel has extra weight, and is not watered down by the teacher's doubts.
        features = features.lerp(taught[..., : len(FEATURES)], say * (weights <= 1))
        return features, torch.eye(len(MODEL_PHONES))[phones].lerp(taught[..., len(FEATURES) :], say), weights


def read_taught(work: Path, utterance: Utterance, timed: list[str] | None) -> tuple[list[str], np.ndarray]:
    """Each frame's label, and the teacher's outputs. Without phone times, the labels are what it hears."""
    inputs = read_inputs(work, utterance.name).astype(np.float32)
    scores, posteriors = read_outputs(work, utterance.name)
    heard = [MODEL_PHONES[phone] for phone in posteriors.argmax(axis=1)]
    outputs = np.hstack([scores, np.exp(posteriors)]).astype(np.float16)
    labels = snapped(inputs, with_nasal_vowels(utterance, timed)) if timed else heard
    edges = silent_edges(inputs, labels)
    outputs[edges] = _PAUSE
    return [SILENCE if is_edge else label for label, is_edge in zip(labels, edges, strict=True)], outputs


def read_set(work: Path, timed: dict[str, list[str]], settings: Round) -> TaughtSet:
    used, examples, in_rooms, taught = [], [], [], []
    for utterance in (own for own in taught_utterances(work) if not own.held_out):
        labels, outputs = read_taught(work, utterance, timed.get(utterance.name))
        if any(labels):
            kept = spoken_frames(labels)
            used.append(utterance)
            examples.append(Example(read_inputs(work, utterance.name)[kept], labels[kept]))
            taught.append((outputs[kept], settings.teacher_share if utterance.name in timed else 1.0))
            in_rooms.append(inputs_in_a_room(work, utterance.name)[kept])
    share_out(used, examples, settings.stress)
    examples += [
        replace(example, inputs=inputs, weight=example.weight * ROOM_SHARE / (1 - ROOM_SHARE))
        for example, inputs in zip(examples, in_rooms, strict=True)
    ]
    return TaughtSet(examples, 2 * taught, settings.nasal_vowel_weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("labels", help="a file of `relabel`")
    parser.add_argument("round", choices=ROUNDS, help="also the name of the weights that it writes")
    options = parser.parse_args()
    work, settings = options.work, ROUNDS[options.round]
    data = read_set(work, read_labels(work / options.labels), settings)
    torch.manual_seed(0)
    if settings.start:
        network = read_network(work / f"{settings.start}.safetensors")
    else:
        network = build_network(DESIGNS["default"])
    train(network, data, settings.steps, settings.rate, STRETCHES)
    write_network(network, work / f"{options.round}.safetensors")


if __name__ == "__main__":
    main()
