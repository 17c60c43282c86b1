"""The style-based generators. Their loops need CUDA, so these call their parts in their order."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, softplus

from benchmarks.peers import Checkout, PeerStep, follow

NVLABS = "NVlabs/stylegan2-ada-pytorch"


def stylegan2_generator(checkout: Checkout, s: Any) -> Any:
    mapping = dict(num_layers=s.mapping_depth)
    widths = dict(channel_base=s.capacity, channel_max=s.max_width)
    networks: Any = checkout.module("training.networks")
    for op in (networks.bias_act, networks.upfirdn2d):
        op._init = lambda: False  # their plain path: on a GPU they would compile kernels
    return networks.Generator(s.latent, 0, s.latent, s.size, 3, mapping, widths)


def stylegan2(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    G = stylegan2_generator(checkout, s).to(device).requires_grad_(False)
    kind = checkout.module("training.networks").Discriminator
    D = kind(0, s.size, 3, channel_base=s.capacity, channel_max=s.max_width)
    D, average = D.to(device).requires_grad_(False), copy.deepcopy(G)
    loss = checkout.module("training.loss").StyleGAN2Loss(
        device, G.mapping, G.synthesis, D, style_mixing_prob=s.mixing, r1_gamma=s.r1
    )
    adams = {net: torch.optim.Adam(net.parameters(), s.lr, (s.beta1, s.beta2)) for net in (G, D)}
    phases = [("Gmain", G, 1), ("Greg", G, s.path_interval)]
    phases += [("Dmain", D, 1), ("Dreg", D, s.r1_interval)]

    def step(batch: tuple[Tensor, ...], number: int) -> None:
        (real,) = batch
        no_labels = real.new_zeros(len(real), 0)
        for phase, net, interval in phases:
            if number % interval == 0:
                adams[net].zero_grad()
                net.requires_grad_(True)
                z = torch.randn(len(real), s.latent, device=device)
                loss.accumulate_gradients(phase, real, no_labels, z, no_labels, True, interval)
                net.requires_grad_(False)
                adams[net].step()
        follow(average, G)

    return step


def stylegan(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    def draw(G: nn.Module, count: int, level: int, learning: bool) -> tuple[Tensor, float]:
        return G(list(torch.randn(2, count, s.latent, device=device)), step=level), 0

    return _growing(checkout, s, device, draw)


def diagonal_gan(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    def draw(G: nn.Module, count: int, level: int, learning: bool) -> tuple[Tensor, Any]:
        style, content, other = torch.randn(3, count, s.latent, device=device)
        fake = G(style, content, step=level)
        if not learning:
            return fake, 0
        return fake, relu(s.threshold - (fake - G(style, other, step=level)).abs().mean())

    return _growing(checkout, s, device, draw)


def _growing(
    checkout: Checkout, s: Any, device: torch.device, draw: Callable[..., tuple[Tensor, Any]]
) -> PeerStep:
    """`draw` gives the fakes, and any term that joins the generator's loss."""
    model, level = checkout.module("model"), s.size.bit_length() - 3
    G, D = model.StyledGenerator(s.latent), model.Discriminator(from_rgb_activate=True)
    # They build every level up to 1,024 px. Drop the idle ones, which ours does not have.
    del G.generator.progression[level + 1 :], G.generator.to_rgb[level + 1 :]
    del D.progression[: -level - 1], D.from_rgb[: -level - 1]
    D.n_layer = level + 1
    average = copy.deepcopy(G).to(device)
    adams = {
        net: torch.optim.Adam(net.to(device).parameters(), s.lr, (s.beta1, s.beta2))
        for net in (G, D)
    }

    def turn_of(net: nn.Module) -> None:
        for each in (G, D):
            each.requires_grad_(each is net)
        net.zero_grad()

    def step(batch: tuple[Tensor, ...], number: int) -> None:
        real = batch[0].requires_grad_()
        turn_of(D)
        scores = D(real, step=level)
        softplus(-scores).mean().backward(retain_graph=True)
        (slope,) = torch.autograd.grad(scores.sum(), real, create_graph=True)
        (s.r1 / 2 * slope.square().sum() / len(real)).backward()
        fake, _ = draw(G, len(real), level, learning=False)
        softplus(D(fake, step=level)).mean().backward()
        adams[D].step()
        turn_of(G)
        fake, extra = draw(G, len(real), level, learning=True)
        (softplus(-D(fake, step=level)).mean() + extra).backward()
        adams[G].step()
        follow(average, G)

    return step
