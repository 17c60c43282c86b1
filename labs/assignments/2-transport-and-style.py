# %% [markdown]
# # Assignment 2 · Transport and style
#
# Lesson 5 ended with a castle under a sky of wheat, although the painting has a perfectly good sky of
# its own. By the end of this notebook, your own functions will find both skies, and paint one with the
# other.
#
# The maps of lessons 2 and 3 treat every position alike, and see nothing beyond a covariance. You will
# tell them *where* things are, *what* to leave alone, and what *shape* the cloud has.
#
# **Plan on three to five hours.** No GPU is needed, but VGG-16 is downloaded once (553 MB). There are
# five functions (60 marks) and six written questions (40 marks).
#
# - On Colab, first choose **File → Save a copy in Drive**. Hand in the `.ipynb`, with its outputs.
# - `check(function)` marks a function on new random inputs, and gives a hint if it fails. Keep each
#   function's name and arguments, and do not change a tensor argument in place. Add any helpers and
#   cells that you like. Each task is marked on its own, so you can skip one and come back.
# - Write each answer under its bold label, with `$...$` for mathematics. You may paste in a picture,
#   or add cells before the line *End of answer*.

# %%
import copy

import torch
from PIL import ImageOps
from torch.nn import functional as F

import course_lib
from course_lib import ops, show
from course_lib.data.pictures import open_picture, to_tensor
from course_lib.data.samples import sample_path
from course_lib.grading import checker, training_steps
from course_lib.nets.decoder import activations
from course_lib.ops.matrix_power import matrix_power

check = checker("2-transport-and-style")

# %% [markdown]
# Pictures and features are `(M, C, H, W)`, as in the book. Matrices multiply rows from the right, and
# variances divide by $N$.


# %%
def load(name, height=224, width=336):
    return to_tensor(ImageOps.fit(open_picture(sample_path(name)), (width, height)))[None]


def encode(picture):
    """Five levels: the pixels, and relu1_1 to relu4_1."""
    return [picture, *activations(picture)]


def rows(x):
    """The matrix of one picture: a row for each position."""
    return x[0].flatten(1).T


def abreast(pictures, names):
    """Panels of equal height."""
    pairs = zip(pictures, names, strict=True)
    return [show.grid(x, columns=[name], width=160 * x.shape[3] // x.shape[2]) for x, name in pairs]


torch.manual_seed(0)
shipped = course_lib.load("adain", "cpu").decoder.requires_grad_(False)  # reads the last three
photo, painting = load("castle"), load("harvest", width=272)
of_photo, of_painting = encode(photo), encode(painting)
by_adain = shipped(list(map(ops.adain, of_photo, of_painting))[-3:])
show.figure(
    *abreast([photo, painting, by_adain], ["Content", "Style", "AdaIN"]),
    caption="**The job:** give the castle the painting's turquoise sky, and keep the wheat on the ground.",
    alt="A castle, Van Gogh's The Harvest, and the castle under a yellowish sky.",
)

# %% [markdown]
# ## 1. AdaIN by region
#
# Divide both pictures into $K$ regions, such as sky and land, and restyle each region after its
# namesake. Position $n$ belongs to region $k$ with a weight $m_{nk} \ge 0$, and its $K$ weights sum to 1.
# Regions are *hard* if every weight is 0 or 1.

# %% [markdown]
# **Question 1 (7 marks).** Take one channel, and two hard regions. The sky is a share $p$ of the
# photograph and $q$ of the painting. The painting's sky has mean $\mu_1$ and variance $v_1$, and its land
# has $\mu_2$ and $v_2$. Apply AdaIN inside each region, with $\epsilon = 0$.
#
# 1. Derive the mean and the variance of the *whole* result.
# 2. Let $v_1 = v_2 = 1$, $\mu_1 = 5$, $\mu_2 = 0$, $p = 1/2$ and $q = 1/5$. Compute lesson 5's style loss
#    for this channel: the squared gap between the means plus that between the deviations.
# 3. Every region is perfect, so what is that loss complaining about? What would plain AdaIN score?

# %% [markdown]
# **Answer 1.**
#
# 1. Each region now has its namesake's statistics, but keeps its own area. The mean is
#    $p\mu_1 + (1-p)\mu_2$, and the mean square is $p(v_1 + \mu_1^2) + (1-p)(v_2 + \mu_2^2)$. So the variance
#    is $p v_1 + (1-p) v_2 + p(1-p)(\mu_1 - \mu_2)^2$.
# 2. The result has mean 2.5 and variance 7.25. The same formulas with $q$ give the painting mean 1 and
#    variance 5. The loss is $1.5^2 + (\sqrt{7.25} - \sqrt5)^2 \approx 2.46$.
# 3. That there is too much sky. Statistics of the whole picture record the areas as well as the styles.
#    Plain AdaIN scores 0, so this loss prefers the picture that we are trying to get away from.
#
# *Marking: mean 1, variance 2, the number 2, the areas 1, plain AdaIN 1.*

# %% [markdown]
# ### Task: `regional_adain` (12 marks)
#
# For each picture and each channel, region $k$ has the weighted statistics
#
# $$
# \mu_k = \frac{\sum_n m_{nk} x_n}{\sum_n m_{nk}}, \qquad
# v_k = \frac{\sum_n m_{nk} (x_n - \mu_k)^2}{\sum_n m_{nk}} .
# $$
#
# The style has $\mu'_k$ and $v'_k$ in the same way, from its own weights. Each region proposes an output,
# and a position blends the proposals:
#
# $$
# y_n = \sum_k m_{nk} \Bigl( \sqrt{v'_k + \epsilon} \; \frac{x_n - \mu_k}{\sqrt{v_k + \epsilon}} + \mu'_k \Bigr) .
# $$
#
# No region is empty. The two pictures may differ in size.


# %%
def regional_adain(x, regions, s, style_regions, eps=1e-5):
    """x: (M, C, H, W). regions: (M, K, H, W). s: (M, C, H', W'). style_regions: (M, K, H', W').

    Returns (M, C, H, W).
    """

    # BEGIN SOLUTION
    def measure(maps, weights):  # both results are (M, K, C, 1, 1)
        share = (weights / weights.sum((2, 3), keepdim=True))[:, :, None]
        mean = (share * maps[:, None]).sum((3, 4), keepdim=True)
        variance = (share * (maps[:, None] - mean).square()).sum((3, 4), keepdim=True)
        return mean, (variance + eps).sqrt()

    (mean, deviation), (new_mean, new_deviation) = measure(x, regions), measure(s, style_regions)
    proposals = (x[:, None] - mean) * (new_deviation / deviation) + new_mean
    return (regions[:, :, None] * proposals).sum(1)
    # END SOLUTION


check(regional_adain)

# %% [markdown]
# For a first try, let the sky be everything above a level line.


# %%
def heights(picture):
    """(1, 1, H, W), from 0 at the top to 1 at the bottom."""
    return torch.linspace(0, 1, picture.shape[2])[:, None].expand_as(picture[:, :1])


def horizon(picture, level):
    sky = torch.sigmoid(40 * (level - heights(picture)))
    return torch.cat([sky, 1 - sky], 1)


def fit(regions, x):
    """The regions at the size of x."""
    return F.adaptive_avg_pool2d(regions, x.shape[2:])


def restyle(features, regions, style_regions):
    pairs = zip(features, of_painting, strict=True)
    return [regional_adain(x, fit(regions, x), s, fit(style_regions, s)) for x, s in pairs]


def show_regions(regions, style_regions, caption):
    result = shipped(restyle(of_photo, regions, style_regions)[-3:])
    skies = (photo + 1) * regions[:, :1] - 1, (painting + 1) * style_regions[:, :1] - 1
    show.figure(
        *abreast([*skies, result], ["The content's sky", "The style's sky", "AdaIN by region"]),
        caption=caption,
        alt="The sky of the photograph, the sky of the painting, and the castle restyled by region.",
    )


show_regions(
    horizon(photo, 0.5),
    horizon(painting, 0.15),
    "**A better sky**, but the towers are painted as part of it.",
)

# %% [markdown]
# ## 2. Finding the sky
#
# Describe each pixel by a row of four numbers: red, green, blue and height. Each rough region is then a
# cloud, and a pixel should join the cloud in which it looks most ordinary. Lesson 3 has the ruler for
# that: whiten by the region's covariance, and see how long the row is.
#
# Let $\pi_k$ be the mean of $m_{nk}$ over all positions. Let $\mu_k$ and $\Sigma_k$ be the region's weighted
# mean and covariance, which divide by $\sum_n m_{nk}$ as above. Add a small `ridge` to the diagonal of
# $\Sigma_k$. The new weights of a row $x$ sum to 1 over $k$, and are proportional to
#
# $$
# \frac{\pi_k}{\sqrt{\det \Sigma_k}} \exp\Bigl(-\tfrac12 \bigl\lVert (x - \mu_k)\, \Sigma_k^{-1/2} \bigr\rVert^2\Bigr) .
# $$

# %% [markdown]
# **Question 2 (6 marks).** Take the ridge to be 0.
#
# 1. Why did we not have to choose a unit for the height? Show that the new weights do not change if every
#    row $x$ is replaced by $xA$, for any invertible matrix $A$.
# 2. Take one channel, and two regions of equal share, both with mean 0. The smooth sky has deviation 1 and
#    the rough land has 10. Which values of $x$ get more weight from the sky? And if the determinant is
#    left out?

# %% [markdown]
# **Answer 2.**
#
# 1. The mean becomes $\mu_k A$ and the covariance $A^\top \Sigma_k A$. With $d = x - \mu_k$, the squared length
#    is $d\, \Sigma_k^{-1} d^\top$, and becomes $dA\, (A^\top \Sigma_k A)^{-1} A^\top d^\top$, which is the same.
#    Every determinant gains the factor $(\det A)^2$, and that cancels when the weights are made to sum to 1.
# 2. The sky wins if $x^2/2 < x^2/200 + \log 10$, that is for $\lvert x \rvert < 2.16$. Without the determinant
#    the $\log 10$ is gone and the sky never wins. Everything looks ordinary to a broad cloud, and the
#    determinant makes it pay for its breadth.
#
# *Marking: the length 2, the determinant 1, the interval 2, the sky never winning 1.*

# %% [markdown]
# ### Task: `refit_regions` (10 marks)
#
# A stray pixel can be so far from every region that all its exponentials round to 0. It must still get
# weights that sum to 1, so work with logarithms and finish with a softmax.


# %%
def refit_regions(points, weights, ridge):
    """points: (N, C). weights: (N, K), each row summing to 1. Returns the new weights, (N, K)."""
    # BEGIN SOLUTION
    scores = []
    for weight in weights.T:
        share = weight / weight.sum()
        centred = points - share @ points
        covariance = (share * centred.T) @ centred + ridge * torch.eye(points.shape[1])
        squared_lengths = (centred @ matrix_power(covariance, -0.5)).square().sum(1)
        scores.append(weight.mean().log() - (covariance.logdet() + squared_lengths) / 2)
    return torch.stack(scores, 1).softmax(1)
    # END SOLUTION


check(refit_regions)

# %% [markdown]
# Start from a strip that is safely sky, and let it grow. Four rounds are enough. Try twenty, and see what
# else a Gaussian is willing to call sky.


# %%
def find_regions(picture, level):
    points = rows(torch.cat([picture, heights(picture)], 1))
    weights = rows(horizon(picture, level))
    for _ in range(4):
        weights = refit_regions(points, weights, 1e-3)
    return weights.T.contiguous().view(1, 2, *picture.shape[2:])


regions, style_regions = find_regions(photo, 0.2), find_regions(painting, 0.15)
p, q = regions[:, 0].mean(), style_regions[:, 0].mean()
print(f"The sky is {p:.0%} of the photograph and {q:.0%} of the painting.")
show_regions(regions, style_regions, "**The regions have found the skyline**, in four rounds.")

# %% tags=["solution"]
assert p > 1.5 * q and regions[0, 0, 20:60].mean() > 0.9 and regions[0, 0, 160:].mean() < 0.02
assert regions[0, 0, 80:150, 95:150].mean() < 0.1  # the castle

# %% [markdown]
# ## 3. New colours, the same light and shade
#
# The optimal map mixes all the channels, so a change of hue can become a change of light. Lesson 3 showed that
# many matrices reach the style's covariance. We can spend that freedom on protecting one channel.
#
# Turn the colour axes so that channel 0 is brightness, and write a centred row as $(x_0, x_r)$, where $x_r$
# is the rest. Call a matrix **anchored** if the new brightness is a positive multiple of the old:
#
# $$
# T = \begin{pmatrix} a & t \\ 0 & T_r \end{pmatrix}, \quad a > 0, \qquad
# \Sigma_X = \begin{pmatrix} v & c \\ c^\top & \Sigma_r \end{pmatrix} .
# $$
#
# Here $t$ and $c$ are rows of $C - 1$ numbers. Primes will mark the same parts of $\Sigma_S$.

# %% [markdown]
# **Question 3 (8 marks).**
#
# 1. Write $x_r = x_0 b + e$. Find the row $b$ that leaves $e$ uncorrelated with $x_0$, and the covariance
#    $E$ of $e$.
# 2. Let $y = xT$ have the covariance $\Sigma_S$. Split $y$ in the same way, and find $a$, a condition on
#    $T_r$, and $t$ in terms of $T_r$.
# 3. Show that the cost is $\mathbb{E} \lVert e T_r - e \rVert^2$ plus terms that do not depend on $T_r$. Which
#    $T_r$ is therefore the cheapest?

# %% [markdown]
# **Answer 3.**
#
# 1. We need $\mathbb{E}\, x_0 e = c - vb = 0$, so $b = c/v$. Then $E = \Sigma_r - c^\top c / v$.
# 2. The output is $y_0 = a x_0$ and $y_r = x_0 (t + b T_r) + e T_r$, whose last term is uncorrelated with $y_0$.
#    So this is the split of $y$, and must agree with the style's: $a = \sqrt{v'/v}$,
#    $T_r^\top E\, T_r = E'$ and $t = a b' - b T_r$.
# 3. The displacement is $x_0 (a - 1,\; a b' - b) + (0,\; e T_r - e)$. The two parts are uncorrelated, so their
#    mean squares add, and the first has no $T_r$ in it. What is left is lesson 3's problem for the
#    covariances $E$ and $E'$. So $T_r = E^{-1/2} (E^{1/2} E' E^{1/2})^{1/2} E^{-1/2}$.
#
# *Marking: 1 each for $b$, $E$, $a$, the condition and $t$; the split of the cost 2; the map 1.*

# %% [markdown]
# ### Task: `anchored_matrix` (12 marks)
#
# Return the cheapest anchored $T$ with $T^\top \Sigma_X T = \Sigma_S$. Both covariances are positive definite,
# and $C \ge 2$. You may use lesson 3's `matrix_power(matrix, power)`, which is imported above.


# %%
def anchored_matrix(source, target):
    """The covariances of the content and of the style, both (C, C). Returns T, (C, C)."""

    # BEGIN SOLUTION
    def split(covariance):
        slope = covariance[0, 1:] / covariance[0, 0]
        return slope, covariance[1:, 1:] - covariance[1:, :1] * slope

    (slope, rest), (new_slope, new_rest) = split(source), split(target)
    root, inverse_root = matrix_power(rest, 0.5), matrix_power(rest, -0.5)
    matrix = torch.zeros_like(source)
    matrix[0, 0] = (target[0, 0] / source[0, 0]).sqrt()
    matrix[1:, 1:] = inverse_root @ matrix_power(root @ new_rest @ root, 0.5) @ inverse_root
    matrix[0, 1:] = matrix[0, 0] * new_slope - slope @ matrix[1:, 1:]
    return matrix
    # END SOLUTION


check(anchored_matrix)

# %%
LUMA = torch.tensor([0.299, 0.587, 0.114])  # what red, green and blue add to the brightness
AXES = torch.linalg.qr(LUMA[:, None], mode="complete").Q  # a rotation whose first axis is LUMA's


def recolour(picture, style):
    x, s = rows(picture) @ AXES, rows(style) @ AXES
    matrix = anchored_matrix(x.T.cov(correction=0), s.T.cov(correction=0))
    return (((x - x.mean(0)) @ matrix + s.mean(0)) @ AXES.T).T.reshape(picture.shape)


before, palette = load("hills"), load("cafe-terrace")
colours = torch.cat([before, ops.gaussian_transport(before, palette), recolour(before, palette)])
greys = ops.instance_norm(torch.einsum("mchw,c->mhw", colours, LUMA)[:, None])
kept = greys.flatten(1).corrcoef()[0]
print(f"Correlation with the old brightness: optimal {kept[1]:.3f}, anchored {kept[2]:.3f}")
show.figure(
    show.grid([colours, greys - greys[0]], columns=["Content", "Optimal", "Anchored"]),
    caption="**Two ways to the colours of Café Terrace at Night.** Below is the change in standardised "
    "brightness, before clipping, with grey for none. The optimal map darkens the blue sky.",
    alt="Hills in their own colours and twice in violet and yellow. Only the optimal map changes the shading.",
)

# %% tags=["solution"]
assert kept[2] > 0.9999 and kept[1] < 0.98 and (greys[1] - greys[0])[0, :20].mean() < -0.1
assert torch.allclose(ops.gram_matrix(colours[1:]), ops.gram_matrix(palette), atol=2e-3)

# %% [markdown]
# ## 4. Beyond the covariance
#
# Lesson 3 ended with a ring and three clusters that no covariance can tell apart. But their *shadows* on a
# line differ, and on a line transport is only sorting. The **sliced cost** of two clouds is the least
# cost between their shadows $x \cdot u$, averaged over random unit vectors $u$.
#
# Our points have weights, because regions do. Scale each side's weights to sum to 1, and lay the sorted
# values along the ranks from 0 to 1, each over a stretch as long as its weight. That staircase is the
# quantile function $F^{-1}$, and the least cost is
#
# $$
# \int_0^1 \bigl(F_X^{-1}(r) - F_S^{-1}(r)\bigr)^2 \, dr .
# $$

# %% [markdown]
# **Question 4 (7 marks).**
#
# 1. The values $(4, 0)$ have the weights $(1, 3)$, and the values $(1, 2, 6)$ have $(2, 1, 1)$. Compute the least
#    cost, and its derivative with respect to the value 0.
# 2. A random unit vector in $C$ dimensions has $\mathbb{E}\, u^\top u = I / C$. Prove that the sliced cost is at
#    most $W_2^2 / C$.
# 3. Why must the directions keep changing? Give two different clouds of two points each, whose shadows agree
#    on both axes of the plane.

# %% [markdown]
# **Answer 4.**
#
# 1. On the ranks up to $1/2$, 0 meets 1. From there to $3/4$ it meets 2, and then 4 meets 6. The cost is
#    $\tfrac12 \cdot 1 + \tfrac14 \cdot 4 + \tfrac14 \cdot 4 = 2.5$, and the derivative is
#    $2\,(\tfrac12 (0 - 1) + \tfrac14 (0 - 2)) = -2$.
# 2. Take the pairing that is best for $W_2^2$, with displacements $d$. It also pairs the shadows, so their
#    least cost is at most $\mathbb{E}\, (d \cdot u)^2$. Averaging over $u$ gives
#    $\mathbb{E}\, d\, (I/C)\, d^\top = W_2^2 / C$.
# 3. The clouds $\{(0, 0), (1, 1)\}$ and $\{(0, 1), (1, 0)\}$ cost nothing on either axis. Descent on fixed
#    directions can stop at such an impostor.
#
# *Marking: cost 2, derivative 1, proof 3, example 1.*

# %% [markdown]
# ### Task: `line_cost` (14 marks)
#
# Compute the integral exactly, for $L$ lines at once. Between one step of either staircase and the next, the
# integrand is constant. Weights may be 0, though not all of them, and the gradient must reach `x`.
#
# Training will call this on about a thousand points a side, so do not loop over the points.
# `cumsum`, `torch.searchsorted` and `gather` will help.


# %%
def line_cost(x, x_weights, s, s_weights):
    """x: (L, n), unsorted. x_weights: (n,). s: (L, m). s_weights: (m,). Returns (L,)."""

    # BEGIN SOLUTION
    def staircase(values, weights):
        ordered, order = values.sort(1)
        return ordered, (weights / weights.sum())[order].cumsum(1)

    def quantiles(ordered, ranks):
        index = torch.searchsorted(ranks, ends).clamp(max=ranks.shape[1] - 1)  # against rounding
        return ordered.gather(1, index)

    ours, theirs = staircase(x, x_weights), staircase(s, s_weights)
    ends = torch.cat([ours[1], theirs[1]], 1).sort(1).values
    widths = F.pad(ends, (1, 0)).diff(dim=1)
    return (widths * (quantiles(*ours) - quantiles(*theirs)).square()).sum(1)
    # END SOLUTION


check(line_cost)

# %% [markdown]
# Now let the points of the ring roll downhill on the sliced cost.


# %%
def sliced_cost(x, x_weights, s, s_weights, lines=24):
    """x and s have a row for each point."""
    directions = F.normalize(torch.randn(lines, x.shape[1]), dim=1)
    return line_cost(directions @ x.T, x_weights, directions @ s.T, s_weights).mean()


turn = torch.arange(300) * torch.pi / 150
cloud = torch.stack([turn.sin(), turn.cos()], 1)
clusters = cloud[::100].repeat(100, 1) + 0.1 * torch.randn(300, 2)
equal, panels = torch.ones(300), []
for step in range(61):
    if step in (0, 3, 60):
        panels.append(show.plane(f"Step {step}", 1.5))
        show.points(panels[-1], clusters, show.STYLE, alpha=0.3)
        show.points(panels[-1], cloud, show.CONTENT)
    remaining = sliced_cost(cloud.requires_grad_(), equal, clusters, equal)
    cloud = (cloud - 300 * torch.autograd.grad(remaining, cloud)[0]).detach()
show.figure(
    *panels,
    caption="**Shadows are enough.** The content (blue) becomes the style (red).",
    alt="A ring of points breaks up, and gathers in three clusters.",
)

# %% tags=["solution"]
assert torch.cdist(cloud, clusters).amin(1).mean() < 0.05
by_hand = torch.tensor([[4.0, 0]], requires_grad=True)
price = line_cost(
    by_hand, torch.tensor([1.0, 3]), torch.tensor([[1.0, 2, 6]]), torch.tensor([2.0, 1, 1])
)
assert price == 2.5 and torch.autograd.grad(price, by_hand)[0][0, 1] == -2

# %% [markdown]
# ## 5. A training step that undoes your work
#
# The shipped decoder has to please every painting. We will train a copy to please this one, on a small
# version of the photograph. Its style loss is your sliced cost, in every region and at all five levels.


# %%
def style_loss_for(regions, style_regions):
    def some(x, weights):
        chosen = torch.randperm(x[0, 0].numel())[:1024]
        return rows(x)[chosen], rows(weights)[chosen].T

    units = [rows(s).var(0).mean() for s in of_painting]  # so that the levels count alike
    theirs = [fit(style_regions, s) for s in of_painting]

    def style_loss(levels):
        total = 0
        for x, s, weights, unit in zip(levels, of_painting, theirs, units, strict=True):
            (x, x_weights), (s, s_weights) = some(x, fit(regions, x)), some(s, weights)
            costs = [sliced_cost(x, a, s, b) for a, b in zip(x_weights, s_weights, strict=True)]
            total = total + sum(costs) / len(costs) / unit
        return total

    return style_loss


by_region = style_loss_for(regions, style_regions)
of_small = encode(load("castle", 96, 144))
small_targets, targets = (restyle(x, regions, style_regions) for x in (of_small, of_photo))


def train(step, style_loss, steps):
    """A trained copy of the decoder, as a function of the five levels, and its losses."""
    torch.manual_seed(0)
    net = copy.deepcopy(shipped).requires_grad_()
    optimiser = torch.optim.Adam(net.parameters(), lr=4e-4)

    def decode(levels):
        return net(levels[-3:])

    job = decode, encode, optimiser, of_small, small_targets, style_loss, 30.0
    losses = torch.tensor([[float(loss) for loss in step(*job)] for _ in range(steps)])
    net.requires_grad_(False)
    return decode, losses


# %% [markdown]
# ### Task: `training_step` (12 marks)
#
# A colleague wrote the step below. As in lesson 5, it should decode the restyled features `targets`, and
# encode the picture again. The content loss is a mean squared error at the deepest level, with lesson 5's
# aim. The style loss judges all the levels of that picture. The step should descend once on
# `content + weight * style`, and return the two losses, without the weight. It raises no error, but it has
# **three faults**.
#
# Run the next two cells as they are, and look at the symptoms before you ask `check`. Then mend one fault
# at a time, and note what each repair changes.


# %%
def training_step(decode, encode, optimiser, features, targets, style_loss, weight):
    """features: the photograph's levels, deepest last. targets: the same, restyled.

    Returns two numbers: the content loss and the style loss.
    """
    # BEGIN SOLUTION
    found = encode(decode(targets))
    content = F.mse_loss(found[-1], targets[-1])
    style = style_loss(found)
    optimiser.zero_grad()
    (content + weight * style).backward()
    optimiser.step()
    return content.item(), style.item()
    # HANDOUT
    # found = encode(decode(targets))
    # content = F.mse_loss(found[-1], features[-1])
    # style = style_loss(targets)
    # (content + weight * style).backward()
    # optimiser.zero_grad()
    # optimiser.step()
    # return content.item(), style.item()
    # END SOLUTION


# %%
decode, losses = train(training_step, by_region, training_steps(15, quick=1))
for name, (first, final) in zip(["Content", "Style"], losses[[0, -1]].T, strict=True):
    print(f"{name} loss: from {first:.2f} to {final:.2f}")
untrained = shipped(targets[-3:])
show.figure(
    show.grid(torch.cat([untrained, decode(targets)]), columns=["Before", "After"]),
    caption="**After a short run.** With a right step, the colours come closer to the painting's.",
    alt="The painted castle, before and after a little training.",
)

# %%
check(training_step)

# %% [markdown]
# **Question 5 (6 marks).** Name the three faults. For each, say what it does to the decoder, and how you
# could notice it from the two losses or from the picture. Why does the faulty style loss vary from step to
# step, and why does that prove nothing?

# %% [markdown]
# **Answer 5.**
#
# - The gradients were cleared between `backward` and `step`, so the weights never moved. The content loss
#   is constant to the last digit, and the picture does not change.
# - The style loss judged the decoder's *input*, which no weight affects. It gives no gradient and never
#   falls. It varies only because its directions and positions are random.
# - The content loss aimed at the photograph's features, and not at the restyled ones. That asks the decoder
#   to undo AdaIN. With the style loss out of action, the content loss falls nicely while the picture turns
#   back into the photograph.
#
# *Marking: for each fault, 1 for naming it and 1 for its effect and symptom.*


# %% tags=["solution"]
def undoing_step(decode, encode, optimiser, features, targets, style_loss, weight):
    """The handout, with only its zero_grad mended."""
    return training_step(
        lambda _: decode(targets), encode, optimiser, None, features, lambda _: torch.zeros(()), 0
    )


if len(losses) > 1:
    assert losses[-1, 1] < 0.6 * losses[0, 1]
    undone, falling = train(undoing_step, by_region, len(losses))
    assert falling[-1, 0] < 0.7 * falling[0, 0]
    assert F.mse_loss(undone(targets), photo) < 0.7 * F.mse_loss(untrained, photo)

# %% [markdown]
# ## 6. Does the loss need the regions too?
#
# Now train properly, twice. Both decoders are fed the same features, restyled by region. One is judged by
# region, and the other on the whole picture at once. Then both paint a photograph that neither has seen.
# The two runs take about a minute together.

# %% [markdown]
# **Question 6 (6 marks).**
#
# 1. *Before you run the next cell:* use question 1, and the shares of sky that you measured, to predict what
#    the loss on the whole picture will do to the castle's sky.
# 2. Run it. Report the errors, and compare the pictures with your prediction.
# 3. Does the training carry over to the new photograph? Name one thing that is still wrong in the best
#    pictures, and say which part of the method is to blame.

# %%
steps = training_steps(50, quick=1)
as_a_whole = style_loss_for(torch.ones(1, 1, 1, 1), torch.ones(1, 1, 1, 1))
decoders = {
    "As shipped": lambda levels: shipped(levels[-3:]),
    "Judged as a whole": train(training_step, as_a_whole, steps)[0],
    "Judged by region": train(training_step, by_region, steps)[0],
}
unseen = load("hills")
unseen_regions = find_regions(unseen, 0.3)
unseen_targets = restyle(encode(unseen), unseen_regions, style_regions)
castles, hills = (torch.cat([g(t) for g in decoders.values()]) for t in (targets, unseen_targets))


def sky_error(pictures, regions):
    """How far each sky's colours are from those of the painting's sky, as a sliced cost."""
    goal = rows(painting)[::16], style_regions[0, 0].flatten()[::16]
    weights = regions[0, 0].flatten()[::16]
    return [sliced_cost(rows(y[None])[::16], weights, *goal, lines=48).item() for y in pictures]


errors = sky_error(castles, regions), sky_error(hills, unseen_regions)
for name, castle, hill in zip(decoders, *errors, strict=True):
    print(f"{name:>17}: sky error {castle:.3f} for the castle, {hill:.3f} for the hills")
show.figure(
    show.grid(torch.stack([castles, hills], 1), rows=list(decoders), columns=["Seen", "Unseen"]),
    caption="**Sky for sky, and land for land.** Only the decoder differs from row to row.",
    alt="A castle and some hills in the manner of The Harvest, from three decoders.",
)

# %% [markdown]
# **Answer 6.**
#
# 1. The photograph has about twice the painting's share of sky. A loss on the whole picture finds too much
#    turquoise, and can lower itself by making some of the sky look like land.
# 2. It does: that sky turns darker and streaky, and yellows towards the horizon. Judged by region, the sky
#    is an even turquoise, and its error is several times lower than with either other decoder.
# 3. Yes, the unseen hills gain in the same way. Any fault with its cause will do. The castle's cloud is
#    painted as land, because one Gaussian describes the blue and leaves the cloud out. Or: the forest is
#    wheat, because we have only two regions. Or: there are no long strokes, because AdaIN and this decoder
#    can only reshape the variation that the photograph has.
#
# *Marking: a reasoned prediction 2, numbers and comparison 2, the new photograph 1, a fault and its cause 1.*

# %% tags=["solution"]
if steps > 1:
    assert all(regional < min(others) / 3 for *others, regional in errors)
    horizon_blue = (castles[:, 2] - castles[:, 0])[:, 70:90, 260:].mean((1, 2))
    assert horizon_blue[1] < horizon_blue[2] and regions[0, 0, :12, 30:100].mean() < 0.5

# %% [markdown]
# Before you hand in, restart and run all the cells, and read your marks here.

# %%
check(regional_adain, refit_regions, anchored_matrix, line_cost, training_step)
