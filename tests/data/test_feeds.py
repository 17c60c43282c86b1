import numpy as np
import pytest
import torch
from PIL import Image

from course_lib import CourseError
from course_lib.data import store
from course_lib.data.feeds import PairedFeed, UnpairedFeed, in_turn
from course_lib.data.sheets import sheet
from course_lib.methods.settings import PictureSettings

CPU = torch.device("cpu")


@pytest.fixture
def rulers(tmp_path):
    """Pairs of mixed proportions whose red is the column and whose green is the row."""
    for index, (height, width) in enumerate([(40, 40), (40, 90), (70, 40), (40, 50)]):
        rows, columns = np.indices((height, width), dtype=np.uint8)
        for blue, domain in enumerate("AB"):
            (tmp_path / domain).mkdir(exist_ok=True)
            pixels = np.stack([columns, rows, np.full_like(rows, 10 * index + blue)], axis=2)
            Image.fromarray(pixels).save(tmp_path / domain / f"{index}.png")
    return [str(tmp_path)]


def test_pairs_are_cropped_and_flipped_alike_and_never_stretched(rulers, device):
    feed = PairedFeed(rulers, None, PictureSettings(size=40, crop=32), device)
    a, b = (((x + 1) * 127.5).round().cpu() for x in feed.batch(0, 0, 300))
    assert a.shape == (300, 3, 32, 32)
    assert torch.equal(a[:, :2], b[:, :2]) and torch.equal(a[:, 2] + 1, b[:, 2])
    assert (a[:, 1].diff(dim=1) == 1).all()
    across = a[:, 0].diff(dim=2).flatten(1)
    assert (across == across[:, :1]).all() and (across.abs() == 1).all()
    assert (across[:, 0] < 0).float().mean() == pytest.approx(0.5, abs=0.1)
    assert a[:, :2].min() == 0 and a[:, :2].max() > 65  # the long side's far end is seen too


def test_streaming_from_disk_gives_the_same_batches(rulers, device, monkeypatch):
    resident = PairedFeed(rulers, None, PictureSettings(size=32), device)
    expected = resident.batch(1, 7, 5)
    monkeypatch.setattr(store, "MOST_RESIDENT_BYTES", 100)
    streamed = PairedFeed(rulers, None, PictureSettings(size=32), device)
    torch.testing.assert_close(streamed.batch(1, 7, 5), expected, rtol=0, atol=0)
    assert "disk" in streamed.summary()["Layout"] and "disk" not in resident.summary()["Layout"]


def test_small_pictures_lower_the_size_unless_enlarged(rulers):
    sizes = [
        PairedFeed(rulers, None, PictureSettings(size=64, enlarge=enlarge), CPU).description.size
        for enlarge in (False, True)
    ]
    assert sizes == [40, 64]


def test_every_epoch_shows_each_example_once_in_a_new_order():
    order = np.concatenate([in_turn(3, 10, start, 4) for start in range(0, 20, 4)])
    assert sorted(order[:10]) == sorted(order[10:]) == list(range(10))
    assert list(order[:10]) != list(order[10:])


def test_unpaired_emoji_share_no_concept_but_held_out_ones_line_up():
    feed = UnpairedFeed(["emoji"], {"flat": "flat", "3d": "3d"}, PictureSettings(), CPU)
    flat, shaded = ({picture.family for picture in domain} for domain in feed.train)
    assert flat.isdisjoint(shaded) and min(len(flat), len(shaded)) > 300
    assert [p.key for p in feed.data.test[0]] == [p.key for p in feed.data.test[1]]


def test_partners_of_different_proportions_are_refused(make_pictures):
    make_pictures("data", ["A/0.png", "A/1.png"], size=(40, 32))
    root = make_pictures("data", ["B/0.png", "B/1.png"], size=(32, 40))
    with pytest.raises(CourseError, match="different proportions"):
        PairedFeed([str(root)], None, PictureSettings(), CPU).batch(0, 0, 1)


def test_a_sheet_spells_accents_and_does_not_draw_one_box_for_all():
    drawn = {sheet({name: torch.zeros(1, 3, 8, 8)}).tobytes() for name in ("é", "ü", "ñ")}
    assert len(drawn) == 3
