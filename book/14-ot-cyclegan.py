# %% [markdown]
# # 14 · OT-CycleGAN
#
# An MRI scanner can finish four times sooner if it skips three quarters of its measurements, and
# the picture pays for it. The network below repairs much of the damage. It was given quick scans of
# some brains, full scans of others, and the physics of the scanner. What should such a network
# minimise, and why?

# %% tags=["plot"]
import math

import torch

import course_lib
from course_lib import show
from course_lib.data.mri import CONTRASTS, Lesion, scans, simulate
from course_lib.data.recorded import recorded
from course_lib.metrics.paired import psnr
from course_lib.ops.operators import sampling_mask, undersample
from course_lib.theory import cycle_transport

torch.manual_seed(0)


def t2(contrasts):
    """The T2 scans of a batch, as grey pictures with three channels."""
    return contrasts[:, [CONTRASTS.index("t2")] * 3]


model = course_lib.load("ot-cyclegan-mri", "cpu")
clean = t2(scans("test", 16))
measured = undersample(clean)
restored = model.translate(measured)
show.figure(
    show.grid(
        [[each[i] for each in (measured, restored, clean)] for i in (0, 2)],
        columns=["The quick scan", "Reconstructed", "The full scan"],
        width=224,
    ),
    caption="**From a quarter of the data.** The first test subject at each of two heights in the "
    "head, reconstructed as this page ran. All the MRI in this book is simulated.",
    alt="Two simulated brain slices, each smeared sideways in the quick scan, much clearer after "
    "reconstruction, and clearer still in the full scan.",
)

# %% [markdown]
# [Lesson 12](12-cyclegan.py) assembled CycleGAN from parts that seemed sensible.
# {cite:t}`sim2020otcyclegan` start from one transport problem and arrive at nearly the same loss.
# We follow that road and mark each step as an equality or a bound. It pays: when we know how the
# measurements are made, two of the four networks can go.
#
# ## A price for every pair
#
# In this lesson, $x \sim p_{\mathcal{X}}$ is a clean picture and $y \sim p_{\mathcal{Y}}$ a
# measurement. Recovering the first from the second is called an *inverse problem*, and we borrow
# that field's letters: $H$ *measures* and $R$ *reconstructs*. They are the $G$ and $F$ of
# lesson 12.
#
# If $x$ and $y$ belong together, then $R(y)$ should be $x$, and $H(x)$ should be $y$. So charge a
# proposed pair for both misses, in the Euclidean norm:
#
# $$
# c(x, y) = \lVert x - R(y) \rVert + \lVert y - H(x) \rVert .
# $$ (otc-cost)
#
# With true pairs, we would average $c$ over them and call it supervised learning. We have only two
# folders. So consider every joint distribution $\gamma$ that has the two folders as its marginals,
# like the tables of lesson 12. Such a $\gamma$ is called a **coupling**. We judge the maps by the
# coupling that suits them best:
#
# $$
# K(R, H) = \min_{\gamma} \; \mathbb{E}_{(x, y) \sim \gamma} \, c(x, y) .
# $$ (otc-primal)
#
# This is **Kantorovich's problem**, also called the *primal* problem. Unlike Monge's in
# [lesson 2](02-transport-and-adain.py), it may split a point's mass among several partners. For
# finite sets it is a *linear program*: a linear cost under linear constraints. The library solves
# it exactly, along with four terms that we meet next.
#
# ```{literalinclude} ../course_lib/theory/cycle_transport.py
# :pyobject: cycle_transport
# ```
#
# We would like to minimise $K$ over $R$ and $H$. But the program compares every picture with every
# other, and must be solved again whenever the networks change. Training needs something that a
# batch of four can estimate.
#
# ## From the cost to the objective
#
# There are two kinds of candidate. The **marginal** terms ask whether each map's outputs are
# distributed correctly:
#
# $$
# \begin{aligned}
# W_{\mathcal{X}} &= W_1(p_{\mathcal{X}}, R_\# p_{\mathcal{Y}}), \\
# W_{\mathcal{Y}} &= W_1(p_{\mathcal{Y}}, H_\# p_{\mathcal{X}}) .
# \end{aligned}
# $$ (otc-marginals)
#
# The **cycle** terms are the two round trips, whose sum is
# $\Consistency{\mathcal{L}_{\text{cyc}}}$:
#
# $$
# \begin{aligned}
# \Consistency{C_{\mathcal{X}}} &= \Consistency{\mathbb{E}_x \lVert x - R(H(x)) \rVert}, \\
# \Consistency{C_{\mathcal{Y}}} &= \Consistency{\mathbb{E}_y \lVert y - H(R(y)) \rVert} .
# \end{aligned}
# $$ (otc-cycles)
#
# ### The cycle is not the cost
#
# Put $y = H(x)$ into equation {eq}`otc-cost`. The second miss vanishes, and the first averages to
# $\Consistency{C_{\mathcal{X}}}$. This suggests that the cycle loss *is* the transport cost, and
# the lecture notes {cite:p}`ye2026notes` read it so. But pairing each $x$ with $H(x)$ is a coupling
# only if $H$ already produces the right distribution, and even then it need not be the cheapest.
#
# Two tiny problems separate the quantities in both directions.

# %%
zero, one, both = torch.tensor([[0.0]]), torch.tensor([[1.0]]), torch.tensor([[0.0], [1.0]])
cases = {
    # One point a side, and maps that do nothing.
    "Idle": cycle_transport(zero, one, H=lambda x: x, R=lambda y: y),
    # The same two points on each side, and only R swaps them.
    "Crossed": cycle_transport(both, both, H=lambda x: x, R=lambda y: 1 - y),
}


# %% tags=["plot"]
show.table(
    [(name, t.primal.item(), t.marginals.item(), t.cycle.item()) for name, t in cases.items()],
    ["Maps", "$K$", r"$W_{\mathcal{X}} + W_{\mathcal{Y}}$", r"$\mathcal{L}_{\text{cyc}}$"],
    "**Neither bounds the other.** Idle maps close both cycles and never reach the other domain. "
    "Crossed maps match both distributions, and disagree about who belongs to whom.",
    digits=1,
)

# %% tags=["check"]
assert torch.stack(cases["Idle"]).tolist() == [2, 1, 1, 0, 0]
assert torch.stack(cases["Crossed"]).tolist() == [1, 0, 0, 1, 1]

# %% [markdown]
# ### A floor
#
# The cost has two halves, and one coupling must serve both. Let each half choose its own, and the
# total can only fall. The first half alone is the cheapest way to carry the points $R(y)$ to the
# points $x$, which is $W_{\mathcal{X}}$ by definition. The second is $W_{\mathcal{Y}}$. So
#
# $$
# W_{\mathcal{X}} + W_{\mathcal{Y}} \le K .
# $$ (otc-floor)
#
# Pushing down a floor guarantees nothing. The crossed maps have brought it to zero, and $K$ is
# still 1. What was lost is the demand that $R$ and $H$ agree on *one* pairing.
#
# ### A ceiling
#
# Any particular coupling costs at least $K$. Take the one that is best for $W_{\mathcal{X}}$, so
# that the first half of the cost averages to exactly that. For the second half, go from $y$ to
# $H(x)$ by way of $H(R(y))$. If $H$ stretches no distance by more than a factor $M_H$, its
# *Lipschitz constant*, the triangle inequality gives
#
# $$
# \begin{aligned}
# \lVert y - H(x) \rVert \le {} & \Consistency{\lVert y - H(R(y)) \rVert} \\
# & + M_H \lVert R(y) - x \rVert .
# \end{aligned}
# $$
#
# A round trip has appeared, without our asking for one. Average over the coupling, and then
# repeat the argument with the two maps exchanged:
#
# $$
# \begin{aligned}
# K &\le (1 + M_H) \, W_{\mathcal{X}} + \Consistency{C_{\mathcal{Y}}}, \\
# K &\le (1 + M_R) \, W_{\mathcal{Y}} + \Consistency{C_{\mathcal{X}}} .
# \end{aligned}
# $$ (otc-ceilings)
#
# If both maps are *1-Lipschitz*, so that we may take $M_H = M_R = 1$, the mean of these two lines
# is
#
# $$
# K \le W_{\mathcal{X}} + W_{\mathcal{Y}} + \tfrac12 \Consistency{\mathcal{L}_{\text{cyc}}} .
# $$ (otc-sandwich)
#
# Compare this with the floor. **The cycle limits how far the cost can be above what the marginals
# show.** Free the weight $\tfrac12$, and we have the objective of OT-CycleGAN:
#
# $$
# \min_{R, H} \;\; \lambda \Consistency{\mathcal{L}_{\text{cyc}}} + W_{\mathcal{X}} + W_{\mathcal{Y}} .
# $$ (otc-objective)
#
# Let us try to break the bounds, on 600 random problems with three points a side. A map
# $u \mapsto \sin(a u + b)$ has a Lipschitz constant of $\lvert a \rvert$, which we keep below 1.


# %%
def random_map(problems):
    a, b = 2 * torch.rand(problems, 1, 1) - 1, 0.5 * torch.randn(problems, 1, 1)
    return lambda u: torch.sin(a * u + b)


xs, ys = torch.randn(2, 600, 3, 1) * torch.rand(600, 1, 1)
trials = cycle_transport(xs, ys, H=random_map(600), R=random_map(600))

# %% tags=["plot"]
panels = []
for title, label, values, colour in [
    ("The cycle", r"$\mathcal{L}_\mathrm{cyc}$", trials.cycle, show.CONSISTENCY),
    ("The floor", r"$W_\mathcal{X} + W_\mathcal{Y}$", trials.marginals, show.OLIVE),
    ("The ceiling", r"Objective, $\lambda = 1/2$", trials.objective(0.5), show.MAGENTA),
]:
    axes = show.plot(title, (2.25, 2.45), xlabel="$K$", ylabel=label, xlim=(0, 5), ylim=(0, 5))
    axes.set(xticks=[0, 2, 4], yticks=[0, 2, 4], aspect="equal")
    axes.plot([0, 5], [0, 5], color=show.GREY, lw=0.8)
    show.points(axes, torch.stack([trials.primal, values], dim=1), colour, size=2, alpha=0.6)
    panels.append(axes)
show.figure(
    *panels,
    caption="**Each dot is one problem, solved exactly.** The cycle falls on both sides of the "
    "diagonal. The floor never rises above it, and the ceiling never drops below.",
    alt="Three scatter plots against the transport cost. The first straddles the diagonal, the "
    "second lies on or under it, and the third lies over it.",
)

# %% tags=["check"]
assert 0.1 < (trials.cycle > trials.primal).float().mean() < 0.9
assert (trials.marginals <= trials.primal + 1e-5).all()
assert (trials.primal <= trials.objective(0.5) + 1e-5).all()

# %% [markdown]
# ### Steep maps break the ceiling
#
# The condition on the slopes is needed. Take the points 0 and 1 on each side again. Let $H$ move
# each by 0.1, while $R$ swaps them and misses by 0.1. Each map can then see, from that small
# offset, whether it was handed a real point or a fake, and send the fakes straight home.


# %%
def through(table):
    """The map that takes each key to its value."""
    keys, values = torch.tensor(list(table.items())).T
    return lambda u: values[(u - keys).abs().argmin(dim=-1, keepdim=True)]


steep_H = through({0: 0.1, 1: 1.1, 0.9: 0, -0.1: 1})
steep_R = through({0: 0.9, 1: -0.1, 0.1: 0, 1.1: 1})
steep = cycle_transport(both, both, steep_H, steep_R)
print(f"K = {steep.primal:.1f}, but the objective is {steep.objective(0.5):.1f}.")

# %% tags=["check"]
assert torch.allclose(torch.stack(steep), torch.tensor([1.1, 0.1, 0.1, 0, 0]))

# %% [markdown]
# Both cycles are perfect, so no $\lambda$ can repair this. It is the hidden signal of
# [lesson 13](13-how-cycles-fail.py) in miniature, and reading it takes a slope of 11. Nothing in
# training limits the slopes of the *generators*.
#
# ### Enter the critics
#
# One step remains. By the Kantorovich–Rubinstein duality of [lesson 6](06-adversarial-training.py),
# each marginal term is the value of a game:
#
# $$
# W_{\mathcal{X}} = \max_{\lVert \nabla f \rVert \le 1} \; \mathbb{E}_x f(x) - \mathbb{E}_y f(R(y)) .
# $$ (otc-dual)
#
# The coupling has gone, and two plain averages are left, which batches can estimate. The critic is
# 1-Lipschitz because this equation requires it, and not as a trick to steady training. In practice
# it is a small network whose slope is only penalised, with WGAN-GP.
#
# | Step | What it is |
# |---|---|
# | From $K$ to $W_{\mathcal{X}} + W_{\mathcal{Y}}$ | A lower bound, always |
# | Adding $\lambda \Consistency{\mathcal{L}_{\text{cyc}}}$ | An upper bound, if $\lambda \ge \tfrac12$ and both maps are 1-Lipschitz |
# | From each $W$ to the best critic | An equality |
# | From the best critic to a trained one | An estimate, with no guarantee |
#
# So equation {eq}`otc-objective` is a **surrogate** for the transport problem, and not its dual.
# Duality supplies the critics, and the triangle inequality supplies the cycle.
#
# ## What λ trades
#
# It is tempting to think that a large $\lambda$ restores the exact marginals of Kantorovich's
# problem, as the lecture notes say. It does the opposite, because $\lambda$ multiplies the *other*
# term.
#
# Write $W$ for the sum of the marginal terms and $\Consistency{C}$ for the cycle loss. Let the best
# maps for a weight $\lambda$ score $W$ and $\Consistency{C}$, and those for a larger $\lambda'$
# score $W'$ and $\Consistency{C'}$. Each wins at its own weight:
#
# $$
# \begin{aligned}
# \lambda \Consistency{C} + W &\le \lambda \Consistency{C'} + W', \\
# \lambda' \Consistency{C'} + W' &\le \lambda' \Consistency{C} + W .
# \end{aligned}
# $$ (otc-exchange)
#
# Add the lines to get $(\lambda' - \lambda)(\Consistency{C'} - \Consistency{C}) \le 0$, so
# $\Consistency{C'} \le \Consistency{C}$. Then $W' \ge W$ follows from the first line. **A larger
# $\lambda$ can only tighten the cycle, and only loosen the marginals.**
#
# To see it happen, let $x$ be 1, 2 or 6, and let $y$ always be 1. Allow only the maps $H(x) = hx$
# and $R(y) = ry$, and search a grid of them.

# %%
three = torch.tensor([[1.0], [2.0], [6.0]])
h, r = torch.cartesian_prod(torch.arange(22) / 30, torch.arange(1, 13) / 2).T
linear = cycle_transport(three, one, lambda x: h.view(-1, 1, 1) * x, lambda y: r.view(-1, 1, 1) * y)
best = {weight: linear.objective(weight).argmin() for weight in (0.01, 0.05, 0.1, 0.15, 0.2, 0.3)}


# %% tags=["plot"]
def trade(weight):
    i, row = best[weight], r == 2
    left = show.plot("The objective, at $r = 2$", xlabel="$h$", xlim=(0, 0.7), ylim=(2, 4))
    left.plot(h[row], linear.objective(weight)[row], color=show.INK)
    left.plot(h[i], linear.objective(weight)[i], "o", color=show.MAGENTA)
    right = show.plot("The terms at its minimum", ylim=(0, 3.2))
    heights = [linear.marginals[i].item(), linear.cycle[i].item()]
    bars = right.bar(["Marginals", "Cycle"], heights, 0.55, color=[show.OLIVE, show.CONSISTENCY])
    right.bar_label(bars, fmt="%.2f", padding=2)
    right.grid(False, axis="x")
    return [left, right]


show.slider(
    trade,
    best,
    "λ",
    start=1,
    caption=r"**Slide right, and the marginals get worse.** Past $\lambda = 1/8$ the minimum jumps "
    "from $h = 1/6$, which fits the distribution best, to $h = 1/2$, which $R$ undoes.",
    alt="A curve with two corners, whose lowest point moves from the left corner to the right as the "
    "weight grows. The bar for the cycle then drops to zero and the bar for the marginals rises.",
)

# %% tags=["check"]
for weight, i in best.items():
    found = torch.stack([h[i], r[i], linear.marginals[i], linear.cycle[i]])
    expected = [1 / 6, 2, 13 / 6, 8 / 3] if weight < 1 / 8 else [1 / 2, 2, 5 / 2, 0]
    assert torch.allclose(found, torch.tensor(expected), atol=1e-5)

# %% [markdown]
# The argument is about exact minimisers, and there is a price only when the allowed maps cannot
# satisfy both terms at once (exercise 2).
#
# ## When the operator is known
#
# Nobody can write down the map from a Monet to a photograph. For a scanner, physics gives us $H$,
# which is then called the *operator*.
#
# MRI measures a picture's Fourier transform: the strength of each wave that it is made of, laid out
# by frequency in *k-space*. It does so one line at a time. Our quick scan keeps 33 of the 128
# columns. Setting the rest to zero and transforming back is called **zero filling**, and that
# picture is our $y$.
#
# ```{literalinclude} ../course_lib/ops/operators.py
# :pyobject: undersample
# ```

# %% tags=["plot"]
spectrum = torch.fft.fftshift(torch.fft.fft2((clean[0, 0] + 1) / 2)).abs().log1p()
spectrum, kept = spectrum / spectrum.quantile(0.999), torch.fft.fftshift(sampling_mask(128, 4))
spectra = [(2 * each.clamp(max=1) - 1).expand(3, -1, -1) for each in (spectrum, spectrum * kept)]
show.figure(
    show.grid(
        [clean[0], *spectra, measured[0]],
        columns=["$x$", "k-space", "Measured", "$H(x)$"],
        width=168,
    ),
    caption="**The operator.** Low frequencies, in the middle, are all kept. The missing columns "
    "blur the simulated slice and spread faint copies of it sideways.",
    alt="A brain slice, its spectrum, the spectrum with most columns black, and the smeared slice.",
)

# %% tags=["check"]
assert kept.sum() == 33 and kept[59:70].all()

# %% [markdown]
# With $H$ fixed, $W_{\mathcal{Y}}$ is a constant, and its critic has nothing to teach. That leaves
# **one generator and one critic**:
#
# $$
# \min_R \;\; W_{\mathcal{X}} + \lambda \, (\Consistency{C_{\mathcal{X}}} + \Consistency{C_{\mathcal{Y}}}) .
# $$ (otc-known)
#
# The theory improves too. The first line of equation {eq}`otc-ceilings` asks nothing of $R$, and
# this $H$ is 1-Lipschitz (exercise 3). So
# $K \le 2 W_{\mathcal{X}} + \Consistency{C_{\mathcal{Y}}}$, however steep the network becomes.

# %% tags=["plot"]
d = show.Diagram(16, 11.4)
again = undersample(restored[:1])[0]
for y, pictures, real, (a, out, home, domain) in [
    (8.4, (measured[0], restored[0], again), clean[1], "yRHX"),
    (2.7, (clean[2], measured[2], restored[2]), measured[3], "xHRY"),
]:
    first = d.picture((1.2, y + 0.7), pictures[0], f"${a}$", size=1.7)
    fake = d.picture((7.6, y + 0.7), pictures[1], size=1.7)
    d.text((6.5, y - 0.6), f"${out}({a})$")
    last = d.picture((14, y + 0.7), pictures[2], f"${home}({out}({a}))$", size=1.7)
    go, come = (
        d.box((x, y + 0.7), f"${name}$", show.MAGENTA if name == "R" else show.GREY, (1.8, 1.3))
        for x, name in ((4.4, out), (10.8, home))
    )
    d.chain(first, go, fake, come, last)
    label = "agree with the measurement" if a == "y" else "recover the clean picture"
    over = [(last.x, y + 2.2), (first.x, y + 2.2)]
    d.arrow(last, first, label, show.CONSISTENCY, via=over, dashed=True)
    colour = show.OLIVE if a == "y" else show.GREY
    critic = d.box((7.6, y - 1.8), rf"$f_\mathcal{{{domain}}}$", colour, size=(1.8, 1.1))
    d.note(critic, "clean, or fake?" if a == "y" else "only if H is learned", "right", colour)
    other = d.picture((4.4, y - 1.8), real, size=1.2)
    d.note(other, "any clean scan" if a == "y" else "any quick scan", "left")
    d.arrow(fake, critic, dashed=a == "x")
    d.arrow(other, critic, dashed=a == "x")
show.figure(
    d,
    caption=r"**With a known operator, only $R$ and one critic are trained.** The upper trip is "
    r"$C_{\mathcal{Y}}$ and the lower is $C_{\mathcal{X}}$. $R$ is a U-Net, as in lesson 11, whose "
    "output is added to its input. The critics are PatchGANs.",
    alt="A quick scan passes through R and then H, and a critic sees the reconstruction. Below, a "
    "clean scan passes through H and then R, and the second critic is greyed out.",
)

# %% [markdown]
# One training step serves both forms.
#
# ```{literalinclude} ../course_lib/methods/ot_cyclegan.py
# :pyobject: OTCycleGAN.training_step
# :dedent:
# ```
#
# :::{important}
# Look at the lower trip. It takes a clean $x$, computes its true measurement $H(x)$, and asks $R$
# for $x$ again. With a known operator, **$\Consistency{C_{\mathcal{X}}}$ is supervised learning on
# simulated pairs**. The folders are unpaired, but the operator makes pairs. Only a run that must
# *learn* $H$ has no pairs of any kind.
# :::
#
# ## Reconstructing the scans
#
# The shipped model has half a million weights, and trained for a few minutes on one core with
# $\lambda = 10$. Of 1,200 simulated subjects, 600 gave only a quick scan and 600 only a clean one.
# We score it by the PSNR of [lesson 5](05-style-transfer.py), on which 3 dB more means half the
# squared error.

# %%
before, after = psnr(measured, clean), psnr(restored, clean)
print(f"Zero filling: {before.mean():.1f} dB on {len(clean)} test subjects")
print(f"OT-CycleGAN:  {after.mean():.1f} dB")

# %% tags=["check"]
assert (after > before + 2).all() and 4 < (after - before).mean() < 6
assert model.known and model.settings.cycle == 10 and model.data.examples == 600
assert 4e5 < sum(weight.numel() for weight in model.generator.parameters()) < 6e5
assert model.settings.critic_steps == 1 and model.settings.distance == "euclidean"

# %% [markdown]
# Every one of these subjects gains, by nearly 5 dB on average. Which term deserves the credit? Here
# are five **recorded** runs, each of 2,000 steps from one seed. Three know the operator, one learns
# it with a second U-Net and a second critic, and one minimises $\Consistency{C_{\mathcal{X}}}$
# alone.

# %% tags=["plot"]
ablations = recorded("ot-ablations")
RUNS = {
    "Learned H, λ = 1": "learned-operator",
    "λ = 0.1": "lambda-0.1",
    "λ = 1": "lambda-1",
    "λ = 10": "lambda-10",
    "Supervised": "supervised",
}


def with_errors(name):
    output = ablations[RUNS[name]].pictures["output"] if name in RUNS else measured[:3]
    error = (4 * (output[2] - clean[2]).abs() - 1).clamp(max=1)
    columns = ["Output", "The full scan", "Error × 4"]
    return show.grid([output[2], clean[2], error], columns=columns, width=224)


show.slider(
    with_errors,
    ["Zero filling", *RUNS],
    "Run",
    start=4,
    caption="**Three runs work, and two do not.** The second simulated subject of the opening picture. In the "
    "good runs, the error that remains lies along thin folds and edges.",
    alt="A simulated slice as each run reconstructs it, beside the truth and a map of the error.",
)
scores = {variant: run.scores for variant, run in ablations.items()}
zero_filling = [scores["supervised"][f"zero_filling_{key}"] for key in ("psnr", "ssim")]
DIGITS = {"psnr": 1, "ssim": 3, "cycle_x": 1, "cycle_y": 1, "patch_distance": 4}
show.table(
    [("Zero filling", f"{zero_filling[0]:.1f}", f"{zero_filling[1]:.3f}", "—", "—", "—")]
    + [
        (name, *(f"{scores[variant][key]:.{digits}f}" for key, digits in DIGITS.items()))
        for name, variant in RUNS.items()
    ],
    ["Run", "PSNR", "SSIM", r"$C_{\mathcal{X}}$", r"$C_{\mathcal{Y}}$", "Patch distance"],
    "**On 200 simulated test subjects.** SSIM, defined in lesson 17, compares local structure, and is 1 "
    r"at best. Both cycles go through the true operator. The patch distance of lesson 12 stands in for $W_{\mathcal{X}}$.",
)

# %% tags=["check"]
learned, light, middle, heavy, supervised = (scores[variant] for variant in RUNS.values())
assert min(run["psnr"] for run in (middle, heavy, supervised)) > zero_filling[0] + 4
assert abs(heavy["psnr"] - supervised["psnr"]) < 0.3
assert heavy["cycle_y"] < 0.9 * supervised["cycle_y"]
assert abs(learned["psnr"] - zero_filling[0]) < 0.5 and light["psnr"] < zero_filling[0] - 5
assert heavy["cycle_x"] < middle["cycle_x"] and heavy["cycle_y"] < middle["cycle_y"]
assert heavy["patch_distance"] > 1.2 * middle["patch_distance"]
assert middle["patch_distance"] < supervised["patch_distance"] < heavy["patch_distance"]
assert 0.2 < heavy["psnr"] - middle["psnr"] < 0.8
assert all("--steps 2000" in run.command for run in ablations.values())

# %% [markdown]
# **The simulated pairs are enough.** At $\lambda = 10$ the model is level with supervised training,
# which is no surprise, since its loss contains the supervised one. The other terms buy closer
# agreement with the measurement, and hardly any PSNR.
#
# **With no pairs of any kind, nothing is gained here.** The run that learns $H$ ends no better than
# zero filling, and tints the grey scans. It has a hard task, since undersampling spreads each pixel
# along its whole row, and very little time. A longer run may do better. On this budget, knowing the
# operator is worth over 4 dB.
#
# **From $\lambda = 1$ to 10, the trade goes as derived.** Both cycles tighten, and the patch
# distance rises. The lighter weight leaves a grain more like that of clean scans, and costs about
# half a decibel. Detail that looks right need not be in the right place
# {cite:p}`blau2018perception`. One seed is thin evidence, though: the supervised run has no critic,
# and its patch distance falls between the two.
#
# **At $\lambda = 0.1$, training blew up**, and every column is worse. That does not contradict
# equation {eq}`otc-exchange`, which compares minimisers: this run found none. Our small recipe
# gives the critic one turn for each of the generator's, where WGAN-GP usually gives five, so it may
# be a poor guide when the cycle does not lead.
#
# CycleGAN measures its cycles by the mean absolute error. These runs use the Euclidean norm, in
# which the critic's slope is measured, because the bounds need one norm throughout. Our values of
# $\lambda$ therefore do not carry over (exercise 4).
#
# ## Where it fails
#
# **What was not measured is guessed.** The operator discards three quarters of the numbers, so many
# pictures share one $y$, and $R$ returns a typical one. A small lesion is not typical. The
# simulator lets us plant a cyst and change nothing else.


# %%
def subject(*lesions):
    return t2(simulate("test", 0, lesions).scans[None])


radii = [1, 1.5, 2, 3, 5]
ill = torch.cat([subject(Lesion("cyst", row=65, column=48, radius=radius)) for radius in radii])
healthy = subject()
seen = model.translate(undersample(ill))
true_change, seen_change = ill - healthy, seen - model.translate(undersample(healthy))
survives = (seen_change * true_change).sum((1, 2, 3)) / true_change.square().sum((1, 2, 3))

# %% tags=["plot"]
show.figure(
    show.grid(
        [each[:, :, 45:85, 28:68] for each in (ill, seen)],
        rows=["Truth", "$R(y)$"],
        columns=[
            f"{radius} px: {share:.0%}" for radius, share in zip(radii, survives, strict=True)
        ],
        width=124,
    ),
    caption="**Small cysts fade.** Close-ups of the first simulated test subject, with a cyst in the "
    "middle. Above each are its radius and the share of its contrast that survives.",
    alt="Five bright spots of growing size. In the reconstructions the two smallest are faint "
    "streaks, and the largest is clear.",
)

# %% tags=["check"]
assert (survives.diff() > 0).all() and survives[0] < 0.5 and survives[-1] > 0.8
assert (psnr(seen, ill) - psnr(model.translate(undersample(healthy)), healthy)).abs()[0] < 0.2

# %% [markdown]
# The smallest cyst loses more than half of its contrast and passes for an ordinary streak. The
# picture's PSNR hardly moves. An average over pixels says little about the few that a doctor cares
# about.
#
# **It inverts one operator.** Give the same model scans that were taken at other speeds.

# %% tags=["plot"]
speeds = [1.5, 2, 3, 4, 6, 8]
inputs = {speed: undersample(clean[:4], speed) for speed in speeds}
raw = {speed: psnr(y, clean[:4]).mean() for speed, y in inputs.items()}
fixed = {speed: psnr(model.translate(y), clean[:4]).mean() for speed, y in inputs.items()}
axes = show.plot("", (4.4, 2.7), xlabel="Times undersampled", ylabel="PSNR, dB", xticks=speeds[1:])
axes.plot(speeds, list(raw.values()), "s--", color=show.GREY, label="Zero filling")
axes.plot(speeds, list(fixed.values()), "o-", color=show.MAGENTA, label="Trained at 4")
axes.legend()
show.figure(
    axes,
    caption="**Better data, a worse answer.** On the first four simulated test subjects, the model "
    "damages a scan that has twice the measurements that it expects.",
    alt="Zero filling improves steadily with more data. The model peaks at three to four times "
    "undersampling, and falls below zero filling at two times.",
)

# %% tags=["check"]
assert fixed[2] < raw[2] - 1 and fixed[2] < fixed[4] - 1 and fixed[8] < fixed[4] - 3

# %% [markdown]
# Our test is also kinder than a hospital's. The very function that training used made the test
# measurements, with no phase, coils or motion, and all subjects derive from one average brain.
#
# **A low cost is not a correct pairing.** If both maps swap our points 0 and 1, then $K$ and all
# four terms are zero, just as when neither does. With $H$ learned, transport explains CycleGAN's
# loss and inherits every failure of lesson 13. It is the known operator that rules the swap out.

# %% tags=["check"]
assert not any(cycle_transport(both, both, lambda x: 1 - x, lambda y: 1 - y))

# %% [markdown]
# ## Bring your own operator
#
# Undersampling and Gaussian blur are built in. Given one folder, the library measures half of it
# and keeps the other half clean.
#
# ```bash
# course-lib train ot-cyclegan --data mri --out runs/mri
# course-lib train ot-cyclegan --data sharp/ --out runs/deblur --set operator=blur
# ```
#
# In Python, pass any function that takes a batch `(M, C, H, W)` in $[-1, 1]$ and returns one of the
# same shape. Write it with PyTorch operations, because the gradient of
# $\Consistency{C_{\mathcal{Y}}}$ must pass through it. Here is a camera that shakes sideways, with
# a folder of its real pictures:
#
# ```python
# from torch.nn.functional import avg_pool2d
#
# def shake(x):
#     return avg_pool2d(x, (1, 9), stride=1, padding=(0, 4), count_include_pad=False)
#
# model = course_lib.train(
#     "ot-cyclegan",
#     data=["shaken/", "sharp/"],
#     domains="measured=shaken,clean=sharp",
#     out="runs/shake",
#     operator=shake,
# )
# steady = model.translate(course_lib.read_image("shaken/cat.png"))
# ```
#
# The run saves the function's name and never its code, so pass it again to continue training.
# Reconstruction does not need it. With two folders and no operator, $H$ is learned as a network;
# for an unknown blur, `forward="kernel"` learns a single filter instead.
#
# ## Exercises
#
# **1. Perfect marginals.** Suppose that $W_{\mathcal{X}} = W_{\mathcal{Y}} = 0$. Show that
# $K \le \tfrac12 \Consistency{\mathcal{L}_{\text{cyc}}}$, however steep the maps are. Can the
# $\tfrac12$ be lowered?
#
# :::{dropdown} Solution
# Since $H_\# p_{\mathcal{X}} = p_{\mathcal{Y}}$, pairing $x$ with $H(x)$ is a coupling, and it
# costs $\Consistency{C_{\mathcal{X}}}$. Likewise, pairing $R(y)$ with $y$ costs
# $\Consistency{C_{\mathcal{Y}}}$. So $K$ is at most the smaller of the two, and hence at most their
# mean. The crossed maps have $K = 1$ and a cycle loss of 2, so no lower factor will do.
# :::
#
# **2. A trade that disappears.** In the problem with $x \in \{1, 2, 6\}$ and $y = 1$, derive the
# jump at $\lambda = 1/8$. Then allow the maps an offset. How small can the marginal terms be with a
# perfect cycle?
#
# :::{dropdown} Solution
# The two corners score $\tfrac{13}{6} + \tfrac83 \lambda$ and $\tfrac52$, which are equal at
# $\lambda = 1/8$.
#
# Now take $H(x) = 1 + \epsilon (x - 2)$, and let $R$ be its inverse. The cycle is perfect, and
# $W_{\mathcal{Y}} = 5\epsilon/3$ is as small as we like. $W_{\mathcal{X}}$ stays at $5/3$, the
# least that a single output allows. The trade has gone because $H$ hides $x$ in a faint signal,
# which $R$ reads with a slope of $1/\epsilon$.
# :::

# %% tags=["solution"]
faint = cycle_transport(three, one, lambda x: 1 + (x - 2) / 128, lambda y: 2 + 128 * (y - 1))
print(f"Cycle {faint.cycle:.3f}, marginals {faint.marginals:.3f}, against 5/3 = {5 / 3:.3f}.")
assert faint.cycle == 0 and math.isclose(faint.marginals, 5 / 3 * (1 + 1 / 128), rel_tol=1e-5)

# %% [markdown]
# **3. The bounds on real networks.** Show that `undersample` is 1-Lipschitz. Then compute $K$, its
# floor and its ceiling for the shipped model, with eight clean scans and the measurements of eight
# other subjects. Why is $K$ so far from zero?
#
# :::{dropdown} Solution
# Up to a constant that its inverse cancels, the Fourier transform preserves Euclidean distances.
# Zeroing entries, taking magnitudes and clamping can only shorten them. The halving and the
# doubling cancel.
#
# $K$ is large because no scan in one set has its true partner in the other. It mostly measures how
# much brains differ, and is about as large for a perfect $R$. That is one more reason not to train
# on the exact cost of a small batch.
# :::


# %% tags=["solution"]
def on_rows(move):
    return lambda rows: move(rows.view(-1, 3, 128, 128)).flatten(1)


sets = clean[:8].flatten(1), measured[8:].flatten(1)
real = cycle_transport(*sets, on_rows(undersample), on_rows(model.translate))
perfect = cycle_transport(*sets, on_rows(undersample), lambda y: clean[8:].flatten(1))
print(f"{real.marginals:.1f} ≤ K = {real.primal:.1f} ≤ {real.bound_by_h(1):.1f}")
print(f"With the true answers in place of R(y), K = {perfect.primal:.1f}.")
assert real.marginals - 1e-3 <= real.primal <= real.bound_by_h(1)
assert 0.8 < perfect.primal / real.primal < 1.25

# %% [markdown]
# **4. The units of λ.** Lesson 12 measured a round trip by the *mean* absolute error, with a weight
# of 10. Suppose that every value of a $3 \times 128 \times 128$ picture is wrong by the same
# amount. Which weight on the Euclidean norm gives the same loss?
#
# :::{dropdown} Solution
# With $n$ values each wrong by $e$, the mean absolute error is $e$ and the Euclidean norm is
# $e \sqrt{n}$. Here $\sqrt{n} \approx 222$, so the weight is about 0.045: below all three of our
# runs. Against a critic of slope 1, a weight on the mean error grows weaker as the pictures grow
# larger. A weight on the Euclidean norm has no unit.
# :::
#
# **5. Agreeing with the data is not enough.** Ignore the magnitude and the clamp in `undersample`,
# so that $H$ just zeroes some frequencies. Find a useless $R$ with
# $\Consistency{C_{\mathcal{Y}}} = 0$. Which terms reject it?
#
# :::{dropdown} Solution
# Zeroing twice is the same as zeroing once, so $H(y) = y$ for every measurement. Then $R(y) = y$,
# which is plain zero filling, closes that cycle. So does adding anything at all in the missing
# columns.
#
# $\Consistency{C_{\mathcal{Y}}}$ guards the measured quarter of k-space. Everything about the other
# three quarters must come from the clean pictures, through $W_{\mathcal{X}}$ or
# $\Consistency{C_{\mathcal{X}}}$.
# :::
#
# ## Practice
#
# [Lab 6](../labs/6-mri.py) trains OT-CycleGAN on undersampled scans.
