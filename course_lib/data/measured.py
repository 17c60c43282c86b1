"""Measurements beside clean pictures: real ones from two folders, or simulated from one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from PIL import Image

from course_lib.data.collection import Picture
from course_lib.data.dataset import Dataset, make_dataset
from course_lib.data.feeds import PictureFeed
from course_lib.data.layouts import find_collection
from course_lib.data.pictures import square, to_picture, to_tensor
from course_lib.errors import CourseError
from course_lib.ops.operators import Operator


@dataclass
class MeasuredPicture(Picture):
    """What an operator makes of the middle of a clean picture, as a file would hold it."""

    clean: Picture
    operator: Operator

    def open(self, enough: int | None = None) -> Image.Image:
        return self.open_for(self.short_side())

    def open_for(self, short_side: int) -> Image.Image:
        x = to_tensor(square(self.clean.open_for(short_side), short_side))[None]
        y = self.operator(x)
        if not isinstance(y, torch.Tensor) or y.shape != x.shape or not y.is_floating_point():
            raise CourseError("An operator must return real pictures of its input's shape.")
        return to_picture(y[0])

    def short_side(self) -> int:
        return self.clean.short_side()

    def content(self) -> bytes:
        return self.clean.content()


class MeasuredFeed(PictureFeed):
    """Unpaired batches (measured, clean).

    Given one domain, it measures one half of the training pictures and leaves the other half
    clean, so that no scene is ever seen both ways. It asks the settings for the `instrument`.
    """

    paired = False

    def __init__(
        self,
        sources: Sequence[str],
        origins: Mapping[str, str] | None,
        settings: Any,
        device: torch.device,
    ) -> None:
        super().__init__(sources, origins, settings, device)
        self.origins = self.picked
        self.description = replace(self.description, simulated=self.simulated)

    def open(
        self, sources: Sequence[str], origins: Mapping[str, str] | None, settings: Any
    ) -> Dataset:
        collection = find_collection(sources, len(origins) > 1 if origins else None)
        self.simulated = len(origins or collection.domains) == 1
        data = make_dataset(collection, origins, 1 if self.simulated else 2, paired=False)
        self.picked = data.origins
        operator = settings.instrument(self.simulated)
        if self.simulated:
            return _with_measurements(data, operator)
        if operator and not origins:
            raise CourseError(
                "Say which pictures the operator made, with --domains measured=NAME,clean=NAME "
                f"from: {', '.join(collection.domains)}."
            )
        return data

    def training_pictures(self) -> list[list[Picture]]:
        if not self.simulated:
            return super().training_pictures()
        measured, clean = self.data.train
        if len(clean) < 2:
            raise CourseError("At least three pictures are needed: to measure, keep and hold out.")
        return [measured[0::2], clean[1::2]]


def _with_measurements(data: Dataset, operator: Operator) -> Dataset:
    (origin,) = data.origins.values()
    splits = (
        [[MeasuredPicture(p.name, p.key, p.split, p, operator) for p in clean], clean]
        for (clean,) in (data.train, data.val, data.test)
    )
    origins = {"measured": f"simulated from {origin}", "clean": origin}
    return Dataset(data.collection, origins, True, *splits)  # type: ignore[arg-type]
