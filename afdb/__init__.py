"""A corpus database of articulatory-feature trajectories for clinical speech research."""

from os import PathLike
from typing import TYPE_CHECKING

from afdb.errors import AfdbError

if TYPE_CHECKING:
    from afdb.corpus import Corpus

__all__ = ["AfdbError", "open"]


def open(path: str | PathLike[str], *, create: bool = False) -> "Corpus":
    """Open a corpus. With `create` it may be absent, and the first ingest or import makes it."""
    from afdb.corpus import Corpus

    return Corpus(path, create=create)
