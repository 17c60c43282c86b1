"""What the methods that draw pictures from codes share: inference, previews and scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.data.feeds import SingleFeed
from course_lib.errors import CourseError
from course_lib.methods.contract import Method
from course_lib.methods.projection import project
from course_lib.methods.settings import PictureSettings, setting
from course_lib.metrics.latent import path_length
from course_lib.metrics.patches import patch_distance
from course_lib.metrics.perceptual import deep_features
from course_lib.metrics.report import MODEL, REAL, UNTRAINED, Scores, sample_scores
from course_lib.nets.codes import Codes
from course_lib.nets.style_generator import Stage, StyleGenerator
from course_lib.ops.convolution import fast_convolutions
from course_lib.ops.randomness import seeded

PREVIEWED, MOST_EVALUATED, AVERAGED = 8, 1000, 4096
BATCH_PIXELS = 2**16  # drawn at once


@dataclass(frozen=True)
class SamplerSettings(PictureSettings):
    truncation: float = setting(1.0, "the default ψ of `sample`; 1 for none")
    truncated_layers: int = setting(18, "how many styles it acts on, from the coarsest")


S = TypeVar("S", bound=SamplerSettings)


class Sampler(Method[S]):
    """A method whose generator turns `Codes` into pictures."""

    feed = SingleFeed
    inference_networks = ("generator",)
    example_domains = ("all",)
    generator: StyleGenerator

    def current_stage(self) -> Stage:
        return Stage(self.data.size)

    def sample(self, count: int, seed: int = 0, truncation: float | None = None) -> Tensor:
        """Pictures `(count, 3, size, size)` in [-1, 1]. A larger count only adds to them."""
        return torch.cat(list(self.stream(count, seed, truncation)))

    def stream(
        self, count: int, seed: int = 0, truncation: float | None = None
    ) -> Iterator[Tensor]:
        """The pictures of `sample`, a few at a time."""
        _check_count(count)
        centre = cache(self.mean_style)
        # Always whole batches: the last bits of a convolution depend on the batch size.
        for first in range(0, count, self._batch):
            codes = self._mapped(self.draws(self._batch, seed, first))
            yield self.render(self.truncated(codes, truncation, centre))[: count - first]

    def codes(self, count: int, seed: int = 0, truncation: float | None = None) -> Codes:
        """The codes behind `sample`, to be edited and given to `render`."""
        return self.truncated(self._mapped(self.draws(count, seed)), truncation, self.mean_style)

    def draws(self, count: int, seed: int = 0, first: int = 0) -> Codes:
        """The random numbers behind `codes`, with z in the place of w; alike on every device."""
        _check_count(count)
        drawn = []
        for index in range(first, first + count):
            with seeded(seed, index):
                drawn.append(self.generator.draw(1, torch.device("cpu")))
        return Codes.join(drawn).to(self.device)

    @torch.no_grad()
    def render(self, codes: Codes) -> Tensor:
        """The pictures of some codes, in [-1, 1]."""
        starts = range(0, len(codes), self._batch)
        with fast_convolutions(self.device):
            pictures = [self.synthesise(codes[n : n + self._batch]) for n in starts]
        return torch.cat(pictures).clamp(-1, 1)

    def synthesise(self, codes: Codes) -> Tensor:
        """`render` in one batch, unclipped and with gradients."""
        picture = self.generator(codes, self.current_stage())
        return F.interpolate(picture, size=self.data.size).contiguous()  # if it is still growing

    @torch.no_grad()
    def mean_style(self) -> Tensor:
        with seeded("mean style"):
            z = torch.randn(AVERAGED, self.generator.plan.latent)
        return self.generator.mapping(z.to(self.device)).mean(0)

    def parts(self) -> dict[str, dict[str, list[int]]]:
        """The inputs by kind and resolution, such as "style 8", as keywords for `Codes.mix`."""
        g, parts = self.generator, dict[str, dict[str, list[int]]]()
        for kind, names in (
            ("content", g.content_names),
            ("style", [f"style {side}" for side in g.style_sides]),
            ("noise", [f"noise {side}" for side in g.noise_sides]),
        ):
            for number, name in enumerate(names):
                parts.setdefault(name, {kind: []})[kind].append(number)
        return parts

    def project(
        self, picture: Tensor, steps: int = 300, per_layer: bool = False, seed: int = 0
    ) -> Codes:
        """Codes whose pictures resemble a picture `(3, H, W)` or a batch, cropped to a square.

        One w serves all layers unless `per_layer`, which fits better and edits worse.
        """
        typical = self.codes(self._batch, seed, truncation=1)
        start = replace(typical[0], style=self.mean_style().expand_as(typical[0].style))
        spread = (typical.style - start.style).square().mean().sqrt()
        return project(self.synthesise, picture, start, spread, steps, per_layer, seed)

    def preview(self, feed: SingleFeed) -> dict[str, Tensor]:
        first, second = self.sample(2 * PREVIEWED, truncation=1).chunk(2)
        return {"held-out pictures": feed.watched[0][:PREVIEWED], "samples": first, "more": second}

    def score(self, feed: SingleFeed) -> dict[str, float]:
        (real,) = feed.watched
        samples = self.sample(max(len(real), 32), truncation=1)
        return {"patch_distance": patch_distance(samples, real)}

    def evaluate(self, feed: SingleFeed) -> dict[str, Scores]:
        (real,) = feed.squares(feed.data.test, MOST_EVALUATED)
        # Equally many of each, since all three measures depend on the count.
        (other,) = feed.squares(feed.data.train, len(real))
        with seeded("untrained"):
            untrained = type(self)(self.settings, self.data).for_inference().to(self.device)
        rivals = {
            MODEL: self.sample(len(real), truncation=1),
            UNTRAINED: untrained.sample(len(real), truncation=1),
            REAL: other,
        }
        described = {name: deep_features(x, self.device) for name, x in rivals.items()}
        lengths = {
            f"path_length_{space}": {
                name: path_length(model.generator, model.render, model.draws, space)
                for name, model in ((MODEL, self), (UNTRAINED, untrained))
            }
            for space in "zw"
        }
        return {
            "samples": sample_scores(described, deep_features(real, self.device)),
            "paths": lengths,
        }

    @property
    def _batch(self) -> int:
        return max(1, BATCH_PIXELS // self.data.size**2)

    @torch.no_grad()
    def _mapped(self, drawn: Codes) -> Codes:
        return self.generator.map(drawn)

    def truncated(self, codes: Codes, psi: float | None, centre: Callable[[], Tensor]) -> Codes:
        psi = self.settings.truncation if psi is None else psi
        if not -2 <= psi <= 2:
            raise CourseError(f"Truncation must lie between -2 and 2, not {psi}. 1 means none.")
        if psi == 1:
            return replace(codes, style=codes.style.clone())  # each layer's own, to be edited
        mean = centre()
        pulled = replace(codes, style=mean + psi * (codes.style - mean))
        layers = range(min(self.settings.truncated_layers, codes.style.shape[1]))
        return codes.mix(pulled, style=layers)


def _check_count(count: int) -> None:
    if count < 1:
        raise CourseError(f"The count must be at least 1, not {count}.")
