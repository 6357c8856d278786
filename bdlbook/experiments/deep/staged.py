"""The short recipe with two more savings, neither of which is left in the trained network.

Dropout slows learning, so its rate rises by stages. And BatchNorm follows each hidden
convolution until training ends, when it becomes part of that convolution.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from bdlbook.experiments.deep.recipes import Short, Stage

HIDDEN = ("conv1", "cccp1", "cccp2", "conv2", "cccp3", "cccp4", "conv3", "cccp5")


@dataclass(frozen=True, kw_only=True)
class Staged(Short):
    """The last of the ``drop_factors`` must be 1, since the test keeps that rate."""

    drop_factors: tuple[tuple[float, float], ...]  # (share of the steps done, factor on the rate)
    pointwise_factor: float = 0.4  # on the learning rate of the 1 x 1 convolutions

    def stages(self) -> Iterator[Stage]:
        """A new one begins wherever the drop rate rises, and where the companions go."""
        factors = {round(share * self.steps): factor for share, factor in self.drop_factors}
        for first, end in pairwise(sorted({*factors, self.companion_steps, self.steps})):
            yield Stage(first, end, factors[max(step for step in factors if step <= first)])

    def start(self, net: nn.Module, hinge: bool) -> None:
        """BatchNorm learns an offset, which replaces the convolution's bias, but no factor."""
        super().start(net, hinge)
        trunk = net.get_submodule("trunk") if hinge else net
        for name in HIDDEN:
            norm = nn.BatchNorm2d(len(trunk.get_parameter(f"{name}.bias")), momentum=0.03)
            norm.weight.requires_grad_(False)
            trunk.get_submodule(name).register_parameter("bias", None)
            trunk.set_submodule(f"relu_{name}", nn.Sequential(norm, nn.ReLU(inplace=True)))

    def finish(self, net: nn.Module) -> None:
        """With its statistics fixed, BatchNorm only scales a filter and gives it a bias."""
        for name in HIDDEN:
            layer, norm = net.get_submodule(name), net.get_submodule(f"relu_{name}.0")
            layer.weight, layer.bias = fuse_conv_bn_weights(
                layer.get_parameter("weight"),
                None,
                norm.get_buffer("running_mean"),
                norm.get_buffer("running_var"),
                1e-5,
                None,
                norm.get_parameter("bias"),
            )
            net.set_submodule(f"relu_{name}", nn.ReLU())

    def rate_factor(self, name: str, weight: nn.Parameter) -> float:
        """The 1 x 1 convolutions learn more slowly."""
        is_pointwise = weight.ndim == 4 and "cccp" in name
        return self.pointwise_factor if is_pointwise else super().rate_factor(name, weight)
