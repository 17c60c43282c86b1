"""Pictures as people have them, through every command."""

import errno
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image

import course_lib
from course_lib import CourseError
from course_lib.data.feeds import SingleFeed
from course_lib.data.tables import to_csv
from course_lib.data.tables_generated import site_tables
from course_lib.methods import METHODS
from course_lib.methods.pix2pix import Pix2Pix
from course_lib.methods.settings import PictureSettings

LITTER = (".DS_Store", "._grey.png", "__MACOSX/grey.png", ".ipynb_checkpoints/grey-checkpoint.png")


def forms():
    """Each file's name, what it stores, how it is saved, and what a viewer shows."""
    rng = np.random.default_rng(0)

    def smooth(size=(40, 32)):
        return Image.fromarray(rng.integers(0, 256, (3, 3, 3), dtype=np.uint8)).resize(size)

    exif = Image.Exif()
    exif[0x0112] = 6
    x = smooth()
    yield "turned.PNG", x.transpose(Image.Transpose.ROTATE_90), {"exif": exif}, x
    for name, mode in [("grey.png", "L"), ("palette.png", "P"), ("inks.TIFF", "CMYK")]:
        x = smooth().convert(mode)
        yield name, x, {}, x
    for name in ("deep.png", "deeper.tif"):
        x = smooth().convert("L")
        yield name, Image.fromarray(np.asarray(x, np.uint16) * 257), {}, x
    x, cut_out = smooth(), Image.new("RGBA", (40, 32))
    cut_out.paste(x.crop((0, 0, 20, 32)))
    x.paste("white", (20, 0, 40, 32))
    yield "cut out.png", cut_out, {}, x
    x = smooth().quantize()
    yield "moving.gif", x, {"save_all": True, "append_images": [smooth()]}, x
    x = smooth()
    yield "2024/Août/été (1).webp", x, {"lossless": True}, x
    for name, size in [("dot.bmp", (1, 1)), ("strip.png", (37, 1001))]:
        x = smooth(size)
        yield name, x, {}, x
    x = smooth()
    yield (
        "phone.HEIC",
        pillow_heif.from_pillow(x),
        dict(quality=-1, chroma=444, matrix_coefficients=0),
        x,
    )


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The folder `real`, and `clean` with the same pictures as plain PNGs."""
    root = tmp_path_factory.mktemp("pictures")
    (root / "clean").mkdir()
    for name, stored, options, shown in forms():
        (root / "real" / name).parent.mkdir(parents=True, exist_ok=True)
        stored.save(root / "real" / name, **options)
        shown.convert("RGB").save(root / "clean" / f"{Path(name).stem}.png")
    for name in LITTER:
        (root / "real" / name).parent.mkdir(exist_ok=True)
        (root / "real" / name).write_text("not a picture")
    shutil.make_archive(root / "real", "zip", root, "real")
    return root


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        "translate cyclegan-emoji {} --size native",
        "translate collagan-mri t1={} t2=clean --to flair",
        "translate stargan2-faces {} --reference '{folder}/cut out.png'",
        "stylize {} --style '{folder}/cut out.png' --mask {folder}/deep.png",
    ],
)
def test_outputs_equal_those_of_a_clean_copy(command, folders, tmp_path, monkeypatch, line):
    monkeypatch.chdir(folders)
    for given, folder in [("clean", "clean"), ("real.zip", "real")]:
        words = shlex.split(line.format(given, folder=folder))
        assert command(*words, "--out", tmp_path / folder)[0] == 0
    assert len(contents(tmp_path / "real")) == 12
    assert contents(tmp_path / "real") == contents(tmp_path / "clean")


def test_training_sees_the_same_pixels_as_in_a_clean_copy(folders):
    def seen(name):
        feed = SingleFeed(
            [str(folders / name)], None, PictureSettings(size=32), torch.device("cpu")
        )
        (train,), (held_out,) = (feed.squares(s, 99) for s in (feed.data.train, feed.data.val))
        return sorted(x.flatten().tolist() for x in (*train, *held_out))

    assert seen("real") == seen("real.zip") == seen("clean")


@pytest.mark.soak
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("method", [name for name in METHODS if name != "radialgan"])
def test_every_method_trains_on_them_at_an_odd_batch(command, folders, tmp_path, method, batch):
    for domain in ("trainA", "TRAINB"):
        shutil.copytree(folders / "real", tmp_path / "data" / domain)
    data = ["--data", tmp_path / "data"]
    swaps_labels = method == "stargan" and batch == 1  # so it asks for two pictures
    options = ["--preset", "cpu", "--steps", 2, "--set", f"batch={batch + swaps_labels}"]
    assert command("train", method, *data, "--out", tmp_path / "run", *options)[0] == 0
    if batch == 1 and method in ("pix2pix", "cyclegan", "stargan", "collagan", "adain"):
        for domain in ("testA", "testB"):
            shutil.copytree(folders / "real", tmp_path / "data" / domain)
        status, said = command("evaluate", tmp_path / "run", *data)
        assert status == 0 and "nan" not in said.split()


def test_a_heic_file_called_jpg_is_read_in_a_new_process(folders, tmp_path):
    shutil.copy(folders / "real" / "phone.HEIC", tmp_path / "a.jpg")
    script = "import course_lib; assert course_lib.read_image('a.jpg').shape == (3, 32, 40)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("length", [0, 200], ids=["empty", "cut short"])
def test_training_names_all_the_corrupt_pictures_at_once(command, make_pictures, tmp_path, length):
    names = [f"{split}/{n}.png" for split in ("train", "val") for n in range(4)]
    data = make_pictures("data", names, size=(80, 36))
    for name in names[:3]:
        (data / name).write_bytes((data / name).read_bytes()[:length])
    status, _ = command("train", "pix2pix", "--data", data, "--out", tmp_path / "run")
    assert [status.count(f"{n}.png is damaged") for n in range(4)] == [1, 1, 1, 0]
    assert "Remove or replace" in status and not (tmp_path / "run").exists()


def test_the_longest_names_get_outputs(run, make_pictures, tmp_path):
    folder = make_pictures("in", ["é" * 125 + ".jpg", "é" * 125 + ".png"])
    written = course_lib.translate(run, folder, tmp_path / "out", count=2)
    assert len(set(written)) == 4 and all(path.exists() for path in written)


def test_names_that_macos_takes_for_one_get_an_output_each(run, make_pictures, tmp_path):
    folder = make_pictures("in", ["a/\u00e9.png", "b/E\u0301.png", "c/\u00e9.png"])
    written = course_lib.translate(run, folder, tmp_path / "out")
    assert [path.stem for path in written] == ["\u00e9", "E\u0301-png", "\u00e9-png-2"]


def test_tables_are_translated_from_an_archive(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "north.CSV").write_bytes(to_csv(site_tables()["north"]))
    archive = shutil.make_archive(tmp_path / "in", "gztar", tmp_path, "in")
    (packed,) = course_lib.translate("radialgan-tables", archive, tmp_path / "packed")
    (plain,) = course_lib.translate("radialgan-tables", tmp_path / "in", tmp_path / "plain")
    assert packed.name == "north.csv" and packed.read_bytes() == plain.read_bytes()


@pytest.mark.parametrize(
    "line", ["translate cyclegan-emoji a.png", "stylize a.png --style a.png", "sample sni-faces"]
)
def test_a_file_given_as_the_output_folder_is_kept(command, make_pictures, monkeypatch, line):
    monkeypatch.chdir(make_pictures(".", ["a.png"]))
    before = contents(Path())
    assert "a.png is a file. Give --out a folder" in command(*line.split(), "--out", "a.png")[0]
    assert contents(Path()) == before


def test_a_picture_that_exhausts_memory_is_named_and_others_finish(run, make_pictures, monkeypatch):
    def greedy(model, x, *options):
        return torch.empty(2**60, dtype=torch.uint8) if x.shape[2] == 64 else x

    monkeypatch.setattr(Pix2Pix, "translate", greedy)
    make_pictures("in", ["a.png"], size=(64, 32))
    folder = make_pictures("in", ["b.png"])
    with pytest.raises(CourseError, match=r"a\.png: Out of memory. Give a smaller --size"):
        course_lib.translate(run, folder, folder / "out")
    assert list(contents(folder / "out")) == ["b.png"]


def test_a_full_disk_stops_a_batch_with_one_line(command, run, pairs, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    status, _ = command("translate", run, pairs, "--out", tmp_path / "out")
    assert "no room for" in status and "\n" not in status and not contents(tmp_path / "out")
