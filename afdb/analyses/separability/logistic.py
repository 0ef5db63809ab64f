"""Many L2-regularised logistic regressions on subsets of the speakers, from their inner products alone."""

from typing import NamedTuple

import numpy as np

from afdb.kernels import kernel

_compiled = kernel(fastmath=True, error_model="numpy")

# Newton's method stops when no log odds move by this much; the error that remains is far smaller.
_TOLERANCE = 1e-3
_MAX_STEPS = 100
# Each step is solved until its squared residual has shrunk by this factor.
_STEP_ACCURACY = 3e-3


class Products(NamedTuple):
    """The speakers' inner products.

    Each of `parts` (parts, speakers, speakers) holds frames that the speakers marked in its row of `read`
    have read; the others' products are zero. The parts with any reader add up to `gram`. `covariates` are
    (terms, speakers). All is in double precision, so that a run reproduces on another processor.
    """

    gram: np.ndarray
    parts: np.ndarray
    read: np.ndarray
    covariates: np.ndarray


def fit(
    products: Products, training: np.ndarray, held: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out speakers' log odds of being a patient, and each training speaker's weight.

    A row of `training` lists one fit's patients, then as many controls; -1 is nobody. From its training
    speakers alone, a fit takes the mean that fills gaps, the covariates' slopes, and scikit-learn's `C`,
    which is `strength` over their mean squared distance from that mean. The intercept is not penalised.
    """
    odds, weights = np.empty(held.shape), np.zeros(training.shape)
    training, held = (np.ascontiguousarray(each, np.int32) for each in (training, held))
    _fit_each(*products, training, held, float(strength), odds, weights)
    odds[held < 0] = np.nan
    return odds, weights


@_compiled
def _fit_each(
    gram: np.ndarray,
    parts: np.ndarray,
    read: np.ndarray,
    covariates: np.ndarray,
    training: np.ndarray,
    held: np.ndarray,
    strength: float,
    odds: np.ndarray,
    weights: np.ndarray,
) -> None:
    width, held_count = training.shape[1], held.shape[1]
    speakers, labels = np.empty(width + held_count, np.uint32), np.empty(width)
    for row in range(len(training)):
        count = 0
        for seat in range(width):
            if training[row, seat] >= 0:
                speakers[count], labels[count] = training[row, seat], seat < width // 2
                count += 1
        for seat in range(held_count):
            speakers[count + seat] = max(held[row, seat], 0)
        kernel, spread = _kernel(gram, parts, read, covariates, speakers[: count + held_count], count)
        alpha, intercept = _newton(kernel[:count], labels[:count], strength)
        for seat in range(held_count):
            odds[row, seat] = _dot(kernel[count + seat], alpha) + intercept
        count = 0
        for seat in range(width):
            if training[row, seat] >= 0:
                weights[row, seat] = alpha[count] / spread
                count += 1


@_compiled
def _kernel(
    gram: np.ndarray,
    parts: np.ndarray,
    read: np.ndarray,
    covariates: np.ndarray,
    speakers: np.ndarray,
    count: int,
) -> tuple[np.ndarray, float]:
    """All `speakers` against the first `count`, who train: centred, adjusted, and divided by their spread."""
    kernel = np.empty((len(speakers), count))
    for row in range(len(speakers)):
        for column in range(count):
            kernel[row, column] = gram[speakers[row], speakers[column]]
    raw = _mean_diagonal(kernel)
    for part in range(len(parts)):
        if read[part].any():
            _centre(kernel, parts[part], read[part], speakers)
    _regress_out(kernel, covariates, speakers)
    spread = _mean_diagonal(kernel)
    # Speakers who are all alike leave only rounding error, from which nothing may be learnt.
    scale = 1 / spread if spread > 1e-9 * raw else 0.0
    for row in range(len(speakers)):
        for column in range(count):
            kernel[row, column] *= scale
    return kernel, max(spread, 1e-30)


@_compiled
def _centre(kernel: np.ndarray, part: np.ndarray, read: np.ndarray, speakers: np.ndarray) -> None:
    """Subtract the training readers' mean from the readers. That leaves each gap at the mean."""
    totals, readers = np.zeros(len(read)), 0.0
    for speaker in speakers[: kernel.shape[1]]:
        readers += read[speaker]
        for other in range(len(read)):
            totals[other] += part[speaker, other]
    present, products = np.empty(len(speakers)), np.empty(len(speakers))
    share = 1 / np.sqrt(max(readers, 1.0))
    for row in range(len(speakers)):
        present[row], products[row] = read[speakers[row]] * share, totals[speakers[row]] * share
    _project_out(kernel, present, products)


@_compiled
def _regress_out(kernel: np.ndarray, covariates: np.ndarray, speakers: np.ndarray) -> None:
    count = kernel.shape[1]
    basis = np.empty((len(covariates) + 1, len(speakers)))
    basis[0] = 1 / np.sqrt(count)
    for term in range(1, len(basis)):
        direction = basis[term]
        for row in range(len(speakers)):
            direction[row] = covariates[term - 1, speakers[row]]
        for earlier in range(term):
            _add(direction, -_dot(direction[:count], basis[earlier]), basis[earlier])
        length = np.sqrt(_dot(direction[:count], direction))
        # A covariate that is constant among the training speakers has no slope.
        _add(direction, (1 / length if length > 1e-3 else 0.0) - 1, direction)
        products = np.empty(len(speakers))
        for row in range(len(speakers)):
            products[row] = _dot(kernel[row], direction)
        _project_out(kernel, direction, products)


@_compiled
def _project_out(kernel: np.ndarray, direction: np.ndarray, products: np.ndarray) -> None:
    """Take a regression on `direction`, a unit vector over the training speakers, out of the data."""
    _add(products, -_dot(direction[: kernel.shape[1]], products) / 2, direction)
    for row in range(kernel.shape[0]):
        along, product = direction[row], products[row]
        for column in range(kernel.shape[1]):
            kernel[row, column] -= along * products[column] + product * direction[column]


@_compiled
def _newton(kernel: np.ndarray, labels: np.ndarray, strength: float) -> tuple[np.ndarray, float]:
    """The log odds are `kernel @ alpha + intercept`. At the optimum, `alpha = strength * (label - p)`."""
    count = len(labels)
    alpha, odds, intercept = np.zeros(count), np.zeros(count), 0.0
    residual, root = np.empty(count), np.empty(count)
    _linearise(alpha, odds, labels, strength, residual, root)
    for _ in range(_MAX_STEPS):
        step, move, shift = _step(kernel, residual, root)
        descent, change = _dot(residual, move), 1.0
        largest = 0.0
        for row in range(count):
            largest = max(largest, abs(move[row]))
        for halving in range(1, 30):
            _add(alpha, change, step)
            _add(odds, change, move)
            intercept += change * shift
            if largest < _TOLERANCE:
                return alpha, intercept
            _linearise(alpha, odds, labels, strength, residual, root)
            if _dot(residual, move) >= -abs(descent) / 2:
                break
            change = -(0.5**halving)  # The step overshot: take back half of what is left of it.
    return alpha, intercept


@_compiled
def _linearise(
    alpha: np.ndarray,
    odds: np.ndarray,
    labels: np.ndarray,
    strength: float,
    residual: np.ndarray,
    root: np.ndarray,
) -> None:
    for row in range(len(labels)):
        p = 1 / (1 + np.exp(-min(max(odds[row], -30.0), 30.0)))
        residual[row] = strength * (labels[row] - p) - alpha[row]
        root[row] = np.sqrt(max(strength * p * (1 - p), 1e-3 * min(strength, 1.0)))


@_compiled
def _step(kernel: np.ndarray, residual: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Newton's changes to alpha, the log odds and the intercept, by conjugate gradients.

    The system is `(I + root kernel root) v = residual / root`, with `v` kept at right angles to `root`.
    """
    count = len(root)
    work = np.zeros((7, count))
    step, move, rest, direction, scaled, product, image = (
        work[0], work[1], work[2], work[3], work[4], work[5], work[6],
    )  # fmt: skip
    norm = _dot(root, root)
    for row in range(count):
        rest[row] = residual[row] / root[row]
    shift = _dot(rest, root) / norm
    _add(rest, -shift, root)
    size = first = _dot(rest, rest)
    previous = 1.0
    for _ in range(2 * count):
        if size <= _STEP_ACCURACY * first or size < 1e-14:
            break
        turn = size / previous
        for row in range(count):
            direction[row] = rest[row] + turn * direction[row]
            scaled[row] = root[row] * direction[row]
        np.dot(kernel, scaled, product)
        for row in range(count):
            image[row] = direction[row] + root[row] * product[row]
        length, along = size / _dot(direction, image), _dot(image, root) / norm
        for row in range(count):
            step[row] += length * scaled[row]
            move[row] += length * product[row]
            rest[row] -= length * (image[row] - along * root[row])
        shift -= length * along
        previous, size = size, _dot(rest, rest)
    for row in range(count):
        move[row] += shift
    return step, move, shift


@_compiled
def _mean_diagonal(kernel: np.ndarray) -> float:
    total = 0.0
    for row in range(kernel.shape[1]):
        total += kernel[row, row]
    return total / kernel.shape[1]


@_compiled
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Over the length of the first."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@_compiled
def _add(target: np.ndarray, factor: float, values: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] += factor * values[index]
