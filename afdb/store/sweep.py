"""Deleting files that nothing refers to. The caller holds the lock."""

import shutil
import uuid
from dataclasses import replace
from pathlib import Path

from afdb.store.files import sync_folder
from afdb.store.manifest import (
    AUDIO,
    ESTIMATORS,
    MANIFEST,
    SNAPSHOTS,
    STAGING,
    TABLES,
    Manifest,
    snapshot_path,
)
from afdb.store.snapshot import Snapshot


def attached_files(snapshot: Snapshot) -> list[str]:
    """The audio and weights that a snapshot refers to."""
    audio = snapshot.sql("SELECT DISTINCT audio_file FROM recordings WHERE audio_file IS NOT NULL")
    return [*audio["audio_file"], *snapshot.manifest.attachments.values()]


def sweep(root: Path) -> int:
    """Delete what neither the current state nor a kept one needs, and return the bytes freed."""
    current = Manifest.read(root / MANIFEST)
    needed = {snapshot_path(root, number) for number in current.kept_snapshots}
    for manifest in [current, *map(Manifest.read, needed)]:
        needed.update(root / file.path for files in manifest.tables.values() for file in files)
        needed.update(root / name for name in attached_files(Snapshot(root, manifest)))
    freed = 0
    for folder in (TABLES, AUDIO, ESTIMATORS, SNAPSHOTS):
        # In reverse, a folder comes after its files.
        for path in sorted((root / folder).rglob("*"), reverse=True):
            if path in needed:
                continue
            if not path.is_dir():
                freed += path.lstat().st_size
                path.unlink()
            elif not any(path.iterdir()):
                path.rmdir()
    return freed


def finish_purge(root: Path) -> None:
    """Finish any erasure under way: sweep, drop all staged work, and only then record that it is done."""
    manifest = Manifest.read(root / MANIFEST)
    if not manifest.purging:
        return
    sweep(root)
    # Moved aside first, so that a running ingest cannot add files while the folder is being deleted.
    if (root / STAGING).exists():
        (root / STAGING).rename(root / f"{STAGING}.{uuid.uuid4().hex}")
    for staged in root.glob(f"{STAGING}.{'[0-9a-f]' * 32}"):
        shutil.rmtree(staged)
    for folder in (root, *root.rglob("*/")):
        sync_folder(folder)
    replace(manifest, purging=False).write(root / MANIFEST)
