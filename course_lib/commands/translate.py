"""`course-lib translate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import singledispatch
from pathlib import Path

from PIL import Image
from torch import Tensor

from course_lib.commands.batch import for_each_picture, output_folder
from course_lib.commands.models import load
from course_lib.commands.scenes import find_scenes
from course_lib.commands.sizes import parse_size, resized
from course_lib.commands.tables import translate_tables
from course_lib.data.pictures import PathLike, as_paths, open_picture, to_picture, to_tensor
from course_lib.data.store import require_aligned
from course_lib.errors import CourseError
from course_lib.methods.collagan import CollaGAN
from course_lib.methods.contract import Method
from course_lib.methods.domains import DomainTranslator
from course_lib.methods.radialgan import RadialGAN
from course_lib.methods.translator import Translator, refuse_reference
from course_lib.training.hardware import drawing_precision


@dataclass(frozen=True)
class Job:
    """What was asked of `translate`, apart from the model."""

    inputs: tuple[str, ...]
    out: Path
    source: str | None
    to: str | None
    reference: Path | None
    size: int | str | None
    seed: int | None
    count: int
    precision: str | None
    quiet: bool

    def __post_init__(self) -> None:
        parse_size("--size", self.size)

    def seeds(self, random: bool) -> list[int | None]:
        """One for each output of an input. Only a `random` request can have several."""
        if self.count == 1:
            return [self.seed]
        if self.count < 1 or not random:
            raise CourseError(
                f"--count {self.count} makes no sense here: this request gives one output."
            )
        return [(self.seed or 0) + index for index in range(self.count)]

    def at_working_size(self, picture: Image.Image, model: Method) -> Image.Image:
        if self.size is None:
            return resized(picture, min(model.data.size, *picture.size))
        return resized(picture, parse_size("--size", self.size))


def translate(
    model: PathLike | Method,
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    source: str | None = None,
    to: str | None = None,
    reference: PathLike | None = None,
    size: int | str | None = None,
    seed: int | None = None,
    count: int = 1,
    device: str | None = None,
    precision: str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Translate picture files, folders and archives into PNGs in `out`, and return their paths.

    `size` is the short side to work at: by default the model's own, or the picture's if that is
    smaller; "native" keeps the picture's. `count` draws that many outputs, from `seed` onwards.
    CollaGAN's inputs are written "DOMAIN=PATH". RadialGAN reads and writes CSV files.
    """
    style = Path(reference).expanduser() if reference else None
    paths, folder = as_paths(inputs), output_folder(out)
    job = Job(paths, folder, source, to, style, size, seed, count, precision, quiet)
    return carry_out(load(model, device), job)


@singledispatch
def carry_out(model: Method, job: Job) -> list[Path]:
    """Each kind of input registers its own way from files to files."""
    raise CourseError(f"A {model.name} model does not translate pictures.")


@carry_out.register(Translator)
@carry_out.register(DomainTranslator)
def _pictures(model: Translator | DomainTranslator, job: Job) -> list[Path]:
    model.check_request(job.to, job.source, referenced=bool(job.reference))
    seeds = job.seeds(random=model.is_random() and not job.reference)
    styled: dict[str, Tensor] = {}
    if job.reference:
        styled["reference"] = to_tensor(resized(open_picture(job.reference), model.data.size))

    def outputs(file: Path) -> Iterator[Image.Image]:
        x = to_tensor(job.at_working_size(open_picture(file), model))
        return (to_picture(model.translate(x, job.to, job.source, n, **styled)) for n in seeds)

    protected = [job.reference] if job.reference else []
    with drawing_precision(model.device, job.precision):
        return for_each_picture(job.inputs, job.out, outputs, job.count, job.quiet, protected)


@carry_out.register(CollaGAN)
def _scenes(model: CollaGAN, job: Job) -> list[Path]:
    refuse_reference(model, bool(job.reference))
    job.seeds(random=False)
    scratch: list[object] = []
    scenes = find_scenes(job.inputs, job.source, model, job.to, job.out, scratch)

    def imputed(file: Path) -> Iterator[Image.Image]:
        pictures = {domain: open_picture(path) for domain, path in scenes[file].items()}
        require_aligned(list(pictures.values()), list(map(str, scenes[file].values())))
        shape = job.at_working_size(next(iter(pictures.values())), model).size
        given = {name: to_tensor(picture.resize(shape)) for name, picture in pictures.items()}
        yield to_picture(model.translate(given, job.to))

    every = [path for scene in scenes.values() for path in scene.values()]
    with drawing_precision(model.device, job.precision):
        return for_each_picture(list(scenes), job.out, imputed, quiet=job.quiet, protected=every)


@carry_out.register(RadialGAN)
def _tables(model: RadialGAN, job: Job) -> list[Path]:
    if job.reference or job.size is not None or job.precision:
        raise CourseError(
            "A radialgan model translates tables: it takes no reference, size or precision."
        )
    (seed,) = job.seeds(random=False)
    return translate_tables(model, job.inputs, job.out, job.source, job.to, seed)
