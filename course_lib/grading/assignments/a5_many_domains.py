"""Checks for assignment 5: imputing MRI contrasts from incomplete sets, with a map of doubt."""

import math
import random
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.grading.checks import (
    Assignment,
    Function,
    call,
    close,
    expect,
    gradients,
    number,
    pair,
    require,
    tensor,
)

assignment = Assignment("5-many-domains", questions=[5, 6, 5, 7, 5, 6, 6])


def _fused(fuse: Function, *args: Tensor) -> tuple[Tensor, Tensor]:
    mean, variance = pair(call(fuse, *args), "Return a pair: the mean and the variance.")
    shape = args[0][:, 0].shape
    return tensor(mean, shape, "The mean"), tensor(variance, shape, "The variance")


def _reports() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Three reports that balance the prior at `centre`. With it, their precision is `sure`."""
    centre, sure = 2 + torch.rand(4, 5), 7 + torch.rand(4, 5)
    precisions = (sure - 1)[:, None] * torch.tensor([[0.1], [0.3], [0.6]])
    pulls = centre[:, None] * torch.tensor([[2.0], [-2], [1]])
    return centre[:, None] + pulls / precisions, precisions, centre, sure


@assignment.check("fuse", marks=6)
def weighs_the_reports(fuse: Function) -> None:
    """With every contrast present, it gives the posterior's mean and variance."""
    means, precisions, centre, sure = _reports()
    mean, variance = _fused(fuse, means, precisions, torch.ones(4, 3, dtype=torch.bool))
    mistakes = {
        "The variance leaves out the prior, which has a precision of 1.": 1 / (sure - 1),
        "That is the precision. Return the variance.": sure,
        "That is the deviation. Return the variance.": sure.rsqrt(),
    }
    expect(variance, 1 / sure, "The variance is wrong. It is precisions that add.", mistakes)
    mistakes = {
        "The mean leaves out the prior, which votes for 0.": centre * sure / (sure - 1),
        "That is the plain average. A surer report should count for more.": means.mean(1),
    }
    expect(mean, centre, "The mean is wrong. Weigh each report by its precision.", mistakes)


def _with_absentees(filler: float) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The same reports among five slots. The last subject has none at all."""
    *reports, centre, sure = _reports()
    present = torch.stack([torch.randperm(5) < 3 for _ in range(4)])
    means, precisions = (
        torch.full((4, 5, 5), filler).masked_scatter(present[..., None], x) for x in reports
    )
    present[3], centre[3], sure[3] = False, 0, 1
    return means, precisions, present, centre, 1 / sure


@assignment.check("fuse", marks=3)
def ignores_the_absent(fuse: Function) -> None:
    """An absent contrast has no say, and with none present the result is the prior."""
    means, precisions, present, *wanted = _with_absentees(9.0)
    hint = "Absent contrasts still count. Leave them out of both sums, subject by subject."
    expect(torch.stack(_fused(fuse, means, precisions, present)), torch.stack(wanted), hint)


@assignment.check("fuse", marks=3)
def survives_nan(fuse: Function) -> None:
    """NaN in an absent slot reaches neither the result nor the gradients."""
    means, precisions, present, *wanted = _with_absentees(math.nan)
    got = torch.stack(tuple(fuse(means.requires_grad_(), precisions.requires_grad_(), present)))
    expect(got, torch.stack(wanted), "NaN got through. Replace it: multiplying by 0 will not do.")
    for slope in gradients(got.sum(), means, precisions):
        require(
            slope.isfinite().all(), "A gradient is NaN. Replace both inputs before you multiply."
        )
        require(slope[present].any(), "An input gets no gradient. Detach nothing.")


def _exercises(draw_exercises: Function, present: Tensor) -> tuple[Tensor, Tensor]:
    target, given = pair(call(draw_exercises, present), "Return a pair: target and given.")
    tensor(target, present.shape[:1], "target")
    tensor(given, present.shape, "given")
    require(not target.is_floating_point(), "target should hold integers.")
    require(given.dtype == torch.bool, "given should be boolean.")
    return target.long(), given


@assignment.check("draw_exercises", marks=5)
def sets_fair_exercises(draw_exercises: Function) -> None:
    """The target is present and hidden, and something else that is present is given."""
    count = random.choice([4, 5])
    present = torch.rand(300, count).argsort(1) < torch.randint(2, count + 1, (300, 1))
    target, given = _exercises(draw_exercises, present)
    rows = torch.arange(300)
    require(present[rows, target].all(), "A target is absent, so there is no truth to learn from.")
    require(not given[rows, target].any(), "A target is among the given: the answer is on show.")
    require(not given[~present].any(), "An absent contrast is given.")
    require(given.any(1).all(), "Some subjects are given nothing.")


@assignment.check("draw_exercises", marks=5, trials=1)
def draws_uniformly(draw_exercises: Function) -> None:
    """Every exercise that a subject allows is equally likely."""
    kinds = torch.stack([torch.randperm(4) < 3, torch.ones(4, dtype=torch.bool)])
    each = 6000  # each margin below is six standard errors or more
    target, given = _exercises(draw_exercises, kinds.repeat(each, 1))
    for kind, present in enumerate(kinds):
        targets, sets, count = target[kind::2], given[kind::2], int(present.sum())
        shares = targets.bincount(minlength=4)[present] / each
        hint = "The targets are not uniform. Draw one for each subject, among those present."
        require((shares - 1 / count).abs().max() < 0.04, hint)
        _, seen = torch.cat([targets[:, None], sets], 1).unique(dim=0, return_counts=True)
        subsets = 2 ** (count - 1) - 1
        require(
            len(seen) == count * subsets, "Some sets are never given. Any non-empty one may be."
        )
        sizes = sets.sum(1).bincount(minlength=count)[1:] / each
        fair = torch.tensor([math.comb(count - 1, n) for n in range(1, count)]) / subsets
        hint = "Some sets are too likely. Draw again when a set is empty, and do not patch it."
        require((sizes - fair).abs().max() < 0.04, hint + " Sets are uniform, not their sizes.")
        require((seen / each - 1 / len(seen)).abs().max() < 0.03, hint)


def _beliefs() -> tuple[Tensor, Tensor, Tensor]:
    """Logits whose softmax is known, with one, two and three candidates, and their total share."""
    shares = torch.tensor([[0.05, 0.15, 0.3, 0.5]]).repeat(3, 1)
    order, candidates = torch.randperm(4), torch.ones(3, 4, dtype=torch.bool).tril()
    logits = shares.log() + 3 + torch.rand(3, 1)
    return logits[:, order], candidates[:, order], torch.tensor([0.05, 0.2, 0.5])


@assignment.check("candidate_loss", marks=5)
def adds_the_candidates(candidate_loss: Function) -> None:
    """It is minus the log of the candidates' total probability, averaged over the batch."""
    logits, candidates, total = _beliefs()
    wanted, logs = -total.log().mean(), -torch.tensor([0.05, 0.15, 0.3]).log()
    mistakes = {
        "The sign is reversed.": -wanted,
        "You added up the rows. Take their mean.": 3 * wanted,
        "You added the candidates' logs. Add their probabilities first.": logs.cumsum(0).mean(),
        "You scored only the likeliest candidate. Add them all up.": logs.mean(),
        "You averaged over the batch before the log. Take each row's log.": -total.mean().log(),
    }
    hint = "That is not the formula. The softmax is over all K classes, and the sum over S."
    expect(call(candidate_loss, logits, candidates, shape=()), wanted, hint, mistakes)


@assignment.check("candidate_loss", marks=3)
def survives_confidence(candidate_loss: Function) -> None:
    """A confident mistake has the right loss, and the right gradient."""
    gap, order = random.uniform(200, 300), torch.randperm(4)
    logits = torch.tensor([[0, 0, gap, gap]])[:, order].requires_grad_()
    candidates = (order < 2)[None]
    loss = candidate_loss(logits, candidates)
    expect(loss, gap, "The probabilities underflowed, or were clamped. Stay with logarithms.")
    hint = "The gradient should push the candidates up and the others down, by a half each."
    expect(gradients(loss, logits)[0], 0.5 - candidates.float(), hint)


def _draws(marks: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """At every entry, the draws lie at these marks on a ruler whose 0 is the truth."""
    truth, units = torch.randn(3, 4), (2 + torch.rand(3, 4)) * torch.randn(3, 4).sign()
    places = torch.tensor(marks)[torch.rand(len(marks), 3, 4).argsort(0)]
    return truth + units * places, truth, units.abs().mean()


@assignment.check("variety_loss", marks=5)
def rewards_two_draws(variety_loss: Function) -> None:
    """With two draws, it is their error less the weight times their distance."""
    (draws, truth, unit), weight = _draws([-1, 4]), random.uniform(0.2, 0.3)
    error = call(variety_loss, draws, truth, 0.0, shape=()) / unit
    mistakes = {
        "You took the error of the mean draw. Take the mean of the draws' errors.": 1.5,
        "You added up the draws' errors. Take their mean.": 5,
    }
    expect(error, 2.5, "With a weight of 0, it should be the mean absolute error.", mistakes)
    variety = (2.5 - call(variety_loss, draws, truth, weight, shape=()) / unit) / weight
    mistakes = {
        "The variety has the wrong sign. It is a reward.": -5,
        "The variety is too small: you paired each draw with itself too.": 2.5,
    }
    hint = "The variety should be the mean absolute difference of the two draws."
    expect(variety, 5, hint, mistakes)


@assignment.check("variety_loss", marks=5)
def uses_every_pair(variety_loss: Function) -> None:
    """With more draws, every pair counts, and gradients pass through both of its members."""
    truth, unit = torch.randn(3, 4), 2 + torch.rand(())
    marks = torch.tensor([-2.0, 5, -1, 1]).view(4, 1, 1)  # their six gaps add up to 23
    draws = (truth + unit * marks).requires_grad_()
    loss = call(variety_loss, draws, truth, 0.5, shape=())
    hint = "With four draws there are six pairs. Average over them all, not just neighbours."
    expect(loss / unit, 9 / 4 - 23 / 12, hint)
    # A draw is pulled to the truth, and pushed from each of the three others.
    wanted = marks.sign() / 4 - torch.tensor([-3, 3, -1, 1]).view(4, 1, 1) / 12
    hint = "The gradient is wrong. Both draws of a pair should feel the reward: detach neither."
    expect(12 * gradients(loss, draws)[0], wanted, hint)


def _try_trips(sealed_cycle: Function, domains: Sequence[Hashable]) -> tuple[Tensor, Tensor]:
    """Each fake names the scan that it did not see, and each trip back misses by a known amount."""
    missing, *have = domains
    scene = {domain: torch.randn(2, 5) for domain in have}
    misses, original = (2 + torch.rand(len(have))).requires_grad_(), dict(scene)

    def generate(inputs: dict[Hashable, Tensor], to: Hashable) -> Tensor:
        require(to not in inputs, "generate was given the very domain that it was asked for.")
        unseen = [domain for domain in have if domain not in inputs]
        require(bool(unseen), "The fake was made from every scan. Set one aside first.")
        require(len(unseen) == 1, "A trip should use all the real scans but the one set aside.")
        miss = misses[have.index(unseen[0])]
        if to == missing:
            return miss.expand(2, 5)
        require(missing in inputs, "The trip back does not get the fake.")
        require(close(inputs[missing], miss), "Each trip back needs a fake of its own.")
        return original[to] - inputs[missing]

    loss = call(sealed_cycle, generate, scene, missing, shape=())
    same = scene.keys() == original.keys() and all(scene[k] is x for k, x in original.items())
    require(same, "You changed scene. Build a new dictionary for each trip.")
    mistakes = {
        "You averaged the trips. Add them up.": misses.mean(),
        "You squared the errors. Take their absolute values.": misses.square().sum(),
        "You added up the entries. Take each trip's mean.": 10 * misses.sum(),
    }
    hint = "Make one trip for each scan, and compare it with the scan that was set aside."
    expect(loss, misses.sum(), hint, mistakes)
    return loss, misses


@assignment.check("sealed_cycle", marks=6)
def seals_each_trip(sealed_cycle: Function) -> None:
    """Each fake is made without the scan that it must help to recover."""
    _try_trips(sealed_cycle, random.sample(range(4), 4))


@assignment.check("sealed_cycle", marks=4)
def takes_any_scene(sealed_cycle: Function) -> None:
    """It works for any number of scans, and gradients pass through the fakes."""
    for count in (3, 5):
        loss, misses = _try_trips(sealed_cycle, random.sample(range(6), count))
        expect(gradients(loss, misses)[0], 1, "The fakes were detached, so they cannot learn.")


class _Echo(nn.Module):
    """Its nine outputs are z, the four flags, the target, the given patches' sum and one weight."""

    def __init__(self) -> None:
        super().__init__()
        self.level = nn.Parameter(2 + torch.rand(()))

    def forward(self, patches: Tensor, given: Tensor, target: Tensor, z: Tensor) -> Tensor:
        tensor(z, (len(patches), 2), "z")
        heard = patches[..., 0].where(given, 0).sum(1)
        rest = torch.stack([target, heard, self.level.expand(len(z))], 1)
        return torch.cat([z, given, rest], 1)


class _Lesson:
    """One batch with its exercises fixed, and a score that remembers what it was handed."""

    def __init__(self) -> None:
        self.patches, self.net = torch.randn(40, 4, 9), _Echo()
        self.target = torch.randperm(40) % 4
        self.asked, self.given, spare = (
            torch.eye(4, dtype=torch.bool)[(self.target + step) % 4] for step in range(3)
        )
        self.present = self.asked | self.given | spare
        self.optimiser = torch.optim.SGD(self.net.parameters(), 0.25)
        self.scored: list[tuple[Tensor, Tensor]] = []

    def score(self, draws: Tensor, truth: Tensor) -> Tensor:
        self.scored.append((tensor(draws, (2, 40, 9), "draws"), tensor(truth, (40, 9), "truth")))
        return draws[..., -1].square().mean()

    def run(self, training_step: Function) -> tuple[Tensor, Tensor, Any]:
        """The draws, the truth, and what the step returned."""
        batch = self.patches, self.present, lambda _: (self.target, self.given)
        loss = call(training_step, self.net, self.optimiser, *batch, self.score)
        require(bool(self.scored), "The step should call score(draws, truth).")
        return *self.scored[-1], loss


@assignment.check("training_step", marks=4)
def descends_to_the_truth(training_step: Function) -> None:
    """Each subject is scored against its own target, and the weights descend that score."""
    lesson = _Lesson()
    level = lesson.net.level.item()
    _, truth, loss = lesson.run(training_step)
    first = {
        "All the truths are of one contrast. Whose target is it?": lesson.patches[
            :, lesson.target[0]
        ]
    }
    hint = "The truth should be each subject's own patch of its own target."
    expect(truth, lesson.patches[lesson.asked], hint, first)
    expect(number(loss, "The loss"), level**2, "Return the score, as a number.")
    lesson.run(training_step)
    # The slope of e² is 2e, so each step halves the level.
    mistakes = {
        "The second step still carries the gradient of the first.": -level / 4,
        "The weights never moved. The order is zero_grad, backward, step.": level,
    }
    expect(lesson.net.level, level / 4, "Take one step of the optimiser on the score.", mistakes)


@assignment.check("training_step", marks=3)
def poses_the_exercise(training_step: Function) -> None:
    """The network gets what the exercise gives, and no more."""
    lesson = _Lesson()
    draws, *_ = lesson.run(training_step)
    leak = {"The network can see the answer. Which contrasts is it allowed?": lesson.present}
    expect(draws[..., 2:6], lesson.given, "The network should get the mask given.", leak)
    expect(draws[..., 6], lesson.target, "The network should be told each subject's target.")
    expect(draws[..., 7], lesson.patches[lesson.given][:, 0], "The given patches were changed.")


@assignment.check("training_step", marks=3)
def draws_afresh(training_step: Function) -> None:
    """Every draw for every subject has a Gaussian code of its own."""
    z = _Lesson().run(training_step)[0][..., :2]
    require(not close(z[0], z[1]), "The two draws are the same. What should make them differ?")
    require(not close(z, z[:, :1]), "All the subjects share one z. Give each its own.")
    require(not close(z[0], -z[1]), "The two codes should be independent.")
    require(z.min() < -0.5 and z.max() > 0.5, "z should be a standard Gaussian: use torch.randn.")
