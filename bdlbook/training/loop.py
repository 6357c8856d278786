"""One training function, for every device and scale."""

from __future__ import annotations

import copy
import json
import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.optim import Optimizer

from bdlbook._support import arguments
from bdlbook._support.devices import pick_device
from bdlbook._support.progress import progress_bar
from bdlbook._support.seeds import CPU, derive, reseed, seeded
from bdlbook.training import checkpoints, probe
from bdlbook.training.settings import to_json
from bdlbook.training.speed import Stepper
from bdlbook.training.task import Task

SAVE_EVERY = 30.0  # seconds between checkpoints
LOOK_EVERY = 100  # steps between looks at the loss, each of which makes the host wait for a GPU
# train leaves a model in eval mode, which hides from the next call what its caller had frozen.
_frozen: WeakKeyDictionary[nn.Module, list[str]] = WeakKeyDictionary()


class Trained(NamedTuple):
    """What :func:`bdlbook.train` returns. The model itself is trained in place."""

    history: list[tuple[int, Any]]
    """Each step in ``evaluate_at``, with what ``evaluate`` returned there."""
    seconds: float
    """Time spent, evaluation and the work before a resumption included."""


def train(
    model: nn.Module,
    inputs: Tensor | ArrayLike,
    targets: Tensor | ArrayLike,
    optimizer: Optimizer,
    *,
    steps: int,
    batch_size: int = 64,
    loss: Callable[[Tensor, Tensor], Tensor] = F.cross_entropy,
    schedule: Callable[[int], float] | None = None,
    transform: Callable[[Tensor], Tensor] | None = None,
    seed: int | None = None,
    device: str | torch.device | None = None,
    mixed_precision: bool | None = None,
    evaluate: Callable[[nn.Module], Any] | None = None,
    evaluate_at: Collection[int] = (),
    checkpoint: str | Path | None = None,
    data_name: str | None = None,
    label: str = "training",
) -> Trained:
    """Train ``model`` in place on shuffled minibatches, and leave it on the device in eval mode.

    Args:
        model: Any module that maps a batch of inputs to one tensor. It is put in training mode,
            but a BatchNorm that is in eval mode while the model is in training mode stays frozen.
        inputs: ``[N, ...]``, as a tensor, array or DataFrame. All of it is moved to the device
            once, and float64 takes the type of the model's weights.
        targets: ``[N, ...]``, likewise.
        optimizer: A torch optimiser over the model's parameters.
        steps: Number of updates.
        batch_size: Examples in an update. Each epoch leaves out the remainder.
        loss: The mean loss of a batch, given outputs and targets.
        schedule: The factor on the learning rates, given the number of updates made so far.
        transform: Applied to each batch of inputs, on the device, as for data augmentation. It may
            draw from torch's generator.
        seed: Fixes the batches and the masks. By default it is drawn from torch's generator, so
            each call has new ones. A resumed run keeps the seed that it began with.
        device: By default CUDA, else MPS, else the CPU.
        mixed_precision: Use 16-bit products if the device has hardware for them, as most CUDA
            GPUs and CPUs with AVX-512 BF16 do. By default only for convolutions on a GPU.
        evaluate: Called with the model in eval mode, without gradients. It returns numbers, text,
            or lists and dicts of them.
        evaluate_at: The steps after which to call ``evaluate``. By default the last.
        checkpoint: A file to save to every 30 seconds and at the end. If it exists, training
            resumes from it, and on a CPU ends exactly as an unbroken run would. Or an existing
            folder, which gets a file for each run and each choice of initial weights. To tell
            whether a file is this run's, the transform, model, loss and optimiser are tried on a
            few batches at the initial weights, and ``evaluate`` is repeated at its last step. An
            edit that makes no difference there, such as a floor under the loss, is not seen.
        data_name: A name by which a checkpoint knows the data, in place of their exact bits. It
            is for data that each machine prepares with other rounding errors. It also vouches for
            the model's buffers and frozen weights, and for ``evaluate``.
        label: The name on the progress bar.

    Raises:
        ValueError: For bad arguments, or a checkpoint that is damaged or is another run's.
        OSError: If the checkpoint cannot be written.
        FloatingPointError: If the loss or a weight stops being finite.
    """
    steps = arguments.whole("steps", steps)
    given_seed = None if seed is None else arguments.whole("seed", seed, 0)
    stops = sorted({int(step) for step in evaluate_at}) or [steps]
    if not 1 <= stops[0] <= stops[-1] <= steps:
        raise ValueError(f"evaluate_at must hold steps from 1 to {steps}, not {stops}.")
    stops, factor = stops if evaluate else [], schedule or (lambda step: 1.0)
    device = pick_device(device)
    task = Task(model, (inputs, targets), optimizer, loss, transform, device)
    batch_size = min(arguments.whole("batch_size", batch_size), len(task.inputs))
    stepper, resume_training = Stepper(task, mixed_precision), _training_mode(model)
    rates = [group["lr"] for group in optimizer.param_groups]

    def set_rates(scale: float) -> None:
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * scale

    def evaluation(step: int) -> Any:
        with torch.no_grad(), seeded(derive(step), device):
            return json.loads(to_json(evaluate and evaluate(model.eval())))

    drawn = int(torch.randint(2**62, (), device=CPU)) if given_seed is None else given_seed
    state: dict[str, Any] = {"seed": drawn, "step": 0, "seconds": 0.0, "history": []}
    with ExitStack() as stack:
        stack.callback(model.eval)
        stack.callback(set_rates, 1.0)
        stack.enter_context(torch.enable_grad())
        resume_training()
        path = None
        if checkpoint is not None:
            run = checkpoints.Run(
                task, steps, batch_size, given_seed, factor, evaluation, stops, data_name
            )
            path, found = run.open(Path(checkpoint).expanduser())
            state |= found
            for name, part in (probe.parts(task) | {"scaler": stepper.scaler}).items():
                if saved := state.pop(name, None):
                    part.load_state_dict(saved)
        history = state["history"] = [(step, value) for step, value in state["history"]]
        done, saved_at = state["step"], time.monotonic()
        began = saved_at - state["seconds"]

        stack.enter_context(seeded(derive(state["seed"], done + 1), device))
        # Seeding a GPU makes cuDNN rebuild a recurrent layer's dropout, which takes a long time.
        reseeded = CPU if any(isinstance(m, nn.RNNBase) for m in model.modules()) else device
        stack.callback(stepper.lay_out, False)
        stepper.lay_out(True)
        bar = stack.enter_context(progress_bar(steps, label, "step", done))
        batches = _batches(len(task.inputs), batch_size, state["seed"], done, device)
        for (step, step_seed), rows in zip(
            _seeds(state["seed"], done, steps), batches, strict=False
        ):
            reseed(step_seed, reseeded)
            set_rates(factor(step - 1))
            value = stepper.step(rows)
            bar.update()

            due = step == steps or (path and time.monotonic() - saved_at > SAVE_EVERY)
            if due or step in stops or step % LOOK_EVERY == 0:
                bar.set_postfix(
                    loss=_finite(value, task.weights if due else [], step), refresh=False
                )
            if step in stops:
                stepper.lay_out(False)
                if path:
                    state["evaluated"] = copy.deepcopy(model.state_dict())
                history.append((step, evaluation(step)))
                resume_training()
                stepper.lay_out(True)
            if due and path:
                saved_at, scaler = time.monotonic(), stepper.scaler.state_dict()
                state |= {"step": step, "seconds": saved_at - began, "scaler": scaler}
                checkpoints.save(path, state, task)
    return Trained(history, time.monotonic() - began)


def _training_mode(model: nn.Module) -> Callable[[], None]:
    """A function that puts the model in training mode, but for the statistics that are frozen."""
    if model.training:
        norms = [(name, m) for name, m in model.named_modules() if hasattr(m, "running_mean")]
        _frozen[model] = [name for name, norm in norms if not norm.training]

    def enter() -> None:
        model.train()
        for name, module in model.named_modules():
            if name in _frozen.get(model, []):
                module.eval()

    return enter


def _seeds(seed: int, done: int, steps: int) -> Iterator[tuple[int, int]]:
    """Each step after the first ``done``, with its seed. They are quicker to make many at once."""
    for first in range(done + 1, steps + 1, 100):
        yield from [(step, derive(seed, step)) for step in range(first, steps + 1)[:100]]


def _batches(n: int, size: int, seed: int, done: int, device: torch.device) -> Iterator[Tensor]:
    """The row numbers of each step after the first ``done``, without end."""
    epoch, skip = divmod(done, n // size)
    while True:
        order = np.random.default_rng(derive(seed, epoch, 0)).permutation(n)[: n - n % size]
        yield from torch.from_numpy(order).to(device).view(-1, size)[skip:]
        epoch, skip = epoch + 1, 0


def _finite(loss: Tensor, weights: list[Tensor], step: int) -> float:
    advice = "Lower the learning rate, or look for NaN in the data."
    if not math.isfinite(value := loss.item()):
        raise FloatingPointError(f"The loss is {value} at step {step}. {advice}")
    if any((~weight.isfinite()).any() for weight in weights if weight.requires_grad):
        raise FloatingPointError(
            f"The loss is finite at step {step}, but some weights are not. A square root or a "
            f"logarithm at 0 has no finite gradient. {advice}"
        )
    return value
