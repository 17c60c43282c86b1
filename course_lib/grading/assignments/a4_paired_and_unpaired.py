"""Checks for assignment 4: a ring of three domains, with shaky pairs and a known operator."""

import math
import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from course_lib.grading.checks import (
    Assignment,
    Function,
    Mistake,
    call,
    close,
    expect,
    gradients,
    number,
    require,
    rotation,
)

assignment = Assignment("4-paired-and-unpaired", questions=[5, 6, 7, 5, 5, 6, 6])


def _try_places(sliding_l1: Function, h: int, w: int, places: Sequence[tuple[int, int]]) -> None:
    """Each output is planted in a target of loud noise, with a known error at every entry."""
    count = len(places)
    outputs, targets = torch.randn(count, 3, h, w), 30 * torch.randn(count, 3, 2 * h + 2, w + 3)
    misses, signs = 1.5 + torch.randperm(count) + random.random(), torch.randn_like(outputs).sign()
    for m, (i, j) in enumerate(places):
        targets[m, :, i : i + h, j : j + w] = outputs[m] - misses[m] * signs[m]
        elsewhere = h + 2 if i < 2 else 0
        targets[m, 0, elsewhere : elsewhere + h, :w] = outputs[m, 0]  # a bait for one channel
    loss, wanted = call(sliding_l1, outputs.requires_grad_(), targets, shape=()), misses.mean()
    mistakes = {
        "You squared the errors. Take their absolute values.": misses.square().mean(),
        "You added up the pictures' errors. Take their mean.": misses.sum(),
        "You added up the entries of a window. Take their mean.": wanted * 3 * h * w,
        "You kept only the best picture. Each has its own minimum.": misses.min(),
    }
    if loss < wanted:
        hint = (
            "The loss is too small. One window must serve all of a picture's pixels and channels."
        )
    else:
        hint = (
            "A picture missed its best window. Each picks its own, up to the last row and column."
        )
    expect(loss, wanted, hint, mistakes)
    (slope,) = gradients(loss, outputs)
    expect(slope * outputs.numel(), signs, "The gradient should come from the best window alone.")


@assignment.check("sliding_l1", marks=6)
def finds_each_window(sliding_l1: Function) -> None:
    """Each picture is charged at its own best window, and gradients come from there."""
    _try_places(sliding_l1, 3, 3, random.sample([(1, 1), (1, 2), (4, 1), (4, 2)], 3))


@assignment.check("sliding_l1", marks=4)
def reaches_the_corners(sliding_l1: Function) -> None:
    """It tries every window, for any sizes."""
    h, w = random.sample([2, 3, 4], 2)
    _try_places(sliding_l1, h, w, [(0, 0), (0, 3), (h + 2, 0), (h + 2, 3)])
    x = torch.randn(2, 1, h, w)
    hint = "A target of the output's own size has just one window."
    expect(call(sliding_l1, x, x + 2, shape=()), 2, hint)


def _try_ring(ring_loss: Function, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Domain k writes a hidden value u as 100 k + scale u, and each step adds a slip to u."""
    scales = 1.5 + torch.randperm(count) ** 2 / 4  # so that none is the mean of them all
    slips = (1 + torch.rand(count)).requires_grad_()

    def generator(k: int, x: Tensor) -> Tensor:
        found, onward = round(x.mean().item() / 100), (k + 1) % count
        require(
            found == k,
            f"generators[{k}] was given a batch of domain {found}. A trip from domain k starts "
            "with generators[k], and each generator takes the last one's output.",
        )
        return 100 * onward + scales[onward] * ((x - 100 * k) / scales[k] + slips[k] / count)

    batches = [100 * k + scales[k] * torch.randn(4 + k, 3) for k in range(count)]
    loss = call(ring_loss, [partial(generator, k) for k in range(count)], batches, shape=())
    trips = scales * slips.mean()
    mistakes = {
        "You made only the trip from domain 0. Start from every domain.": trips[0],
        "You averaged the trips. Add them up.": trips.mean(),
        "You squared the errors. Take their absolute values.": trips.square().sum(),
    }
    hint = f"With {count} domains, each trip takes {count} steps, and is compared with its start."
    expect(loss, trips.sum(), hint + " Take the mean absolute error of each.", mistakes)
    return loss, slips, scales


@assignment.check("ring_loss", marks=5)
def goes_round_three(ring_loss: Function) -> None:
    """With three domains, it adds the errors of the three trips."""
    _try_ring(ring_loss, 3)


@assignment.check("ring_loss", marks=5)
def trains_any_ring(ring_loss: Function) -> None:
    """It works for any number of domains, and every trip trains every generator."""
    for count in (2, random.choice([4, 5])):
        loss, slips, scales = _try_ring(ring_loss, count)
        hint = "A generator misses part of its gradient. Detach nothing on the way round."
        expect(gradients(loss, slips)[0], scales.mean(), hint)


def _expect_slopes(steepest_slope: Function, f: Function, x: Tensor, top: Tensor) -> None:
    """At each row, f stretches three directions by `top`, half of that and a quarter."""
    mistakes = {
        "That is the Frobenius norm, which adds up all the directions.": top * math.sqrt(21) / 4,
        "That is the square of the slope.": top.square(),
        "That is the smallest singular value. Take the largest.": top / 4,
        "That is the steepest slope of any row. Give each row its own.": top.max(),
    }
    hint = "That is not the Jacobian's largest singular value. Take each output's gradient apart."
    expect(call(steepest_slope, f, x, shape=top.shape), top, hint, mistakes, tolerance=0.01)


@assignment.check("steepest_slope", marks=4)
def measures_a_matrix(steepest_slope: Function) -> None:
    """For a linear map, it is the largest stretch in any direction."""
    top = 5 + torch.rand(())
    matrix = rotation(3) @ (top * torch.tensor([1, 0.5, 0.25])).diag() @ rotation(3)
    _expect_slopes(steepest_slope, lambda x: x @ matrix, torch.randn(5, 3), top.expand(5))


@assignment.check("steepest_slope", marks=4)
def follows_a_curve(steepest_slope: Function) -> None:
    """For a curved map, each row gets its own slope. The output may be wider than the input."""
    before, after, top = rotation(3), rotation(4)[:3], 2 + torch.randperm(5) + torch.rand(())
    # The slope of u² / 2 is u, so a point's own coordinates are its stretches.
    u = torch.stack([each / 2 ** torch.randperm(3) for each in top])
    _expect_slopes(steepest_slope, lambda x: (x @ before).square() / 2 @ after, u @ before.T, top)


def _distance(partial_w1: Function, a: list[list[int]], b: list[list[int]], m: int) -> Tensor:
    """The partial distance of points in a plane, once that is turned, stretched and shuffled."""
    scale = random.uniform(2.2, 2.8)
    frame, origin = scale * rotation(3)[:2], torch.randn(3)
    sets = [torch.tensor(random.sample(x, len(x))).float() @ frame + origin for x in (a, b)]
    return number(call(partial_w1, *sets, m)) / scale


@assignment.check("partial_w1", marks=6)
def chooses_the_pairs(partial_w1: Function) -> None:
    """It finds the best m pairs, even where the closest pair is not among them."""
    a, b = [[0, 0], [3, 0], [0, 40]], [[2, 0], [5, 0], [0, 50]]
    mistakes = {
        "You took the closest pair first. The best m pairs need not include it.": 3,
        "A point was used twice. Each may have only one partner.": 1.5,
        "That is the total distance. Divide it by m.": 4,
        "Divide the total by m, not by the number of points.": 4 / 3,
        "You paired every point. Let dummies take all but m.": 14 / 3,
    }
    hint = "That is not the least mean distance. Use the Euclidean distance, not its square."
    expect(_distance(partial_w1, a, b, 2), 2, hint, mistakes)
    trimmed = {"You paired everything, then kept the best m. Those need not be the best pairs.": 2}
    expect(_distance(partial_w1, a, b, 1), 1, "With m = 1, it is the closest pair.", trimmed)


@assignment.check("partial_w1", marks=4)
def takes_any_sizes(partial_w1: Function) -> None:
    """The sets may differ in size, and m may use up the smaller one."""
    a = [[0, 0], [3, 0], [0, 30], [3, 30]]
    b = [[2, 0], [5, 0], [2, 30], [5, 30], [40, 0], [-30, 9]]
    for sets in [(a, b), (b, a)]:
        for m, wanted in [(2, 1), (3, 5 / 3), (4, 2)]:
            hint = "It fails for sets of different sizes. How many dummies does each set need?"
            expect(_distance(partial_w1, *sets, m), wanted, hint)


def _corrected(keep_measured: Function, seen: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result, the guess and the truth, in axes of which H sees only the first few. And H."""
    axes, (guess, truth) = rotation(4), torch.randn(2, 6, 4)
    mixing = (2 + torch.rand(seen, seen)).triu()
    operator = axes[:seen].T @ mixing
    got = call(keep_measured, guess @ axes, truth @ axes @ operator, operator, shape=(6, 4))
    return got @ axes.T, guess, truth, mixing


@assignment.check("keep_measured", marks=5)
def agrees(keep_measured: Function) -> None:
    """The result gives exactly the measurements."""
    for seen in (1, 2):
        got, guess, truth, mixing = _corrected(keep_measured, seen)
        start, gap = guess[:, :seen], (truth - guess)[:, :seen]
        mistakes = {
            "The transpose of H is not its inverse.": start + gap @ mixing @ mixing.T,
            "The correction has the wrong sign.": start - gap,
            "You added the measurement, not what the guess lacks of it.": 2 * start + gap,
        }
        hint = "The result times H is not the measurement. The columns of H need not be orthogonal."
        expect(got[:, :seen], truth[:, :seen], hint, mistakes)


@assignment.check("keep_measured", marks=5)
def moves_least(keep_measured: Function) -> None:
    """What H cannot see stays as the guess had it."""
    for seen in (1, 3):
        got, guess, truth, _ = _corrected(keep_measured, seen)
        hint = "The result is not the nearest one. Move only along the columns of H."
        lost = {"You threw the guess away. Keep the part of it that H cannot see.": 0}
        expect(got[:, seen:], guess[:, seen:], hint, lost)
        expect(got[:, :seen], truth[:, :seen], f"It fails for {seen} measurements.")


class _Shift(nn.Module):
    def __init__(self, value: Tensor) -> None:
        super().__init__()
        self.value = nn.Parameter(value.clone())

    def forward(self, x: Tensor) -> Tensor:
        return x + self.value


class _Weigh(_Shift):
    def forward(self, x: Tensor) -> Tensor:
        return self.value * x.mean(1, keepdim=True)


class _Game:
    """Flat batches at the levels `real`. Generators add one weight, and critics multiply by one."""

    def __init__(self, pull: float = 0) -> None:
        self.real = torch.tensor([3.0, 1, 2]) + torch.rand(3) / 9
        self.made = torch.tensor([2.0, 7, 4]) + torch.rand(3) / 9
        self.arrived = self.made.roll(1)
        self.w = torch.tensor([1.0, 2, 4]) + torch.rand(3) / 9
        self.generators = nn.ModuleList(map(_Shift, self.made - self.real))
        self.critics, self.pull = nn.ModuleList(map(_Weigh, self.w)), pull

    def tie(self) -> Tensor:
        return self.pull * torch.stack(list(self.generators.parameters())).sum()

    def play(self, training_step: Function, moving: nn.Module | None = None) -> Tensor:
        """One step, in which only one side can move. So the order of the two does not matter."""
        sides = self.generators, self.critics
        optimisers = [torch.optim.SGD(side.parameters(), 1e-3 * (side is moving)) for side in sides]
        batches = [level * torch.ones(4, 3) for level in self.real]
        return number(call(training_step, *sides, *optimisers, batches, self.tie), "The loss")

    def slopes(self, training_step: Function, side: nn.Module) -> Tensor:
        """The gradient that `side` follows in its next step."""
        before = torch.stack(list(side.parameters())).detach()
        self.play(training_step, side)
        return (before - torch.stack(list(side.parameters())).detach()) / 1e-3


@assignment.check("training_step", marks=4)
def reports_the_loss(training_step: Function) -> None:
    """It returns the critics' loss that the text describes."""
    game = _Game()

    def loss(fakes: Tensor) -> Tensor:
        return ((game.w * game.real - 1) ** 2 + (game.w * fakes) ** 2).sum()

    wanted = loss(game.arrived)
    mistakes = {
        "A fake goes to the wrong critic. Which domain does it arrive in?": loss(game.made),
        "The fakes go backwards: generators[k] makes domain k + 1.": loss(game.made.roll(-1)),
        "The text's loss has no factor of a half.": wanted / 2,
        "You averaged over the domains. Add them up.": wanted / 3,
    }
    hint = "Critic k should see batches[k] as real, and the fakes that arrive in domain k."
    expect(game.play(training_step), wanted, hint, mistakes)


@assignment.check("training_step", marks=4)
def keeps_the_sides_apart(training_step: Function) -> None:
    """Each side descends its own loss, and no other."""
    stale = "A step still carries the gradient of an earlier loss. Where is zero_grad?"
    for earlier in (False, True):
        game = _Game()
        if earlier:
            game.play(training_step)
        w, made = game.w.roll(-1), game.made
        wanted, leak = 2 * w * (w * made - 1), 2 * w**2 * made
        mistakes = {
            "The fake was not detached, so the generators also descend the critics' loss.": (
                wanted + leak
            ),
            "The generators try to fool the wrong critics.": 2 * game.w * (game.w * made - 1),
            "The generators never moved. Their fakes must not be detached.": 0,
        }
        hint = "Each generator should want a score of 1 from the critic of the next domain."
        got = game.slopes(training_step, game.generators)
        expect(got, wanted, stale if earlier else hint, mistakes, tolerance=0.01)

        game = _Game()
        if earlier:
            game.play(training_step)
        wanted = 2 * game.real * (game.w * game.real - 1) + 2 * game.w * game.arrived**2
        hint = "The critics should take one step on their own loss, and on nothing else."
        got = game.slopes(training_step, game.critics)
        expect(got, wanted, stale if earlier else hint, tolerance=0.01)


@assignment.check("training_step", marks=4)
def uses_the_tie(training_step: Function) -> None:
    """The generators also descend the tie."""
    game = _Game(pull=random.uniform(50, 60))
    w = game.w.roll(-1)
    extra = game.slopes(training_step, game.generators) - 2 * w * (w * game.made - 1)
    if close(extra, 0, tolerance=0.1):
        raise Mistake("The tie has no effect on the generators. Does its gradient reach them?")
    expect(extra, game.pull, "Add tie() once, with no weight.", tolerance=0.01)
