"""Step 3, on your own machine: score what came back, and keep what is better."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import torch

import course_lib
from course_lib.methods.contract import Method
from course_lib.metrics.report import MODEL
from course_lib.training.checkpoints import MODEL_FILE, save_model
from tools.checkpoints import CHECKPOINTS
from tools.experiments import experiments, record_experiment
from tools.experiments.experiment import Experiment


def adopt(results: Path, pack: Path, sources: Path, assets: Path) -> Iterator[str]:
    """Update `assets` from the archives in `results`, with one line about each decision."""
    with TemporaryDirectory() as scratch:
        for path in sorted(results.glob("results-*.zip")):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(scratch)
        paths = Path(scratch).glob(f"*/{MODEL_FILE}")
        models = {path.parent.name: course_lib.load(path, "cpu") for path in paths}
    if not models:
        raise course_lib.CourseError(f"{results} holds no results-*.zip with a model in it.")
    groups: dict[str, list[str]] = defaultdict(list)
    for name, checkpoint in CHECKPOINTS.items():
        groups[checkpoint.compared or name].append(name)
    for names in groups.values():
        if models.keys() & names:
            verdict = _adopt_checkpoints(names, models, assets / "checkpoints", pack, sources)
            yield f"{', '.join(names)}: {verdict}"
    for name, experiment in experiments().items():
        if models.keys() & experiment.runs():
            yield f"{name}: {_adopt_experiment(experiment, models, assets / 'experiments')}"


def ship(name: str, model: Method, folder: Path, sources: Path) -> None:
    """Save a model as a checkpoint, with its scores on the test split."""
    checkpoint = CHECKPOINTS[name]
    scores = course_lib.evaluate(model, checkpoint.recipe.sources(sources))
    record = model.record | {"about": checkpoint.about, "credit": checkpoint.credit}
    save_model(model, folder / f"{name}.safetensors", record | {"scores": scores}, torch.float16)


def _adopt_checkpoints(
    names: list[str], models: dict[str, Method], folder: Path, pack: Path, sources: Path
) -> str:
    """Choose on the validation split. Checkpoints that are compared are replaced together."""
    if missing := [name for name in names if name not in models or not _finished(models[name])]:
        return f"left alone, {missing[0]} is unfinished"
    task, metric = CHECKPOINTS[names[0]].error

    def error(name: str, model: Method | Path) -> float:
        if isinstance(model, Path) and not model.exists():
            return float("inf")
        data = CHECKPOINTS[name].recipe.sources(pack)
        return course_lib.evaluate(model, data, split="val", device="cpu")[task][metric][MODEL]

    new = mean(error(name, models[name]) for name in names)
    old = mean(error(name, folder / f"{name}.safetensors") for name in names)
    verdict = f"validation {metric} {new:.4g} against {old:.4g}"
    if not new < old:
        return f"not better, {verdict}"
    for name in names:
        ship(name, models[name], folder, sources)
    return f"adopted, {verdict}"


def _adopt_experiment(experiment: Experiment, models: dict[str, Method], folder: Path) -> str:
    """A comparison has no better or worse: its runs are replaced together, unless shorter."""
    runs = experiment.runs()
    if missing := [run for run in runs if run not in models or not _finished(models[run])]:
        return f"left alone, {missing[0]} is unfinished"
    variants = {v: models[run] for v, run in zip(experiment.variants, runs, strict=True)}
    if experiment.examples_seen(variants) < experiment.recorded_examples(folder):
        return "not better, the recorded runs saw more pictures"
    record_experiment(experiment, variants, folder)
    return "recorded"


def _finished(model: Method) -> bool:
    return model.record["step"] == model.settings.steps
