"""Writing a file so that a crash leaves the old version or the new one, never half of each."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from course_lib.errors import CourseError

PARTIAL = ".partial"


class NoRoom(CourseError):
    """A disk is full."""


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step, making its folder if need be."""
    # Short, whatever the length of the name, and always the same, so that kills leave no heap.
    draft = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}{PARTIAL}")
    with _needing_room(path, "What was saved before is unharmed. Free some space"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def needing_temporary_room(what: str) -> AbstractContextManager[None]:
    """Explain a full disk while `what` is written to the temporary folder."""
    advice = "Free some space, or set TMPDIR to a larger disk,"
    return _needing_room(f"{what} in {tempfile.gettempdir()}", advice)


@contextmanager
def _needing_room(what: Path | str, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise NoRoom(
            f"There is no room for {what} ({error.strerror}). {advice} and give the same command."
        ) from error
