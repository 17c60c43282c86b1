"""The library as the site publishes it: a wheel, and the cell that installs it.

The wheel's version ends in a digest of the library, so pip replaces any other build. Notebooks name
only a requirements file that points to it, so a copy saved months ago still finds today's wheel.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from sphinx.application import Sphinx

from booktools import ROOT
from booktools.addresses import site_address
from booktools.execution import fingerprint

FOLDER = "library"

INSTALL = """\
# Installs the book's library, or the site's newer copy of it. Nothing else is upgraded.
import sys
from importlib.metadata import distributions


def library_version():
    return next((found.version for found in distributions(name="course-lib")), None)


old_library = library_version()
if old_library is None or "+" in old_library:  # a copy installed from a clone is left alone
    %pip install -q -r {requirements}
if library_version() is None:
    raise RuntimeError("The library could not be installed. Check the network, and run this again.")
if library_version() != old_library and "course_lib" in sys.modules:
    raise RuntimeError("The library was updated. Restart the session, then run all cells.")"""

REQUIRE = """\
# This notebook needs the book's library.
from importlib.util import find_spec

if find_spec("course_lib") is None:
    raise RuntimeError(
        "Install the book's library first. Take the .whl file from the download button at the top "
        "of any lesson, put it beside this notebook, and run `%pip install NAME.whl` in a new cell."
    )"""


def add_install_cell(notebook: NotebookNode, site: str | None) -> None:
    """Make it the first code cell, under the notebook's opening text."""
    source = INSTALL.format(requirements=f"{site}{FOLDER}/requirements.txt") if site else REQUIRE
    place = int(notebook.cells[0].cell_type == "markdown")
    notebook.cells.insert(place, new_code_cell(source, id="install"))


def build_wheel(out: Path, root: Path = ROOT) -> Path:
    """Build from a copy: in place, setuptools would also pack what earlier builds left behind."""
    with TemporaryDirectory() as folder:
        copy = Path(folder)
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(root / "course_lib", copy / "course_lib", ignore=caches)
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(root / name, copy)
        (copy / "setup.cfg").write_text(f"[egg_info]\ntag_build = +{fingerprint(root)}\n")
        command = ["wheel", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
        subprocess.run([sys.executable, "-m", "pip", *command, "-w", out, copy], check=True)
    return wheel_in(out)


def wheel_in(folder: Path) -> Path:
    (wheel,) = folder.glob("*.whl")
    return wheel


def publish_library(html: Path, site: str | None, root: Path = ROOT) -> None:
    shutil.rmtree(html / FOLDER, ignore_errors=True)
    wheel = build_wheel(html / FOLDER, root)
    if site:
        line = f"course-lib @ {site}{FOLDER}/{quote(wheel.name)}\n"
        (html / FOLDER / "requirements.txt").write_text(line)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", lambda _: publish_library(app.outdir, site_address(app.config)))
