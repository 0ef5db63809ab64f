"""A model from a lab's own labelled speech: a new one, or an existing one tuned to it."""

from pathlib import Path

import numpy as np
import torch

from afdb.articulation.estimator import SHIPPED, estimator_file
from afdb.articulation.labelled import LabelledSpeech
from afdb.articulation.mel.networks import build_network, choose_device, read_network, write_network
from afdb.articulation.mel.training import STRETCH_FRAMES, STRETCHES, Example, TrainingSet, fit, network_input
from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus
from afdb.progress import log, track

_NEW_RATE, _TUNING_RATE = 3e-3, 2e-4
_NEW_PASSES, _TUNING_PASSES, _FEWEST_STEPS = 10, 4, 50


def check_destination(out: Path, overwrite: bool) -> None:
    """Fail now rather than after hours of training."""
    if out.is_dir() or not out.parent.is_dir():
        raise AfdbError(f"{out}: --out must be a file name in a folder that exists.")
    if outside_corpus(out) in [estimator_file(name).resolve() for name in SHIPPED]:
        raise AfdbError(f"{out} is a model that comes with afdb; choose another --out.")
    if out.exists() and not overwrite:
        raise AfdbError(f"{out} exists. Choose another name, or add --overwrite.")


def train_estimator(
    speech: LabelledSpeech,
    out: Path,
    *,
    model: str | Path = "default",
    fine_tune: bool = False,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Train a network of `model`'s design, from its weights if `fine_tune`, and write it to `out`."""
    processor = choose_device(device)
    network = read_network(estimator_file(model))
    if not fine_tune:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = build_network(network.design)
    examples = []
    for recording in track(speech.recordings, "Reading", len(speech.recordings)):
        inputs = network_input(*recording.read())
        examples.append(Example(inputs, recording.frame_labels(len(inputs))))
    frames = sum(len(example.labels) - example.labels.count(None) for example in examples)
    if not frames:
        raise AfdbError(f"{speech.recordings[0].audio}: no labelled interval holds a frame of the audio.")
    passes = _TUNING_PASSES if fine_tune else _NEW_PASSES
    steps = steps or max(passes * frames // (STRETCHES * STRETCH_FRAMES), _FEWEST_STEPS)
    log.info("Training on %.1f minutes of speech for %d steps, on %s.", frames / 6000, steps, processor)
    data = TrainingSet(examples, network.design.phones, speech.table, speech.alphabet)
    rate = _TUNING_RATE if fine_tune else _NEW_RATE
    training = fit(network, data.batches(network, seed), steps=steps, rate=rate, device=processor)
    losses = list(track(training, "Training", steps))
    write_network(network, out)
    log.info("The loss went from %.2f to %.2f. Wrote %s.", losses[0], np.mean(losses[-10:]), out)
