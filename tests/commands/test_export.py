"""Each exported file, run by ONNX Runtime, against the method's own inference."""

import sys

import onnx
import onnxruntime
import pytest
import torch
from typer.testing import CliRunner

import course_lib
from course_lib import CourseError
from course_lib.cli import app
from course_lib.data.feeds import Description
from course_lib.data.pictures import open_picture, to_tensor
from course_lib.data.samples import sample_path
from course_lib.exporting.writing import read_metadata
from course_lib.methods import METHODS
from course_lib.ops.randomness import seed_from, seeded

SIZES = [(64, 64), (45, 131), (7, 9)]  # as trained; to be padded; smaller than any network needs


def photo(size, name="castle"):
    return to_tensor(open_picture(sample_path(name)).resize(size[::-1]))[None]


def untrained(method, data=None, **changes):
    """The paper's layers, which the shipped models replace, at a small width."""
    kind = METHODS[method]
    settings = kind.presets["paper"].with_changes(changes)
    with seeded(method):
        return kind(settings, data or kind.example_data(settings)).for_inference()


def runner(path):
    onnx.checker.check_model(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def run(**inputs):
        arrays = {name: torch.as_tensor(x).numpy() for name, x in inputs.items()}
        return torch.from_numpy(*session.run(["output"], arrays))

    return run


def assert_same(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-3)  # an eighth of a grey level


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new folder" / "model.onnx"


TRANSLATORS = {
    "pix2pix": lambda: course_lib.load("pix2pix-emoji", "cpu"),
    "cyclegan": lambda: course_lib.load("cyclegan-monet", "cpu"),
    "discogan": lambda: course_lib.load("discogan-faces", "cpu"),
    "ot-cyclegan": lambda: course_lib.load("ot-cyclegan-mri", "cpu"),
    "paper's pix2pix": lambda: untrained("pix2pix", width=4, depth=5),
    "paper's cyclegan": lambda: untrained("cyclegan", width=4, blocks=1),
    "paper's discogan": lambda: untrained("discogan", width=4),
}


@pytest.mark.parametrize("name", TRANSLATORS)
def test_a_translator_at_any_size(name, out):
    model = TRANSLATORS[name]()
    run = runner(course_lib.export(model, out))
    for x in map(photo, SIZES):
        assert_same(run(picture=x), model.translate(x))


def test_the_command_chooses_a_direction_and_describes_the_file(out):
    arguments = ["export", "cyclegan-monet", "--to", "photo", "--out", str(out)]
    assert CliRunner().invoke(app, arguments).output == f"{out}\n"
    x = photo((40, 56), "harvest")
    assert_same(runner(out)(picture=x), course_lib.load("cyclegan-monet").translate(x, "photo"))
    assert read_metadata(out) == {
        "method": "cyclegan",
        "range": [-1, 1],
        "size": 256,
        "domains": ["photo", "monet"],
        "from": "monet",
        "to": "photo",
    }
    sides = onnx.load(out).graph.output[0].type.tensor_type.shape.dim
    assert [side.dim_param or side.dim_value for side in sides] == [1, 3, "height", "width"]
    assert list(out.parent.iterdir()) == [out]
    assert b"resnet.py" not in out.read_bytes()  # no stack trace tells of the user's folders


def test_an_export_replaces_an_earlier_one_and_leaves_the_model_alone(out):
    data = Description(("blurred", "sharp"), size=32)
    model = untrained("ot-cyclegan", data, forward="kernel", width=2, depth=1)
    with seeded():
        model.forward_model.weight.uniform_(0, 0.01)
    model.requires_grad_().train()
    course_lib.export(model, out)
    course_lib.export(model, out, source="sharp")
    assert model.training and all(weight.requires_grad for weight in model.parameters())
    x = photo((20, 30))
    assert_same(runner(out)(picture=x), model.translate(x, "blurred"))


def test_stargan_takes_its_labels(out):
    model = course_lib.load("stargan-faces", "cpu")
    run = runner(course_lib.export(model, out))
    assert read_metadata(out)["labels"] == ["smiling", "long-hair", "fair-hair", "wide-face"]
    for x in map(photo, SIZES):
        wanted = model.translate(x, "smiling,not-long-hair,fair-hair,not-wide-face")
        assert_same(run(picture=x, label=[[1.0, 0, 1, 0]]), wanted)


def test_stargan_of_two_sets_takes_a_mask_too(out):
    data = Description(tuple("ABCD"), size=32, rivals=((1,), (0,), (3,), (2,)), sets=(0, 0, 1, 1))
    model = untrained("stargan", data, size=32, width=4, blocks=1, critic_width=4)
    run, x = runner(course_lib.export(model, out)), photo((32, 50))
    assert read_metadata(out)["labels"] == ["A", "B", "C", "D", "set 0", "set 1"]
    assert_same(run(picture=x, label=[[0.0, 0, 1, 0, 0, 1]]), model.translate(x, "C"))


@pytest.mark.parametrize("guide", ["z", "reference"])
def test_stargan2_takes_a_domain_and_a_style(guide, out):
    model = course_lib.load("stargan2-faces", "cpu")
    run = runner(course_lib.export(model, out, reference=guide == "reference"))
    given = {
        "z": torch.randn(1, 16, generator=torch.Generator().manual_seed(seed_from("style", 3))),
        "reference": photo((64, 64), "astronaut"),
    }
    option = {"seed": 3} if guide == "z" else {guide: given[guide]}
    for domain, name in enumerate(["short", "long"]):
        for x in map(photo, SIZES):
            found = run(picture=x, domain=[domain], **{guide: given[guide]})
            assert_same(found, model.translate(x, name, **option))


def test_collagan_reads_only_what_it_is_given(out):
    model = course_lib.load("collagan-mri", "cpu")
    run = runner(course_lib.export(model, out))
    for size in SIZES:
        scene = [photo(size, name) for name in ("castle", "hills", "canyon", "horses")]
        found = run(scene=torch.stack(scene, 1), given=[[1.0, 0, 0, 1]], target=[[0.0, 0, 1, 0]])
        assert_same(found, model.translate({"t1": scene[0], "t1-gd": scene[3]}, "flair"))


def test_adain_takes_any_style_and_strength(out):
    model = course_lib.load("adain", "cpu")
    run = runner(course_lib.export(model, out))
    for size, style_size, alpha in zip(SIZES, SIZES[1:] + SIZES[:1], [1.0, 0.4, 0.7], strict=True):
        x, style = photo(size), photo(style_size, "cafe-terrace")
        assert_same(
            run(picture=x, style=style, alpha=[alpha]), model.stylize(x, style, alpha=alpha)
        )


def drawn_inputs(drawn, layers):
    inputs = {"z": drawn.style.expand(-1, layers, -1)}
    for kind in ("noise", "content"):
        inputs |= {f"{kind}_{number}": x for number, x in enumerate(getattr(drawn, kind))}
    return inputs


@pytest.mark.parametrize("method", ["stylegan", "stylegan2", "sni", "diagonal-gan"])
def test_a_generator_samples_truncates_and_mixes(method, out):
    model = course_lib.load(f"{method}-faces", "cpu")
    run = runner(course_lib.export(model, out))
    layers = len(read_metadata(out)["style_sides"])
    drawn = model.draws(2, seed=5)
    first, second = (drawn_inputs(drawn[n], layers) for n in range(2))
    assert_same(run(**second, truncation=[1.0]), model.sample(2, seed=5)[1:])

    codes = model.codes(2, seed=5, truncation=0.6)
    first["z"] = torch.cat([first["z"][:, :3], second["z"][:, 3:]], dim=1)
    mixed = model.render(codes[0].mix(codes[1], style=range(3, layers)))
    assert_same(run(**first, truncation=[0.6]), mixed)


def test_a_generator_that_is_still_growing_and_truncates_some_layers(out):
    small = dict(size=32, capacity=64, latent=8, mapping_depth=1, truncated_layers=2)
    model = untrained("stylegan", flat_start=False, **small)
    model.reached.copy_(torch.tensor([16, 0.4]))
    run = runner(course_lib.export(model, out))
    facts = read_metadata(out)
    inputs = drawn_inputs(model.draws(1), len(facts["style_sides"]))
    assert_same(run(**inputs, truncation=[facts["truncation"]]), model.sample(1))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("radialgan-tables", {}, "radialgan model cannot be exported: only models of pictures"),
        ("pix2pix-emoji", {"to": "sketch"}, "translates only sketch to 3d"),
        ("pix2pix-emoji", {"reference": True}, "takes no reference"),
        ("stargan-faces", {"to": "smiling"}, "Drop --to and --from"),
    ],
)
def test_what_cannot_be_exported_is_refused(model, options, message, out):
    with pytest.raises(CourseError, match=message):
        course_lib.export(model, out, **options)
    assert not out.parent.exists()


def test_no_other_file_is_overwritten(tmp_path):
    theirs = onnx.ModelProto(producer_name="pytorch").SerializeToString()
    for name, content in [("a.safetensors", b"weights"), ("b.onnx", b"text"), ("c.onnx", theirs)]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(CourseError, match=r"ends in \.onnx|would be lost"):
            course_lib.export("sni-faces", tmp_path / name)
        assert (tmp_path / name).read_bytes() == content


def test_a_missing_package_is_named(out, monkeypatch):
    monkeypatch.delitem(sys.modules, "course_lib.exporting.writing")
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(CourseError, match="pip install onnxscript"):
        course_lib.export("sni-faces", out)
