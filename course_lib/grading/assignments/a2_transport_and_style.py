"""Checks for assignment 2: transport by region, with an anchor, and on slices."""

import math
import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.distributions import MultivariateNormal
from torch.nn.functional import one_hot

from course_lib.grading.checks import (
    Assignment,
    Function,
    call,
    expect,
    gradients,
    pair,
    require,
    rotation,
)

assignment = Assignment("2-transport-and-style", questions=[7, 6, 8, 7, 6, 6])


def _standard_regions(counts: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Two pictures of four channels that are standardised inside each of their hard regions."""
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    values = torch.tensor([-3, -1, 1, 3]).repeat(len(labels) // 4) / math.sqrt(5)
    order = torch.rand(2, len(labels)).argsort(1)
    z = values[order].view(2, 1, 4, -1) * torch.tensor([1, -1, -1, 1]).view(4, 1, 1)
    return z, one_hot(labels[order]).mT.contiguous().view(2, len(counts), 4, -1).float()


def _painted(values: Tensor, regions: Tensor) -> Tensor:
    """Spread one value for each picture, region and channel over the region's positions."""
    return torch.einsum("mkc,mkhw->mchw", values, regions).contiguous()


@assignment.check("regional_adain", marks=6)
def restyles_each_region(regional_adain: Function) -> None:
    """Each hard region gets the mean and the deviation of its namesake."""
    (z, regions), (other, theirs) = _standard_regions([4, 8, 12]), _standard_regions([8, 4, 4])
    (scale, new_scale), (shift, new_shift) = 2 + torch.rand(2, 2, 3, 4), 3 * torch.randn(2, 2, 3, 4)
    x = _painted(scale, regions) * z + _painted(shift, regions)
    s = _painted(new_scale, theirs) * other + _painted(new_shift, theirs)
    y = call(regional_adain, x, regions, s, theirs, shape=x.shape)
    n, m = regions.sum((2, 3))[..., None], theirs.sum((2, 3))[..., None]
    expect(
        torch.einsum("mchw,mkhw->mkc", y, regions) / n,
        new_shift,
        "A region does not get its namesake's mean. Each mean divides by the region's total "
        "weight, not by H W, and belongs to one channel of one picture.",
    )
    mistakes = {
        "You divided the variances by n - 1. Divide by the total weight.": new_scale
        * ((n - 1) / n * m / (m - 1)).sqrt(),
        "You scaled by the ratio of the variances. Take its square root.": new_scale**2 / scale,
        "The ratio of the deviations is upside down.": scale**2 / new_scale,
    }
    expect(
        y - _painted(new_shift, regions),
        _painted(new_scale, regions) * z,
        "A region does not get its namesake's deviation. Weigh the squares after centring.",
        {hint: _painted(value, regions) * z for hint, value in mistakes.items()},
    )


@assignment.check("regional_adain", marks=4)
def blends_soft_regions(regional_adain: Function) -> None:
    """A position with weights 1/4 and 3/4 acts as four hard positions, one and three."""
    x, s = torch.randn(1, 3, 5, 1), 3 * torch.randn(1, 3, 5, 1)
    ours, theirs = (
        torch.stack([sky, ~sky])[None].float()
        for sky in torch.arange(4) < torch.rand(2, 5).argsort(1)[..., None]
    )
    hard = regional_adain(x.repeat(1, 1, 1, 4), ours, s.repeat(1, 1, 1, 4), theirs)
    soft = x, ours.mean(3, keepdim=True), s, theirs.mean(3, keepdim=True)
    expect(
        call(regional_adain, *soft, shape=x.shape),
        hard.mean(3, keepdim=True),
        "Soft weights go wrong. Do not round or square them, and blend the regions' outputs, "
        "not their statistics.",
    )


@assignment.check("regional_adain", marks=2)
def uses_eps(regional_adain: Function) -> None:
    """It uses eps as the formula does."""
    z, regions = _standard_regions([8, 12])
    # With eps 16, the variances 9 and 128 give the deviations 5 and 12.
    y = call(regional_adain, 3 * z, regions, 128**0.5 * z, regions, eps=16.0, shape=z.shape)
    mistakes = {
        "You did not use eps.": 128**0.5 * z,
        "The style's variance needs eps too.": 128**0.5 * 3 * z / 5,
    }
    expect(y, 12 * 3 * z / 5, "Add eps to both variances, inside the square roots.", mistakes)


def _covariance(*variances: float) -> Tensor:
    """A covariance with these eigenvalues and random axes."""
    axes = rotation(len(variances))
    return axes * torch.tensor(variances) @ axes.T


def _try_clouds(refit_regions: Function, ridge: float) -> None:
    """Two overlapping clouds of 6 and 12 points, built to have known moments."""
    star = math.sqrt(3) * torch.cat([torch.eye(3), -torch.eye(3)])  # mean 0 and covariance I
    means, roots = torch.rand(2, 3), torch.stack([_covariance(1, 1.3, 2), _covariance(1.5, 2, 3)])
    points = torch.cat([star @ roots[0] + means[0], (star @ roots[1] + means[1]).repeat(2, 1)])
    weights = one_hot((torch.arange(18) >= 6).long()).float()
    got = call(refit_regions, points, weights, ridge, shape=(18, 2))
    expect(got.sum(1), 1, "Each row of the result should sum to 1, over the regions.")
    covariances, shares = roots @ roots + ridge * torch.eye(3), torch.tensor([1 / 3, 2 / 3]).log()

    def odds(covariances: Tensor, extra: Tensor | int = 0) -> Tensor:
        scores = MultivariateNormal(means, covariances).log_prob(points[:, None])
        return (scores + shares + extra).softmax(1)

    volumes, unbiased = covariances.logdet() / 2, torch.tensor([6 / 5, 12 / 11]).view(2, 1, 1)
    mistakes = {
        "You left out the regions' shares.": odds(covariances, -shares),
        "You left out the determinant.": odds(covariances, volumes),
        "You divided by the determinant, not by its square root.": odds(covariances, -volumes),
        "The covariance divides by n - 1. Divide by the total weight.": odds(
            unbiased * covariances
        ),
        "You used only the variances. Whiten by the whole covariance.": odds(
            covariances * torch.eye(3)
        ),
        "You left out the ridge.": odds(roots @ roots),
    }
    hint = "Add ridge to the diagonal alone." if ridge else "The weights do not follow the formula."
    expect(got, odds(covariances), hint, mistakes)


@assignment.check("refit_regions", marks=6)
def follows_the_formula(refit_regions: Function) -> None:
    """From hard regions, it gives the weights of the formula."""
    _try_clouds(refit_regions, 0.0)
    _try_clouds(refit_regions, 2.0)


@assignment.check("refit_regions", marks=4)
def copes_with_any_pixel(refit_regions: Function) -> None:
    """It accepts soft weights, any number of regions, and a stray pixel."""
    points, labels = torch.randn(12, 2), (torch.randperm(48) % 3).view(12, 4)
    hard = refit_regions(points.repeat_interleave(4, 0), one_hot(labels.flatten()).float(), 0.1)
    soft = call(refit_regions, points, one_hot(labels).float().mean(1), 0.1, shape=(12, 3))
    hint = "Soft weights go wrong. Each enters the mean and the covariance once, and unrounded."
    expect(soft, hard[::4], hint)
    points = torch.cat([torch.randn(999, 1), torch.tensor([[200.0]])])
    got = refit_regions(points, torch.full((1000, 2), 0.5), 0.1)
    expect(got, 0.5, "A stray pixel's exponentials underflow. Give the logarithms to softmax.")


def _anchored_problem(channels: int) -> tuple[Tensor, Tensor, Tensor]:
    """Two covariances, and an anchored matrix between them whose lower block is positive definite.

    No other anchored matrix has such a block, and lesson 2 showed that it is the cheapest.
    """
    mix, answer = torch.eye(channels), torch.zeros(channels, channels)
    mix[0], answer[0] = 1.5 + torch.rand(channels), 2 + torch.rand(channels)
    rest = rotation(channels - 1)
    mix[1:, 1:] = rest * torch.tensor([0.6, 2, 1])[: channels - 1] @ rest.T
    if channels > 2:  # turn the stretch away from the cloud's axes, or WCT would be right too
        rest[:, :2] = rest[:, :2] @ torch.tensor([[0.8, 0.6], [-0.6, 0.8]])
    answer[1:, 1:] = rest * torch.tensor([0.5, 3, 1.5])[: channels - 1] @ rest.T
    return mix.T @ mix, (mix @ answer).T @ (mix @ answer), answer


@assignment.check("anchored_matrix", marks=7)
def arrives_anchored(anchored_matrix: Function) -> None:
    """The matrix is anchored, and reaches the style's covariance."""
    for channels in (3, 4, 2):
        source, target, answer = _anchored_problem(channels)
        matrix = call(anchored_matrix, source, target, shape=source.shape).float()
        hint = "The new channel 0 draws on other channels. Column 0 of T is (a, 0, ..., 0)."
        expect(matrix[1:, 0], 0, hint, tolerance=0.01)
        ratio = {"a is the ratio of the deviations, not of the variances.": answer[0, 0] ** 2}
        expect(matrix[0, 0], answer[0, 0], "a should give channel 0 the style's variance.", ratio)
        reached = matrix.T @ source @ matrix
        hint = "The covariances with channel 0 are wrong. t must allow for what b T_r brings."
        expect(reached[0], target[0], hint, tolerance=0.01)
        hint = "The other covariances are wrong. T_r carries E to E', and E is not just a block."
        expect(reached, target, hint, tolerance=0.01)


@assignment.check("anchored_matrix", marks=5)
def is_the_cheapest(anchored_matrix: Function) -> None:
    """No anchored matrix gets there more cheaply."""
    for channels in (2, 3, 4):
        source, target, answer = _anchored_problem(channels)
        hint = "It arrives, but overpays. T_r should be the optimal map, not WCT or a triangle."
        expect(call(anchored_matrix, source, target), answer, hint, tolerance=0.01)


@assignment.check("line_cost", marks=4)
def pairs_in_order(line_cost: Function) -> None:
    """With equal weights and sizes, it pairs the values in order."""
    low, gaps = torch.rand(3, 5).cumsum(1) * 3, 2 + torch.rand(3, 5).cumsum(1)
    x, s = low[:, [3, 0, 4, 1, 2]], (low + gaps)[:, [1, 4, 0, 2, 3]]
    fifths, cost = torch.full((5,), 0.2), gaps.square().mean(1)
    mistakes = {
        "You did not sort the values.": (x - s).square().mean(1),
        "The gaps should be squared.": gaps.mean(1),
        "Return the cost itself, not its square root.": cost.sqrt(),
    }
    hint = "Sum each squared gap between quantiles, times the length of its stretch of ranks."
    expect(call(line_cost, x, fifths, s, fifths, shape=(3,)), cost, hint, mistakes)


def _weighted_lines() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Whole weights that sum to 13 on both sides, so repeating the values makes them equal."""
    x_weights = torch.tensor(random.sample([1, 2, 3, 7], 4))
    s_weights = torch.tensor(random.sample([0, 1, 1, 2, 4, 5], 6))
    x = 2 * torch.rand(5, 4).argsort(1) + torch.rand(5, 4)
    x[0], x[1] = torch.arange(4), -torch.arange(4)  # no one order suits every line
    return x, x_weights, 4 * torch.randn(5, 6), s_weights


def _by_repeating(x: Tensor, x_weights: Tensor, s: Tensor, s_weights: Tensor) -> Tensor:
    ours, theirs = x.repeat_interleave(x_weights, 1), s.repeat_interleave(s_weights, 1)
    return (ours.sort().values - theirs.sort().values).square().mean(1)


@assignment.check("line_cost", marks=7)
def respects_weights(line_cost: Function) -> None:
    """A weight of 3 counts as three copies of a value, whatever the weights sum to."""
    x, a, s, b = _weighted_lines()
    cost = _by_repeating(x, a, s, b)
    expect(
        call(line_cost, x, a / 13, s, b / 13, shape=(5,)),
        cost,
        "Unequal weights go wrong. Sort the weights along with each line's values, and cut the "
        "ranks at the steps of both staircases.",
    )
    scaled = call(line_cost, x, 2.0 * a, s, b / 40, shape=(5,))
    expect(scaled, cost, "Scale each side's weights to sum to 1.")


@assignment.check("line_cost", marks=3)
def is_a_loss(line_cost: Function) -> None:
    """The gradient reaches the values."""
    x, a, s, b = _weighted_lines()
    cost = call(line_cost, x.requires_grad_(), a / 13, s, b / 13, shape=(5,))
    got, wanted = (gradients(y.sum(), x)[0] for y in (cost, _by_repeating(x, a, s, b)))
    expect(got, wanted, "The gradient is wrong. Pick the quantiles out of x by indexing or gather.")


class _Studio(nn.Module):
    """A decoder with one weight, whose picture is encoded as two flat levels."""

    def __init__(self) -> None:
        super().__init__()
        self.start = random.uniform(1, 2)
        self.brush = nn.Parameter(torch.tensor(self.start))
        self.optimiser = torch.optim.SGD(self.parameters(), 0.05)
        # The deepest level starts 3 above its target, and 5 below the photograph's.
        self.targets = self.levels(torch.tensor(self.start - 3))
        self.features = self.levels(torch.tensor(self.start + 5))

    def levels(self, picture: Tensor) -> list[Tensor]:
        return [picture.mean() + torch.full((1, 2, 4, 4), 7.0), picture.mean().repeat(1, 3, 2, 2)]

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        expect(levels[-1], self.targets[-1], "Decode the restyled features: targets.")
        return self.brush.repeat(1, 3, 4, 4)

    def style_loss(self, levels: Sequence[Tensor]) -> Tensor:
        """1 at the start, with a slope of 2."""
        require(isinstance(levels, list | tuple), "style_loss takes the list of all the levels.")
        return (levels[0].mean() - 6 - self.start).square()

    def run(self, training_step: Function) -> Sequence[float | Tensor]:
        job = self, self.levels, self.optimiser, self.features, self.targets, self.style_loss, 3.0
        return pair(call(training_step, *job), "Return the two losses.")


@assignment.check("training_step", marks=4)
def aims_well(training_step: Function) -> None:
    """It returns the content loss of lesson 5."""
    mistakes = {
        "The content loss asks the decoder to undo AdaIN. What should it aim at?": 25,
        "The content loss is a sum. Take the mean.": 108,
    }
    hint = "The content loss should be the mean squared error at the deepest level."
    expect(_Studio().run(training_step)[0], 9, hint, mistakes)


@assignment.check("training_step", marks=4)
def judges_the_picture(training_step: Function) -> None:
    """It returns the style loss of what was painted."""
    mistakes = {
        "The style loss never sees the picture. Which levels depend on the decoder?": 4,
        "Return the style loss without its weight.": 3,
    }
    hint = "The style loss should judge the levels of the decoded picture."
    expect(_Studio().run(training_step)[1], 1, hint, mistakes)


@assignment.check("training_step", marks=4)
def descends(training_step: Function) -> None:
    """Two steps move the weights as gradient descent should."""
    studio = _Studio()
    studio.run(training_step)
    # After a move of d, the slope is 2 (3 + d) + 3 · 2 (1 + d): first 12, and then 7.2.
    mistakes = {
        "The weights never moved. When are the gradients cleared?": 0,
        "One of the two losses sends no gradient. Detach neither.": -0.3,
    }
    hint = "Take one step of the optimiser on content + weight * style."
    expect(studio.brush - studio.start, -0.6, hint, mistakes)
    studio.run(training_step)
    stale = {"The second step still carries the gradient of the first.": -1.56}
    expect(studio.brush - studio.start, -0.96, hint, stale)
