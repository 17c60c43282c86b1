"""AdaIN (Huang and Belongie 2017): match VGG's channel statistics, and learn to decode them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.data.feeds import Description, UnpairedFeed
from course_lib.data.pictures import as_batch
from course_lib.errors import CourseError, choose
from course_lib.methods.blending import Blend, as_picture
from course_lib.methods.contract import Method, Optimiser, Step
from course_lib.methods.settings import PictureSettings, setting
from course_lib.metrics.paired import psnr, roughness
from course_lib.metrics.perceptual import style_of, style_statistics
from course_lib.metrics.report import COPY, MODEL, Scores
from course_lib.nets.decoder import STRIDE, Decoder, activations
from course_lib.nets.restyler import MAPS, Restyler, Statistics, describe
from course_lib.ops.new_styles import new_styles
from course_lib.ops.transport import adain, gaussian_transport

PREVIEWED, SCORED, EVALUATED = 4, 8, 100  # pairs
TINY = 1e-12  # stands in for a loss of zero, when a content is its own style
Style = Tensor | Statistics


@dataclass(frozen=True)
class AdaINSettings(PictureSettings):
    """The defaults are the paper's."""

    width: int = setting(64, "channels of the decoder's last level", least=1, architecture=True)
    skips: int = setting(
        0, "layers below relu4_1 that are also decoded", below=4, architecture=True
    )
    upsampling: str = setting(
        "nearest", "nearest or bilinear", choices=("nearest", "bilinear"), architecture=True
    )
    slope: float = setting(0.0, "of the decoder's ReLUs below zero", below=1, architecture=True)
    content: float = setting(1.0, "weight of the content term")
    style: float = setting(10.0, "weight of the style term")
    relative: bool = setting(False, "divide each error by the size of its target")
    rebuilt: float = setting(0.0, "part of each batch that is its own style", below=1)
    pixel: float = setting(0.0, "weight of the squared pixel error on that part")
    smooth: float = setting(0.0, "weight of the differences between neighbouring pixels")
    clip: bool = setting(False, "clip the output before VGG sees it, and penalise the excess")
    varied: float = setting(0.0, "chance that a style is turned, sharpened and recoloured")
    warm_up: float = setting(0.0, "the first part of the run, over which the rate rises")
    slowing: float = setting(5e-5, "the rate is divided by 1 + slowing * step")


PAPER = AdaINSettings(steps=160_000, batch=8, lr=1e-4, beta1=0.9, decay=0).with_changes(
    dict(size=512, crop=256, zoom=1, flip=False, enlarge=True)
)
QUICK = AdaINSettings(batch=8, lr=8e-4, beta1=0.9, beta2=0.99, decay=0.7, ema=1000).with_changes(
    dict(width=48, skips=2, upsampling="bilinear", slope=0.1, warm_up=0.04, slowing=0, varied=0.5)
    | dict(content=2, style=20, relative=True, rebuilt=0.25, pixel=40, smooth=3, clip=True)
)


def feature_error(x: Tensor, target: Tensor, relative: bool) -> Tensor:
    """The mean squared error, or if `relative` each picture's as a share of its target's size."""
    errors, sizes = (z.square().flatten(1).mean(1) for z in (x.float() - target, target.float()))
    # The batch's mean size keeps a blank picture from outweighing the others.
    return (errors / sizes.lerp(sizes.mean(), 0.25) if relative else errors).mean()


def style_term(output: list[Tensor], style: list[Tensor], relative: bool = False) -> Tensor:
    """The error of the channel means plus that of the deviations, summed over the layers."""
    pairs = zip(output, style, strict=True)
    errors = [
        feature_error(style_statistics([y]), style_statistics([s]), relative) for y, s in pairs
    ]
    return 2 * torch.stack(errors).sum()  # each error is the average of those two


class AdaIN(Method[AdaINSettings]):
    """Style transfer in one pass, with any style. The first domain is content, the second style."""

    name = "adain"
    presets = MappingProxyType(
        {
            "cpu": QUICK.with_changes(dict(steps=3000, batch=4, size=192, crop=64, ema=200)),
            "gpu": QUICK.with_changes(dict(steps=10_000, crop=192)),
            "paper": PAPER,
        }
    )
    feed = UnpairedFeed
    inference_networks = ("decoder",)
    example_domains = ("content", "style")
    bundled_domains = MappingProxyType({"emoji": "content=3d,style=twemoji"})

    def __init__(self, settings: AdaINSettings, data: Description) -> None:
        super().__init__(settings, data)
        s = settings
        if s.window(data.size) < 2 * STRIDE:
            raise CourseError(f"crop must be at least {2 * STRIDE}, not {s.crop}.")
        self.decoder = Decoder(s.width, s.skips, s.upsampling, s.slope)

    def optimisers(self) -> dict[str, Optimiser]:
        return {"decoder": Optimiser([self.decoder])}

    def learning_rate(self, step: int) -> float:
        s = self.settings
        rising = min(1, (step + 1) / max(s.warm_up * s.steps, 1))
        return super().learning_rate(step) * rising / (1 + s.slowing * step)

    def training_step(self, batch: tuple[Tensor, Tensor], step: Step) -> None:
        s = self.settings
        content, style, rebuilt = self.pair_up(*batch)
        of_content, of_style = activations(content), activations(style)
        read = len(self.decoder.layers)  # the deepest ones; in the paper, relu4_1 alone
        target = list(map(adain, of_content[-read:], of_style[-read:]))
        output = self.decoder(target)
        shown = output.clamp(-1, 1) if s.clip else output
        of_output = activations(shown)
        terms = {
            "content": s.content * feature_error(of_output[-1], target[-1], s.relative),
            "style": s.style * style_term(of_output, of_style, s.relative),
        }
        if rebuilt:
            terms["pixel"] = s.pixel * (output - content)[:rebuilt].square().mean()
        if s.smooth:
            terms["smooth"] = s.smooth * roughness(output[rebuilt:])
        if s.clip:
            terms["excess"] = 10 * (output - shown).square().mean()
        step.update("decoder", terms)

    def fewest_examples(self) -> int:
        return math.ceil(1 / (self.settings.rebuilt or 1))  # so that one is its own style

    def path(self, step: int) -> bool:
        return True

    def pair_up(self, content: Tensor, style: Tensor) -> tuple[Tensor, Tensor, int]:
        """A step's contents and styles, and how many at the front are their own style.

        AdaIN leaves the features of those as they are, so the decoder must rebuild the picture.
        """
        side = content.shape[2] // STRIDE * STRIDE
        content, style = content[..., :side, :side], style[..., :side, :side]
        if self.settings.varied:
            vary, borrow = torch.rand(2, len(style), 1, 1, 1, device=style.device)
            source = torch.where(borrow < 0.2, content.roll(1, dims=0), style)
            style = torch.where(vary < self.settings.varied, new_styles(source), style)
        rebuilt = int(self.settings.rebuilt * len(content))
        # Some of them are paintings: WCT hands the decoder features with a painting's covariance.
        either = torch.rand(rebuilt, 1, 1, 1, device=style.device)
        own = torch.where(either < 0.3, style[:rebuilt], content[:rebuilt])
        return torch.cat([own, content[rebuilt:]]), torch.cat([own, style[rebuilt:]]), rebuilt

    @torch.no_grad()
    def encode_style(self, picture: Tensor, covariance: bool = True) -> Statistics:
        """All that `stylize` needs of a style `(3, H, W)`, to be used any number of times.

        AdaIN does without the `covariance`; WCT and the optimal map need it.
        """
        return describe(self.decoder, as_picture(picture).to(self.device), covariance)

    @torch.no_grad()
    def stylize(
        self,
        content: Tensor,
        style: Style | Sequence[Style],
        *,
        method: str = "adain",
        alpha: float = 1.0,
        weights: Sequence[float] | None = None,
        mask: Tensor | None = None,
        keep_colour: bool = False,
    ) -> Tensor:
        """Restyle a picture `(3, H, W)` or a batch `(M, 3, H, W)` in [-1, 1], at its own size.

        `style` is a picture, the result of `encode_style`, or a list of those to blend by
        `weights`. `method` is "adain", "wct" or "ot". Where `mask` `(H, W)` is 0 the content
        stays; with two styles and no weights, the second style goes there instead.
        """
        given = [style] if isinstance(style, Tensor | Statistics) else style
        blend = Blend(len(given), alpha, weights, mask, keep_colour)
        method, batch = choose("method", method, MAPS), as_batch(content).to(self.device)
        styles = [
            self.encode_style(s, method != "adain") if isinstance(s, Tensor) else s for s in given
        ]

        def paint(x: Tensor, shares: Sequence[float]) -> Tensor:
            return Restyler(self.decoder, method, styles, shares).any_size(x)

        return blend.apply(paint, batch).reshape(content.shape).to(content)

    def summary(self) -> dict[str, str]:
        return {"Roles": "'{}' is the content, '{}' the style".format(*self.data.domains)}

    def preview(self, feed: UnpairedFeed) -> dict[str, Tensor]:
        content, style = _pairs(feed.watched, PREVIEWED)
        return {
            "held-out content": content,
            "alpha 0": self._pairwise(content, style, alpha=0),
            "held-out style": style,
            "alpha 1": self._pairwise(content, style, alpha=1),
        }

    def score(self, feed: UnpairedFeed) -> dict[str, float]:
        content, style = _pairs(feed.watched, SCORED)
        # At the working size, since enlarging small pictures to 256 px would slow a short run.
        before, after, goal = (
            style_statistics(activations(x))
            for x in (content, self._pairwise(content, style), style)
        )
        left = (after - goal).square().mean() / (before - goal).square().mean().clamp(min=TINY)
        rebuilt = self._pairwise(content, style, alpha=0)
        return {"style_left": left.item(), "psnr": psnr(rebuilt, content).mean().item()}

    def evaluate(self, feed: UnpairedFeed) -> dict[str, Scores]:
        content, style = _pairs(feed.squares(feed.data.test, EVALUATED), EVALUATED)
        small = F.interpolate(content, scale_factor=1 / STRIDE, mode="area")
        rebuilt = {
            MODEL: self._pairwise(content, style, alpha=0),
            "an eighth the size": F.interpolate(small, content.shape[2:], mode="bilinear"),
        }
        stylized = {
            MODEL: self._pairwise(content, style),
            COPY: content,
            "match colours": gaussian_transport(content, style).clamp(-1, 1),
        }
        goal = style_of(style, self.device)
        loss = {k: (style_of(x, self.device) - goal).square().mean(1) for k, x in stylized.items()}
        before = loss[COPY].clamp(min=TINY)
        return {
            "alpha 0": {"psnr": {k: psnr(x, content).mean().item() for k, x in rebuilt.items()}},
            "alpha 1": {
                "style_loss": {k: x.mean().item() for k, x in loss.items()},
                "style_loss_removed": {
                    k: 1 - (x.sum() / before.sum()).item() for k, x in loss.items()
                },
                "removed_in_median_pair": {
                    k: 1 - (x / before).median().item() for k, x in loss.items()
                },
            },
        }

    def _pairwise(self, content: Tensor, style: Tensor, alpha: float = 1) -> Tensor:
        pairs = zip(content, style, strict=True)
        return torch.stack([self.stylize(x, s, alpha=alpha) for x, s in pairs])


def _pairs(domains: Sequence[Tensor], most: int) -> tuple[Tensor, Tensor]:
    """The first contents, each with a style. Styles repeat if there are too few."""
    content, style = domains[0][:most], domains[1]
    return content, style[torch.arange(len(content)) % len(style)]
