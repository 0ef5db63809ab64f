"""`networks.ConvolutionalNetwork` for a processor, without the seconds that importing torch takes.

Winograd's algorithm gets 6 outputs of a 3-tap convolution from 8 products instead of 18 (Lavin and Gray
2016). It is exact but for rounding: taps and inputs are multiplied as polynomials, at 8 points.
"""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from afdb.acoustics.spectrum import BANDS
from afdb.articulation.features import FEATURES
from afdb.articulation.mel.weights import CENTRE, FILTER_BANDS, FILTER_STARTS, SPREAD, STEM_FRAMES, Design

# With infinity as the last, these points round least.
_POINTS = np.array([1, -1, 0, 2, -2, 0.5, -0.5])
_TILE = len(_POINTS) + 1
_NORM_EPSILON = 1e-5


def _at_points(terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the points: (8, terms)."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


@cache
def winograd_matrices(taps: int) -> tuple[np.ndarray, ...]:
    """From 8 inputs to values at the points, from the taps to theirs, and from products to outputs."""
    matrices = np.linalg.inv(_at_points(_TILE)).T, _at_points(taps), _at_points(_TILE - taps + 1).T
    return tuple(matrix.astype(np.float32, order="C") for matrix in matrices)


class _Convolution:
    """A linear layer on frames that lie `dilation` apart. `weights` are (taps, in, out)."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray, dilation: int) -> None:
        self._taps, self._dilation, self._bias = len(weights), dilation, bias
        self._from_inputs, from_taps, self._to_outputs = winograd_matrices(self._taps)
        self._weights = np.tensordot(from_taps, weights, 1)

    def __call__(self, frames: np.ndarray, scale: np.ndarray | float, scratch: np.ndarray) -> np.ndarray:
        """The outputs for `frames * scale`, fewer by the layer's reach. They may lie in `scratch[1]`."""

        def room(row: int, *shape: int) -> np.ndarray:
            return scratch[row, : math.prod(shape)].reshape(shape)

        if self._taps == 1:
            outputs = (frames * scale) @ self._weights[0]
            return np.add(outputs, self._bias, out=outputs)
        step, reach, dilation = len(self._to_outputs), (self._taps - 1) * self._dilation, self._dilation
        tiles, (inward, outward) = -(-(len(frames) - reach) // (step * dilation)), self._weights.shape[1:]
        inputs = room(0, tiles * step * dilation + reach, inward)
        np.multiply(frames, scale, out=inputs[: len(frames)])
        inputs[len(frames) :] = 0
        # With `dilation` frames to a row, the taps are neighbouring rows.
        rows = inputs.reshape(-1, dilation * inward)
        overlapping = as_strided(rows, (tiles, _TILE, rows.shape[1]), (step * rows.strides[0], *rows.strides))
        values = room(1, _TILE, tiles, dilation * inward)
        np.matmul(self._from_inputs, overlapping, out=values.swapaxes(0, 1))
        products = room(0, _TILE, tiles * dilation, outward)
        np.matmul(values.reshape(_TILE, -1, inward), self._weights, out=products)
        products[0] += self._bias  # The value at 1 goes into every output once.
        outputs = room(1, tiles, step, dilation * outward)
        np.matmul(self._to_outputs, products.reshape(_TILE, tiles, -1).swapaxes(0, 1), out=outputs)
        return outputs.reshape(-1, outward)[: len(frames) - reach]


class WinogradNetwork:
    """From (frames + 2 * context, 64) to the logits of the features and of the phones.

    Tensors that do not fit the design raise a KeyError or a ValueError.
    """

    def __init__(self, design: Design, tensors: dict[str, np.ndarray]) -> None:
        def weights(name: str, taps: int, inputs: int, outputs: int = design.width) -> np.ndarray:
            return tensors[f"{name}.weight"].T.reshape(taps, inputs, outputs)

        def bias(name: str, outputs: int = design.width) -> np.ndarray:
            return tensors[f"{name}.bias"].reshape(outputs)

        def centred(layer: np.ndarray) -> np.ndarray:
            """These weights take a frame's mean off, which leaves only the scaling of the layer norm."""
            return layer - layer.mean(axis=1, keepdims=True)

        self.context, self._dilations = design.context, design.dilations
        self._filters = _sliding_filters(design, tensors) if design.filters else None
        inputs = len(FILTER_STARTS) * design.filters
        self._stem = (
            _Convolution(weights("stem", 1, inputs), bias("stem"), 1)
            if design.filters
            else _Convolution(weights("stem", STEM_FRAMES, BANDS), bias("stem"), 1)
        )
        self._hidden = [
            _Convolution(centred(weights(f"hidden.{at}", 3, design.width)), bias(f"hidden.{at}"), dilation)
            for at, dilation in enumerate(design.dilations)
        ]
        # The mean of the states' guesses about a frame is one more convolution.
        count, sizes = design.guessed_frames, {"heads.0": len(FEATURES), "heads.1": len(design.phones)}
        taps = [weights(name, 1, design.width, count * size)[0] for name, size in sizes.items()]
        biases = [bias(name, count * size).reshape(count, size) for name, size in sizes.items()]
        heads = np.dstack([np.hsplit(own, count)[::-1] for own in taps])
        self._heads = _Convolution(centred(heads) / count, np.hstack(biases).mean(axis=0), 1)
        self._widest = max(design.width, inputs, heads.shape[-1], BANDS)

    def __call__(self, log_mel: np.ndarray) -> np.ndarray:
        # Fresh memory for each step would take half as long again as the sums do.
        scratch = np.empty((2, 2 * (len(log_mel) + _TILE * self.context) * self._widest), np.float32)
        inputs, scale = log_mel - CENTRE, 1 / SPREAD
        if self._filters:
            inputs, scale = _rectified(self._filters(inputs, scale, scratch)), 1
        state = np.maximum(self._stem(inputs, scale, scratch), 0)
        for layer, dilation in zip(self._hidden, self._dilations, strict=True):
            outputs = layer(state, _inverse_spread(state), scratch)
            state = state[dilation:-dilation]
            state += _rectified(outputs)
        return self._heads(state, _inverse_spread(state), scratch).copy()


def _sliding_filters(design: Design, tensors: dict[str, np.ndarray]) -> _Convolution:
    """The filters at all their places, as one layer on all bands."""
    filters = tensors["filters.weight"].T.reshape(STEM_FRAMES, FILTER_BANDS, design.filters)
    placed = [
        np.pad(filters, ((0, 0), (start, BANDS - FILTER_BANDS - start), (0, 0))) for start in FILTER_STARTS
    ]
    return _Convolution(np.dstack(placed), tensors["filter_bias"].reshape(len(placed) * design.filters), 1)


def _rectified(values: np.ndarray) -> np.ndarray:
    return values.clip(0, np.inf, out=values)


def _inverse_spread(state: np.ndarray) -> np.ndarray:
    width = state.shape[1]
    mean = state @ np.full(width, 1 / width, np.float32)
    return (np.maximum(np.vecdot(state, state) / width - mean**2, 0) + _NORM_EPSILON)[:, None] ** -0.5
