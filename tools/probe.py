"""Trains the probe that reads a face's factors: `python -m tools.probe`."""

import argparse
import json
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch import Tensor
from tqdm import trange

from course_lib.data.faces import FACTORS, attributes, draw, random_factors
from course_lib.files import write_atomically
from course_lib.metrics.probe import MIRROR, SIZE, WEIGHTS, Accuracy, Probe, blur
from course_lib.ops.randomness import seed_from
from course_lib.training.hardware import Hardware

BATCH = 64
HELD_OUT = 2000


def training_faces(count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Pictures in float16, and their factors. One in five has no strands or freckles."""
    factors = random_factors(count, seed_from(seed, "probe training"))
    # A little beyond the range, which is clamped: a regression is at its worst where data ends.
    factors = (1.04 * factors).clamp(-1, 1)
    pictures = torch.empty(count, 3, SIZE, SIZE, dtype=torch.float16)
    for index, row in enumerate(factors):
        pictures[index] = draw(row[None], SIZE, seed if index % 5 else None)[0]
    return pictures, factors


def roughen(x: Tensor, grain: Tensor) -> Tensor:
    """A generator's usual faults, mildly: softness, noise, blotches and a colour cast."""
    softness, noisiness, blotchiness = torch.rand(3, len(x), 1, 1, 1) ** 2
    x = blur(x, 0.2 + 1.3 * softness)
    x.addcmul_(grain[torch.randint(len(grain), (len(x),))], 0.1 * noisiness)
    blotches = 0.1 * blotchiness * torch.randn(len(x), 3, 8, 8)
    stretch = F.interpolate(torch.eye(8)[None], SIZE, mode="linear")[0]
    x += stretch.T @ (blotches + 0.015 * torch.randn(len(x), 3, 1, 1)) @ stretch
    return x.mul_(1 + 0.03 * torch.randn(len(x), 1, 1, 1))


def train(faces: int, steps: int, seed: int, hardware: Hardware) -> Probe:
    torch.manual_seed(seed)
    pictures, factors = training_faces(faces, seed)
    grain = torch.randn(512, 3, SIZE, SIZE)  # fresh noise would cost a third of each step
    probe = Probe()
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.1)
    for step in trange(steps, disable=None):
        index = torch.randint(faces, (BATCH,))
        x, truth = roughen(pictures[index].float(), grain), factors[index]
        x[::2], truth[::2] = x[::2].flip(3), MIRROR * truth[::2]
        if step == round(0.7 * steps):
            probe.eval()  # a batch's own statistics are noisier than the error that is left
        with hardware.autocast():
            loss = F.smooth_l1_loss(probe(x), truth, beta=0.03)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return probe.eval()


def held_out_accuracy(probe: Probe, seed: int) -> Accuracy:
    factors = random_factors(HELD_OUT, seed_from(seed, "probe test"))
    read = probe.read(draw(factors, SIZE, seed))
    errors = (read - factors).abs().mean(0).tolist()
    truth = attributes(factors)
    return Accuracy(
        {name: round(error, 4) for name, error in zip(FACTORS, errors, strict=True)},
        {
            name: int((has == truth[name]).sum()) / HELD_OUT
            for name, has in attributes(read).items()
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, default=24_000)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()

    hardware, start = Hardware.fastest("cpu"), time.process_time()
    probe = train(args.faces, args.steps, args.seed, hardware)
    seconds = time.process_time() - start
    weights = {name: x.contiguous() for name, x in probe.half().state_dict().items()}
    accuracy = held_out_accuracy(probe.float(), args.seed)  # of the rounded weights
    options = f"--faces {args.faces} --steps {args.steps} --seed {args.seed}"
    record = {
        "command": f"python -m tools.probe {options}",
        "seed": str(args.seed),
        "hardware": str(hardware),
        "cpu_seconds": f"{seconds:.0f}",
        "accuracy": json.dumps(accuracy._asdict()),
    }
    write_atomically(args.out, save(weights, record))
    print(*(f"{key}: {value}" for key, value in record.items()), sep="\n")


if __name__ == "__main__":
    main()
