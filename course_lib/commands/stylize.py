"""`course-lib stylize`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from course_lib.commands.batch import for_each_picture
from course_lib.commands.models import load
from course_lib.commands.sizes import parse_size, resized
from course_lib.data.pictures import (
    PathLike,
    as_paths,
    fit,
    open_picture,
    to_picture,
    to_tensor,
)
from course_lib.errors import CourseError, choose
from course_lib.methods import gatys
from course_lib.methods.adain import AdaIN
from course_lib.methods.blending import Blend
from course_lib.methods.contract import Method
from course_lib.nets.restyler import MAPS
from course_lib.training.hardware import drawing_precision, find_device

LONGEST_SIDE, LONGEST_GATYS_SIDE = 1024, 512  # when no size is given
STYLE_SIDE = 512


def stylize(
    content: PathLike | Sequence[PathLike],
    style: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    method: str = "adain",
    alpha: float = 1.0,
    weights: str | Sequence[float] | None = None,
    mask: PathLike | None = None,
    keep_colour: bool = False,
    size: int | str | None = None,
    style_size: int | str | None = None,
    model: PathLike | Method | None = None,
    steps: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Restyle picture files, folders and archives into PNGs in `out`, and return their paths.

    `method` is "adain", "wct" or "ot", through the decoder `model`, or "gatys", for `steps`.
    Several styles are blended by `weights`. Where `mask` is black the content stays; with two
    styles and no weights, the second style goes there instead.

    `size` is the short side to work at, or "native"; by default the long side is at most 1,024 px
    (512 for Gatys). `style_size` is the style's short side: a larger one gives larger strokes.
    """
    method = choose("method", method, [*MAPS, "gatys"])
    if method == "gatys" and (model is not None or precision):
        raise CourseError("--method gatys uses no decoder, so it takes no --model or --precision.")
    if method != "gatys" and steps is not None:
        raise CourseError(f"--steps is for --method gatys; {method} takes one pass.")
    side, style_side = parse_size("--size", size), parse_size("--style-size", style_size)
    style_files = [Path(path) for path in as_paths(style)]
    mask_files = [Path(path) for path in as_paths(mask or ())]
    for path in style_files + mask_files:
        if path.is_dir():
            raise CourseError(f"{path} is a folder. A style or a mask is one picture.")
    blend = Blend(
        len(style_files),
        alpha,
        _numbers(weights),
        _mask(*mask_files) if mask else None,
        keep_colour,
    )

    styles = []
    for picture in map(open_picture, style_files):
        if style_size is None:  # strokes keep their proportion to a small working size
            picture = fit(picture, min(STYLE_SIDE, side or STYLE_SIDE, *picture.size))
        styles.append(to_tensor(resized(picture, style_side)))
    restyle = (
        _by_optimising(styles, steps, device, quiet)
        if method == "gatys"
        else _by_decoding(styles, method, model, device, precision)
    )

    def outputs(file: Path) -> Iterator[Image.Image]:
        picture = open_picture(file)
        if size is None:
            longest = LONGEST_GATYS_SIDE if method == "gatys" else LONGEST_SIDE
            picture.thumbnail((longest, longest), reducing_gap=None)
        x = to_tensor(resized(picture, side))
        yield to_picture(
            restyle(x, alpha=alpha, weights=blend.weights, mask=blend.mask, keep_colour=keep_colour)
        )

    return for_each_picture(content, out, outputs, quiet=quiet, protected=style_files + mask_files)


def _by_decoding(
    styles: Sequence[Tensor],
    method: str,
    model: PathLike | Method | None,
    device: str | None,
    precision: str | None,
) -> Callable[..., Tensor]:
    loaded = load("adain" if model is None else model, device)
    if not isinstance(loaded, AdaIN):
        raise CourseError(f"A {loaded.name} model does not take a style. Give an adain model.")
    rounded = drawing_precision(loaded.device, precision)
    encoded = [rounded(loaded.encode_style)(x, covariance=method != "adain") for x in styles]
    return partial(rounded(loaded.stylize), style=encoded, method=method)


def _by_optimising(
    styles: Sequence[Tensor], steps: int | None, device: str | None, quiet: bool
) -> Callable[..., Tensor]:
    found, count = find_device(device), gatys.STEPS if steps is None else steps
    encoded = [gatys.describe(x[None].to(found)) for x in styles]
    return lambda x, **blend: gatys.gatys(x.to(found), encoded, steps=count, quiet=quiet, **blend)


def _numbers(weights: str | Sequence[float] | None) -> Sequence[float] | None:
    if not isinstance(weights, str):
        return weights
    try:
        return [float(weight) for weight in weights.split(",")]
    except ValueError:
        raise CourseError(f"--weights takes numbers, as in 3,1, not '{weights}'.") from None


def _mask(path: Path) -> Tensor:
    """Averaged first, since a large photo as three planes of floats would take gigabytes."""
    return torch.from_numpy(np.asarray(open_picture(path)).mean(2, np.float32)).div_(255)
