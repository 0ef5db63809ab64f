"""Which frames of a recording belong to which voice, by loudness, and which are drowned by another sound.

The crests of one voice's syllables stay within a few decibels of each other. So the recording is cut where
the crests step up or down, each stretch is judged to be a voice or not, and voices of one loudness are
joined. What rises far above its voice's crests is an outburst: a cough, a beep, a click.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from afdb.acoustics.stretches import runs_of, widened
from afdb.timebase import FRAMES_PER_SECOND

RATE = 16000
HOP = RATE // FRAMES_PER_SECOND

# Under the rounding noise of 24 bits.
_SILENT_DB = -160.0
# A syllable's crest is the highest level within this many frames, and its nucleus lies close under that.
_CREST_FRAMES, _NUCLEUS_DB = 12, 6.0
_ABOVE_NOISE_DB = 10.0
_BLOCK_FRAMES = 10
# In squared decibels times seconds of nuclei: what a cut must gain, and what sets two voices apart, with
# and without a pause between them. 40 is a short sentence that is 9 dB off.
_CUT_COST, _OTHER_VOICE_AFTER_PAUSE, _OTHER_VOICE = 30.0, 40.0, 90.0
_PAUSE_FRAMES = 50
# Whatever their lengths, stretches nearer than the first are one voice, and beyond the second two.
_SAME_VOICE_DB, _OTHER_VOICE_DB = 6.0, 16.0
_FAINTEST_VOICE_DB = 25.0
# Above the usual crest. A stressed vowel can pass the first, but not the second.
_UNVOICED_OUTBURST_DB, _OUTBURST_DB = 8.0, 26.0
# Voicing is judged in a few windows of 50 ms, from 150 to 4,000 Hz.
_WINDOWS, _TAPER, _FFT_SAMPLES = 24, np.hanning(800).astype(np.float32), 1280
_VOICE_BINS = np.arange(13, 320)


@dataclass(frozen=True)
class Voices:
    """For each frame, its `voice` and whether it is an `outburst`.

    Voice 0 speaks longest. A pause belongs to the nearest voice.
    """

    voice: np.ndarray
    outburst: np.ndarray

    @property
    def main(self) -> np.ndarray:
        """The frames of voice 0 and its pauses, without the outbursts."""
        return (self.voice == 0) & ~self.outburst


def find_voices(samples: np.ndarray, frames: int) -> Voices:
    """The voices in the first `frames` frames of mono samples at 16 kHz. Gain changes nothing."""
    level = _frame_levels(samples, frames)
    if level.max(initial=_SILENT_DB) <= _SILENT_DB:
        return Voices(np.zeros(frames, int), np.zeros(frames, bool))
    tone = _tones(samples, level)
    # A click fills three frames at most.
    smooth = np.sort(_around(np.where(tone, _SILENT_DB, level), 3), axis=0)[3]
    crest = _around(smooth, _CREST_FRAMES).max(axis=0)
    voices = _voices(samples, smooth, crest)
    usual = np.array([np.quantile(crest[nuclei], 0.35) for nuclei in voices])
    voice = _owners(voices, usual, level)
    return Voices(voice, tone | _outbursts(samples, level - usual[voice]))


def has_pause(samples: np.ndarray, frames: int) -> bool:
    """Whether the voice ever rests for 50 ms, as that of a trimmed vowel does not."""
    level = _frame_levels(samples, frames)
    quietest = np.argsort(np.where(level > _SILENT_DB, level, np.inf))[:5]
    return bool(level[quietest].max() < np.quantile(level, 0.9) - 25 or _voiced_frames(samples, quietest) < 2)


def _tones(samples: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The frames of a steady sound without a voice in it, unless the recording holds little else."""
    tone = np.zeros(len(level), bool)
    is_steady = np.ptp(_around(level, 5), axis=0) < 1
    for first, end in runs_of(is_steady & (level > np.median(level) - _ABOVE_NOISE_DB)):
        if end - first >= 8 and _voiced_frames(samples, np.arange(first, end)) < (end - first) / 10:
            tone[max(first - 8, 0) : end + 8] = True
    return tone & ((~tone & (level > level.max() - 45)).sum() >= 15)


def _owners(voices: list[np.ndarray], usual: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Each frame's voice: the nearest. But a lone sound above another voice owns only its loud frames."""
    lone = [own for own, nuclei in enumerate(voices) if usual[own] > usual.min() and not _is_fluent(nuclei)]
    owner = np.full(len(level), -1)
    for own in set(range(len(voices))) - set(lone):
        owner[voices[own]] = own
    known = np.flatnonzero(owner >= 0)
    owner = owner[known[np.searchsorted((known[1:] + known[:-1]) / 2, np.arange(len(level)))]]
    for own in lone:
        sound = np.cumsum(level < (usual[own] + usual[owner]) / 2 - _NUCLEUS_DB / 2)
        owner[np.isin(sound, sound[voices[own]]) & (np.diff(sound, prepend=0) == 0)] = own
    return owner


def _frame_levels(samples: np.ndarray, frames: int) -> np.ndarray:
    """Decibels. Each half of a frame loses its mean, and with that a recorder's offset, hum and rumble."""
    size = HOP // 2
    halves = samples[: min(len(samples) // size, 2 * frames) * size].reshape(-1, size)
    power = np.zeros(2 * frames + 2)
    for first in range(0, len(halves), 2048):
        block = halves[first : first + 2048]
        block = block - (block @ np.full(size, 1 / size, np.float32))[:, None]
        power[first + 1 : first + 1 + len(block)] = np.einsum("ij,ij->i", block, block)
    # The last frame's window reaches what is left over.
    rest = samples[halves.size : halves.size + 2 * HOP].astype(float)
    power[-1] = len(rest) * rest.var() if len(rest) else 0
    pairs = power[::2] + power[1::2]
    return 10 * np.log10((pairs[:-1] + pairs[1:]) / (2 * HOP) + 10 ** (_SILENT_DB / 10 - 1))


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    """Each value's neighbours, (2 * reach + 1, values)."""
    return sliding_window_view(np.pad(values, reach, "symmetric"), len(values))


def _voices(samples: np.ndarray, smooth: np.ndarray, crest: np.ndarray) -> list[np.ndarray]:
    """The frames of each voice's nuclei, the longest voice first."""
    sounding = smooth > _SILENT_DB
    if not sounding.any():
        return [np.arange(len(smooth))]
    raised = smooth > np.quantile(smooth[sounding], 0.05) + _ABOVE_NOISE_DB
    nucleus = sounding & (smooth > crest - _NUCLEUS_DB)
    stretches = _stretches(np.flatnonzero(nucleus & raised), crest)
    spoken = [
        stretch
        for stretch in stretches
        if _is_fluent(stretch) or _voiced_frames(samples, stretch) >= max(len(stretch) / 4, 5)
    ]
    # A vowel that fills its file is the quietest sound there.
    steady = np.flatnonzero(nucleus & ~raised)
    if len(steady) > 2 * sum(map(len, spoken)) and not any(map(_is_fluent, spoken)):
        loudest = max((np.median(crest[stretch]) for stretch in spoken), default=_SILENT_DB)
        if np.median(crest[steady]) > loudest - 30 and _voiced_frames(samples, steady, 0.7) > len(steady) / 2:
            spoken.append(steady)
    if not spoken:
        return [max(stretches, key=len, default=np.flatnonzero(sounding))]
    return _joined(spoken, crest)


def _stretches(nuclei: np.ndarray, crest: np.ndarray) -> list[np.ndarray]:
    """The nuclei, cut where that pays in fitting one level to the crests of each part (Viterbi)."""
    if not len(nuclei):
        return []
    # Blocks count from each nucleus's start, so that added silence moves none of them.
    index = np.arange(len(nuclei))
    starts = np.maximum.accumulate(index * (np.diff(nuclei, prepend=-2) > 1))
    firsts = np.flatnonzero((index - starts) % _BLOCK_FRAMES == 0)
    counts = np.diff(firsts, append=len(nuclei))
    values = np.add.reduceat(crest[nuclei], firsts) / counts
    grid = np.arange(values.min(), values.max() + 1)
    costs = (values[:, None] - grid) ** 2 * (counts[:, None] / FRAMES_PER_SECOND)
    total, begun, best_begun = np.zeros(len(grid)), np.zeros(len(grid), int), []
    lowest = 0.0
    for block, cost in enumerate(costs):
        begun[total > lowest + _CUT_COST] = block
        total = np.minimum(total, lowest + _CUT_COST) + cost
        lowest = total[best := total.argmin()]
        best_begun.append(begun[best])
    cuts = [best_begun[-1]]
    while cuts[-1]:
        cuts.append(best_begun[cuts[-1] - 1])
    return np.split(nuclei, firsts[cuts[-2::-1]]) if len(cuts) > 1 else [nuclei]


def _is_fluent(nuclei: np.ndarray) -> bool:
    """Whether five syllables come within two seconds, as they do in a whisper too."""
    firsts = np.flatnonzero(np.diff(nuclei, prepend=-3) > 2)
    onsets = nuclei[firsts[np.diff(firsts, append=len(nuclei)) >= 5]]
    return bool((onsets[4:] - onsets[:-4] < 2 * FRAMES_PER_SECOND).any())


def _voiced_frames(samples: np.ndarray, nuclei: np.ndarray, periodicity: float = 0.6) -> float:
    """About how many of the frames repeat at a voice's pitch, without being a pure tone."""
    centres = nuclei[:: -(-len(nuclei) // _WINDOWS)] * HOP + HOP // 2
    windows = samples.take(centres[:, None] + np.arange(len(_TAPER)) - len(_TAPER) // 2, mode="clip")
    windows = (windows - windows.mean(axis=1, keepdims=True)) * _TAPER
    power = np.abs(np.fft.rfft(windows, _FFT_SAMPLES, norm="forward")[:, _VOICE_BINS]) ** 2
    power /= power.sum(axis=1, keepdims=True) + 1e-35
    periodic = (power @ _to_correlations()).max(axis=1) > periodicity
    pure = (power * (np.abs(_VOICE_BINS - _VOICE_BINS[power.argmax(axis=1), None]) < 4)).sum(axis=1) > 0.99
    return np.count_nonzero(periodic & ~pure) / len(centres) * len(nuclei)


@cache
def _to_correlations() -> np.ndarray:
    """From a window's spectrum to its correlation with itself, a period of 60 to 500 Hz later."""
    lags = np.arange(RATE // 500, RATE // 60)
    of_taper = np.correlate(_TAPER, _TAPER, "full")[len(_TAPER) - 1 + lags] / (_TAPER @ _TAPER)
    return (np.cos(2 * np.pi / _FFT_SAMPLES * np.outer(_VOICE_BINS, lags)) / of_taper).astype(np.float32)


def _joined(spoken: list[np.ndarray], crest: np.ndarray) -> list[np.ndarray]:
    """Join stretches of one loudness. What is brief or faint beside the longest voice is no voice."""
    groups: list[tuple[float, list[np.ndarray]]] = []
    for stretch in sorted(spoken, key=len, reverse=True):
        level = float(np.median(crest[stretch]))
        # A soft word inside a phrase is rather that speaker's than a fainter voice's from elsewhere.
        for other, stretches in sorted(
            groups, key=lambda group: (_is_apart(stretch, group[1]), abs(group[0] - level))
        ):
            if abs(other - level) < _voices_differ_by(stretch, stretches):
                stretches.append(stretch)
                break
        else:
            groups.append((level, [stretch]))
    groups.sort(key=lambda group: -sum(map(len, group[1])))
    main_level, main = groups[0][0], np.concatenate(groups[0][1])
    # A word or two may be no more than a cough with some voice in it.
    is_sure = len(main) > FRAMES_PER_SECOND
    faintest, least = (main_level - _FAINTEST_VOICE_DB, 30) if is_sure else (main_level - 40, len(main) / 3)
    others = [np.concatenate(own) for level, own in groups[1:] if level > faintest and len(own[0]) >= least]
    return [np.sort(nuclei) for nuclei in (main, *others)]


def _is_apart(stretch: np.ndarray, others: list[np.ndarray]) -> bool:
    return all(max(stretch[0] - other[-1], other[0] - stretch[-1]) > _PAUSE_FRAMES for other in others)


def _voices_differ_by(stretch: np.ndarray, others: list[np.ndarray]) -> float:
    """How many decibels a stretch must lie from others to be another voice. Brief ones vary more."""
    seconds = 1 / (1 / len(stretch) + 1 / sum(map(len, others))) / FRAMES_PER_SECOND
    needed = _OTHER_VOICE_AFTER_PAUSE if _is_apart(stretch, others) else _OTHER_VOICE
    return float(np.clip(np.sqrt(needed / seconds), _SAME_VOICE_DB, _OTHER_VOICE_DB))


def _outbursts(samples: np.ndarray, above_crests: np.ndarray) -> np.ndarray:
    """The runs of frames above their voice's usual crest that go far above it, and two frames round them."""
    outburst = np.zeros(len(above_crests), bool)
    runs = runs_of(widened(above_crests > 0, 1))
    peaks = np.maximum.reduceat(above_crests, runs[:, 0])
    for first, end in runs[peaks > _UNVOICED_OUTBURST_DB]:
        peak = above_crests[first:end].max()
        loud = first + np.flatnonzero(above_crests[first:end] > peak - _NUCLEUS_DB)
        is_click = len(loud) < 4 and peak > 2 * _UNVOICED_OUTBURST_DB
        if peak > _OUTBURST_DB or is_click or _voiced_frames(samples, loud, 0.5) < len(loud) / 4:
            outburst[max(first - 1, 0) : end + 1] = True
    return outburst
