# %% [markdown]
# # Assignment 6 · A critic with a temperature
#
# A scanner has flattened a drawing into a line. By the end of this notebook, a network trained on your own
# loss will have drawn it again, and you will know where three plausible losses fall short.
#
# Lessons 14, 18 and 19 solved transport exactly. You will solve it *softly*, with one knob that runs from
# $W_1$ to the blurring LK distance. Then you will prove how far off your answer can be, and cure its blur.
#
# **Plan on three to five hours.** No GPU is needed. There are six functions (60 marks) and six
# written questions (40 marks).
#
# - On Colab, first choose **File → Save a copy in Drive**. Hand in the `.ipynb`, with its outputs.
# - `check(function)` marks a function on new random inputs, and gives a hint if it fails. Keep each
#   function's name and arguments, and do not change a tensor argument in place. Add any helpers and
#   cells that you like. Each task is marked on its own, so you can skip one and come back.
# - Write each answer under its bold label, with `$...$` for mathematics. You may paste in a picture,
#   or add cells before the line *End of answer*.

# %%
import math

import torch
from torch import nn

from course_lib import ops, show
from course_lib.grading import checker, training_steps
from course_lib.ops.distances import transport_cost

check = checker("6-theory")

# %% [markdown]
# As in lesson 18, a "picture" has two pixels, and so is a point in the plane. The clean pictures $x$ form a
# drawing. Our known operator $H$ measures the first pixel, and fills the second with zero. All distances are
# Euclidean.


# %%
def deal(count):
    """Random numbers from 0 to 4. Each run of five has them all, so a small batch goes further."""
    return torch.rand(count // 5, 5).argsort(1).flatten()


def clean_points(count):
    """Points on the five strokes of a fish, spread evenly from its nose to its tail."""
    t = (torch.arange(count) + torch.rand(count)) / count
    stroke = (deal(count) - 2) / 2
    body = 0.5 * (math.pi * t / 0.78).sin().clamp(min=0) ** 0.7
    fin = (stroke == 1) * (0.28 - 2.4 * (t - 0.42).abs()).clamp(min=0)
    height = stroke * torch.maximum(body, 0.08 * t + 2.2 * (t - 0.76).clamp(min=0)) + fin
    return torch.stack([2.2 * t - 1.1, height + 0.08 * (7 * t).sin()], 1)


def measure(x):
    return x * torch.tensor([1.0, 0.0])


def drawing(title, points, measured, size=2.3):
    """Each dot has the colour of the measurement that it belongs to."""
    axes = show.plane(title, 1.25, size)
    axes.scatter(*points.detach().T, c=measured[:, 0], s=4, lw=0, cmap="turbo", vmin=-1.1, vmax=1.1)
    return axes


torch.manual_seed(0)
test_clean = clean_points(training_steps(1500, quick=250))
test_measured = measure(test_clean)
show.figure(
    drawing("Clean", test_clean, test_measured),
    drawing("Measured", test_measured, test_measured),
    caption="**The job:** from the right, recover the left. A dot's colour is its measurement.",
    alt="A fish made of dots in rainbow order, and the same dots on a level line.",
)

# %% [markdown]
# ## 1. Transport, softened
#
# Let $n$ points have the masses $a_i$, and $m$ others the masses $b_j$. Both are positive and sum to 1. A
# **plan** $P \ge 0$ has row sums $a$ and column sums $b$. With costs $C_{ij}$, the exact problem is to minimise
# $\sum P_{ij} C_{ij}$, and we call its value $W$. Now also charge a plan for departing from the independent one,
# at a **temperature** $\tau > 0$:
#
# $$
# W_\tau = \min_P \; \sum_{i,j} P_{ij} C_{ij} + \tau \sum_{i,j} P_{ij} \log \frac{P_{ij}}{a_i b_j} .
# $$
#
# The last sum is lesson 6's KL divergence, with $0 \log 0 = 0$. It is convex in $P$.

# %% [markdown]
# **Question 1 (7 marks).**
#
# 1. Use Lagrange multipliers to show that the best plan is $P_{ij} = a_i b_j \exp\bigl((f_i + g_j - C_{ij}) / \tau\bigr)$
#    for some $f$ and $g$. You may assume that no entry is 0.
# 2. Given $g$, find the $f$ that makes the row sums right.
# 3. Let the costs be distances and $a_i = 1/n$. Prove that $W_1 \le W_\tau \le \min(\mathrm{LK},\; W_1 + \tau \log n)$.

# %% [markdown]
# **Answer 1.**
#
# 1. With multipliers $\alpha_i$ and $\beta_j$ for the sums, the derivative in $P_{ij}$ vanishes when
#    $C_{ij} + \tau \log(P_{ij} / a_i b_j) + \tau = \alpha_i + \beta_j$. Put $f_i = \alpha_i - \tau$ and $g_j = \beta_j$.
# 2. Summing over $j$ must give $a_i$, so $f_i = -\tau \log \sum_j b_j \exp\bigl((g_j - C_{ij}) / \tau\bigr)$.
# 3. The divergence is never negative, which gives the floor. Any one plan gives a ceiling. The independent plan
#    has no divergence, and costs LK. The exact plan costs $W_1$, and since $P_{ij} \le b_j$, each of its logarithms
#    is at most $\log n$.
#
# *Marking: the form 2, the update 2, and 1 for each of the three bounds.*

# %% [markdown]
# ### Task: `soft_plan` (12 marks)
#
# This is **Sinkhorn's algorithm**. Start with $g = 0$. In each round, first choose $f$ to make the row sums right,
# and then $g$ to make the column sums right. Return the plan after `rounds` rounds, which is at least 1.
#
# $C / \tau$ can reach the thousands, where `exp` gives 0. Keep to logarithms, with `torch.logsumexp`.


# %%
def soft_plan(costs, a, b, temperature, rounds):
    """costs: (n, m). a: (n,). b: (m,). Returns the plan, (n, m)."""
    # BEGIN SOLUTION
    gains, v = -costs / temperature, b.log()  # u and v are f and g over τ, plus the log masses
    for _ in range(rounds):
        u = a.log() - (gains + v).logsumexp(1)
        v = b.log() - (gains + u[:, None]).logsumexp(0)
    return (gains + u[:, None] + v).exp()
    # END SOLUTION


check(soft_plan)

# %% [markdown]
# Match two samples of the drawing, and move each point to the mean of the places where the plan sends it.


# %%
def solver(temperature, rounds):
    """A function from costs to a plan, for points of equal mass."""

    def solve(costs):
        a, b = (torch.full((n,), 1 / n) for n in costs.shape)
        return soft_plan(costs, a, b, temperature, rounds)

    return solve


start, end = clean_points(400), clean_points(400)
plans = {tau: solver(tau, 30)(torch.cdist(start, end)) for tau in (0.02, 0.2, 1)}
means = {tau: plan @ end / plan.sum(1, keepdim=True) for tau, plan in plans.items()}
show.figure(
    *(drawing(f"τ = {tau}", points, start) for tau, points in means.items()),
    caption="**A warm plan hedges.** It spreads each point over many targets, whose mean lies inwards.",
    alt="A fish that shrinks as the temperature rises.",
)

# %% tags=["solution"]
assert (torch.stack(list(means.values())).norm(dim=2).mean(1).diff() < -0.05).all()

# %% [markdown]
# ## 2. A floor and a ceiling
#
# A soft plan, stopped early, is not the exact one. Lesson 14 trapped a cost between two bounds, and so can we,
# without ever solving the exact problem.

# %% [markdown]
# **Question 2 (7 marks).** Call two lists of prices *feasible* if $f_i + g_j \le C_{ij}$ for all $i$ and $j$.
#
# 1. Prove that feasible prices give a floor: $\sum_i a_i f_i + \sum_j b_j g_j \le W$.
# 2. Given any $f$, which $g$ makes the pair feasible and the floor highest?
# 3. Lesson 18's localization theorem needs equal masses. Let two charts be at least $D$ apart, and let the
#    outputs give the first a mass of $w + \delta$ where the targets give it $w$. Choose feasible prices that prove
#    $W_1 \ge D \delta$.

# %% [markdown]
# **Answer 2.**
#
# 1. For any plan, $\sum P_{ij} C_{ij} \ge \sum P_{ij} (f_i + g_j)$. The row and column sums turn the right side into
#    the floor. This holds for the best plan too.
# 2. Each $g_j$ has a positive weight and its own constraints, so it should be as large as they allow:
#    $g_j = \min_i (C_{ij} - f_i)$.
# 3. Give the first chart's outputs $f = D$ and its targets $g = -D$, and all other points 0. Then $f_i + g_j$ is
#    positive only for a trip from the first chart to the second, which costs at least $D$. The floor is
#    $D(w + \delta) - Dw$.
#
# *Marking: the proof 2, the best prices 2, the choice 2, checking that it is feasible 1.*

# %% [markdown]
# ### Task: `dual_floor` (8 marks)
#
# Start from any guess $f$. Find the best $g$ for it, then the best $f$ for that $g$, and return their floor.


# %%
def dual_floor(costs, a, b, f):
    """costs: (n, m). a and f: (n,). b: (m,). Returns a number, or a scalar tensor."""
    # BEGIN SOLUTION
    g = (costs - f[:, None]).amin(0)
    return a @ (costs - g).amin(1) + b @ g
    # END SOLUTION


check(dual_floor)

# %% [markdown]
# ### Task: `repair_plan` (8 marks)
#
# Any true plan gives a ceiling, but an unfinished one has the wrong sums. Repair it in three moves.
#
# 1. Scale down each row whose sum is above its $a_i$, so that it is exactly $a_i$. Leave the others.
# 2. Then do the same for the columns and $b$.
# 3. Rows and columns now fall short by $r_i \ge 0$ and $c_j \ge 0$, with one total $t$. Add $r_i c_j / t$ to each entry.
#
# The table that you are given may have an empty row or column, or may need no repair at all.


# %%
def repair_plan(plan, a, b):
    """plan: (n, m), with no negative entry. a: (n,). b: (m,). Returns a true plan, (n, m)."""
    # BEGIN SOLUTION
    plan = plan * (a / plan.sum(1)).clamp(max=1)[:, None]
    plan = plan * (b / plan.sum(0)).clamp(max=1)
    r, c = (a - plan.sum(1)).clamp(min=0), (b - plan.sum(0)).clamp(min=0)  # against rounding
    return plan + r.outer(c) / r.sum().clamp(min=1e-12)
    # END SOLUTION


check(repair_plan)

# %% [markdown]
# Try them on lesson 14's cost $K$, for the laziest reconstruction, $R(y) = y$. The soft plan supplies a guess for
# $f$: by question 1, the row means of $C + \tau \log P$ are its own $f$, plus a constant.

# %%
x, y = clean_points(100), measure(clean_points(100))
costs = torch.cdist(x, y) + torch.cdist(measure(x), y)
equal, exact = torch.full((100,), 0.01), transport_cost(costs)
TEMPERATURES, floors, ceilings = [1, 0.3, 0.1, 0.03], [], []
for tau in TEMPERATURES:
    plan = soft_plan(costs.double(), equal.double(), equal.double(), tau, 200)
    guess = (costs + tau * plan.log()).mean(1).float()
    floors.append(float(dual_floor(costs, equal, equal, guess)))
    ceilings.append((repair_plan(plan.float(), equal, equal) * costs).sum().item())
axes = show.plot("Trapping K", (4, 2.7), xlabel="temperature", xscale="log")
axes.plot(TEMPERATURES, ceilings, "o-", color=show.MAGENTA, label="your ceiling")
axes.axhline(exact, color=show.INK, ls="--", lw=1, label="exact")
axes.plot(TEMPERATURES, floors, "o-", color=show.OLIVE, label="your floor")
axes.legend()
show.figure(
    axes,
    caption="**Cooling closes the trap.** The gap is a guarantee, and needs no exact solver.",
    alt="Two curves that close in on a level line from above and below as the temperature falls.",
)

# %% tags=["solution"]
assert max(floors) <= exact + 1e-5 <= min(ceilings)
assert ceilings[-1] - floors[-1] < 0.1 * (ceilings[0] - floors[0])

# %% [markdown]
# ## 3. Curing the blur
#
# A warm $W_\tau$ is close to LK, and lesson 19 showed that LK collapses. The cure there was to pay the outputs to
# keep apart. The same cure gives the **Sinkhorn divergence** between outputs $q$ and targets $\nu$:
#
# $$
# S_\tau(q, \nu) = W_\tau(q, \nu) - \tfrac12 W_\tau(q, q) - \tfrac12 W_\tau(\nu, \nu) .
# $$

# %% [markdown]
# **Question 3 (8 marks).** The targets are $\pm 1$ and the outputs $\pm r$, each with mass $1/2$, and $r \ge 0$. For
# this question alone, let the cost be the *squared* distance.
#
# 1. By symmetry a plan has one free number. Show that $W_\tau = 1 + r^2 - \tau \log \cosh(2r / \tau)$.
# 2. Show that the best $r$ is below 1 at every temperature. From which temperature on is it 0?
# 3. Show that the slope of $S_\tau$ in $r$ is 0 at $r = 1$, at every temperature.

# %% [markdown]
# **Answer 3.**
#
# 1. Let a share $p$ go to the near target at the cost $c_1 = (1 - r)^2$, and the rest to the far one at
#    $c_2 = (1 + r)^2$. We minimise $p c_1 + (1-p) c_2 + \tau \bigl(p \log 2p + (1-p) \log 2(1-p)\bigr)$. The best shares
#    are proportional to $e^{-c/\tau}$, and the value is $-\tau \log \tfrac12 (e^{-c_1/\tau} + e^{-c_2/\tau})$. Take out
#    the common factor $e^{-(1 + r^2)/\tau}$.
# 2. The slope is $2r - 2\tanh(2r/\tau)$, which is positive for $r \ge 1$. The tanh is concave, with slope $2/\tau$ at
#    0. So for $\tau \ge 2$ it never rises above $r$, and the outputs collapse to 0. For $\tau < 2$ they do not.
# 3. The outputs' costs to themselves are 0 and $4r^2$, so $W_\tau(q, q) = 2r^2 - \tau \log\cosh(2r^2/\tau)$. The slope of
#    $S_\tau$ is then $2r \tanh(2r^2/\tau) - 2\tanh(2r/\tau)$, which vanishes at 1.
#
# *Marking: the value 3, below 1 and the threshold 1 each, the outputs' own term 2, the slope 1.*

# %% [markdown]
# ### Task: `fair_loss` (12 marks)
#
# Return $S_\tau$ for two sets of points with equal masses, with the plain distance as the cost. For each of the
# three terms, get a plan from `solve(costs)`, and put it into both sums of $W_\tau$. A plan may hold zeros.
#
# At a minimum, a small change of the plan has no effect to first order. So hold each plan *constant*, and let
# the gradient flow through the costs alone. `torch.cdist` has a safe gradient at distance 0.


# %%
def fair_loss(outputs, targets, solve, temperature):
    """outputs: (n, D). targets: (m, D). solve: from costs to a plan. Returns a scalar tensor."""

    # BEGIN SOLUTION
    def soft_cost(first, second):
        costs = torch.cdist(first, second)
        plan = solve(costs.detach())
        return (plan * costs).sum() + temperature * plan.xlogy(plan * plan.numel()).sum()

    own_costs = soft_cost(outputs, outputs) + soft_cost(targets, targets)
    return soft_cost(outputs, targets) - own_costs / 2
    # END SOLUTION


check(fair_loss)

# %% [markdown]
# Shrink or enlarge one sample of the drawing, and compare it with another. Which way does each loss pull?
# `soft_loss` stands for the uncured $W_\tau$: it leaves out a term that has no gradient.


# %%
def soft_loss(outputs, targets, solve, temperature):
    costs = torch.cdist(outputs, targets)
    return (solve(costs.detach()) * costs).sum()


sizes, pulls = torch.linspace(0.2, 1.4, 13).requires_grad_(), {}
x, other = clean_points(120), clean_points(120)
axes = show.plot("At τ = 0.5", (4, 2.7), xlabel="size of the outputs", ylabel="slope of the loss")
for name, loss in {"soft": soft_loss, "fair": fair_loss}.items():
    total = sum(loss(size * x, other, solver(0.5, 20), 0.5) for size in sizes)
    (pulls[name],) = torch.autograd.grad(total, sizes)
    axes.plot(sizes.detach(), pulls[name], label=name)
axes.axhline(0, color=show.GREY, lw=1)
axes.legend()
show.figure(
    axes,
    caption="**Only the fair loss rests at the true size.** Descent stops where a curve crosses zero.",
    alt="Two rising curves. The soft loss crosses zero well below size 1, and the fair loss at 1.",
)

# %% tags=["solution"]
assert pulls["soft"][6] > 0 and pulls["fair"][7] < 0 < pulls["fair"][9]

# %% [markdown]
# ## 4. What a sample can promise
#
# Lesson 19 bounded the gap between two *distributions* by the generator's slope. The slope also limits what can
# happen at a single new input. Let $G$ have one output, be $M$-Lipschitz, and pass through the training pairs
# $(x_i, y_i)$.

# %% [markdown]
# **Question 4 (6 marks).**
#
# 1. Find the highest value $U(x)$ and the lowest $L(x)$ that such a $G$ can take at a new $x$. Show that $U$ is
#    itself such a function, so that the bound cannot be improved.
# 2. The true map is one of these functions too. Prove that the mean error of $(U + L)/2$, on inputs from $\mu$, is at
#    most $M \, W_1(\mu, \hat\mu)$.

# %% [markdown]
# **Answer 4.**
#
# 1. Each pair confines $G(x)$ to within $M \lVert x - x_i \rVert$ of $y_i$. So $U = \min_i (y_i + M \lVert x - x_i \rVert)$
#    and $L = \max_i (y_i - M \lVert x - x_i \rVert)$. A minimum of $M$-Lipschitz functions is $M$-Lipschitz. At $x_j$
#    its own term is $y_j$, and no other is smaller, because some such $G$ exists. So $U(x_j) = y_j$.
# 2. The truth lies between $L$ and $U$, so the error is at most $(U - L)/2$. Keeping only the nearest sample's term in
#    each, that is at most $M$ times the distance to it. Every plan from $\mu$ to $\hat\mu$ carries $x$ to *some* sample,
#    and so at least that far. Average over $x$.
#
# *Marking: the two bounds 2, attaining them 1, the nearest sample 2, the step to $W_1$ 1.*

# %% [markdown]
# ### Task: `envelope` (8 marks)
#
# Compute $L$ and $U$ for a batch of new inputs. The argument `slope` is $M$.


# %%
def envelope(x, y, slope, queries):
    """x: (n, D). y: (n,). queries: (k, D). Returns the pair (lower, upper), each (k,)."""
    # BEGIN SOLUTION
    reach = slope * (queries[:, None] - x).norm(dim=2)
    return (y - reach).amax(1), (y + reach).amin(1)
    # END SOLUTION


check(envelope)

# %%
line, panels = torch.linspace(-1, 1, 400)[:, None], []
inputs, curve = 2 * torch.rand(24, 1) - 1, (3 * line[:, 0]).sin() / 3
for count, slope in [(6, 1), (24, 1), (24, 4)]:
    seen = inputs[:count], (3 * inputs[:count, 0]).sin() / 3
    lower, upper = envelope(*seen, slope, line)
    axes = show.plot(f"{count} samples, M = {slope}", (2.3, 2.2), ylim=(-1, 1), yticks=[-1, 0, 1])
    axes.fill_between(line[:, 0], lower, upper, color=show.MAGENTA, alpha=0.3, lw=0)
    axes.plot(line, curve, color=show.INK, lw=1)
    axes.plot(*seen, "o", color=show.INK, ms=3)
    panels.append(axes)
show.figure(
    *panels,
    caption="**Every generator that fits the dots lies in the band.** Data narrows it, and slope widens it.",
    alt="A wave with a chain of diamonds between its sampled points, for three settings.",
)

# %% tags=["solution"]
assert (lower <= curve + 1e-5).all() and (curve <= upper + 1e-5).all()
assert (upper - lower).mean() / 2 <= slope * ops.wasserstein1(line, inputs)

# %% [markdown]
# ## 5. A training step that proves nothing
#
# One measurement fits five points of the drawing, so the reconstruction $R$ also draws one of five lots. We train it on
# two terms of lesson 14, with your loss standing in for $W_1$:
#
# $$
# W_{\mathcal{X}} + \lambda \, C_{\mathcal{Y}}
# = W_1(p_{\mathcal{X}}, R_\# p_{\mathcal{Y}}) + \lambda \, \mathbb{E} \lVert y - H(R(y)) \rVert .
# $$


# %%
class Restorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.read, self.lots = nn.Linear(2, 64), nn.Embedding(5, 64)
        hidden = [nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 96), nn.ReLU()]
        self.net = nn.Sequential(*hidden, nn.Linear(96, 2))

    def forward(self, y):
        return self.net((self.read(4 * y) + self.lots(deal(len(y)))).sin())


def train(step, steps, loss=fair_loss, weight=1.5, seed=0):
    """The reconstructions of the test measurements, and the mean of the last ten results."""
    torch.manual_seed(seed)
    net, history = Restorer(), []
    optimiser = torch.optim.Adam(net.parameters(), 0.005, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)

    def critic(outputs, targets):
        return loss(outputs, targets, solver(0.15, 10), 0.15)

    for _ in range(steps):
        measured, clean = measure(clean_points(120)), clean_points(120)  # unpaired
        terms = step(net, optimiser, measure, critic, measured, clean, weight)
        history.append([float(term) for term in terms])
        schedule.step()
    return net(test_measured).detach(), torch.tensor(history[-10:]).mean(0)


def report(name, restored):
    """Print and return the exact W1 to the drawing, and the two round trips."""
    scores = (
        ops.wasserstein1(restored, test_clean),
        (measure(restored) - test_measured).norm(dim=1).mean(),
        (restored - test_clean).norm(dim=1).mean(),
    )
    print("{:>12}: W_X {:.3f}, C_Y {:.3f}, C_X {:.3f}".format(name, *scores))
    return scores


# %% [markdown]
# ### Task: `training_step` (12 marks)
#
# A colleague wrote the step below. It should reconstruct the batch once, descend once on the objective above, and
# return its two terms, without the weight. It raises no error, but it has **three faults**.
#
# Run the next two cells as they are, and look at the symptoms before you ask `check`. Then mend one fault
# at a time, and note what each repair changes.


# %%
def training_step(net, optimiser, measure, critic, measured, clean, weight):
    """measured and clean: (n, D), unpaired. critic(outputs, targets) stands in for W1.

    Returns two numbers: the marginal term and the cycle term.
    """
    # BEGIN SOLUTION
    restored = net(measured)
    marginal = critic(restored, clean)
    cycle = (measure(restored) - measured).norm(dim=1).mean()
    optimiser.zero_grad()
    (marginal + weight * cycle).backward()
    optimiser.step()
    return marginal.item(), cycle.item()
    # HANDOUT
    # restored = net(measured)
    # marginal = critic(measure(restored), measured)
    # with torch.no_grad():  # the operator is known, and has nothing to learn
    #     again = measure(restored)
    # cycle = (again - measured).square().sum(1).mean()
    # optimiser.zero_grad()
    # (marginal + weight * cycle).backward()
    # optimiser.step()
    # return marginal.item(), cycle.item()
    # END SOLUTION


# %%
restored, terms = train(training_step, training_steps(300))
print("In training: marginal {:.3f}, cycle {:.3f}".format(*terms))
short = report("In testing", restored)
show.figure(
    drawing("After a short run", restored, test_measured),
    caption="**With a right step**, the outline is that of a fish, and the colours are in order.",
    alt="The reconstructed dots.",
)

# %%
check(training_step)

# %% [markdown]
# **Question 5 (6 marks).** Name the three faults. For each, say what the network is then free to get wrong, and
# how you could notice it from the numbers or the picture.

# %% [markdown]
# **Answer 5.**
#
# - The critic compared measurements with measurements. Nothing then looks at the second pixel, so no fish appears.
#   The marginal term is near 0 in training, while $W_{\mathcal{X}}$ in testing is large.
# - The operator ran without gradients. It has no weights, but the gradient must pass *through* it. The cycle then
#   trains nothing, and any pairing will do: $C_{\mathcal{Y}}$ does not reach 0, and the colours are left to luck.
# - The cycle was squared. Its pull fades as the miss shrinks, while the critic's does not, so no weight forces the
#   miss to 0. The cycle reported in training is also far from $C_{\mathcal{Y}}$ in testing: small misses look tiny.
#
# *Marking: for each fault, 1 for naming it and 1 for its effect and symptom.*


# %% tags=["solution"]
def blind_step(net, optimiser, measure, critic, measured, clean, weight):
    """The right step, with a critic that sees only measurements."""

    def blind(outputs, _):
        return critic(measure(outputs), measured)

    return training_step(net, optimiser, measure, blind, measured, clean, weight)


if training_steps(300) == 300:
    flat, flattering = train(blind_step, 300)
    assert flattering[0] < 0.01 and report("Blind", flat)[0] > 2 * short[0]

# %% [markdown]
# ## 6. Four losses, one drawing
#
# Now train properly, in four ways. *Pairs* is lesson 14's supervised term $C_{\mathcal{X}}$ alone. *No cycle* is your
# fair loss with $\lambda = 0$. *Soft* and *Fair* have $\lambda = 1.5$, and differ in the cure. The temperature is 0.15. The runs take under
# a minute together.

# %% [markdown]
# **Question 6 (6 marks).**
#
# 1. Take the exact $W_1$, and let $R$ be any function. Adapt lesson 18's argument to show that for $\lambda > 1$, every
#    local minimum has $C_{\mathcal{Y}} = 0$.
# 2. *Before you run the next cell:* predict the four pictures, and which run has the lowest $C_{\mathcal{X}}$.
# 3. Run it. Report the numbers, and explain each of the three failures in a sentence.


# %%
def supervised_step(net, optimiser, measure, critic, measured, clean, weight):
    loss = (net(measure(clean)) - clean).norm(dim=1).mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return [loss.item()]


steps = training_steps(1200)
runs = {
    "Pairs": train(supervised_step, steps)[0],
    "No cycle": train(training_step, steps, weight=0)[0],
    "Soft": train(training_step, steps, soft_loss)[0],
    "Fair": train(training_step, steps)[0],
}
results = {name: report(name, points) for name, points in runs.items()}
show.figure(
    *(drawing(name, points, test_measured, 3.2) for name, points in runs.items()),
    caption="**One network, four losses.** A right answer has the fish's shape, and its colours in order.",
    alt="Four reconstructions of the fish.",
)

reruns = {
    f"Seed {seed}": train(training_step, training_steps(400), weight=0, seed=seed)[0]
    for seed in (1, 2, 3)
}
luck = [report(name, points) for name, points in reruns.items()]
show.figure(
    *(drawing(name, points, test_measured) for name, points in reruns.items()),
    caption="**No cycle, three more times**, in shorter runs. Watch the colours.",
    alt="Three more fish, whose colours do not all run from nose to tail.",
)

# %% [markdown]
# **Answer 6.**
#
# 1. If $C_{\mathcal{Y}} > 0$, slide every output sideways, some of the way towards its own measurement. If the mean
#    move is $\delta$, the cycle term falls by exactly $\lambda\delta$, and $W_1$ rises by at most $\delta$. For
#    $\lambda > 1$ that is downhill, however small the move.
# 2. Any honest prediction.
# 3. *Pairs* draws only the middle stroke, the conditional median. Yet it has the lowest $C_{\mathcal{X}}$, since no
#    network can know which stroke a test point came from. *No cycle* always finds about the right shape, but its
#    $C_{\mathcal{Y}}$ depends on the seed, and whole strokes can run backwards: a marginal critic has no say in
#    the pairing. *Soft* keeps the colours, but strokes that lie close together merge, as in question 3. Only
#    *Fair* has both $W_{\mathcal{X}}$ and $C_{\mathcal{Y}}$ near 0. (Two of its lots may swap strokes on the way,
#    which leaves a thin bridge.)
#
# *Marking: the argument 2, the prediction 1, and 1 for each failure with its number.*

# %% tags=["solution"]
if steps > 2:
    pairs, no_cycle, soft, fair = results.values()
    assert min(results, key=lambda name: results[name][2]) == "Pairs"
    along, height = runs["Pairs"].T
    assert (height - 0.08 * (7 * (along + 1.1) / 2.2).sin()).abs().mean() < 0.03
    assert all(run[0] < soft[0] and run[1] > 10 * fair[1] for run in [no_cycle, *luck])
    assert max(run[1] for run in luck) > 0.3
    assert fair[0] < min(soft[0], pairs[0]) / 3 and max(fair[1], soft[1], short[1]) < 0.02
    assert runs["Soft"][:, 1].std() < 0.9 * test_clean[:, 1].std()

# %% [markdown]
# Before you hand in, restart and run all the cells, and read your marks here.

# %%
check(soft_plan, dual_floor, repair_plan, fair_loss, envelope, training_step)
