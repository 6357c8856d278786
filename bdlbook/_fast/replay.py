"""Running a recording again: as it was, or for many passes at once.

For many passes, each slot's tensor gains a first axis, with an entry for each pass. The passes
never meet along it, so this is right even for a model whose rows affect each other.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from bdlbook._fast import kernels
from bdlbook._fast.fused import DropAndDense, DropAndPool, fused
from bdlbook._fast.masks import bit_source
from bdlbook._fast.pruning import pruned
from bdlbook._fast.recording import DRAWS, MASKS, Recording, Slot, Step, reads
from bdlbook._support.attention import attention
from bdlbook._support.torch_private import by_name, vmap_without_loops, written_arguments

aten = torch.ops.aten
# Operations that treat alike every entry along any further axes in front, or along axis 0.
ANY_LEADING = {aten.layer_norm, aten.gelu, aten.relu, aten.silu}
IN_PLACE = {aten.relu: aten.relu_, aten.gelu: aten.gelu_, aten.silu: aten.silu_}
IN_PLACE |= {packet: packet for packet in IN_PLACE.values()}
ON_IMAGES = {aten.conv2d, aten.max_pool2d, aten.avg_pool2d, aten.adaptive_avg_pool2d}
RESHAPES = {aten.view.default, aten.reshape.default, aten.flatten.using_ints, aten.unflatten.int}


def replay_once(recording: Recording) -> Tensor:
    """One pass, with the model's own operations for the noise, so that it draws the same masks."""

    def run(step: Step, values: dict[Slot, Tensor]) -> Any:
        args, kwargs = _filled((step.args, step.kwargs), values.__getitem__)
        if step.operation is aten.linear.default:
            return kernels.linear(*args, **kwargs)
        return _call(step, args, kwargs)

    return _replay(recording, recording.steps, run)


class Folded:
    """Many passes through one recording. With ``shared``, a pass has one mask for all its rows."""

    def __init__(self, recording: Recording, samples: int, shared: bool) -> None:
        self.recording, self.shared, self.source = recording, shared, bit_source()
        steps = recording.steps if shared else pruned(recording)
        self.spare = _spare(steps, recording.result)
        steps = steps if shared else fused(steps, recording.result, samples)
        self.steps = [_with_fast_layouts(step) for step in steps]
        self.largest = max(slot.nbytes for step in self.steps for slot in step.results)

    def __call__(self, passes: int) -> Tensor:
        """``[passes, ...]``."""
        return _replay(self.recording, self.steps, lambda s, v: self._run(s, v, passes))

    def _run(self, step: Step, values: dict[Slot, Tensor], passes: int) -> Any:
        operation, (args, kwargs) = step.operation, _filled(step[1:3], values.__getitem__)
        slots, packet = step.inputs, getattr(operation, "overloadpacket", None)

        def drop(x: Tensor, p_drop: float, mask: Any = aten.dropout.default) -> Tensor:
            return kernels.dropout(x, p_drop, mask, self.shared, self.source)

        if isinstance(operation, DropAndPool | DropAndDense):
            return operation(passes, self.source)
        if operation in MASKS:
            x = args[0] if slots else args[0].expand(passes, *args[0].shape)
            return drop(x, args[1], operation) if step.random else x
        if operation in DRAWS:
            x = args[0] if slots else args[0].expand(passes, *args[0].shape)
            kwargs["memory_format"] = torch.contiguous_format  # the same order in every batch
            return operation(x[:, :1] if self.shared else x, **kwargs).expand(x.shape)
        if packet is aten.scaled_dot_product_attention and step.random:
            given, axes = by_name(operation, args, kwargs), len(step.results[0].shape)
            if all(len(slot.shape) == axes for slot in slots) and not given["query"].is_cuda:
                return attention(given, lambda w, p: drop(w.expand(passes, *w.shape[-axes:]), p))
        if step.random:
            return self._one_by_one(step, values, passes)

        shape = step.results[0].shape
        if step.args and step.args[0] is slots[0] and _first_only(step) and shape:
            if packet in (aten.clone, aten.contiguous):  # no step overwrites its input
                return args[0]
            if operation in RESHAPES:
                return args[0].reshape(passes, *shape)
            if packet is aten.linear:
                return kernels.linear(*args, **kwargs)
            if operation is aten.transpose.int:
                return args[0].transpose(*(axis % len(shape) + 1 for axis in args[1:]))
            if packet in IN_PLACE and slots[0] in self.spare:
                return IN_PLACE[packet](*args, **kwargs)
            if packet in ANY_LEADING:
                return operation(*args, **kwargs)
            if packet in ON_IMAGES and len(shape) == 4:
                images = kernels.on_images(operation, args[0].flatten(0, 1), *args[1:], **kwargs)
                return images.unflatten(0, (passes, -1))
        aligned = shape and all(len(slot.shape) == len(shape) for slot in slots)
        if torch.Tag.pointwise in operation.tags and aligned and not written_arguments(operation):
            return operation(*args, **kwargs)

        def one(*tensors: Tensor) -> Any:
            args, kwargs = _filled(step[1:3], dict(zip(slots, tensors, strict=True)).get)
            return _call(step, args, kwargs, any_layout=True)

        if all(slot.shape for slot in slots):  # with an axis, a scalar would promote other types
            with suppress(RuntimeError), vmap_without_loops():
                return torch.vmap(one)(*(values[slot] for slot in slots))
        return self._one_by_one(step, values, passes)

    def _one_by_one(self, step: Step, values: dict[Slot, Tensor], passes: int) -> list[Tensor]:
        results = []
        for t in range(passes):
            args, kwargs = _filled(step[1:3], lambda slot, t=t: values[slot][t])  # type: ignore[misc]
            results.append(_listed(_call(step, args, kwargs, True)))
        columns = [torch.stack(column) for column in zip(*results, strict=True)]
        if [column.shape[1:] for column in columns] != [slot.shape for slot in step.results]:
            raise ValueError("The shape of a tensor in the model differs from pass to pass.")
        return columns


def _with_fast_layouts(step: Step) -> Step:
    """Store a step's constant images and filters channels-last, as a CPU's vector units like."""
    if step.operation not in (aten.conv2d.default, aten.dropout.default):
        return step
    args = [
        torch.empty_like(a, memory_format=torch.channels_last).copy_(a)
        if isinstance(a, Tensor) and a.ndim == 4 and a.is_cpu
        else a
        for a in step.args
    ]
    return step._replace(args=tuple(args))


def _spare(steps: list[Step], result: Slot | None) -> set[Slot]:
    """The layers' outputs that only one step reads. It may overwrite them, which saves memory."""
    readers = reads(steps, result)
    layers = [s for s in steps if s.operation in (aten.linear.default, aten.conv2d.default)]
    return {slot for step in layers for slot in step.results if readers[slot] == 1}


def _replay(recording: Recording, steps: list[Step], run: Callable[..., Any]) -> Tensor:
    last_use = {slot: i for i, step in enumerate(steps) for slot in step.inputs}
    last_use[recording.result] = len(steps)  # type: ignore[index]
    values: dict[Slot, Tensor] = {}
    for i, step in enumerate(steps):
        values.update(zip(step.results, _listed(run(step, values)), strict=True))
        values = {slot: value for slot, value in values.items() if last_use.get(slot, 0) > i}
    (result,) = values.values()
    return result


def _call(step: Step, args: Any, kwargs: Any, any_layout: bool = False) -> Any:
    """A step's operation, which overwrites nothing that another step or pass may need."""
    if written_arguments(step.operation):
        args = (args[0].clone(), *args[1:])
    viewing = any_layout and step.operation is aten.view.default
    return (aten.reshape.default if viewing else step.operation)(*args, **kwargs)


def _filled(value: Any, tensor_of: Callable[[Slot], Any]) -> Any:
    if isinstance(value, Slot):
        return tensor_of(value)
    if isinstance(value, list | tuple):
        return [_filled(item, tensor_of) for item in value]
    if isinstance(value, dict):
        return {name: _filled(item, tensor_of) for name, item in value.items()}
    return value


def _first_only(step: Step) -> bool:
    others = [*step.args[1:], *step.kwargs.values()]
    return len(step.inputs) == 1 and not any(isinstance(value, Slot) for value in others)


def _listed(result: Any) -> list[Tensor]:
    return list(result) if isinstance(result, list | tuple) else [result]
