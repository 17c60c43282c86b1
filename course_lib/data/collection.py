"""What a data source holds, before anything is decoded."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from course_lib.data.pictures import BadPicture, open_picture, picture_size
from course_lib.errors import listed

T = TypeVar("T")


@dataclass
class Picture(ABC):
    name: str  # for messages
    key: str  # shared with its partners in other domains
    split: str  # "train", "val" or "test"

    @abstractmethod
    def open(self, enough: int | None = None) -> Image.Image:
        """Decode it. More than `enough` pixels a side are not needed."""

    def open_for(self, short_side: int) -> Image.Image:
        """Decode it well enough to be resized to `short_side`."""
        return self.open(enough=2 * short_side)

    @abstractmethod
    def short_side(self) -> int: ...

    @abstractmethod
    def content(self) -> bytes: ...

    @cached_property
    def digest(self) -> str:
        """Identifies the picture whatever its file is called."""
        return hashlib.sha256(self.content()).hexdigest()


@dataclass
class FilePicture(Picture):
    path: Path

    def open(self, enough: int | None = None) -> Image.Image:
        return open_picture(self.path, enough)

    def short_side(self) -> int:
        return min(picture_size(self.path))

    def content(self) -> bytes:
        return self.path.read_bytes()


@dataclass
class HalfPicture(FilePicture):
    """One side of a side-by-side pair."""

    right: bool

    def open(self, enough: int | None = None) -> Image.Image:
        pair = super().open(enough and 2 * enough)
        half = pair.width // 2
        left = pair.width - half if self.right else 0
        return pair.crop((left, 0, left + half, pair.height))

    def short_side(self) -> int:
        width, height = picture_size(self.path)
        return min(width // 2, height)

    def content(self) -> bytes:
        return super().content() + bytes([self.right])


@dataclass
class BundledPicture(Picture):
    """One of a set that comes in a fixed order, with partners that unpaired training must miss."""

    family: int  # pictures of one family are near copies of each other


@dataclass
class ArrayPicture(BundledPicture):
    pixels: np.ndarray

    def open(self, enough: int | None = None) -> Image.Image:
        return Image.fromarray(self.pixels)

    def short_side(self) -> int:
        return min(self.pixels.shape[:2])

    def content(self) -> bytes:
        return self.pixels.tobytes()


@dataclass
class Collection:
    layout: str  # in words, for the user
    domains: dict[str, list[Picture]]
    aligned: bool = False  # equal keys are known to mean the same scene
    sided: frozenset[str] = frozenset()  # domains that a mirror image would leave
    scratch: list[object] = field(default_factory=list)  # keeps unpacked archives alive


def all_read(readings: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each reading's result. Bad pictures are named together at the end, to be mended in one go."""
    faults = []
    for read in readings:
        try:
            yield read()
        except BadPicture as error:
            faults.append(str(error))
    if faults:
        raise BadPicture(
            f"{listed(list(dict.fromkeys(faults)))}\n"
            "Remove or replace what is named above, and give the same command."
        )
