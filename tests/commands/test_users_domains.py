"""The methods of many domains and of measurements, on folders as users have them."""

import pytest
import torch
from PIL import Image

import course_lib
from course_lib import CourseError
from course_lib.data.labelled import LabelledFeed, ReferenceFeed
from course_lib.methods import METHODS
from course_lib.ops import operators

CPU = torch.device("cpu")
NAMES = [f"{n}.png" for n in range(20)]


@pytest.fixture
def folders(make_pictures):
    return make_pictures(
        "set", [f"{domain}/{name}" for domain in ("cat", "dog", "fox") for name in NAMES]
    )


@pytest.fixture
def labelled(make_pictures):
    folder = make_pictures("labelled", [f"{n}.png" for n in range(60)])
    rows = [
        f"{n}.png,{('black', 'blond', 'grey')[n % 3]},{n % 2 if n > 5 else ''}" for n in range(60)
    ]
    (folder / "labels.csv").write_text("\n".join(["file,hair,smiling", *rows]))
    return folder


@pytest.fixture
def train(tmp_path):
    def run(method, data, out="run", **options):
        small = dict(preset="cpu", device="cpu", quiet=True, steps=4, batch=2, width=4, size=32)
        small |= {"size": 64} if method == "discogan" else {"critic_width": 4}
        return course_lib.train(method, data, tmp_path / out, **small | options)

    return run


def feed(kind, sources, origins=None, **changes):
    settings = METHODS["stargan"].presets["cpu"].with_changes(changes)
    return kind(list(map(str, sources)), origins, settings, CPU)


@pytest.mark.parametrize(
    ("method", "domains"),
    [
        ("discogan", "cat,dog"),
        ("ot-cyclegan", "cat"),
        ("ot-cyclegan", "cat,dog"),
        ("stargan", None),
        ("stargan2", None),
        ("collagan", None),
    ],
)
def test_a_run_resumes_bit_for_bit_and_is_evaluated(train, folders, method, domains):
    whole = train(method, folders, "whole", domains=domains)
    train(method, folders, "parts", domains=domains, minutes=0)
    parts = train(method, folders, "parts", domains=domains)
    torch.testing.assert_close(parts.state_dict(), whole.state_dict(), rtol=0, atol=0)
    for scores in course_lib.evaluate(whole, folders).values():
        assert all("model" in rivals and len(rivals) > 1 for rivals in scores.values())


def test_a_table_of_labels_gives_attributes_and_leaks_no_held_out_picture(labelled):
    data = feed(LabelledFeed, [labelled])
    assert data.description.domains == ("black", "blond", "grey", "smiling", "not-smiling")
    assert data.description.rivals == ([1, 2], [0, 2], [0, 1], [4], [3])
    held_out = {p.name for pictures in data.data.val for p in pictures}
    assert held_out and held_out.isdisjoint(p.name for p in data.pictures)
    for row in data.rows[0]:
        n = int(data.pictures[row].path.stem)
        assert n > 5 and data.labels[row].tolist() == [n % 3 == 0, n % 3 == 1, n % 3 == 2, n % 2]
    assert feed(LabelledFeed, [labelled], data.origins).origins == data.origins


def test_the_same_command_continues_a_run_on_attributes(labelled, train):
    train("stargan", labelled, domains="smiling,blond,black", minutes=0)
    assert train("stargan", labelled, domains="smiling,blond,black").record["step"] == 4
    with pytest.raises(CourseError, match="was started with domains="):
        train("stargan", labelled, domains="smiling")


def test_two_sets_take_turns_and_keep_their_own_labels(labelled, folders, train):
    data = feed(LabelledFeed, [labelled, folders], joint=2)
    first, second = (data.batch(0, step, 8)[1] for step in (0, 1))
    assert first[:, 4:].sum() == 0 == second[:, :4].sum() and second[:, 4:].sum() == 8
    model = train("stargan", [labelled, folders], joint=2)
    assert "any of black, blond, grey, smiling; one of cat, dog, fox" in model.summary()["Labels"]


def test_one_source_is_cut_into_disjoint_sets(labelled):
    origins = {name: name for name in ("black", "blond", "smiling")}
    first, second = feed(LabelledFeed, [labelled], origins, joint=2).rows
    assert len(first) and len(second) and set(first).isdisjoint(second)


def test_references_come_from_the_target_domain(tmp_path):
    for shade, domain in enumerate(("dark", "light")):
        (tmp_path / domain).mkdir()
        for n in range(5 + 20 * shade):
            Image.new("L", (32, 32), 200 * shade + n).save(tmp_path / domain / f"{n}.png")
    x, own, target, *references = feed(ReferenceFeed, [tmp_path]).batch(0, 0, 200)
    for shown, domain in zip((x, *references), (own, target, target), strict=True):
        assert torch.equal(shown.mean((1, 2, 3)) > 0, domain == 1)
    assert 80 < own.sum() < 120  # balanced, though one domain is five times as large


def test_stargan2_refuses_overlapping_domains(labelled, train):
    with pytest.raises(CourseError, match="is in both"):
        train("stargan2", labelled)


def test_a_reference_styles_the_outputs_and_is_never_overwritten(train, folders, tmp_path):
    model, out, cat = train("stargan2", folders), tmp_path / "out", folders / "cat" / "0.png"
    (drawn,) = course_lib.translate(model, cat, out, to="dog")
    before = drawn.read_bytes()
    (guided,) = course_lib.translate(model, cat, out, to="dog", reference=drawn)
    assert drawn.read_bytes() == before != guided.read_bytes()
    assert len(course_lib.translate(model, cat, out, count=3)) == 3
    with pytest.raises(CourseError, match="takes no reference"):
        course_lib.translate("cyclegan-emoji", cat, out, reference=cat)


def test_collagan_matches_its_inputs_by_stem(train, folders, tmp_path):
    model, out = train("collagan", folders), tmp_path / "out"
    both = [f"Dog={folders / 'dog'}", f"cat={folders / 'cat'}"]
    written = course_lib.translate(model, both, out, precision="float32", quiet=True)
    assert sorted(path.name for path in written) == sorted(NAMES)
    inputs = {name: course_lib.read_image(folders / name / "7.png") for name in ("cat", "dog")}
    expected = model.translate(inputs, "fox")
    torch.testing.assert_close(course_lib.read_image(out / "7.png"), expected, atol=0.004, rtol=0)
    (folders / "cat" / "7.png").unlink()
    for words, options, message in (
        (both, {}, "7.png has no partner of the same name in cat"),
        (both, {"to": "dog"}, "dog is an input already"),
        ([folders / "cat"], {}, "Say which domain"),
    ):
        with pytest.raises(CourseError, match=message):
            course_lib.translate(model, words, out, **options)


def test_a_users_operator_trains_and_is_not_needed_to_translate(train, folders, tmp_path):
    def dim(x):
        return x / 2

    model = train("ot-cyclegan", folders / "cat", operator=dim)
    data = model.feed([str(folders / "cat")], None, model.settings, CPU)
    assert {p.name for p in data.train[0]}.isdisjoint(p.name for p in data.train[1])
    measured, clean = data.watched
    torch.testing.assert_close(measured, clean / 2, atol=0.004, rtol=0)
    operators.USERS_OPERATORS.clear()
    assert course_lib.load(tmp_path / "run").translate(measured).shape == clean.shape
    with pytest.raises(CourseError, match="Python function dim"):
        course_lib.evaluate(tmp_path / "run", folders / "cat")


def test_a_known_operator_must_be_told_which_folder_it_made(train, folders):
    with pytest.raises(CourseError, match="Say which pictures"):
        train("ot-cyclegan", [folders / "cat", folders / "dog"], operator="blur")


def test_a_faulty_table_of_labels_is_not_taken_for_one_domain(train, labelled):
    (labelled / "labels.csv").write_text("file,kind\n0.png,clean\nlost.png,measured")
    with pytest.raises(CourseError, match=r"lost\.png"):
        train("ot-cyclegan", labelled)


@pytest.mark.parametrize(
    ("model", "data", "domains"),
    [
        ("stargan-faces", "faces", "smiling"),
        ("stargan2-faces", "emoji", "flat,3d,noto"),
        ("collagan-mri", "mri", "t1,t2"),
        ("radialgan-tables", "tables", "north,south"),
    ],
)
def test_evaluation_needs_as_many_domains_as_the_model_has(model, data, domains):
    with pytest.raises(CourseError, match=f"the data has {domains.replace(',', ', ')}"):
        course_lib.evaluate(model, data, domains=domains)
