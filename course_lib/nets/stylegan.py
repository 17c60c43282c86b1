"""StyleGAN's generator (Karras, Laine and Aila 2019)."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.codes import Codes
from course_lib.nets.equalised import Conv, Linear, activate
from course_lib.nets.layers import fused_instance_norm
from course_lib.nets.style_generator import Plan, Stage, StyleGenerator, noise_and_bias


class LearnedAdaIN(nn.Module):
    """AdaIN whose gains and shifts are an affine function of w, and not a picture's statistics."""

    def __init__(self, latent: int, channels: int) -> None:
        super().__init__()
        self.affine = Linear(latent, 2 * channels)

    def forward(self, x: Tensor, w: Tensor) -> Tensor:
        gain, shift = self.affine(w).to(w.dtype).chunk(2, dim=1)
        return fused_instance_norm(x, 1 + gain, shift)


class Constant(nn.Module):
    """The learned 4 x 4 tensor that every picture starts from."""

    def __init__(self, channels: int, flat: bool = False) -> None:
        super().__init__()
        self.value = nn.Parameter((torch.ones if flat else torch.randn)(1, channels, 4, 4))

    def forward(self, codes: Codes) -> Tensor:
        return self.value.expand(len(codes), -1, -1, -1)


class StyleLayer(nn.Module):
    """Convolution, noise, bias, leaky ReLU and AdaIN."""

    def __init__(self, conv: nn.Module, channels: int, latent: int | None) -> None:
        super().__init__()
        self.conv = conv
        self.noise_gain = nn.Parameter(torch.zeros(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.adain = LearnedAdaIN(latent, channels) if latent else None

    def forward(self, x: Tensor, w: Tensor, noise: Tensor) -> Tensor:
        x = activate(self.conv(x) + noise_and_bias(noise, self.noise_gain, self.bias))
        return self.adain(x, w) if self.adain else fused_instance_norm(x)


def convolutions(plan: Plan, first: int, bias: bool) -> Iterable[tuple[int, Conv]]:
    """Two for each side from `first` on: one that doubles the size, and one that keeps it."""
    for side in plan.sides(first):
        width = plan.width(side)
        yield side, Conv(plan.width(side // 2), width, bias=bias, zoom=2)
        yield side, Conv(width, width, bias=bias)


class GrowingGenerator(StyleGenerator):
    """A stack of layers that can stop at any resolution, each with its own way out to RGB."""

    layer_sides: list[int]
    layers: nn.ModuleList
    start: nn.Module

    def __init__(self, plan: Plan, first: int = 4) -> None:
        super().__init__(plan)
        self.to_rgb = nn.ModuleDict(
            {str(side): Conv(plan.width(side), 3, 1, gain=1) for side in plan.sides(first)}
        )

    def inputs(self, codes: Codes) -> Sequence[tuple[Tensor | None, ...]]:
        """What each layer receives beside the features."""
        return list(zip(codes.style.unbind(1), codes.noise, strict=False))

    def forward(self, codes: Codes, stage: Stage | None = None) -> Tensor:
        stage = stage or Stage(self.plan.size)
        side, x = stage.side, self.start(codes)
        features = {x.shape[2]: x}
        for layer, at, given in zip(
            self.layers, self.layer_sides, self.inputs(codes), strict=False
        ):
            if at <= side:
                x = features[at] = layer(x, *given)
        picture = self.to_rgb[str(side)](x).float()
        if stage.fading:
            coarse = self.to_rgb[str(side // 2)](features[side // 2]).float()
            picture = stage.blend(F.interpolate(coarse, scale_factor=2), picture)
        return picture


class StyleGANGenerator(GrowingGenerator):
    """Starts from a constant. All variety enters from the side, as styles and noise."""

    def __init__(self, plan: Plan, flat_start: bool = False) -> None:
        super().__init__(plan)
        width = plan.width(4)
        self.start = Constant(width, flat_start)
        convs: list[tuple[int, nn.Module]] = [
            (4, nn.Identity()),
            (4, Conv(width, width, bias=False)),
        ]
        convs += convolutions(plan, 8, bias=False)
        self.layers = nn.ModuleList(StyleLayer(c, plan.width(n), plan.latent) for n, c in convs)
        self.layer_sides = self.style_sides = self.noise_sides = [side for side, _ in convs]
