"""The challenge's baseline features, from openSMILE."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from afdb.acoustics.spectrum import RATE
from afdb.errors import AfdbError
from afdb.measures.clips.spans import clip_vectors
from afdb.measures.kinds import Computed, Kind
from afdb.store.snapshot import Snapshot

MISSING = "the ComParE features need openSMILE: pip install 'afdb[baseline]'"

_FULL_SCALE = 32767 / 32768


def is_installed() -> bool:
    return find_spec("opensmile") is not None


@cache
def _smile() -> Any:
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)


def feature_names() -> list[str]:
    return list(_smile().feature_names)


def compute(snapshot: Snapshot, recordings: pl.DataFrame, kind: Kind) -> Computed:
    if not is_installed():
        raise AfdbError(f"Not installed: {MISSING}")
    smile = _smile()

    def functionals(samples: np.ndarray) -> np.ndarray:
        # openSMILE casts to 16 bits without a check, so a peak at full scale would wrap round.
        return smile(np.clip(samples, -1, _FULL_SCALE), RATE).ravel()

    return clip_vectors(snapshot, recordings, kind, "functionals", functionals)
