"""The networks of DiscoGAN."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from course_lib.nets.layers import DoublingConv, doubling_widths, initialise_he
from course_lib.nets.tiling import PictureNetwork

HALVINGS = 4


class BottleneckGenerator(PictureNetwork):
    """Squeeze 64 px into 4 x 4 positions, and draw a picture from those alone.

    No skip carries an edge around the bottleneck, so keeping a shape is no easier than changing
    it. `smooth` replaces the transposed convolutions, which draw a checkerboard. Residual `blocks`
    let the sixteen positions agree on what to draw.
    """

    def __init__(
        self,
        channels: int = 3,
        width: int = 64,
        max_width: int = 512,
        smooth: bool = False,
        norm: bool = True,
        blocks: int = 0,
    ) -> None:
        super().__init__(multiple=2**HALVINGS, reach=64 + 32 * blocks)
        widths = doubling_widths(width, max_width, HALVINGS)
        self.encoder, self.decoder = _encoder(channels, widths, norm), nn.Sequential()

        def doubled(inputs: int, outputs: int) -> list[nn.Module]:
            if smooth:
                return [nn.ZeroPad2d(1), DoublingConv(inputs, outputs, bias=not norm)]
            return [nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=not norm)]

        for inputs, outputs in pairwise(reversed(widths)):
            self.decoder.extend(doubled(inputs, outputs))
            # With no norm to recentre it, a plain ReLU can die.
            self.decoder.extend(
                [nn.BatchNorm2d(outputs), nn.ReLU()] if norm else [nn.LeakyReLU(0.2)]
            )
        if not norm:
            initialise_he(self)
        self.blocks = nn.ModuleList(_correction(widths[-1]) for _ in range(blocks))
        if smooth:  # 2 x 2 pixels at a time, which spares a layer at full size
            self.decoder.extend([nn.Conv2d(widths[0], 4 * channels, 3, 1, 1), nn.PixelShuffle(2)])
        else:
            self.decoder.extend(doubled(widths[0], channels))

    def unrecorded(self, x: Tensor) -> Tensor:
        """Run on fakes, and keep them out of the running statistics that will meet real inputs."""
        norms = [layer for layer in self.modules() if isinstance(layer, nn.BatchNorm2d)]
        for norm in norms:
            norm.track_running_stats = False
        y = self.padded(x)
        for norm in norms:
            norm.track_running_stats = True
        return y

    def forward(self, x: Tensor) -> Tensor:
        code = self.encoder(x)
        for block in self.blocks:
            code = code + block(code)
        return torch.tanh(self.decoder(code).float() / 2)  # a sigmoid, stretched to [-1, 1]


class FeatureCritic(nn.Module):
    """One score for a whole 64 px picture, and the features that the generator must match."""

    def __init__(
        self, channels: int = 3, width: int = 64, max_width: int = 512, norm: bool = True
    ) -> None:
        super().__init__()
        widths = doubling_widths(width, max_width, HALVINGS)
        self.encoder = _encoder(channels, widths, norm)
        self.score = nn.Conv2d(widths[-1], 1, 4, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        features = [x]
        for layer in self.encoder:
            features.append(layer(features[-1]))
        return self.score(features[-1]).float(), features[2:]


def _correction(width: int) -> nn.Sequential:
    first, second = (nn.Conv2d(width, width, 3, 1, 1) for _ in range(2))
    return nn.Sequential(first, nn.LeakyReLU(0.2), second)


def _encoder(channels: int, widths: list[int], norm: bool) -> nn.Sequential:
    encoder = nn.Sequential()
    for inputs, outputs in pairwise([channels, *widths]):
        conv = nn.Conv2d(inputs, outputs, 4, 2, 1, bias=not norm)
        normalised = nn.BatchNorm2d(outputs) if norm and encoder else nn.Identity()
        encoder.append(nn.Sequential(conv, normalised, nn.LeakyReLU(0.2)))
    return encoder
