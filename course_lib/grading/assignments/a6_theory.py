"""Checks for assignment 6: soft transport, bounds on its error, and a loss made from it."""

import math
import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading.checks import Assignment, Function, call, expect, pair, require, tensor
from course_lib.ops import energy_distance, lk_distance

assignment = Assignment("6-theory", questions=[7, 7, 8, 6, 6, 6])


def _table() -> Tensor:
    """A plan of 3 rows and 4 columns, with uneven sums, that is far from independent."""
    plan = (1 + torch.rand(3, 4) + 6 * torch.eye(3, 4)) * torch.tensor([[1], [2], [4]])
    return plan / plan.sum()


def _try_prices(soft_plan: Function, spread: float) -> tuple[Tensor, Tensor, float]:
    """Costs that are made for a plan: prices on rows and columns do not change the best one."""
    plan, temperature = _table(), random.uniform(0.3, 0.5)
    prices = spread * (torch.randperm(3)[:, None] + 1) + torch.rand(4)
    costs = prices - temperature * plan.log()
    return soft_plan(costs, plan.sum(1), plan.sum(0), temperature, 40), plan, temperature


@assignment.check("soft_plan", marks=6)
def converges(soft_plan: Function) -> None:
    """After many rounds, it gives the best plan."""
    got, plan, _ = _try_prices(lambda *args: call(soft_plan, *args, shape=(3, 4)), 1)
    sums = torch.cat([got.sum(1), got.sum(0)]), torch.cat([plan.sum(1), plan.sum(0)])
    expect(*sums, "The sums are not a and b. Both masses enter the updates and the final plan.")
    hint = "The sums are right, but the plan is not the best. The exponent holds -C / temperature."
    expect(got, plan, hint)


@assignment.check("soft_plan", marks=3)
def stops_on_time(soft_plan: Function) -> None:
    """A round mends the rows and then the columns."""
    plan, b = _table(), torch.tensor([0.4, 0.1, 0.1, 0.4])
    # With g = 0 these costs give `plan` itself, so the first f has nothing to mend.
    got = call(soft_plan, -(plan / b).log(), plan.sum(1), b, 1.0, 1, shape=(3, 4))
    expect(got.sum(0), b, "After one round the column sums should be b. Update g last.")
    hint = "One round goes wrong. Start from g = 0, and give each update the other's newest value."
    expect(got, plan * b / plan.sum(0), hint)


@assignment.check("soft_plan", marks=3)
def survives_the_cold(soft_plan: Function) -> None:
    """Costs far above the temperature do not underflow."""
    got, plan, _ = _try_prices(soft_plan, 150)
    expect(got, plan, "exp underflowed. Use logsumexp, and take a single exp at the very end.")


def _try_floor(dual_floor: Function, guess: Sequence[int], floor: float) -> None:
    """A problem worked by hand, disguised by a scale and by tolls on its rows and columns."""
    costs, rows, columns = torch.tensor([[0, 2, 5], [3, 1, 4]]), torch.randn(2), torch.randn(3)
    a, b = torch.tensor([0.25, 0.75]), torch.tensor([0.5, 0.25, 0.25])
    scale = random.uniform(1, 2)
    disguised = scale * costs + rows[:, None] + columns
    got = call(dual_floor, disguised, a, b, scale * torch.tensor(guess) + rows)
    require(isinstance(got, float | Tensor), "Return the floor, as a number.")
    got = (got - a @ rows - b @ columns) / scale
    require(torch.as_tensor(got).numel() == 1, "Return one number: the floor.")
    mistakes = {"You stopped at g. Now find the best f for that g.": -1.25}
    hint = (
        "That is not the floor. Each price is a minimum of C less the other, weighed by its mass."
    )
    expect(got, floor, hint, mistakes)


@assignment.check("dual_floor", marks=4)
def keeps_a_good_guess(dual_floor: Function) -> None:
    """From the best f, the floor is the exact cost."""
    _try_floor(dual_floor, [0, 3], 2)


@assignment.check("dual_floor", marks=4)
def improves_a_poor_guess(dual_floor: Function) -> None:
    """From a poor f, it improves both lists of prices once."""
    _try_floor(dual_floor, [0, -4], 1)


@assignment.check("repair_plan", marks=5)
def makes_a_plan(repair_plan: Function) -> None:
    """The three moves give a true plan."""
    rows, columns = torch.randperm(2), torch.randperm(3)
    a, b = torch.tensor([0.5, 0.5])[rows], torch.tensor([0.25, 0.25, 0.5])[columns]
    rough = torch.tensor([[0.6, 0.2, 0.2], [0.1, 0.1, 0]]) * torch.tensor(
        [[1 + random.random()], [1]]
    )
    got = call(repair_plan, rough[rows][:, columns], a, b, shape=(2, 3))
    sums = torch.cat([got.sum(1), got.sum(0)])
    expect(sums, torch.cat([a, b]), "The sums are not a and b. Share out the shortfall as r c / t.")
    require((got > -1e-6).all(), "An entry is negative. Remove every excess before you add.")
    by_hand = torch.tensor([[15, 9, 16], [5, 11, 24]])[rows][:, columns] / 80
    hint = "It is a plan, but not this one. Only scale down: rows first, then the new columns."
    expect(got, by_hand, hint)


@assignment.check("repair_plan", marks=3)
def divides_safely(repair_plan: Function) -> None:
    """It copes with empty rows and columns, and leaves a true plan alone."""
    plan = torch.randperm(6).view(2, 3) / 16
    plan[0, 0] += 1 / 16  # sixteenths add up exactly, so the shortfall is exactly 0
    a, b = plan.sum(1), plan.sum(0)
    expect(repair_plan(plan.clone(), a, b), plan, "A true plan should not change. Beware of t = 0.")
    hint = "An empty table should become the independent plan. Beware of dividing by a sum of 0."
    expect(repair_plan(torch.zeros(2, 3), a, b), a.outer(b), hint)


def _independent(costs: Tensor) -> Tensor:
    """The plan of an infinite temperature. It has a slope, which a right answer does not follow."""
    return (1 + costs - costs.detach()) / costs.numel()


def _clouds() -> tuple[Tensor, Tensor]:
    return 2 * torch.randn(5, 3), 2 * torch.randn(7, 3) + 4


@assignment.check("fair_loss", marks=5)
def is_energy_when_hot(fair_loss: Function) -> None:
    """With independent plans, it is half the energy distance."""
    q, nu = _clouds()
    across, ours, theirs = lk_distance(q, nu), lk_distance(q, q), lk_distance(nu, nu)
    mistakes = {
        "That is the uncured cost. Subtract the two sets' own costs.": across,
        "You left out the targets' own cost.": across - ours / 2,
        "Each set's own cost is halved.": across - ours - theirs,
        "The cost is the plain distance, not its square.": (q.mean(0) - nu.mean(0)).square().sum(),
    }
    hint = "It is not half the energy distance. Sum P C over all entries, in each of three terms."
    expect(
        call(fair_loss, q, nu, _independent, 1e-6, shape=()),
        energy_distance(q, nu) / 2,
        hint,
        mistakes,
    )


@assignment.check("fair_loss", marks=4)
def charges_for_order(fair_loss: Function) -> None:
    """It adds the temperature times each plan's divergence."""

    def solve(costs: Tensor) -> Tensor:  # a point is its own partner, at a divergence of log n
        n, m = costs.shape
        return torch.eye(n) / n if n == m else torch.full((n, m), 1 / (n * m))

    (q, nu), temperature = _clouds(), random.uniform(2, 3)
    got = call(fair_loss, q, nu, solve, temperature)
    require(
        torch.as_tensor(got).isfinite().all(), "A zero in a plan gave NaN. 0 log 0 counts as 0."
    )
    mistakes = {
        "You left out the divergences.": 0,
        "The divergences are not multiplied by the temperature.": math.log(35) / 2,
    }
    hint = "The divergence is wrong. Sum P log(P / a b) over the entries, with a b = 1 / (n m)."
    expect(lk_distance(q, nu) - got, temperature * math.log(35) / 2, hint, mistakes)
    got = call(fair_loss, q, nu, _independent, temperature, shape=())
    expect(got, energy_distance(q, nu) / 2, hint)


@assignment.check("fair_loss", marks=3)
def is_a_loss(fair_loss: Function) -> None:
    """The gradient flows through all the costs, and through no plan."""
    q, nu = _clouds()
    loss = call(fair_loss, q.requires_grad_(), nu, _independent, 1.0, shape=())
    require(loss.requires_grad, "The result has no gradient. Detach the plans, but not the costs.")
    got, wanted = (torch.autograd.grad(y, q)[0] for y in (loss, energy_distance(q, nu) / 2))
    tensor(got, what="At distance 0, the gradient")
    hint = "The gradient is wrong. Detach each plan, and neither side of the outputs' own costs."
    expect(got, wanted, hint)


def _try_line(envelope: Function, direction: Tensor) -> None:
    """Two samples and four queries on a line, worked by hand for the slope 2."""
    origin, level, scale = torch.randn(len(direction)), random.uniform(-1, 1), random.uniform(1, 2)
    x, queries = (origin + torch.tensor(t).outer(direction) for t in ([0.0, 4], [1.8, 2.2, 6, 0]))
    bounds = call(envelope, x, level + scale * torch.tensor([0, 2]), 2 * scale, queries)
    bounds = pair(bounds, "Return a pair: lower and upper.")
    got = (torch.stack([tensor(bound, (4,), "Each bound") for bound in bounds]) - level) / scale
    wanted = torch.tensor([[-2.4, -1.6, -2, 0], [3.6, 4.4, 6, 0]])
    mistakes = {
        "Return the lower bound first.": wanted.flip(0),
        "The nearest sample is not always the strictest.": [[-3.6, -1.6, -2, 0], [3.6, 5.6, 6, 0]],
        "Those are the loosest limits, not the tightest.": [
            [-3.6, -4.4, -12, -6],
            [6.4, 5.6, 12, 10],
        ],
    }
    hint = "Each sample allows its y, give or take the slope times the Euclidean distance to it."
    expect(got, wanted, hint, mistakes, tolerance=0.01)


@assignment.check("envelope", marks=5)
def bounds_on_a_line(envelope: Function) -> None:
    """On a line, it gives the tightest bounds."""
    _try_line(envelope, torch.ones(1))


@assignment.check("envelope", marks=3)
def bounds_in_space(envelope: Function) -> None:
    """The inputs may have any number of dimensions."""
    _try_line(envelope, F.normalize(1 + torch.rand(3), dim=0))


class _Scanner(nn.Module):
    """A reconstruction that adds a learned offset, which starts at (3, 4, 2).

    The operator keeps two of the three entries, so the cycle starts at 5.
    """

    def __init__(self) -> None:
        super().__init__()
        self.offset = nn.Parameter(torch.tensor([3.0, 4, 2]))
        self.optimiser = torch.optim.SGD(self.parameters(), 0.5)

    def forward(self, y: Tensor) -> Tensor:
        return y + self.offset

    def run(self, training_step: Function) -> Sequence[float | Tensor]:
        def measure(x: Tensor) -> Tensor:
            return x * torch.tensor([1, 1, 0])

        measured, clean = measure(torch.randn(4, 3)), torch.randn(4, 3) + 9
        sets = torch.stack([measured + self.offset.detach(), clean])

        def critic(outputs: Tensor, targets: Tensor) -> Tensor:
            hint = "The critic is shown the wrong sets. Which two does W_X compare, outputs first?"
            expect(torch.stack([outputs, targets]), sets, hint)
            return outputs[:, 2].mean()

        terms = call(training_step, self, self.optimiser, measure, critic, measured, clean, 2.0)
        return pair(terms, "Return the two terms.")


@assignment.check("training_step", marks=4)
def compares_the_right_sets(training_step: Function) -> None:
    """It returns the marginal term of the text."""
    expect(_Scanner().run(training_step)[0], 2, "The first result is what the critic returns.")


@assignment.check("training_step", marks=4)
def uses_one_norm(training_step: Function) -> None:
    """It returns the cycle term of the text."""
    mistakes = {
        "The cycle is squared. The theory needs the same norm as the critic's.": 25,
        "That is the sum of absolute errors. Use the Euclidean norm.": 7,
        "You took one norm of the whole batch, or kept the weight. Average the rows' norms.": 10,
        "The round trip must pass through measure.": 29**0.5,
    }
    hint = "The cycle is the mean length of y - H(R(y))."
    expect(_Scanner().run(training_step)[1], 5, hint, mistakes)


@assignment.check("training_step", marks=4)
def descends(training_step: Function) -> None:
    """Two steps move the weights as gradient descent should."""
    net = _Scanner()
    net.run(training_step)
    # The slope stays at (0, 0, 1) + 2 · (0.6, 0.8, 0).
    mistakes = {
        "The cycle trains nothing. Its gradient must pass through the operator.": [3, 4, 1.5],
        "You left out the weight.": [2.7, 3.6, 1.5],
        "The weights never moved. The order is zero_grad, backward, step.": [3, 4, 2],
    }
    expect(
        net.offset, [2.4, 3.2, 1.5], "Take one step of the optimiser on the objective.", mistakes
    )
    net.run(training_step)
    expect(net.offset, [1.8, 2.4, 1], "The second step still carries the gradient of the first.")
