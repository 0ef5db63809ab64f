"""What a weights file holds, read without torch."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from afdb.acoustics.spectrum import BANDS
from afdb.articulation.phones import MODEL_PHONES
from afdb.errors import AfdbError

# Brings log mel values to about zero mean and unit spread.
CENTRE, SPREAD = -8.0, 4.0
STEM_FRAMES = 5
# A filter sees this many bands, at each of these lowest ones.
FILTER_BANDS = 12
FILTER_STARTS = range(0, BANDS - FILTER_BANDS + 1, 4)
_LONGEST_CONTEXT = 200


@dataclass(frozen=True)
class Design:
    """What a weights file says about its network.

    Its first layer slides `filters` filters along the bands; with none, that layer sees all bands at once.
    Each state of the last layer guesses the `guessed_frames` frames round it.
    """

    kind: str
    width: int
    dilations: tuple[int, ...] = ()
    phones: tuple[str, ...] = MODEL_PHONES
    filters: int = 0
    guessed_frames: int = 1

    @property
    def context(self) -> int:
        """How many frames a convolutional network hears on each side."""
        return STEM_FRAMES // 2 + sum(self.dilations) + self.guessed_frames // 2


DESIGNS = {
    "default": Design("convolutional", 288, (3, 3, 3, 3), filters=32, guessed_frames=3),
    "paper": Design("paper", 300),
}


class NotAModelError(AfdbError):
    def __str__(self) -> str:
        return f"{self.args[0]} is damaged, or is not a model from `afdb train`."


def read_weights(path: Path) -> tuple[Design, dict[str, np.ndarray]]:
    """The design, and its tensors by name in single precision."""
    try:
        with safe_open(path, "np") as weights:
            stated = json.loads(weights.metadata()["afdb"])
            tensors = {name: tensor.astype(np.float32) for name, tensor in weights.get_tensors().items()}
        design = Design(**stated | {name: tuple(stated[name]) for name in ("dilations", "phones")})
        if min(design.dilations, default=1) < 1 or design.context > _LONGEST_CONTEXT:
            raise ValueError("impossible dilations")
        if design.guessed_frames not in (1, 3, 5):
            raise ValueError("impossible guesses")
        if max(design.width, design.filters) > max(len(tensor) for tensor in tensors.values()):
            raise ValueError("wider than its weights")
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError("weights that are not numbers")
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise NotAModelError(path) from error
    return design, tensors
