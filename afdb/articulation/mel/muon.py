"""Muon (Jordan et al. 2024), which fits a network's inner matrices in far fewer steps than Adam.

torch's own computes in bfloat16, which takes most processors several times as long as the rest of a step.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.03
# An update of this root mean square takes the same learning rate as Adam's.
_UPDATE_SIZE = 0.2
# Directions with less than this share of a gradient's power are mostly noise, and stay weak.
_WEAKEST_SHARE = 4e-6


def _evened(gradient: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values of about 1."""
    if len(gradient) > gradient.shape[1]:
        return _evened(gradient.T).T
    gradient = gradient / gradient.norm().clamp_min(1e-12)
    power, directions = (part.to(gradient) for part in torch.linalg.eigh((gradient @ gradient.T).cpu()))
    return directions * (power.clamp_min(0) + _WEAKEST_SHARE).rsqrt() @ directions.T @ gradient


class Muon:
    def __init__(self, matrices: Sequence[Tensor]) -> None:
        self._matrices = matrices
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for matrix, momentum in zip(self._matrices, self._momenta, strict=True):
            assert matrix.grad is not None
            update = _evened(matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM))
            matrix.mul_(1 - rate * _WEIGHT_DECAY)
            matrix.sub_(update, alpha=rate * _UPDATE_SIZE * max(matrix.shape) ** 0.5)
