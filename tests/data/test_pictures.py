import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageOps

from course_lib import CourseError, read_image, write_image
from course_lib.data import pictures
from course_lib.data.pictures import picture_size

EXIF = Path(__file__).parents[3] / "shared" / "data" / "exif"
RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)
COLOURS = Image.fromarray(np.stack([RAMP, 255 - RAMP, RAMP // 2], axis=2))


def saved(picture, path, **options):
    picture.save(path, **options)
    return read_image(path)


def test_writing_is_the_inverse_of_reading(tmp_path):
    x = saved(COLOURS, tmp_path / "a.png")
    assert x.shape == (3, 8, 32) and x[:, 0, 0].tolist() == [-1, 1, -1]
    write_image(x, tmp_path / "new" / "b.PNG")
    assert Image.open(tmp_path / "new" / "b.PNG").tobytes() == COLOURS.tobytes()


def test_values_out_of_range_are_clipped_not_wrapped(tmp_path):
    write_image(torch.tensor([-1.5, 0.0, 1.5]).view(3, 1, 1), tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").getpixel((0, 0)) == (0, 128, 255)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_scaled(tmp_path, name):
    deep = saved(Image.fromarray(RAMP.astype(np.uint16) * 257), tmp_path / name)
    assert torch.equal(deep, saved(Image.fromarray(RAMP), tmp_path / "clean.png"))


@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.png"), ("LA", "a.png"), ("RGBA", "a.gif")])
def test_transparency_is_laid_on_white(tmp_path, mode, name):
    picture = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    picture.putpixel((1, 0), (0, 0, 0, 255))
    assert saved(picture.convert(mode), tmp_path / name).tolist() == [[[1, -1]]] * 3


def test_other_encodings_match_a_clean_copy(tmp_path):
    import pillow_heif

    smooth = COLOURS.crop((0, 0, 32, 1)).resize((64, 64))
    clean = saved(smooth, tmp_path / "clean.png")
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    pillow_heif.from_pillow(smooth).save(tmp_path / "a.HEIC", quality=95)
    for x in (
        saved(smooth.convert("CMYK"), tmp_path / "a.jpg", quality=98),
        saved(smooth, tmp_path / "a.png", icc_profile=profile),
        read_image(tmp_path / "a.HEIC"),
    ):
        assert (x - clean).abs().mean() < 0.01


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_phone_photo_is_turned_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    x = saved(COLOURS, tmp_path / "a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))
    assert torch.equal(x, saved(upright, tmp_path / "clean.png"))
    assert picture_size(tmp_path / "a.png") == upright.size


@pytest.mark.skipif(not EXIF.exists(), reason="the orientation samples are not here")
def test_real_photos_in_four_orientations_agree():
    first, *others = map(read_image, sorted(EXIF.glob("*.jpg")))
    assert len(others) == 3 and all((x - first).abs().mean() < 0.05 for x in others)


def test_bad_files_are_named(tmp_path, monkeypatch):
    COLOURS.resize((400, 400)).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:2000])
    (tmp_path / "text.png").write_text("hello")
    for name, cause in [("cut.jpg", "damaged"), ("text.png", "damaged"), ("no.png", "not exist")]:
        with pytest.raises(CourseError, match=f"{name}.* {cause}"):
            read_image(tmp_path / name)
    monkeypatch.setattr(pictures, "MOST_PIXELS", 1000)
    with pytest.raises(CourseError, match="megapixels"):
        read_image(tmp_path / "whole.jpg")


def profile(kind, space, meeting, tag, content):
    """An ICC profile of one tag, laid out as in version 2 of the standard."""
    white = struct.pack(">3i", 63190, 65536, 54061)
    header = struct.pack(">I4xI", 144 + len(content), 0x02100000) + kind + space + meeting
    header = (header + bytes(12) + b"acsp").ljust(68, b"\0") + white
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, tag, 144, len(content)) + content


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_FOR_BLUE = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
LINEAR_GREY = profile(b"mntr", b"GRAY", b"XYZ ", b"kTRC", b"curv" + bytes(8))
BLACK_INK_ONLY = profile(
    *(b"prtr", b"CMYK", b"Lab ", b"A2B0"),
    struct.pack(">4s4x3Bx9i", b"mft1", 4, 3, 2, *(65536 * np.eye(3, dtype=int).ravel()))
    + bytes(range(256)) * 4
    + bytes([255, 128, 128, 0, 128, 128]) * 8
    + bytes(range(256)) * 3,
)


def test_a_profile_says_what_the_numbers_mean(tmp_path):
    swapped = saved(COLOURS, tmp_path / "a.png", icc_profile=RED_FOR_BLUE)
    assert (swapped - saved(COLOURS, tmp_path / "clean.png").flip(0)).abs().max() < 0.02
    half = saved(Image.new("L", (1, 1), 128), tmp_path / "b.png", icc_profile=LINEAR_GREY)
    assert (half + 1) / 2 == pytest.approx(1.055 * 0.5 ** (1 / 2.4) - 0.055, abs=0.01)
    cyan = Image.new("CMYK", (1, 1), (255, 0, 0, 0))
    assert saved(cyan, tmp_path / "c.tif", icc_profile=BLACK_INK_ONLY).min() > 0.98


@pytest.mark.parametrize(
    "notes",
    [
        {"icc_profile": b"not a profile"},
        {"icc_profile": SRGB.replace(b"rTRC", b"none")},
        {"icc_profile": LINEAR_GREY},
        {"icc_profile": BLACK_INK_ONLY},
        {"exif": b"Exif\0\0not a directory"},
    ],
    ids=["no profile", "half a profile", "for greys", "for inks", "bad EXIF"],
)
def test_damaged_or_left_over_notes_are_ignored(tmp_path, notes):
    clean = saved(COLOURS, tmp_path / "clean.png")
    assert torch.equal(saved(COLOURS, tmp_path / "a.png", **notes), clean)
    assert picture_size(tmp_path / "a.png") == COLOURS.size


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif", "a.heic"])
def test_every_format_is_turned_once_and_measured_upright(tmp_path, name):
    import pillow_heif

    upright = Image.fromarray(np.add.outer(np.arange(32) * 2, np.arange(64) * 3).astype(np.uint8))
    stored, exif = upright.convert("RGB").transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[0x0112] = 6
    writer = pillow_heif.from_pillow(stored) if name.endswith("heic") else stored
    writer.save(tmp_path / name, exif=exif.tobytes())
    assert picture_size(tmp_path / name) == (64, 32)
    assert (read_image(tmp_path / name) - saved(upright, tmp_path / "b.png")).abs().mean() < 0.03


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ((RAMP.astype(np.uint16) * 257).astype(">u2"), {}),
        (RAMP.astype(np.int32) * 257, {}),
        (RAMP.astype(np.float32) / 255, {}),
        (65535 - RAMP.astype(np.uint16) * 257, {"tiffinfo": {262: 0}}),
    ],
    ids=["big-endian", "32 bits", "floats", "white is zero"],
)
def test_a_scientific_tiff_matches_a_clean_copy(tmp_path, values, options):
    deep = saved(Image.fromarray(values), tmp_path / "a.tif", **options)
    assert torch.equal(deep, saved(Image.fromarray(RAMP), tmp_path / "clean.png"))


@pytest.mark.parametrize(
    ("values", "span"),
    [
        (RAMP.astype(np.uint16) * 16, "0 to 4080"),
        (RAMP.astype(np.int32) * 100 - 1000, "-1000 to 24500"),
        (RAMP.astype(np.float32), "0 to 255"),
    ],
)
def test_values_that_would_turn_black_or_clip_are_refused(tmp_path, values, span):
    with pytest.raises(CourseError, match=rf"a\.tif .*{span}.* Scale them"):
        saved(Image.fromarray(values), tmp_path / "a.tif")


def test_a_truly_dark_or_transparent_sixteen_bit_picture_is_read(tmp_path):
    dark = Image.fromarray(np.array([[0, 257, 514]], np.uint16))
    x = saved(dark, tmp_path / "a.png", transparency=514)
    assert ((x[0, 0] + 1) * 127.5).round().tolist() == [0, 1, 255]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.avif", "a.gif", "a.tif", "a.bmp"])
@pytest.mark.filterwarnings("ignore")
def test_random_damage_gives_a_picture_or_names_the_file(tmp_path, name):
    rng, refused = np.random.default_rng(0), 0
    COLOURS.save(tmp_path / name, icc_profile=SRGB)
    whole = np.fromfile(tmp_path / name, np.uint8)
    for turn in range(30):
        broken = whole[: rng.integers(1, len(whole)) if turn % 3 == 0 else None].copy()
        broken[rng.integers(len(broken), size=3)] = rng.integers(256, size=3)
        broken.tofile(tmp_path / name)
        try:
            assert len(read_image(tmp_path / name)) == 3
        except CourseError as error:
            assert name in str(error) and "\n" not in str(error)
            refused += 1
    assert refused


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [12_500, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    COLOURS.save(tmp_path / "a.bmp")
    content = bytearray((tmp_path / "a.bmp").read_bytes())
    struct.pack_into("<2i", content, 18, side, side)
    (tmp_path / "a.bmp").write_bytes(content)
    with pytest.raises(CourseError, match="more than 150 megapixels"):
        read_image(tmp_path / "a.bmp")
