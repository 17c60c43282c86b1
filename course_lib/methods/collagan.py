"""CollaGAN (Lee et al. 2019): the missing picture of a scene, from all the others."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import mean
from types import MappingProxyType

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, l1_loss

from course_lib.data.feeds import AlignedFeed, Description
from course_lib.data.pictures import as_batch
from course_lib.errors import CourseError, choose
from course_lib.methods.contract import Method, Optimiser, Step
from course_lib.methods.game import Game, Trial
from course_lib.methods.settings import setting
from course_lib.methods.stargan import ClassifierSettings
from course_lib.methods.translator import MOST_EVALUATED, PREVIEWED
from course_lib.metrics.paired import l1, psnr, ssim
from course_lib.metrics.regression import pixel_regression
from course_lib.metrics.report import MODEL, Scores, errors_against
from course_lib.nets.collagan import CollaborativeGenerator
from course_lib.nets.layers import start_grey
from course_lib.nets.stargan import ClassifyingCritic
from course_lib.nets.tiling import run_any_size

FITTED_PIXELS = 2**21  # that the linear baseline learns from


@dataclass(frozen=True)
class CollaGANSettings(ClassifierSettings):
    """The defaults are the authors', for faces."""

    width: int = setting(8, "channels for each domain at full size", least=1, architecture=True)
    stride: int = setting(
        4, "ratio of sizes, and of widths, between scales", least=2, architecture=True
    )
    branch_units: int = setting(3, "encoder layers at each scale", least=1, architecture=True)
    units: int = setting(8, "decoder layers at each scale", least=1, architecture=True)
    norm: bool = setting(True, "instance norm in the generator", architecture=True)
    branches: bool = setting(True, "encode each input on its own", architecture=True)
    dropout: float = setting(0.5, "in the critic", below=1)
    dropped: int = setting(3, "most inputs that are withheld besides the target")
    single: bool = setting(False, "a baseline: give the generator one input only")
    multiple: bool = setting(True, "the way back may use the other inputs too")
    adversarial: float = setting(1.0, "weight of the adversarial term")
    cycle: float = setting(1.0, "weight of the cycle's L1 error")
    ssim: float = setting(10.0, "weight of the cycle's structural term")
    paired: float = setting(10.0, "weight of the L1 error against the withheld picture")
    warm_up: int = setting(0, "first steps, in which only the classifier learns")


PAPER = CollaGANSettings(objective="least-squares", size=128, zoom=1, enlarge=True).with_changes(
    dict(steps=200_000, batch=1, lr=1e-5, decay=1, warm_up=6000)
)
SMALL = PAPER.with_changes(
    dict(lr=1e-3, beta2=0.99, decay=0.5, ema=500, warm_up=0, enlarge=False, dropout=0)
    | dict(stride=2, branch_units=1, units=3, norm=False, branches=False, critic_halvings=4)
    | dict(adversarial=0.1, classify=0.1, critic_rate=0.2, ssim=1, paired=30)
)


class CollaGAN(Method[CollaGANSettings]):
    """Imputation: any domain of a scene, from any of the scene's other domains."""

    name = "collagan"
    presets = MappingProxyType(
        {
            "cpu": SMALL.with_changes(
                dict(steps=5000, batch=4, crop=48, width=6, critic_width=16, critic_max_width=64)
            ),
            "gpu": SMALL.with_changes(
                dict(steps=10_000, batch=8, size=256, crop=64, width=12, critic_width=32)
            ),
            "paper": PAPER,
        }
    )
    feed = AlignedFeed
    inference_networks = ("generator",)
    example_domains = tuple("ABCDEFGH")
    bundled_domains = MappingProxyType({"mri": "t1,t2,flair,t1-gd", "emoji": "outline,flat,3d"})

    def __init__(self, settings: CollaGANSettings, data: Description) -> None:
        super().__init__(settings, data)
        s, self.count = settings, len(data.domains)
        if self.count < 2:
            raise CourseError("This method needs two domains or more. Pick them with --domains.")
        layout = s.width, s.stride, s.branch_units, s.units, s.norm, s.branches
        self.generator = CollaborativeGenerator(data.channels, self.count, *layout)
        self.discriminator = ClassifyingCritic(
            data.channels, self.count, *s.critic_shape(data), 0.2, bias=False, dropout=s.dropout
        )
        start_grey(self.generator, self.discriminator)
        self.game = Game(s)

    def optimisers(self) -> dict[str, Optimiser]:
        return {
            "generator": Optimiser([self.generator]),
            "critic": self.game.optimiser(self.discriminator),
        }

    def G(self, scene: Tensor, given: Tensor, target: Tensor) -> Tensor:
        """The `target` domain of scenes `(M, N, 3, H, W)`, from the `given` ones. Both `(M, N)`."""
        return self.generator.padded((scene * _spread(given)).flatten(1, 2), target)

    def training_step(self, batch: tuple[Tensor, ...], step: Step) -> None:
        s, game, D = self.settings, self.game, self.discriminator
        scene = torch.stack(batch, dim=1)
        order, given = self.draw_tasks(len(scene))
        target, real = order[0], _picked(scene, order[0])
        warming_up, generators_turn = self.path(step.number)
        if warming_up:
            step.update("critic", {"class_real": cross_entropy(D(real)[1], target)})
            return
        fake = self.G(scene, given, target)

        both = game.seen(torch.cat([real, fake.detach()]))
        realness, classes = D(both)
        terms = {
            "critic": game.objective.critic(*realness.chunk(2)),
            "class_real": cross_entropy(classes[: len(real)], target),
        }
        game.descend(step, terms, {"critic": Trial(D.realness, *both.chunk(2))})

        if generators_turn:
            back, truth, asked = self.way_back(scene, fake, order, given)
            realness, classes = D(game.seen(torch.cat([fake, back])))
            wanted = torch.cat([target, asked])
            trips = 1 + len(back) // len(fake)  # the terms are summed over them
            terms = {
                "adversarial": s.adversarial * trips * game.objective.generator(realness),
                "class_fake": s.classify * trips * cross_entropy(classes, wanted),
                "cycle": s.cycle * (self.count - 1) * l1_loss(back, truth),
                "ssim": s.ssim * (self.count - 1) * structure_loss(back, truth),
                "paired": s.paired * l1_loss(fake, real),
            }
            step.update("generator", terms)

    def draw_tasks(self, count: int) -> tuple[Tensor, Tensor]:
        """Each scene's domains in a random order, one-hot `(N, M, N)`, and which are given.

        The first is the target, and the inputs are the next one or more.
        """
        s, n, device = self.settings, self.count, self.device
        rank = torch.rand(count, n, device=device).argsort(1)
        fewest, most = (1, 1) if s.single else (max(1, n - 1 - s.dropped), n - 1)
        inputs = torch.randint(fewest, most + 1, (count, 1), device=device)
        order = rank == torch.arange(n, device=device)[:, None, None]
        return order.float(), ((rank > 0) & (rank <= inputs)).float()

    def way_back(
        self, scene: Tensor, fake: Tensor, order: Tensor, given: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Put the fake in the target's place, and ask for each other domain j without giving it.

        Returns the answers, the true pictures and the j's. The single cycle asks for one input,
        from the fake alone.
        """
        target, multiple = order[0], self.settings.multiple and not self.settings.single
        scene = torch.lerp(scene, fake[:, None], _spread(target))
        asked = order[1:] if multiple else order[1:2]
        inputs = target + multiple * given * (1 - asked)
        scenes, asked = scene.repeat(len(asked), 1, 1, 1, 1), asked.flatten(0, 1)
        return self.G(scenes, inputs.flatten(0, 1), asked), _picked(scenes, asked).detach(), asked

    def path(self, step: int) -> tuple[bool, bool]:
        return step < self.settings.warm_up, self.game.generators_turn(step)

    def task(self, given: Collection[str], to: str | None) -> tuple[list[str], str]:
        """The proper names of the inputs, and of the target: by default the last one missing."""
        domains = self.data.domains
        names = [choose("domain", name, domains) for name in given]
        missing = [name for name in domains if name not in names]
        if not names or not missing or len(set(names)) < len(names):
            raise CourseError(f"Give some, but not all, of {', '.join(domains)}, once each.")
        target = choose("domain", to, domains) if to else missing[-1]
        if target in names:
            raise CourseError(f"{target} is an input already. Ask for one of {', '.join(missing)}.")
        return names, target

    @torch.no_grad()
    def translate(self, inputs: Mapping[str, Tensor], to: str | None = None) -> Tensor:
        """The domain `to` of a scene, from aligned pictures `(3, H, W)` or batches by domain."""
        if not isinstance(inputs, Mapping):
            raise CourseError(f"Name each input's domain, as in {{'{self.data.domains[0]}': x}}.")
        names, target = self.task(inputs, to)
        first, *others = inputs.values()
        if any(x.shape != first.shape for x in others):
            raise CourseError("The inputs have different sizes, so they cannot be aligned.")
        given = {
            n: as_batch(x).to(self.device) for n, x in zip(names, inputs.values(), strict=True)
        }
        blank = torch.zeros_like(given[names[0]])
        scene = torch.cat([given.get(name, blank) for name in self.data.domains], dim=1)
        label = scene.new_tensor([name == target for name in self.data.domains])
        y = run_any_size(self.generator, scene, label.expand(len(scene), -1))
        return y.clamp(-1, 1).reshape(first.shape).to(first)

    def imputed(self, scenes: list[Tensor], target: str) -> Tensor:
        """From all the other domains."""
        pictures = dict(zip(self.data.domains, scenes, strict=True))
        return self.translate({n: x for n, x in pictures.items() if n != target}, target)

    def preview(self, feed: AlignedFeed) -> dict[str, Tensor]:
        rows: dict[str, Tensor] = {}
        scenes = [x[:PREVIEWED] for x in feed.watched]
        for name, truth in zip(self.data.domains, scenes, strict=True):
            rows |= {f"true {name}": truth, f"{name} from the others": self.imputed(scenes, name)}
        return rows

    def score(self, feed: AlignedFeed) -> dict[str, float]:
        scenes = [x[:32] for x in feed.watched]
        pairs = [
            (self.imputed(scenes, n), x) for n, x in zip(self.data.domains, scenes, strict=True)
        ]
        return {
            name: mean(error(*pair).mean().item() for pair in pairs)
            for name, error in (("paired_l1", l1), ("psnr", psnr))
        }

    def evaluate(self, feed: AlignedFeed) -> dict[str, Scores]:
        names, report = self.data.domains, {}
        test = feed.squares(feed.data.test, MOST_EVALUATED)
        train = feed.squares(feed.train, max(1, FITTED_PIXELS // self.data.size**2))
        for t, (name, truth) in enumerate(zip(names, test, strict=True)):
            others = [j for j in range(self.count) if j != t]
            alone = (self.translate({names[j]: test[j]}, name) for j in others)
            linear = pixel_regression(torch.cat([train[j] for j in others], dim=1), train[t])
            rivals = {
                MODEL: self.imputed(test, name),
                "its best single input": max(alone, key=lambda y: psnr(y, truth).mean().item()),
                "linear regression": linear(torch.cat([test[j] for j in others], dim=1)),
            }
            report[f"{name} from the others"] = errors_against(truth, rivals)
        return report

    def summary(self) -> dict[str, str]:
        return self.game.summary()


def structure_loss(x: Tensor, truth: Tensor) -> Tensor:
    """-log((1 + SSIM) / 2): zero for equal pictures, and strict about fine structure."""
    with torch.autocast(x.device.type, enabled=False):  # variances need the precision
        return -torch.log((1 + ssim(x, truth)) / 2).mean()


def _spread(weights: Tensor) -> Tensor:
    return weights[:, :, None, None, None]


def _picked(scene: Tensor, one_hot: Tensor) -> Tensor:
    return (scene * _spread(one_hot)).sum(1)
