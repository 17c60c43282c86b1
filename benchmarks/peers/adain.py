"""AdaIN's PyTorch port, at VGG-16's depth. Its weights stay random, which costs the same."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.peers import Checkout, PeerStep

REPOSITORY = "naoto0804/pytorch-AdaIN"


def adain(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    net = _network(checkout, device)
    adam = torch.optim.Adam(net.decoder.parameters(), s.lr)

    def step(batch: tuple[Tensor, ...], number: int) -> None:
        content, style = net(*batch)
        adam.zero_grad()
        (content + s.style * style).backward()
        adam.step()

    return step


def stylizer(checkout: Checkout, style: Tensor) -> Callable[[Tensor], Tensor]:
    """As in its test script, the style is encoded again for each picture."""
    net, match = _network(checkout, style.device), checkout.module("net").adain
    return lambda x: net.decoder(match(net.encode(x), net.encode(style)))


def _network(checkout: Checkout, device: torch.device) -> Any:
    theirs = checkout.module("net")
    for offset in range(3):  # the padding, convolution and ReLU of conv3_4, and of its mirror
        theirs.vgg[24 + offset], theirs.decoder[4 + offset] = nn.Identity(), nn.Identity()
    return theirs.Net(theirs.vgg, theirs.decoder).to(device)
