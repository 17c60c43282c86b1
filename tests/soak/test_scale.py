"""A 108-megapixel photo, and a folder that grows from 2,000 pictures to 20,000."""

import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from PIL import Image

import course_lib
from course_lib.commands.batch import for_each_picture
from course_lib.data import store
from course_lib.data.pictures import open_picture
from course_lib.data.samples import sample_path

if sys.platform != "linux":
    pytest.skip("needs fork and Linux's accounts of memory", allow_module_level=True)

import resource

from tests.soak.processes import Child

pytestmark = pytest.mark.soak
COUNTS, SIDE = (2_000, 20_000), 64


def cost(work):
    """The processor seconds and the most extra bytes that `work` takes in a process of its own."""

    def measured():
        resident, began = psutil.Process().memory_info().rss, time.process_time()
        work()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return time.process_time() - began, peak - resident

    seconds, extra = Child(measured).result()
    print(f"{seconds:.1f} s, {extra / 1e6:,.0f} MB")
    return seconds, extra


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """12,000 by 9,000, stored sideways as a phone held upright stores it."""
    path, exif = tmp_path_factory.mktemp("photo") / "IMG 108.JPG", Image.Exif()
    exif[0x0112] = 6
    sideways = open_picture(sample_path("castle")).transpose(Image.Transpose.ROTATE_90)
    sideways.resize((12_000, 9_000), Image.Resampling.NEAREST).save(path, exif=exif)
    return path


def test_a_108_megapixel_photo_is_translated_without_a_warning(photo, tmp_path):
    words = ["translate", "cyclegan-monet", photo, "--out", tmp_path, "--size", "150"]
    ended = subprocess.run([sys.executable, "-m", "course_lib", *words], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
    small = tmp_path / "small.png"
    open_picture(sample_path("castle")).resize((150, 200)).save(small)
    (clean,) = course_lib.translate("cyclegan-monet", small, tmp_path / "clean", size=150)
    output, expected = map(course_lib.read_image, (tmp_path / "IMG 108.png", clean))
    assert output.shape == expected.shape and (output - expected).abs().mean() < 0.03


def test_it_serves_as_content_style_and_mask_in_bounded_memory(photo, tmp_path):
    _, extra = cost(lambda: course_lib.stylize(photo, photo, tmp_path, mask=photo, device="cpu"))
    assert Image.open(tmp_path / "IMG 108.png").size == (768, 1024) and extra < 2.5e9


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")  # pytest resets ours
def test_it_is_read_whole_and_trained_on(photo, make_pictures, tiny, tmp_path):
    assert course_lib.read_image(photo).shape == (3, 12_000, 9_000)
    names = [f"{folder}/0.png" for folder in ("trainA", "trainB", "valA", "valB")]
    data = make_pictures("data", names)
    (data / "trainA" / photo.name).symlink_to(photo)
    model = course_lib.train("cyclegan", data, tmp_path / "run", steps=1, **tiny["cyclegan"])
    assert "A: 2 train" in model.record["data"]["Pictures"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Distinct pictures in two domains, all called `scan.jpg` as a clinic's export has them."""
    root, rng = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    for count in COUNTS:
        for index in range(count):
            folder = root / str(count) / "AB"[index % 2] / str(index)
            folder.mkdir(parents=True)
            coarse = Image.fromarray(rng.integers(0, 256, (4, 4, 3), dtype=np.uint8))
            coarse.resize((SIDE, SIDE), Image.Resampling.NEAREST).save(folder / "scan.jpg")
    return [root / str(count) for count in COUNTS]


def assert_in_proportion(few, many):
    """Ten times the pictures may cost their names and digests, and far less than their pixels."""
    assert many[0] < 15 * few[0]
    assert (many[1] - few[1]) / (COUNTS[1] - COUNTS[0]) < 3 * SIDE**2 / 4


def test_training_starts_in_bounded_memory_and_linear_time(folders, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MOST_RESIDENT_BYTES", 2**23)  # so that small pictures pass it
    options = tiny["cyclegan"] | dict(size=SIDE, dry_run=True, quiet=True)
    few, many = (
        cost(lambda data=data: course_lib.train("cyclegan", data, tmp_path / data.name, **options))
        for data in folders
    )
    assert_in_proportion(few, many)


def test_a_batch_runs_in_bounded_memory_and_linear_time(folders, tmp_path):
    def copy(data):
        for_each_picture(data, tmp_path / data.name, lambda file: [open_picture(file)], quiet=True)

    assert_in_proportion(*(cost(lambda data=data: copy(data)) for data in folders))
    assert len(list((tmp_path / "20000").iterdir())) == 20_000
