import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
import torch
from sklearn.metrics import roc_auc_score

from afdb.articulation.estimator import estimator_file, load_estimator
from afdb.articulation.features import COLUMN
from afdb.articulation.labelled import read_labelled
from afdb.articulation.mel import estimator as estimators
from afdb.articulation.mel import networks
from afdb.articulation.mel.weights import Design
from afdb.articulation.mel.winograd import WinogradNetwork
from afdb.articulation.phones import phone_features, phone_table
from afdb.demo.voices import speak
from afdb.timebase import frame_at, frame_count

RATE = 16000


@pytest.fixture(scope="module")
def speech():
    samples, rate = speak("De kat zit op de mat en eet een kleine vis.", "nl")
    return np.pad(soxr.resample(samples, rate, RATE), RATE // 10)


def has(phone, feature):
    features = phone_features(phone.label, "arpabet")
    return features is not None and features[COLUMN[feature]] > 0


def triples(recording):
    return zip(recording.phones, recording.phones[1:], recording.phones[2:], strict=False)


@pytest.mark.parametrize(("length", "rate"), [(0, 16000), (1, 8000), (331, 22050), (44321, 44100)])
def test_one_row_for_each_frame(estimator, length, rate):
    scores, posteriors = estimator.outputs(np.random.default_rng(0).normal(size=length), rate)
    assert scores.shape == (frame_count(length, rate), 28) and scores.dtype == np.float32
    assert ((scores >= 0) & (scores <= 1)).all()
    np.testing.assert_allclose(np.exp(posteriors).sum(axis=1), 1, atol=1e-4)


def test_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in estimator_file().parent.iterdir()) < 15e6


def test_silence_is_null(estimator):
    assert estimator.scores(np.zeros(RATE), RATE)[:, COLUMN["manner_null"]].min() > 0.5


def test_gain_rate_and_added_silence_hardly_matter(estimator, speech):
    scores = estimator.scores(speech, RATE)
    variants = {
        "quiet": estimator.scores(speech / 300, RATE),
        "48 kHz": estimator.scores(soxr.resample(speech, RATE, 48000), 48000),
        "16 bits": estimator.scores(np.round(speech * 32767) / 32767, RATE),
        "silence": estimator.scores(np.pad(speech, (37 * 160, 20 * RATE)), RATE)[37:],
    }
    for name, variant in variants.items():
        difference = np.abs(variant[: len(scores)] - scores)
        assert difference.mean() < 0.002 and difference.max() < 0.06, name


def test_blocks_and_threads_do_not_matter(model, speech, monkeypatch):
    monkeypatch.setattr(networks, "has_quick_bfloat16", lambda device: False)
    estimator = load_estimator(model, "cpu")
    scores = estimator.scores(speech, RATE)
    with ThreadPoolExecutor(3) as pool:
        mates = list(pool.map(lambda samples: estimator.scores(samples, RATE), [speech, speech[::-1]] * 3))
    assert all(np.abs(own - scores).max() < 1e-4 for own in mates[::2])
    monkeypatch.setattr(estimators, "_CPU_BLOCK_FRAMES", 50)
    assert np.abs(load_estimator(model, "cpu").scores(speech, RATE) - scores).max() < 1e-4


@pytest.mark.parametrize(
    ("dilations", "filters", "guessed"), [((), 0, 1), ((1,), 0, 5), ((5, 1, 3), 0, 1), ((3, 3), 4, 3)]
)
def test_the_quick_network_equals_the_one_that_is_trained(dilations, filters, guessed):
    torch.manual_seed(0)
    design = Design("convolutional", 24, dilations, filters=filters, guessed_frames=guessed)
    network = networks.build_network(design)
    for parameter in network.parameters():
        parameter.data += 0.02 * torch.randn_like(parameter)
    quick = WinogradNetwork(network.design, {name: own.numpy() for name, own in network.state_dict().items()})
    for frames in (1, 6, 31, 100):
        spectrum = 4 * torch.randn(frames + 2 * network.context, 64) - 8
        expected = torch.cat(network(spectrum), dim=1).detach()
        np.testing.assert_allclose(quick(spectrum.numpy()), expected, atol=1e-4)


def test_scoring_on_a_processor_imports_no_torch():
    script = (
        "import sys, numpy; from afdb.articulation.estimator import load_estimator as load; "
        "load('default', 'cpu').scores(numpy.ones(800), 16000); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_context_is_short(estimator, speech):
    """Reversing a stretch keeps the level, and changes nothing 170 ms away."""
    changed = speech.copy()
    changed[16000:24000] = speech[16000:24000][::-1]
    difference = np.abs(estimator.scores(changed, RATE) - estimator.scores(speech, RATE)).max(axis=1)
    assert difference[100:150].max() > 0.3 and estimator.context <= 15
    assert np.delete(difference, range(83, 167)).max() < 0.03


def test_filling_closures_with_vowel_lowers_the_stop_score_steadily(estimator, english):
    doses = (0, 0.15, 0.3, 0.6, 1)
    found = {dose: [] for dose in doses}
    for recording in english.recordings:
        samples = recording.read().samples
        filling, frames = np.zeros_like(samples), []
        for vowel, stop, after in triples(recording):
            if has(vowel, "manner_vowel") and has(stop, "manner_stop") and has(after, "manner_vowel"):
                middle, start, end = (int(RATE * s) for s in ((vowel.start_s + vowel.end_s) / 2, *stop[1:3]))
                filling[start:end] = np.resize(samples[middle - 320 : middle + 320], end - start)
                frames += range(frame_at(stop.start_s), frame_at(stop.end_s))
        for dose in doses:
            filled = np.where(filling != 0, (1 - dose) * samples + dose * filling, samples)
            found[dose] += list(estimator.scores(filled, RATE)[frames, COLUMN["manner_stop"]])
    means = [np.mean(found[dose]) for dose in doses]
    assert (np.diff(means) < 0).all(), means
    assert means[0] > 0.4 and means[-1] < means[0] / 3, means


def test_vowels_between_nasals_are_more_nasal(estimator, english):
    nasality = {0: [], 1: [], 2: []}
    for recording in english.recordings:
        nasal = estimator.scores(*recording.read())[:, COLUMN["manner_nasal"]]
        for before, vowel, after in triples(recording):
            if has(vowel, "manner_vowel") and has(before, "round_nil") and has(after, "round_nil"):
                neighbours = int(has(before, "manner_nasal")) + int(has(after, "manner_nasal"))
                nasality[neighbours].append(nasal[frame_at(vowel.start_s) : frame_at(vowel.end_s)].mean())
    assert np.mean(nasality[2]) > 1.5 * np.mean(nasality[0])


def test_nasal_vowels_of_unseen_languages_score_as_more_nasal(default, shared_data):
    speech = read_labelled([shared_data / "phones-world"], phone_table())
    columns = [COLUMN["manner_vowel"], COLUMN["manner_nasal"]]
    scores, truth = [], []
    for at, recording in enumerate(speech.recordings):
        if (
            at % 10 == 0
            or speech.frame_features([p.label for p in recording.phones])[:, columns].all(axis=1).any()
        ):
            scores.append(default.scores(*recording.read())[:, columns])
            truth.append(speech.frame_features(recording.frame_labels(len(scores[-1])))[:, columns] > 0)
    nasality = np.concatenate(scores)[:, 1]
    vowel, nasal = np.concatenate(truth).T
    assert roc_auc_score(nasal[vowel], nasality[vowel]) > 0.58
