"""BatchNorm as scaffolding: put into a NIN for training, and merged into its filters afterwards."""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torch.optim.swa_utils import update_bn

HIDDEN = ("conv1", "cccp1", "cccp2", "conv2", "cccp3", "cccp4", "conv3", "cccp5")
EPS = 1e-5


def insert(net: nn.Module) -> None:
    """Put one before each hidden ReLU. It learns an offset, in place of the bias, but no factor."""
    for name in HIDDEN:
        norm = nn.BatchNorm2d(len(net.get_parameter(f"{name}.bias")), EPS, momentum=0.03)
        norm.weight.requires_grad_(False)
        net.get_submodule(name).register_parameter("bias", None)
        net.set_submodule(f"relu_{name}", nn.Sequential(norm, nn.ReLU(inplace=True)))


def merged(net: nn.Module) -> nn.Module:
    """A copy with NIN's own layers. Once frozen, BatchNorm only scales a filter and adds a bias."""
    net = copy.deepcopy(net)
    for name in HIDDEN:
        layer, norm = net.get_submodule(name), net.get_submodule(f"relu_{name}.0")
        weight, offset = layer.get_parameter("weight"), norm.get_parameter("bias")
        mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
        layer.weight, layer.bias = fuse_conv_bn_weights(
            weight, None, mean, variance, EPS, None, offset
        )
        net.set_submodule(f"relu_{name}", nn.ReLU())
    return net


@torch.no_grad()
def remeasured(net: nn.Module, images: Tensor) -> nn.Module:
    """A copy without dropout, whose means and variances are those that it has on these images.

    Training measured them with dropout on, which may handicap weight averaging (Li et al., 2019).
    """
    net = copy.deepcopy(net)
    del net.drop1, net.drop2
    update_bn(images.contiguous(memory_format=torch.channels_last).split(100), net)
    return net
