"""What each demo starts from: its models, its example inputs, and a still made of those."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from course_lib import ops
from course_lib.data import emoji
from course_lib.data.facade_labels import PALETTE, draw_facade
from course_lib.data.pictures import fit, from_bytes, open_picture, to_picture, to_tensor
from course_lib.data.samples import sample_path
from course_lib.ops import hints
from course_lib.ops.matrix_power import matrix_power
from course_lib.ops.randomness import seeded
from course_lib.show.colours import CONTENT, GREY, INK, STYLE
from course_lib.show.grids import grid
from course_lib.show.plots import plane, points
from course_lib.training.checkpoints import load_model, shipped_checkpoints

Examples = dict[str, Any]  # as JSON would hold them, but for tensors and Pillow pictures
PAINTS = {
    "yellow": "#ffc83d",
    "red": "#f53b4a",
    "pink": "#ff6dc6",
    "purple": "#8d55c5",
    "blue": "#2fa3ff",
    "green": "#4fd078",
    "brown": "#a56953",
    "grey": "#c4bccf",
}


@dataclass(frozen=True)
class Exhibit:
    """`models` maps each checkpoint to its options for `export`. The first loads on the tap."""

    invitation: str
    caption: str
    alt: str
    examples: Callable[[], Examples]
    still: Callable[[Examples], Any]
    models: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def _load(checkpoint: str) -> Any:
    return load_model(shipped_checkpoints()[checkpoint], torch.device("cpu"))


def _translated(checkpoint: str, count: int, rows: list[str]) -> Callable[[Examples], Any]:
    """A still of the first `count` examples above their translations."""

    def still(examples: Examples) -> Any:
        x = torch.stack([to_tensor(p) for p in list(examples["pictures"].values())[:count]])
        return grid([x, _load(checkpoint).translate(x)], rows=rows, width=144)

    return still


def _sketches() -> Examples:
    names = [concept.name for concept in emoji.concepts()]
    held_out = "confused face", "smiling face with horns", "goose", "taco"
    rows = [names.index(name) for name in held_out]
    sketches, truths = (
        from_bytes(torch.tensor(emoji.pixels(style)[rows]).permute(0, 3, 1, 2))
        for style in (emoji.SKETCH, "3d")
    )
    with seeded(0):
        hinted = hints.dabbed(sketches, truths, count=30)
    pictures = dict(zip(held_out, map(to_picture, hinted), strict=True))
    head = Image.new("RGB", (8 * emoji.SIZE,) * 2, "white")  # with the rim of the real faces
    ImageDraw.Draw(head).circle((4 * emoji.SIZE,) * 2, 8 * 29, outline="black", width=12)
    head = head.reduce(8)
    for place in (32, 8), (16, 16), (48, 16), (14, 42), (50, 42), (32, 56):
        ImageDraw.Draw(head).circle(place, 2, fill=PAINTS["yellow"])
    return {
        "pictures": pictures | {"empty face": head},
        "palette": PAINTS,
        "dabRadius": hints.RADIUS * emoji.SIZE,
    }


def _label_maps() -> Examples:
    maps = [to_picture(draw_facade(seed, 128)) for seed in (4, 7, 8, 6, 0)]
    return {"pictures": {f"building {n}": x for n, x in enumerate(maps, 1)}, "palette": PALETTE}


def _photos() -> Examples:
    names = "chateau", "hills", "canyon", "castle", "horses"
    return {"pictures": {name: fit(open_picture(sample_path(name)), 256) for name in names}}


def _painted_photo(examples: Examples) -> Any:
    x = to_tensor(examples["pictures"]["chateau"])
    painting = _load("cyclegan-monet").translate(x)
    return grid([x, painting], columns=["Photograph", "CycleGAN"])


def _codes() -> Examples:
    """For each generator, the random numbers of two faces, and the resolutions mixed at first."""
    examples = {}
    for checkpoint, title, chosen, mixed in (
        ("diagonal-gan-faces", "Diagonal GAN", [12, 9], [4, 8, 16, 32, 64]),
        ("stylegan-faces", "StyleGAN, with noise", [6, 10], [16, 32, 64]),
    ):
        drawn = _load(checkpoint).draws(max(chosen) + 1)[chosen]
        faces = [
            {"z": drawn.style[n, 0], "content": drawn.content[0][n] if drawn.content else []}
            for n in range(2)
        ]
        noise = [layer[0].flatten() for layer in drawn.noise]
        examples[checkpoint] = dict(
            title=title, chosen=chosen, faces=faces, noise=noise, mixed=mixed, truncation=0.8
        )
    return examples


def _mixed_face(examples: Examples) -> Any:
    start, model = examples["diagonal-gan-faces"], _load("diagonal-gan-faces")
    codes = model.codes(max(start["chosen"]) + 1, truncation=start["truncation"])
    a, b = (codes[index] for index in start["chosen"])
    faces = torch.cat([model.render(each) for each in (a, replace(a, style=b.style), b)])
    return grid(faces, columns=["Face A", "A's content, B's style", "Face B"], width=192)


def _portraits() -> Examples:
    """Twelve test faces to be sources and twelve to be references, half of each hair length."""
    model = _load("stargan2-faces")
    feed = model.feed(["faces"], model.record["domains"], model.settings, model.device)
    sources: dict[str, Image.Image] = {}
    references = {}
    for domain, faces in zip(model.data.domains, feed.squares(feed.data.test, 16), strict=True):
        named = [(f"{domain} hair {n}", to_picture(x)) for n, x in enumerate(faces, 1)]
        sources |= dict(named[10:])
        references[domain] = dict(named[1:7])
    return {"sources": sources, "references": references, "first": "long hair 6"}


def _restyled_portrait(examples: Examples) -> Any:
    source = to_tensor(next(iter(examples["sources"].values())))
    reference = to_tensor(examples["references"]["long"][examples["first"]])
    result = _load("stargan2-faces").translate(source, "long", reference=reference)
    return grid(
        [source, result, reference], columns=["Source", "StarGAN v2", "Reference"], width=192
    )


def _clouds() -> Examples:
    """Two ellipses, and an even disc of points whose mean is 0 and whose covariance is I."""
    number = torch.arange(36, dtype=torch.float64)
    disc = torch.view_as_real(torch.polar((number + 0.5).sqrt(), number * math.pi * (3 - 5**0.5)))
    disc = disc - disc.mean(0)
    ellipses = {
        "content": {"mean": [-0.55, 0.1], "deviations": [1.25, 0.24], "angle": 1.7},
        "style": {"mean": [0.45, -0.3], "deviations": [1.25, 0.24], "angle": 0.6},
    }
    cloud = disc @ matrix_power(disc.T.cov(correction=0), -0.5)
    return {"cloud": cloud, "ellipses": ellipses, "limit": 2.9}


def _filling(cloud: Tensor, mean: list[float], deviations: list[float], angle: float) -> Tensor:
    """The cloud, stretched to fill an ellipse."""
    cos, sin = math.cos(angle), math.sin(angle)
    turn = cloud.new_tensor([[cos, sin], [-sin, cos]])
    return cloud @ turn.T @ cloud.new_tensor(deviations).diag() @ turn + cloud.new_tensor(mean)


def _moved_clouds(examples: Examples) -> Any:
    turn = torch.linspace(0, 2 * math.pi, 80, dtype=torch.float64)
    circle = 2 * torch.stack([turn.cos(), turn.sin()], dim=1)
    ellipses = examples["ellipses"].values()
    x, s = (_filling(examples["cloud"], **ellipse) for ellipse in ellipses)
    panels = []
    for name, move in (("AdaIN", ops.adain), ("WCT", ops.wct), ("Optimal", ops.gaussian_transport)):
        y = move(x.T[None, ..., None], s.T[None, ..., None])[0, ..., 0].T
        axes = plane(f"{name}: cost {(y - x).square().sum(1).mean():.2f}", examples["limit"])
        paths = torch.stack([x, y, torch.full_like(x, math.nan)], dim=1).flatten(0, 1)
        axes.plot(*paths.T, color=GREY, lw=0.5, alpha=0.6)
        for ellipse, colour, dashes in zip(ellipses, (CONTENT, STYLE), ":-", strict=True):
            axes.plot(*_filling(circle, **ellipse).T, dashes, color=colour, lw=1.3)
        points(axes, x, CONTENT)
        points(axes, y, INK)
        panels.append(axes)
    return panels


EXHIBITS = {
    "emoji": Exhibit(
        invitation="Draw your own",
        caption="**A sketch, painted.** `pix2pix-emoji` saw 1,200 pairs at 64 px. It spreads each "
        "dab of colour up to the lines, and guesses where there is none. These examples were not "
        "in training, and are among its better results.",
        alt="Line drawings of two faces, a goose and a taco with dots of colour, above "
        "fully painted versions.",
        examples=_sketches,
        still=_translated("pix2pix-emoji", 4, ["Sketch", "Pix2Pix"]),
        models={"pix2pix-emoji": {}},
    ),
    "facade": Exhibit(
        invitation="Build your own",
        caption="**A label map, built.** Each colour names a part of a building. "
        "`pix2pix-facades` saw 360 pairs at 128 px. It puts the parts where the map says, in much "
        "the same stone every time.",
        alt="Four maps of coloured rectangles, above blurry stone facades with the same layouts.",
        examples=_label_maps,
        still=_translated("pix2pix-facades", 4, ["Labels", "Pix2Pix"]),
        models={"pix2pix-facades": {}},
    ),
    "monet": Exhibit(
        invitation="Paint your own photo",
        caption="**A photograph, painted.** `cyclegan-monet` works at 256 px. It gives a light "
        "palette and a dappled grain, not long strokes, and landscapes suit it best.",
        alt="A photograph of a château on a river, beside a paler and dappled version.",
        examples=_photos,
        still=_painted_photo,
        models={"cyclegan-monet": {}},
    ),
    "faces": Exhibit(
        invitation="Mix your own",
        caption="**Content from one face, style from another.** In Diagonal GAN the content code "
        "sets the pose and the smile, and the styles set the colours and, by a leak, the hair's "
        "length. Truncation pulls the styles towards their mean.",
        alt="Two cartoon faces, and between them one with the first's pose and the second's "
        "colours.",
        examples=_codes,
        still=_mixed_face,
        models={"diagonal-gan-faces": {}, "stylegan-faces": {}},
    ),
    "reference": Exhibit(
        invitation="Pick your own pair",
        caption="**Pose from the source, colours and hair length from the reference.** "
        "`stargan2-faces` knows only these drawn portraits, at 64 px. It saw none of the faces "
        "here in training.",
        alt="A short-haired cartoon face, a fair long-haired one, and between them the first with "
        "the hair and colours of the second.",
        examples=_portraits,
        still=_restyled_portrait,
        models={"stargan2-faces": {"reference": True}},
    ),
    "ellipses": Exhibit(
        invitation="Drag the ellipses",
        caption="**Three ways from the content (dotted) to the style (solid).** Lines join each "
        "point to its image. AdaIN cannot change a correlation, so it may miss the style's "
        "ellipse. WCT and the optimal map both fill it, and the optimal map never costs more than "
        "WCT.",
        alt="Three planes, each with two ellipses, and lines along which points move.",
        examples=_clouds,
        still=_moved_clouds,
    ),
}
