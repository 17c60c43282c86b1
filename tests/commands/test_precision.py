"""Pictures made in bfloat16, against the same ones in float32."""

from functools import partial

import pytest
import torch

import course_lib
from course_lib.data import faces
from course_lib.data.pictures import to_picture
from course_lib.data.samples import PAINTINGS, PHOTOS, sample_path
from course_lib.errors import CourseError
from course_lib.metrics.paired import psnr
from course_lib.nets.resnet import ResNetGenerator
from course_lib.nets.tiling import run_any_size
from course_lib.training.hardware import drawing_precision

PHOTO, PAINTING = sample_path(PHOTOS[0]), sample_path(PAINTINGS[0])
FACE_MODELS = "discogan-faces", "stargan-faces", "stargan2-faces"
COMMANDS = {
    name: partial(course_lib.translate, name, "face.png")
    for name in (*FACE_MODELS, "cyclegan-outline", "pix2pix-facades", "ot-cyclegan-mri")
}
COMMANDS |= {
    name: partial(course_lib.sample, name, count=2)
    for name in ("stylegan-faces", "stylegan2-faces", "sni-faces", "diagonal-gan-faces")
}
COMMANDS |= {
    method: partial(course_lib.stylize, PHOTO, PAINTING, method=method, size=64, keep_colour=keep)
    for method, keep in (("adain", True), ("wct", False), ("ot", False))
}


@pytest.mark.parametrize("name", COMMANDS)
def test_half_precision_changes_a_picture_by_little(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    to_picture(faces.draw(faces.random_factors(1))[0]).save("face.png")
    half, full = (
        torch.stack([*map(course_lib.read_image, COMMANDS[name](out=p, precision=p, quiet=True))])
        for p in ("bfloat16", "float32")
    )
    assert psnr(half, full).min() > 40 and not half.equal(full)


@torch.no_grad()
def test_tiles_work_in_half_precision():
    torch.manual_seed(0)
    network, x = ResNetGenerator(width=4, blocks=1), course_lib.read_image(PHOTO)[None, :, :150]
    full = run_any_size(network, x, most_pixels=128**2)
    with drawing_precision(x.device, "bfloat16"):
        assert psnr(run_any_size(network, x, most_pixels=128**2), full) > 40


def test_an_unknown_precision_is_refused_before_any_file_is_written(tmp_path):
    with pytest.raises(CourseError, match="bfloat16"):
        course_lib.sample("sni-faces", tmp_path / "out", precision="half")
    assert not (tmp_path / "out").exists()
