"""Ours and a baseline, each in a process of its own, taking turns.

Turns let a change in the machine's load fall on both. Separate processes give each its own peak
memory, and keep our allocator settings and the authors' module names apart.
"""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

Job = Callable[[int], object]  # does the piece of work that has this number
Entrant = Callable[[], Job]  # sets it up; it is sent to the other process
OURS, PLAIN = "ours", "plain float32"
FEWEST_ROUNDS = 3

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["torch._dynamo", "course_lib.commands.train"])
_job: Job


@dataclass(frozen=True)
class Contest:
    name: str
    kind: str  # "train", "python" or "command"
    size: str
    ours: Entrant
    baseline: Entrant
    against: str  # the authors' repository, or PLAIN
    dtype: str
    pieces: Mapping[int, float]  # each piece's number, and its weight in a round's time
    warm_ups: int = 1  # untimed runs of each piece
    once: bool = False  # too long to repeat


def hold(contest: Contest, seconds: float) -> dict[str, Any]:
    """Play rounds for about that long, and return the row. Ratios are the baseline over ours."""
    entrants = {OURS: contest.ours, "baseline": contest.baseline}
    with ProcessPoolExecutor(1, processes) as first, ProcessPoolExecutor(1, processes) as second:
        seats = dict(zip(entrants, (first, second), strict=True))

        def ask(side: str, function: Callable[..., Any], *args: object) -> Any:
            return seats[side].submit(function, *args).result()

        def play(side: str) -> float:
            return sum(weight * ask(side, _time, n) for n, weight in contest.pieces.items())

        warm_up = {
            side: ask(side, _enter, entrant, [*contest.pieces] * contest.warm_ups)
            for side, entrant in entrants.items()
        }
        rounds, deadline = [], time.monotonic() + seconds
        while True:
            rounds.append({side: play(side) for side in entrants})
            if contest.once or (len(rounds) >= FEWEST_ROUNDS and time.monotonic() > deadline):
                break
        peaks = {side: ask(side, _peak_megabytes) for side in entrants}
    ratios = [each["baseline"] / each[OURS] for each in rounds]
    return {
        "name": contest.name,
        "kind": contest.kind,
        "size": contest.size,
        "dtype": contest.dtype,
        "peer": contest.against != PLAIN,
        "against": contest.against,
        "ratio": statistics.median(ratios),
        "spread": [min(ratios), max(ratios)],
        "rounds": len(rounds),
        "seconds": {side: statistics.median(each[side] for each in rounds) for side in entrants},
        "warm_up_seconds": warm_up,
        "peak_megabytes": peaks,
    }


def _enter(entrant: Entrant, warm_up: list[int]) -> float:
    global _job
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115 (the authors' code prints as it goes)
    torch.backends.cudnn.benchmark = True
    _job = entrant()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again, without the set-up
    return sum(map(_time, warm_up))


def _time(piece: int) -> float:
    began = time.perf_counter()
    _job(piece)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def _peak_megabytes() -> float:
    """On the GPU if the work was there; otherwise resident, in this process or in its commands."""
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() / 1e6
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e6
