"""Progressive growing: train at a low resolution, then fade in the next, up to the full size."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, TypeVar

import torch
from torch import Tensor

from course_lib.data.feeds import Description
from course_lib.errors import CourseError
from course_lib.methods.contract import Step
from course_lib.methods.settings import setting
from course_lib.methods.style_game import StyleGame, StyleSettings
from course_lib.nets.style_generator import Stage

RATE_BOOSTS = {128: 1.5, 256: 2, 512: 3, 1024: 3}


@dataclass(frozen=True)
class GrowingSettings(StyleSettings):
    growing: float = setting(
        0.336, "part of all the pictures that is seen before the growth ends; 0 for none", below=1
    )
    first_batch: int = setting(0, "at the lowest resolution; it halves at each growth, to `batch`")
    boost: bool = setting(True, "raise the rate 1.5 times at 128 px, 2 at 256 and 3 beyond")

    def architecture(self) -> dict[str, Any]:
        return super().architecture() | {"growing": 0}  # trained weights do not grow again


class Phase(NamedTuple):
    start: int  # its first step
    stop: int
    side: int
    fading: bool
    batch: int

    def share_done(self, step: int | Tensor) -> float | Tensor:
        return (step + 1 - self.start) / (self.stop - self.start)


def phases(settings: GrowingSettings, first: int, size: int) -> list[Phase]:
    """A steady phase and a fade for each doubling, all of equally many pictures; then the rest."""
    s = settings
    doublings = (size // first).bit_length() - 1 if s.growing else 0
    sides = [size >> doublings << (n + 1) // 2 for n in range(2 * doublings + 1)]
    batches = [max(s.batch, s.first_batch * first // side) for side in sides]
    shares = [s.growing / (2 * doublings) for _ in sides[1:]] + [1 - s.growing * bool(doublings)]
    ends = list(accumulate((n / b for n, b in zip(shares, batches, strict=True)), initial=0.0))
    steps = [int(s.steps * end / ends[-1]) for end in ends[:-1]] + [s.steps]
    return [
        Phase(steps[n], steps[n + 1], side, n % 2 == 1, batches[n]) for n, side in enumerate(sides)
    ]


S = TypeVar("S", bound=GrowingSettings)


class GrowingGame(StyleGame[S]):
    """The stage is a function of the step, so a run resumes in the middle of a fade."""

    first_side: ClassVar[int] = 8
    reached: Tensor

    def __init__(self, settings: S, data: Description) -> None:
        if settings.growing and settings.critic == "residual":
            raise CourseError("The residual critic cannot grow. Add --set growing=0.")
        super().__init__(settings, data)
        self.phases = phases(settings, self.first_side, data.size)
        # For inference, which knows no step number.
        self.register_buffer("reached", torch.tensor([float(data.size), 1.0]))

    def phase(self, step: int) -> Phase:
        return next((phase for phase in self.phases if step < phase.stop), self.phases[-1])

    def stage(self, step: int) -> Stage:
        phase = self.phase(step)
        return Stage(phase.side, phase.share_done(step) if phase.fading else 1.0)

    def current_stage(self) -> Stage:
        side, fade = self.reached.tolist()
        return Stage(int(side), fade)

    def batch_size(self, step: int) -> int:
        return self.phase(step).batch

    def learning_rate(self, step: int) -> float:
        boost = RATE_BOOSTS.get(min(self.phase(step).side, 1024), 1) if self.settings.boost else 1
        return boost * super().learning_rate(step)

    def training_step(self, batch: tuple[Tensor], step: Step) -> None:
        stage = self.stage(step.number)
        if step.number and stage.side != self.stage(step.number - 1).side:
            step.reset("generator")
            step.reset("critic")
        if stage.fading:  # the same number, but computed on the device
            number = (step.progress * self.settings.steps).round()
            stage = Stage(stage.side, self.phase(step.number).share_done(number))
        self.reached[0].fill_(stage.side)
        self.reached[1].fill_(stage.fade)
        self.play(batch[0], step, stage)

    def summary(self) -> dict[str, str]:
        first, last = self.phases[0], self.phases[-1]
        growth = f"from {first.side} px; {last.side} px is fully faded in at step {last.start:,}"
        return super().summary() | ({"Growth": growth} if first != last else {})
