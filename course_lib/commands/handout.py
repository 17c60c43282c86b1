"""`course-lib handout`: notebooks from masters."""

from collections.abc import Sequence
from pathlib import Path

import nbformat

from course_lib.data.pictures import PathLike, as_paths
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.notebooks import make_notebook
from course_lib.grading.submissions import collect


def handout(
    masters: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    solutions: bool = False,
) -> list[Path]:
    """Write a notebook for each master, or for each master in a folder, and return their paths."""
    notebooks = {}
    for given in map(Path, as_paths(masters)):
        found = sorted(given.glob("*.py")) if given.is_dir() else [given]
        if not found or not found[0].is_file() or found[0].suffix != ".py":
            raise CourseError(f"{given} is not a master: a .py file, or a folder of them.")
        for master in found:
            target = Path(out).expanduser() / f"{master.stem}.ipynb"
            if target in notebooks:
                raise CourseError(f"Two masters are called {master.name}.")
            if _has_been_run(target):
                raise CourseError(
                    f"{target} has outputs, and may be somebody's work. Move it, or change --out."
                )
            notebooks[target] = make_notebook(master, solutions)
    for target, notebook in notebooks.items():
        write_atomically(target, (nbformat.writes(notebook) + "\n").encode())
    return list(notebooks)


def _has_been_run(notebook: Path) -> bool:
    found = collect([notebook])[0] if notebook.is_file() else []
    return any(cell.outputs for submission in found for cell in submission.cells)
