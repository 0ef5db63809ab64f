"""Repeated syllables whose rate and closures are known."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from afdb.acoustics.spectrum import RATE
from afdb.demo.sounds import held_vowel, resonated

# A burst with its aspiration, and the vowel after it.
Syllable = tuple[np.ndarray, np.ndarray]


def made_syllables(rng: np.random.Generator, pitch_hz: float = 120) -> list[Syllable]:
    """/pa/, /ta/ and /ka/."""
    return [
        (
            0.4 * resonated(rng.normal(size=length), [(hertz, 600)]) * np.linspace(1, 0.2, length),
            held_vowel(0.2, rng, pitch_hz),
        )
        for hertz, length in ((800, 200), (3800, 320), (1800, 480))
    ]


def repeated(
    syllables: Sequence[Syllable],
    rate: float,
    count: int,
    rng: np.random.Generator,
    leak: float = 0,
    unevenness: float = 0.03,
) -> tuple[np.ndarray, np.ndarray]:
    """The syllables in turn, and their vowels' onsets in seconds. `leak` of the vowel fills each closure."""
    lengths = np.rint(RATE / rate * np.exp(rng.normal(0, unevenness, count))).astype(int)
    pieces = []
    for number, length in enumerate(lengths):
        vowel, burst = syllables[number % len(syllables)][1], syllables[(number + 1) % len(syllables)][0]
        burst, voiced = burst[: length // 4], round(length * rng.uniform(0.5, 0.58))
        gate = np.interp(np.arange(length), [0, 160, voiced - 240, voiced], [leak, 1, 1, leak])
        piece = _lengthened(vowel, length) * gate
        if number + 1 < count:
            piece[length - len(burst) :] += (1 - leak) * burst
        pieces.append(piece * 10 ** (rng.normal(0, 1) / 20 * gate))
    return np.concatenate(pieces), (np.cumsum(lengths) - lengths) / RATE


def _lengthened(vowel: np.ndarray, length: int) -> np.ndarray:
    """Slowed down by overlapping pieces, each cut where it fits the one before. Its level is evened out."""
    width, reach = 640, 100
    if len(vowel) < length + width:
        slowed, at = np.zeros(length + 2 * width), 0
        for first in range(0, length + width, width // 2):
            aim = max(first * (len(vowel) - width - 2 * reach) // (length + width), 0)
            follows = vowel[at + width // 2 : at + width]
            at = aim + np.correlate(vowel[aim : aim + 2 * reach + width // 2], follows).argmax()
            slowed[first : first + width] += vowel[at : at + width] * np.hanning(width)
        vowel = slowed[width // 2 :]
    return vowel[:length] / np.sqrt(ndimage.uniform_filter1d(vowel[:length] ** 2, 4 * width))


def in_room(sound: np.ndarray, rng: np.random.Generator, snr_db: float = 40) -> np.ndarray:
    """With half a second of the room at both ends, and a peak of 0.5."""
    sound = np.pad(sound, RATE // 2) + rng.normal(0, sound.std() * 10 ** (-snr_db / 20), len(sound) + RATE)
    return (0.5 * sound / np.abs(sound).max()).astype(np.float32)
