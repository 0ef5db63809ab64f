"""Writing files so that they survive a crash."""

import hashlib
import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path


def sync(path: Path) -> None:
    """Wait until a file is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until a folder's new names are on the disk."""
    # Windows and some network drives cannot open or sync a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def draft_of(path: Path) -> Path:
    return path.with_name(path.name + ".draft")


def replace_text(path: Path, text: str) -> None:
    """Readers, and a machine that restarts, find either the old file or the whole new one."""
    draft = draft_of(path)
    try:
        draft.write_text(text, encoding="utf-8")
        sync(draft)
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses for the moment that a reader has the old file open.
    for _ in range(20):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.05)
    draft.replace(path)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def known_sha256(path: Path) -> str:
    """`sha256`, worked out once a process for as long as nothing writes to the file."""
    now = path.stat()
    return _sha256_at(path, now.st_size, now.st_mtime_ns, now.st_ctime_ns)


@lru_cache(maxsize=2**16)
def _sha256_at(path: Path, *_state: int) -> str:
    return sha256(path)
