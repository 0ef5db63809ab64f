"""Deleting files that nothing refers to. The caller holds the lock."""

import shutil
import uuid
from dataclasses import replace
from typing import TYPE_CHECKING

from afdb.store.files import sync_folder
from afdb.store.integrity import attached_files
from afdb.store.manifest import AUDIO, ESTIMATORS, MANIFEST, SNAPSHOTS, STAGING, TABLES, snapshot_path

if TYPE_CHECKING:
    from afdb.store.store import Store


def sweep(store: "Store") -> int:
    """Delete what neither the current state nor a kept one needs, and return the bytes freed."""
    current = store.snapshot()
    kept = current.manifest.kept_snapshots
    needed = {snapshot_path(store.root, number) for number in kept}
    for snapshot in (current, *map(store.kept_snapshot, kept)):
        needed.update(store.root / file.path for files in snapshot.manifest.tables.values() for file in files)
        needed.update(store.root / name for name in attached_files(snapshot))
    freed = 0
    for folder in (TABLES, AUDIO, ESTIMATORS, SNAPSHOTS):
        # In reverse, a folder comes after its files.
        for path in sorted((store.root / folder).rglob("*"), reverse=True):
            if path in needed:
                continue
            if not path.is_dir():
                freed += path.lstat().st_size
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
    return freed


def purge(store: "Store") -> None:
    """Finish an erasure: sweep, drop all staged work, and only then record that it is done."""
    sweep(store)
    # Moved aside first, so that a running ingest cannot add files while the folder is being deleted.
    if (store.root / STAGING).exists():
        (store.root / STAGING).rename(store.root / f"{STAGING}.{uuid.uuid4().hex}")
    for staged in store.root.glob(f"{STAGING}.{'[0-9a-f]' * 32}"):
        shutil.rmtree(staged)
    for folder in (store.root, *store.root.rglob("*/")):
        sync_folder(folder)
    replace(store.snapshot().manifest, purging=False).write(store.root / MANIFEST)
