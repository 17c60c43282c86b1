from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from course_lib.ops.convolution import MatrixRoutes, by_winograd

ROUTED = {
    "winograd": (partial(nn.Conv2d, 64, 128, 3, 1, 1), (2, 64, 12, 12)),
    "ragged tiles": (partial(nn.Conv2d, 64, 128, 3), (1, 64, 15, 21)),
    "same": (partial(nn.Conv2d, 64, 128, 3, padding="same", bias=False), (3, 64, 9, 10)),
    "four wide": (partial(nn.Conv2d, 64, 128, 4, 1, 1), (2, 64, 12, 11)),
    "several pieces": (partial(nn.Conv2d, 256, 32, 3, 1, 1), (1, 256, 50, 48)),
    "patches": (partial(nn.Conv2d, 128, 256, 4, 2, 1), (2, 128, 5, 6)),
    "transposed": (partial(nn.ConvTranspose2d, 256, 128, 4, 2, 1), (2, 256, 3, 2)),
}
LEFT_ALONE = {
    "narrow": (partial(nn.Conv2d, 3, 128, 3), (2, 3, 16, 16)),
    "dilated": (partial(nn.Conv2d, 64, 128, 3, dilation=2), (2, 64, 16, 16)),
    "grouped": (partial(nn.Conv2d, 128, 128, 3, groups=2), (2, 128, 16, 16)),
    "oblong": (partial(nn.Conv2d, 64, 128, 3, padding=(1, 0)), (2, 64, 16, 16)),
    "extended": (partial(nn.ConvTranspose2d, 256, 128, 3, 2, 1, 1), (1, 256, 2, 2)),
}
CASES = ROUTED | LEFT_ALONE | {"to RGB": (partial(nn.Conv2d, 8, 3, 7, 1, 3), (2, 8, 6, 10))}


def derivatives(layer, x):
    """The output, and the gradients of a loss that holds a gradient penalty."""
    y = layer(x.requires_grad_())
    (slope,) = torch.autograd.grad(F.softplus(y).sum(), x, create_graph=True)
    return y, slope, *torch.autograd.grad(slope.square().sum(), [x, *layer.parameters()])


@pytest.mark.parametrize("name", CASES)
def test_each_route_agrees_with_torch_in_float64(name, monkeypatch):
    monkeypatch.setattr("course_lib.ops.convolution.LEAST_WORK", 0)
    torch.manual_seed(0)
    make, shape = CASES[name]
    layer, x = make(), torch.randn(shape)
    with MatrixRoutes():
        found = derivatives(layer, x.clone())
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            inferred = layer(x)
    expected = derivatives(layer.double(), x.double())
    for ours, theirs in zip((inferred, *found), (expected[0], *expected), strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() < 3e-5 * theirs.norm()
    used_torchs = torch.ops.aten.convolution in counter.get_flop_counts()["Global"]
    assert used_torchs == (name not in ROUTED)


def test_winograd_keeps_no_more_for_the_backward_pass_than_its_arguments():
    x, weight = torch.randn(2, 8, 12, 12, requires_grad=True), torch.randn(8, 8, 3, 3)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()), lambda t: t):
        by_winograd(x, weight.requires_grad_(), padding=1)
    assert sum(kept) <= x.numel() + weight.numel() + 16 * 36  # and one constant matrix


@pytest.mark.parametrize("name", ["patches", "transposed", "to RGB"])
def test_routes_in_bfloat16_agree_with_torch_in_float64(name):
    torch.manual_seed(0)
    make, shape = CASES[name]
    layer, x = make(), torch.randn(shape)
    with torch.autocast("cpu"), MatrixRoutes():
        found = derivatives(layer, x.clone())
    assert found[0].dtype == torch.bfloat16
    for ours, theirs in zip(found, derivatives(layer.double(), x.double()), strict=True):
        assert (ours - theirs).norm() < 0.03 * theirs.norm()
