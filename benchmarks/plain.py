"""The baseline for inference, as the authors' test scripts go: read, call the network, save.

Run as a module it is the baseline's command, and reads its request from standard input.
"""

import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

import course_lib
from benchmarks.peers import Checkout, adain, stylegans, translators
from course_lib.data.pictures import to_picture, to_tensor

Network = Callable[[Any], Tensor]


@dataclass(frozen=True)
class Chore:
    command: str
    transport: str  # for stylize
    model: Path
    inputs: Path  # sample draws as many pictures as it holds
    style: Path
    out: Path
    device: str

    def network(self, theirs: tuple[Checkout, Any] | None) -> Network:
        return self._theirs(*theirs) if theirs else self._plain()

    @torch.no_grad()
    def do(self, network: Network) -> None:
        self.out.mkdir(exist_ok=True)
        for file in self.inputs.iterdir():
            y = network(None if self.command == "sample" else self._read(file))
            to_picture(y[0]).save(self.out / f"{file.stem}.png")

    def _read(self, file: Path) -> Tensor:
        return to_tensor(Image.open(file).convert("RGB"))[None].to(self.device)

    def _theirs(self, checkout: Checkout, s: Any) -> Network:
        if self.command == "stylize":
            return adain.stylizer(checkout, self._read(self.style))
        if self.command == "translate":
            return translators.resnet(checkout, s).to(self.device)
        G = stylegans.stylegan2_generator(checkout, s).to(self.device).eval()
        return lambda _: G(torch.randn(1, s.latent, device=self.device), None)

    def _plain(self) -> Network:
        """Our network, in the default layout. VGG keeps its own fast path."""
        model: Any = course_lib.load(self.model, self.device)
        model.to(memory_format=torch.contiguous_format)
        if self.command == "translate":
            return model.generator_xy
        if self.command == "sample":
            G = model.generator
            return lambda _: G(G.map(G.draw(1, model.device)))
        decoder, style = model.decoder, self._read(self.style)
        transport = getattr(course_lib.ops, self.transport)
        return lambda x: decoder([*map(transport, decoder.encode(x), decoder.encode(style))])


if __name__ == "__main__":
    chore, theirs = pickle.load(sys.stdin.buffer)
    chore.do(chore.network(theirs))
