"""Tensors, arrays, tuples, dicts and DataLoaders, as batches of a model's arguments."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import data

from bdlbook._support.arrays import as_tensor

Inputs = Tensor | np.ndarray | tuple[Any, ...] | Mapping[str, Any] | data.DataLoader[Any]
SHUFFLERS = (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)


class Batch:
    """The arguments of one forward call. ``rows`` is ``None`` if their lengths differ."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs, self.arrays = args, kwargs, list[Any]()
        _visit((args, kwargs), self.arrays.append)
        lengths = {len(array) for array in self.arrays}
        self.rows = lengths.pop() if len(lengths) == 1 else None
        self.shapes = [list(array.shape[1:]) for array in self.arrays]

    def __repr__(self) -> str:
        return ", ".join(f"shape {list(a.shape)} and dtype {a.dtype}" for a in self.arrays)

    def __getitem__(self, rows: slice | list[int]) -> "Batch":
        return Batch(*_visit((self.args, self.kwargs), lambda array: array[rows], self.rows))

    def split(self, size: int) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, self.rows or 0, size))

    def to(self, device: torch.device, dtype: torch.dtype) -> "Batch":
        """Tensors on ``device``. NumPy's floats, float64 by habit, also take the model's type."""
        # A caller who has put some inputs there may want others, such as lengths, on the CPU.
        placed = any(isinstance(a, Tensor) and a.device == device for a in self.arrays)

        if all(isinstance(array, Tensor) for array in self.arrays) and placed:
            return self

        def move(array: Any) -> Tensor:
            if isinstance(array, Tensor):
                return array if placed else array.to(device)
            tensor = as_tensor(array)
            return (tensor.to(dtype) if tensor.is_floating_point() else tensor).to(device)

        return Batch(*_visit((self.args, self.kwargs), move))

    def feed(self, model: nn.Module) -> Any:
        """Call the model on a copy, which it is free to overwrite."""
        args, kwargs = _visit((self.args, self.kwargs), torch.clone)
        return model(*args, **kwargs)


def _visit(value: Any, change: Callable[[Any], Any], rows: int | None = None) -> Any:
    """Apply ``change`` to each array, however nested, and to each list of ``rows`` plain values."""
    if isinstance(value, Tensor | np.ndarray):
        return change(value) if value.ndim else value
    if hasattr(value, "to_numpy"):
        return change(value.to_numpy())
    if isinstance(value, Mapping):
        return {key: _visit(item, change, rows) for key, item in value.items()}
    if isinstance(value, list) and all(isinstance(item, int | float | str) for item in value):
        return change(np.array(value, dtype=object)).tolist() if len(value) == rows else value
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(_visit(item, change, rows) for item in value)
    return value


def place_of(model: nn.Module, batch: Batch) -> tuple[torch.device, torch.dtype]:
    """The model's device and floating-point type or, if it has no tensors, the inputs'."""
    given = [array for array in batch.arrays if isinstance(array, Tensor)]
    tensors = itertools.chain(model.parameters(), model.buffers(), given, [torch.zeros(())])
    first = next(tensors)
    floats = (t for t in itertools.chain([first], tensors) if t.is_floating_point())
    return first.device, next(floats).dtype


def read_batches(inputs: Inputs, model: nn.Module) -> Iterator[Batch]:
    """Yield each batch of a DataLoader, or anything else as one batch."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
    if not isinstance(inputs, data.DataLoader):
        yield _as_batch(inputs)
        return
    _require_order(inputs)
    item = None
    for item in inputs:
        yield _as_batch(_without_labels(item, model) if isinstance(item, list | tuple) else item)
    if item is None:
        raise ValueError("inputs is empty: the DataLoader gave no batches.")


def _require_order(loader: data.DataLoader[Any]) -> None:
    if isinstance(loader.dataset, data.IterableDataset):
        return
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    inner: Any = getattr(sampler, "sampler", sampler)
    order = [i for item in sampler for i in np.ravel(item).tolist()]
    shuffled = isinstance(inner, SHUFFLERS) or any(a > b for a, b in itertools.pairwise(order))
    if shuffled or (getattr(sampler, "drop_last", False) and len(order) < len(inner)):
        raise ValueError(
            "This DataLoader shuffles or drops examples, so the results would not line up with its "
            "data set. Use DataLoader(loader.dataset, batch_size=...), which keeps the order."
        )


def _without_labels(item: Any, model: nn.Module) -> object:
    """The model's arguments in a DataLoader's ``(inputs..., labels)``."""
    least, most = _positional_arguments(model)
    if isinstance(item[0], Mapping):
        return item[0]
    if isinstance(item[0], list | tuple) and least <= len(item[0]) <= most:
        return tuple(item[0])
    if len(item) > least and most > least:
        raise ValueError(
            f"Each batch has {len(item)} items, and the model requires {least} but accepts more, "
            "so the rest could be inputs or labels. Have the data set yield ((x, mask), y), "
            "((x,), y) or a dict of the model's arguments."
        )
    return tuple(item[:least])


def _positional_arguments(model: nn.Module) -> tuple[int, float]:
    """The fewest and the most that ``forward`` takes."""
    if isinstance(model, torch.jit.ScriptModule):
        arguments = model.forward.schema.arguments[1:]  # type: ignore[attr-defined]
        return sum(not a.has_default_value() for a in arguments), len(arguments)
    parameters = inspect.signature(model.forward).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    endless = any(p.kind == p.VAR_POSITIONAL for p in parameters)
    if endless and len(inner := list(model.children())) == 1:  # a wrapper, as torch.compile makes
        return _positional_arguments(inner[0])
    return max(1, sum(p.default is p.empty for p in named)), math.inf if endless else len(named)


def _as_batch(item: Any) -> Batch:
    if isinstance(item, Mapping):
        batch = Batch((), dict(item))
    elif isinstance(item, tuple | Tensor | np.ndarray) or hasattr(item, "to_numpy"):
        batch = Batch(tuple(item) if isinstance(item, tuple) else (item,), {})
    else:
        raise TypeError(
            "inputs must be a tensor, an array, a DataFrame, a tuple or dict of them, or a "
            f"DataLoader; got {type(item).__name__}. For other kinds, use dropout_on."
        )
    if not any(map(len, batch.arrays)):
        raise ValueError("inputs is empty: it needs at least one example, along axis 0.")
    return batch
