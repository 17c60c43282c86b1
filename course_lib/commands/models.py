"""`course-lib list`, `info` and `evaluate`, and loading a model."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from course_lib.data.bundled import BUNDLED
from course_lib.data.dataset import parse_domains
from course_lib.data.downloads import DOWNLOADS
from course_lib.data.pictures import PathLike, as_paths
from course_lib.errors import CourseError, UnknownName, choose
from course_lib.methods import METHODS, find_method
from course_lib.methods.contract import Method
from course_lib.metrics.report import Scores
from course_lib.training.checkpoints import find_model, load_model, read_record, shipped_checkpoints
from course_lib.training.hardware import default_preset, find_device


def load(model: PathLike | Method, device: str | None = None) -> Method:
    """Open a run folder, a model file or a shipped checkpoint, on CUDA if there is one."""
    if isinstance(model, Method):
        return model.to(find_device(device)) if device else model
    return load_model(find_model(model), find_device(device))


def catalogue() -> dict[str, dict[str, str]]:
    """The methods, bundled data sets, downloads and checkpoints, each with a line about it."""
    checkpoints = {name: read_record(path) for name, path in shipped_checkpoints().items()}
    return {
        "methods": {name: str(kind.__doc__).splitlines()[0] for name, kind in METHODS.items()},
        "data sets": {name: bundled.about for name, bundled in BUNDLED.items()},
        "downloads": {name: f"{d.about}, {d.size / 1e6:,.0f} MB" for name, d in DOWNLOADS.items()},
        "checkpoints": {name: record["about"] for name, record in checkpoints.items()},
    }


def info(method: str, preset: str | None = None) -> dict[str, Any]:
    """A preset's settings, what each means, and the parameter count of each network."""
    kind = find_method(method)
    preset = choose("preset", preset or default_preset(find_device()), kind.presets)
    settings = kind.presets[preset]
    with torch.device("meta"):  # shapes only
        parameters = kind(settings, kind.example_data(settings)).parameter_counts()
    return {
        "method": kind.name,
        "preset": preset,
        "settings": dataclasses.asdict(settings),
        "about": {field.name: field.metadata["about"] for field in dataclasses.fields(settings)},
        "parameters": parameters,
    }


def evaluate(
    model: PathLike | Method,
    data: PathLike | Sequence[PathLike],
    *,
    domains: str | Sequence[str] | None = None,
    split: str = "test",
    device: str | None = None,
) -> dict[str, Scores]:
    """Score a model on held-out data, as `result[task][metric][the model or a baseline]`.

    The model's domains are looked for as in training, then under their own names. `domains`
    says where they are in other data, in the model's order. Choose between models on the split
    "val" and report on "test"; they are the same if the data holds out only one.
    """
    loaded, sources = load(model, device), as_paths(data)
    names, settings = loaded.data.domains, loaded.settings
    if loaded.data.size:  # the model's own scale, whatever these pictures' size
        settings = settings.with_changes({"size": loaded.data.size, "enlarge": True})
    origins = parse_domains(domains) if domains else loaded.record.get("domains")
    if origins and set(origins) == set(names):
        origins = {name: origins[name] for name in names}
    try:
        feed = loaded.feed(sources, origins, settings, loaded.device)
    except UnknownName:
        if domains:
            raise
        origins = parse_domains(names) if len(names) > 1 else None
        feed = loaded.feed(sources, origins, settings, loaded.device)
    if len(found := feed.description.domains) != len(names):
        raise CourseError(
            f"This model has the domains {', '.join(names)}, and the data has {', '.join(found)}. "
            "Give --domains one for each of the model's, in its order."
        )
    if choose("split", split, ("val", "test")) == "val":
        feed.hide_test_split()
    return loaded.evaluate(feed)
