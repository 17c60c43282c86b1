"""Which device to use, and the fastest arithmetic that it really has."""

import platform
from dataclasses import dataclass, field
from typing import Self

import torch

from course_lib.errors import CourseError, choose
from course_lib.ops.convolution import gains_from_routes
from course_lib.training.team import Team

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def find_device(name: str | torch.device | None = None) -> torch.device:
    """The named device; by default CUDA if there is one, and otherwise the CPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    here = ["cpu", *["cuda"] * bool(gpus), *(f"cuda:{index}" for index in range(gpus))]
    here += ["mps"] * torch.backends.mps.is_available()
    wanted = str(name or ("cuda" if gpus else "cpu")).lower()
    if wanted not in here:
        raise CourseError(f"There is no device '{name}' here. Choose from: {', '.join(here)}.")
    return torch.empty(0, device=wanted).device  # with its index filled in


def default_preset(device: torch.device) -> str:
    return "cpu" if device.type == "cpu" else "gpu"


def drawing_precision(device: torch.device, precision: str | None = None) -> torch.autocast:
    """For making picture files. By default only a CPU halves it, since a GPU is quick enough."""
    usual = _best(device) if device.type == "cpu" else torch.float32
    return Hardware(device, _named(precision) if precision else usual).autocast()


@dataclass(frozen=True)
class Hardware:
    """How a step is computed. The defaults are the plain path, which checks the fast one."""

    device: torch.device
    dtype: torch.dtype = torch.float32
    channels_last: bool = False
    fused: bool = False
    replay: bool = False  # steps as CUDA graphs
    routes: bool = False  # wide convolutions as matrix products
    team: Team = field(default_factory=Team)

    @classmethod
    def fastest(
        cls, device: str | torch.device | None = None, precision: str | None = None
    ) -> Self:
        team = Team.join(on_cuda=find_device(device).type == "cuda")
        found = find_device(device)  # after joining, "cuda" means this process's own
        dtype = _named(precision) if precision else _best(found)
        # On CUDA, mirror padding and instance norm copy a channels-last tensor, and undo its gain.
        on_cpu, on_cuda = found.type == "cpu", found.type == "cuda"
        replay = on_cuda and team.size == 1
        routes = gains_from_routes(found, dtype)
        return cls(found, dtype, on_cpu, fused=True, replay=replay, routes=routes, team=team)

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def autocast(self) -> torch.autocast:
        # A cached cast would go stale when an optimiser moves the weights between two phases.
        enabled = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype, enabled, cache_enabled=False)

    def __str__(self) -> str:
        return f"{self.team.size} x " * (self.team.size > 1) + self._one_device()

    def _one_device(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)}, {self.precision}"
        if self.device.type == "mps":
            return f"Apple MPS (untested), {self.precision}"
        return f"{platform.machine()} CPU, {torch.get_num_threads()} threads, {self.precision}"


def _named(precision: str) -> torch.dtype:
    return PRECISIONS[choose("precision", precision, PRECISIONS)]


def _best(device: torch.device) -> torch.dtype:
    """Emulated bfloat16, as on a T4 or an older CPU, is slower than what it replaces."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32
