"""The kinds of measures: their tables, and the inputs that they must be computed again after."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import polars as pl

from afdb.store.sql import tables_read_by, words_in

Unit = Literal["recording", "sentence"]


@dataclass(frozen=True)
class Kind:
    """`module`, in this package, has `compute(snapshot, recordings, kind) -> Computed`.

    `inputs` are named in `inputs.py`. Kinds with a `unit` share their tables with those of the other unit.
    """

    name: str
    module: str
    tables: tuple[str, ...]
    inputs: tuple[str, ...]
    needs: tuple["Kind", ...] = field(default=())
    unit: Unit | None = None
    version: int = 1

    def per(self, unit: Unit) -> "Kind":
        if unit == "recording":
            return self
        return replace(self, name=f"{self.name} by sentence", inputs=(*self.inputs, "words"), unit=unit)


class Computed(NamedTuple):
    """Rows for each table, and for each recording without any, the reason."""

    rows: dict[str, list[pl.DataFrame]]
    problems: dict[str, str]


PRAAT = Kind("praat", "praat", ("measures", "acoustic_frames"), ("audio", "ceiling"))
TIMING = Kind("timing", "timing", ("timing_measures",), ("phones",))
PHONES = Kind(
    "phones", "phones", ("phone_measures",), ("audio", "ceiling", "phones"), needs=(PRAAT,), version=2
)
FEATURES = Kind(
    "features",
    "clips.features",
    ("clip_features", "clip_phones"),
    ("audio", "scores", "text", "user_phones"),
    unit="recording",
    version=5,
)
VOICES = Kind("voices", "clips.voices", ("clip_voices",), ("audio",), unit="recording")
COMPARE = Kind("compare", "clips.compare", ("clip_compare",), ("audio",), unit="recording")

KINDS = {kind.name: kind for kind in (PRAAT, TIMING, PHONES, FEATURES, VOICES, COMPARE)}
CLASSICAL = (PRAAT, TIMING, PHONES)

NO_AUDIO = "it has no audio, only imported frames"


def kinds_read_by(query: str) -> list[Kind]:
    """The kinds whose tables a checked SELECT reads."""
    words = words_in(query)
    named = [kind for kind in KINDS.values() if words.intersection(kind.tables)]
    if not named:
        return []
    # A column or a label may bear a table's name, and Praat takes minutes.
    read = tables_read_by(query)
    return [kind for kind in named if read.intersection(kind.tables)]
