"""From a request to a trained model: open the data, start or resume the run, and report."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from course_lib.data.feeds import Feed
from course_lib.data.pictures import save_picture
from course_lib.errors import CourseError, needing_memory
from course_lib.methods.contract import Method
from course_lib.ops.randomness import seeded
from course_lib.training.checkpoints import load_model
from course_lib.training.folder import RunFolder
from course_lib.training.hardware import PRECISIONS, Hardware, default_preset
from course_lib.training.loop import Loop, Watcher, follow
from course_lib.training.request import Request
from course_lib.training.trainer import Trainer
from course_lib.training.transfer import reuse_weights


@needing_memory(
    "What was saved is unharmed. Free some and give the same command, or start a run with a "
    "smaller --set batch=... or --set crop=..."
)
def run_training(
    request: Request,
    hardware: Hardware,
    minutes: float = math.inf,
    save_every: float = 60,
    dry_run: bool = False,
    quiet: bool = False,
    watch: Watcher | None = None,
) -> Method:
    """Start or continue the run in `request.out`, and return its latest model."""
    if not hardware.team.leads:
        return _as_follower(request, hardware, dry_run)
    say: Callable[[str], None] = (lambda line: None) if quiet else print
    folder = RunFolder(request.out)
    started = folder.started()
    config, feed = _open(request, started, hardware)
    hardware.team.leaders((config, hardware.precision))
    method = _build(request, config, feed)
    lines = feed.summary() | method.summary() | _plan(method, config, hardware)
    if request.init and not started:
        lines["Init"] = reuse_weights(method, request.init)

    with folder.locked():
        if folder.started() != started:
            raise CourseError(
                f"Another process has just started a run in {folder.path}. "
                "Give the same command to continue it, or give --out another folder."
            )
        if not started:
            folder.write_config(config)
        if picture := feed.sheet(config["seed"]):
            save_picture(picture, folder.sheet)
            lines["Check"] = f"{folder.sheet} shows the pictures as the network sees them"
        for label, line in lines.items():
            say(f"{label:<10} {line}")
        if dry_run:
            return method.for_inference()

        record = {key: config[key] for key in ("command", "domains", "seed")}
        record["data"] = feed.summary()
        loop = Loop(Trainer(method, feed, hardware, config["seed"]), folder, record)
        if 0 < loop.trainer.step < loop.steps:
            say(f"Continuing from step {loop.trainer.step}.")
        _start_alike(loop.trainer)
        with _stepping():
            loop.run(minutes, save_every, watch, quiet)
        say(_outcome(loop))
        return load_model(folder.model, hardware.device)


def _as_follower(request: Request, hardware: Hardware, dry_run: bool) -> Method:
    """The leader sends the run's settings and state, so another machine needs only the data."""
    config: dict[str, Any]
    precision: str
    config, precision = hardware.team.leaders()
    hardware = dataclasses.replace(hardware, dtype=PRECISIONS[precision])
    _, feed = _open(request, config, hardware)
    trainer = Trainer(_build(request, config, feed), feed, hardware, config["seed"])
    if not dry_run:
        _start_alike(trainer)
        with _stepping():
            follow(trainer)
    return trainer.model


def _start_alike(trainer: Trainer) -> None:
    team = trainer.hardware.team
    if team.size > 1:
        own = {name: x.cpu() for name, x in trainer.state().items()}
        trainer.restore(*team.leaders((own, trainer.step)))


@contextmanager
def _stepping() -> Iterator[None]:
    with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, benchmark=True):
        yield


def _build(request: Request, config: Mapping[str, Any], feed: Feed) -> Method:
    with seeded(config["seed"], "weights"):
        return request.kind(request.kind.settings_from(config["settings"]), feed.description)


def _open(
    request: Request, started: dict[str, Any] | None, hardware: Hardware
) -> tuple[dict[str, Any], Feed]:
    if started:
        request.check_against(started)
    for source in map(Path, request.data):
        if source.is_dir() and source.resolve() in request.out.resolve().parents:
            raise CourseError(
                f"{request.out} lies inside {source}, where its sample pictures would become data. "
                "Give --out a folder elsewhere."
            )
    config = started or request.new_config(default_preset(hardware.device))
    settings = request.kind.settings_from(config["settings"])
    feed = request.kind.feed(request.data, config["domains"], settings, hardware.device)
    if started and feed.fingerprint() != started["fingerprint"]:
        raise request.refusal(started, "was started on other data, or on data that has changed")
    return config | {"domains": feed.origins, "fingerprint": feed.fingerprint()}, feed


def _plan(method: Method, config: Mapping[str, Any], hardware: Hardware) -> dict[str, str]:
    counts = method.parameter_counts().items()
    settings, team = method.settings, hardware.team
    joined = team.size * team.share_of(settings.batch, method.fewest_examples())
    batch = f"{joined} (raised from {settings.batch} to be shared)"
    batch = batch if joined > settings.batch else str(joined)
    return {
        "Networks": ", ".join(f"{name} {count:,}" for name, count in counts),
        "Run": f"{config['preset']} preset, {settings.steps:,} steps of batch {batch}, "
        f"seed {config['seed']}, on {hardware}",
    }


def _outcome(loop: Loop) -> str:
    folder, step, scores = loop.folder, loop.trainer.step, loop.watched_scores()
    if step < loop.steps:
        lines = [f"Paused at step {step} of {loop.steps}. The same command carries on."]
    else:
        lines = [f"Finished {step} steps in {loop.seconds / 60:.1f} minutes: {folder.model}"]
    if (best := loop.best_step()) and best != max(scores):
        lines.append(
            f"The held-out score was best at step {best} ({scores[best]:.4g}, "
            f"lately {scores[max(scores)]:.4g}). That model is {folder.best}"
        )
    if folder.result.exists():
        lines.append(f"Latest pictures: {folder.result}")
    return "\n".join([*lines, f"Held-out scores: {folder.curve}"])
