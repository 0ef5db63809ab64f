"""Ids as file names that are legal on every system, and differ wherever the ids do."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_PLAIN = re.compile(r"\w([\w .+()-]*[\w)])?")
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\w|lpt\w) *(\..*)?", re.IGNORECASE)
_LONGEST_BYTES = 120


def file_stems(ids: Iterable[str]) -> dict[str, str]:
    """Each id's stem: the id itself where that is safe, and otherwise its letters with its hash."""
    folded = {name: unicodedata.normalize("NFC", name).casefold() for name in ids}
    counts = Counter(folded.values())
    return {
        name: name if counts[folded[name]] == 1 and _is_plain(name) else _hashed_stem(name) for name in folded
    }


def ids_by_stem(ids: Iterable[str]) -> dict[str, str]:
    """The id that each stem stands for, whichever ids stood beside it when it was exported."""
    names = list(ids)
    return {_hashed_stem(name): name for name in names} | {name: name for name in names}


def _is_plain(name: str) -> bool:
    short = len(name.encode()) <= _LONGEST_BYTES
    return short and bool(_PLAIN.fullmatch(name)) and not _WINDOWS_DEVICES.fullmatch(name)


def _hashed_stem(name: str) -> str:
    letters = re.sub(r"[^A-Za-z0-9]+", "_", name)[:60]
    return f"{letters}~{hashlib.sha256(name.encode()).hexdigest()[:12]}"
