"""The registry of tables: who makes each table and from what, and so what every command does to it.

A table joins by having a file in `schema/`. Comment lines that start with `@` are its entry:

    @made_by user       People gave its rows. `ingest`, `align` and `afdb` stand for afdb's own work, and
                        `measure NAME` for `compute` in `afdb.measures.NAME`, or NAME:FUNCTION.
    @made_from A, B     A recording's rows go when one of these changes: see `Change`. A measure lists the
                        inputs of `afdb.measures.inputs` and the measures that it reads, in one of its tables.
                        `anybody` marks rows that may stem from any speaker: every `forget` empties them.
    @aligned_rows C = V The rows with this value are made by `align`, from the scores and the text.
    @summed_in T        Rows of T that have these rows' key follow from them, and go when they go.
    @version 2          Of a measure's method. Raising it has the measure computed again.
    @exported           `export tables` writes it without being asked.

Two kinds are not stored. A view is a `CREATE VIEW`, or `@made_by view MODULE:NAME` with the tables that it is
`@made_from`, where NAME is a SELECT or a function from a snapshot to one. A table `@made_by query
MODULE:FUNCTION` gets its rows from that function of a snapshot whenever SQL names it.

Columns say the rest: `remove` and `forget` delete the rows with a `recording_id` or `speaker_id` of theirs,
and `check` verifies these and the key. A run's results are named `run_3.summary`, and have no entry.
"""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

# What can change about a recording:
#   source     another file, so that times in the old one mean nothing
#   audio      other samples, if only those of another channel, or other imported frames
#   scores     other scores
#   estimator  other scores for the whole corpus
#   text       another text
Change = Literal["source", "audio", "scores", "estimator", "text"]

# A column of this name refers to that table's key, wherever it stands.
OWNERS = {"recording_id": "recordings", "speaker_id": "speakers"}

_TAGS = {"made_by", "made_from", "aligned_rows", "summed_in", "version", "exported"}


@dataclass(frozen=True)
class Entry:
    """A table, or a view of the tables in `made_from`. `definition` is its file in `schema/`."""

    name: str
    definition: str
    description: str
    columns: tuple[str, ...]
    made_by: str
    module: str | None
    made_from: tuple[str, ...]
    aligned_rows: tuple[str, ...]
    summed_in: tuple[str, ...]
    version: int
    exported: bool

    @property
    def is_view(self) -> bool:
        return self.made_by == "view"

    @property
    def is_measure(self) -> bool:
        return self.made_by == "measure" and self.module is not None

    @property
    def kept_fresh_by(self) -> str | None:
        """The command that must be up to date before the table is read."""
        if self.is_measure:
            return "measure"
        return "align" if self.made_by == "align" or self.aligned_rows else None

    def goes_with(self, change: Change) -> bool:
        """Whether a recording's rows are dropped. Measures take long, and notice other changes themselves."""
        return change == "audio" if self.made_by == "measure" else change in self.made_from


@cache
def entries() -> dict[str, Entry]:
    """Every table and view, by name."""
    definitions = {
        file.name.removesuffix(".sql"): file.read_text(encoding="utf-8")
        for file in files("afdb.schema").iterdir()
        if file.name.endswith(".sql")
    }
    return {name: _entry(name, definitions[name], set(definitions)) for name in sorted(definitions)}


def tables() -> list[Entry]:
    """The tables that are stored."""
    return [entry for entry in entries().values() if entry.made_by not in ("view", "query")]


def tables_behind(name: str) -> list[Entry]:
    """The table of this name, or the tables of a view; none for any other name."""
    if (entry := entries().get(name)) is None:
        return []
    return (
        [table for source in entry.made_from for table in tables_behind(source)] if entry.is_view else [entry]
    )


def result_schema(run_id: int) -> str:
    return f"run_{run_id}"


def run_of(table: str) -> int | None:
    """The run whose result a stored table is."""
    result = re.fullmatch(r"run_(\d+)\..+", table)
    return int(result[1]) if result else None


def _entry(name: str, definition: str, names: set[str]) -> Entry:
    tags = {
        tag: tuple(re.findall(r"[\w.:]+", values))
        for tag, values in re.findall(r"^-- @(\w+)(.*)$", definition, re.MULTILINE)
    }
    if "CREATE VIEW" in definition:
        words = dict.fromkeys(re.findall(r"(?:FROM|JOIN) (\w+)", re.sub("--.*", "", definition)))
        tags |= {"made_by": ("view",), "made_from": tuple(word for word in words if word in names)}
    if "made_by" not in tags or tags.keys() - _TAGS:
        raise ValueError(f"schema/{name}.sql needs a line `-- @made_by`, and may only have {sorted(_TAGS)}")
    made_by, *module = tags["made_by"]
    return Entry(
        name=name,
        definition=definition,
        description=" ".join(re.findall(r"^-- ([^@].*)$", definition, re.MULTILINE)),
        columns=tuple(re.findall(r'^    "?([a-z]\w*)"? [A-Z]', definition, re.MULTILINE)),
        made_by=made_by,
        module=module[0] if module else None,
        made_from=tags.get("made_from", ()),
        aligned_rows=tags.get("aligned_rows", ()),
        summed_in=tags.get("summed_in", ()),
        version=int(*tags.get("version", ["1"])),
        exported="exported" in tags,
    )
