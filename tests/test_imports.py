"""Imports run one way: a part of the library uses only itself and the layers above it here."""

import ast
import graphlib
from pathlib import Path

import course_lib

LAYERS = [
    {"errors"},
    {"files", "memory"},
    {"ops"},
    {"nets", "data"},
    {"metrics"},
    {"methods"},
    {"training"},
    {"theory", "grading", "exporting"},
    {"show"},
    {"commands"},
    {"__init__"},
    {"labs"},
    {"cli"},
    {"__main__"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
ROOT = Path(course_lib.__file__).parent
MODULES = {path.relative_to(ROOT).with_suffix("").parts: path for path in ROOT.rglob("*.py")}


def imports(path):
    """The library's modules that a file imports, also inside its functions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *parts in ((prefix + name.name).split(".") for name in node.names):
                guesses = [parts, [*parts, "__init__"], parts[:-1], [*parts[:-1], "__init__"]]
                if package == "course_lib":
                    yield next(guess for guess in map(tuple, guesses) if guess in MODULES)


GRAPH = {module: set(imports(path)) for module, path in MODULES.items()}


def test_no_part_imports_a_later_layer_or_a_neighbour():
    assert ("ops", "randomness") in GRAPH["training", "trainer"]
    wrong = [
        f"{'.'.join(module)} imports {'.'.join(used)}"
        for module, uses in GRAPH.items()
        for used in uses
        if used[0] != module[0] and DEPTH[used[0]] >= DEPTH[module[0]]
    ]
    assert not wrong


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)
