"""StarGAN through its own `Solver.train`, and StarGAN v2 through its own loss functions."""

from argparse import Namespace
from typing import Any
from unittest.mock import MagicMock

import torch
from torch import Tensor

from benchmarks.peers import Checkout, PeerStep

DOMAINS = 5  # the emoji's styles
NEVER = 10**9


def stargan(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    config = MagicMock(dataset="CelebA", c_dim=DOMAINS, image_size=s.size, selected_attrs=[])
    config.configure_mock(g_conv_dim=s.width, g_repeat_num=s.blocks, g_lr=s.lr, d_lr=s.lr)
    config.configure_mock(d_conv_dim=s.critic_width, d_repeat_num=s.critic_halvings)
    config.configure_mock(lambda_cls=s.classify, lambda_rec=s.cycle, lambda_gp=s.penalty)
    config.configure_mock(beta1=s.beta1, beta2=s.beta2, use_tensorboard=False)
    config.configure_mock(num_iters=1, resume_iters=0, log_step=NEVER, sample_step=NEVER)
    config.configure_mock(model_save_step=NEVER, lr_update_step=NEVER)
    solver = checkout.module("solver").Solver(None, None, config)
    solver.device = device
    solver.G.to(device), solver.D.to(device)

    def step(batch: tuple[Tensor, ...], number: int) -> None:
        solver.celeba_loader = [batch, batch]  # it sets the first aside for its previews
        solver.n_critic = NEVER if number % s.critic_steps else 1
        solver.train()

    return step


def stargan2(checkout: Checkout, s: Any, device: torch.device) -> PeerStep:
    theirs = checkout.module("core.solver")
    shapes = dict(img_size=s.size, style_dim=s.style_length, latent_dim=16, num_domains=DOMAINS)
    weights = dict(lambda_reg=s.r1, lambda_sty=s.style, lambda_ds=s.diversity, lambda_cyc=s.cycle)
    args = Namespace(w_hpf=0, **shapes, **weights)
    nets, averages = theirs.build_model(args)
    for group in (nets, averages):
        for name, net in vars(group).items():
            setattr(group, name, net.module.to(device).apply(theirs.utils.he_init))
    adams = {
        name: torch.optim.Adam(net.parameters(), s.lr, (s.beta1, s.beta2), weight_decay=1e-4)
        for name, net in vars(nets).items()
    }

    def descend(result: tuple[Tensor, object], *learners: str) -> None:
        for adam in adams.values():
            adam.zero_grad()
        result[0].backward()
        for name in learners:
            adams[name].step()

    def step(batch: tuple[Tensor, ...], number: int) -> None:
        x, own, target, *references = batch
        given, noise = (nets, args, x, own, target), torch.randn(2, len(x), 16, device=device)
        descend(theirs.compute_d_loss(*given, z_trg=noise[0]), "discriminator")
        descend(theirs.compute_d_loss(*given, x_ref=references[0]), "discriminator")
        descend(theirs.compute_g_loss(*given, z_trgs=noise), *vars(averages))
        descend(theirs.compute_g_loss(*given, x_refs=references), "generator")
        for name, average in vars(averages).items():
            theirs.moving_average(getattr(nets, name), average)

    return step
