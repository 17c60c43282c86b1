"""Recognising how a folder of pictures is laid out."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from string import ascii_uppercase

from course_lib.data.archives import unpack
from course_lib.data.bundled import BUNDLED
from course_lib.data.collection import Collection, FilePicture, HalfPicture, Picture
from course_lib.data.downloads import DOWNLOADS, download
from course_lib.data.labels import labelled_collection
from course_lib.data.pictures import BadPicture, find_pictures, picture_size
from course_lib.data.tables import SUFFIXES as TABLE_SUFFIXES
from course_lib.errors import CourseError

# train, Validation, trainA, test_b, train-photos; but not trains
SPLIT_FOLDER = re.compile(r"(train|val|test)(?:ing|id|idation)?(?:([a-rt-z])|[-_ ](.+))?", re.I)
EVERYTHING = "all"  # the domain that a method for one domain trains on by default
NARROWEST_PAIR = 1.9  # width over height; a 16:9 photo is not a pair


def find_collection(sources: Sequence[str], several_domains: bool | None = True) -> Collection:
    """Look through one source that holds all the domains, or one source for each.

    `several_domains` demands them if True and pools them if False. None takes what is there.
    """
    if is_bundled(sources):
        return BUNDLED[sources[0].casefold()].open()
    scratch: list[object] = []
    roots = [download(s) if is_download(s) else open_folder(s, scratch) for s in sources]
    found = [_sort_out(root, source) for root, source in zip(roots, sources, strict=True)]
    if several_domains is False:
        collection = _pooled(found, roots[0], sources[0])
    elif len(sources) == 1:
        collection = _domains_within(found[0], roots[0], sources[0], or_one=not several_domains)
    else:
        names = [Path(source).resolve().name.split(".")[0] for source in sources]
        if len({name.casefold() for name in names}) < len(names):
            names = list(ascii_uppercase)
        domains: dict[str, list[Picture]] = {
            name: [picture for _, picture in pictures]
            for name, pictures in zip(names, found, strict=False)
        }
        collection = Collection("one source per domain", domains)
    collection.scratch = scratch
    return collection


def is_bundled(sources: Sequence[str]) -> bool:
    """Whether the one source names a bundled set. A folder of that name makes it ambiguous."""
    if len(sources) != 1 or sources[0].casefold() not in BUNDLED:
        return False
    if _is_data_folder(sources[0]):
        raise CourseError(
            f"'{sources[0]}' is both a bundled set and a folder here. "
            f"Write ./{sources[0]} for the folder, or rename it to use the bundled set."
        )
    return True


def is_download(source: str) -> bool:
    """Whether the source names a standard set. A folder of that name comes first."""
    return source.casefold() in DOWNLOADS and not _is_data_folder(source)


def _is_data_folder(source: str) -> bool:
    return Path(source).is_dir() and not Path(source, "config.json").exists()  # not a run


def open_folder(source: str, scratch: list[object]) -> Path:
    """A folder, or an archive unpacked into one that lasts as long as `scratch`."""
    path = Path(source)
    if path.is_dir():
        return path
    if not path.exists():
        raise CourseError(
            f"No folder, archive or bundled set is called '{source}'. "
            f"The bundled sets are: {', '.join(BUNDLED)}. "
            f"These sets of pictures download by name: {', '.join(DOWNLOADS)}."
        )
    if path.suffix.lower() in TABLE_SUFFIXES:
        raise CourseError(f"{source} is a table, for radialgan. This method needs pictures.")
    return unpack(path, scratch)


def _sort_out(root: Path, source: str) -> list[tuple[str, FilePicture]]:
    """Each picture with its split, and the first folder that tells it from others ("" if none)."""
    paths = find_pictures(root)
    if not paths:
        raise CourseError(f"No pictures were found in {source}.")
    places = [_split_and_folders(path.relative_to(root).parts[:-1]) for path in paths]
    levels = zip(*(folders for _, folders in places), strict=False)
    shared = len(list(takewhile(lambda level: len(set(map(str.casefold, level))) == 1, levels)))
    found = []
    for path, (split, folders) in zip(paths, places, strict=True):
        key = unicodedata.normalize("NFC", "/".join([*folders[shared:], path.stem])).casefold()
        name = str(Path(source, path.relative_to(root)))
        found.append(("".join(folders[shared : shared + 1]), FilePicture(name, key, split, path)))
    return found


def _split_and_folders(parts: Sequence[str]) -> tuple[str, list[str]]:
    """("train", ["A"]) for trainA, train/A and A/train alike."""
    for index in reversed(range(len(parts))):
        if match := SPLIT_FOLDER.fullmatch(parts[index]):
            domain = [name for name in match.groups()[1:] if name and name.lower() != "set"]
            return match[1].lower(), [*parts[:index], *domain, *parts[index + 1 :]]
    return "train", list(parts)


def _pooled(found: list[list[tuple[str, FilePicture]]], root: Path, source: str) -> Collection:
    """All the pictures as one domain. The domains within a single source can be picked instead."""
    within: dict[str, list[Picture]] = {}
    if len(found) == 1:
        with suppress(CourseError):  # it has none
            within = _domains_within(found[0], root, source).domains
    note = f" (--domains picks one of {', '.join(within)})" if 0 < len(within) < 9 else ""
    everything: list[Picture] = [picture for entries in found for _, picture in entries]
    return Collection(f"one domain{note}", within | {EVERYTHING: everything})


def _domains_within(
    found: list[tuple[str, FilePicture]], root: Path, source: str, or_one: bool = False
) -> Collection:
    pictures = [picture for _, picture in found]
    top = Path(os.path.commonpath([picture.path.parent for picture in pictures]))
    for folder in (top, *top.parents):
        if folder.is_relative_to(root):
            for table in folder.iterdir():
                if table.name.casefold() == "labels.csv":
                    return labelled_collection(table, pictures)

    by_folder: dict[str, list[Picture]] = defaultdict(list)
    for name, picture in found:
        name = unicodedata.normalize("NFC", name)
        by_folder[name.upper() if len(name) == 1 else name.casefold()].append(picture)
    loose = by_folder.pop("", [])
    if len(by_folder) < 2:
        return _side_by_side(pictures, source, or_one)
    for name, members in by_folder.items():
        for member in members:  # A/12_A.jpg is the partner of B/12_B.jpg
            member.key = member.key.partition("/")[2].removesuffix(f"_{name.casefold()}")
    note = f" ({len(loose)} outside these folders left out)" if loose else ""
    return Collection(f"a folder per domain{note}", dict(sorted(by_folder.items())))


def _side_by_side(pictures: list[FilePicture], source: str, or_one: bool) -> Collection:
    for picture in pictures:
        try:
            width, height = picture_size(picture.path)
        except BadPicture:  # the feed names them all together
            continue
        if width < NARROWEST_PAIR * height:
            if or_one:
                return Collection("one domain", {EVERYTHING: list(pictures)})
            raise CourseError(
                f"{source} holds one domain only: it has no folder per domain, and {picture.name} "
                f"({width}x{height}) is too narrow to be a side-by-side pair. "
                "Give --data once for each domain."
            )
    halves: dict[str, list[Picture]] = {
        name: [HalfPicture(p.name, p.name, p.split, p.path, right) for p in pictures]
        for name, right in (("A", False), ("B", True))
    }
    return Collection("side-by-side pairs (A left, B right)", halves, aligned=True)
