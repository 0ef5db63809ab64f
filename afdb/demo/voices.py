"""Speech from text, with eSpeak NG's C interface (`speak_lib.h`)."""

import ctypes
import os
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import espeakng_loader
import numpy as np

from afdb.errors import AfdbError
from afdb.formats.audio import Audio

_SYNCHRONOUS = 2
_PHONEME_EVENTS, _IPA_NAMES, _DO_NOT_EXIT = 0x0001, 0x0002, 0x8000
_RATE, _VOLUME, _PITCH = 1, 2, 3
_BY_CHARACTER = _UTF8 = 1
_END_OF_LIST, _PHONEME = 0, 7
# The usual 100 makes some voices clip.
_LOUDNESS = 60

# eSpeak NG keeps its voice in global state.
_LOCK = threading.Lock()


class SpokenPhone(NamedTuple):
    """An IPA phone, or a pause with an empty label, from one sample up to another."""

    label: str
    start: int
    end: int


class _Name(ctypes.Union):
    _fields_ = (("pointer", ctypes.c_void_p), ("string", ctypes.c_char * 8))


class _Event(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("type", "message", "character", "length", "time_ms", "sample")),
        ("user_data", ctypes.c_void_p),
        ("name", _Name),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))


def speak(text: str, language: str = "nl", **voice: Any) -> Audio:
    """The text as audio. The keywords are those of `speak_phones`."""
    return speak_phones(text, language, **voice)[0]


def speak_phones(
    text: str, language: str = "nl", *, variant: str = "m3", words_per_minute: int = 160, pitch: int = 50
) -> tuple[Audio, Sequence[SpokenPhone]]:
    """The text as audio, and where its phones lie.

    `variant` is an eSpeak NG voice variant, such as m1 to m8 or f1 to f5. `pitch` is from 0 to 100.
    """
    chunks: list[bytes] = []
    onsets: list[tuple[str, int]] = []

    @_Callback
    def collect(samples: int, count: int, events: Any) -> int:
        chunks.append(ctypes.string_at(samples, 2 * count))
        for event in events:
            if event.type == _END_OF_LIST:
                break
            if event.type == _PHONEME:
                onsets.append((event.name.string.decode(errors="ignore"), event.time_ms))
        return 0

    with _LOCK:
        library, rate = _library()
        library.espeak_SetSynthCallback(collect)
        if library.espeak_SetVoiceByName(f"{language}+{variant}".encode()):
            raise AfdbError(f"eSpeak NG has no voice for the language {language!r}")
        for parameter, value in ((_RATE, words_per_minute), (_VOLUME, _LOUDNESS), (_PITCH, pitch)):
            library.espeak_SetParameter(parameter, value, 0)
        library.espeak_ng_SetRandSeed(ctypes.c_long(1))
        encoded = text.encode()
        size = ctypes.c_size_t(len(encoded) + 1)
        if library.espeak_Synth(encoded, size, 0, _BY_CHARACTER, 0, _UTF8, None, None):
            raise AfdbError("eSpeak NG could not speak the text")
    samples = np.frombuffer(b"".join(chunks), np.int16).astype(np.float32) / 2**15
    edges = [*(min(time_ms * rate // 1000, len(samples)) for _, time_ms in onsets), len(samples)]
    phones = [SpokenPhone(label, *edges[index : index + 2]) for index, (label, _) in enumerate(onsets)]
    return Audio(samples, rate), [phone for phone in phones if phone.end > phone.start]


@cache
def _library() -> tuple[ctypes.CDLL, int]:
    """The library and its sample rate."""
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    data = os.fsencode(espeakng_loader.get_data_path())
    rate = library.espeak_Initialize(_SYNCHRONOUS, 1000, data, _PHONEME_EVENTS | _IPA_NAMES | _DO_NOT_EXIT)
    if rate <= 0:
        raise AfdbError(f"eSpeak NG could not read its voices in {espeakng_loader.get_data_path()}")
    return library, rate
