"""Second right answers, and typical wrong ones as (hint, old text, new text, ...)."""

import torch


def regional_adain(x, regions, s, style_regions, eps=1e-5):
    def statistics(maps, weights):
        total = weights.sum((2, 3), keepdim=True)
        mean = (maps * weights).sum((2, 3), keepdim=True) / total
        squares = (weights * (maps - mean) ** 2).sum((2, 3), keepdim=True)
        return mean, squares / total

    y = torch.zeros_like(x)
    for ours, theirs in zip(regions.split(1, 1), style_regions.split(1, 1), strict=True):
        (mu, v), (new_mu, new_v) = statistics(x, ours), statistics(s, theirs)
        y += ours * ((x - mu) * ((new_v + eps) / (v + eps)) ** 0.5 + new_mu)
    return y


def refit_regions(points, weights, ridge):
    totals = weights.sum(0)
    gaps = points - (weights.T @ points / totals[:, None])[:, None]
    sigma = torch.einsum("nk,kni,knj->kij", weights / totals, gaps, gaps)
    sigma = sigma + torch.eye(points.size(1)) * ridge
    lengths = (gaps @ sigma.inverse() * gaps).sum(2).T
    logs = totals.log() - 0.5 * sigma.det().log() - 0.5 * lengths
    return (logs - logs.logsumexp(1, keepdim=True)).exp()


def anchored_matrix(source, target):
    ours, theirs = torch.linalg.cholesky(source).T, torch.linalg.cholesky(target).T
    u, _, vt = torch.linalg.svd(ours[1:, 1:] @ theirs[1:, 1:].T)
    turn = torch.block_diag(torch.eye(1), u @ vt)
    return torch.linalg.solve(ours, turn @ theirs)


def line_cost(x, x_weights, s, s_weights):
    a, b = x_weights / x_weights.sum(), s_weights / s_weights.sum()
    costs = []
    for ours, theirs in zip(x, s, strict=True):
        i, j = ours.argsort(), theirs.argsort()
        p, q = a[i], b[j]
        high = torch.minimum(p.cumsum(0)[:, None], q.cumsum(0))
        low = torch.maximum((p.cumsum(0) - p)[:, None], q.cumsum(0) - q)
        costs.append(((high - low).relu() * (ours[i, None] - theirs[j]) ** 2).sum())
    return torch.stack(costs)


def training_step(decode, encode, optimiser, features, targets, style_loss, weight):
    levels = encode(decode(targets))
    content, style = ((targets[-1] - levels[-1]) ** 2).mean(), style_loss(levels)
    torch.autograd.backward([content, weight * style])
    optimiser.step()
    optimiser.zero_grad()
    return [content.detach(), style.detach()]


WRONG = {
    "regional_adain": [
        ("not by H W", "weights.sum((2, 3), keepdim=True)", "weights[0, 0].numel()"),
        ("n - 1", "return mean, squares / total", "return mean, squares / (total - 1)"),
        ("square root", " ** 0.5", ""),
        ("after centring", "weights * (maps - mean) ** 2", "(weights * maps - mean) ** 2"),
        ("Soft weights", "weights * (maps - mean) ** 2", "(weights * (maps - mean)) ** 2"),
        ("needs eps too", "(new_v + eps)", "new_v"),
    ],
    "refit_regions": [
        ("shares", "totals.log() ", ""),
        ("left out the determinant", " - 0.5 * sigma.det().log()", ""),
        ("not by its square root", "0.5 * sigma", "sigma"),
        ("n - 1", "weights / totals", "weights / (totals - 1)"),
        ("only the variances", "sigma = sigma +", "sigma = sigma * torch.eye(points.size(1)) +"),
        ("diagonal alone", "torch.eye(points.size(1)) * ", ""),
        ("Soft weights", "weights / totals", "weights**2 / totals"),
        ("underflow", "logs.logsumexp(1, keepdim=True)", "logs.exp().sum(1, keepdim=True).log()"),
    ],
    "anchored_matrix": [
        ("Column 0", "turn @ theirs)", "turn @ theirs).T"),
        ("Column 0", "torch.linalg.cholesky(source).T", "torch.linalg.cholesky(source)"),
        ("style's variance", "solve(ours, turn @ theirs)", "solve(theirs, turn @ ours)"),
        ("t must allow", "turn @ theirs)", "turn @ theirs) * (turn != 0)"),
        ("overpays", "turn @ theirs", "theirs"),
        ("overpays", "u @ vt", "-u @ vt"),
    ],
    "line_cost": [
        ("did not sort", "ours.argsort(), theirs.argsort()", "[*range(len(a))], [*range(len(b))]"),
        ("squared", "(ours[i, None] - theirs[j]) ** 2", "(ours[i, None] - theirs[j]).abs()"),
        ("Sort the weights", "a[i], b[j]", "a, b"),
        ("sum to 1", " / x_weights.sum()", "", " / s_weights.sum()", ""),
        ("no gradient", "torch.stack(costs)", "torch.tensor([c.item() for c in costs])"),
    ],
    "training_step": [
        ("undo AdaIN", "(targets[-1] -", "(features[-1] -"),
        ("Decode the restyled", "decode(targets)", "decode(features)"),
        ("never sees", "style_loss(levels)", "style_loss(targets) + 0 * levels[0].sum()"),
        ("never moved", "optimiser.step()", "optimiser.zero_grad(); optimiser.step()"),
        ("gradient of the first", "optimiser.zero_grad()", "pass"),
        ("weight * style", "weight * style", "style"),
    ],
}
