"""What an estimator gives, and loading one from its weights file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors import SafetensorError, safe_open

from afdb.acoustics.voices import Voices
from afdb.articulation.mel.estimator import MelEstimator
from afdb.articulation.mel.weights import NotAModelError
from afdb.errors import AfdbError, did_you_mean

SHIPPED = ("default", "paper")


class Estimator(Protocol):
    """From mono samples, at any rate and gain, to a row for each of `timebase.frame_count` frames.

    Several threads may use one at once. How it hears the samples is its own business.
    """

    # The columns of the posteriors, in IPA. One of them is `phones.SILENCE`.
    phones: tuple[str, ...]
    # How many frames on each side bear on a frame's scores, apart from the recording's level.
    context: int

    def scores(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """Scores from 0 to 1, in the order of `FEATURES`: float32, (frames, 28)."""
        ...

    def outputs(
        self, samples: np.ndarray, rate: int, voices: Voices | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`scores`, and the natural log posteriors of `phones`: float32, (frames, phones).

        A caller that has found the samples' `voices` gives them, to spare finding them again.
        """
        ...


# A weights file names its `kind` in the JSON of its metadata `afdb`. Each takes a file and a device.
KINDS: dict[str, Callable[[Path, str], Estimator]] = {"convolutional": MelEstimator, "paper": MelEstimator}


def estimator_file(model: str | Path = "default") -> Path:
    """The weights file of a shipped model's name, or of a path."""
    if str(model).lower() in SHIPPED:
        return Path(__file__).with_name("weights") / f"{str(model).lower()}.safetensors"
    if not Path(model).is_file():
        raise AfdbError(
            f"There is no model {str(model)!r}: give {' or '.join(SHIPPED)}, or a file from `afdb train`."
            + did_you_mean(str(model), SHIPPED)
        )
    return Path(model)


def load_estimator(model: str | Path = "default", device: str = "auto") -> Estimator:
    """Load `default`, `paper` or a file from `afdb train`, on `auto`, `cpu`, `cuda` or `mps`."""
    path = estimator_file(model)
    try:
        with safe_open(path, "np") as weights:
            load = KINDS[json.loads(weights.metadata()["afdb"])["kind"]]
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise NotAModelError(path) from error
    return load(path, device)
