"""The discriminator of all four style-based generators."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.nets.equalised import RELU_GAIN, Conv, Linear, activate
from course_lib.nets.style_generator import Plan, Stage
from course_lib.ops.moments import at_least_float32

# "wide" is "plain" with each block's first convolution widened, as in Diagonal GAN's code.
CRITICS = ("plain", "wide", "residual")
GROUP = 4


def minibatch_deviation(x: Tensor) -> Tensor:
    """One more channel: how much the features vary within each group of four pictures.

    A generator that repeats itself is then easy to catch. A short last group is filled up from
    the start of the batch, so any batch size works.
    """
    count, size = len(x), min(GROUP, len(x))
    groups = at_least_float32(torch.cat([x, x[: -count % size]])).unflatten(0, (-1, size))
    variance = (groups - groups.mean(1, keepdim=True)).square().mean(1)
    deviation = (variance + 1e-8).sqrt().mean((1, 2, 3), keepdim=True)
    plane = deviation[:, None].expand(-1, size, 1, *x.shape[2:]).flatten(0, 1)[:count]
    return torch.cat([x, plane.to(x.dtype)], dim=1)


class CriticBlock(nn.Module):
    """Two convolutions that halve the size."""

    def __init__(self, inputs: int, outputs: int, kind: str) -> None:
        super().__init__()
        middle, residual = outputs if kind == "wide" else inputs, kind == "residual"
        share = 1 / RELU_GAIN if residual else 1  # two paths of variance 1/2 add up to 1
        self.first = Conv(inputs, middle)
        self.second = Conv(middle, outputs, gain=RELU_GAIN * share, zoom=0.5)
        self.skip = Conv(inputs, outputs, 1, share, bias=False, zoom=0.5) if residual else None

    def forward(self, x: Tensor) -> Tensor:
        y = activate(self.second(activate(self.first(x))))
        return y + self.skip(x) if self.skip else y


class StyleCritic(nn.Module):
    """One score for each picture. Unless residual, it has a way in at every resolution."""

    def __init__(self, plan: Plan, kind: str) -> None:
        super().__init__()
        entries, width = [plan.size] if kind == "residual" else plan.sides(), plan.width(4)
        self.from_rgb = nn.ModuleDict({str(n): Conv(3, plan.width(n), 1) for n in entries})
        self.blocks = nn.ModuleDict(
            {str(n): CriticBlock(plan.width(n), plan.width(n // 2), kind) for n in plan.sides(8)}
        )
        self.last = Conv(width + 1, width)
        self.hidden, self.score = Linear(16 * width, width, RELU_GAIN), Linear(width, 1)

    def forward(self, picture: Tensor, stage: Stage | None = None) -> Tensor:
        side = picture.shape[2]
        x = self.blocks[str(side)](activate(self.from_rgb[str(side)](picture)))
        if stage and stage.fading:
            x = stage.blend(activate(self.from_rgb[str(side // 2)](F.avg_pool2d(picture, 2))), x)
        while x.shape[2] > 4:
            x = self.blocks[str(x.shape[2])](x)
        x = activate(self.last(minibatch_deviation(x)))
        return self.score(activate(self.hidden(x.flatten(1))))[:, 0].float()
