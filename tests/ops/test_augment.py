import pytest
import torch

from course_lib.ops.augment import AUGMENTATIONS, augment, warp
from course_lib.ops.randomness import seeded


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_stacked_pictures_change_alike_and_pass_a_gradient(name, device):
    with seeded(0, device=device):
        x = torch.rand(1, 3, 16, 16, device=device).repeat(8, 2, 1, 1).requires_grad_()
        y = augment(x, [name])
    torch.testing.assert_close(y[:, :3], y[:, 3:])
    assert y.std(0).max() > 0.05  # each picture has its own draw
    assert torch.autograd.grad(y.square().sum(), x)[0].count_nonzero() > x.numel() / 2


def test_shift_moves_by_up_to_an_eighth_in_every_direction():
    x = torch.zeros(600, 3, 16, 16)
    x[:, :, 8, 8] = 1
    with seeded(0):
        places = augment(x, ["shift"])[:, 0].nonzero()[:, 1:] - 8
    assert set(map(tuple, places.tolist())) == {(i, j) for i in range(-2, 3) for j in range(-2, 3)}


def test_cutout_removes_up_to_a_quarter():
    with seeded(0):
        removed = 1 - augment(torch.ones(200, 3, 16, 16), ["cutout"]).mean((1, 2, 3))
    assert removed.max() == 0.25 and removed.min() >= 1 / 16


def test_seeded_draws_depend_on_the_key_alone_and_leave_the_callers_state(device):
    def draw(*key):
        with seeded(*key, device=device):
            return torch.rand(4, device=device).tolist()

    torch.manual_seed(5)
    expected = torch.rand(4, device=device)
    torch.manual_seed(5)
    assert draw(1, 2) == draw(1, 2) != draw(2, 1)
    assert torch.equal(torch.rand(4, device=device), expected)


def test_a_warp_keeps_a_pair_aligned_its_middle_in_place_and_its_gaps_white(device):
    x = torch.ones(64, 6, 33, 33, device=device)
    x[:, :, 8:25, 8:25] = -1
    with seeded(0, device=device):
        torch.testing.assert_close(warp(x, 0), x, atol=1e-4, rtol=0)
        y, black = warp(x, 0.2), warp(-torch.ones_like(x), 0.2)
    assert torch.equal(y[:, :3], y[:, 3:]) and y[..., 16, 16].max() < -0.99
    # The area is divided by a determinant, between 0.8² - 0.2² and 1.2² + 0.2².
    areas = (y[:, 0] < 0).sum((1, 2)) / 17**2
    assert 1 / 1.55 < areas.min() < 0.9 and 1.1 < areas.max() < 1 / 0.57
    assert black.max() == 1
