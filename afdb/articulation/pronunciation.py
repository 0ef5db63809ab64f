"""From written text to IPA phones, with eSpeak NG."""

import re
import threading
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any, NamedTuple

from afdb.articulation.phones import phone_table
from afdb.articulation.wording import Written, phrases
from afdb.errors import AfdbError, did_you_mean

# eSpeak NG keeps its voice in global state.
_LOCK = threading.RLock()
_USUAL_VOICES = {"en": "en-us", "english": "en-us", "fr": "fr-fr", "french": "fr-fr", "portuguese": "pt"} | {
    "spanish": "es",
    "flemish": "nl",
    "nederlands": "nl",
    "deutsch": "de",
    "no": "nb",
    "zh": "cmn",
}
# Language switches such as `(en)`, stress, tone numbers and eSpeak NG's private marks.
_NOT_SOUND = re.compile(r"\([a-z-]+\)|[ˈˌ\d\-\"^\[`.#\u0361]")
# Symbols that some voices leave in eSpeak NG's own notation, or use against IPA.
_RESPELLINGS = {"S": "ʃ", "Z": "ʒ", "N": "ŋ", "X": "χ", ":": "ː", "ᵻ": "ɪ"}
_RESPELLINGS_BY_LANGUAGE = {
    "en": {"ɾ": "t", "ʔ": "t"},
    "ru": {"y": "ɨ", "ɭ": "l"},
    "pt": {"y": "i", "æ": "ɐ"},
}
# What follows the `dritte` of a German ordinal, in place of its last phone.
_ENDINGS = {"n": ("ə", "n"), "r": ("ɜ",)}


class Word(NamedTuple):
    """A word as written, without the punctuation round it; its IPA phones; its sentence, from 0."""

    text: str
    phones: tuple[str, ...]
    sentence: int


@cache
def _espeak() -> Any:
    import espeakng_loader
    from phonemizer.backend.espeak.wrapper import EspeakWrapper

    EspeakWrapper.set_library(espeakng_loader.get_library_path())
    EspeakWrapper.set_data_path(espeakng_loader.get_data_path())
    return EspeakWrapper()


@cache
def voice_of(language: str) -> str:
    """eSpeak NG's voice for a language's code (`nl`, `nl-BE`, `en-gb`) or English name."""
    with _LOCK:
        available = [voice for voice in _espeak().available_voices() if not voice.identifier.startswith("mb")]
    voices = {name.lower(): voice.language for voice in available for name in (voice.name, voice.language)}
    voices |= _USUAL_VOICES
    name = language.strip().lower().replace("_", "-")
    for candidate in (name, name.split("-")[0]):
        if candidate in voices:
            return voices[candidate]
    raise AfdbError(
        f"eSpeak NG has no language {language!r}; use a code such as nl.{did_you_mean(name, voices)}"
    )


@lru_cache(maxsize=100_000)
def _phones(text: str, voice: str) -> tuple[str, ...]:
    with _LOCK:
        espeak = _espeak()
        if espeak.voice is None or espeak.voice.language != voice:
            espeak.set_voice(voice)
        spoken = espeak.text_to_phonemes(text)
    respellings = _RESPELLINGS | _RESPELLINGS_BY_LANGUAGE.get(voice.split("-")[0], {})
    spoken = _NOT_SOUND.sub("", spoken).translate(str.maketrans(respellings))
    if voice == "en-us":
        spoken = spoken.replace("ɜː", "ɚ")
    return tuple(phone for sound in re.split("[_ ]+", spoken) for phone in phone_table().split_ipa(sound))


def _in_context(words: list[str], voice: str) -> list[tuple[str, ...]]:
    """The phones of each word as spoken in the phrase, where `a` and `the` are weak.

    eSpeak NG joins some words and splits numbers, so the phrase is cut by comparing it with the single words.
    """
    alone = [_phones(word, voice) for word in words]
    phrase = _phones(" ".join(words), voice)
    owners = [index for index, phones in enumerate(alone) for _ in phones]
    matcher = SequenceMatcher(None, [phone for phones in alone for phone in phones], phrase, autojunk=False)
    spoken: list[list[str]] = [[] for _ in words]
    for _, start, end, first, last in matcher.get_opcodes() if owners else ():
        for offset, phone in enumerate(phrase[first:last]):
            position = start + offset * (end - start) // (last - first) if end > start else max(start - 1, 0)
            spoken[owners[position]].append(phone)
    return [tuple(phones) or single for phones, single in zip(spoken, alone, strict=True)]


def _ordinal(word: Written, voice: str) -> tuple[str, ...]:
    if voice == "nl":
        # eSpeak NG reads only `3e` as an ordinal, and then spells the e too.
        phones = _phones(word.text.rstrip("dest") + "e", voice)
        return phones[:-1] if phones[-1] == "eː" else phones
    # eSpeak NG reads `3.` as an ordinal only before a small letter.
    phones = _phones(f"{word.text}. test", voice)[: -len(_phones("test", voice))]
    return phones[:-1] + _ENDINGS[word.ending] if word.ending else phones


def pronounce(text: str, language: str) -> list[Word]:
    """The words of a text with their phones. Numbers and unknown words are read; notes and marks are not."""
    voice = voice_of(language)
    pronounced = []
    for words, sentence in phrases(text, voice.split("-")[0]):
        # Words in capitals would be spelt out.
        shouted = len(words) > 1 and all(word.text == word.text.upper() for word in words)
        spoken = [(word.said.lower() if shouted else word.said).replace("’", "'") for word in words]
        for word, phones in zip(words, _in_context(spoken, voice), strict=True):
            if phones:
                said = phones if word.ending is None else _ordinal(word, voice)
                pronounced.append(Word(word.text, said, sentence))
    return pronounced
