"""Salted hashes of what was erased, so that an old sheet cannot bring it back."""

import hashlib
import secrets
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from afdb.store.manifest import Manifest

# A speaker's, recording's or text's id, or the SHA-256 of a source file.
Kind = Literal["speaker", "recording", "text", "audio"]

# Stands where other text named a forgotten speaker, followed by the erasure's number and `]`.
REDACTED = "[forgotten "

# Whoever guesses ids pays what an ingest pays for each new id: about half a millisecond.
_SCRYPT_COST = 2**8


def is_forgotten(manifest: Manifest, kind: Kind, value: str) -> bool:
    """An id costs a slow hash once someone is forgotten, so ask only about those new to the corpus."""
    record = manifest.settings.get("forgotten")
    return bool(record and record["hashes"] and _hash(record["salt"], kind, value) in record["hashes"])


def mark_forgotten(manifest: Manifest, values: Mapping[Kind, Iterable[str]]) -> int:
    """Record one speaker's erasure, and return its number."""
    record = manifest.settings.setdefault(
        "forgotten", {"salt": secrets.token_hex(16), "erasures": 0, "hashes": {}}
    )
    record["erasures"] += 1
    hashes = [_hash(record["salt"], kind, value) for kind in values for value in values[kind]]
    record["hashes"].update(dict.fromkeys(sorted(hashes), record["erasures"]))
    return int(record["erasures"])


def unmark_forgotten(manifest: Manifest, speaker_id: str) -> None:
    """Drop all hashes of a forgotten speaker's erasure."""
    record = manifest.settings["forgotten"]
    erasure = record["hashes"][_hash(record["salt"], "speaker", speaker_id)]
    record["hashes"] = {digest: number for digest, number in record["hashes"].items() if number != erasure}


@lru_cache(maxsize=2**18)
def _hash(salt: str, kind: Kind, value: str) -> str:
    message = f"{kind}:{unicodedata.normalize('NFC', value)}".encode(errors="replace")
    if kind == "audio":  # Nobody can guess a file's hash.
        return hashlib.blake2b(message, salt=bytes.fromhex(salt), digest_size=16).hexdigest()
    return hashlib.scrypt(message, salt=bytes.fromhex(salt), n=_SCRYPT_COST, r=8, p=1, dklen=16).hex()
