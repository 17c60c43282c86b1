"""A lab's run: a folder named from what decides it, with a copy in Drive."""

import dataclasses
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from course_lib.data.layouts import is_bundled, is_download
from course_lib.errors import choose
from course_lib.labs.drive import Drive, NotCopied
from course_lib.labs.folders import content_digest, digest, visible_files
from course_lib.methods import find_method
from course_lib.training.checkpoints import read_record
from course_lib.training.folder import RunFolder

COPY_EVERY = 120  # seconds


def run_name(
    method: str,
    data: Sequence[str],
    device: str,
    preset: str,
    settings: Mapping[str, Any],
    **options: Any,
) -> str:
    """Readable words, with the last two settings that were changed, and a digest of everything."""
    kind = find_method(method)
    usual = kind.presets[choose("preset", preset, kind.presets)]
    before, after = dataclasses.asdict(usual), dataclasses.asdict(usual.with_changes(settings))
    changed = {key: value for key, value in after.items() if value != before[key]}
    shown = [f"{key}={value}" for key, value in settings.items() if key in changed][-2:]
    sources = [(Path(source).name, _identity(source)) for source in data]
    words = "-".join([kind.name, *(Path(source).stem[:20] for source in data), device, *shown])
    everything = repr((kind.name, sources, device, preset, changed, sorted(options.items())))
    return re.sub(r"[^\w=.,-]+", "_", words)[:100] + f"-{digest(everything)}"


def _identity(source: str) -> str:
    named = is_bundled([source]) or is_download(source)
    # What does not exist is left for `train` to explain.
    return source if named or not Path(source).exists() else content_digest(Path(source))


class Progress(NamedTuple):
    step: int = 0
    steps: int = 1
    minutes: float = 0

    @property
    def finished(self) -> bool:
        return self.step == self.steps


class Run:
    def __init__(self, path: Path, drive: Drive | None) -> None:
        self.folder, self.drive = RunFolder(path), drive
        self.warning = ""

    def progress(self) -> Progress:
        if not self.folder.model.exists():
            return Progress()
        record = read_record(self.folder.model)
        return Progress(record["step"], record["settings"]["steps"], record["seconds"] / 60)

    def restore(self) -> None:
        if self.drive:
            self.drive.restore(self.folder.path, self.progress().step)

    def copy(self) -> None:
        """A failure is reported once, and stops no training."""
        progress, folder = self.progress(), self.folder
        if not self.drive or not progress.step:
            return
        # Restored in this order, the folder is a sound run at every moment.
        order = {folder.config: -2, folder.state: -1, folder.model: 1}
        files = sorted(visible_files(folder.path), key=lambda path: order.get(path, 0))
        if progress.finished:  # the state is most of a run's size, and serves only to carry on
            files = [path for path in files if path != folder.state]
        try:
            self.drive.save(folder.path, files, progress.step, progress.finished)
            self.warning = ""
        except NotCopied as error:
            if str(error) != self.warning:
                print(error)
            self.warning = str(error)

    @contextmanager
    def copying(self) -> Iterator[None]:
        """Copy in the background, and once more at the end, however that comes."""
        done = threading.Event()

        def keep_copying() -> None:
            while not done.wait(COPY_EVERY):
                self.copy()

        thread = threading.Thread(target=keep_copying, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self.copy()
