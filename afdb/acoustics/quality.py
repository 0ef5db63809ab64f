"""How well a recording was made: clipping, noise and bandwidth."""

import numpy as np

from afdb.acoustics.spectrum import typical_power
from afdb.acoustics.voices import Voices, has_pause
from afdb.timebase import FRAMES_PER_SECOND, frame_count

_FULL_SCALE = 0.99
# Audio that was turned down after it clipped has many samples this near its peak, some in a row.
_FLAT_TOP, _FEWEST_FLAT = 0.999, 10
_LEVEL_SECONDS = 0.02
_SPECTRUM_SECONDS = 0.02
_SPECTRA_A_BLOCK, _WIDEST_STEP = 96, 12
_BANDWIDTH_RANGE = 1e-6
_HIGHEST_SNR_DB = 100


class QualityMeter:
    """Takes a recording block by block, at its own rate, with samples rounded to `bits`."""

    def __init__(self, rate: int, bits: int) -> None:
        self.rate = rate
        self.samples = 0
        self._step, self._peak = 2.0 ** (1 - bits), 0.0
        # The sample at which each measured stretch starts is kept, so that stretches can be left out later.
        self._clipped = [np.empty(0, np.int64)]
        self._powers, self._power_starts = [np.empty(0, np.float32)], [np.empty(0, np.int64)]
        self._spectra: list[np.ndarray] = []
        self._spectrum_starts: list[np.ndarray] = []
        self._size = 2 ** max(round(np.log2(rate * _SPECTRUM_SECONDS)), 4)
        # Hann squared leaks so little that a loud vowel does not fill an empty band.
        window = np.hanning(self._size) ** 2
        self._window = (window / np.linalg.norm(window)).astype(np.float32)

    def add(self, block: np.ndarray) -> None:
        self._add_clipped(block)
        stretches = _centred(_cut(block, max(round(self.rate * _LEVEL_SECONDS), 2)))
        self._powers.append(np.einsum("ij,ij->i", stretches, stretches) / stretches.shape[1])
        self._power_starts.append(self.samples + np.arange(len(stretches)) * stretches.shape[1])
        if len(windows := _cut(block, self._size)):
            step = min(-(-len(windows) // _SPECTRA_A_BLOCK), _WIDEST_STEP)
            chosen = _centred(windows[::step]) * self._window
            self._spectra.append(np.square(np.abs(np.fft.rfft(chosen))))
            self._spectrum_starts.append(self.samples + np.arange(len(chosen)) * step * self._size)
        self.samples += len(block)

    def _add_clipped(self, block: np.ndarray) -> None:
        peak = float(max(block.max(), -block.min()))
        if self._peak < _FULL_SCALE * min(peak, 1):
            del self._clipped[1:]
        self._peak = max(self._peak, peak)
        if peak >= _FULL_SCALE:
            self._clipped.append(self.samples + np.flatnonzero(np.abs(block) >= _FULL_SCALE))
        elif peak >= max(_FLAT_TOP * self._peak, self._step / (1 - _FLAT_TOP)):
            top = np.flatnonzero(np.abs(block) >= _FLAT_TOP * self._peak)
            if len(top) >= _FEWEST_FLAT and (np.diff(top) == 1).any():
                self._clipped.append(self.samples + top)

    @property
    def silent(self) -> bool:
        """Whether it holds nothing but rounding noise or dither."""
        return bool(np.concatenate(self._powers).max(initial=0) < (2 * self._step) ** 2)

    def figures(self, resampled: np.ndarray, voices: Voices) -> dict[str, float | None]:
        """The figures of the main voice, given all the samples again at 16 kHz. Silence has none."""
        frames = frame_count(self.samples, self.rate)
        counts = voices.main[:frames]

        def counted(starts: list[np.ndarray], length: float = 0) -> np.ndarray:
            first, last = (
                (np.concatenate(starts) + at) * FRAMES_PER_SECOND // self.rate for at in (0, length)
            )
            return counts.take(first.astype(int), mode="clip") & counts.take(last.astype(int), mode="clip")

        powers = np.concatenate(self._powers)[counted(self._power_starts, self.rate * _LEVEL_SECONDS)]
        spectra = np.concatenate(self._spectra)[counted(self._spectrum_starts, self._size)]
        has_noise = powers.any() and has_pause(resampled, frames)
        return {
            "clipping": float(counted(self._clipped).sum() / max(self.samples * counts.mean(), 1)),
            "snr_db": round(self._snr_db(powers), 1) if has_noise else None,
            "bandwidth_hz": round(self._bandwidth_hz(spectra)) if spectra.any() else None,
        }

    def _snr_db(self, powers: np.ndarray) -> float:
        """The noise is the quietest tenth. The speech is what lies 6 dB above that, less the noise."""
        # Digital silence round a recording was added later, and is not its noise.
        powers = np.sort(np.trim_zeros(powers)).astype(np.float64)
        quietest = powers[: -(-len(powers) // 10)]
        # Pauses may fill less than a tenth of the time.
        quietest = quietest[quietest <= max(10 * quietest[:5].mean(), typical_power(powers) / 100)]
        noise = max(quietest.mean(), self._step**2 / 12)
        speech = powers[powers > 4 * noise]
        return min(float(10 * np.log10(speech.mean() / noise - 1)), _HIGHEST_SNR_DB) if len(speech) else 0.0

    def _bandwidth_hz(self, spectra: np.ndarray) -> float:
        """The highest frequency within 60 dB of the speech's spectral peak, and above the rounding noise."""
        powers = spectra.sum(axis=1)
        spectrum = spectra[powers > typical_power(powers) / 100].mean(axis=0)
        floor = min(max(spectrum.max() * _BANDWIDTH_RANGE, self._step**2), spectrum.max())
        return float(np.flatnonzero(spectrum >= floor)[-1] * self.rate / self._size)


def _cut(samples: np.ndarray, size: int) -> np.ndarray:
    return samples[: len(samples) - len(samples) % size].reshape(-1, size)


def _centred(stretches: np.ndarray) -> np.ndarray:
    return stretches - stretches.mean(axis=1, keepdims=True)
