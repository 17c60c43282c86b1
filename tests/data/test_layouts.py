import shutil
import tarfile
import zipfile
from unittest.mock import Mock

import pytest
import torch
from PIL import Image

from course_lib import CourseError
from course_lib.data import archives, layouts
from course_lib.data.dataset import make_dataset, parse_domains
from course_lib.data.layouts import find_collection
from course_lib.methods.ot_cyclegan import OTCycleGAN


def dataset(*sources, domains=None, paired=False):
    collection = find_collection([str(source) for source in sources])
    return make_dataset(collection, domains and parse_domains(domains), 2, paired)


def counts(data):
    return [[len(pictures) for pictures in split] for split in (data.train, data.val, data.test)]


def numbered(folder, count, ending=".png"):
    return [f"{folder}/{index}{ending}" for index in range(count)]


@pytest.mark.parametrize(
    "folders",
    [
        ("trainA", "trainB", "testA", "testB"),
        ("TRAIN_a", "TrainB", "Test_A", "testb"),
        ("train/A", "train/B", "test/a", "test/b"),
        ("A/training", "B/training", "A/validation", "B/validation"),
        ("top/trainA/x", "top/trainB/y/z", "top/valA", "top/valB"),
    ],
)
def test_split_folders_in_every_spelling(make_pictures, folders):
    names = [n for f, count in zip(folders, (5, 4, 2, 1), strict=True) for n in numbered(f, count)]
    data = dataset(make_pictures("data", names))
    assert list(data.origins) == ["A", "B"]
    assert counts(data) == [[5, 4], [2, 1], [2, 1]]
    assert not data.aligned  # equal names alone do not make pairs


def test_side_by_side_pairs_have_a_on_the_left(pairs):
    data = dataset(pairs, domains="right=b,left=A")
    assert data.origins == {"right": "B", "left": "A"} and data.aligned
    right, left = (pictures[0] for pictures in data.train)
    assert left.open().tobytes() == Image.open(left.path).crop((0, 0, 40, 36)).tobytes()
    assert right.open().tobytes() == Image.open(left.path).crop((40, 0, 80, 36)).tobytes()


def test_a_folder_per_domain_equals_repeated_data_and_an_archive(make_pictures, tmp_path):
    root = make_pictures("data", numbered("Cats", 20, ".JPG") + numbered("dogs/é x", 10))
    for litter in ("__MACOSX/Cats/1.png", "Cats/._1.png", "Cats/.ipynb_checkpoints/1.png"):
        (root / litter).parent.mkdir(parents=True, exist_ok=True)
        (root / litter).write_text("not a picture")
    expected = dataset(root)
    assert list(expected.origins) == ["cats", "dogs"] and counts(expected)[:2] == [[18, 9], [2, 1]]
    assert dataset(root / "Cats", root / "dogs").fingerprint() == expected.fingerprint()
    for kind in ("zip", "gztar"):
        archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "data")
        assert dataset(archive).fingerprint() == expected.fingerprint()


def test_the_held_out_tenth_is_chosen_by_content(pairs):
    before = dataset(pairs).fingerprint()
    for path in list(pairs.iterdir()):
        path.rename(path.with_stem(f"renamed-{99 - int(path.stem)}"))
    assert dataset(pairs).fingerprint() == before
    for path in list(pairs.iterdir()):
        shutil.copy(path, path.with_stem(f"copy-{path.stem}"))
    data = dataset(pairs)
    assert counts(data)[:2] == [[36, 36], [4, 4]]
    assert {p.digest for p in data.train[0]}.isdisjoint(p.digest for p in data.val[0])


def test_pairs_are_matched_by_stem(make_pictures):
    root = make_pictures("data", numbered("A", 12, "_A.png") + numbered("B", 12, "_B.JPG"))
    for a, b in zip(*dataset(root, paired=True).train, strict=True):
        assert a.path.stem[:-2] == b.path.stem[:-2]


@pytest.mark.parametrize(
    "table",
    [
        "file,kind\n0.png,cat\n1.png,cat\n2.png,cat\n3.png,dog\n4.png,dog\n",
        "\ufeffMy pets;\r\n\r\nKind;File\r\nCat;0\r\ncat ;1\r\n;\r\nCAT;2\r\ndog;3\r\ndog;4\r\n",
        ",file,kind\n0,0.png,cat\n1,1.png,cat\n2,2.png,cat\n3,3.png,dog\n4,4.png,dog\n",
    ],
)
def test_labels_sort_a_flat_folder_into_domains(make_pictures, table):
    root = make_pictures("data", numbered(".", 5))
    (root / "Labels.csv").write_text(table)
    domains = find_collection([str(root)]).domains
    found = {name: [p.path.stem for p in pictures] for name, pictures in domains.items()}
    assert found == {"cat": ["0", "1", "2"], "dog": ["3", "4"]}


def test_columns_that_share_a_label_stay_apart_and_gaps_are_no_label(make_pictures):
    root = make_pictures("data", numbered(".", 2))
    table = "file,hair,eyes\n0.png,dor\u00e9,n/a\n1.png,dore\u0301,dor\u00e9\n"
    (root / "labels.csv").write_text(table, encoding="utf-8")
    domains = find_collection([str(root)]).domains
    assert {name: len(domains[name]) for name in domains} == {"eyes-doré": 1, "hair-doré": 2}


def test_a_yes_no_column_gives_two_domains(make_pictures):
    root = make_pictures("data", numbered(".", 3))
    (root / "labels.csv").write_text("file,Smiling\n0.png,1\n1.png,-1\n2.png,-1\n")
    domains = find_collection([str(root)]).domains
    assert {name: len(domains[name]) for name in domains} == {"not-smiling": 2, "smiling": 1}


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        (["notes/.hidden.png"], {}, "No pictures were found"),
        (numbered(".", 3), {}, "too narrow to be a side-by-side pair"),
        (numbered("A", 3) + numbered("B", 2), {"paired": True}, r"2\.png has no partner .* in B"),
        (["A/0.png", "A/0.jpg", "B/0.png"], {"paired": True}, "would share one partner"),
        (numbered("A", 3) + numbered("B", 3), {"domains": "A,C"}, "Unknown domain 'C'.*A, B"),
        (numbered("A", 3) + numbered("B", 3), {"domains": "A,a"}, "repeats a name"),
        (["A/0.png", "B/0.png", "C/0.png"], {}, "needs 2 domains, not 3"),
        (numbered("A", 3) + numbered("B", 1), {}, "two different pictures in B"),
    ],
)
def test_mistakes_get_one_line_that_names_the_cause(make_pictures, names, options, cause):
    with pytest.raises(CourseError, match=cause) as refusal:
        dataset(make_pictures("data", names), **options)
    assert "\n" not in str(refusal.value)


def test_an_unknown_name_lists_the_bundled_sets():
    with pytest.raises(CourseError, match=r"'emojis'.*emoji"):
        dataset("emojis")


def test_an_archive_cannot_write_outside_its_folder(pairs, tmp_path):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        archive.add(pairs / "0.png", f"../../../..{tmp_path}/escaped.png")
    with pytest.raises(CourseError, match=r"bad\.tar"):
        dataset(tmp_path / "bad.tar")
    assert not (tmp_path / "escaped.png").exists()


def test_a_zip_keeps_to_its_folder_too(pairs, tmp_path):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        for name in (f"{tmp_path}/a.png", f"../../../..{tmp_path}/b.png", "..\\..\\c.png"):
            archive.writestr(zipfile.ZipInfo(name), (pairs / "0.png").read_bytes())
    scratch = []
    assert len(list(archives.unpack(tmp_path / "bad.zip", scratch).rglob("*.png"))) == 3
    assert not list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("kind", ["zip", "gztar", "xztar"])
def test_an_archive_that_is_too_large_or_cut_short_is_refused(pairs, tmp_path, monkeypatch, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", kind, pairs)
    with monkeypatch.context() as patch, pytest.raises(CourseError, match="Unpack it yourself"):
        patch.setattr(archives, "MOST_BYTES", sum(p.stat().st_size for p in pairs.iterdir()) - 1)
        dataset(archive)
    archive.write_bytes(archive.read_bytes()[:20_000])
    with pytest.raises(CourseError, match=r"packed\..* readable zip or tar"):
        dataset(archive)


def test_zips_from_macos_and_powershell_keep_their_folders_names(pairs, tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for n, path in enumerate(pairs.iterdir()):
            archive.writestr(f"set\\{'e__te__' if n % 2 else 'hiver'}\\{n}.png", path.read_bytes())
    unflagged = (tmp_path / "set.zip").read_bytes().replace(b"e__te__", "e\u0301te\u0301".encode())
    (tmp_path / "set.zip").write_bytes(unflagged)
    data = dataset(tmp_path / "set.zip", domains="Été,hiver")
    assert list(data.origins.values()) == ["été", "hiver"] and counts(data)[0] == [9, 9]


def test_trains_are_a_domain_and_not_a_split(make_pictures):
    root = make_pictures("data", numbered("planes", 2) + numbered("trains", 2))
    assert list(dataset(root).origins) == ["planes", "trains"]


def test_a_tall_phone_photo_stored_sideways_is_not_a_pair(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (80, 36)).save(tmp_path / "a.jpg", exif=exif)
    with pytest.raises(CourseError, match=r"\(36x80\) is too narrow"):
        dataset(tmp_path)


def test_an_archive_of_one_domain_is_unpacked_once(make_pictures, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "set", "zip", make_pictures("set", numbered(".", 5)))
    unpack = Mock(wraps=archives.unpack)
    monkeypatch.setattr(layouts, "unpack", unpack)
    settings = OTCycleGAN.presets["cpu"].with_changes({"size": 32})
    feed = OTCycleGAN.feed([archive], None, settings, torch.device("cpu"))
    assert feed.description.simulated and feed.origins == {"all": "all"}
    assert unpack.call_count == 1


@pytest.mark.parametrize(
    "table",
    [
        "file;smiling;\n0.png;1,0;\n1.png;0,0;\n2.png;-;\n",
        "Exported,today\nfile,smiling,note\n0.png,1.00\n1.png,0e+00\n2.png,?\n",
        "Picture,,Face\nfile,smiling,hat\n0.png,TRUE,\n1.png,No,\n2.png,NULL,\n",
    ],
)
def test_a_yes_and_a_no_as_spreadsheets_save_them(make_pictures, table):
    root = make_pictures("data", numbered(".", 3))
    (root / "labels.csv").write_text(table)
    domains = find_collection([str(root)]).domains
    found = {name: [p.path.stem for p in pictures] for name, pictures in domains.items()}
    assert found == {"smiling": ["0"], "not-smiling": ["1"]}


def test_a_stray_word_in_a_yes_no_column_is_named(make_pictures):
    root = make_pictures("data", numbered(".", 3))
    (root / "labels.csv").write_text("file,smiling\n0.png,1\n1.png,0\n2.png,#REF!\n")
    with pytest.raises(CourseError, match="column 'smiling': '#ref!' is neither"):
        find_collection([str(root)])


def test_a_column_of_captions_does_not_give_a_domain_to_each_picture(make_pictures):
    root = make_pictures("data", numbered(".", 25))
    rows = [f"{n}.png,{'cat' if n % 2 else 'dog'},pet number {n}" for n in range(24)]
    (root / "labels.csv").write_text("\n".join(["file,kind,caption", *rows]))
    found = find_collection([str(root)])
    assert list(found.domains) == ["cat", "dog"]
    assert "the column caption, 1 unlisted pictures left out" in found.layout
