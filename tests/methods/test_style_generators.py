import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

import course_lib
from course_lib import CourseError
from course_lib.data.feeds import Description
from course_lib.methods import METHODS
from course_lib.methods.growing import phases
from course_lib.methods.style_game import as_grown
from course_lib.nets.style_generator import Stage

NAMES = ("stylegan", "stylegan2", "sni", "diagonal-gan")
TINY = dict(size=32, capacity=128, max_width=8, latent=8, mapping_depth=2, batch=3)


def build(name, size=32, **changes):
    torch.manual_seed(0)
    kind = METHODS[name]
    settings = kind.presets["cpu"].with_changes(TINY | changes)
    return kind(settings, Description(("all",), size=size))


@pytest.fixture
def train(make_pictures, tmp_path):
    folder = make_pictures("few", [f"{index}.png" for index in range(5)], size=(50, 44))

    def run(name, out="run", data=folder, **options):
        options = {"preset": "cpu", "device": "cpu", "quiet": True, **TINY, **options}
        return course_lib.train(name, data, tmp_path / out, **options)

    return run


@pytest.mark.parametrize(
    ("name", "generator", "discriminator"),
    [
        ("stylegan", 26_219_627, 23_087_249),
        ("stylegan2", 30_370_060, 29_012_513),
        ("diagonal-gan", 117_963_065, 25_444_737),
    ],
)
def test_paper_presets_have_the_authors_parameter_counts(name, generator, discriminator):
    counts = course_lib.info(name, "paper")["parameters"]
    assert counts == {"generator": generator, "discriminator": discriminator}


def test_the_counts_at_256_px():
    assert round(course_lib.info("sni", "paper")["parameters"]["generator"], -4) == 16_960_000
    kind = METHODS["stylegan2"]
    with torch.device("meta"):
        counts = kind(kind.presets["paper"], Description(("all",), size=256)).parameter_counts()
    assert list(counts.values()) == [30_034_338, 28_864_129]


@pytest.mark.parametrize("name", ["stylegan", "sni", "diagonal-gan"])
def test_the_papers_grow_in_phases_of_600_000_pictures_and_see_25_million(name):
    settings = METHODS[name].presets["paper"]
    schedule = phases(settings, 8, settings.size)
    seen = [(phase.stop - phase.start) * phase.batch for phase in schedule]
    assert seen[:-1] == pytest.approx([600_000] * (len(seen) - 1), rel=2e-3)
    assert sum(seen) == pytest.approx(25e6, rel=1e-3)
    assert [(p.side, p.fading) for p in schedule[:3]] == [(8, False), (16, True), (16, False)]
    assert (schedule[0].batch, schedule[-1].batch) == (settings.first_batch, settings.batch)


@pytest.mark.parametrize("steps", [1, 2, 5, 100])
def test_a_run_of_any_length_ends_fully_grown(steps):
    assert build("stylegan", steps=steps).stage(steps - 1) == Stage(32, 1)


def test_real_pictures_fade_in_too():
    x = torch.tensor([[0.0, 4], [4, 8]]).repeat_interleave(2, 0).repeat_interleave(2, 1)[None, None]
    assert as_grown(x, Stage(2, 0.25)).flatten().tolist() == [3, 4, 4, 5]


def test_mixing_switches_once_in_nine_pictures_of_ten():
    style = build("stylegan", mixing=0.9).training_codes(2000, Stage(16)).style
    switches = style.diff(dim=1).any(2)
    assert switches.sum(1).max() == 1 and switches.sum() / 2000 == pytest.approx(0.9, abs=0.03)
    assert switches[:, :5].any(0).all() and not switches[:, 5:].any()  # six layers are in use


@pytest.mark.parametrize("name", NAMES)
def test_a_run_resumes_bit_for_bit_in_the_middle_of_a_fade(name, train, tmp_path):
    options = dict(steps=12, r1_interval=4) | ({} if name == "stylegan2" else {"growing": 0.8})
    whole = train(name, "whole", **options)
    paused = []
    for _ in range(4):  # with no time to spare, each sitting takes one step
        paused.append(train(name, "parts", minutes=0, **options).current_stage())
    train(name, "parts", **options)
    assert any(0 < stage.fade < 1 for stage in paused) or name == "stylegan2"
    states = (load_file(tmp_path / run / "state.safetensors") for run in ("whole", "parts"))
    assert_close(*states, rtol=0, atol=0)
    assert whole.sample(1).shape == (1, 3, 32, 32)


@pytest.mark.parametrize(("name", "batch"), list(zip(NAMES, (1, 1, 7, 1), strict=True)))
def test_any_batch_size_trains_with_the_papers_r1(name, batch, train):
    model = train(name, steps=2, batch=batch, r1_interval=1, size=64)
    assert model.data.size == 32  # the largest power of two that 44 px pictures can fill
    assert model.record["last_logged"]["r1"] > 0 and model.augmentations == ["shift", "cutout"]


def test_init_keeps_the_weights_and_does_not_grow_again(train, tmp_path):
    donor = train("stylegan", "donor", steps=2)
    heir = train("stylegan", "heir", init=tmp_path / "donor", steps=100, lr=0, minutes=0)
    assert_close(heir.sample(2), donor.sample(2))


def test_subfolders_are_pooled_unless_one_is_picked(train, make_pictures):
    pets = make_pictures("pets", [f"{kind}/{n}.png" for kind in ("cats", "dogs") for n in range(5)])
    assert train("sni", "both", pets, dry_run=True).data.examples == 9
    assert train("sni", "cats", pets, domains="Cats", dry_run=True).data.examples == 4


def test_one_side_of_pairs_can_be_picked(train, pairs):
    assert train("stylegan2", data=pairs, domains="photo=A", dry_run=True).data.domains == (
        "photo",
    )


def test_sizes_that_cannot_be_reached_are_refused():
    with pytest.raises(CourseError, match="power of two"):
        METHODS["stylegan2"].presets["cpu"].with_changes({"size": 100})


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_gives_the_same_picture_whatever_the_count(name, device):
    model, state = build(name).to(device), torch.get_rng_state()
    many = model.sample(70, seed=3)
    assert torch.equal(model.sample(1, seed=3), many[:1])
    assert torch.equal(model.sample(66, seed=3), many[:66])
    assert len(many.flatten(1).unique(dim=0)) == 70 and many.abs().max() <= 1
    assert not torch.equal(model.sample(1, seed=4), many[:1])
    assert_close(model.render(model.codes(3, seed=3)), many[:3], atol=0.02, rtol=0)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", NAMES)
def test_the_parts_cover_every_input_once(name):
    model = build(name)
    codes, others = model.codes(2, seed=0), model.codes(2, seed=1)
    for part in model.parts().values():
        codes = codes.mix(others, **part)
    assert_close(vars(codes), vars(others))


def test_truncation_pulls_the_first_layers_to_the_mean():
    model = build("stylegan", truncated_layers=3)
    free, half = (model.codes(500, truncation=psi).style for psi in (1, 0.5))
    assert_close(half[:, :3], (free[:, :3] + free[:, :3].mean(0)) / 2, atol=0.1, rtol=0)
    assert torch.equal(half[:, 3:], free[:, 3:])
    with pytest.raises(CourseError, match="Truncation"):
        model.sample(1, truncation=float("nan"))


def test_the_path_term_is_the_spread_of_the_true_jacobians_products(monkeypatch):
    model = build("stylegan2", path=1)
    codes, r = model.training_codes(2, Stage(32)), torch.randn(2, 3, 32, 32)
    monkeypatch.setattr(model, "training_codes", lambda *_: codes)
    monkeypatch.setattr(torch, "randn_like", lambda _: r)
    model.double()
    codes = type(codes)(codes.style.double(), tuple(n.double() for n in codes.noise))
    squares = torch.zeros(2)
    for entry in torch.eye(8 * 8).view(-1, 8, 8):  # finite differences in each style
        a, b = (type(codes)(codes.style + h * entry, codes.noise) for h in (1e-3, -1e-3))
        slope = (model.generator(a) - model.generator(b)).detach() / 2e-3
        squares += (slope * r / 32).sum((1, 2, 3)).square()
    lengths = (squares / 8).sqrt()

    class Step:
        number = 0

        def gradient(self, output, of):
            return torch.autograd.grad(output.sum(), of)[0]

    model.mean_length = torch.zeros(())
    expected = (lengths - 0.01 * lengths.mean()).square().mean()
    assert model.path_term(2, Step())["path"].item() == pytest.approx(expected.item(), rel=0.02)


@pytest.mark.parametrize("name", ["stylegan2", "diagonal-gan"])
def test_projection_approaches_a_picture_of_any_shape(name):
    model = build(name).for_inference()
    goal = model.sample(1, seed=5)[0]
    wide = torch.nn.functional.pad(goal, (9, 9))
    errors = [(model.render(model.project(wide, n)) - goal).square().mean() for n in (1, 25)]
    assert errors[1] < 0.6 * errors[0]


def test_sample_writes_numbered_files_and_spares_foreign_ones(train, tmp_path):
    model, out = train("stylegan2", steps=1), tmp_path / "out"
    written = course_lib.sample(tmp_path / "run", out, count=2, seed=1, precision="float32")
    assert [path.name for path in written] == ["0000.png", "0001.png"]
    assert_close(course_lib.read_image(written[1]), model.sample(2, seed=1)[1], atol=0.005, rtol=0)
    Image.new("RGB", (4, 4)).save(out / "0002.png")
    course_lib.sample(model, out, count=2)
    with pytest.raises(CourseError, match=r"0002\.png is not an earlier output"):
        course_lib.sample(model, out, count=3)
    assert Image.open(out / "0002.png").size == (4, 4)
    with pytest.raises(CourseError, match="needs an input"):
        course_lib.sample("cyclegan-emoji", out)
