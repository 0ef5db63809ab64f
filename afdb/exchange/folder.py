"""An export's folder, which gets all of its files or none, and never loses a user's corrections."""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from afdb.errors import AfdbError
from afdb.formats.destination import outside_corpus
from afdb.store.snapshot import Snapshot
from afdb.store.store import Store


class ExportFolder:
    """Files wait in a hidden folder inside the target until the last one is written."""

    def __init__(self, path: Path, *, overwrite: bool) -> None:
        self.path = path
        self.files: list[Path] = []
        self._overwrite = overwrite
        self._drafts = path / f".afdb-{os.urandom(8).hex()}"

    @contextmanager
    def file(self, name: str) -> Iterator[Path]:
        """A draft to write the named file to."""
        target, draft = self.path / name, self._drafts / name
        draft.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if target.is_dir():
            raise AfdbError(f"{target}: is a folder")
        if target.exists() and not self._overwrite and not filecmp.cmp(draft, target, shallow=False):
            raise AfdbError(
                f"{target}: exists and differs from the export, so it may hold corrections. "
                "Nothing was written. Name a new folder, or add --overwrite."
            )
        self.files.append(target)

    def write_text(self, name: str, text: str) -> None:
        with self.file(name) as draft:
            draft.write_bytes(text.encode())

    def publish(self) -> None:
        for parent in {target.parent for target in self.files}:
            outside_corpus(parent).mkdir(exist_ok=True)
        for target in self.files:
            (self._drafts / target.relative_to(self.path)).replace(target)

    def discard(self) -> None:
        shutil.rmtree(self._drafts, ignore_errors=True)


def write_export(
    store: Store,
    path: str | PathLike[str],
    write: Callable[[Snapshot, ExportFolder], None],
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Have `write` fill a folder from the corpus's current state, and return the files."""

    def attempt(snapshot: Snapshot) -> list[Path]:
        with export_folder(path, overwrite=overwrite) as folder:
            write(snapshot, folder)
        return folder.files

    return store.read(attempt)


@contextmanager
def export_folder(path: str | PathLike[str], *, overwrite: bool) -> Iterator[ExportFolder]:
    folder = ExportFolder(outside_corpus(path), overwrite=overwrite)
    existed = folder.path.exists()
    if existed and not folder.path.is_dir():
        raise AfdbError(f"{path}: not a folder")
    try:
        yield folder
        folder.publish()
    except OSError as error:
        raise AfdbError(f"{path}: cannot be written ({error.strerror or error})") from error
    finally:
        folder.discard()
        if not existed and folder.path.is_dir() and not any(folder.path.iterdir()):
            folder.path.rmdir()
