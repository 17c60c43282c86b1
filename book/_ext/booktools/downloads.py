"""Offer each notebook page for download, with the library's wheel, and on Colab."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from jupyter_cache import get_cache
from sphinx.application import Sphinx
from sphinx.util import logging

from booktools import library
from booktools.addresses import colab_address, site_address
from booktools.export import export
from booktools.markdown import UnportableError

logger = logging.getLogger(__name__)


def write_notebook(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if context.get("page_source_suffix") != ".py":
        return
    source, name = Path(app.env.doc2path(pagename)), f"{pagename}.ipynb"
    page = nbformat.read(Path(app.outdir).parent / "jupyter_execute" / name, as_version=4)
    if not any(map(source.match, app.config.nb_execution_excludepatterns)):
        # That copy has no outputs when the page did not have to run again. The cache has them.
        _, page = get_cache(app.config.nb_execution_cache_path).merge_match_into_notebook(page)
    try:
        notebook = export(page, source.parent, site_address(app.config))
    except UnportableError as error:
        logger.warning(str(error), location=pagename)
        return
    target = Path(app.outdir) / "_sources" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, target)
    context["ipynb_source"] = name


def add_buttons(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if "ipynb_source" not in context:
        return
    buttons = context["header_buttons"]
    wheel = quote(library.wheel_in(app.outdir / library.FOLDER).name)
    address = context["pathto"](library.FOLDER, 1) + f"/{wheel}"
    (menu,) = (button for button in buttons if button["label"] == "download-buttons")
    menu["buttons"].append(link(address, ".whl", "Download the library", "fa-box"))
    if colab := colab_address(app.config, f"_sources/{pagename}.ipynb"):
        buttons.insert(0, link(colab, "Colab", "Run this page in Colab", "fa-play", label="colab"))


def link(url: str, text: str, tooltip: str, icon: str, **options: str) -> dict[str, str]:
    return dict(type="link", url=url, text=text, tooltip=tooltip, icon=f"fas {icon}", **options)


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", write_notebook, priority=400)  # before the theme's buttons
    app.connect("html-page-context", add_buttons, priority=600)  # after them
