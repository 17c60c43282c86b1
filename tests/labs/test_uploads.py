import shutil
from pathlib import Path

import pillow_heif
import pytest
from PIL import ExifTags, Image

from course_lib.data.layouts import find_collection
from course_lib.labs import Lab, drive
from course_lib.labs.uploads import Uploads
from course_lib.show.pictures import encode


def png(colour):
    return encode(Image.new("RGB", (8, 8), colour), "png")


def opened():
    """The set as a lab's cell finds it."""
    lab = Lab("lab")
    uploads = Uploads(lab.folder, "mine", 64, lab.drive)
    uploads.collect()
    return uploads


def names(uploads):
    return [path.relative_to(uploads.folder).as_posix() for path in uploads.paths]


@pytest.mark.parametrize("name", ["IMG_1.JPG", "IMG_1.HEIC"])
def test_a_phone_photo_is_turned_upright_and_shrunk_and_its_original_kept(name):
    pillow_heif.register_heif_opener()
    sideways, exif = Image.new("RGB", (256, 128), "blue"), Image.Exif()
    sideways.paste("red", (0, 0, 128, 128))
    exif[ExifTags.Base.Orientation] = 6  # the left edge is the top
    content = encode(sideways, "jpeg" if "JPG" in name else "heif", exif=exif.tobytes())
    uploads = opened()
    assert not uploads
    uploads.collect([(name, content)])
    with Image.open(*uploads.paths) as kept:
        assert kept.size == (64, 128)
        assert kept.getpixel((32, 20)) == pytest.approx((255, 0, 0), abs=8)
    assert (uploads.originals / name).read_bytes() == content


def test_zips_dropped_in_the_inbox_become_a_folder_per_domain(make_pictures):
    uploads = opened()
    litter = "__MACOSX/cats/._1.png"
    for name, files in [("cats", ["cats/1.png", "cats/2.png", litter]), ("dogs", ["1.png"])]:
        shutil.make_archive(uploads.inbox / name, "zip", make_pictures(name, files))
    assert uploads.collect().startswith("3 pictures")
    domains = find_collection([str(uploads.folder)]).domains
    assert {name: len(pictures) for name, pictures in domains.items()} == {"cats": 2, "dogs": 1}


def test_a_name_that_is_taken_replaces_nothing_and_a_repeat_adds_nothing():
    uploads = opened()
    for colour in ("red", "blue", "red"):
        uploads.collect([("image.png", png(colour))])
    assert sorted(path.read_bytes() for path in uploads.paths) == sorted(map(png, ("red", "blue")))


def test_bad_files_are_named_and_left_while_good_ones_are_taken():
    uploads = opened()
    bad = {"half.png": png("red")[:45], "notes.docx": b"words", "half.zip": b"PK\x03\x04"}
    said = uploads.collect([*bad.items(), ("../../good.png", png("red"))])
    assert names(uploads) == ["good.png"]
    assert all(name in said for name in bad)
    assert sorted(path.name for path in uploads.inbox.iterdir()) == sorted(bad)


def test_uploads_and_removals_outlive_a_disconnect(colab):
    opened().collect([("a.png", png("red")), ("b.png", png("blue"))])
    colab.disconnect()
    uploads = opened()
    assert names(uploads) == ["a.png", "b.png"]
    assert len(list(colab.kept.rglob("*.zip"))) == 1  # nothing new, so no new copy
    uploads.paths[0].unlink()
    assert names(opened()) == ["b.png"]
    colab.disconnect()
    assert names(opened()) == ["b.png"]


@pytest.mark.parametrize(("noticed", "left"), [(False, ["a.png"]), (True, ["a.png", "b.png"])])
def test_a_cut_off_copy_costs_only_the_last_upload_and_is_made_again(colab, noticed, left):
    for name in ("a.png", "b.png"):
        opened().collect([(name, png("red"))])
    last = colab.kept / "lab/pictures/mine/copy-2.zip"
    last.write_bytes(last.read_bytes()[:100])
    if noticed:
        opened()
    colab.disconnect()
    assert names(opened()) == left


def test_pictures_uploaded_without_drive_join_those_in_it(colab):
    opened().collect([("a.png", png("red"))])
    colab.disconnect()
    Uploads(Path.cwd() / "course-lab/lab", "mine", 64, None).collect([("b.png", png("blue"))])
    opened()
    colab.disconnect()
    assert names(opened()) == ["a.png", "b.png"]


def test_an_upload_that_drive_has_no_room_for_says_so_and_is_copied_later(colab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(drive, "MOST_BYTES", 10)
        assert "NOT copied" in opened().collect([("a.png", png("red"))])
    opened()
    colab.disconnect()
    assert names(opened()) == ["a.png"]
