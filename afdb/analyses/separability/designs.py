"""Who trains and who is held out in each fit."""

from math import ceil
from typing import NamedTuple

import numpy as np

# Work is counted in cells of the training speakers' matrix, plus a fixed cost for each fit.
_FIT_OVERHEAD = 3000
_MAIN_BUDGET, _REPEATED_BUDGET = 10**9, 2 * 10**8
# The lightest design still trains on this share of the smaller group.
_LEAST_TRAINING = 0.8


class Splits(NamedTuple):
    """A row a fit: `training` has patients, then controls. The held-out rows are padded with -1."""

    training: np.ndarray
    patients: np.ndarray
    controls: np.ndarray

    @property
    def held(self) -> np.ndarray:
        return np.hstack([self.patients, self.controls])


class HoldOutDesign(NamedTuple):
    """Each fit trains on `size` patients and `size` controls. Each draw tests every pair once.

    With `shared`, one fit tests many of the pairs that it has not seen, rather than one. A pair still
    meets training groups that are drawn at random from the others.
    """

    size: int
    draws: int
    shared: bool

    def splits(self, is_patient: np.ndarray, random: np.random.Generator) -> Splits:
        """The fits of one draw."""
        groups = np.flatnonzero(is_patient), np.flatnonzero(~is_patient)
        patients, controls = (_blocks(group, self._block_count(len(group)), random) for group in groups)
        held = np.repeat(patients, len(controls), axis=0), np.tile(controls, (len(patients), 1))
        training = [_drawn(*each, self.size, random) for each in zip(groups, held, strict=True)]
        return Splits(np.hstack(training), *held)

    def work(self, is_patient: np.ndarray) -> int:
        """The cost of one draw's fits, in cells of the training speakers' matrices."""
        fits = self._block_count(is_patient.sum()) * self._block_count((~is_patient).sum())
        return fits * (4 * self.size**2 + _FIT_OVERHEAD)

    def _block_count(self, group: int) -> int:
        return ceil(group / (group - self.size)) if self.shared else int(group)


def paper_design(is_patient: np.ndarray, draws: int) -> HoldOutDesign:
    """The paper's seven steps. Equal groups leave nothing to draw, so one draw stands for all."""
    smaller, larger = sorted(map(int, (is_patient.sum(), (~is_patient).sum())))
    design = HoldOutDesign(smaller - 1, draws if larger > smaller else 1, shared=False)
    return design._replace(shared=design.work(is_patient) * design.draws > _MAIN_BUDGET)


def repeatable_design(is_patient: np.ndarray, draws: int, repeats: int) -> HoldOutDesign:
    """The design nearest to the paper's that can be run `repeats` times: fewer draws, then smaller groups."""
    size, draws, _ = paper_design(is_patient, draws)
    least = min(size, int(_LEAST_TRAINING * (size + 1)))
    design = HoldOutDesign(size, draws, shared=True)
    while design.size > least and design.work(is_patient) * repeats > _REPEATED_BUDGET:
        design = design._replace(size=design.size - 1)
    return design._replace(
        draws=int(np.clip(_REPEATED_BUDGET // (design.work(is_patient) * repeats), 1, draws))
    )


def rotation(group: np.ndarray, size: int, fits: int, random: np.random.Generator) -> np.ndarray:
    """`fits` random training sets from a group, which leave its members out about equally often."""
    count = ceil(len(group) / (len(group) - size))
    held = np.vstack([_blocks(group, count, random) for _ in range(ceil(fits / count))])
    return _drawn(group, held[:fits], size, random)


def _blocks(group: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A random split into rows of nearly equal length."""
    padded = np.pad(random.permutation(group), (0, -len(group) % count), constant_values=-1)
    return padded.reshape(-1, count).T.astype(np.int32)


def _drawn(group: np.ndarray, held: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """For each row of `held`, `size` of the group's other members."""
    keys = random.random((len(held), len(group)), dtype=np.float32)
    rows, columns = np.nonzero(held >= 0)
    keys[rows, np.searchsorted(group, held[rows, columns])] = np.inf
    return group.astype(np.int32)[np.sort(np.argpartition(keys, size - 1, axis=1)[:, :size], axis=1)]
