"""The four networks of StarGAN v2. The style encoder and the critic share one design."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.layers import DoublingConv, HalvingConv, InstanceNorm, doubling_widths
from course_lib.nets.tiling import PictureNetwork


class DownBlock(nn.Module):
    """A residual block that may halve the picture. Its norms take the source's style out."""

    def __init__(self, inputs: int, outputs: int, halve: bool, norm: bool) -> None:
        super().__init__()

        def activation() -> list[nn.Module]:
            return [InstanceNorm(inputs, affine=True)] * norm + [nn.LeakyReLU(0.2)]

        pool = [nn.AvgPool2d(2)] * halve
        first = HalvingConv(inputs, inputs) if halve else nn.Conv2d(inputs, inputs, 3, 1, 1)
        # The identity holds the pooling's place, since saved weights are named by their places.
        self.correction = nn.Sequential(*activation(), first, *[nn.Identity()] * halve)
        self.correction.extend([*activation(), nn.Conv2d(inputs, outputs, 3, 1, 1)])
        self.skip = nn.Sequential(*pool, _matched(inputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return (self.skip(x) + self.correction(x)) / math.sqrt(2)


class StyledNorm(nn.Module):
    """AdaIN, with its gain and shift computed from a style code."""

    def __init__(self, channels: int, style: int) -> None:
        super().__init__()
        self.norm, self.affine = InstanceNorm(channels), nn.Linear(style, 2 * channels)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        gain, shift = self.affine(style).float().chunk(2, dim=1)
        return self.norm(x, (1 + gain, shift))


class UpBlock(nn.Module):
    """A residual block that may double the picture. Its norms put the target's style in."""

    def __init__(self, inputs: int, outputs: int, double: bool, style: int) -> None:
        super().__init__()
        self.resize = nn.Upsample(scale_factor=2) if double else nn.Identity()
        self.norm1 = StyledNorm(inputs, style)
        self.conv1 = DoublingConv(inputs, outputs) if double else nn.Conv2d(inputs, outputs, 3)
        self.norm2, self.conv2 = StyledNorm(outputs, style), nn.Conv2d(outputs, outputs, 3, 1, 1)
        self.skip = _matched(inputs, outputs)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        h = self.conv1(F.pad(F.leaky_relu(self.norm1(x, style), 0.2), [1] * 4))
        h = self.conv2(F.leaky_relu(self.norm2(h, style), 0.2))
        return (self.resize(self.skip(x)) + h) / math.sqrt(2)


class Relief(nn.Module):
    """Keep a picture's edges and fine shading, and take away its colours and their contrast."""

    def forward(self, x: Tensor) -> Tensor:
        def nearby(z: Tensor) -> Tensor:
            return F.avg_pool2d(z, 5, 1, 2, count_include_pad=False)

        grey = x.float().mean(1, keepdim=True)
        detail = grey - nearby(grey)
        return detail * (nearby(detail.square()) + 0.03**2).rsqrt()


class StyledTranslator(PictureNetwork):
    """G(x, s). It is never told a domain: the style code says all.

    With `fold`, its first layer halves the picture and its last draws 2 x 2 pixels at a time. That
    spares the layers at full size, which are the slowest. With `relief` it is shown no colours, and
    can get them from the style alone.
    """

    def __init__(
        self,
        channels: int,
        width: int,
        max_width: int,
        depth: int,
        blocks: int,
        style: int,
        fold: bool,
        relief: bool,
    ) -> None:
        super().__init__(multiple=2 ** (depth + fold), reach=(7 + 4 * blocks) * 2 ** (depth + fold))
        widths = doubling_widths(width, max_width, depth + 1)
        levels = [(a, b, True) for a, b in pairwise(widths)]
        levels += [(widths[-1], widths[-1], False)] * blocks
        self.encoder = nn.Sequential(
            *[Relief()] * relief, _first(1 if relief else channels, width, fold)
        )
        self.encoder.extend(DownBlock(a, b, resized, norm=True) for a, b, resized in levels)
        self.decoder = nn.ModuleList(
            UpBlock(b, a, resized, style) for a, b, resized in levels[::-1]
        )
        self.last = nn.Sequential(InstanceNorm(width, affine=True), nn.LeakyReLU(0.2))
        if fold:
            self.last.extend([nn.Conv2d(width, 4 * channels, 3, 1, 1), nn.PixelShuffle(2)])
        else:
            self.last.append(nn.Conv2d(width, channels, 1))

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        h = self.encoder(x)
        for block in self.decoder:
            h = block(h, style)
        return self.last(h).float()


class MappingNetwork(nn.Module):
    """M_t(z): shared layers, then a branch for each domain."""

    def __init__(self, latent: int, width: int, style: int, domains: int) -> None:
        super().__init__()
        self.shared = _perceptron([latent] + [width] * 4)
        self.branches = nn.ModuleList(
            _perceptron([width] * 4 + [style])[:-1] for _ in range(domains)
        )

    def forward(self, z: Tensor, domain: Tensor) -> Tensor:
        h = self.shared(z)
        return own_head(torch.stack([branch(h) for branch in self.branches], dim=1), domain)


class DomainHeads(nn.Module):
    """A shared trunk and a linear head for each domain: E_t(x), or with one output D_t(x)."""

    def __init__(
        self,
        channels: int,
        size: int,
        width: int,
        max_width: int,
        fold: bool,
        outputs: int,
        domains: int,
    ) -> None:
        super().__init__()
        size >>= fold
        halvings = size.bit_length() - 3
        widths = doubling_widths(width, max_width, halvings + 1)
        self.trunk = nn.Sequential(
            _first(channels, width, fold),
            *(DownBlock(a, b, halve=True, norm=False) for a, b in pairwise(widths)),
            nn.LeakyReLU(0.2),
            nn.Conv2d(widths[-1], widths[-1], size >> halvings),
            nn.LeakyReLU(0.2),
            nn.Flatten(),
        )
        self.heads, self.domains = nn.Linear(widths[-1], domains * outputs), domains

    def forward(self, x: Tensor, domain: Tensor) -> Tensor:
        return own_head(self.heads(self.trunk(x)).unflatten(1, (self.domains, -1)), domain)


def own_head(outputs: Tensor, domain: Tensor) -> Tensor:
    """From every domain's output `(M, K, D)`, each example's own `(M, D)`."""
    return outputs.gather(1, domain[:, None, None].expand(-1, 1, outputs.shape[2]))[:, 0].float()


def _first(channels: int, width: int, fold: bool) -> nn.Module:
    return nn.Conv2d(channels, width, 3 + fold, 1 + fold, 1)


def _matched(inputs: int, outputs: int) -> nn.Module:
    return nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1, bias=False)


def _perceptron(widths: list[int]) -> nn.Sequential:
    return nn.Sequential(*(m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU())))
