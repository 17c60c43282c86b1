"""Move the pictures that cells embed into files: a quarter smaller, and a repeat costs nothing."""

import hashlib
import re
from base64 import b64decode
from typing import Any

from sphinx.application import Sphinx

EMBEDDED = re.compile(r'(?<=")data:image/webp;base64,([\w+/=]+)(?=")')


def move_to_files(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    def address(found: re.Match[str]) -> str:
        content = b64decode(found[1])
        name = f"_images/{hashlib.sha256(content).hexdigest()[:16]}.webp"
        (app.outdir / name).parent.mkdir(exist_ok=True)
        (app.outdir / name).write_bytes(content)
        return context["pathto"](name, resource=True)

    if "body" in context:
        context["body"] = EMBEDDED.sub(address, context["body"])


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", move_to_files)
