"""The generator of Pix2Pix."""

import torch
from torch import Tensor, nn

from course_lib.nets.layers import InstanceNorm, doubling_widths, initialise, initialise_he
from course_lib.nets.tiling import PictureNetwork


class UNet(PictureNetwork):
    """Halve the picture `depth` times, then double it back beside the encoder's own features.

    The paper's batch norm sees one picture at a time, in training and after it. That is affine
    instance norm, which is used here so that no result depends on the batch. `smooth` replaces the
    transposed convolutions, which draw a checkerboard, in all layers but the last. Without the
    `norm`, which forgets each channel's mean, a colour in the input can reach the output.
    """

    def __init__(
        self,
        channels: int = 3,
        width: int = 64,
        max_width: int = 512,
        depth: int = 8,
        dropout: float = 0.5,
        skips: bool = True,
        smooth: bool = False,
        norm: bool = True,
    ) -> None:
        super().__init__(multiple=2**depth, reach=(4 if smooth else 3) * 2**depth)
        self.skips = skips
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        widths = [channels, *doubling_widths(width, max_width, depth)]
        for level in range(depth):
            outer, inner = widths[level], widths[level + 1]
            top, bottom = level == 0, level == depth - 1

            down = nn.Sequential() if top else nn.Sequential(nn.LeakyReLU(0.2))
            down.append(nn.Conv2d(outer, inner, 4, 2, 1, bias=not norm))
            if norm and not top and not bottom:
                down.append(InstanceNorm(inner, affine=True))
            self.encoder.append(down)

            joined = 2 * inner if skips and not bottom else inner
            up = nn.Sequential(nn.ReLU(inplace=True))
            if smooth and not top:
                up.append(nn.Upsample(scale_factor=2, mode="bilinear"))
                up.append(nn.Conv2d(joined, outer, 3, 1, 1, bias=not norm))
            else:
                up.append(nn.ConvTranspose2d(joined, outer, 4, 2, 1, bias=top or not norm))
            up.extend([nn.Tanh()] if top else [InstanceNorm(outer, affine=True)] * norm)
            if dropout and max(3, depth - 4) <= level < depth - 1:
                up.append(nn.Dropout(dropout))
            self.decoder.insert(0, up)
        initialise(self)
        if not norm:  # then the weights themselves must keep the signal's size
            initialise_he(nn.ModuleList([self.encoder, self.decoder[:-1]]))

    def forward(self, x: Tensor) -> Tensor:
        features = []
        for down in self.encoder:
            x = down(x)
            features.append(x)
        x = self.decoder[0](features.pop())
        for up in self.decoder[1:]:
            x = up(torch.cat([features.pop(), x], dim=1) if self.skips else x)
        return x
