"""Step 1, on your own machine: the data and weights that the borrowed machine cannot fetch."""

import hashlib
import io
import itertools
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from safetensors.torch import save

from course_lib.data.pictures import find_pictures, fit, open_picture, picture_size
from course_lib.errors import CourseError
from course_lib.nets.vgg import load_vgg
from tools.recipes import SOURCES, Recipe

VGG_FILE, MARK = "vgg16-relu4_1.safetensors", "PACK.txt"


def pack(recipes: Iterable[Recipe], sources: Path, out: Path, megabytes: float) -> str:
    """Write at most `megabytes` to `out`, and say what went in.

    Only training pictures travel, and every tenth becomes the validation split. The folders take
    turns, so when the space runs out it is the largest that has been thinned.
    """
    recipes = list(recipes)
    names = sorted({name for recipe in recipes for name in recipe.data if name in SOURCES})
    queues = [_files(sources, name, folder) for name in names for folder in SOURCES[name].folders]
    if out.exists() and any(out.iterdir()) and not (out / MARK).exists():
        raise CourseError(f"{out} exists and is not a pack. Give --pack a new folder.")
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    (out / MARK).touch()

    room = int(megabytes * 10**6) - 1000  # for the mark
    if any(recipe.needs_vgg for recipe in recipes):
        weights = load_vgg("relu4_1").state_dict()
        halved = {name: x.half().contiguous() for name, x in weights.items()}
        room -= (out / VGG_FILE).write_bytes(save(halved))
        if room < 0:
            raise CourseError(f"VGG-16 alone does not fit in {megabytes} MB.")
    counts: Counter[str] = Counter()
    turns = itertools.chain.from_iterable(itertools.zip_longest(*queues))
    for name, content in filter(None, turns):
        room -= len(content)
        if room < 0:
            break
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
        counts[name.parent.as_posix()] += 1
    contents = "".join(f"{folder}: {count} pictures\n" for folder, count in sorted(counts.items()))
    (out / MARK).write_text(contents)
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    return f"{contents}{size / 10**6:.1f} MB in {out}"


def _files(sources: Path, name: str, folder: str) -> Iterator[tuple[Path, bytes]]:
    """Each picture's place in the pack and its bytes, in an order set by content."""
    paths = find_pictures(sources / name / folder)
    if not paths:
        raise CourseError(f"No pictures were found in {sources / name / folder}. Check --sources.")
    digests = {path: hashlib.sha256(path.read_bytes()).digest() for path in paths}
    held_out = set(sorted(set(digests.values()))[::10])  # copies of a file stay together

    def packed(index: int, path: Path) -> tuple[Path, bytes]:
        split = folder.replace("train", "val") if digests[path] in held_out else folder
        place = Path(name, split, f"{index}{path.suffix}")
        if min(picture_size(path)) <= SOURCES[name].short_side:
            return place, path.read_bytes()
        # Colour at full resolution: JPEG's and WebP's half would smear the edges of label maps.
        small, encoded = fit(open_picture(path), SOURCES[name].short_side), io.BytesIO()
        small.save(encoded, "AVIF", quality=85, subsampling="4:4:4", speed=8)
        return place.with_suffix(".avif"), encoded.getvalue()

    return itertools.starmap(packed, enumerate(sorted(paths, key=digests.__getitem__)))
