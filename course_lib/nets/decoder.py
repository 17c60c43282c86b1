"""From pictures to VGG's features and back. Only the way back is learned."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.layers import ReflectedConv
from course_lib.nets.vgg import STYLE_LAYERS, load_vgg

STRIDE = 8  # pixels between the positions of relu4_1
SIZES = (0.5, 1.5, 3.0, 3.0)  # of the style layers' activations, as rough root mean squares


def activations(x: Tensor, layers: Sequence[str] = STYLE_LAYERS) -> list[Tensor]:
    """VGG's view, without its frame, of pictures `(M, 3, H, W)` whose sides are at least 16."""
    return load_vgg("relu4_1", x.device, mirrored=True)(x, layers)


class Decoder(nn.Module):
    """VGG-16 up to relu4_1 in reverse. It has no normalization, which would undo AdaIN's work.

    The paper's reads relu4_1 alone. Each of `skips` shallower layers joins at its own resolution.
    """

    def __init__(self, width: int, skips: int, upsampling: str, slope: float) -> None:
        super().__init__()
        self.upsampling, self.slope = upsampling, slope
        self.layers = STYLE_LAYERS[3 - skips :]
        widths = itertools.pairwise([512, *(width * factor for factor in (4, 4, 4, 2, 2, 1, 1))])
        self.hidden = nn.ModuleList(ReflectedConv(before, after, 3) for before, after in widths)
        self.skips = nn.ModuleList(nn.Conv2d(64 * k, width * k, 1) for k in (4, 2, 1)[:skips])
        self.to_pixels = ReflectedConv(width, 3, 3)
        for name, parameter in self.hidden.named_parameters():
            if name.endswith("weight"):  # torch's default would shrink the signal at every layer
                nn.init.kaiming_normal_(parameter, slope)

    def encode(self, x: Tensor) -> list[Tensor]:
        """The layers that `forward` reads, for pictures of any size, which it extends to fit."""
        # In this form an export can see that the new sides are multiples of the stride.
        cells = [(max(side, 2 * STRIDE) + STRIDE - 1) // STRIDE for side in x.shape[2:]]
        below, right = (STRIDE * n - side for n, side in zip(cells, x.shape[2:], strict=True))
        x = F.pad(x, [0, right, 0, below], mode="replicate")
        return activations(x.contiguous(memory_format=torch.channels_last), self.layers)

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        x, *shallower = (f / size for f, size in zip(features[::-1], SIZES[::-1], strict=False))
        joining = [skip(f) for skip, f in zip(self.skips, shallower, strict=True)]
        for number, conv in enumerate(self.hidden, start=1):
            x = F.leaky_relu(conv(x), self.slope, inplace=True)
            if number in (1, 4, 6):  # where VGG pools
                # Autocast would enlarge in float32, which copies the tensor twice for nothing.
                with torch.autocast(x.device.type, enabled=False):
                    x = F.interpolate(x, scale_factor=2, mode=self.upsampling)
                if joining:
                    x = x + joining.pop(0)
        return self.to_pixels(x).float()
