"""Colour hints (Sangkloy et al. 2017): dabs of a picture's true colours, painted on its sketch."""

import torch
from torch import Tensor

RADIUS = 1 / 28  # of a dab, as a part of the picture's shorter side
WHITE = 0.9  # a pixel with no channel below this is background


def dabbed(sketch: Tensor, truth: Tensor, count: int, share: Tensor | float = 1.0) -> Tensor:
    """Paint `count` discs on each sketch, at random places where `truth` is not white.

    Each has the true colour of its centre. `share`, a number or one for each picture `(M, 1)`, is
    the part of them that is painted after all.
    """
    (m, channels, h, w), device = sketch.shape, sketch.device
    colours = truth.flatten(2)
    lots = torch.rand(m, h * w, device=device) + (colours.amin(1) < WHITE)
    places = lots.topk(count).indices[:, :, None]
    pixels = torch.arange(h * w, device=device)
    squared_distance = (pixels // w - places // w) ** 2 + (pixels % w - places % w) ** 2
    painted = torch.arange(count, device=device) < count * share
    inside = (squared_distance <= (RADIUS * min(h, w)) ** 2) & painted[..., None]
    covered, which = inside.max(1, keepdim=True)
    centres = places.mT.gather(2, which).expand(-1, channels, -1)
    paint = torch.where(covered, colours.gather(2, centres), 1)
    return torch.minimum(sketch, paint.unflatten(2, (h, w)))  # the lines show through
