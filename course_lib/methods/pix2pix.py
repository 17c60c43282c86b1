"""Pix2Pix (Isola et al. 2017): a conditional critic and an L1 loss, trained on aligned pairs."""

from dataclasses import dataclass
from types import MappingProxyType

import torch
from torch import Tensor

from course_lib.data.feeds import Description, PairedFeed
from course_lib.errors import CourseError
from course_lib.methods.contract import Optimiser, Step
from course_lib.methods.game import Game, PatchSettings, Trial
from course_lib.methods.settings import setting
from course_lib.methods.translator import Translator
from course_lib.metrics.paired import roughness
from course_lib.nets.tiling import PictureNetwork
from course_lib.nets.unet import UNet
from course_lib.ops.augment import warp
from course_lib.ops.hints import dabbed


@dataclass(frozen=True)
class Pix2PixSettings(PatchSettings):
    """The defaults are the paper's."""

    width: int = setting(64, "channels of the U-Net's first level", least=1, architecture=True)
    max_width: int = setting(512, "channels of its deepest levels", least=1, architecture=True)
    depth: int = setting(8, "times that it halves the picture", least=2, below=9, architecture=True)
    skips: bool = setting(True, "join each encoder level to the decoder", architecture=True)
    smooth: bool = setting(False, "upsample with no checkerboard", architecture=True)
    norm: bool = setting(True, "instance norm in the U-Net", architecture=True)
    dropout: float = setting(0.5, "the generator's only noise", below=1, architecture=True)
    conditional: bool = setting(True, "the critic sees the input beside the output")
    adversarial: float = setting(1.0, "weight of the adversarial term; 0 trains no critic")
    l1: float = setting(100.0, "weight of the paired term")
    edges: float = setting(0.0, "weight of the same term on differences of neighbouring pixels")
    warm_up: float = setting(0.0, "first part of the run, spent without the critic", below=1)
    warp: float = setting(0.0, "how far to turn and stretch a pair drawn on white", below=0.5)
    hints: int = setting(0, "most dabs of its true colours painted on an input", below=257)


SMALL = Pix2PixSettings(lr=1e-3, beta2=0.99, ema=2000, smooth=True, dropout=0.2).with_changes(
    dict(objective="hinge", critic_norm="spectral", critic_rate=2, l1=30, augment="shift,cutout")
)


class Pix2Pix(Translator[Pix2PixSettings]):
    """Paired translation from the first domain to the second."""

    name = "pix2pix"
    presets = MappingProxyType(
        {
            "cpu": SMALL.with_changes(
                dict(steps=10_000, batch=4, orthogonal=True, size=64)
                | dict(width=32, max_width=96, depth=5, critic_width=32)
            ),
            "gpu": SMALL.with_changes(
                dict(steps=12_000, batch=8, width=48, max_width=256, depth=7, critic_width=48)
            ),
            "paper": Pix2PixSettings(steps=80_000, enlarge=True),  # 200 epochs of 400 facades
        }
    )
    feed = PairedFeed
    inference_networks = ("generator",)
    bundled_domains = MappingProxyType({"emoji": "sketch,3d"})

    def __init__(self, settings: Pix2PixSettings, data: Description) -> None:
        super().__init__(settings, data)
        s, channels = settings, data.channels
        if not s.adversarial and not s.l1:
            raise CourseError("With adversarial=0 and l1=0 there is nothing to learn from.")
        self.generator = UNet(
            channels, s.width, s.max_width, s.depth, s.dropout, s.skips, s.smooth, s.norm
        )
        self.discriminator = s.patch_critic(data, pictures=1 + s.conditional, affine=True)
        self.game = Game(s)

    def optimisers(self) -> dict[str, Optimiser]:
        return {
            "generator": Optimiser([self.generator]),
            "critic": self.game.optimiser(self.discriminator),
        }

    def training_step(self, batch: tuple[Tensor, Tensor], step: Step) -> None:
        x, y = self.varied(*batch)
        fake = self.generator.padded(x)
        terms = {"l1": self.settings.l1 * (fake - y).abs().mean()}
        if self.settings.edges:  # this forgives a wrong colour, and not a blotch
            terms["edges"] = self.settings.edges * roughness(fake - y)
        judged, generators_turn = self.path(step.number)
        if judged:
            trial = Trial(self.discriminator, real=self.shown(x, y), fake=self.shown(x, fake))
            self.game.update_critics(step, {"critic": trial})
            fooling = self.game.generator_loss(self.discriminator, trial.fake)
            terms["adversarial"] = self.settings.adversarial * fooling
        if generators_turn:
            step.update("generator", terms)

    def varied(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs, in new shapes and with new hints, if the settings ask for those."""
        s = self.settings
        if s.warp:
            x, y = warp(torch.cat([x, y], dim=1), s.warp).chunk(2, dim=1)
        if s.hints:  # one input in ten gets none, so that a bare sketch still works
            x = dabbed(x, y, s.hints, share=(torch.rand(len(x), 1, device=x.device) - 0.1) / 0.9)
        return x, y

    def shown(self, x: Tensor, y: Tensor) -> Tensor:
        """What the critic sees: the output, with its input stacked on it if conditional."""
        return torch.cat([x, y], dim=1) if self.settings.conditional else y

    def path(self, step: int) -> tuple[bool, bool]:
        """Whether the critic takes part, and whether the generator learns."""
        s = self.settings
        return s.adversarial > 0 and step >= s.warm_up * s.steps, self.game.generators_turn(step)

    def routes(self) -> dict[tuple[int, int], PictureNetwork]:
        return {(0, 1): self.generator}

    def summary(self) -> dict[str, str]:
        return super().summary() | (self.game.summary() if self.settings.adversarial else {})
