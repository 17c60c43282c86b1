"""The networks of StarGAN. CollaGAN borrows the critic."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from course_lib.nets.layers import (
    DoublingConv,
    InstanceNorm,
    doubling_widths,
    initialise_he,
    planes,
)
from course_lib.nets.tiling import PictureNetwork


class LabelGenerator(PictureNetwork):
    """CycleGAN's layout, with the target's label stacked on the picture as constant planes.

    A constant plane adds a constant to each channel, which instance `norm` takes away again: in
    the paper's network the label acts only through the zeros that pad the border. Without the
    norm it acts everywhere. `smooth` upsamples with no checkerboard. With a `shortcut` the network
    also says, at each pixel, how far to go from the input towards what it has drawn.
    """

    def __init__(
        self,
        channels: int = 3,
        labels: int = 5,
        width: int = 64,
        max_width: int = 256,
        blocks: int = 6,
        norm: bool = True,
        smooth: bool = False,
        shortcut: bool = False,
    ) -> None:
        super().__init__(multiple=4, reach=20 + 8 * blocks)
        self.shortcut, outer = shortcut, 3 if smooth else 7
        widths = doubling_widths(width, max_width, 3)

        def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
            conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=not norm)
            return [conv, *normalised(outputs)]

        def normalised(outputs: int) -> list[nn.Module]:
            return [InstanceNorm(outputs, affine=True)] * norm + [nn.ReLU(inplace=not norm)]

        self.encoder = nn.Sequential(*layer(channels + labels, width, outer))
        for inputs, outputs in pairwise(widths):
            self.encoder.extend(layer(inputs, outputs, 4, 2))
        inner = widths[-1]
        self.blocks = nn.ModuleList(
            nn.Sequential(*layer(inner, inner, 3), *layer(inner, inner, 3)[:-1])
            for _ in range(blocks)
        )
        self.decoder = nn.Sequential()
        for inputs, outputs in pairwise(reversed(widths)):
            if smooth:
                doubling = DoublingConv(inputs, outputs, bias=not norm)
                self.decoder.extend([nn.ZeroPad2d(1), doubling, *normalised(outputs)])
            else:
                up = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=not norm)
                self.decoder.extend([up, *normalised(outputs)])
        self.last = nn.Conv2d(width, channels + shortcut, outer, 1, outer // 2, bias=not norm)
        if not norm:  # then the weights themselves must keep the signal's size
            initialise_he(nn.ModuleList([self.encoder, self.decoder]))

    def forward(self, x: Tensor, label: Tensor) -> Tensor:
        h = self.encoder(torch.cat([x, planes(label, x)], dim=1))
        for block in self.blocks:
            h = h + block(h)
        y = self.last(self.decoder(h)).float()
        if not self.shortcut:
            return torch.tanh(y)
        # Through a sigmoid, the share would fall to 0 early in training and stay there.
        return torch.lerp(x, torch.tanh(y[:, 1:]), 0.5 + y[:, :1])


class ClassifyingCritic(nn.Module):
    """One trunk with two heads: how real each patch is, and which labels the picture has."""

    def __init__(
        self,
        channels: int,
        labels: int,
        size: int,
        width: int = 64,
        max_width: int = 2048,
        halvings: int = 6,
        slope: float = 0.01,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        halvings = min(halvings, size.bit_length() - 2)  # leave at least 2 x 2 positions
        widths = doubling_widths(width, max_width, halvings)
        self.trunk = nn.Sequential()
        for inputs, outputs in pairwise([channels, *widths]):
            self.trunk.extend([nn.Conv2d(inputs, outputs, 4, 2, 1, bias=bias), nn.LeakyReLU(slope)])
        if dropout:
            self.trunk.append(nn.Dropout(dropout))
        self.patches = nn.Conv2d(widths[-1], 1, 3, 1, 1, bias=False)
        self.classes = nn.Conv2d(widths[-1], labels, size >> halvings, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = self.trunk(x)
        return self.patches(h).float(), self.classes(h).flatten(1).float()

    def realness(self, x: Tensor) -> Tensor:
        return self.patches(self.trunk(x))
