"""Turning many picture files into PNGs, without losing a file to a clash or to a bad neighbour."""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo
from tqdm.auto import tqdm

from course_lib.data import archives
from course_lib.data.pictures import (
    SUFFIXES,
    BadPicture,
    PathLike,
    as_paths,
    find_files,
    save_picture,
)
from course_lib.errors import CourseError, folded, needing_memory
from course_lib.files import NoRoom
from course_lib.memory import keep_freed_memory

SIGNATURE = "Software", "course-lib"


def for_each_picture(
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    make: Callable[[Path], Iterable[Image.Image]],
    count: int = 1,
    quiet: bool = False,
    protected: Sequence[Path] = (),
) -> list[Path]:
    """Write the `count` pictures that `make` gives for each input. Failures are raised last.

    Only earlier outputs are overwritten, and not if they are inputs or in `protected`.
    """
    folder, scratch = output_folder(out), list[object]()
    files = gather(inputs, folder, scratch)
    targets = _name_outputs(files, folder, count, [*files, *protected])
    written, failures = list[Path](), list[str]()

    def outputs() -> Iterator[tuple[Image.Image, Path]]:
        for file in tqdm(files, unit="picture", disable=quiet or len(files) == 1):
            try:
                with needing_memory("Give a smaller --size."):
                    yield from zip(make(file), targets[file], strict=True)
                written.extend(targets[file])
            except NoRoom:
                raise
            except CourseError as error:
                failures.append(str(error) if isinstance(error, BadPicture) else f"{file}: {error}")

    save_outputs(outputs())
    if failures:
        done = [f"The other {len(files) - len(failures)} were written to {folder}."] * bool(written)
        raise CourseError("\n".join(failures + done))
    return written


def save_outputs(outputs: Iterable[tuple[Image.Image, Path]]) -> None:
    """Write PNGs that a later command knows it may replace, each while the next is being made."""
    keep_freed_memory()
    signature = PngInfo()
    signature.add_text(*SIGNATURE)
    with ThreadPoolExecutor(1) as writer:
        saving: Future[None] = writer.submit(lambda: None)
        for picture, path in outputs:
            saving.result()
            saving = writer.submit(save_picture, picture, path, pnginfo=signature, compress_level=1)
        saving.result()


def output_folder(out: PathLike) -> Path:
    folder = Path(out).expanduser()
    if file := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise CourseError(f"{file} is a file. Give --out a folder.")
    return folder


def gather(
    inputs: PathLike | Sequence[PathLike],
    out: Path,
    scratch: list[object],
    suffixes: Container[str] = SUFFIXES,
    what: str = "pictures",
) -> list[Path]:
    """The files, and those in the folders and archives. Unpacked ones last as long as `scratch`."""
    files, outputs = [], out.resolve()
    for path in map(Path, as_paths(inputs)):
        packed = path.suffix.lower() in archives.SUFFIXES and path.is_file()
        root = archives.unpack(path, scratch) if packed else path
        found = find_files(root, suffixes) if root.is_dir() else [path]
        nested = root.resolve() in outputs.parents
        if nested:  # earlier outputs are not new inputs
            found = [file for file in found if outputs not in file.resolve().parents]
        if not found:
            raise CourseError(f"No {what} were found in {path}{f', outside {out}' * nested}.")
        files += found
    return list(dict.fromkeys(files))


def _name_outputs(
    files: Sequence[Path], out: Path, count: int, protected: Sequence[Path]
) -> dict[Path, list[Path]]:
    """`a.png` for `a.jpg`; after a clash `a-jpg.png`, `a-jpg-2.png` and so on."""
    # Names are compared as the file systems of macOS and Windows compare them.
    inside = out.resolve()
    taken = {
        folded(p.name)
        for file in protected
        for p in (file, file.resolve())
        if p.parent.resolve() == inside
    }
    endings = [f"-{index}.png" for index in range(count)] if count > 1 else [".png"]
    targets = {}
    # Each count goes on from its last clash, or a thousand `scan.png` would take quadratic time.
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    for file in files:
        # The longest name that file systems allow is 255 bytes.
        own = os.fsencode(file.stem)[:230].decode(errors="replace")
        longer = f"{own}-{file.suffix[1:].lower()}"
        for stem in itertools.chain([own, longer], (f"{longer}-{n}" for n in numbers[longer])):
            names = [stem + ending for ending in endings]
            if all(folded(name) not in taken and is_replaceable(out / name) for name in names):
                break
        taken.update(map(folded, names))
        targets[file] = [out / name for name in names]
    return targets


def is_replaceable(path: Path) -> bool:
    """Whether the name is free, or holds an earlier output."""
    if not path.exists():
        return True
    try:
        with Image.open(path) as file:
            return SIGNATURE in file.info.items()
    except Exception:  # each decoder fails in a way of its own
        return False
