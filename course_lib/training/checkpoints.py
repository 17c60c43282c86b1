"""Model files: safetensors weights, with a JSON record of how to rebuild and how they were made."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from course_lib.data.feeds import Description
from course_lib.data.pictures import PathLike
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.methods import find_method
from course_lib.methods.contract import Method
from course_lib.nets.layers import laid_out
from course_lib.ops.randomness import seeded

FORMAT = 1
MODEL_FILE, STATE_FILE = "model.safetensors", "state.safetensors"
SHIPPED = Path(__file__).parents[1] / "assets" / "checkpoints"


class DamagedFile(CourseError):
    """A model or a training state that cannot be read."""


def shipped_checkpoints() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}


def find_model(model: PathLike) -> Path:
    """The file of a run folder, a model file or a shipped checkpoint's name, in that order."""
    path, shipped = Path(model).expanduser(), shipped_checkpoints()
    for candidate in (path / MODEL_FILE, path, shipped.get(str(model).lower())):
        if candidate and candidate.is_file():
            return candidate
    if path.is_dir():
        raise CourseError(f"{model} holds no {MODEL_FILE}: it is not a run, or has not saved yet.")
    raise CourseError(
        f"No run folder, model file or checkpoint is called '{model}'. "
        f"The checkpoints are: {', '.join(shipped)}."
    )


def write_tensors(path: Path, tensors: Mapping[str, Tensor], record: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata = {"course_lib": json.dumps({**record, "format": FORMAT})}
    write_atomically(path, safetensors.torch.save(plain, metadata))


def read_record(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["course_lib"])
        int(record["format"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    check_format(record, path)
    return record


def _damaged(path: Path) -> DamagedFile:
    advice = "Copy it again from its source. Pickled weights, such as .pt files, are never opened."
    if path.name == MODEL_FILE and path.with_name(STATE_FILE).exists():
        advice = "Give the run's train command again, which rebuilds it from the training state."
    elif path.name != MODEL_FILE and path.with_name(MODEL_FILE).exists():
        advice = f"The run's latest model is {path.with_name(MODEL_FILE)}"
    return DamagedFile(f"{path} is damaged or was not written by course-lib. {advice}")


def read_model_record(path: Path) -> dict[str, Any]:
    record = read_record(path)
    if "description" not in record:
        raise CourseError(f"{path} is a run's training state. Give the run folder instead.")
    return record


def check_format(record: Mapping[str, Any], path: Path) -> None:
    if record["format"] > FORMAT:
        raise CourseError(f"{path} was written by a newer course-lib. Upgrade to open it.")


def read_tensors(path: Path) -> dict[str, Tensor]:
    # Read whole: a mapped file could not be replaced on Windows.
    try:
        return safetensors.torch.load(path.read_bytes())
    except SafetensorError as error:
        raise _damaged(path) from error


def save_model(
    model: Method, path: Path, record: Mapping[str, Any], dtype: torch.dtype = torch.float32
) -> None:
    weights = model.state_dict().items()
    blueprint = {
        "method": model.name,
        "settings": dataclasses.asdict(model.settings),
        "description": dataclasses.asdict(model.data),
    }
    tensors = {name: x.to(dtype) if x.is_floating_point() else x for name, x in weights}
    write_tensors(path, tensors, {**record, **blueprint})


def load_model(path: Path, device: torch.device) -> Method:
    record = read_model_record(path)
    kind = find_method(record["method"])
    fields: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in record["description"].items()
    }
    with seeded():  # building draws weights, which must not disturb the caller's random state
        model = kind(kind.settings_from(record["settings"]), Description(**fields)).for_inference()
    model.load_state_dict(read_tensors(path))
    model.record = record
    return laid_out(model.to(device))
