"""What a weights file holds, read without torch."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from afdb.articulation.phones import MODEL_PHONES
from afdb.errors import AfdbError

# Brings log mel values to about zero mean and unit spread.
CENTRE, SPREAD = -8.0, 4.0
STEM_FRAMES = 5
_LONGEST_CONTEXT = 200


@dataclass(frozen=True)
class Design:
    """What a weights file says about its network."""

    kind: str
    width: int
    dilations: tuple[int, ...] = ()
    phones: tuple[str, ...] = MODEL_PHONES


DESIGNS = {"default": Design("convolutional", 256, (1, 2, 3, 4, 2, 1)), "paper": Design("paper", 300)}


class NotAModelError(AfdbError):
    def __str__(self) -> str:
        return f"{self.args[0]} is damaged, or is not a model from `afdb train`."


def read_weights(path: Path) -> tuple[Design, dict[str, np.ndarray]]:
    """The design, and its tensors by name in single precision."""
    try:
        with safe_open(path, "np") as weights:
            stated = json.loads(weights.metadata()["afdb"])
            tensors = {name: tensor.astype(np.float32) for name, tensor in weights.get_tensors().items()}
        design = Design(stated["kind"], stated["width"], tuple(stated["dilations"]), tuple(stated["phones"]))
        if min(design.dilations, default=1) < 1 or sum(design.dilations) > _LONGEST_CONTEXT:
            raise ValueError("impossible dilations")
        if design.width > max(len(tensor) for tensor in tensors.values()):
            raise ValueError("wider than its weights")
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError("weights that are not numbers")
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise NotAModelError(path) from error
    return design, tensors
