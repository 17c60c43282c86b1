"""The bundled emoji: the same concepts drawn in five styles, so every translation has a truth.

Row `i` of `concepts()` describes picture `i` of `pixels(style)` in every style. The Fluent styles
(`flat`, `3d`, `outline`) share one drawing grid; `noto` and `twemoji` are other artists' drawings.
`sketch` is no artist's: a program traced the edges of `3d`, and filled its darkest parts.
"""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

STYLES: tuple[str, ...] = ("flat", "3d", "outline", "noto", "twemoji")
COLOURED = tuple(style for style in STYLES if style != "outline")
SKETCH = "sketch"
DOMAINS = (*STYLES, SKETCH)
SIZE = 64
FOLDER = Path(__file__).parents[1] / "assets" / "emoji"


class Concept(NamedTuple):
    """One emoji, whatever its style.

    Variants and look-alikes share a `family`, and a family lies within one `split` ("train", "val"
    or "test"). `family % n` cuts a split into similar, disjoint parts for n = 2, 3 and 5.
    """

    code: str  # hexadecimal code points joined by hyphens, such as "1f469-200d-1f680"
    name: str
    group: str  # the Unicode group, such as "Animals & Nature"
    family: int
    split: str


@cache
def concepts() -> tuple[Concept, ...]:
    """Every concept, in a fixed shuffled order."""
    with (FOLDER / "concepts.csv").open(encoding="utf-8", newline="") as file:
        return tuple(
            Concept(row["code"], row["name"], row["group"], int(row["family"]), row["split"])
            for row in csv.DictReader(file)
        )


@cache
def pixels(style: str) -> np.ndarray:
    """One style's pictures on white, uint8 `(concepts, 64, 64, 3)`. Copy before changing them."""
    if style not in DOMAINS:
        raise ValueError(f"There is no emoji style {style!r}. Choose from {', '.join(DOMAINS)}.")
    with Image.open(FOLDER / f"{style}.webp") as file:
        atlas = np.asarray(file.convert("RGB"))
    tiles = atlas.reshape(-1, SIZE, atlas.shape[1] // SIZE, SIZE, 3).swapaxes(1, 2)
    return tiles.reshape(-1, SIZE, SIZE, 3)[: len(concepts())]


def is_smiley(concept: Concept) -> bool:
    """About a hundred round faces: alike enough for a small generator to learn."""
    return concept.group == "Smileys & Emotion" and "face" in concept.name


def smileys(split: str) -> np.ndarray:
    """One split's smileys in all the coloured styles, uint8 `(count, 64, 64, 3)`."""
    rows = [row for row, c in enumerate(concepts()) if is_smiley(c) and c.split == split]
    return np.concatenate([pixels(style)[rows] for style in COLOURED])
