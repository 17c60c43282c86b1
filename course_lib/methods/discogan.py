"""DiscoGAN (Kim et al. 2017): two cycles through a bottleneck, with feature matching."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType

import torch
from torch import Tensor
from torch.nn.functional import l1_loss, mse_loss

from course_lib.data.feeds import Description, UnpairedFeed
from course_lib.errors import CourseError
from course_lib.methods.contract import Optimiser, Step
from course_lib.methods.settings import PictureSettings, setting
from course_lib.methods.translator import Translator
from course_lib.nets.bottleneck import BottleneckGenerator, FeatureCritic
from course_lib.nets.tiling import PictureNetwork
from course_lib.ops.adversarial import log_critic_loss, non_saturating_loss, r1_penalty

SMALLEST_WINDOW = 64  # what the critic's last layer spans


@dataclass(frozen=True)
class DiscoGANSettings(PictureSettings):
    """The defaults are the authors'."""

    width: int = setting(64, "channels of each network's first layer", least=1, architecture=True)
    max_width: int = setting(512, "most channels in a layer", least=1, architecture=True)
    smooth: bool = setting(False, "upsample with no checkerboard", architecture=True)
    norm: bool = setting(True, "batch norm in the generators", architecture=True)
    blocks: int = setting(0, "residual blocks in their bottlenecks", architecture=True)
    critic_norm: bool = setting(True, "batch norm in the critics")
    r1: float = setting(0.0, "weight of the R1 penalty, every eighth step; it needs no critic_norm")
    matching: float = setting(0.9, "feature matching's share of the critic's say", below=1.001)
    cycle: float = setting(0.5, "the round trips' share of the loss", below=1)
    squared: bool = setting(True, "their error is squared, and not L1")
    early_cycle: float = setting(0.01, "their share at first", below=1)
    early_steps: int = setting(10_000, "how long that lasts")
    warm_up: float = setting(0.0, "first part of the run, spent on G(x) = x alone", below=1)
    take_turns: bool = setting(True, "one step in three trains the critics, two the generators")
    critic_rate: float = setting(1.0, "the critics' learning rate, relative to `lr`")
    weight_decay: float = setting(1e-5, "of all four networks")


PAPER = DiscoGANSettings(steps=100_000, batch=64, decay=0, size=64, zoom=1, enlarge=True)
SMALL = PAPER.with_changes(
    dict(lr=1e-3, beta2=0.99, orthogonal=True, decay=1, ema=2000, critic_rate=2, take_turns=False)
    | dict(smooth=True, norm=False, blocks=2, critic_norm=False, r1=1)
    | dict(squared=False, cycle=0.6, early_steps=0, warm_up=0.4)
)


def feature_matching(real: Sequence[Tensor], fake: Sequence[Tensor]) -> Tensor:
    """The squared gap between two batches' mean features, summed over a critic's layers."""
    layers = zip(real, fake, strict=True)
    return torch.stack([mse_loss(f.float().mean(0), r.float().mean(0)) for r, f in layers]).sum()


class DiscoGAN(Translator[DiscoGANSettings]):
    """Unpaired translation through a bottleneck, which lets shapes change."""

    name = "discogan"
    presets = MappingProxyType(
        {
            "cpu": SMALL.with_changes(dict(steps=5000, batch=6, width=32, max_width=96)),
            "gpu": SMALL.with_changes(dict(steps=20_000, batch=32, width=48, max_width=256)),
            "paper": PAPER,
        }
    )
    feed = UnpairedFeed
    inference_networks = ("generator_xy", "generator_yx")
    bundled_domains = MappingProxyType(
        {"emoji": "flat,3d", "faces": "left=facing-left,right=not-facing-left", "mri": "t1,t2"}
    )

    def __init__(self, settings: DiscoGANSettings, data: Description) -> None:
        super().__init__(settings, data)
        s = settings
        if s.window(data.size) < SMALLEST_WINDOW:
            raise CourseError(f"DiscoGAN needs a size and a crop of {SMALLEST_WINDOW} px or more.")
        shape = data.channels, s.width, s.max_width
        self.generator_xy, self.generator_yx = (
            BottleneckGenerator(*shape, s.smooth, s.norm, s.blocks) for _ in "GF"
        )
        self.discriminator_x, self.discriminator_y = (
            FeatureCritic(*shape, s.critic_norm) for _ in "XY"
        )

    def optimisers(self) -> dict[str, Optimiser]:
        s, critics = self.settings, [self.discriminator_x, self.discriminator_y]
        return {
            "generator": Optimiser([self.generator_xy, self.generator_yx], 1, s.weight_decay),
            "critic": Optimiser(critics, s.critic_rate, s.weight_decay, 8 if s.r1 else 0),
        }

    def training_step(self, batch: tuple[Tensor, Tensor], step: Step) -> None:
        x, y = batch
        G, F = self.generator_xy, self.generator_yx
        warming_up, critics_turn, generators_turn, share = self.path(step.number)
        if warming_up:  # one network learns to draw both domains, and the other follows it
            both = torch.cat([x, y])
            step.update("generator", {"copy": l1_loss(G.padded(both), both)})
            F.load_state_dict(G.state_dict())
            return
        fake_x, fake_y = F.padded(y), G.padded(x)
        sides = {"x": (self.discriminator_x, x, fake_x), "y": (self.discriminator_y, y, fake_y)}
        if critics_turn:
            # Batch norm mixes the pictures of a call, so real and fake are judged apart.
            terms = {
                f"critic_{side}": log_critic_loss(D(real)[0], D(fake.detach())[0]) / 2
                for side, (D, real, fake) in sides.items()
            }
            step.update("critic", terms)
            step.lazily(
                "critic",
                lambda: {
                    f"r1_{side}": self.r1(step, D, real) for side, (D, real, _) in sides.items()
                },
            )
        if generators_turn:
            error = self.error(F.unrecorded(fake_y), x) + self.error(G.unrecorded(fake_x), y)
            terms = {"cycle": share * error}
            for side, trial in sides.items():
                for name, term in self.realism_terms(*trial).items():
                    terms[f"{name}_{side}"] = (1 - share) * term
            step.update("generator", terms)

    def error(self, returned: Tensor, x: Tensor) -> Tensor:
        """The authors square it, on pixels from 0 to 1."""
        return mse_loss(returned, x) / 4 if self.settings.squared else l1_loss(returned, x)

    def r1(self, step: Step, D: FeatureCritic, real: Tensor) -> Tensor:
        real = real.detach().requires_grad_()
        return self.settings.r1 * r1_penalty(step.gradient(D(real)[0].mean((1, 2, 3)), of=real))

    def realism_terms(self, D: FeatureCritic, real: Tensor, fake: Tensor) -> dict[str, Tensor]:
        """Fool the critic, and above all give it the mean features that real pictures give."""
        with torch.no_grad():
            _, of_real = D(real)
        score, of_fake = D(fake)
        share = self.settings.matching
        return {
            "adversarial": (1 - share) * non_saturating_loss(score),
            "matching": share * feature_matching(of_real, of_fake),
        }

    def fewest_examples(self) -> int:
        return 4  # batch norm and feature matching average over them

    def path(self, step: int) -> tuple[bool, bool, bool, float]:
        """Whether it is warming up, the critics learn, the generators do; the cycle's share."""
        s, first = self.settings, step % 3 == 0
        share = s.early_cycle if step < s.early_steps else s.cycle
        warming_up = step < s.warm_up * s.steps
        return warming_up, first or not s.take_turns, not first or not s.take_turns, share

    def routes(self) -> dict[tuple[int, int], PictureNetwork]:
        return {(0, 1): self.generator_xy, (1, 0): self.generator_yx}
