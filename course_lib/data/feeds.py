"""Kinds of batch. A method names the feed that it trains on."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from course_lib.data.collection import Picture
from course_lib.data.dataset import Dataset, make_dataset
from course_lib.data.layouts import EVERYTHING, find_collection
from course_lib.data.pictures import square, to_tensor
from course_lib.data.sheets import sheet
from course_lib.data.store import PictureStore
from course_lib.ops.randomness import seed_from

SMALLEST_SIZE = 32
WATCHED_PIXELS = 2**20  # of each domain's held-out pictures, scored during training


@dataclass(frozen=True)
class Description:
    """What a method must know about its data in order to build its networks."""

    domains: tuple[str, ...]
    channels: int = 3
    size: int = 256  # the short side of the pictures that it works on
    examples: int = 0  # in the training split of the smallest domain
    rivals: tuple[Sequence[int], ...] = ()  # for each domain, those that share no picture with it
    sets: tuple[int, ...] = ()  # for each domain, the labelled set that it comes from
    simulated: bool = False  # the first domain was computed from the second
    columns: tuple[Mapping[str, Any], ...] = ()  # of tables: a JSON record for each


class Feed(ABC):
    """A data set opened for one run. Its batches depend on (seed, step) and on nothing else."""

    description: Description
    origins: dict[str, str]  # each domain's name, and what the source calls it
    example_axis: ClassVar[int] = 0  # of each tensor in a batch

    @abstractmethod
    def __init__(
        self,
        sources: Sequence[str],
        origins: Mapping[str, str] | None,
        settings: Any,
        device: torch.device,
    ) -> None: ...

    @abstractmethod
    def batch(self, seed: int, step: int, count: int) -> Any:
        """The training batch of `count` examples, on the device."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes with the data's content, and not with its place."""

    @abstractmethod
    def summary(self) -> dict[str, str]:
        """Labelled lines that let the user see how the data was understood."""

    @abstractmethod
    def hide_test_split(self) -> None:
        """Report on the validation split instead, to choose between models."""

    def sheet(self, seed: int) -> Image.Image | None:
        """A first batch as the network sees it, if it can be drawn."""
        return None


class PictureFeed(Feed):
    """Random crops, one batch `(M, 3, crop, crop)` for each domain.

    It reads the fields of `PictureSettings`.
    """

    paired: ClassVar[bool]
    domain_count: ClassVar[int | None] = 2

    def __init__(
        self,
        sources: Sequence[str],
        origins: Mapping[str, str] | None,
        settings: Any,
        device: torch.device,
    ) -> None:
        self.data = self.open(sources, origins, settings)
        self.origins, self.device = self.data.origins, device
        self.flip = settings.flip and self.data.collection.sided.isdisjoint(self.origins.values())
        self.train = self.training_pictures()
        size, self.stored_size = settings.size, round(settings.size * settings.zoom)
        if not settings.enlarge:
            sides = (statistics.median_low(p.short_side() for p in ps[:64]) for ps in self.train)
            native = self.usable_size(max(min(sides), SMALLEST_SIZE))
            size, self.stored_size = min(size, native), min(self.stored_size, native)
        self.crop = settings.window(size)
        self.description = Description(tuple(self.origins), 3, size, min(map(len, self.train)))

    def open(
        self, sources: Sequence[str], origins: Mapping[str, str] | None, settings: Any
    ) -> Dataset:
        collection = find_collection(sources, several_domains=self.domain_count != 1)
        if self.domain_count == 1 and not origins and EVERYTHING in collection.domains:
            origins = {EVERYTHING: EVERYTHING}
        return make_dataset(collection, origins, self.domain_count, self.paired)

    def training_pictures(self) -> list[list[Picture]]:
        return self.data.train if self.paired else self.data.disjoint_train()

    def usable_size(self, short_side: int) -> int:
        """The largest working size for pictures of this size."""
        return short_side

    @cached_property
    def stores(self) -> list[PictureStore]:
        groups = [self.train] if self.paired else [[pictures] for pictures in self.train]
        scenes = (list(zip(*group, strict=True)) for group in groups)
        return [PictureStore(each, self.stored_size, self.device) for each in scenes]

    def batch(self, seed: int, step: int, count: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng(seed_from(seed, step, "crops"))
        batches: list[Tensor] = []
        for number, store in enumerate(self.stores):
            index = in_turn(seed_from(seed, number), len(store), step * count, count)
            batches += store.crops(index, self.crop, self.flip, rng).split(3, dim=1)
        return tuple(x.contiguous(memory_format=torch.channels_last) for x in batches)

    def squares(self, split: Sequence[Sequence[Picture]], most: int) -> list[Tensor]:
        """The middles of each domain's first `most` pictures, at the working size, on the CPU."""
        size = self.description.size
        return [
            torch.stack([to_tensor(square(p.open_for(size), size)) for p in pictures[:most]])
            for pictures in split
        ]

    @cached_property
    def watched(self) -> list[Tensor]:
        """The held-out pictures that training scores and draws."""
        most = max(32, WATCHED_PIXELS // self.description.size**2)
        return [x.to(self.device) for x in self.squares(self.data.val, most)]

    def fingerprint(self) -> str:
        return self.data.fingerprint()

    def hide_test_split(self) -> None:
        self.data.test = self.data.val

    def summary(self) -> dict[str, str]:
        splits = {"train": self.train, "held out": self.data.val}
        if self.data.test != self.data.val:
            splits["test"] = self.data.test
        counts = [
            f"{name}{'' if name == origin else f' ({origin})'}: "
            + ", ".join(f"{len(split[index])} {label}" for label, split in splits.items())
            for index, (name, origin) in enumerate(self.data.origins.items())
        ]
        augmentations = [f"random {self.crop} px crops at a short side of {self.stored_size} px"]
        augmentations += ["left-right flips"] * self.flip
        pairing = "paired; " if self.paired else "unpaired; "
        streamed = any(store.resident is None for store in self.stores)
        return {
            "Layout": self.data.collection.layout + ", streamed from disk" * streamed,
            "Pictures": "; ".join(counts),
            "Batches": pairing * (len(counts) > 1) + ", ".join(augmentations),
        }

    def sheet(self, seed: int) -> Image.Image:
        return sheet(dict(zip(self.data.origins, self.batch(seed, 0, 8), strict=True)))


class PairedFeed(PictureFeed):
    """Each scene in every domain, cropped and flipped alike."""

    paired = True


class AlignedFeed(PairedFeed):
    """Each scene in any number of domains."""

    domain_count = None


class UnpairedFeed(PictureFeed):
    """Each domain drawn on its own."""

    paired = False


class SingleFeed(PictureFeed):
    """One domain, at a size that a generator can reach by doubling."""

    paired = False
    domain_count = 1

    def usable_size(self, short_side: int) -> int:
        return 2 ** (short_side.bit_length() - 1)


def in_turn(seed: int, total: int, start: int, count: int) -> np.ndarray:
    """Places `start` to `start + count` of an endless series of shuffles of `range(total)`."""
    places = (divmod(place, total) for place in range(start, start + count))
    return np.array([_shuffle(seed, epoch, total)[offset] for epoch, offset in places])


@lru_cache(maxsize=32)
def _shuffle(seed: int, epoch: int, total: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(total)
