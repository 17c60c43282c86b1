"""StarGAN (Choi et al. 2018): one generator for all domains, steered by a label."""

from dataclasses import dataclass
from types import MappingProxyType

import torch
from torch import Tensor
from torch.nn.functional import l1_loss

from course_lib.data.feeds import Description
from course_lib.data.labelled import LabelledFeed
from course_lib.data.pictures import as_batch
from course_lib.errors import CourseError
from course_lib.methods.contract import Optimiser, Step
from course_lib.methods.domains import DomainTranslator
from course_lib.methods.game import Game, GameSettings, Trial
from course_lib.methods.labels import Labels, shuffled
from course_lib.methods.settings import setting
from course_lib.methods.translator import refuse_reference
from course_lib.nets.stargan import ClassifyingCritic, LabelGenerator
from course_lib.nets.tiling import run_any_size


@dataclass(frozen=True)
class ClassifierSettings(GameSettings):
    """The game, with a critic that also names the domain."""

    critic_width: int = setting(64, "channels of its first layer", least=1, architecture=True)
    critic_max_width: int = setting(2048, "most channels in a layer", least=1, architecture=True)
    critic_halvings: int = setting(6, "its layers, if the crop allows", least=1, architecture=True)
    classify: float = setting(1.0, "weight of the class terms")

    def critic_shape(self, data: Description) -> tuple[int, int, int, int]:
        size = self.window(data.size)
        return size, self.critic_width, self.critic_max_width, self.critic_halvings


@dataclass(frozen=True)
class StarGANSettings(ClassifierSettings):
    """The defaults are the paper's."""

    width: int = setting(64, "channels of the generator's first layer", least=1, architecture=True)
    max_width: int = setting(256, "channels of its blocks", least=1, architecture=True)
    blocks: int = setting(6, "residual blocks in the generator", architecture=True)
    norm: bool = setting(True, "instance norm in the generator", architecture=True)
    smooth: bool = setting(False, "upsample with no checkerboard", architecture=True)
    shortcut: bool = setting(False, "blend the output with the input", architecture=True)
    cycle: float = setting(10.0, "weight of the round trip's L1 error")
    class_slope: float = setting(0.0, "how much the critic's penalty restrains its classifier too")
    joint: int = setting(
        1, "sets with different labels: one --data each, or one that is cut up", least=1
    )
    mask: bool = setting(True, "tell the generator which set's labels count", architecture=True)


PAPER = StarGANSettings(objective="wgan-gp", critic_steps=5, size=128, zoom=1).with_changes(
    dict(steps=200_000, batch=16, lr=1e-4, enlarge=True)
)
SMALL = PAPER.with_changes(
    dict(lr=1e-3, beta2=0.99, ema=2000, critic_steps=1, enlarge=False)
    | dict(
        norm=False,
        smooth=True,
        shortcut=True,
        objective="log",
        r1=0.2,
        r1_interval=4,
        class_slope=0.3,
        cycle=3,
        classify=0.3,
    )
)


class StarGAN(DomainTranslator[StarGANSettings]):
    """Unpaired translation among many domains or attributes, with one generator."""

    name = "stargan"
    presets = MappingProxyType(
        {
            "cpu": SMALL.with_changes(
                dict(steps=4000, batch=8, size=64, width=16, blocks=4)
                | dict(critic_width=32, critic_max_width=128, critic_halvings=4)
            ),
            "gpu": SMALL.with_changes(
                dict(steps=8000, width=32, critic_width=32, critic_max_width=256, critic_halvings=5)
            ),
            "paper": PAPER,
        }
    )
    feed = LabelledFeed
    # The critic's classifier reads the attributes that a request leaves as they are.
    inference_networks = ("generator", "discriminator")
    bundled_domains = MappingProxyType(
        {"emoji": "flat,3d,outline,noto,twemoji", "faces": "smiling,long-hair,fair-hair,wide-face"}
    )

    def __init__(self, settings: StarGANSettings, data: Description) -> None:
        super().__init__(settings, data)
        s = settings
        if s.batch < 2:
            raise CourseError("StarGAN needs a batch of 2 or more: its pictures swap labels.")
        self.labels = Labels(data, s.mask)
        told = len(self.labels) + self.labels.mask_length
        self.generator = LabelGenerator(
            data.channels, told, s.width, s.max_width, s.blocks, s.norm, s.smooth, s.shortcut
        )
        self.discriminator = ClassifyingCritic(
            data.channels, len(self.labels), *s.critic_shape(data)
        )
        self.game = Game(s)

    @classmethod
    def example_data(cls, settings: StarGANSettings) -> Description:
        return Description(tuple("ABCDE"), size=settings.size, rivals=((),) * 5, sets=(0,) * 5)

    def optimisers(self) -> dict[str, Optimiser]:
        return {
            "generator": Optimiser([self.generator]),
            "critic": self.game.optimiser(self.discriminator),
        }

    def training_step(self, batch: tuple[Tensor, Tensor], step: Step) -> None:
        x, own = batch
        s, game, labels = self.settings, self.game, self.labels
        G, D = self.generator.padded, self.discriminator
        which_set, generators_turn = self.path(step.number)
        target = shuffled(own)
        with torch.set_grad_enabled(generators_turn):
            fake = G(x, labels.vector(target, which_set))

        both = game.seen(torch.cat([x, fake.detach()]))
        realness, classes = D(both)
        terms = {
            "critic": game.objective.critic(*realness.chunk(2)),
            "class_real": s.classify * labels.loss(classes[: len(x)], own, which_set),
        }
        game.descend(step, terms, {"critic": Trial(self.restrained, *both.chunk(2))})

        if generators_turn:
            realness, classes = D(game.seen(fake))
            terms = {
                "adversarial": game.objective.generator(realness),
                "class_fake": s.classify * labels.loss(classes, target, which_set),
                "cycle": s.cycle * l1_loss(G(fake, labels.vector(own, which_set)), x),
            }
            step.update("generator", terms)

    def restrained(self, x: Tensor) -> Tensor:
        """What the gradient penalty acts on. A steep classifier is fooled by a faint pattern."""
        realness, classes = self.discriminator(x)
        if not self.settings.class_slope:
            return realness
        # With random signs, one gradient's square averages to the sum of all the labels' squares.
        mixed = (torch.randn_like(classes).sign() * classes).sum(1, keepdim=True)
        return realness.mean((1, 2, 3))[:, None] + self.settings.class_slope * mixed

    def fewest_examples(self) -> int:
        return 2  # they swap labels

    def path(self, step: int) -> tuple[int, bool]:
        """Which set the batch comes from, and whether the generator learns from it."""
        turn, which_set = divmod(step, self.settings.joint)
        return which_set, self.game.generators_turn(turn)

    def check_request(self, to: str | None, source: str | None, referenced: bool) -> None:
        refuse_reference(self, referenced)
        for text in (to, source):
            self._named(text)

    @torch.no_grad()
    def translate(
        self,
        x: Tensor,
        to: str | None = None,
        source: str | None = None,
        seed: int | None = None,
        reference: Tensor | None = None,
    ) -> Tensor:
        """Move a picture `(3, H, W)` or a batch into the domains `to`, as in "smiling,not-old".

        Its other attributes stay as `source` names them, or else as the critic reads them.
        """
        self.check_request(to, source, reference is not None)
        y, wanted = as_batch(x).to(self.device), self._named(to) or self.labels.domains[-1:]
        known = self.labels.moved(self.read_labels(y), self._named(source))
        label = self.labels.moved(known, wanted)
        for number in sorted({self.data.sets[domain] for domain in wanted}):
            y = run_any_size(self.generator, y, self.labels.vector(label, number))
        return y.clamp(-1, 1).reshape(x.shape).to(x)

    @torch.no_grad()
    def read_labels(self, x: Tensor) -> Tensor:
        """The critic's yes or no for each label, `(M, K)`."""
        logits = [self.discriminator(self.framed(part))[1] for part in x.split(64)]
        return (torch.cat(logits) > 0).float()

    def summary(self) -> dict[str, str]:
        labels, lines = self.labels, []
        for number, block in enumerate(labels.blocks):
            names = ", ".join(self.data.domains[domain] for domain in labels.domains[block])
            lines.append(f"{'one' if labels.exclusive(number) else 'any'} of {names}")
        return {"Labels": "; ".join(lines)} | self.game.summary()

    def _named(self, text: str | None) -> list[int]:
        whole = text is not None and text.casefold() in map(str.casefold, self.data.domains)
        names = [] if text is None else [text] if whole else text.split(",")
        domains = [self.position(name.strip()) for name in names]
        self.labels.require_compatible(domains)
        return domains
