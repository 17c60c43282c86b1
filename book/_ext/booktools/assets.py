"""What the site serves beside its pages: MathJax, typefaces and the colour key."""

import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

from booktools import ROOT
from course_lib.show.colours import KEY, PALETTE

# folder under _static: files of node_modules. MathJax finds its fonts by their relative path.
COPIES = {
    "mathjax": ["mathjax/es5/tex-chtml-full.js", "mathjax/LICENSE"],
    "mathjax/output/chtml/fonts/woff-v2": ["mathjax/es5/output/chtml/fonts/woff-v2/*"],
    **{
        f"fonts/{family}": [
            f"@fontsource-variable/{family}/files/{family}-latin-wght-*",
            f"@fontsource-variable/{family}/files/{family}-greek-wght-normal*",
            f"@fontsource-variable/{family}/LICENSE",
        ]
        for family in ("inter", "jetbrains-mono", "source-serif-4")
    },
}


def colour_sheet() -> str:
    """The palette as CSS variables for each theme, and a class for each colour of the key."""
    rules = [f".key-{name} {{ color: var(--book-{name}); }}" for name in KEY]
    for index, selector in enumerate(("html", 'html[data-theme="dark"]')):
        variables = " ".join(f"--book-{name}: {pair[index]};" for name, pair in PALETTE.items())
        rules.append(f"{selector} {{ {variables} }}")
    return "\n".join(rules)


def configure_mathjax(app: Sphinx, config: Config) -> None:
    config.mathjax_path = "mathjax/tex-chtml-full.js"
    macros = {name.title(): [rf"\class{{key-{name}}}{{#1}}", 1] for name in KEY}
    config.mathjax3_config = {
        "tex": {"macros": macros},
        # The menu's other renderers and its speech engine would be fetched from another host.
        "options": {"enableMenu": False},
    }


def copy_assets(app: Sphinx) -> None:
    static = Path(app.outdir) / "_static"
    for folder, patterns in COPIES.items():
        (static / folder).mkdir(parents=True, exist_ok=True)
        for pattern in patterns:
            files = list((ROOT / "node_modules").glob(pattern))
            if not files:
                raise FileNotFoundError(f"node_modules/{pattern} is missing: run `make setup`")
            for file in files:
                shutil.copy(file, static / folder)
    (static / "colours.css").write_text(colour_sheet())


def add_search_script(app: Sphinx, pagename: str, *_: object) -> None:
    if pagename == "search":
        app.add_js_file("search.js")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", add_search_script)
    app.connect("config-inited", configure_mathjax)
    app.connect("builder-inited", copy_assets)
    app.add_css_file("colours.css")
