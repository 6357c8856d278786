"""Two ways to start and to train NIN and the DSN: as published, and in a few epochs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from bdlbook.experiments.deep.muon import Muon


class Stage(NamedTuple):
    """A stretch of training with one network and one drop rate."""

    first: int
    end: int
    drop_factor: float = 1.0  # on the drop rate


@dataclass(frozen=True)
class Recipe(ABC):
    """What the two ways share. Both have momentum 0.9."""

    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float  # not on biases
    factors: tuple[tuple[int, float], ...]  # (step, factor on the rate), joined by straight lines
    companion_steps: int = 0  # the companions are removed after this many of the steps

    def factor(self, step: int) -> float:
        """The factor on the learning rate after this many steps."""
        steps, factors = zip(*self.factors, strict=True)
        return float(np.interp(step, steps, factors))

    def stages(self) -> Iterator[Stage]:
        """The steps with the companions, if there are any, and then the rest."""
        if self.companion_steps:
            yield Stage(0, self.companion_steps)
        yield Stage(self.companion_steps, self.steps)

    @abstractmethod
    def start(self, net: nn.Module, hinge: bool) -> None:
        """Set the initial weights of a new :func:`bdlbook.nin`, and of any companions."""

    @abstractmethod
    def optimizer(self, net: nn.Module) -> Optimizer:
        """The optimiser for that network, with or without its companions."""


@dataclass(frozen=True)
class Published(Recipe):
    """SGD, as the networks' authors configure it in Caffe."""

    inverted_dropout: bool = True

    def _stored(self, name: str) -> float:
        """Without inversion, torch must store p_keep times the weights that follow a mask.

        SGD then takes the same steps if its rate is multiplied by the square of that factor, and
        its weight decay divided by the square.
        """
        follows_mask = name.endswith(("conv2.weight", "conv3.weight")) and "heads" not in name
        return 0.5 if follows_mask and not self.inverted_dropout else 1.0

    def start(self, net: nn.Module, hinge: bool) -> None:
        """Keep the network's own initial weights."""
        for name, weight in net.named_parameters():
            weight.data *= self._stored(name)

    def optimizer(self, net: nn.Module) -> Optimizer:
        """Biases have twice the rate, the last layer a tenth and the companions a thousandth."""
        groups: list[dict[str, Any]] = []
        for name, weight in net.named_parameters():
            is_bias, is_head, square = weight.ndim == 1, "heads" in name, self._stored(name) ** 2
            rate = self.learning_rate * (0.001 if is_head else 0.1 if "cccp6" in name else 1)
            group = {
                "params": [weight],
                "lr": rate * (2 if is_bias else square),
                "weight_decay": 0.0 if is_bias else self.weight_decay / square,
            }
            groups.append(group | {"age": 0} if is_head else group)
        optimizer = torch.optim.SGD(groups, momentum=0.9)
        optimizer.register_step_pre_hook(_slow_the_companions)
        return optimizer


def _slow_the_companions(optimizer: Optimizer, *_: Any) -> None:
    for group in optimizer.param_groups:  # train sets each rate afresh before every step
        if "age" in group:
            group["lr"] *= (1 + 1e-4 * group["age"]) ** -0.75
            group["age"] += 1


@dataclass(frozen=True)
class Short(Recipe):
    """Muon, from a start that lets the signal through. SGD is too slow for so few steps."""

    bias_factor: float = 0.5  # on the learning rate
    companion_factor: float = 0.02

    def start(self, net: nn.Module, hinge: bool) -> None:
        """The 1 x 1 convolutions begin as copies, and the scores near the loss's best constant."""
        for name, weight in net.named_parameters():
            gives_scores = "cccp6" in name or "heads" in name
            if gives_scores and weight.ndim == 1:
                nn.init.constant_(weight, -0.8 if hinge else 0.0)
            elif gives_scores:
                nn.init.normal_(weight, std=0.02 if weight.ndim == 4 else 1e-5)
            elif weight.ndim == 4:
                (nn.init.dirac_ if "cccp" in name else nn.init.kaiming_normal_)(weight)

    def rate_factor(self, name: str, weight: nn.Parameter) -> float:
        """The factor on the learning rate of one parameter."""
        if weight.ndim == 1:
            return self.bias_factor
        return self.companion_factor if "heads" in name else 1

    def optimizer(self, net: nn.Module) -> Optimizer:
        """Weight decay shrinks the weights directly, as in AdamW."""
        groups = [
            {
                "params": [weight],
                "lr": self.learning_rate * self.rate_factor(name, weight),
                "shrink": 0 if weight.ndim == 1 else self.weight_decay,
                "momentum": 0.9,
                "even": True,
            }
            for name, weight in net.named_parameters()
            if weight.requires_grad
        ]
        return Muon(groups)
