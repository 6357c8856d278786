"""Quicker ways to do single operations, in the precision that they were given."""

import functools
import time
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from bdlbook._fast.masks import mask_like
from bdlbook._support.torch_private import by_name

aten = torch.ops.aten
LARGE_PRODUCT = 1 << 24  # multiplications, below which oneDNN's set-up costs more than it gains
LARGE_WEIGHT = 1 << 19  # entries, from which it gains even on a few rows


def dropout(x: Tensor, p_drop: float, mask: Any, shared: bool, source: Any) -> Tensor:
    """The dropout operation ``mask``, on ``[passes, n, ...]``."""
    if shared:
        return x * mask(x.new_ones(len(x), *x.shape[2:]), p_drop, True)[:, None]
    if mask is aten.dropout.default:
        return mask_like(x, p_drop, source).mul_(x) if x.is_cpu else F.dropout(x, p_drop)
    return mask(x.flatten(0, 1), p_drop, True).unflatten(0, (len(x), -1))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``, by the quicker of the CPU's two libraries."""
    large = x.numel() * len(weight) > LARGE_PRODUCT
    few_rows = weight.numel() >= LARGE_WEIGHT and 0 < 8 * x.numel() <= weight.numel()
    suits = weight.ndim == 2 and x.is_cpu and x.dtype == weight.dtype == torch.float32
    if not (suits and (large or few_rows) and onednn_is_faster()):
        return F.linear(x.contiguous(), weight, bias)
    if not few_rows:
        return onednn_linear(x, weight, bias)
    # oneDNN repacks its second factor at every call, so that should be the small one.
    result = onednn_linear(weight, x.reshape(-1, x.shape[-1])).T.contiguous()
    return (result if bias is None else result.add_(bias)).view(*x.shape[:-1], -1)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A dense layer is a 1 x 1 convolution, which reaches oneDNN without copying the rows."""
    image = x.reshape(1, -1, 1, x.shape[-1]).contiguous().permute(0, 3, 1, 2)
    kernel = weight.contiguous()[:, :, None, None]
    result = torch.mkldnn_convolution(image, kernel, bias, (0, 0), (1, 1), (1, 1), 1)
    return result.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


@functools.cache
def onednn_is_faster() -> bool:
    """Race them once. On some processors they tie, and on others oneDNN is three times as fast."""
    if not torch.backends.mkldnn.is_available():
        return False
    x, best = torch.ones(512, 512, dtype=torch.float32, device="cpu"), dict[Any, float]()
    for product in [F.linear, onednn_linear] * 4:
        start = time.thread_time()
        product(x, x)
        best[product] = min(best.get(product, 1e9), time.thread_time() - start)
    return 1.4 * best[onednn_linear] < best[F.linear]  # a margin, so that a tie always goes one way


def on_images(operation: Any, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """A convolution or a pooling."""
    if x.is_cpu and is_2x2_max(operation, (x, *args), kwargs):  # no need to know which value won
        x = torch.maximum(x[:, :, :-1:2], x[:, :, 1::2])
        return torch.maximum(x[..., :-1:2], x[..., 1::2])
    return operation(x, *args, **kwargs)


def is_2x2_max(operation: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether the call is max-pooling over whole 2 x 2 windows that do not overlap."""
    if operation is not aten.max_pool2d.default:
        return False
    given = by_name(operation, args, kwargs)
    names = ("kernel_size", "stride", "padding", "dilation")
    size, stride, padding, dilation = (set(np.ravel(given[name]).tolist()) for name in names)
    return size == {2} >= stride and (padding, dilation) == ({0}, {1}) and not given["ceil_mode"]
