"""Where the separation lies."""

import numpy as np

from afdb.analyses.separability.material import Material
from afdb.analyses.separability.protocol import Trials

_CHUNK_FITS = 2048


def contributions(material: Material, trials: Trials) -> np.ndarray:
    """What each frame and channel adds to the held-out patient's lead in log odds over the held-out control.

    They sum to the mean lead. No fit has seen its pair, so what differs only by chance averages zero.
    """
    speakers = len(material.is_patient)
    parts = np.flatnonzero(material.chosen_parts(material.is_patient))
    couplings = np.zeros((len(parts), speakers, speakers))
    for start in range(0, len(trials.odds), _CHUNK_FITS):
        trained, weights, contrast = _coefficients(material, trials, slice(start, start + _CHUNK_FITS))
        for coupling, read in zip(couplings, material.read[parts], strict=True):
            mean = trained * read / np.maximum((trained * read).sum(axis=1, keepdims=True), 1)
            left, right = (each - mean * (each @ read)[:, None] for each in (weights, contrast))
            coupling += left.T @ right
    found = np.zeros(material.values.shape[1:])
    for part, coupling in zip(parts, couplings, strict=True):
        for frames, block in material.blocks(int(part)):
            found[frames] = np.einsum("sfc,sfc->fc", block, np.tensordot(coupling, block, 1))
    patients, controls = ((held >= 0).sum(axis=1) for held in (trials.deal.patients, trials.deal.controls))
    return found / (patients @ controls)


def _coefficients(
    material: Material, trials: Trials, fits: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each (fits, speakers): who trained, and the sums of speakers that make the weights and the lead."""
    training, patients, controls = (each[fits] for each in trials.deal)
    rows = np.arange(len(training))[:, None]
    # The last column takes the padding.
    trained, weights, contrast = np.zeros((3, len(training), len(material.is_patient) + 1))
    trained[rows, training] = 1
    weights[rows, training] = trials.weights[fits]
    contrast[rows, patients] = (controls >= 0).sum(axis=1, keepdims=True)
    contrast[rows, controls] = -(patients >= 0).sum(axis=1, keepdims=True)
    if material.covariates.size:
        terms = material.covariates[training]
        slopes = np.linalg.pinv(terms - terms.mean(axis=1, keepdims=True), rtol=1e-6)
        for each in (weights, contrast):
            each[rows, training] -= np.einsum("ft,fts->fs", each[:, :-1] @ material.covariates, slopes)
    return trained[:, :-1], weights[:, :-1], contrast[:, :-1]
