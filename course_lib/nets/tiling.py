"""Running a convolutional network on a picture of any size, in bounded memory."""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.layers import InstanceNorm
from course_lib.ops.convolution import fast_convolutions

MOST_PIXELS = 1280 * 1280  # run at once; the widest network here then needs about 2 GB
CACHED_PIXELS = 256 * 256  # a CPU is quicker on a batch that fits its cache


class PictureNetwork(nn.Module):
    """A network from pictures to pictures of the same size.

    The sides of its input must be multiples of `multiple`. Apart from normalization, an output
    pixel depends on no input more than `reach` pixels away.
    """

    def __init__(self, multiple: int, reach: int) -> None:
        super().__init__()
        self.multiple, self.reach = multiple, reach

    def round_up(self, length: int) -> int:
        return (length + self.multiple - 1) // self.multiple * self.multiple

    def padded(self, x: Tensor, *conditions: Tensor) -> Tensor:
        """Run on a batch of any height and width, by extending it to the right and below."""
        height, width = x.shape[2:]
        below, right = (self.round_up(max(side, 8)) - side for side in (height, width))
        if torch.compiler.is_exporting() or below or right:  # an export serves every size
            x = F.pad(x, [0, right, 0, below], mode="replicate")
        return self(x, *conditions)[..., :height, :width]


def run_any_size(
    network: PictureNetwork, x: Tensor, *conditions: Tensor, most_pixels: int = MOST_PIXELS
) -> Tensor:
    """Apply `network` to a batch `(M, C, H, W)`, with about `most_pixels` in flight at a time.

    Each of the `conditions`, such as a label or a style, has a row for each picture.
    """
    pixels = math.prod(network.round_up(side) for side in x.shape[2:])
    count = max(1, min(most_pixels, CACHED_PIXELS if x.is_cpu else most_pixels) // pixels)
    parts = zip(*(each.split(count) for each in (x, *conditions)), strict=True)
    run = network.padded if pixels <= most_pixels else partial(_in_tiles, network, most_pixels)
    with fast_convolutions(x.device):
        return torch.cat([run(*part).contiguous() for part in parts])


def _in_tiles(network: PictureNetwork, most_pixels: int, x: Tensor, *conditions: Tensor) -> Tensor:
    """With its statistics pinned the network is local, so tiles with margins join seamlessly."""
    margin = network.round_up(network.reach)
    side = network.round_up(max(math.isqrt(most_pixels) - 2 * margin, margin))
    y = torch.empty_like(x[:, :3])  # the input may stack several pictures
    with _statistics_of(_spread_windows(network, x, most_pixels), network, *conditions):
        for top, left in itertools.product(*(range(0, length, side) for length in x.shape[2:])):
            above, before = min(top, margin), min(left, margin)
            tile = x[..., top - above : top + side + margin, left - before : left + side + margin]
            output = network.padded(tile, *conditions)
            inner = output[..., above : above + side, before : before + side]
            y[..., top : top + side, left : left + side] = inner
    return y


def _spread_windows(network: PictureNetwork, x: Tensor, most_pixels: int) -> Tensor:
    """A batch of windows from the middles of an even grid over the picture, at full resolution."""
    side = network.round_up(math.isqrt(most_pixels) // 6)
    share = math.sqrt(most_pixels / x[0, 0].numel())

    def starts(length: int) -> list[int]:
        count = max(1, round(share * length / side))
        middles = (int((cell + 0.5) * length / count) for cell in range(count))
        return [max(0, min(middle - side // 2, length - side)) for middle in middles]

    corners = itertools.product(*map(starts, x.shape[2:]))
    return torch.cat([x[..., top : top + side, left : left + side] for top, left in corners])


@contextmanager
def _statistics_of(windows: Tensor, network: PictureNetwork, *conditions: Tensor) -> Iterator[None]:
    """Pin every instance norm to its statistics over all `windows` together."""

    def pin(norm: InstanceNorm, inputs: tuple[Tensor, ...]) -> None:
        variance, mean = torch.var_mean(inputs[0].float(), dim=(0, 2, 3), correction=0)
        norm.pinned = mean, variance

    norms = [layer for layer in network.modules() if isinstance(layer, InstanceNorm)]
    try:
        if norms:
            with ExitStack() as hooks:
                for norm in norms:
                    hooks.enter_context(norm.register_forward_pre_hook(pin))
                network.padded(windows, *(row.repeat(len(windows), 1) for row in conditions))
        yield
    finally:
        for norm in norms:
            norm.pinned = None
