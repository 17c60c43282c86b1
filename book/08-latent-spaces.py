# %% [markdown]
# # 8 · Latent spaces
#
# The StyleGAN of [lesson 7](07-stylegan.py) has two latent spaces: $\mathcal{Z}$, where we draw a
# Gaussian $z$, and $\mathcal{W}$, where the mapping network sends it. To turn one face into another
# we can walk straight through either. The two walks start and end at the same pictures. Why should
# one be better, and how would we tell?

# %% tags=["plot"]
import math
from dataclasses import replace

import torch
from torch import nn

import course_lib
from course_lib import show
from course_lib.data.faces import FACTORS, draw, random_factors
from course_lib.data.samples import sample_path
from course_lib.metrics.latent import path_speeds, separability
from course_lib.metrics.perceptual import perceptual_distance
from course_lib.metrics.probe import read_factors
from course_lib.ops.latent import slerp

torch.manual_seed(0)
model = course_lib.load("stylegan-faces", "cpu").requires_grad_(False)
generator = model.generator
NAMES = [name.replace("_", " ") for name in FACTORS]
starts, ends = model.draws(96, seed=0), model.draws(96, seed=1)


def walk(start, end, space, count):
    """Evenly spaced pictures between two draws, all with the noise of the first."""
    t = torch.linspace(0, 1, count)
    if space == "w":
        return model.render(generator.map(start).lerp(generator.map(end), t))
    z = slerp(start.style, end.style, t.view(-1, 1, 1))
    return model.render(generator.map(replace(start[[0] * count], style=z)))


def detour(path):
    """How far a path's factors `(steps, 10)` stray from changing at a steady rate."""
    steady = path[0].lerp(path[-1], torch.linspace(0, 1, len(path))[:, None])
    return (path - steady).square().mean().sqrt()


strips = {s: torch.stack([walk(starts[n], ends[n], s, 7) for n in range(32)]) for s in "zw"}
paths = {s: read_factors(strip.flatten(0, 1)).view(32, 7, 10) for s, strip in strips.items()}
detours = {s: torch.stack([detour(path) for path in paths[s]]) for s in "zw"}
pair = (strips["z"] - strips["w"]).square().flatten(1).mean(1).argmax().item()
walks = {space: walk(starts[pair], ends[pair], space, 31) for space in "zw"}
show.figure(
    show.grid([walks["z"][::6], walks["w"][::6]], rows=["Through Z", "Through W"]),
    caption="**Two walks between the same two faces.** Follow one thing at a time: the pose, the hair, "
    "the background. Of 32 random pairs, this is the one whose walks differ most.",
    alt="Two rows of six generated faces with the same first and last face, and different faces "
    "between them.",
)

# %% [markdown]
# We first see why $\mathcal{Z}$ can be forced to be crooked, and watch a mapping network straighten
# it in two dimensions. Then we measure both spaces of our face generator, and use the better one to
# edit a picture that it has never seen.
#
# ## The missing combination
#
# In an ideal latent space each factor has its own direction. Moving along it changes that factor
# and no other, wherever we start. {cite:t}`karras2019stylegan` argue that a Gaussian latent often
# *cannot* be like this.
#
# Suppose that the data lacks one combination of attributes. Their example is long hair on a
# masculine face. Ours is a world in which nobody with long hair smiles.

# %% tags=["plot"]
d = show.Diagram(10.6, 10.2)
levels = (-0.9, -0.3, 0.3, 0.9)
for row, smile in enumerate(levels):
    for column, hair in enumerate(levels):
        if smile < 0 or hair < 0:
            factors = torch.zeros(1, 10)
            factors[0, 3:5] = torch.tensor([smile, hair])
            d.picture((2.3 + 2.2 * column, 2.3 + 2.2 * row), draw(factors, 128)[0], size=2.1)
d.box((7.8, 7.8), "never seen", show.GREY, size=(4.3, 4.3))
d.arrow((1.25, 0.9), (9.95, 0.9), "hair length", side="below")
d.arrow((0.9, 1.25), (0.9, 9.95))
d.text((0.4, 5.6), "smile", show.GREY, rotation=90)
show.figure(
    d,
    caption="**Two factors and a hole.** The data fill an L, and a good generator must leave the "
    "corner empty.",
    alt="Faces arranged by hair length and smile, with the corner of long hair and smiles missing.",
)

# %% [markdown]
# Assume that each attribute is decided by a flat boundary in $\mathcal{Z}$. The hair is long when
# $a \cdot z > a_0$, and the face smiles when $b \cdot z > b_0$. If $a$ and $b$ are not parallel,
# the two boundaries cross and cut the space into four wedges. A Gaussian has positive density
# everywhere, so
#
# $$
# \Pr\bigl(a \cdot z > a_0, \; b \cdot z > b_0\bigr) > 0,
# $$ (latent-wedge)
#
# and the generator draws smiling faces with long hair, which the critic will catch.
#
# There are only two ways out. Either the boundaries are parallel, so that one direction governs
# both attributes, or a boundary bends, so that the direction of "more smile" depends on where you
# stand. Both are **entanglement**, and it is forced by the shapes of the data and of the Gaussian.
#
# Now recall that the generator is a mapping network $m$ followed by a synthesis network $g$:
#
# $$
# G(z) = g(w), \qquad w = m(z).
# $$
#
# The whole of $G$ must still bend. But nothing prescribes the distribution of $w$. It may be an L
# with an empty corner, and then $g$ can be perfectly straight. The warp has to happen somewhere,
# and the hope is that it happens in $m$, before the space in which we want to work.
#
# ## The warp, trained live
#
# That is an argument that $\mathcal{W}$ *can* be straight. To see whether it becomes so, we train
# on the L itself: a "picture" is just its two factors.

# %% tags=["plot"]
d = show.Diagram(16, 3.9)
z = d.circle((1.1, 2.5), "$z$", show.GREY, size=1.5)
mapping, w = d.box((4.3, 2.5), "$m$", size=(2.2, 1.5)), d.circle((7.5, 2.5), "$w$", show.STYLE, 1.5)
synthesis = d.box((10.7, 2.5), "$g$", size=(2.2, 1.5))
output = d.box((14.3, 2.5), "hair,\nsmile", show.CONTENT, size=(2.2, 1.5))
d.chain(z, mapping, w, synthesis, output)
for node, label in [
    (z, "Gaussian"),
    (mapping, "$k$ units\nwide"),
    (w, "free"),
    (synthesis, "$32 - k$ units\nwide"),
    (output, "must fill\nthe L"),
]:
    d.note(node, label)
show.figure(
    d,
    caption="**A generator in the plane.** Both halves map two numbers to two numbers. The loss sees "
    "only the output.",
    alt="A Gaussian z passes through the mapping network to w, and through the synthesis network to "
    "two factors.",
)

# %% [markdown]
# Each half is a linear map plus a perceptron with two hidden layers, and starts as the identity. We
# share 32 units of width between them in seven ways, and train each way from four random starts.
# The class `Halves` runs all 28 networks as one batch.


# %% tags=["setup"]
class Halves(nn.Module):
    """Independent maps of the plane, one for each width: points (networks, n, 2) in and out."""

    def __init__(self, widths):
        super().__init__()
        n = len(widths)
        self.used = (torch.arange(32) < widths.view(n, 1, 1)).float()
        self.linear = nn.Parameter(torch.eye(2).repeat(n, 1, 1))
        self.weights = nn.ParameterList(
            [
                torch.randn(n, 2, 32) / 2**0.5,
                torch.randn(n, 32, 32) / 32**0.5,
                torch.zeros(n, 32, 2),
            ]
        )
        self.biases = nn.ParameterList(
            [torch.randn(n, 1, 32) / 2, torch.zeros(n, 1, 32), torch.zeros(n, 1, 2)]
        )

    def forward(self, x):
        h = x
        for layer in range(2):
            h = self.biases[layer].baddbmm(h, self.weights[layer]).relu() * self.used
        return x @ self.linear + self.biases[2].baddbmm(h, self.weights[2])


def data(count):
    square = 2 * torch.rand(2 * count, 2) - 1
    return square[~(square > 0).all(1)][:count]


sobol = torch.quasirandom.SobolEngine(2, scramble=True, seed=0)


def gaussian(count):
    """Evenly spread Gaussian points, which make a small batch go further. All networks share them."""
    return torch.special.ndtri(sobol.draw(count).clamp(1e-6, 1 - 1e-6)).expand(28, -1, -1)


# %% [markdown]
# In the plane we need no critic. Project the samples and the data onto a line and sort both:
# sorting gives the cheapest pairing ([lesson 2](02-transport-and-adain.py)), so the mean gap is
# $W_1$ along that line. Its average over many lines is the **sliced Wasserstein distance**. Like a
# critic, this loss sees only the distribution of the output.

# %%
SPLITS = (0, 4, 8, 16, 24, 28, 32)
widths = torch.tensor(SPLITS).repeat_interleave(4)
m, g = Halves(widths), Halves(32 - widths)

angles = torch.arange(64) * math.pi / 64
lines = torch.stack([angles.cos(), angles.sin()], dim=1)
quantiles = (lines @ data(25_600).T).sort().values[:, 50::100]

optimiser = torch.optim.Adam([*m.parameters(), *g.parameters()], fused=True)
for step in range(600):
    optimiser.param_groups[0]["lr"] = 0.01 * min(1, 2 - step / 300)
    some = slice(step % 8, None, 8)
    projected = lines[some] @ g(m(gaussian(256))).mT
    losses = (projected.sort().values - quantiles[some]).abs().mean((1, 2))
    optimiser.zero_grad()
    losses.sum().backward()
    optimiser.step()

# %% tags=["plot"]
with torch.no_grad():
    z = gaussian(2048)
    w = m(z)
    x = g(w)
    line = torch.tensor([-0.6, 1.5]).lerp(
        torch.tensor([1.5, -0.6]), torch.linspace(0, 1, 60)[:, None]
    )
    line_z = line.expand(28, -1, -1)
    line_w = m(line_z)
    line_x = g(line_w)


def three_spaces(split):
    run = 4 * SPLITS.index(split)  # the first of its four starts
    long, smiling = (x[run] > 0).T
    dark = (2 * x[run].clamp(-0.99, 0.99)).floor().sum(1) % 2 == 0
    regions = [(~long & ~smiling, show.GREY), (long, show.OLIVE), (smiling & ~long, show.MAGENTA)]
    panels = []
    for title, cloud, path in (("Z", z, line_z), ("W", w, line_w), ("The factors", x, line_x)):
        low, high = cloud[run].quantile(torch.tensor([0.004, 0.996]), dim=0)
        axes = show.plane(title, 0.56 * (high - low).max().item(), size=2.3)
        for inside, colour in regions:
            for shade, alpha in ((dark, 0.95), (~dark, 0.3)):
                if (inside & shade).any():
                    dots = cloud[run][inside & shade] - (low + high) / 2
                    show.points(axes, dots, colour, size=2.8, alpha=alpha)
        axes.plot(*(path[run] - (low + high) / 2).T, color=show.INK)
        panels.append(axes)
    return panels


show.slider(
    three_spaces,
    SPLITS,
    "Units in the mapping",
    start=4,
    caption="**The chequerboard is warped in $\\mathcal{Z}$, and much less in $\\mathcal{W}$.** Each dot "
    "is coloured by where it ends up: green for long hair, magenta for a smile. The line is straight in "
    "$\\mathcal{Z}$, and swerves round the hole. Drag left to starve the mapping network.",
    alt="The same points in three spaces: a round cloud with a warped chequerboard, a roughly "
    "L-shaped cloud, and an L with a regular chequerboard.",
)

# %% [markdown]
# In $\mathcal{Z}$ the missing corner has been zipped shut, so that the two arms of the L lie side
# by side. In $\mathcal{W}$ it has opened again. To put a number on this, fit the best affine map
# from a latent to the factors, and call the share of their variance that it misses the **warp**.


# %%
def warp(latents, factors):
    inputs = nn.functional.pad(latents, (0, 1), value=1)
    fitted = inputs @ torch.linalg.lstsq(inputs, factors).solution
    return (fitted - factors).var(1).sum(1) / factors.var(1).sum(1)


warp_z, warp_w = warp(z, x).view(7, 4), warp(w, x).view(7, 4)
in_hole = (x > 0).all(2).float().mean(1)
print(f"Even split: {warp_z[3].mean():.1%} in Z, {warp_w[3].mean():.1%} in W")
print(f"Samples in the hole: at most {in_hole.max():.1%}")

# %% tags=["plot"]
along = {"xlabel": "units in the mapping, of 32", "xticks": SPLITS}
bends = show.plot("The warp", ylabel="% of the variance", **along)
for values, colour, name, dashes, marker in [
    (warp_z, show.GREY, "in Z", "--", "s"),
    (warp_w, show.STYLE, "in W", "-", "o"),
]:
    bends.plot(SPLITS, 100 * values.mean(1), dashes, color=colour, label=name)
    bends.plot(widths, 100 * values.flatten(), marker, color=colour, ms=3.5, alpha=0.6)
bends.legend(loc="lower left")
misfit = ((lines @ x.mT).sort().values[..., 4::8] - quantiles).abs().mean((1, 2))
fits = show.plot("The loss", ylim=(0, 2 * misfit.max().item()), **along)
fits.plot(widths, misfit, "o", ms=3.5, alpha=0.6)
show.figure(
    bends,
    fits,
    caption="**Equally good generators, with very different $\\mathcal{W}$.** Each dot is one run.",
    alt="The warp in Z stays level as the mapping network gets more units, while the warp in W falls "
    "from the same level to zero. The loss stays level.",
)

# %% tags=["check"]
assert in_hole.max() < 0.04 and warp_z.min() > 0.04
left = warp_w.mean(1) / warp_z.mean(1)
assert left[0] > 0.99 and left[1] > left[3] > left[5] and left[6] < 0.001
assert 0.1 < left[3] < 0.65 and left[4] < 0.35
by_split = misfit.view(7, 4).mean(1)
assert by_split.max() < 0.02 and by_split.max() < 1.5 * by_split.min()
assert detour(line_x[16]) > 0.05

# %% [markdown]
# $\mathcal{Z}$ is warped in every run, as the argument says it must be. $\mathcal{W}$ is
# straighter, but **only in part**: with an even split, a third or so of the warp remains. It
# vanishes only at the far right, where $g$ is linear and *cannot* bend.
#
# The loss is the same all along, so it does not prefer a straight $\mathcal{W}$. It could not. For
# any invertible warp $h$, the pair $h \circ m$ and $g \circ h^{-1}$ draws exactly the same
# pictures. The halves simply share the work according to their size.
#
# More generally, no method can be sure to recover the factors from unlabelled data without
# assumptions about the model or the data {cite:p}`locatello2019challenging`. StyleGAN's bet is that
# pictures are easier to synthesise from straight factors, so that training drifts that way. Whether
# it did is a matter for measurement.
#
# ## Walking through a latent space
#
# In $\mathcal{W}$, the walk from $w_1$ to $w_2$ is **linear interpolation**:
#
# $$
# \operatorname{lerp}(w_1, w_2; t) = (1 - t) \, w_1 + t \, w_2 .
# $$
#
# In $\mathcal{Z}$ the mapping network uses only the direction of $z$, so the space is in effect a
# sphere, and the straight path is a great circle. For unit vectors at an angle $\Omega$, let $u$ be
# the unit vector in their plane that is perpendicular to $z_1$, on the side of $z_2$. Then
# **spherical interpolation** turns at a steady rate:
#
# $$
# \begin{aligned}
# \operatorname{slerp}(z_1, z_2; t) = {} & z_1 \cos t\Omega \\
# & + u \sin t\Omega .
# \end{aligned}
# $$ (latent-slerp)
#
# ```{literalinclude} ../course_lib/ops/latent.py
# :pyobject: slerp
# ```
#
# These are the two walks of the opening figure. The probe of [lesson 7](07-stylegan.py) can read
# the ten factors along them. In an ideal space, each would be a straight line.

# %% tags=["plot"]
panels = []
for space, colour in (("z", show.GREY), ("w", show.STYLE)):
    axes = show.plot(f"Through {space.upper()}", xlabel="$t$", ylabel="factor", ylim=(-1.05, 1.05))
    axes.plot(torch.linspace(0, 1, 31), read_factors(walks[space]), color=colour, lw=1.3)
    axes.set_yticks([-1, 0, 1])
    panels.append(axes)
show.figure(
    *panels,
    caption="**The ten factors along the two opening walks.** Over all 32 pairs, they stray from a "
    f"straight line by {detours['z'].mean():.2f} in $\\mathcal{{Z}}$ and by {detours['w'].mean():.2f} "
    "in $\\mathcal{W}$ (root mean square).",
    alt="Ten curves that wander on the way through Z, and ten straighter ones through W.",
)

# %% tags=["check"]
assert detours["z"].mean() > 1.5 * detours["w"].mean()
overshoot = {
    space: (path - path.clamp(*path[:, [0, -1]].aminmax(dim=1, keepdim=True))).abs().mean()
    for space, path in paths.items()
}
assert overshoot["z"] > 1.5 * overshoot["w"]

# %% [markdown]
# On the way through $\mathcal{Z}$, factors stall, rush, and overshoot their ends far more. But we
# can see that only because we know the factors. For photographs, the paper offers two measures that
# need less.
#
# ## Perceptual path length
#
# A path that makes detours must hurry to arrive on time. So take a small step $\epsilon$ along a
# random path, and measure how much the picture changes. With $d$ a measure of how different two
# pictures look, the **perceptual path length** is
#
# $$
# \mathrm{PPL} = \mathbb{E} \, \frac{d(y_t, \, y_{t + \epsilon})}{\epsilon^2} .
# $$ (latent-ppl)
#
# The ends are random, $t$ is uniform in $[0, 1]$, and the noise stays fixed. The picture $y_t$
# comes from each space's own path:
#
# $$
# \begin{aligned}
# \text{in } \mathcal{Z}: \quad y_t &= g\bigl(m(\operatorname{slerp}(z_1, z_2; t))\bigr), \\
# \text{in } \mathcal{W}: \quad y_t &= g\bigl(\operatorname{lerp}(w_1, w_2; t)\bigr).
# \end{aligned}
# $$
#
# ```{literalinclude} ../course_lib/metrics/latent.py
# :pyobject: path_speeds
# ```
#
# We divide by $\epsilon^2$ because $d$ is a *squared* distance, between VGG-16 features. The
# paper's $d$ also weights the channels to agree with human judgement. Ours does not, so our numbers
# cannot be set beside published ones.
#
# ```{literalinclude} ../course_lib/metrics/perceptual.py
# :pyobject: unit_features
# ```
#
# ```{literalinclude} ../course_lib/metrics/perceptual.py
# :pyobject: feature_gap
# ```
#
# Despite its name, then, PPL is a mean squared *speed*. Write $v$ for the speed, and
#
# $$
# \mathrm{PPL} = \mathbb{E} \, v^2 = (\mathbb{E} \, v)^2 + \operatorname{Var} v .
# $$ (latent-speed)
#
# A small value is often read as "the picture changes steadily". But unsteadiness enters only
# through the second term. Above all, a small value means that the picture changes *slowly*, and a
# generator that draws one face for ever scores a perfect 0. Comparing two spaces of one generator
# is safer, since their paths share their ends.
#
# One unfairness remains. The middle of a straight line in $\mathcal{W}$ is nearer the average face
# than its ends are, and may be calmer for that reason alone. So we also measure at $t = 0$. And as
# a control, we measure a generator that was never trained.


# %%
def speeds(model, space, t, render=None):
    """For each entry of t, the squared speed between a random start and a random end."""
    render = render or model.render
    batches = torch.arange(len(t)).split(16)
    found = [path_speeds(model.generator, render, starts[n], ends[n], t[n], space) for n in batches]
    return torch.cat(found)


untrained = type(model)(model.settings, model.data).requires_grad_(False)
trials = {
    "Whole path": (model, torch.linspace(0, 1, 96)),
    "At its start": (model, torch.zeros(64)),
    "Untrained": (untrained, torch.linspace(0, 1, 24)),
}
ppl = {name: [speeds(net, space, t) for space in "zw"] for name, (net, t) in trials.items()}

# %% tags=["plot"]
ratios = {name: (in_z.mean() / in_w.mean()).item() for name, (in_z, in_w) in ppl.items()}
show.table(
    [
        (name, *(f"{v.mean():.0f} ± {v.std() / len(v) ** 0.5:.0f}" for v in both), ratios[name])
        for name, both in ppl.items()
    ],
    ["PPL", "In Z", "In W", "Ratio"],
    "**Paths through $\\mathcal{W}$ are calmer.** Means and standard errors, over a few dozen paths. "
    "The paper uses 100,000.",
    digits=1,
)

# %% tags=["check"]
assert 1.5 < ratios["Whole path"] < 5 and ratios["At its start"] > 1.2
assert ratios["Untrained"] > 1.2
arcs = slerp(starts.style, ends.style, torch.linspace(0, 1, 33)[:, None])
curves = untrained.generator.mapping(arcs)
assert curves.diff(dim=1).norm(dim=2).sum() > 1.2 * (curves[:, 0] - curves[:, -1]).norm(dim=1).sum()

# %% [markdown]
# $\mathcal{W}$ wins by a factor of two or three, and it still wins at the ends of the paths. The
# authors' released model, on photographs, scores 665 in $\mathcal{Z}$ and 233 in $\mathcal{W}$: a
# similar ratio.
#
# But look at the control. $\mathcal{W}$ also wins in a network that has learned nothing. A random
# perceptron crumples a great circle into a longer curve, and the straight line in $\mathcal{W}$ is
# a short cut past it. A ratio above 1 is therefore not, in itself, evidence of learning.
#
# ## Linear separability
#
# The second measure tests the flat boundaries of equation {eq}`latent-wedge` directly. Label many
# samples with a yes-or-no attribute $Y$, such as "smiling". Fit a plane that predicts the label
# from the latent, and call its guess $\hat Y$. Let $p(y, \hat y)$ be the share of samples with
# label $y$ and guess $\hat y$, and $p(y \mid \hat y)$ the share with label $y$ among those with
# that guess. The score is the *conditional entropy*
#
# $$
# H(Y \mid \hat Y) = -\sum_{y, \hat y} p(y, \hat y) \log_2 p(y \mid \hat y),
# $$ (latent-separability)
#
# the number of bits that are still missing once you know the side of the plane. For a label that is
# true half the time, 1 means that the plane is useless, and 0 that it is perfect.
#
# ```{literalinclude} ../course_lib/metrics/latent.py
# :pyobject: separability
# ```
#
# The paper trains a classifier for each of 40 attributes and discards the samples that it is least
# sure of. We ask the probe whether each factor is above its median, and keep every sample. The
# untrained control draws no faces, but the probe's readings are still ten properties of its
# pictures.


# %%
def survey(model, count=1600):
    """Random z, their w, and the factors of their pictures."""
    drawn = model.draws(count, seed=2)
    codes = model.generator.map(drawn)
    return drawn.style[:, 0], codes.style[:, 0], read_factors(model.render(codes))


def missing_bits(latents, factors):
    return torch.tensor([separability(latents, f > f.median()) for f in factors.T])


zs, ws, factors = survey(model)
bits_z, bits_w = missing_bits(zs, factors), missing_bits(ws, factors)
*latents, nonsense = survey(untrained)
control_z, control_w = (missing_bits(latent, nonsense).mean() for latent in latents)
print(f"Trained:   {bits_z.mean():.2f} bits in Z, {bits_w.mean():.2f} in W")
print(f"Untrained: {control_z:.2f} bits in Z, {control_w:.2f} in W")

# %% tags=["plot"]
bars = show.plot("Bits that a plane leaves unknown", (3.6, 3.2), xlim=(0, 1), ylim=(9.6, -1.6))
bars.hlines(range(10), bits_w, bits_z, color=show.RULE, lw=3)
bars.plot(bits_w, range(10), "o", color=show.STYLE, ms=6, label="in W")
bars.plot(bits_z, range(10), "s", color=show.GREY, mfc=show.PAPER, ms=6, label="in Z")
bars.set_yticks(range(10), NAMES)
bars.grid(False, axis="y")
bars.legend(loc="upper center", ncols=2, borderaxespad=0)
panels = []
for name, latent in (("Z", zs), ("W", ws)):
    inputs = nn.functional.pad(latent, (0, 1), value=1).double()
    fitted = inputs[800:] @ torch.linalg.lstsq(inputs[:800], factors[:800, :2].double()).solution
    axes = show.plane(f"The best view of {name}", 1.5, size=2.3)
    for side, colour, alpha in ((1, show.OLIVE, 0.35), (-1, show.INK, 1)):
        show.points(axes, fitted[side * factors[800:, 0] > 0], colour, alpha=alpha)
    panels.append(axes)
show.figure(
    *panels,
    caption="**Facing left (strong dots) and facing right (faint ones).** Each space is projected "
    "onto the two directions that best predict yaw and tilt.",
    alt="Two clouds of dots. In Z the two kinds overlap widely, and in W they meet along a line.",
)
show.figure(
    bars,
    caption="**Every factor is more separable in $\\mathcal{W}$**, though none perfectly. Lower is "
    "better.",
    alt="For each of ten factors, the missing bits are fewer in W than in Z.",
)

# %% tags=["check"]
assert (bits_w < bits_z).all() and bits_w.mean() < 0.65 * bits_z.mean() and bits_w.min() > 0
assert min(control_z, control_w) > 0.8 and abs(control_z - control_w) < 0.12

# %% [markdown]
# A plane in $\mathcal{W}$ leaves about half as much unknown as a plane in $\mathcal{Z}$. This time
# the control shows almost no gap: before training, a plane is nearly useless in both spaces. Its
# labels are cruder than ours, but it suggests that this straightness *was* learned, as the paper
# hoped.
#
# Notice also what we have *not* shown. Our faces have no missing combination: their ten factors are
# independent, and a nearly straight $\mathcal{Z}$ was possible (exercise 2). It came out crooked
# all the same, because nothing asked it to be straight. A hole in the data is enough to entangle
# $\mathcal{Z}$, but is not needed.
#
# ## Editing along a direction
#
# If the factors are nearly linear in $w$, we can find their directions by least squares. With
# $\phi_j$ the probe's reading of factor $j$, fit
#
# $$
# w \approx w_0 + \sum_j \phi_j \, e_j .
# $$ (latent-directions)
#
# Then $e_j$ is how $w$ differs between faces that differ by one unit of factor $j$ and agree in the
# rest. To edit a face, add some of it. This is the first time that labels have helped us to steer.

# %%
design = nn.functional.pad(factors, (0, 1), value=1)
directions = dict(zip(FACTORS, torch.linalg.lstsq(design, ws).solution, strict=False))


def edit(codes, factor, amount):
    return model.render(replace(codes, style=codes.style + amount * directions[factor]))


EDITS = ("yaw", "hair_length", "hair_colour", "smile")
faces, effects = model.codes(48), {}
for factor in EDITS:
    change = read_factors(edit(faces, factor, 0.5)) - read_factors(edit(faces, factor, -0.5))
    own = torch.arange(10) == FACTORS.index(factor)
    effects[factor] = change[:, own].mean().item(), change[:, ~own].abs().mean().item()
    print("{:>11}: {:.2f}, the others {:.2f}".format(factor, *effects[factor]))

# %% tags=["plot"]
central = factors.norm(dim=1).argsort()[:2].tolist()
typical = [generator.map(model.draws(1, seed=2, first=index)) for index in central]
show.slider(
    lambda amount: show.grid(
        [[edit(face, factor, amount)[0] for factor in EDITS] for face in typical],
        columns=[factor.replace("_", " ") for factor in EDITS],
    ),
    (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0),
    "Amount",
    start=5,
    caption="**Four directions**, for the two samples whose factors are nearest to 0. Watch the mouths for leaks. At ±2 we "
    "ask for more than any real face has.",
    alt="Two faces, each edited in yaw, hair length, hair colour and smile.",
)

# %% tags=["check"]
*obedient, (smile, _) = effects.values()
assert all(0.6 < wanted < 1.4 and wanted > 4 * leak for wanted, leak in obedient)
assert smile < 0.6

# %% [markdown]
# We asked for a change of 1. Yaw and the two hair factors move by about that much, and several
# times as far as the others do. Style mixing could not do this, because the pose and the length of
# the hair share the same layers. The smile responds far less on average, although it may flip a
# single face: one straight line does not capture how this model opens a mouth.
#
# ## Projecting a picture into $\mathcal{W}$
#
# To edit a *given* picture $y$ we need its $w$, and a GAN has no encoder. So we search. Freeze the
# generator, start from the mean $\bar w$, and descend
#
# $$
# d\bigl(g(w), y\bigr) + \lambda \, \operatorname{mean} \bigl(g(w) - y\bigr)^2 .
# $$ (latent-projection)
#
# The perceptual term finds the features, and the pixel term holds the colours. A little jitter in
# the early steps helps the search out of poor minima {cite:p}`karras2020stylegan2`.
#
# :::{dropdown} The source of the search
# ```{literalinclude} ../course_lib/methods/projection.py
# :pyobject: project
# ```
# :::
#
# We may also give each layer its own $w$. This larger space is called $\mathcal{W}^+$
# {cite:p}`abdal2019image2stylegan`. We try both on one of the generator's own samples, on two real
# faces, and on something that is no cartoon at all.

# %% tags=["setup"]
photo = course_lib.read_image(sample_path("red-panda"))
side = min(photo.shape[1:])
top, left_edge = ((length - side) // 2 for length in photo.shape[1:])
photo = photo[None, :, top : top + side, left_edge : left_edge + side]
photo = nn.functional.adaptive_avg_pool2d(photo, 64)

# %%
truth = random_factors(2, seed=3)
targets = torch.cat([model.sample(1), draw(truth, 64), photo])

in_w = model.project(targets, steps=36)
in_w_plus = model.project(targets, steps=36, per_layer=True)

# %% tags=["plot"]
found = {
    "The start": model.sample(1, truncation=0).expand(4, -1, -1, -1),
    "In W": model.render(in_w),
    "In W+": model.render(in_w_plus),
}
gaps = {name: perceptual_distance(pictures, targets) for name, pictures in found.items()}
kinds = ["Sample", "Real", "Real", "Photo"]
turned = edit(in_w, "yaw", -0.8 * read_factors(found["In W"])[:, :1, None].sign())
show.figure(
    show.grid(
        [targets, found["In W"], found["In W+"], turned],
        rows=["Target", "In W", "In W+", "In W, turned"],
        columns=kinds,
    ),
    caption="**The nearest picture that 36 steps can find.** The last row turns each result from "
    "$\\mathcal{W}$ towards its other side, along the direction of yaw.",
    alt="Three faces and a red panda, their projections into W and W plus, and the projections with "
    "the head turned. The faces are matched well and the panda is not.",
)
misread = (read_factors(found["In W"][1:3]) - truth).abs().mean()
show.table(
    [(name, *gap.tolist()) for name, gap in gaps.items()],
    ["Distance $d$", *kinds],
    f"**How far each target remains.** In $\\mathcal{{W}}$, the real faces' factors are recovered with "
    f"a mean error of {misread:.2f}.",
    digits=2,
)

# %% tags=["check"]
assert (gaps["In W"][:3] < 0.75 * gaps["The start"][:3]).all() and misread < 0.25
assert gaps["In W"].argmin() == 0 and gaps["In W"][3] > 2 * gaps["In W"][:3].max()
assert gaps["In W+"][1:].mean() < gaps["In W"][1:].mean()

# %% [markdown]
# The generator's own sample is matched best, since an answer is known to exist. The real faces come
# back with about the right pose and colours, but not with their own freckles. Once a face has a
# $w$, every edit applies to it.
#
# The photograph shows what projection really returns: the nearest thing that the generator can
# draw. $\mathcal{W}^+$ gets closer, with ten times as many numbers to adjust. A full-size generator
# can match almost any picture there, so a good fit does not show that the picture is one it would
# draw.
#
# ## Where it fails
#
# **No guarantee.** The mapping network permits a straight $\mathcal{W}$, and no loss demands one.
# [StyleGAN2](09-stylegan2.py) adds a loss that at least evens out the speed.
#
# **A straight space has holes.** If $\mathcal{W}$ is an L, the straight line between its two arms
# crosses the missing corner, where $g$ was never trained (exercise 1). The curvature of
# $\mathcal{Z}$ was what kept us on the data.
#
# **Both measures can be fooled.** Path length rewards a generator for lacking variety (exercise 3).
# Separability looks at one attribute at a time, so two attributes that share a single direction
# both score perfectly. Read them beside recall, and beside a control.
#
# **Edits are only locally straight.** Equation {eq}`latent-directions` is a fit to typical faces.
# Go far enough along any direction and you leave them.
#
# ## Exercises
#
# **1. Across the hole.** In the plane, take pairs of samples, one with long hair and one with a
# smile. How often does the midpoint in $\mathcal{Z}$ land in the missing corner? And the midpoint
# in a perfectly straight $\mathcal{W}$?
#
# :::{dropdown} Solution
# In a straight $\mathcal{W}$ the midpoint has the mean of the two faces' factors. Its hair length
# is the mean of a uniform number in $[0, 1]$ and one in $[-1, 0]$, so it is positive half the time.
# So, independently, is its smile. A quarter of the midpoints are in the hole. Midpoints in
# $\mathcal{Z}$ land there far less often, since the hole has been squeezed to a seam. Whether the
# new combination is a fault or a gift depends on whether $g$ draws it well.
# :::

# %% tags=["solution"]
long, smiling = ((x[-1, :, axis] > 0).nonzero()[:, 0] for axis in (0, 1))
a, b = long[torch.randint(len(long), (2000,))], smiling[torch.randint(len(smiling), (2000,))]
with torch.no_grad():  # the last run has a linear g
    middles = g(m((z[:, a] + z[:, b]) / 2))[-1], g((w[:, a] + w[:, b]) / 2)[-1]
through_z, through_w = ((middle > 0).all(1).float().mean() for middle in middles)
print(f"In the hole: {through_z:.0%} of midpoints in Z, {through_w:.0%} in W.")
assert 0.2 < through_w < 0.33 and through_z < through_w / 2

# %% [markdown]
# **2. No hole.** Let the data fill the whole square $[-1, 1]^2$. Find a generator from a Gaussian
# $z$ that gives each factor its own direction. Is it the only one that fits the data?
#
# :::{dropdown} Solution
# Apply $2\Phi(z_i) - 1$ to each coordinate, with $\Phi$ the Gaussian's cumulative distribution. It
# is not linear, but every boundary is flat. Now first rotate $z$ by an angle that depends on
# $\lVert z \rVert$. Each circle turns rigidly, so the Gaussian is unchanged and the data fit as
# well as before, yet the boundaries have become spirals. No loss on the output can choose between
# the two.
# :::
#
# **3. Cheat at path length.** Predict what truncation with $\psi = 1/2$ does to the PPL in
# $\mathcal{W}$.
#
# :::{dropdown} Solution
# Every path becomes half as long in $\mathcal{W}$ and takes the same time. If $g$ were equally
# sensitive everywhere, the speed would halve and the PPL would fall to a quarter. It is not, so the
# measured fall differs, but it is large. The space is no straighter than before, and lesson 7
# showed what happens to recall.
# :::

# %% tags=["solution"]
centre, t = model.mean_style(), trials["Whole path"][1][:32]
halved = speeds(model, "w", t, lambda c: model.render(replace(c, style=(c.style + centre) / 2)))
fall = halved.mean() / ppl["Whole path"][1][:32].mean()
print(f"On the same paths, the PPL falls to {fall:.2f} of what it was.")
assert 0.1 < fall < 0.7

# %% [markdown]
# **4. Why not lerp in $\mathcal{Z}$?** Two Gaussian vectors in many dimensions have nearly equal
# lengths and are nearly perpendicular. How long is their midpoint? What would lerp change for our
# generator, which rescales $z$?
#
# :::{dropdown} Solution
# The midpoint has $1/\sqrt{2}$ of the usual length, so a generator that did not rescale would get
# an input unlike any in its training. Ours projects the chord back onto the great circle, and so
# draws the same pictures as with slerp, at other times. The angle is
# $\arctan\bigl(t / (1 - t)\bigr)$, whose rate is 1 at the ends and 2 in the middle, against a
# steady $\pi/2$. By equation {eq}`latent-speed`, that unevenness would be charged to $\mathcal{Z}$,
# although it is the path's fault.
# :::
#
# ## Practice
#
# [Lab 2](../labs/2-stylegan2.py) projects and edits pictures with a generator that you train.
