import torch

from course_lib.ops.hints import dabbed
from course_lib.ops.randomness import seeded


def test_a_dab_is_a_disc_in_the_colour_of_a_pixel_that_is_not_white(device):
    sketch, truth = (
        torch.ones(1, 3, 56, 70, device=device),
        torch.ones(1, 3, 56, 70, device=device),
    )
    truth[0, :, 10, 60] = colour = torch.tensor([1.0, -0.5, 0.25], device=device)
    sketch[..., 10, 60] = -1
    (painted,) = dabbed(sketch, truth, count=1)
    places = {(row - 10, column - 60) for row, column in (painted[1] < 0).nonzero().tolist()}
    assert places == {(i, j) for i in range(-2, 3) for j in range(-2, 3) if abs(i) + abs(j) <= 2}
    assert torch.equal(painted[:, 12, 60], colour) and painted[:, 10, 60].max() == -1


def test_each_picture_gets_its_share_of_the_dabs():
    truth = torch.full((3, 3, 16, 16), -1.0)  # at this size a dab is one pixel
    with seeded(0):
        painted = dabbed(-truth, truth, count=10, share=torch.tensor([[-0.1], [0.5], [1.0]]))
    assert (painted[:, 0] == -1).sum((1, 2)).tolist() == [0, 5, 10]
