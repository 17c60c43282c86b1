"""`course-lib export`."""

from pathlib import Path

from course_lib.commands.models import load
from course_lib.data.pictures import PathLike
from course_lib.errors import CourseError
from course_lib.exporting.graphs import graph_of
from course_lib.files import write_atomically
from course_lib.methods.contract import Method


def export(
    model: PathLike | Method,
    out: PathLike,
    *,
    source: str | None = None,
    to: str | None = None,
    reference: bool = False,
) -> Path:
    """Write a picture model's inference network as the ONNX file `out`, and return its path.

    `source` and `to` choose the direction of a model with two. With `reference`, StarGAN v2 takes
    its style from a second picture, and not from noise.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise CourseError(f"--out names a file that ends in .onnx, not '{out}'.")
    # A copy, since the caller's own model must stay where and as it is.
    frozen = load(model, None if isinstance(model, Method) else "cpu").for_inference().cpu()
    graph = graph_of(frozen, source, to, reference)
    try:
        from course_lib.exporting.writing import read_metadata, to_onnx
    except ModuleNotFoundError as error:
        raise CourseError(
            f"Exporting needs ONNX's packages, and {error.name} is missing: pip install onnxscript"
        ) from error
    if path.exists() and read_metadata(path) is None:
        raise CourseError(f"{path} is not an earlier export, and would be lost. Change --out.")
    data = frozen.data
    facts = {"method": frozen.name, "range": [-1, 1], "size": data.size, "domains": data.domains}
    write_atomically(path, to_onnx(frozen, graph, facts | graph.facts))
    return path
