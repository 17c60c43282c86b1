import pytest
import torch

from course_lib import CourseError
from course_lib.data.pictures import open_picture, square, to_tensor
from course_lib.data.samples import sample_path
from course_lib.methods.gatys import Description, describe, gatys, gatys_loss

PHOTO, PAINTING = (
    to_tensor(square(open_picture(sample_path(name)), 40)) for name in ("castle", "night-cafe")
)


def test_the_loss_by_hand():
    goal = Description(torch.full((4,), 2.0), [torch.ones(1, c, c) for c in (64, 128)])
    found = Description(torch.full((4,), 3.0), [3 * gram for gram in goal.grams])
    assert gatys_loss(found, goal, 10) == pytest.approx(1 / 4 + 10 * (4 + 4 / 4))


def test_a_few_steps_approach_the_style_and_show_progress(capsys):
    before = PHOTO.clone()
    y = gatys(PHOTO, PAINTING, steps=20)
    goal = Description(describe(PHOTO[None]).content, describe(PAINTING[None]).grams)
    start, end = (gatys_loss(describe(x[None]), goal, 100) for x in (PHOTO, y))
    assert end < 0.3 * start and torch.equal(PHOTO, before)
    assert "/20" in capsys.readouterr().err


def test_no_share_of_a_style_leaves_the_picture_alone():
    assert torch.equal(gatys(PHOTO, PAINTING, alpha=0, quiet=True), PHOTO)
    blended = gatys(PHOTO, [PAINTING, PHOTO], weights=[0, 2], steps=20, quiet=True)
    # VGG's routes with and without gradients round differently.
    torch.testing.assert_close(blended, PHOTO, atol=1e-4, rtol=0)


def test_a_style_of_weight_zero_has_no_say():
    blended = gatys(PHOTO, [PHOTO.flip(0), PAINTING], weights=[0, 2], steps=3, quiet=True)
    assert torch.equal(blended, gatys(PHOTO, PAINTING, steps=3, quiet=True))
    assert not torch.equal(blended, PHOTO)


@pytest.mark.parametrize("shape", [(1, 1), (3, 35)])
def test_tiny_black_pictures(shape):
    black = -torch.ones(3, *shape)
    for content, style in [(black, PAINTING), (PHOTO, black)]:
        y = gatys(content, style, steps=3, quiet=True)
        assert y.shape == content.shape and y.abs().max() <= 1


def test_a_picture_too_large_to_optimise_is_refused():
    with pytest.raises(CourseError, match="at most 2 megapixels"):
        gatys(torch.zeros(3, 1500, 1500), PAINTING)
