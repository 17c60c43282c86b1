"""The Sphinx extension that builds the book. Each module has one job."""

from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

ROOT = Path(__file__).resolve().parents[3]


def setup(app: Sphinx) -> dict[str, Any]:
    for module in ("assets", "citations", "demos", "downloads", "execution", "listings"):
        app.setup_extension(f"booktools.{module}")
    for module in ("addresses", "api", "launch", "library", "pictures", "tables", "typography"):
        app.setup_extension(f"booktools.{module}")
    return {"parallel_read_safe": True}
