"""Labelled contact sheets, drawn with Pillow alone so that training needs no plotting library."""

from collections.abc import Mapping
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from course_lib.data.pictures import to_picture

GAP, LABEL_HEIGHT, SMALLEST_TILE = 4, 24, 128
FONT = Path(__file__).parents[1] / "show" / "fonts" / "Inter-Regular.ttf"  # Pillow's has no accents


def sheet(rows: Mapping[str, Tensor]) -> Image.Image:
    """One labelled row for each batch `(M, 3, H, W)`. Small pictures are enlarged, unsmoothed."""
    height, width = next(iter(rows.values())).shape[2:]
    zoom = max(1, SMALLEST_TILE // max(height, width))
    height, width = height * zoom, width * zoom
    columns = max(map(len, rows.values()))
    size = columns * (width + GAP) + GAP, len(rows) * (height + LABEL_HEIGHT) + GAP
    page = Image.new("RGB", size, "white")
    for row, (label, pictures) in enumerate(rows.items()):
        top = row * (height + LABEL_HEIGHT)
        ImageDraw.Draw(page).text((GAP, top + 4), label, "black", ImageFont.truetype(FONT, 14))
        for column, x in enumerate(pictures):
            tile = to_picture(x).resize((width, height), Image.Resampling.NEAREST)
            page.paste(tile, (GAP + column * (width + GAP), top + LABEL_HEIGHT))
    return page
