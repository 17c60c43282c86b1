"""Traces the bundled `3d` emoji into `sketch`: `python -m tools.bundle.sketches`."""

import numpy as np
from PIL import Image
from scipy import ndimage

from course_lib.data.emoji import FOLDER, SIZE, SKETCH, pixels

COLUMNS = 40
MARGIN = 2  # of white, so that a shape that touches the frame is still closed
FAINTEST = 11  # the least slope that counts as an edge, in levels for each half pixel
RIDGE = 1.1  # how far it must stand above the slopes around it, which keeps a line thin
DARK = 105  # what has no channel above this is filled with ink, as an artist fills a pupil


def traced(picture: np.ndarray) -> np.ndarray:
    """Black lines where the colour changes fastest, found at twice the size to smooth them."""
    framed = np.pad(picture, [(MARGIN, MARGIN)] * 2 + [(0, 0)], constant_values=255)
    resized = Image.fromarray(framed).resize((2 * len(framed),) * 2, Image.Resampling.BICUBIC)
    large = np.asarray(resized, np.float32)
    slope = np.sqrt(np.square(np.gradient(large, axis=(0, 1))).sum((0, 3)))
    edge = (slope > FAINTEST) & (slope > RIDGE * ndimage.uniform_filter(slope, 5))
    ink = edge | (large.max(2) < DARK)
    quarters = ink.reshape(len(framed), 2, len(framed), 2).sum((1, 3))
    return (255 - 85 * quarters.clip(max=3)).astype(np.uint8)[MARGIN:-MARGIN, MARGIN:-MARGIN]


if __name__ == "__main__":
    tiles = np.stack([traced(picture) for picture in pixels("3d")])
    tiles = np.pad(tiles, [(0, -len(tiles) % COLUMNS), (0, 0), (0, 0)], constant_values=255)
    atlas = tiles.reshape(-1, COLUMNS, SIZE, SIZE).swapaxes(1, 2).reshape(-1, COLUMNS * SIZE)
    Image.fromarray(atlas).save(FOLDER / f"{SKETCH}.webp", lossless=True)
