"""What the channels of a picture do, wherever they do it: means, covariances and Gram matrices.

Pictures and feature maps are `(M, C, H, W)`. Every average runs over the N = HW positions of one
picture and divides by N.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.ops.matrix_power import in_float64


@dataclass(frozen=True)
class Moments:
    """The channel statistics of M pictures, each over `count` positions.

    `a + b` gives the statistics of both pieces together, so a large picture need never be held
    whole: `functools.reduce(operator.add, map(moments, pieces))`.
    """

    count: int
    mean: Tensor  # (M, C)
    variance: Tensor  # (M, C)
    covariance: Tensor | None = None  # (M, C, C), if it was asked for

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        a, b = self.count / count, other.count / count
        # The spread within the pieces plus the spread between them: nothing large cancels.
        gap = other.mean - self.mean
        variance = a * self.variance + b * other.variance + a * b * gap.square()
        covariance = None
        if self.covariance is not None and other.covariance is not None:
            between = gap[:, :, None] * gap[:, None, :]
            covariance = a * self.covariance + b * other.covariance + a * b * between
        return Moments(count, self.mean + b * gap, variance, covariance)


def moments(x: Tensor, covariance: bool = False) -> Moments:
    """Each channel's mean and variance in at least float32, or with the covariance in float64."""
    count = flatten_positions(x).shape[2]
    if not covariance:
        x = at_least_float32(x)
        mean = x.mean((2, 3))  # on a CPU, two passes take a third of the time of torch.var_mean
        return Moments(count, mean, (x - mean[..., None, None]).square().mean((2, 3)))
    # Whitening magnifies the smallest eigenvalues, which float32 would fill with rounding error.
    x = in_float64(flatten_positions(x))
    # Measured from one of its own entries, a flat channel is exactly zero.
    origin = x[..., :1].detach()
    x = x - origin
    offset = x.mean(2, keepdim=True)
    x = x - offset
    matrix = x @ x.mT / count
    return Moments(count, (origin + offset)[..., 0], matrix.diagonal(dim1=1, dim2=2), matrix)


def gram_matrix(x: Tensor) -> Tensor:
    """XᵀX / N, which is Σ + μμᵀ: `(M, C, C)`, comparable between pictures of any size."""
    features = at_least_float32(flatten_positions(x))
    with torch.autocast(x.device.type, enabled=False):
        return (features @ features.mT / features.shape[2]).to(x.dtype)


def at_least_float32(x: Tensor) -> Tensor:
    """Widen half precision, whose sums of squares overflow, and leave float64 as it is."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def flatten_positions(x: Tensor) -> Tensor:
    """`(M, C, N)`: each picture's matrix X, transposed."""
    if x.ndim != 4 or not x.is_floating_point() or 0 in x.shape[1:]:
        raise CourseError(
            f"Expected floating-point features (M, C, H, W), got {x.dtype} {tuple(x.shape)}."
        )
    return x.flatten(2)
