"""A page as a notebook that stands alone in an empty folder.

`python -m booktools.export OUT PAGE...` writes each page, unexecuted, to a folder of its own.
"""

import sys
from copy import deepcopy
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output

from booktools import pages
from booktools.citations import authors_and_year, reference
from booktools.library import add_install_cell
from booktools.markdown import Converter, plain_colours


def export(page: NotebookNode, folder: Path, site: str | None = None) -> NotebookNode:
    """A copy of `page`, whose source is in `folder`, that needs only the library from `site`."""
    notebook = deepcopy(page)
    prose = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    converter = Converter("\n\n".join(cell.source for cell in prose), folder)
    for cell in notebook.cells:
        folded = pages.FOLDS.keys() & cell.metadata.get("tags", [])
        cell.metadata = {"jupyter": {"source_hidden": True}} if folded else {}
        if cell.cell_type == "markdown":
            cell.source = converter.convert(cell.source)
        elif cell.cell_type == "code":
            cell.outputs = [plain for output in cell.outputs for plain in portable(output)]
    if converter.cited:
        works = [f"- {reference(key)}" for key in sorted(converter.cited, key=authors_and_year)]
        notebook.cells.append(new_markdown_cell("\n".join(["## References", "", *works])))
    add_install_cell(notebook, site)
    if folder.name == "labs":  # Colab then starts with a GPU
        notebook.metadata.update(accelerator="GPU", colab={"gpuType": "T4"})
    return notebook


def portable(output: NotebookNode) -> list[NotebookNode]:
    """The site's figures need its style sheet and script: keep their PNG and their caption."""
    data = output.get("data", {})
    if "book-figure" not in data.get("text/html", ""):
        return [output]
    outputs = []
    if "image/png" in data:
        still = {kind: data[kind] for kind in ("image/png", "text/plain")}
        outputs.append(new_output("display_data", still, metadata=output.metadata))
    if text := data.get("text/markdown"):
        outputs.append(new_output("display_data", {"text/markdown": plain_colours(text)}))
    return outputs


def main(out: Path, sources: list[Path]) -> None:
    for source in sources:
        target = out / source.parent.name / source.stem / f"{source.stem}.ipynb"
        target.parent.mkdir(parents=True)
        page = pages.read(source.read_text(encoding="utf-8"))
        nbformat.write(export(page, source.parent), target)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
