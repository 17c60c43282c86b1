"""Second right answers, and typical wrong ones as (hint, old text, new text, ...)."""

from itertools import combinations

import torch


def fuse(means, precisions, present):
    here = present.unsqueeze(2)
    m, p = torch.where(here, means, 0), torch.where(here, precisions, 0)
    total = p.sum(1) + 1
    return [torch.einsum("mkd,mkd->md", m, p) / total, total.reciprocal()]


def draw_exercises(present):
    count = present.size(1)
    target = (torch.rand(present.shape) + present).argmax(1)
    others = present.scatter(1, target[:, None], False)
    subsets = (torch.arange(1, 2**count)[:, None] >> torch.arange(count)) % 2 == 1
    allowed = ~(subsets & ~others[:, None]).any(2)
    return target, subsets[(torch.rand(allowed.shape) * allowed).argmax(1)]


def candidate_loss(logits, candidates):
    logs = torch.log_softmax(logits, 1)
    rows = [torch.logsumexp(row[inside], 0) for row, inside in zip(logs, candidates, strict=True)]
    return -torch.stack(rows).mean()


def variety_loss(draws, truth, weight):
    error = torch.stack([(draw - truth).abs().mean() for draw in draws]).mean()
    gaps = [(a - b).abs().mean() for a, b in combinations(draws, 2)]
    return error - weight * sum(gaps) / len(gaps)


def sealed_cycle(generate, scene, missing):
    errors = []
    for j in sorted(scene):
        inputs = dict(scene)
        wanted = inputs.pop(j)
        inputs[missing] = generate(inputs, missing)
        errors.append((generate(inputs, j) - wanted).abs().mean())
    return torch.stack(errors).sum()


def training_step(net, optimiser, patches, present, choose, score):
    target, given = choose(present)
    truth = patches.gather(1, target.view(-1, 1, 1).expand(-1, 1, 9))[:, 0]
    shown, z = patches * given[..., None], torch.randn(2 * len(target), 2)
    both = net(shown.repeat(2, 1, 1), given.repeat(2, 1), target.repeat(2), z)
    loss = score(both.view(2, -1, 9), truth)
    loss.backward()
    optimiser.step()
    net.zero_grad()
    return loss.detach()


WRONG = {
    "fuse": [
        ("variance leaves out the prior", " + 1", ""),
        ("mean leaves out the prior", "/ total", "/ (total - 1)"),
        ("That is the precision", ".reciprocal()", ""),
        ("plain average", 'torch.einsum("mkd,mkd->md", m, p) / total', "m.mean(1)"),
        ("Absent contrasts still count", "torch.where(here, precisions, 0)", "precisions"),
        ("multiplying by 0", "torch.where(here, means, 0)", "here * means"),
        (
            "A gradient is NaN",
            'torch.einsum("mkd,mkd->md", m, p)',
            "torch.where(here, means * precisions, 0).sum(1)",
        ),
    ],
    "draw_exercises": [
        ("target is absent", " + present)", ")"),
        ("answer is on show", "present.scatter(1, target[:, None], False)", "present"),
        ("given nothing", "arange(1, 2**count)", "arange(2**count)"),
        ("not uniform", "torch.rand(present.shape)", "torch.rand(count)"),
        ("never given", "subsets[(torch.rand(allowed.shape) * allowed).argmax(1)]", "others"),
        (
            "do not patch it",
            "return target, subsets[(torch.rand(allowed.shape) * allowed).argmax(1)]",
            "given = others & (torch.rand(others.shape) < 0.5)\n"
            "    one = torch.eye(count).bool()[torch.multinomial(others.float(), 1)[:, 0]]\n"
            "    return target, torch.where(given.any(1, keepdim=True), given, one)",
        ),
    ],
    "candidate_loss": [
        ("sign is reversed", "-torch.stack", "torch.stack"),
        ("candidates' logs", "torch.logsumexp(", "torch.sum("),
        ("likeliest candidate", "torch.logsumexp(", "torch.amax("),
        ("added up the rows", ".mean()", ".sum()"),
        ("underflowed", "torch.log_softmax(logits, 1)", "logits.softmax(1).log()"),
        ("clamped", "torch.log_softmax(logits, 1)", "(logits.softmax(1) + 1e-8).log()"),
    ],
    "variety_loss": [
        ("wrong sign", "error - weight", "error + weight"),
        ("mean draw", "(draw - truth)", "(draws.mean(0) - truth)"),
        ("with itself", "in combinations(draws, 2)", "in [(a, b) for a in draws for b in draws]"),
        ("not just neighbours", "combinations(draws, 2)", "zip(draws, draws[1:])"),
        ("detach neither", "(a - b)", "(a - b.detach())"),
    ],
    "sealed_cycle": [
        ("Set one aside first", "generate(inputs, missing)", "generate(scene, missing)"),
        ("very domain", "generate(inputs, j)", "generate(scene | inputs, j)"),
        ("does not get the fake", "inputs[missing] = ", ""),
        ("averaged the trips", ".sum()", ".mean()"),
        (
            "detached",
            "(inputs, missing)",
            "(inputs, missing).detach() + 0 * generate(inputs, missing)",
        ),
    ],
    "training_step": [
        ("one contrast", "target.view(-1, 1, 1).expand(-1,", "target[0].expand(len(target),"),
        ("see the answer", "given.repeat", "present.repeat"),
        ("two draws are the same", "(2 * len(target), 2)", "(len(target), 2).repeat(2, 1)"),
        ("share one z", "(2 * len(target), 2)", "(2, 2).repeat_interleave(len(target), 0)"),
        ("torch.randn", "torch.randn", "torch.rand"),
        ("gradient of the first", "net.zero_grad()", "pass"),
    ],
}
