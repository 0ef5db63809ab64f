"""Which channel of a file holds the speaker, judged by the channels' spectra over time."""

import numpy as np

_WINDOW_S = 0.05
_BAND_EDGES_HZ = (150, 400, 700, 1100, 1600, 2400, 3400)
_SAMPLED_SPECTRA = 16
# A sound lasts this many windows at least, and a pop does not.
_SOUND_WINDOWS = 5
_ABOVE_NOISE_DB = 10
# A channel this far under another is not what was being recorded: speech, or a steady sound such as a buzz.
_FAINT_DB, _FAINT_STEADY_DB = 30, 20
# A faint channel does count if its level has speech's range, and does not follow the loud one's.
_SPEECH_RANGE_DB, _FOLLOWING, _SILENT_DB = 20, 0.5, -150
# Of channels with one sound the first is taken, unless it is this much noisier, clipped or weaker.
_NOISIER_DB, _CLIPPED_SHARE, _WEAKER_DB = 10, 0.005, 6
# Noise this far under the sound does no harm.
_CLEAN_DB = 40
# Two microphones that hear one source differ by about the same all the time, and in all bands.
_OTHER_SOURCE_DB, _OTHER_COURSE_DB, _OTHER_COLOUR_DB = 10, 6, 6


class ChannelSurvey:
    """Takes a file block by block, (channels, samples)."""

    def __init__(self, rate: int) -> None:
        # A power of two transforms quickly.
        self._rate, self._size = rate, 2 ** max(round(np.log2(rate * _WINDOW_S)), 4)
        hertz = np.fft.rfftfreq(self._size, 1 / rate)
        self._hertz = hertz[hertz < _BAND_EDGES_HZ[-1]]
        bands = np.digitize(self._hertz, _BAND_EDGES_HZ)[:, None] == np.arange(1, len(_BAND_EDGES_HZ))
        self._bands = bands.astype(np.float32)
        self._taper = np.hanning(self._size).astype(np.float32)
        self._powers: list[np.ndarray] = []
        self._spectra: list[np.ndarray] = []
        self._clipped: list[np.ndarray] = []

    def add(self, block: np.ndarray) -> None:
        if count := block.shape[1] // self._size:
            windows = block[:, : count * self._size].reshape(len(block), count, self._size) * self._taper
            power = np.square(np.abs(np.fft.rfft(windows, norm="forward")[..., : len(self._hertz)]))
            self._clipped.append(np.mean((abs(block) >= 0.99) & (abs(block) <= 1), axis=1) * count)
            self._powers.append(power @ self._bands)
            self._spectra.append(power[:, :: -(-count // _SAMPLED_SPECTRA)].copy())

    def candidates(self) -> list[int]:
        """The channels, from 0, that could be the speaker: one for each different sound."""
        if sum(powers.shape[1] for powers in self._powers) < _SOUND_WINDOWS:
            return [0]
        powers = np.concatenate(self._powers, axis=1).astype(np.float64) + 1e-20
        levels = 10 * np.log10(powers.sum(axis=2))
        held = np.median(np.lib.stride_tricks.sliding_window_view(levels, _SOUND_WINDOWS, axis=1), axis=2)
        loudness = np.sort(held, axis=1)[:, -min(_SOUND_WINDOWS, held.shape[1])]
        above_noise = np.minimum(loudness - np.quantile(levels, 0.05, axis=1), _CLEAN_DB)
        moves = above_noise > _ABOVE_NOISE_DB
        live = [own for own in range(len(levels)) if moves[own] or self._is_held_voice(own)]
        if not live or levels.shape[1] < 2 * _SOUND_WINDOWS:
            return [int(np.argmax(loudness >= loudness.max() - _WEAKER_DB))]
        under = loudness[live].max() - loudness
        faint = under >= np.where(moves, _FAINT_DB, _FAINT_STEADY_DB)
        loudest = levels[max(live, key=loudness.__getitem__)]
        live = [own for own in live if not faint[own] or _is_own_speech(levels[own], loudest)]
        noisier = above_noise < above_noise[live].max() - _NOISIER_DB
        clipped = np.sum(self._clipped, axis=0) / levels.shape[1] > _CLIPPED_SHARE
        weaker = under * (under > _WEAKER_DB)
        chosen: list[int] = []
        for own in sorted(live, key=lambda own: (noisier[own], clipped[own], weaker[own])):
            if not any(_is_one_sound(powers[[own, other]], loudness[[own, other]]) for other in chosen):
                chosen.append(own)
        return chosen

    def _is_held_voice(self, channel: int) -> bool:
        """Whether the usual spectrum has a voice's harmonics, as hiss, hum and a pure tone do not."""
        spectrum = np.median(np.concatenate([own[channel] for own in self._spectra]), axis=0)
        voice = spectrum * (self._hertz > _BAND_EDGES_HZ[0])
        if voice.sum() <= spectrum.sum() / 100:
            return False
        lags = np.arange(1 / 500, 1 / 70, 1 / 16000)
        periodicity = (np.cos(2 * np.pi * np.outer(lags, self._hertz)) @ voice).max() / voice.sum()
        line = voice[np.abs(self._hertz - self._hertz[voice.argmax()]) < 60].sum() / voice.sum()
        return bool(periodicity > 0.3 and line < 0.99)


def _is_own_speech(levels: np.ndarray, others: np.ndarray) -> bool:
    """Whether a faint channel holds more than noise, or than what leaks into it from another."""
    sounding = levels > _SILENT_DB
    if np.ptp(np.quantile(levels[sounding] if sounding.any() else levels, [0.1, 0.9])) < _SPEECH_RANGE_DB:
        return False
    with np.errstate(invalid="ignore"):
        return not np.corrcoef(levels, others)[0, 1] > _FOLLOWING


def _is_one_sound(powers: np.ndarray, loudness: np.ndarray) -> bool:
    """Whether two channels' band powers, (2, windows, bands), follow each other."""
    relative = powers / 10 ** (loudness[:, None, None] / 10)
    # What lies under either channel's noise says nothing.
    noise = np.minimum(np.quantile(relative, 0.05, axis=1).max(axis=0), 1e-3) + 1e-5
    sounding = relative.sum(axis=2).max(axis=0) > 0.03
    heard = relative[:, sounding] + noise
    # An echo fills the dips of one channel, so spectra are compared where both are strong.
    both = heard[:, heard.sum(axis=2).min(axis=0) > 0.08]
    if 4 * both.shape[1] <= heard.shape[1]:
        return False
    by_band = 10 * np.log10(both[0] / both[1])
    colour = np.median(by_band, axis=0)
    course = np.quantile(np.abs(by_band - colour), 0.8)
    overall = 10 * np.log10(heard[0].sum(axis=1) / heard[1].sum(axis=1))
    # Someone else's turn: half of a second in which the balance is off, or a quarter where it is far off.
    apart = np.digitize(np.abs(overall - np.median(overall)), [_OTHER_SOURCE_DB, 3 * _OTHER_SOURCE_DB])
    # A held vowel has no course that would tell it from the larynx's signal, only its colour.
    is_held = 10 * np.log10(heard).std(axis=1).mean() < _OTHER_COURSE_DB
    is_turn = np.convolve(apart, np.ones(4 * _SOUND_WINDOWS)).max() >= 2 * _SOUND_WINDOWS
    return bool(
        course < _OTHER_COURSE_DB and colour.std() < _OTHER_COLOUR_DB / (2 if is_held else 1) and not is_turn
    )
