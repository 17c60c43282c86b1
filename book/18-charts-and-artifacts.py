# %% [markdown]
# # 18 · Charts, localization and artifacts
#
# Train a translator with a critic alone, and it may answer the outline of a cat with a flawless
# clock. It has plainly learned to draw. Why does it draw the wrong thing, and why does more
# training not put that right?

# %% tags=["plot"]
import math

import torch
from scipy.optimize import linprog

from course_lib import ops, show, theory
from course_lib.data import emoji
from course_lib.data.pictures import from_bytes
from course_lib.ops import adversarial

torch.manual_seed(0)


def look_alikes(name, count=10):
    family = next(concept.family for concept in emoji.concepts() if concept.name == name)
    return [i for i, concept in enumerate(emoji.concepts()) if concept.family == family][:count]


KINDS = ("grinning cat", "nine oclock", "old woman", "keycap 1")
ROWS = [row for name in KINDS for row in look_alikes(name)]
outlines, paintings = (
    from_bytes(torch.tensor(emoji.pixels(style)[ROWS]).permute(0, 3, 1, 2).contiguous())
    for style in ("outline", "3d")
)


def wiring(title, pairing):
    d, sides = show.Diagram(7.8, 8.5), []
    d.text((3.9, 8.1), title, weight="bold")
    for left, pictures in [(0.85, outlines), (5.7, paintings)]:
        sides.append([])
        for chart in range(4):
            y = 6.65 - 1.9 * chart
            two = [
                d.picture((left + 1.25 * k, y), pictures[10 * chart + 3 * k], size=1.15)
                for k in range(2)
            ]
            sides[-1].append(d.group(*two, pad=0.18))
    for source, target in enumerate(pairing):
        d.arrow((2.95, sides[0][source].y), (4.85, sides[1][target].y), colour=show.MAGENTA)
    return d


show.figure(
    wiring("What we mean", (0, 1, 2, 3)),
    wiring("What a critic likes as well", (1, 0, 3, 2)),
    caption="**Two translators with the same outputs.** Each frame is a cluster of similar pictures. "
    "Either way, a quarter of the outputs are cats, a quarter are clocks, and all of them look real.",
    alt="Outlines of cats, clocks, people and keys, joined by arrows to coloured ones. On the left "
    "each kind goes to its own. On the right, cats swap with clocks and people with keys.",
)

# %% [markdown]
# The authors of [Pix2Pix](11-pix2pix.py) reported two effects. The paired loss alone gives blurry
# pictures, and the critic alone gives sharp ones with artifacts {cite:p}`isola2017pix2pix`.
# {cite:t}`pan2018theoretical`, whom we shall call *the paper*, set out to explain both. Earlier
# theory does not help, because it assumes that a generator starts from a short Gaussian latent, and
# here it starts from a picture.
#
# The paper takes an *artifact* to be a realistic picture that is unrelated to its input. That is
# this lesson's subject, and blur is [the next one's](19-sharpness-and-generalization.py). The
# central idea is good, but several of its statements are false as printed. So we shall state each
# claim, and then either prove it or run a counterexample.
#
# ## A critic that we can compute
#
# A trained critic is hard to reason about. In its place, take what a perfect Wasserstein critic
# would measure ([lesson 6](06-adversarial-training.py)). Write $\mu$ for the distribution of the
# inputs, $\nu$ for that of the targets, and $G_\#\mu$ for that of the outputs. The objective is
#
# $$
# \begin{aligned}
# J(G) = {} & W_1(G_\#\mu, \nu) \\
# & + \lambda \, \Consistency{\mathbb{E} \lVert G(x) - y \rVert} ,
# \end{aligned}
# $$ (charts-objective)
#
# where $y$ is the true partner of $x$. The first term searches the couplings $\gamma$ of
# [lesson 14](14-ot-cyclegan.py), the joint distributions with marginals $\mu$ and $\nu$, for the
# cheapest:
#
# $$
# W_1 = \min_\gamma \; \mathbb{E}_{(x, y) \sim \gamma} \lVert G(x) - y \rVert .
# $$ (charts-w1)
#
# On two batches this is a linear program, which we solve exactly; on a line, sorting is enough.
# There is no opponent left to train, so whatever goes wrong is not the fault of an unstable game.
#
# ```{literalinclude} ../course_lib/ops/distances.py
# :pyobject: wasserstein1
# ```
#
# ```{literalinclude} ../course_lib/ops/distances.py
# :pyobject: transport_cost
# ```
#
# The paper offers $W_1$ as a slight variant of Pix2Pix's adversarial term. It is a large change:
# Pix2Pix's critic sees the input, and equation {eq}`charts-w1` depends on the outputs alone. It is
# a **marginal** critic. We shall come back to the conditional one.
#
# :::{admonition} If you read the paper alongside
# Its equation 2 has $1 - \log D$ where $\log(1 - D)$ is meant; as printed, the critic could gain
# without limit by sending $D$ to 0 on the fakes. Its "identity loss" is the paired loss, and has
# nothing to do with CycleGAN's.
# :::
#
# ## Charts and pairings
#
# Real pictures fill a thin sheet in pixel space, a *manifold*. A **chart** is a piece of the sheet
# small enough to have coordinates of its own, such as the angles of a clock's hands. The paper cuts
# the inputs into $K$ disjoint charts $U_i$ and the targets into $K$ charts $V_i$. Each chart has
# its own distribution, given in its coordinates and carried onto the sheet. These are *glued* with
# equal weights:
#
# $$
# \mu = \frac1K \sum_i \mu_i, \qquad \nu = \frac1K \sum_i \nu_i .
# $$ (charts-glued)
#
# Each sum has total mass 1, so it is a distribution too: pick a chart, then a point in it.
#
# ```{literalinclude} ../course_lib/theory/charts.py
# :pyobject: Charts.glued
# :dedent:
# ```
#
# The paper's generator maps one sheet to the other, and both terms of $J$ measure distance along
# the sheet, by the shortest path, or *geodesic*. But its charts are *open*: none includes its own
# edge. Disjoint open charts can cover a sheet only if it is in $K$ separate pieces, with no path
# from one to another. So we read "chart" as *cluster*, and measure in straight lines.
#
# One assumption does all the work. The charts are **separated** if no point is closer to a stranger
# than to a member of its own chart. For all $a$ and $b$ in one chart and $c$ in another,
#
# $$
# \lVert a - b \rVert \le \lVert a - c \rVert .
# $$ (charts-separation)
#
# ```{literalinclude} ../course_lib/theory/charts.py
# :pyobject: separation
# ```
#
# Here is our test bed, with two pixels to a picture. The true translation $G^*$ is a quarter turn.
# Gaussian tails overlap in principle, but a sample of this size passes the test.


# %%
def truth(x):
    return x @ torch.tensor([[0.0, 1], [-1, 0]])


SOURCE = theory.Charts(4 * torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]]), spread=0.25)
TARGET = theory.Charts(truth(SOURCE.centres), spread=0.25)
PROBE, REAL = SOURCE.balanced(200), TARGET.balanced(200)  # 50 points a chart, in order
print("Separated:", theory.is_separated(REAL.chunk(4)))

# %% tags=["plot"]
COLOURS = (show.CONTENT, show.MAGENTA, show.OLIVE, show.INK)


def mirror(x):
    return x.flip(-1)


def chart_plane(title, outputs, charts, letter):
    axes = show.plane(title, limit=6, size=2.25)
    for k, (part, colour) in enumerate(zip(outputs.chunk(4), COLOURS, strict=True)):
        show.points(axes, part, colour, size=2)
        axes.plot(*charts.centres[k], "o", color=colour, mfc="none", markersize=29, mew=1.1)
        axes.text(*0.42 * charts.centres[k], f"${letter}_{k}$", ha="center", va="center", size=12)
    return axes


show.figure(
    chart_plane("The inputs", PROBE, SOURCE, "U"),
    chart_plane("A quarter turn: 0123", truth(PROBE), TARGET, "V"),
    chart_plane("A mirror: 0321", mirror(PROBE), TARGET, "V"),
    caption="**A dot keeps the colour of its source chart.** A ring has the colour that belongs in it. "
    "The four digits say where $U_0$, $U_1$, $U_2$ and $U_3$ land. Without the colours, the last two "
    "panels show the same distribution.",
    alt="Four coloured clusters. After a quarter turn each lies in the ring of its own colour. After "
    "a mirroring all the rings are filled, but two with the wrong colour.",
)

# %% [markdown]
# A **pairing** is a permutation $\pi$ of the charts. The generators that follow it form a family,
#
# $$
# F_\pi = \{\, G : G(U_i) \subset V_{\pi(i)} \text{ for all } i \,\},
# $$ (charts-family)
#
# which the paper calls a *pairwise topological immersion* family, or **PTI family**. There are $K!$
# of them, and one is right. To read a generator's pairing, we let its outputs vote. The **purity**
# is the share that agree with their chart's majority.
#
# ```{literalinclude} ../course_lib/theory/pairings.py
# :pyobject: learned_pairing
# ```


# %% tags=["setup"]
def pairings(outputs):
    """The pairing of each generator, from its outputs for PROBE."""
    return [theory.learned_pairing(landed.chunk(4)) for landed in TARGET.locate(outputs)]


def count_right(outputs):
    return sum(pairing.in_family((0, 1, 2, 3)) for pairing in pairings(outputs))


def line(*charts):
    """Charts of points on a line."""
    return [torch.tensor(points, dtype=torch.float64)[:, None] for points in charts]


# %% tags=["check"]
assert theory.is_separated(REAL.chunk(4)) and len(theory.families(4)) == 24
turned, mirrored = pairings(torch.stack([truth(PROBE), mirror(PROBE)]))
assert turned.in_family((0, 1, 2, 3)) and mirrored.in_family((0, 3, 2, 1))
assert max(ops.wasserstein1(f(PROBE), REAL) for f in (truth, mirror)) < 0.2

# %% [markdown]
# ## The paper's theorem
#
# The claim is that inside one family, the adversarial loss falls apart into $K$ independent tasks,
# one for each pair of charts. The paper calls this **localization**. It first splits the
# expectation in equation {eq}`charts-w1` into $K^2$ parts, by the chart of $x$ and the chart of
# $y$. That is exact. Three more steps follow.
#
# 1. Start from the coupling $\mu \times \nu$, which draws $x$ and $y$ independently. Write any
#    other as that one, reweighted by a density $\Delta$.
# 2. Absorb $\Delta$ into the distance. Its Lemma 3.1 says that a distance, times a non-negative
#    function of its two ends, is again a distance.
# 3. Of the coupling, keep only one weight $A_{ij} \ge 0$ for each pair of charts, with every column
#    of $A$ summing to $K$. (This $A$ is the paper's letter, and not our spatial factor.)
#
# What remains is the **localized objective**. We keep the plain distance, and restore a factor
# $1/K^2$ that the paper drops:
#
# $$
# \begin{aligned}
# L(G) &= \min_A \frac{1}{K^2} \sum_{i, j} A_{ij} \, C_{ij}, \\
# C_{ij} &= \mathbb{E}_{x \sim \mu_i, \, y \sim \nu_j} \lVert G(x) - y \rVert .
# \end{aligned}
# $$ (charts-localized)
#
# No constraint links two columns, so each column puts all its weight on its cheapest row.
#
# ```{literalinclude} ../course_lib/theory/localization.py
# :pyobject: best_matrix
# ```
#
# ```{literalinclude} ../course_lib/theory/localization.py
# :pyobject: localized_objective
# ```
#
# **Theorem 3.1.** If the charts are separated and $G \in F_\pi$, the best $A$ is $K$ times the
# matrix of $\pi$, and so $L(G) = \frac1K \sum_i C_{i, \pi(i)}$.
#
# *Proof.* Take a target $y$ in $V_j$. The outputs of the chart paired with $V_j$ lie in $V_j$ too,
# and all other outputs lie outside it. By separation, the first are at least as close to $y$. So
# column $j$ is cheapest at its paired row. ∎
#
# A general solver agrees, for the mirror above:

# %%
costs = theory.chart_costs(mirror(PROBE).chunk(4), REAL.chunk(4))
column_sums = torch.eye(4).repeat(1, 4)
solved = linprog(costs.flatten(), A_eq=column_sums, b_eq=[4] * 4).x.reshape(4, 4)
print(solved.round().astype(int))

# %% [markdown]
# ### But it is not a theorem about the critic
#
# The theorem is true of $L$. The trouble is that $L$ is not $W_1$, because each of the three steps
# fails.
#
# 1. The best coupling usually sends each point to *one* place. For continuous distributions, such a
#    coupling has no density. What survives in $C_{ij}$ is a pair drawn *independently*.
# 2. The lemma is false. On a line, multiply $\lvert a - b \rvert$ by $1 + (a - b)^2$. From 0 to 2
#    is then 10 directly, but only $2 + 2$ by way of 1. Nor need the new "distance" keep the charts
#    separated.
# 3. The rows of $A$ are free, so it can ignore a source chart altogether.
#
# Two charts on a line are enough to show the damage.


# %%
def both_losses(outputs, targets):
    localized = theory.localized_objective(theory.chart_costs(outputs, targets))
    return localized, ops.wasserstein1(torch.cat(outputs), torch.cat(targets))


perfect = both_losses(outputs=line([0, 2], [10, 12]), targets=line([0, 2], [10, 12]))
runaway = both_losses(outputs=line([5], [100]), targets=line([0], [10]))

# %% tags=["plot"]
show.table(
    [("Every output is exactly right", *perfect), ("One chart runs off to 100", *runaway)],
    ["Generator", "$L$", "$W_1$"],
    "**The localized objective fines a perfect generator, and overlooks a wild one.** The second is in "
    "no family, and its best $A$ is not a permutation.",
)

# %% tags=["check"]
assert torch.allclose(theory.best_matrix(costs), torch.tensor(solved).float(), atol=1e-6)
assert torch.equal(theory.best_matrix(costs), 4 * torch.eye(4)[list(mirrored.targets)])
assert torch.isclose(
    theory.localized_objective(costs), theory.paired_objective(costs, mirrored.targets)
)
assert torch.allclose(torch.tensor([*perfect, *runaway]).float(), torch.tensor([1, 0, 5, 47.5]))
assert 2 * (1 + 2**2) == 10 > 2 * (1 * (1 + 1**2))

# %% [markdown]
# ## A theorem that is about the critic
#
# The idea can be rescued, with a shorter proof. Let $\alpha_i$ be the distribution of those outputs
# that land in $V_i$.
#
# **Localization theorem.** Suppose that the charts are separated, and that outputs and targets both
# give $V_i$ the same mass $w_i$. Then
#
# $$
# W_1(G_\#\mu, \nu) = \sum_i w_i \, W_1(\alpha_i, \nu_i) .
# $$ (charts-theorem)
#
# *Proof.* The best plans inside the charts together make one plan for the whole. So the left side
# is at most the right.
#
# Now take any plan. Whatever mass it carries out of $V_i$, it must carry as much in, because $V_i$
# starts and ends with $w_i$. Redirect the leaving mass to the places that the arriving mass filled.
# Each trip now ends in its own chart, and by separation none has grown longer. So some best plan
# never crosses between charts, and such a plan costs at least the right side. ∎

# %% tags=["plot"]
starts = torch.tensor([[-3.3, 0.9], [-3.5, -0.6], [-2.2, 0.3], [2.4, -0.5], [3.0, 1.0], [3.8, 0.3]])
ends = torch.tensor([[-2.4, 1.1], [-4.1, 0.2], [-2.5, -0.8], [2.1, 0.5], [3.9, -0.7], [2.95, -0.1]])
plans = {"A plan that crosses": [0, 1, 3, 2, 5, 4], "The same, redirected": [0, 1, 2, 3, 5, 4]}
lengths = [(starts - ends[plan]).norm(dim=1).mean() for plan in plans.values()]


def trips(title, plan, length):
    axes = show.plot(f"{title}: cost {length:.2f}", (3.4, 1.75), xlim=(-5, 5), ylim=(-2.6, 1.9))
    axes.set_aspect("equal")
    axes.set_axis_off()
    turn = torch.linspace(0, 2 * math.pi, 60)
    for centre in (-3, 3):
        axes.plot(centre + 1.7 * turn.cos(), 0.1 + 1.7 * turn.sin(), color=show.GREY, lw=0.8)
    for k, end in enumerate(ends[plan]):
        colour, width = (show.OLIVE, 2.2) if k in (2, 3) else (show.GREY, 0.9)
        style = {"arrowstyle": "-|>", "color": colour, "lw": width}
        axes.annotate("", end.tolist(), starts[k].tolist(), arrowprops=style)
    show.points(axes, starts, show.MAGENTA, "outputs", size=6, alpha=1)
    axes.plot(*ends.T, "s", color=show.INK, mfc=show.PAPER, markersize=5.5, label="targets")
    axes.legend(loc="lower center", ncols=2, borderaxespad=0, borderpad=0, handletextpad=0.1)
    return axes


show.figure(
    *map(trips, plans, plans.values(), lengths),
    caption="**What leaves a chart must be replaced.** The two thick trips can exchange their ends, and "
    "both become shorter.",
    alt="Two circles of outputs and targets. In the first plan two long arrows cross between the "
    "circles. In the second they are short and stay inside.",
)

# %% [markdown]
# ```{literalinclude} ../course_lib/theory/localization.py
# :pyobject: local_w1
# ```
#
# Neither condition can be dropped. Each list below is one chart.

# %%
cases = {  # outputs, then targets
    "Both conditions hold": (line([0, 2], [20, 22]), line([1, 5], [20, 24])),
    "Masses differ": (line([0, 0, 0], [10]), line([0], [10])),
    "Not separated": (line([0], [4]), line([3], [1])),
}
sides = {
    name: (ops.wasserstein1(torch.cat(a), torch.cat(b)), theory.local_w1(a, b))
    for name, (a, b) in cases.items()
}

# %% tags=["plot"]
show.table(
    [(name, *values) for name, values in sides.items()],
    ["Case", "Whole $W_1$", "Sum over charts"],
    "**The two sides of the theorem.** With unequal masses, some mass must cross. Without separation, "
    "crossing can be a short cut.",
)

# %% tags=["check"]
assert torch.tensor(list(sides.values())).tolist() == [[1.5, 1.5], [2.5, 0], [1, 3]]
assert theory.is_separated([torch.cat([starts[k : k + 3], ends[k : k + 3]]) for k in (0, 3)])
assert lengths[1] < lengths[0]
by_chart = [mirror(PROBE).chunk(4)[mirrored.targets.index(j)] for j in range(4)]
assert torch.isclose(
    theory.local_w1(by_chart, REAL.chunk(4)), ops.wasserstein1(mirror(PROBE), REAL)
)

# %% [markdown]
# A generator in $F_\pi$ meets the condition on mass, with $\alpha_{\pi(i)} = G_\#\mu_i$. So its
# loss compares each chart of outputs with the chart *in which it has landed*, and with no other. A
# cat that has become a poor clock is told how to be a better clock. Every family can reach
# $W_1 = 0$.
#
# ## Twelve seeds, many pairings
#
# The paper goes further, and calls the families *attractors*: a generator that enters one stays
# there until training ends. That does not follow from either theorem, since both *assume* that $G$
# is in the family. But we can watch.
#
# We train twelve small networks at once, with the `Ensemble` of [lesson 13](13-how-cycles-fail.py).
# Each gets a fresh batch with 16 inputs from every chart, and unrelated targets.


# %%
def marginal(x, output, real_x, real_y):
    return ops.wasserstein1(output, real_y)


def train(G, weight=0, critic=marginal, draw=SOURCE.balanced, norm=2, rate=2e-3, stops=(300,)):
    """Descend J, and return the outputs for PROBE at the steps in `stops`."""
    optimiser, seen = torch.optim.Adam(G.parameters(), rate, fused=True), {}
    for step in range(max(stops) + 1):
        if step in stops:
            seen[step] = G(PROBE).detach()
        x, real_x = draw(2, G.count, 64)
        output = G(x)
        paired = (output - truth(x)).norm(p=norm, dim=-1).mean(-1)
        losses = critic(x, output, real_x, truth(real_x)) + weight * paired
        optimiser.zero_grad()
        losses.sum().backward()
        optimiser.step()
    return seen


seeds = theory.Ensemble(12, widths=(2, 64, 64, 2))
history = train(seeds, stops=(0, 2, 5, 10, 15, 20, 30, 50, 100, 300))


# %% tags=["plot"]
def wall(title, outputs):
    """Twelve small copies of the target plane."""
    axes = show.plot(title, (4, 3.25), xlim=(-7, 49), ylim=(-35, 7), aspect="equal")
    axes.set_axis_off()
    places = 14.0 * torch.tensor([(k % 4, -(k // 4)) for k in range(12)])
    for edge in (7, 21, 35):
        axes.axvline(edge, color=show.RULE, lw=1)
    for edge in (-7, -21):
        axes.axhline(edge, color=show.RULE, lw=1)
    for k, colour in enumerate(COLOURS):
        dots = outputs[:, 50 * k : 50 * k + 14].clamp(-6.8, 6.8) + places[:, None]
        show.points(axes, dots.flatten(0, 1), colour, size=3)
        rings = (places + TARGET.centres[k]).T
        axes.plot(*rings, "o", color=colour, mfc="none", markersize=15, mew=1)
    clear = outputs.norm(dim=-1).mean(-1) > 2  # of the middle, where the label goes
    for place, pairing, room in zip(places, pairings(outputs), clear, strict=True):
        if room and pairing.in_family():
            right = pairing.in_family((0, 1, 2, 3))
            style = {"color": show.INK, "weight": "bold"} if right else {"color": show.GREY}
            name = "".join(map(str, pairing.targets))
            axes.text(*place, name, ha="center", va="center_baseline", size=8, **style)
    return axes


progress = torch.stack([ops.wasserstein1(outputs, REAL) for outputs in history.values()])
floor = ops.wasserstein1(truth(PROBE), REAL)


def moment(step):
    settled = sum(pairing.in_family() for pairing in pairings(history[step]))
    curves = show.plot("The loss of each", (2.9, 3.25), xlabel="step", ylabel="$W_1$")
    curves.plot(list(history), progress, color=show.GREY, lw=0.7)
    curves.plot(
        [step] * 12, progress[list(history).index(step)], "o", color=show.INK, clip_on=False
    )
    curves.axhline(floor, color=show.INK, ls="--", lw=1)
    curves.text(0.4, floor + 0.08, "the true map")
    curves.set_xscale("symlog", linthresh=5, linscale=0.6)
    curves.minorticks_off()
    curves.set(xlim=(0, 300), ylim=(0, 4.2), yticks=range(5))
    curves.set_xticks([0, 10, 30, 100, 300], ["0", "10", "30", "100", "300"])
    return wall(
        f"{settled} of 12 in a family, {count_right(history[step])} right", history[step]
    ), curves


show.slider(
    moment,
    history,
    "Step",
    start=-1,
    caption="**Drag back to the start: the choice is made in the first few steps.** Each square is one "
    "seed, and a dot belongs to the nearest ring. All twelve end with about the same loss.",
    alt="Twelve generators whose outputs spread from the centre into four rings, in many different "
    "orders of colour. Their losses all fall to nearly that of the true map.",
)
final = pairings(history[300])
print(f"{len({pairing.targets for pairing in final})} different pairings among the 12 seeds.")

# %% tags=["check"]
assert sum(pairing.in_family() for pairing in final) >= 11
assert len({pairing.targets for pairing in final}) >= 5 and count_right(history[300]) <= 3
assert sum(a.targets == b.targets for a, b in zip(pairings(history[30]), final, strict=True)) >= 11
assert progress[-1].median() < 2 * floor and progress[-1].max() < progress[0].min() / 8

# %% [markdown]
# Here the paper's picture is right. The random initial weights nudge each chart in some direction,
# the loss pulls it to a free ring nearby, and the rest of training polishes that accident. A blind
# guess would be right once in 24 times. The choice is firm, though not quite irrevocable (exercise
# 2).
#
# ## How much pairing does it take?
#
# The paper casts the paired loss as the corrector of a wrong choice. We can say how strong it must
# be. Suppose that each input has one partner $G^*(x)$, and that both terms of $J$ use the same
# norm.
#
# Change $G$ into $G'$. One way to turn the old outputs into the new is to move each $G(x)$ to
# $G'(x)$. So by the triangle inequality, the first term of $J$ changes by no more than the outputs
# move:
#
# $$
# \begin{aligned}
# & \bigl\lvert W_1(G'_\#\mu, \nu) - W_1(G_\#\mu, \nu) \bigr\rvert \\
# & \quad \le \delta = \mathbb{E} \lVert G'(x) - G(x) \rVert .
# \end{aligned}
# $$ (charts-move)
#
# **Above 1.** Move every output some of the way straight towards its partner. The paired term falls
# by exactly $\lambda\delta$, and $W_1$ rises by at most $\delta$. For $\lambda > 1$ that is
# downhill, from anywhere. Among all functions, $G^*$ is the only local minimum.
#
# **Below 1.** Shrink each chart to a point, and start from a wrong pairing with $W_1 = 0$. Any
# small move takes outputs off their targets, so $W_1$ rises by exactly $\delta$, while the paired
# term falls by at most $\lambda\delta$. For $\lambda < 1$ that is uphill. *Every* wrong pairing is
# a local minimum.
#
# With two charts we can draw the whole path. Let the inputs be 0 and 1, each its own partner, and
# let $G(0) = 1 - t$ and $G(1) = t$. From the swap at $t = 0$ to the truth at $t = 1$,
#
# $$
# J = \min(t, 1 - t) + \lambda \, \Consistency{(1 - t)} .
# $$ (charts-barrier)
#
# Does a real network feel so sharp a threshold? Take the twelve trained generators, and train a
# copy of each for every $\lambda$.

# %%
WEIGHTS = (0, 0.5, 0.8, 0.9, 1, 1.1, 1.5)
copies = seeds.repeated(len(WEIGHTS))
outputs = train(copies, weight=torch.tensor(WEIGHTS).repeat_interleave(12))[300]
repaired = dict(zip(WEIGHTS, outputs.split(12), strict=True))

# %% tags=["plot"]
t = torch.linspace(0, 1, 21)
path, home = torch.stack([1 - t, t], dim=1)[..., None], torch.tensor([[0.0], [1.0]])


def landscape(weight):
    return ops.wasserstein1(path, home) + weight * (path - home).abs().mean((1, 2))


def repair(weight):
    hill = show.plot("The path for two charts", (2.9, 3.25), xlabel="$t$", ylim=(0, 1.6))
    hill.plot(t, landscape(0), color=show.GREY, lw=1.4, ls=":", label="$W_1$")
    hill.plot(t, weight * (1 - t), color=show.CONSISTENCY, lw=1.2, ls="--", label="paired term")
    hill.plot(t, landscape(weight), color=show.INK, lw=2.2, label="their sum $J$")
    rest = int((landscape(weight).diff() < -1e-6).cumprod(0).sum())  # roll on while it is downhill
    hill.plot(t[rest], landscape(weight)[rest], "o", color=show.INK, markersize=9, clip_on=False)
    hill.set_xticks([0, 0.5, 1], ["swap", "½", "truth"])
    hill.set_yticks([0, 0.5, 1, 1.5])
    hill.legend(loc="upper right", borderaxespad=0)
    return wall(f"{count_right(repaired[weight])} of 12 right", repaired[weight]), hill


show.slider(
    repair,
    WEIGHTS,
    "Weight λ",
    start=3,
    caption="**Drag from 0.9 to 1.1.** Below 1, a ball that starts at the swap cannot roll over the "
    "hill, and the networks keep their mistakes. Above 1, the hill is gone and they are repaired.",
    alt="Twelve generators after more training, and the objective along a path between two pairings. "
    "For weights below 1 the path has a hill and the pairings stay wrong. Above 1 all are right.",
)

# %% tags=["check"]
for weight, outputs in repaired.items():
    assert torch.allclose(landscape(weight), t.minimum(1 - t) + weight * (1 - t), atol=1e-6)
    if weight < 1:
        assert count_right(outputs) <= count_right(history[300]) + 2
    if weight > 1:
        assert count_right(outputs) >= 11

# %% [markdown]
# It does. At $\lambda = 0.9$ every input is being pulled towards its right answer, at every step,
# and the pairings stay wrong. At 1.1 they give way.
#
# ### Or show the critic the input
#
# A conditional critic compares *pairs*. Its counterpart in transport carries each fake pair
# $(x, G(x))$ to a real pair $(x', y')$, and charges $c > 0$ for changing the input:
#
# $$
# \text{cost} = c \, \lVert x - x' \rVert + \lVert G(x) - y' \rVert .
# $$ (charts-conditional)
#
# ```{literalinclude} ../course_lib/theory/conditional.py
# :pyobject: conditional_transport
# ```
#
# The swap of 0 and 1 is no longer free. Either the outputs move, at cost 1, or the inputs do, at
# cost $c$, so the loss is $\min(c, 1)$. Let us try it with no paired term, and also bend two
# assumptions behind the threshold.


# %%
def conditional(c):
    return lambda *batches: theory.conditional_transport(*batches, c=c)


variants = {
    "Conditional, $c = 10$, $\\lambda = 0$": dict(critic=conditional(10)),
    "$\\lambda = 0.9$, paired term in L1": dict(weight=0.9, norm=1),
    "$\\lambda = 0.9$, charts drawn at random": dict(weight=0.9, draw=SOURCE.glued),
}
right = {name: count_right(train(seeds.repeated(1), **v)[300]) for name, v in variants.items()}

# %% tags=["plot"]
show.table(
    [("$\\lambda = 0.9$, as before", count_right(repaired[0.9])), *right.items()],
    ["Further training", "Right, of 12"],
    "**Three more ways over the hill.** All start from the same twelve generators.",
)

# %% tags=["check"]
by_condition, by_norm, by_chance = right.values()
assert by_condition >= 11 and by_chance >= 9 and by_norm > count_right(repaired[0.9])
for c in (0.3, 10):
    assert math.isclose(
        theory.conditional_transport(home, 1 - home, home, home, c), min(c, 1), abs_tol=1e-6
    )

# %% [markdown]
# So Pix2Pix has two defences against a wrong pairing, and either will do. The last two rows warn
# against carrying the number 1 elsewhere. The L1 norm, here summed over the coordinates, is never
# shorter than the Euclidean one, so it pulls harder. And when a batch happens to hold unequal
# numbers from the charts, some outputs *must* be matched across charts, which wears down the hill.
#
# ## The same, on pictures
#
# Now for real pictures and trained critics. The charts are those of our first figure: ten cats, ten
# clocks, ten people and ten keys, each as an outline and in colour.
#
# One economy makes 32 runs fit on this page. Forty pictures span at most 40 dimensions, so we can
# describe each by 40 coordinates in place of 12,288 pixel values, with all distances kept in
# proportion. The generator can then draw any weighted sum of the forty, ghostly blends included,
# but nothing else.


# %%
def coordinates(pictures):
    """Each picture as 40 numbers, and the way back to pixels."""
    mean = pictures.flatten(1).mean(0)
    U, S, basis = torch.linalg.svd(pictures.flatten(1) - mean, full_matrices=False)
    unit = S.square().mean().sqrt() / 4  # a typical picture lies 4 from the mean, as in the plane
    return U * S / unit, lambda z: (unit * z @ basis + mean).unflatten(-1, (3, 64, 64))


(X, _), (Y, to_pixels) = coordinates(outlines), coordinates(paintings)
print(f"{theory.separation(Y.chunk(4)):.0%} of the targets meet the separation condition.")

# %% [markdown]
# Eight seeds play the game of lesson 6, with the non-saturating loss and R1, in each of four
# settings. To make a critic marginal, we multiply the input that it is shown by zero.


# %% tags=["setup"]
def adam(network, rate):
    return torch.optim.Adam(network.parameters(), rate, betas=(0.0, 0.99), fused=True)


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


# %%
SETTINGS = {
    "Marginal": (0, 0),
    "Conditional": (1, 0),
    "Marginal + pairs": (0, 1),
    "Conditional + pairs": (1, 1),
}
sees_input, weight = (
    torch.tensor(list(SETTINGS.values())).repeat_interleave(8, dim=0).T[..., None, None]
)
G = theory.Ensemble(8, (40, 48, 40), leak=0.2).repeated(4)
f = theory.Ensemble(8, (80, 48, 48, 1), leak=0.2).repeated(4)
G_optimiser, f_optimiser = adam(G, 4e-3), adam(f, 8e-3)


def score(y):
    return f(torch.cat([sees_input * X, y], dim=-1))


for step in range(1500):
    fake, real = G(X), Y.repeat(32, 1, 1).requires_grad_()
    on_real = score(real)
    (slope,) = torch.autograd.grad(on_real.sum(), real, create_graph=True)
    r1 = adversarial.r1_penalty(slope.flatten(0, 1))
    descend(f_optimiser, adversarial.log_critic_loss(on_real, score(fake.detach())) + 0.2 * r1)
    paired = (weight * (fake - Y).norm(dim=-1, keepdim=True)).mean()
    descend(G_optimiser, adversarial.non_saturating_loss(score(fake)) + paired)
    G_optimiser.param_groups[0]["lr"] = 4e-3 * min(1, 2 - step / 750)  # fade out

# %% tags=["plot"]
drawn = dict(zip(SETTINGS, G(X).detach().split(8), strict=True))
show.slider(
    lambda name: show.grid(
        [outlines[::10], *to_pixels(drawn[name][:4, ::10])],
        rows=["Input", "Seed 1", "Seed 2", "Seed 3", "Seed 4"],
        width=80,
    ),
    SETTINGS,
    "Critic",
    caption="**Sharp, and unrelated.** With a marginal critic alone, each seed has its own idea of what "
    "a cat should become. Move the slider to give the critic the input, or the generator its pairs.",
    alt="The outlines of a cat, a clock, a person and a key, and what four seeds make of them. With a "
    "marginal critic the outputs are clean emoji of the wrong kinds. In the other settings they are right.",
)


def audit(outputs):
    """An output lands in the chart of the nearest real picture."""
    gaps, nearest = torch.cdist(outputs, Y[None]).min(dim=-1)
    found = [theory.learned_pairing(landed.chunk(4)) for landed in nearest // 10]
    wrong = sum(pairing.targets != (0, 1, 2, 3) for pairing in found)
    purity = sum(pairing.purity for pairing in found) / len(found)
    return wrong, purity, gaps.mean().item(), (outputs - Y).norm(dim=-1).mean().item()


audits = {name: audit(outputs) for name, outputs in drawn.items()}
show.table(
    [(name, wrong, f"{purity:.0%}", *rest) for name, (wrong, purity, *rest) in audits.items()],
    ["Critic", "Wrong, of 8", "Purity", "To nearest", "To partner"],
    "**Counting the wrong pairings.** The last columns are an output's mean distance to the nearest real "
    f"picture and to its true partner. Two real pictures are {torch.pdist(Y).mean():.1f} apart on average.",
    digits=2,
)

# %% tags=["check"]
assert torch.allclose(to_pixels(Y), paintings, atol=1e-2)
ratios = torch.pdist(Y) / torch.pdist(paintings.flatten(1))
assert ratios.max() < 1.01 * ratios.min() and 0.6 < theory.separation(Y.chunk(4)) < 1
(wrong, purity, to_nearest, to_partner), *others = audits.values()
assert wrong >= 6 and 0.55 < purity < 0.97
assert to_nearest < 0.15 * torch.pdist(Y).mean() and to_partner > 0.7 * torch.pdist(Y).mean()
assert all(other[0] == 0 and other[1] > 0.97 and other[3] < 1 for other in others)

# %% [markdown]
# The marginal critic's outputs lie close to real pictures, and about as far from their partners as
# a picture drawn at random. Either defence removes the wrong pairings. These are the training
# inputs, so the table says nothing yet about new ones.
#
# ## Where it fails
#
# **A trained critic is less tidy than the theorem.** Look at the purity. The marginal critic often
# lets a generator split a chart between two targets, and then it is in no family at all. Even our
# four well-chosen charts are not quite separated, and an ordinary data set is far from it, as the
# next lesson measures.
#
# **The architecture takes sides.** Our networks treat a picture as a list of numbers, so they
# favour no pairing. A convolutional network finds it much easier to leave shapes where they are.
# That is the likely reason why the U-Net of [lesson 11](11-pix2pix.py) followed its outlines even
# with a marginal critic. Where the architecture has no preference, the accidents return: in
# [lesson 12](12-cyclegan.py), a CycleGAN kept the shapes and permuted the hues.
#
# **Not every artifact is a wrong pairing.** The rash of false detail that lesson 11's critic left
# behind is a failure to look real at all. This theory has nothing to say about it.
#
# ## Exercises
#
# **1. The odds.** A run picks one of the $K!$ pairings at random. How many charts does it get
# right, on average? How does a larger data set, with more kinds of picture, change the share of
# right answers?
#
# :::{dropdown} Solution
# Each chart is right with probability $1/K$, and there are $K$ of them. So one chart is right on
# average, whatever $K$ is, and the share of right answers is $1/K$. More kinds of picture make it
# worse.
# :::

# %% tags=["solution"]
for K in (2, 4, 6):
    fixed = (torch.tensor(theory.families(K)) == torch.arange(K)).sum().item()
    print(f"With {K} charts, {fixed / math.factorial(K)} right on average.")
    assert fixed == math.factorial(K)

# %% [markdown]
# **2. Is a family a trap?** Continue the twelve runs on $W_1$ alone, at fifty times the learning
# rate. Does either theorem forbid a change of pairing?
#
# :::{dropdown} Solution
# No. The theorems describe the loss inside a family, and say nothing about the size of a step.
# Large steps jump over the hill, and many runs change their pairing. But nothing steers them
# towards the right one.
# :::

# %% tags=["solution"]
shaken = seeds.repeated(1)
train(shaken, rate=0.1, stops=(100,))
outputs = train(shaken)[300]  # settle again
moved = sum(a.targets != b.targets for a, b in zip(pairings(outputs), final, strict=True))
print(f"{moved} of 12 changed their pairing, and {count_right(outputs)} are now right.")
assert moved >= 3 and count_right(outputs) <= 4

# %% [markdown]
# **3. A threshold for the conditional critic.** Follow the path of equation {eq}`charts-barrier`
# with conditional transport and $\lambda = 0$. For which $c$ is the swap a local minimum? Test your
# answer on the twelve runs.
#
# :::{dropdown} Solution
# Matching each fake pair with the real pair that has its input costs $1 - t$. Matching it with the
# other costs $c + t$. The loss is the smaller, $\min(1 - t, \, c + t)$, which rises at first if
# $c < 1$. So any $c > 0$ makes the truth the *best* answer, but it takes $c \ge 1$ to remove the
# trap. A critic that pays little attention to the input is not enough.
# :::

# %% tags=["solution"]
weak, strong = (count_right(train(seeds.repeated(1), critic=conditional(c))[300]) for c in (0.5, 2))
print(f"Right, of 12: {weak} with c = 0.5, and {strong} with c = 2.")
assert weak <= 4 and strong >= 11
assert torch.allclose(
    theory.conditional_transport(home, path, home, home, 0.5), (1 - t).minimum(0.5 + t)
)

# %% [markdown]
# **4. Can the masses break the tie?** Give the four charts different masses, the same on both
# sides. Which PTI families can still reach $W_1 = 0$? Will a marginal critic now find the truth?
#
# :::{dropdown} Solution
# A family reaches zero only if it pairs charts of equal mass, so only the true one can. But descent
# often misses it. Many runs settle on a wrong arrangement, and then patch up the masses by merging
# and splitting charts. What has changed is that a wrong run now has a higher loss, so you could
# train several and keep the best.
# :::


# %% tags=["solution"]
def uneven(*shape):
    charts = torch.arange(4).repeat_interleave(torch.tensor([4, 12, 20, 28]))
    return SOURCE.within(charts.expand(shape))


G = theory.Ensemble(12, widths=(2, 64, 64, 2))
outputs = train(G, draw=uneven, stops=(600,))[600]
outside = sum(not pairing.in_family() for pairing in pairings(outputs))
x, y = uneven(64), truth(uneven(64))
typical, best = ops.wasserstein1(G(x), y).mean(), ops.wasserstein1(truth(x), y)
print(f"{count_right(outputs)} of 12 are right, and {outside} are in no family.")
print(f"The mean W1 is {typical:.2f}, against {best:.2f} for the true map.")
assert count_right(outputs) <= 8 and outside >= 4 and typical > 1.5 * best

# %% [markdown]
# ## Practice
#
# [Assignment 6](assignments.md) covers this lesson and the next.
