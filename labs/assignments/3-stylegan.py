# %% [markdown]
# # Assignment 3 · Steering a StyleGAN
#
# A trained generator draws whichever face it likes. By the end of this notebook it will take orders: you
# will paint styles onto places, find its colours without a single label, and train a GAN of your own that
# fits it with dials.
#
# The generator is lesson 9's StyleGAN2, and it stays frozen. Everything that you write acts on its styles.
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
from dataclasses import replace

import torch
from torch import nn
from torch.nn import functional as F

import course_lib
from course_lib import show
from course_lib.data.faces import FACTORS
from course_lib.grading import checker, training_steps
from course_lib.metrics.probe import read_factors
from course_lib.ops.matrix_power import matrix_power
from course_lib.ops.resampling import upsample

check = checker("3-stylegan")

# %% [markdown]
# A latent $w$ is a row of 64 numbers, and matrices multiply rows from the right. `draw` gives every layer the
# same $w$, and every picture the same noise. The cloud $\mathcal{W}$ has mean $\bar w$ and covariance $\Sigma$.

# %%
torch.manual_seed(0)
model = course_lib.load("stylegan2-faces", "cpu").requires_grad_(False)
generator, one = model.generator, model.codes(1)


def random_w(count):
    return generator.mapping(torch.randn(count, 64))


def draw(w):
    styles = w[:, None].expand(-1, one.style.shape[1], -1)
    return model.render(replace(one[[0] * len(w)], style=styles))


cloud = random_w(20_000)
centre, covariance = cloud.mean(0), cloud.T.cov()
cast = centre.lerp(cloud[:6], 0.7)  # truncated, as in lesson 7
show.figure(
    show.grid(draw(cast)),
    caption="**The cast:** the first six samples.",
    alt="Six generated cartoon faces.",
)

# %% [markdown]
# ## 1. A style for every place
#
# A style has one scale for each channel, and so cannot address a position. Let us give it a whole map
# $s_i(p)$ instead. With $K_{ijk}$ the weight from input $i$ to output $j$ at tap $k$, and $p + k$ the position
# under that tap, the modulated convolution becomes
#
# $$
# u_j(p) = \sum_{i,k} K_{ijk} \; s_i(p + k) \; x_i(p + k) .
# $$

# %% [markdown]
# **Question 1 (7 marks).**
#
# 1. Let all the inputs be independent, with variance 1. Derive the variance $V_j(p)$ of $u_j(p)$, and show
#    that it is itself a convolution. Of what, and with which kernel?
# 2. Demodulate: $y_j(p) = u_j(p) / \sqrt{V_j(p)}$. Now let the map be a gate, as in Diagonal GAN:
#    $s_i(p) = a(p) \, s_i$ with $a > 0$. What does the gate do to $y$ if the kernel is $1 \times 1$? And if it is
#    $3 \times 3$?
# 3. Let $a$ be 1 on the left half and 10 on the right. Compare the effect, far from the border, with that of
#    the same gate before an instance norm. Take the features to have mean 0 and variance 1 on both halves.

# %% [markdown]
# **Answer 1.**
#
# 1. The variances of independent terms add, so $V_j(p) = \sum_{i,k} K_{ijk}^2 \, s_i(p + k)^2$. That is the map
#    of squared styles, convolved with the squared kernel.
# 2. With one tap, $a(p)$ multiplies both $u$ and $\sqrt V$, and cancels everywhere. With nine, only a factor
#    common to the window cancels. The gate acts through the ratios between neighbours, so only where it
#    changes.
# 3. Demodulation leaves both halves as they were. Instance norm divides both by one deviation,
#    $\sqrt{(1 + 100)/2} \approx 7.1$, so the left falls to 0.14 and the right rises to 1.41. The norm is global,
#    and this demodulation is local.
#
# *Marking: the variance 2, the convolution 1, each kernel 1, the comparison 2.*

# %% [markdown]
# ### Task: `painted_conv` (12 marks)
#
# Return $u / \sqrt{V + \epsilon}$. The kernel has `F.conv2d`'s layout, with outputs first. Use **no padding**, so
# that a $3 \times 3$ kernel makes each side shorter by 2. The gradient must pass through $V$ as well.


# %%
def painted_conv(x, kernel, styles, eps=1e-8):
    """x and styles: (M, C, H, W). kernel: (D, C, k, k). Returns (M, D, H - k + 1, W - k + 1)."""
    # BEGIN SOLUTION
    variance = F.conv2d(styles.square(), kernel.square())
    return F.conv2d(x * styles, kernel) / (variance + eps).sqrt()
    # END SOLUTION


check(painted_conv)

# %% [markdown]
# Here is the generator again, with your layer in place of its own. The first three layers, which settle the
# pose, keep the style of `w`. The later ones take that of `other` wherever the mask is 1.


# %%
def draw_painted(w, other, mask):
    def styles(layer, side, late):
        ours, theirs = ((1 + layer.affine(v))[:, :, None, None] for v in (w, other))
        return ours + late * F.adaptive_avg_pool2d(mask, side) * (theirs - ours)

    x, picture = generator.start(one[[0] * len(w)]), None
    for n, (layer, noise) in enumerate(zip(generator.layers, one.noise, strict=True)):
        x, kernel = F.pad(x, (1, 1, 1, 1)), layer.scaled_weight()
        if layer.upsample:  # the library enlarges and convolves in one go, with a mirrored kernel
            x, kernel = upsample(x)[:, :, 1:-1, 1:-1], kernel.flip(2, 3)
        maps = F.pad(styles(layer, noise.shape[2], n >= 3), (1, 1, 1, 1), mode="replicate")
        x = painted_conv(x, kernel, maps) + layer.noise_gain * noise + layer.bias[:, None, None]
        x = 2**0.5 * F.leaky_relu(x, 0.2)
        if n % 2 == 0:
            out = generator.to_rgb[n // 2]
            rgb = F.conv2d(x * styles(out, x.shape[2], n >= 3), out.scaled_weight(), out.bias)
            picture = rgb if picture is None else rgb + upsample(picture)
    return picture


down, across = torch.meshgrid(torch.arange(64), torch.arange(64), indexing="ij")
masks = {"Nowhere": down < 0, "Left": across < 32, "Top": down < 24, "Everywhere": down >= 0}
painted = [draw_painted(cast[:3], cast[3:], mask.float()[None]) for mask in masks.values()]
show.figure(
    show.grid(torch.stack([*painted, draw(cast[3:])], 1), columns=[*masks, "The donor"]),
    caption="**Style mixing with a brush.** The columns say where the donor's late styles apply.",
    alt="Three faces, each with another face's colours on the left, at the top and everywhere.",
)

# %% tags=["solution"]
assert torch.allclose(painted[0].clamp(-1, 1), draw(cast[:3]), atol=1e-3)
by_half = (painted[1] - painted[0]).abs()
assert by_half[..., :32].mean() > 5 * by_half[..., 32:].mean()

# %% [markdown]
# ## 2. Finding a knob without labels
#
# A mask can also choose a *direction* in $\mathcal{W}$. A small step $d$ changes the picture by $dJ$, where the
# Jacobian $J$ has a row for each latent number and a column for each pixel value. Split its columns into
# $J_{\text{in}}$, inside a box, and $J_{\text{out}}$. We want much change inside and little outside:
#
# $$
# \text{maximise} \quad \rho(d) = \frac{\lVert d J_{\text{in}} \rVert^2}
# {\lVert d J_{\text{out}} \rVert^2 + r \lVert d \rVert^2} .
# $$
#
# The ridge $r \ge 0$ keeps out directions that do almost nothing anywhere. The denominator is never 0.

# %% [markdown]
# **Question 2 (7 marks).**
#
# 1. Write $\rho$ as $d A d^\top / d B d^\top$. Substitute $d = e B^{-1/2}$, where $B$ is positive definite, and find
#    the best $d$.
# 2. What does the answer become as $r \to \infty$?
# 3. Suppose that lesson 9's path-length penalty had reached its ideal, $J J^\top = c I$. Show that the best
#    direction would not depend on $r$. Would it have to leave the outside alone?

# %% [markdown]
# **Answer 2.**
#
# 1. Here $A = J_{\text{in}} J_{\text{in}}^\top$ and $B = J_{\text{out}} J_{\text{out}}^\top + rI$. Then
#    $\rho = e\, B^{-1/2} A B^{-1/2} e^\top / \lVert e \rVert^2$, which is greatest when $e$ is the top eigenvector of
#    that symmetric matrix. Map it back: $d = e B^{-1/2}$.
# 2. $B$ is nearly a multiple of $I$, so $d$ is the top eigenvector of $A$: the most change inside, whatever
#    happens outside.
# 3. Now $B = (c + r) I - A$. For a unit $d$ with $a = d A d^\top$, the ratio is $a / (c + r - a)$, which rises with
#    $a$ for every $r$. The change outside is $c - a$, and nothing makes that small. Even is not local.
#
# *Marking: the two matrices 1, the eigenvector 1, mapping back 1, the limit 1, the proof 2, the last point 1.*

# %% [markdown]
# ### Task: `local_direction` (10 marks)
#
# Return the best $d$ with length 1. Either sign will do. You may use `torch.linalg.eigh`, and
# `matrix_power(matrix, power)`, which is imported above and takes any power of a symmetric, positive-definite
# matrix.


# %%
def local_direction(jacobian, inside, ridge):
    """jacobian: (D, P). inside: boolean (P,), True for the columns in the box. Returns (D,)."""
    # BEGIN SOLUTION
    wanted, unwanted = jacobian[:, inside], jacobian[:, ~inside]
    whiten = matrix_power(unwanted @ unwanted.T + ridge * torch.eye(len(jacobian)), -0.5)
    _, vectors = torch.linalg.eigh(whiten @ wanted @ wanted.T @ whiten)
    return F.normalize(vectors[:, -1] @ whiten, dim=0)
    # END SOLUTION


check(local_direction)

# %% [markdown]
# We estimate $J$ at the average face, by differences along 64 directions. Each difference spans one deviation
# of the cloud, so that the ridge charges for being unusual.

# %%
root = matrix_power(covariance, 0.5)
jacobian = (draw(centre + root / 2) - draw(centre - root / 2)).flatten(1)
BOXES = {
    "Shirt": (56, 64, 8, 56),
    "Crown": (4, 16, 20, 44),
    "Cheeks": (36, 46, 20, 44),
    "Wall": (0, 56, 0, 8),
}
strips = []
for top, bottom, left, right in BOXES.values():
    box = ((down >= top) & (down < bottom) & (across >= left) & (across < right)).expand(3, -1, -1)
    step = local_direction(jacobian, box.flatten(), 3.0) @ root
    faces = draw(centre + torch.tensor([[-3], [-1.5], [0], [1.5], [3]]) * step)
    strips.append([torch.where(box, faces[2], faces[2] / 3 - 2 / 3), *faces])
show.figure(
    show.grid(strips, rows=list(BOXES), columns=["The box", "−3", "−1.5", "0", "1.5", "3"]),
    caption="**Four boxes find the four colours.** The steps are in deviations.",
    alt="The average face, with its shirt, hair, skin and background changed in turn.",
)

# %% tags=["solution"]
for strip, factor in zip(strips, ["shirt", "hair_colour", "skin", "background"], strict=True):
    moved = read_factors(torch.stack([strip[1], strip[-1]])).diff(dim=0).abs()
    assert FACTORS[moved.argmax()] == factor

# %% [markdown]
# ## 3. A ruler for $\mathcal{W}$
#
# The cloud is far longer in some directions than in others, so plain length says little about how unusual a
# step is. Measure it in deviations instead, with the **Mahalanobis length**
#
# $$
# \lVert d \rVert_\Sigma = \sqrt{d \, \Sigma^{-1} d^\top} .
# $$
#
# ### Task: `truncate_outliers` (8 marks)
#
# Lesson 7's truncation pulls in every face, even those that were fine. Write a gentler one. A row within
# `radius` of the centre, by this length, stays as it is. Any other moves straight towards the centre, until it
# is at exactly that distance. A row may lie at the centre itself.


# %%
def truncate_outliers(w, centre, covariance, radius):
    """w: (M, D). centre: (D,). covariance: (D, D), positive definite. radius > 0. Returns (M, D)."""
    # BEGIN SOLUTION
    lengths = ((w - centre) @ matrix_power(covariance, -0.5)).norm(dim=1, keepdim=True)
    return centre + (w - centre) * radius / lengths.clamp(min=radius)
    # END SOLUTION


check(truncate_outliers)

# %%
order = ((cloud - centre) @ matrix_power(covariance, -0.5)).norm(dim=1).argsort()
extremes = cloud[torch.cat([order[:3], order[-3:]])]
versions = (
    extremes,
    centre.lerp(extremes, 0.5),
    truncate_outliers(extremes, centre, covariance, 6.0),
)
show.figure(
    show.grid([draw(w) for w in versions], rows=["As drawn", "ψ = 0.5", "Radius 6"]),
    caption="**The three most ordinary of 20,000 latents, and the three least.** Your truncation leaves the "
    "first three alone.",
    alt="Six faces, untruncated and truncated in two ways.",
)

# %% tags=["solution"]
assert torch.allclose(versions[2][:3], extremes[:3], atol=1e-5)
assert ((versions[2] - extremes)[3:].norm(dim=1) > 0.1 * (extremes - centre)[3:].norm(dim=1)).all()

# %% [markdown]
# Now for labels. Suppose that $k$ of the probe's readings are linear in $w$, so that a step $d$ changes them by
# $dS$, for a $D \times k$ matrix $S$ of slopes. We want them to change by the row $c$. Many steps do that.

# %% [markdown]
# **Question 3 (7 marks).**
#
# 1. Find the step with $dS = c$ that has the least Mahalanobis length. The columns of $S$ are independent.
# 2. Lesson 8 showed that the loss cannot tell $w$ from $wA$, for an invertible $A$, if the next layer undoes
#    $A$. Show that your step draws the same picture in both versions. Does the step of least *plain* length?

# %% [markdown]
# **Answer 3.**
#
# 1. With a row of multipliers $\lambda$, the gradient of $\tfrac12 d \Sigma^{-1} d^\top - (dS - c) \lambda^\top$
#    vanishes at $d = \lambda S^\top \Sigma$. The constraint fixes $\lambda$, and
#    $d = c \, (S^\top \Sigma S)^{-1} S^\top \Sigma$. The length is convex, so this is the minimum.
# 2. The covariance becomes $A^\top \Sigma A$ and the slopes $A^{-1} S$. So $S^\top \Sigma S$ is unchanged,
#    $S^\top \Sigma$ gains a factor $A$ on the right, and the step is $dA$: the same edit. The plain step
#    $c \, (S^\top S)^{-1} S^\top$ agrees in general only if $A$ is a multiple of an orthogonal matrix. It depends
#    on an accident of training.
#
# *Marking: the form of the step 2, the multiplier 2, the invariance 2, the plain step 1.*

# %% [markdown]
# ### Task: `shortest_edit` (8 marks)
#
# Turn your answer into code, for a batch of wanted changes.


# %%
def shortest_edit(changes, slopes, covariance):
    """changes: (M, k). slopes: (D, k). covariance: (D, D). Returns the steps, (M, D)."""
    # BEGIN SOLUTION
    along = slopes.T @ covariance
    return changes @ torch.linalg.solve(along @ slopes, along)
    # END SOLUTION


check(shortest_edit)

# %% [markdown]
# We want three **dials**: yaw, hair length and hair colour. Let lesson 7's probe read a survey of faces, which
# takes a few seconds, and fit the slopes by least squares. Then turn each dial while the other two stay at 0.

# %%
DIALS = ["yaw", "hair_length", "hair_colour"]
ON_DIAL, NAMES = [FACTORS.index(d) for d in DIALS], [d.replace("_", " ") for d in DIALS]
survey = cloud[: training_steps(3000, quick=100)]
readings = read_factors(draw(survey))[:, ON_DIAL]
slopes = torch.linalg.lstsq(survey - centre, readings - readings.mean(0)).solution


def by_line(w, dials):
    predicted = readings.mean(0) + (w - centre) @ slopes
    return w + shortest_edit(dials - predicted, slopes, covariance)


@torch.no_grad()
def sweep(steer, w):
    """One face, with each dial turned from -0.8 to 0.8."""
    settings = torch.eye(3)[:, None] * torch.linspace(-0.8, 0.8, 5)[:, None]
    faces = draw(steer(w.expand(15, -1), settings.flatten(0, 1)))
    return show.grid(faces, across=5, rows=NAMES, columns=["−0.8", "−0.4", "0", "0.4", "0.8"])


show.figure(
    sweep(by_line, cast[1]),
    caption="**Dials made of straight lines.**",
    alt="One face that turns, grows its hair and lightens it.",
)

# %% [markdown]
# ## 4. A critic for dials
#
# The readings are not quite linear. Could a network do better? Let an **editor** $G(w, c)$ learn the edit,
# where $c$ now holds the wanted *settings*. Nobody can show it the right answer, so we play the game of
# lesson 6, inside $\mathcal{W}$.
#
# A real sample is a latent from the survey, together with its readings $c$. A fake is some other latent, edited
# to have the same $c$. The critic $f(w, c)$ sees the dials too, and so can catch a fine face that disobeys them.
# The two samples of a pair compete directly, in a **relativistic** game:
#
# $$
# \begin{aligned}
# \mathcal{L}_f &= \mathbb{E} \operatorname{softplus}(f_{\text{fake}} - f_{\text{real}}) + \text{penalty}, \\
# \mathcal{L}_G &= \mathbb{E} \operatorname{softplus}(f_{\text{real}} - f_{\text{fake}})
# + \text{leash} \cdot \mathbb{E} \lVert G(w, c) - w \rVert^2 .
# \end{aligned}
# $$
#
# The leash is a weight on the length of the edit. The penalty is R1 on *both* kinds of sample, with
# slopes in $w$ alone:
#
# $$
# \text{penalty} = \frac\gamma2 \Bigl( \mathbb{E}_{\text{real}} \lVert \nabla_w f \rVert^2
# + \mathbb{E}_{\text{fake}} \lVert \nabla_w f \rVert^2 \Bigr) .
# $$

# %% [markdown]
# **Question 4 (7 marks).** Fix $c$ and drop the leash. Leave out the penalty until part 3.
#
# 1. Let the real and the fake sample be independent, with densities $p$ and $q$. By looking at one unordered
#    pair of points $\{a, b\}$, show that $f = \log(p/q)$ plus any constant is a best critic.
# 2. What would a critic that cannot see $c$ allow $G$ to do?
# 3. Take lesson 6's tiny game: the data is 0, the fake is $\theta$, and $f(w) = \psi w$. Each player descends its
#    own loss. Derive the equation of motion for $\theta$ near $\theta = \psi = 0$. Which $\gamma$ is now the
#    least that stops the overshooting?

# %% [markdown]
# **Answer 4.**
#
# 1. With $\Delta = f(a) - f(b)$, the pair contributes
#    $p(a) q(b) \operatorname{softplus}(-\Delta) + p(b) q(a) \operatorname{softplus}(\Delta)$. This is convex, and least
#    at $e^\Delta = p(a) q(b) / \bigl(p(b) q(a)\bigr)$. The proposed $f$ meets that for every pair at once. Only
#    differences of scores matter, so the constant is free.
# 2. Ignore the dials. Returning $w$ unchanged already gives the right distribution of latents.
# 3. Near the origin $\mathcal{L}_f \approx \log 2 + \psi\theta/2 + \gamma\psi^2$ and
#    $\mathcal{L}_G \approx \log 2 - \psi\theta/2$. So $\dot\theta = \psi/2$ and $\dot\psi = -\theta/2 - 2\gamma\psi$, giving
#    $\ddot\theta + 2\gamma\dot\theta + \theta/4 = 0$. Its roots are real from $\gamma = 1/2$ on, which is half of
#    what R1 alone needs.
#
# *Marking: the pair's loss 1, its minimum 2, the deaf generator 1, the equation 2, the weight 1.*

# %% [markdown]
# ### Task: `slope_penalty` (10 marks)
#
# The critic scores each row on its own. The penalty must be able to train the critic, and must send no gradient
# to whatever made `real` or `fake`. Either may arrive with or without `requires_grad`. Leave every `.grad` as it is.


# %%
def slope_penalty(critic, real, fake, dials, gamma):
    """critic(w, dials) gives (M,). real and fake: (M, D). dials: (M, k). Returns a scalar tensor."""
    # BEGIN SOLUTION
    both = torch.cat([real, fake]).detach().requires_grad_()
    scores = critic(both, dials.repeat(2, 1))
    (slope,) = torch.autograd.grad(scores.sum(), both, create_graph=True)
    return gamma * slope.square().sum(1).mean()  # the mean over both halves supplies the 1/2
    # END SOLUTION


check(slope_penalty)

# %% [markdown]
# ## 5. A game that is rigged
#
# Both networks work on whitened latents, $(w - \bar w) \, \Sigma^{-1/2}$, whose plain length is your ruler's. The
# editor starts by changing nothing.
#
# A dial's **miss** is the gap between its setting and the probe's reading. The
# **leak** is the change in three colours that have no dial: skin, shirt and background.

# %%
whiten = matrix_power(covariance, -0.5)
white_cloud = (cloud - centre) @ whiten


def perceptron(outputs):
    hidden = [nn.Linear(64 + 3, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU()]
    return nn.Sequential(*hidden, nn.Linear(128, outputs))


class Editor(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = perceptron(64)
        for weights in self.net[-1].parameters():
            nn.init.zeros_(weights)

    def forward(self, w, dials):
        return w + self.net(torch.cat([w, 4 * dials], 1))


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = perceptron(1 + 3)

    def forward(self, w, dials):
        scores = self.net(torch.cat([w, 4 * dials], 1))
        return scores[:, 0] + (scores[:, 1:] * dials).sum(1)


def train(step, steps, leash=0.01):
    """A trained editor, as a function of plain latents, and the two losses at each step."""
    torch.manual_seed(0)
    players, losses = (Editor(), Critic()), []
    optimisers = [torch.optim.Adam(p.parameters(), 1e-3, (0.5, 0.99), fused=True) for p in players]

    def penalty(critic, real, fake, dials):
        return slope_penalty(critic, real, fake, dials, 1.0)

    for done in range(steps):
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 1e-3 * min(1, 2 - 2 * done / steps)  # fade out
        chosen, others = torch.randint(len(survey), (128,)), torch.randint(len(cloud), (128,))
        batch = white_cloud[chosen], readings[chosen], white_cloud[others]
        losses.append([float(loss) for loss in step(*players, *optimisers, *batch, penalty, leash)])
    editor = players[0].requires_grad_(False)

    def steer(w, dials):
        return editor((w - centre) @ whiten, dials) @ root + centre

    return steer, torch.tensor(losses)


test_w = random_w(training_steps(200, quick=16))
test_dials, unedited = 1.6 * torch.rand(len(test_w), 3) - 0.8, read_factors(draw(test_w))
COLOURS = [FACTORS.index(name) for name in ("skin", "shirt", "background")]


def report(name, steer):
    """Print and return each dial's mean miss, and the mean leak."""
    found = read_factors(draw(steer(test_w, test_dials)))
    misses = (found[:, ON_DIAL] - test_dials).abs().mean(0)
    leak = (found - unedited)[:, COLOURS].abs().mean()
    dials = ", ".join(f"{dial} {miss:.2f}" for dial, miss in zip(NAMES, misses, strict=True))
    print(f"{name:>12}: misses {dials}; leak {leak:.2f}")
    return misses, leak


# %% [markdown]
# ### Task: `training_step` (12 marks)
#
# A colleague wrote the step below. It should make fakes for the real samples' dials, and move the critic once on
# $\mathcal{L}_f$. Then it should move the editor once on $\mathcal{L}_G$, as scored by the updated critic, and return
# both losses. It raises no error, but it has **three faults**.
#
# Run the next two cells as they are, and look at the symptoms before you ask `check`. Then mend one fault
# at a time, and note what each repair changes.


# %%
def training_step(
    editor, critic, editor_optimiser, critic_optimiser, real, dials, w, penalty, leash
):
    """real: (M, D), whose readings are dials: (M, k). w: (M, D), the latents to edit.

    Returns two numbers: the critic's loss, with its penalty, and the editor's.
    """
    # BEGIN SOLUTION
    fake = editor(w, dials)

    lead = critic(real, dials) - critic(fake.detach(), dials)
    critic_loss = F.softplus(-lead).mean() + penalty(critic, real, fake, dials)
    critic_optimiser.zero_grad()
    critic_loss.backward()
    critic_optimiser.step()

    lead = critic(real, dials) - critic(fake, dials)
    editor_loss = F.softplus(lead).mean() + leash * (fake - w).square().sum(1).mean()
    editor_optimiser.zero_grad()
    editor_loss.backward()
    editor_optimiser.step()
    return critic_loss.item(), editor_loss.item()
    # HANDOUT
    # fake = editor(w, dials).detach()
    #
    # lead = critic(real, dials) - critic(fake, dials)
    # critic_loss = F.softplus(-lead).mean() + penalty(critic, real, fake, dials)
    # critic_loss.backward()
    # critic_optimiser.step()
    # critic_optimiser.zero_grad()
    #
    # lead = critic(real, dials) - critic(fake, dials)
    # editor_loss = F.softplus(-lead).mean() + leash * (fake - w).square().sum(1).mean()
    # editor_loss.backward()
    # editor_optimiser.step()
    # editor_optimiser.zero_grad()
    # return critic_loss.item(), editor_loss.item()
    # END SOLUTION


# %%
by_short_run, losses = train(training_step, training_steps(400))
print("Final losses: critic {:.2f}, editor {:.2f}".format(*losses[-20:].mean(0)))
idle, short = report("No edit", lambda w, dials: w), report("Short run", by_short_run)
show.figure(
    sweep(by_short_run, cast[1]),
    caption="**After a short run.** With a right step, all three dials have begun to work.",
    alt="One face under each setting of three dials.",
)

# %%
check(training_step)

# %% [markdown]
# **Question 5 (6 marks).** Name the three faults. For each, say what it does to the game, and how you could
# notice it from the losses, the misses or the faces. One of them survives although every `backward` has its
# `zero_grad`: explain how.

# %% [markdown]
# **Answer 5.**
#
# - The fakes were detached for both turns, so no gradient reaches the editor. The dials do nothing, and the
#   misses equal those of no edit. The critic's weights still need gradients, so nothing raises an error.
# - The editor descended the critic's loss, and so helped to be caught. Once it can learn, the two losses fall
#   together, far below $\log 2$, while the dials miss by more than with no edit at all.
# - The critic's gradients were cleared after its own step. The editor's `backward` then leaves a gradient in
#   the critic, which joins its next step. With the editor's loss mended, that gradient teaches the critic to be
#   fooled. Its scores stay level, both losses stay near $\log 2$, and the dials do not work.
#
# *Marking: for each fault, 1 for naming it and 1 for its effect and symptom.*


# %% tags=["solution"]
def faulty(sign, stale):
    def step(editor, critic, editor_optimiser, critic_optimiser, real, dials, w, penalty, leash):
        fake = editor(w, dials)
        first = F.softplus(critic(fake.detach(), dials) - critic(real, dials)).mean()
        if not stale:
            critic.zero_grad()
        (first + penalty(critic, real, fake, dials)).backward()
        critic_optimiser.step()
        critic.zero_grad()
        second = F.softplus(sign * (critic(real, dials) - critic(fake, dials))).mean()
        editor.zero_grad()
        (second + leash * (fake - w).square().sum(1).mean()).backward()
        editor_optimiser.step()
        return first.item(), second.item()

    return step


if len(losses) > 2:
    assert (short[0] < 0.6 * idle[0]).all()
    helpful, falling = train(faulty(sign=-1, stale=False), len(losses))
    assert falling[-20:].mean() < 0.35 and report("Wrong sign", helpful)[0].mean() > idle[0].mean()
    fooled, level = train(faulty(sign=1, stale=True), len(losses))
    assert (level[-20:] - 0.693).abs().mean() < 0.03
    assert report("Stale", fooled)[0].mean() > 0.9 * idle[0].mean()

# %% [markdown]
# ## 6. Is the game worth playing?
#
# Now train properly, with and without the leash. The two runs take under a minute together.

# %% [markdown]
# **Question 6 (6 marks).**
#
# 1. *Before you run the next cell:* with no leash, describe an editor that no critic can catch, although its
#    leak is as large as that between two strangers. Predict how the two games and the lines will rank.
# 2. Run it. Report the misses and the leaks, and compare them and the pictures with your prediction.
# 3. Which of the three would you ship? What does the result say about $\mathcal{W}$, and which measurement in
#    lesson 8 might have told you so?

# %%
steps = training_steps(1500)
steerers = {
    "No leash": train(training_step, steps, leash=0.0)[0],
    "Leash": train(training_step, steps)[0],
    "Lines": by_line,
}
results = {name: report(name, steer) for name, steer in steerers.items()}
show.figure(
    sweep(steerers["Leash"], cast[1]),
    caption="**Dials that you trained**, on the leash.",
    alt="One face that turns, grows its hair and lightens it.",
)

wish = torch.tensor([-0.6, 0.7, 0.7]).expand(6, -1)
ordered = {"As drawn": cast} | {name: steer(cast, wish) for name, steer in steerers.items()}
show.figure(
    show.grid([draw(w) for w in ordered.values()], rows=list(ordered)),
    caption="**One order for the whole cast:** look left, with long fair hair. Who is still the same person?",
    alt="Six faces, and three versions of each that look left and have long fair hair.",
)

# %% [markdown]
# **Answer 6.**
#
# 1. Let the editor use $w$ only as noise, and draw any latent that has the readings $c$. Its pairs are
#    distributed like real ones, and the critic never sees which $w$ went in. So without the leash, nothing asks
#    for the same person.
# 2. All three obey the dials, with misses of roughly a third of those of no edit, or less. Without the leash,
#    skins, shirts and backgrounds drift. The leash cuts that leak by a third or more. The lines leak far
#    less still, and miss no more than either game.
# 3. The lines: they need no training, and are the best here. These three factors are close to linear in $w$, so
#    a network has little to add, and a short game brings errors of its own. Lesson 8's linear separability, or
#    its edits along fitted directions, pointed the same way. Run the simple baseline first.
#
# *Marking: the editor 2, any honest prediction 1, numbers and comparison 1, the verdict and its reason 2.*

# %% tags=["solution"]
if steps > 2:
    (free, free_leak), (held, held_leak), (straight, straight_leak) = results.values()
    assert straight.mean() < 1.05 * min(free.mean(), held.mean())
    assert max(free.mean(), held.mean()) < 0.4 * idle[0].mean()
    assert 1.5 * straight_leak < held_leak < 0.7 * free_leak

# %% [markdown]
# Before you hand in, restart and run all the cells, and read your marks here.

# %%
check(painted_conv, local_direction, truncate_outliers, shortest_edit, slope_penalty, training_step)
