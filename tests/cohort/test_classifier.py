"""The batched fits against scikit-learn on explicit matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

from afdb.analyses.separability.breakdown import contributions
from afdb.analyses.separability.designs import HoldOutDesign, paper_design
from afdb.analyses.separability.kernel import SpeakerKernel
from afdb.analyses.separability.logistic import fit
from afdb.analyses.separability.protocol import Settings, held_out_trials

SETTINGS = Settings(draws=2, margin=0.6, strength=100, permutations=19, seed=0)


def speakers(patients, controls, frames=40, channels=5, shift=0.3, seed=0):
    is_patient = np.arange(patients + controls) < patients
    values = np.random.default_rng(seed).normal(size=(len(is_patient), frames, channels))
    return (values + shift * is_patient[:, None, None]).astype(np.float32), is_patient


def reference_memberships(values, is_patient, training, held, strength, covariates=None):
    rows = values.reshape(len(values), -1).astype(float)
    rows = np.nan_to_num(rows - np.nanmean(rows[training], axis=0))
    if covariates is not None:
        rows -= LinearRegression().fit(covariates[training], rows[training]).predict(covariates)
    model = LogisticRegression(C=strength / rows[training].var(axis=0).sum(), tol=1e-9, max_iter=10_000)
    return model.fit(rows[training], is_patient[training]).predict_proba(rows[held])[:, 1]


@pytest.mark.parametrize(
    ("frames", "channels", "strength"), [(40, 5, 100), (40, 5, 0.1), (400, 5, 1e4), (1, 2, 2), (4, 5, 100)]
)
def test_memberships_equal_scikit_learns(frames, channels, strength):
    values, is_patient = speakers(20, 12, frames, channels)
    splits = paper_design(is_patient, 1).splits(is_patient, np.random.default_rng(0))
    odds, _ = fit(SpeakerKernel(values, is_patient).products(), splits.training, splits.held, strength)
    for row in range(0, len(odds), 40):
        expected = reference_memberships(values, is_patient, splits.training[row], splits.held[row], strength)
        assert expit(odds[row]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("adjusted", [False, True])
def test_gaps_and_covariates_are_handled_by_the_training_speakers_alone(adjusted):
    values, is_patient = speakers(22, 11)
    values[0, 30:] = values[1, 25:] = values[25, 10:20] = values[2:5, 38:] = np.nan
    covariates = np.column_stack([np.linspace(-1, 1, 33), np.arange(33) % 2]) if adjusted else None
    kernel = SpeakerKernel(values, is_patient, covariates)
    assert list(kernel.frames_used) == list(range(38))  # Five of 22 patients lack the last two.
    trials = held_out_trials(kernel, SETTINGS)
    splits = trials.splits
    for row in [*np.flatnonzero(np.isin(splits.held, [0, 25]).any(axis=1))[::8], 7]:
        expected = reference_memberships(
            values[:, :38], is_patient, splits.training[row], splits.held[row], 100, covariates
        )
        assert expit(trials.odds[row]) == pytest.approx(expected, abs=1e-3)
    lead = (trials.patient_odds - trials.control_odds).mean()
    assert contributions(kernel, trials).sum() == pytest.approx(lead, rel=1e-3)


def test_very_many_kinds_of_gap_stay_close_to_the_training_mean(monkeypatch):
    monkeypatch.setattr("afdb.analyses.separability.kernel._MOST_PARTS", 3)
    values, is_patient = speakers(50, 30, frames=100)
    for order, speaker in enumerate([0, 60, 1, 2, 61, 3]):
        values[speaker, 40 + 10 * order - order % 2 :] = np.nan
    kernel = SpeakerKernel(values, is_patient)
    assert (len(kernel.read), len(kernel.frames_used)) == (4, 100)
    training, held = np.array([[*range(1, 30), *range(50, 60), *range(61, 80)]]), np.array([[0, 60]])
    expected = reference_memberships(values, is_patient, training[0], held[0], 100)
    assert expit(fit(kernel.products(), training, held, 100)[0][0]) == pytest.approx(expected, abs=0.03)


def test_a_held_out_speaker_does_not_change_the_fit():
    values, is_patient = speakers(11, 11)
    values[3, 20:] = np.nan
    training, held = np.array([[*range(1, 11), *range(12, 22)]]), np.array([[0, 11]])
    before, _ = fit(SpeakerKernel(values, is_patient).products(), training, held, 100)
    values[0] += 5
    after, _ = fit(SpeakerKernel(values, is_patient).products(), training, held, 100)
    assert after[0, 1] == pytest.approx(before[0, 1], abs=1e-3)
    assert after[0, 0] > before[0, 0] + 1


@given(st.integers(4, 15), st.integers(4, 15), st.integers(1, 2), st.booleans())
def test_a_draw_tests_every_pair_once_on_balanced_groups_without_it(patients, controls, spare, shared):
    random = np.random.default_rng(0)
    is_patient = random.permutation(np.arange(patients + controls) < patients)
    size = min(patients, controls) - spare
    splits = HoldOutDesign(size, 1, shared).splits(is_patient, random)
    pairs = []
    for training, held_patients, held_controls in zip(*splits, strict=True):
        assert list(is_patient[training]) == [True] * size + [False] * size
        assert len(set(training) - {*held_patients, *held_controls}) == 2 * size
        pairs += [(p, c) for p in held_patients for c in held_controls if min(p, c) >= 0]
    assert sorted(pairs) == [(p, c) for p in np.flatnonzero(is_patient) for c in np.flatnonzero(~is_patient)]
