"""Checks for assignment 1: normalization and attention for pictures with holes."""

import math
import random

import torch
from torch import Tensor, nn

from course_lib.grading.checks import (
    Assignment,
    Function,
    call,
    close,
    expect,
    gradients,
    pair,
    require,
    tensor,
)

assignment = Assignment("1-normalization-and-attention", questions=[7, 6, 8, 6, 6, 7])


def _standard_pictures() -> tuple[Tensor, Tensor]:
    """Three pictures with 4, 8 and 12 known positions, on which they are already standardised."""
    z, known = torch.randn(3, 2, 20) + 3, torch.zeros(3, 1, 20, dtype=torch.bool)
    for m in range(3):
        places = torch.randperm(20)[: 4 * (m + 1)]
        known[m, 0, places] = True
        z[m, :, places] = torch.tensor([-3, -1, 1, 3]).repeat(m + 1) / math.sqrt(5)
    return z.view(3, 2, 4, 5), known.view(3, 1, 4, 5)


@assignment.check("masked_norm", marks=6)
def standardises(masked_norm: Function) -> None:
    """Each channel of each picture has mean 0 and variance 1 on its known positions."""
    z, known = _standard_pictures()
    scale, shift = 2 + torch.rand(3, 2, 1, 1), torch.randperm(6).view(3, 2, 1, 1) + 2
    x, at = scale * z + shift, known.expand_as(z)
    y = call(masked_norm, x, known, shape=x.shape)
    for other, hint in [
        (x + 9 * ~known, "What lies in the holes changes the result. Leave them out of both sums."),
        (x + 9 * torch.arange(3).view(3, 1, 1, 1), "Pictures share statistics, as in batch norm."),
        (x + 9 * torch.arange(2).view(2, 1, 1), "Channels share statistics, as in layer norm."),
    ]:
        expect(
            call(masked_norm, other, known, shape=x.shape)[at],
            y[at],
            hint + " Each mean divides by the number of known positions, not by H W.",
        )
    n = known.sum((2, 3), keepdim=True)
    mistakes = {
        "You divided the variance by n - 1. Divide by n.": z * ((n - 1) / n).sqrt(),
        "You divided by the variance, not by its square root.": z / scale,
        "The variance divides by H W. Count only the known positions.": z * (20 / n).sqrt(),
    }
    hint = "The known positions do not come out with mean 0 and variance 1."
    expect(y[at], z[at], hint, {text: value[at] for text, value in mistakes.items()})
    expect(y, z, "The holes should be shifted and scaled too, by the known positions' statistics.")


@assignment.check("masked_norm", marks=4)
def is_a_safe_layer(masked_norm: Function) -> None:
    """It uses eps as the formula does, and gradients pass through the statistics."""
    z, known = _standard_pictures()
    # Variance 9 and eps 16 give a divisor of 5.
    y = call(masked_norm, 3 * z, known, eps=16.0, shape=z.shape)
    mistakes = {"eps belongs inside the square root.": 3 * z / 19, "You did not use eps.": z}
    expect(y, 3 * z / 5, "The divisor should be the square root of (variance + eps).", mistakes)
    y = call(masked_norm, z.requires_grad_(), known, shape=z.shape)
    # These sums are 0 and n whatever the input, so they have no slope.
    (slope,) = gradients(((y + y.square()) * known).sum(), z)
    expect(slope, 0, "The statistics were detached. They depend on x, and autograd must know.")


def _folded(fold_norm: Function, *args: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    matrix, offset = pair(call(fold_norm, *args, eps=eps), "Return a pair: matrix and offset.")
    *_, w, b = args
    return tensor(matrix, w.shape, "The matrix"), tensor(offset, b.shape, "The offset")


@assignment.check("fold_norm", marks=4)
def has_the_slope(fold_norm: Function) -> None:
    """A step of one deviation in a channel moves the output as it does through both layers."""
    for outputs in (4, 3):  # square first, where a product on the wrong side raises no error
        (mean, bias), w, b = torch.randn(2, 4), torch.randn(4, outputs), torch.randn(outputs)
        deviation, gain = 2 + torch.rand(4), 1.5 + torch.randperm(4)
        matrix, _ = _folded(fold_norm, mean, deviation**2 - 1, gain, bias, w, b, eps=1.0)
        steps, moves = deviation.diag(), gain.diag() @ w
        mistakes = {
            "You left out the gain.": w,
            "You divided by the variance, not by its square root.": steps.inverse() @ moves,
            "You left out eps.": (deviation / (deviation**2 - 1).sqrt()).diag() @ moves,
        }
        if outputs == 4:
            wrong_side = "You scaled the columns of w. The norm comes first, so it scales the rows."
            mistakes[wrong_side] = steps @ w * gain / deviation
        hint = "The matrix is wrong. Write the norm as X T + B, then multiply by w."
        expect(steps @ matrix, moves, hint, mistakes)


@assignment.check("fold_norm", marks=4)
def has_the_level(fold_norm: Function) -> None:
    """An input equal to the mean gives the same output as through both layers."""
    (mean, variance, gain, bias), w, b = 1 + torch.rand(4, 5), torch.rand(5, 3), 1 + torch.rand(3)
    matrix, offset = _folded(fold_norm, mean, variance, gain, bias, w, b, eps=0.5)
    level = bias @ w + b  # the norm turns its own mean into its bias
    mistakes = {
        "The offset leaves out the mean.": level + mean @ matrix,
        "The offset leaves out the norm's bias.": b,
        "The offset leaves out b.": bias @ w,
    }
    expect(mean @ matrix + offset, level, "The offset is wrong. B passes through w too.", mistakes)


def _attention_inputs() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Queries, keys, values and a mask. The values are the identity, so the output is A itself."""
    known = torch.ones(2, 6, dtype=torch.bool)
    return torch.randn(2, 5, 4), torch.randn(2, 6, 4) / 2, torch.eye(6).repeat(2, 1, 1), known


@assignment.check("gated_attention", marks=6)
def has_the_odds(attention: Function) -> None:
    """The odds of a key against nothing are exp(score - rest)."""
    q, k, v, known = _attention_inputs()
    bias, rest = torch.randn(2, 5, 6) / 2, random.uniform(1, 2)
    weights = call(attention, q, k, v, known, bias, rest, shape=(2, 5, 6))
    unspent = 1 - weights.sum(2, keepdim=True)
    require(not close(unspent, 0, 1e-5), "Rows of A sum to one. Give exp(rest) its share.")
    require((unspent > 0).all(), "Rows of A sum to more than one. Normalize along the keys.")
    dots, odds = q @ k.mT, (weights / unspent).log() + rest
    mistakes = {
        "You did not divide the dot products by the square root of d.": dots + bias,
        "You divided by d, not by its square root.": dots / 4 + bias,
        "You divided the bias by the square root of d too. Add it afterwards.": (dots + bias) / 2,
        "You left out the bias.": dots / 2,
        "The score of nothing should be rest, not 0.": dots / 2 + bias + rest,
    }
    expect(odds, dots / 2 + bias, "The weights do not follow the formula.", mistakes, 0.01)
    k, v = torch.randn(2, 6, 9), torch.randn(2, 6, 3)
    # Six keys that tie with nothing get a seventh each: the dot product is 9 and √d is 3.
    ones, flat = torch.ones_like(k), torch.full((2, 5, 6), rest - 3)
    y = call(attention, ones[:, :5], ones, v, known, flat, rest, shape=(2, 5, 3))
    expect(y, v.sum(1, keepdim=True) / 7, "Return A times the values, with d the queries' width.")


@assignment.check("gated_attention", marks=4)
def ignores_holes(attention: Function) -> None:
    """A hole is as good as absent, and with no known key the output is zero."""
    q, k, v, everything = _attention_inputs()
    known, bias = torch.stack([torch.randperm(6) < 3, torch.randperm(6) < 4]), torch.randn(2, 5, 6)
    weights = call(attention, q, k, v, known, bias, 0.0, shape=(2, 5, 6))
    hint = "Holes get weight. A score of 0 still counts for exp(0) = 1: use minus infinity."
    expect(weights * ~known[:, None], 0, hint)
    for m, keep in enumerate(known):
        fewer = q[m], k[m, keep], v[m, keep], everything[m, keep], bias[m][:, keep]
        alone = call(attention, *(x[None] for x in fewer), 0.0, shape=(1, 5, 6))
        expect(alone, weights[m], "Holes still count in the denominator. Mask before the softmax.")
    y = tensor(attention(q, k, v, ~everything, bias, 0.0), what="With no known key, the result")
    expect(y, 0, "With no known key, the output should be zero.")


@assignment.check("gated_attention", marks=2)
def survives_large_scores(attention: Function) -> None:
    """Large scores do not overflow, and gradients stay finite."""
    q, k, v, known = _attention_inputs()
    known[1] = False
    bias = torch.randn(2, 5, 6, requires_grad=True)
    usual = call(attention, q, k, v, known, bias, 0.0, shape=(2, 5, 6))
    for lift in (200.0, -200.0):
        hint = "exp overflowed or underflowed. Let torch.softmax do it, or subtract the top score."
        expect(attention(q, k, v, known, bias + lift, lift), usual, hint)
    (slope,) = gradients(usual.square().sum(), bias)
    tensor(slope, what="With no known key, the gradient")


def _try_windows(in_windows: Function, height: int, width: int, size: int, shift: int) -> None:
    """Each position carries its own address, so a window shows where it was cut from."""
    axes = torch.arange(2.0), torch.arange(float(height)), torch.arange(float(width))
    address = torch.stack(torch.meshgrid(*axes, indexing="ij"), 1)
    x = torch.cat([address, 1 + torch.rand(2, 1, height, width)], 1)
    known = torch.rand(2, 1, height, width) < 0.7
    known[0, 0, 0, 0], known[1, 0, 0, 0] = True, False

    def layer(rows: Tensor, flags: Tensor) -> Tensor:
        n = size * size
        require(rows.shape[1:] == (n, 4), f"layer needs rows (B, {n}, 4), not {tuple(rows.shape)}.")
        tensor(flags, rows.shape[:2], "The mask that layer gets")
        require(flags.dtype == torch.bool, "The mask that layer gets should be boolean.")
        real = rows[..., 3] != 0
        mixed = "Channels and positions are mixed up. Permute the axes before you reshape."
        require(torch.equal(rows[..., :3], rows[..., :3].round()), mixed)
        require(not flags[~real].any(), "The padding is marked as known. Pad the mask with False.")
        for window, here, flagged in zip(rows, real, flags, strict=True):
            m, i, j = window[here, :3].long().T
            cell = torch.stack([m, (i + shift) // size, (j + shift) // size])
            require(
                (cell == cell[:, :1]).all(),
                f"With shift {shift}, a window holds positions that do not belong together. "
                + (
                    "Pad the top and the left by shift, and wrap nothing around."
                    if shift
                    else "Split H and W into (windows, size), and permute before you reshape."
                ),
            )
            slots = (i + shift) % size * size + (j + shift) % size
            require(
                torch.equal(slots, here.nonzero()[:, 0]),
                "List the positions of a window in reading order: row by row.",
            )
            require(torch.equal(flagged[here], known[m, 0, i, j]), "Cut known just as you cut x.")
        return 2 * rows[..., 1:]

    y = call(in_windows, layer, x, known, size, shift, shape=(2, 3, height, width))
    hint = "The outputs do not return to their places. Undo each step, and crop what you padded."
    expect(y, 2 * x[:, 1:], hint)


@assignment.check("in_windows", marks=7)
def cuts_and_joins(in_windows: Function) -> None:
    """The layer sees square windows, and its outputs return to their places."""
    size = random.choice([2, 3])
    _try_windows(in_windows, 2 * size, 3 * size, size, 0)


@assignment.check("in_windows", marks=5)
def shifts(in_windows: Function) -> None:
    """It works for a shifted grid, and for sides that the size does not divide."""
    for height, width, shift in [(8, 12, 1), (8, 4, 2), (random.choice([5, 7]), 10, 0), (3, 6, 3)]:
        _try_windows(in_windows, height, width, 4, shift)


def _try_offsets(relative_bias: Function, height: int, width: int) -> None:
    table = torch.randn(2, 2 * height - 1, 2 * width - 1)
    n = height * width
    bias = call(relative_bias, table, shape=(2, n, n))
    # The first query has every key below it or to its right, and the last has the others.
    ahead, behind = table[:, height - 1 :, width - 1 :], table[:, :height, :width]
    mistakes = {
        "Offset zero is the centre of the table, not its corner.": behind.flatten(1),
        "The sign is reversed: the offset is key minus query.": behind.flip(1, 2).flatten(1),
        "Rows and columns are swapped. Positions are in reading order.": ahead.mT.flatten(1),
    }
    hint = "The first query's row should be the table's lower right corner, in reading order."
    expect(bias[:, 0], ahead.flatten(1), hint, mistakes)
    expect(bias[:, -1], behind.flatten(1), "Left is not right: keep the sign of each offset.")
    pairs, moved = bias.reshape(2, height, width, height, width), "Moving both positions by a step"
    expect(pairs[:, 1:, :, 1:], pairs[:, :-1, :, :-1], f"{moved} down changes their bias.")
    expect(pairs[:, :, 1:, :, 1:], pairs[:, :, :-1, :, :-1], f"{moved} right changes their bias.")
    expect(pairs[:, 0, -1], table[:, height - 1 :, :width], "Keys below and left are misplaced.")
    expect(pairs[:, -1, 0], table[:, :height, width - 1 :], "Keys above and right are misplaced.")


@assignment.check("relative_bias", marks=5)
def follows_offsets(relative_bias: Function) -> None:
    """In a square window, each pair gets the entry of its offset."""
    size = random.choice([3, 4])
    _try_offsets(relative_bias, size, size)


@assignment.check("relative_bias", marks=3)
def can_be_learned(relative_bias: Function) -> None:
    """The window may be oblong, and gradients reach the table."""
    _try_offsets(relative_bias, *random.sample([2, 3, 4], 2))
    bias = relative_bias(torch.randn(1, 3, 3, requires_grad=True))
    require(bias.requires_grad, "No gradient reaches the table. Index it; do not copy numbers out.")


class _Paint(nn.Module):
    """Paints every pixel with one learned level, and remembers what it was shown."""

    def __init__(self, level: float) -> None:
        super().__init__()
        self.level = nn.Parameter(torch.tensor(level))
        self.shown: list[Tensor] = []

    def forward(self, x: Tensor, known: Tensor) -> Tensor:
        self.shown.append(x.detach().clone())
        return self.level + torch.zeros_like(x)


def _scene() -> tuple[Tensor, Tensor, float]:
    """Pictures that equal `level` in their holes, a third of all positions, and 9 elsewhere."""
    known, level = torch.randperm(48).view(2, 1, 4, 6) >= 16, random.uniform(1, 2)
    return torch.where(known, 9, level).repeat(1, 3, 1, 1), known, level


@assignment.check("training_step", marks=4)
def reports_the_loss(training_step: Function) -> None:
    """It returns the loss that the text describes."""
    pictures, known, level = _scene()
    net = _Paint(level + 2)
    loss = call(training_step, net, torch.optim.SGD(net.parameters(), 0.1), pictures, known)
    require(isinstance(loss, float | Tensor), "Return the loss, as a number.")
    elsewhere = (7 - level) ** 2
    mistakes = {
        "The loss scores the wrong pixels. What does True mean in known?": elsewhere,
        "The loss scores every pixel. Only the holes count.": (4 + 2 * elsewhere) / 3,
        "The loss divides by all the entries, not by those in the holes.": 4 / 3,
        "The loss is three times too large: the mask has one channel, and a picture three.": 12,
    }
    expect(loss, 4, "The loss should be the mean squared error in the holes.", mistakes)


@assignment.check("training_step", marks=3)
def poses_the_problem(training_step: Function) -> None:
    """The network faces the problem that it will face in testing."""
    pictures, known, level = _scene()
    net = _Paint(level + 2)
    call(training_step, net, torch.optim.SGD(net.parameters(), 0.1), pictures, known)
    leak = {"The network can see the answer. What is in the holes of its input?": pictures}
    for shown in net.shown:
        expect(shown, 9 * known, "The network should get the pictures with 0 in the holes.", leak)


@assignment.check("training_step", marks=3)
def descends(training_step: Function) -> None:
    """Two steps move the weights as gradient descent should."""
    pictures, known, level = _scene()
    net = _Paint(level + 2)
    optimiser = torch.optim.SGD(net.parameters(), 0.25)
    for _ in range(2):
        call(training_step, net, optimiser, pictures, known)
    # The slope of e² is 2e, so each step halves the error: 2, 1, 1/2.
    mistakes = {
        "The second step still carries the gradient of the first.": -0.5,
        "The weights never moved. The order is zero_grad, backward, step.": 2,
    }
    expect(net.level - level, 0.5, "Take one step of the optimiser on the loss.", mistakes)
