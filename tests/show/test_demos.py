import pytest
import torch
from nbformat.v4 import new_output

from booktools import ROOT
from booktools.demos import BUTTON
from booktools.export import portable
from course_lib import CourseError, show
from course_lib.data import emoji
from course_lib.show.exhibits import EXHIBITS


def test_the_site_offers_a_demo_and_its_notebook_keeps_the_still(site):
    show.demo("ellipses")
    (data,) = site
    assert BUTTON.findall(data["text/html"]) == ["ellipses"]
    kept = portable(new_output("display_data", data))
    assert [set(output.data) for output in kept] == [{"image/png", "text/plain"}, {"text/markdown"}]


def test_a_running_notebook_shows_the_still_alone(shown):
    show.demo("emoji")
    picture, caption = shown
    assert set(picture) == {"image/png", "text/plain"} and "pix2pix-emoji" in caption.data


@pytest.mark.parametrize("name", EXHIBITS)
def test_a_demo_leaves_its_lessons_random_numbers_alone(shown, name):
    before = torch.get_rng_state()
    show.demo(name)
    assert torch.equal(torch.get_rng_state(), before)


def test_an_unknown_demo_is_refused():
    with pytest.raises(CourseError, match="Choose from: emoji, facade"):
        show.demo("zebra")


@pytest.mark.parametrize("name", EXHIBITS)
def test_each_demo_has_a_script_and_is_in_the_playground_and_one_lesson(name):
    assert (ROOT / "book" / "_assets" / "demos" / f"{name}.js").exists()
    pages = [p.stem for p in ROOT.glob("book/*.py") if f'show.demo("{name}")' in p.read_text()]
    assert len(pages) == 2 and "playground" in pages


def test_the_sketches_were_held_out_and_the_empty_face_has_a_real_rim():
    *named, (_, empty) = EXHIBITS["emoji"].examples()["pictures"].items()
    splits = {concept.name: concept.split for concept in emoji.concepts()}
    assert {splits[name] for name, _ in named} == {"test"}
    real = emoji.pixels("sketch")[list(splits).index("confused face"), 32, :10, 0]
    drawn = [empty.getpixel((x, 32))[0] for x in range(10)]
    assert abs(drawn.index(min(drawn)) - real.argmin()) <= 1
    assert sum(drawn) == pytest.approx(real.sum(), abs=200)


def test_the_cloud_is_white():
    cloud = EXHIBITS["ellipses"].examples()["cloud"]
    torch.testing.assert_close(cloud.T @ cloud / len(cloud), torch.eye(2).double())
    assert cloud.mean(0).abs().max() < 1e-12
