"""Supply what a page's demos load when tapped: ONNX Runtime, exported models and examples."""

import json
import re
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image
from sphinx.application import Sphinx

import course_lib
from booktools import ROOT
from course_lib.show.pictures import SMALL, webp_address

RUNTIME = ROOT / "node_modules" / "onnxruntime-web" / "dist"
SCRIPT, BINARY = "ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"
BUTTON = re.compile(r'<button type="button" data-demo="([\w-]+)"')


def plain(thing: Any) -> Any:
    """A picture or a tensor, as JSON can hold it."""
    if isinstance(thing, Image.Image):
        return webp_address(thing, lossless=max(thing.size) <= SMALL)
    return thing.double().round(decimals=6).tolist()


@cache
def supply(name: str, folder: Path, exports: Path) -> int:
    """Write the demo's files to `folder`, and return the bytes that its first model needs.

    A model is exported only if `exports` lacks it.
    """
    # These import torch, which a build with no demo need not wait for.
    from course_lib.exporting.writing import read_metadata
    from course_lib.show.exhibits import EXHIBITS

    exhibit, models = EXHIBITS[name], {}
    copies = {f"runtime/{file}": RUNTIME / file for file in (SCRIPT, BINARY) if exhibit.models}
    for model, options in exhibit.models.items():
        file = copies[f"models/{model}.onnx"] = exports / name / f"{model}.onnx"
        if not file.exists():
            course_lib.export(model, file, **options)
        models[model] = read_metadata(file)
    for target, source in copies.items():
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / target)

    # A server that compresses does not say how large a file will be, so the page is told here.
    sizes = {target: source.stat().st_size for target, source in copies.items()}
    manifest = {"models": models, "bytes": sizes, "examples": exhibit.examples()}
    (folder / "examples").mkdir(parents=True, exist_ok=True)
    (folder / "examples" / f"{name}.json").write_text(json.dumps(manifest, default=plain))
    return sum(list(sizes.values())[:3])  # the runtime's two files, and one model


def equip_page(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if not BUTTON.search(context.get("body", "")):
        return
    folder = Path(app.outdir) / "_static" / "demos"
    # Beside the pages' outputs, which are dropped when the library or a checkpoint changes.
    exports = Path(app.config.nb_execution_cache_path) / "onnx"

    def priced(button: re.Match[str]) -> str:
        size = supply(button[1], folder, exports)
        return f'{button[0]} data-download="{size / 1e6:.0f} MB"' if size else button[0]

    context["body"] = BUTTON.sub(priced, context["body"])
    app.add_css_file("demos/demos.css")
    app.add_js_file("demos/start.js", type="module")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", equip_page)
