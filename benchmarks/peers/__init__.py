"""The authors' code, imported unmodified from checkouts that the user already has."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch
from torch import Tensor, nn

PeerStep = Callable[[tuple[Tensor, ...], int], None]  # takes a batch and the step's number
# They import these to load, draw and score pictures. No timed line uses them.
UNUSED = ("cv2", "ffmpeg", "torchvision", "torchvision.datasets", "torchvision.utils")


@dataclass(frozen=True)
class Checkout:
    """The repository `owner/name`, which is looked for as `owner+name` in `folder`."""

    repository: str
    folder: Path | None

    @property
    def path(self) -> Path | None:
        path = self.folder and self.folder / self.repository.replace("/", "+")
        return path if path and path.is_dir() else None

    def module(self, name: str) -> ModuleType:
        """Their module names clash, so a process imports from one checkout only."""
        stand_ins: dict[str, Any] = {each: MagicMock() for each in UNUSED}
        sys.modules.update(stand_ins | {"munch": MagicMock(Munch=SimpleNamespace)})
        sys.path.insert(0, str(self.path))
        sys.dont_write_bytecode = True
        return importlib.import_module(name)


@torch.no_grad()
def follow(average: nn.Module, network: nn.Module) -> None:
    """The moving average as the authors' loops take it, one tensor at a time."""
    for slow, fast in zip(average.parameters(), network.parameters(), strict=True):
        slow.lerp_(fast, 0.001)
