"""The convolution by waves, against torch's own."""

import copy

import pytest
import torch
from torch import nn

import bdlbook as bdl
from bdlbook.experiments.deep.fourier import FourierConv2d, quickened


@pytest.mark.parametrize("side", [5, 8, 16])
@pytest.mark.parametrize(("size", "bias"), [(3, True), (5, True), (5, False)])
def test_it_has_a_convolutions_values_and_gradients(side, size, bias):
    torch.manual_seed(0)
    layer = nn.Conv2d(3, 4, size, padding=size // 2, bias=bias).double()
    x = torch.randn(2, 3, side, side, dtype=torch.float64, requires_grad=True)
    pull = torch.randn(2, 4, side, side, dtype=torch.float64)

    def results(module):
        out = module(x)
        return out, *torch.autograd.grad(out, [x, *module.parameters()], pull)

    torch.testing.assert_close(results(FourierConv2d(layer, side)), results(layer))


def test_a_quickened_network_stores_and_predicts_as_before():
    x = bdl.data.cifar10_pictures().inputs[:4]
    plain = bdl.nin(12, seed=0)[:-3]
    for weight in plain.parameters():
        weight.data *= 5  # or the signal would die out in so narrow a network
    quick = quickened(copy.deepcopy(plain), x.device)
    assert isinstance(quick.conv2, FourierConv2d)
    torch.testing.assert_close(quick.state_dict(), plain.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(quick.eval()(x), plain.eval()(x))
    ours, theirs = (bdl.mc_sample(net, x, 400, seed=0, batch_size=100) for net in (quick, plain))
    spread = theirs.std(0)
    assert spread.min() > 1e-4
    assert ((ours.mean(0) - theirs.mean(0)).abs() <= 0.4 * spread + 1e-5).all()
    assert ours.std(0).sum() / spread.sum() == pytest.approx(1, abs=0.1)
