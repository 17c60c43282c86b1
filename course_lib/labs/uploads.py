"""A student's own pictures: taken from an inbox, made small, and copied to Drive."""

import json
from collections.abc import Iterable
from pathlib import Path

from course_lib.data import archives
from course_lib.data.pictures import SUFFIXES, find_pictures, fit, open_picture
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.labs.drive import Drive, NotCopied
from course_lib.labs.folders import add_file, content_digest, visible_files
from course_lib.show.pictures import encode

LISTED = 3  # files with a problem that are named


class Uploads:
    """One set of pictures. `folder` holds them, ready for training, and `paths` lists them."""

    def __init__(self, home: Path, name: str, side: int, drive: Drive | None) -> None:
        self.inbox, self.folder, self.originals = (
            home / part / name for part in ("inbox", "pictures", "originals")
        )
        self.side, self.drive = side, drive
        self.marker = self.folder.with_name(f".{name}.json")  # what Drive was last known to hold
        for folder in (self.inbox, self.folder):
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def paths(self) -> list[Path]:
        return find_pictures(self.folder)

    def __bool__(self) -> bool:
        return bool(self.paths)

    def collect(self, files: Iterable[tuple[str, bytes]] = ()) -> str:
        """Take in these files and all that is in the inbox, and say how it went."""
        for name, content in files:
            add_file(self.inbox / (Path(name).name.lstrip(".") or "upload"), content)
        self._restore()
        problems: list[str] = []
        for path in visible_files(self.inbox):
            place = path.relative_to(self.inbox)
            try:
                if path.suffix.lower() in archives.SUFFIXES:
                    problems += self._take_archive(path, place.with_suffix(""))
                else:
                    self._take_picture(path, place)
            except CourseError as error:  # it stays in the inbox: it may still be arriving
                problems.append(str(error))
                continue
            add_file(self.originals / place, path.read_bytes())
            path.unlink()
        if len(problems) > LISTED:
            problems[LISTED:] = [f"{len(problems) - LISTED} more files were left out."]
        count = len(self.paths)
        held = f"{count} picture{'s' * (count != 1)} in {self.folder}"
        return "\n".join([held if count else "No pictures yet.", *problems, *self._copy()])

    def _take_archive(self, path: Path, place: Path) -> list[str]:
        problems: list[str] = []
        scratch: list[object] = []  # keeps the unpacked files until they are read
        unpacked = archives.unpack(path, scratch)
        if not (pictures := find_pictures(unpacked)):
            raise CourseError(f"{path.name} holds no pictures.")
        for picture in pictures:
            try:
                self._take_picture(picture, place / picture.relative_to(unpacked))
            except CourseError as error:
                problems.append(str(error).replace(str(unpacked), path.name))
        return problems

    def _take_picture(self, path: Path, place: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:
            raise CourseError(f"{path.name} is neither a picture nor a zip or tar archive.")
        picture = open_picture(path, enough=2 * self.side)
        if min(picture.size) <= self.side:
            add_file(self.folder / place, path.read_bytes())
        else:
            small = encode(fit(picture, self.side), "jpeg", quality=92, subsampling=0)
            add_file(self.folder / place.with_suffix(".jpg"), small)

    def _restore(self) -> None:
        (version, _), was_empty = self._copied(), not self.paths
        if self.drive and (there := self.drive.restore(self.folder, version)) != version:
            self._mark(there, content_digest(self.folder) if was_empty and there > version else "")

    def _copy(self) -> list[str]:
        (version, copied), now = self._copied(), content_digest(self.folder)
        if self.drive and now != copied and (version or self.paths):
            try:
                self.drive.save(self.folder, visible_files(self.folder), version + 1, final=True)
            except NotCopied as error:
                return [str(error)]
            self._mark(version + 1, now)
        return []

    def _copied(self) -> tuple[int, str]:
        return json.loads(self.marker.read_bytes()) if self.marker.exists() else (0, "")

    def _mark(self, version: int, content: str) -> None:
        write_atomically(self.marker, json.dumps([version, content]).encode())
