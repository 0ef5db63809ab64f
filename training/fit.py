"""Train a network, and say how it goes."""

import time

import numpy as np

from afdb.articulation.mel.networks import Network, choose_device
from afdb.articulation.mel.training import STRETCHES, TrainingSet, fit


def train(network: Network, data: TrainingSet, steps: int, rate: float, stretches: int = STRETCHES) -> None:
    losses, began = [], time.monotonic()
    # Each stage has its own number of steps, and so draws other stretches.
    batches = data.batches(network, steps, stretches)
    for loss in fit(network, batches, steps=steps, rate=rate, device=choose_device("auto")):
        losses.append(loss)
        if len(losses) % 100 == 0 or len(losses) == steps:
            seconds = time.monotonic() - began
            print(f"step {len(losses)}: loss {np.mean(losses[-100:]):.3f}, {seconds:.0f} s", flush=True)
