"""Running a trained network."""

import shutil
from pathlib import Path

import numpy as np

from afdb.acoustics.spectrum import log_mel_blocks, resample
from afdb.acoustics.voices import Voices
from afdb.articulation.features import FEATURES
from afdb.articulation.mel.weights import NotAModelError, read_weights
from afdb.articulation.mel.winograd import WinogradNetwork
from afdb.timebase import frame_count

# Small enough for a block's activations to stay in the processor's cache.
_CPU_BLOCK_FRAMES, _GPU_BLOCK_FRAMES = 1200, 32768
# Each new length costs torch a compilation of its kernels, so blocks are padded to few lengths.
_LENGTH_STEP = 64


class MelEstimator:
    """An `Estimator` that runs a network over the spectrum, a block of frames at a time."""

    def __init__(self, path: Path, device: str = "auto") -> None:
        design, tensors = read_weights(path)
        # Asking torch for a GPU takes seconds, and there is none without its driver.
        on_cpu = device.lower() == "cpu" or (device == "auto" and not shutil.which("nvidia-smi"))
        self._network: WinogradNetwork | _TorchNetwork
        if on_cpu and design.kind == "convolutional":
            try:
                self._network = WinogradNetwork(design, tensors)
            except (KeyError, TypeError, ValueError) as error:
                raise NotAModelError(path) from error
        else:
            self._network = _TorchNetwork(path, device)
            on_cpu = self._network.device.type == "cpu"
        self._block_frames = _CPU_BLOCK_FRAMES if on_cpu else _GPU_BLOCK_FRAMES
        self.phones, self.context = design.phones, self._network.context

    def scores(self, samples: np.ndarray, rate: int) -> np.ndarray:
        return self.outputs(samples, rate)[0]

    def outputs(
        self, samples: np.ndarray, rate: int, voices: Voices | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        frames = frame_count(len(samples), rate)
        scores = np.empty((frames, len(FEATURES)), dtype=np.float32)
        posteriors = np.empty((frames, len(self.phones)), dtype=np.float32)
        # Blocks of one size, since a short last one would be slow.
        size = -(-frames // -(-frames // self._block_frames)) if frames else 1
        blocks = log_mel_blocks(resample(samples, rate), frames, size, self.context, voices)
        for first, block in zip(range(0, frames, size), blocks, strict=True):
            features, phones = np.hsplit(self._network(block), [len(FEATURES)])
            scores[first : first + size] = np.tanh(features / 2) / 2 + 0.5
            phones = phones - phones.max(axis=1, keepdims=True)
            posteriors[first : first + size] = phones - np.log(np.exp(phones).sum(axis=1, keepdims=True))
        return scores, posteriors


class _TorchNetwork:
    """Any design on any device, called as a `WinogradNetwork` is."""

    def __init__(self, path: Path, device: str) -> None:
        import torch

        from afdb.articulation.mel.networks import choose_device, has_quick_bfloat16, read_network

        self.device = choose_device(device)
        precision = torch.bfloat16 if has_quick_bfloat16(self.device) else torch.float32
        self._network = read_network(path).to(self.device, precision).eval()
        self.context = self._network.context

    def __call__(self, log_mel: np.ndarray) -> np.ndarray:
        import torch

        count = len(log_mel) - 2 * self.context
        with torch.inference_mode():
            padded = torch.nn.functional.pad(torch.from_numpy(log_mel), (0, 0, 0, -count % _LENGTH_STEP))
            return torch.cat(self._network(padded.to(self.device)), dim=1)[:count].float().cpu().numpy()
