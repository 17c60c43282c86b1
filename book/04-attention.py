# %% [markdown]
# # 4 · Attention and the unified transform
#
# Point at one spot of a picture and ask: where else is there something like this? A convolution
# cannot answer, because it sees only a spot's neighbours. What kind of layer could?

# %% tags=["plot"]
import math
import time

import torch
from PIL import Image, ImageDraw, ImageOps
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from course_lib import ops, show
from course_lib.data.pictures import open_picture, to_picture, to_tensor
from course_lib.data.samples import PHOTOS, sample_path
from course_lib.nets.attention import Attention
from course_lib.nets.vgg import load_vgg
from course_lib.ops import unified
from course_lib.ops.attention import SCORES, as_maps, as_rows, attend, attention_weights

torch.manual_seed(0)
vgg = load_vgg("relu4_1")


def picture(name, size=(576, 384)):
    fitted = ImageOps.fit(open_picture(sample_path(name)), size, Image.Resampling.LANCZOS)
    return to_tensor(fitted)[None]


def describe(x, layer):
    """A row for each position: VGG's channels at `layer`, standardised over the picture."""
    return as_rows(ops.instance_norm(vgg(x, [layer])[0]))[0]


castle = picture("castle")
features, backdrop = describe(castle, "relu4_1"), castle[0]
QUERIES = {  # row and column, on a grid of 48 by 72
    "sky": (5, 54),
    "spire": (9, 23),
    "roof": (18, 30),
    "windows": (24, 28),
    "lake": (24, 8),
    "forest": (40, 36),
}


def weights_of(name, temperature=0.15):
    row, column = QUERIES[name]
    query = features[None, 72 * row + column]
    return attention_weights(query, features, "cosine", temperature).view(48, 72)


def ringed(x, name):
    drawing = to_picture(x)
    row, column = (8 * index + 4 for index in QUERIES[name])
    for radius, colour, width in [(21, "black", 10), (19, "white", 6)]:
        box = column - radius, row - radius, column + radius, row + radius
        ImageDraw.Draw(drawing).ellipse(box, outline=colour, width=width)
    return drawing


def attention_map(name, temperature=0.15):
    """Blue starts at the average weight, and is full at eight times that."""
    strength = ((weights_of(name, temperature) * 48 * 72).log() / math.log(8)).clamp(0, 1)
    strength = strength.repeat_interleave(8, 0).repeat_interleave(8, 1)
    grey = backdrop.mean(0)
    blue = to_tensor(Image.new("RGB", (1, 1), show.CONTENT)) + 0.2 * (grey - 1)
    return ringed(torch.lerp((0.22 * grey + 0.76).expand(3, -1, -1), blue, strength), name)


def pair(*panels):
    """Titled pictures that stand side by side on a desk, and one above the other on a phone."""
    return [show.grid([x], columns=[title], width=335) for title, x in panels]


show.slider(
    lambda name: pair(
        ("The query", ringed(backdrop, name)), ("Where it looks", attention_map(name))
    ),
    QUERIES,
    "Query",
    start=3,
    caption="**Move the query.** Dark blue marks the positions that get more than an average share of "
    "its attention. Windows find windows, and the lake finds its other half behind the castle.",
    alt="A castle with a ring on one spot, and a pale copy on which similar spots are dark blue.",
)

# %% tags=["check"]
regions = {
    "sky": (slice(0, 14), slice(30, 72)),
    "windows": (slice(20, 32), slice(16, 52)),
    "forest": (slice(34, 48), slice(0, 72)),
    "lake": (slice(22, 25), slice(58, 72)),  # on the far side of the castle
}
for name, region in regions.items():
    assert weights_of(name)[region].mean() > 1.7 / (48 * 72), name

# %% [markdown]
# The layer is **attention**, and each of those maps is one row of a matrix $\Content{A}$. So far
# the work has been done by a matrix on the right of the features $X$, which treats every position
# alike. Attention multiplies from the left, and carries information from one position to another.
# With it, all the operations of this part become one equation.
#
# ## Queries, keys and values
#
# Recall that $X$ has $N$ rows, one for each position, and $C$ columns. We want each output row to
# be an average of input rows, weighted by how relevant they are. Three learned matrices give each
# position three roles {cite:p}`vaswani2017attention`:
#
# $$
# \begin{aligned}
# Q &= X W_Q && \text{what I seek}, \\
# K &= X W_K && \text{what I offer}, \\
# V &= X W_V && \text{what I hand over}.
# \end{aligned}
# $$
#
# $W_Q$ and $W_K$ are $C \times d$, and $W_V$ has a column for each channel of the output.
#
# A **query** $q^i$ and a **key** $k^j$ are rows of $Q$ and $K$, and a score $s_{ij}$ says how well
# they match. A softmax turns the scores of one query into positive weights that sum to one:
#
# $$
# \Content{A_{ij}} = \frac{\exp(s_{ij} / \tau)}{\sum_{l} \exp(s_{il} / \tau)} .
# $$ (attention-weights)
#
# The *temperature* $\tau$ is 1 unless we say otherwise.
#
# ```{literalinclude} ../course_lib/ops/attention.py
# :pyobject: attention_weights
# ```
#
# Output $i$ is the weighted average of the **values**, $y^i = \sum_j \Content{A_{ij}} v^j$. For all
# rows at once,
#
# $$
# Y = \Content{A} V = \Content{A} \, X \, \Style{W_V} .
# $$ (attention-self)

# %% tags=["plot"]
d = show.Diagram(16, 7.4)
rows = torch.tensor([[1, 0.1, 0], [0.9, 0.2, 0.1], [0, 1, 0.2], [0.1, 0.2, 1], [0, 0.9, 0.3]])
toy = attention_weights(rows, rows, "cosine", 0.3)
x = d.matrix((0.8, 3.9), rows, show.INK, cell=0.36)
d.note(x, "$X$", colour=show.INK)
boxes = [
    d.box((3.9, y), label, colour, size=(1.6, 1))
    for y, label, colour in [
        (6.2, "$W_Q$", show.CONTENT),
        (3.9, "$W_K$", show.CONTENT),
        (1.2, "$W_V$", show.STYLE),
    ]
]
d.arrow(x, boxes[1])
for box in boxes[::2]:
    d.arrow(x, box, via=[(2.2, 3.9), (2.2, box.y)])
score = d.box((8.3, 5.05), "score,\nsoftmax", show.CONTENT, size=(2.5, 3.3))
d.arrow(boxes[0], (6.95, 6.2), "queries")
d.arrow(boxes[1], (6.95, 3.9), "keys")
weights = d.matrix((11.7, 5.05), toy / toy.max(), show.CONTENT, cell=0.44)
d.note(weights, "$A$", "above", show.CONTENT)
d.note(weights, r"$N \times N$", "right")
product = d.circle((11.7, 1.2), r"$\times$")
y = d.matrix((14.5, 1.2), toy @ rows, show.INK, cell=0.36)
d.note(y, "$Y$", "above", show.INK)
d.chain(score, weights, product, y)
d.arrow(boxes[2], product, "values")
show.figure(
    d,
    caption="**Self-attention.** The upper path decides who listens to whom. The lower path carries "
    "what is said.",
    alt="X is projected to queries, keys and values. Queries and keys give a square matrix A, which "
    "multiplies the values to give Y.",
)

# %% [markdown]
# The layer is not linear, because $\Content{A}$ is computed from $X$. And it has no parameter that
# depends on $N$, so it takes pictures of any size. Unlike a normalization, it sets no mean and no
# variance: $\Style{W_V}$ mixes the channels in the same way for every picture.
#
# Nothing was trained for the opening figure. Its $X$ holds the 512 channels of
# [VGG](02-transport-and-adain.py) at `relu4_1`, after instance norm. We set $W_Q = W_K = I$, which
# asks for plain resemblance. Learned matrices can ask for more: windows could seek roofs.
#
# ### Three scores
#
# The usual scores are the dot product, the scaled dot product and the cosine:
#
# $$
# q k^\top, \qquad \frac{q k^\top}{\sqrt d}, \qquad
# \frac{q k^\top}{\lVert q \rVert \, \lVert k \rVert} .
# $$ (attention-scores)
#
# ```{literalinclude} ../course_lib/ops/attention.py
# :pyobject: as_dot_product
# ```
#
# Why $\sqrt d$? Suppose that the entries of $q$ and $k$ are independent, with mean 0 and
# variance 1. Then $q k^\top$ is a sum of $d$ terms of variance 1, so its typical size is $\sqrt d$.
# In a wide layer the largest score wins outright, and a softmax that has made up its mind passes
# back little gradient. Dividing by $\sqrt d$ keeps the size at 1. The cosine divides by about $d$,
# and overshoots.
#
# To see this, count how many keys a query really uses. A row's *entropy* is
# $-\sum_j A_{ij} \log A_{ij}$, and its exponential is $n$ when $n$ keys share the weight equally.


# %%
def keys_in_use(A):
    return torch.special.entr(A).sum(-1).exp().mean().item()


widths = [2, 8, 32, 128, 512]
used = {
    score: [keys_in_use(attention_weights(*torch.randn(2, 256, d), score)) for d in widths]
    for score in SCORES
}

# %% tags=["plot"]
axes = show.plot("Keys in use, of 256", (4.2, 2.6), xlabel="width $d$", xscale="log", ylim=(0, 270))
for (score, counts), line in zip(used.items(), ("o-", "s--", "^:"), strict=True):
    axes.plot(widths, counts, line, label=score, clip_on=False)
axes.set_xticks(widths, widths)
axes.minorticks_off()
axes.legend(loc="lower right", bbox_to_anchor=(1, 0.1))
show.figure(
    axes,
    caption="**Only the scaled score ignores the width.** With random queries and keys, the dot "
    "product ends up choosing one key, and the cosine averages them all.",
    alt="As the width grows, the dot product's curve falls to one, the scaled score's stays level "
    "and the cosine's rises to 256.",
)

# %% tags=["check"]
assert used["dot"][-1] < 2 and used["cosine"][-1] > 250
assert all(135 < count < 195 for count in used["scaled"])

# %% [markdown]
# A cosine lies between $-1$ and $1$, so at $\tau = 1$ no weight can exceed another by more than a
# factor of $e^2$. It needs a low temperature, and the opening figure used 0.15.
#
# Here is the effect of that knob. Each position stands for a tile of $8 \times 8$ pixels. We take
# those tiles as the values, so that the output is a picture.

# %% tags=["plot"]
tiles = F.pixel_unshuffle(castle, 8)
averaged, in_use = {}, {}


def at_temperature(temperature):
    A = attention_weights(features, features, "cosine", temperature)
    averaged[temperature] = F.pixel_shuffle(as_maps(A @ as_rows(tiles), like=tiles), 8)[0]
    in_use[temperature] = keys_in_use(weights_of("windows", temperature).flatten())
    return pair(
        (
            f"One row of $A$ (keys in use: {in_use[temperature]:,.0f})",
            attention_map("windows", temperature),
        ),
        ("$A$ times the tiles", averaged[temperature]),
    )


TEMPERATURES = [0.02, 0.08, 0.1, 0.12, 0.15, 0.2, 0.3, 1.0]
show.slider(
    at_temperature,
    TEMPERATURES,
    "Temperature",
    start=3,
    caption="**From looking up to averaging.** When cold, each of the 3,456 positions attends to "
    "itself. When warm, it takes the mean of tiles like it. When hot, all take the mean of "
    "the whole picture.",
    alt="An attention map that spreads as the temperature rises, and a picture of the castle "
    "that fades to a single colour.",
)

# %% tags=["check"]
for temperature in set(TEMPERATURES) - set(averaged):  # a live slider draws only on demand
    at_temperature(temperature)
assert [in_use[t] for t in TEMPERATURES] == sorted(in_use.values())
assert in_use[0.02] < 1.5 and (averaged[0.02] - backdrop).abs().mean() < 0.02
assert (averaged[1.0].std((1, 2)) < 0.15 * backdrop.std((1, 2))).all()

# %% [markdown]
# ## Cross-attention
#
# Nothing forces the queries and the keys to come from one picture. Take the queries from $X$, and
# both keys and values from another input $S$, with $N'$ rows. Then $\Content{A}$ is $N \times N'$,
# and
#
# $$
# Y = \Content{A} \, S \, \Style{W_V} .
# $$ (attention-cross)
#
# ```{literalinclude} ../course_lib/ops/attention.py
# :pyobject: cross_attention
# ```
#
# Here `attend` computes $\Content{A} V$. **The matrix in the middle is $S$, not $X$.** The output
# has the layout of $X$, but is made wholly of the material of $S$. Self-attention is the case
# $S = X$.
#
# We can watch this happen. Let a photograph ask and a painting answer. The keys are the painting's
# VGG features, and each value is the patch of $8 \times 8$ pixels around its key.

# %%
photo, painting = picture("chateau"), picture("church", (380, 480))
queries, keys = describe(photo, "relu3_1"), describe(painting, "relu3_1")
patches = dict(kernel_size=8, stride=4, padding=2)  # one patch for each position of relu3_1
values = F.unfold(painting, **patches)[0].T

answers = attend(queries, keys, values, "cosine", temperature=0.01).T

taper = torch.tensor([1.0, 3, 5, 7, 7, 5, 3, 1])  # overlapping patches fade into each other
window = torch.outer(taper, taper).view(64, 1).repeat(3, answers.shape[1])
repainted = F.fold(window * answers, photo.shape[2:], **patches)
repainted /= F.fold(window, photo.shape[2:], **patches)
print(f"A is {len(queries):,} by {len(keys):,}.")

# %% tags=["plot"]
show.figure(
    show.grid(photo, columns=["Queries: $X$"], width=378),
    show.grid(painting, columns=["Keys and values: $S$"], width=200),
    show.grid([repainted], columns=["Output"], width=576),
    caption="**A château built from Van Gogh's church.** No pixel of the photograph reaches the "
    "output. It only chooses which dabs of paint go where.",
    alt="A photograph of a château, a painting of a church, and the château under the painting's "
    "deep blue sky, in its yellows and greens.",
)


# %% tags=["check"]
def colour_gap(a, b):
    return (a.mean((-2, -1)) - b.mean((-2, -1))).norm()


assert colour_gap(repainted, painting) < colour_gap(repainted, photo) / 2
red, _, blue = repainted[:, 10:70, 100:300].mean((1, 2))
assert blue > red + 0.3
order = torch.randperm(len(keys))  # the painting's own layout plays no part
again = attend(queries[:200], keys[order], values[order], "cosine", temperature=0.01)
assert torch.allclose(again, answers.T[:200], atol=1e-3)

# %% [markdown]
# AdaIN and WCT apply one map at every position. Here each region picks its own part of the style,
# so that sky is painted with sky. {cite:t}`park2019sanet` train a style-transfer network on this
# idea. When the rows of $S$ are words, the same layer lets a prompt steer a picture, as the
# [closing page](20-beyond.py) shows. The translation networks of Part III, however, use no
# cross-attention.
#
# ## Channel attention
#
# A third layer bears the name but works on the other axis. *Squeeze and excitation*
# {cite:p}`hu2018senet` squeezes each channel to its mean, passes the means $\mu_X$ through a small
# network that reduces their number ($W_r$) and expands it again ($W_e$), and gets one gate for each
# channel:
#
# $$
# \begin{aligned}
# g &= \operatorname{sigmoid}\bigl(\operatorname{ReLU}(\mu_X^\top W_r) \, W_e\bigr), \\
# Y &= X \, \Style{\operatorname{diag}(g)} .
# \end{aligned}
# $$ (attention-channel)
#
# ```{literalinclude} ../course_lib/ops/attention.py
# :pyobject: channel_gates
# ```

# %% tags=["plot"]
d = show.Diagram(16, 5.4)
block, gates = torch.rand(5, 4) * 0.6 + 0.4, torch.tensor([[1, 0.15, 0.7, 0.05]])
x = d.matrix((1, 4), block, show.INK, cell=0.36)
means = d.matrix((3.4, 1.6), block.mean(0, keepdim=True), show.INK, cell=0.36)
reduce = d.trapezoid((6, 1.6), "$W_r$", show.STYLE, size=(1.5, 1.7))
expand = d.trapezoid((8.4, 1.6), "$W_e$", show.STYLE, size=(1.5, 1.7), narrow="left")
g = d.matrix((11, 1.6), gates, show.STYLE, cell=0.36)
product = d.circle((12.7, 4), r"$\times$")
y = d.matrix((15, 4), block * gates, show.INK, cell=0.36)
d.arrow(x, means, via=[(1, 1.6)])
d.chain(means, reduce, expand, g)
d.arrow(g, product, via=[(12.7, 1.6)])
d.chain(x, product, y)
d.note(means, "means")
d.note(g, "gates", colour=show.STYLE)
d.text((2.3, 4.6), "$X$")
d.text((13.8, 4.6), "$Y$")
show.figure(
    d,
    caption="**The whole picture votes on which channels matter.** A gate is the same at every "
    "position.",
    alt="The channel means of X pass through a narrow network to give gates, which scale X's columns.",
)

# %% [markdown]
# The gates come from a sigmoid, not a softmax, so channels do not compete. Like AdaIN, this is a
# diagonal $\Style{T}$. The difference is the source: AdaIN brings its scales in from a style
# picture, and these come from $X$ itself.
#
# ## The price of looking everywhere
#
# Computing $QK^\top$ takes $2N^2 d$ operations, and multiplying by $V$ takes as many again.
# $\Content{A}$ itself holds $N^2$ numbers. Double a picture's side and $N$ grows 4 times, so both
# costs grow **16 times**.
#
# The memory can be saved. A softmax can be accumulated over a few keys at a time (exercise 3), and
# a *fused* kernel, one routine for the scores, softmax and average, does so without ever storing
# $\Content{A}$ {cite:p}`dao2022flash`. The library's layer uses PyTorch's fused kernel unless you
# ask to see the weights.
#
# ```{literalinclude} ../course_lib/nets/attention.py
# :pyobject: Attention.forward
# :dedent:
# ```
#
# The layer can also split its channels between several *heads*, each with its own $\Content{A}$. We
# measure its costs with one head and 64 channels.


# %% tags=["setup"]
def kept_bytes(run):
    """The size of everything that `run` keeps for its backward pass."""
    storages = {}

    def record(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(record, lambda _: None):
        run()
    return sum(storage.nbytes() for storage in storages.values())


def operations(run):
    with FlopCounterMode(display=False) as counter:
        run()
    return counter.get_total_flops()


@torch.no_grad()
def milliseconds(run):
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


# %%
layer, convolution = Attention(64), torch.nn.Conv2d(64, 64, 3, padding=1, bias=False)


def costs(side):
    x = torch.randn(1, 64, side, side)
    runs = {
        "with weights": lambda: layer(x, need_weights=True),
        "fused": lambda: layer(x),
        "3 × 3 convolution": lambda: convolution(x),
    }
    counted = operations(runs["with weights"])
    return counted, {name: (kept_bytes(run) / 1e6, milliseconds(run)) for name, run in runs.items()}


sides = [16, 24, 32, 48, 64]
counted, measured = zip(*map(costs, sides), strict=True)
print(f"Side 32 to 64: {counted[4] / counted[2]:.1f} × the operations")

# %% tags=["plot"]
panels = []
for index, title in enumerate(["Kept for the backward pass (MB)", "Time on this CPU (ms)"]):
    axes = show.plot(title, xlabel="side of the feature map", xscale="log", yscale="log")
    for name, line in zip(measured[0], ("o-", "s--", "^:"), strict=True):
        axes.plot(sides, [row[name][index] for row in measured], line, label=name)
    axes.set_xticks(sides, sides)
    axes.minorticks_off()
    axes.yaxis.set_major_formatter("{x:g}")
    panels.append(axes)
panels[0].legend(loc="upper left")
show.figure(
    *panels,
    caption="**Fusing saves the memory, not the arithmetic.** Fused attention keeps memory in "
    "proportion to $N$, as a convolution does, but it still scores every pair of positions.",
    alt="Memory and time against size, on logarithmic axes. Memory rises steeply with weights and "
    "gently when fused. Time rises steeply for both kinds of attention.",
)

# %% tags=["check"]
for side, count in zip(sides, counted, strict=True):
    assert count == 4 * side**4 * 64 + 8 * side**2 * 64**2  # the pairs, and the four projections
growth = {name: measured[4][name][0] / measured[2][name][0] for name in measured[0]}
assert growth["with weights"] > 11 and growth["fused"] < 4.5
assert measured[4]["with weights"][0] > 8 * measured[4]["fused"][0]

# %% [markdown]
# The count grows a little less than 16 times, because it includes the projections, whose cost is
# only proportional to $N$.
#
# At a side of 64, $\Content{A}$ takes 67 MB in float32. At 256 it would take 17 GB, and at 1,024
# over 4 TB, for one head and one picture. Even without the memory, the arithmetic remains. That is
# why image networks attend on their coarse layers, or within windows.
#
# ## One equation
#
# Every operation so far multiplies a matrix of features from the left, or from the right, and adds
# an offset. Following {cite:t}`ye2026notes`, we write them all as
#
# $$
# Y = \Content{A} \, X \, \Style{T} + B .
# $$ (attention-unified)
#
# Entry by entry, $Y_{nc} = \sum_{i, j} \Content{A_{ni}} X_{ij} \Style{T_{jc}} + B_{nc}$. The sum
# over $i$ runs over positions and the sum over $j$ over channels. A diagonal factor only rescales,
# and a dense one mixes.
#
# So each factor has a limit. Every column of $X \Style{T}$ is a combination of the columns of $X$:
# it can only blend the spatial patterns that are there. Every row of $\Content{A} X$ is a
# combination of the rows of $X$: it can only blend the feature vectors that are there. The two
# kinds of layer are sometimes called *dual*. That means only that they work on opposite axes, and
# has nothing to do with duality in optimisation.
#
# | Operation | $\Content{A}$ | $\Style{T}$ | $B$ | Computed from |
# |---|---|---|---|---|
# | Batch norm | $I$ | diagonal | one row | the batch |
# | Layer, group, instance norm | $I$ | diagonal | one row | $X$ |
# | Layer norm per token | diagonal | diagonal | varies | $X$ |
# | AdaIN | $I$ | diagonal | one row | $X$, $S$ |
# | WCT | $I$ | dense | one row | $X$, $S$ |
# | Optimal map | $I$ | dense, symmetric | one row | $X$, $S$ |
# | Channel attention | $I$ | diagonal | 0 | $X$ |
# | Self-attention | dense | $W_V$ | 0 | $X$ |
# | Cross-attention | dense, $N \times N'$ | $W_V$ | 0 | $X$, $S$ |
#
# Two details are easy to lose. Attention's $\Style{T}$ is $W_V$, not the identity. And in the last
# row, the matrix between the factors is $S$.
#
# The table can be run. Each function of `course_lib.ops.unified` takes the arguments of the layer
# of the same name, and returns its four matrices.
#
# ```{literalinclude} ../course_lib/ops/unified.py
# :pyobject: Factors
# ```

# %%
x, s = torch.randn(2, 4, 2, 4) + 0.5, torch.randn(2, 4, 2, 3) + 0.5
w = torch.randn(3, 4, 4)
calls = {
    "batch norm": ("batch_norm", [x], {}),
    "layer norm": ("layer_norm", [x], {}),
    "group norm": ("group_norm", [x, 2], {}),
    "instance norm": ("instance_norm", [x], {}),
    "per token": ("layer_norm", [x], dict(per_token=True)),
    "AdaIN": ("adain", [x, s], {}),
    "WCT": ("wct", [x, s], {}),
    "optimal map": ("gaussian_transport", [x, s], {}),
    "channel att.": ("channel_attention", [x, w[0], w[1]], {}),
    "self-att.": ("self_attention", [x, *w], {}),
    "cross-att.": ("cross_attention", [x, s, *w], {}),
}
factors, errors = {}, []
for label, (name, arguments, options) in calls.items():
    A, X, T, B = factors[label] = getattr(unified, name)(*arguments, **options)
    Y = as_rows(getattr(ops, name)(*arguments, **options))[0]
    errors.append((A @ X @ T + B - Y).abs().max())
print(f"Largest error of A X T + B: {max(errors):.0e}")


# %% tags=["plot"]
def draw_factors(label):
    A, X, T, B = factors[label]
    d = show.Diagram(16, 5)
    for at, matrix, name, colour in [
        (1.2, factors[label].output(), "$Y$", show.INK),
        (5.3, A.to_dense(), "$A$", show.CONTENT),
        (8.5, X, "$S$" if label == "cross-att." else "$X$", show.INK),
        (10.8, T, "$T$", show.STYLE),
        (14.4, B, "$B$", show.GREY),
    ]:
        d.matrix(
            (at, 2.1), (matrix.abs() / matrix.abs().max().clamp(min=1e-9)).sqrt(), colour, 0.46
        )
        d.text((at, 4.5), name, colour, size=20)
    d.text((2.8, 2.1), "$=$", size=20)
    d.text((12.6, 2.1), "$+$", size=20)
    return d


show.slider(
    draw_factors,
    calls,
    "Layer",
    start=9,
    caption="**Eleven layers, one shape.** These are the factors that the cell above computed, for "
    "eight positions and four channels. Stronger squares are larger in magnitude.",
    alt="Y equals A times X times T plus B, drawn as shaded matrices for the chosen layer.",
)

# %% tags=["check"]
assert max(errors) < 1e-4
for label, (A, _, T, B) in factors.items():
    attends = label in ("self-att.", "cross-att.")
    assert attends or torch.equal(A.to_dense(), torch.eye(8)) == (label != "per token")
    assert torch.equal(T, T.diag().diag()) == (not attends and label not in ("WCT", "optimal map"))
    assert torch.equal(B, B[:1].expand_as(B)) == (label != "per token")
assert torch.allclose(factors["optimal map"].T, factors["optimal map"].T.T, atol=1e-4)
assert factors["cross-att."].A.shape == (8, 6)

# %% [markdown]
# ### Why the layers do not commute
#
# Matrix products are associative: $(\Content{A} X) \Style{T} = \Content{A} (X \Style{T})$. Even the
# offset passes through, because each row of attention's $\Content{A}$ sums to one, so that
# $\Content{A} B = B$ when all the rows of $B$ are equal. Hence
#
# $$
# \Content{A} \, (X \Style{T} + B) = (\Content{A} X) \, \Style{T} + B .
# $$ (attention-commute)
#
# It seems that we may normalize and attend in either order. We try it on the colours of all seven
# photographs, with $W_Q = W_K = W_V = I$: once with the factors frozen, and once with the real
# layers.


# %%
def attention(x):
    return ops.self_attention(x, *torch.eye(3).expand(3, 3, 3))


def gaps(x):
    """The mean difference between the two orders, for frozen factors and for real layers."""
    A, X, _, _ = unified.self_attention(x, *torch.eye(3).expand(3, 3, 3))
    _, _, T, B = unified.instance_norm(x)
    frozen = A @ (X @ T + B) - ((A @ X) @ T + B)
    real = attention(ops.instance_norm(x)) - ops.instance_norm(attention(x))
    return frozen.abs().mean(), real.abs().mean()


photos = [picture(name, (72, 48)) for name in PHOTOS]
frozen, real = torch.tensor([gaps(x) for x in photos]).T
print(f"Frozen factors: at most {frozen.max():.0e}")
print(f"Real layers: {real.min():.2f} to {real.max():.2f}, median {real.median():.2f}")

# %% tags=["plot"]
stack = [picture("castle", (240, 160))]
stack.append(attention(stack[0]))
norm_first, attention_first = attention(ops.instance_norm(stack[0])), ops.instance_norm(stack[1])
show.figure(
    show.grid(0.45 * norm_first, columns=["Norm, then attention"], width=232),
    show.grid(0.45 * attention_first, columns=["Attention, then norm"], width=232),
    show.grid(1.8 * (norm_first - attention_first), columns=["Their difference, × 4"], width=232),
    caption="**Alike, but not the same.** If the two layers commuted, the last panel would be a flat "
    "grey.",
    alt="Two pale versions of the castle, and their difference, in which the castle is still plain.",
)

# %% tags=["check"]
assert frozen.max() < 1e-4 and real.min() > 0.07 and real.max() < 0.3
for x in photos:
    before, after = as_rows(x)[0], as_rows(ops.instance_norm(x))[0]
    broad, sharp = (keys_in_use(attention_weights(rows[::16], rows)) for rows in (before, after))
    assert sharp < 0.8 * broad
    assert (
        unified.instance_norm(attention(x)).T.diag() > 1.5 * unified.instance_norm(x).T.diag()
    ).all()

# %% [markdown]
# Frozen factors agree to rounding error. The real layers differ on every photograph, by about a
# tenth to a quarter of a normalized channel's deviation.
#
# Equation {eq}`attention-commute` is about fixed matrices, and a layer computes its matrix from
# whatever it is given. If we normalize first, the queries and keys grow, and $\Content{A}$ becomes
# sharper. If we attend first, averaging shrinks the deviations, and $\Style{T}$ grows to make up
# for it.
#
# So the equation describes what a layer did to one input. It does not make the layer linear. Nor do
# two axes guarantee two independent meanings: that $\Content{A}$ handles content and $\Style{T}$
# handles style is a design, and [lesson 10](10-sni-and-diagonal-gan.py) must test it.
#
# ## Where it fails
#
# **Attention does not know where anything is.** Shuffle the rows of $X$, and the output is shuffled
# in the same way, with no other change. "Above" and "beside" mean nothing to it. Position has to be
# written into the features, by a code that is added to them or by convolutions that come first.
#
# **Attention can only average.** Each output lies between the values that it was made from. With
# $W_V = I$, a stack of layers can only shrink the range of each channel, and the positions grow
# alike.

# %% tags=["plot"]
stack.append(attention(stack[1]))
show.figure(
    *(
        show.grid(x, columns=[title], width=232)
        for x, title in zip(stack, ["Input", "One layer", "Two layers"], strict=True)
    ),
    caption="**Pure attention forgets the picture.** Two layers leave a tenth of the contrast or "
    "less, on all seven photographs. A lower temperature would slow the fading.",
    alt="The castle fades to a flat colour as layers of attention are applied.",
)

# %% tags=["check"]
for x in photos:
    once = attention(x)
    cold = ops.self_attention(x, *torch.eye(3).expand(3, 3, 3), temperature=0.3)
    spreads = torch.stack([y.std((0, 2, 3)) for y in (x, once, attention(once))])
    assert (spreads.diff(dim=0) < 0).all() and (spreads[-1] < 0.1 * spreads[0]).all()
    assert (cold.std((0, 2, 3)) > spreads[1]).all()
order = torch.randperm(72 * 48)
shuffled = attention(x.flatten(2)[..., None, order])
assert torch.allclose(shuffled, once.flatten(2)[..., None, order], atol=1e-4)

# %% [markdown]
# {cite:t}`dong2021rank` analyse this collapse for general weights. Real networks avoid it by adding
# the layer's output to its input, $X + \Content{A} X \Style{W_V}$, so that each position keeps what
# it had.
#
# **Attention cannot say "nothing matches".** The weights sum to one however poor the scores are.
# The church has no river, so the château's had to be made from other parts of the painting.
#
# ## Exercises
#
# **1. By hand.** A query $(1, 0)$ attends to $S$ with rows $(1, 0)$, $(0, 1)$ and $(1, 1)$. Use the
# scaled score, $W_Q = W_K = I$ and $W_V = \operatorname{diag}(2, 3)$. Find $\Content{A}$ and $Y$.
#
# :::{dropdown} Solution
# The scores are $(1, 0, 1)/\sqrt2$, with exponentials $(2.028, 1, 2.028)$. Dividing by their sum
# gives $\Content{A} = (0.401, 0.198, 0.401)$. Then $\Content{A} S = (0.802, 0.599)$ and
# $Y = (1.604, 1.797)$. The query's second entry was 0 and the output's is not, because the output
# is made of $S$.
# :::

# %% tags=["solution"]
query, S = torch.tensor([[1.0, 0]]), torch.tensor([[1.0, 0], [0, 1], [1, 1]])
A = attention_weights(query, S)
assert torch.allclose(A, torch.tensor([0.401, 0.198, 0.401]), atol=1e-3)
assert torch.allclose(A @ S * torch.tensor([2, 3]), torch.tensor([1.604, 1.797]), atol=1e-3)

# %% [markdown]
# **2. The loudest key.** With $W_Q = W_K = I$, must a position give its largest weight to itself?
# Answer for the cosine and for the dot product, then test on VGG's features without instance norm.
#
# :::{dropdown} Solution
# For the cosine it must, since no cosine exceeds 1. For the dot product it need not: a key that is
# twice the query scores twice as much as the query itself. VGG's features are never negative and
# vary greatly in length. Most positions prefer some other key, and one long key is the favourite of
# hundreds. That is why we used the cosine.
# :::

# %% tags=["solution"]
raw = as_rows(vgg(castle, ["relu4_1"])[0])[0]
favourite = {score: attention_weights(raw, raw, score).argmax(1) for score in ("cosine", "dot")}
itself = {score: (f == torch.arange(len(raw))).float().mean() for score, f in favourite.items()}
print(f"Prefer themselves: {itself['cosine']:.0%} by cosine, {itself['dot']:.0%} by dot product.")
print(f"One key is the favourite of {favourite['dot'].bincount().max()} positions.")
assert itself["cosine"] > 0.99 and itself["dot"] < 0.5 and favourite["dot"].bincount().max() > 150

# %% [markdown]
# **3. Fuse it yourself.** Compute $\Content{A} V$ while looking at only 32 keys at a time. Never
# take the exponential of a positive number, so that nothing can overflow.
#
# :::{dropdown} Solution
# For each query keep the largest score so far, $m$, and the running sums of $e^{s - m}$ and of
# $e^{s - m} v$. When a new block raises $m$ to $m'$, multiply both sums by $e^{m - m'}$. Their
# ratio at the end is the output, exactly.
# :::

# %% tags=["solution"]
q, k, v = torch.randn(3, 256, 16)
top, total, weighted = torch.full((256, 1), -math.inf), 0, 0
for some_keys, some_values in zip(k.split(32), v.split(32), strict=True):
    scores = q @ some_keys.T / math.sqrt(16)
    new_top = torch.maximum(top, scores.amax(1, keepdim=True))
    shrink, terms = (top - new_top).exp(), (scores - new_top).exp()
    total = shrink * total + terms.sum(1, keepdim=True)
    weighted = shrink * weighted + terms @ some_values
    top = new_top
assert torch.allclose(weighted / total, attend(q, k, v), atol=1e-5)

# %% [markdown]
# **4. Two heads.** Write a layer with two heads in terms of $\Content{A_1}$ and $\Content{A_2}$.
# Can it always be written with a single $\Content{A}$ and $\Style{T}$ that treat any $X$ as these
# heads do?
#
# :::{dropdown} Solution
# Head $h$ has its own value matrix and its own rows of the output matrix. Call their product
# $\Style{T_h}$. Then $Y = \Content{A_1} X \Style{T_1} + \Content{A_2} X \Style{T_2}$, a *sum* of
# unified transforms.
#
# One term is not enough. Let head 1 keep the first channel in place, and head 2 average the second
# over all positions. A single $\Content{A}$ moves every channel in the same way, so it cannot do
# both. This is what heads are for.
# :::

# %% tags=["solution"]
layer, x = Attention(4, heads=2), torch.randn(1, 4, 2, 3)
y, (heads,) = layer(x, need_weights=True)
pieces = zip(heads, layer.value.weight.T.chunk(2, 1), layer.output.weight.T.chunk(2), strict=True)
assert torch.allclose(sum(A @ as_rows(x) @ v @ o for A, v, o in pieces), as_rows(y), atol=1e-5)

# %% [markdown]
# ## Practice
#
# [Assignment 1](assignments.md) covers this lesson and lesson 1.
