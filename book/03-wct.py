# %% [markdown]
# # 3 · The WCT counterexample
#
# Both results below have the painting's mean and variance in red, in green and in blue. Yet only
# one has its violet and its yellow. What does the second know that the first does not?

# %% tags=["plot"]
import math
from time import perf_counter

import torch

import course_lib
from course_lib import ops, show
from course_lib.data.pictures import open_picture, square, to_tensor
from course_lib.data.samples import PAINTINGS, PHOTOS, sample_path
from course_lib.nets.vgg import STYLE_LAYERS, load_vgg
from course_lib.ops.matrix_power import matrix_power
from course_lib.ops.moments import moments
from course_lib.ops.transport import (
    apply_transport,
    gaussian_transport_cost,
    gaussian_transport_matrix,
    wct_matrix,
)

torch.manual_seed(0)


def load(name, side=448):
    return to_tensor(square(open_picture(sample_path(name)), side))[None]


photo, painting = load("castle"), load("cafe-terrace")
results = torch.cat([ops.adain(photo, painting), ops.wct(photo, painting)])
show.figure(
    show.grid([photo[0], results[0]], columns=["Content", "AdaIN"], width=240),
    show.grid([painting[0], results[1]], columns=["Style", "WCT"], width=240),
    caption="**Three more numbers.** AdaIN takes six numbers from the painting. The whitening and "
    "colouring transform, WCT, also takes the correlation of each pair of channels.",
    alt="A white castle and its version in warm brown. A violet and yellow painting, and the castle "
    "in violet and yellow.",
)

# %% [markdown]
# In [lesson 2](02-transport-and-adain.py), AdaIN left the content's correlations as they were. Here
# we replace the whole covariance. There turn out to be infinitely many ways to do it, and the
# best-known one is not the cheapest.
#
# ## Four points that AdaIN cannot move
#
# As before, $\Content{X}$ and $\Style{S}$ have a row for each position and a column for each
# channel, $\bar X$ is $X$ less its means, and the covariance is
# $\Sigma_X = \bar X^\top \bar X / N$.
#
# Take two channels and four positions. With $a = \sqrt{2}$ and $b = \sqrt{3/2}$, let
#
# $$
# \Content{X} = \begin{bmatrix} a & 0 \\ -a & 0 \\ 0 & a \\ 0 & -a \end{bmatrix}, \quad
# \Style{S} = \begin{bmatrix} a & a/2 \\ -a & -a/2 \\ 0 & b \\ 0 & -b \end{bmatrix} .
# $$
#
# All four columns have mean 0 and variance 1, so AdaIN finds nothing to do. But the content's
# channels are uncorrelated, and the style's have covariance $1/2$.


# %%
def as_features(matrix):
    """A matrix of N rows as one picture (1, C, N, 1)."""
    return torch.as_tensor(matrix, dtype=torch.float64).T[None, :, :, None]


def covariance(x):
    return moments(x, covariance=True).covariance[0]


a, b = math.sqrt(2), math.sqrt(3 / 2)
x = as_features([[a, 0], [-a, 0], [0, a], [0, -a]])
s = as_features([[a, a / 2], [-a, -a / 2], [0, b], [0, -b]])
for name, y in [("style", s), ("AdaIN", ops.adain(x, s)), ("WCT", ops.wct(x, s))]:
    print(f"{name:6}", covariance(y).round(decimals=3).tolist())

# %% tags=["plot"]
turn = torch.linspace(0, 2 * math.pi, 100, dtype=torch.float64)
CIRCLE = torch.stack([turn.cos(), turn.sin()], dim=1)


def rows(x):
    return x[0].flatten(1).T


def outline(axes, x, colour, **settings):
    """The ellipse of a covariance, at √2 standard deviations."""
    ellipse = math.sqrt(2) * CIRCLE @ matrix_power(covariance(x), 0.5)
    axes.plot(*ellipse.T, color=colour, lw=1.3, **settings)


def four_points(title, y, style, limit, start=None, colour=show.INK):
    axes = show.plane(title, limit)
    outline(axes, style, show.STYLE)
    outline(axes, y, colour, linestyle=(0, (3, 3)))
    if start is not None:
        for tail, tip in zip(rows(start), rows(y), strict=True):
            axes.plot(*torch.stack([tail, tip]).T, color=show.GREY, lw=1.2)
        axes.plot(*rows(start).T, "o", color=show.CONTENT, mfc="none", mew=1.4, markersize=9)
    axes.plot(*rows(y).T, "o", color=colour, markersize=5)
    return axes


show.figure(
    four_points("The style", s, s, 2, colour=show.STYLE),
    four_points("AdaIN", ops.adain(x, s), s, 2, start=x),
    four_points("WCT", ops.wct(x, s), s, 2, start=x),
    caption="**Equal widths and heights, different shapes.** The solid ellipse is the style's "
    "covariance, and a dashed one is a result's. Lines join the content's points (rings) to their images.",
    alt="A tilted ellipse through four points. AdaIN leaves four points on a circle, and WCT moves "
    "them onto the ellipse.",
)

# %% tags=["check"]
assert torch.allclose(ops.adain(x, s), x)
assert torch.allclose(covariance(ops.wct(x, s)), torch.tensor([[1, 0.5], [0.5, 1]]).double())
for result in results:
    assert torch.allclose(moments(result[None]).variance, moments(painting).variance, atol=1e-3)

# %% [markdown]
# No stretching along the axes can tilt a circle. To correlate two channels, a map has to mix them.
#
# ## Whiten, then colour
#
# Keep the form of AdaIN, but allow any $C \times C$ matrix $\Style{T}$:
#
# $$
# Y = \bar X\, \Style{T} + \mathbf{1}_N \mu_S^\top .
# $$ (wct-affine)
#
# This is $XT + B$ with $B = \mathbf{1}_N (\mu_S^\top - \mu_X^\top T)$. Each channel's offset now
# depends on the means of all the channels.
#
# The mean is right whatever $T$ is. The centred output is $\bar X T$, so the covariance is right if
#
# $$
# T^\top \Content{\Sigma_X}\, T = \Style{\Sigma_S} .
# $$ (wct-constraint)
#
# With one channel we divided by $\sigma_X$ and multiplied by $\sigma_S$, the square roots of the
# variances. A covariance has a square root too. Write it as $\Sigma = U \Lambda U^\top$, where the
# columns of $U$ are the axes of its ellipse and the diagonal $\Lambda$ holds the variances along
# them. Then any power is
#
# $$
# \Sigma^{p} = U \Lambda^{p}\, U^\top .
# $$ (wct-power)
#
# Assume for now that no eigenvalue is zero. Multiplying by $\Sigma_X^{-1/2}$ **whitens** the
# content: its covariance becomes $\Sigma_X^{-1/2} \Sigma_X \Sigma_X^{-1/2} = I$. Multiplying that
# by $\Sigma_S^{1/2}$ **colours** it: the covariance becomes
# $\Sigma_S^{1/2} I\, \Sigma_S^{1/2} = \Sigma_S$. Together they are the WCT of {cite:t}`li2017wct`:
#
# $$
# \Style{T_{\text{WCT}}} = \Sigma_X^{-1/2}\, \Sigma_S^{1/2} .
# $$ (wct-matrix)
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: wct_matrix
# ```


# %% tags=["plot"]
def stretched(long, short, degrees):
    """The symmetric matrix that stretches along an axis at this angle."""
    axes = rotation(degrees)
    return axes.T * torch.tensor([long, short]) @ axes


def rotation(degrees):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return torch.tensor([[cos, sin], [-sin, cos]], dtype=torch.float64)


def whitened(x):
    centred = rows(x).double() - rows(x).double().mean(0)
    return centred @ matrix_power(covariance(x), -0.5)


white = whitened(as_features(torch.randn(300, 2)))
root_x, root_s = stretched(1.5, 0.4, 0), stretched(1.6, 0.4, 60)
cloud_x, cloud_s = as_features(white @ root_x), as_features(white @ root_s)

d = show.Diagram(16, 5.6)
frames = []
for centre, xy, colour, label, formula in [
    (1.8, white @ root_x, show.CONTENT, "content", r"$\Sigma_X$"),
    (8, white, show.GREY, "white", "$I$"),
    (14.2, white @ root_s, show.STYLE, "result", r"$\Sigma_S$"),
]:
    frames.append(d.box((centre, 2.8), colour=show.RULE, size=(3.4, 3.4)))
    inside = xy[(xy.abs() < 4).all(1)]
    show.points(d.axes, 0.4 * inside + torch.tensor([centre, 2.8]), colour, size=2.2)
    d.note(frames[-1], label, "above", colour)
    d.note(frames[-1], formula, "below", colour)
for start, end, verb, formula, colour in [
    (*frames[:2], "whiten", r"$\Sigma_X^{-1/2}$", show.CONTENT),
    (*frames[1:], "colour", r"$\Sigma_S^{1/2}$", show.STYLE),
]:
    d.arrow(start, end, verb, colour)
    d.text(((start.x + end.x) / 2, 2.1), formula, colour)
show.figure(
    d,
    caption="**Through a round cloud.** Whitening removes the content's covariance, and colouring "
    "installs the style's. Under each cloud is its covariance.",
    alt="A flat cloud of points is whitened into a round one and then coloured into a tilted one.",
)

# %% [markdown]
# If both covariances are diagonal, {eq}`wct-matrix` is AdaIN. In general it matches more.
#
# The **Gram matrix** $\Gamma = X^\top X / N$ is the covariance without the centring, and equals
# $\Sigma_X + \mu_X \mu_X^\top$. So WCT reproduces the style's whole Gram matrix, where AdaIN is
# sure only of its diagonal. [Lesson 5](05-style-transfer.py) meets that matrix as the original
# definition of style.
#
# ```{literalinclude} ../course_lib/ops/moments.py
# :pyobject: gram_matrix
# ```

# %% tags=["check"]
smaller = load("cafe-terrace", 200)
gram = ops.gram_matrix(smaller)[0]
assert torch.allclose(ops.gram_matrix(ops.wct(photo, smaller))[0], gram, atol=1e-3)
misses = (ops.gram_matrix(ops.adain(photo, smaller))[0] - gram).abs()
assert misses.diagonal().max() < 1e-3 and misses.max() > 0.05

# %% [markdown]
# ## A hidden choice
#
# A white cloud is still white after a rotation or a reflection. So we can slip any orthogonal
# matrix $Q$ between the two steps:
#
# $$
# T = \Sigma_X^{-1/2}\, Q\, \Sigma_S^{1/2}, \qquad Q^\top Q = I .
# $$ (wct-family)
#
# Every such $T$ solves {eq}`wct-constraint`, and there are no other solutions: given one, set
# $Q = \Sigma_X^{1/2} T \Sigma_S^{-1/2}$ and check that $Q^\top Q = I$. WCT takes $Q = I$. Does the
# choice matter? Here $Q$ turns the whitened colours about the axis on which all three channels are
# equal.


# %% tags=["plot"]
def cost(x, y):
    return (y - x).square().sum(1).mean().item()


def turned(content, style, q):
    source, target = moments(content, covariance=True), moments(style, covariance=True)
    matrix = matrix_power(source.covariance, -0.5) @ q @ matrix_power(target.covariance, 0.5)
    return apply_transport(content, source, target, matrix)


def about_grey(degrees):
    generator = torch.tensor([[0, 1, -1], [-1, 0, 1], [1, -1, 0]]).double() / math.sqrt(3)
    return torch.linalg.matrix_exp(math.radians(degrees) * generator)


angles = range(-135, 181, 45)
versions = {angle: turned(photo, painting, about_grey(angle)) for angle in angles}
show.slider(
    lambda angle: show.grid(
        versions[angle], columns=[f"Cost {cost(photo, versions[angle]):.2f}"], width=320
    ),
    angles,
    "Angle (°)",
    start=1,
    caption="**One covariance, many pictures.** Before clipping for display, every frame has exactly "
    "the painting's mean and covariance. WCT is the one at 0.",
    alt="The castle in violet and yellow. As the angle changes, the sky and the forest trade colours.",
)

# %% tags=["check"]
for version in versions.values():
    assert torch.allclose(covariance(version), covariance(painting), atol=1e-5)
assert cost(versions[0], versions[180]) > 0.5

# %% [markdown]
# The statistics say which colours to use, but not who gets which. Lesson 2 has a rule for that:
# move the points as little as possible.
#
# ## The cheapest rotation
#
# Let $x$ be a centred row of the content and $y = xT$ its image. The cost of the whole map is
# $\lVert \mu_S - \mu_X \rVert^2$ for the shift, plus the mean of
# $\lVert x \rVert^2 + \lVert y \rVert^2 - 2 x y^\top$. Each of those three means is a *trace*, the
# sum of a matrix's diagonal:
#
# $$
# \begin{aligned}
# \mathbb{E} \lVert y - x \rVert^2 = {} & \operatorname{tr} \Sigma_X + \operatorname{tr} \Sigma_S \\
# & - 2 \operatorname{tr}(\Sigma_X T) .
# \end{aligned}
# $$ (wct-cost)
#
# Only the last term depends on $Q$. Insert {eq}`wct-family` and cycle the factors of the trace:
#
# $$
# \begin{aligned}
# \operatorname{tr}(\Sigma_X T) &= \operatorname{tr}(K^\top Q), \\
# K &= \Sigma_X^{1/2}\, \Sigma_S^{1/2} .
# \end{aligned}
# $$
#
# Take the singular value decomposition $K = V D W^\top$. The trace becomes
# $\operatorname{tr}(D\, V^\top Q W)$, which is a sum of the singular values, each multiplied by an
# entry of an orthogonal matrix. No such entry exceeds 1. So the best that we can do is
# $V^\top Q W = I$:
#
# $$
# Q^* = V W^\top = (K K^\top)^{-1/2} K .
# $$ (wct-best-rotation)
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: gaussian_transport_matrix
# ```
#
# To multiply this out, write $P = (K K^\top)^{1/2}$. Then
# $K \Sigma_S^{1/2} = P^2\, \Sigma_X^{-1/2}$, and {eq}`wct-family` becomes the formula that is
# usually quoted {cite:p}`olkin1982distance`:
#
# $$
# \begin{aligned}
# \Style{T^*} &= \Sigma_X^{-1/2}\, P\, \Sigma_X^{-1/2}, \\
# P &= \bigl(\Sigma_X^{1/2}\, \Sigma_S\, \Sigma_X^{1/2}\bigr)^{1/2} .
# \end{aligned}
# $$ (wct-optimal)
#
# We searched only among linear maps. But $T^*$ is symmetric and positive definite, and lesson 2
# showed that such a matrix is the cheapest of *all* ways to the place where it ends. Between
# Gaussians, then, it is **the optimal map**. It has been used on colours {cite:p}`pitie2007linear`
# and on VGG features {cite:p}`lu2019closedform`. Its cost follows from
# $\operatorname{tr}(\Sigma_X T^*) = \operatorname{tr} P$:
#
# $$
# \begin{aligned}
# W_2^2 = {} & \lVert \mu_S - \mu_X \rVert^2 \\
# & + \operatorname{tr}(\Sigma_X + \Sigma_S - 2P) .
# \end{aligned}
# $$ (wct-least-cost)
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: gaussian_transport_cost
# ```
#
# When is WCT optimal? We need $Q^* = I$, which says that $K$ is symmetric, so that the two roots
# commute. Hence *WCT is the optimal map exactly when $\Sigma_X \Sigma_S = \Sigma_S \Sigma_X$*: when
# the two ellipses share their axes. The two clouds of the diagram do not.

# %% tags=["plot"]
v, _, w_transposed = torch.linalg.svd(root_x @ root_s)
best = v @ w_transposed
best_angle = math.degrees(math.atan2(best[0, 1], best[0, 0]))
sweep = {
    angle: cost(cloud_x, turned(cloud_x, cloud_s, rotation(angle))) for angle in range(-60, 121)
}
landmarks = math.sqrt(2) * CIRCLE[:-1:9]


def paths(angle):
    axes = show.plane("Who goes where", 2.4, size=2.7)
    outline(axes, cloud_x, show.CONTENT, linestyle=":", label="content")
    outline(axes, cloud_s, show.STYLE, label="style")
    tails, tips = landmarks @ root_x, landmarks @ rotation(angle) @ root_s
    axes.plot(*torch.stack([tails, tips]).permute(2, 0, 1), color=show.GREY, lw=0.9)
    show.points(axes, tails, show.CONTENT, size=4.5, alpha=1)
    show.points(axes, tips, show.STYLE, size=4.5, alpha=1)
    axes.legend(loc="lower right")
    curve = show.plot("The cost", (3.4, 2.95), xlabel="angle of $Q$, in degrees", ylim=(0, 6))
    curve.plot(list(sweep), list(sweep.values()))
    curve.vlines([0, best_angle], 0, 6, colors=[show.MAGENTA, show.OLIVE], lw=1.2, linestyle="--")
    curve.text(-3, 5.4, "WCT", color=show.MAGENTA, ha="right")
    curve.text(best_angle + 3, 5.4, "optimal", color=show.OLIVE)
    curve.plot(angle, sweep[angle], "o", color=show.INK, markersize=8)
    return axes, curve


show.slider(
    paths,
    [-60, -40, -20, 0, round(best_angle), 40, 60, 80, 100, 120],
    "Angle (°)",
    start=3,
    caption="**WCT is near the bottom, but not at it.** Every angle carries the content's ellipse onto "
    "the style's. A search over angles finds the minimum just where the formula puts it.",
    alt="Lines join points on one ellipse to points on another. Beside them, the cost as a function "
    "of the angle has its minimum some way to the right of zero.",
)

# %% tags=["check"]
assert abs(min(sweep, key=sweep.get) - best_angle) <= 0.5
least = cost(cloud_x, ops.gaussian_transport(cloud_x, cloud_s))
assert math.isclose(least, min(sweep.values()), rel_tol=1e-3) and sweep[0] > 1.05 * least

# %% [markdown]
# ### Four better points
#
# Our first example had $\Sigma_X = I$, which commutes with everything. So it cannot tell WCT from
# the optimal map, nor even notice if the two factors of {eq}`wct-matrix` are swapped. This one can:
#
# $$
# \Content{\Sigma_X} = \begin{bmatrix} 1 & 0 \\ 0 & 4 \end{bmatrix}, \quad
# \Style{\Sigma_S} = \begin{bmatrix} 5 & 4 \\ 4 & 5 \end{bmatrix} .
# $$
#
# The roots can be checked by squaring them, and WCT's matrix is
#
# $$
# \begin{bmatrix} 1 & 0 \\ 0 & \tfrac12 \end{bmatrix} \begin{bmatrix} 2 & 1 \\ 1 & 2 \end{bmatrix}
# = \begin{bmatrix} 2 & 1 \\ \tfrac12 & 1 \end{bmatrix} .
# $$
#
# It is not symmetric, so it cannot be the optimal one. By {eq}`wct-cost`, it costs
# $5 + 10 - 2 \cdot 6 = 3$.

# %%
x = as_features([[1, 2], [1, -2], [-1, 2], [-1, -2]])
s = as_features([[3, 3], [1, -1], [-1, 1], [-3, -3]])
source, target = moments(x, covariance=True), moments(s, covariance=True)
print(gaussian_transport_matrix(source, target)[0].numpy().round(3))
print(f"least cost: {gaussian_transport_cost(source, target).item():.3f}")

# %% tags=["plot"]
METHODS = {"AdaIN": ops.adain, "WCT": ops.wct, "Optimal": ops.gaussian_transport}
moved = {name: method(x, s) for name, method in METHODS.items()}
show.figure(
    *(four_points(f"{name}: cost {cost(x, y):.2f}", y, s, 3.6, x) for name, y in moved.items()),
    caption="**The cheapest of the three does not arrive.** WCT and the optimal map both reach the "
    "style's solid ellipse, at different points. AdaIN ends on a circle.",
    alt="Four content points moved by each of three maps, with the ellipse that each result spans.",
)

# %% tags=["check"]
assert torch.allclose(wct_matrix(source, target)[0], torch.tensor([[2, 1], [0.5, 1]]).double())
for y, price in zip(moved.values(), (1.583592, 3, 2.834475), strict=True):
    assert math.isclose(cost(x, y), price, abs_tol=1e-4)
assert torch.allclose(covariance(moved["AdaIN"]), 5 * torch.eye(2).double(), atol=1e-3)

# %% [markdown]
# ## The three maps compared
#
# A fair comparison needs two numbers: how far the map moves the content, and how far from the style
# it ends. For the second we use the relative error of the covariance,
# $\lVert \Sigma_Y - \Sigma_S \rVert_F / \lVert \Sigma_S \rVert_F$. We give each cost as a multiple
# of the least cost {eq}`wct-least-cost`, and we time each map.


# %%
def compare(content, style):
    """A row for each method: covariance error, relative cost, milliseconds."""
    source, target = moments(content, covariance=True), moments(style, covariance=True)
    least, wanted = gaussian_transport_cost(source, target).item(), target.covariance[0]
    scores = []
    for method in METHODS.values():
        start = perf_counter()
        result = method(content, style)
        milliseconds = 1000 * (perf_counter() - start)
        error = (covariance(result) - wanted).norm() / wanted.norm()
        scores.append([error, cost(content, result) / least, milliseconds])
    return torch.tensor(scores)


# %% [markdown]
# ### On point clouds
#
# Start with two channels, where you can move the covariances yourself. Give the two ellipses the same
# axes, and WCT costs no more than the optimal map. Set both upright, and AdaIN joins them.

# %% tags=["plot"]
show.demo("ellipses")

# %% [markdown]
# Now we draw 30 pairs of Gaussian clouds in each of several dimensions. Each cloud is white noise
# times a matrix of random numbers, so the two have unrelated axes.

# %% tags=["plot"]
MARKS = {"AdaIN": (show.INK, "o"), "WCT": (show.MAGENTA, "s"), "Optimal": (show.OLIVE, "^")}


def random_cloud(channels):
    sources = channels + 2  # a square mixing matrix is too often nearly singular
    return as_features(torch.randn(512, sources) @ torch.randn(sources, channels))


def summary(trials, xlabel):
    """Medians, and bars from the least to the greatest, of the error and the cost."""
    panels = []
    for column, title in enumerate(["Covariance error", "Cost, over the least cost"]):
        axes = show.plot(title, xlabel=xlabel)
        for row, (name, (colour, marker)) in enumerate(MARKS.items()):
            values = torch.stack([scores[:, row, column] for scores in trials.values()])
            places = torch.arange(len(trials)) + 0.16 * (row - 1)
            axes.vlines(places, values.amin(1), values.amax(1), color=colour, lw=1.2)
            axes.plot(places, values.quantile(0.5, dim=1), marker, color=colour, label=name)
        axes.set_xticks(range(len(trials)), list(map(str, trials)))
        axes.grid(axis="x", visible=False)
        axes.set_ylim(top=1.2 * axes.get_ylim()[1])
        axes.legend(loc="upper center", ncols=3, columnspacing=0.8, handletextpad=0.1)
        panels.append(axes)
    return panels


clouds = {
    channels: torch.stack(
        [compare(random_cloud(channels), random_cloud(channels)) for _ in range(30)]
    )
    for channels in (2, 4, 16, 64)
}
show.figure(
    *summary(clouds, "channels"),
    caption="**WCT overpays by about a tenth in many dimensions.** Marks are medians, and bars span "
    "all 30 pairs. AdaIN pays the least and misses by the most.",
    alt="WCT and the optimal map have no covariance error, and AdaIN has a large one. WCT's cost is a "
    "little above the optimum and AdaIN's is far below it.",
)


# %% tags=["check"]
def check_order(scores):
    assert (scores[:, 1:, 0] < 1e-3).all() and scores[:, 0, 0].median() > 0.05
    assert ((scores[:, 2, 1] - 1).abs() < 1e-3).all()
    assert (scores[:, 0, 1] < 1.001).all() and (scores[:, 1, 1] > 0.999).all()


for scores in clouds.values():
    check_order(scores)
assert 1.09 < clouds[64][:, 1, 1].median() < 1.16 and clouds[64][:, 0, 0].min() > 0.9

# %% [markdown]
# ### On photographs
#
# First the pixels, where we can look at the result.

# %% tags=["plot"]
gallery = []
for names in [("chateau", "cafe-terrace"), ("canyon", "church"), ("hills", "night-cafe")]:
    content, style = (load(name, 280) for name in names)
    gallery.append(torch.cat([content, style, *(m(content, style) for m in METHODS.values())]))
show.figure(
    show.grid(gallery, columns=["Content", "Style", *METHODS]),
    caption="**The large step is from AdaIN to WCT.** With the full covariance, a painting's opposed "
    "colours appear together. The optimal map differs from WCT only in shades.",
    alt="Three photographs recoloured after three paintings by three methods. AdaIN gives each a "
    "tint, and the other two give it the painting's contrasting colours.",
)

# %% [markdown]
# Now the numbers, for the pixels and for four layers of VGG. Each of the book's six paintings is
# paired with a different photograph, at 256 pixels a side.

# %%
vgg = load_vgg("relu4_1")
trials = {level: [] for level in ("pixels", *STYLE_LAYERS)}
for names in zip(PHOTOS, PAINTINGS, strict=False):
    pictures = [load(name, 256) for name in names]
    contents, styles = ([picture, *vgg(picture, STYLE_LAYERS)] for picture in pictures)
    for level, content, style in zip(trials, contents, styles, strict=True):
        trials[level].append(compare(content, style))
trials = {level: torch.stack(scores) for level, scores in trials.items()}

# %% tags=["plot"]
show.figure(
    *summary({k.removeprefix("relu"): v for k, v in trials.items()}, "pixels, or layer of VGG"),
    caption="**Deep features need the whole covariance most.** Marks are medians, and bars span the six "
    "pairs.",
    alt="AdaIN's covariance error grows with depth, while the other two have none. WCT costs a few "
    "percent more than the optimum on pixels and about a tenth more on features.",
)
show.table(
    [
        [level, features.shape[1], *(f"{t:.1f}" for t in scores[:, :, 2].median(0).values)]
        for (level, scores), features in zip(trials.items(), contents, strict=True)
    ],
    ["Features", "$C$", *METHODS],
    "**Milliseconds for one pair**, on the CPU that built this page. The time includes measuring the "
    "style, which need be done only once.",
)

# %% tags=["check"]
for scores in trials.values():
    check_order(scores)
deep = trials["relu4_1"].median(0).values
assert deep[0, 0] > 0.7 and deep[0, 0] > trials["relu1_1"][:, 0, 0].median() + 0.2
assert 0.3 < deep[0, 1] < 0.6 and 1.06 < deep[1, 1] < 1.16
assert deep[0, 0] > trials["pixels"][:, 0, 0].median()
assert 1 < trials["pixels"][:, 1, 1].median() < 1.06
for _, _, by_adain, by_wct, by_optimal in gallery:
    assert cost(by_wct[None], by_optimal[None]) < cost(by_wct[None], by_adain[None]) / 2

# %% [markdown]
# At `relu4_1`, AdaIN pays about half of the least cost, and its covariance error is nearly as large
# as the covariance itself. WCT arrives, and pays about a tenth more than it must. On pixels it
# overpays by only a few percent, which is why its pictures are so like the optimal map's.
#
# The price is arithmetic. AdaIN takes on the order of $NC$ operations. The other two take $NC^2$ to
# form and apply their matrices, and $C^3$ for each eigendecomposition: two for WCT, and three for
# the optimal map. That is little for one picture, and a burden in every layer of every training
# step. The generators of Part II scale channels, and leave the mixing to their convolutions.
#
# ### Decoded
#
# Can we see these differences? [Lesson 5](05-style-transfer.py) trains a decoder that turns
# `relu2_1`, `relu3_1` and `relu4_1` back into a picture. We apply each map to all three layers, and
# decode.

# %%
decoder = course_lib.load("adain", "cpu").decoder.requires_grad_(False)


def decoded(contents, styles):
    """A picture for each method, from the features of the content and of the style."""
    moved = [list(map(method, contents, styles)) for method in METHODS.values()]
    return torch.cat([decoder(layers) for layers in moved]).clamp(-1, 1)


# %% tags=["plot"]
def judge(picture, contents, styles):
    """Encode a result again: each layer's covariance error, and the content error in the last."""
    found = decoder.encode(picture[None])
    pairs = zip(map(covariance, found), map(covariance, styles), strict=True)
    errors = [(reached - wanted).norm() / wanted.norm() for reached, wanted in pairs]
    return torch.tensor([*errors, (found[-1] - contents[-1]).norm() / contents[-1].norm()])


painted, verdicts = {}, []
for names in [("chateau", "cafe-terrace"), ("horses", "harvest"), ("red-panda", "church")]:
    pictures = [load(name, 288) for name in names]
    contents, styles = map(decoder.encode, pictures)
    outputs = decoded(contents, styles)
    painted[names[0]] = torch.cat(pictures), outputs
    verdicts.append(torch.stack([judge(y, contents, styles) for y in outputs]))
verdicts = torch.stack(verdicts).mean(0)

show.slider(
    lambda name: [
        show.grid(painted[name][0], columns=["Content", "Style"], width=130),
        show.grid(painted[name][1], columns=list(METHODS)),
    ],
    painted,
    "Photograph",
    caption="**Now the maps move brushwork too.** AdaIN keeps more of the photograph's own colours. "
    "The other two take more from the painting, and are hard to tell apart.",
    alt="A photograph, a painting, and three painted versions of the photograph. Those of WCT and "
    "the optimal map are alike, and nearer to the painting's colours than AdaIN's.",
)
show.table(
    [[name, *row] for name, row in zip(METHODS, verdicts.tolist(), strict=True)],
    ["", *decoder.layers, "Content"],
    "**Decoding loses much of the match.** Each result is encoded again. The columns give its "
    "covariance error in three layers, and its relative distance from the photograph at relu4_1, as "
    "means over the three pairs.",
    digits=2,
)

# %% tags=["check"]
assert (verdicts[1:, :3] < verdicts[0, :3]).all() and (verdicts[1:, :3] > verdicts[0, :3] / 2).all()
assert verdicts[0, 3] < verdicts[1, 3] and verdicts[2, 3] < verdicts[1, 3]
assert (verdicts[1, :3] - verdicts[2, :3]).abs().max() < 0.08
palette_errors = torch.zeros(3)
for inputs, outputs in painted.values():
    palette_errors += (ops.gram_matrix(outputs) - ops.gram_matrix(inputs[1:])).norm(dim=(1, 2))
    by_adain, by_wct, by_optimal = outputs.split(1)
    assert cost(by_wct, by_optimal) < cost(by_wct, by_adain) / 2
assert (palette_errors[1:] < palette_errors[0]).all()

# %% [markdown]
# WCT and the optimal map handed the decoder the style's covariance, yet their pictures come back
# only a little closer to it than AdaIN's. A map can ask for features that no picture has, and this
# decoder was trained on AdaIN's outputs alone. The optimal map's saving does survive: it matches
# the style about as well as WCT, and stays slightly nearer to the photograph.
#
# ## Where whitening fails
#
# ### It magnifies whatever is faint
#
# Whitening gives every direction the same variance, whether it held a signal or not. The château
# below is nearly grey. Along the thinnest axis of its colours, the variance is about a thousandth
# of that along the longest, so whitening stretches it, noise and all, about thirty times as much.
#
# The library treats an eigenvalue as zero if it is at most `eps` times the largest, and drops that
# direction, in the content and in the style. The default, $10^{-8}$, drops little more than
# rounding error. Raise it, and see what goes.

# %% tags=["plot"]
chateau, cafe = load("chateau"), load("night-cafe")
spectrum = torch.linalg.eigvalsh(covariance(chateau)).flip(0)
spectrum = spectrum / spectrum[0]


def cut_off(label):
    eps = float(label)
    axes = show.plot("The content's eigenvalues", (3, 2.9), yscale="log", ylim=(5e-5, 2))
    colours = [show.CONTENT if value > eps else show.RULE for value in spectrum]
    axes.bar(["first", "second", "third"], spectrum, 0.6, color=colours)
    axes.axhline(eps, color=show.INK, linestyle="--", lw=1.2, label="cut-off")
    axes.set(ylabel="relative to the largest")
    axes.grid(axis="x", visible=False)
    axes.legend(loc="upper right")
    return show.grid(ops.wct(chateau, cafe, eps=eps), width=320), axes


show.slider(
    cut_off,
    ["0.0001", "0.005", "0.05"],
    "Cut-off",
    caption="**Colour or calm.** With all three directions, faint tints become the red and green of "
    "The Night Café, and blotches come with them. Each direction dropped takes away some of both.",
    alt="The château with a blotchy green and red sky, which turns smooth and brown as the cut-off "
    "passes each of three eigenvalues.",
)

# %% tags=["check"]
assert 5e-4 < spectrum[2] < 0.002 and 0.005 < spectrum[1] < 0.05
for eps, rank in [(1e-4, 3), (0.005, 2), (0.05, 1)]:
    assert torch.linalg.matrix_rank(covariance(ops.wct(chateau, cafe, eps=eps)), rtol=1e-6) == rank

# %% [markdown]
# A common alternative adds a constant to every eigenvalue. That is smooth, but it no longer whitens
# (exercise 3).
#
# ### It cannot add a dimension
#
# A linear map cannot make a flat cloud thick. A grey photograph lies on a line, and stays on one.
# More quietly, $N$ centred points span at most $N - 1$ dimensions. At `relu4_1` there are 512
# channels and one position for every $8 \times 8$ pixels, so a picture under about 180 pixels a
# side cannot fill them.

# %% tags=["plot"]
style = vgg(load("cafe-terrace", 256), ["relu4_1"])[0]
wanted, ranks = covariance(style), {}
for side in (64, 128, 256):
    content = vgg(load("castle", side), ["relu4_1"])[0]
    reached = covariance(ops.wct(content, style))
    rank = torch.linalg.matrix_rank(reached, rtol=1e-9, hermitian=True).item()
    ranks[side] = content[0, 0].numel(), rank, ((reached - wanted).norm() / wanted.norm()).item()
show.table(
    [[f"{side} px", *row] for side, row in ranks.items()],
    ["Content", "Positions", "Rank after WCT", "Covariance error"],
    "**Too few positions.** Small pictures miss the style's covariance. The largest reaches it, and "
    "lacks only a channel that never fires in the painting.",
    digits=2,
)

# %% tags=["check"]
assert ranks[64][1] == 63 and ranks[128][1] == 255
assert ranks[256][1] == (wanted.diagonal() > 0).sum() < 512
assert ranks[64][2] > ranks[128][2] > 0.1 and ranks[256][2] < 0.01

# %% [markdown]
# ### Its gradient needs care
#
# If two eigenvalues are equal, the ellipse is a circle and its axes are arbitrary. The derivative
# of $U$ contains $1/(\lambda_i - \lambda_j)$, so automatic differentiation through {eq}`wct-power`
# breaks down. Two *dead* channels, which are zero everywhere, are enough to cause it, and so is a
# cloud that is already white.
#
# Yet $\Sigma^p$ itself is smooth there, once the cut-off has dealt with the zeros. So differentiate
# it as a whole. In the basis $U$, a small change of $\Sigma$ has its entry $(i, j)$ multiplied by
#
# $$
# \frac{\lambda_i^p - \lambda_j^p}{\lambda_i - \lambda_j} ,
# $$ (wct-chord)
#
# the slope of a chord of the curve $\lambda^p$. As the two eigenvalues meet, the chord becomes the
# tangent $p \lambda^{p-1}$. The library writes this backward pass itself.
#
# ```{literalinclude} ../course_lib/ops/matrix_power.py
# :pyobject: MatrixPower
# ```


# %%
def naive_power(matrix, power):
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values**power @ vectors.T


gradients = {}
for function in (naive_power, matrix_power):
    identity = torch.eye(2, requires_grad=True)
    function(identity, -0.5).sum().backward()
    gradients[function] = identity.grad
    print(f"{function.__name__:12}", identity.grad.flatten().tolist())

# %% tags=["check"]
assert not gradients[naive_power].isfinite().all()
assert torch.allclose(gradients[matrix_power], torch.full((2, 2), -0.5))

# %% [markdown]
# ### A covariance is not a distribution
#
# AdaIN was blind to a difference in correlation. All three maps are blind to this one.

# %% tags=["plot"]
corners = torch.tensor([[0, 1], [-(0.75**0.5), -0.5], [0.75**0.5, -0.5]])
ring = as_features(whitened(as_features(CIRCLE[:-1].repeat(4, 1) + 0.05 * torch.randn(396, 2))))
clusters = as_features(whitened(as_features(corners.repeat(132, 1) + 0.12 * torch.randn(396, 2))))
panels = []
for title, y, colour in [
    ("Content", ring, show.CONTENT),
    ("Style", clusters, show.STYLE),
    ("After any of the three", ops.gaussian_transport(ring, clusters), show.INK),
]:
    panels.append(show.plane(title, 2.1))
    show.points(panels[-1], rows(y), colour)
show.figure(
    *panels,
    caption="**Nothing to do, again.** The ring and the clusters both have mean zero and covariance "
    "$I$.",
    alt="A ring of points, three clusters of points, and the ring unchanged.",
)

# %% tags=["check"]
for method in METHODS.values():
    assert torch.allclose(method(ring, clusters), ring, atol=1e-6)

# %% [markdown]
# All three apply one matrix at every position. They cannot treat the sky by one rule and
# the forest by another. For that, each position must choose what it takes from the
# style, which is what attention does in [lesson 4](04-attention.py).
#
# ## Exercises
#
# **1. AdaIN can beat WCT.** Both means are zero. The content's channels have deviations $(1, 1)$,
# the style's have $(2, 3)$, and both have correlation $0.5$. Which maps reach the style's
# covariance, and which is the cheapest?
#
# :::{dropdown} Solution
# All three reach it. The correlations agree, so by lesson 2 AdaIN *is* the optimal map,
# $\operatorname{diag}(2, 3)$, at a cost of $1^2 + 2^2 = 5$. The covariances do not commute, so WCT
# is another map and must cost more: 5.014. WCT is not a refinement of AdaIN. It can differ even
# where AdaIN was already perfect.
# :::

# %% tags=["solution"]
x = as_features(white @ matrix_power(torch.tensor([[1, 0.5], [0.5, 1]]).double(), 0.5))
s = x * torch.tensor([2, 3]).view(1, 2, 1, 1)
prices = [cost(x, method(x, s, eps=0)) for method in METHODS.values()]
print(dict(zip(METHODS, [round(price, 6) for price in prices], strict=True)))
assert torch.allclose(torch.tensor(prices), torch.tensor([5, 5.014328, 5]))

# %% [markdown]
# **2. A detour.** Restyle the content to $S_1$, and the result to $S_2$. Is that the same as going
# to $S_2$ directly, for WCT? For the optimal map?
#
# :::{dropdown} Solution
# For WCT it is: the $\Sigma_1^{1/2}$ of the first step meets the $\Sigma_1^{-1/2}$ of the second,
# and they cancel. For the optimal map it is not, in general. A product of two symmetric matrices is
# symmetric only if they commute, so the detour leaves a rotation behind. WCT's choice $Q = I$ buys
# consistency at the price of a longer journey.
# :::

# %% tags=["solution"]
gaps = {}
for name in ("WCT", "Optimal"):
    method = METHODS[name]
    gaps[name] = cost(method(method(photo, cafe), painting), method(photo, painting))
    print(f"{name}: {gaps[name]:.6f}")
assert gaps["WCT"] < 1e-8 and gaps["Optimal"] > 1e-4

# %% [markdown]
# **3. A ridge does not whiten.** Multiply by $(\Sigma_X + \delta I)^{-1/2}$ in place of
# $\Sigma_X^{-1/2}$. What variance is left along an axis with eigenvalue $\lambda$? What changes if
# the picture's contrast is divided by ten?
#
# :::{dropdown} Solution
# The variance is $\lambda / (\lambda + \delta)$: nearly 1 for $\lambda \gg \delta$, a half at
# $\lambda = \delta$, and nearly 0 below. Dividing the contrast by ten divides every $\lambda$ by a
# hundred, so the result depends on the units. A relative cut-off leaves exactly 1 or exactly 0, in
# any units. Its own drawback is a jump in the output when an eigenvalue crosses it.
# :::
#
# **4. Whitening away the content.** Suppose that $N \le C$, and that the centred rows span $N - 1$
# dimensions. Show that after whitening, every position is at the same distance from every other.
#
# :::{dropdown} Solution
# Write $\bar X = U D V^\top$, keeping the $N - 1$ singular values that are not zero. The whitened
# matrix is $Z = \sqrt{N}\, U V^\top$. The columns of $U$ span everything orthogonal to
# $\mathbf{1}_N$, so $Z Z^\top = N I - \mathbf{1}_N \mathbf{1}_N^\top$. Every squared distance is
# then $2(N - 1) + 2 = 2N$. Two patches of the same sky end up as far apart as sky and forest.
# :::

# %% tags=["solution"]
distances = torch.pdist(whitened(vgg(load("castle", 64), ["relu4_1"])[0])).square()
print(f"N = 64, squared distances from {distances.min():.2f} to {distances.max():.2f}")
assert (distances - 128).abs().max() < 0.01

# %% [markdown]
# ## Practice
#
# [Assignment 2](assignments.md) covers transport and style, from this lesson and lessons 2 and 5.
