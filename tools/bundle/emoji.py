"""Rebuilds `course_lib/assets/emoji` from five npm packages: `python -m tools.bundle.emoji`.

Then run `tools.bundle.sketches`, which traces one of the styles.
"""

import argparse
import csv
import hashlib
import io
import json
import math
import re
import subprocess
import tarfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import resvg_py
from PIL import Image

from course_lib.data.emoji import FOLDER, SIZE, STYLES, Concept

PACKAGES = {
    "flat": "@iconify-json/fluent-emoji-flat@1.2.6",
    "3d": "@lobehub/fluent-emoji-3d@1.1.0",
    "outline": "@iconify-json/fluent-emoji-high-contrast@1.2.6",
    "noto": "emoji-datasource-google@16.0.0",
    "twemoji": "emoji-datasource-twitter@16.0.0",
}
COLUMNS = 40
# A palette would band these styles' gradients. Their quality is the best that fits about 1.4 MB.
QUALITY = {"3d": 91, "noto": 87}
SHARES = {"train": 0.8, "val": 0.1, "test": 0.1}
# `family % n` is balanced for each of these.
MODULI = (2, 3, 5)
# Below this edge correlation, Microsoft drew the flat and the 3D emoji differently.
MIN_ALIGNMENT = 0.42
# Pictures closer than this, relative to their distance from a blank page, are near duplicates.
NEAR = 0.2

# The names that match one pattern are variants of one drawing, even where the pixels differ.
VARIANTS = (
    r"(older |old )?(person|man|woman)( beard| bald| \w+ hair)?",
    r"child|boy|girl",
    r"prince|princess|person with crown",
    r"\w+ claus",
    r".* (oclock|thirty)",
    r"(red|pink|orange|yellow|green|(light )?blue|purple|brown|black|grey|white) heart|heart suit",
    r"(red|orange|yellow|green|blue|purple|brown|black|white) circle",
    r"(red|orange|yellow|green|blue|purple|brown|black|white)( \w+)* square( button)?",
    r"(large|small) \w+ diamond",
    r"red triangle.*",
    r"(new|full|wa\w+ \w+|\w+ quarter) moon",
    r"(closed|green|blue|orange) book",
    r"(red|green) apple",
    r"\w+ banknote",
    r"\w+ place medal",
    r"globe showing .*",
    r".* mailbox .*",
    r".*speaker \w+ volume|muted speaker",
    r"\w+ (question|exclamation) mark",
    r"keycap .*",
    r"(up|down|left|right)( left| right)? arrow",
    r"cloud( with .*)?|sun behind .*cloud",
    r"(un)?locked.*",
    r"hourglass .*",
    r"snowman.*",
    r"camera( with flash)?",
    r"umbrella( with rain drops)?",
    r"bell( with slash)?",
    r"(in|out)box tray",
    r"thumbs (up|down)",
    r"optical disk|dvd",
    r"(black )?cat",
    r"(polar )?bear",
    r"(two hump )?camel",
    r"\w+ no evil monkey|monkey face",
    r"cat face|(grinning|smiling|kissing|weary|crying|pouting) cat.*|cat with .*",
)


class Emoji(NamedTuple):
    code: str
    name: str
    group: str
    tiles: np.ndarray  # uint8 (styles, SIZE, SIZE, 3)


def unpack(package: str, downloads: Path) -> Path:
    folder = downloads / package.replace("/", "-")
    if not folder.exists():
        command = ["npm", "pack", "--silent", package]
        archive = subprocess.check_output(command, cwd=downloads, text=True).strip()
        with tarfile.open(downloads / archive) as tar:
            tar.extractall(folder, filter="data")
    return folder / "package"


def plain_code(code: str) -> str:
    """The packages disagree about case, leading zeros and the variation selector FE0F."""
    points = [int(point, 16) for point in code.split("-")]
    return "-".join(f"{point:x}" for point in points if point != 0xFE0F)


def iconify_set(folder: Path) -> dict[str, tuple[str, str]]:
    """The name and the SVG body of each code."""
    icons = json.loads((folder / "icons.json").read_bytes())["icons"]
    names = json.loads((folder / "chars.json").read_bytes())
    return {plain_code(code): (name, icons[name]["body"]) for code, name in names.items()}


def render(body: str) -> Image.Image:
    # 256 px is the size of the 3D pictures, so all three Fluent styles get the same filter.
    frame = 'xmlns="http://www.w3.org/2000/svg" width="256" height="256" viewBox="0 0 32 32"'
    return Image.open(io.BytesIO(resvg_py.svg_to_bytes(svg_string=f"<svg {frame}>{body}</svg>")))


def tile(picture: Image.Image) -> np.ndarray:
    # A few sources have a spare strip below the square.
    square = picture.convert("RGBA").crop((0, 0, picture.width, picture.width))
    on_white = Image.alpha_composite(Image.new("RGBA", square.size, "white"), square)
    return np.asarray(on_white.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC))


def collect(downloads: Path) -> list[Emoji]:
    """Every emoji that all five styles have. That leaves out skin tones: `outline` has none."""
    source = {style: unpack(package, downloads) for style, package in PACKAGES.items()}
    flat, outline = iconify_set(source["flat"]), iconify_set(source["outline"])
    shaded = {plain_code(path.stem): path for path in (source["3d"] / "assets").glob("*.webp")}
    shared = flat.keys() & outline.keys() & shaded.keys()
    found = []
    for entry in json.loads((source["noto"] / "emoji.json").read_bytes()):
        code = plain_code(entry["unified"])
        if code not in shared:
            continue
        pictures = {
            "flat": render(flat[code][1]),
            "3d": Image.open(shaded[code]),
            "outline": render(outline[code][1]),
            "noto": Image.open(source["noto"] / "img/google/64" / entry["image"]),
            "twemoji": Image.open(source["twemoji"] / "img/twitter/64" / entry["image"]),
        }
        name = flat[code][0].replace("-", " ").replace("piata", "pinata")  # Iconify drops the ñ
        tiles = np.stack([tile(pictures[style]) for style in STYLES])
        found.append(Emoji(entry["unified"].lower(), name, entry["category"], tiles))
    return found


def alignment(emoji: Emoji) -> float:
    """The correlation of the flat and the 3D edges, with a root so that faint edges count too."""
    down, across = np.gradient(emoji.tiles[:2].astype(np.float32), axis=(1, 2))
    edges = (down**2 + across**2).sum(-1) ** 0.25
    return float(np.corrcoef(edges.reshape(2, -1))[0, 1])


def drawing(name: str) -> str:
    """What is left of a name when its variants are not told apart."""
    for pattern in VARIANTS:
        if re.fullmatch(pattern, name):
            return pattern
    return re.sub(r"^(person|man|woman) | (person|man|woman)$", "", name)


def near_duplicates(emojis: list[Emoji]) -> np.ndarray:
    """Index pairs that look alike in `flat`. Mirror images count, because training flips."""
    ink = 1 - np.stack([emoji.tiles[0] for emoji in emojis]).astype(np.float32) / 255
    rows, mirrored = ink.reshape(len(ink), -1), ink[:, :, ::-1].reshape(len(ink), -1)
    energy = (rows**2).sum(1)
    total = energy[:, None] + energy
    squared_distance = total - 2 * np.maximum(rows @ rows.T, rows @ mirrored.T)
    return np.argwhere(squared_distance < NEAR**2 * total / 2)


def families(emojis: list[Emoji]) -> list[list[Emoji]]:
    """The connected groups of variants and near duplicates."""
    # The group keeps "person mechanic" from meeting an object of the same name.
    keys = [(drawing(emoji.name), emoji.group == "People & Body") for emoji in emojis]
    labels = np.array([keys.index(key) for key in keys])
    for i, j in near_duplicates(emojis):
        labels[labels == labels[j]] = labels[i]
    return [[emojis[i] for i in np.flatnonzero(labels == label)] for label in np.unique(labels)]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def split_families(everything: list[list[Emoji]]) -> dict[str, list[list[Emoji]]]:
    """Cuts each Unicode group's families, in hash order, at the splits' shares of its concepts."""
    groups = defaultdict(list)
    for family in sorted(everything, key=lambda family: digest(f"split {family[0].code}")):
        groups[family[0].group].append(family)
    splits: dict[str, list[list[Emoji]]] = {split: [] for split in SHARES}
    for members in groups.values():
        sizes = np.array([len(family) for family in members])
        middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
        places = np.searchsorted(np.cumsum(list(SHARES.values())), middles)
        for family, place in zip(members, places, strict=True):
            splits[list(SHARES)[place]].append(family)
    return splits


def number_families(splits: dict[str, list[list[Emoji]]]) -> dict[str, Concept]:
    """Gives each family, largest first, the remainders whose parts hold least of its group."""
    period = math.lcm(*MODULI)
    following = list(range(period))  # the next free number with each remainder
    described = {}
    for split, members in splits.items():
        held: Counter[tuple[str, int, int]] = Counter()
        for family in sorted(members, key=len, reverse=True):
            group = family[0].group
            loads = [
                (sum(held[group, n, r % n] for n in MODULI), following[r]) for r in range(period)
            ]
            _, number = min(loads)
            following[number % period] += period
            held.update((emoji.group, n, number % n) for emoji in family for n in MODULI)
            for emoji in family:
                described[emoji.code] = Concept(emoji.code, emoji.name, emoji.group, number, split)
    return described


def shuffle(everything: list[list[Emoji]]) -> list[Emoji]:
    """Hash order, but one member of every family comes first, so the first rows are varied."""
    keyed = []
    for family in everything:
        for rank, emoji in enumerate(sorted(family, key=lambda emoji: digest(emoji.code))):
            plain = emoji.group == "Symbols"  # signs and buttons make a dull first impression
            keyed.append(((rank > 0 or plain, digest(f"row {emoji.code}")), emoji))
    return [emoji for _, emoji in sorted(keyed, key=lambda pair: pair[0])]


def atlas(tiles: np.ndarray) -> Image.Image:
    blank = np.full((-len(tiles) % COLUMNS, SIZE, SIZE, 3), 255, np.uint8)
    grid = np.concatenate([tiles, blank]).reshape(-1, COLUMNS, SIZE, SIZE, 3)
    return Image.fromarray(grid.swapaxes(1, 2).reshape(-1, COLUMNS * SIZE, 3))


def palette_webp(picture: Image.Image) -> bytes:
    """Lossless WebP of 256 colours, each chosen where it removes the largest error left.

    For flat fills this is smaller than lossy WebP and has a third of its error.
    """
    packed = np.asarray(picture).reshape(-1, 3) @ np.array([1 << 16, 1 << 8, 1])
    values, index, counts = np.unique(packed, return_inverse=True, return_counts=True)
    colours = np.stack([values >> 16, values >> 8 & 255, values & 255], axis=1)
    nearest = np.full_like(colours, 255)  # white comes first, so that the page stays exact
    error = ((colours - nearest) ** 2).sum(1)
    for _ in range(255):
        chosen = colours[(error * counts).argmax()]
        distance = ((colours - chosen) ** 2).sum(1)
        nearest[distance < error] = chosen
        error = np.minimum(error, distance)
    reduced = nearest.astype(np.uint8)[index].reshape(picture.height, picture.width, 3)
    buffer = io.BytesIO()
    Image.fromarray(reduced).save(buffer, "WEBP", lossless=True)
    return buffer.getvalue()


def lossy_webp(picture: Image.Image, quality: int) -> bytes:
    """Pillow lacks cwebp's `-sharp_yuv`, which keeps colours from bleeding across edges."""
    buffer = io.BytesIO()
    picture.save(buffer, "PPM")
    command = ["cwebp", "-quiet", "-sharp_yuv", "-m", "6", "-q", str(quality), "-o", "-", "--", "-"]
    return subprocess.check_output(command, input=buffer.getvalue())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--downloads", type=Path, default=Path("build/bundle"))
    downloads = parser.parse_args().downloads
    downloads.mkdir(parents=True, exist_ok=True)

    grouped = families([e for e in collect(downloads) if alignment(e) >= MIN_ALIGNMENT])
    described = number_families(split_families(grouped))
    emojis = shuffle(grouped)
    with (FOLDER / "concepts.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [Concept._fields, *(described[emoji.code] for emoji in emojis)]
        csv.writer(file, lineterminator="\n").writerows(rows)
    print(f"{len(emojis)} concepts in {len(grouped)} families")

    for index, style in enumerate(STYLES):
        picture = atlas(np.stack([emoji.tiles[index] for emoji in emojis]))
        data = lossy_webp(picture, QUALITY[style]) if style in QUALITY else palette_webp(picture)
        (FOLDER / f"{style}.webp").write_bytes(data)
        print(f"{style}: {len(data):,} bytes")


if __name__ == "__main__":
    main()
