"""Second right answers, and typical wrong ones as (hint, old text, new text, ...)."""

import torch


def soft_plan(costs, a, b, temperature, rounds):
    logs = torch.outer(a, b).log() - costs / temperature
    for _ in range(rounds):
        logs = logs.log_softmax(1) + a.log()[:, None]
        logs = logs.log_softmax(0) + b.log()
    return logs.exp()


def dual_floor(costs, a, b, f):
    g = torch.stack([min(column - f) for column in costs.T])
    f = torch.stack([min(row - g) for row in costs])
    return float((a * f).sum() + (b * g).sum())


def repair_plan(plan, a, b):
    plan = plan.clone()
    for lines, masses in [(plan, a), (plan.T, b)]:
        for line, mass in zip(lines, masses, strict=True):
            if line.sum() > mass:
                line *= mass / line.sum()
    r, c = a - plan.sum(1), b - plan.sum(0)
    return plan + r[:, None] * c / c.sum() if c.sum() > 0 else plan


def fair_loss(outputs, targets, solve, temperature):
    total = 0
    for share, p, q in [(1, targets, outputs), (-0.5, outputs, outputs), (-0.5, targets, targets)]:
        costs = (p[:, None] - q).norm(dim=2)
        plan = solve(costs).detach()
        used = plan[plan > 0]
        divergence = (used * torch.log(used * len(p) * len(q))).sum()
        total = total + share * (torch.sum(plan * costs) + temperature * divergence)
    return total


def envelope(x, y, slope, queries):
    cones = torch.cdist(x, queries) * slope
    lower = torch.max(y[:, None] - cones, 0).values
    upper = torch.min(y[:, None] + cones, 0).values
    return [lower, upper]


def training_step(net, optimiser, measure, critic, measured, clean, weight):
    guess = net(measured)
    cycle = (measured - measure(guess)).pow(2).sum(1).sqrt().mean()
    marginal = critic(guess, clean)
    torch.autograd.backward(weight * cycle + marginal)
    optimiser.step()
    net.zero_grad()
    return marginal.detach(), cycle.detach()


WRONG = {
    "soft_plan": [
        ("Both masses", " + a.log()[:, None]", ""),
        ("-C / temperature", "- costs", "+ costs"),
        ("-C / temperature", "/ temperature", "* temperature"),
        ("Start from g = 0", "torch.outer(a, b).log() ", ""),
        ("g last", "logs.exp()", "logs.softmax(1) * a[:, None]"),
        ("underflowed", "costs / temperature", "(costs / temperature).neg().exp().log().neg()"),
    ],
    "dual_floor": [
        ("stopped at g", "f = torch.stack([min(row - g) for row in costs])", "pass"),
        ("is a minimum", "min(column - f)", "max(column - f)"),
        ("less the other", "column - f", "column + f"),
        ("by its mass", "(a * f).sum()", "f.mean()"),
    ],
    "repair_plan": [
        ("r c / t", " / c.sum() if", " if"),
        ("rows first", "[(plan, a), (plan.T, b)]", "[(plan.T, b), (plan, a)]"),
        ("t = 0", " if c.sum() > 0 else plan", ""),
        ("in place", "plan = plan.clone()", "pass"),
    ],
    "fair_loss": [
        ("uncured", ", (-0.5, outputs, outputs), (-0.5, targets, targets)", ""),
        ("targets' own", ", (-0.5, targets, targets)", ""),
        ("not its square", ".norm(dim=2)", ".pow(2).sum(2)"),
        ("0 log 0", "plan[plan > 0]", "plan"),
        ("by the temperature", "temperature * divergence", "divergence"),
        ("left out the divergences", " + temperature * divergence", ""),
        ("Detach each plan", ".detach()", ""),
        ("neither side", "outputs, outputs)", "outputs, outputs.detach())"),
        ("At distance 0", ".norm(dim=2)", ".pow(2).sum(2).sqrt()"),
    ],
    "envelope": [
        ("lower bound first", "[lower, upper]", "[upper, lower]"),
        (
            "loosest",
            "lower = torch.max",
            "lower = torch.min",
            "upper = torch.min",
            "upper = torch.max",
        ),
        ("slope times", " * slope", ""),
        ("Euclidean", "cdist(x, queries)", "cdist(x, queries, p=1)"),
    ],
    "training_step": [
        ("wrong sets", "critic(guess, clean)", "critic(measure(guess), measured)"),
        ("squared", ".sqrt()", ""),
        ("through the operator", "measure(guess)", "measure(guess).detach()"),
        ("through measure", "measure(guess)", "guess"),
        ("left out the weight", "weight * cycle", "cycle"),
        ("gradient of the first", "net.zero_grad()", "pass"),
    ],
}
