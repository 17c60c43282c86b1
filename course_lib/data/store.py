"""Decoded pictures, kept where batches can be cut from them quickly."""

import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from course_lib.data.collection import Picture, all_read
from course_lib.data.pictures import from_bytes
from course_lib.errors import CourseError
from course_lib.files import needing_temporary_room

MOST_RESIDENT_BYTES = 2**30  # a larger store stays on disk
LONGEST_SHAPE = 4  # a panorama keeps its middle four squares


class PictureStore:
    """Scenes of any proportions, decoded once and laid end to end as one long list of pixels.

    A scene is one picture or several aligned ones, whose colours stand side by side in each
    pixel. Cropping and flipping a whole batch is then a single lookup.
    """

    def __init__(
        self, scenes: Sequence[Sequence[Picture]], short_side: int, device: torch.device
    ) -> None:
        self.device, self.channels = device, 3 * len(scenes[0])
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the store)
        weakref.finalize(self, self.file.raw.close)  # unflushed, as the disk may be full
        shapes = []
        with needing_temporary_room("the decoded pictures"):
            for pixels in all_read(_decodings(scenes, short_side)):
                shapes.append(pixels.shape[:2])
                self.file.write(pixels.data)
            self.file.flush()
        self.heights, self.widths = np.array(shapes).T
        self.areas = self.heights * self.widths
        self.starts = self.areas.cumsum() - self.areas
        self.resident = None
        if self.file.tell() <= MOST_RESIDENT_BYTES:
            self.resident = self._read(0, self.areas.sum()).to(device)
            self.file.close()

    def __len__(self) -> int:
        return len(self.areas)

    def crops(self, index: np.ndarray, side: int, flip: bool, rng: np.random.Generator) -> Tensor:
        """A random square from each indexed scene, as `(M, channels, side, side)` in [-1, 1]."""
        pixels, starts, areas = self.resident, self.starts[index], self.areas[index]
        if pixels is None:
            pixels = self.send(torch.cat(list(map(self._read, starts, areas))))
            starts = areas.cumsum() - areas
        widths = self.widths[index]
        tops = rng.integers(0, self.heights[index] - side + 1)
        lefts = rng.integers(0, widths - side + 1)
        mirrored = flip & (rng.random(len(index)) < 0.5)
        corners = starts + tops * widths + lefts + mirrored * (side - 1)
        walks = torch.from_numpy(np.stack([corners, widths, 1 - 2 * mirrored]))
        corner, down, across = self.send(walks)[..., None, None]
        steps = torch.arange(side, device=self.device)
        where = corner + down * steps[:, None] + across * steps
        window = pixels.index_select(0, where.flatten()).view(*where.shape, self.channels)
        return from_bytes(window).permute(0, 3, 1, 2)

    def _read(self, start: int, count: int) -> Tensor:
        pixels = np.empty((count, self.channels), np.uint8)
        self.file.seek(start * self.channels)
        self.file.readinto(pixels.data)
        return torch.from_numpy(pixels)

    def send(self, x: Tensor) -> Tensor:
        if self.device.type == "cuda":  # from pinned memory the copy does not wait for the GPU
            return x.pin_memory().to(self.device, non_blocking=True)
        return x.to(self.device)


def require_aligned(pictures: Sequence[Image.Image], names: Sequence[str]) -> None:
    shapes = [picture.width / picture.height for picture in pictures]
    if max(shapes) > 1.02 * min(shapes):
        listed = " and ".join(names)
        raise CourseError(f"{listed} have different proportions, so they cannot be aligned.")


def _decodings(
    scenes: Sequence[Sequence[Picture]], short_side: int
) -> Iterator[Callable[[], np.ndarray]]:
    """A way to wait for each scene's pixels, in order. Only a few are in memory at once."""
    with ThreadPoolExecutor(torch.get_num_threads()) as workers:
        for start in range(0, len(scenes), 256):
            some = scenes[start : start + 256]
            yield from [workers.submit(_decode, scene, short_side).result for scene in some]


def _decode(scene: Sequence[Picture], short_side: int) -> np.ndarray:
    pictures = [picture.open_for(short_side) for picture in scene]
    require_aligned(pictures, [picture.name for picture in scene])
    shape = pictures[0].width / pictures[0].height
    width, height = (
        round(short_side * min(max(ratio, 1), LONGEST_SHAPE)) for ratio in (shape, 1 / shape)
    )
    resized = [ImageOps.fit(p, (width, height), Image.Resampling.BICUBIC) for p in pictures]
    return np.concatenate([np.asarray(picture) for picture in resized], axis=2)
