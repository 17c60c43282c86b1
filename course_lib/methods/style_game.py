"""The training step of the four style-based generators: the non-saturating game with R1."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.data.feeds import Description
from course_lib.errors import CourseError
from course_lib.methods.contract import Optimiser, Step, Terms
from course_lib.methods.sampler import Sampler, SamplerSettings
from course_lib.methods.settings import setting
from course_lib.nets.codes import Codes
from course_lib.nets.style_critic import CRITICS, GROUP, StyleCritic
from course_lib.nets.style_generator import Plan, Stage, StyleGenerator
from course_lib.ops.adversarial import log_critic_loss, non_saturating_loss, r1_penalty
from course_lib.ops.augment import AUGMENTATIONS, augment, parse_augmentations

FEW_PICTURES = 2000  # a critic soon learns a smaller set by heart


@dataclass(frozen=True)
class StyleSettings(SamplerSettings):
    """The defaults are StyleGAN's."""

    capacity: int = setting(16_384, "a layer's channels times its side", least=1, architecture=True)
    max_width: int = setting(512, "most channels in a layer", least=1, architecture=True)
    latent: int = setting(512, "length of z and of w", least=2, architecture=True)
    mapping_depth: int = setting(8, "layers from z to w", architecture=True)
    mapping_rate: float = setting(
        0.01, "their learning rate, relative to `lr`", least=1e-6, architecture=True
    )
    critic: str = setting("plain", ", ".join(CRITICS), choices=CRITICS, architecture=True)
    mixing: float = setting(0.9, "chance that a picture's styles switch to a second w")
    r1: float = setting(10.0, "weight of the R1 penalty")
    r1_fall: float = setting(1.0, "how many times smaller it has become by the end", least=1)
    r1_interval: int = setting(1, "steps between R1 updates; 1 joins the critic's loss", least=1)
    augment: str = setting(
        "none",
        f"of what the critic sees: any of {','.join(AUGMENTATIONS)}; "
        f"auto is shift,cutout below {FEW_PICTURES} pictures",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size.bit_count() != 1:
            raise CourseError(f"size must be a power of two, such as 64 or 128, not {self.size}.")
        if self.crop not in (0, self.size):
            raise CourseError("This method draws whole pictures. Set size, and not crop.")


# Changes to any of the four papers' recipes, for minutes of training instead of weeks.
QUICK = dict(lr=0.01, decay=0.5, r1_interval=8, augment="auto", truncation=1)
QUICK |= dict(mapping_depth=4, mapping_rate=0.05)
CPU = QUICK | dict(steps=6000, batch=16, size=64, capacity=1024, max_width=96, latent=64)
CPU |= dict(ema=2000)
GPU = QUICK | dict(steps=8000, batch=32, size=128, capacity=4096, max_width=256, latent=128)
GPU |= dict(ema=5000)

S = TypeVar("S", bound=StyleSettings)


class StyleGame(Sampler[S]):
    """A paper supplies its generator, and any terms that it adds to the generator's loss."""

    bundled_domains = MappingProxyType({"emoji": "smileys", "faces": "all"})

    def __init__(self, settings: S, data: Description) -> None:
        super().__init__(settings, data)
        s = settings
        plan = Plan(data.size, s.capacity, s.max_width, s.latent, s.mapping_depth, s.mapping_rate)
        self.generator = self.make_generator(plan)
        self.discriminator = StyleCritic(plan, s.critic)
        automatic = "shift,cutout" if data.examples < FEW_PICTURES else "none"
        self.augmentations = parse_augmentations(s.augment.lower().replace("auto", automatic))

    @abstractmethod
    def make_generator(self, plan: Plan) -> StyleGenerator: ...

    def stage(self, step: int) -> Stage:
        return Stage(self.data.size)

    def fewest_examples(self) -> int:
        return GROUP

    def path(self, step: int) -> tuple[int, bool]:
        stage = self.stage(step)
        return stage.side, stage.fading

    def optimisers(self) -> dict[str, Optimiser]:
        s = self.settings
        lazy = s.r1_interval if s.r1 and s.r1_interval > 1 else 0
        return {
            "generator": Optimiser([self.generator]),
            "critic": Optimiser([self.discriminator], lazy_interval=lazy),
        }

    def training_step(self, batch: tuple[Tensor], step: Step) -> None:
        self.play(batch[0], step, self.stage(step.number))

    def play(self, real: Tensor, step: Step, stage: Stage) -> None:
        s, real = self.settings, as_grown(real, stage)
        codes = self.training_codes(len(real), stage)
        fake = self.generator(codes, stage)

        def judge(x: Tensor) -> Tensor:
            return self.discriminator(augment(x, self.augmentations), stage)

        def r1(scores: Tensor) -> Terms:
            weight = s.r1 / s.r1_fall**step.progress
            return {"r1": weight * r1_penalty(step.gradient(scores, of=real))}

        eager = s.r1 > 0 and s.r1_interval == 1
        scores = judge(real.requires_grad_(eager))
        terms = {"critic": log_critic_loss(scores, judge(fake.detach()))}
        step.update("critic", {**terms, **(r1(scores) if eager else {})})
        step.lazily("critic", lambda: r1(judge(real.requires_grad_())))
        terms = {"adversarial": non_saturating_loss(judge(fake))}
        step.update("generator", {**terms, **self.generator_terms(codes, fake, stage)})

    def generator_terms(self, codes: Codes, fake: Tensor, stage: Stage) -> Terms:
        return {}

    def training_codes(self, count: int, stage: Stage) -> Codes:
        """Fresh codes, which may switch to a second w at a random layer: style mixing."""
        g, device = self.generator, self.device
        codes = g.map(g.draw(count, device, stage.side), stage.side)
        active = sum(side <= stage.side for side in g.style_sides)
        if not self.settings.mixing or active < 2:
            return codes
        second = g.mapping(torch.randn(count, 1, g.plan.latent, device=device))
        switch = torch.randint(1, active, (count, 1, 1), device=device)
        mixed = torch.rand(count, 1, 1, device=device) < self.settings.mixing
        later = torch.arange(len(g.style_sides), device=device)[:, None] >= switch
        return replace(codes, style=torch.where(mixed & later, second, codes.style))

    def summary(self) -> dict[str, str]:
        augmentations = ", ".join(self.augmentations) or "no"
        return {"Critic": f"non-saturating loss and R1, with {augmentations} augmentation"}


def as_grown(real: Tensor, stage: Stage) -> Tensor:
    """Real pictures with no more detail than a generator at this stage can draw."""
    real = F.avg_pool2d(real, real.shape[2] // stage.side)
    if stage.fading:
        real = stage.blend(F.interpolate(F.avg_pool2d(real, 2), scale_factor=2), real)
    return real
