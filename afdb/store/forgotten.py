"""Salted hashes of what was erased, so that an old sheet cannot bring it back."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from afdb.store.manifest import Manifest

# A speaker's, recording's or text's id, or the SHA-256 of a source file.
Kind = Literal["speaker", "recording", "text", "audio"]

# Stands where other text named a forgotten speaker, followed by the erasure's number and `]`.
REDACTED = "[forgotten "

# Whoever guesses ids pays what an ingest pays for each new id: about half a millisecond.
_SCRYPT_COST = 2**8


_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e\+\d{1,2})?")
_LAST_DIGITS = re.compile(r"(.*?)0*(\d+)(\D*)", re.DOTALL)
# How far the digits of an id that is known only by its exact spelling may have been padded with zeros.
_WIDEST_NUMBER, _WIDEST_IN_CODE = 10, 4


def id_key(name: str) -> str:
    """What the spellings of an id share: `007`, `7` and `7.0` give `7`; `P-07` and `p7` give `p 7`."""
    name = unicodedata.normalize("NFKC", name).casefold().strip().removeprefix("'")
    if _NUMBER.fullmatch(name):
        number = f"{Decimal(name.replace(',', '.')):f}"
        return number.rstrip("0").rstrip(".") if "." in number else number
    parts = re.findall(r"\d+|[^\d\s_.-]+", name)
    return " ".join(part.lstrip("0") or "0" for part in parts) or name


def is_forgotten(manifest: Manifest, kind: Kind, value: str, *, as_spelt: bool = False) -> bool:
    """Whether an erasure barred this id: in any spelling, unless `as_spelt`.

    An id costs slow hashes once someone is forgotten, so ask only about those new to the corpus.
    """
    return _erasure_of(manifest, kind, value, as_spelt=as_spelt) is not None


def next_marker(manifest: Manifest) -> str:
    """What stands in for the ids of the speaker who is forgotten next."""
    return f"{REDACTED}{manifest.settings.get('forgotten', {}).get('erasures', 0) + 1}]"


def mark_forgotten(manifest: Manifest, values: Mapping[Kind, Iterable[str]]) -> None:
    """Record one speaker's erasure."""
    record = manifest.settings.setdefault(
        "forgotten", {"salt": secrets.token_hex(16), "erasures": 0, "hashes": {}}
    )
    record["erasures"] += 1
    record["with_keys"] = record.get("with_keys", 0) + 1
    hashes = {
        _hash(record["salt"], kind, spelling)
        for kind in values
        for value in values[kind]
        for spelling in ([value] if kind == "audio" else [value, id_key(value)])
    }
    # Two speakers may share a key. It stays with the first, whose own spelling it may be.
    record["hashes"] = dict.fromkeys(sorted(hashes), record["erasures"]) | record["hashes"]


def unmark_forgotten(manifest: Manifest, speaker_id: str) -> None:
    """Drop all hashes of the erasures that bar this speaker."""
    record = manifest.settings["forgotten"]
    while erasure := _erasure_of(manifest, "speaker", speaker_id):
        record["hashes"] = {
            digest: number for digest, number in record["hashes"].items() if number != erasure
        }


def forgotten_columns(manifest: Manifest) -> list[str]:
    """The sheets' columns that were erased, and that no import may store again."""
    return list(manifest.settings.get("forgotten_columns", []))


def _erasure_of(manifest: Manifest, kind: Kind, value: str, *, as_spelt: bool = False) -> int | None:
    record = manifest.settings.get("forgotten")
    if not record or not record["hashes"]:
        return None
    spellings = [value] if as_spelt or kind == "audio" else [value, id_key(value)]
    # Format 1 hashed an id only as it was spelt.
    if kind == "speaker" and not as_spelt and record["erasures"] > record.get("with_keys", 0):
        spellings += _likely_spellings(value)
    erasures = (record["hashes"].get(_hash(record["salt"], kind, spelling)) for spelling in spellings)
    return next(filter(None, erasures), None)


def _likely_spellings(name: str) -> list[str]:
    """The id with other leading zeros and letter case and, if it is a number, with `.0`."""
    is_number = id_key(name).isdecimal()
    spellings = [f"{id_key(name)}.0"] if is_number else [name]
    if parts := _LAST_DIGITS.fullmatch(id_key(name) if is_number else name):
        widest = _WIDEST_NUMBER if is_number else _WIDEST_IN_CODE
        spellings += [parts[1] + parts[2].zfill(width) + parts[3] for width in range(1, widest + 1)]
    return list(
        dict.fromkeys(case(each) for each in spellings for case in (str, str.lower, str.upper, str.title))
    )


@lru_cache(maxsize=2**18)
def _hash(salt: str, kind: Kind, value: str) -> str:
    message = f"{kind}:{unicodedata.normalize('NFC', value)}".encode(errors="replace")
    if kind == "audio":  # Nobody can guess a file's hash.
        return hashlib.blake2b(message, salt=bytes.fromhex(salt), digest_size=16).hexdigest()
    return hashlib.scrypt(message, salt=bytes.fromhex(salt), n=_SCRYPT_COST, r=8, p=1, dklen=16).hex()
