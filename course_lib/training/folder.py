"""The run folder: one writer at a time, and every file replaced in one step."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from course_lib.errors import CourseError
from course_lib.files import PARTIAL, write_atomically
from course_lib.training.checkpoints import (
    FORMAT,
    MODEL_FILE,
    STATE_FILE,
    DamagedFile,
    check_format,
    read_record,
)

KIND = "course-lib run"
LOCK_FILE = ".lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.state = path / STATE_FILE
        self.model = path / MODEL_FILE
        self.best = path / "best.safetensors"
        self.log = path / "log.csv"
        self.sheet = path / "data.png"
        self.samples = path / "samples"
        self.result = path / "result.png"
        self.curve = path / "scores.png"

    def started(self) -> dict[str, Any] | None:
        """The config of the run that is here, or None if a new one may start. Else, refuse."""
        if not self.path.exists():
            return None
        if self.path.is_dir() and all(_is_litter(path.name) for path in self.path.iterdir()):
            return None
        try:
            config = json.loads(self.config.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            config = None
        if not isinstance(config, dict) or config.get("kind") != KIND:
            if _is_sound(self.state):
                raise self._broken(self.config)
            raise CourseError(f"{self.path} exists and is not a run. Give --out a new folder.")
        check_format(config, self.config)
        # In this order, since a run that is saving right now writes its state first.
        if not any(path.exists() for path in (self.best, self.model, self.state)):
            return None  # a dry run, or one that ended before its first save
        if not _is_sound(self.state):
            raise self._broken(self.state)
        return config

    def _broken(self, file: Path) -> CourseError:
        kept = next(filter(_is_sound, (self.model, self.best)), None)
        return CourseError(
            f"{file} is {'damaged' if file.exists() else 'missing'}, so the run cannot continue. "
            "Put back a copy of it, or start a new run in another folder"
            + (f" from the weights that are left, with --init {kept}" if kept else ".")
        )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when the process ends, however it ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / LOCK_FILE).acquire(blocking=False)
        except Timeout:
            raise CourseError(
                f"Another process is training in {self.path} right now. "
                "Wait for it or stop it, or give --out another folder."
            ) from None
        with lock:
            yield

    def write_config(self, config: Mapping[str, Any]) -> None:
        text = json.dumps({"kind": KIND, "format": FORMAT, **config}, indent=2)
        write_atomically(self.config, f"{text}\n".encode())

    def write_log(self, rows: Sequence[Mapping[str, float]]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows({name: f"{value:.9g}" for name, value in row.items()} for row in rows)
        write_atomically(self.log, text.getvalue().encode())


def _is_sound(path: Path) -> bool:
    try:
        return path.is_file() and bool(read_record(path))
    except DamagedFile:
        return False


def _is_litter(name: str) -> bool:
    hidden = (LOCK_FILE, ".DS_Store", ".ipynb_checkpoints", "desktop.ini", "Thumbs.db")
    return name in hidden or name.startswith("._") or (name[0] == "." and name.endswith(PARTIAL))
