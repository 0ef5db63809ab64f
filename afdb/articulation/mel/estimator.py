"""Running a trained network."""

from pathlib import Path

import numpy as np

from afdb.acoustics.spectrum import log_mel_blocks, resample
from afdb.articulation.features import FEATURES
from afdb.timebase import frame_count

# Small enough for a block's activations to stay in the processor's cache.
_CPU_BLOCK_FRAMES, _GPU_BLOCK_FRAMES = 768, 32768
# Each new length costs a compilation of the matrix kernels, so blocks are padded to few lengths.
_LENGTH_STEP = 64


class MelEstimator:
    """An `Estimator` that runs a network over the spectrum, a block of frames at a time."""

    def __init__(self, path: Path, device: str = "auto") -> None:
        import torch

        from afdb.articulation.mel.networks import choose_device, has_quick_bfloat16, read_network

        self._device = choose_device(device)
        precision = torch.bfloat16 if has_quick_bfloat16(self._device) else torch.float32
        self._network = read_network(path).to(self._device, precision).eval()
        self.context = self._network.context
        self.phones = self._network.design.phones

    def scores(self, samples: np.ndarray, rate: int) -> np.ndarray:
        return self._run(samples, rate, with_phones=False)[0]

    def outputs(self, samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
        return self._run(samples, rate, with_phones=True)

    def _run(self, samples: np.ndarray, rate: int, with_phones: bool) -> tuple[np.ndarray, np.ndarray]:
        import torch

        frames = frame_count(len(samples), rate)
        scores = np.empty((frames, len(FEATURES)), dtype=np.float32)
        posteriors = np.empty((frames, len(self.phones) if with_phones else 0), dtype=np.float32)
        size = _CPU_BLOCK_FRAMES if self._device.type == "cpu" else _GPU_BLOCK_FRAMES
        blocks = log_mel_blocks(resample(samples, rate), frames, size, self._network.context)
        with torch.inference_mode():
            for first, block in zip(range(0, frames, size), blocks, strict=True):
                count = min(size, frames - first)
                padded = torch.nn.functional.pad(torch.from_numpy(block), (0, 0, 0, -count % _LENGTH_STEP))
                features, phones = self._network(padded.to(self._device), with_phones)
                scores[first : first + count] = features[:count].float().sigmoid_().cpu().numpy()
                if with_phones:
                    posteriors[first : first + count] = phones[:count].float().log_softmax(-1).cpu().numpy()
        return scores, posteriors
