"""Run a network over every utterance, and store its logits."""

import sys
from pathlib import Path

import numpy as np

from afdb.acoustics.spectrum import FLOOR
from afdb.articulation.mel.weights import read_weights
from afdb.articulation.mel.winograd import WinogradNetwork
from training.corpora import read_list
from training.labels import read_inputs, write_logits


def main(work: Path, model: Path, out: str) -> None:
    network = WinogradNetwork(*read_weights(model))
    margins = ((network.context, network.context), (0, 0))
    for utterance in read_list(work):
        inputs = read_inputs(work, utterance.name).astype(np.float32)
        write_logits(
            work / out, utterance.name, network(np.pad(inputs, margins, constant_values=np.log(FLOOR)))
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
