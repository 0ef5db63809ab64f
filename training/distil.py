"""Go on training a network, on the teacher's scores and on the phone times that the teacher gave."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from afdb.articulation.features import FEATURES
from afdb.articulation.mel.networks import read_network, write_network
from afdb.articulation.mel.training import Example, TrainingSet
from afdb.articulation.phones import MODEL_PHONES, SILENCE, phone_features, phone_table
from training.boundaries import silent_edges, snapped
from training.corpora import Utterance
from training.encode import taught_utterances
from training.examples import share_out, spoken_frames, with_nasal_vowels
from training.fit import train
from training.labels import read_inputs, read_labels, read_outputs
from training.rooms import inputs_in_a_room

# Where there is a text, the teacher has this share of the say, and the phone times have the rest.
TEACHER_SHARE = 0.6
_PAUSE = np.append(phone_features(SILENCE), np.array(MODEL_PHONES) == SILENCE)


class Round(NamedTuple):
    """`room_share` of the frames are heard in a room. `kept_lead` is that of `silent_edges`."""

    steps: int
    rate: float
    room_share: float
    nasal_vowel_weight: float
    kept_lead: int


# The last round gives words back the silence before them, and the weights keep a share of the first
# network's. Both cost agreement with human labels, and keep that with forced aligners' labels.
ROUNDS = Round(6400, 0.0015, 0.25, 4, 2), Round(400, 0.0002, 0.15, 18, 6)
FIRST_SHARE = 0.33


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
        labelled = torch.cat([features, torch.eye(len(MODEL_PHONES))[phones]], dim=-1)
        mixed = labelled.lerp(self._taught[frames].float(), self._say[frames])
        return mixed[..., : len(FEATURES)], mixed[..., len(FEATURES) :], weights


def read_taught(
    work: Path, teacher: Path, utterance: Utterance, timed: list[str] | None, kept_lead: int
) -> tuple[list[str], np.ndarray]:
    """Each frame's label, and the teacher's outputs. Without phone times, the labels are what it hears."""
    inputs = read_inputs(work, utterance.name).astype(np.float32)
    scores, posteriors = read_outputs(teacher, utterance.name)
    heard = [MODEL_PHONES[phone] for phone in posteriors.argmax(axis=1)]
    outputs = np.hstack([scores, np.exp(posteriors)]).astype(np.float16)
    labels = snapped(inputs, with_nasal_vowels(utterance, timed)) if timed else heard
    edges = silent_edges(inputs, labels, kept_lead)
    outputs[edges] = _PAUSE
    return [SILENCE if is_edge else label for label, is_edge in zip(labels, edges, strict=True)], outputs


def read_set(work: Path, teacher: Path, timed: dict[str, list[str]], settings: Round) -> TaughtSet:
    used, examples, in_rooms, taught = [], [], [], []
    for utterance in (own for own in taught_utterances(work) if not own.held_out):
        labels, outputs = read_taught(work, teacher, utterance, timed.get(utterance.name), settings.kept_lead)
        if any(labels):
            kept = spoken_frames(labels)
            used.append(utterance)
            examples.append(Example(read_inputs(work, utterance.name)[kept], labels[kept]))
            taught.append((outputs[kept], TEACHER_SHARE if utterance.name in timed else 1.0))
            in_rooms.append(inputs_in_a_room(work, utterance.name, np.array(labels) != SILENCE)[kept])
    share_out(used, examples)
    examples += [
        replace(
            example, inputs=inputs, weight=example.weight * settings.room_share / (1 - settings.room_share)
        )
        for example, inputs in zip(examples, in_rooms, strict=True)
    ]
    return TaughtSet(examples, 2 * taught, settings.nasal_vowel_weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", type=Path, required=True, help="a weights file")
    parser.add_argument("--teacher", required=True, help="the folder of the teacher's logits")
    parser.add_argument("--labels", required=True)
    options = parser.parse_args()
    work, timed = options.work, read_labels(options.work / options.labels)
    network, first = read_network(options.start), read_network(options.start)
    for settings in ROUNDS:
        data = read_set(work, work / options.teacher, timed, settings)
        train(network, data, settings.steps, settings.rate, options.out)
        del data
    for own, earlier in zip(network.cpu().parameters(), first.parameters(), strict=True):
        own.data.lerp_(earlier.data, FIRST_SHARE)
    write_network(network, options.out)


if __name__ == "__main__":
    main()
