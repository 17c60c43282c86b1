import re
import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import torch
from matplotlib.colors import to_rgb
from PIL import Image

from course_lib import show
from course_lib.show.colours import PALETTE
from course_lib.show.diagrams import Node
from course_lib.show.panels import rasterise
from course_lib.show.vector import svg_panel


def curve(colour=show.STYLE):
    axes = show.plot("Loss")
    axes.plot([0, 1], color=colour)
    return axes


def test_importing_loads_nothing_heavy():
    code = "import sys, course_lib.show; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert {"course_lib.show", "matplotlib", "IPython", "ipywidgets"} & set(loaded.split()) == {
        "course_lib.show"
    }


def luminance(colour):
    linear = [c / 12.92 if c < 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in to_rgb(colour)]
    return np.dot(linear, (0.2126, 0.7152, 0.0722))


@pytest.mark.parametrize("name", sorted(PALETTE.keys() - {"paper", "rule"}))
def test_colours_have_the_contrast_of_text_in_both_themes(name):
    for colour, paper in zip(PALETTE[name], PALETTE["paper"], strict=True):
        dark, light = sorted([luminance(colour), luminance(paper)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5


def test_the_site_gets_a_figure_in_the_colours_of_its_theme(site):
    show.figure(curve(), caption="**Down** it goes", alt='A "line"')
    html = site[0]["text/html"]
    assert "var(--book-style)" in html and not re.search(r": #[0-9a-f]{6}", html)
    assert "<figcaption><strong>Down</strong> it goes" in html
    assert 'aria-label="A &quot;line&quot;"' in html


def test_panels_share_letters_and_lose_none(site):
    show.figure(curve(), curve(), caption="c", alt="a")
    html = site[0]["text/html"]
    defined = re.findall(r'<path id="([^"]*)"', html)
    assert sorted(defined) == sorted(set(re.findall(r'href="#([^"]*)"', html)))


def test_a_notebook_gets_a_png_and_a_caption(shown):
    show.figure(curve(), torch.zeros(3, 64, 64), caption="Two", alt="a")
    picture, caption = shown
    assert "text/html" not in picture and caption.data == "Two"
    pixels = np.asarray(Image.open(BytesIO(b64decode(picture["image/png"]))))
    assert (pixels == 128).all(-1).sum() > 250_000  # the grey picture, at twice 256 px


def test_a_panel_shrinks_only_while_its_text_can_be_read():
    diagram = show.Diagram(16, 2)
    diagram.text((8, 1), "words")

    def least():
        return int(re.search(r"--least: (\d+)", svg_panel(diagram.figure))[1])

    assert least() <= 328  # a phone's text column
    diagram.text((4, 1), "small print", size=7)
    assert least() > 550


def test_points_are_drawn_where_they_are():
    axes = show.plane(limit=1)
    show.points(axes, torch.tensor([[-0.5, 0.5], [-0.5, 0.6]]), "#ff0000", alpha=1)
    pixels = np.asarray(rasterise(axes.figure).convert("RGB"))
    rows, columns = (pixels == (255, 0, 0)).all(-1).nonzero()
    assert columns.mean() / pixels.shape[1] == pytest.approx(0.25, abs=0.03)
    assert rows.mean() / pixels.shape[0] == pytest.approx(0.225, abs=0.03)


def test_arrows_meet_a_node_at_its_edge():
    node = Node(1, 1, width=4, height=2)
    assert node.edge((9, 1), gap=0) == (3, 1)
    assert node.edge((2, -1), gap=0) == (1.5, 0)


def test_a_table_aligns_text_left_and_numbers_right(site):
    show.table([["a", "some words", "12%"], ["b", "$c$", "none"]], ["name", "kind", "share"])
    assert '<td class="words">some words</td><td>12%</td>' in site[0]["text/html"]
    assert "| :-- | :-- | --: |" in site[0]["text/markdown"]


def test_whole_numbers_and_apostrophes_are_typeset(site):
    show.table([["$G$'s", -90, 3000, True]], "abcd")
    assert "’s</td><td>−90</td><td>3,000</td>" in site[0]["text/html"]
    assert ">True</td>" in site[0]["text/html"]


def test_faint_points_are_faint_in_the_legend():
    axes = show.plane()
    show.points(axes, [[0, 0]], label="data", alpha=0.4)
    assert axes.legend().legend_handles[0].get_alpha() == 0.4


def test_a_table_rounds_its_numbers(site):
    show.table([["a", torch.tensor(-0.123456), 12345.6, 7]], ["$x$", "b", "c", "d"])
    assert "<td>a</td><td>−0.123</td><td>12,346</td><td>7</td>" in site[0]["text/html"]
    assert "| a | −0.123 | 12,346 | 7 |" in site[0]["text/markdown"]
    with pytest.raises(ValueError, match="2 cells"):
        show.table([[1]], ["a", "b"])
