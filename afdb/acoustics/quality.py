"""How well a recording was made: clipping, noise and bandwidth."""

import numpy as np

_FULL_SCALE = 0.99
_LEVEL_SECONDS = 0.02
_SPECTRUM_SECONDS = 0.02
_SPECTRA_A_BLOCK = 96
_BANDWIDTH_RANGE = 1e-6
_HIGHEST_SNR_DB = 100


class QualityMeter:
    """Takes a recording block by block, at its own rate, with samples rounded to `bits`."""

    def __init__(self, rate: int, bits: int) -> None:
        self.rate = rate
        self.samples = 0
        self._step = 2.0 ** (1 - bits)
        self._clipped = 0
        self._powers = [np.empty(0, np.float32)]
        self._size = 2 ** max(round(np.log2(rate * _SPECTRUM_SECONDS)), 4)
        # Hann squared leaks so little that a loud vowel does not fill an empty band.
        window = np.hanning(self._size) ** 2
        self._window = (window / np.linalg.norm(window)).astype(np.float32)
        self._spectrum = np.zeros(self._size // 2 + 1)

    def add(self, block: np.ndarray) -> None:
        self.samples += len(block)
        if max(block.max(), -block.min()) >= _FULL_SCALE:
            self._clipped += int(np.count_nonzero(np.abs(block) >= _FULL_SCALE))
        stretches = _centred(_cut(block, max(round(self.rate * _LEVEL_SECONDS), 2)))
        self._powers.append(np.einsum("ij,ij->i", stretches, stretches) / stretches.shape[1])
        if len(windows := _cut(block, self._size)):
            chosen = _centred(windows[:: -(-len(windows) // _SPECTRA_A_BLOCK)]) * self._window
            self._spectrum += np.square(np.abs(np.fft.rfft(chosen))).mean(axis=0) * len(block)

    @property
    def silent(self) -> bool:
        """Whether it holds nothing but rounding noise or dither."""
        return bool(np.concatenate(self._powers).max(initial=0) < (2 * self._step) ** 2)

    def figures(self) -> dict[str, float]:
        """For a recording that is not silent."""
        return {
            "clipping": self._clipped / self.samples,
            "snr_db": round(self._snr_db(), 1),
            "bandwidth_hz": round(self._bandwidth_hz()),
        }

    def _snr_db(self) -> float:
        """The noise is the quietest tenth. The speech is what lies 6 dB above that, less the noise."""
        # Digital silence round a recording was added later, and is not its noise.
        powers = np.sort(np.trim_zeros(np.concatenate(self._powers))).astype(np.float64)
        noise = max(powers[: -(-len(powers) // 10)].mean(), self._step**2 / 12)
        speech = powers[powers > 4 * noise]
        return min(float(10 * np.log10(speech.mean() / noise - 1)), _HIGHEST_SNR_DB) if len(speech) else 0.0

    def _bandwidth_hz(self) -> float:
        """The highest frequency within 60 dB of the mean spectrum's peak, and above the rounding noise."""
        spectrum = self._spectrum / self.samples
        floor = min(max(spectrum.max() * _BANDWIDTH_RANGE, self._step**2), spectrum.max())
        return float(np.flatnonzero(spectrum >= floor)[-1] * self.rate / self._size)


def _cut(samples: np.ndarray, size: int) -> np.ndarray:
    return samples[: len(samples) - len(samples) % size].reshape(-1, size)


def _centred(stretches: np.ndarray) -> np.ndarray:
    return stretches - stretches.mean(axis=1, keepdims=True)
