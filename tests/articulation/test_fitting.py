"""The parts of training: the quick gradient, the optimiser, loud events, and the labels' boundaries."""

import numpy as np
import pytest
import torch

from afdb.acoustics.spectrum import BANDS, FLOOR
from afdb.articulation.mel.muon import Muon
from afdb.articulation.mel.networks import build_network, residual
from afdb.articulation.mel.training import Example, TrainingSet
from afdb.articulation.mel.weights import Design
from afdb.articulation.phones import MODEL_PHONES, phone_table
from training.boundaries import silent_edges, snapped


@pytest.mark.parametrize("frames", [13, 31, 50])
def test_training_convolves_as_torch_does(frames):
    torch.manual_seed(frames)
    network = build_network(Design("convolutional", 8, (1, 3, 2)))
    start = expected = torch.randn(3, frames, 8, requires_grad=True)
    for layer, dilation in zip(network.hidden, (1, 3, 2), strict=True):
        normal, taps = torch.layer_norm(expected, [8]).mT, layer.weight.view(8, 3, 8).mT
        convolved = torch.conv1d(normal, taps, layer.bias, dilation=dilation).mT
        expected = expected[:, dilation:-dilation] + convolved.relu()
    expected, got = torch.layer_norm(expected, [8]), residual(start, network.hidden, (1, 3, 2))
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=0)
    inputs, weights = [start, *network.hidden.parameters()], torch.randn_like(got)
    gradients = (torch.autograd.grad(each, inputs, weights) for each in (got, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_the_filters_are_a_convolution_over_time_and_bands():
    torch.manual_seed(0)
    network = build_network(Design("convolutional", 8, filters=3))
    heard, spectra = [], torch.randn(2, 20, BANDS)
    network.stem.register_forward_hook(lambda _, inputs, __: heard.append(inputs[0]))
    network(4 * spectra - 8)
    expected = torch.conv2d(spectra[:, None], network.filters.weight.view(3, 1, 5, 12), stride=(1, 4))
    torch.testing.assert_close(heard[0], expected.permute(0, 2, 3, 1).flatten(2).relu(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("dilations", [(3, 3), (3, 6)])
def test_a_frames_score_is_the_mean_of_the_guesses_that_training_corrects(dilations):
    """Training sees every third state, so three shifts of its input give all of a frame's guesses."""
    torch.manual_seed(0)
    network = build_network(Design("convolutional", 8, dilations, filters=2, guessed_frames=3))
    spectra = 4 * torch.randn(2, 40 + 2 * network.context, BANDS) - 8
    total = torch.zeros(2, 40, 28)
    for shift in range(3):
        features, _, frames = network.guesses(spectra[:, shift:])
        total.index_add_(1, frames + shift, features)
    torch.testing.assert_close(total[:, 2:-2] / 3, network(spectra)[0][:, 2:-2], atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_steps_as_torchs_own_does(shape):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.zeros(shape)) for _ in range(2))
    muon = Muon([ours])
    reference = torch.optim.Muon([theirs], 0.01, weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
    for _ in range(5):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        muon.step(0.01)
        reference.step()
    # torch's iteration leaves singular values between about 0.7 and 1.2.
    assert (ours - theirs).norm() < 0.25 * theirs.norm()


def test_what_a_loud_event_covers_is_not_trained_on():
    quiet = Example(np.full((100_000, BANDS), np.log(FLOOR), np.float16), ["a"] * 100_000)
    network = build_network(Design("convolutional", 8, (1,)))
    batches = TrainingSet([quiet], MODEL_PHONES, phone_table()).batches(network, seed=0)
    spectra, _, _, weights = map(torch.cat, zip(*(next(batches) for _ in range(5)), strict=True))
    is_loud = spectra[:, network.context : -network.context].exp().sum(-1) > 10
    assert is_loud.any() and not weights[is_loud].any()
    assert weights.bool().float().mean() > 0.95


def test_boundaries_move_to_where_the_sound_is():
    spectrum = np.full((60, BANDS), np.log(FLOOR))
    spectrum[15:30], spectrum[30:45, :30] = -6, -3
    labels = [""] * 10 + ["s"] * 21 + ["a"] * 18 + [""] * 11
    moved = snapped(spectrum, labels)
    assert moved == [""] * 10 + ["s"] * 20 + ["a"] * 19 + [""] * 11
    assert silent_edges(spectrum, moved).nonzero()[0].tolist() == [10, 11, *range(45, 49)]
    ending_in_a_closure = ["t" if label == "a" else label for label in moved]
    assert silent_edges(spectrum, ending_in_a_closure).nonzero()[0].tolist() == [10, 11]
