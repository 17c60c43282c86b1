"""The library of the book Style, Attention and Translation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from course_lib.errors import CourseError

if TYPE_CHECKING:
    from course_lib import ops
    from course_lib.commands.export import export
    from course_lib.commands.grade import autograder, grade
    from course_lib.commands.handout import handout
    from course_lib.commands.models import catalogue, evaluate, info, load
    from course_lib.commands.sample import sample
    from course_lib.commands.stylize import stylize
    from course_lib.commands.train import train
    from course_lib.commands.translate import translate
    from course_lib.data.pictures import read_image, write_image

__all__ = [
    "CourseError",
    "autograder",
    "catalogue",
    "evaluate",
    "export",
    "grade",
    "handout",
    "info",
    "load",
    "ops",
    "read_image",
    "sample",
    "stylize",
    "train",
    "translate",
    "write_image",
]

# Imported on first use, so that `course-lib --help` does not wait for torch.
_HOMES = {
    "autograder": "commands.grade",
    "catalogue": "commands.models",
    "evaluate": "commands.models",
    "export": "commands.export",
    "grade": "commands.grade",
    "handout": "commands.handout",
    "info": "commands.models",
    "load": "commands.models",
    "read_image": "data.pictures",
    "sample": "commands.sample",
    "stylize": "commands.stylize",
    "train": "commands.train",
    "translate": "commands.translate",
    "write_image": "data.pictures",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return import_module("course_lib.ops")
    if name in _HOMES:
        return getattr(import_module(f"course_lib.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'course_lib' has no attribute '{name}'")
