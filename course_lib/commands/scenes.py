"""CollaGAN's inputs: `DOMAIN=PATH`, with the files of one scene matched by their stems."""

from collections.abc import Sequence
from pathlib import Path

from course_lib.commands.batch import gather
from course_lib.errors import CourseError, folded
from course_lib.methods.collagan import CollaGAN


def find_scenes(
    inputs: Sequence[str],
    source: str | None,
    model: CollaGAN,
    to: str | None,
    out: Path,
    scratch: list[object],
) -> dict[Path, dict[str, Path]]:
    """Each scene's file in each given domain, under the file that names its output."""
    paths: dict[str, list[str]] = {}
    for text in inputs:
        name, equals, path = text.partition("=")
        if not equals or Path(text).exists():
            if source is None:
                example = f"{model.data.domains[0]}={text}"
                raise CourseError(f"Say which domain {text} is in, as in {example}.")
            name, path = source, text
        paths.setdefault(folded(name), []).append(path)
    names, _ = model.task(paths, to)
    files = {
        name: gather(each, out, scratch) for name, each in zip(names, paths.values(), strict=True)
    }
    given = [[Path(path).expanduser() for path in each] for each in paths.values()]
    if given == list(files.values()) and max(map(len, given)) == 1:  # one scene, whatever its names
        return {files[names[0]][0]: {name: file for name, (file,) in files.items()}}

    scenes: dict[str, dict[str, Path]] = {}
    for name, found in files.items():
        for file in found:
            scene = scenes.setdefault(folded(file.stem).removesuffix(f"_{folded(name)}"), {})
            if scene.setdefault(name, file) != file:
                raise CourseError(f"{scene[name]} and {file} have one stem, and so one partner.")
    for scene in scenes.values():
        if missing := [name for name in names if name not in scene]:
            lonely = next(iter(scene.values()))
            raise CourseError(f"{lonely} has no partner of the same name in {missing[0]}.")
    return {scene[names[0]]: scene for scene in scenes.values()}
