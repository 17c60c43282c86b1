"""The files of a folder, their fingerprint, and adding one without replacing another."""

import hashlib
from itertools import count
from pathlib import Path

from course_lib.files import write_atomically


def visible_files(folder: Path) -> list[Path]:
    """At any depth, less locks, drafts and archivers' litter."""

    def is_hidden(path: Path) -> bool:
        return any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)

    return sorted(path for path in folder.rglob("*") if path.is_file() and not is_hidden(path))


def digest(*parts: str | bytes) -> str:
    """Eight hexadecimal digits, enough to tell one student's things apart."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def content_digest(source: Path) -> str:
    """Of a file or a folder, wherever it is."""
    total = hashlib.sha256()
    for path in visible_files(source) if source.is_dir() else [source]:
        total.update(path.relative_to(source).as_posix().encode())
        total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()[:8]


def add_file(path: Path, content: bytes) -> Path:
    """Write `path`, or `name-2.ext` and so on if it holds something else. Return which."""
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    free = next(p for p in names if not p.exists() or (p.is_file() and p.read_bytes() == content))
    write_atomically(free, content)
    return free
