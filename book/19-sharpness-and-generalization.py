# %% [markdown]
# # 19 · Sharpness and generalization
#
# A clock is about to strike, and you must guess its picture without knowing the hour. The guess
# with the least error is not a possible clock. Why do some losses choose it, while others insist on
# a real one? And once a generator matches its training set, what decides whether it matches
# anything else?

# %% tags=["plot"]
import math
from functools import partial

import torch

import course_lib
from course_lib import ops, show, theory
from course_lib.data import emoji
from course_lib.data.pictures import from_bytes
from course_lib.data.recorded import recorded
from course_lib.metrics.paired import l1
from course_lib.theory import Sets

torch.manual_seed(0)


def emoji_in(style, wanted):
    rows = [row for row, concept in enumerate(emoji.concepts()) if wanted(concept)]
    return from_bytes(torch.tensor(emoji.pixels(style)[rows]).permute(0, 3, 1, 2))


clocks = emoji_in("3d", lambda concept: concept.name.endswith("oclock"))
guesses = torch.cat([clocks, clocks.median(dim=0, keepdim=True).values])
misses = torch.stack([l1(clocks, guess).mean() for guess in guesses])
shown = [0, 1, 2, -1]
show.figure(
    show.grid(
        guesses[shown],
        columns=[f"{'Median' if k < 0 else 'Real'}: {misses[k]:.3f}" for k in shown],
        width=128,
    ),
    caption="**The winning guess has no hour hand.** Each number is that picture's mean L1 error against "
    "all twelve hours. The pixel-by-pixel median beats every real clock.",
    alt="Three clocks that show different hours, and a fourth with a minute hand only, whose error is "
    "the lowest.",
)

# %% tags=["check"]
assert len(clocks) == 12 and misses.argmin() == 12
darkest = (
    guesses[:, :, 20:44, 20:44].amax(1).amin((1, 2))
)  # only the hour hand is dark in all channels
assert darkest[:12].max() < darkest[12]

# %% [markdown]
# We continue to read {cite:t}`pan2018theoretical`, *the paper*, with the notation of
# [lesson 18](18-charts-and-artifacts.py): inputs are drawn from $\mu$, and targets from $\nu$.
#
# ## Why L1 blurs
#
# The paper's answer is about capacity. The paired loss must learn one map for all the data. The
# adversarial loss, being localized, need only learn a small map on each chart, and a *partition of
# unity*, a set of weights that sum to 1 everywhere, glues these together. Small maps are easier, so
# they come out sharper.
#
# This cannot be the reason. On disjoint charts the weights are just 0 and 1, which saves no
# capacity. And the paired loss is a sum over inputs, so it splits into one task a chart as well.
#
# [Lesson 11](11-pix2pix.py) gave a reason that needs no charts. The minimum of the L1 loss is the
# **conditional median**, taken pixel by pixel. No pixel is under the hour hand most of the time, so
# the hand vanishes. A better network would only erase it more exactly.
#
# ### The paper's own loss blurs too
#
# Inside a pair of charts, the localized objective is the mean distance between an output and an
# *independent* target. For outputs with distribution $q$, that is the **Łukaszyk–Karmowski
# distance** {cite:p}`lukaszyk2004metric`:
#
# $$
# \mathrm{LK}(q, \nu) = \mathbb{E}_{a \sim q} \, \mathbb{E}_{y \sim \nu} \lVert a - y \rVert .
# $$ (sharp-lk)
#
# ```{literalinclude} ../course_lib/ops/distances.py
# :pyobject: lk_distance
# ```
#
# The paper calls it a metric. It is symmetric and obeys the triangle inequality, but
# $\mathrm{LK}(\nu, \nu)$ is not zero: it is the spread of $\nu$.
#
# Worse, the inner expectation gives each output $a$ a score of its own, whatever the other outputs
# do. So all of them should go to the point with the best score, the *geometric median* of $\nu$. LK
# collapses every chart, just as L1 does.
#
# A cure must make the outputs depend on each other. $W_1$ does so by rationing: each target can
# receive only its share. The **energy distance** {cite:p}`szekely2013energy` does so by paying the
# outputs to keep apart:
#
# $$
# \begin{aligned}
# \mathrm{ED}(q, \nu) = {} & 2 \, \mathrm{LK}(q, \nu) - \Diversity{\mathrm{LK}(q, q)} \\
# & - \mathrm{LK}(\nu, \nu) .
# \end{aligned}
# $$ (sharp-energy)
#
# ```{literalinclude} ../course_lib/ops/distances.py
# :pyobject: energy_distance
# ```
#
# Both are zero when $q = \nu$, and positive otherwise.
#
# ### Four losses and a ring
#
# Reduce the clock to the tip of its hand: the target is a random point on the unit circle, and the
# input is noise that says nothing about it. There is a single chart, and the same five networks
# start under every loss. So neither localization nor capacity can explain a difference.


# %% tags=["setup"]
def ring(*shape):
    return torch.nn.functional.normalize(torch.randn(*shape, 2), dim=-1)


WORLD = Sets(torch.randn(1000, 2), ring(1000))
STOPS = (0, 5, 10, 20, 50, 100, 300, 1000)

# %%
LOSSES = {
    "L1": lambda output, y: (output - y).abs().sum(-1).mean(-1),
    "LK": ops.lk_distance,
    "W1": ops.wasserstein1,
    "ED": partial(ops.energy_distance, unbiased=True),
}


def train(G, loss, steps=1000):
    optimiser, seen = torch.optim.Adam(G.parameters(), fused=True), {}
    for step in range(steps + 1):
        if step in STOPS:
            seen[step] = G(WORLD.x).detach()
        optimiser.param_groups[0]["lr"] = 2e-3 * min(1, 2 - 2 * step / steps)  # fade out
        optimiser.zero_grad()
        loss(G(torch.randn(G.count, 128, 2)), ring(G.count, 128)).sum().backward()
        optimiser.step()
    return seen


start = theory.Ensemble(5, widths=(2, 64, 64, 2))
networks = {name: start.repeated(1) for name in LOSSES}
history = {name: train(networks[name], loss) for name, loss in LOSSES.items()}

# %% tags=["plot"]
turn = torch.linspace(0, 2 * math.pi, 80)


def on_the_ring(title, outputs):
    axes = show.plane(title, limit=1.5, size=1.65)
    axes.plot(turn.cos(), turn.sin(), color=show.INK, lw=0.8, zorder=3)
    show.points(axes, outputs[:350], show.MAGENTA, size=2.6, alpha=0.7)
    return axes


show.slider(
    lambda step: [on_the_ring(name, seen[step][0]) for name, seen in history.items()],
    STOPS,
    "Step",
    start=-1,
    caption="**Two losses shrink to the centre, where there are no data at all.** The other two spread "
    "round the ring. These are the outputs of the first seed.",
    alt="Four panels with a circle. Under L1 and LK the outputs end as a dot at its centre. Under W1 "
    "and the energy distance they cover the circle.",
)
radius = {name: seen[1000].norm(dim=-1).mean(-1) for name, seen in history.items()}
error = {name: LOSSES["L1"](seen[1000], WORLD.y) for name, seen in history.items()}
show.table(
    [(name, radius[name].min(), radius[name].max(), error[name].mean()) for name in LOSSES],
    ["Loss", "Radius, from", "to", "L1 error"],
    "**The collapsed generators have the lower error.** The outputs' mean radius ranges over five seeds, "
    "and should be 1.",
    digits=2,
)

# %% tags=["check"]
for name in ("L1", "LK"):
    assert radius[name].max() < 0.1 and abs(error[name].mean() - 4 / math.pi) < 0.03
for name in ("W1", "ED"):
    assert (radius[name] - 1).abs().max() < 0.08 and abs(error[name].mean() - 16 / math.pi**2) < 0.1
    assert history[name][1000].mean(1).norm(dim=-1).max() < 0.2  # all the way round

# %% [markdown]
# Blur is this dot at the centre: a compromise between answers that is itself no answer. A loss
# blurs if it judges each output alone, by its distance to a target that the input does not settle.
# A critic escapes this because it keeps learning from all the outputs together: wherever they
# crowd, it lowers its score.
#
# ### The same, on pictures
#
# Here are three **recorded** runs of Pix2Pix from lesson 11, one seed each. To measure sharpness,
# we write each picture as a sum of waves, and average the squared amplitude of those with the same
# frequency. Fine detail lies at high frequencies.
#
# ```{literalinclude} ../course_lib/theory/spectra.py
# :pyobject: power_spectrum
# ```

# %%
sketches, truths = (emoji_in(style, lambda c: c.split == "test") for style in ("sketch", "3d"))
ablations = recorded("pix2pix-ablations")
runs = {
    "L1": ablations["l1-only"],
    "Critic": ablations["adversarial-only"],
    "Both": ablations["both"],
}
pictures = {name: run.pictures["output"] for name, run in runs.items()} | {"Truth": truths[:24]}
spectra = {name: theory.power_spectrum(batch) for name, batch in pictures.items()}

# %% tags=["plot"]
show.figure(
    show.grid([batch[[2, 3, 4, 7]] for batch in pictures.values()], rows=list(pictures), width=128),
    caption="**Too smooth, too busy, and in between.** Four emoji that no run saw in training, coloured "
    "from their outlines.",
    alt="Four emoji from each of three runs, above the truth. The L1 row is smooth and dull, and the "
    "critic's row is grainy.",
)
axis = {"xlabel": "cycles a picture", "yscale": "log", "xlim": (0, 32), "xticks": range(0, 33, 8)}
power, relative = show.plot("Power", **axis), show.plot("Power, over the truth's", **axis)
LINES = [(show.CONSISTENCY, ":"), (show.OLIVE, "--"), (show.MAGENTA, "-"), (show.INK, "-")]
for name, (colour, dashes) in zip(spectra, LINES, strict=True):
    style = {"color": colour, "ls": dashes, "label": name, "lw": 0.8 if name == "Truth" else 2}
    power.plot(range(1, 33), spectra[name][1:], **style)
    relative.plot(range(1, 33), (spectra[name] / spectra["Truth"])[1:], **style)
power.legend()
relative.set_yticks([0.1, 0.3, 1, 3, 10], ["0.1", "0.3", "1", "3", "10"])
relative.minorticks_off()
show.figure(
    power,
    relative,
    caption="**L1 loses most of the detail, and the critic overdoes the finest.** Spectra of 24 pictures. "
    "At 16 cycles, a wave is four pixels long.",
    alt="Power falls with frequency for all four sets. Relative to the truth, L1 dips to about a tenth in "
    "the middle, and the critic rises to about ten times at the highest frequencies.",
)
detail = {name: (spectra[name][12:21].sum() / spectra["Truth"][12:21].sum()) for name in runs}
show.table(
    [
        (n, run.scores["l1"], run.scores["patch_distance"], f"{detail[n]:.0%}")
        for n, run in runs.items()
    ],
    ["Loss", "L1 error", "Patch distance", "Detail"],
    "**The best on one score is the worst on the others.** The patch distance is lesson 12's. "
    "Detail is the share of the truth's power from 12 to 20 cycles.",
    digits=3,
)

# %% tags=["check"]
scores = {name: run.scores for name, run in runs.items()}
assert min(scores, key=lambda name: scores[name]["l1"]) == "L1"
assert max(scores, key=lambda name: scores[name]["patch_distance"]) == "L1"
assert detail["L1"] < 0.25 and 2 * detail["L1"] < detail["Both"] < detail["Critic"] < 1.2
assert spectra["Critic"][-3:].sum() > 4 * spectra["Truth"][-3:].sum()

# %% [markdown]
# The ring's pattern repeats: the run with the least error has the least detail. But power is only a
# quantity of detail. It cannot say whether the detail is right. The rise at the far right of all
# three curves is a fine grid that the networks leave on their pictures, and the critic's run has by
# far the most.
#
# ## What does it mean to generalize?
#
# Training never sees the *populations* $\mu$ and $\nu$. It sees samples, $\hat\mu$ and $\hat\nu$,
# with equal mass on each example. Given a distance $D$ between distributions (not the critic, in
# this lesson), {cite:t}`arora2017generalization` ask that the training loss be an honest estimate
# of the true one. This is the paper's Definition 4.1, and we call it the **gap**:
#
# $$
# \bigl\lvert D(G_\#\hat\mu, \hat\nu) - D(G_\#\mu, \nu) \bigr\rvert < \epsilon .
# $$ (sharp-gap)
#
# The paper wants a definition that is about the generator. Its Definition 4.2 asks that the outputs
# be almost as close to the truth as a real sample is:
#
# $$
# D(G_\#\hat\mu, \nu) - D(\hat\nu, \nu) < \epsilon .
# $$ (sharp-fit)
#
# Both must hold with high probability over the samples. In the code, a large set of points stands
# for the population.
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: divergence_gap
# ```
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: generator_gap
# ```
#
# The second is said to reduce to the first, given enough data and capacity. But they ask different
# questions. Try a useless generator, which always answers 0, on plenty of data from a standard
# Gaussian.

# %%
NORMAL = theory.normal_quantiles(1024)
case = torch.zeros_like, Sets(*torch.randn(2, 20_000, 1)), Sets(NORMAL, NORMAL)
verdicts = {
    "4.1 with W1": theory.divergence_gap(*case, ops.wasserstein1),
    "4.2 with W1": theory.generator_gap(*case, ops.wasserstein1),
    "4.2 with LK": theory.generator_gap(*case, ops.lk_distance),
}
for name, value in verdicts.items():
    print(f"Definition {name}: {value:5.2f}")

# %% tags=["check"]
expected = (0, math.sqrt(2 / math.pi), math.sqrt(2 / math.pi) - 2 / math.sqrt(math.pi))
assert all(abs(a - b) < 0.04 for a, b in zip(verdicts.values(), expected, strict=True))

# %% [markdown]
# It generalizes perfectly in the first sense, being exactly as bad as it looked. It fails in the
# second, which measures *fit*. And with LK, the distance that the paper goes on to use, it passes
# as better than real data.
#
# ### Two bounds
#
# Let $G$ be $M$-Lipschitz, as in [lesson 14](14-ot-cyclegan.py): it stretches no distance by more
# than the factor $M$. Then inputs that are close give outputs that are close, and the triangle
# inequality gives
#
# $$
# \begin{aligned}
# \mathrm{LK}(G_\#\hat\mu, \nu) \le {} & \mathrm{LK}(G_\#\mu, \nu) \\
# & + M \, \mathrm{LK}(\mu, \hat\mu) .
# \end{aligned}
# $$ (sharp-lk-bound)
#
# The first term on the right is an ordinary expected loss. Bound it by the training loss $\eta$
# plus $\epsilon_c$, the most by which such a loss exceeds its training value, as classical learning
# theory would give it. Subtract $\mathrm{LK}(\hat\nu, \nu)$ from both sides, and we have proved the
# paper's **Theorem 4.1**: Definition 4.2 is met for any
#
# $$
# \begin{aligned}
# \epsilon > {} & \eta + \epsilon_c + M \, \mathrm{LK}(\mu, \hat\mu) \\
# & - \mathrm{LK}(\nu, \hat\nu) .
# \end{aligned}
# $$ (sharp-sufficient)
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: lk_bound
# ```
#
# It is true, but weak. Even for a perfect generator and endless data, the right side stays at
# $M \, \mathrm{LK}(\mu, \mu)$ or more.
#
# The same argument in $W_1$ gives a bound that does shrink. Travel from $G_\#\mu$ to $G_\#\hat\mu$,
# on to $\hat\nu$, and on to $\nu$. The middle leg is the training loss. The first is at most
# $M \, W_1(\mu, \hat\mu)$, since $G$ turns any plan for the inputs into a plan for the outputs. The
# same holds with samples and populations exchanged, so
#
# $$
# \text{gap} \le M \, W_1(\mu, \hat\mu) + W_1(\nu, \hat\nu) .
# $$ (sharp-bound)
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: w1_bound
# ```
#
# This holds for all $M$-Lipschitz generators at once, however they were trained. It names what
# governs the gap: **how well each sample covers its population, and how steep the generator is**.
#
# A network's $M$ is hard to compute, but easy to bracket. Any slope that we observe is a lower
# bound. The product of the layers' greatest stretches is an upper bound, and only that may be put
# into a guarantee.
#
# ```{literalinclude} ../course_lib/theory/lipschitz.py
# :pyobject: steepest_slope
# ```
#
# ```{literalinclude} ../course_lib/theory/lipschitz.py
# :pyobject: layer_product
# ```

# %%
G, sample = networks["W1"].member(0), Sets(torch.randn(250, 2), ring(250))
lower, upper = theory.steepest_slope(G, WORLD.x), theory.layer_product(G)
print(f"For the ring, M is {lower} and {upper}.")
bounds = {"LK": theory.lk_bound, "W1": theory.w1_bound}
sides = {name: bound(G, upper.value, sample, WORLD) for name, bound in bounds.items()}
for name, (left, right) in sides.items():
    print(f"In {name}: {left:.2f} ≤ {right:.2f}")

# %% tags=["check"]
assert lower.value < upper.value and all(side.holds for side in sides.values())
assert sides["LK"].right > 3 * sides["W1"].right > 9 * sides["W1"].left

# %% [markdown]
# ## Local against global error
#
# To complete its account of sharpness, the paper treats everything in equation
# {eq}`sharp-sufficient` as a constant except $M \, \mathrm{LK}(\mu, \hat\mu)$, and compares that
# distance for two learners. One works chart by chart, and one pools the data:
#
# $$
# \begin{aligned}
# \text{local} &= \frac1K \sum_i \mathrm{LK}(\mu_i, \hat\mu_i), \\
# \text{global} &= \mathrm{LK}(\mu, \hat\mu) .
# \end{aligned}
# $$ (sharp-local)
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: local_error
# ```
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: global_error
# ```
#
# **Proposition 5.1** says that the local error is always the smaller. On average it is. With equal
# samples from the charts, the local error's mean is that of $\mathrm{LK}(\mu_i, \mu_i)$ over $i$,
# and the global error's is that of $\mathrm{LK}(\mu_i, \mu_j)$ over all pairs. By equation
# {eq}`sharp-energy`, they differ by
#
# $$
# \frac{1}{2K^2} \sum_{i, j} \mathrm{ED}(\mu_i, \mu_j) \ge 0 .
# $$ (sharp-excess)
#
# But look at what is missing: the size of the sample. Take two Gaussian charts 10 apart, and
# measure both errors as the data grow.

# %%
SIZES, charts = (4, 16, 64, 256), [NORMAL, NORMAL + 10]
draws = [[torch.randn(200, n, 1), torch.randn(200, n, 1) + 10] for n in SIZES]  # 200 repetitions
curves = {
    (name, kind): torch.stack([measure(draw, charts, LOSSES[name]).mean() for draw in draws])
    for name in ("LK", "W1")
    for kind, measure in [("local", theory.local_error), ("global", theory.global_error)]
}
mixture = theory.Charts(torch.tensor([[0.0], [10.0]]), spread=1)
by_lot = [ops.wasserstein1(mixture.glued(200, 2 * n), torch.cat(charts)).mean() for n in SIZES]


# %% tags=["plot"]
def counts(axes, sizes):
    axes.set_xscale("log")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    return axes


panels = []
for name, top in [("LK", 7), ("W1", 2)]:
    axes = counts(show.plot(f"Measured by {name}", xlabel="samples a chart", ylim=(0, top)), SIZES)
    axes.plot(SIZES, curves[name, "global"], "o-", color=show.INK, markersize=8, label="global")
    axes.plot(SIZES, curves[name, "local"], "o--", color=show.MAGENTA, markersize=4, label="local")
    panels.append(axes)
panels[1].plot(SIZES, by_lot, "^:", color=show.GREY, label="global, random counts")
panels[0].legend(loc="center right")
panels[1].legend()
show.figure(
    *panels,
    caption="**An error that ignores the data is not an error of estimation.** LK measures spread, and two "
    "charts are more spread out than one. In $W_1$, local and global error coincide, and both fall.",
    alt="By LK, global error is flat near 5.6 and local error near 1.1. By W1 the two lie on one falling "
    "curve, below a third curve for random counts.",
)
few, near = [torch.randn(4000, 1, 1), torch.randn(4000, 1, 1) + 1], [NORMAL[2::4], NORMAL[2::4] + 1]
reversals = (theory.local_error(few, near) > theory.global_error(few, near)).double().mean()
print(
    f"With one sample from each of two charts 1 apart,\nlocal exceeds global {reversals:.0%} of the time."
)

# %% tags=["check"]
assert (curves["LK", "local"] - 1.128).abs().max() < 0.04
assert (curves["LK", "global"] - 5.564).abs().max() < 0.04
assert torch.allclose(curves["W1", "local"], curves["W1", "global"], atol=1e-3)
assert 6 < curves["W1", "local"][0] / curves["W1", "local"][-1] < 10
assert (torch.stack(by_lot) > 2 * curves["W1", "global"]).all() and 0.2 < reversals < 0.28
excess = theory.global_error(charts, charts) - theory.local_error(charts, charts)
assert torch.isclose(excess, 2 * ops.energy_distance(*charts) / 8)
points = [torch.zeros(1, 1), torch.full((1, 1), 10.0)]
assert theory.global_error(points, points) == 5

# %% [markdown]
# The two $W_1$ curves coincide because of lesson 18's localization theorem. Pooling does cost
# something when the counts are left to chance, since the charts' masses are then wrong and some
# mass must cross.
#
# So the proposition explains nothing about sharpness, and its "always" is false. Two steps of its
# argument fail too. For two point charts 10 apart, it claims a global error of at least 10, where
# the truth is 5. And it treats $\mathrm{LK}(\nu, \hat\nu)$ as the same for both learners, although
# pooling raises that term as well, which equation {eq}`sharp-sufficient` *subtracts*.
#
# ## The gap, measured
#
# Now we test equation {eq}`sharp-bound` where no optimiser can be blamed. Draw $n$ inputs from a
# standard Gaussian, and $n$ unpaired targets from one twice as wide, so that the ideal map is
# $y = 2x$. On a line, a linear program finds the rising $M$-Lipschitz function with the least
# training loss. One chart is enough, since the losses of separated charts add.


# %%
def fits(n, M, spread=1, repetitions=50):
    """The best generators for many samples. Every M gets the same ones."""
    noise = torch.Generator().manual_seed(torch.initial_seed() + n)
    draws = spread * torch.randn(repetitions, 2, n, 1, generator=noise)
    samples = [Sets(x, 2 * y) for x, y in draws]
    return [(theory.fit_on_line(sample, M), sample) for sample in samples]


def true_loss(fitted, spread=1):
    outputs = torch.stack([G(spread * NORMAL) for G, _ in fitted])
    return ops.wasserstein1(outputs, 2 * spread * NORMAL).mean().item()


COUNTS, SLOPES, LINE = (8, 32, 128, 512), (0.5, 1, 2, 4, 8), Sets(NORMAL, 2 * NORMAL)
fitted = {(n, M): fits(n, M) for n in COUNTS for M in SLOPES}
gap_and_bound = {
    (n, M): torch.tensor([theory.w1_bound(G, M, sample, LINE) for G, sample in found])
    for (n, M), found in fitted.items()
}

# %% tags=["plot"]
true = {key: true_loss(found) for key, found in fitted.items()}
gap = {key: both[:, 0].mean().item() for key, both in gap_and_bound.items()}
training = [
    torch.stack([ops.wasserstein1(G(x), y) for G, (x, y) in fitted[32, M]]).mean() for M in SLOPES
]


def steepness(M):
    left = show.plot("Five fits, each to 32 samples", xlabel="$x$", xlim=(-3, 3), ylim=(-6, 6))
    x = torch.linspace(-3, 3, 150)[:, None]
    for k, (G, _) in enumerate(fitted[32, M][:5]):
        left.plot(x, G(x), color=show.MAGENTA, lw=1, alpha=0.8, label=None if k else "fits")
    left.plot(x, 2 * x, color=show.INK, ls="--", lw=1.3, label="ideal")
    left.legend(loc="upper left")
    right = counts(show.plot("Their $W_1$", xlabel="greatest slope $M$", ylim=(0, 1.4)), SLOPES)
    right.plot(
        SLOPES, [true[32, slope] for slope in SLOPES], "o-", color=show.MAGENTA, label="true"
    )
    right.plot(SLOPES, training, "s--", color=show.GREY, label="training")
    right.plot([M, M], [training[SLOPES.index(M)], true[32, M]], "o-", color=show.INK, markersize=7)
    right.legend()
    return left, right


show.slider(
    steepness,
    SLOPES,
    "Slope M",
    start=4,
    caption="**A steep generator copies the accidents of its sample.** Its training loss goes on falling, "
    "while its true loss does not. A shallow one cannot reach the targets. Losses are means over 50 samples.",
    alt="Fitted maps that are too flat at low slopes and wobble round the ideal line at high ones. The "
    "training loss falls towards zero, and the true loss levels off.",
)

left = counts(show.plot("The gap", xlabel="samples $n$", yscale="log"), COUNTS)
limit = [gap_and_bound[n, 2][:, 1].mean() for n in COUNTS]
left.plot(COUNTS, limit, "--", color=show.MAGENTA, lw=1.2, label="bound")
for M, colour in [(8, show.INK), (2, show.MAGENTA), (0.5, show.OLIVE)]:
    left.plot(COUNTS, [gap[n, M] for n in COUNTS], "o-", color=colour, label=f"$M = {M}$")
left.set_yticks([0.03, 0.1, 0.3, 1, 3], ["0.03", "0.1", "0.3", "1", "3"])
left.set(xlim=(7, 2600), ylim=(0.025, 3))
for curve in left.lines:
    end, style = curve.get_xydata()[-1], {"color": curve.get_color(), "textcoords": "offset points"}
    left.annotate(curve.get_label(), end, (6, 1 if curve.get_label() == "bound" else -4), **style)
right = counts(show.plot("The true loss", xlabel="greatest slope $M$", ylim=(0, 1.6)), SLOPES)
for n in COUNTS:
    right.plot(SLOPES, [true[n, M] for M in SLOPES], "o-", color=show.GREY)
    right.annotate(f"$n = {n}$", (8, true[n, 8]), (6, -3), textcoords="offset points")
right.set_xlim(0.45, 19)
show.figure(
    left,
    right,
    caption="**The gap falls with data and grows with steepness.** Four times the data roughly halves it. "
    "The dashed line is the bound for $M = 2$. "
    "A small gap is not the goal: the true loss is least near the ideal slope, 2.",
    alt="On logarithmic axes the gap falls in a straight line with the number of samples, below its bound, "
    "and is higher for steeper generators. The true loss is high for slopes below 2.",
)

# %% tags=["check"]
assert all((both[:, 0] <= both[:, 1] + 1e-5).all() for both in gap_and_bound.values())
assert all(4.5 < gap[8, M] / gap[512, M] < 14 for M in SLOPES)
assert all(gap[n, 8] > 1.15 * max(gap[n, 2], gap[n, 0.5]) for n in COUNTS)
assert sum(gap[n, 2] / gap[n, 0.5] for n in COUNTS) / len(COUNTS) > 1.1
assert (torch.stack(training).diff() < 0).all()
for n in (32, 128, 512):
    assert true[n, 2] < min(true[n, M] for M in (0.5, 1, 8))
    assert true[n, 1] - true[n, 2] > 2 * (true[n, 8] - true[n, 2])

# %% [markdown]
# ## The paper's condition
#
# The paper's last theorem specialises equation {eq}`sharp-sufficient` to Gaussian charts, with $m$
# inputs and $n$ targets each and covariances $\Sigma_\mu$ and $\Sigma_\nu$. It takes $\epsilon_c$
# from Vapnik–Chervonenkis theory, in which that error grows with the capacity of the network.
# **Theorem 5.1** says that $G$ meets Definition 4.2 with $\epsilon = 0$ *only if*
#
# $$
# \begin{aligned}
# & \epsilon_c + \max_i \mathrm{LK}(G_\#\hat\mu_i, \hat\nu_i) \\[3pt]
# & \quad < s(\Sigma_\nu, n) - M \, s(\Sigma_\mu, m), \\[4pt]
# & s(\Sigma, n) = \sqrt{\operatorname{tr} \Sigma / n} + 2 \operatorname{tr} \Sigma .
# \end{aligned}
# $$ (sharp-condition)
#
# ```{literalinclude} ../course_lib/theory/generalization.py
# :pyobject: gaussian_condition
# ```
#
# :::{admonition} If you read the paper alongside
# It exchanges $m$ and $n$ between its assumption and its theorem. Its two supporting results are
# sound. Lemma 5.1 moves LK into a chart's coordinates at the price of constant factors, which is
# valid if the coordinates stretch and shrink distances by bounded amounts. Theorem 5.2 gives the
# error of the best estimate of a parameter from $n$ samples. For a Gaussian's mean that is exactly
# $\Sigma / n$, the source of the square root.
# :::
#
# There are two warning signs. A sufficient condition has turned into a necessary one. And $s$ adds
# a length to a *squared* length, so the verdict depends on the units. Constant generators, for
# which $M = 0$, settle the matter.


# %%
def trial(answer, spread):
    x, G = theory.normal_quantiles(100), partial(torch.full_like, fill_value=answer)
    sample, population = Sets(x, spread * x), Sets(NORMAL, spread * NORMAL)
    condition = theory.gaussian_condition(G, 0, [sample], traces=(1, spread**2))
    return condition, theory.generator_gap(G, sample, population)


trials = {
    (answer, spread): trial(answer, spread) for answer, spread in [(0, 0.1), (0, 10), (100, 10)]
}

# %% tags=["plot"]
show.table(
    [
        (
            *case,
            f"{'holds' if c.holds else 'fails'}: {c.left:.3g} {'<' if c.holds else '>'} {c.right:.3g}",
            f"{'met' if g < 0 else 'missed'}: {g:.2g}".replace("-", "−"),
        )
        for case, (c, g) in trials.items()
    ],
    ["$G$", "Spread", "Condition", "Definition 4.2"],
    "**Neither necessary nor sufficient.** The targets are Gaussian, with mean 0 and the given spread. The "
    "second row is the first, in units a hundred times smaller.",
)

# %% tags=["check"]
assert [(c.holds, g < 0) for c, g in trials.values()] == [
    (False, True),
    (True, True),
    (True, False),
]

# %% [markdown]
# The theorem's stated probability is too hopeful as well. Its chance of failure is a power of
# $mn\epsilon_c^2$ times $e^{-\alpha mn \epsilon_c^2}$, for a constant $\alpha$ between 1 and 2. That
# counts the $mn$ distances as independent (exercise 3).
#
# ## Three pieces of advice
#
# The paper draws three recommendations from this theorem. Advice can be good although its proof is
# bad, so we test each.
#
# ### 1. Prefer varied inputs
#
# *Pictures of many people are better than many pictures of one.* The theorem does not say so. Like
# our own bound, it favours inputs with *less* spread.
#
# The two can be reconciled, because both bounds assume that we test on the population that we
# sampled. So let us vary the spread of 32 training examples, and test twice: on new inputs with the
# same spread, and on a fixed world with spread 1.

# %%
SPREADS = (0.125, 0.25, 0.5, 1, 2, 4)
by_spread = {spread: fits(32, 2, spread) for spread in SPREADS}
at_home = [true_loss(found, spread) for spread, found in by_spread.items()]
in_the_world = [true_loss(found, 1) for found in by_spread.values()]

# %% tags=["plot"]
axes = show.plot("The true loss", (4, 2.7), xlabel="spread of the training set", ylim=(0, 2.6))
counts(axes, SPREADS).set_xticklabels(["⅛", "¼", "½", "1", "2", "4"])
axes.plot(SPREADS, in_the_world, "o-", color=show.MAGENTA, label="on a world of spread 1")
axes.plot(SPREADS, at_home, "s--", color=show.GREY, label="on inputs like its own")
axes.legend(loc="upper left")
show.figure(
    axes,
    caption="**A narrow training set flatters itself.** Its own held-out loss is the best of all, while its "
    "loss in the wider world is poor.",
    alt="The loss on inputs like the training set rises steadily with its spread. The loss on a fixed "
    "world is high for narrow sets, lowest near the world's own spread, and rises again beyond it.",
)

# %% tags=["check"]
assert at_home == sorted(at_home)
assert in_the_world[3] < min(in_the_world[0] / 2, in_the_world[-1] / 1.3)

# %% [markdown]
# **Verdict: cover the inputs that you will meet.** Variety up to that point helps a great deal, for
# a reason that the theorem does not contain: the loss says nothing about inputs that training never
# sees, and our fits simply level off there. Variety beyond it spreads the same budget more thinly.
#
# ### 2. Balance matters, and volume hardly does
#
# The theorem assumes charts of equal size, so it cannot speak about balance. We can. Give each of
# four charts its own fit, and weigh their losses by how often each will be used.

# %%
loss_with = {n: true_loss(fits(n, 2)) for n in (4, 32, 116, 128, 500)}
BUDGETS = [(32, 32, 32, 32), (116, 4, 4, 4), (500, 4, 4, 4), (128, 128, 128, 128)]
USES = torch.tensor([[0.25, 0.25, 0.25, 0.25], [0.91, 0.03, 0.03, 0.03]])
even, skewed = USES @ torch.tensor([[loss_with[n] for n in budget] for budget in BUDGETS]).T

# %% tags=["plot"]
show.table(
    [
        (" + ".join(map(str, b)), sum(b), *pair)
        for b, *pair in zip(BUDGETS, even, skewed, strict=True)
    ],
    ["Samples by chart", "Total", "Even use", "91% the first"],
    "**The true loss for four ways to collect data**, when the charts are used equally, and when the first "
    "gets most of the use.",
    digits=2,
)

# %% tags=["check"]
assert even[0] < even[2] / 1.4 and 0.9 * even[1] < even[2] < even[1] and even[3] < 0.7 * even[0]
assert skewed[1] < skewed[0]

# %% [markdown]
# **Verdict: half right.** If the charts matter equally, 128 balanced examples beat 512 lopsided
# ones, and adding to the largest chart does almost nothing. But volume in *every* chart roughly
# halves the loss. And if one chart gets most of the use, it deserves more of the data (exercise 4).
#
# ### 3. Smoothness matters as much as capacity
#
# We have run this test already. The slope $M$ multiplies the first term of our bound, and the
# measured gap grew with it.
#
# **Verdict: right, within limits.** A generator that is too smooth cannot fit, and in our
# experiment that cost far more than being too steep. Choose the smoothness by a held-out loss, and
# never by the gap alone.
#
# ## The charts of your own data
#
# To act on this advice, you need to know your charts. `chart_report` clusters the targets of a
# paired set. It gives each cluster's size and spread, and counts the outputs that land in another
# cluster than their target.

# %%
outputs = course_lib.load("pix2pix-emoji", "cpu").translate(sketches)
report = theory.chart_report(sketches, truths, outputs, charts=5)
print(report)

# %% tags=["plot"]
typical = [[truths[chart.members[rank]] for chart in report.charts] for rank in range(3)]
strays = report.strays[:5]
show.figure(
    show.grid(typical, columns=[f"Chart {k}" for k in range(5)], width=64),
    show.grid(
        [x[strays] for x in (sketches, outputs, truths)],
        rows=["Input", "Output", "Truth"],
        width=64,
    ),
    caption="**The most typical members of each chart, and the first five strays.** In pixels, emoji cluster "
    "by colour and silhouette. A stray has mostly been given the wrong colour.",
    alt="Five columns of emoji with similar colours, and five outputs whose colours differ from the truth.",
)

# %% tags=["check"]
assert 0.1 < report.wrong < 0.7 * report.chance and report.separation < 0.1 and report.balance < 0.6

# %% [markdown]
# With no dabs of colour to help it, the shipped Pix2Pix does much better than chance, and still misses often.
# Read such a table from the worst row: look at that chart's pictures, and ask whether they are too
# few, too varied, or simply not determined by their inputs. Only in the first two cases will more
# data help. [The manual](../docs/theory.md) shows how to run it on your own folders.
#
# ## Where it fails
#
# **Real charts are not separated.** The report's separation is about zero, so the localization
# theorem does not apply to this set. Its clusters are a way to look at the data, and no more.
#
# **The bound is nearly empty for pictures.** It needs a sample to be close to its population in
# $W_1$. On a line, four times the data halves that distance. In many dimensions, every new point is
# far from all the old ones.

# %% tags=["plot"]
everything = emoji_in("3d", lambda concept: True)[:, :, ::2, ::2].flatten(1)
sources = {
    "a line": lambda n: torch.randn(2, n, 1),
    "3 dimensions": lambda n: torch.randn(2, n, 3),
    "8 dimensions": lambda n: torch.randn(2, n, 8),
    "emoji": lambda n: everything[torch.randperm(len(everything))[: 2 * n]].chunk(2),
}
apart = {
    name: torch.tensor(
        [
            sum(ops.wasserstein1(*draw(n)) for _ in range(1024 // n + 4)) / (1024 // n + 4)
            for n in SIZES
        ]
    )
    for name, draw in sources.items()
}
axes = show.plot(
    "$W_1$ between two real samples", (4, 2.7), xlabel="points in each", ylim=(0, 1.05)
)
counts(axes, SIZES).set(xlim=(3.5, 2200), ylabel="relative to 4 points")
for (name, values), colour in zip(
    apart.items(), (show.GREY, show.GREY, show.GREY, show.MAGENTA), strict=True
):
    axes.plot(SIZES, values / values[0], "o-", color=colour)
    axes.annotate(
        name, (256, values[-1] / values[0]), (7, -3), textcoords="offset points", color=colour
    )
show.figure(
    axes,
    caption="**With 64 times the data, two sets of emoji are still far apart.** The grey curves are for "
    "Gaussians.",
    alt="The distance between two samples falls fast on a line, more slowly in three and in eight "
    "dimensions, and slowest for emoji.",
)

# %% tags=["check"]
remaining = [(values[-1] / values[0]).item() for values in apart.values()]
assert remaining[0] < 0.2 and remaining[:3] == sorted(remaining[:3]) and remaining[3] > 0.55

# %% [markdown]
# So equation {eq}`sharp-bound` tells us which way to move, and not how many pictures are enough.
# That translators work from a few hundred pairs is probably owed to what it leaves out: a
# convolutional network learns from patches, and every picture holds thousands.
#
# **A small $W_1$ is not a good translation.** Every distance here compares sets. A generator can
# generalize perfectly and still turn cats into clocks.
#
# ## What survives
#
# Nothing in these two lessons is special to pictures. It applies to any translation between two
# clustered sets of points.
#
# | The paper's claim | What we found |
# |---|---|
# | The adversarial loss localizes | True of $W_1$ on separated charts of matching mass, by another proof |
# | Wrong pairings are attractors | Seen in training, and local minima for point charts if $\lambda < 1$ |
# | The paired loss repairs them | True, for $\lambda > 1$ |
# | Localization explains sharpness | No: its own objective collapses |
# | Theorem 4.1 bounds the error | True, but the bound does not shrink with data |
# | Local error is below global | On average, and only because LK measures spread |
# | Theorem 5.1 is a condition for generalizing | Neither necessary nor sufficient |
#
# [Corrections to the literature](corrections.md) has the full list. The
# [closing page](20-beyond.py) returns to the book's one equation, and finds it in newer networks.
#
# ## Exercises
#
# **1. The price of the ring.** Derive the two L1 errors in the first table: that of the centre, and
# that of a perfect generator.
#
# :::{dropdown} Solution
# For a uniform angle $a$, the mean of $\lvert \cos a \rvert$ is $2/\pi$. There are two coordinates,
# so the centre scores $4/\pi \approx 1.27$. For two independent angles,
#
# $$
# \begin{aligned}
# & \lvert \cos a - \cos b \rvert \\
# & \quad = 2 \, \bigl\lvert \sin \tfrac{a + b}{2} \bigr\rvert \, \bigl\lvert \sin \tfrac{a - b}{2} \bigr\rvert .
# \end{aligned}
# $$
#
# The two factors are independent, each with mean $2/\pi$. So the perfect generator scores
# $16/\pi^2 \approx 1.62$.
# :::
#
# **2. From LK to ED.** Train on $2\,\mathrm{LK}(q, \nu) - \beta \, \Diversity{\mathrm{LK}(q, q)}$
# for $\beta$ from 0 to 1. Is there a threshold, as there was for $\lambda$ in lesson 18?
#
# :::{dropdown} Solution
# No. The centre is a smooth minimum of the first term, so spreading to a radius $r$ costs about
# $r^2$, while it earns an amount proportional to $\beta r$. Any $\beta > 0$ opens the dot into a
# cloud, which grows steadily. Only $\beta = 1$ gives the true distribution.
# :::

# %% tags=["solution"]
beta = torch.tensor([0, 0.25, 0.5, 0.75, 1])
seen = train(
    start.repeated(1), lambda q, y: 2 * ops.lk_distance(q, y) - beta * ops.lk_distance(q, q), 300
)
radii = seen[300].norm(dim=-1).mean(-1)
print("Mean radius:", ", ".join(f"{r:.2f}" for r in radii))
assert (radii.diff() > 0.08).all() and radii[0] < 0.1 and radii[-1] > 0.9

# %% [markdown]
# **3. How many independent terms?** $\mathrm{LK}$ between two samples of size $n$ averages $n^2$
# distances. Does its variance fall like $1/n^2$, as Theorem 5.1 supposes?
#
# :::{dropdown} Solution
# No. One unusual point shifts a whole row of $n$ distances together. There are only $2n$
# independent draws, and the variance falls like $1/n$.
# :::

# %% tags=["solution"]
variances = [ops.lk_distance(*torch.randn(2, 500, n, 1)).var() for n in (10, 100, 1000)]
print("For n = 10, 100 and 1,000:", ", ".join(f"{v:.5f}" for v in variances))
assert 60 < variances[0] / variances[2] < 160

# %% [markdown]
# **4. Spend a budget.** Chart $i$ gets the share $w_i$ of the use, and with $n_i$ examples its loss
# is $\sigma_i / \sqrt{n_i}$. How should you divide a fixed number of examples?
#
# :::{dropdown} Solution
# At the best division, one more example gains the same in every chart. The gain is proportional to
# $w_i \sigma_i n_i^{-3/2}$, so
#
# $$
# n_i \propto (w_i \sigma_i)^{2/3} .
# $$
#
# Equal charts should be balanced. A chart with eight times the use deserves only four times the
# data, so collect rare cases more often than they occur.
# :::
#
# **5. Variety, on pictures.** Translate flat emoji to 3d by looking up the nearest of 100 training
# pairs. Compare 100 look-alikes with 100 emoji drawn at random. Which set does better on itself,
# leaving one out? Which does better on the test split?
#
# :::{dropdown} Solution
# As on the line, the look-alikes do better on themselves and worse in the world. A validation set
# cut from a narrow collection shares its narrowness, and cannot warn you.
# :::

# %% tags=["solution"]
x, y, test_x, test_y = (
    torch.nn.functional.avg_pool2d(emoji_in(style, lambda c, split=split: c.split == split), 4)
    for split in ("train", "test")
    for style in ("flat", "3d")
)
within, across = (torch.cdist(z.flatten(1), x.flatten(1)) for z in (x, test_x))


def lookup_errors(rows):
    nearest_other = within[rows][:, rows].fill_diagonal_(torch.inf).argmin(1)
    own, world = y[rows][nearest_other], y[rows][across[:, rows].argmin(1)]
    return l1(own, y[rows]).mean(), l1(world, test_y).mean()


alike = torch.tensor([lookup_errors(row.argsort()[:100]) for row in within[:30]]).mean(0)
varied = torch.tensor([lookup_errors(torch.randperm(len(x))[:100]) for _ in range(30)]).mean(0)
for name, (own, world) in [("Look-alikes", alike), ("At random", varied)]:
    print(f"{name}: {own:.2f} on itself, {world:.2f} on the test split.")
assert alike[0] < varied[0] and alike[1] > varied[1]

# %% [markdown]
# ## Practice
#
# [Assignment 6](assignments.md) covers this lesson and the one before.
