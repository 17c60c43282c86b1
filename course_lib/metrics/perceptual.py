"""Distances between sets of pictures `(M, 3, H, W)`, measured on VGG-16 features."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.nets.vgg import STYLE_LAYERS, load_vgg
from course_lib.ops.distances import energy_distance, frechet_distance
from course_lib.ops.moments import moments

SIZE, STYLE_LOSS_SIZE = 128, 256
DISTANCE_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3")


class Features(NamedTuple):
    """One row per picture."""

    style: Tensor  # channel means and deviations at relu1_1, 2_1, 3_1 and 4_1
    deep: Tensor  # channel means at relu5_3

    def style_distance(self, other: "Features") -> float:
        """The unbiased energy distance between the two sets' style statistics."""
        return energy_distance(self.style, other.style, unbiased=True).item()

    def frechet_distance(self, other: "Features") -> float:
        """Not FID, which uses another network. It grows as the sets shrink."""
        return frechet_distance(self.deep, other.deep).item()


def style_statistics(activations: list[Tensor]) -> Tensor:
    """The channel means and deviations of each layer, joined: one row per picture."""
    # The root has no finite slope at zero, the variance of a dead channel.
    parts = [(m.mean, (m.variance + 1e-12).sqrt()) for m in map(moments, activations)]
    return torch.cat([part for layer in parts for part in layer], dim=1)


@torch.no_grad()
def features(pictures: Tensor, device: torch.device | str = "cpu") -> Features:
    """Describe square pictures, each resized to 128 px."""
    vgg = load_vgg(device=device)
    style, deep = [], []
    for x in pictures.split(16):
        *shallow, last = vgg(scaled_to(x.to(device), SIZE), (*STYLE_LAYERS, "relu5_3"))
        style.append(style_statistics(shallow).cpu())
        deep.append(last.mean((2, 3)).cpu())
    return Features(torch.cat(style), torch.cat(deep))


@torch.no_grad()
def deep_features(pictures: Tensor, device: torch.device | str = "cpu") -> Tensor:
    """The channel means at relu5_3, of pictures at their own size or at 128 px if that is less."""
    vgg, side = load_vgg(device=device), min(SIZE, *pictures.shape[2:])
    parts = (scaled_to(x.to(device), side) for x in pictures.split(32))
    return torch.cat([vgg(x, ["relu5_3"])[0].mean((2, 3)).cpu() for x in parts])


def perceptual_distance(x: Tensor, y: Tensor) -> Tensor:
    """A squared distance for each pair: between unit feature vectors, summed over four layers.

    It is not LPIPS, which also weights each channel by people's judgements.
    """
    return feature_gap(unit_features(x), unit_features(y))


def unit_features(x: Tensor) -> list[Tensor]:
    """Four layers of VGG, with each position's vector scaled to length 1."""
    if min(x.shape[2:]) > STYLE_LOSS_SIZE:
        x = scaled_to(x, STYLE_LOSS_SIZE)
    return [F.normalize(layer) for layer in load_vgg("relu4_3", x.device)(x, DISTANCE_LAYERS)]


def feature_gap(these: list[Tensor], those: list[Tensor]) -> Tensor:
    """The squared distance, averaged over the positions and summed over the layers."""
    layers = zip(these, those, strict=True)
    return torch.stack([(a - b).square().sum(1).mean((1, 2)) for a, b in layers]).sum(0)


def style_distance(x: Tensor, y: Tensor) -> float:
    """The style distance between two sets of square pictures."""
    return features(x).style_distance(features(y))


@torch.no_grad()
def style_of(pictures: Tensor, device: torch.device | str = "cpu") -> Tensor:
    """The style statistics of each picture, with its short side at 256 px."""
    vgg = load_vgg("relu4_1", device)
    parts = (scaled_to(x.to(device), STYLE_LOSS_SIZE) for x in pictures.split(4))
    return torch.cat([style_statistics(vgg(x, STYLE_LAYERS)).cpu() for x in parts])


def style_loss(x: Tensor, style: Tensor, device: torch.device | str = "cpu") -> Tensor:
    """The mean squared difference of the style statistics, for each picture and its style."""
    return (style_of(x, device) - style_of(style, device)).square().mean(1)


def scaled_to(x: Tensor, short_side: int) -> Tensor:
    size = [round(side * short_side / min(x.shape[2:])) for side in x.shape[2:]]
    return F.interpolate(x, size=size, mode="bicubic", antialias=True).clamp(-1, 1)
