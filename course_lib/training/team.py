"""The processes that torchrun starts for one run. Alone, a process is a team of one."""

import atexit
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from course_lib.errors import CourseError

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    """Each member holds the same weights, and learns from its own share of every batch."""

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, on_cuda: bool) -> Self:
        """Meet the other processes, if there are any, and take this one's own GPU."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        if on_cuda:
            index, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
            if index >= gpus:
                raise CourseError(f"Each process needs a GPU: give --nproc-per-node {gpus}.")
            torch.cuda.set_device(index)
        if not dist.is_initialized():
            dist.init_process_group("cpu:gloo,cuda:nccl" if on_cuda else "gloo")
            atexit.register(dist.destroy_process_group)
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def leads(self) -> bool:
        """The leader alone scores, prints and touches the run folder."""
        return self.rank == 0

    def share_of(self, batch: int, fewest: int) -> int:
        """Each member's examples: an equal part, rounded up, and no fewer than a step needs."""
        return max(math.ceil(batch / self.size), min(batch, fewest))

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the team, in one exchange."""
        if self.size > 1:
            joined = torch.cat([x.flatten() for x in tensors]) / self.size
            _together(dist.all_reduce, joined)
            for x, mean in zip(tensors, joined.split([x.numel() for x in tensors]), strict=True):
                x.copy_(mean.view(x.shape))

    def anyone(self, wish: bool) -> bool:
        """Whether any member has this wish. It returns when all have been asked."""
        wishes = torch.tensor([float(wish)])
        self.average([wishes])
        return bool(wishes)

    def leaders(self, value: T | None = None) -> T:
        """The value that the leader gives."""
        box: list[Any] = [value]
        if self.size > 1:
            _together(dist.broadcast_object_list, box, src=0)
        return box[0]


def _together(exchange: Callable[..., object], *args: object, **options: object) -> None:
    try:
        exchange(*args, **options)
    except RuntimeError as error:
        raise CourseError(
            f"Another process of this run has ended or cannot be reached ({error})"
        ) from error
