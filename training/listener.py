"""Train the network of `afdb.acoustics.listener`, in about a quarter of an hour of one core.

python -m training.listener CORPORA afdb/acoustics/listener.safetensors
"""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional

from afdb.acoustics.listener import CONTEXT_STEPS, DILATIONS, LEVEL_HZ, cues, network
from afdb.acoustics.spectrum import RATE, resample
from afdb.demo.voices import speak
from training.corpora import common_voice, decode, librispeech, untranscribed
from training.scenes import STEP, STEPS, Stage, at_unit_level, peaks

_MOST_SECONDS, _SCENES, _EPOCHS, _BATCH, _WIDTH, _TIMBRE = 100, 24_000, 4, 40, 128, 32
# A second round adds the voices of eSpeak NG, in which the demo speaks, to some of the first's scenes.
_NEW_SCENES, _OLD_SCENES = 5000, 6000
_VARIANTS = "m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5"

Weights = dict[str, torch.Tensor]


def voices_in(root: Path) -> list[np.ndarray]:
    """Each training speaker's clips, end to end, without the silence round them."""
    clips: dict[str, list[np.ndarray]] = defaultdict(list)
    for each in chain(librispeech(root), untranscribed(root), common_voice(root)):
        own = clips[each.speaker]
        if not each.held_out and sum(map(len, own)) < _MOST_SECONDS * RATE and Path(each.source).exists():
            samples = at_unit_level(decode(Path(each.source)))
            if len(loud := np.flatnonzero(peaks(samples) > 0.2)) > 20:
                own.append(samples[max(loud[0] - 5, 0) * STEP : (loud[-1] + 6) * STEP].astype(np.float16))
    return [np.concatenate(own) for own in clips.values() if sum(map(len, own)) > 3 * RATE]


def synthetic_voices(root: Path) -> list[np.ndarray]:
    random, voices = np.random.default_rng(0), []
    texts = (root / "dataset-voice-flemishguy/metadata.csv").read_text(encoding="utf-8").splitlines()
    for variant in _VARIANTS.split() * 5:
        voice = {"pitch": int(random.integers(30, 70)), "words_per_minute": int(random.integers(110, 200))}
        text = " ".join(line.partition("|")[2] for line in random.choice(texts, 8))
        voices.append(at_unit_level(resample(*speak(text, variant=variant, **voice))).astype(np.float16))
    return voices


def examples(voices: list[np.ndarray], count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scenes' cues, masks and speakers."""
    stage, shares = Stage(voices, seed), np.array([len(voice) for voice in voices]) ** 0.7
    speakers = np.array(
        [stage.random.choice(len(voices), 2, replace=False, p=shares / shares.sum()) for _ in range(count)]
    )
    inputs, masks = [], []
    for speaker, other in speakers:
        samples, *own = stage.scene(speaker, other)
        inputs.append(cues(samples, 0, STEPS, 10 ** stage.random.normal(0, 0.2)).astype(np.float16))
        masks.append(np.column_stack(own))
    return np.array(inputs), np.array(masks), speakers[:, 0]


def recoloured(inputs: torch.Tensor) -> torch.Tensor:
    """As through another microphone, and now and then a narrower band."""
    spectra, hertz = inputs.view(len(inputs), 2 * STEPS, -1), torch.tensor(LEVEL_HZ, dtype=torch.float32)
    waves = torch.cos(torch.arange(5)[:, None] * torch.pi * torch.log1p(hertz / 500) / 2.8)
    gains = 0.13 * torch.randn(len(inputs), 5) @ waves
    gains -= 5 * (hertz > 3600 + 25_000 * torch.rand(len(inputs), 1))
    spectra[..., : len(hertz)].add_(gains[:, None]).clamp_(min=float(np.log(1e-4) / 4))
    return inputs


def orthogonal(gradient: torch.Tensor) -> torch.Tensor:
    """Muon's step, in single precision: torch's own needs bfloat16 instructions to be quick."""
    step = gradient / (gradient.norm(dim=(-2, -1), keepdim=True) + 1e-9)
    for _ in range(4):
        square = step.mT @ step
        step = 3.4445 * step + step @ (2.0315 * square @ square - 4.775 * square)
    return step


def fit(inputs: np.ndarray, masks: np.ndarray, speakers: np.ndarray, start: Weights | None = None) -> Weights:
    """From `start`, it takes half as many steps of half the size."""
    torch.manual_seed(0)
    mean = torch.from_numpy(inputs[:500].astype(np.float32).mean(axis=(0, 1)))
    shapes = {"stem": (len(mean), _WIDTH), "head": (_WIDTH, 3 + _TIMBRE)}
    shapes |= {f"tap_{dilation}_{tap}": (_WIDTH, _WIDTH) for dilation in DILATIONS for tap in range(3)}
    weights = {name: torch.randn(shape) / (3 * shape[0]) ** 0.5 for name, shape in shapes.items()}
    weights |= {name: torch.zeros(_WIDTH) for name in ("stem_bias", *(f"bias_{each}" for each in DILATIONS))}
    weights["head_bias"] = torch.zeros(3 + _TIMBRE)
    if start:
        weights = {name: tensor.float() for name, tensor in start.items()}
        weights["stem_bias"] += mean @ weights["stem"]
    share, is_placed = 0.5 if start else 1, torch.full((speakers.max() + 1,), not start)
    centres = 0.1 * torch.randn(speakers.max() + 1, _TIMBRE)
    for tensor in (*weights.values(), centres):
        tensor.requires_grad_()
    momenta = {name: torch.zeros(shape) for name, shape in shapes.items() if name != "head"}
    adam = torch.optim.Adam([centres, *(weights[name] for name in weights if name not in momenta)])
    batches = (
        torch.cat([torch.randperm(len(inputs)) for _ in range(int(share * _EPOCHS))]).view(-1, _BATCH).numpy()
    )
    losses = []
    for number, batch in enumerate(batches):
        pace = share * min((number + 1) / 30, 1, 1.5 * (1 - number / len(batches)))
        centred = recoloured(torch.from_numpy(inputs[batch]).float()) - mean
        edged = centred[:, torch.arange(-CONTEXT_STEPS, STEPS + CONTEXT_STEPS).clamp(0, STEPS - 1)]
        outputs, wanted = network(weights, edged), torch.from_numpy(masks[batch]).float()
        events = functional.binary_cross_entropy_with_logits(
            outputs[..., :3], wanted[..., :3], reduction="none"
        ).mean(dim=(0, 1))
        # A voice must be known from a second or two.
        near = abs(torch.arange(STEPS) - torch.randint(20, STEPS - 20, (_BATCH, 1))) < 25
        alone = wanted[..., 3] * near
        timbres = functional.normalize((outputs[..., 3:] * alone[..., None]).sum(dim=1))
        own = torch.from_numpy(speakers[batch])
        centres.data[own[~is_placed[own]]], is_placed[own] = timbres.detach()[~is_placed[own]] + 1e-3, True
        whose = functional.cross_entropy(
            14 * timbres @ functional.normalize(centres).T,
            own,
            reduction="none",
        )
        whose = (whose * (enough := alone.sum(dim=1) >= 10)).sum() / enough.sum()
        (events.sum() + 0.06 * whose).backward()
        adam.param_groups[0]["lr"] = 6e-3 * pace
        adam.step()
        with torch.no_grad():
            for name, momentum in momenta.items():
                step = orthogonal(momentum.mul_(0.9).add_(weights[name].grad) * 0.9 + weights[name].grad)
                weights[name].mul_(1 - 3e-4 * pace).sub_(step, alpha=0.012 * pace)
                weights[name].grad = None
        adam.zero_grad()
        losses.append([*events.tolist(), whose.item()])
        if number % 150 == 0:
            print(number, np.mean(losses[-150:], axis=0).round(3), round(time.process_time()), flush=True)
    weights["stem_bias"] = weights["stem_bias"] - mean @ weights["stem"]
    return {name: tensor.detach().half() for name, tensor in weights.items()}


def refit(root: Path, voices: list[np.ndarray], scenes: Sequence[np.ndarray], start: Weights) -> Weights:
    # The synthetic voices get the numbers after the real ones.
    real = range(0, len(voices), 6)
    inputs, masks, speakers = examples([*voices[::6], *synthetic_voices(root)], _NEW_SCENES, seed=1)
    speakers = np.r_[real, len(voices) + np.arange(speakers.max())][speakers]
    joined = (
        np.concatenate([old[:_OLD_SCENES], new])
        for old, new in zip(scenes, (inputs, masks, speakers), strict=True)
    )
    return fit(next(joined), next(joined), next(joined), start)


def main(root: Path, target: Path) -> None:
    voices = voices_in(root)
    scenes = examples(voices, _SCENES, seed=0)
    save_file(refit(root, voices, scenes, fit(*scenes)), target)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
