"""Wide convolutions as matrix products, which a CPU does faster.

The networks are written with plain convolutions. Inside `fast_convolutions`, each takes the
quickest route to the same result. Every route is made of differentiable operations.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

TILE = 4  # Winograd's method computes this many outputs a side at once
POINTS = (0.0, 0.625, -0.625, 1.5, -1.5, 1.0)  # it evaluates here; these keep rounding errors small
THIN = 3, 7, 1, 0, 0  # to RGB by a 7 x 7 kernel at stride 1, on even sides
LEAST_WORK = 6e7  # multiplications; below it, Winograd's many small steps cost more than they save
CACHED = 2**20  # numbers in flight, so that they stay in the processor's cache

_recomputed = partial(checkpoint, use_reentrant=False, preserve_rng_state=False)


def by_patches(x: Tensor, weight: Tensor, stride: int) -> Tensor:
    """An unpadded convolution as one product: a row for each window, a column for each filter."""
    index = _windows(x.shape, weight.shape[2], stride)
    rows = _pixels(x).index_select(0, index.flatten()).view(*index.shape[:3], -1)
    return F.linear(rows, weight.permute(0, 2, 3, 1).flatten(1)).permute(0, 3, 1, 2)


def transposed_by_patches(x: Tensor, weight: Tensor, stride: int) -> Tensor:
    """The transpose of `by_patches`: each pixel draws a window, and the windows are added up."""
    outputs, side = weight.shape[1:3]
    height, width = (stride * (length - 1) + side for length in x.shape[2:])
    index = _windows((len(x), outputs, height, width), side, stride)
    drawn = (_pixels(x) @ weight.permute(0, 2, 3, 1).flatten(1)).view(-1, outputs)
    y = drawn.new_zeros(len(x) * height * width, outputs).index_add_(0, index.flatten(), drawn)
    return y.view(len(x), height, width, outputs).permute(0, 3, 1, 2)


def by_winograd(x: Tensor, weight: Tensor, padding: int) -> Tensor:
    """A convolution of stride 1 with a quarter of the multiplications (Lavin and Gray 2016).

    Filtering is multiplying polynomials, and their values at a few points multiply one by one. A
    3 x 3 kernel then needs 36 products for a tile, and not 144.
    """
    outputs, inputs, side = weight.shape[:3]
    height, width = (length + 2 * padding - side + 1 for length in x.shape[2:])
    down, across = -(-height // TILE), -(-width // TILE)
    window_to_values, filter_to_values, values_to_tile = _bases(side)
    learning = _learning(x, weight)

    def products(x: Tensor, weight: Tensor) -> Iterator[Tensor]:
        x = _padded(x, padding, right=-width % TILE, below=-height % TILE)
        pixels, index = _pixels(x), _windows(x.shape, TILE + side - 1, TILE).flatten(0, 2)
        filters = filter_to_values @ weight.permute(2, 3, 0, 1).reshape(side**2, -1)
        filters = filters.view(-1, outputs, inputs).mT
        at_once = len(index) if learning else max(128, CACHED // filters[..., 0].numel())
        for some in index.split(at_once):
            windows = pixels.index_select(0, some.T.flatten()).view(len(filters), -1)
            yield (window_to_values @ windows).view(len(filters), -1, inputs) @ filters

    parts = products(x, weight)
    if learning:  # the values are 2.25 times the input and 4 times the kernel: too much to keep
        parts = _recomputed(lambda *both: [*products(*both)], x, weight)
    tiles = [
        (values_to_tile @ part.flatten(1)).view(TILE, TILE, -1, outputs).permute(2, 0, 1, 3)
        for part in parts
    ]
    y = (tiles[0] if len(tiles) == 1 else torch.cat(tiles)).unflatten(0, (len(x), down, across))
    y = y.transpose(2, 3).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
    return y if y.shape[2:] == (height, width) else y[..., :height, :width]


def by_blocks(x: Tensor, weight: Tensor) -> Tensor:
    """An unpadded convolution that draws 2 x 2 pixels at once: three outputs fill no register."""
    shifted = [F.pad(weight, [left, 1 - left, top, 1 - top]) for top in (0, 1) for left in (0, 1)]
    return F.pixel_shuffle(F.conv2d(x, torch.stack(shifted, 1).flatten(0, 1), stride=2), 2)


class MatrixRoutes(TorchFunctionMode):
    """Sends each convolution the way that was quickest for its shape, on two cores."""

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in (F.conv2d, F.conv_transpose2d):
            y = _routed(function is F.conv_transpose2d, *args, **kwargs)
            if y is not None:
                return y
        return function(*args, **kwargs)


def gains_from_routes(device: torch.device, dtype: torch.dtype = torch.float32) -> bool:
    """With AVX-512, torch's own float32 convolutions are the quicker."""
    wide_registers = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return device.type == "cpu" and dtype == (torch.bfloat16 if wide_registers else torch.float32)


def fast_convolutions(device: torch.device) -> AbstractContextManager[object]:
    wanted = gains_from_routes(device) and not torch.compiler.is_compiling()
    return MatrixRoutes() if wanted else nullcontext()


def _routed(
    transposed: bool,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    *rest: Any,
    **named: Any,
) -> Tensor | None:
    """The result, or None to leave this convolution to torch."""
    side, widths = weight.shape[2], weight.shape[:2]
    padding = side // 2 if padding == "same" and side % 2 else padding
    strides, paddings = (
        {*each} if isinstance(each, tuple) else {each} for each in (stride, padding)
    )
    usual = rest in ((), ((0, 0), 1, (1, 1)) if transposed else ((1, 1), 1)) and not named
    square = len(strides) == len(paddings) == 1 and weight.shape[3] == side > 1
    if not (usual and square and x.ndim == 4) or isinstance(padding, str):
        return None
    halved = torch.is_autocast_enabled("cpu")
    if halved:
        x = x.to(torch.get_autocast_dtype("cpu"))
    elif x.dtype != torch.float32:
        return None
    (stride,), (padding,), learning = strides, paddings, _learning(x, weight)
    positions = x[:, 0].numel() // (1 if transposed else stride**2)
    wide = min(widths) >= 32 and widths.numel() >= (32 * 64 if learning else 64 * 128)
    large = positions > 1.5 * max(widths) and positions * weight.numel() >= LEAST_WORK
    most_positions = 256 if not learning else 512 if halved else 2048
    if wide and large and not halved and not transposed and stride == 1 and side in (3, 4):
        y = by_winograd(x, weight, padding)
    elif not transposed and (widths[0], side, stride, x.shape[2] % 2, x.shape[3] % 2) == THIN:
        y = by_blocks(_padded(x, padding), weight)
    elif widths.numel() < 128 * 256 or positions > most_positions:
        return None
    elif transposed:
        y = F.pad(transposed_by_patches(x, weight, stride), [-padding] * 4)
    else:
        y = by_patches(_padded(x, padding), weight, stride)
    return y if bias is None else y + bias.to(y.dtype)[:, None, None]


def _learning(x: Tensor, weight: Tensor) -> bool:
    return torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad)


def _padded(x: Tensor, padding: int, right: int = 0, below: int = 0) -> Tensor:
    sides = [padding, padding + right, padding, padding + below]
    return F.pad(x, sides) if any(sides) else x


def _pixels(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).reshape(-1, x.shape[1])


def _windows(shape: Sequence[int], side: int, stride: int) -> Tensor:
    """The numbers of each window's pixels, `(M, down, across, side²)`."""
    count, _, height, width = shape
    numbers = torch.arange(count * height * width).view(count, height, width)
    return numbers.unfold(1, side, stride).unfold(2, side, stride).flatten(3)


@cache
def _bases(side: int) -> list[Tensor]:
    def evaluation(terms: int) -> Tensor:
        """Of a polynomial, at the points and at infinity."""
        points = torch.tensor(POINTS[: TILE + side - 2], dtype=torch.float64)
        return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])

    with torch.inference_mode(False):  # a cached tensor must also serve later training
        window = evaluation(TILE + side - 1).inverse().T
        on_one_axis = map(Tensor.contiguous, (window, evaluation(side), evaluation(TILE).T))
        return [torch.kron(matrix, matrix).float() for matrix in on_one_axis]
