"""What the classifier sees: the speakers' tracks, over the frames that nearly all of each group have read."""

from collections.abc import Iterator

import numpy as np

from afdb.analyses.separability.logistic import Products

READ_BY = 0.9

_BLOCK_FRAMES = 256
# Each set of readers costs a matrix, and time in every fit.
_MAX_PRODUCTS, _FEWEST_PARTS, _MOST_PARTS = 4_000_000, 8, 128


class SpeakerKernel:
    """The products of each two speakers' tracks, from which every fit is made.

    `values` are (speakers, frames, channels), NaN where unread; `covariates` are (speakers, terms).

    Frames are split into parts by who has read them, which lets a fit fill gaps with its own training mean
    and a permutation choose its own frames. Past a limit, a small part joins the nearest one with more
    readers, and the gaps by which they differ take the mean of all readers, whatever the role.
    """

    def __init__(
        self, values: np.ndarray, is_patient: np.ndarray, covariates: np.ndarray | None = None
    ) -> None:
        self.values, self.is_patient = values, is_patient
        speakers = len(values)
        self.covariates = np.empty((speakers, 0)) if covariates is None else covariates
        unread = np.isnan(values[:, :, 0]).T
        _, first, kind, sizes = np.unique(
            np.packbits(unread, axis=1), axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        gaps = unread[first]
        tolerated = _tolerated(is_patient) + _tolerated(~is_patient)
        gappy = np.flatnonzero(gaps.any(axis=1) & (gaps.sum(axis=1) <= tolerated))
        limit = int(np.clip(_MAX_PRODUCTS // speakers**2, _FEWEST_PARTS, _MOST_PARTS))
        apart = gappy[np.argsort(-sizes[gappy], kind="stable")[:limit]]
        used = _widely_read(gaps, is_patient)[kind]
        self.frames_used = np.flatnonzero(used)
        self.read = np.vstack([np.ones(speakers, bool), ~gaps[apart]])
        fitting = (~gaps).astype(float) @ ~self.read.T == 0
        home = np.where(fitting, self.read.sum(axis=1), np.inf).argmin(axis=1)[kind]
        kept = used | np.isin(kind, apart)
        self.part_frames = [np.flatnonzero(kept & (home == part)) for part in range(len(self.read))]
        self._parts = np.zeros((len(self.read), speakers, speakers))
        for part in range(len(self.read)):
            for _, block in self.blocks(part):
                rows = block.reshape(speakers, -1)
                self._parts[part] += rows @ rows.T

    def blocks(self, part: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A part's frames and values, a few at a time: less the readers' mean, and zero where unread."""
        for start in range(0, len(self.part_frames[part]), _BLOCK_FRAMES):
            frames = self.part_frames[part][start : start + _BLOCK_FRAMES]
            block = self.values.take(frames, axis=1).astype(float)
            unread = np.isnan(block[:, :, 0])
            block[unread] = 0
            block -= block.sum(axis=0) / (~unread).sum(axis=0)[:, None]
            block[unread] = 0
            yield frames, block

    def chosen_parts(self, is_patient: np.ndarray) -> np.ndarray:
        """Which parts count under these roles."""
        return _widely_read(~self.read, is_patient)

    def products(self, chosen: np.ndarray | None = None) -> Products:
        chosen = self.chosen_parts(self.is_patient) if chosen is None else chosen
        gram, read = np.tensordot(chosen, self._parts, 1), (self.read & chosen[:, None]).astype(float)
        return Products(gram, self._parts, read, np.ascontiguousarray(self.covariates.T, float))


def _tolerated(group: np.ndarray) -> int:
    return int((1 - READ_BY) * group.sum() + 1e-9)


def _widely_read(gaps: np.ndarray, is_patient: np.ndarray) -> np.ndarray:
    patients, controls = (
        gaps[:, group].sum(axis=1) <= _tolerated(group) for group in (is_patient, ~is_patient)
    )
    return patients & controls
