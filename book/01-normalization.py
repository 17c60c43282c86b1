# %% [markdown]
# # 1 · Normalization
#
# Here is one scene under three kinds of light. Hardly a pixel has kept its value, yet you see the
# same animal each time. What is the simplest calculation that would let a network see it too?

# %% tags=["plot"]
import torch
from torch import nn
from torch.nn import functional as F

from course_lib import ops, show
from course_lib.data import emoji
from course_lib.data.pictures import from_bytes, open_picture, square, to_tensor
from course_lib.data.samples import sample_path
from course_lib.ops import normalization, unified

torch.manual_seed(0)


def photo(name, side=400):
    return to_tensor(square(open_picture(sample_path(name)), side))


def visible(y):
    """Standardised values run to about ±2, and a screen shows only ±1."""
    return 0.45 * y


LIGHTS = ["Haze", "Sunset", "Moonlight"]
contrast = torch.tensor([[0.4, 0.4, 0.35], [0.8, 0.65, 0.4], [0.25, 0.35, 0.5]])
brightness = torch.tensor([[0.5, 0.5, 0.55], [0.2, -0.15, -0.55], [-0.72, -0.55, -0.25]])
lit = photo("red-panda") * contrast[..., None, None] + brightness[..., None, None]
show.figure(
    show.grid(
        [lit, visible(ops.instance_norm(lit))],
        rows=["Input", "Normalized"],
        columns=LIGHTS,
        width=210,
    ),
    caption="**Six numbers held all the difference.** Each light scales and shifts the red, green "
    "and blue channels. Below, each channel has lost its own mean and been divided by its own "
    "standard deviation.",
    alt="A red panda in haze, at sunset and by moonlight. Below, three identical normalized copies.",
)

# %% tags=["check"]
same = ops.instance_norm(lit)
assert (lit - lit.roll(1, 0)).abs().mean() > 0.4 and (same - same.roll(1, 0)).abs().max() < 0.01

# %% [markdown]
# The calculation is called **instance normalization**. It splits a picture in two: a few statistics
# that say how it looks, and a remainder that says what is where. Much of this book grows from that
# split, because statistics that can be taken out can also be replaced.
#
# It belongs to a family of layers with one formula between them. We will see what tells them apart,
# what each forgets, and how the most famous of them can ruin a network that seemed to work.
#
# ## One formula
#
# A network holds a batch of $M$ pictures as numbers $X_{mnc}$, for picture $m$, position $n$ and
# channel $c$. There are $N = HW$ positions and $C$ channels. At the input the channels are colours.
# Deeper in, each is the response to some pattern, such as an edge or a patch of fur.
#
# Divide these numbers into sets. For each set $\Omega$, take the mean and the variance:
#
# $$
# \begin{aligned}
# \mu &= \frac{1}{\lvert \Omega \rvert} \sum_{\Omega} X_{mnc}, \\
# v &= \frac{1}{\lvert \Omega \rvert} \sum_{\Omega} (X_{mnc} - \mu)^2 .
# \end{aligned}
# $$ (norm-statistics)
#
# ```{literalinclude} ../course_lib/ops/normalization.py
# :pyobject: statistics
# ```
#
# The square root of $v$ is the standard deviation, or *deviation* for short.
#
# Now *standardise* every entry: subtract its set's mean and divide by its set's deviation. Then
# give each channel a learned **gain** $\Style{\gamma_c}$ and **bias** $\Style{\beta_c}$:
#
# $$
# Y_{mnc} = \Style{\gamma_c} \, \frac{X_{mnc} - \mu}{\sqrt{v + \epsilon}} + \Style{\beta_c} .
# $$ (norm-formula)
#
# ```{literalinclude} ../course_lib/ops/normalization.py
# :pyobject: normalize
# ```
#
# The small $\epsilon$, usually $10^{-5}$, keeps a flat input from dividing by zero. The gain and
# bias let the network choose each channel's size and level. They cannot bring back a picture's own
# statistics, because they are the same for every picture.
#
# ## Which entries share statistics?
#
# Only one choice is left, the sets, and it is the whole difference between the layers. Move the
# switch to see which entries share a mean and a variance with the one that is ringed.

# %% tags=["plot"]
NORMS = {
    "batch": ops.batch_norm,
    "layer": ops.layer_norm,
    "instance": ops.instance_norm,
    "group": lambda x, **options: ops.group_norm(x, 2, **options),
    "per token": lambda x, **options: ops.layer_norm(x, per_token=True, **options),
}
SETS = {
    "batch": "one channel, in every picture",
    "layer": "the whole of one picture",
    "instance": "one channel of one picture",
    "group": "some channels of one picture",
    "per token": "one position of one picture",
}
thumbnails = [photo(name, 200) for name in ("castle", "red-panda", "horses")]


def partners(name):
    """Which inputs change the ringed output? As three matrices of 8 positions by 6 channels."""
    x = torch.randn(3, 6, 2, 4, dtype=torch.float64, requires_grad=True)
    (slope,) = torch.autograd.grad(NORMS[name](x)[1, 1, 0, 2], x)
    return slope.flatten(2).mT != 0


def sharing(name):
    d = show.Diagram(16, 8.6)
    d.text((8.4, 8.15), f"{name.capitalize()}: {SETS[name]}", show.STYLE, weight="bold")
    for m, (picture, shared) in enumerate(zip(thumbnails, partners(name), strict=True)):
        at = 3.9 + 4.5 * m
        d.picture((at, 6.4), picture, size=2.2)
        d.matrix((at, 2.95), 0.12 * torch.ones(8, 6), show.GREY, cell=0.52)
        rows, columns = shared.nonzero().T
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            place = at + (column - 2.5) * 0.52, 2.95 - (row - 3.5) * 0.52
            d.matrix(place, [[0.9]], show.STYLE, cell=0.52)
        d.text((at, 0.45), "$C$ channels", show.GREY)
    d.text((1.8, 2.95), "$N$ positions", show.GREY, rotation=90)
    d.text((1.8, 6.4), "$M$ pictures", show.GREY, rotation=90)
    d.axes.plot(8.4 - 0.78, 2.95 + 0.78, "o", ms=8, mfc="none", mec=show.PAPER, mew=2)
    return d


show.slider(
    sharing,
    NORMS,
    "Norm",
    caption="**Five ways to slice one tensor.** The red entries are found by differentiating the "
    "library's own layers: they are the inputs on which the ringed output depends.",
    alt="Three pictures, each above its matrix of positions by channels, with the entries that "
    "share statistics in red.",
)

# %% tags=["check"]
counts = {name: partners(name).sum().item() for name in NORMS}
assert counts == {"batch": 3 * 8, "layer": 8 * 6, "instance": 8, "group": 8 * 3, "per token": 6}
assert [name for name in NORMS if partners(name)[0].any()] == ["batch"]
for groups, norm in [(1, ops.layer_norm), (3, ops.instance_norm)]:
    assert torch.allclose(ops.group_norm(lit, groups), norm(lit), atol=1e-4)

# %% [markdown]
# | Norm | Averages over | At home in |
# |---|---|---|
# | Batch {cite:p}`ioffe2015batch` | $m, n$ | Classifiers trained on large batches |
# | Layer {cite:p}`ba2016layer` | $n, c$ | Networks that must not depend on a batch |
# | Instance {cite:p}`ulyanov2016instance` | $n$ | Style transfer and translation |
# | Group {cite:p}`wu2018group` | $n$, some $c$ | Large networks trained on small batches |
# | Layer, per token | $c$ | Transformers |
#
# In code, a set is a tuple of axes of the tensor `(M, C, H, W)`. `INSTANCE` is `(2, 3)`, `LAYER` is
# `(1, 2, 3)`, `TOKEN` is `(1,)` and `BATCH` is `(0, 2, 3)`.
#
# ```{literalinclude} ../course_lib/ops/normalization.py
# :pyobject: instance_norm
# ```
#
# ```{literalinclude} ../course_lib/ops/normalization.py
# :pyobject: layer_norm
# ```
#
# :::{warning}
# "Layer norm" names two different layers. For convolutional networks it has usually meant the whole
# picture. In a transformer it means the channels at one position, or *token*. Its gain and bias
# vary too: one pair for the whole layer, one for each channel as here, or one for each entry. Look
# at the axes and the shapes before you port a model.
# :::
#
# Group norm lies between two of the others. With one group it is layer norm, and with $C$ groups it
# is instance norm.
#
# ## What each one forgets
#
# Replace every entry of one set by $aX + b$, with $a > 0$. The mean becomes $a\mu + b$ and the
# variance $a^2 v$. Leaving out $\epsilon$,
#
# $$
# \frac{(aX + b) - (a\mu + b)}{\sqrt{a^2 v}} = \frac{X - \mu}{\sqrt{v}} .
# $$ (norm-invariance)
#
# So **a normalization forgets every scale and shift that is constant on each of its sets**. Split
# the sets, and it forgets more. Try to predict what each layer does to our three lights.

# %% tags=["plot"]
show.slider(
    lambda name: show.grid(lit if name == "none" else visible(NORMS[name](lit)), columns=LIGHTS),
    ["none", "batch", "layer", "instance", "per token"],
    "Norm",
    start=2,
    caption="**From forgetting little to forgetting too much.** Batch norm changes all three "
    "pictures alike, so they stay different. Layer norm evens out the exposure and keeps the tint. "
    "Instance norm removes the tint too. Per token, a pixel keeps only its hue.",
    alt="The three lit pictures of the red panda after the chosen normalization.",
)

# %% tags=["check"]
batch, layer, instance = (NORMS[name](lit).mean((2, 3)) for name in ("batch", "layer", "instance"))
assert batch.mean(1).std() > 0.5 and layer.mean(1).abs().max() < 1e-4
assert layer[1, 0] > layer[1, 2] + 0.5 and instance.abs().max() < 1e-4

# %% [markdown]
# We can test the rule itself. Draw scales and shifts that vary along some axes only, and see which
# layers give the same output as before.


# %%
def forgets(norm, shape):
    x = torch.randn(4, 6, 5, 5, dtype=torch.float64)
    a, b = torch.rand(shape) + 0.5, torch.randn(shape)
    return torch.allclose(norm(a * x + b, eps=0), norm(x, eps=0))


changes = {
    "Batch's tint": (1, 6, 1, 1),
    "Picture's exposure": (4, 1, 1, 1),
    "Picture's tint": (4, 6, 1, 1),
    "Uneven light": (4, 1, 5, 5),
}
forgotten = {
    change: [name for name, norm in NORMS.items() if forgets(norm, shape)]
    for change, shape in changes.items()
}

# %% tags=["plot"]
show.table(
    [
        [change, varies, ", ".join(names)]
        for (change, names), varies in zip(
            forgotten.items(), ["$c$", "$m$", "$m, c$", "$m, n$"], strict=True
        )
    ],
    ["Change", "Varies with", "Forgotten by"],
    "**Only instance norm forgets each picture's own tint.**",
)

# %% tags=["check"]
assert list(forgotten.values()) == [
    ["batch", "instance"],
    ["layer", "instance", "group", "per token"],
    ["instance"],
    ["per token"],
]

# %% [markdown]
# ### Why forgetting helps training
#
# Equation {eq}`norm-invariance` also applies to the network's own mistakes. If a layer's weights
# are 1.5 times too large, twenty such layers multiply the signal by $1.5^{20}$, over three
# thousand. With a normalization after each, the size of the weights does not matter at all.


# %%
def signal(size, norm):
    """The deviation after each of 20 random layers, with weights `size` times the stable size."""
    x, deviations = torch.randn(4, 32, 12, 12), []
    for _ in range(20):
        weight = size * torch.randn(32, 32, 3, 3) * (2 / (32 * 9)) ** 0.5
        x = norm(F.conv2d(F.pad(x, [1] * 4, "circular"), weight)).relu()
        deviations.append(x.std().item())
    return deviations


# %% tags=["plot"]
depths, panels = {}, []
for title, norm in [("No normalization", nn.Identity()), ("Batch norm", ops.batch_norm)]:
    axes = show.plot(title, (3.4, 2.4), xlabel="layer", yscale="log", ylim=(1e-5, 1e5))
    for size, dashes in [(1.5, "-"), (1, "--"), (0.67, ":")]:
        depths[title, size] = signal(size, norm)
        axes.plot(range(1, 21), depths[title, size], dashes, label=f"weights × {size}")
    axes.set(xticks=[1, 5, 10, 15, 20], ylabel="deviation")
    panels.append(axes)
panels[1].legend(loc="upper left")
show.figure(
    *panels,
    caption="**Errors of scale no longer compound.** With batch norm, the three curves lie on top of "
    "one another.",
    alt="Without normalization the signal explodes or vanishes with depth. With it, it stays level.",
)

# %% tags=["check"]
assert depths["No normalization", 1.5][-1] > 100 and depths["No normalization", 0.67][-1] < 0.01
assert all(0.5 < d < 0.7 for size in (1.5, 1, 0.67) for d in depths["Batch norm", size])

# %% [markdown]
# Batch norm was first explained as a cure for the drift of each layer's inputs during training.
# {cite:t}`santurkar2018batch` put such drift back on purpose and found that the benefit remained,
# so treat that story with care. The indifference to scale is exact, and exercise 3 follows it
# further.
#
# ## Batch norm depends on the batch
#
# Batch norm is the only one of the five whose sets cross from one picture to another. What it makes
# of a picture therefore depends on the company that the picture keeps.

# %%
castle = photo("castle")
company = {
    "Alone": lit[:0],
    "With haze": lit[[0, 0, 0]],
    "With sunsets": lit[[1, 1, 1]],
    "With nights": lit[[2, 2, 2]],
}
batches = [torch.cat([castle[None], others]) for others in company.values()]
castles = torch.stack([ops.batch_norm(batch)[0] for batch in batches])

# %% tags=["plot"]
show.figure(
    show.grid(visible(castles), columns=list(company)),
    caption="**One input, four outputs.** The castle is pushed away from whatever shares its "
    "batch: darker beside haze, bluer beside sunsets, brighter beside nights.",
    alt="Four copies of a castle: neutral, dark, blue and bright.",
)

# %% tags=["check"]
alone, hazy, sunset, night = castles.mean((2, 3))
assert (hazy < alone - 0.5).all() and (night > alone + 0.3).all() and sunset[2] > sunset[0] + 0.5
assert torch.allclose(castles[0], ops.instance_norm(castle[None])[0])
for batch in batches:
    assert torch.allclose(ops.instance_norm(batch)[0], castles[0], atol=1e-5)

# %% [markdown]
# With random company the push is noise. How large is it? A channel's batch mean $\mu_c$ is the
# average of the $M$ pictures' own means $\mu_{mc}$. The variances of independent numbers add, so if
# the pictures are drawn independently, its variance from batch to batch is
#
# $$
# \operatorname{Var}(\mu_c) = \frac{\operatorname{Var}(\mu_{mc})}{M} .
# $$ (norm-noise)
#
# It is tempting to count $MN$ samples, but the positions of one picture are not independent. A dark
# picture is dark at all of them. We measure this on the book's emoji, which come in five styles.


# %% tags=["setup"]
def emoji_set(split):
    """Pictures at 32 px, sorted by style, and the number of each one's style."""
    keep = [i for i, concept in enumerate(emoji.concepts()) if concept.split == split]
    styles = [torch.from_numpy(emoji.pixels(style)[keep]) for style in emoji.STYLES]
    pictures = [F.avg_pool2d(from_bytes(style.permute(0, 3, 1, 2)), 2) for style in styles]
    return torch.cat(pictures).contiguous(), torch.arange(5).repeat_interleave(len(keep))


(train_x, train_y), (test_x, test_y) = emoji_set("train"), emoji_set("test")

# %% tags=["plot"]
sizes, red = torch.tensor([1, 2, 4, 8, 16, 32, 64]), train_x[:, :1]


def batch_mean(size):
    batch = red[torch.randint(len(red), (size,))]
    return normalization.statistics(batch, normalization.BATCH).mean


noise = torch.stack([torch.cat([batch_mean(m) for _ in range(300)]).std() for m in sizes.tolist()])
noise = noise / red.std()
predicted = red.mean((1, 2, 3)).std() / red.std() / sizes.sqrt()
naive = 1 / (sizes * 32 * 32).sqrt()
axes = show.plot("Noise in the batch mean", (3.6, 2.7), xscale="log", yscale="log")
axes.plot(sizes, predicted, label="$M$ independent pictures")
axes.plot(sizes, noise, "o", color=show.MAGENTA, label="measured")
axes.plot(sizes, naive, "--", color=show.GREY, label="$MN$ independent pixels")
axes.set(xlabel="batch size $M$", ylabel="in standard deviations", ylim=(2e-3, 20))
axes.set_xticks(sizes.tolist(), sizes.tolist())
axes.minorticks_off()
axes.legend(loc="upper right")
examples = [[emoji.pixels(style)[i] for style in emoji.STYLES] for i in (0, 1, 2, 3)]
examples = from_bytes(torch.stack([torch.stack([torch.tensor(p) for p in r]) for r in examples]))
show.figure(
    show.grid(examples.movedim(-1, 2), columns=emoji.STYLES, width=60),
    axes,
    caption="**Pictures count, not pixels.** The noise in the red channel's mean is about fifteen "
    "times what independent pixels would give, and four times the batch only halves it.",
    alt="Emoji in five styles, and a plot in which the noise falls as one over the root of M.",
)

# %% tags=["check"]
assert ((noise / predicted - 1).abs() < 0.25).all()
assert (noise / naive).min() > 10 and (noise / naive).max() < 22

# %% [markdown]
# ### Running statistics
#
# A finished model should give each picture one answer. So during training, batch norm keeps a
# moving average of the statistics, with a rate $\rho$ that PyTorch calls the momentum:
#
# $$
# \bar\mu_c \leftarrow (1 - \rho)\,\bar\mu_c + \rho\,\mu_c ,
# $$ (norm-running)
#
# and likewise for the variance. In testing it uses these in place of the batch's.
#
# ```{literalinclude} ../course_lib/ops/normalization.py
# :pyobject: update_running
# ```
#
# ```{literalinclude} ../course_lib/ops/normalization.py
# :pyobject: batch_statistics
# ```
#
# This is the switch that `model.train()` and `model.eval()` throw. **The function that is tested is
# not the function that was trained.** They are close only if a training batch resembles the whole
# data set.
#
# ### The train/test gap
#
# Let us break that condition on purpose. A small network learns to name an emoji's style. Every run
# takes 200 steps of 32 pictures, and we vary who shares statistics: all 32 pictures, pairs, or each
# picture alone. One more run shares among all 32, but each batch holds a single style. The last
# uses group norm.


# %% tags=["setup"]
class Norm(nn.Module):
    """Batch norm among `share` of a batch's 32 pictures, or group norm if `share` is None."""

    def __init__(self, channels, share):
        super().__init__()
        self.share = share
        self.gain = nn.Parameter(torch.ones(channels, 1, 1))
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1))
        self.running = normalization.start_running(channels * 32 // share) if share else None

    def forward(self, x):
        if self.share is None:
            return self.gain * ops.group_norm(x, 4) + self.bias
        # Side by side along the channels, the small batches are normalized separately in one call.
        folded = x.reshape(self.share, -1, *x.shape[2:])
        y = ops.batch_norm(folded, running=self.running, training=self.training)
        return self.gain * y.view_as(x) + self.bias


@torch.no_grad()
def accuracy(net, order):
    """On the test emoji, taken in this order in full batches of 32."""
    hits = [net(test_x[i]).argmax(1) == test_y[i] for i in order.split(32) if len(i) == 32]
    return torch.cat(hits).float().mean()


def scores(net):
    shuffled, by_style = torch.randperm(len(test_x)), torch.arange(len(test_x))
    running = accuracy(net.eval(), shuffled)  # first, as training mode moves the running statistics
    return torch.stack([accuracy(net.train(), shuffled), accuracy(net, by_style), running])


# %%
def train(share, one_style=False, steps=200):
    layers = []
    for before, after in [(3, 16), (16, 32), (32, 32)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1), Norm(after, share), nn.ReLU()]
    net = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 5))
    optimiser = torch.optim.Adam(net.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for step in range(steps):
        allowed = train_y == step % 5 if one_style else train_y >= 0
        batch = allowed.float().multinomial(32)
        optimiser.zero_grad()
        F.cross_entropy(net(train_x[batch]), train_y[batch]).backward()
        optimiser.step()
        schedule.step()
    return net


runs = {"32 mixed": [32], "Pairs": [2], "Alone": [1], "32 of a style": [32, True], "Group": [None]}
results = {name: sum(scores(train(*run)) for _ in range(3)) / 3 for name, run in runs.items()}

# %% tags=["plot"]
MODES = ["batch statistics, styles mixed", "batch statistics, one style", "running statistics"]
FILLS = [
    {"color": show.INK},
    {"color": (show.MAGENTA, 0.15), "edgecolor": show.MAGENTA},
    {"color": (show.OLIVE, 0.7), "edgecolor": show.OLIVE},
]
panels = []
for title, names in [
    ("Trained on mixed batches", ["32 mixed", "Pairs", "Alone"]),
    ("Two other ways to train", ["32 of a style", "Group"]),
]:
    axes = show.plot(title, (3.4, 3.2), ylim=(0, 126), ylabel="test accuracy (%)")
    for place, fill in enumerate(FILLS):
        heights = [100 * results[name][place].item() for name in names]
        at = torch.arange(len(names)) + 0.28 * (place - 1)
        axes.bar_label(axes.bar(at, heights, 0.24, label=MODES[place], **fill), fmt="%.0f")
    axes.axhline(20, color=show.GREY, ls=":", lw=1, zorder=0.9)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks([0, 20, 40, 60, 80])
    axes.grid(visible=False, axis="x")
    axes.legend(loc="upper left", borderaxespad=0)
    panels.append(axes)
show.figure(
    *panels,
    caption="**The same weights, tested in three ways.** Each cluster is one way of training, "
    "averaged over three runs and scored on unseen emoji. Guessing gets 20%.",
    alt="Bar charts. Networks with batch norm score very differently in the three tests, and the "
    "network with group norm scores the same in all.",
)

# %% tags=["check"]
mixed, one_style, running = results["32 mixed"]
assert running > 0.7 and abs(running - mixed) < 0.08 and one_style < 0.35
assert results["Pairs"][2] > results["Pairs"][0] + 0.03 and results["Pairs"][2] < running - 0.03
assert results["Alone"][2] < results["Alone"][0] - 0.03 and results["Alone"][0] < running - 0.1
mixed, one_style, running_after_sorted = results["32 of a style"]
assert one_style > max(mixed, running_after_sorted) + 0.05 and running_after_sorted < 0.4
assert results["Group"].max() - results["Group"].min() < 0.03
assert results["Group"].max() < running - 0.05

# %% [markdown]
# Take the five ways of training in turn.
#
# - **With 32 mixed pictures, all is well.** The running statistics do about as well as the batch's.
#   But hand this network a batch of one style in training mode, and it falls nearly to guessing.
#   The batch mean subtracts just what the pictures have in common, which is the answer.
# - **With pairs, training is noisy** and the network ends up worse. The running statistics remove
#   the noise in testing, so here the gap is in our favour.
# - **Alone, batch norm is instance norm.** The network learns on pictures that have each lost their
#   own statistics. In testing those come back, and accuracy drops.
# - **Trained on one style at a time**, the network does best in that company. With running
#   statistics it is little better than a guess. The training loop never uses them, so it gives
#   no warning.
# - **Group norm has no gap**, because it has no modes. It is not free, though: in this short run it
#   learns much less than batch norm with a good batch.
#
# Two of these cases will return. The networks of Part III, which translate one kind of picture into
# another, often train on one picture at a time. One of them, [Pix2Pix](11-pix2pix.py), keeps the
# batch's statistics in testing {cite:p}`isola2017pix2pix`. And a network that learns to tell real
# pictures from generated ones, as in [lesson 6](06-adversarial-training.py), usually sees a batch
# of each kind in turn.
#
# ## The matrix form
#
# Now take one picture, and write its features as a matrix $X$ with $N$ rows and $C$ columns. Column
# $x_c$ is one channel. In batch, layer, instance and group norm, a whole column shares one mean
# $\mu_c$ and one deviation $\sigma_c = \sqrt{v_c + \epsilon}$. Multiply out equation
# {eq}`norm-formula`:
#
# $$
# y_c = \frac{\gamma_c}{\sigma_c} \, x_c
# + \Bigl(\beta_c - \frac{\gamma_c \mu_c}{\sigma_c}\Bigr) \mathbf{1}_N .
# $$
#
# To scale each column by its own number is to multiply on the right by a diagonal matrix. The
# second term adds the same row at every position, since $\mathbf{1}_N$ is a column of $N$ ones. So
#
# $$
# \begin{aligned}
# Y &= X \Style{T} + B, \\
# \Style{T} &= \operatorname{diag}(\gamma_c / \sigma_c), \\
# B &= \mathbf{1}_N (\beta^\top - \mu^\top \Style{T}) .
# \end{aligned}
# $$ (norm-matrix)
#
# ```{literalinclude} ../course_lib/ops/unified.py
# :pyobject: from_statistics
# ```

# %% tags=["plot"]
small = torch.randn(1, 4, 2, 4) * torch.tensor([0.5, 2, 1, 0.7]).view(4, 1, 1)
small = small + torch.tensor([1.0, -2, 2, -0.5]).view(4, 1, 1)
factors = unified.instance_norm(small)
d = show.Diagram(16, 5.6)
for at, matrix, name, meaning, colour in [
    (2.0, factors.output(), "$Y$", "normalized", show.INK),
    (6.3, factors.X, "$X$", "features", show.INK),
    (9.2, factors.T, "$T$", "a scale for\neach channel", show.STYLE),
    (13.6, factors.B, "$B$", "one row,\nrepeated", show.GREY),
]:
    d.matrix((at, 3), matrix.abs() / matrix.abs().max(), colour, cell=0.44)
    d.text((at, 5.2), name, colour, size=20)
    d.text((at, 1.1), meaning, colour, va="top")
d.text((4.15, 3), "$=$", size=20)
d.text((11.4, 3), "$+$", size=20)
show.figure(
    d,
    caption="**Instance norm of eight positions and four channels.** Stronger squares are larger "
    "in magnitude. A matrix on the right acts on channels, and moves nothing between positions.",
    alt="Y equals X times a diagonal matrix T, plus a matrix B whose rows are all equal.",
)

# %% [markdown]
# The library hands back these factors for any picture. For the moonlit panda, $\Style{T}$ stretches
# the red channel most, since the light had squeezed it most.

# %%
A, X, T, B = unified.instance_norm(lit, picture=2)
Y = ops.instance_norm(lit)[2].flatten(1).T
print("T =", T.numpy().round(2), sep="\n")
print(f"Largest error of X T + B: {(X @ T + B - Y).abs().max():.0e}")

# %% tags=["check"]
assert torch.allclose(X @ T + B, Y, atol=1e-4) and T.diag().argmax() == 0
assert torch.allclose(ops.instance_norm(2 * lit)[2].flatten(1).T, Y, atol=0.01)
assert torch.allclose(unified.instance_norm(2 * lit, picture=2).T, T / 2, rtol=0.01)

# %% [markdown]
# **This does not make the layer linear.** $\Style{T}$ and $B$ are computed from $X$. Double $X$,
# and $\Style{T}$ halves, so that $Y$ stays as it was. Only batch norm in testing has fixed factors.
#
# The factor `A` in that cell multiplies $X$ from the left, and here it is the identity. The full
# form is $Y = \Content{A} X \Style{T} + B$. Lessons 2 and 3 take $\Style{T}$ and $B$ from *another*
# picture, which transfers its style, and lesson 4 puts $\Content{A}$ to work, which is attention.
#
# ## Where it fails
#
# We have seen batch norm fail when a batch is unlike the data. Instance norm has no batch, but it
# has the same weakness one level down: every output depends on the *whole picture*. Cut a large
# photograph into tiles to save memory, and each tile gets different statistics.

# %%
scene = photo("castle", 480)[None]
whole = ops.instance_norm(scene)
strips = [[ops.instance_norm(tile) for tile in row.chunk(3, 3)] for row in scene.chunk(3, 2)]
tiled = torch.cat([torch.cat(row, 3) for row in strips], 2)

# %% tags=["plot"]
show.figure(
    show.grid(visible(torch.cat([whole, tiled])), columns=["Whole", "In nine tiles"], width=300),
    caption="**Seams, and a storm in a clear sky.** Every tile is forced to the same mean and "
    "contrast, so faint marks in a flat tile are magnified most.",
    alt="A normalized castle, and the same picture normalized in nine tiles that do not match.",
)


# %% tags=["check"]
def seam(y):
    return (y[..., 160, :] - y[..., 159, :]).abs().mean()


sky = (..., slice(0, 160), slice(320, 480))
assert (
    seam(tiled) > 3 * seam(whole)
    and tiled[sky].std((2, 3)).mean() > 2 * whole[sky].std((2, 3)).mean()
)

# %% [markdown]
# The cure is to compute the statistics once, on the whole picture, and use them in every tile.
#
# The other failure is the success that we began with. A layer that forgets exposure and tint cannot
# tell day from night. That is what a stylizing network wants. It is harmful when the level is the
# evidence, as in a CT scan, where a pixel's value says what tissue it is. To choose a
# normalization, ask what your network can afford to forget.
#
# ## Exercises
#
# **1. By hand.** Apply instance norm, with $\epsilon = 0$, to the channel $(1, 2, 3, 4)$. Do it
# again after multiplying the channel by 1.5, by $-1$, and entry by entry by $(2, 1, 1, 1)$. Which
# of these *gates* survive?
#
# :::{dropdown} Solution
# The mean is $5/2$ and the variance $5/4$, which gives $(-3, -1, 1, 3)/\sqrt5$. The gate 1.5
# changes nothing, and $-1$ flips the signs. The last gate makes $(2, 2, 3, 4)$, with mean $11/4$
# and variance $11/16$, and the result is $(-3, -3, 1, 5)/\sqrt{11}$. A positive gate in front of
# instance norm has an effect only if it varies across positions.
# :::

# %% tags=["solution"]
channel = torch.tensor([1.0, 2, 3, 4]).view(1, 1, 1, 4)
plain = torch.tensor([-3, -1, 1, 3]) / 5**0.5
uneven = torch.tensor([2, 1, 1, 1]), torch.tensor([-3, -3, 1, 5]) / 11**0.5
for gate, expected in [(1, plain), (1.5, plain), (-1, -plain), uneven]:
    assert torch.allclose(ops.instance_norm(gate * channel, eps=0), expected)

# %% [markdown]
# **2. The odd one out.** Per-token layer norm was missing from equation {eq}`norm-matrix`. Write it
# as $\Content{A} X \Style{T} + B$.
#
# :::{dropdown} Solution
# Row $n$ has its own $\mu_n$ and $\sigma_n$, and scaling rows is a multiplication from the left. So
# $\Content{A} = \operatorname{diag}(1/\sigma_n)$, $\Style{T} = \operatorname{diag}(\gamma)$ and
# $B_{nc} = \beta_c - \gamma_c \mu_n / \sigma_n$.
#
# The factors are not unique. Subtracting a row's mean is itself a mixing of channels, so the same
# $\Content{A}$ works with
# $\Style{T} = (I_C - \mathbf{1}\mathbf{1}^\top / C) \operatorname{diag}(\gamma)$ and
# $B = \mathbf{1}_N \beta^\top$.
# :::

# %% tags=["solution"]
x, (gain, bias) = torch.randn(1, 6, 3, 3), torch.randn(2, 6)
A, X, T, B = unified.layer_norm(x, gain, bias, per_token=True)
Y = F.layer_norm(X, (6,), gain, bias)
assert torch.allclose(A @ X @ T + B, Y, atol=1e-4)
assert torch.allclose(A @ X @ (torch.eye(6) - 1 / 6) @ T + bias, Y, atol=1e-4)

# %% [markdown]
# **3. Weights without a size.** A convolution with weights $w$ feeds a batch norm, so the loss
# obeys $\mathcal{L}(aw) = \mathcal{L}(w)$ for $a > 0$. Show that the gradient is perpendicular to
# $w$. What does plain gradient descent then do to $\lVert w \rVert$, and to the speed of learning?
#
# :::{dropdown} Solution
# Differentiate with respect to $a$ at $a = 1$: $w \cdot \nabla\mathcal{L}(w) = 0$. By Pythagoras,
# every step makes $w$ longer. Differentiate with respect to $w$ instead:
# $\nabla\mathcal{L}(aw) = \nabla\mathcal{L}(w)/a$. A longer $w$ takes a shorter step and needs a
# longer one to turn by the same angle, so the effective learning rate falls as
# $1/\lVert w \rVert^2$. Here weight decay does not simplify the function. It keeps the learning
# rate up.
# :::

# %% tags=["solution"]
x, target = torch.randn(2, 4, 3, 8, 8, dtype=torch.float64)
w = torch.randn(3, 3, 3, 3, dtype=torch.float64)
slope = torch.func.grad(
    lambda w: F.mse_loss(ops.batch_norm(F.conv2d(x, w, padding=1), eps=0), target)
)
assert (w * slope(w)).sum().abs() < 1e-10 and torch.allclose(slope(3 * w), slope(w) / 3)

# %% [markdown]
# **4. Smuggling.** A network wants one channel to come out of instance norm ten times weaker, for
# this picture only. It may overwrite one of the $N$ positions. What should it write?
#
# :::{dropdown} Solution
# A spike. If the channel had mean 0 and variance 1, then one entry of height $h$ raises the
# variance to about $1 + h^2/N$. With $h = \sqrt{99 N}$ that is 100, and everything else is divided
# by ten. One position controls the size of all the others. [Lesson 9](09-stylegan2.py) meets a
# picture generator, StyleGAN, that seems to have learned this trick, and that leaves a blob where
# it hides the spike.
# :::

# %% tags=["solution"]
x = ops.instance_norm(torch.randn(1, 1, 64, 64))
x[..., 0, 0] = (99 * 64 * 64) ** 0.5
rest = ops.instance_norm(x).flatten()[1:].std()
print(f"The other positions come out with deviation {rest:.3f}.")
assert abs(rest - 0.1) < 0.005

# %% [markdown]
# ## Practice
#
# [Assignment 1](assignments.md) covers this lesson and lesson 4.
