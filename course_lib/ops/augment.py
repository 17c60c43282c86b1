"""Differentiable augmentation (Zhao et al. 2020) of what a critic sees.

Real and generated pictures are both augmented and the generator's gradient passes through, so a
critic cannot memorise a small data set, yet the generator does not learn to draw the augmentation.
Pictures stacked along the channels, as in a conditional critic's input, get the same change.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.errors import choose


def colour(x: Tensor) -> Tensor:
    """Change each picture's brightness, saturation and contrast."""
    brightness, saturation, contrast = torch.rand(3, len(x), 1, 1, 1, 1, device=x.device)
    rgb = x.unflatten(1, (-1, 3)) + (brightness - 0.5)
    rgb = torch.lerp(rgb.mean(2, keepdim=True), rgb, 2 * saturation)
    rgb = torch.lerp(rgb.mean((2, 3, 4), keepdim=True), rgb, contrast + 0.5)
    return rgb.flatten(1, 2)


def shift(x: Tensor) -> Tensor:
    """Move each picture by up to an eighth of its size, filling the gap with grey."""
    for axis in (2, 3):
        length = x.shape[axis]
        offset = torch.randint(-(length // 8), length // 8 + 1, (len(x), 1, 1, 1), device=x.device)
        source = _positions(x, axis) + offset
        inside = (source >= 0) & (source < length)
        x = x.gather(axis, source.clamp(0, length - 1).expand_as(x)) * inside
    return x


def cutout(x: Tensor) -> Tensor:
    """Grey out a window of half the height and half the width, centred anywhere."""
    rows, columns = (
        (_positions(x, axis) - torch.rand(len(x), 1, 1, 1, device=x.device) * x.shape[axis]).abs()
        < x.shape[axis] / 4
        for axis in (2, 3)
    )
    return x * ~(rows & columns)


def warp(x: Tensor, amount: float) -> Tensor:
    """Turn, stretch and shear each picture at random, filling the gaps with white.

    Unlike the others, this is for the data itself, so a generator meets new shapes at every step.
    """
    change = amount * (2 * torch.rand(len(x), 2, 2, device=x.device) - 1)
    matrix = F.pad(torch.eye(2, device=x.device) + change, [0, 1])
    with torch.autocast(x.device.type, enabled=False):  # half precision would misplace pixels
        grid = F.affine_grid(matrix, list(x.shape), align_corners=False)
        warped = F.grid_sample(x - 1, grid, "bicubic", align_corners=False) + 1
    return torch.empty_like(x).copy_(warped.clamp(-1, 1))  # in the input's layout


def _positions(x: Tensor, axis: int) -> Tensor:
    positions = torch.arange(x.shape[axis], device=x.device)
    return positions.view(1, 1, -1, 1) if axis == 2 else positions.view(1, 1, 1, -1)


AUGMENTATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "colour": colour,
    "shift": shift,
    "cutout": cutout,
}


def parse_augmentations(text: str) -> list[str]:
    """The names in a setting such as "shift,cutout" or "none"."""
    names = [name for name in text.split(",") if name.strip().lower() not in ("", "none")]
    return [choose("augmentation", name, AUGMENTATIONS) for name in names]


def augment(x: Tensor, names: Iterable[str]) -> Tensor:
    """Apply the named augmentations in turn to a batch `(M, C, H, W)`."""
    for name in names:
        x = AUGMENTATIONS[name](x)
    return x
