"""One lab on one machine: where its work is kept, and how much training it can afford."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import course_lib
from course_lib.data.downloads import DownloadFailed, download
from course_lib.data.feeds import SMALLEST_SIZE
from course_lib.data.layouts import is_download
from course_lib.data.pictures import PathLike, as_paths
from course_lib.errors import CourseError, choose
from course_lib.grading import training_steps
from course_lib.labs import widgets
from course_lib.labs.drive import Drive, NotCopied, on_colab
from course_lib.labs.folders import add_file, digest
from course_lib.labs.runs import Run, run_name
from course_lib.labs.uploads import Uploads
from course_lib.methods.contract import Method
from course_lib.show.grids import is_picture
from course_lib.show.panels import as_panels, panels_png
from course_lib.show.pictures import encode, to_pil
from course_lib.training.hardware import Hardware, default_preset, find_device

HOME = "course-lab"  # in the working folder, and in My Drive
GET_A_GPU = "There is no GPU. On Colab choose Runtime > Change runtime type > T4 GPU, then Run all."
WITHOUT_GPU = {
    "shipped": 'Until then the lab uses the shipped models. WITHOUT_GPU = "cpu" trains small ones.',
    "cpu": 'Until then the lab trains at the cpu size. WITHOUT_GPU = "shipped" skips the training.',
}
T = TypeVar("T")


class Lab:
    """Opens Drive on Colab, looks for a GPU, and says what it will do.

    `without_gpu` is "shipped", to use the library's checkpoints, or "cpu", to train small models.
    """

    def __init__(self, name: str, without_gpu: str = "shipped", drive: bool = True) -> None:
        without_gpu = choose("value of WITHOUT_GPU", without_gpu, WITHOUT_GPU)
        self.folder = Path.cwd() / HOME / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.drive = Drive(self.folder.parent) if drive and on_colab() else None
        self.device = find_device()
        self.quick = bool(training_steps(full=0, quick=1))
        self.preset = "cpu" if self.quick else default_preset(self.device)
        self.trains = self.quick or self.preset == "gpu" or without_gpu == "cpu"
        if self.quick:
            print("A quick check: two steps of each run, on small bundled pictures.")
        elif self.preset == "gpu":
            print(f"Training on {Hardware.fastest()}.")
        else:
            print(GET_A_GPU, WITHOUT_GPU[without_gpu], sep="\n")
        if self.drive:
            print(f"Your work is copied to My Drive/{HOME}/{name}. After a disconnect, Run all.")
        else:
            print(f"Your work is kept in {self.folder}" + ", until a disconnect" * on_colab())

    def pick(self, gpu: T, cpu: T, quick: T | None = None) -> T:
        """The value for this machine. A quick check takes the CPU's unless it has its own."""
        if self.quick and quick is not None:
            return quick
        return gpu if self.preset == "gpu" else cpu

    def uploads(self, name: str, side: int = 512) -> Uploads:
        """Show an upload box, and return its pictures, shrunk to a short side of `side`."""
        from IPython.display import display

        uploads = Uploads(self.folder, name, side, self.drive)
        display(widgets.upload_box(uploads))
        return uploads

    def data(self, wanted: T, bundled: str) -> T | str:
        """`wanted`, downloaded if need be, or the `bundled` set if there is no real training."""
        if self.quick or not self.trains:
            if wanted != bundled:
                print(f"With no real training to do, the lab uses the bundled set '{bundled}'.")
            return bundled
        if isinstance(wanted, str) and is_download(wanted):
            try:
                download(wanted)
            except DownloadFailed as error:
                raise CourseError(f'{error} In this lab, set DATA = "{bundled}".') from None
        return wanted

    def gather(self, name: str, files: Mapping[str, Iterable[PathLike]]) -> Path:
        """A folder to train on, which holds these files in these subfolders."""
        contents = {
            Path(part, Path(path).name): Path(path).read_bytes()
            for part, paths in files.items()
            for path in paths
        }
        folder = self.folder / "sets" / digest(*map(str, contents), *contents.values()) / name
        for place, content in contents.items():
            add_file(folder / place, content)
        return folder

    def train(
        self,
        method: str,
        data: PathLike | Sequence[PathLike],
        *,
        minutes: float,
        shipped: str | None = None,
        domains: str | None = None,
        preset: str | None = None,
        seed: int = 0,
        init: PathLike | None = None,
        **settings: Any,
    ) -> Method:
        """`course_lib.train`, in a folder named from these arguments and copied to Drive.

        `minutes` bounds the run over all sittings, and can be raised later. If the lab does no
        training, the checkpoint `shipped` stands in.
        """
        if not self.trains:
            if shipped is None:
                raise CourseError('No shipped model fits this run. Set WITHOUT_GPU = "cpu".')
            print(f"Not training: this is the shipped {shipped}, whatever the settings say.")
            return course_lib.load(shipped)
        if self.quick:
            settings |= dict(steps=training_steps(0), size=SMALLEST_SIZE)
        sources, preset = as_paths(data), preset or self.preset
        options: dict[str, Any] = dict(domains=domains, seed=seed, init=init and os.fspath(init))
        name = run_name(method, sources, self.device.type, preset, settings, **options)
        folder = self.folder / "runs" / name
        run = Run(folder, self.drive)
        run.restore()
        so_far = run.progress()
        with run.copying():
            if not so_far.step or (not so_far.finished and so_far.minutes < minutes):
                options |= dict(preset=preset, minutes=minutes - so_far.minutes)
                course_lib.train(method, sources, folder, **options, **settings)
        step, steps, spent = run.progress()
        print(f"{name}: {step:,} of {steps:,} steps in {spent:.1f} minutes.")
        if step < steps:
            print("Its time is up, so the lab goes on with it unfinished. Raise MINUTES for more.")
        return course_lib.load(folder)

    def controls(self, draw: Callable[..., Any], **choices: Iterable[Any]) -> None:
        """Show `draw(...)` under a control for each named argument, which lists its values.

        `draw` returns what `show.figure` takes. Its defaults are where the controls start.
        """
        from IPython.display import display

        display(widgets.controls(draw, choices, lambda drawn: self._keep(draw.__name__, drawn)))

    def keep(self, name: str, picture: Any) -> None:
        """Save a picture, grid or plot among the lab's results. No earlier one is replaced."""
        print(self._keep(name, picture))

    def _keep(self, name: str, picture: Any) -> str:
        alone = is_picture(picture)
        png = encode(to_pil(picture), "png") if alone else panels_png(as_panels(picture))[0]
        # Named by content, since a new machine does not know what Drive holds already.
        path = add_file(self.folder / "results" / f"{name}-{digest(png)}.png", png)
        if not self.drive:
            return f"Kept as {path}"
        try:
            self.drive.add(path)
        except NotCopied as error:
            return str(error)
        return f"Kept as My Drive/{path.relative_to(self.folder.parents[1])}"
