"""Finding the notebooks and scripts in what a course platform exports, and reading them."""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import jupytext

from course_lib.data.archives import member_name
from course_lib.errors import CourseError

MOST_BYTES = 100 * 10**6
MOST_CODE = 2 * 10**6  # characters; an assignment has about a hundredth of this
LITTER = re.compile(r"(^|/)(\._|\.DS_Store$|(__MACOSX|__pycache__|\.[^/.][^/]*)/)")
NOT_A_NOTEBOOK = ValueError, KeyError, TypeError, AttributeError, RecursionError
NOT_A_ZIP = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError


class Cell(NamedTuple):
    kind: str  # "code", "markdown" or "raw"
    text: str
    outputs: Sequence[dict[str, str]] = ()  # each maps media types to data
    attachments: Sequence[tuple[str, dict[str, str]]] = ()


@dataclass
class Submission:
    """`name` is the file's path within what was given. A `problem` says why it has no cells."""

    name: str
    cells: list[Cell] = field(default_factory=list)
    problem: str = ""

    @property
    def code(self) -> list[str]:
        return [cell.text for cell in self.cells if cell.kind == "code"]


def collect(
    given: Sequence[str | Path], out: Path | None = None
) -> tuple[list[Submission], list[str]]:
    """The submissions in files, folders and zips, and the names of the files that are none."""
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in given))  # noqa: PTH100
    for path in paths:
        if not path.exists():
            raise CourseError(f"There is no file or folder {path}.")
    if not paths:
        raise CourseError("Give at least one notebook, script, folder or zip.")
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    files = [file for path in paths for file in _files(path, out)]
    found: dict[str, Submission | None] = {}
    for file in dict.fromkeys(files):
        name = file.relative_to(root).as_posix()
        # A lone zip is the class's folder, so its name is no part of anyone's.
        inside = "" if [file] == paths else f"{name}/"
        for key, submission in _open(name, file.stat().st_size, partial(io.FileIO, file), inside):
            while key in found:  # a zip may hold one name twice
                key += " (again)"
            if submission:
                submission.name = key
            found[key] = submission
    return [s for s in found.values() if s], [name for name, s in found.items() if not s]


def decode(content: bytes) -> str:
    """Text as editors and spreadsheets save it."""
    if content[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return content.decode("utf-16", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")


def _files(path: Path, out: Path | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    ours = out.resolve() if out and path.resolve() in out.resolve().parents else None
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not LITTER.search(file.relative_to(path).as_posix())
        and ours not in file.resolve().parents
    ]


def _open(
    name: str, size: int, opener: Callable[[], IO[bytes]], inside: str, depth: int = 0
) -> Iterator[tuple[str, Submission | None]]:
    """Zips are never unpacked, so no name inside one ever becomes a path."""
    name = _printable(name)
    is_zip = name.lower().endswith(".zip")
    if size > MOST_BYTES and (depth or not is_zip):
        problem = f"The file is larger than {MOST_BYTES // 10**6} MB. Clear its largest outputs."
        yield name, Submission(name, problem=problem) if is_zip or _kind(name) else None
        return
    try:
        with opener() as file:
            if not is_zip or depth > 2:
                yield name, _read(name, file.read())
                return
            # The class's zip may be huge, and stays on disk. An inner one is slow to seek in.
            with zipfile.ZipFile(io.BytesIO(file.read()) if depth else file) as archive:
                for member in sorted(archive.infolist(), key=lambda member: member.filename):
                    if not member.is_dir() and not LITTER.search(path := member_name(member)):
                        inner, path = partial(archive.open, member), inside + path
                        yield from _open(path, member.file_size, inner, f"{path}/", depth + 1)
    except (*NOT_A_ZIP, OSError) as error:
        yield name, Submission(name, problem=f"The file could not be opened: {error}.")


def _kind(name: str) -> str | None:
    """Browsers and platforms add to a name: `work.ipynb.txt`, `work.py-1`."""
    found = re.search(r"\.(ipynb|py)([-_ (\d)]*|\.txt|\.json)$", PurePosixPath(name).name.lower())
    return found[1] if found else None


def _read(name: str, content: bytes) -> Submission | None:
    text, kind = decode(content).replace("\r\n", "\n"), _kind(name)
    is_notebook = text.lstrip().startswith("{") and '"cells"' in text
    if is_notebook or kind == "ipynb":
        try:
            found = Submission(name, [_cell(cell) for cell in json.loads(text)["cells"]])
        except NOT_A_NOTEBOOK as error:
            return Submission(name, problem=f"The file is not a readable notebook ({error}).")
    elif kind == "py":
        found = Submission(name, [Cell("code", text), *_prose(text[:MOST_CODE])])
    else:
        return None
    if sum(map(len, found.code)) > MOST_CODE:
        problem = f"The file has more than {MOST_CODE // 10**6} MB of code. Remove any pasted data."
        return Submission(name, problem=problem)
    return found


def _prose(text: str) -> list[Cell]:
    """The Markdown cells of a percent-format script."""
    body = text[text.find("# %%") :] if "# %% [markdown]" in text else ""
    try:
        cells = map(_cell, jupytext.reads(body, fmt="py:percent").cells)
        return [cell for cell in cells if cell.kind == "markdown"]
    except NOT_A_NOTEBOOK:
        return []


def _cell(cell: dict[str, Any]) -> Cell:
    """nbformat would refuse many a notebook that Jupyter opens, so take only what is needed."""
    outputs = [
        _bundle(output.get("data") or {"text/plain": output.get("text", output.get("evalue", ""))})
        for output in cell.get("outputs") or []
    ]
    attached = [(name, _bundle(data)) for name, data in (cell.get("attachments") or {}).items()]
    return Cell(cell.get("cell_type", "raw"), _joined(cell.get("source")), outputs, attached)


def _bundle(data: dict[str, Any]) -> dict[str, str]:
    return {kind: _joined(x) for kind, x in data.items() if kind.startswith(("text/", "image/"))}


def _joined(lines: str | list[str] | None) -> str:
    return _printable("".join(lines or ""))


def _printable(text: str) -> str:
    """Without the lone surrogates that an odd file name or half an emoji leaves."""
    return text.encode(errors="replace").decode()
