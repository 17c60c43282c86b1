"""Gatys, Ecker and Bethge (2016): optimise the pixels until their Gram matrices are the style's.

Nothing is trained, so this is not in the registry of methods.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm.auto import tqdm

from course_lib.data.pictures import as_batch
from course_lib.errors import CourseError
from course_lib.methods.blending import Blend, as_picture
from course_lib.nets.vgg import STYLE_LAYERS, load_vgg
from course_lib.ops.moments import gram_matrix

GRAM_LAYERS, CONTENT_LAYER = (*STYLE_LAYERS, "relu5_1"), "relu4_2"
STEPS = 300
STYLE_WEIGHT = 100.0
SMALLEST_SIDE = 32  # two positions of relu5_1
MOST_PIXELS = 2 * 10**6  # the backward pass needs the whole picture's activations at once


class Description(NamedTuple):
    """What a picture shows, and how it is painted."""

    content: Tensor
    grams: list[Tensor]


def describe(x: Tensor) -> Description:
    """Of a picture `(1, 3, H, W)` in [-1, 1]."""
    if x[0, 0].numel() > MOST_PIXELS:
        raise CourseError(
            f"Gatys's method takes at most {MOST_PIXELS // 10**6} megapixels, not "
            f"{x.shape[3]}x{x.shape[2]}. Choose a smaller size, or another method."
        )
    below, right = (max(0, SMALLEST_SIDE - side) for side in x.shape[2:])
    x = F.pad(x, [0, right, 0, below], mode="replicate")
    vgg = load_vgg("relu5_1", x.device, mirrored=True)
    content, *layers = vgg(x, (CONTENT_LAYER, *GRAM_LAYERS))
    return Description(content, [gram_matrix(layer) for layer in layers])


def gatys_loss(found: Description, goal: Description, style_weight: float) -> Tensor:
    """The content error plus the Gram errors, each as a share of its target's size."""

    def error(x: Tensor, target: Tensor) -> Tensor:
        return (x - target).square().mean() / target.square().mean()

    # Dividing by C², as the authors do, favours the shallow layers, which hold the colours.
    pairs = zip(found.grams, goal.grams, strict=True)
    style = sum(error(gram, target) * (64 / gram.shape[-1]) ** 2 for gram, target in pairs)
    return error(found.content, goal.content) + style_weight * style


def optimise(
    start: Tensor, goal: Description, steps: int, style_weight: float, quiet: bool = False
) -> Tensor:
    """Descend from the picture `start` with L-BFGS, for about `steps` evaluations of the loss."""
    x = start.clone(memory_format=torch.contiguous_format).requires_grad_()
    optimiser = torch.optim.LBFGS(
        [x], max_iter=steps, max_eval=steps, history_size=20, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        excess = (x - x.clamp(-1, 1)).square().mean()  # a file could not hold it
        loss = gatys_loss(describe(x), goal, style_weight) + 100 * excess
        bar.set_postfix(loss=loss.item(), refresh=False)
        bar.update()
        # L-BFGS has absolute tolerances, which a large picture's gradients would fall below.
        total = loss * x.numel()
        total.backward()
        return total

    with tqdm(total=steps, unit="step", disable=quiet, leave=False) as bar:
        optimiser.step(evaluate)
    return x.detach()


@torch.no_grad()
def gatys(
    content: Tensor,
    style: Tensor | Description | Sequence[Tensor | Description],
    *,
    alpha: float = 1.0,
    weights: Sequence[float] | None = None,
    mask: Tensor | None = None,
    keep_colour: bool = False,
    steps: int = STEPS,
    style_weight: float = STYLE_WEIGHT,
    quiet: bool = False,
) -> Tensor:
    """Restyle a picture or a batch on its own device. The options are those of `AdaIN.stylize`.

    `alpha` and `weights` blend the target Gram matrices, the content's own among them.
    """
    given = [style] if isinstance(style, Tensor | Description) else style
    blend = Blend(len(given), alpha, weights, mask, keep_colour)
    if steps < 1:
        raise CourseError(f"steps must be at least 1, not {steps}.")
    batch = as_batch(content)
    styles = [describe(as_picture(s).to(batch)) if isinstance(s, Tensor) else s for s in given]

    def paint(x: Tensor, shares: Sequence[float]) -> Tensor:
        if not any(shares):  # L-BFGS would chase the rounding error
            return x
        own = describe(x)
        grams = own.grams
        for each, share in zip(styles, shares, strict=True):
            layers = zip(grams, each.grams, own.grams, strict=True)
            grams = [total + share * (theirs - ours) for total, theirs, ours in layers]
        return optimise(x, Description(own.content, grams), steps, style_weight, quiet)

    return blend.apply(paint, batch).reshape(content.shape).to(content)
