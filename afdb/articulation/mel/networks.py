"""The two networks. Both turn log mel spectra into logits of the 28 features and of the phones."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor, nn

from afdb.acoustics.spectrum import BANDS, COEFFICIENTS, cosine_basis
from afdb.articulation.features import FEATURES, GROUPS
from afdb.articulation.mel.weights import (
    CENTRE,
    FILTER_BANDS,
    FILTER_STARTS,
    SPREAD,
    STEM_FRAMES,
    Design,
    NotAModelError,
    read_weights,
)
from afdb.articulation.mel.winograd import winograd_matrices
from afdb.errors import AfdbError
from afdb.formats.destination import whole_file


def _stack(frames: Tensor, count: int, spacing: int = 1, stride: int = 1) -> Tensor:
    """Join each frame with the next ones. A linear layer on this is a convolution, but quicker on a CPU."""
    length = frames.shape[-2] - (count - 1) * spacing
    starts = range(0, count * spacing, spacing)
    return torch.cat([frames[..., start : start + length : stride, :] for start in starts], dim=-1)


def _convolve(frames: Tensor, layer: nn.Module, dilation: int) -> Tensor:
    """A layer on three frames that lie `dilation` apart.

    Winograd's way takes a third off training in single precision, but would round badly in less.
    """
    is_training_batch = frames.requires_grad and frames.ndim == 3
    if not is_training_batch or not frames.is_cpu or torch.is_autocast_enabled("cpu"):
        return layer(_stack(frames, 3, dilation))
    taps, bias = layer.parameters()
    from_inputs, from_taps, to_outputs = map(torch.from_numpy, winograd_matrices(3))
    (step, tile), (stretches, length, width) = to_outputs.shape, frames.shape
    tiles = -(-(length - 2 * dilation) // (step * dilation))
    padded = nn.functional.pad(
        frames.transpose(0, 1), (0, 0, 0, 0, 0, (step * tiles + 2) * dilation - length)
    )
    rows = padded.reshape(step * tiles + 2, -1)
    values = from_inputs @ rows.unfold(0, tile, step).permute(2, 0, 1).flatten(1)
    weights = torch.einsum("pk,oki->pio", from_taps, taps.view(width, 3, width))
    outputs = to_outputs @ (values.view(tile, -1, width) @ weights).flatten(1)
    outputs = outputs.view(step, tiles, -1).transpose(0, 1).reshape(-1, stretches, width)
    return outputs[: length - 2 * dilation].transpose(0, 1) + bias


def residual(state: Tensor, layers: nn.ModuleList, dilations: Sequence[int]) -> Tensor:
    """A state after a residual convolution at each dilation, normalised."""
    for layer, dilation in zip(layers, dilations, strict=True):
        normal = nn.functional.layer_norm(state, state.shape[-1:])
        state = state[..., dilation:-dilation, :] + _convolve(normal, layer, dilation).relu_()
    return nn.functional.layer_norm(state, state.shape[-1:])


class Network(nn.Module):
    """From (..., frames + 2 * context, 64) to logits of the features and of the phones."""

    design: Design
    context: int

    def guesses(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits that training corrects, and the frame that each row is about."""
        features, phones = self(inputs)
        return features, phones, torch.arange(features.shape[-2])


def _slope(frames: Tensor) -> Tensor:
    """The regression slope over five frames, scaled to about the spread of its input."""
    return (frames[..., 4:, :] - frames[..., :-4, :]) / 2 + (frames[..., 3:-1, :] - frames[..., 1:-3, :]) / 4


class PaperNetwork(Network):
    """Six nets, one a feature group, each with one hidden layer on 7 frames of MFCCs with their deltas.

    The six share no weights, but are computed side by side. A seventh net of the same shape gives phones.
    """

    basis: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        # Three frames on each side, and two more for each order of delta.
        self.design, self.context = design, 7
        # Higher cepstra are smaller; this evens out their spread.
        lifter = (1 + torch.arange(COEFFICIENTS)) ** 0.75 / 4
        basis = torch.from_numpy(cosine_basis(BANDS, COEFFICIENTS)) * lifter
        self.register_buffer("basis", basis, persistent=False)
        inputs = 7 * 3 * COEFFICIENTS
        self.hidden = nn.Linear(inputs, len(GROUPS) * design.width)
        self.heads = nn.ModuleList(nn.Linear(design.width, len(values)) for values in GROUPS.values())
        self.phone_hidden = nn.Linear(inputs, design.width)
        self.phone_head = nn.Linear(design.width, len(design.phones))

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        cepstra = ((log_mel - CENTRE) / SPREAD).to(self.basis.dtype) @ self.basis
        deltas = _slope(cepstra)
        inputs = _stack(torch.cat([cepstra[..., 4:-4, :], deltas[..., 2:-2, :], _slope(deltas)], dim=-1), 7)
        weights, biases = zip(*(head.parameters() for head in self.heads), strict=True)
        features = nn.functional.linear(
            self.hidden(inputs).tanh_(), torch.block_diag(*weights), torch.cat(biases)
        )
        return features, self.phone_head(self.phone_hidden(inputs).tanh_())


class ConvolutionalNetwork(Network):
    """Residual, dilated convolutions at the full frame rate, so a shift in time only shifts the output.

    A frame's logits are the mean of what the states round it guess. If all dilations are 3, a state meets
    only every third one. So training can leave out two thirds, and the mean is that of three opinions.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, self.context = design, design.context
        inputs = STEM_FRAMES * BANDS
        if design.filters:
            self.filters = nn.Linear(STEM_FRAMES * FILTER_BANDS, design.filters, bias=False)
            inputs = len(FILTER_STARTS) * design.filters
            self.filter_bias = nn.Parameter(torch.zeros(inputs))
        self.stem = nn.Linear(inputs, design.width)
        self.hidden = nn.ModuleList(nn.Linear(3 * design.width, design.width) for _ in design.dilations)
        self.heads = nn.ModuleList(
            nn.Linear(design.width, design.guessed_frames * size)
            for size in (len(FEATURES), len(design.phones))
        )

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        count = self.design.guessed_frames
        # A state's first guess is about an earlier frame, so a frame takes it from a later state.
        features, phones = (
            torch.stack([guesses[..., count - 1 - at : -at or None, at, :] for at in range(count)]).mean(0)
            for guesses in self._guessed(log_mel, stride=1)
        )
        return features, phones

    def guesses(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        stride, count = math.gcd(*self.design.dilations), self.design.guessed_frames
        features, phones = self._guessed(inputs[..., count - 1 : 1 - count or None, :], stride)
        frames = stride * torch.arange(features.shape[-3])[:, None] + torch.arange(count)
        return features.flatten(-3, -2), phones.flatten(-3, -2), frames.flatten()

    def _guessed(self, log_mel: Tensor, stride: int) -> list[Tensor]:
        """Each head's logits at every `stride`th state: (..., states, guessed frames, outputs)."""
        scaled = ((log_mel - CENTRE) / SPREAD).to(self.stem.weight.dtype)
        inputs = _stack(scaled, STEM_FRAMES, stride=stride)
        if self.design.filters:
            patches = inputs.unflatten(-1, (STEM_FRAMES, BANDS)).unfold(-1, FILTER_BANDS, FILTER_STARTS.step)
            filtered = self.filters(patches.transpose(-2, -3).flatten(-2))
            inputs = (filtered.flatten(-2) + self.filter_bias).relu_()
        dilations = [dilation // stride for dilation in self.design.dilations]
        state = residual(self.stem(inputs).relu_(), self.hidden, dilations)
        return [head(state).unflatten(-1, (self.design.guessed_frames, -1)) for head in self.heads]


def build_network(design: Design) -> Network:
    return {"paper": PaperNetwork, "convolutional": ConvolutionalNetwork}[design.kind](design)


def choose_device(name: str) -> torch.device:
    """`auto` is a CUDA GPU where there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # A build without CUDA asserts.
        raise AfdbError(f"The device {name!r} is not available here; use auto, cpu, cuda or mps.") from error
    return device


def has_quick_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU with bfloat16 instructions, which make the networks about three times as fast."""
    is_allowed = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return device.type == "cpu" and is_allowed and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def write_network(network: Network, path: Path) -> None:
    tensors = {
        name: tensor.detach().cpu().half().contiguous() for name, tensor in network.state_dict().items()
    }
    with whole_file(path) as draft:
        draft.write_bytes(save(tensors, {"afdb": json.dumps(asdict(network.design))}))


def read_network(path: Path) -> Network:
    design, tensors = read_weights(path)
    try:
        network = build_network(design)
        network.load_state_dict({name: torch.from_numpy(tensor) for name, tensor in tensors.items()})
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise NotAModelError(path) from error
    return network
