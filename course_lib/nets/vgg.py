"""VGG-16, the one pretrained network of the book."""

import os
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn

from course_lib.errors import CourseError
from course_lib.nets.layers import ReflectedConv, laid_out
from course_lib.ops.convolution import fast_convolutions

REPOSITORY = "timm/vgg16.tv_in1k"
FILE_VARIABLE = "COURSE_LIB_VGG"  # names a local copy of the weights, for a machine with no network
STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width, number of convolutions
STYLE_LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")


class VGG(nn.Module):
    """The convolutional part of VGG-16, up to the layer `last`.

    It was trained with zero padding, and so sees a frame around every picture. A `mirrored` one
    does not, but needs two or more positions a side in each of its layers.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, last: str = "relu5_3", mirrored: bool = False) -> None:
        super().__init__()
        conv = ReflectedConv if mirrored else partial(nn.Conv2d, padding=1)
        layers: dict[str, nn.Module] = {}
        channels = 3
        for stage, (width, count) in enumerate(STAGES, start=1):
            for index in range(1, count + 1):
                layers[f"conv{stage}_{index}"] = conv(channels, width, 3)
                layers[f"relu{stage}_{index}"] = nn.ReLU(inplace=True)
                channels = width
            layers[f"pool{stage}"] = nn.MaxPool2d(2, ceil_mode=True)
        self.names = list(layers)[: list(layers).index(last) + 1]
        self.features = nn.Sequential(*(layers[name] for name in self.names))
        # ImageNet's colour statistics, moved from [0, 1] to [-1, 1].
        imagenet = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        self.register_buffer("mean", 2 * imagenet[0] - 1, persistent=False)
        self.register_buffer("deviation", 2 * imagenet[1], persistent=False)

    def forward(self, x: Tensor, layers: Sequence[str]) -> list[Tensor]:
        """The named activations of pictures `(M, 3, H, W)` in [-1, 1]."""
        found = {}
        x = (x - self.mean) / self.deviation
        for name, layer in zip(self.names, self.features, strict=True):
            with fast_convolutions(x.device):
                x = layer(x)
            if name in layers:
                found[name] = x
            if len(found) == len(layers):
                break
        return [found[name] for name in layers]


@cache
def load_vgg(
    last: str = "relu5_3", device: torch.device | str = "cpu", mirrored: bool = False
) -> VGG:
    """The frozen, pretrained network, shared by all callers. The first call downloads it."""
    with torch.random.fork_rng(devices=[]):
        vgg = VGG(last, mirrored)
    with safe_open(_weights_file(), "pt") as weights:
        vgg.load_state_dict({name: weights.get_tensor(name) for name in vgg.state_dict()})
    return laid_out(vgg.requires_grad_(False).eval().to(device))


def _weights_file() -> Path:
    if FILE_VARIABLE in os.environ:
        return Path(os.environ[FILE_VARIABLE])
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, "model.safetensors")
    try:
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, "model.safetensors")
        )
    except Exception as error:  # the hub's client raises many kinds, from several libraries
        raise CourseError(
            f"VGG-16 is not cached and could not be fetched ({type(error).__name__}). Download "
            f"https://huggingface.co/{REPOSITORY}/resolve/main/model.safetensors (553 MB) and set "
            f"{FILE_VARIABLE} to its path."
        ) from error
