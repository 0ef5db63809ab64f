"""Fit a network to labelled frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from afdb.acoustics.spectrum import BANDS, FLOOR, log_mel, resample
from afdb.articulation.features import COLUMN
from afdb.articulation.mel.augmentation import Augmenter
from afdb.articulation.mel.muon import Muon
from afdb.articulation.mel.networks import Network, has_quick_bfloat16
from afdb.articulation.phones import SILENCE, PhoneTable

STRETCHES, STRETCH_FRAMES = 40, 130
# A nasal vowel is first of all a vowel: its nasal score passes 0.5, but does not win the manner group.
_NASALITY_OF_VOWELS = 0.8
# Nasal vowels are so rare in any corpus that, at their own weight, no vowel would ever be called nasal.
NASAL_VOWEL_WEIGHT = 8.0
_GAP_FRAMES = 12
_PHONE_LOSS_WEIGHT = 1.5


def network_input(samples: np.ndarray, rate: int) -> np.ndarray:
    """A recording as training holds it, a row a frame."""
    return log_mel(resample(samples, rate)).astype(np.float16)


@dataclass
class Example:
    """A recording's `network_input`, each frame's label (None where unknown), and how often to draw it."""

    inputs: np.ndarray
    labels: Sequence[str | None]
    weight: float = 1.0


class Batch(NamedTuple):
    """Stretches of a network's input, their features and phones, and the weight of each feature.

    A frame's phone is a number, or else a probability for each phone.
    """

    inputs: Tensor
    features: Tensor
    phones: Tensor
    weights: Tensor


class TrainingSet:
    """All examples end to end, with digital silence between them as there is round any recording."""

    def __init__(
        self,
        examples: Sequence[Example],
        phones: Sequence[str],
        table: PhoneTable,
        alphabet: str = "ipa",
        nasal_vowel_weight: float = NASAL_VOWEL_WEIGHT,
    ) -> None:
        distinct = {label for example in examples for label in set(example.labels) if label is not None}
        known = [SILENCE, *sorted(label for label in distinct if table.features(label, alphabet) is not None)]
        number: dict[str | None, int] = {label: at for at, label in enumerate(known)}
        features = np.array([table.features(label, alphabet) for label in known])
        nasal = COLUMN["manner_nasal"]
        nasal_vowels = features[:, COLUMN["manner_vowel"]] * features[:, nasal] > 0
        weights = np.ones_like(features)
        features[nasal_vowels, nasal], weights[nasal_vowels, nasal] = _NASALITY_OF_VOWELS, nasal_vowel_weight
        self._features, self._weights = torch.from_numpy(features), torch.from_numpy(weights)
        self._phones = torch.tensor([table.nearest(label, phones, alphabet) for label in known])
        self._lengths = np.array([len(example.inputs) + _GAP_FRAMES for example in examples])
        self._starts = np.cumsum(self._lengths) - self._lengths
        self._log_mel = torch.full((int(self._lengths.sum()), BANDS), np.log(FLOOR), dtype=torch.float16)
        # 0 marks the gaps and -1 the frames without a usable label.
        self._labels = torch.zeros(len(self._log_mel), dtype=torch.int32)
        shares = []
        for start, example in zip(self._starts, examples, strict=True):
            labels = torch.tensor([number.get(label, -1) for label in example.labels])
            self._log_mel[start : start + len(labels)] = torch.from_numpy(example.inputs)
            self._labels[start : start + len(labels)] = labels
            shares.append(example.weight * int((labels >= 0).sum()))
        self._shares = np.array(shares) / sum(shares)

    def batches(self, network: Network, seed: int, stretches: int = STRETCHES) -> Iterator[Batch]:
        """Random stretches, without end."""
        random = np.random.default_rng(seed)
        # The paper's nets saw their speech as it was, and are too small to gain from variants of it.
        augment = None if network.design.kind == "paper" else Augmenter(random)
        while True:
            yield self._draw(random, self._centres(random, stretches), augment, network.context)

    def _centres(self, random: np.random.Generator, count: int) -> np.ndarray:
        chosen = random.choice(len(self._shares), count, p=self._shares)
        return self._starts[chosen] + random.integers(self._lengths[chosen])

    def _targets(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        labels = self._labels[frames]
        return self._features[labels], self._phones[labels], self._weights[labels] * (labels >= 0)[..., None]

    def _draw(
        self, random: np.random.Generator, centres: np.ndarray, augment: Augmenter | None, context: int
    ) -> Batch:
        count = len(centres)
        # Mostly slower, as impaired speech is.
        tempo = np.exp(random.uniform(-0.55, 0.2, count) * (random.random(count) < (0.5 if augment else 0)))
        offsets = np.arange(STRETCH_FRAMES + 2 * context) - STRETCH_FRAMES // 2 - context
        position = torch.from_numpy(centres[:, None] + tempo[:, None] * offsets)
        before, after = (position.floor().long() + step for step in (0, 1))
        spectra = torch.lerp(
            self._log_mel[before % len(self._labels)].float(),
            self._log_mel[after % len(self._labels)].float(),
            (position - before).float()[..., None],
        )
        frames = position.round().long() % len(self._labels)
        features, phones, weights = self._targets(frames[:, context:-context])
        if augment:
            # Half of the gaps keep the added noise, and so stand for pauses.
            digital = (self._labels[frames] == 0) & torch.from_numpy(random.random((count, 1)) < 0.5)
            spectra, covered = augment(spectra)
            spectra.masked_fill_(digital[..., None], np.log(FLOOR))
            weights = weights * ~covered[:, context:-context]
        return Batch(spectra, features, phones, weights)


def _loss(network: Network, inputs: Tensor, features: Tensor, phones: Tensor, weights: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=has_quick_bfloat16(inputs.device)):
        feature_logits, phone_logits, frames = network.guesses(inputs)
    features, phones, weights = (targets[:, frames] for targets in (features, phones, weights))
    loss = functional.binary_cross_entropy_with_logits(
        feature_logits.float(), features, weights, reduction="none"
    )
    phone_loss = functional.cross_entropy(
        phone_logits.float().flatten(0, 1), phones.flatten(0, 1), reduction="none"
    )
    return loss.sum(-1).mean() + _PHONE_LOSS_WEIGHT * (phone_loss * weights[..., 0].flatten()).mean()


def fit(
    network: Network, batches: Iterator[Batch], *, steps: int, rate: float, device: torch.device
) -> Iterator[float]:
    """Train in place, yielding each step's loss. The learning rate rises briefly, then falls to zero."""
    inner: list[Tensor] = []
    rest: list[Tensor] = []
    for name, parameter in network.to(device).named_parameters():
        (inner if parameter.ndim == 2 and "head" not in name else rest).append(parameter)
    adam, muon = torch.optim.AdamW(rest, rate, betas=(0.9, 0.98), weight_decay=0.01), Muon(inner)
    for step, batch in zip(range(steps), batches, strict=False):
        loss = _loss(network, *(tensor.to(device) for tensor in batch))
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        present_rate = rate * min((step + 1) / min(30, steps / 4), 1 - step / steps)
        adam.param_groups[0]["lr"] = present_rate
        adam.step()
        muon.step(present_rate)
        yield loss.item()
