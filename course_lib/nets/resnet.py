"""The generator of CycleGAN."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.layers import DoublingConv, InstanceNorm, ReflectedConv, initialise
from course_lib.nets.tiling import PictureNetwork


class ResidualBlock(nn.Module):
    """Add a learned correction to the features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.correction = nn.Sequential(
            *_activated(ReflectedConv(width, width, 3)),
            ReflectedConv(width, width, 3),
            InstanceNorm(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.correction(x)


class ResNetGenerator(PictureNetwork):
    """Halve the picture twice, pass it through residual blocks, and double it twice.

    Three options depart from the paper. `smooth` resamples without transposed convolutions, which
    draw a checkerboard, and without zero padding, which marks the border. `shortcut` adds the
    input, blurred over that many pixels, before the last tanh: the colours that instance norm
    removes then need not be learned again, and the network spends itself on detail. With a
    shortcut it can do without `norm`, and so without the spikes that it draws to game the norm.
    """

    def __init__(
        self,
        channels: int = 3,
        width: int = 64,
        blocks: int = 9,
        smooth: bool = False,
        shortcut: int = 0,
        norm: bool = True,
    ) -> None:
        super().__init__(multiple=math.lcm(4, shortcut or 1), reach=16 + 8 * blocks)
        self.shortcut = shortcut
        self.body = nn.Sequential(
            *_activated(ReflectedConv(channels, width, 7)),
            *_halved(width, 2 * width, smooth),
            *_halved(2 * width, 4 * width, smooth),
            *(ResidualBlock(4 * width) for _ in range(blocks)),
            *_doubled(4 * width, 2 * width, smooth),
            *_doubled(2 * width, width, smooth),
            ReflectedConv(width, channels, 7),
        )
        if shortcut:
            self.colours = nn.Conv2d(channels, channels, 1)
        initialise(self)
        if shortcut:
            nn.init.dirac_(self.colours.weight)  # the identity
        if not norm:
            _remove_norms(self.body)

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        if self.shortcut:
            coarse = F.interpolate(F.avg_pool2d(x, self.shortcut), x.shape[2:], mode="bilinear")
            y = y + self.colours(torch.atanh(0.95 * coarse))  # finite at black and white
        return torch.tanh(y)


def _activated(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [conv, InstanceNorm(conv.out_channels), nn.ReLU()]


def _halved(inputs: int, outputs: int, smooth: bool) -> list[nn.Module]:
    if smooth:
        return _activated(ReflectedConv(inputs, outputs, 3, 2))
    return _activated(nn.Conv2d(inputs, outputs, 3, 2, 1))


def _doubled(inputs: int, outputs: int, smooth: bool) -> list[nn.Module]:
    if smooth:
        return [nn.ReplicationPad2d(1), *_activated(DoublingConv(inputs, outputs))]
    return _activated(nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, output_padding=1))


def _remove_norms(body: nn.Sequential) -> None:
    """Without its norm a layer needs weights that keep the signal's size."""
    for layers in [module for module in body.modules() if isinstance(module, nn.Sequential)]:
        for index, (conv, norm) in enumerate(pairwise(list(layers)), start=1):
            if isinstance(norm, InstanceNorm):
                layers[index] = nn.Identity()
                nn.init.kaiming_normal_(conv.get_parameter("weight"), nonlinearity="linear")
