"""Doubling and halving the resolution through the StyleGANs' low-pass filter, [1, 3, 3, 1].

The first StyleGAN writes it as a [1, 2, 1] blur beside a 2 x 2 box (nearest neighbours on the way
up, an average on the way down). Away from the border that is the same filter.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def blur(x: Tensor, padding: int) -> Tensor:
    """Filter each channel. A side of n becomes n + 2 * padding - 3."""
    return _Blur.apply(x, padding)


def upsampling_conv2d(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Double the size and apply a 3 x 3 kernel, at a quarter of the cost of doing so in turn."""
    # Three of every four samples on the finer grid are zeros, hence the 4.
    return blur(transposed_conv2d(x, 4 * weight.transpose(0, 1), bias, 2), padding=1)


def transposed_conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int = 0
) -> Tensor:
    """Given its bias, torch's own makes a CPU take a far slower kernel. So add that afterwards."""
    y = F.conv_transpose2d(x, weight, None, stride, padding)
    return y if bias is None else y + bias.to(y.dtype)[:, None, None]


def downsampling_conv2d(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Blur, then apply a 1 x 1 or 3 x 3 kernel at every second position."""
    return F.conv2d(blur(x, padding=1 + weight.shape[2] // 2), weight, bias, stride=2)


def upsample(picture: Tensor) -> Tensor:
    """Double the size of a few channels. Away from the border it is bilinear interpolation."""
    unmixed = torch.eye(picture.shape[1], dtype=picture.dtype, device=picture.device)
    kernel = 4 * unmixed[:, :, None, None] * _filter(1, picture.dtype, picture.device)
    with torch.autocast(picture.device.type, enabled=False):
        return F.conv_transpose2d(picture, kernel, stride=2, padding=1)


class _Blur(torch.autograd.Function):
    """The gradient of a blur is a blur, at every order.

    Torch's own second derivative of a grouped convolution loops over the channels, and the R1 and
    path-length terms would spend most of their time there.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, padding: int) -> Tensor:
        ctx.padding, channels = padding, x.shape[1]
        return F.conv2d(x, _filter(channels, x.dtype, x.device), padding=padding, groups=channels)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return blur(gradient, 3 - ctx.padding), None


@cache
def _filter(channels: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    with torch.inference_mode(False):  # a cached tensor must also serve later training
        ramp = torch.arange(1, 8, 2, dtype=dtype, device=device)
        taps = torch.minimum(ramp, ramp.flip(0)) / 8  # made on the device, so nothing waits
        return taps.outer(taps).repeat(channels, 1, 1, 1)
