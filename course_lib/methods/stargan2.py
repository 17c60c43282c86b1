"""StarGAN v2 (Choi et al. 2020): a style code, from noise or a reference, replaces the label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from course_lib.data.feeds import Description
from course_lib.data.labelled import DomainFeed, ReferenceFeed
from course_lib.data.pictures import as_batch
from course_lib.errors import CourseError
from course_lib.methods.contract import Optimiser, Step
from course_lib.methods.domains import DomainTranslator
from course_lib.methods.game import Game, GameSettings, Trial
from course_lib.methods.settings import setting
from course_lib.nets.layers import initialise_he
from course_lib.nets.stargan2 import DomainHeads, MappingNetwork, StyledTranslator
from course_lib.nets.tiling import run_any_size
from course_lib.ops.randomness import seed_from

LATENT = 16
IMITATIONS = 16  # codes drawn for each of the encoder's


@dataclass(frozen=True)
class StarGAN2Settings(GameSettings):
    """The defaults are the paper's, for animal faces."""

    width: int = setting(64, "channels of the generator's first layer", least=1, architecture=True)
    max_width: int = setting(512, "most channels in a layer", least=1, architecture=True)
    depth: int = setting(4, "times that it halves the picture", least=1, below=7, architecture=True)
    blocks: int = setting(2, "further blocks on each side of its bottleneck", architecture=True)
    fold: bool = setting(False, "run all three networks at half the size", architecture=True)
    relief: bool = setting(False, "hide the input's colours from the generator", architecture=True)
    critic_width: int = setting(
        64, "first channels of the critic and the style encoder", least=1, architecture=True
    )
    style_length: int = setting(64, "numbers in a style code", least=1, architecture=True)
    mapping_width: int = setting(512, "of the mapping network", least=1, architecture=True)
    mapping_rate: float = setting(0.01, "its learning rate, relative to `lr`")
    weight_decay: float = setting(1e-4, "of all four networks")
    adversarial: float = setting(1.0, "weight of the adversarial term")
    style: float = setting(1.0, "weight of the style's recovery from the output")
    diversity: float = setting(2.0, "weight of the reward for differing outputs; it falls to 0")
    cycle: float = setting(1.0, "weight of the round trip's L1 error")
    identity: float = setting(0.0, "weight of the L1 error of G(x, E(x)), which should be x")
    warm_up: float = setting(0.0, "first part of the run, spent on that term alone", below=1)
    imitate: bool = setting(False, "after --init: only fit drawn styles to the copied ones")


PAPER = StarGAN2Settings(steps=100_000, batch=8, lr=1e-4, beta1=0, beta2=0.99).with_changes(
    dict(decay=0, ema=5500, r1=1, r1_interval=1, enlarge=True)
)
SMALL = PAPER.with_changes(
    dict(lr=1e-3, beta1=0.5, decay=0.5, ema=1000, r1_interval=8, zoom=1, enlarge=False)
    | dict(style_length=32, mapping_width=96, mapping_rate=0.05, diversity=1, cycle=2)
    | dict(fold=True, relief=True, identity=10, warm_up=0.25)
)


class StarGAN2(DomainTranslator[StarGAN2Settings]):
    """Many outputs for one input and domain, guided by noise or by a reference picture."""

    name = "stargan2"
    presets = MappingProxyType(
        {
            "cpu": SMALL.with_changes(
                dict(steps=4000, batch=4, size=64, width=32, max_width=64, depth=1, critic_width=32)
            ),
            "gpu": SMALL.with_changes(
                dict(steps=8000, size=128, width=48, max_width=192, depth=2, critic_width=32)
            ),
            "paper": PAPER,
        }
    )
    feed = ReferenceFeed
    inference_networks = ("generator", "mapping", "encoder")
    example_domains = ("A", "B", "C")
    bundled_domains = MappingProxyType(
        {"emoji": "flat,3d,outline,noto,twemoji", "faces": "short=not-long-hair,long=long-hair"}
    )

    def __init__(self, settings: StarGAN2Settings, data: Description) -> None:
        super().__init__(settings, data)
        s, domains, window = settings, len(data.domains), settings.window(data.size)
        if s.critic_steps != 1:
            raise CourseError("StarGAN v2 has no critic_steps. Balance it with critic_rate.")
        self.generator = StyledTranslator(
            data.channels, s.width, s.max_width, s.depth, s.blocks, s.style_length, s.fold, s.relief
        )
        self.mapping = MappingNetwork(LATENT, s.mapping_width, s.style_length, domains)
        trunk = data.channels, window, s.critic_width, s.max_width, s.fold
        self.encoder = DomainHeads(*trunk, s.style_length, domains)
        self.discriminator = DomainHeads(*trunk, 1, domains)
        initialise_he(self)
        if s.warm_up:  # it would otherwise go on undoing a loud, random first picture
            for name, weight in self.generator.named_parameters():
                if "affine" in name or (name.startswith("last") and weight.ndim == 4):
                    weight.data *= 0.1
        self.game = Game(s)

    def optimisers(self) -> dict[str, Optimiser]:
        s = self.settings
        return {
            "generator": Optimiser([self.generator], 1, s.weight_decay),
            "mapping": Optimiser([self.mapping], s.mapping_rate, s.weight_decay),
            "encoder": Optimiser([self.encoder], 1, s.weight_decay),
            "critic": self.game.optimiser(self.discriminator, weight_decay=s.weight_decay),
        }

    def training_step(self, batch: tuple[Tensor, ...], step: Step) -> None:
        """Play once with styles from noise, and once with styles from references."""
        x, own, target, reference, other = batch
        if self.settings.imitate:
            step.update("mapping", {"imitation": self.imitation(x, own)})
            return
        if self.path(step.number):
            rebuilt = self.generator.padded(x, self.encoder(x, own))
            step.update(("generator", "encoder"), {"identity": l1_loss(rebuilt, x)})
            return
        twice = target.repeat(2)
        styles = self.mapping(torch.randn(len(twice), LATENT, device=x.device), twice)
        self.play(step, ("generator", "mapping", "encoder"), x, own, target, *styles.chunk(2))
        with torch.no_grad():
            styles = self.encoder(torch.cat([reference, other]), twice)
        self.play(step, ("generator",), x, own, target, *styles.chunk(2))

    def play(
        self,
        step: Step,
        learners: Sequence[str],
        x: Tensor,
        own: Tensor,
        target: Tensor,
        style: Tensor,
        other_style: Tensor,
    ) -> None:
        s, game = self.settings, self.game
        G, E, D = self.generator.padded, self.encoder, self.discriminator
        fake = G(x, style)
        with torch.no_grad():
            other_fake = G(x, other_style)

        both = game.seen(torch.cat([x, fake.detach()]))
        verdicts = D(both, torch.cat([own, target])).chunk(2)
        shown = Trial(partial(D, domain=own), *both.chunk(2))
        game.descend(step, {"critic": game.objective.critic(*verdicts)}, {"critic": shown})

        own_style = E(x, own)
        terms = {
            "adversarial": s.adversarial * game.generator_loss(partial(D, domain=target), fake),
            "style": s.style * l1_loss(E(fake, target), style),
            "diversity": -s.diversity * (1 - step.progress) * l1_loss(fake, other_fake),
            "cycle": s.cycle * l1_loss(G(fake, own_style), x),
        }
        if s.identity:
            terms["identity"] = s.identity * l1_loss(G(x, own_style), x)
        step.update(learners, terms)

    def imitation(self, x: Tensor, domain: Tensor) -> Tensor:
        """The energy distance from drawn codes to those of real pictures, but for a constant."""
        with torch.no_grad():
            copied = self.encoder(x, domain)
        z = torch.randn(IMITATIONS * len(x), LATENT, device=x.device)
        drawn = self.mapping(z, domain.repeat(IMITATIONS)).unflatten(0, (IMITATIONS, -1))
        apart, spread = drawn - copied, drawn - drawn.roll(1, dims=0)
        return 2 * apart.norm(dim=2).mean() - spread.norm(dim=2).mean()

    def path(self, step: int) -> bool:
        """Whether it is still warming up."""
        return step < self.settings.warm_up * self.settings.steps

    def is_random(self) -> bool:
        return True

    def check_request(self, to: str | None, source: str | None, referenced: bool) -> None:
        for name in filter(None, (to, source)):
            self.position(name)

    @torch.no_grad()
    def style(
        self, to: str | None = None, seed: int | None = None, reference: Tensor | None = None
    ) -> Tensor:
        """Style codes `(M, D)` of the domain `to`: one for each `reference`, or one from `seed`."""
        domain = torch.tensor([self.position(to or self.data.domains[-1])], device=self.device)
        if reference is not None:
            parts = as_batch(reference).to(self.device).split(64)
            return torch.cat([self.encoder(self.framed(x), domain.repeat(len(x))) for x in parts])
        noise = torch.Generator().manual_seed(seed_from("style", seed or 0))
        return self.mapping(torch.randn(1, LATENT, generator=noise).to(self.device), domain)

    @torch.no_grad()
    def render(self, x: Tensor, style: Tensor) -> Tensor:
        """Pictures in the given styles: one code for them all, or one each."""
        batch = as_batch(x).to(self.device)
        if len(style) not in (1, len(batch)):
            raise CourseError(f"{len(batch)} pictures need one style or {len(batch)}.")
        y = run_any_size(self.generator, batch, style.expand(len(batch), -1))
        return y.clamp(-1, 1).reshape(x.shape).to(x)

    def translate(
        self,
        x: Tensor,
        to: str | None = None,
        source: str | None = None,
        seed: int | None = None,
        reference: Tensor | None = None,
    ) -> Tensor:
        """Move a picture `(3, H, W)` or a batch into the domain `to`, by default the last.

        The style is that of `reference`, a picture of that domain, or else drawn from `seed`.
        """
        self.check_request(to, source, reference is not None)
        return self.render(x, self.style(to, seed, reference))

    def scored(self, x: Tensor, to: str) -> Tensor:
        """Each picture in a style of its own: one style would be a poor sample of a domain."""
        return self.render(x, torch.cat([self.style(to, seed) for seed in range(len(x))]))

    def preview(self, feed: DomainFeed) -> dict[str, Tensor]:
        rows = super().preview(feed)
        x, name = rows["held out"], self.data.domains[-1]
        reference = feed.watched[-1][-torch.arange(1, len(x) + 1) % len(feed.watched[-1])]
        guided = self.translate(x, name, reference=reference)
        return rows | {f"references from {name}": reference, "in their styles": guided}

    def summary(self) -> dict[str, str]:
        return self.game.summary()
