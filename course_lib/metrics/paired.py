"""Errors against a known truth. Batches `(M, C, H, W)` in [-1, 1] give one value per picture."""

import torch
from torch import Tensor
from torch.nn import functional as F

RANGE = 2.0


def l1(x: Tensor, truth: Tensor) -> Tensor:
    """Mean absolute difference."""
    return (x - truth).abs().mean((1, 2, 3))


def roughness(x: Tensor) -> Tensor:
    """The total variation of a whole batch: the mean difference between neighbouring pixels."""
    return x.diff(dim=2).abs().mean() + x.diff(dim=3).abs().mean()


def psnr(x: Tensor, truth: Tensor) -> Tensor:
    """Peak signal-to-noise ratio in decibels, at most 100 so that a perfect match averages."""
    relative_error = (x - truth).square().mean((1, 2, 3)) / RANGE**2
    return -10 * relative_error.clamp_min(1e-10).log10()


def ssim(x: Tensor, truth: Tensor) -> Tensor:
    """Structural similarity (Wang et al. 2004) in 11 px Gaussian windows of deviation 1.5."""
    channels = x.shape[1]
    bell = torch.exp(-((torch.arange(11, device=x.device, dtype=x.dtype) - 5) ** 2) / (2 * 1.5**2))
    row = (bell / bell.sum()).expand(channels, 1, 1, 11)

    def local_mean(z: Tensor) -> Tensor:
        return F.conv2d(F.conv2d(z, row, groups=channels), row.mT, groups=channels)

    a, b = (x + 1) / RANGE, (truth + 1) / RANGE  # brightness is measured from black
    mean_a, mean_b = local_mean(a), local_mean(b)
    variances = local_mean(a * a + b * b) - mean_a**2 - mean_b**2
    covariance = local_mean(a * b) - mean_a * mean_b
    brightness = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return (brightness * structure).mean((1, 2, 3))
