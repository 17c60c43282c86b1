"""Pix2Pix and CycleGAN: their own model classes and `optimize_parameters`."""

from argparse import Namespace
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.peers import Checkout, PeerStep

REPOSITORY = "junyanz/pytorch-CycleGAN-and-pix2pix"


def pix2pix(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    networks: Any = checkout.module("models.networks")
    norm = networks.get_norm_layer("batch")
    # Their options name two depths only, so the class is called with ours.
    networks.define_G = lambda *_: networks.UnetGenerator(3, 3, s.depth, s.width, norm, True)
    kind = checkout.module("models.pix2pix_model").Pix2PixModel
    return _stepper(kind(_options(s, norm="batch", gan_mode="vanilla", lambda_L1=s.l1)), device)


def cyclegan(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    networks: Any = checkout.module("models.networks")
    networks.define_G = lambda *_: resnet(checkout, s)
    weights = dict(lambda_A=s.cycle, lambda_B=s.cycle, lambda_identity=s.identity / s.cycle)
    options = _options(s, norm="instance", gan_mode="lsgan", pool_size=s.pool, **weights)
    return _stepper(checkout.module("models.cycle_gan_model").CycleGANModel(options), device)


def resnet(checkout: Checkout, s: Any) -> nn.Module:
    networks = checkout.module("models.networks")
    norm = networks.get_norm_layer("instance")
    return networks.ResnetGenerator(3, 3, s.width, norm, n_blocks=s.blocks)


def _options(s: Any, **own: Any) -> Namespace:
    unused = dict.fromkeys(("checkpoints_dir", "name", "preprocess", "netG", "no_dropout"), "")
    shapes = dict(input_nc=3, output_nc=3, ngf=s.width, ndf=s.critic_width, netD="n_layers")
    recipe = dict(lr=s.lr, beta1=s.beta1, init_type="normal", init_gain=0.02, direction="AtoB")
    layers = s.critic_halvings
    return Namespace(
        isTrain=True, gpu_ids=[], n_layers_D=layers, **unused, **shapes, **recipe, **own
    )


def _stepper(model: Any, device: torch.device) -> PeerStep:
    model.device = device
    for part in vars(model).values():
        if isinstance(part, nn.Module):
            part.to(device)

    def step(batch: tuple[Tensor, ...], number: int) -> None:
        model.set_input(dict(zip("AB", batch, strict=True), A_paths=[]))
        model.optimize_parameters()

    return step
