"""The held-out trials of every pair, their jackknife and their permutation test."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from afdb.analyses.separability.designs import HoldOutDesign, Splits, paper_design, repeatable_design
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.separability.logistic import Products, fit
from afdb.statistics.intervals import Estimate
from afdb.statistics.ranks import refitted_auc
from afdb.statistics.testing import sequential_p
from afdb.workers import parallel_map

# Log odds that differ by less are a tie: the difference is the solver's.
_TIE = 1e-4
_CHUNK_SPEAKERS = 100_000


@dataclass(frozen=True)
class Settings:
    draws: int
    margin: float
    strength: float
    permutations: int
    seed: int


@dataclass(frozen=True)
class Trials:
    """The fits of all draws. Each measure is (fits, held-out patients, held-out controls), or broadcasts."""

    splits: Splits
    odds: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, products: Products, splits: Splits, strength: float) -> "Trials":
        return cls(splits, *fit(products, splits.training, splits.held, strength))

    @property
    def patient_odds(self) -> np.ndarray:
        return self.odds[:, : self.splits.patients.shape[1], None]

    @property
    def control_odds(self) -> np.ndarray:
        return self.odds[:, None, self.splits.patients.shape[1] :]

    def ordered(self) -> np.ndarray:
        """1 where the patient is the more patient-like of the pair, a half for a tie; 0 for padding."""
        gap = self.patient_odds - self.control_odds
        return np.add(gap > _TIE, gap >= -_TIE, dtype=float) / 2

    def separated(self, margin: float) -> np.ndarray:
        """Whether both are members of their own group by the margin."""
        return (self.patient_odds >= logit(margin)) & (self.control_odds <= -logit(margin))

    def by_pair(self, values: np.ndarray, is_patient: np.ndarray) -> np.ndarray:
        """A measure's mean over the draws: (patients, controls)."""
        count = len(is_patient)
        rows, columns, values = np.broadcast_arrays(
            self.splits.patients[:, :, None], self.splits.controls[:, None, :], values
        )
        real = (rows >= 0) & (columns >= 0)
        pairs = rows[real] * count + columns[real]
        sums, trials = (
            np.bincount(pairs, each, count**2).reshape(count, count)[np.ix_(is_patient, ~is_patient)]
            for each in (values[real], None)
        )
        return sums / trials

    def memberships(self, is_patient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each pair, the patient's and the control's mean membership of their own group."""
        patients, controls = expit(self.patient_odds), expit(-self.control_odds)
        return self.by_pair(patients, is_patient), self.by_pair(controls, is_patient)


def held_out_trials(kernel: SpeakerKernel, settings: Settings) -> Trials:
    """The paper's steps 1 to 6."""
    design = paper_design(kernel.is_patient, settings.draws)
    splits = _all_draws(design, kernel.is_patient, np.random.default_rng([settings.seed, 0]))
    return Trials(
        splits, *fit_in_parallel(kernel.products(), splits.training, splits.held, settings.strength)
    )


def fit_in_parallel(
    products: Products, training: np.ndarray, held: np.ndarray, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    def some(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return fit(products, training[rows], held[rows], strength)

    chunks = np.array_split(np.arange(len(training)), 1 + training.size // _CHUNK_SPEAKERS)
    odds, weights = zip(*parallel_map(some, chunks, description="Fitting"), strict=True)
    return np.vstack(odds), np.vstack(weights)


def estimates(kernel: SpeakerKernel, trials: Trials, settings: Settings) -> tuple[Estimate, Estimate]:
    """The AUC with its permutation p, and the separability. Both have jackknife intervals."""
    is_patient = kernel.is_patient
    auc, separability = (
        refitted_auc(trials.by_pair(values, is_patient).mean(), without[is_patient], without[~is_patient])
        for values, without in zip(
            (trials.ordered(), trials.separated(settings.margin)),
            _without_each(kernel, settings),
            strict=True,
        )
    )
    return auc._replace(p=_permutation_p(kernel, settings)), separability


def jackknife_design(is_patient: np.ndarray, settings: Settings) -> HoldOutDesign:
    return repeatable_design(is_patient, settings.draws, 2 * paper_design(is_patient, 1).size)


def permutation_design(is_patient: np.ndarray, settings: Settings) -> HoldOutDesign:
    return repeatable_design(is_patient, settings.draws, settings.permutations + 1)


def _without_each(kernel: SpeakerKernel, settings: Settings) -> np.ndarray:
    """The AUC and the separability without each speaker: (2, speakers).

    Every fit that a speaker trained is made again without them. The draws stay the same, since new ones
    would add noise that the jackknife multiplies by the number of speakers.
    """
    is_patient, products = kernel.is_patient, kernel.products()
    design = jackknife_design(is_patient, settings)
    splits = _all_draws(design, is_patient, np.random.default_rng([settings.seed, 1]))

    def successes(trials: Trials) -> np.ndarray:
        return np.array([trials.ordered(), trials.separated(settings.margin)])

    base = Trials.of(products, splits, settings.strength)
    pairs = np.array([base.by_pair(each, is_patient) for each in successes(base)]) * design.draws
    totals = np.tile(pairs.sum(axis=(1, 2))[:, None], len(is_patient))
    totals[:, is_patient] -= pairs.sum(axis=2)
    totals[:, ~is_patient] -= pairs.sum(axis=1)
    before = successes(base).sum(axis=(2, 3))

    def changes(seat: int) -> np.ndarray:
        training = np.where(np.arange(2 * design.size) == seat, -1, splits.training)
        after = successes(Trials.of(products, splits._replace(training=training), settings.strength))
        gains = after.sum(axis=(2, 3)) - before
        return np.array([np.bincount(splits.training[:, seat], each, len(is_patient)) for each in gains])

    totals += sum(parallel_map(changes, range(2 * design.size), description="Jackknife"))
    patients, controls = pairs.shape[1:]
    return totals / (design.draws * (patients * controls - np.where(is_patient, controls, patients)))


def _permutation_p(kernel: SpeakerKernel, settings: Settings) -> float:
    """The true roles and each permutation go through one design, so the test is exact however light it is."""
    is_patient = kernel.is_patient
    random = np.random.default_rng([settings.seed, 2])
    splits = _all_draws(permutation_design(is_patient, settings), is_patient, random)
    true_parts, true_products = kernel.chosen_parts(is_patient), kernel.products()

    def ordered_pairs(seats: np.ndarray) -> float:
        """Speaker `seats[i]` takes the role of speaker `i`, and their place in every fit."""
        roles = np.empty_like(is_patient)
        roles[seats] = is_patient
        parts = kernel.chosen_parts(roles)
        products = true_products if np.array_equal(parts, true_parts) else kernel.products(parts)
        seated = Splits(*(np.append(seats, -1)[each] for each in splits))
        return float(Trials.of(products, seated, settings.strength).ordered().sum())

    def batch(seatings: np.ndarray) -> list[float]:
        return [ordered_pairs(seats) for seats in seatings]

    def permuted(count: int) -> Iterator[float]:
        seatings = np.array([random.permutation(len(is_patient)) for _ in range(count)])
        for statistics in parallel_map(
            batch, np.array_split(seatings, 1 + count // 16), description="Permuting"
        ):
            yield from statistics

    return sequential_p(ordered_pairs(np.arange(len(is_patient))), permuted, settings.permutations)


def _all_draws(design: HoldOutDesign, is_patient: np.ndarray, random: np.random.Generator) -> Splits:
    drawn = [design.splits(is_patient, random) for _ in range(design.draws)]
    return Splits(*map(np.vstack, zip(*drawn, strict=True)))
