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
from afdb.formats.tiers.textgrid import from_trigraphs

SILENCE = ""
ALPHABETS = ("ipa", "arpabet", "sampa")

# MAUS and the German corpora write the glottal stop as Q, which elsewhere is the vowel of British `lot`.
_GERMAN_SAMPA = "german sampa"
_ONLY_GERMAN = re.compile(r"[CxYy29]|pf|.6")
_ONLY_ENGLISH = re.compile(r"[DT{Vw3]")

_PAUSE = re.compile(r"[<\[{(]?(sil|silence|sp|pau|pause|eps)[>\]})]?|<p:?>|h#|epi|[_#<>]|", re.IGNORECASE)
# Marks for noise and unknown words that could pass for phones.
_NOISE = re.compile(r"x{2,}|y{3}|w{3}|g{3}|@@|\?{2,}")
_NASAL, _VOICELESS, _VOICED = ("\u0303", "~"), ("\u0325", "\u030a", "_0"), ("\u032c", "_v")
_GLIDES = ("j", "w", "ɹ")
_TIES = "\u0361\u035c\u203f"
# What modifies a phone rather than being one: diacritics, length, stress, tone and Kaldi's place in the word.
_MARKS = {
    "ipa": re.compile(
        "[\u02b0-\u036f\u1d2c-\u1d6a\u1d9b-\u1dff\u2070-\u207f¹²³ꜛꜜ\u203f:'’~]|(?<=\\D)[0-5]+$"
    ),
    "arpabet": re.compile(r"[012]?(_[BEIS])?$"),
    "sampa": re.compile(r"""_(\?\\|[-0"+=>^}~AacdeGhjklmNnOoqrtvwBFHLMRTX])|:\\|["%:~='_]"""),
}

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


def _decompose(label: str) -> str:
    # The cedilla of ç is part of the letter.
    return unicodedata.normalize("NFD", label).replace("c\u0327", "ç")


def _normal(label: str) -> str:
    return _decompose(from_trigraphs(label.strip()))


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
        self._symbol = {
            alphabet: re.compile("|".join([*map(re.escape, sorted(spellings, key=len, reverse=True)), "."]))
            for alphabet, spellings in self._spellings.items()
        }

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
        """The rows of a label's parts, or none unless they are known and make one phone."""
        if alphabet == _GERMAN_SAMPA:
            return self._rows("?" if label == "Q" else label, "sampa")
        spellings = self._spellings[alphabet]
        if alphabet == "arpabet":
            label = label.upper()
        bare = _MARKS[alphabet].sub("", label)
        # MFA writes the diphthongs of `price` and `mouth` as aj and aw.
        for candidate in (label, bare, bare[:1] + bare[1:].replace("j", "ɪ").replace("w", "ʊ")):
            if candidate in spellings:
                return [spellings[candidate]]
        parts = self._symbol[alphabet].findall(bare)
        if alphabet == "arpabet" or len(parts) > 3 or _NOISE.fullmatch(label) or set(parts) - set(spellings):
            return []
        rows = [spellings[part] for part in parts]
        tied = any(tie in label for tie in _TIES) or (alphabet == "sampa" and "_" in label)
        return rows if tied or self._is_one_phone(rows) else []

    def _is_one_phone(self, rows: list[int]) -> bool:
        """Whether letters spell a diphthong, long consonant, affricate or prenasalised stop, not a word."""
        vectors = [self._vectors[row] for row in rows]
        manners = [GROUPS["manner"][vector[GROUP_COLUMNS["manner"]].argmax()] for vector in vectors]
        if "vowel" in manners:
            return all(
                m == "vowel" or self._ipa[row] in _GLIDES for m, row in zip(manners, rows, strict=True)
            )
        places = {vector[GROUP_COLUMNS["place"]].argmax() for vector in vectors}
        return (
            len(set(rows)) == 1
            or "".join(self._ipa[row] for row in rows) in ("kp", "ɡb", "ŋm")
            or (len(places) == 1 and manners in (["stop", "fric"], ["nasal", "stop"]))
            or (len(rows) == 2 and self._ipa[rows[1]].startswith(self._ipa[rows[0]]))
        )

    def _find(self, label: str, alphabet: str | None) -> list[int]:
        found = [self._rows(label, name) for name in ([alphabet] if alphabet else ALPHABETS)]
        return min(filter(None, found), key=len, default=[])

    def features(self, label: str, alphabet: str | None = None) -> np.ndarray | None:
        """The 28 features of a label as zeros and ones, or None for an unknown label.

        A nasal vowel has both `manner_vowel` and `manner_nasal`. Without `alphabet`, each is tried in turn.
        """
        label = _normal(label)
        if _PAUSE.fullmatch(label):
            return _vector(["null"] * len(GROUPS))
        rows = self._find(label, alphabet)
        if not rows:
            return None
        vector = self._combine([self._vectors[row] for row in rows])
        if vector[COLUMN["manner_vowel"]] and any(mark in label for mark in _NASAL):
            vector[COLUMN["manner_nasal"]] = 1
        if any(mark in label for mark in _VOICELESS + _VOICED):
            _set(vector, "voice", "voiced" if any(mark in label for mark in _VOICED) else "unvoiced")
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
        distinct = {_normal(label) for label in labels}

        def fit(alphabet: str) -> float:
            return sum(1 / len(rows) for label in distinct if (rows := self._rows(label, alphabet)))

        alphabet = max(ALPHABETS, key=fit)
        if alphabet == "sampa" and "Q" in distinct:
            phones = " ".join(label for label in distinct if self._rows(label, alphabet))
            if _ONLY_GERMAN.search(phones) and not _ONLY_ENGLISH.search(phones):
                return _GERMAN_SAMPA
        return alphabet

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
        return next(iter(self._find(_normal(label), alphabet)), -1)

    def to_ipa(self, label: str, alphabet: str) -> str | None:
        """The table's first IPA spelling of a label, without its marks."""
        rows = list(dict.fromkeys(self._find(_normal(label), alphabet)))
        tie = "" if self._is_one_phone(rows) else _TIES[0]
        return tie.join(self._ipa[row] for row in rows) or None

    def split_ipa(self, text: str) -> list[str]:
        """The phones of a string of IPA, each with its marks. Letters that the table lacks are dropped."""
        phones: list[str] = []
        for symbol in self._symbol["ipa"].findall(_decompose(text)):
            if symbol in self._spellings["ipa"]:
                phones.append(symbol)
            elif phones and _MARKS["ipa"].match(symbol):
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
