# %% [markdown]
# # 5 · Style transfer
#
# Nobody painted this château. A network made it in one pass from the two pictures below it, and had
# seen neither in training. How can a painting's manner be taken without its subject?

# %% tags=["plot"]
import copy
import math
from functools import cache
from time import perf_counter

import torch
from PIL import ImageOps

import course_lib
from course_lib import ops, show
from course_lib.data.pictures import open_picture, to_tensor
from course_lib.data.samples import PAINTINGS, sample_path
from course_lib.methods.adain import feature_error, style_term
from course_lib.methods.gatys import Description, describe, gatys, gatys_loss
from course_lib.metrics.paired import psnr, roughness
from course_lib.metrics.report import COPY, MODEL
from course_lib.nets.decoder import activations

torch.manual_seed(0)


def load(name, height=320, width=None):
    return to_tensor(ImageOps.fit(open_picture(sample_path(name)), (width or height, height)))[None]


model = course_lib.load("adain", "cpu")
photo, painting = load("chateau", 400, 600), load("cafe-terrace", 400)
show.figure(
    show.grid(model.stylize(photo, painting), width=600),
    show.grid(photo, columns=["Content"], width=180),
    show.grid(painting, columns=["Style"], width=120),
    caption="**The colours and strokes have crossed over, and the café has not.** Chenonceau, after "
    "Van Gogh's Café Terrace at Night.",
    alt="A château over a river, in orange and violet brush strokes. Below it are the photograph of "
    "the château and a painting of a café.",
)

# %% [markdown]
# Lessons [2](02-transport-and-adain.py) and [3](03-wct.py) moved the statistics of features. But
# features are not a picture, and there are two ways to get one back. We can *search* for a picture
# that has the right statistics, or train a network to *guess* it. We will build both, and race
# them.
#
# ## Style without layout
#
# Write $x$ for the photograph, $s$ for the painting and $y$ for the result. Layer $\ell$ of a
# frozen VGG turns a picture into a matrix $\phi_\ell(x)$, with a row for each of $N$ positions and
# a column for each of $C$ channels. Each channel is a detector: of a colour, an edge at some angle,
# a patch of hatching.
#
# Call that matrix $X$. Multiply two of its channels, $i$ and $j$, and average over the positions:
#
# $$
# \begin{aligned}
# \Style{\Gamma_{ij}} &= \frac1N \sum_{n=1}^N X_{ni} X_{nj}, \\
# \Style{\Gamma} &= X^\top X / N .
# \end{aligned}
# $$ (style-gram)
#
# This is the **Gram matrix** of [lesson 3](03-wct.py). An entry is large if two detectors fire in
# the same places. If one looks for yellow and the other for diagonal lines, it says "this picture
# has yellow diagonal strokes".
#
# It does not say where. To rearrange the positions is to multiply from the left by a permutation
# matrix $\Content{A}$, for which $A^\top A = I$. So
#
# $$
# (\Content{A} X)^\top (\Content{A} X) = X^\top A^\top A\, X = X^\top X .
# $$ (style-permutation)
#
# That is a statement about shuffling *features*. What if we shuffle the *picture*? We cut the
# painting into tiles, deal them out at random, and see how far each layer's Gram matrix moves.


# %%
def grams(picture, layers):
    return [ops.gram_matrix(features)[0] for features in (picture, *layers)]


def change(found, wanted):
    """The relative change in the Gram matrix of the pixels, and of four layers."""
    return torch.stack([(a - b).norm() / b.norm() for a, b in zip(found, wanted, strict=True)])


# %% tags=["plot"]
@cache
def layers_of(name):
    return activations(load(name))


def shuffle(picture, tile):
    count = picture.shape[2] // tile
    tiles = picture[0].unfold(1, tile, tile).unfold(2, tile, tile).flatten(1, 2)
    tiles = tiles[:, torch.randperm(count**2)].view(3, count, count, tile, tile)
    return tiles.transpose(2, 3).reshape(picture.shape)


of_paintings = {name: grams(load(name), layers_of(name)) for name in PAINTINGS}
of_cafe = of_paintings.pop("cafe-terrace")
another = torch.stack([change(found, of_cafe) for found in of_paintings.values()]).median(0).values
puzzles = {tile: shuffle(load("cafe-terrace"), tile) for tile in (320, 80, 40, 16, 1)}
changes = {tile: change(grams(x, activations(x)), of_cafe) for tile, x in puzzles.items()}


def puzzle(tile):
    axes = show.plot("Change in the Gram matrix", (3.5, 2.9), xlabel="pixels, or layer of VGG")
    names = ["pixels", "1_1", "2_1", "3_1", "4_1"]
    axes.bar(names, changes[tile], 0.6, color=show.STYLE, label="shuffled")
    axes.plot(names, another, "D", color=show.INK, markersize=5, label="another painting")
    axes.set_yscale("function", functions=(lambda v: abs(v) ** 0.5, lambda v: v**2))
    axes.set(ylim=(0, 8))
    axes.set_yticks([0, 0.1, 0.5, 1, 2, 4], ["0", "10%", "50%", "100%", "200%", "400%"])
    axes.grid(axis="x", visible=False)
    axes.legend(loc="upper left")
    return show.grid(puzzles[tile], width=290), axes


show.slider(
    puzzle,
    puzzles,
    "Tile (px)",
    start=1,
    caption="**While the tiles are large, the first layers hardly notice.** The diamonds "
    "show the median change when we swap it for one of five other Van Goghs. The scale is a square root.",
    alt="The painting cut into shuffled tiles, beside bars for the change in each layer's Gram "
    "matrix. The bars grow with depth, and as the tiles shrink.",
)

# %% tags=["check"]
deep = layers_of("cafe-terrace")[-1]
assert torch.allclose(ops.gram_matrix(shuffle(deep[:, :3], 1)), ops.gram_matrix(deep[:, :3]))
assert all(moved[0] < 1e-4 for moved in changes.values())
assert (changes[80][1:3] < another[1:3] / 3).all() and (changes[80].diff() > 0).all()
assert changes[16][1] < another[1] and (changes[16][3:] > another[3:]).all()
assert (changes[1][1:] > another[1:]).all()

# %% [markdown]
# The pixels' own Gram matrix never changes. A layer of VGG notices only the seams, because each of
# its rows describes a small window of the picture. The window is 3 pixels wide at `relu1_1` and 60
# at `relu4_1`, so deeper layers notice sooner.
#
# A Gram matrix thus records the arrangement *within* a window and forgets the arrangement *of* the
# windows. That is a fair definition of texture. And since texture comes in many sizes, we need
# several layers.
#
# ## Searching for the picture
#
# {cite:t}`gatys2016style` ask for a picture with the painting's Gram matrices at five layers,
# `relu1_1` to `relu5_1`. For the layout, they compare the features themselves, position by
# position, at `relu4_2`. That layer is deep enough to care more for what is there than for how it
# is painted.
#
# $$
# \begin{aligned}
# \Content{\mathcal{L}_{\text{content}}} &= \lVert \phi_{4\_2}(y) - \phi_{4\_2}(x) \rVert_F^2 , \\
# \Style{\mathcal{L}_{\text{Gram}}} &= \sum_\ell a_\ell\, \lVert \Gamma_\ell(y) - \Gamma_\ell(s) \rVert_F^2 , \\
# y^* &= \arg\min_y\; \Content{\mathcal{L}_{\text{content}}} + \lambda\, \Style{\mathcal{L}_{\text{Gram}}} .
# \end{aligned}
# $$ (style-gatys)
#
# The weights $a_\ell$ balance layers of different sizes. The paper divides each squared error of
# $X^\top X$ by $4 N^2 C^2$. Our $\Gamma$ has dealt with $N$ already, which leaves
# $a_\ell \propto 1 / C^2$. The authors tuned their weights for VGG-19. For our VGG-16, the library
# also divides each error by the size of its target, so that the scale of the activations drops out.
#
# In the code, `describe` runs a picture through VGG and returns a `Description`: its features at
# `relu4_2` and its five Gram matrices.
#
# ```{literalinclude} ../course_lib/methods/gatys.py
# :pyobject: gatys_loss
# ```

# %% tags=["plot"]
small = [load(name, 160) for name in ("chateau", "cafe-terrace")]
small.append(model.stylize(*small))

d = show.Diagram(16, 9.6)
inputs = [
    d.picture((2.4, 8.4), small[1][0], "style $s$"),
    d.box((2.4, 5.2), "pixels\nof $y$", size=(2, 2)),
    d.picture((2.4, 2.3), small[0][0], "content $x$"),
]
top, middle, bottom = (d.trapezoid((5.6, node.y), "VGG", show.GREY) for node in inputs)
for node, encoder in zip(inputs, (top, middle, bottom), strict=True):
    d.arrow(node, encoder)
by_gram = d.box((11.4, 6.9), "Gram loss", show.STYLE, (3.4, 1.1))
by_place = d.box((11.4, 3.6), "content loss", show.CONTENT, (3.4, 1.1))
total = d.circle((14.8, 5.2), "+")
d.arrow(top, by_gram, "five Gram matrices", show.STYLE, via=[(11.4, 8.4)])
d.arrow((6.6, 5.45), by_gram, colour=show.STYLE, via=[(11.4, 5.45)])
d.arrow((6.6, 4.95), by_place, colour=show.CONTENT, via=[(11.4, 4.95)])
d.arrow(bottom, by_place, "relu4_2", show.CONTENT, via=[(11.4, 2.3)], side="below")
d.arrow(by_gram, total, r"$\lambda$", show.STYLE, via=[(14.8, 6.9)])
d.arrow(by_place, total, colour=show.CONTENT, via=[(14.8, 3.6)])
around = [(15.8, 5.2), (15.8, 0.2), (0.4, 0.2), (0.4, 5.2)]
d.arrow(total, inputs[1], "gradient", show.INK, via=around, dashed=True)
show.figure(
    d,
    caption="**The picture is the parameter.** One frozen VGG looks at all three pictures, and the "
    "gradient changes only the pixels of $y$.",
    alt="Style, result and content each pass through VGG. A Gram loss compares the first two and a "
    "content loss the last two. Their sum sends a gradient back to the result's pixels.",
)

# %% [markdown]
# ### The Gram loss alone
#
# To see what the Gram matrices hold, drop the content loss and start from noise. The loss involves
# no random batches, so we can use L-BFGS, an optimiser that estimates curvature from its last few
# gradients. It calls `evaluate` as often as it needs. Each call, which we count as a step, is a
# pass through VGG and back.


# %%
def gram_loss(found, goal):
    return gatys_loss(found, Description(found.content, goal.grams), style_weight=1)


def evaluate():
    optimiser.zero_grad()
    loss = gram_loss(describe(y), goal) * y.numel()  # L-BFGS stops if gradients are tiny
    loss.backward()
    return loss.detach()


cafe = load("cafe-terrace", 128)
goal = describe(cafe)
y = (0.1 * torch.randn_like(cafe)).requires_grad_()
optimiser = torch.optim.LBFGS([y], max_iter=10)
textures = {0: y.detach().clone()}
for steps in range(10, 51, 10):
    optimiser.step(evaluate)
    textures[steps] = y.detach().clone()

# %% tags=["plot"]
remaining = {steps: gram_loss(describe(x), goal).item() for steps, x in textures.items()}
show.slider(
    lambda steps: show.grid(
        torch.cat([cafe, textures[steps]]),
        columns=["The painting", f"Gram loss {remaining[steps]:.2f}"],
        width=256,
    ),
    [0, 10, 20, 50],
    "Steps",
    start=-1,
    caption="**Everything but the café.** Noise turns into yellow patches, violet shadows and dark "
    "outlines, in no particular places.",
    alt="The painting, and noise that gradually becomes an abstract texture in its colours.",
)


# %% tags=["check"]
def correlation(a, b):
    return torch.stack([a.flatten(), b.flatten()]).corrcoef()[0, 1].item()


assert remaining[50] < 0.1 * remaining[0]
assert correlation(describe(textures[50]).content, goal.content) < 0.4

# %% [markdown]
# ### Both losses
#
# Now restore the content loss, with $\lambda = 100$, and start from the photograph. The library's
# `gatys` is the same loop, with a search for each step's length and a penalty on impossible
# colours. A full run takes hundreds of steps at 512 pixels. To keep this page quick, we take 60
# steps at 128.


# %%
def timed(function, *arguments, **options):
    start = perf_counter()
    return function(*arguments, **options), perf_counter() - start


pairs = [(load("chateau", 128), cafe), (load("horses", 128), load("church", 128))]
searched = [timed(gatys, x, describe(s), steps=60, quiet=True) for x, s in pairs]

# %% tags=["plot"]
show.figure(
    show.grid(
        [torch.cat([*pair, y]) for pair, (y, _) in zip(pairs, searched, strict=True)],
        columns=["Content", "Style", "Gatys"],
        width=192,
    ),
    caption="**The content loss tells the texture where to go.** It is a penalty and no guarantee: "
    "the château's arches and the horses on the left are half dissolved.",
    alt="A château and some horses, each repainted in the colours and strokes of a Van Gogh.",
)

# %% [markdown]
# It works, with no training at all. But nothing is learned either, so the next photograph costs as
# much as this one.
#
# ## From searching to solving
#
# Could we write down features with the right Gram matrix, and skip the search? Recall how it is
# made from the mean $\mu$ and the covariance $\Sigma$:
#
# $$
# \Style{\Gamma} = \Sigma + \mu \mu^\top, \qquad \Style{\Gamma_{ii}} = \sigma_i^2 + \mu_i^2 .
# $$ (style-moments)
#
# AdaIN sets every $\mu_i$ and $\sigma_i$, so it matches the diagonal of $\Gamma$. WCT sets $\mu$
# and $\Sigma$, so it matches the other entries too. The three methods lie on one scale:
#
# | Method | Matches | How |
# |---|---|---|
# | AdaIN | A layer's means, and the diagonal of its $\Gamma$ | Formula |
# | WCT | A layer's means, and all of its $\Gamma$ | Formula |
# | Gatys | All of $\Gamma$, in five layers at once | Search |
#
# Neither formula solves {eq}`style-gatys`. Each treats a layer as if its values were free, when in
# truth all the layers have to come from one picture. There may be no picture with the features that
# we have written down. We need a network that finds a near one.
#
# ## Learning to decode
#
# {cite:t}`johnson2016perceptual` trained a network to minimise Gatys's loss in one pass, but needed
# a new network for each painting. {cite:t}`huang2017adain` let the style enter through AdaIN, so
# that one **decoder** $g$ serves for all. With $\phi$ for VGG up to `relu4_1`,
#
# $$
# \begin{aligned}
# t &= \operatorname{AdaIN}\bigl(\Content{\phi(x)}, \Style{\phi(s)}\bigr), \\
# y &= g(t) .
# \end{aligned}
# $$ (style-forward)
#
# The decoder is VGG in reverse, with upsampling in place of pooling. Nothing else is trained.

# %% tags=["plot"]
d = show.Diagram(16, 8.9)
content = d.picture((1.2, 7.1), small[0][0])
d.note(content, "content $x$", "above", show.INK)
style = d.picture((1.2, 4.7), small[1][0], "style $s$")
encoder = d.trapezoid((4.4, 5.9), "VGG", show.GREY, (1.8, 2.6))
middle = d.box((7.4, 5.9), "AdaIN", show.STYLE)
back = d.trapezoid((11.3, 5.9), "$g$", size=(1.8, 2.6), narrow="left")
result = d.picture((14.7, 5.9), small[2][0], size=2.4)
d.note(result, "result $y$", "above", show.INK)
d.note(back, "trained", "above", show.INK)
d.note(encoder, "frozen", "above")
again = d.trapezoid((13.1, 1.9), "VGG", show.GREY, (1.8, 2.6), narrow="left")
by_place = d.box((9.3, 2.9), "content loss", show.CONTENT, (3.4, 1.1))
by_moments = d.box((9.3, 0.9), "style loss", show.STYLE, (3.4, 1.1))
d.arrow(content, encoder, colour=show.CONTENT)
d.arrow(style, encoder, colour=show.STYLE)
d.arrow(encoder, middle)
d.arrow(middle, back, "$t$", show.INK)
d.arrow(back, result)
d.arrow(result, again, via=[(14.7, 1.9)])
d.arrow((9.3, 5.9), by_place, colour=show.CONTENT)
d.arrow(again, by_place, colour=show.CONTENT)
d.arrow(again, by_moments, colour=show.STYLE)
d.arrow(encoder, by_moments, colour=show.STYLE, via=[(4.4, 0.9)])
d.text((2.9, 1.5), "the style’s\nstatistics", show.STYLE)
show.figure(
    d,
    caption="**VGG is both the encoder and the judge.** The top row makes the picture. The bottom row "
    "is needed only in training.",
    alt="Content and style pass through VGG, AdaIN and a decoder. The result passes through VGG "
    "again, and is compared with AdaIN's output and with the style's statistics.",
)

# %% [markdown]
# We have no correct $y$ to compare with. So we encode the result again, and ask two things of it:
#
# $$
# \begin{aligned}
# \Content{\mathcal{L}_c} = {} & \lVert \phi(y) - t \rVert_F , \\
# \Style{\mathcal{L}_s} = {} & \sum_\ell \lVert \mu_\ell(y) - \mu_\ell(s) \rVert_2 \\
# & + \sum_\ell \lVert \sigma_\ell(y) - \sigma_\ell(s) \rVert_2 .
# \end{aligned}
# $$ (style-losses)
#
# Training minimises $\mathcal{L}_c + \lambda \mathcal{L}_s$ over random pairs of a photograph and a
# painting.
#
# **The content loss aims at $t$, not at $\phi(x)$.** It says "invert the encoder", which is the
# same task whatever the style. Aiming at $\phi(x)$ would ask the decoder to undo AdaIN.
#
# **The style loss keeps only means and deviations**, at `relu1_1` to `relu4_1`. These are the
# statistics that AdaIN moves, and they are cheaper than Gram matrices. The authors report similar
# results with either.
#
# The paper writes plain norms, but its code squares them, as ours does. Each layer's style loss is
# then the cost of AdaIN from [lesson 2](02-transport-and-adain.py), the transport that is still to
# do. We divide it by the number of channels.
#
# ```{literalinclude} ../course_lib/methods/adain.py
# :pyobject: style_term
# ```
#
# Here is a whole training step, in which `activations` returns those four layers. With the paper's
# settings, `terms` has only its first two entries.
#
# ```{literalinclude} ../course_lib/methods/adain.py
# :pyobject: AdaIN.training_step
# :dedent:
# ```
#
# ### How our decoder differs
#
# The paper's decoder trains for 160,000 steps on large collections. The one in this book had a
# small fraction of that, and we helped it in two ways.
#
# **It reads three layers.** `relu4_1` has one position for every $8 \times 8$ pixels, and fine
# detail is hard to recover from it. So ours also reads `relu2_1` and `relu3_1`. Each goes through
# AdaIN first, or it would bring back the photograph's own style.
#
# **It has a pixel loss.** In a quarter of each batch, the picture is its own style. AdaIN then does
# nothing, so for once we know the correct $y$, and can penalise the squared error.

# %% tags=["plot"]
d = show.Diagram(16, 7.6)
left, right = [d.text((2.6, 7.2), "$x$", show.CONTENT)], [d.text((13.4, 7.2), "$y$")]
for height, name, size in [(5.4, "relu2_1", "1/2"), (3.2, "relu3_1", "1/4"), (1, "relu4_1", "1/8")]:
    left.append(d.box((2.6, height), name, show.GREY, (3, 1.1)))
    right.append(d.box((13.4, height), f"{size} size", size=(3, 1.1)))
    middle = d.box((8, height), "AdaIN", show.STYLE, (2.4, 1.1))
    for start, end in [(left[-1], middle), (middle, right[-1])]:
        d.arrow(start, end, dashed=name != "relu4_1")
d.chain(*left)
d.chain(*right[::-1], colour=show.INK)
d.text((1.4, 6.5), "VGG", show.GREY)
d.text((14.8, 6.5), "decoder")
d.text((8, 6.5), "with the style’s statistics in each layer", show.STYLE)
show.figure(
    d,
    caption="**Two short cuts, and no way round AdaIN.** The paper has only the solid path.",
    alt="Three layers of VGG each pass through AdaIN and join the decoder at their own resolution.",
)

# %% [markdown]
# It also measures its errors relative to their targets, and has small penalties on roughness and on
# impossible colours. [The manual](../docs/style-transfer.md) lists every change, and
# `--preset paper` trains the original recipe. These scores were recorded with the checkpoint, on
# held-out pictures:

# %% tags=["plot"]
scores = model.record["scores"]
rebuilt, removed = scores["alpha 0"]["psnr"], scores["alpha 1"]["style_loss_removed"]
show.table(
    [
        ["Style loss removed", f"{removed[MODEL]:.0%}", f"{removed['match colours']:.0%}"],
        [
            "Photograph rebuilt, PSNR",
            *(f"{rebuilt[k]:.1f} dB" for k in (MODEL, "an eighth the size")),
        ],
    ],
    ["", "Decoder", "Baseline"],
    "**A good stylist, and a rough copyist.** The first baseline matches the painting's colours, by lesson 3's "
    "optimal map on pixels. The second shrinks the photograph to an eighth and enlarges it again. "
    "The peak signal-to-noise ratio, PSNR, rises by 10 dB when the squared error falls tenfold.",
)

# %% tags=["check"]
assert removed[MODEL] > max(0.7, removed["match colours"] + 0.2) and abs(removed[COPY]) < 1e-6
assert 20 < rebuilt[MODEL] < 28
assert model.decoder.layers == ("relu2_1", "relu3_1", "relu4_1") and model.settings.rebuilt == 0.25
assert model.settings.steps < 40_000
a, b = layers_of("chateau")[-1], layers_of("cafe-terrace")[-1]
still_to_do = (ops.adain(a, b, eps=1e-12) - a).square().sum(1).mean()
assert math.isclose(style_term([a], [b]), still_to_do / 512, rel_tol=0.05)

# %% [markdown]
# ### What each loss does
#
# Take three copies of the trained decoder, and train each a little further with one loss alone. The
# third gets the content loss with the "obvious" target, $\phi(x)$. To be quick, we use one pair at
# 96 pixels.

# %%
decoder = model.decoder.requires_grad_(False)
of_x, of_s = (activations(load(name, 96)) for name in ("chateau", "cafe-terrace"))
t = list(map(ops.adain, of_x[1:], of_s[1:]))
losses = {
    "Style loss": lambda of_y: style_term(of_y, of_s, relative=True),
    "Content, to $t$": lambda of_y: feature_error(of_y[-1], t[-1], relative=True),
    r"Content, to $\phi(x)$": lambda of_y: feature_error(of_y[-1], of_x[-1], relative=True),
}
decoders = {"As shipped": decoder}
for name, loss in losses.items():
    g = decoders[name] = copy.deepcopy(decoder).requires_grad_()
    optimiser = torch.optim.Adam(g.parameters(), lr=2e-4)
    for _ in range(25):
        optimiser.zero_grad()
        loss(activations(g(t))).backward()
        optimiser.step()
    g.requires_grad_(False)


# %% tags=["plot"]
def encode(name):
    return layers_of(name)[1:]


def target(content, style):
    return list(map(ops.adain, encode(content), encode(style)))


larger = target("chateau", "cafe-terrace")
shown, names = torch.cat([g(larger) for g in decoders.values()]), list(decoders)
show.figure(
    show.grid(shown[:2], columns=names[:2], width=300),
    show.grid(shown[2:], columns=names[2:], width=300),
    caption="**One input, four decoders**, each applied here at 320 pixels. The last has learned to "
    "take the style off again.",
    alt="The stylized château. After the style loss alone it is a stronger yellow and violet, after "
    "the content loss it is paler, and after the wrong content loss it is almost the photograph.",
)
errors = {}
for name, g in decoders.items():
    of_y = activations(g(t))
    errors[name] = [loss(of_y).item() for loss in losses.values()]
show.table(
    [[name, *row] for name, row in errors.items()],
    ["Trained on", "Style", "To $t$", r"To $\phi(x)$"],
    "**Each loss falls at the other's expense.** All three errors, on the small pair.",
    digits=2,
)

# %% tags=["check"]
shipped, by_style, by_t, by_x = errors.values()
assert by_style[0] < shipped[0] / 2 and by_style[1] > shipped[1]
assert by_t[1] < 0.7 * shipped[1] and by_t[0] > 0.9 * shipped[0] and by_t[0] > 3 * by_style[0]
assert by_x[2] < shipped[2] / 3 and by_x[0] > 1.3 * by_t[0]
yellow = (shown[:, 1] - shown[:, 2]).mean((1, 2))
assert yellow[1] > yellow[0]
likeness = psnr(shown, load("chateau"))
assert likeness[3] > likeness[0] + 2 and likeness[2] > likeness[1] + 1

# %% [markdown]
# The style loss supplies the boldness. It even finds a yellow that the shipped decoder lacks, for
# our copy has to please one painting, and the original has to please them all. But nothing now ties
# it to the scene, and its content error has begun to climb.
#
# The content loss sharpens the drawing. Although $t$ has exactly the painting's statistics, aiming
# at it gives only a pale result: this loss watches one deep layer, and never reaches zero. The
# weight $\lambda$ chooses the compromise between the two.
#
# ## Three knobs, and no more training
#
# **The painting.** The decoder never sees $s$, only features that carry its means and deviations.
# Any picture can supply those.

# %% tags=["plot"]
show.slider(
    lambda name: [
        show.grid(load(name), columns=["Style"], width=130),
        show.grid(
            torch.cat([decoder(target(x, name)) for x in ("castle", "red-panda")]),
            columns=["A castle", "A red panda"],
            width=280,
        ),
    ],
    PAINTINGS,
    "Painting",
    caption="**One decoder, six paintings.** None of them was in its training data.",
    alt="A painting by Van Gogh, and a castle and a red panda in its style.",
)

# %% [markdown]
# **The strength.** Stop the features a fraction $\alpha$ of the way to their target:
#
# $$
# y_\alpha = g\bigl((1 - \alpha)\, \Content{\phi(x)} + \alpha\, \Style{t}\bigr) .
# $$ (style-alpha)
#
# At $\alpha = 0$ the decoder rebuilds the photograph, though not perfectly: the dashed curve below
# starts well above zero.

# %% tags=["plot"]
alphas = [0.0, 0.25, 0.5, 0.75, 1.0]
start, end = encode("horses"), target("horses", "church")
on_the_way, style_left, content_lost = {}, {}, {}
at_first = style_term(layers_of("horses"), layers_of("church"))
for alpha in alphas:
    mixed = [torch.lerp(a, b, alpha) for a, b in zip(start, end, strict=True)]
    on_the_way[alpha] = decoder(mixed).clamp(-1, 1)
    of_y = activations(on_the_way[alpha])
    style_left[alpha] = (style_term(of_y, layers_of("church")) / at_first).item()
    content_lost[alpha] = feature_error(of_y[-1], start[-1], relative=True).item()


def with_strength(alpha):
    axes = show.plot("The trade", (3.3, 3.1), xlabel=r"$\alpha$", ylim=(0, 1.3), xticks=alphas)
    for label, curve, colour, dashes in [
        ("style loss left", style_left, show.STYLE, "-"),
        ("distance from the content", content_lost, show.CONTENT, "--"),
    ]:
        axes.plot(alphas, list(curve.values()), dashes, color=colour, label=label)
        axes.plot(alpha, curve[alpha], "o", color=colour, markersize=8)
    axes.legend(loc="upper right")
    return show.grid(on_the_way[alpha], width=320), axes


show.slider(
    with_strength,
    alphas,
    r"Strength $\alpha$",
    start=3,
    caption="**Style is paid for in content.** The painting is The Church at Auvers. The solid curve is "
    "a share of the photograph's style loss, and the dashed one is the relative squared error at relu4_1.",
    alt="Horses that turn from a photograph into a painting, beside a falling curve of style loss and "
    "a rising curve of content error.",
)

# %% [markdown]
# **The blend.** Give each of several paintings a weight $w_k$, with $\sum_k w_k = 1$, and average
# their targets $t_k$. Together with the strength, that is
#
# $$
# y = g\Bigl(\Content{\phi(x)} + \sum_k \alpha\, w_k\, \bigl(\Style{t_k} - \Content{\phi(x)}\bigr)\Bigr) .
# $$ (style-blend)
#
# In the library, `share` is $\alpha w_k$, and `self.matrix` is the matrix of AdaIN, WCT or the
# optimal map. A network trained for one painting has no $t$ to adjust, and so has none of these
# knobs.
#
# ```{literalinclude} ../course_lib/nets/restyler.py
# :pyobject: Restyler.forward
# :dedent:
# ```

# %% tags=["plot"]
ends = target("castle", "drawbridge"), target("castle", "cafe-terrace")
blends = {w: decoder([torch.lerp(a, b, w) for a, b in zip(*ends, strict=True)]) for w in alphas}
show.slider(
    lambda w: [
        show.grid(
            torch.cat([load("drawbridge"), load("cafe-terrace")]),
            width=160,
            columns=[f"{1 - w:.0%}", f"{w:.0%}"],
        ),
        show.grid(blends[w], width=320),
    ],
    blends,
    "Weight",
    start=2,
    caption="**A style that nobody painted.** The decoder is given means and deviations between those of the "
    "two paintings.",
    alt="A pale blue painting and a yellow and violet one, and a castle in a blend of their styles.",
)

# %% tags=["check"]
assert (torch.tensor(list(style_left.values())).diff() < 0).all() and style_left[1.0] < 0.35
assert 0.1 < content_lost[0.0] < content_lost[0.5] < content_lost[1.0]
assert psnr(on_the_way[0.0], load("horses")) > 19
both = [load("drawbridge"), load("cafe-terrace")]
by_library = model.stylize(load("castle"), both, weights=[3, 1])
assert psnr(by_library, blends[0.25].clamp(-1, 1)) > 40

# %% [markdown]
# ## The race
#
# We return to the two pairs that Gatys's method painted. WCT runs through the same decoder as
# AdaIN, although {cite:t}`li2017wct` train five, only to rebuild photographs, and apply them in
# turn from deep to shallow. As a baseline, we just match the colours of the pixels.
#
# A style need be encoded only once, so we do that before starting the clock.

# %%
runs = {"Colours": [timed(ops.gaussian_transport, x, s) for x, s in pairs]}
for name, method in [("AdaIN", "adain"), ("WCT", "wct")]:
    encoded = [(x, model.encode_style(s, covariance=method == "wct")) for x, s in pairs]
    runs[name] = [timed(model.stylize, x, s, method=method) for x, s in encoded]
runs["Gatys"] = searched


# %% tags=["plot"]
def judge(x, s, results):
    """For each result: the shares of two losses that are left, the content kept, and the time."""
    of_x, of_s, layers = describe(x), describe(s), activations(s)
    before = gram_loss(of_x, of_s), style_term(activations(x), layers)
    rows = []
    for y, seconds in results:
        of_y = describe(y.clamp(-1, 1))
        after = gram_loss(of_y, of_s), style_term(activations(y.clamp(-1, 1)), layers)
        kept = correlation(of_y.content, of_x.content)
        rows.append([after[0] / before[0], after[1] / before[1], kept, seconds])
    return torch.tensor(rows)


by_pair = list(zip(*runs.values(), strict=True))
judged = torch.stack([judge(*pair, row) for pair, row in zip(pairs, by_pair, strict=True)]).mean(0)
show.figure(
    show.grid([torch.cat([y for y, _ in row]) for row in by_pair], columns=list(runs), width=160),
    caption="**Four answers, at 128 pixels.** The decoder suggests the painting's brushwork. The search "
    "comes much closer.",
    alt="The château and the horses, recoloured, decoded after AdaIN and WCT, and optimised.",
)
show.table(
    [
        [name, f"{gram:.0%}", f"{style:.0%}", f"{kept:.2f}", f"{seconds:.3f}"]
        for name, (gram, style, kept, seconds) in zip(runs, judged.tolist(), strict=True)
    ],
    ["", "Gram loss left", "Style loss left", "Content kept", "Seconds"],
    "**The search is the best match, and by far the slowest.** Means over the two pairs, on the CPU "
    "that built this page. Content kept is the correlation with the photograph's features at relu4_2.",
)

# %% tags=["check"]
colours, by_adain, by_wct, by_gatys = judged
for decoded in (by_adain, by_wct):
    assert by_gatys[0] < decoded[0] / 3 and by_gatys[1] < decoded[1] / 2
    assert decoded[1] < 0.7 * colours[1]
assert colours[0] < 0.4 and colours[1] > 0.6
assert by_wct[2] < by_adain[2] < colours[2] and abs(by_wct[1] - by_adain[1]) < 0.12

# %% [markdown]
# Gatys's method wins on its own loss, as it should. It also wins on the decoder's, which it was
# never given. The price is 60 passes through VGG and back, against one pass through VGG and the
# decoder: about a hundred times the work, even for this short search.
#
# WCT does little better than AdaIN here, and keeps less of the content. The size is against it,
# with 256 positions at `relu4_1` for 512 channels. [Lesson 3](03-wct.py) compares them on larger
# pictures, where it comes closer to the painting's covariance.
#
# Treat such tables with care. Two pairs show only large differences, and the shares change with the
# size of the pictures and the weights of the layers. Nor is a loss an eye. Matching the colours
# removes most of the Gram loss without painting a single stroke, because our $a_\ell$ favour the
# shallow layers.
#
# ## Where style transfer fails

# %% tags=["plot"]
cases = [("castle", "harvest"), ("hills", "church"), ("astronaut", "harvest")]
failures = torch.cat([decoder(target(*case)) for case in cases]).clamp(-1, 1)
show.figure(
    show.grid(
        [
            *(torch.cat([load(name) for name in names]) for names in zip(*cases, strict=True)),
            failures,
        ],
        rows=["Content", "Style", "Result"],
        columns=["The wrong sky", "A crumpled sky", "A face"],
        width=210,
    ),
    caption="**Statistics know nothing of skies or faces.**",
    alt="A castle under a sky the colour of wheat, hills under a streaked sky, and an astronaut with a "
    "yellow, scratched face, each below its photograph and its painting.",
)

# %% [markdown]
# **Nothing says what belongs where.** *The Harvest* has a turquoise sky over a field of wheat, and
# the castle gets a sky of wheat. We discarded the layout on purpose in {eq}`style-permutation`, and
# "turquoise goes on top" was part of it. To pair sky with sky takes a mask, or the cross-attention
# of [lesson 4](04-attention.py).
#
# **Smooth regions do not stay smooth.** The painting's variance has to go somewhere. Faint changes
# in a clear sky are magnified into creases, which follow nothing in the scene.
#
# **All errors count alike.** A stroke that would pass in a forest spoils an eye or a mouth.
# Portraits need a lower $\alpha$, or a mask.
#
# **Strokes have a size in pixels**, because VGG's windows do. The same photograph gets broad
# strokes when it is small, and a fine grain when it is large. Look closely, and our decoder also
# adds a weave of its own, like canvas, whatever the painting.

# %% tags=["plot"]
church = model.encode_style(load("church"), covariance=False)
sides = 192, 480
show.figure(
    show.grid(
        [model.stylize(load("horses", side), church)[0] for side in sides],
        columns=[f"{side} px" for side in sides],
        width=300,
    ),
    caption="**One photograph and one style, at two working sizes.** Compare the clouds, and the foal.",
    alt="The horses painted with a few broad strokes, and with many fine ones.",
)

# %% tags=["check"]
red, green, _ = load("harvest")[0, :, :30].mean((1, 2))
assert green > red + 0.2
red, green, blue = failures[0, :, :80, 160:].mean((1, 2))
assert red > green - 0.05 and red > blue + 0.15
assert roughness(failures[1:2, :, :40]) > 2 * roughness(load("hills")[:, :, :40])
face = (..., slice(50, 100), slice(120, 160))
assert failures[2][face][2].mean() < load("astronaut")[face][0, 2].mean() - 0.1

# %% [markdown]
# All of this is texture. No method here will bend a roof as Van Gogh would have, and each knows a
# painter by one picture. Part III learns a style from a whole collection, with a trained judge in
# place of fixed statistics. First, Part II keeps AdaIN and the decoder, and does away with the
# photograph.
#
# ## Your own photograph
#
# [Install the library](../docs/install.md), and choose any picture as the style. Add `--alpha 0.6`
# for a lighter touch, `--size 400` for broader strokes, or `--method wct` for more of the
# painting's palette. [The manual](../docs/style-transfer.md) covers blends, masks and keeping the
# photograph's colours. This writes `painted/photo.png`:
#
# ```bash
# course-lib stylize photo.jpg \
#     --style painting.jpg --out painted
# ```
#
# ## Exercises
#
# **1. What a Gram matrix misses.** Take one channel with no negative values. Find two sets of
# values with the same Gram matrix and different means. Then compare $X^\top X$ for the values
# $(0, 10)$ and $(0, 10, 0, 10)$.
#
# :::{dropdown} Solution
# Both $(1, 1)$ and $(0, \sqrt2)$ have $\Gamma = 1$, but their means are 1 and 0.71. By
# {eq}`style-moments`, a Gram matrix can trade mean for variance, so a flat grey can pass for a
# pattern. AdaIN's two statistics tell them apart.
#
# The second pair is one texture at two sizes, and $X^\top X$ is 100 for one and 200 for the other.
# Divided by $N$, both are 50. Without that division, pictures of different sizes cannot be
# compared.
# :::
#
# **2. A distance between clouds.** Let $u, u'$ be independent random rows of the result's features,
# and $v, v'$ of the style's. With $k(u, v) = (u \cdot v)^2$, show that one layer's squared Gram
# error is
#
# $$
# \mathbb{E}\, k(u, u') + \mathbb{E}\, k(v, v') - 2\, \mathbb{E}\, k(u, v) .
# $$
#
# :::{dropdown} Solution
# The two Gram matrices have the entries $\mathbb{E}\, u_i u_j$ and $\mathbb{E}\, v_i v_j$. Expand
# the squared difference. By independence, the cross term is
#
# $$
# \sum_{i,j} \mathbb{E}\, u_i u_j\; \mathbb{E}\, v_i v_j = \mathbb{E}\, (u \cdot v)^2 ,
# $$
#
# and the other two go the same way. The expression is called a squared *maximum mean discrepancy*
# {cite:p}`li2017demystifying`. So Gatys's method, like lesson 2, moves one cloud of points towards
# another.
# :::

# %% tags=["solution"]
a, b = of_x[-1].double(), of_s[-1].double()
u, v = a[0].flatten(1).T, b[0].flatten(1).T
discrepancy = (u @ u.T).square().mean() + (v @ v.T).square().mean() - 2 * (u @ v.T).square().mean()
assert torch.isclose(discrepancy, (ops.gram_matrix(a) - ops.gram_matrix(b)).square().sum())

# %% [markdown]
# **3. No normalization.** The decoder has no normalization layers. What would it paint if it began
# with an instance norm on each of its inputs?
#
# :::{dropdown} Solution
# The same picture for every style. The style reaches the decoder only as each channel's mean and
# deviation, and those are just what instance norm removes. Placed deeper, it would still erase part
# of the style.
# :::

# %% tags=["solution"]
one, two = (ops.instance_norm(target("castle", name)[0]) for name in ("church", "harvest"))
assert (one - two).abs().mean() < 0.01

# %% [markdown]
# **4. A blank canvas.** What does the decoder make of a flat grey photograph? What if you add faint
# noise?
#
# :::{dropdown} Solution
# With reflection padding, every position has the same features. AdaIN treats all positions alike,
# and so does a convolution, so the result is flat. The decoder cannot invent variation, only
# reshape it. Faint noise is enough, because AdaIN magnifies it to the painting's deviation.
# [StyleGAN](07-stylegan.py) feeds noise to its layers for a similar reason.
# :::

# %% tags=["solution"]
grey = torch.zeros(1, 3, 192, 192)
painted = model.stylize(torch.cat([grey, grey + 0.05 * torch.randn_like(grey)]), church)
assert painted[0].std((1, 2)).max() < 0.02 and painted[1].std((1, 2)).min() > 0.1
show.figure(
    show.grid(painted, columns=["From flat grey", "From faint noise"]),
    caption="**Strokes need something to grow from.**",
    alt="A flat olive square, and a square full of brush strokes.",
)

# %% [markdown]
# **5. Which layer brings the colour?** Apply AdaIN to just one of the three layers that our decoder
# reads, and leave the other two as they are. Predict the results, and then look.
#
# :::{dropdown} Solution
# The palette comes mostly from `relu2_1`, the nearest to the pixels. The deeper layers change the
# strokes and leave the château white. So a short cut that avoided AdaIN would bring back the
# photograph's colours.
# :::

# %% tags=["solution"]
own = encode("chateau")
singly = torch.cat([decoder([*own[:k], larger[k], *own[k + 1 :]]) for k in range(3)])
tint = (singly - load("chateau")).mean((2, 3)).norm(dim=1)
assert tint[0] > 1.5 * tint[1:].max()
show.figure(
    show.grid(singly, columns=decoder.layers),
    caption="**AdaIN in one layer at a time.**",
    alt="The château in warm colours, and twice in its own colours with a painted sky.",
)

# %% [markdown]
# ## Practice
#
# [Lab 1](../labs/1-style-transfer.py) restyles your own photographs, and
# [assignment 2](assignments.md) covers this lesson with lessons 2 and 3.
