"""What the four style-based generators share: their sizes, the mapping network and the noise."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.codes import Codes
from course_lib.nets.equalised import RELU_GAIN, Linear, activate


@dataclass(frozen=True)
class Plan:
    """The sizes of a generator and of its critic."""

    size: int  # of the pictures, a power of two
    capacity: int  # channels times side, so the width halves as the side doubles
    max_width: int
    latent: int
    mapping_depth: int
    mapping_rate: float

    def sides(self, first: int = 4) -> list[int]:
        return [2**n for n in range(first.bit_length() - 1, self.size.bit_length())]

    def width(self, side: int) -> int:
        return max(1, min(self.capacity // side, self.max_width))


class Stage(NamedTuple):
    """How far a network has grown. Until `fade` is 1, its newest resolution is blended in."""

    side: int
    fade: float | Tensor = 1.0  # a tensor during training, so that a GPU can replay the step

    @property
    def fading(self) -> bool:
        return isinstance(self.fade, Tensor) or self.fade < 1

    def blend(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return coarse + self.fade * (fine - coarse)


def pixel_norm(z: Tensor) -> Tensor:
    """Scale each row to a mean square of 1."""
    return z * (z.square().mean(-1, keepdim=True) + 1e-8).rsqrt()


class Mapping(nn.Module):
    """From z to w. So deep a perceptron is unstable unless it learns slowly."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            Linear(plan.latent, plan.latent, RELU_GAIN, plan.mapping_rate)
            for _ in range(plan.mapping_depth)
        )

    def forward(self, z: Tensor) -> Tensor:
        w = pixel_norm(z)
        for layer in self.layers:
            w = activate(layer(w))
        return w.to(z.dtype)


def noise_and_bias(noise: Tensor, gain: Tensor, bias: Tensor | None) -> Tensor:
    """`gain[c] * noise + bias[c]`: one map `(M, 1, H, W)` spread over all the channels."""
    # As a matrix product, which on a CPU is several times faster than broadcasting.
    return F.linear(noise.movedim(1, -1), gain[:, None], bias).movedim(-1, 1)


class StyleGenerator(nn.Module, ABC):
    """Random draws are mapped to `Codes`, and codes are drawn as pictures."""

    style_sides: list[int]  # the resolution at which each style acts
    noise_sides: list[int]
    content_names: tuple[str, ...] = ()  # of each content part, as in "gate 8"

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.mapping = Mapping(plan)

    def draw(self, count: int, device: torch.device, side: int | None = None) -> Codes:
        """Standard normal inputs, with z in the place of w. No noise is finer than `side`."""
        sides = [n for n in self.noise_sides if n <= (side or n)]
        z = torch.randn(count, 1, self.plan.latent, device=device)
        noise = tuple(torch.randn(count, 1, n, n, device=device) for n in sides)
        return Codes(z, noise, self.draw_content(count, device))

    def draw_content(self, count: int, device: torch.device) -> tuple[Tensor, ...]:
        return ()

    def map(self, drawn: Codes, side: int | None = None) -> Codes:
        """From Z to W, with the same w for every layer."""
        w = self.mapping(drawn.style).expand(-1, len(self.style_sides), -1)
        return replace(drawn, style=w, content=self.map_content(drawn.content, side))

    def map_content(self, drawn: tuple[Tensor, ...], side: int | None) -> tuple[Tensor, ...]:
        return drawn

    @abstractmethod
    def forward(self, codes: Codes, stage: Stage | None = None) -> Tensor:
        """Float32 pictures, roughly in [-1, 1]."""
