"""Copies of local folders in Google Drive, which outlive a Colab machine.

A folder has two copies, each a zip file. A new one goes over the older, and counts only if it
reads back whole, so a write that is cut off spoils nothing. No file is renamed or deleted: Drive
would keep the old one in its bin, where it still takes room.
"""

import io
import json
import os
import shutil
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, NamedTuple

from course_lib.errors import CourseError
from course_lib.files import write_atomically

MOUNT = Path("/content/drive")
SLOTS = ("copy-1.zip", "copy-2.zip")
MOST_BYTES = 10**9  # for all the labs together
SETTLED = 600  # seconds after which a write has surely left this machine


class NotCopied(CourseError):
    """Something is on this machine only."""


class Copy(NamedTuple):
    version: int  # larger is newer
    final: bool  # no more work is under way, so the copy before it is a spare
    path: Path


def on_colab() -> bool:
    return "google.colab" in sys.modules


class Drive:
    """Mirrors folders below `local` in a folder of the same name in My Drive."""

    def __init__(self, local: Path) -> None:
        from google.colab import drive

        try:
            drive.mount(str(MOUNT))
        except Exception as error:  # Colab has its own kinds, for a refusal and for a time-out
            raise CourseError(
                f"Google Drive could not be opened ({error}). Run this cell again and allow "
                "access. To go on without Drive, and lose your work at a disconnect, add "
                "drive=False to Lab(...)."
            ) from error
        self.local, self.root = local, MOUNT / "MyDrive" / local.name

    def place(self, path: Path) -> Path:
        return self.root / path.relative_to(self.local)

    def restore(self, folder: Path, version: int) -> int:
        """Bring back the newest whole copy, if it is newer than `version`. Return its own."""
        shelf = self.place(folder)
        copies = _whole_copies(shelf)
        if len(copies) < sum(_size(shelf / slot) > 0 for slot in SLOTS):
            outcome = "The one before it is whole." if copies else "There is no other."
            print(f"A copy of {folder.name} in Drive was cut off. {outcome}")
        if not copies:
            return 0
        if copies[-1].version <= version:
            return copies[-1].version
        with zipfile.ZipFile(copies[-1].path) as zipped:
            for name in zipped.namelist():
                if (folder / name).resolve().is_relative_to(folder.resolve()):
                    write_atomically(folder / name, zipped.read(name))
        return copies[-1].version

    def save(self, folder: Path, files: Iterable[Path], version: int, final: bool) -> None:
        """Copy these files of `folder`, unless Drive has that version. They return in order."""
        shelf = self.place(folder)
        with self._reporting(folder), TemporaryFile() as draft:
            newest = _whole_copies(shelf)[-1:]
            if newest and newest[0][:2] >= (version, final):
                return
            with zipfile.ZipFile(draft, "w") as zipped:
                zipped.comment = json.dumps([version, final]).encode()
                for path in files:
                    zipped.writestr(path.relative_to(folder).as_posix(), path.read_bytes())
            self._write(_other(newest[0].path) if newest else shelf / SLOTS[0], draft)

    def add(self, path: Path) -> None:
        """Copy one file as it is, for the student to open."""
        with self._reporting(path), path.open("rb") as file:
            if _size(self.place(path)) != _size(path):
                self._write(self.place(path), file)

    @contextmanager
    def _reporting(self, path: Path) -> Iterator[None]:
        try:
            self.root.mkdir(exist_ok=True)  # fails if the mount has gone
            yield
        except (OSError, NotCopied) as error:
            raise NotCopied(
                f"{path.name} was NOT copied to Drive, and a disconnect would lose what is new. "
                f"{error}"
            ) from error

    def _write(self, target: Path, source: BinaryIO) -> None:
        self._make_room(source.seek(0, os.SEEK_END) - _size(target))
        source.seek(0)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())

    def _make_room(self, wanted: int) -> None:
        if wanted <= 0 or _size(self.root) + wanted < MOST_BYTES:
            return
        shelves = sorted({path.parent for slot in SLOTS for path in self.root.rglob(slot)})
        for shelf in shelves:
            *spares, newest = _whole_copies(shelf) or [Copy(0, False, shelf)]
            if spares and newest.final and time.time() - newest.path.stat().st_mtime > SETTLED:
                spares[0].path.write_bytes(b"")
                print(f"To make room in Drive, {shelf.name} now has only its latest copy.")
        if _size(self.root) + wanted >= MOST_BYTES:
            largest = sorted(shelves, key=_size, reverse=True)[:3]
            listed = "".join(
                f"\n  {_size(shelf) / 1e6:.0f} MB  {shelf.relative_to(self.root.parent)}"
                for shelf in largest
            )
            raise NotCopied(
                f"The labs keep under {MOST_BYTES / 1e9:g} GB in My Drive/{self.root.name}. Move "
                f"or delete what you no longer need there, and copying will carry on.{listed}"
            )


def _whole_copies(shelf: Path) -> list[Copy]:
    """Oldest first. A failure of Drive itself is raised: it does not mean that a copy is bad."""
    copies = []
    for path in (shelf / slot for slot in SLOTS if (shelf / slot).exists()):
        content = io.BytesIO(path.read_bytes())  # zipfile would call a failed read a bad file
        with suppress(zipfile.BadZipFile, ValueError, EOFError), zipfile.ZipFile(content) as zipped:
            version, final = json.loads(zipped.comment)
            if zipped.testzip() is None:
                copies.append(Copy(version, final, path))
    return sorted(copies)


def _other(slot: Path) -> Path:
    return slot.with_name(SLOTS[slot.name == SLOTS[0]])


def _size(path: Path) -> int:
    """Of a file, or of all in a folder."""
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
