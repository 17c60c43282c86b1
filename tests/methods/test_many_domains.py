"""DiscoGAN, OT-CycleGAN, the StarGANs and CollaGAN: their counts, losses and inference."""

import itertools

import pytest
import torch
from skimage.metrics import structural_similarity
from torch.nn import functional as F

import course_lib
from course_lib import CourseError
from course_lib.data.feeds import Description
from course_lib.methods import METHODS
from course_lib.methods.collagan import structure_loss
from course_lib.methods.discogan import feature_matching
from course_lib.methods.labels import Labels
from course_lib.nets.tiling import run_any_size
from course_lib.ops.operators import undersample
from course_lib.training.hardware import Hardware
from course_lib.training.updates import Updates

CLASSES = Description(("a", "b", "c"), size=32, rivals=([1, 2], [0, 2], [0, 1]), sets=(0, 0, 0))
# Two sets: hair colours and a smile, and two moods.
JOINT = Description(
    ("black", "blond", "smiling", "not-smiling", "calm", "angry"),
    size=32,
    rivals=([1], [0], [3], [2], [5], [4]),
    sets=(0, 0, 0, 0, 1, 1),
)
MEASURED = Description(("measured", "clean"), size=32, simulated=True)
SCENES = Description(("a", "b", "c", "d"), size=32)


def build(name, data, **changes):
    torch.manual_seed(0)
    settings = METHODS[name].presets["cpu"]
    small = {"width": 4, "critic_width": 4, "lr": 0, "warm_up": 0, "r1": 0, "augment": "none"}
    small = {key: value for key, value in small.items() if hasattr(settings, key)}
    return METHODS[name](settings.with_changes(small | changes), data)


def take_step(method, *batch, number=0):
    updates = Updates(method, Hardware(torch.device("cpu")))
    updates.number = number
    updates.follow_schedules()
    updates.logged = updates.take_step(batch)
    return updates.take_losses()


def pictures(*shape, size=32):
    return torch.rand(*shape, 3, size, size, generator=torch.Generator().manual_seed(1)) * 2 - 1


def close(losses, expected):
    assert {key: losses[key] for key in expected} == pytest.approx(
        {key: value.item() for key, value in expected.items()}, rel=1e-4, abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("discogan", [5_513_856, 5_513_856, 2_765_568, 2_765_568]),
        ("stargan", [8_430_528, 44_762_048]),
        ("stargan2", [33_892_995, 3_259_072, 20_949_760, 20_852_803]),
        ("collagan", [89_969_216, 44_782_592]),
    ],
)
def test_paper_presets_have_the_published_parameter_counts(name, counts):
    assert list(course_lib.info(name, "paper")["parameters"].values()) == counts


def test_stargan_has_the_published_counts_with_its_mask_vector():
    data = Description(tuple("abcdefghijklm"), rivals=([],) * 13, sets=(0,) * 5 + (1,) * 8)
    settings = METHODS["stargan"].presets["paper"].with_changes({"size": 256, "joint": 2})
    with torch.device("meta"):
        counts = METHODS["stargan"](settings, data).parameter_counts()
    assert list(counts.values()) == [8_461_888, 45_147_072]


def test_feature_matching_compares_batch_means_and_sums_over_layers():
    real = [torch.tensor([[0.0, 0.0], [2.0, 4.0]]), torch.tensor([[1.0], [1.0]])]
    fake = [torch.tensor([[2.0, 0.0], [2.0, 0.0]]), torch.tensor([[0.0], [6.0]])]
    assert feature_matching(real, fake) == (1 + 4) / 2 + 4


def test_discogan_follows_the_authors_turns_and_weights():
    paper = dict(take_turns=True, early_steps=3, cycle=0.5, squared=True, norm=True)
    method, (x, y) = (
        build("discogan", Description(("x", "y"), size=64), **paper),
        pictures(2, 3, size=64),
    )
    assert take_step(method, x, y, number=0).keys() == {"critic_x", "critic_y"}
    G, F_ = method.generator_xy, method.generator_yx
    error = F.mse_loss((F_(G(x)) + 1) / 2, (x + 1) / 2) + F.mse_loss(
        (G(F_(y)) + 1) / 2, (y + 1) / 2
    )
    fooled = -F.logsigmoid(method.discriminator_y(G(x))[0]).mean()
    for number, share in ((1, 0.01), (4, 0.5)):
        expected = {"cycle": share * error, "adversarial_y": (1 - share) * 0.1 * fooled}
        close(take_step(method, x, y, number=number), expected)


def test_discogans_warm_up_teaches_both_generators_to_copy_both_domains():
    method = build("discogan", Description(("x", "y"), size=64), warm_up=0.5, lr=1e-3)
    x, y = pictures(2, 3, size=64)
    G, back = method.generator_xy, method.generator_yx
    expected = {"copy": (F.l1_loss(G(x), x) + F.l1_loss(G(y), y)) / 2}
    close(take_step(method, x, y), expected)
    assert F.l1_loss(G(x), x) + F.l1_loss(G(y), y) < 2 * expected["copy"]
    assert torch.equal(G(x), back(x))


def test_discogans_batch_norm_remembers_real_inputs_and_inference_ignores_the_batch():
    method = build("discogan", Description(("x", "y"), size=64), norm=True)
    x, y = pictures(2, 3, size=64)
    take_step(method, x, y)
    assert method.generator_xy.encoder[1][1].num_batches_tracked == 1
    model = method.for_inference()
    torch.testing.assert_close(model.translate(x, seed=1)[0], model.translate(x[0]))


def test_the_known_operator_needs_one_generator_and_one_critic():
    method, (y, x) = build("ot-cyclegan", MEASURED, cycle=2), pictures(2, 3)
    assert list(method.parameter_counts()) == ["generator", "discriminator"]
    R, D = method.generator, method.discriminator
    expected = {
        "critic_x": (D(R(y)).mean() - D(x).mean()) / 2,
        "against_critic_x": -D(R(y)).mean(),
        "cycle_x": 2 * torch.linalg.vector_norm(R(undersample(x)) - x, dim=(1, 2, 3)).mean(),
        "cycle_y": 2 * torch.linalg.vector_norm(undersample(R(y)) - y, dim=(1, 2, 3)).mean(),
    }
    losses = take_step(method, y, x)
    close(losses, expected)
    assert losses.keys() - expected.keys() == {"critic_x_penalty"}


@pytest.mark.parametrize("forward", ["kernel", "network"])
def test_a_learned_operator_has_its_own_critic_and_translates_back(forward):
    method, (y, x) = build("ot-cyclegan", MEASURED, forward=forward, lr=1e-3), pictures(2, 3)
    before = method.translate(x, to="measured")
    assert {"critic_y", "critic_y_penalty", "against_critic_y"} < take_step(method, y, x).keys()
    assert not torch.equal(before, method.translate(x, to="measured"))


def test_grey_scans_stay_grey():
    grey = pictures(4, 2)[:, :, :1].repeat(1, 1, 3, 1, 1)
    restorer, imputer = build("ot-cyclegan", MEASURED, lr=1e-3), build("collagan", SCENES, lr=1e-3)
    take_step(restorer, *grey[:2]), take_step(imputer, *grey)
    for y in (restorer.translate(grey[0]), imputer.translate({"a": grey[0]})):
        assert y.std(1).max() < 1e-4 < y.std()


def test_the_label_vector_zeroes_the_other_set_and_names_its_own():
    labels, label = Labels(JOINT, mask=True), torch.tensor([[0.0, 1, 1, 1, 0]])
    assert labels.vector(label, 0).tolist() == [[0, 1, 1, 0, 0, 1, 0]]
    assert labels.vector(label, 1).tolist() == [[0, 0, 0, 1, 0, 0, 1]]
    assert Labels(JOINT, mask=False).vector(label, 1).tolist() == [[0, 0, 0, 1, 0]]
    assert labels.moved(label, [0, 3]).tolist() == [[1, 0, 0, 1, 0]]  # black, and not smiling


def test_attributes_add_up_their_errors_and_classes_compete():
    labels, label = Labels(JOINT, mask=True), torch.tensor([[0.0, 1, 1, 1, 0]])
    logits = torch.tensor([[0.0, 0, 0, 1, 1]]).mul(9)
    assert labels.loss(logits, label, 0) == pytest.approx(3 * 0.693147)
    assert labels.loss(logits, label, 1) == pytest.approx(0.693147)


def test_stargan_logs_the_papers_objective():
    method = build("stargan", CLASSES, objective="wgan-gp", classify=1, cycle=10)
    x, own, target = pictures(3), torch.eye(3), torch.eye(3)[[2, 0, 1]]
    G, D = method.generator, method.discriminator
    fake = G(x, target)
    expected = {
        "critic": D(fake)[0].mean() - D(x)[0].mean(),
        "class_real": F.cross_entropy(D(x)[1], torch.tensor([0, 1, 2])),
        "adversarial": -D(fake)[0].mean(),
        "class_fake": F.cross_entropy(D(fake)[1], torch.tensor([2, 0, 1])),
        "cycle": 10 * F.l1_loss(G(fake, own), x),
    }
    losses = take_step(method, x, own)
    close(losses, expected)
    assert losses["critic_penalty"] > 0


def test_the_generator_learns_from_every_set_whatever_the_critics_share():
    method = build("stargan", JOINT, joint=2, critic_steps=2)
    assert {s for s, learns in map(method.path, range(4)) if learns} == {0, 1}


def test_stargan_keeps_the_attributes_that_are_not_asked_for():
    model, x = build("stargan", JOINT, joint=2).for_inference(), pictures(1)
    expected = model.generator(x, torch.tensor([[0.0, 1, 1, 0, 0, 1, 0]])).clamp(-1, 1)
    torch.testing.assert_close(model.translate(x, "Smiling", source="blond"), expected)
    torch.testing.assert_close(model.translate(x, "blond, smiling"), expected)
    with pytest.raises(CourseError, match="No picture is both"):
        model.translate(x, "black,blond")


def test_stargan2_logs_the_four_terms_and_its_reward_falls_to_nothing():
    method = build("stargan2", CLASSES, diversity=2, cycle=3, steps=100)
    x, own, target = pictures(2), torch.tensor([0, 1]), torch.tensor([2, 0])
    style, other = torch.randn(2, 2, method.settings.style_length)
    G, E, D = method.generator, method.encoder, method.discriminator
    updates = Updates(method, Hardware(torch.device("cpu")))
    updates.number = 75
    updates.follow_schedules()
    method.play(updates, ["generator"], x, own, target, style, other)
    updates.logged, fake = updates.phases, G(x, style)
    expected = {
        "critic": -F.logsigmoid(D(x, own)).mean() - F.logsigmoid(-D(fake, target)).mean(),
        "adversarial": -F.logsigmoid(D(fake, target)).mean(),
        "style": F.l1_loss(E(fake, target), style),
        "diversity": -0.5 * F.l1_loss(fake, G(x, other)),
        "cycle": 3 * F.l1_loss(G(fake, E(x, own)), x),
    }
    close(updates.take_losses(), expected)


def test_imitation_is_least_when_drawn_codes_are_spread_as_copied_ones_are():
    method, domain = build("stargan2", CLASSES), torch.zeros(1000, dtype=torch.long)
    method.mapping.forward = method.encoder.forward = lambda z, domain: z[:, :1]
    # For standard Gaussians, 2 E|X - Y| - E|X - X'| is 2 / √π.
    alike = method.imitation(torch.randn(1000, 1), domain).item()
    assert alike == pytest.approx(2 / torch.pi**0.5, rel=0.07)
    assert method.imitation(torch.randn(1000, 1) + 1, domain) > 1.3 * alike


def test_imitation_moves_the_mapping_network_alone():
    method = build("stargan2", CLASSES, imitate=True, lr=1e-3)
    before = {name: x.clone() for name, x in method.state_dict().items()}
    x, domains = pictures(2), torch.tensor([0, 1])
    assert take_step(method, x, domains, domains, x, x).keys() == {"imitation"}
    moved = (name for name, x in method.state_dict().items() if not torch.equal(x, before[name]))
    assert {name.partition(".")[0] for name in moved} == {"mapping"}


def test_stargan2_takes_its_style_from_a_seed_or_a_reference_of_any_shape():
    model, x = build("stargan2", CLASSES).for_inference(), pictures(2)
    outputs = [model.translate(x, to, seed=seed) for to, seed in (("a", 0), ("a", 1), ("b", 0))]
    assert all(not torch.equal(a, b) for a, b in itertools.combinations(outputs, 2))
    torch.testing.assert_close(model.translate(x[1], "a", seed=1), outputs[1][1], atol=1e-4, rtol=0)
    wide = F.pad(x[0], [5, 6], value=1.0)
    torch.testing.assert_close(model.style(reference=wide), model.style(reference=x[0]))


@pytest.mark.parametrize("name", ["stargan", "collagan"])
def test_tiles_of_a_conditioned_network_join_without_seams(name):
    network = build(name, CLASSES).generator.eval()
    x = torch.rand(1, 3 if name == "stargan" else 9, 200, 230)
    with torch.no_grad():
        whole, tiled = (
            run_any_size(network, x, torch.eye(3)[:1], most_pixels=n) for n in (10**6, 160**2)
        )
    torch.testing.assert_close(tiled, whole, atol=1e-4, rtol=0)


def test_tiles_keep_their_style():
    network = build("stargan2", CLASSES, depth=1, blocks=0).generator.eval()
    x, styles = torch.rand(1, 3, 400, 400), 3 * torch.randn(2, 1, 32)
    with torch.no_grad():
        whole, other = (network(x, style) for style in styles)
        tiled = run_any_size(network, x, styles[0], most_pixels=360**2)
    assert (tiled - whole).abs().mean() < 0.2 * (other - whole).abs().mean()


def test_collagan_trains_on_every_subset_and_never_sees_its_target():
    order, given = build("collagan", SCENES).draw_tasks(2000)
    assert (order[0] * given).sum() == 0 and (order.sum(0) == 1).all()
    assert len(torch.cat([order[0], given], dim=1).unique(dim=0)) == 4 * 7
    assert (build("collagan", SCENES, single=True).draw_tasks(50)[1].sum(1) == 1).all()


@pytest.mark.parametrize("multiple", [True, False])
def test_the_way_back_is_equation_3_31(multiple):
    method, (a, b, c, d, fake) = build("collagan", SCENES, multiple=multiple), pictures(5, 1)
    order, given = torch.eye(4)[[2, 0, 1, 3], None], torch.tensor([[1.0, 1, 0, 1]])
    with torch.no_grad():
        back, truth, _ = method.way_back(torch.stack([a, b, c, d], dim=1), fake, order, given)
    real = {"a": a, "b": b, "d": d} if multiple else {"a": a}
    expected = [
        method.translate({"c": fake} | {n: x for n, x in real.items() if n != j}, j) for j in real
    ]
    torch.testing.assert_close(back.clamp(-1, 1), torch.cat(expected), atol=1e-5, rtol=0)
    torch.testing.assert_close(truth, torch.cat(list(real.values())))


def test_the_structure_term_matches_scikit_image():
    x = pictures(1)
    y = (x + 0.3 * x.flip(3)).clamp(-1, 1)
    options = dict(gaussian_weights=True, use_sample_covariance=False, channel_axis=0)
    ssim = structural_similarity(x[0].numpy() + 1, y[0].numpy() + 1, data_range=2, **options)
    assert structure_loss(x, y).neg().exp() == pytest.approx((1 + ssim) / 2, abs=1e-4)


def test_each_of_collagans_branches_reads_its_own_input_alone():
    network = build("collagan", SCENES, branches=True, norm=True).generator
    seen, x = [], torch.rand(1, 12, 32, 32)
    network.encoder[-1].register_forward_hook(lambda _, __, y: seen.append(y.chunk(4, dim=1)))
    for last in (x[:, 9:], 1 - x[:, 9:]):
        network(torch.cat([x[:, :9], last], dim=1), torch.eye(4)[:1])
    assert list(map(torch.equal, *seen)) == [True, True, True, False]
