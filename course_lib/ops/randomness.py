"""Random draws that depend on a key alone, and not on what ran before."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def seed_from(*key: object) -> int:
    """A 63-bit seed. Neighbouring keys, such as (1, 2) and (2, 1), give unrelated seeds."""
    return int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8]) >> 1


@contextmanager
def seeded(*key: object, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's draws on the CPU and on `device`, then hand the caller's state back."""
    seed, kind = seed_from(*key), device.type if device else "cpu"
    with torch.random.fork_rng([] if kind == "cpu" else [device], device_type=kind):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed every GPU
        if device and kind == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif kind == "mps":
            torch.mps.manual_seed(seed)
        yield
