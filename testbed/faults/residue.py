"""Looking for what an erasure should have removed, without trusting afdb's own bookkeeping."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq


def residue(folder: Path, words: Iterable[str]) -> list[str]:
    """Each file whose name, bytes or decoded Parquet values hold one of the words, in any letter case."""
    found, words = [], [word.lower() for word in words]
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        content = name.encode() + (path.read_bytes() if path.is_file() else b"")
        if path.suffix == ".parquet":
            with path.open("rb") as file:
                content += repr(pq.ParquetFile(file).read().to_pydict()).encode()
        content = content.lower()
        found += [
            f"{name} holds {word}"
            for word in words
            if any(word.encode(encoding) in content for encoding in ("utf-8", "utf-16-le"))
        ]
    return found
