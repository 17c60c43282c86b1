"""The API reference: autodoc over a module's public names, with docstrings read as plain prose."""

import inspect
import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any

from docutils import nodes
from markdown_it import MarkdownIt
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

# A docstring's only markup is `code`. Stars, bars and angle brackets are mathematics.
PROSE = MarkdownIt("zero").enable(["backticks", "code", "list"])


def public(module: ModuleType) -> dict[str, Any]:
    """The functions and classes in `__all__`, or else the documented ones that it defines."""
    listed = {name: getattr(module, name) for name in getattr(module, "__all__", [])}
    own = {
        name: thing
        for name, thing in vars(module).items()
        if getattr(thing, "__module__", None) == module.__name__
        and thing.__doc__
        and not name.startswith("_")
    }
    return {name: thing for name, thing in (listed or own).items() if callable(thing)}


def entries(module: ModuleType) -> list[str]:
    lines = [f".. py:currentmodule:: {module.__name__}"]
    for name, thing in public(module).items():
        kind = "class" if inspect.isclass(thing) else "function"
        lines.append(f".. auto{kind}:: {name}" + "\n   :members:" * (kind == "class"))
    return lines


class Api(SphinxDirective):
    """`.. api:: MODULE` documents a module, and `.. api:: PACKAGE.*` each of its modules."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        module = import_module(self.arguments[0].removesuffix(".*"))
        if not self.arguments[0].endswith(".*"):
            return self.parse_text_to_nodes("\n\n".join(entries(module)))
        lines = []
        for found in pkgutil.iter_modules(module.__path__, f"{module.__name__}."):
            lines += [f".. rubric:: {found.name}", f".. automodule:: {found.name}"]
            lines += entries(import_module(found.name))
        return self.parse_text_to_nodes("\n\n".join(lines))


def as_prose(app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]) -> None:
    if html := PROSE.render("\n".join(lines)):
        lines[:] = [".. raw:: html", "", *(f"   {line}" for line in html.splitlines()), ""]


def unlinked_type(app: Sphinx, env: Any, reference: nodes.Element, text: nodes.Element) -> Any:
    """A signature may name a type that has no entry, such as Tensor. Other links must resolve."""
    in_signature = any(parent.tagname == "desc_signature" for parent in ancestors(reference))
    return text if in_signature else None


def ancestors(node: nodes.Element) -> list[nodes.Element]:
    return [node.parent, *ancestors(node.parent)] if node.parent else []


def setup(app: Sphinx) -> None:
    app.setup_extension("sphinx.ext.autodoc")
    app.add_directive("api", Api)
    app.connect("autodoc-process-docstring", as_prose)
    app.connect("missing-reference", unlinked_type, priority=900)
