"""Typed, documented and checked settings. Each method adds its own fields."""

import dataclasses
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

from course_lib.data.feeds import SMALLEST_SIZE
from course_lib.errors import CourseError, choose

SMALLEST_CROP = 16
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(
    default: Any,
    about: str,
    *,
    least: float = 0,
    below: float = math.inf,
    choices: Collection[str] = (),
    architecture: bool = False,
) -> Any:
    """A field of the type of its default. `--init` copies the `architecture` fields."""
    metadata = {"about": about, "range": (least, below), "choices": choices}
    return dataclasses.field(default=default, metadata=metadata | {"architecture": architecture})


@dataclass(frozen=True)
class Settings:
    """What every method has."""

    steps: int = setting(10_000, "the run's whole length, which sets its schedules", least=1)
    batch: int = setting(1, "examples per step", least=1)
    lr: float = setting(2e-4, "Adam's learning rate")
    beta1: float = setting(0.5, "Adam's memory of the gradient", below=1)
    beta2: float = setting(0.999, "Adam's memory of the squared gradient", below=1)
    orthogonal: bool = setting(False, "even out each gradient's singular values before Adam")
    decay: float = setting(0.5, "the last part of the run, over which the rate falls to zero")
    ema: int = setting(0, "half-life, in examples, of the weights' moving average; 0 for none")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some fields replaced. Values may be text, as typed on a command line."""
        names = [field.name for field in dataclasses.fields(self)]
        return dataclasses.replace(
            self,
            **{choose("setting", key.replace("-", "_"), names): changes[key] for key in changes},
        )

    def architecture(self) -> dict[str, Any]:
        fields = dataclasses.fields(self)
        return {f.name: getattr(self, f.name) for f in fields if f.metadata["architecture"]}


@dataclass(frozen=True)
class PictureSettings(Settings):
    """How pictures are framed for training."""

    size: int = setting(
        256, "the short side that pictures are scaled to", least=SMALLEST_SIZE, architecture=True
    )
    crop: int = setting(0, "side of the random training window; 0 for `size`")
    zoom: float = setting(286 / 256, "extra scale in training, which lets the window roam", least=1)
    flip: bool = setting(True, "mirror half of the training pictures")
    enlarge: bool = setting(False, "scale small pictures up to `size`, instead of lowering it")

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.crop < SMALLEST_CROP:
            raise CourseError(f"crop must be 0, for the whole size, or at least {SMALLEST_CROP}.")

    def window(self, size: int) -> int:
        """The side of a training crop when the pictures' working size is `size`."""
        return min(self.crop or size, size)


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    kind: type = type(field.default)
    text = str(value).strip()
    if kind is bool:
        return TRUTH[choose(f"value of {field.name}", text, TRUTH)]
    if kind is str:
        choices = field.metadata["choices"]
        return choose(field.name, text, choices) if choices else text
    least, below = field.metadata["range"]
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not least <= number < below or (kind is int and not number.is_integer()):
        wanted = f"{'whole ' * (kind is int)}number of at least {least}"
        wanted += f" and below {below}" * (below < math.inf)
        raise CourseError(f"{field.name} must be a {wanted}, not '{text}'.")
    return kind(number)
