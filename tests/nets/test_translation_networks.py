import pytest
import torch
from torch import nn
from torch.nn import functional as F

from course_lib.nets.layers import DoublingConv, HalvingConv, InstanceNorm
from course_lib.nets.patchgan import PatchGAN
from course_lib.nets.pool import ImagePool
from course_lib.nets.resnet import ResNetGenerator
from course_lib.nets.tiling import run_any_size
from course_lib.nets.unet import UNet

GENERATORS = {
    "unet": lambda: UNet(width=4, max_width=8, depth=3).eval(),
    "resnet": lambda: ResNetGenerator(width=4, blocks=1),
    "unet-smooth": lambda: UNet(width=4, max_width=8, depth=3, smooth=True).eval(),
    "resnet-smooth": lambda: ResNetGenerator(width=4, blocks=2, smooth=True, shortcut=8),
}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def without_norms(network):
    for layer in network.modules():
        if isinstance(layer, InstanceNorm):
            layer.forward = lambda x: x
    return network


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_affine_instance_norm_is_batch_norm_of_one_picture(layout, device):
    norm = InstanceNorm(5, affine=True).to(device)
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    x = torch.randn(3, 5, 6, 7, device=device).contiguous(memory_format=layout).requires_grad_()
    expected = torch.cat(
        [F.batch_norm(one, None, None, norm.weight, norm.bias, training=True) for one in x.split(1)]
    )
    y, probe, inputs = norm(x), torch.randn_like(expected), (x, norm.weight, norm.bias)
    assert y.is_contiguous(memory_format=layout)
    torch.testing.assert_close(y, expected)
    torch.testing.assert_close(
        torch.autograd.grad(y, inputs, probe), torch.autograd.grad(expected, inputs, probe)
    )


@pytest.mark.parametrize(("halvings", "patch"), [*enumerate([1, 16, 34, 70, 142])])
def test_one_score_sees_the_stated_patch(halvings, patch):
    x = torch.randn(1, 3, 192, 192, requires_grad=True)
    scores = PatchGAN(width=8, halvings=halvings, norm="none")(x)
    middle = scores.shape[2] // 2
    scores[0, 0, middle, middle].backward()
    assert x.grad.abs().sum((0, 1, 2)).count_nonzero() == patch


@pytest.mark.parametrize("name", GENERATORS)
def test_reach_bounds_the_receptive_field(name):
    network = without_norms(GENERATORS[name]()).double()
    for column in range(64, 64 + network.multiple):
        x = torch.randn(1, 3, 16, 128, dtype=torch.float64, requires_grad=True)
        network(x)[..., column].sum().backward()
        seen = x.grad.abs().sum((0, 1, 2)).nonzero()
        assert network.reach / 4 < (seen - column).abs().max() <= network.reach


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("size", [(1, 1), (37, 1001), (65, 64)])
@torch.no_grad()
def test_any_size_comes_back_at_that_size(name, size):
    y = run_any_size(GENERATORS[name](), torch.rand(2, 3, *size))
    assert y.shape == (2, 3, *size) and y.isfinite().all()


@pytest.mark.parametrize("name", GENERATORS)
@torch.no_grad()
def test_tiles_join_without_seams_and_share_the_whole_pictures_statistics(name):
    network = GENERATORS[name]()
    x = torch.rand(1, 3, 500, 620) * 0.5 + torch.linspace(-1, 0.5, 620)  # no tile is like the whole
    whole, tiled = run_any_size(network, x), run_any_size(network, x, most_pixels=384**2)
    assert 0 < (tiled - whole).abs().mean() < 0.15 * whole.std()
    torch.testing.assert_close(run_any_size(network, x), whole)  # the pins are released
    without_norms(network)
    torch.testing.assert_close(
        run_any_size(network, x, most_pixels=384**2), run_any_size(network, x), atol=1e-8, rtol=1e-3
    )


def test_the_papers_unet_drops_out_in_decoder_layers_two_to_four():
    decoder = UNet(width=1, max_width=2).decoder
    assert [n for n, up in enumerate(decoder, 1) if isinstance(up[-1], nn.Dropout)] == [2, 3, 4]


@pytest.mark.parametrize("batch", [1, 4, 9])
def test_the_pool_hands_back_each_fake_once_and_about_half_are_old(batch, device):
    pool, steps = ImagePool(6, 1, 1).to(device), 300
    fakes = torch.arange(1.0, steps * batch + 1, device=device).view(steps, batch, 1, 1, 1)
    shown = torch.stack([pool(each, step) for step, each in enumerate(fakes)])
    assert (shown != fakes).sum() / steps == pytest.approx(min(batch, 6) / 2, rel=0.2)
    assert shown.min() > 0  # never an empty slot
    later = torch.cat([shown[6:].flatten(), pool.stored.flatten()])
    assert len(later.unique()) == len(later)


@pytest.mark.parametrize("shape", [(2, 3, 6, 6), (1, 3, 5, 8)])
def test_folded_resampling_equals_resampling_and_convolving_in_turn(shape):
    torch.manual_seed(0)
    x, up, down = torch.randn(shape), DoublingConv(3, 4), HalvingConv(3, 4)
    large = F.interpolate(x, scale_factor=2)
    for before, after in (("constant", "constant"), ("replicate", "reflect")):
        expected = F.conv2d(F.pad(large, [1] * 4, after), up.weight, up.bias)
        torch.testing.assert_close(up(F.pad(x, [1] * 4, before)), expected)
    expected = F.avg_pool2d(F.conv2d(x, down.weight, down.bias, padding=1), 2)
    torch.testing.assert_close(down(x), expected)
