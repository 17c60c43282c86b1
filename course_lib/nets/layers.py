"""Layers that several networks share."""

from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

EPS = 1e-5
LARGE = 2**15  # numbers in one picture's features
N = TypeVar("N", bound=nn.Module)


def fused_instance_norm(
    x: Tensor, gain: Tensor | None = None, shift: Tensor | None = None
) -> Tensor:
    """Instance norm, then each picture's own `gain` and `shift` `(M, C)`, in one kernel.

    It is batch norm, with each channel of each picture counted as a channel of its own.
    """
    m, c, h, w = x.shape
    if x.is_contiguous():
        return _standardised(x.view(1, m * c, h, w), gain, shift).view_as(x)
    if x.is_cpu and c * h * w >= LARGE:  # one picture at a time, while it is in the cache
        rows = ([None] * m if p is None else p.unbind() for p in (gain, shift))
        pictures = list(map(_standardised, x.split(1), *rows))
        return torch.cat(pictures) if m > 1 else pictures[0]
    # Channels-last memory stays so, with one row for each position.
    y = _standardised(x.permute(2, 3, 0, 1).reshape(h * w, m * c), gain, shift)
    return y.view(h, w, m, c).permute(2, 0, 1, 3).contiguous().permute(0, 3, 1, 2)


def _standardised(x: Tensor, gain: Tensor | None, shift: Tensor | None) -> Tensor:
    gain, shift = (p if p is None else p.flatten() for p in (gain, shift))
    return F.batch_norm(x, None, None, gain, shift, training=True, eps=EPS)


class InstanceNorm(nn.Module):
    """Standardise each channel of each picture over its positions."""

    def __init__(self, channels: int, affine: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None
        # A mean and variance to use in place of the input's, when that is a tile of a larger one.
        self.pinned: tuple[Tensor, Tensor] | None = None

    def forward(self, x: Tensor, style: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """A `style` gives each picture its own gain and shift `(M, C)`: that is AdaIN."""
        gain, shift = style or (self.weight, self.bias)
        if self.pinned is not None:  # the tiles of one picture share its style
            gain, shift = (p if p is None else p.view(-1, x.shape[1])[0] for p in (gain, shift))
            return F.batch_norm(x, *self.pinned, gain, shift, eps=EPS)
        gain, shift = (p if p is None else p.float().expand(len(x), -1) for p in (gain, shift))
        return fused_instance_norm(x, gain, shift)


class ReflectedConv(nn.Conv2d):
    """A convolution that keeps the size by mirroring the border, so no frame of zeros shows."""

    def forward(self, x: Tensor) -> Tensor:
        # Autocast would pad in float32, which copies the tensor twice for nothing.
        with torch.autocast(x.device.type, enabled=False):
            x = F.pad(x, [self.kernel_size[0] // 2] * 4, mode="reflect")
        return super().forward(x)


class DoublingConv(nn.Conv2d):
    """Repeat each pixel 2 x 2 times, then convolve 3 x 3, for 4/9 of the work.

    The input comes with a border of one pixel, which stands for the padding.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        # Each of the four pixels between four inputs has a 2 x 2 kernel of its own.
        kernels = _folded(self.weight, doubling=True).view(-1, 2, 2, self.in_channels)
        bias = None if self.bias is None else self.bias[:, None].expand(-1, 4).flatten()
        y = F.pixel_shuffle(F.conv2d(x, kernels.permute(0, 3, 1, 2), bias), 2)
        return F.pad(y, [-1] * 4)


class HalvingConv(nn.Conv2d):
    """Convolve 3 x 3, then average each 2 x 2 block, for 4/9 of the work."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3)

    def forward(self, x: Tensor) -> Tensor:
        kernel = _folded(self.weight, doubling=False).unflatten(1, (4, 4))
        return F.conv2d(x, kernel.permute(0, 3, 1, 2), self.bias, 2, 1)


def _folded(kernel: Tensor, doubling: bool) -> Tensor:
    """The 16 taps `(C_out, 16, C_in)` that do the work of a kernel's 9 and of the resampling."""
    sums = _tap_sums(doubling, kernel.dtype, kernel.device).expand(len(kernel), -1, -1)
    return torch.bmm(sums, kernel.permute(0, 2, 3, 1).flatten(1, 2))


@cache
def _tap_sums(doubling: bool, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Along one axis, taps (a, b, c) become (a, a + b, b + c, c)."""
    with torch.inference_mode(False):  # a cached tensor must also serve later training
        taps = torch.eye(3, dtype=dtype, device=device)
        a, ab, bc, c = sums = F.pad(taps, [0, 0, 0, 1]) + F.pad(taps, [0, 0, 1, 0])
        if not doubling:
            return torch.kron(sums, sums) / 4
        phases = torch.stack([ab, c, a, bc]).view(2, 2, 3)
        return torch.kron(phases.view(2, 1, 2, 1, 3, 1), phases.view(1, 2, 1, 2, 1, 3)).view(16, 9)


def initialise(network: nn.Module) -> None:
    """Start as Pix2Pix and CycleGAN do: weights N(0, 0.02²), gains N(1, 0.02²), no bias."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | InstanceNorm):
            if layer.weight is not None:
                nn.init.normal_(layer.weight, float(isinstance(layer, InstanceNorm)), 0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def initialise_he(network: nn.Module) -> None:
    """Weights that keep a signal's size through ReLUs, and no bias."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def laid_out(network: N) -> N:
    """On a CPU, store the kernels channels-last. The features follow, and convolve faster."""
    for parameter in network.parameters():
        if parameter.ndim == 4 and parameter.is_cpu:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return network


def planes(label: Tensor, like: Tensor) -> Tensor:
    """Spread labels `(M, K)` over the positions of `like`, as constant planes `(M, K, H, W)`."""
    return label.to(like.dtype)[:, :, None, None].expand(-1, -1, *like.shape[2:])


def doubling_widths(first: int, most: int, count: int) -> list[int]:
    return [min(first * 2**level, most) for level in range(count)]


@torch.no_grad()
def start_grey(generator: nn.Module, critic: nn.Module) -> None:
    """Start the last layer of one and the first of the other alike in red, green and blue.

    Colour data breaks the tie at once. Grey data does not, which keeps tints out of a scan. It
    is no guarantee: the recorded run with a learned operator drew some.
    """
    *_, last = (layer for layer in generator.modules() if isinstance(layer, nn.Conv2d))
    first, *_ = (layer for layer in critic.modules() if isinstance(layer, nn.Conv2d))
    last.weight[1:] = last.weight[:1]
    first.weight.copy_(first.weight.sum(1, keepdim=True) / first.in_channels**0.5)
