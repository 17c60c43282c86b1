import copy

import pytest
import torch
from torch.nn import functional as F

import course_lib
from course_lib import CourseError
from course_lib.data.feeds import Description
from course_lib.methods import METHODS
from course_lib.metrics.paired import roughness
from course_lib.ops.adversarial import OBJECTIVES
from course_lib.training.hardware import Hardware
from course_lib.training.updates import Updates

DATA = Description(("sketch", "photo"), size=32)


def build(name, **changes):
    torch.manual_seed(0)
    small = {"width": 4, "critic_width": 4, "augment": "none", "lr": 0}
    return METHODS[name](METHODS[name].presets["cpu"].with_changes(small | changes), DATA)


def take_step(method, x, y, number=0):
    updates = Updates(method, Hardware(torch.device("cpu")))
    updates.number = number
    updates.follow_schedules()
    updates.logged = updates.take_step((x, y))
    return {name: torch.tensor(loss) for name, loss in updates.take_losses().items()}


@pytest.fixture
def batch():
    return torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(1)) * 2 - 1


def test_paper_presets_have_the_published_parameter_counts():
    assert course_lib.info("pix2pix", "paper")["parameters"] == {
        "generator": 54_413_955,
        "discriminator": 2_768_705,
    }
    counts = course_lib.info("cyclegan", "paper")["parameters"]
    assert list(counts.values()) == [11_378_179, 11_378_179, 2_764_737, 2_764_737]


def test_pix2pix_logs_the_papers_objective(batch):
    x, y = batch
    method = build("pix2pix", dropout=0, objective="log", critic_norm="instance", l1=100)
    with torch.no_grad():
        fake = method.generator(x)
        real_score, fake_score = (method.discriminator(torch.cat([x, z], 1)) for z in (y, fake))
    bce, ones = F.binary_cross_entropy_with_logits, torch.ones_like(real_score)
    expected = {
        "critic": (bce(real_score, ones) + bce(fake_score, 0 * ones)) / 2,
        "adversarial": bce(fake_score, ones),
        "l1": 100 * F.l1_loss(fake, y),
    }
    torch.testing.assert_close(take_step(method, x, y), expected)


def test_pix2pix_meets_its_critic_after_the_warm_up(batch):
    method = build("pix2pix", steps=10, warm_up=0.5)
    assert take_step(method, *batch, number=4).keys() == {"l1"}
    assert take_step(method, *batch, number=5).keys() == {"l1", "critic", "adversarial"}


def test_roughness_forgives_a_wrong_colour_and_counts_a_blotch_by_its_rim():
    error = torch.full((1, 1, 4, 5), 0.7)
    assert roughness(error) == 0
    error[..., 1, 2] += 1
    assert roughness(error).item() == pytest.approx(2 / 15 + 2 / 16)


def test_hints_go_on_the_input_alone_and_some_inputs_get_none():
    x, y = torch.ones(200, 3, 16, 16), torch.zeros(200, 3, 16, 16)
    hinted, target = build("pix2pix", hints=20).varied(x, y)
    dabs = (hinted[:, 0] == 0).sum((1, 2))
    assert torch.equal(target, y) and dabs.max() == 20 and 10 <= (dabs == 0).sum() <= 30


def test_cyclegan_logs_the_papers_objective(batch):
    x, y = batch
    m = build("cyclegan", objective="least-squares", cycle=10, identity=5)
    G, back = m.generator_xy, m.generator_yx

    def squared(scores, target):
        return (scores - target).square().mean()

    with torch.no_grad():
        expected = {
            "adversarial_y": squared(m.discriminator_y(G(x)), 1),
            "adversarial_x": squared(m.discriminator_x(back(y)), 1),
            "cycle": 10 * (F.l1_loss(back(G(x)), x) + F.l1_loss(G(back(y)), y)),
            "identity": 5 * (F.l1_loss(G(y), y) + F.l1_loss(back(x), x)),
            "critic_x": (squared(m.discriminator_x(x), 1) + squared(m.discriminator_x(back(y)), 0))
            / 2,
            "critic_y": (squared(m.discriminator_y(y), 1) + squared(m.discriminator_y(G(x)), 0))
            / 2,
        }
    torch.testing.assert_close(take_step(m, x, y), expected)


@pytest.mark.parametrize("name", ["pix2pix", "cyclegan"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_moves_the_networks_whose_turn_it_is(name, objective, batch):
    method = build(name, objective=objective, lr=1e-3, critic_steps=2)
    for number, generators_move in [(0, True), (1, False)]:
        before = copy.deepcopy(method)
        losses = take_step(method, *batch, number)
        assert any("penalty" in term for term in losses) == (objective == "wgan-gp")
        for network in method.parameter_counts():
            old, new = (next(m.get_submodule(network).parameters()) for m in (before, method))
            assert torch.equal(old, new) == ("generator" in network and not generators_move)


@pytest.mark.parametrize("name", ["pix2pix", "cyclegan"])
@pytest.mark.parametrize("seed", [None, 3])
def test_a_result_does_not_depend_on_the_batch(name, seed, batch, device):
    model, x = build(name).for_inference().to(device), batch[0]
    together, alone = model.translate(x, seed=seed), model.translate(x[2], seed=seed)
    assert together.device == x.device
    torch.testing.assert_close(
        together[2], alone, atol=2e-3 if device.type == "cuda" else 1e-5, rtol=0
    )


def test_the_small_cyclegan_has_no_norm_and_starts_near_its_input(batch):
    model = build("cyclegan")
    x = F.interpolate(batch[0][..., :2, :2], size=32, mode="bilinear")
    assert F.l1_loss(model.translate(x), x) < 0.5 * x.abs().mean()
    changed = torch.cat([x, -x], dim=3).repeat(1, 1, 1, 2)
    other = changed.clone()
    other[..., -8:] = 1  # a norm would carry this to the far side
    torch.testing.assert_close(*(model.translate(z)[..., :8] for z in (changed, other)))


def test_dropout_acts_only_with_a_seed(batch):
    model, x = build("pix2pix"), batch[0]  # in training mode, even
    assert torch.equal(model.translate(x), model.translate(x))
    assert torch.equal(model.translate(x, seed=0), model.translate(x, seed=0))
    assert not torch.equal(model.translate(x, seed=0), model.translate(x, seed=1))
    assert not torch.equal(model.translate(x, seed=0), model.translate(x))
    assert model.generator.training


@torch.no_grad()
def test_directions_go_by_name(batch):
    model, x = build("cyclegan"), batch[0]
    assert torch.equal(model.translate(x), model.generator_xy(x))
    assert torch.equal(model.translate(x, to="Sketch"), model.generator_yx(x))
    assert torch.equal(model.translate(x, source="photo"), model.generator_yx(x))
    with pytest.raises(CourseError, match="only sketch to photo"):
        build("pix2pix").translate(x, to="sketch")
    with pytest.raises(CourseError, match="Unknown domain"):
        model.translate(x, to="")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"widht": 3}, "Unknown setting 'widht'"),
        ({"batch": "2.5"}, "batch must be a whole number of at least 1"),
        ({"lr": "nan"}, "lr must be a number"),
        ({"objective": "mse"}, "Unknown objective"),
        ({"skips": "maybe"}, "Unknown value of skips"),
        ({"augment": "blur"}, "Unknown augmentation"),
        ({"critic_halvings": 4}, "48 px or more"),
        ({"l1": 0, "adversarial": 0}, "nothing to learn"),
    ],
)
def test_bad_settings_are_named(change, cause):
    with pytest.raises(CourseError, match=cause):
        build("pix2pix", **change)
