"""Knowing from its code that a model only joins layers together, so that it needs no trials.

Compiled Python lists every name that a function looks up. If each is a layer, a tensor, a number or
an operation of torch's other than dropout, the function can neither read a flag nor hide a dropout.
Any doubt leaves the model to ``trials.py``.
"""

from collections.abc import Iterable
from inspect import iscode, isfunction, ismethod, isroutine
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bdlbook._support.dropout_calls import FUNCTIONS
from bdlbook._support.tensors import PLAIN
from bdlbook._support.torch_private import has_hooks

DATA = {*PLAIN, Tensor, nn.Parameter}
DROPOUTS = {function.__name__ for function in FUNCTIONS}
OPERATIONS = {name for home in (torch, F) for name, value in vars(home).items() if isroutine(value)}
OPERATIONS |= {*dir(Tensor), "len", "range"}
INHERITED = ("__call__", "__getattr__", "__getattribute__", "__setattr__", "train")


def only_glue(root: nn.Module, modules: Iterable[nn.Module], arguments: Iterable[Any]) -> bool:
    """Whether these modules of ``root``, which is given these arguments, only join its layers."""
    everyone = list(root.modules())
    return all(type(a) in DATA for a in arguments) and all(_is_glue(m, everyone) for m in modules)


def _is_glue(module: nn.Module, everyone: list[nn.Module]) -> bool:
    kind, method = type(module), getattr(module.forward, "__wrapped__", None)  # see intercept
    if not (ismethod(method) and method.__self__ is module) or has_hooks(module):
        return False
    if not isfunction(forward := method.__func__) or forward.__closure__:
        return False
    defaults = [*(forward.__defaults__ or ()), *(forward.__kwdefaults__ or {}).values()]
    names = set(forward.__code__.co_names)
    outer = {name: forward.__globals__[name] for name in names & forward.__globals__.keys()}
    return (
        all(getattr(kind, name) is getattr(nn.Module, name) for name in INHERITED)
        and all(type(value) in DATA for value in defaults)
        and not any(map(iscode, forward.__code__.co_consts))
        and all(value is torch or value is F for value in outer.values())
        and not (outer and names & DROPOUTS)
        and all(_is_harmless(name, everyone) for name in names - outer.keys())
    )


def _is_harmless(name: str, everyone: list[nn.Module]) -> bool:
    """The name may be looked up on any of the modules, so it must be harmless on them all."""
    if name == "training" or any(hasattr(type(module), name) for module in everyone):
        return False
    values = [getattr(module, name) for module in everyone if hasattr(module, name)]
    known = all(type(v) in DATA or any(v is module for module in everyone) for v in values)
    return known and (bool(values) or name in OPERATIONS)
