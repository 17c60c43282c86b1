"""The generator of CollaGAN."""

import torch
from torch import Tensor, nn

from course_lib.nets.layers import InstanceNorm, initialise_he, planes
from course_lib.nets.tiling import PictureNetwork
from course_lib.ops.resampling import transposed_conv2d

SCALES = 3


class Units(nn.Module):
    """A chain of convolutions in which the 4th, 6th, ... read the sum of the last two odd ones."""

    def __init__(self, inputs: int, width: int, count: int, norm: bool, groups: int = 1) -> None:
        super().__init__()
        self.units = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width if n else inputs, width, 3, 1, 1, groups=groups, bias=not norm),
                InstanceNorm(width, affine=True) if norm else nn.Identity(),
                nn.LeakyReLU(0.2, inplace=not norm),
            )
            for n in range(count)
        )

    def forward(self, x: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        for n, unit in enumerate(self.units):
            outputs.append(unit(x))
            x = outputs[n] + outputs[n - 2] if n >= 2 and n % 2 == 0 else outputs[n]
        return x


class CollaborativeGenerator(PictureNetwork):
    """G({x_j}, t): a branch for each input at three scales, and one decoder that joins them.

    The inputs come stacked along the channels, with zeros for the missing ones. A grouped
    convolution runs all the branches at once. Without `branches` it is an ordinary one, so the
    inputs meet in the first layer.
    """

    def __init__(
        self,
        channels: int = 3,
        domains: int = 8,
        width: int = 8,
        stride: int = 4,
        branch_units: int = 3,
        units: int = 8,
        norm: bool = True,
        branches: bool = True,
    ) -> None:
        reach = (branch_units + units + 2) * (1 + stride + stride**2)
        super().__init__(multiple=stride ** (SCALES - 1), reach=reach)
        self.groups = groups = domains if branches else 1
        inputs = domains * channels + groups * domains
        widths = [domains * width * stride**scale for scale in range(SCALES)]
        scaled = [inputs, *widths[1:]]
        self.down = nn.ModuleList(
            nn.Conv2d(scaled[n], scaled[n + 1], stride, stride, groups=groups, bias=False)
            for n in range(SCALES - 1)
        )
        self.encoder = nn.ModuleList(
            Units(a, b, branch_units, norm, groups) for a, b in zip(scaled, widths, strict=True)
        )
        self.decoder = nn.ModuleList(
            Units(w if w == widths[-1] else 2 * w, w, units, norm) for w in widths
        )
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(widths[n + 1], widths[n], stride, stride) for n in range(SCALES - 1)
        )
        self.last = nn.Conv2d(widths[0], channels, 1, bias=False)
        if not norm:
            initialise_he(nn.ModuleList([self.encoder, self.decoder]))

    def forward(self, inputs: Tensor, target: Tensor) -> Tensor:
        told = planes(target, inputs)
        x = torch.cat([part for own in inputs.chunk(self.groups, 1) for part in (own, told)], 1)
        scaled = [x]
        for down in self.down:
            scaled.append(down(scaled[-1]))
        features = [units(x) for units, x in zip(self.encoder, scaled, strict=True)]
        h = self.decoder[-1](features[-1])
        for scale in reversed(range(SCALES - 1)):
            h = self.decoder[scale](torch.cat([features[scale], _enlarged(self.up[scale], h)], 1))
        return self.last(h).float()


def _enlarged(up: nn.Module, x: Tensor) -> Tensor:
    weight, bias = up.parameters()
    return transposed_conv2d(x, weight, bias, stride=weight.shape[2])
