"""What the build does to a page's text and tables, so that a narrow screen can show them."""

import pytest
from docutils import nodes
from docutils.core import publish_doctree
from myst_parser.docutils_ import Parser

from booktools.tables import stack_wordy_tables
from booktools.typography import typeset

X = r'<span class="math notranslate">\(x -1\)</span>'


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("See <a>lesson\n2</a>, at 64 px", "See <a>lesson~2</a>, at 64~px"),
        ("<td>-0.3 ± 0.1</td> in [-1, 1]", "<td>−0.3~±~0.1</td> in [−1, 1]"),
        (f"so {X}, and ({X}", f"so <w>{X},</span> and <w>({X}</span>"),
    ],
)
def test_what_is_read_together_stays_together(text, wanted):
    wanted = wanted.replace("~", "\xa0").replace("<w>", '<span class="text-nowrap">')
    assert typeset(text) == wanted


@pytest.mark.parametrize(
    "html",
    [
        "<pre><span>roll(</span>-1, 64 px)</pre> <code><span>kill</span> -9</code>",
        '<div class="math"><span>(1)</span>\\[a -1\\]</div>',
        '<img alt="lesson 2" style="margin: 0 -1px">',
        f"VGG-16, 1e-4, 2 samples and {X} again",
    ],
)
def test_code_equations_and_hyphens_are_left_alone(html):
    assert typeset(html) == html


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("short", []),
        ("many words " * 8, ["A", "C"]),
        ("course_lib/grading/assignments", ["A", "C"]),
    ],
)
def test_only_a_wordy_table_repeats_its_headings(cell, names):
    doctree = publish_doctree(f"| A | B | C |\n|-|-|-|\n| one | | {cell} |", parser=Parser())
    stack_wordy_tables(None, doctree, "page")
    assert [label.astext() for label in doctree.findall(nodes.inline)] == names
    assert ("stacked" in next(doctree.findall(nodes.table))["classes"]) == bool(names)
