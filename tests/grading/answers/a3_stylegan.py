"""Second right answers, and typical wrong ones as (hint, old text, new text, ...)."""

import torch
from torch.nn import functional as F


def painted_conv(x, kernel, styles, eps=1e-8):
    k = kernel.size(2)
    patches, scales = (t.unfold(2, k, 1).unfold(3, k, 1) for t in (x, styles))
    filters = torch.einsum("dcij,mchwij->mdhwcij", kernel, scales).flatten(4)
    squares = filters.pow(2).sum(4, keepdim=True)
    filters = filters / (squares + eps) ** 0.5
    return torch.einsum("mdhwn,mhwn->mdhw", filters, patches.movedim(1, 3).flatten(3))


def local_direction(jacobian, inside, ridge):
    j = jacobian.double()
    a = (j * inside) @ j.T
    b = j @ j.T - a + ridge * torch.eye(len(j))
    lower = torch.linalg.cholesky(b).inverse()
    e = torch.linalg.eigh(lower @ a @ lower.T).eigenvectors[:, -1]
    d = -e @ lower
    return (d / d.norm()).float()


def truncate_outliers(w, centre, covariance, radius):
    rows = []
    for row in w:
        d = row - centre
        length = (d @ torch.linalg.solve(covariance, d)).sqrt()
        rows.append(row if length <= radius else centre + d * (radius / length))
    return torch.stack(rows)


def shortest_edit(changes, slopes, covariance):
    root = torch.linalg.cholesky(covariance).T
    return changes @ torch.linalg.pinv(root @ slopes) @ root


def slope_penalty(critic, real, fake, dials, gamma):
    total = 0
    for w in (real, fake):
        w = w.detach().clone().requires_grad_(True)
        slope = torch.autograd.grad(critic(w, dials).sum(), w, create_graph=True)[0]
        total = total + (slope**2).sum(1).mean()
    return gamma / 2 * total


def training_step(
    editor, critic, editor_optimiser, critic_optimiser, real, dials, w, penalty, leash
):
    with torch.no_grad():
        frozen = editor(w, dials)
    critic.zero_grad()
    first = -F.logsigmoid(critic(real, dials) - critic(frozen, dials)).mean()
    first = first + penalty(critic, real, frozen, dials)
    first.backward()
    critic_optimiser.step()
    fake = editor(w, dials)
    second = -F.logsigmoid(critic(fake, dials) - critic(real, dials)).mean()
    second = second + leash * F.mse_loss(fake, w, reduction="sum") / len(w)
    second.backward()
    editor_optimiser.step()
    editor.zero_grad()
    return first.detach(), second.detach()


WRONG = {
    "painted_conv": [
        ("did not demodulate", " / (squares + eps) ** 0.5", ""),
        ("not by its square root", " ** 0.5", ""),
        ("squares both", "filters.pow(2)", "filters.abs()"),
        ("under each tap", "kernel, scales)", "kernel, scales[..., :1, :1].expand_as(scales))"),
        ("inside the square root", "(squares + eps) ** 0.5", "(squares**0.5 + eps)"),
        ("detached", "filters.pow(2)", "filters.detach().pow(2)"),
    ],
    "local_direction": [
        ("worst direction", "[:, -1]", "[:, 0]"),
        ("worst direction", "j * inside", "j * ~inside"),
        ("ignores the outside", "j @ j.T - a + ridge * ", "torch.eye(len(j)).double() + 0 * "),
        ("length 1", " / d.norm()", ""),
        ("map the top one back", "-e @ lower", "e"),
        ("almost nothing", "ridge * ", "ridge**2 * "),
    ],
    "truncate_outliers": [
        ("plain length", "torch.linalg.solve(covariance, d)", "d"),
        ("squared length", ".sqrt()", ""),
        ("whole covariance", "solve(covariance, d)", "solve(covariance.diag().diag(), d)"),
        ("from the centre", "row - centre", "row"),
        ("at most 1", "row if length <= radius else ", ""),
    ],
    "shortest_edit": [
        ("plain length", "torch.linalg.cholesky(covariance).T", "torch.eye(len(slopes))"),
        ("upside down", "cholesky(covariance)", "cholesky(covariance.inverse())"),
        ("Lagrange", "torch.linalg.cholesky(covariance).T", "covariance"),
        ("all k together", "torch.linalg.pinv(root @ slopes)", "(root @ slopes).T"),
    ],
    "slope_penalty": [
        ("R1 alone", "(real, fake):", "(real,):"),
        ("Use the sum", "dials).sum()", "dials).mean()"),
        ("Sum them", ".sum(1).mean()", ".mean()"),
        ("gamma / 2", "gamma / 2", "gamma"),
        ("create_graph", ", create_graph=True", ""),
        ("Detach them", ".detach()", ""),
    ],
    "training_step": [
        (
            "critic's side",
            "logsigmoid(critic(fake, dials) - ",
            "logsigmoid(-critic(fake, dials) + ",
        ),
        ("never moves", "fake = editor(w, dials)", "fake = frozen"),
        ("Only the leash", "critic(fake, dials)", "critic(frozen, dials)"),
        (
            "critic's step holds",
            "critic.zero_grad()",
            "",
            "fake = e",
            "critic.zero_grad(); fake = e",
        ),
        ("editor's step holds", "editor.zero_grad()", "pass"),
        ("critic's loss out", "torch.no_grad()", "torch.enable_grad()"),
        ("lacks its penalty", " + penalty(critic, real, frozen, dials)", ""),
    ],
}
