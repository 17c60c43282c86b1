"""A whole training step, data included, against the authors' code or our own plain path."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.contest import PLAIN, Contest, Job
from benchmarks.peers import Checkout, PeerStep, adain, stargans, stylegans, translators
from course_lib.data.dataset import parse_domains
from course_lib.data.feeds import Feed
from course_lib.methods import METHODS
from course_lib.ops.randomness import seeded
from course_lib.training.hardware import Hardware
from course_lib.training.replay import WARM_UP
from course_lib.training.trainer import Trainer

Peer = Callable[[Checkout, Any, torch.device], PeerStep]
PEERS: dict[str, tuple[str, Peer]] = {
    "adain": (adain.REPOSITORY, adain.adain),
    "stylegan": ("rosinality/style-based-gan-pytorch", stylegans.stylegan),
    "stylegan2": (stylegans.NVLABS, stylegans.stylegan2),
    "diagonal-gan": ("cyclomon/DiagonalGAN", stylegans.diagonal_gan),
    "pix2pix": (translators.REPOSITORY, translators.pix2pix),
    "cyclegan": (translators.REPOSITORY, translators.cyclegan),
    "stargan": ("yunjey/stargan", stargans.stargan),
    "stargan2": ("clovaai/stargan-v2", stargans.stargan2),
}
# The sizes that a peer's code lets us choose. The other peers have the paper's widths built in.
ADJUSTABLE = {
    "stylegan2": "size batch capacity max_width latent mapping_depth",
    "pix2pix": "size batch width depth critic_width critic_halvings",
    "cyclegan": "size crop batch width blocks critic_width critic_halvings",
    "stargan": "size batch width blocks critic_width critic_halvings",
}
# On a CPU the papers' networks keep their widths, and get fewer and smaller pictures.
CUT_FOR_A_CPU: dict[str, dict[str, int]] = {
    "adain": dict(size=128, crop=128, batch=2),
    "stylegan": dict(size=32, batch=2),
    "stylegan2": dict(size=32, batch=2),
    "sni": dict(size=32, batch=2),
    "diagonal-gan": dict(size=32, batch=2),
    "cyclegan": dict(size=96),
    "discogan": dict(batch=8),
    "ot-cyclegan": dict(size=64, batch=1),
    "stargan": dict(size=64, batch=4, critic_halvings=5),
    "stargan2": dict(size=32, batch=1, width=512, critic_width=512, depth=1),  # their rule at 32 px
    "collagan": dict(size=32),
}
PERIOD = 240  # steps: a multiple of every interval and turn


def contest(name: str, preset: str, fast: Hardware, peers: Path | None) -> Contest:
    repository, peer = PEERS.get(name, ("", adain.adain))
    checkout = Checkout(repository, peers if repository else None)
    with_peer = checkout.path is not None and (preset == "paper" or name in ADJUSTABLE)
    settings = papers_recipe_at(name, preset) if with_peer else METHODS[name].presets[preset]
    if preset == "paper" and fast.device.type == "cpu":
        settings = settings.with_changes(CUT_FOR_A_CPU.get(name, {}))
    whole = dict(enlarge=True, growing=0, first_batch=0, augment="none" if with_peer else None)
    settings = settings.with_changes(
        {key: value for key, value in whole.items() if hasattr(settings, key) and value is not None}
    )
    on_gpu = fast.device.type == "cuda"
    repeats = 10 if on_gpu else 1  # so that the host can run ahead of the GPU, as in a real run
    baseline = partial(_ours, name, settings, Hardware(fast.device), repeats)
    if with_peer:
        baseline = partial(_theirs, name, settings, fast.device, repeats, checkout, peer)
    return Contest(
        name,
        "train",
        preset,
        partial(_ours, name, settings, fast, repeats),
        baseline,
        repository if with_peer else PLAIN,
        fast.precision,
        {number: share / repeats for number, share in kinds_of_step(name, settings).items()},
        warm_ups=WARM_UP if on_gpu else 1,
    )


def papers_recipe_at(name: str, preset: str, sizes: str | None = None) -> Any:
    """The paper's network and recipe, with some of another preset's sizes."""
    presets = METHODS[name].presets
    if preset == "paper":
        return presets["paper"]
    changes = {key: getattr(presets[preset], key) for key in (sizes or ADJUSTABLE[name]).split()}
    if name == "pix2pix":
        changes.setdefault("max_width", 8 * changes["width"])
    return presets["paper"].with_changes(changes)


def kinds_of_step(name: str, settings: Any) -> dict[int, float]:
    """One step of each kind, such as those with a lazy regulariser, and its share of a run."""
    kind = METHODS[name]
    with torch.device("meta"):
        method = kind(settings, kind.example_data(settings))
    intervals = [recipe.lazy_interval for recipe in method.optimisers().values()]
    steps, start = defaultdict(list), settings.steps // 2
    for number in range(start, start + PERIOD):
        steps[method.path(number), *(number % k == 0 for k in intervals if k)].append(number)
    return {numbers[0]: len(numbers) / PERIOD for numbers in steps.values()}


def open_feed(name: str, settings: Any, device: torch.device) -> Feed:
    kind = METHODS[name]
    data, domains = next(iter(kind.bundled_domains.items()))
    return kind.feed([data], parse_domains(domains), settings, device)


def new_trainer(name: str, settings: Any, feed: Feed, hardware: Hardware, seed: int = 0) -> Trainer:
    with seeded(seed, "weights"):
        return Trainer(METHODS[name](settings, feed.description), feed, hardware, seed)


def _ours(name: str, settings: Any, hardware: Hardware, repeats: int) -> Job:
    trainer = new_trainer(name, settings, open_feed(name, settings, hardware.device), hardware)
    trainer.feed.batch(0, 0, 1)  # decodes the pictures

    def job(number: int) -> None:
        for _ in range(repeats):
            trainer.updates.number = number
            trainer.advance()

    return job


def _theirs(
    name: str, settings: Any, device: torch.device, repeats: int, checkout: Checkout, peer: Peer
) -> Job:
    """They get our decoded pictures, which spares them their loader."""
    feed, step = open_feed(name, settings, device), peer(checkout, settings, device)
    feed.batch(0, 0, 1)

    def job(number: int) -> None:
        for _ in range(repeats):
            step(tuple(x.contiguous() for x in feed.batch(0, number, settings.batch)), number)

    return job
