"""What a method gives the training loop, and what the loop gives back."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor, nn

from course_lib.data.feeds import Description, Feed
from course_lib.methods.settings import Settings
from course_lib.metrics.report import Scores

Terms = Mapping[str, Tensor]  # the named, weighted scalars whose sum is one loss
S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Optimiser:
    """One Adam over some networks, with the settings' rate and betas."""

    networks: Sequence[nn.Module]
    rate: float = 1.0  # relative to the settings' `lr`
    weight_decay: float = 0.0
    lazy_interval: int = 0  # steps between the runs of its lazy regulariser, if it has one


class Step(Protocol):
    """The loop's side of one training step. It owns precision and loss scaling."""

    number: int  # counted from 0
    progress: Tensor  # `number / steps` on the device, for a schedule that survives a replay

    def update(self, optimiser: str | Sequence[str], terms: Terms) -> None:
        """Log the terms and descend their sum. No other optimiser's networks get a gradient."""

    def lazily(self, optimiser: str, terms: Callable[[], Terms]) -> None:
        """Once in every `lazy_interval` steps, descend that many times the terms."""

    def gradient(self, output: Tensor, of: Tensor) -> Tensor:
        """The gradient of `output.sum()` in `of`, itself differentiable, for a penalty."""

    def reset(self, optimiser: str) -> None:
        """Forget Adam's moments, as a network does when it grows."""


class Method(nn.Module, ABC, Generic[S]):
    """One paper: its networks as child modules, its losses, and how to judge it.

    Resuming restores parameters and buffers and nothing else, so everything that changes during
    training must be one of those or a function of the step number. Torch's random draws are
    seeded afresh at each step.
    """

    name: ClassVar[str]
    presets: ClassVar[Mapping[str, Any]]  # "cpu", "gpu" and "paper"
    feed: ClassVar[type[Feed]]
    inference_networks: ClassVar[tuple[str, ...]]  # the children that are averaged and shipped
    example_domains: ClassVar[tuple[str, ...]] = ("A", "B")
    bundled_domains: ClassVar[Mapping[str, str]] = {}  # default --domains for each bundled set

    def __init__(self, settings: S, data: Description) -> None:
        super().__init__()
        self.settings, self.data = settings, data
        self.record: dict[str, Any] = {}  # of a trained model: its command, hardware and scores

    @classmethod
    def settings_from(cls, stored: Mapping[str, Any]) -> S:
        """Rebuild saved settings. A field added since then takes its declared default."""
        return type(cls.presets["paper"])(**stored)

    @classmethod
    def example_data(cls, settings: S) -> Description:
        """The data that is assumed when counting parameters."""
        return Description(cls.example_domains, size=getattr(settings, "size", 0))

    @abstractmethod
    def optimisers(self) -> dict[str, Optimiser]: ...

    @abstractmethod
    def training_step(self, batch: Any, step: Step) -> None:
        """Call `step.update` once for each phase."""

    @abstractmethod
    def score(self, feed: Any) -> dict[str, float]:
        """Quick held-out scores that need no download. The best model has the lowest first one."""

    @abstractmethod
    def evaluate(self, feed: Any) -> dict[str, Scores]:
        """For each task, the full scores on the test split, beside their baselines."""

    def preview(self, feed: Any) -> dict[str, Tensor]:
        """Labelled rows of pictures that show what the model has learned."""
        return {}

    def summary(self) -> dict[str, str]:
        """Labelled lines to print before the first step."""
        return {}

    def batch_size(self, step: int) -> int:
        return self.settings.batch

    def fewest_examples(self) -> int:
        """How many a process needs, when a batch is shared, for the step to keep its meaning."""
        return 1

    def path(self, step: int) -> Hashable | None:
        """A label shared by the steps that run the same operations with the same Python numbers.

        A GPU records one such step and replays it for the others. None means: run it afresh.
        """
        return None

    def learning_rate(self, step: int) -> float:
        """Constant, then falling in a straight line to zero."""
        steps, decay = self.settings.steps, self.settings.decay
        return self.settings.lr * min(1, (steps - step) / max(decay * steps, 1))

    def parameter_counts(self) -> dict[str, int]:
        counts = {name: sum(p.numel() for p in n.parameters()) for name, n in self.named_children()}
        return {name: count for name, count in counts.items() if count}

    def for_inference(self) -> Self:
        """A frozen copy without the networks that only training needs."""
        unwanted = {n: net for n, net in self.named_children() if n not in self.inference_networks}
        model = copy.deepcopy(self, memo={id(net): None for net in unwanted.values()})
        for name in unwanted:
            delattr(model, name)
        return model.requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
