"""Finding the codes of a given picture, by gradient descent through a frozen generator."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from course_lib.data.pictures import as_batch
from course_lib.errors import CourseError
from course_lib.metrics.perceptual import feature_gap, scaled_to, unit_features
from course_lib.nets.codes import Codes
from course_lib.ops.randomness import seeded

RATE, JITTER, PIXEL_WEIGHT = 0.1, 0.1, 4.0


@torch.enable_grad()
def project(
    synthesise: Callable[[Codes], Tensor],
    picture: Tensor,
    start: Codes,
    spread: Tensor,
    steps: int,
    per_layer: bool,
    seed: int,
) -> Codes:
    """Move the style and content of `start`, in units of W's `spread`. Its noise stays."""
    if steps < 1:
        raise CourseError(f"Projection needs at least one step, not {steps}.")
    with torch.no_grad():
        goal = _square(as_batch(picture).to(start.style), synthesise(start).shape[2])
        wanted = unit_features(goal)
    start = start[[0] * len(goal)]
    shift = torch.zeros_like(start.style[:, : None if per_layer else 1], requires_grad=True)
    content = tuple(part.clone().requires_grad_() for part in start.content)
    optimiser = torch.optim.Adam([shift, *content])

    def codes(jitter: float) -> Codes:
        moved = shift + jitter * torch.randn(shift.shape).to(shift)
        return replace(start, style=start.style + spread * moved, content=content)

    with seeded("projection", seed):
        for step in range(steps):
            left = 1 - step / steps
            optimiser.param_groups[0]["lr"] = RATE * min(1, 2 * left, (step + 1) / 10)
            output = synthesise(codes(JITTER * left**2))  # early jitter escapes poor minima
            pixel_error = (output - goal).square().mean((1, 2, 3))
            errors = feature_gap(unit_features(output), wanted) + PIXEL_WEIGHT * pixel_error
            errors.sum().backward(inputs=[shift, *content])
            optimiser.step()
            optimiser.zero_grad()
        found = codes(0)
    return replace(found, style=found.style.detach(), content=tuple(c.detach() for c in content))


def _square(x: Tensor, size: int) -> Tensor:
    side = min(x.shape[2:])
    top, left = ((length - side) // 2 for length in x.shape[2:])
    return scaled_to(x[..., top : top + side, left : left + side], size)
