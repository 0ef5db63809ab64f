"""The kinds of measures, as the registry of tables declares them."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import polars as pl

from afdb.store import registry

if TYPE_CHECKING:
    from afdb.articulation.pretrained import EncoderFiles

Unit = Literal["recording", "sentence"]


@dataclass(frozen=True)
class Kind:
    """`module`, in this package, has `function(snapshot, recordings, kind) -> Computed`.

    `inputs` are named in `inputs.py`. Kinds that differ only in `unit` or `encoder` share their tables.
    """

    name: str
    module: str
    function: str
    tables: tuple[str, ...]
    inputs: tuple[str, ...]
    needs: tuple["Kind", ...] = field(default=())
    unit: Unit | None = None
    version: int = 1
    encoder: "EncoderFiles | None" = None

    @property
    def keys(self) -> dict[str, str]:
        """The values that mark this kind's rows in a shared table."""
        if self.encoder:
            return {"weights": self.encoder.digest}
        return {"unit": self.unit} if self.unit else {}

    def per(self, unit: Unit) -> "Kind":
        if unit == "recording":
            return self
        return replace(self, name=f"{self.name} by sentence", inputs=(*self.inputs, "words"), unit=unit)


class Computed(NamedTuple):
    """Rows for each table, and for each recording without any, the reason."""

    rows: dict[str, list[pl.DataFrame]]
    problems: dict[str, str]


def kind_of(table: registry.Entry) -> Kind:
    """The kind that makes a table of measures."""
    module, _, function = str(table.module).partition(":")
    tables = [each for each in registry.tables() if each.module == table.module]
    sources = [source for each in tables for source in each.made_from]
    read = [each for each in registry.tables() if each.is_measure and each.name in sources]
    return Kind(
        name=function or module.rpartition(".")[2],
        module=module,
        function=function or "compute",
        tables=tuple(each.name for each in tables),
        inputs=tuple(source for source in sources if source not in {each.name for each in read}),
        needs=tuple(map(kind_of, read)),
        unit="recording" if "unit" in table.columns else None,
        version=max(each.version for each in tables),
    )


KINDS = {kind.name: kind for kind in (kind_of(table) for table in registry.tables() if table.is_measure)}
TRACKS = tuple(KINDS[name] for name in ("pitch", "hnr", "perturbation", "formants"))
FEATURES, VOICES, COMPARE = KINDS["features"], KINDS["voices"], KINDS["compare"]

# What `afdb measure --kinds` takes. A module with several kinds names them all.
NAMED = {
    name: [kind for kind in KINDS.values() if name in (kind.name, kind.module)]
    for name in ("praat", "phones", "tasks", *KINDS)
}
CLASSICAL = ("praat", "timing", "phones")

OTHER_TASK = "it is of another task"
NO_AUDIO = "it has no audio, only imported frames"
