"""Checks for assignment 3: steering a StyleGAN by place, by direction and by a learned editor."""

import math
import random
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading.checks import (
    Assignment,
    Function,
    call,
    close,
    expect,
    gradients,
    pair,
    require,
    rotation,
)
from course_lib.ops import modulated_conv2d

assignment = Assignment("3-stylegan", questions=[7, 7, 7, 7, 6, 6])


@assignment.check("painted_conv", marks=4)
def extends_the_lesson(painted_conv: Function) -> None:
    """With one style for all positions, it is the demodulated convolution of lesson 9."""
    x, kernel, style = torch.randn(2, 4, 5, 6), torch.randn(4, 4, 3, 3), 1 + 2 * torch.rand(2, 4)
    y = call(painted_conv, x, kernel, style[..., None, None].repeat(1, 1, 5, 6), shape=(2, 4, 3, 4))
    wanted, raw = (modulated_conv2d(x, kernel, style, on)[..., 1:-1, 1:-1] for on in (True, False))
    mistakes = {
        "You did not demodulate.": raw,
        "You divided by V, not by its square root.": wanted * (wanted / raw),
    }
    hint = "It differs from lesson 9. V squares both the kernel and the styles, and has no x in it."
    expect(y, wanted, hint, mistakes)


@assignment.check("painted_conv", marks=5)
def follows_the_map(painted_conv: Function) -> None:
    """Each tap uses the style that lies under it."""
    for side in (3, 1):
        (x, styles), kernel = torch.randn(2, 2, 4, 5, 6), torch.randn(3, 4, side, side)
        y = call(painted_conv, x, kernel, styles, shape=(2, 3, 6 - side, 7 - side))
        # A window is a picture of one position, with a channel for every input and tap.
        windows, scales = (F.unfold(maps, side).mT.flatten(0, 1) for maps in (x, styles))
        wanted = modulated_conv2d(windows[..., None, None], kernel.view(3, -1, 1, 1), scales)
        hint = "Where the style varies, both u and V must use the style under each tap."
        expect(y.movedim(1, 3).flatten(), wanted.flatten(), hint)


@assignment.check("painted_conv", marks=3)
def is_a_safe_layer(painted_conv: Function) -> None:
    """It uses eps as the formula does, and gradients pass through V."""
    x, ones = 1 + torch.rand(1, 1, 3, 3), torch.ones(1, 1, 3, 3)
    y = call(painted_conv, x, ones, ones, eps=16.0, shape=(1, 1, 1, 1))  # V is 9
    mistakes = {
        "eps belongs inside the square root.": x.sum() / 19,
        "You left out eps.": x.sum() / 3,
    }
    expect(y, x.sum() / 5, "The divisor should be the square root of (V + eps).", mistakes)
    gain = torch.ones((), requires_grad=True)
    y = painted_conv(x, ones, gain * ones)
    hint = "V was detached. A common factor of the styles cancels, and autograd must know."
    expect(gradients(y.sum(), gain)[0], 0, hint)


def _skew() -> Tensor:
    """A 4 x 4 matrix that is far from orthogonal in every direction, and safe to invert."""
    mix = torch.eye(4) + torch.full((4, 4), 0.4)
    return rotation(4) @ (mix * (1 + torch.rand(4)))


def _try_knobs(local_direction: Function, mix: Tensor, ridge: float, best: int) -> None:
    """Row i of the inverse of `mix` turns knob i alone, which has known effects in and out."""
    inward, outward = torch.tensor([4, 3, 1, 0.5]), torch.tensor([4, 1, 0.1, 2])
    parts = mix * inward @ rotation(5)[:4], mix * outward @ rotation(7)[:4]
    order = torch.randperm(12)
    d = call(local_direction, torch.cat(parts, 1)[:, order], order < 5, ridge, shape=(4,))
    expect(d.norm(), 1, "The direction should have length 1. Rescale it as the very last step.")
    knobs = [k.outer(k) for k in F.normalize(mix.inverse(), dim=1)]  # so the sign does not count
    mistakes = {
        "That is the worst direction. eigh sorts upwards, and True means inside.": knobs[3],
        "That direction does almost nothing. Add ridge times I to B.": knobs[2],
        "That changes the inside most, but ignores the outside.": knobs[0],
    }
    hint = "It is not the best direction. eigh's vectors are columns; map the top one back from e."
    expect(d.outer(d), knobs[best], hint, mistakes, tolerance=0.01)


@assignment.check("local_direction", marks=7)
def finds_the_knob(local_direction: Function) -> None:
    """With no ridge, it finds the direction with the best ratio."""
    _try_knobs(local_direction, rotation(4), 0.0, best=2)
    _try_knobs(local_direction, _skew(), 0.0, best=2)


@assignment.check("local_direction", marks=3)
def uses_the_ridge(local_direction: Function) -> None:
    """The ridge passes over a direction that does very little."""
    _try_knobs(local_direction, rotation(4), 0.25, best=1)


def _truncated(truncate_outliers: Function, lengths: Sequence[float]) -> tuple[Tensor, ...]:
    """Rows at these multiples of the radius: as given, as returned, and as the plain length has it.

    All three are in coordinates where the cloud is round and the radius is 1.
    """
    root, centre, radius = _skew() * 2, 3 + torch.rand(4), random.uniform(2, 3)
    z = F.normalize(torch.randn(len(lengths), 4), dim=1) * torch.tensor(lengths)[:, None]
    w = centre + radius * z @ root
    got = call(truncate_outliers, w, centre, root.T @ root, radius, shape=w.shape).float()
    plain = z / (z @ root).norm(dim=1, keepdim=True).clamp(min=1)
    return z, (got - centre) @ root.inverse() / radius, plain, torch.tensor(radius)


@assignment.check("truncate_outliers", marks=5)
def pulls_outliers_in(truncate_outliers: Function) -> None:
    """A row beyond the radius moves straight in, and stops on it."""
    z, got, plain, radius = _truncated(truncate_outliers, [1.5, 2, 3, 5, 9])
    squares = z.square().sum(1, keepdim=True)
    mistakes = {
        "You used the plain length. Measure in deviations.": plain,
        "You used the squared length. Take its root.": z / squares / radius,
    }
    hint = (
        "Outliers should end on the radius. Measure each from the centre, by the whole covariance."
    )
    expect(got, z / squares.sqrt(), hint, mistakes)


@assignment.check("truncate_outliers", marks=3)
def leaves_the_rest(truncate_outliers: Function) -> None:
    """A row within the radius stays where it is."""
    for lengths in ([0.3, 0.9, 4], [0, 0.5, 4]):
        z, got, *_ = _truncated(truncate_outliers, lengths)
        expect(got[:2], z[:2], "Rows within the radius have moved. The factor is at most 1.")


def _edits(shortest_edit: Function) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    root, changes = _skew(), 1 + torch.rand(3, 2)
    slopes, covariance = rotation(4)[:, :2] @ torch.tensor([[2, 1.5], [0, 1]]), root.T @ root
    steps = call(shortest_edit, changes, slopes, covariance, shape=(3, 4)).float()
    return steps, changes, slopes, covariance


@assignment.check("shortest_edit", marks=3)
def makes_the_change(shortest_edit: Function) -> None:
    """The readings change by exactly what was asked."""
    steps, changes, slopes, _ = _edits(shortest_edit)
    hint = "The readings miss. A step for one moves the others too, so solve for all k together."
    expect(steps @ slopes, changes, hint, {"The sign is reversed.": -changes})


@assignment.check("shortest_edit", marks=5)
def is_the_shortest(shortest_edit: Function) -> None:
    """No step with the same effect is shorter."""
    steps, _, slopes, covariance = _edits(shortest_edit)
    idle = torch.linalg.svd(slopes).U[:, 2:]  # adding these changes no reading, and must not help
    if not close(steps @ covariance.inverse() @ idle, 0):
        require(not close(steps @ idle, 0), "That has the least plain length. Use the covariance.")
        hint = "The covariance is upside down: the step favours the cloud's long directions."
        require(not close(steps @ covariance @ idle, 0), hint)
        require(False, "A shorter step has the same effect. Check your Lagrange condition.")


class _Bowl(nn.Module):
    """A critic whose slope in w is gain · (w + the first dial)."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(1 + torch.rand(()))

    def forward(self, w: Tensor, dials: Tensor) -> Tensor:
        return self.gain * (w + dials[:, :1]).square().sum(1) / 2


def _samples() -> tuple[Tensor, Tensor, Tensor]:
    """Real and fake rows where the bowl's slopes have lengths 1 and 3, times its gain."""
    dials, (real, fake) = torch.randn(4, 2), F.normalize(torch.randn(2, 4, 3), dim=2)
    return real - dials[:, :1], 3 * fake - dials[:, :1], dials


@assignment.check("slope_penalty", marks=6)
def has_the_value(slope_penalty: Function) -> None:
    """It charges for the squared slope at both kinds of sample."""
    critic, gamma = _Bowl(), random.uniform(2.5, 3)
    got = call(slope_penalty, critic, *_samples(), gamma, shape=()) / (gamma * critic.gain**2)
    mistakes = {
        "That is R1 alone. Charge for the fakes too.": 1 / 2,
        "You charged for the fakes alone.": 9 / 2,
        "The factor is gamma / 2 on the sum of the two means.": 10,
        "It is half of what it should be. Each kind has its own mean.": 5 / 2,
        "You left out gamma.": 5 / gamma,
        "You averaged over the D entries of a slope. Sum them.": 5 / 3,
        "You differentiated the mean score, which shrinks each slope. Use the sum.": 5 / 16,
        "The lengths of the slopes should be squared.": 2 / critic.gain,
    }
    expect(got, 5, "The penalty does not follow the formula. Differentiate in w alone.", mistakes)


@assignment.check("slope_penalty", marks=4)
def trains_only_the_critic(slope_penalty: Function) -> None:
    """Its gradient reaches the critic, and nothing else."""
    critic, (real, fake, dials), maker = _Bowl(), _samples(), torch.zeros((), requires_grad=True)
    penalty = call(slope_penalty, critic, real + maker, fake + maker, dials, 2.0, shape=())
    require(critic.gain.grad is None, "You wrote to .grad. Use torch.autograd.grad, not backward.")
    require(penalty.requires_grad, "The penalty is a constant to autograd. Use create_graph=True.")
    slopes = torch.autograd.grad(penalty, [critic.gain, maker], materialize_grads=True)
    expect(slopes[0], 20 * critic.gain, "Both slopes need create_graph=True to train the critic.")
    expect(slopes[1], 0, "The penalty reaches whatever made the samples. Detach them first.")


class _Shift(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.theta = nn.Parameter(torch.tensor(0.5))

    def forward(self, w: Tensor, dials: Tensor) -> Tensor:
        return w + self.theta


class _Ramp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.psi = nn.Parameter(0.8 + 0.2 * torch.rand(()))

    def forward(self, w: Tensor, dials: Tensor) -> Tensor:
        return self.psi * w.mean(1) + dials.sum(1)


class _Game:
    """A real sample leads its fake by ψ (2 - θ). The penalty is ψ² / 4, and the leash θ² / 5."""

    def __init__(self, rate: float) -> None:
        self.players = self.editor, self.critic = _Shift(), _Ramp()
        self.optimisers = [torch.optim.SGD(p.parameters(), rate) for p in self.players]

    def state(self) -> tuple[float, float]:
        return self.editor.theta.item(), self.critic.psi.item()

    def play(self, training_step: Function) -> Sequence[float | Tensor]:
        w, given = torch.randn(4, 2), torch.randn(4, 3)
        samples = torch.stack([w + 2, w + self.editor.theta.item()])

        def penalty(critic: _Ramp, real: Tensor, fake: Tensor, dials: Tensor) -> Tensor:
            expect(torch.stack([real, fake]), samples, "Call penalty(critic, real, fake, dials).")
            return critic.psi**2 / 4

        losses = call(training_step, *self.players, *self.optimisers, w + 2, given, w, penalty, 0.1)
        return pair(losses, "Return the two losses.")

    def follow(self, training_step: Function, first: bool) -> None:
        """Play a round at the rate 1/2, and compare it with the derivatives worked by hand."""
        theta, psi = self.state()
        self.play(training_step)
        new_theta, new_psi = self.state()
        hint = "The critic should take one step on its loss, with the penalty."
        stale = (
            "The {}'s step holds a gradient from before. When is it cleared, and who adds to it?"
        )
        wanted = psi + ((2 - theta) * _sigmoid(-psi * (2 - theta)) - psi / 2) / 2
        expect(new_psi, wanted, hint if first else stale.format("critic"))

        def moved(psi: float, leash: float = 0.4) -> float:
            return theta + (psi * _sigmoid(psi * (2 - theta)) - leash * theta) / 2

        mistakes = {
            "The editor never moves. On whose turn should the fakes be detached?": theta,
            "The leash pulls on nothing. On whose turn should fakes be detached?": moved(wanted, 0),
            "Only the leash moves the editor. Do not detach the fakes on its turn.": 0.8 * theta,
            "The editor faced the old critic. Score its fakes again.": moved(psi),
        }
        hint = "The editor should step on its own loss alone. Keep the critic's loss out of it."
        expect(new_theta, moved(wanted), hint if first else stale.format("editor"), mistakes)


def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@assignment.check("training_step", marks=4)
def reports_the_losses(training_step: Function) -> None:
    """It returns the two losses of the text."""
    game = _Game(rate=0)
    psi = game.state()[1]
    losing, winning = (-math.log(_sigmoid(sign * 1.5 * psi)) for sign in (-1, 1))
    critic_loss, editor_loss = game.play(training_step)
    mistakes = {
        "The critic's loss lacks its penalty.": winning,
        "The critic should want the real sample to score higher.": losing + psi**2 / 4,
    }
    expect(critic_loss, winning + psi**2 / 4, "The first result is the critic's loss.", mistakes)
    mistakes = {
        "The editor is on the critic's side. Who should it want to score higher?": winning + 0.05,
        "The editor's loss lacks its leash.": losing,
        "The leash sums over the D entries of an edit.": losing + 0.025,
    }
    expect(editor_loss, losing + 0.05, "The second result is the editor's loss.", mistakes)


@assignment.check("training_step", marks=4)
def moves_both(training_step: Function) -> None:
    """Each player takes a step on its own loss, the critic first."""
    _Game(rate=0.5).follow(training_step, first=True)


@assignment.check("training_step", marks=4)
def starts_afresh(training_step: Function) -> None:
    """A second round owes nothing to the gradients of the first."""
    game = _Game(rate=0.5)
    game.play(training_step)
    game.follow(training_step, first=False)
