"""What an analysis is.

A module (or a package's `analysis` module) in `afdb.analyses`, listed in `NAMES`, with:

- a docstring, which is its command's help;
- `Parameters`, a frozen dataclass that extends `Common`, each field `Annotated` with its help;
- `run(snapshot, parameters) -> Result`, which only reads;
- optionally `prepare(store, parameters)`, which stores measures that `run` needs.

Its figures are `FIGURES` in the module of the same name in `afdb.views.figures`.
"""

from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import Annotated, Literal

import polars as pl

from afdb.errors import AfdbError, did_you_mean

NAMES = ("contrast", "separability", "deviation", "groups", "change", "tumour", "intelligibility")


@dataclass(frozen=True, kw_only=True)
class Common:
    where: Annotated[str | None, "SQL condition on the columns of the view cohort."] = None
    task: Annotated[
        Literal["reading", "vowel", "syllables", "free"] | None,
        "The recordings to analyse. By default reading, unless the outcome belongs to another task.",
    ] = None
    seed: Annotated[int, "Seed of the random draws."] = 0


@dataclass(frozen=True)
class Result:
    """`tables` has at least `summary`. `methods` is a paragraph for a paper, without any speaker's id."""

    tables: dict[str, pl.DataFrame]
    methods: str
    notes: list[str] = field(default_factory=list)


def load_analysis(name: str) -> ModuleType:
    if name not in NAMES:
        raise AfdbError(
            f"No analysis is named {name}.{did_you_mean(name, NAMES)} There are: {', '.join(NAMES)}"
        )
    module = import_module(f"afdb.analyses.{name}")
    return import_module(f"{module.__name__}.analysis") if hasattr(module, "__path__") else module
