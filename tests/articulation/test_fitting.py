"""The parts of training: the quick gradient, the optimiser, loud events, and the labels' boundaries."""

import numpy as np
import pytest
import torch

from afdb.acoustics.spectrum import BANDS, FLOOR
from afdb.articulation.mel.muon import Muon
from afdb.articulation.mel.networks import build_network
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
    expected, got = torch.layer_norm(expected, [8]), network.through(start, network.hidden)
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=0)
    inputs, weights = [start, *network.hidden.parameters()], torch.randn_like(got)
    gradients = (torch.autograd.grad(each, inputs, weights) for each in (got, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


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
    assert silent_edges(spectrum, moved, 2).nonzero()[0].tolist() == [
        *range(10, 13),
        *range(45, 49),
    ]
