"""The phone table: which of the 28 features each phone has, in IPA, ARPAbet or SAMPA/CGN."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from afdb.articulation.features import COLUMN, FEATURES, GROUP_COLUMNS, GROUPS
from afdb.errors import AfdbError, did_you_mean

SILENCE = ""
ALPHABETS = ("ipa", "arpabet", "sampa")

_PAUSE_LABELS = {SILENCE, "sil", "sp", "pau", "h#", "<sil>", "<p:>", "<p>", "<eps>", "_", "#"}
_NASAL, _VOICELESS, _VOICED = "\u0303", "\u0325\u030a", "\u032c"

_SHARED_CONSONANTS = "p b t d k ɡ m n f v s z ʃ ʒ ts tʃ l r j"
# The phones whose posteriors the networks give.
MODEL_PHONES = (
    SILENCE,
    *f"{_SHARED_CONSONANTS} c ɟ ɲ ŋ θ ð x ɣ ʁ h dʒ ɹ w ʋ".split(),
    *"i ɪ y ɨ ʊ u e ɛ ø ɵ ə ɚ o ɔ æ a ɑ aɪ aʊ eɪ ɛɪ œy ʌʊ oʊ ɔɪ ɑ̃ ɛ̃ ɔ̃".split(),  # noqa: SIM905
)
# Length and palatalisation are not told apart.
_INVENTORIES = {
    "cs": f"{_SHARED_CONSONANTS} c ɟ ɲ ŋ x h dʒ i ɪ u e ɛ o a aʊ oʊ",
    "hu": f"{_SHARED_CONSONANTS} c ɟ ɲ ŋ h dʒ i y u e ɛ ø o a ɑ",
    "ru": f"{_SHARED_CONSONANTS} x i ɪ ɨ u e ɛ ə o a ɑ",
}


def _is_mark(character: str) -> bool:
    """Whether a character modifies a phone (a diacritic, length, stress or tone) rather than being one."""
    return unicodedata.category(character) not in ("Ll", "Lo", "Lu")


def _decompose(label: str) -> str:
    # The cedilla of ç is part of the letter.
    return unicodedata.normalize("NFD", label).replace("c\u0327", "ç")


def _vector(values: Iterable[str]) -> np.ndarray:
    vector = np.zeros(len(FEATURES), dtype=np.float32)
    vector[[COLUMN[f"{group}_{value}"] for group, value in zip(GROUPS, values, strict=True)]] = 1
    return vector


def _set(vector: np.ndarray, group: str, value: str) -> None:
    vector[GROUP_COLUMNS[group]] = 0
    vector[COLUMN[f"{group}_{value}"]] = 1


class PhoneTable:
    """A CSV file with a column for each alphabet and each feature group.

    A cell may list several spellings, separated by spaces. Rows that are near each other sound alike.
    """

    def __init__(self, path: Path) -> None:
        self._spellings: dict[str, dict[str, int]] = {alphabet: {} for alphabet in ALPHABETS}
        self._vectors: list[np.ndarray] = []
        self._ipa: list[str] = []
        try:
            rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(), restval="")
        except (OSError, UnicodeDecodeError) as error:
            raise AfdbError(f"{path}: cannot read this phone table as UTF-8 CSV ({error}).") from error
        columns = set(rows.fieldnames or ())
        if not (columns >= set(GROUPS) and columns & set(ALPHABETS)):
            needed = f"{', '.join(GROUPS)} and one of {', '.join(ALPHABETS)}"
            raise AfdbError(f"{path}: a phone table needs the comma-separated columns {needed}.")
        for row in rows:
            if any(row[group].strip() for group in GROUPS):
                self._add(row, f"{path}, row {rows.line_num}")
        longest_first = sorted(self._spellings["ipa"], key=len, reverse=True)
        self._ipa_symbol = re.compile("|".join([*map(re.escape, longest_first), "."]))

    def _add(self, row: dict[str, str], place: str) -> None:
        values = [row[group].strip().lower() for group in GROUPS]
        for (group, allowed), value in zip(GROUPS.items(), values, strict=True):
            if value not in allowed:
                raise AfdbError(
                    f"{place}: {value!r} is not a value of {group}.{did_you_mean(value, allowed)}"
                )
        for alphabet, spellings in self._spellings.items():
            for spelling in row.get(alphabet, "").split():
                spellings[_decompose(spelling)] = len(self._vectors)
        self._vectors.append(_vector(values))
        self._ipa.append(next(iter(row.get("ipa", "").split()), ""))

    def _rows(self, label: str, alphabet: str) -> list[int]:
        """The rows of a label's parts, or none if any part is unknown."""
        spellings = self._spellings[alphabet]
        if alphabet == "arpabet":
            label = label.upper()
        bare = {"arpabet": label.rstrip("012"), "sampa": label.strip('"%:~=')}.get(alphabet, label)
        for candidate in (label, bare):
            if candidate in spellings:
                return [spellings[candidate]]
        if alphabet != "ipa":
            return []
        parts = self._ipa_symbol.findall("".join(letter for letter in label if not _is_mark(letter)))
        known = len(parts) <= 3 and all(part in spellings for part in parts)
        return [spellings[part] for part in parts] if known else []

    def _find(self, label: str, alphabet: str | None) -> list[int]:
        if label.lower() in ("spn", "unk", "<unk>", "nsn"):  # Aligners' marks for noise and unknown words.
            return []
        found = [self._rows(label, name) for name in ([alphabet] if alphabet else ALPHABETS)]
        return min(filter(None, found), key=len, default=[])

    def features(self, label: str, alphabet: str | None = None) -> np.ndarray | None:
        """The 28 features of a label as zeros and ones, or None for an unknown label.

        A nasal vowel has both `manner_vowel` and `manner_nasal`. Without `alphabet`, each is tried in turn.
        """
        label = _decompose(label.strip())
        if label.lower() in _PAUSE_LABELS:
            return _vector(["null"] * len(GROUPS))
        rows = self._find(label, alphabet)
        if not rows:
            return None
        vector = self._combine([self._vectors[row] for row in rows])
        if vector[COLUMN["manner_vowel"]] and (_NASAL in label or "~" in label):
            vector[COLUMN["manner_nasal"]] = 1
        if any(mark in label for mark in _VOICELESS + _VOICED):
            _set(vector, "voice", "voiced" if _VOICED in label else "unvoiced")
        return vector

    @staticmethod
    def _combine(parts: list[np.ndarray]) -> np.ndarray:
        """A phone of several letters is dynamic, and otherwise like its vowel, fricative or stop."""
        ranked = [
            part for manner in ("vowel", "fric", "stop") for part in parts if part[COLUMN[f"manner_{manner}"]]
        ]
        vector = (ranked or parts)[0].copy()
        if any((part != vector).any() for part in parts):
            _set(vector, "static", "dynamic")
        return vector

    def alphabet_of(self, labels: Iterable[str]) -> str:
        """The alphabet that spells most of the labels. ARPAbet's `S` is not SAMPA's."""
        distinct = {_decompose(label.strip()) for label in labels}
        return max(ALPHABETS, key=lambda name: sum(len(self._rows(label, name)) == 1 for label in distinct))

    def nearest(self, label: str, phones: Sequence[str], alphabet: str | None = None) -> int | None:
        """The index of the IPA phone that shares most features with a label, or None for an unknown label."""
        vector = self.features(label, alphabet)
        if vector is None:
            return None
        row = self._row(label, alphabet)
        shipped = phone_table()

        def distance(index: int) -> tuple[float, int]:
            other = shipped.features(phones[index], "ipa")
            differences = np.inf if other is None else float(np.abs(vector - other).sum())
            return differences, abs(row - self._row(phones[index], "ipa"))

        return min(range(len(phones)), key=distance)

    def _row(self, label: str, alphabet: str | None) -> int:
        return next(iter(self._find(_decompose(label.strip()), alphabet)), -1)

    def to_ipa(self, label: str, alphabet: str) -> str | None:
        """The table's first IPA spelling of a label, without its marks."""
        row = self._row(label, alphabet)
        return self._ipa[row] if row >= 0 else None

    def split_ipa(self, text: str) -> list[str]:
        """The phones of a string of IPA, each with its marks. Letters that the table lacks are dropped."""
        phones: list[str] = []
        for symbol in self._ipa_symbol.findall(_decompose(text)):
            if symbol in self._spellings["ipa"]:
                phones.append(symbol)
            elif phones and _is_mark(symbol):
                phones[-1] += symbol
        return phones


@cache
def phone_table(path: Path | None = None) -> PhoneTable:
    """The table in a file, by default the one that comes with afdb."""
    return PhoneTable(path or Path(__file__).with_name("phones.csv"))


def phone_features(label: str, alphabet: str | None = None) -> np.ndarray | None:
    """The 28 features of a phone label, or None if the table lacks it. A pause is `null` in every group."""
    return phone_table().features(label, alphabet)


@cache
def feature_table(phones: tuple[str, ...]) -> np.ndarray:
    """The features of IPA phones: (phones, 28)."""
    return np.array([phone_features(phone, "ipa") for phone in phones])


@cache
def nearest_phone(label: str, phones: tuple[str, ...] = MODEL_PHONES) -> int | None:
    """The index in `phones` of the one most like a label, or None if the table lacks the label."""
    return phone_table().nearest(label, phones)


def inventory(language: str) -> tuple[str, ...]:
    """The model's phones that occur in Czech (`cs`), Hungarian (`hu`) or Russian (`ru`), without silence."""
    if language not in _INVENTORIES:
        raise AfdbError(
            f"There is no phone inventory for {language!r}; choose from {', '.join(_INVENTORIES)}."
        )
    return tuple(_INVENTORIES[language].split())
