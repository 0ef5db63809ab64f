"""Reading a corpus of an older format as one of today's.

A migration works in memory and writes nothing, so a read-only corpus opens too. The next commit stores its
tables together with its own changes, so a kill leaves the old format or the new one, never a mixture.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from afdb.store import schema
from afdb.store.manifest import FORMAT, Manifest
from afdb.store.snapshot import Snapshot


class Migration:
    """What a step works on. Steps run at every opening until a commit, so they keep to small tables."""

    def __init__(self, root: Path, manifest: Manifest) -> None:
        self.manifest = deepcopy(manifest)
        self.unsaved: dict[str, pl.DataFrame] = {}
        self.notes: list[str] = []
        self._root = root
        self._original = Snapshot(root, manifest)
        self._revision = manifest.snapshot + 1

    def snapshot(self) -> Snapshot:
        """The corpus after the steps so far."""
        return Snapshot(self._root, self.manifest, self.unsaved)

    def table(self, name: str) -> pl.DataFrame:
        if name in self.unsaved:
            return self.unsaved[name]
        # Each snapshot starts a database, which takes longer than reading a small table.
        files = self.manifest.tables.get(name)
        untouched = files and files == self._original.manifest.tables.get(name)
        return (self._original if untouched else self.snapshot()).table(name)

    def add_columns(self, table: str, **values: pl.Expr | str | float | bool | None) -> None:
        """Give the old rows columns that are new in `schema/`. No run turns stale.

        A sheet's column that has such a name becomes `NAME_in_sheet`. An expression reads it as `NAME`.
        """
        if not self.snapshot().row_count(table):
            return
        rows = self.table(table)
        taken = {column: f"{column}_in_sheet" for column in rows.columns if column in values}
        for column, name in taken.items():
            self.note(f"afdb now has a column {table}.{column} of its own. The sheet's is named {name}.")
        new = {name: value if isinstance(value, pl.Expr) else pl.lit(value) for name, value in values.items()}
        rows = rows.with_columns(**{name: rows[column] for column, name in taken.items()}, **new)
        # Columns that a later step adds must not exist yet.
        defined = {name: dtype for name, dtype in schema.table(table).types.items() if name in rows.columns}
        self.unsaved[table] = rows.cast(pl.Schema(defined)).select(*defined, pl.exclude(*defined))

    def replace(self, table: str, rows: pl.DataFrame) -> None:
        """Put other rows in a table. The runs that read it turn stale only if a row differs."""
        old, rows = self.table(table), schema.conform(table, rows)
        key = schema.table(table).key or pl.all()
        if not rows.sort(key).equals(old.sort(key)):
            self.unsaved[table] = rows
            self.manifest.snapshot = self.manifest.revisions[table] = self._revision

    def note(self, text: str, speaker_id: str | None = None) -> None:
        """Tell the user, now and in `upgrade_notes`. Only `speaker_id` may name a person, for `forget`."""
        self.notes.append(f"{speaker_id}: {text}" if speaker_id else text)
        row = pl.DataFrame({"format": [FORMAT], "speaker_id": [speaker_id], "note": [text]})
        self.unsaved["upgrade_notes"] = pl.concat(
            [self.table("upgrade_notes"), schema.conform("upgrade_notes", row)]
        )


Step = Callable[[Migration], None]


@dataclass(frozen=True)
class Upgrade:
    """The steps from one format to the next.

    `reshape` gives tables today's columns, also in the states that runs keep. `mend` then changes values, in
    the current state alone: a run must find the values that it read.
    """

    reshape: Sequence[Step] = ()
    mend: Sequence[Step] = ()


def migrate(root: Path, manifest: Manifest, upgrades: Sequence[Upgrade], *, is_history: bool) -> Migration:
    """Run the steps that a manifest's format needs. `upgrades` start with that from format 1."""
    if len(upgrades) != FORMAT - 1:
        raise ValueError("Open a corpus of an older format with `afdb.open`, which has its upgrades")
    migration, due = Migration(root, manifest), upgrades[manifest.format - 1 :]
    steps = [step for upgrade in due for step in upgrade.reshape]
    if not is_history:
        steps += [step for upgrade in due for step in upgrade.mend]
    for step in steps:
        step(migration)
    return migration
