"""The short recipe with two more ways to learn in few steps.

Dropout slows learning, so its rate rises by stages. And BatchNorm follows each hidden
convolution until training ends, when it becomes part of that convolution.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from torch import nn

from bdlbook.experiments.deep import batchnorm
from bdlbook.experiments.deep.recipes import Short, Stage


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
        """The short recipe's start, with BatchNorm."""
        super().start(net, hinge)
        batchnorm.insert(net.get_submodule("trunk") if hinge else net)

    def rate_factor(self, name: str, weight: nn.Parameter) -> float:
        """The 1 x 1 convolutions learn more slowly."""
        is_pointwise = weight.ndim == 4 and "cccp" in name
        return self.pointwise_factor if is_pointwise else super().rate_factor(name, weight)
