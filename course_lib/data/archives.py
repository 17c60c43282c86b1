"""Unpacking a zip or tar file of pictures or tables."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from course_lib.errors import CourseError
from course_lib.files import needing_temporary_room

MOST_BYTES = 50 * 10**9
SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")
DAMAGE = tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError


def unpack(archive: Path, scratch: list[object]) -> Path:
    """Unpack into a folder that lasts as long as `scratch`. Nothing lands outside it."""
    temporary = TemporaryDirectory(prefix="course-lib-")
    folder = Path(temporary.name, archive.name)  # so that a message about a file names the archive
    scratch.append(temporary)
    try:
        with needing_temporary_room(f"the contents of {archive}"):
            folder.mkdir()
            if zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as zipped:
                    members = zipped.infolist()
                    _check_size(archive, (member.file_size for member in members))
                    for member in members:
                        member.filename = member_name(member)
                    zipped.extractall(folder, members)
            else:
                with tarfile.open(archive) as tarred:
                    _check_size(archive, (member.size for member in tarred))
                    tarred.extractall(folder, filter="data")
    except (*DAMAGE, EOFError, RuntimeError) as error:  # a password is a RuntimeError
        reason = str(error).partition("\n")[0].rstrip(":")
        raise CourseError(
            f"{archive} is neither a folder nor a readable zip or tar archive ({reason})."
        ) from error
    return folder


def member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without the flag that says so, and PowerShell writes backslashes."""
    name = member.filename
    with suppress(UnicodeError):
        name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _check_size(archive: Path, sizes: Iterable[int]) -> None:
    if any(total > MOST_BYTES for total in accumulate(sizes)):  # a tar is read no further
        raise CourseError(
            f"{archive} unpacks to more than {MOST_BYTES // 10**9} GB. "
            "Unpack it yourself and give the folder."
        )
