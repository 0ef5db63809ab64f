"""Gaussian mixtures for the states of an HMM, and the trees that tie triphone states."""

import heapq
from collections.abc import Callable

import numpy as np
import torch

FRAMES_PER_GAUSSIAN = 40


class Mixtures:
    """Diagonal Gaussians, at most `size` for each state. Frames are rows of (1, x, x squared)."""

    def __init__(self, states: int, size: int, dimensions: int) -> None:
        self.dimensions = dimensions
        self.weights = np.zeros((states, size, 1 + 2 * dimensions), dtype=np.float32)
        self.weights[:, :, 0] = -1e4
        self.used = np.zeros(states, dtype=int)

    def log_likelihoods(self, frames: np.ndarray, states: np.ndarray) -> np.ndarray:
        weights = torch.from_numpy(self.weights[states, : self.used.max()]).transpose(0, 1)
        each = (torch.from_numpy(frames) @ weights.flatten(0, 1).T).unflatten(1, weights.shape[:2])
        return each.amax(1).numpy()

    def update(self, frames: np.ndarray, states: np.ndarray, sizes: tuple[int, ...]) -> None:
        """A step of EM for each of `sizes`, splitting Gaussians until a state has that many."""
        order = np.argsort(states, kind="stable")
        found, starts = np.unique(states[order], return_index=True)
        for state, rows in zip(found, np.split(order, starts[1:]), strict=True):
            own = frames[rows[:: 1 + len(rows) // 20_000]]
            for size in sizes:
                self._step(state, own, min(size, 1 + len(own) // FRAMES_PER_GAUSSIAN))

    def _step(self, state: int, frames: np.ndarray, size: int) -> None:
        each = frames @ self.weights[state, : max(self.used[state], 1)].T
        sums = (torch.from_numpy(each).softmax(1).numpy().T @ frames).astype(np.float64)
        sums = sums[sums[:, 0] >= min(10, sums[:, 0].max())]
        sums = sums[np.argsort(-sums[:, 0])]
        count = sums[:, 0]
        mean, square = np.split(sums[:, 1:] / count[:, None], 2, axis=1)
        variance = np.maximum(square - mean**2, 0.02)
        split = int(np.clip(size - len(count), 0, len(count)))
        shift = (
            0.2 * np.sqrt(variance[:split]) * np.random.default_rng(state).choice([-1, 1], mean[:split].shape)
        )
        count[:split] /= 2
        mean = np.concatenate([mean[:split] + shift, mean[split:], mean[:split] - shift])
        variance, count = np.concatenate([variance, variance[:split]]), np.concatenate([count, count[:split]])
        constant = np.log(count / count.sum()) - 0.5 * (np.log(variance) + mean**2 / variance).sum(axis=1)
        self.weights[state] = 0
        self.weights[state, :, 0] = -1e4
        self.weights[state, : len(count)] = np.column_stack([constant, mean / variance, -0.5 / variance])
        self.used[state] = len(count)


def _fit(sums: np.ndarray) -> np.ndarray:
    """The log likelihood of frames, given as sums of (1, x, x squared), under their own Gaussian."""
    count = np.maximum(sums[..., :1], 1)
    mean, square = np.split(sums[..., 1:] / count, 2, axis=-1)
    return -0.5 * count[..., 0] * np.log(np.maximum(square - mean**2, 0.02)).sum(axis=-1)


def tie_states(
    roots: np.ndarray, answers: np.ndarray, sums: np.ndarray, root_count: int, leaves: int
) -> tuple[Callable[[int, np.ndarray], int], int]:
    """Grow a tree for each root by likelihood. Gives the tied state of (root, answers), and their number.

    Each row is a context: its root, its answers to yes-or-no questions, and the sum of its frames.
    """
    splits: dict[int, tuple[int, int, int]] = {}
    candidates: list[tuple[float, int, int, np.ndarray]] = []

    def consider(node: int, rows: np.ndarray) -> None:
        total = sums[rows].sum(axis=0)
        yes = answers[rows].T @ sums[rows]
        gain = _fit(yes) + _fit(total - yes) - _fit(total)
        gain[np.minimum(yes[:, 0], total[0] - yes[:, 0]) < 150] = 0
        if gain.max() > 0:
            heapq.heappush(candidates, (-gain.max(), node, int(gain.argmax()), rows))

    for root in range(root_count):
        consider(root, np.flatnonzero(roots == root))
    nodes = root_count
    while candidates and nodes - len(splits) < leaves:
        _, node, question, rows = heapq.heappop(candidates)
        splits[node] = (question, nodes, nodes + 1)
        consider(nodes, rows[~answers[rows, question]])
        consider(nodes + 1, rows[answers[rows, question]])
        nodes += 2
    numbers = {node: number for number, node in enumerate(n for n in range(nodes) if n not in splits)}

    def tied_state(node: int, context: np.ndarray) -> int:
        while node in splits:
            question, no, yes = splits[node]
            node = yes if context[question] else no
        return numbers[node]

    return tied_state, len(numbers)
