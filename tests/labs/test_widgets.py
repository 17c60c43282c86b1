"""These pass under ipywidgets 7 and 8."""

import io

import ipywidgets
import pytest
import torch
from PIL import Image

from course_lib import CourseError
from course_lib.labs import Lab
from course_lib.labs.widgets import uploaded_files
from course_lib.show.pictures import encode


@pytest.fixture
def shown(monkeypatch):
    widgets = []
    monkeypatch.setattr("IPython.display.display", widgets.append)
    return widgets


def send(button, name, content):
    """Set what the browser's half of this version's FileUpload sends."""
    about, content = {"name": name, "type": "", "size": len(content)}, memoryview(content)
    if ipywidgets.__version__.startswith("7"):
        button.set_state({"metadata": [about], "data": [content], "_counter": button._counter + 1})
    else:
        button.set_state({"value": [about | {"content": content, "last_modified": 0}]})


def middle(widget):
    with Image.open(io.BytesIO(widget.value)) as picture:
        return picture.getpixel((picture.width // 2, picture.height // 2))


def swatch(level=1.0, colour="green", invert=False):
    if colour == "<b>":
        raise CourseError("<b> is no colour.")
    x = -torch.ones(3, 8, 8)
    x[["red", "green"].index(colour)] = level
    return -x if invert else x


def test_controls_start_at_the_defaults_redraw_and_keep_what_is_shown(shown):
    lab = Lab("lab")
    lab.controls(swatch, level=[-1.0, 1.0], colour=["red", "green", "<b>"], invert=[False, True])
    row, note, picture = shown[0].children
    level, colour, invert, keep = row.children
    assert middle(picture) == (0, 255, 0)
    colour.label = "red"
    assert middle(picture) == (255, 0, 0)
    invert.value = True
    assert middle(picture) == (0, 255, 255)
    level.index = 0
    assert middle(picture) == (255, 255, 255)

    colour.label = "<b>"
    assert note.value == "&lt;b&gt; is no colour."
    assert picture.layout.visibility == "hidden" and keep.disabled
    colour.label, level.index = "green", 1
    assert not note.value and picture.layout.visibility == "visible"

    keep.click()
    with Image.open(*lab.folder.glob("results/swatch-*.png")) as kept:
        assert kept.getpixel((0, 0)) == (255, 0, 255)


def test_a_fault_in_the_first_drawing_stops_the_cell(shown):
    with pytest.raises(CourseError):
        Lab("lab").controls(swatch, colour=["<b>"])


def test_the_upload_box_returns_at_once_and_takes_files_when_they_come(shown, colab):
    uploads = Lab("lab").uploads("photos")
    button, note, _ = shown[0].children
    assert not uploads and note.value == "No pictures yet."
    for name in ("a.png", "b.png"):
        send(button, name, encode(Image.new("RGB", (8, 8)), "png"))
    assert [path.name for path in uploads.paths] == ["a.png", "b.png"]
    send(button, "<img src=x>.txt", b"words")
    assert note.value.startswith("2 pictures") and "&lt;img src=x&gt;.txt" in note.value
    colab.disconnect()
    assert len(Lab("lab").uploads("photos").paths) == 2


@pytest.mark.parametrize(
    "value",
    [
        {"a.png": {"metadata": {"name": "a.png", "size": 3}, "content": b"abc"}},
        ({"name": "a.png", "size": 3, "content": memoryview(b"abc")},),
    ],
    ids=["ipywidgets 7", "ipywidgets 8"],
)
def test_both_versions_values_are_understood(value):
    assert uploaded_files(value) == [("a.png", b"abc")]
