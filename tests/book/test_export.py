import inspect

import pytest
from nbformat.v4 import new_output

from booktools import ROOT, pages
from booktools.execution import fingerprint
from booktools.export import export
from booktools.markdown import Converter, UnportableError
from course_lib.ops.adversarial import r1_penalty
from course_lib.show import CONTENT, STYLE

LISTING = "```{literalinclude} ../course_lib/ops/adversarial.py\n:pyobject: %s\n```"


def convert(text):
    return Converter(text, ROOT / "book").convert(text)


@pytest.mark.parametrize(
    ("myst", "plain"),
    [
        (
            "See {eq}`b`.\n\n$$\nx\n$$ (a)\n\n$$y$$\n\n$$\nz\n$$ (b)",
            "See (2).\n\n$$\nx \\tag{1}\n$$\n\n$$y$$\n\n$$\nz \\tag{2}\n$$",
        ),
        (
            r"$\Style{\{a_{1} \Content{b}} c$",
            rf"${{\color{{{STYLE}}}{{\{{a_{{1}} {{\color{{{CONTENT}}}{{b}}}}}}}} c$",
        ),
        (
            "{cite:t}`simonyan2015vgg` {cite:p}`he2016resnet,ye2026notes`",
            "Simonyan and Zisserman (2015) (He et al., 2016; Ye, 2026)",
        ),
        ("[a](notation.md#x) [b](https://example.org)", "a [b](https://example.org)"),
        ("`table[key](x)` and `f`", "`table[key](x)` and `f`"),
        (
            "::::{note}\nA\n:::{dropdown} Why\nB\n:::\n::::\nC",
            "**Note**\n\nA\n\n<details>\n<summary>Why</summary>\n\nB\n\n</details>\n\nC",
        ),
        ("```python\nx = a[0](b)  # $$\n```", "```python\nx = a[0](b)  # $$\n```"),
    ],
)
def test_myst_becomes_plain_markdown(myst, plain):
    assert convert(myst) == plain


def test_library_source_is_inlined():
    assert convert(LISTING % "r1_penalty") == f"```python\n{inspect.getsource(r1_penalty)}```"


@pytest.mark.parametrize(
    "myst",
    [
        "```{figure} a.png\n```",
        "![a](a.png)",
        "{ref}`elsewhere`",
        "{eq}`elsewhere`",
        "{cite:p}`nobody`",
        r"$\Style{a$",
        LISTING % "nothing",
    ],
)
def test_what_a_notebook_cannot_show_is_refused(myst):
    with pytest.raises(UnportableError):
        convert(myst)


def test_a_page_keeps_its_pictures_folds_and_references():
    page = pages.read('# %% [markdown]\n# {cite:p}`he2016resnet`\n\n# %% tags=["plot"]\ndraw()\n')
    assert "hide-input" in page.cells[1].metadata.tags
    still = {"image/png": "AAAA", "text/plain": "alt"}
    site = {"text/html": '<figure class="book-figure">', "text/markdown": "Caption"}
    page.cells[1].outputs = [new_output("display_data", still | site)]

    _, _, code, references = export(page, ROOT / "book").cells
    assert [output.data for output in code.outputs] == [still, {"text/markdown": "Caption"}]
    assert code.metadata.jupyter.source_hidden
    assert "Kaiming He" in references.source and "Deep residual learning" in references.source


def test_the_cache_of_outputs_follows_the_library(tmp_path):
    (tmp_path / "requirements.txt").write_text("torch")
    (tmp_path / "course_lib" / "__pycache__").mkdir(parents=True)
    weights = tmp_path / "course_lib" / "model.safetensors"
    weights.write_text("1")
    before = fingerprint(tmp_path)
    (tmp_path / "course_lib" / "__pycache__" / "a.pyc").write_text("compiled")
    assert fingerprint(tmp_path) == before
    weights.write_text("2")
    assert fingerprint(tmp_path) != before
