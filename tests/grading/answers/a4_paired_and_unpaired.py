"""Second right answers, and typical wrong ones as (hint, old text, new text, ...)."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment


def sliding_l1(outputs, targets):
    h, w = outputs.shape[2:]
    tries = []
    for i in range(targets.size(2) - h + 1):
        for j in range(targets.size(3) - w + 1):
            tries.append((outputs - targets[..., i : i + h, j : j + w]).abs().flatten(1).mean(1))
    return torch.stack(tries).min(0).values.mean()


def ring_loss(generators, batches):
    errors = []
    for k in range(len(batches)):
        y = batches[k]
        for G in generators[k:] + generators[:k]:
            y = G(y)
        errors.append((y - batches[k]).abs().mean())
    return torch.stack(errors).sum()


def steepest_slope(f, x):
    jacobians = torch.func.vmap(torch.func.jacrev(lambda row: f(row[None])[0]))(x)
    return torch.linalg.eigvalsh(jacobians.mT @ jacobians)[:, -1].sqrt()


def partial_w1(a, b, m):
    distances = (a[:, None] - b).norm(dim=2).numpy()
    # Free columns take the rows that stay single. Spare columns simply go unused.
    costs = np.hstack([distances, np.zeros((len(a), len(a) - m))])
    rows, columns = linear_sum_assignment(costs)
    return costs[rows, columns].sum() / m


def keep_measured(guess, measured, H):
    inverse = torch.linalg.pinv(H)
    unseen = guess - guess @ H @ inverse
    return measured @ inverse + unseen


def training_step(generators, critics, generator_optimiser, critic_optimiser, batches, tie):
    K, loss, fooling = len(batches), 0, tie()
    for k in range(K):
        made, to = generators[k](batches[k]), (k + 1) % K
        loss += ((critics[to](batches[to]) - 1) ** 2).mean()
        loss += (critics[to](made.detach()) ** 2).mean()
    loss.backward()
    critic_optimiser.step()
    critic_optimiser.zero_grad()
    critics.requires_grad_(False)
    for k in range(K):
        fooling = (
            fooling + ((1 - critics[(k + 1) % len(critics)](generators[k](batches[k]))) ** 2).mean()
        )
    fooling.backward()
    critics.requires_grad_(True)
    generator_optimiser.step()
    generator_optimiser.zero_grad()
    return loss.detach()


WRONG = {
    "sliding_l1": [
        ("Each picks its own", ".min(0).values.mean()", ".mean(1).min()"),
        ("last row and column", "- h + 1", "- h"),
        ("all of a picture's pixels", ".flatten(1).mean(1)", ""),
        ("pixels and channels", ".flatten(1).mean(1)", ".mean((2, 3))"),
        ("squared", ".abs()", ".square()"),
        ("only the best picture", ".min(0).values.mean()", ".min()"),
        ("no gradient", ".values.mean()", ".values.mean().detach()"),
    ],
    "ring_loss": [
        ("starts with generators[k]", "generators[k:] + generators[:k]", "generators"),
        ("only the trip from domain 0", "range(len(batches))", "range(1)"),
        ("averaged the trips", ".sum()", ".mean()"),
        ("takes 3 steps", "generators[k:] + generators[:k]", "(generators * 2)[k : k + 2]"),
        ("Detach nothing", "G(y)", "G(y.detach())"),
    ],
    "steepest_slope": [
        ("Frobenius", "[:, -1]", ".sum(1)"),
        ("square of the slope", ".sqrt()", ""),
        ("smallest singular", "[:, -1]", "[:, 0]"),
        ("its own", ".sqrt()", ".sqrt().max().expand(len(x))"),
    ],
    "partial_w1": [
        ("used twice", "costs[rows, columns].sum()", "np.sort(distances.min(1))[:m].sum()"),
        (
            "kept the best m",
            "len(a) - m",
            "0",
            "costs[rows, columns]",
            "np.sort(costs[rows, columns])[:m]",
        ),
        ("not by the number of points", "sum() / m", "mean()"),
        ("not its square", ".numpy()", ".square().numpy()"),
        ("different sizes", "len(a) - m", "len(b) - m"),
    ],
    "keep_measured": [
        ("not its inverse", "torch.linalg.pinv(H)", "H.T"),
        ("need not be orthogonal", "torch.linalg.pinv(H)", "(H / H.square().sum(0)).T"),
        ("threw the guess away", " + unseen", ""),
        ("what the guess lacks", " + unseen", " + guess"),
    ],
    "training_step": [
        ("wrong critic. Which", "(k + 1) % K", "k"),
        ("backwards", "(k + 1) % K", "(k - 1) % K"),
        ("fool the wrong critics", "(k + 1) % len(critics)", "k"),
        ("not detached", "made.detach()", "made"),
        ("earlier loss", "critics.requires_grad_(False)", "pass"),
        ("earlier loss", "generator_optimiser.zero_grad()", "pass"),
        ("tie has no effect", "tie()", "tie().item()"),
    ],
}
