"""Where output goes: outside every corpus, and whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from afdb.errors import AfdbError


def outside_corpus(path: str | PathLike[str]) -> Path:
    """The real path. A file in a corpus could replace one of its own, and would outlive an erasure."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    for folder in (target, *target.parents):
        manifest = folder / "manifest.json"
        if (
            os.access(manifest, os.R_OK)
            and manifest.is_file()
            and b'"kept_snapshots"' in manifest.read_bytes()
        ):
            raise AfdbError(f"{path}: lies in the corpus {folder}. Write it outside that folder.")
    return target


@contextmanager
def whole_file(path: str | PathLike[str]) -> Iterator[Path]:
    """A draft to write to, which takes the file's place if the block ends normally."""
    target = outside_corpus(path)
    if target.exists() and not target.is_file():
        raise AfdbError(f"{path}: not a file")
    draft = target.with_name(f".afdb-{os.urandom(8).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            if target.exists():
                shutil.copymode(target, draft)  # A private file stays private.
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AfdbError(f"{path}: cannot be written ({error.strerror or error})") from error
