import os
import subprocess
import sys

import pytest
import torch
from PIL import Image

import course_lib
from course_lib import cli
from course_lib.data.feeds import Description
from course_lib.methods.adain import AdaIN
from course_lib.training.checkpoints import save_model


@pytest.fixture
def stylize(make_pictures, tmp_path, monkeypatch):
    """Run the command in a folder of pictures, and return its exit status or error message."""
    monkeypatch.chdir(make_pictures(".", ["photo.png", "a.png", "b.jpg", "mask.png"]))
    settings = AdaIN.presets["cpu"].with_changes({"width": 4})
    save_model(AdaIN(settings, Description(("content", "style"))), tmp_path / "small", {})

    def run(line):
        model = [] if "gatys" in line else ["--model", "small"]
        monkeypatch.setattr(sys, "argv", ["course-lib", "stylize", *line.split(), *model])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code

    return run


def sizes(folder):
    return {path.name: Image.open(path).size for path in folder.iterdir()}


@pytest.mark.parametrize("styles", ["--style a.png b.jpg", "--style a.png --style b.jpg"])
def test_the_command_writes_what_the_model_returns(stylize, tmp_path, styles):
    options = "--method ot --alpha 0.7 --weights 3,1 --mask mask.png --keep-colour"
    assert stylize(f"photo.png {styles} {options} --precision float32 --out out") == 0
    x, a, b, mask = map(course_lib.read_image, ["photo.png", "a.png", "b.jpg", "mask.png"])
    expected = course_lib.load("small").stylize(
        x,
        [a, b],
        method="ot",
        alpha=0.7,
        weights=[3, 1],
        mask=mask.mean(0) / 2 + 0.5,
        keep_colour=True,
    )
    assert list(sizes(tmp_path / "out")) == ["photo.png"]
    torch.testing.assert_close(course_lib.read_image("out/photo.png"), expected, atol=0.005, rtol=0)


def test_working_sizes(stylize, make_pictures, tmp_path):
    make_pictures("in", ["wide.jpg"], size=(1280, 20))
    make_pictures("in", ["dot.png"], size=(1, 1))
    for option, wide, dot in [
        ("", (1024, 16), (1, 1)),
        ("--size native", (1280, 20), (1, 1)),
        ("--size 5", (320, 5), (5, 5)),
        ("--method gatys --steps 1", (512, 8), (1, 1)),
    ]:
        assert stylize(f"in --style a.png --out out {option}") == 0
        assert sizes(tmp_path / "out") == {"wide.png": wide, "dot.png": dot}


def test_a_style_is_encoded_once_for_a_folder(stylize, make_pictures, monkeypatch):
    shapes, encode = [], AdaIN.encode_style

    def watched(self, picture, covariance):
        shapes.append(picture.shape)
        return encode(self, picture, covariance)

    monkeypatch.setattr(AdaIN, "encode_style", watched)
    folder = make_pictures("in", ["1.png", "2.png", "3.png"])
    assert len(course_lib.stylize(folder, "a.png", "out", model="small", style_size=16)) == 3
    assert shapes == [(3, 16, 20)]


def test_no_content_style_or_mask_is_overwritten(stylize, make_pictures, tmp_path):
    make_pictures("in", ["a.png", "mask.png"])
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.png")}
    assert stylize("in --style a.png --mask mask.png --out .") == 0
    assert stylize("photo.png --style in/a.png --out .") == 0
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(list(tmp_path.rglob("*.png"))) == len(before) + 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method neural", "adain, wct, ot, gatys"),
        ("--alpha 1.5", "from 0 to 1"),
        ("--alpha nan", "from 0 to 1"),
        ("--weights 1,2", "one weight for each style"),
        ("--weights heavy", "takes numbers"),
        ("--weights 0", "above 0"),
        ("--style b.jpg --weights 2,-1", "not negative"),
        ("--style b.jpg --weights 1,nan", "finite"),
        ("--style missing.jpg", "missing.jpg does not exist"),
        ("--style .", "is a folder"),
        ("--mask small", "not a picture"),
        ("--size 0", "--size is a number"),
        ("--style-size big", "--style-size is a number"),
        ("--size 100000", "megapixels"),
        ("--steps 5", "is for --method gatys"),
        ("--method gatys --model small", "no decoder"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(stylize, tmp_path, options, message):
    said = stylize(f"photo.png --style a.png --out out {options}")
    assert message in said and "\n" not in said and not (tmp_path / "out").exists()


def test_with_no_network_and_no_vgg_the_error_says_what_to_download(stylize, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    offline.pop("COURSE_LIB_VGG", None)
    line = "-m course_lib stylize photo.png --style a.png --out out --model small"
    ended = subprocess.run(
        [sys.executable, *line.split()], env=offline, capture_output=True, text=True
    )
    assert ended.returncode == 1 and len(ended.stderr.splitlines()) == 1
    assert "vgg16.tv_in1k" in ended.stderr and "COURSE_LIB_VGG" in ended.stderr


def test_another_kind_of_model_is_refused(stylize, pairs, tiny):
    model = course_lib.train("pix2pix", pairs, "run", dry_run=True, quiet=True, **tiny["pix2pix"])
    with pytest.raises(course_lib.CourseError, match="does not take a style"):
        course_lib.stylize("photo.png", "a.png", "out", model=model)


def test_one_command_restyles_a_photo_with_the_shipped_decoder(make_pictures, tmp_path):
    folder = make_pictures("in", ["photo.jpg", "painting.png"])
    (written,) = course_lib.stylize(
        folder / "photo.jpg", folder / "painting.png", tmp_path / "out", precision="float32"
    )
    x, style = (course_lib.read_image(folder / name) for name in ("photo.jpg", "painting.png"))
    expected = course_lib.load("adain").stylize(x, style)
    torch.testing.assert_close(course_lib.read_image(written), expected, atol=0.005, rtol=0)
