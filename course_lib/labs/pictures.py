"""Pictures to try a model on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from torch import Tensor

from course_lib.data import pictures
from course_lib.data.pictures import PathLike
from course_lib.methods.contract import Method


def read_pictures(paths: Iterable[PathLike], size: int, square: bool = False) -> dict[str, Tensor]:
    """Files by their stems, with the short side at `size`. `square` takes the middle of each."""
    found: dict[str, Tensor] = {}
    frame = pictures.square if square else pictures.fit
    for path in map(Path, paths):
        name = path.stem
        while name in found:
            name += "'"
        found[name] = pictures.to_tensor(frame(pictures.open_picture(path), size))
    return found


def held_out(model: Method, data: PathLike | Sequence[PathLike], count: int = 64) -> list[Tensor]:
    """For each domain, up to `count` test pictures of the data that the model was trained on."""
    sources, origins = pictures.as_paths(data), model.record["domains"]
    feed = model.feed(sources, origins, model.settings, model.device)
    return feed.squares(feed.data.test, count)  # type: ignore[attr-defined]
