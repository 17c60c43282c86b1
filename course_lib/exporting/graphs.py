"""Each kind of method as one function of tensors, made of the method's own inference code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from course_lib.errors import CourseError
from course_lib.methods.adain import AdaIN
from course_lib.methods.collagan import CollaGAN
from course_lib.methods.contract import Method
from course_lib.methods.sampler import Sampler
from course_lib.methods.stargan import StarGAN
from course_lib.methods.stargan2 import LATENT, StarGAN2
from course_lib.methods.translator import Translator, refuse_reference
from course_lib.nets.codes import Codes
from course_lib.nets.decoder import STRIDE
from course_lib.nets.restyler import Restyler, Statistics

SIDES = "height", "width"


@dataclass(frozen=True)
class Graph:
    """`run` draws one picture. `inputs` holds an example of each of its arguments, in order."""

    run: Callable[..., Tensor]
    inputs: dict[str, Tensor]
    any_size: dict[str, tuple[str, str]] = field(default_factory=dict)  # names of the last two axes
    facts: dict[str, Any] = field(default_factory=dict)  # for the file's metadata


def graph_of(model: Method, source: str | None, to: str | None, reference: bool) -> Graph:
    """The graph of a model on the CPU. The model may be altered, so give a copy."""
    if not isinstance(model, Translator | StarGAN | StarGAN2 | CollaGAN | Sampler | AdaIN):
        raise CourseError(
            f"A {model.name} model cannot be exported: only models of pictures can. "
            "Run it with `course-lib translate`."
        )
    if not isinstance(model, StarGAN2):
        refuse_reference(model, reference)
    if isinstance(model, Translator):
        return _translator(model, source, to)
    if source is not None or to is not None:
        raise CourseError(
            f"One file holds all that a {model.name} model does. Drop --to and --from."
        )
    if isinstance(model, StarGAN2):
        return _stargan2(model, reference)
    if isinstance(model, StarGAN):
        return _stargan(model)
    if isinstance(model, CollaGAN):
        return _collagan(model)
    return _adain(model) if isinstance(model, AdaIN) else _sampler(model)


def _translator(model: Translator, source: str | None, to: str | None) -> Graph:
    route = model.route(to, source)
    network = model.routes()[route]
    start, end = (model.data.domains[place] for place in route)
    inputs = {"picture": _picture(network.multiple)}
    return Graph(network.padded, inputs, {"picture": SIDES}, {"from": start, "to": end})


def _stargan(model: StarGAN) -> Graph:
    names = [model.data.domains[domain] for domain in model.labels.domains]
    names += [f"set {number}" for number in range(model.labels.mask_length)]
    inputs = {"picture": _picture(model.generator.multiple), "label": torch.zeros(1, len(names))}
    return Graph(model.generator.padded, inputs, {"picture": SIDES}, {"labels": names})


def _stargan2(model: StarGAN2, reference: bool) -> Graph:
    def run(picture: Tensor, domain: Tensor, guide: Tensor) -> Tensor:
        if reference:
            return model.generator.padded(picture, model.encoder(model.framed(guide), domain))
        return model.generator.padded(picture, model.mapping(guide, domain))

    side = model.data.size
    inputs = {"picture": _picture(model.generator.multiple), "domain": torch.tensor([0])}
    if reference:
        inputs["reference"] = torch.zeros(1, 3, side, side)
    else:
        inputs["z"] = torch.zeros(1, LATENT)
    return Graph(run, inputs, {"picture": SIDES})


def _collagan(model: CollaGAN) -> Graph:
    scene = torch.stack([_picture(model.generator.multiple)] * model.count, dim=1)
    inputs = {"scene": scene} | {name: torch.zeros(1, model.count) for name in ("given", "target")}
    return Graph(model.G, inputs, {"scene": SIDES})


def _adain(model: AdaIN) -> Graph:
    def run(picture: Tensor, style: Tensor, alpha: Tensor) -> Tensor:
        statistics = Statistics.of(model.decoder.encode(style), covariance=False)
        restyler = Restyler(model.decoder, "adain", [statistics], [1.0])
        restyler.goals = [(statistics, alpha)]  # type: ignore[list-item]
        return restyler.padded(picture)

    inputs = {"picture": _picture(STRIDE), "style": _picture(STRIDE + 5), "alpha": torch.ones(1)}
    return Graph(run, inputs, {"picture": SIDES, "style": ("style_height", "style_width")})


def _sampler(model: Sampler) -> Graph:
    drawn, centre, stage = model.draws(1), model.mean_style(), model.current_stage()
    model.current_stage = lambda: stage  # type: ignore[method-assign]  # a trace reads no buffer
    sides, noises = model.generator.style_sides, len(drawn.noise)

    def run(z: Tensor, truncation: Tensor, *maps: Tensor) -> Tensor:
        codes = model.generator.map(Codes(z, maps[:noises], maps[noises:]))
        # Truncation is linear in ψ, so every ψ lies on the line through 0 and 1.
        collapsed = model.truncated(codes, 0, lambda: centre)
        return model.synthesise(collapsed.lerp(codes, truncation))

    inputs = {"z": drawn.style.repeat(1, len(sides), 1), "truncation": torch.ones(1)}
    for kind, parts in (("noise", drawn.noise), ("content", drawn.content)):
        inputs |= {f"{kind}_{number}": part for number, part in enumerate(parts)}
    return Graph(run, inputs, facts={"style_sides": sides, "truncation": model.settings.truncation})


def _picture(multiple: int) -> Tensor:
    """An example that is not special: oblong, in need of padding, and never pooled to one pixel."""
    return torch.zeros(1, 3, 2 * multiple + 17, 3 * multiple + 19)
