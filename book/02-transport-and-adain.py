# %% [markdown]
# # 2 · Optimal transport and AdaIN
#
# The third picture below was made from the first, with just six numbers taken from the second. No
# network was trained. What are those numbers, and in what sense is this the *best* way to use them?

# %% tags=["plot"]
import math
from itertools import permutations, product

import torch
from PIL import ImageOps
from scipy.optimize import linear_sum_assignment

from course_lib import ops, show
from course_lib.data.pictures import open_picture, to_tensor
from course_lib.data.samples import PAINTINGS, PHOTOS, sample_path
from course_lib.nets.vgg import STYLE_LAYERS, load_vgg

torch.manual_seed(0)


def load(name, side=448):
    picture = open_picture(sample_path(name))
    return to_tensor(ImageOps.fit(picture, (side, side), centering=(0.28, 0.5)))[None]


photo, painting = load("horses"), load("cafe-terrace")
show.figure(
    show.grid(
        torch.cat([photo, painting, ops.adain(photo, painting)]),
        columns=["Content", "Style", "AdaIN"],
    ),
    caption="**Noon becomes evening.** The red, green and blue of the photograph have been given "
    "the means and standard deviations that they have in Van Gogh's Café Terrace at Night.",
    alt="Horses under a blue sky, a yellow and violet painting of a café, and the same horses in "
    "warm evening light.",
)

# %% [markdown]
# [Lesson 1](01-normalization.py) removed each channel's mean and variance. Here we put another
# picture's in their place. The operation is **adaptive instance normalization**, or AdaIN, and it
# returns in the generators of Parts II and III. We will derive it from a question about moving
# mass, find exactly when it is the right answer, and measure how far real features are from that
# case.
#
# ## A picture is a cloud of points
#
# Write the content as a matrix $\Content{X}$ with a row for each of its $N$ positions and a column
# for each of its $C$ channels, and the style as $\Style{S}$. For now the channels are red, green
# and blue. Later they will be the hundreds of feature maps of a network.
#
# Forget where each row came from, and what remains is a cloud of $N$ points in $C$ dimensions. That
# suggests a working definition: *style is the shape of the cloud, and content is which point sits
# at which position*.


# %% tags=["plot"]
def rows(x):
    """The matrix of one picture: a row for each position."""
    return x[0].flatten(1).T


def colour_cloud(title, picture, colour):
    axes = show.plot(title, (2.25, 2.45), xlabel="red", ylabel="blue", aspect="equal")
    chosen = torch.randperm(picture[0, 0].numel())[:700]
    show.points(axes, rows(picture)[chosen][:, [0, 2]], colour, size=2.2, alpha=0.6)
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    return axes


show.figure(
    colour_cloud("The photograph", photo, show.CONTENT),
    colour_cloud("The painting", painting, show.STYLE),
    caption="**Each dot is a pixel**, placed by two of its three channels. To restyle the photograph "
    "is to move its cloud onto the painting's, while every pixel keeps its place in the picture.",
    alt="Two scatter plots of blue against red. The photograph's pixels run along the diagonal and "
    "the top edge, and the painting's spread towards high red and low blue.",
)

# %% [markdown]
# Many maps turn one cloud into the other. One of them deals the painting's pixels out at random:
# the colours are then perfect and the horses are gone. To keep the content, we ask for the map
# $\mathcal{T}$ that moves the points least:
#
# $$
# \begin{aligned}
# \text{minimise} \quad & \mathbb{E}\, \lVert \mathcal{T}(x) - x \rVert_2^2 \\
# \text{subject to} \quad & \mathcal{T}_\# \Content{p_X} = \Style{p_S} .
# \end{aligned}
# $$ (ot-monge)
#
# Here $x$ is a random row of the content, with distribution $p_X$, and $\mathbb{E}$ averages over
# it. The *push-forward* $\mathcal{T}_\# p_X$ is the distribution of $\mathcal{T}(x)$, so the
# constraint says that a moved row is distributed like a row of the style.
#
# This is Monge's problem of **optimal transport** {cite:p}`peyre2019transport`. We call the mean
# squared displacement the **cost** of a map. The least cost is $W_2^2$, the square of the
# Wasserstein-2 distance between the two distributions.


# %%
def cost(x, y):
    """The squared distance from x to y at each position, averaged over positions."""
    return (y - x).square().sum(1).mean().item()


# %% [markdown]
# For two clouds of $N$ points there are $N!$ pairings. Exact solvers need about $N^3$ steps, and
# our small photograph has $N = 200{,}704$. We need a shortcut, and one dimension offers it.
#
# ## One channel: sort
#
# Take two content values $x_1 < x_2$ and two style values $s_1 < s_2$. We can pair them in order,
# or let their paths cross. Expand the squares in both costs, and all but the products cancel:
#
# $$
# \begin{aligned}
# \text{crossed} &= (x_1 - s_2)^2 + (x_2 - s_1)^2, \\
# \text{in order} &= (x_1 - s_1)^2 + (x_2 - s_2)^2, \\
# \text{difference} &= 2\,(x_2 - x_1)(s_2 - s_1) > 0 .
# \end{aligned}
# $$
#
# So any pairing with a crossing can be improved. Only one pairing has none: smallest to smallest,
# second to second, and so on. With six points we can try all 720.

# %% tags=["plot"]
starts, ends = torch.tensor([0.0, 1, 1.6, 3, 3.5, 5]), torch.tensor([1.5, 3.2, 4, 5.5, 7, 8])
costs = {p: (ends[list(p)] - starts).square().mean().item() for p in permutations(range(6))}


def pairing(title, order):
    axes = show.plot(f"{title}: cost {costs[order]:.1f}", (3.3, 1.6), xticks=[], ylim=(-0.2, 1.2))
    axes.plot([starts, ends[list(order)]], [1, 0], color=show.GREY, lw=1.2)
    axes.plot(starts, [1] * 6, "o", color=show.CONTENT, markersize=7)
    axes.plot(ends, [0] * 6, "o", color=show.STYLE, markersize=7)
    axes.set_yticks([0, 1], ["style", "content"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return axes


show.figure(
    pairing("Crossed", (3, 0, 5, 1, 4, 2)),
    pairing("Cheapest of 720", min(costs, key=costs.get)),
    caption="**The cheapest pairing has no crossing.** Both deliver the same six values.",
    alt="Six content points joined to six style points, once by crossing lines and once in order.",
)

# %% [markdown]
# The same rule serves clouds of unequal size, and continuous distributions. The *cumulative
# distribution* $F_X(x)$ is the fraction of the content's values that are at most $x$: the rank of
# $x$, on a scale from 0 to 1. Send $x$ to the style's value of the same rank. This is the
# **quantile map**:
#
# $$
# \mathcal{T}(x) = \Style{F_S^{-1}}\bigl(\Content{F_X}(x)\bigr) .
# $$ (ot-quantile)
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: quantile_map
# ```
#
# Ties need care. A map must send equal values to equal values, or a flat sky would break into
# speckle. So it cannot spread a spike of the histogram, and there it meets the style only roughly.

# %% tags=["plot"]
levels = torch.linspace(0, 1, 201)
blue_x, blue_s = rows(photo)[:, 2], rows(painting)[:, 2]
start, end = blue_x.quantile(0.4), blue_s.quantile(0.4)

ranks = show.plot("Keep the rank", xlabel="blue value", ylabel="fraction below", ylim=(0, 1.02))
ranks.plot(blue_x.quantile(levels), levels, "--", color=show.CONTENT, label="content")
ranks.plot(blue_s.quantile(levels), levels, color=show.STYLE, label="style")
for tail, tip in [((start, 0), (start, 0.4)), ((start, 0.4), (end, 0.4)), ((end, 0.4), (end, 0))]:
    arrow = dict(arrowstyle="-|>", color=show.INK, shrinkA=0, shrinkB=0)
    ranks.annotate("", tip, tail, arrowprops=arrow)
ranks.legend(loc="upper left")

maps = show.plot("The map that results", xlabel="blue before", ylabel="blue after")
for name, method, dashes in [
    ("quantile map", ops.quantile_map, "-"),
    ("AdaIN", ops.adain, "--"),
]:
    after = rows(method(photo, painting))[:, 2]
    maps.plot(blue_x.quantile(levels), after.quantile(levels), dashes, label=name)
maps.legend(loc="upper left")
show.figure(
    ranks,
    maps,
    caption="**Up, across, down.** Look up a value's rank in the content, then that rank's value in "
    "the style. The result is a rising curve. AdaIN, derived next, puts a straight line in its place.",
    alt="Two cumulative distributions with arrows from one to the other at equal height, and the "
    "resulting increasing curve beside a straight line.",
)

# %% tags=["check"]
assert min(costs, key=costs.get) == (0, 1, 2, 3, 4, 5)
matched = rows(ops.quantile_map(photo, painting))[:, 1]
assert (matched.sort().values - rows(painting)[:, 1].sort().values).abs().mean() < 0.01

# %% [markdown]
# ## Two Gaussians: a straight line
#
# Now suppose that both channels are Gaussian, with means $\mu_X, \mu_S$ and standard deviations
# $\sigma_X, \sigma_S$. Write $\Phi$ for the cumulative distribution of the standard Gaussian,
# which has mean 0 and variance 1. Then
#
# $$
# \begin{aligned}
# \Content{F_X}(x) &= \Phi\Bigl(\frac{x - \mu_X}{\sigma_X}\Bigr), \\
# \Style{F_S^{-1}}(u) &= \mu_S + \sigma_S\, \Phi^{-1}(u) .
# \end{aligned}
# $$
#
# Put the first into the second. $\Phi^{-1}$ undoes $\Phi$, and no sorting is left to do:
#
# $$
# \mathcal{T}(x) = \Style{\sigma_S}\, \frac{x - \Content{\mu_X}}{\Content{\sigma_X}} + \Style{\mu_S} .
# $$ (ot-adain)
#
# Applied to each channel separately, this is AdaIN {cite:p}`huang2017adain`. It is instance
# normalization whose gain and bias are read from a second picture, and not learned.
# {cite:t}`reinhard2001colour` had used the same formula to transfer colour between photographs, on
# colour axes chosen to be nearly uncorrelated. We will see why that choice matters.
#
# We never used the bell shape. $\Phi$ cancels whenever the two histograms have the *same* shape,
# up to a shift and a stretch.

# %% tags=["plot"]
d = show.Diagram(16, 7)
small = load("horses", 192), load("cafe-terrace", 192)
content = d.picture((1.4, 2.1), small[0][0], "content", 2.4)
style = d.picture((1.4, 5.7), small[1][0], "style", 2.4)
strip = d.box((5.6, 2.1), r"$\dfrac{x - \mu_X}{\sigma_X}$", show.CONTENT, (2.8, 1.7))
d.note(strip, "instance norm", colour=show.CONTENT)
measure = d.box((5.6, 5.7), "measure each\nchannel", show.STYLE, (3.6, 1.5))
times, plus = d.circle((9, 2.1), "×", show.STYLE), d.circle((11.4, 2.1), "+", show.STYLE)
result = d.picture((14.6, 2.1), ops.adain(*small)[0], "result", 2.4)
d.chain(content, strip, times, plus, result)
d.arrow(style, measure)
d.arrow((7.5, 5.4), times, r"$\sigma_S$", show.STYLE, via=[(9, 5.4)], side="right")
d.arrow((7.5, 6), plus, colour=show.STYLE, via=[(11.4, 6)])
d.text((11.9, 3.75), r"$\mu_S$", show.STYLE)
show.figure(
    d,
    caption="**Only two numbers per channel cross from the style to the content.** The painting's "
    "layout cannot get through, and its size does not matter.",
    alt="The content is instance-normalized, multiplied by the style's standard deviations and added "
    "to the style's means.",
)

# %% [markdown]
# For all channels at once, let $\mu_X$ and $\mu_S$ be vectors of $C$ means. Then
#
# $$
# \begin{aligned}
# Y &= (X - \mathbf{1}_N \mu_X^\top)\, \Style{T} + \mathbf{1}_N \mu_S^\top , \\
# \Style{T} &= \operatorname{diag}(\sigma_S / \sigma_X) .
# \end{aligned}
# $$ (ot-adain-matrix)
#
# $\Style{T}$ multiplies from the right, so it acts on channels and moves nothing across space. The
# library keeps the two lines apart, because the next lesson changes only the second.
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: adain
# ```
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: adain_matrix
# ```
#
# ```{literalinclude} ../course_lib/ops/transport.py
# :pyobject: apply_transport
# ```
#
# ### By hand
#
# The content $(1, 3)$ has mean 2 and deviation 1. The style $(2, 6)$ has mean 4 and deviation 2. So
# $\mathcal{T}(x) = 2(x - 2) + 4$, which gives $(2, 6)$. It equals the style only because a mean and
# a deviation are enough to fix two values. Longer channels share just those statistics.
#
# That example is a poor test of an implementation. Divide the variances by $N - 1$ by mistake, and
# both deviations grow by the same factor, which cancels. Unequal lengths expose the slip. For the
# content $(1, 2, 3, 4)$ and the style $(0, 10)$, the slope is $5 / \sqrt{1.25} = \sqrt{20}$:


# %%
def channel(*values):
    return torch.tensor(values, dtype=torch.float64).view(1, 1, 1, -1)


x, s = channel(1, 2, 3, 4), channel(0, 10)
right = ops.adain(x, s, eps=0)
wrong = s.std() * (x - x.mean()) / x.std() + s.mean()  # torch divides by N - 1
print("over N:    ", right.flatten().numpy().round(3))
print("over N - 1:", wrong.flatten().numpy().round(3))

# %% tags=["check"]
assert torch.allclose(ops.adain(channel(1, 3), channel(2, 6), eps=0), channel(2, 6))
assert torch.allclose(right, channel(-1.708204, 2.763932, 7.236068, 11.708204))
assert wrong.std(correction=0) > 1.2 * s.std(correction=0)

# %% [markdown]
# ### The cost, and stopping on the way
#
# Write $x = \mu_X + \sigma_X z$, where $z$ has mean 0 and variance 1. Its displacement is
# $(\mu_S - \mu_X) + (\sigma_S - \sigma_X) z$. Square, average and sum over channels:
#
# $$
# \text{cost} = \lVert \mu_S - \mu_X \rVert_2^2 + \lVert \sigma_S - \sigma_X \rVert_2^2 .
# $$ (ot-adain-cost)
#
# This holds for any distribution, Gaussian or not. It will come back in
# [lesson 5](05-style-transfer.py) as a *style loss*: the price of the transport that is still to
# do.
#
# Each point travels on a straight line, so we may stop it a fraction $\alpha$ of the way, at
# $(1 - \alpha)\, x + \alpha\, \mathcal{T}(x)$. The means and deviations then move linearly too.

# %% tags=["plot"]
restyled = ops.adain(photo, painting)
edges = (torch.arange(-2, 24) * 12 - 0.5) / 127.5 - 1  # whole numbers of 8-bit levels to a bin


def histogram(axes, values, edges, colour, label=None, **settings):
    heights = torch.histogram(values.contiguous(), edges, density=True).hist
    axes.stairs(heights, edges, color=colour, label=label, **settings)


def on_the_way(alpha):
    picture = torch.lerp(photo, restyled, alpha)
    axes = show.plot("The blue channel", (3.4, 2.8), xlabel="value", xlim=(-1.2, 1.2), yticks=[])
    histogram(axes, blue_s, edges, show.STYLE, "style", fill=True, alpha=0.3)
    histogram(axes, rows(picture)[:, 2], edges, show.CONTENT, "this picture", lw=1.6)
    axes.set(ylim=(0, 3.4))
    axes.legend(loc="upper left")
    return show.grid(picture, width=280), axes


show.slider(
    on_the_way,
    [0.0, 0.2, 0.4, 0.6, 0.8, 1.0],
    r"Strength $\alpha$",
    start=3,
    caption="**The histogram slides and shrinks, but keeps its shape.** At the end it has the style's "
    "mean and deviation, and still the spike of the photograph's sky.",
    alt="The horses part of the way to the painting's colours, beside the histogram of their blue "
    "channel and that of the painting.",
)


# %% tags=["check"]
def mean_and_deviation(x):
    return torch.cat([rows(x).mean(0), rows(x).std(0, correction=0)])


before, wanted = mean_and_deviation(photo), mean_and_deviation(painting)
assert math.isclose(cost(photo, restyled), (wanted - before).square().sum(), rel_tol=1e-3)
for alpha in (0.4, 1.0):
    reached = mean_and_deviation(torch.lerp(photo, restyled, alpha))
    assert torch.allclose(reached, torch.lerp(before, wanted, alpha), atol=1e-3)

# %% [markdown]
# ## Exactly when AdaIN is optimal
#
# We solved $C$ problems of one dimension. Do they add up to a solution in $C$ dimensions? It is
# often said that they do only if the channels are independent. For Gaussians that is enough, but it
# asks for too much.
#
# We need a measure of how channels vary together. Subtract the means,
# $\bar X = X - \mathbf{1}_N \mu_X^\top$. The **covariance** and the **correlation matrix** are
#
# $$
# \begin{aligned}
# \Sigma_X &= \bar X^\top \bar X / N, \\
# R_X &= D_X^{-1}\, \Sigma_X\, D_X^{-1} ,
# \end{aligned}
# $$ (ot-covariance)
#
# where $D_X = \operatorname{diag}(\sigma_X)$. An entry of $R_X$ is 1 if two channels rise and fall
# together in proportion, $-1$ if they do so in opposition, and 0 if they are independent.
#
# :::{admonition} Theorem
# Between two Gaussians with positive-definite covariances, AdaIN is the optimal map if and only if
# their **correlation matrices are equal**.
# :::
#
# The proof asks two questions: is the route the cheapest, and where does it end?
#
# **The route.** Shifting a cloud adds the same amount to the cost of every pairing, so centre both.
# In $\lVert y - x \rVert^2 = \lVert x \rVert^2 + \lVert y \rVert^2 - 2 x y^\top$, only the last
# term depends on who is paired with whom, and we want it large.
#
# Take any symmetric, positive-definite $T$, and pair the content with the cloud $XT$ in any way you
# like. Let $T^{1/2}$ be the matrix of the same kind whose square is $T$. Expanding
# $\lVert x T^{1/2} - y T^{-1/2} \rVert^2 \ge 0$ gives
#
# $$
# 2\, x y^\top \le x T x^\top + y T^{-1} y^\top ,
# $$ (ot-certificate)
#
# with equality only when $y = xT$. Each term on the right involves one cloud alone, so its average
# is the same for every pairing. The pairing $y = xT$ reaches that ceiling, so none is better.
# AdaIN's $T$ is diagonal and positive. Hence *AdaIN is always the cheapest way to the place where
# it ends*.
#
# **The end.** By {eq}`ot-covariance`, $\Sigma_X = D_X R_X D_X$. AdaIN's matrix is
# $T = D_X^{-1} D_S$, so its output has
#
# $$
# \Sigma_Y = T^\top \Sigma_X T = \Style{D_S}\, \Content{R_X}\, \Style{D_S} .
# $$ (ot-adain-covariance)
#
# The deviations are the style's, and the correlations are still the content's. A Gaussian is fixed
# by its mean and covariance, so the output is the style exactly when $R_X$ and $R_S$
# are equal. That completes the proof.
#
# Independent channels are the special case $R_X = R_S = I$. In the experiment below the content's
# two channels have correlation 0.5, and you choose the style's. An exact solver, which knows
# nothing of Gaussians, finds the cheapest pairing of 500 points with 500 points.


# %%
def gaussian_cloud(deviations, correlation, count=500):
    """Gaussian points (1, 2, count, 1), adjusted to have exactly these moments."""
    noise = torch.randn(count, 2)
    white = torch.linalg.qr(noise - noise.mean(0)).Q * count**0.5
    mix = torch.tensor([[1, correlation], [0, (1 - correlation**2) ** 0.5]])
    return (white @ mix * torch.tensor(deviations)).T[None, :, :, None]


def least_cost(x, y):
    """The cost of the best of all pairings."""
    prices = torch.cdist(rows(x).double(), rows(y).double()).square()
    return prices[linear_sum_assignment(prices)].mean().item()


source = gaussian_cloud((1, 1), 0.5)
targets = {r: gaussian_cloud((2, 3), r) for r in (-0.9, -0.5, 0.0, 0.5, 0.9)}
needed = {r: least_cost(source, target) for r, target in targets.items()}
paid = {r: cost(source, ops.adain(source, target)) for r, target in targets.items()}


# %% tags=["plot"]
def outline(axes, x, colour, label, **settings):
    """The ellipse at two standard deviations."""
    turn = torch.linspace(0, 2 * math.pi, 100)
    root = torch.linalg.cholesky(rows(x).T.cov(correction=0))
    axes.plot(
        *(2 * root @ torch.stack([turn.cos(), turn.sin()])), color=colour, label=label, **settings
    )


def with_correlation(r):
    clouds = show.plane("Where AdaIN ends", 10, size=2.7)
    moved = ops.adain(source, targets[r])
    show.points(clouds, rows(targets[r]), show.STYLE, size=2, alpha=0.4)
    outline(clouds, source, show.CONTENT, "content", linestyle=":")
    outline(clouds, targets[r], show.STYLE, "style")
    outline(clouds, moved, show.INK, "AdaIN", linestyle="--")
    clouds.legend(
        loc="lower center", ncols=3, columnspacing=0.8, handletextpad=0.4, handlelength=1.2
    )
    bill = show.plot("What it pays", (3.4, 2.95), xlabel="the style's correlation", ylabel="cost")
    bill.plot(list(needed), list(needed.values()), "o-", color=show.STYLE, label="least cost")
    bill.plot(list(paid), list(paid.values()), "--", color=show.INK, label="AdaIN's cost")
    bill.plot(r, needed[r], "o", color=show.STYLE, markersize=10)
    bill.set(ylim=(4.5, 8.5))
    bill.legend(loc="upper right")
    return clouds, bill


show.slider(
    with_correlation,
    targets,
    "Correlation",
    start=1,
    caption="**AdaIN arrives at 0.5, and not at 0.** Its output never changes, because it cannot see "
    "the style's correlation. The small gap that is left at 0.5 comes from having only 500 points.",
    alt="Ellipses for the content, the style and AdaIN's output, and a curve of the least cost that "
    "comes down to AdaIN's constant cost where the correlations agree.",
)

# %% tags=["check"]
assert all(math.isclose(price, 5, abs_tol=1e-3) for price in paid.values())
assert min(needed, key=needed.get) == 0.5 and 5 < needed[0.5] < 5.27 < needed[0.0]
moved = ops.adain(source, targets[-0.9])
assert math.isclose(least_cost(source, moved), cost(source, moved), rel_tol=1e-5)
assert math.isclose(rows(moved).T.corrcoef()[0, 1], 0.5, abs_tol=1e-4)

# %% [markdown]
# Everywhere else AdaIN pays *less* than the optimum. That is no paradox: it stops short of the
# destination. A cost means little until we also know where the map ends.
#
# ## How Gaussian are real features?
#
# On pixels, AdaIN can only tint. To move brushwork, it is applied inside VGG-16, a convolutional
# network trained to classify photographs {cite:p}`simonyan2015vgg`, whose channels respond to
# edges, textures and parts.
#
# VGG *encodes* both pictures, AdaIN moves the content's features, and a second network, the
# *decoder*, turns them back into a picture. Only the decoder is trained, to keep the moved features
# and the style's statistics, so a new style needs no training. [Lesson 5](05-style-transfer.py)
# builds it.
#
# So it is on VGG's features that we should test the theorem's assumptions. We encode the book's
# seven photographs and six paintings, and keep the first ReLU at each of four resolutions: from
# `relu1_1`, with 64 channels at full size, to `relu4_1`, with 512 at an eighth of the side.
#
# Transport itself gives us the ruler. Standardise a channel, sort it, and compare it with the
# quantiles of a standard Gaussian. By {eq}`ot-quantile`, the root mean squared difference is its
# distance $W_2$ from a Gaussian, in units of its own deviation.

# %%
vgg = load_vgg("relu4_1")
features = {name: vgg(load(name, 192), STYLE_LAYERS) for name in PHOTOS + PAINTINGS}


def distance_from_gaussian(x):
    """One number for each channel. A channel that never changes gives nan."""
    values = x[0].flatten(1).sort().values
    deviation, mean = torch.std_mean(values, 1, correction=0, keepdim=True)
    count = values.shape[1]
    gaussian = torch.special.ndtri((torch.arange(count) + 0.5) / count)
    return ((values - mean) / deviation - gaussian).square().mean(1).sqrt()


# %% tags=["plot"]
def typical_channel(layer):
    x = features["horses"][STYLE_LAYERS.index(layer)]
    distances = distance_from_gaussian(x)
    index = distances.nanmedian(0).indices.item()
    values = x[0, index]
    z = ((values - values.mean()) / values.std(correction=0)).flatten()
    view = show.canvas((2.5, 2.6)).add_subplot(title=f"Channel {index}", xticks=[], yticks=[])
    view.imshow(
        values, show.fade(show.CONTENT), vmax=values.quantile(0.99), interpolation="nearest"
    )
    view.spines[:].set(visible=True, color=show.RULE)
    axes = show.plot(f"Distance {distances[index]:.2f}", xlabel="deviations from the mean")
    histogram(axes, z, z.min() + 0.25 * torch.arange(60), show.CONTENT, "its values", fill=True)
    line = torch.linspace(-3, 5, 161)
    axes.plot(line, (-(line**2) / 2).exp() / math.sqrt(2 * math.pi), label="fitted Gaussian")
    axes.set(xlim=(-3, 5), ylim=(0, 3.6), ylabel="density")
    axes.legend(loc="upper right")
    return view, axes


show.slider(
    typical_channel,
    STYLE_LAYERS,
    "Layer",
    start=1,
    caption="**A spike and a tail.** For the horses, this is each layer's median channel: half are "
    "closer to Gaussian and half are further. The ReLU piles values up at zero.",
    alt="One feature map of the horses, and its histogram: a tall spike at the left and a long tail, "
    "unlike the bell curve drawn over it.",
)

# %% [markdown]
# Nothing like a bell. But AdaIN needs only that the content's and the style's histograms have the
# same shape, and here both are a spike and a tail. So we measure two more things, for all 42 pairs
# of a photograph and a painting.
#
# - How much of the mismatch between their histograms does AdaIN remove? The mismatch is $W_2^2$,
#   summed over channels. The quantile map would remove it all, ties aside.
# - How different are their correlations? We divide $\lVert R_X - R_S \rVert_F$ by the same norm of
#   the off-diagonal part of $R_S$. (This Frobenius norm is the root of the sum of squared entries.)
#   The theorem wants 0, and ignoring correlation altogether scores 1.


# %%
def share_removed(x, s):
    """x and s are sorted in each channel, so their cost is the sum of W2 squared."""
    return 1 - cost(ops.adain(x, s), s) / cost(x, s)


def correlations(x):
    return rows(x).T.corrcoef().nan_to_num().fill_diagonal_(0)


def correlation_gap(r_x, r_s):
    return ((r_x - r_s).norm() / r_s.norm()).item()


# %% tags=["plot"]
pairs = list(product(PHOTOS, PAINTINGS))
survey = {}
for depth, layer in enumerate(STYLE_LAYERS):
    maps = {name: found[depth] for name, found in features.items()}
    ordered = {name: x.flatten(2).sort().values[..., None] for name, x in maps.items()}
    related = {name: correlations(x) for name, x in maps.items()}
    measured = dict(
        zeros=[(x == 0).float().mean() for x in maps.values()],
        distance=[distance_from_gaussian(x).nanmedian() for x in ordered.values()],
        control=[distance_from_gaussian(torch.randn_like(maps["horses"])).median()],
        removed=[share_removed(ordered[a], ordered[b]) for a, b in pairs],
        gap=[correlation_gap(related[a], related[b]) for a, b in pairs],
    )
    survey[layer] = {name: torch.tensor(v).median().item() for name, v in measured.items()}

show.table(
    [
        [label, *(format(found[name], style) for found in survey.values())]
        for label, name, style in [
            ("Values that are zero", "zeros", ".0%"),
            ("Distance from Gaussian", "distance", ".2f"),
            ("The same, for Gaussian noise", "control", ".2f"),
            ("Mismatch that AdaIN removes", "removed", ".0%"),
            ("Gap between correlations", "gap", ".2f"),
        ]
    ],
    ["", *STYLE_LAYERS],
    "**Both assumptions fail, yet most of the mismatch goes.** Medians over 13 pictures or 42 pairs. "
    "The noise has as many positions as the layer, and shows what a finite sample alone would score.",
)

# %% tags=["check"]
for found in survey.values():
    assert found["zeros"] > 0.3 and found["distance"] > max(0.45, 8 * found["control"])
    assert 0.65 < found["removed"] < 0.9 and found["gap"] > 0.6
first, last = survey["relu1_1"], survey["relu4_1"]
assert last["distance"] > first["distance"] + 0.15 and last["zeros"] > 0.7
assert last["gap"] > 1

# %% [markdown]
# The features are far from Gaussian, and further with depth: at `relu4_1`, where style transfer
# works, about four values in five are zero. Even so, two numbers per channel remove about three
# quarters of the mismatch between histograms. Sorting, with the ties broken, removes the rest, and
# has been used in AdaIN's place {cite:p}`zhang2022efdm`.
#
# The last row is the serious one. At `relu4_1`, the photograph's correlations are no better a guess
# at the painting's than no correlations at all. (Part of that gap is chance, as this layer has only
# 576 positions. But `relu1_1` has 36,864, and is far from 0 too.)
#
# "AdaIN is optimal transport" is a theorem about a model of the features, and the features do not
# obey it.
#
# ## Where AdaIN fails
#
# **It cannot change which channels go together.** *The Night Café* has red walls and a green table.
# In the photograph below, red and green rise and fall together, and by {eq}`ot-adain-covariance`
# they still do afterwards. Matching each histogram exactly does not help.

# %% tags=["plot"]
chateau, cafe = load("chateau", 352), load("night-cafe", 352)
shown = [chateau, cafe, ops.adain(chateau, cafe), ops.quantile_map(chateau, cafe)]
red_green = [correlations(x)[0, 1].item() for x in shown]
names = ["Content", "Style", "AdaIN", "Quantile map"]
labels = [f"{name}: {r:.2f}" for name, r in zip(names, red_green, strict=True)]
show.figure(
    show.grid(torch.cat(shown[:2]), columns=labels[:2], width=168),
    show.grid(torch.cat(shown[2:]), columns=labels[2:], width=168),
    caption="**No red and no green, only brown.** Each number is the correlation between the red and "
    "green channels. A map that treats them separately cannot pull them apart.",
    alt="A pale château, a painting with red walls and a green table, and two brown versions of the "
    "château.",
)

# %% tags=["check"]
assert red_green[1] < 0.8 and min(red_green[2:]) > 0.9
deep = ops.adain(features["horses"][-1], features["cafe-terrace"][-1])
assert restyled.abs().max() > 1
assert 0.2 < (deep < 0).float().mean() < 0.55
sky = photo[:, :, :100]
assert cost(ops.adain(sky, painting), restyled[:, :, :100]) > 0.3

# %% [markdown]
# **It leaves the set of possible features.** A straight line respects no bounds. Pixels can leave
# $[-1, 1]$, and at `relu4_1` a third or so of the outputs are negative, which no ReLU produces. The
# decoder has to be trained on such inputs, and there may be no picture with exactly those features.
#
# **Its statistics are global**, like those of the instance norm inside it. Crop the photograph to
# its sky, and the same pixels get quite different colours.
#
# The first failure is the subject of [lesson 3](03-wct.py).
#
# ## Exercises
#
# **1. Twice over.** Apply AdaIN with the style $S_1$, and then with $S_2$. What is left of $S_1$?
# Can you get the content back?
#
# :::{dropdown} Solution
# Nothing is left. The second step begins by standardising each channel, which undoes any shift and
# any positive stretch, so the result is that of $S_2$ alone. Choosing $S_2 = X$ returns the
# content. AdaIN loses nothing except the $2C$ numbers that it replaces, provided that no channel of
# $S_1$ is flat.
# :::

# %% tags=["solution"]
assert torch.allclose(ops.adain(restyled, cafe), ops.adain(photo, cafe), atol=1e-3)
assert torch.allclose(ops.adain(restyled, photo), photo, atol=1e-3)

# %% [markdown]
# **2. The other line.** The map $\mu_S - \sigma_S (x - \mu_X) / \sigma_X$ also turns one Gaussian
# into the other. How much more does it cost, and what does it do to a picture?
#
# :::{dropdown} Solution
# The displacement is now $(\mu_S - \mu_X) - (\sigma_S + \sigma_X) z$. So the cost has
# $(\sigma_S + \sigma_X)^2$ in place of $(\sigma_S - \sigma_X)^2$, which is $4 \sigma_X \sigma_S$
# more in each channel. Every pair of paths crosses, and the picture becomes a negative with the
# right statistics. Only the cost tells the two maps apart.
# :::

# %% tags=["solution"]
negative = ops.adain(-photo, painting)
extra = 4 * (before[3:] * wanted[3:]).sum()
assert math.isclose(cost(photo, negative) - cost(photo, restyled), extra, rel_tol=1e-3)
show.figure(
    show.grid(torch.cat([restyled, negative]), columns=["Rising", "Falling"], width=220),
    caption="**The same six numbers.**",
    alt="The restyled horses, and their negative.",
)

# %% [markdown]
# **3. Beyond Gaussians.** Find the optimal map from an exponential distribution with mean $a$ to
# one with mean $b$. Is it AdaIN? What about the map from the uniform distribution on $[0, 1]$ to
# the second?
#
# :::{dropdown} Solution
# With $F_X(x) = 1 - e^{-x/a}$ and $F_S^{-1}(u) = -b \log(1 - u)$, the quantile map is $bx/a$. An
# exponential's deviation equals its mean, so AdaIN gives $b (x - a)/a + b$, which is the same. For
# the uniform distribution $F_X(x) = x$, and the map is the curve $-b \log(1 - x)$. The shapes
# differ, so no straight line will do.
# :::
#
# **4. A floor under every map.** Show that no pairing of the content with the style, Gaussian or
# not, costs less than {eq}`ot-adain-cost`.
#
# :::{dropdown} Solution
# Let $\rho$ be the correlation between a content value $x$ and its partner $y$, in one channel.
# Then
#
# $$
# \begin{aligned}
# \mathbb{E}(y - x)^2 = {} & (\mu_S - \mu_X)^2 + (\sigma_S - \sigma_X)^2 \\
# & + 2 \sigma_X \sigma_S (1 - \rho) .
# \end{aligned}
# $$
#
# The last term cannot be negative, because $\rho \le 1$. Sum over the channels. This is why the
# curve of least cost never dips below AdaIN's line.
# :::
#
# **5. Two styles.** Average the outputs of AdaIN for two styles. Show that this is AdaIN for a
# single style, and find its deviations. Is it the same as using the two paintings side by side as
# one style?
#
# :::{dropdown} Solution
# Equation {eq}`ot-adain` is linear in $\mu_S$ and $\sigma_S$, so the average has the mean
# $(\mu_1 + \mu_2)/2$ and the deviation $(\sigma_1 + \sigma_2)/2$. Two paintings of equal size, side
# by side, have the same mean, but the variance $(\sigma_1^2 + \sigma_2^2)/2 + (\mu_1 - \mu_2)^2/4$.
# That is larger unless their statistics agree. Transport finds a style *between* the two, and
# pooling finds one that *spans* both.
# :::

# %% tags=["solution"]
one, two = load("cafe-terrace"), load("drawbridge")
between = mean_and_deviation((ops.adain(photo, one) + ops.adain(photo, two)) / 2)
spanning = mean_and_deviation(ops.adain(photo, torch.cat([one, two], dim=3)))
assert torch.allclose(between, (mean_and_deviation(one) + mean_and_deviation(two)) / 2, atol=1e-3)
assert (spanning[3:] > between[3:]).all()

# %% [markdown]
# ## Practice
#
# [Assignment 2](assignments.md) covers transport and style, from this lesson and lessons 3 and 5.
