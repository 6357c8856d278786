"""What is being trained, on what: the data as the model and the loss need them."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bdlbook._support.arrays import as_tensor
from bdlbook.layers import ConcreteLinear

Loss = Callable[[Tensor, Tensor], Tensor]
ELEMENTWISE: list[Any] = [F.mse_loss, F.l1_loss, F.smooth_l1_loss, F.huber_loss]
ELEMENTWISE += [nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.HuberLoss]
ELEMENTWISE += [F.binary_cross_entropy, F.binary_cross_entropy_with_logits]
ELEMENTWISE += [nn.BCELoss, nn.BCEWithLogitsLoss]
REGRESSION = "For a regression, pass loss=torch.nn.functional.mse_loss."


class Task:
    """A model, its data, its loss and its optimiser, checked and moved to one device."""

    def __init__(
        self,
        model: nn.Module,
        data: tuple[Any, Any],
        optimizer: Optimizer,
        loss: Loss,
        transform: Callable[[Tensor], Tensor] | None,
        device: torch.device,
    ) -> None:
        inputs, targets = self.data = as_tensor(data[0]), as_tensor(data[1])
        if inputs.ndim == 0 or len(inputs) == 0 or inputs.shape[:1] != targets.shape[:1]:
            raise ValueError(
                "inputs and targets need the same number of rows, at least 1; "
                f"got shapes {list(inputs.shape)} and {list(targets.shape)}."
            )
        _check_optimizer(optimizer, model)
        _check_outputs(optimizer, loss, targets[0].numel())
        self.model, self.optimizer, self.device = model.to(device), optimizer, device
        self.loss = loss.to(device) if isinstance(loss, nn.Module) else loss
        self.transform = transform
        optimizer.load_state_dict(optimizer.state_dict())  # moves any state to the device
        self.weights = [p for group in optimizer.param_groups for p in group["params"]]
        known = ("torch.nn.", "bdlbook.experiments.deep.")
        self.stock = all(type(m).__module__.startswith(known) for m in model.modules())

        # Whole numbers may be indices, unless only torch's own layers will read them.
        indexed = any(isinstance(m, nn.Embedding | nn.EmbeddingBag) for m in model.modules())
        measured = self.stock and not (transform or indexed or inputs.is_complex())
        self.dtype = next((p.dtype for p in self.weights if p.is_floating_point()), torch.float32)
        if measured or inputs.dtype == torch.float64:
            inputs = inputs.to(self.dtype)
        self.inputs = inputs.to(device)
        self.targets: Tensor | None = None  # their form depends on the model's outputs

    def batch(self, rows: Tensor) -> Tensor:
        """These rows of the inputs, transformed."""
        return self.transform(self.inputs[rows]) if self.transform else self.inputs[rows]

    def cost(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """The loss of the model's outputs for these rows."""
        if first := self.targets is None:
            self.targets = _targets_for(self.loss, outputs, self.data[1]).to(self.device)
        targets = self.targets[rows]
        if outputs.numel() == targets.numel() == len(rows):
            targets = targets.view_as(outputs)  # or [N, 1] against [N] would broadcast to [N, N]
        if first:
            _check_penalty(self.model, lambda: self.loss(outputs.detach().contiguous(), targets))
        return self.loss(outputs.contiguous(), targets)


def _check_optimizer(optimizer: Optimizer, model: nn.Module) -> None:
    groups = optimizer.param_groups
    if {p for group in groups for p in group["params"]}.isdisjoint(model.parameters()):
        raise ValueError("The optimizer holds none of this model's parameters.")
    adamw = isinstance(optimizer, torch.optim.AdamW)
    if any(g.get("prior") and (adamw or g.get("decoupled_weight_decay")) for g in groups):
        raise ValueError(
            "The decay of parameter_groups is an L2 penalty, and the decoupled decay of AdamW is "
            "not. Give the groups to torch.optim.Adam or SGD."
        )


def _check_penalty(model: nn.Module, loss_of_fixed_outputs: Callable[[], Tensor]) -> None:
    if any(isinstance(m, ConcreteLinear) and m.weight.requires_grad for m in model.modules()):
        with torch.enable_grad():
            if not loss_of_fixed_outputs().requires_grad:
                raise ValueError(
                    "Without its penalty, Concrete dropout's rate falls to zero. Pass a loss such "
                    "as lambda f, y: F.cross_entropy(f, y) + bdl.concrete_penalty(model, n)."
                )


def _check_outputs(optimizer: Optimizer, loss: Loss, outputs: int) -> None:
    read = {group["prior"]["outputs"] for group in optimizer.param_groups if "prior" in group}
    if (loss is F.mse_loss or isinstance(loss, nn.MSELoss)) and read - {None, outputs}:
        raise ValueError(
            f"An example has {outputs} targets, which is not the width of the model's last layer. "
            f"Pass outputs={outputs} to parameter_groups."
        )


def _targets_for(loss: Loss, outputs: Tensor, targets: Tensor) -> Tensor:
    """All the targets, in the type and shape that the loss needs beside these outputs."""
    kind = type(loss) if isinstance(loss, nn.Module) else getattr(loss, "func", loss)
    alike = targets.shape[1:] == outputs.shape[1:]
    if kind in (F.cross_entropy, nn.CrossEntropyLoss):
        if outputs.ndim < 2 or outputs.shape[1] == 1:
            raise ValueError(f"With one output, cross-entropy is always 0. {REGRESSION}")
        if alike:
            return _probabilities(targets).to(outputs.dtype)
        options = getattr(loss, "keywords", None) or vars(loss)
        return _labels(targets, outputs, options.get("ignore_index", -100))
    if kind in ELEMENTWISE:
        if not alike and (targets[0].numel(), outputs.shape[1:].numel()) != (1, 1):
            raise ValueError(
                f"An output has shape {list(outputs.shape[1:])} and a target "
                f"{list(targets.shape[1:])}. This loss needs them to be the same."
            )
        return targets.to(outputs.dtype)
    wide = targets.dtype == torch.float64 and outputs.is_floating_point()
    return targets.to(outputs.dtype) if wide else targets


def _probabilities(targets: Tensor) -> Tensor:
    targets = targets if targets.is_floating_point() else targets.float()
    if (~(targets >= 0)).any() or ((targets.sum(1) - 1).abs() > 0.02).any():
        raise ValueError(
            "Cross-entropy needs class labels, or probabilities that sum to 1 over the classes. "
            f"{REGRESSION} For several labels an example, pass binary_cross_entropy_with_logits."
        )
    return targets


def _labels(targets: Tensor, outputs: Tensor, ignored: int) -> Tensor:
    labels, classes = targets.long(), outputs.shape[1]
    outside = ((labels < 0) | (labels >= classes)) & (labels != ignored)
    if (outside | (targets != labels)).any():
        raise ValueError(
            f"The model gives {classes} classes on axis 1, so cross-entropy needs labels that are "
            f"whole numbers from 0 to {classes - 1}. {REGRESSION}"
        )
    return labels.squeeze(1) if labels.ndim == outputs.ndim else labels
