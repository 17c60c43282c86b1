"""From picture files to PNGs: our commands, against one network call and one save a picture.

The networks are untrained, which costs the same, and are ones that both sides can build.
"""

import pickle
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import ImageOps

import course_lib
from benchmarks.contest import PLAIN, Contest, Job
from benchmarks.peers import Checkout, adain, stylegans, translators
from benchmarks.plain import Chore
from benchmarks.training import papers_recipe_at
from course_lib.data.pictures import open_picture
from course_lib.data.samples import PHOTOS, sample_path
from course_lib.methods import METHODS
from course_lib.ops.randomness import seeded
from course_lib.training.checkpoints import save_model
from course_lib.training.hardware import drawing_precision

SIDE, LARGE = 256, (4000, 3000)


@dataclass(frozen=True)
class Task:
    command: str
    method: str
    settings: Any
    repository: str = ""
    transport: str = ""


def tasks() -> dict[str, Task]:
    decoder = METHODS["adain"].presets["paper"]
    generator = papers_recipe_at("stylegan2", "gpu").with_changes({"size": SIDE, "truncation": 1})
    return {
        "stylize-adain": Task("stylize", "adain", decoder, adain.REPOSITORY, "adain"),
        "stylize-wct": Task("stylize", "adain", decoder, transport="wct"),
        "translate": Task(
            "translate", "cyclegan", papers_recipe_at("cyclegan", "cpu"), translators.REPOSITORY
        ),
        "sample": Task("sample", "stylegan2", generator, stylegans.NVLABS),
    }


def contests(
    name: str, work: Path, device: torch.device, peers: Path | None, counts: list[int | None]
) -> Iterator[Contest]:
    """For each count of 256 px pictures, or None for one of 12 megapixels, and each interface."""
    task = tasks()[name]
    checkout = Checkout(task.repository, peers if task.repository else None)
    kind, model = METHODS[task.method], work / f"{name}.safetensors"
    with seeded(0):
        save_model(kind(task.settings, kind.example_data(task.settings)).for_inference(), model, {})
    (style,) = _photographs(work / "style", 1, (SIDE, SIDE)).iterdir()
    for count in counts if task.command != "sample" else filter(None, counts):
        inputs = _photographs(work / str(count), count or 1, (SIDE, SIDE) if count else LARGE)
        out = work / f"{name}-{count}"
        chore = Chore(task.command, task.transport, model, inputs, style, out, str(device))
        theirs = (checkout, Namespace(**vars(task.settings))) if checkout.path else None
        long = count is None or count > 100
        for interface in ("python", "command"):
            ours, baseline = ENTRANTS[interface]
            yield Contest(
                name,
                interface,
                f"{count} x {SIDE} px" if count else "12 megapixels",
                partial(ours, chore),
                partial(baseline, chore, theirs),
                task.repository if theirs else PLAIN,
                str(drawing_precision(device).fast_dtype).removeprefix("torch."),
                {0: 1},
                warm_ups=0 if long or interface == "command" else 1,
                once=long,
            )


def _photographs(folder: Path, count: int, size: tuple[int, int]) -> Path:
    if not folder.exists():
        folder.mkdir()
        pictures = [ImageOps.fit(open_picture(sample_path(n)), size) for n in PHOTOS[:count]]
        for number in range(count):
            pictures[number % len(pictures)].save(folder / f"{number}.jpg", quality=92)
    return folder


def _request(chore: Chore) -> tuple[list[Path], dict[str, Any]]:
    options: dict[str, Any] = {"out": chore.out / "ours", "device": chore.device}
    if chore.command == "sample":
        return [chore.model], options | {"count": len(list(chore.inputs.iterdir()))}
    if chore.command == "translate":
        return [chore.model, chore.inputs], options | {"size": "native"}
    options |= {"style": chore.style, "method": chore.transport, "model": chore.model}
    return [chore.inputs], options | {"size": "native"}


def _our_call(chore: Chore) -> Job:
    arguments, options = _request(chore)
    model = course_lib.load(chore.model, chore.device)
    if "model" in options:
        options["model"] = model
    else:
        arguments[0] = model  # type: ignore[call-overload]
    return lambda _: getattr(course_lib, chore.command)(*arguments, **options, quiet=True)


def _our_command(chore: Chore) -> Job:
    arguments, options = _request(chore)
    words = [*arguments, *(word for key in options for word in (f"--{key}", options[key]))]
    return partial(_run, ["course_lib", chore.command, *map(str, words)], b"")


def _plain_call(chore: Chore, theirs: tuple[Checkout, Any] | None) -> Job:
    network = chore.network(theirs)
    return lambda _: chore.do(network)


def _plain_command(chore: Chore, theirs: tuple[Checkout, Any] | None) -> Job:
    return partial(_run, ["benchmarks.plain"], pickle.dumps((chore, theirs)))


def _run(words: list[str], given: bytes, piece: int) -> None:
    subprocess.run([sys.executable, "-m", *words], input=given, capture_output=True, check=True)


ENTRANTS = {"python": (_our_call, _plain_call), "command": (_our_command, _plain_command)}
