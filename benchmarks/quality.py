"""Time to quality: how soon our recipe matches the best score of the paper's within a budget.

Both train networks of the same widths on pictures of the same size. Scoring is not timed. The score
is the patch distance, since the paired error is at its best on the blur of the first seconds.
"""

import time
from pathlib import Path
from typing import Any

import torch

from benchmarks.contest import processes
from benchmarks.training import new_trainer, papers_recipe_at
from course_lib.data.dataset import parse_domains
from course_lib.methods import METHODS
from course_lib.ops.randomness import seeded
from course_lib.training.hardware import Hardware, default_preset

# method: (data, domains, the sizes that the paper's recipe takes from ours)
RACES = {
    "pix2pix": ("facades", "labels=B,photo=A", "size width max_width depth critic_width"),
    "cyclegan": ("emoji", "flat,3d", "size crop width blocks critic_width critic_halvings"),
    "stylegan2": ("faces", "all", "size capacity max_width latent"),
}
SCORED_AT = [2 ** (n / 3) for n in range(-18, 1)]  # parts of the budget, each 26% after the last
Curve = list[tuple[float, float]]  # seconds of training, and the score by then


def race(name: str, seed: int, budget: float, fast: Hardware, sources: Path) -> dict[str, Any]:
    data, domains, sizes = RACES[name]
    preset = default_preset(fast.device)
    where = str(sources / data) if (sources / data).is_dir() else data, domains
    paper = papers_recipe_at(name, preset, sizes).with_changes({"enlarge": False})
    with processes.Pool(1, maxtasksperchild=1) as pool:
        run = name, where, seed, budget
        theirs = pool.apply(_curve, (*run, paper, Hardware(fast.device), -torch.inf))
        their_seconds, goal = min(theirs, key=lambda point: point[1])
        ours = pool.apply(_curve, (*run, METHODS[name].presets[preset], fast, goal))
    seconds, score = ours[-1]
    return {
        "name": name,
        "kind": "quality",
        "size": f"seed {seed}",
        "dtype": fast.precision,
        "peer": False,
        "against": "the paper's recipe",
        # Against the time at which they got there, which may be less than the budget.
        "ratio": their_seconds / seconds if score <= goal else None,
        "goal": goal,
        "seconds": {"ours": seconds, "baseline": their_seconds},
        "curves": {"ours": ours, "baseline": theirs},
    }


def _curve(
    name: str,
    where: tuple[str, str],
    seed: int,
    budget: float,
    settings: Any,
    hardware: Hardware,
    goal: float,
) -> Curve:
    torch.backends.cudnn.benchmark = True
    feed = METHODS[name].feed([where[0]], parse_domains(where[1]), settings, hardware.device)
    trainer = new_trainer(name, settings, feed, hardware, seed)
    feed.batch(0, 0, 1)  # decodes the pictures
    curve, seconds = [], 0.0
    for part in SCORED_AT:
        while seconds < budget * part and trainer.step < settings.steps:
            began = time.perf_counter()
            trainer.advance()
            trainer.updates.take_losses()  # waits for the device
            seconds += time.perf_counter() - began
        with torch.no_grad(), seeded("score", device=hardware.device):
            curve.append((seconds, trainer.model.score(feed)["patch_distance"]))
        if curve[-1][1] <= goal:
            break
    return curve
