# %% [markdown]
# # 6 · Adversarial training in brief
#
# A generator $G$ turns noise $z$ into a sample $G(z)$. We want its samples to be distributed like
# the data, but nobody tells us which noise should become which data point. With no target to
# subtract, what loss can we minimise?

# %% tags=["plot"]
import math
from copy import deepcopy

import torch
from scipy.optimize import linear_sum_assignment
from torch import nn

from course_lib import show
from course_lib.ops import adversarial

torch.manual_seed(0)
angles = torch.arange(8) * math.pi / 4
CENTRES, SPREAD = 2 * torch.stack([angles.cos(), angles.sin()], dim=1), 0.15


def noise(count):
    return torch.randn(count, 2)


def data(count):
    return CENTRES[torch.randint(8, (count,))] + SPREAD * torch.randn(count, 2)


have, want = show.plane("What we have: noise", size=2.3), show.plane("What we want: data", size=2.3)
show.points(have, noise(700), show.GREY)
show.points(want, data(700), show.INK)
show.figure(
    have,
    want,
    caption="**Two clouds and no pairs.** The data are eight clusters in the plane. Think of each "
    "dot as a picture with two pixels.",
    alt="A round Gaussian cloud of dots, and eight tight clusters of dots on a ring.",
)

# %% [markdown]
# The answer of {cite:t}`goodfellow2014gan` is to *learn* the loss. A second network, the
# **critic**, is trained to tell generated samples from real ones, and the generator is trained to
# make it fail.
#
# A pair trained this way is a *generative adversarial network*, or GAN, and every method from here
# on is one. Many papers, and the library's code, call the critic the *discriminator*. It is needed
# only in training.
#
# Here we build one in two dimensions, where we can see the whole distribution and the whole critic,
# and where a run takes seconds. In the code, `noise(n)` and `data(n)` draw from the two clouds
# above.
#
# ## The game
#
# Write $p$ for the distribution of the data and $q$ for that of $G(z)$, the *fakes*. At a point
# $y$, the *densities* $p(y)$ and $q(y)$ say how thickly each kind of sample falls there. The critic
# gives each point a score $f(y)$, any real number, higher for "more real".


# %% tags=["plot"]
def cloud(d, at, xy, colour, label):
    frame = d.box(at, colour=show.RULE, size=(2, 2))
    show.points(d.axes, 0.33 * xy.clamp(-2.8, 2.8) + torch.tensor(at), colour, size=1.7)
    d.note(frame, label, colour=colour)
    return frame


d = show.Diagram(16, 6.2)
z = cloud(d, (1.1, 1.9), noise(200), show.GREY, "noise $z$")
generator = d.trapezoid((4, 1.9), "$G$", show.MAGENTA, narrow="left")
d.note(generator, "generator", colour=show.MAGENTA)
fake = cloud(d, (6.9, 1.9), data(200) + 0.3 * noise(200), show.MAGENTA, "fake $G(z)$")
real = cloud(d, (6.9, 5.1), data(200), show.INK, "real $y$")
critic = d.trapezoid((11, 3.5), "$f$", show.OLIVE, size=(1.8, 2.6))
d.note(critic, "critic", colour=show.OLIVE)
score = d.box((14.4, 3.5), "score", size=(2.4, 1.1))
d.note(score, "high: real\nlow: fake")
d.chain(z, generator, fake)
d.arrow(real, (10, 4), via=[(8.9, 5.1), (8.9, 4)])
d.arrow(fake, (10, 3), via=[(8.9, 1.9), (8.9, 3)])
d.arrow(critic, score)
show.figure(
    d,
    caption="**The generator never sees the data.** All it learns about them arrives through the "
    "critic.",
    alt="Noise passes through the generator to give fake samples. Real and fake samples both pass "
    "through the critic, which gives a score.",
)

# %% [markdown]
# Read $D = \operatorname{sigmoid}(f)$ as the probability that a point is real. Average the
# logarithm of the probability that the critic gives to the right answer, once over the data and
# once over the fakes. The sum is the **value** of the game:
#
# $$
# \begin{aligned}
# V(G, D) = {} & \mathbb{E}_{y} \log D(y) \\
# & + \mathbb{E}_{z} \log\bigl(1 - D(G(z))\bigr).
# \end{aligned}
# $$ (gan-value)
#
# The critic wants $V$ high and the generator wants it low, so together they seek $\min_G \max_D V$.
# An optimiser only goes downhill, and so the critic's loss is $\mathcal{L}_f = -V$. In code we
# never form $D$, which rounds to 0 or 1 when the critic is sure. With
# $\operatorname{softplus}(f) = \log(1 + e^f)$, we use $-\log D = \operatorname{softplus}(-f)$ and
# $-\log(1 - D) = \operatorname{softplus}(f)$.
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: log_critic_loss
# ```
#
# ### What the best critic measures
#
# Hold $G$ still. An expectation is an integral weighted by a density, so the two join into one:
#
# $$
# V = \int \bigl[\, p \log D + q \log(1 - D) \,\bigr] \, dy .
# $$
#
# A critic that can be any function chooses $D$ separately at each point. The bracket is concave in
# $D$, and its derivative $p/D - q/(1 - D)$ vanishes at
#
# $$
# D^* = \frac{p}{p + q}, \qquad f^* = \log \frac{p}{q} .
# $$ (gan-best-critic)
#
# So a classifier estimates a ratio of densities, although it is shown only samples. Now put $D^*$
# back into $V$. With the mixture $m = (p + q)/2$ we have $D^* = p/2m$ and $1 - D^* = q/2m$, and so
#
# $$
# \begin{aligned}
# \max_D V &= \mathrm{KL}(p \,\|\, m) + \mathrm{KL}(q \,\|\, m) - \log 4 \\
# &= 2\,\mathrm{JS}(p, q) - \log 4 .
# \end{aligned}
# $$ (gan-js)
#
# Here $\mathrm{KL}(p \,\|\, m) = \int p \log(p/m) \, dy$ is the Kullback–Leibler divergence, which
# is positive unless $p = m$. The mean of the two KL terms is the Jensen–Shannon divergence
# $\mathrm{JS}$, which is zero only when $q = p$.
#
# That is the promise: against the best critic, the best generator reproduces the data. The slider
# shows the catch, for two Gaussians on a line.

# %% tags=["plot"]
line = torch.linspace(-8, 18, 521, dtype=torch.float64)


def gaussian(mean):
    return (-((line - mean) ** 2) / 2).exp() / math.sqrt(2 * math.pi)


def best_value(gap):
    p, q = gaussian(0), gaussian(gap)
    return torch.trapezoid(p * (p / (p + q)).log() + q * (q / (p + q)).log(), line).item()


def two_gaussians(gap):
    p, q = gaussian(0), gaussian(gap)
    left = show.plot("The best critic", (3.4, 2.3), xlabel="$y$", xlim=(-4, 13), ylim=(0, 1.05))
    left.set(xticks=[0, 5, 10], yticks=[0, 0.5, 1])
    left.fill_between(line, p, color=show.INK, alpha=0.3, lw=0, label="data $p$")
    left.fill_between(line, q, fc=(show.MAGENTA, 0.1), ec=show.MAGENTA, ls="--", label="fakes $q$")
    left.plot(line, p / (p + q), color=show.OLIVE, label="critic $D^*$")
    left.legend(loc="upper right")
    right = show.plot("The value that it reaches", (3.4, 2.3), xlabel="gap between the means")
    gaps = torch.linspace(0, 10, 51)
    right.plot(gaps, [best_value(g) for g in gaps])
    right.plot(gap, best_value(gap), "o", color=show.MAGENTA, markersize=8)
    right.set_yticks([-math.log(4), -math.log(2), 0], ["−log 4", "−log 2", "0"])
    return left, right


show.slider(
    two_gaussians,
    range(11),
    "Gap",
    start=2,
    caption="**Far is as bad as very far.** Once the two distributions stop overlapping, the best "
    "critic is always right and the value stays at 0. Moving the fakes a little closer earns nothing.",
    alt="Two Gaussian densities with the best critic between them, and the value of the game, which "
    "rises from minus log 4 and levels off at zero as the gap grows.",
)

# %% tags=["check"]
assert math.isclose(best_value(0), -math.log(4), abs_tol=1e-6)
assert best_value(2) - best_value(1) > 0.3 and 0 < best_value(10) - best_value(8) < 1e-3

# A classifier that sees only samples finds log p/q, here 2 - 2y, and reaches the predicted value.
slope_and_offset = torch.zeros(2, requires_grad=True)
samples = torch.randn(2, 50_000) + torch.tensor([[0.0], [2.0]])
for _ in range(300):
    loss = adversarial.log_critic_loss(*(slope_and_offset[0] * samples + slope_and_offset[1]))
    slope_and_offset = slope_and_offset - torch.autograd.grad(loss, slope_and_offset)[0]
assert torch.allclose(slope_and_offset, torch.tensor([-2.0, 2.0]), atol=0.1)
assert math.isclose(-loss.item(), best_value(2), abs_tol=0.02)

# %% [markdown]
# For pictures, no overlap is the usual case. They fill a vanishing part of pixel space, and a new
# generator's outputs lie somewhere else. What saves us is that a network is not the best critic: it
# is a ramp between the two sets, and a ramp has a slope to climb. How much of that slope
# reaches the generator depends on its loss.
#
# ## Three losses for the generator
#
# ### Non-saturating
#
# The generator's share of $V$ is its second term, the **minimax** loss. Differentiate that with
# respect to a fake's score, and compare it with a loss that asks for the label "real":
#
# $$
# \begin{aligned}
# \frac{\partial}{\partial f} \log(1 - D) &= -D, \\[4pt]
# \frac{\partial}{\partial f} \bigl(-\log D\bigr) &= -(1 - D).
# \end{aligned}
# $$ (gan-slopes)
#
# Both push the score up, but they weigh the samples in opposite ways. The minimax loss ignores a
# fake that is plainly wrong, where $D \approx 0$. The second gives that fake the most weight. It is
# the **non-saturating** loss, $\mathcal{L}_G = -\mathbb{E}_z \log D(G(z))$.
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: minimax_loss
# ```
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: non_saturating_loss
# ```
#
# To see the difference, freeze a new generator, let a critic learn to reject it, and measure the
# gradient that each loss would send to the generator's weights.


# %%
def network(outputs):
    hidden = [nn.Linear(2, 64), nn.LeakyReLU(0.2), nn.Linear(64, 64), nn.LeakyReLU(0.2)]
    return nn.Sequential(*hidden, nn.Linear(64, outputs))


def gradient_size(loss, net):
    parts = torch.autograd.grad(loss, net.parameters(), retain_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts]).norm().item()


G, f = network(2), network(1)
optimiser = torch.optim.Adam(f.parameters(), lr=2e-3)
minimax, non_saturating = [], []
for _ in range(150):
    scores = f(G(noise(128)))
    minimax.append(gradient_size(adversarial.minimax_loss(scores), G))
    non_saturating.append(gradient_size(adversarial.non_saturating_loss(scores), G))
    optimiser.zero_grad()
    adversarial.log_critic_loss(f(data(128)), scores).backward()
    optimiser.step()

print(f"The non-saturating gradient ends {non_saturating[-1] / minimax[-1]:.0f} times larger.")

# %% tags=["plot"]
scores = torch.linspace(-6, 4, 101)
shapes = show.plot("The loss for one fake", xlabel="its score $f$")
shapes.plot(scores, [adversarial.minimax_loss(s) for s in scores], "--", label="minimax")
shapes.plot(scores, [adversarial.non_saturating_loss(s) for s in scores], label="non-saturating")
shapes.legend()
sizes = show.plot("The generator's gradient", xlabel="steps of the critic", yscale="log")
sizes.plot(minimax, "--", lw=1.2, label="minimax")
sizes.plot(non_saturating, label="non-saturating")
sizes.legend(loc="center right")
show.figure(
    shapes,
    sizes,
    caption="**A confident critic silences the minimax loss.** Rejected fakes sit at the left of the "
    "first plot, where one curve is flat and the other is steepest.",
    alt="Left: the minimax loss is flat for low scores and the non-saturating loss is steep. Right: "
    "as the critic trains, the minimax gradient falls and the non-saturating gradient grows.",
)

# %% tags=["check"]
assert non_saturating[-1] > 100 * minimax[-1]
assert minimax[-1] < max(minimax) / 5 and non_saturating[-1] > non_saturating[0]

# %% [markdown]
# The two gradients end more than a hundred times apart. Notice what we gave up: the generator no
# longer minimises $V$, so equation {eq}`gan-js` no longer describes what it descends. Papers still
# write "$\min_G \max_D V$", but their code has **two losses, one for each optimiser**, and
# $\mathcal{L}_G \neq -\mathcal{L}_f$.
#
# ### Least squares
#
# {cite:t}`mao2017lsgan` drop the sigmoid and treat the labels as targets of a regression:
#
# $$
# \begin{aligned}
# \mathcal{L}_f &= \mathbb{E}_y \bigl(f(y) - 1\bigr)^2 + \mathbb{E}_z f(G(z))^2, \\
# \mathcal{L}_G &= \mathbb{E}_z \bigl(f(G(z)) - 1\bigr)^2 .
# \end{aligned}
# $$ (gan-least-squares)
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: least_squares_critic_loss
# ```
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: least_squares_generator_loss
# ```
#
# A parabola has no flat tail, and the critic gains nothing by driving its scores to infinity.
# [CycleGAN](12-cyclegan.py) trains with this pair. But the best critic is again $p/(p + q)$, so it
# still measures overlap and not distance (exercise 1).
#
# ### Wasserstein
#
# To measure distance, ask how far the mass of $q$ must travel, on average, to become $p$. The least
# answer is the Wasserstein distance $W_1$: the transport problem of
# [lesson 2](02-transport-and-adain.py), with the distance not squared. For the two Gaussians of the
# slider it is simply the gap, so it never levels off. By a theorem called Kantorovich–Rubinstein
# duality, it is also the value of a game {cite:p}`arjovsky2017wgan`:
#
# $$
# W_1 = \max_{\lVert \nabla f \rVert \le 1} \; \mathbb{E}_y f(y) - \mathbb{E}_z f(G(z)) .
# $$ (gan-wasserstein)
#
# One half of this is easy to see. If $f$ has slope at most 1, then moving a fake by a distance $r$
# raises its score by at most $r$. Any plan that carries $q$ to $p$ must therefore travel at least
# the difference in mean score. Duality says that the best $f$ leaves no slack.
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: wasserstein_critic_loss
# ```
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: linear_generator_loss
# ```
#
# The limit on the slope is essential: without it, the critic could scale its scores up for ever.
# {cite:t}`gulrajani2017wgangp` replace the limit by a penalty, at random points $\hat y$ on the
# segments between real and fake samples. With this gradient penalty, of weight $\lambda$, the
# method is called WGAN-GP.
#
# $$
# \lambda \, \mathbb{E}_{\hat y} \bigl( \lVert \nabla f(\hat y) \rVert - 1 \bigr)^2
# $$ (gan-gp)
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: gradient_penalty
# ```
#
# ## R1: friction for the game
#
# A good gradient is not enough, because two players who each go downhill can go round in circles.
# {cite:t}`mescheder2018r1` give a tiny example. The data is the single point 0, the
# generator is a single point $\theta$, and the critic is a line $f(y) = \psi y$.
#
# Up to a constant, $V = -\operatorname{softplus}(\psi\theta)$. Near the solution
# $\theta = \psi = 0$ that is $-\psi\theta/2$. The generator descends it and the critic climbs it.
# With a dot for the rate of change during training,
#
# $$
# \dot\theta = \tfrac12 \psi, \qquad \dot\psi = -\tfrac12 \theta .
# $$
#
# This is a spring with no friction. When the generator reaches the data, the critic is at its
# steepest, and pushes it out the other side. The cure is to charge the critic for having a slope
# *at the real data*. This is the **R1 penalty**, with weight $\gamma$:
#
# $$
# R_1 = \frac{\gamma}{2} \, \mathbb{E}_y \lVert \nabla f(y) \rVert^2 .
# $$ (gan-r1)
#
# ```{literalinclude} ../course_lib/ops/adversarial.py
# :pyobject: r1_penalty
# ```
#
# In our example $R_1 = \gamma\psi^2/2$, which adds $-\gamma\psi$ to $\dot\psi$. Eliminate $\psi$,
# and $\gamma$ appears exactly where a physicist would put friction:
#
# $$
# \ddot\theta + \gamma \, \dot\theta + \tfrac14 \theta = 0 .
# $$ (gan-spring)


# %% tags=["plot"]
def one_point_game(gamma, rate=0.1, steps=600):
    theta, psi = torch.tensor(1.0, requires_grad=True), torch.tensor(0.0, requires_grad=True)
    path = [(1.0, 0.0)]
    for _ in range(steps):
        loss = adversarial.log_critic_loss(psi * 0, psi * theta)
        loss = loss + gamma * adversarial.r1_penalty(psi.view(1, 1))
        psi.data -= rate * torch.autograd.grad(loss, psi)[0]
        theta.data -= rate * torch.autograd.grad(adversarial.minimax_loss(psi * theta), theta)[0]
        path.append((theta.item(), psi.item()))
    return torch.tensor(path)


paths = {gamma: one_point_game(gamma) for gamma in (0, 0.03, 0.1, 0.3, 1, 3, 10)}


def orbit(gamma):
    theta, psi = paths[gamma].T
    limits = {"ylim": (-1.2, 1.2), "yticks": [-1, 0, 1]}
    both = show.plot("Both players", (2.6, 2.5), xlim=(-1.2, 1.2), aspect="equal", **limits)
    both.set(xlabel=r"generator $\theta$", ylabel=r"critic $\psi$", xticks=[-1, 0, 1])
    both.plot(theta, psi, color=show.OLIVE, lw=1.4)
    both.plot(0, 0, "+", color=show.INK, markersize=9)
    both.plot(theta[-1], psi[-1], "o", color=show.MAGENTA)
    alone = show.plot("The generator", (3.6, 2.5), xlabel="step", ylabel=r"$\theta$", **limits)
    alone.axhline(0, color=show.INK, lw=1)
    alone.plot(theta, color=show.MAGENTA)
    return both, alone


show.slider(
    orbit,
    paths,
    "R1 weight γ",
    start=2,
    caption="**Too little friction, enough, and too much.** At $\\gamma = 0$ the players circle the "
    "solution, marked by the cross. Near $\\gamma = 1$ they reach it without overshooting. At $\\gamma = 10$ the "
    "critic is so flat that the generator crawls.",
    alt="The path of generator and critic in the plane, and the generator's position over time.",
)

# %% tags=["check"]
remaining = {gamma: path[-1].norm().item() for gamma, path in paths.items()}
assert 0.9 < remaining[0] < 1.1
assert min(remaining, key=remaining.get) == 1 and remaining[1] < 1e-6 and remaining[10] > 0.1

# %% [markdown]
# When $q = p$ the best critic is constant, so R1 costs it nothing and leaves the solution where it
# was. StyleGAN2 ([lesson 9](09-stylegan2.py)) trains with the non-saturating loss and R1.
#
# ## The loop
#
# Both penalties need the critic's slope with respect to its *input*. The argument
# `create_graph=True` keeps that slope differentiable. Without it the penalty would be a constant to
# the optimiser.


# %%
def slope(f, points):
    points = points.detach().requires_grad_()
    return torch.autograd.grad(f(points).sum(), points, create_graph=True)[0]


def critic_loss(f, real, fake, objective, r1=0, gp=0):
    loss = objective.critic(f(real), f(fake))
    if r1:
        loss = loss + r1 * adversarial.r1_penalty(slope(f, real))
    if gp:
        between = torch.lerp(real, fake, torch.rand(len(real), 1))
        loss = loss + gp * adversarial.gradient_penalty(slope(f, between))
    return loss


# %% [markdown]
# Here is the whole algorithm. An `objective` is a pair of the losses above. Nobody trains the
# critic to its optimum: the two networks take one step each, in turn.


# %%
def train(objective, steps=3000, rates=(2e-3, 4e-3), **penalties):
    G, f = network(2), network(1)
    G_optimiser = torch.optim.Adam(G.parameters(), rates[0], betas=(0.5, 0.99), fused=True)
    f_optimiser = torch.optim.Adam(f.parameters(), rates[1], betas=(0.5, 0.99), fused=True)
    for step in range(steps + 1):
        real, fake = data(128), G(noise(128))

        f_loss = critic_loss(f, real, fake.detach(), objective, **penalties)
        f_optimiser.zero_grad()
        f_loss.backward()
        f_optimiser.step()

        G_loss = objective.generator(f(fake))  # scored afresh, by the updated critic
        G_optimiser.zero_grad()
        G_loss.backward()
        G_optimiser.step()

        yield step, G, f, f_loss.item(), G_loss.item()
        for optimiser, rate in zip((G_optimiser, f_optimiser), rates, strict=True):
            optimiser.param_groups[0]["lr"] = rate * min(1, 2 - 2 * step / steps)  # fade out


# %% [markdown]
# ### What is detached
#
# The same fakes are used twice, once with `detach()` and once without. The difference is how far
# back the gradient may travel.

# %% tags=["plot"]
d = show.Diagram(16, 6.9)
for y, title, loss in [(5.1, "The critic's turn", "f"), (1.6, "The generator's turn", "G")]:
    d.text((0.1, y + 1.35), title, ha="left", weight="bold")
    colours = (show.GREY, show.OLIVE) if loss == "f" else (show.MAGENTA, show.GREY)
    z = d.text((0.5, y), "$z$")
    generator = d.trapezoid((3, y), "$G$", colours[0], size=(1.6, 1.5), narrow="left")
    critic = d.trapezoid((10.6, y), "$f$", colours[1], size=(1.6, 1.5))
    end = d.box((14.6, y), rf"$\mathcal{{L}}_{loss}$", size=(1.6, 1.1))
    cut = [d.box((6.8, y), "detach", size=(2.3, 0.9))] if loss == "f" else []
    d.chain(z, generator, *cut, critic, end)
    learner, colour = (critic, show.OLIVE) if loss == "f" else (generator, show.MAGENTA)
    back = [(end.x, y - 1.45), (learner.x, y - 1.45)]
    d.arrow(end, learner, colour=colour, via=back, dashed=True)
    d.text((12.6, y - 1.05), "gradient", colour)
show.figure(
    d,
    caption="**Each turn changes one network**, where the dashed arrow ends. The generator's "
    "gradient passes through the critic, whose weights stay as they are.",
    alt="On the critic's turn the fakes are detached and the gradient stops at the critic. On the "
    "generator's turn it runs back through the critic to the generator.",
)

G, f, log = network(2), network(1), adversarial.OBJECTIVES["log"]
real, fake = data(128), G(noise(128))
cases = {
    "Critic's, fakes detached": log.critic(f(real), f(fake.detach())),
    "Critic's, not detached": log.critic(f(real), f(fake)),
    "Generator's, not detached": log.generator(f(fake)),
    "Generator's, fakes detached": log.generator(f(fake.detach())),
}
reach = [(name, gradient_size(loss, G), gradient_size(loss, f)) for name, loss in cases.items()]
show.table(
    reach,
    ["Loss", "To $G$", "To $f$"],
    "**The size of the gradient that reaches each network.** The loop uses the first and third rows.",
    digits=3,
)

# %% tags=["check"]
to_G, to_f = zip(*(row[1:] for row in reach), strict=True)
assert to_G[0] == to_G[3] == 0 and to_G[1] > 0 and to_G[2] > 0
assert math.isclose(to_f[0], to_f[1], rel_tol=1e-5) and to_f[2] > 0

# %% [markdown]
# - **On the critic's turn, detach.** The critic's own gradient is the same either way. Detaching
#   saves a backward pass through $G$, and keeps out of $G$ a gradient that would teach it to be
#   caught.
# - **On the generator's turn, never detach.** The gradient to $G$ would be zero. Nothing would
#   raise an error, and $G$ would never learn.
# - **Clear gradients just before `backward`.** The generator's loss also leaves a gradient in the
#   critic, one that would teach it to be fooled.
#
# ## Four games, one data set
#
# Now we train. The helper `record` keeps the losses, and copies of both networks at a few steps.

# %% tags=["setup"]
TEST_NOISE = noise(800)
TEST_DATA = CENTRES.repeat(100, 1) + SPREAD * torch.randn(800, 2)
STOPS = (0, 25, 50, 100, 200, 400, 700, 1000, 1500, 2000, 3000)


def record(training, stops=STOPS):
    run = {"fakes": {}, "critics": {}, "losses": []}
    for step, G, f, *losses in training:
        run["losses"].append(losses)
        if step in stops:
            run["fakes"][step], run["critics"][step] = G(TEST_NOISE).detach(), deepcopy(f)
    return run


def distance(samples):
    """W1 to the test data: the mean distance under the best one-to-one matching."""
    costs = torch.cdist(samples, TEST_DATA)
    return costs[linear_sum_assignment(costs)].mean().item()


def coverage(samples):
    """The clusters with a fifth of their fair share, and the share of samples in no cluster."""
    gaps, nearest = torch.cdist(samples, CENTRES).min(dim=1)
    inside = gaps < 3 * SPREAD
    found = (nearest[inside].bincount() >= len(samples) / 40).sum().item()
    return found, 1 - inside.float().mean().item()


def landscape(title, run, step, size=2.2):
    """The fakes and the clusters, over the critic's ranking of the plane."""
    axes, side = show.plane(title, size=size), torch.linspace(-3, 3, 48)
    scores = run["critics"][step](torch.cartesian_prod(side, side)).detach().view(48, 48).T
    levels = scores.quantile(torch.tensor([0.4, 0.6, 0.75, 0.87, 0.95, 1]))
    shades = [(show.OLIVE, alpha) for alpha in (0.05, 0.11, 0.18, 0.26, 0.36)]
    axes.contourf(side, side, scores, levels, colors=shades)
    turn = torch.linspace(0, 2 * math.pi, 25)
    for x, y in CENTRES:
        axes.plot(x + 3 * SPREAD * turn.cos(), y + 3 * SPREAD * turn.sin(), color=show.INK, lw=0.6)
    show.points(axes, run["fakes"][step][:500], show.MAGENTA, size=2.2)
    return axes


# %%
games = adversarial.OBJECTIVES
runs = {
    "Non-saturating": record(train(games["log"])),
    "Non-saturating + R1": record(train(games["log"], r1=0.1)),
    "Least squares": record(train(games["least-squares"])),
    "WGAN-GP": record(train(games["wgan-gp"], gp=0.1)),
}

# %% tags=["plot"]
show.slider(
    lambda step: [landscape(name, run, step) for name, run in runs.items()],
    STOPS,
    "Step",
    start=-1,
    caption="**Drag back to the start and watch them learn.** Dots are fakes, and rings mark the "
    "clusters of the data. The shading is strongest where the critic's score is highest, and the fakes "
    "climb towards it.",
    alt="Samples of four generators, which spread from the centre to the eight clusters.",
)

finals = {name: run["fakes"][3000] for name, run in runs.items()} | {"Fresh real data": data(800)}
results = {name: (distance(samples), *coverage(samples)) for name, samples in finals.items()}
show.table(
    [(name, w1, found, f"{strays:.0%}") for name, (w1, found, strays) in results.items()],
    ["Samples", "$W_1$", "Clusters", "Strays"],
    "**After 3,000 steps.** $W_1$ is computed exactly, between 800 samples and 800 data points, so "
    "even real data does not score 0. A stray lies outside every ring.",
    digits=2,
)

# %% [markdown]
# All four games find the ring, and end several times closer to the data than they began. Do not
# rank them from this table. It shows one run of each, with learning rates that were tuned for none
# of them.
#
# ### The loss is not a progress bar
#
# In ordinary training a falling loss means progress. Here each loss is measured against an opponent
# that keeps changing.

# %% tags=["plot"]
run = runs["Non-saturating + R1"]
losses = torch.tensor(run["losses"])
progress = [distance(run["fakes"][step]) for step in STOPS]

steps = {"xlabel": "step", "xscale": "symlog", "xlim": (0, 3000)}
seen = show.plot("What the optimisers see", ylim=(0, 2), **steps)
shown = torch.logspace(0, math.log10(3001), 300).long().unique() - 1
seen.plot(shown, losses[shown, 0], "--", color=show.OLIVE, lw=1.2, label=r"critic, $\mathcal{L}_f$")
seen.plot(shown, losses[shown, 1], color=show.MAGENTA, lw=1.2, label=r"generator, $\mathcal{L}_G$")
seen.set_yticks([0, math.log(2), math.log(4)], ["0", "log 2", "log 4"])
seen.legend(loc="lower right")
truth = show.plot("What we care about", ylabel="$W_1$ to the data", ylim=(0, 2.5), **steps)
truth.plot(STOPS, progress, "o-", clip_on=False)
for axes in (seen, truth):
    axes.set_xscale("symlog", linthresh=10, linscale=0.5)
    axes.set_xticks([0, 10, 100, 1000], ["0", "10", "100", "1,000"])
show.figure(
    seen,
    truth,
    caption="**The losses end where they began**, while the distance to the data falls several times "
    "over. This is the run with R1.",
    alt="The critic's loss starts and ends near log 4 and the generator's near log 2, while the "
    "Wasserstein distance falls from about 2 to about 0.2.",
)

# %% tags=["check"]
for name in runs:
    w1, found, strays = results[name]
    assert w1 < distance(runs[name]["fakes"][0]) / 3 and found >= 6, name
    assert results["Fresh real data"][2] < strays < 0.4, name
for moment in (losses[0], losses[-200:].mean(0)):
    assert torch.allclose(moment, torch.tensor([math.log(4), math.log(2)]), atol=0.2)
assert progress[-1] < progress[0] / 4

# %% [markdown]
# A critic that answers $D = 1/2$ everywhere has $\mathcal{L}_f = \log 4$ and gives
# $\mathcal{L}_G = \log 2$. It answers so at the start because it knows nothing, and at the end
# because there is little left to know. The losses cannot tell these two states apart. Judge a
# generator by its samples, and by a distance that it was not trained on.
#
# ## Where it fails
#
# **Strays.** Look again at the threads of fakes between the clusters. The noise is one connected
# cloud and $G$ is continuous, so its output is connected too. Training can make the bridges thin,
# but it cannot cut them. In a generator of pictures, a point on a bridge is a blend of two kinds of
# thing.
#
# **Mode collapse.** A *mode* is a peak of a distribution, such as one of our clusters, and a
# generator can lose most of them. The theory has the critic reply to each generator:
# $\min_G \max_D$. If the generator is much the faster learner, the order is in effect reversed. The
# best reply to a *fixed* critic is to send every $z$ to the one point with the highest score, since
# no term of $\mathcal{L}_G$ asks for variety. Let us give the generator 25 times the critic's
# learning rate.

# %%
hurried = record(train(games["log"], steps=600, rates=(1e-2, 4e-4)), range(60, 261, 20))
print("Clusters found:", [coverage(fakes)[0] for fakes in hurried["fakes"].values()])

# %% tags=["plot"]
show.slider(
    lambda step: landscape("A generator that outruns its critic", hurried, step, size=3.1),
    hurried["fakes"],
    "Step",
    start=5,
    caption="**A chase.** The fakes do not spread out: they all run after the critic's favourite "
    "region, at times right out of the frame. The critic learns to distrust that region, and the "
    "crowd moves on.",
    alt="The fakes lie to one side of the plane, a different side at different steps.",
)

# %% tags=["check"]
crowds = torch.stack(list(hurried["fakes"].values()))
assert torch.tensor([coverage(fakes)[0] for fakes in crowds]).median() < 4
middles = crowds.mean(dim=1)  # the data's is at the origin
assert middles.norm(dim=1).median() > 0.3 and torch.pdist(middles).max() > 1.5

# %% [markdown]
# Most of the clusters are missing most of the time. A single sample may look perfectly real, so
# collapse shows only when you look at many samples together.
#
# **No say in which input goes where.** Every loss in this lesson depends on $G$ only through $q$.
# Rotate the noise before it enters the generator, and no critic can tell. That is harmless when
# the input is noise. When the input is a photograph to be translated, it means that a perfect score
# says nothing about whether the output shows the same scene. Part III is about closing that gap.
#
# ## Exercises
#
# **1. What least squares measures.** Find the best critic for equation {eq}`gan-least-squares`.
# What is $\mathcal{L}_G$ against it when $q = p$, and when $p$ and $q$ do not overlap?
#
# :::{dropdown} Solution
# At each point the critic minimises $p (f - 1)^2 + q f^2$, so $f^* = p/(p + q)$. Then
#
# $$
# \mathcal{L}_G = \int \frac{q^3}{(p + q)^2} \, dy .
# $$
#
# This is $1/4$ when $q = p$. With no overlap, $p = 0$ wherever $q > 0$, and it is 1 whatever the
# distance. Like $\mathrm{JS}$, it levels off.
# :::
#
# **2. The best friction.** Solve equation {eq}`gan-spring`. Which $\gamma$ brings the generator
# home fastest, and how fast does it come when $\gamma$ is large?
#
# :::{dropdown} Solution
# Try $\theta = e^{st}$. Then $s^2 + \gamma s + 1/4 = 0$, and
#
# $$
# s = \tfrac12 \bigl(-\gamma \pm \sqrt{\gamma^2 - 1}\bigr).
# $$
#
# Below $\gamma = 1$ the roots are complex, and the spiral shrinks at the rate $\gamma/2$. Above it
# the slower root is about $-1/(4\gamma)$ for large $\gamma$. The best rate is $1/2$, at
# $\gamma = 1$. That number belongs to this example: a slope depends on the units of the data, so
# $\gamma$ must be chosen again for each data set.
# :::
#
# **3. A penalty is not a constraint.** Put the fakes at 0 and the data at $d > 0$, and let
# $f(y) = \psi y$. Find every local minimum of the WGAN-GP critic's loss. The paper's weight is
# $\lambda = 10$ and we used 0.1. Predict what 10 does to our run, then try it.
#
# :::{dropdown} Solution
# The loss is $-\psi d + \lambda(\lvert\psi\rvert - 1)^2$. Its lowest point is at
# $\psi = 1 + d/(2\lambda)$, so the critic is too steep and its difference in scores overestimates
# $W_1 = d$.
#
# If $d < 2\lambda$ there is a second minimum, at $\psi = -1 + d/(2\lambda)$. This critic slopes the
# *wrong way*, and to turn round it must pass through slope 0, which the penalty punishes. On a line
# there is no way round that barrier. It is a likely reason for what happens in the plane: with
# $\lambda = 10$ our run stays much further from the data. (The paper also gives its critic five
# steps for each one of the generator's.)
# :::

# %% tags=["solution"]
stiff, soft = (
    sum(distance(run["fakes"][step]) for step in (1000, 1500, 2000, 3000)) / 4
    for run in (record(train(games["wgan-gp"], gp=10)), runs["WGAN-GP"])
)
print(f"From step 1,000 on, W1 averages {stiff:.2f} with λ = 10 and {soft:.2f} with λ = 0.1.")
assert stiff > 1.5 * soft

# %% [markdown]
# **4. Does saturation matter here?** Train with the true minimax loss, whose gradient we saw fade.
# Predict the result first.
#
# :::{dropdown} Solution
# It trains well. The gradient faded when the generator was frozen and the critic ran ahead. In the
# loop, the fakes spread out before the critic can become sure. Adam also divides each gradient by
# its recent size, which restores a gradient that is merely small. Saturation is a danger when the
# critic wins early and keeps winning, as it easily does on pictures.
# :::

# %% tags=["solution"]
zero_sum = adversarial.Objective(adversarial.log_critic_loss, adversarial.minimax_loss)
run = record(train(zero_sum))
fakes, surest = run["fakes"][3000], min(f_loss for f_loss, _ in run["losses"])
print(f"W1 is {distance(fakes):.2f}, with {coverage(fakes)[0]} clusters found.")
print(f"The critic's loss never fell below {surest:.2f}.")
assert distance(fakes) < 0.6 and coverage(fakes)[0] >= 6 and surest > 0.2
