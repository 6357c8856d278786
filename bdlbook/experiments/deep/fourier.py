"""A convolution by way of the Fourier transform, which suits NIN's wide layers on a CPU.

The 5 x 5 convolution of the second block is half of the network's arithmetic, and three quarters of
what MC dropout repeats. Between waves, a convolution is one product for each frequency, and needs a
seventh of the multiplications. The transforms are small matrices, so they work in 16 bits too.

A product of complex numbers takes three real ones. With ``r`` a cube root of 1,
``z w = 4/3 * sum(Re(z r^k) Re(w r^k) r^k for k in range(3))``. So each frequency is measured by
three cosines, a third of a turn apart.
"""

import math

import torch
from torch import Tensor, nn

from bdlbook import _fast

BATCH = 100  # images in a call of the MC test. Fewer would not repay reading the filters' waves.


class FourierConv2d(nn.Module):
    """What a size-preserving ``nn.Conv2d`` does to images of one size, with the same parameters."""

    def __init__(self, layer: nn.Conv2d, side: int) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        reach = layer.kernel_size[0] // 2
        period = side + reach  # long enough that only zeros wrap around
        pixels, taps = torch.arange(side), torch.arange(reach, -reach - 1, -1)
        down, across = _waves(pixels, period, turn=1)
        # A real image's negative frequencies mirror the positive ones, which therefore count twice.
        counts = torch.tensor([1 if 2 * f % period == 0 else 2 for f in range(len(down))])
        matrices = {
            "down": down.flatten(0, 1),
            "across": across.flatten(1),
            "filters": torch.einsum("fch,gcw->fghw", *_waves(taps, period, turn=1)).flatten(0, 1),
            "back_across": _waves(pixels, period, turn=-1)[1].flatten(1).T * 4 / 3,
            "back_down": (down * counts[:, None, None]).flatten(0, 1).T / period**2,
        }
        for name, matrix in matrices.items():
            self.register_buffer(name, matrix.to(layer.weight).contiguous(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        """``[N, channels, side, side]`` in and out, stored channels-last."""
        n, channels, side, _ = x.shape
        if x.requires_grad:  # or the layers before would get their gradients in a slow layout
            x.register_hook(lambda grad: grad.contiguous(memory_format=torch.channels_last))
        rows = self.get_buffer("down") @ x.permute(2, 3, 0, 1).reshape(side, -1)
        waves = self.get_buffer("across") @ rows.view(-1, 2 * side, n * channels)
        taps = self.weight.permute(2, 3, 1, 0).reshape(-1, self.weight[..., 0, 0].numel())
        filters = self.get_buffer("filters").flatten(1) @ taps
        products = waves.view(-1, n, channels) @ filters.view(len(filters), channels, -1)
        rows = self.get_buffer("back_across") @ products.view(*waves.shape[:2], -1)
        out = self.get_buffer("back_down") @ rows.view(2 * len(rows), -1)
        out = out.view(side, side, n, -1).permute(2, 0, 1, 3).contiguous()
        return (out if self.bias is None else out + self.bias.to(out.dtype)).permute(0, 3, 1, 2)


def quickened(net: nn.Sequential, device: torch.device) -> nn.Sequential:
    """A :func:`bdlbook.nin` for 32 x 32 images, changed in place to what is quickest there."""
    if device.type == "cpu" and _fast.enabled():
        for name, side in {"conv2": 16, "conv3": 8}.items():
            setattr(net, name, FourierConv2d(getattr(net, name), side))
    return net.to(device)


def _waves(places: Tensor, period: int, turn: int) -> tuple[Tensor, Tensor]:
    """The two factors of cos(a + b) = cos a cos b - sin a sin b, each ``[waves, 2, places]``.

    Here ``a`` runs down the image, and ``b`` runs across it from each of three phases.
    """
    angles = torch.arange(period).double()[:, None] * places * 2 * math.pi / period
    a = angles[: period // 2 + 1]
    b = torch.cat([angles - turn * k * 2 * math.pi / 3 for k in range(3)])
    return torch.stack([a.cos(), a.sin()], 1), torch.stack([b.cos(), -b.sin()], 1)
