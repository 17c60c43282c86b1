"""The addresses of a published site, and the cell that installs its library."""

import sys
from types import SimpleNamespace

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from sphinx.errors import ConfigError

from booktools import ROOT, pages
from booktools.addresses import check_settings, colab_address, site_address
from booktools.export import export

PAGE = "# %% [markdown]\n# # Title\n\n# %%\nimport course_lib\n"


def settings(repository="", baseurl=""):
    return SimpleNamespace(book_repository=repository, html_baseurl=baseurl)


@pytest.mark.parametrize(
    ("repository", "baseurl", "site"),
    [
        ("", "", None),
        ("Ada/Course", "", "https://ada.github.io/Course/"),
        ("Ada/ada.github.io", "", "https://ada.github.io/"),
        ("Ada/Course", "https://book.example.org", "https://book.example.org/"),
        ("", "https://example.org/~ada/book/", "https://example.org/~ada/book/"),
    ],
)
def test_the_site_address(repository, baseurl, site):
    check_settings(None, settings(repository, baseurl))
    assert site_address(settings(repository, baseurl)) == site


def test_colab_reads_the_branch_whatever_the_domain():
    assert colab_address(settings("a/b", "https://example.org"), "handouts/1.ipynb") == (
        "https://colab.research.google.com/github/a/b/blob/gh-pages/handouts/1.ipynb"
    )
    assert colab_address(settings("", "https://example.org"), "handouts/1.ipynb") is None


@pytest.mark.parametrize(
    "wrong",
    [
        settings("https://github.com/a/b"),
        settings("a/b.git"),
        settings("a"),
        settings(baseurl="example.org"),
        settings(baseurl="https://example.org/a b"),
    ],
)
def test_a_mistyped_setting_stops_the_build(wrong):
    with pytest.raises(ConfigError):
        check_settings(None, wrong)


def install_code(site):
    cell = export(pages.read(PAGE), ROOT / "book", site).cells[1]
    return TransformerManager().transform_cell(cell.source)


@pytest.mark.parametrize(
    ("before", "after", "imported", "installs", "complaint"),
    [
        (None, "0.1.0+b", False, True, None),
        ("0.1.0+b", "0.1.0+b", True, True, None),
        ("0.1.0+a", "0.1.0+b", False, True, None),
        ("0.1.0+a", "0.1.0+b", True, True, "Restart"),
        ("0.1.0", "0.1.0", True, False, None),
        (None, None, False, True, "network"),
    ],
)
def test_the_install_cell(monkeypatch, before, after, imported, installs, complaint):
    calls = []

    def distributions(name):
        version = after if calls else before
        return [SimpleNamespace(version=version)] if version else []

    code = install_code("https://example.org/book/")
    monkeypatch.setattr("importlib.metadata.distributions", distributions)
    if not imported:
        monkeypatch.delitem(sys.modules, "course_lib")
    shell = SimpleNamespace(run_line_magic=lambda *call: calls.append(call))
    if complaint:
        with pytest.raises(RuntimeError, match=complaint):
            exec(code, {"get_ipython": lambda: shell})
    else:
        exec(code, {"get_ipython": lambda: shell})
    command = "install -q -r https://example.org/book/library/requirements.txt"
    assert calls == [("pip", command)] * installs


def test_without_an_address_the_cell_says_how_to_get_the_library(monkeypatch):
    code = install_code(None)
    exec(code, {})
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match="download button"):
        exec(code, {})


def test_only_labs_ask_colab_for_a_gpu():
    assert export(pages.read(PAGE), ROOT / "labs").metadata.accelerator == "GPU"
    assert "accelerator" not in export(pages.read(PAGE), ROOT / "book").metadata
