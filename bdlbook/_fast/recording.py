"""Recording the part of a forward call that depends on its noise.

Whatever does not depend on the noise is the same in every pass, so the recording keeps only its
results, as constants. That reuses a backbone, or one branch of a model, whatever code made it.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from bdlbook._fast import kernels
from bdlbook._support.tensors import memory_of, tensors_in
from bdlbook._support.torch_private import (
    OperationWatcher,
    by_name,
    whole_operations,
    written_arguments,
)

aten = torch.ops.aten
MASKS = {aten.dropout_.default: aten.dropout.default}  # in place, and their copying forms
MASKS |= {aten.feature_dropout_.default: aten.feature_dropout.default}
MASKS |= {mask: mask for mask in MASKS.values()}
DRAWS = {aten.rand_like.default, aten.randn_like.default}  # a number for each entry, as in a mask
SWITCHES = ("train", "training", "p", "dropout_p", "dropout")  # at 0, nothing is drawn
# What these give depends on more than their inputs' values and shapes, or is no tensor.
OPAQUE = {aten.as_strided, aten.set_, aten.resize_, aten.is_contiguous}
SHAPED_BY_VALUES = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
# These are shaped by values too, but are made of other operations, and so carry no such tag.
UNTAGGED = {aten.where.default, aten.nonzero_numpy.default, aten.argwhere.default}
UNTAGGED |= {aten.repeat_interleave.self_Tensor, aten.narrow.Tensor}
UNTAGGED |= {aten.tensor_split.tensor_indices_or_sections}
ESCAPES = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.data_ptr, Tensor.__dlpack__}


class Slot(NamedTuple):
    """Stands for a tensor that differs between passes."""

    name: Hashable
    shape: torch.Size
    nbytes: int


class Step(NamedTuple):
    """One operation. Its arguments are constants and slots."""

    operation: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: list[Slot]
    results: list[Slot]
    random: bool


def reads(steps: list[Step], result: Slot | None) -> Counter[Slot | None]:
    """How many of these steps read each slot. Being the result counts as one."""
    return Counter([result, *(slot for step in steps for slot in step.inputs)])


class Recording(OperationWatcher):
    """The steps of ``call`` from its first noise on. ``result`` is ``None`` if it has none, or if
    Python may have acted on a noisy value, so that another pass might take other steps.
    """

    def __init__(self, call: Callable[[], Tensor]) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.largest = self.largest_noisy = 1  # tensors made, in bytes
        self._slots = weakref.WeakKeyDictionary[Any, dict[Any, Slot]]()  # by memory, then by view
        self._constants: set[object] = set()
        self._count, self._faithful, self._used = 0, True, list[Any]()
        try:
            with whole_operations(), self, _Escapes(self):
                output = call()
        except RuntimeError:  # whole operations have no gradients, which a forward call may take
            self._faithful = False
            with self:
                output = call()
        result, self.device = self._stand_in(output), output.device
        self.result = result if self._faithful and isinstance(result, Slot) else None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        inputs = tensors_in([args, kwargs])
        if any(memory_of(tensor) is tensor for tensor in inputs):  # sparse, or of a subclass
            self._faithful = False
        if not self._faithful:
            return self._measured(func(*args, **kwargs), inputs)
        random, given = torch.Tag.nondeterministic_seeded in func.tags, {}
        if random or written_arguments(func):
            given = by_name(func, args, kwargs)
            random = random and all((given.get(name) == 0) is not True for name in SWITCHES)
        written = tensors_in([given[name] for name in written_arguments(func)])
        self._faithful = not any(memory_of(t) in self._constants for t in written)
        if not (random or any(memory_of(tensor) in self._slots for tensor in inputs)):
            return self._measured(func(*args, **kwargs), inputs)

        if written:  # only the first argument may be, and its value beforehand is the input
            self._faithful &= len(written) == 1 and bool(args) and written[0] is args[0]
        fresh = bool(written) and self._faithful and memory_of(args[0]) not in self._slots
        self._used = []
        operands, options = self._stand_in(
            ((args[0].clone(), *args[1:]) if fresh else args, kwargs)
        )
        if func in MASKS:  # no one will look at this pass, so it needs no masks
            result = args[0] if written else args[0].clone() if random else args[0]
        else:
            result = (kernels.linear if func is aten.linear.default else func)(*args, **kwargs)
        for tensor in written:  # its other views are out of date
            self._slots[memory_of(tensor)] = {}
        outputs = list(result) if isinstance(result, list | tuple) else [result]
        varies = func in UNTAGGED or not SHAPED_BY_VALUES.isdisjoint(func.tags)
        varies &= func is not aten.index.Tensor or _has_slot(operands[1])
        unusual = func.overloadpacket in OPAQUE or given.get("generator") is not None
        unusual |= func in MASKS and given.get("p") == 1  # it draws nothing
        if (
            varies
            or unusual
            or not all(type(t) is Tensor and memory_of(t) is not t for t in outputs)
        ):
            self._faithful = False
        else:
            used = list(dict.fromkeys(self._used))
            slots = [self._new_slot(tensor) for tensor in outputs]
            self.steps.append(Step(MASKS.get(func, func), operands, options, used, slots, random))
        return self._measured(result, inputs)

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self._stand_in, value))
        if isinstance(value, dict):
            return {name: self._stand_in(item) for name, item in value.items()}
        if not isinstance(value, Tensor):
            return value
        views = self._slots.get(memory_of(value)) if memory_of(value) is not value else None
        if views is None:
            self._constants.add(memory_of(value))
            return value
        self._faithful &= _view_of(value) in views
        self._used.append(views.get(_view_of(value)))
        return self._used[-1]

    def _new_slot(self, tensor: Tensor) -> Slot:
        self._faithful &= memory_of(tensor) not in self._constants  # as type_as may return one
        self._count += 1
        slot = Slot(self._count, tensor.shape, tensor.nbytes)
        self._slots.setdefault(memory_of(tensor), {})[_view_of(tensor)] = slot
        self.largest_noisy = max(self.largest_noisy, tensor.nbytes)
        return slot

    def _measured(self, result: Any, inputs: list[Tensor]) -> Any:
        for tensor in tensors_in(result):
            large = memory_of(tensor) is not tensor and tensor.nbytes > self.largest
            if large and memory_of(tensor) not in map(memory_of, inputs):  # no view of weights
                self.largest = tensor.nbytes
        return result


class _Escapes(TorchFunctionMode):
    """Notices a noisy tensor's values leaving torch by a way that is no operation."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.recording = recording

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in ESCAPES and (memory := memory_of(args[0])) is not args[0]:
            self.recording._faithful &= memory not in self.recording._slots
        return func(*args, **(kwargs or {}))


def _view_of(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype


def _has_slot(values: list[Any]) -> bool:
    return any(isinstance(value, Slot) for value in values)
