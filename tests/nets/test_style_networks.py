import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from course_lib import CourseError
from course_lib.nets.codes import Codes
from course_lib.nets.diagonal import GatedLayer
from course_lib.nets.equalised import Linear
from course_lib.nets.layers import fused_instance_norm
from course_lib.nets.sni import SNIGenerator
from course_lib.nets.style_critic import StyleCritic, minibatch_deviation
from course_lib.nets.style_generator import Plan, Stage
from course_lib.nets.stylegan import StyleGANGenerator

PLAN, CPU = Plan(32, 128, 8, latent=6, mapping_depth=2, mapping_rate=0.01), torch.device("cpu")


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("height", [4, 2200])
def test_the_fused_norm_gives_each_picture_its_own_gain_and_shift(device, layout, height):
    x, (gain, shift) = torch.randn(2, 3, height, 5).to(device), torch.randn(2, 2, 3).to(device)
    expected = F.instance_norm(x) * gain[..., None, None] + shift[..., None, None]
    assert_close(fused_instance_norm(x.contiguous(memory_format=layout), gain, shift), expected)


def test_an_equalised_layer_starts_alike_and_learns_at_its_rate():
    for rate in (1, 0.01):
        layer = Linear(400, 50, rate=rate)
        before = layer.scaled_weight().detach()
        assert before.std() == pytest.approx(1 / 20, rel=0.03)
        layer(torch.ones(1, 400)).sum().backward()
        torch.optim.Adam(layer.parameters(), lr=0.1).step()
        moved = (before - layer.scaled_weight().detach()).mean()
        assert moved == pytest.approx(0.1 * rate / 20, rel=1e-3)


def test_minibatch_deviation_by_hand():
    x = torch.tensor([0.0, 0, 2, 2, 6]).view(5, 1, 1, 1)
    # The groups are (0, 0, 2, 2) and (6, 0, 0, 2).
    assert_close(minibatch_deviation(x)[:, 1].flatten(), torch.tensor([1, 1, 1, 1, 6**0.5]))
    assert minibatch_deviation(x[:1])[0, 1] == pytest.approx(0, abs=1e-3)


def test_a_fade_begins_with_the_networks_of_the_resolution_before():
    generator, critic = StyleGANGenerator(PLAN), StyleCritic(PLAN, "plain")
    codes = generator.map(generator.draw(3, CPU))
    coarse, begun, done = (generator(codes, s) for s in (Stage(16), Stage(32, 0), Stage(32)))
    assert_close(begun, F.interpolate(coarse, scale_factor=2))
    assert_close(generator(codes, Stage(32, 0.25)), 0.75 * begun + 0.25 * done)
    assert_close(critic(begun, Stage(32, 0)), critic(coarse))


def test_each_sni_code_reaches_only_its_own_cells():
    generator = SNIGenerator(PLAN, (1, 1, 4))
    a, b = (generator.map(generator.draw(1, CPU)) for _ in range(2))

    def changed(**edit):
        before, after = (generator.start.project(c.content) for c in (a, a.mix(b, **edit)))
        return (before != after).any(1)[0]

    assert changed(content=[2], where=(5, 3)).nonzero().tolist() == [[5, 3]]
    quarter = changed(content=[1], where=(0, 1))
    assert quarter[:4, 4:].all() and quarter.sum() == 16
    assert changed(content=[0]).all() and not changed(style=[0]).any()


def test_a_gate_acts_only_where_it_is_uneven():
    layer, x = GatedLayer(nn.Identity(), 1, 2, gain=1.0), torch.arange(1.0, 5).view(1, 1, 2, 2)

    def gated(*logits):
        y = layer(x, torch.zeros(1, 2), torch.tensor(logits).view_as(x)).flatten()
        return torch.where(y < 0, y / 0.2, y)  # before the leaky ReLU

    assert_close(gated(0.0, 0, 0, 0), torch.tensor([-3, -1, 1, 3]) / 5**0.5)
    assert_close(gated(99.0, -99, -99, -99), torch.tensor([-3, -3, 1, 5]) / 11**0.5)


def filled(count, value):
    return Codes(
        torch.full((count, 3, 2), value),
        (torch.full((count, 1, 2, 2), value), torch.full((count, 1, 4, 4), value)),
        (torch.full((count, 1, 2, 2), value),),
    )


def test_edits_change_what_they_name_and_leave_the_originals():
    zero, ones = filled(1, 0.0), filled(4, 1.0)
    mixed = zero.mix(ones, style=[-1], noise=[1], content=[0], where=(0, slice(None)))
    assert len(mixed) == 4 and mixed.style[3, :, 0].tolist() == [0, 0, 1]
    assert [n[0].sum() for n in mixed.noise] == [0, 4]
    assert mixed.content[0][2, 0].tolist() == [[1, 1], [0, 0]]
    assert [n[0].sum() for n in ones.without_noise([0]).noise] == [0, 16]
    assert not zero.style.any() and ones.noise[0].all()


def test_a_path_moves_style_and_content_and_keeps_the_noise():
    path = filled(1, 2.0).lerp(filled(1, 4.0), torch.tensor([0, 0.5, 1]))
    assert path.style[:, 0, 0].tolist() == path.content[0][:, 0, 0, 0].tolist() == [2, 3, 4]
    assert path.noise[1][:, 0, 0, 0].tolist() == [2, 2, 2]


def test_impossible_edits_are_named():
    with pytest.raises(CourseError, match="no style input 3"):
        filled(1, 0.0).mix(filled(1, 1.0), style=[3])
    with pytest.raises(CourseError, match="2 and 3 pictures"):
        filled(2, 0.0).mix(filled(3, 1.0), style=[0])
    with pytest.raises(CourseError, match="2 and 3 pictures"):
        filled(2, 0.0).lerp(filled(3, 1.0), 0.5)
