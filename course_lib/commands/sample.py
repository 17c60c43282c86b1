"""`course-lib sample`."""

from pathlib import Path

from tqdm.auto import tqdm

from course_lib.commands.batch import is_replaceable, output_folder, save_outputs
from course_lib.commands.models import load
from course_lib.data.pictures import PathLike, to_picture
from course_lib.errors import CourseError
from course_lib.methods.contract import Method
from course_lib.methods.sampler import Sampler
from course_lib.training.hardware import drawing_precision

MOST_PICTURES = 1_000_000


def sample(
    model: PathLike | Method,
    out: PathLike,
    *,
    count: int = 16,
    seed: int = 0,
    truncation: float | None = None,
    device: str | None = None,
    precision: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Draw new pictures as 0000.png, 0001.png and so on in `out`, and return their paths.

    `truncation` pulls the styles towards their mean: 1 leaves them, and 0 leaves only the mean.
    """
    sampler, folder = load(model, device), output_folder(out)
    if not isinstance(sampler, Sampler):
        raise CourseError(f"A {sampler.name} model needs an input, so it cannot sample.")
    if count > MOST_PICTURES:
        raise CourseError(f"The count can be at most {MOST_PICTURES:,}, not {count:,}.")
    targets = [folder / f"{index:04d}.png" for index in range(count)]
    if foreign := next((path for path in targets if not is_replaceable(path)), None):
        raise CourseError(f"{foreign} is not an earlier output, and would be lost. Change --out.")
    pictures = (x for batch in sampler.stream(count, seed, truncation) for x in batch)
    bar = tqdm(targets, unit="picture", disable=quiet, delay=2)
    with drawing_precision(sampler.device, precision):
        save_outputs(zip(map(to_picture, pictures), bar, strict=True))
    return targets
