"""A method in training: everything that one step changes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from course_lib.data.feeds import Feed
from course_lib.memory import keep_freed_memory
from course_lib.methods.contract import Method
from course_lib.nets.layers import laid_out
from course_lib.ops.randomness import seeded
from course_lib.training.hardware import Hardware
from course_lib.training.replay import Replayer
from course_lib.training.updates import Updates, under

EMA_RAMP = 0.05  # the half-life never exceeds this part of the steps taken, so the start fades


class Trainer:
    """Takes steps. `model` is the moving average of the inference networks."""

    def __init__(self, method: Method, feed: Feed, hardware: Hardware, seed: int = 0) -> None:
        self.method, self.feed, self.hardware, self.seed = method, feed, hardware, seed
        method.to(hardware.device).train()
        if hardware.channels_last:
            keep_freed_memory()
            laid_out(method)
        self.model = method.for_inference()
        self.updates = Updates(method, hardware)
        self.replayer = Replayer(self.updates.take_step)
        self.sources = [method.get_parameter(name) for name, _ in self.model.named_parameters()]
        self.averages = list(self.model.parameters())
        if not method.settings.ema:  # the model is then the method's own weights, and no copy
            for average, source in zip(self.averages, self.sources, strict=True):
                average.data = source.data
        self.buffers = [(b, method.get_buffer(name)) for name, b in self.model.named_buffers()]

    @property
    def step(self) -> int:
        """The number of steps taken."""
        return self.updates.number

    def advance(self) -> None:
        team = self.hardware.team
        share = team.share_of(self.method.batch_size(self.step), self.method.fewest_examples())
        count, axis = share * team.size, self.feed.example_axis
        whole = self.feed.batch(self.seed, self.step, count)
        batch = tuple(self._laid_out(x.narrow(axis, share * team.rank, share)) for x in whole)
        path = self.method.path(self.step) if self.hardware.replay else None
        self.updates.follow_schedules()
        draws = (self.seed, self.step) if team.leads else (self.seed, self.step, team.rank)
        with seeded(*draws, device=self.hardware.device):
            if path is None:
                logged = self.updates.take_step(batch)
            else:
                logged = self.replayer((path, count, self.updates.lazy_turns()), batch)
        self.updates.logged += logged
        self.updates.number += 1
        self._average(half_life=min(self.method.settings.ema / count, EMA_RAMP * self.step))

    def is_finite(self) -> bool:
        return bool(torch.nn.utils.get_total_norm(self.method.parameters()).isfinite())

    def state(self) -> dict[str, Tensor]:
        parts = {
            "method": self.method.state_dict(),
            "model": {name: x.clone() for name, x in self.model.state_dict().items()},
            "updates": self.updates.state(),
        }
        return {f"{name}.{key}": part[key] for name, part in parts.items() for key in part}

    def restore(self, state: Mapping[str, Tensor], step: int) -> None:
        self.method.load_state_dict(under("method", state))
        self.model.load_state_dict(under("model", state))
        self.updates.restore(under("updates", state))
        self.updates.number = step

    def _laid_out(self, x: Tensor) -> Tensor:
        return x.contiguous(memory_format=self.hardware.layout) if x.ndim == 4 else x

    @torch.no_grad()
    def _average(self, half_life: float) -> None:
        if half_life:
            moved = 1 - 0.5 ** (1 / half_life)
            torch._foreach_lerp_(self.averages, self.sources, moved)  # type: ignore[arg-type]
        for copy, source in self.buffers:
            copy.copy_(source)
