# %% [markdown]
# # 11 · Pix2Pix
#
# Here are sketches with a few dabs of paint, and the finished pictures. Given a thousand such pairs,
# we want a network that finishes a new sketch. This time every input has a target, so we could simply
# subtract one from the other. Why would we still need a critic?

# %% tags=["plot"]
import math

import torch
from torch import nn

import course_lib
from course_lib import show
from course_lib.data import emoji
from course_lib.data.facade_labels import PALETTE, draw_facade
from course_lib.data.recorded import recorded
from course_lib.metrics.paired import l1
from course_lib.nets.patchgan import PatchGAN
from course_lib.ops import adversarial
from course_lib.ops.hints import dabbed

torch.manual_seed(0)
TEST = [row for row, concept in enumerate(emoji.concepts()) if concept.split == "test"]


def emoji_in(style, rows=TEST):
    return torch.tensor(emoji.pixels(style)[rows]).permute(0, 3, 1, 2) / 127.5 - 1


sketches, truths = emoji_in("sketch"), emoji_in("3d")
hinted = dabbed(sketches, truths, count=30)
model = course_lib.load("pix2pix-emoji", "cpu")
outputs = model.translate(hinted)
chosen = [2, 7, 3, 13, 17, 12]
show.figure(
    show.grid([x[chosen] for x in (hinted, outputs, truths)], rows=["Input", "Pix2Pix", "Truth"]),
    caption="**The lines fix the shape, and the dabs hint at the colour.** A small Pix2Pix paints six "
    "emoji that it never saw in training. Each has 30 dabs of its true colours, at random places. "
    "These are among its better results; we shall see worse.",
    alt="Six emoji as line drawings with coloured dots, as painted by Pix2Pix, and as painted by their artist.",
)

# %% [markdown]
# Because an input has many right answers. Away from its dabs, a parcel may be any colour, and
# the data show just one. Pix2Pix {cite:p}`isola2017pix2pix` therefore uses two losses: a subtraction that keeps the
# output near its target, and a critic that makes it look like *one* of the possible answers.
#
# Colouring a sketch is one case of **translation**: turning a picture from one *domain*, or kind
# of picture, into its counterpart in another. Maps into aerial photographs and day into night are
# others, and the same method serves them all. We take its two losses in turn, then its two
# networks. You will need the game of [lesson 6](06-adversarial-training.py).
#
# First, try the model. Start from the empty face, and give it eyes and a mouth. Then dab it with blue,
# and see how far the colour spreads.

# %% tags=["plot"]
show.demo("emoji")

# %% [markdown]
# ## What subtraction learns
#
# The data are aligned pairs $(x, y)$. The generator gets the input $x$ and some noise $z$, and the
# **paired loss** is its absolute error, or *L1* error. Between pictures, we always average this
# norm over pixels and channels:
#
# $$
# \Consistency{\mathcal{L}_{\text{pair}}} = \mathbb{E} \, \lVert y - G(x, z) \rVert_1 .
# $$ (pix2pix-pair)
#
# ```{literalinclude} ../course_lib/metrics/paired.py
# :pyobject: l1
# ```
#
# What would a perfect network learn from this loss alone? The loss has one term for each entry of
# the picture, and no term involves two. So fix the input, take one entry $y_i$, and ask for the
# best guess $g$. (A bar and an $x$ mean "given this input".) Raising $g$ moves it away from every
# target below it, and towards every target above:
#
# $$
# \begin{aligned}
# & \frac{d}{dg} \, \mathbb{E} \bigl[\, \lvert y_i - g \rvert \bigm| x \,\bigr] \\
# & \quad = \Pr(y_i < g \mid x) - \Pr(y_i > g \mid x) .
# \end{aligned}
# $$ (pix2pix-median)
#
# The slope changes sign where half of the targets lie on each side. The best guess is the
# **conditional median**, taken separately for every pixel and channel. For the squared error, or
# *L2*, the same argument gives the conditional mean.
#
# A picture made of medians need not be a possible picture. Take a single row of pixels with a thin
# line and an edge, and let the input leave their position uncertain by a few pixels.


# %%
def rows_of_pixels(doubt, count=2001):
    place = torch.arange(64) - doubt * torch.randn(count, 1)
    line, edge = (place - 18).abs() < 2, place > 44
    return (line | edge).float()


targets = rows_of_pixels(doubt=4)
best_for_l1, best_for_l2 = targets.median(dim=0).values, targets.mean(dim=0)


# %% tags=["plot"]
def best_guesses(doubt):
    targets = rows_of_pixels(doubt)
    left = show.plot("Twelve of the possible targets", (3.4, 2.2), xlabel="pixel", yticks=[])
    for row, target in enumerate(targets[:12]):
        spans = [(start, 1) for start in target.nonzero().flatten().tolist()]
        left.broken_barh(spans, (row, 0.75), color=show.INK, lw=0.4)
    left.set(xlim=(0, 64), ylim=(-0.3, 12))
    right = show.plot("The best single guess", (3.4, 2.2), xlabel="pixel", ylabel="ink")
    right.stairs(
        targets.mean(0), baseline=None, color=show.GREY, lw=1.5, ls="--", label="mean (L2)"
    )
    median = targets.median(0).values
    right.stairs(median, baseline=None, color=show.CONSISTENCY, lw=2, label="median (L1)")
    right.set(xlim=(0, 64), ylim=(-0.05, 1.4), yticks=[0, 0.5, 1])
    right.legend(loc="upper center", ncols=2, borderaxespad=0)
    return left, right


show.slider(
    best_guesses,
    range(7),
    "Doubt in pixels",
    start=4,
    caption="**Every target has a line, and the best guess has none.** Once no pixel is inked in half "
    "of the targets, the median leaves them all blank. Drag to the left to bring the line back.",
    alt="Rows of pixels with a thin line and an edge at varying places. Their mean is blurred. Their "
    "median has a sharp edge, and loses the line when the doubt is large.",
)

# %% tags=["check"]
assert (targets[:, :31].sum(1) > 0).float().mean() > 0.99 and best_for_l1[:31].sum() == 0
assert set(best_for_l1.tolist()) == {0, 1} and best_for_l1.diff().abs().sum() == 1
assert ((best_for_l2[32:] > 0.1) & (best_for_l2[32:] < 0.9)).sum() >= 8
assert rows_of_pixels(1).median(0).values[:31].sum() >= 3
assert (targets - best_for_l1).abs().mean() < (targets - targets.roll(1, 0)).abs().mean()

# %% [markdown]
# It is often said that L1 blurs. More exactly, it **erases whatever it cannot place**. The edge
# stays sharp, which is an advantage over the squared error. But thin lines and textures vanish, and
# a colour that could be anything becomes a middling one. A larger network or more data will not
# help, because this is the loss's true minimum. [Lesson 19](19-sharpness-and-generalization.py)
# shows which other losses share the fault, and measures how much detail is lost.
#
# ## A critic that sees the input
#
# A critic looks at many pixels together, and would notice the missing line at once. But the critic
# of lesson 6 asks only "is this a real picture?", and a perfect cupcake is a wrong answer to the
# outline of a face. So Pix2Pix shows its critic the *pair*, and the value of the game becomes
#
# $$
# \begin{aligned}
# V = {} & \mathbb{E} \log D(x, y) \\
# & + \mathbb{E} \log\bigl(1 - D(x, G(x, z))\bigr).
# \end{aligned}
# $$ (pix2pix-value)
#
# In code, this **conditional** critic just has six input channels in place of three.
#
# ```{literalinclude} ../course_lib/methods/pix2pix.py
# :pyobject: Pix2Pix.shown
# :dedent:
# ```
#
# This is the old game, played on pairs. Real pairs have the density $p(x) \, p(y \mid x)$ and fake
# ones $p(x) \, q(y \mid x)$. The inputs are the same on both sides, so $p(x)$ cancels from the best
# critic's score:
#
# $$
# f^*(x, y) = \log \frac{p(y \mid x)}{q(y \mid x)} .
# $$ (pix2pix-best-critic)
#
# Put that back into $V$, and we have one Jensen–Shannon divergence for each input:
#
# $$
# \begin{aligned}
# \max_D V = {} & 2 \, \mathbb{E}_x \, \mathrm{JS}\bigl(p(\cdot \mid x), \, q(\cdot \mid x)\bigr) \\
# & - \log 4 .
# \end{aligned}
# $$ (pix2pix-js)
#
# The generator wins only by giving the right distribution of answers *for each input*. An
# unconditional critic compares $p(y)$ with $q(y)$, and is content however the answers are dealt
# out.
#
# ### The whole objective
#
# The paper adds the two terms, with the weight $\lambda = 100$:
#
# $$
# \min_G \max_D \; V + \lambda \, \Consistency{\mathcal{L}_{\text{pair}}} .
# $$ (pix2pix-objective)

# %% tags=["plot"]
d = show.Diagram(16, 9.4)
x = d.picture((1.2, 7.2), hinted[6], "")
d.note(x, "input $x$", "above", show.INK)
generator = d.trapezoid((4.3, 7.2), "$G$", show.MAGENTA, narrow="left")
d.note(generator, "U-Net", "above", show.MAGENTA)
fake = d.picture((7.4, 7.2), outputs[6], "")
d.note(fake, "output $G(x, z)$", "above", show.INK)
paired = d.box((11.1, 7.2), r"$\mathcal{L}_{\mathrm{pair}}$", show.CONSISTENCY, size=(2.2, 1.3))
real = d.picture((14.8, 7.2), truths[6], "")
d.note(real, "target $y$", "above", show.INK)
d.chain(x, generator, fake)
d.arrow(fake, paired, colour=show.CONSISTENCY)
d.arrow(real, paired, colour=show.CONSISTENCY)
for left, source, picture, name in [
    (4.1, fake, outputs[6], "fake"),
    (11.5, real, truths[6], "real"),
]:
    given = d.picture((left + 1.55, 4.3), hinted[6], "", size=1.6)
    answer = d.picture((left + 3.3, 4.3), picture, "", size=1.6)
    pair = d.group(given, answer, pad=0.2)
    d.arrow(source, (source.x, 5.4))
    critic = d.box((pair.x, 2), "$f$", show.OLIVE, size=(2, 1.1))
    d.note(critic, "PatchGAN" if name == "fake" else "the same\ncritic", "left", show.OLIVE)
    d.chain(pair, critic, d.text((pair.x, 0.35), f"should say “{name}”"))
    if name == "fake":
        d.arrow(x, pair, via=[(x.x, 4.3)])
show.figure(
    d,
    caption="**Two judges.** The paired loss compares the output with its target, pixel by pixel. The "
    "critic never sees the two together: it sees each of them beside the input.",
    alt="A sketch passes through the generator. The output is compared with the target by the "
    "paired loss. The critic scores the sketch with the output, and the sketch with the target.",
)

# %% [markdown]
# As in lesson 6, the code has one loss for each optimiser. The generator's is non-saturating, and
# the critic's is halved, which the paper does to slow it down:
#
# $$
# \begin{aligned}
# \mathcal{L}_f &= -\tfrac12 V, \\
# \mathcal{L}_G &= -\mathbb{E} \log D(x, G(x, z)) + \lambda \, \Consistency{\mathcal{L}_{\text{pair}}} .
# \end{aligned}
# $$ (pix2pix-losses)
#
# ```{literalinclude} ../course_lib/methods/pix2pix.py
# :pyobject: Pix2Pix.training_step
# :dedent:
# ```
#
# Here `update_critics` detaches the fakes and takes one step on $\mathcal{L}_f$, and `fooling` is
# the first term of $\mathcal{L}_G$.
#
# ### Pictures of one pixel
#
# If $x$ and $y$ are single numbers, we can plot every pair at once. Let the answers scatter around
# a wave, with more doubt on the right. The loop is the step above, in plain PyTorch.


# %% tags=["setup"]
def wave(x):
    return torch.cos(4 * x)


def doubt(x):
    return 0.24 + 0.2 * x


def pairs(count):
    x = 2 * torch.rand(count, 1) - 1
    return x, wave(x) + doubt(x) * torch.randn(count, 1)


def network(inputs, rate):
    hidden = [nn.Linear(inputs, 48), nn.LeakyReLU(0.2), nn.Linear(48, 48), nn.LeakyReLU(0.2)]
    net = nn.Sequential(*hidden, nn.Linear(48, 1))
    return net, torch.optim.Adam(net.parameters(), rate, betas=(0.5, 0.99), fused=True)


def join(x, other):
    return torch.cat([2 * x, other], dim=1)  # doubled, x has a deviation near 1


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


TEST_X, TEST_Y = pairs(4000)


def answers(G):
    return G(join(TEST_X, torch.randn_like(TEST_X))).detach()


def variety(G):
    """The gap between two answers to one input, as a share of the same gap in the data."""
    true_gap = 2 / math.sqrt(math.pi) * doubt(TEST_X).mean()
    return ((answers(G) - answers(G)).abs().mean() / true_gap).item()


def scatter(title, G, data=None):
    axes = show.plot(title, xlabel="input $x$", ylabel="answer $y$", xticks=[-1, 0, 1])
    if data is None:
        show.points(axes, torch.cat([TEST_X, TEST_Y], 1)[:500], show.GREY, "data", alpha=0.45)
    else:
        axes.plot(*data, "o", color=show.INK, markersize=6, label="data", zorder=3)
    show.points(axes, torch.cat([TEST_X, answers(G)], 1)[-500:], show.MAGENTA, "fakes", size=2.2)
    axes.set(xlim=(-1.05, 1.05), ylim=(-2.2, 2.2), yticks=[-2, -1, 0, 1, 2])
    axes.legend(loc="upper left", ncols=2, borderaxespad=0, columnspacing=0.6, handletextpad=0.1)
    return axes


# %%
def train(weight, conditional=True, data=pairs, steps=1200):
    G, G_optimiser = network(2, rate=2e-3)
    f, f_optimiser = network(2 if conditional else 1, rate=6e-3)
    shown = join if conditional else lambda x, y: y
    for step in range(steps):
        x, y = data(128)
        fake = G(join(x, torch.randn_like(x)))
        scores = f(shown(x, y)), f(shown(x, fake.detach()))
        descend(f_optimiser, adversarial.log_critic_loss(*scores) / 2)
        fooling = adversarial.non_saturating_loss(f(shown(x, fake)))
        descend(G_optimiser, fooling + weight * (fake - y).abs().mean())
        G_optimiser.param_groups[0]["lr"] = 2e-3 * min(1, 2 - 2 * step / steps)  # fade out
    return G


blind, sighted = train(weight=0, conditional=False), train(weight=0)

# %% tags=["plot"]
critics = {"The critic sees y alone": blind, "The critic sees x and y": sighted}
panels = [scatter(title, G) for title, G in critics.items()]
for axes, G in zip(panels, critics.values(), strict=True):
    for values, colour, fill in [(TEST_Y, show.GREY, True), (answers(G), show.MAGENTA, False)]:
        density, edges = values.histogram(21, range=(-2.2, 2.2), density=True)
        style = {
            "color": colour,
            "fill": fill,
            "alpha": 0.35 if fill else 1,
            "lw": 1.2 * (not fill),
        }
        axes.stairs(1.15 + 0.5 * density, edges, baseline=1.15, orientation="horizontal", **style)
    axes.set_xlim(-1.05, 1.65)
show.figure(
    *panels,
    caption="**The right answers, to the wrong questions.** Neither run has a paired loss. Both match "
    "the histogram of $y$, drawn at the side, and that is all that the first critic can check.",
    alt="With an unconditional critic the fakes miss the wave of the data, although their histogram "
    "matches. With a conditional critic they cover the wave.",
)


# %% tags=["check"]
def on_the_wave(G):
    return ((answers(G) - wave(TEST_X)).abs() < 2 * doubt(TEST_X)).float().mean()


for G in (blind, sighted):
    assert (answers(G).sort(0).values - TEST_Y.sort(0).values).abs().mean() < 0.15
assert on_the_wave(blind) < 0.65 and on_the_wave(sighted) > 0.75

# %% [markdown]
# ## The two terms pull apart
#
# The critic wants the whole distribution of answers, and the paired loss wants its median. Unless
# the input settles the answer, no generator can please both, and $\lambda$ sets the compromise.

# %%
generators = {0: sighted} | {weight: train(weight) for weight in (1, 3, 10, 30, 100)}
errors = [(answers(G) - TEST_Y).abs().mean().item() for G in generators.values()]
varieties = [variety(G) for G in generators.values()]


# %% tags=["plot"]
def compromise(weight):
    left = scatter("What the generator draws", generators[weight])
    right = show.plot("What it trades", xlabel="variety (the data's is 1)", ylabel="L1 error")
    right.xaxis.label.set_color(show.DIVERSITY)
    right.yaxis.label.set_color(show.CONSISTENCY)
    right.plot(varieties, errors, "o-", color=show.GREY, lw=1)
    place = list(generators).index(weight)
    right.plot(varieties[place], errors[place], "o", color=show.MAGENTA, markersize=9)
    right.set(xlim=(0, 1.25), ylim=(0.17, 0.33), yticks=[0.2, 0.25, 0.3])
    return left, right


show.slider(
    compromise,
    generators,
    "Weight λ",
    start=2,
    caption="**The lowest error belongs to the least realistic generator.** As $\\lambda$ grows, the "
    "cloud of answers shrinks to the median curve. Variety is the mean gap between two answers to the "
    "same input.",
    alt="The fakes fill the band of the data at weight 0 and shrink to a thin curve at weight 100, "
    "while both their variety and their error fall.",
)

# %% tags=["check"]
assert varieties[0] > 0.5 and varieties[0] > varieties[3] > varieties[-1] and varieties[-1] < 0.2
assert errors[-1] < 0.9 * errors[0] and errors[-1] < min(errors) + 0.01
assert (answers(generators[100]) - wave(TEST_X)).abs().mean() < 0.08

# %% [markdown]
# Remember this when you read a table of results: a paired error cannot tell you which model makes
# the better pictures. A generator that samples the true distribution *must* lose to the median
# (exercise 2).
#
# ### The same test on pictures
#
# Networks for pictures take too long to train on this page, so the comparisons below are
# **recorded**. Each variant starts from the paper's losses and optimiser, on small networks, and
# was trained once, briefly, from one seed. Trust the large differences only. Their inputs leave
# more doubt than our sketches do: they are an artist's bold outlines, with no dabs.

# %% tags=["plot"]
runs, outlines = recorded("pix2pix-ablations"), emoji_in("outline")
results = {name: run.pictures["output"] for name, run in runs.items()} | {"truth": truths[:24]}
error = {name: run.scores["l1"] for name, run in runs.items()} | {"truth": 0.0}
colour = {name: (y.amax(1) - y.amin(1)).mean().item() for name, y in results.items()}
contrast = {name: y.diff().abs().mean().item() for name, y in results.items()}


def compare(labels, start=0):
    """Six test emoji, under the recorded variants that `labels` names."""
    rows = [x[start : start + 6] for x in (outlines, *(results[name] for name in labels))]
    return show.grid(rows, rows=["Input", *labels.values()])


def measures(labels, caption):
    rows = [(label, error[name], colour[name], contrast[name]) for name, label in labels.items()]
    show.table(rows, ["Variant", "L1 error", "Colour", "Contrast"], caption, digits=3)


losses = {"l1-only": "L1", "adversarial-only": "Critic", "both": "Both", "truth": "Truth"}
show.figure(
    compare(losses, start=2),
    caption="**L1 is timid, and the critic is reckless.** Alone, L1 paints muted browns and greys where "
    "it is unsure. Alone, the critic gives strong colour and a rash of false detail.",
    alt="Emoji coloured with the paired loss alone, with the critic alone and with both, above the truth.",
)
measures(
    losses,
    "**L1 wins on error and loses on colour.** The error is over the whole test set. Colour is the gap "
    "between a pixel's highest and lowest channel, and contrast the gap between neighbouring pixels, "
    "both averaged over 24 emoji.",
)

# %% tags=["check"]
assert error["l1-only"] < error["both"] < error["adversarial-only"]
assert colour["l1-only"] < 0.9 * min(colour[name] for name in ("both", "adversarial-only", "truth"))
assert contrast["l1-only"] < 0.85 * contrast["truth"] < 0.7 * contrast["adversarial-only"]
for measure in (colour, contrast):
    assert math.isclose(measure["both"], measure["truth"], rel_tol=0.2)

# %% [markdown]
# Together, the two terms come close to the truth in both colour and contrast, though no run this
# short is clean. Now drop the paired loss again, and hide the input from the critic. After the
# one-pixel experiment, we might expect outputs that have nothing to do with their inputs.

# %% tags=["plot"]
show.figure(
    compare({"adversarial-only": "Sees $x$", "unconditional": "Blind"}),
    caption="**The blind critic's generator still follows the outline.** Neither run has a paired loss. "
    f"Their L1 errors are {error['adversarial-only']:.2f} and {error['unconditional']:.2f}.",
    alt="Emoji from a conditional and from an unconditional critic. Both rows keep the input's shapes.",
)

# %% tags=["check"]
blind_outputs = results["unconditional"]
mismatched = torch.stack([l1(blind_outputs.roll(k, 0), truths[:24]) for k in range(1, 24)])
assert l1(blind_outputs, truths[:24]).mean() < 0.85 * mismatched.mean()
assert abs(error["unconditional"] / error["adversarial-only"] - 1) < 0.15
style = {name: run.scores["style_distance"] for name, run in runs.items()}
assert style["unconditional"] < 0.8 * style["adversarial-only"]

# %% [markdown]
# That does not happen here. The objective *permits* the generator to ignore its input, but does not
# reward it for that, and the easiest way for this network to draw an emoji's shape is to copy the
# one that it is given. The likely credit goes to its architecture, to which we turn next.
#
# Only the conditional critic makes agreement with the input a requirement. Even so, in this short
# run the blind critic's pictures are the more realistic of the two, by
# [style distance](../docs/measures.md), which compares two sets' VGG statistics.
#
# [Lesson 18](18-charts-and-artifacts.py) takes the architecture's help away, and the unrelated
# outputs appear.

# %% [markdown]
# ## The generator: a U-Net
#
# To choose a colour, the generator must recognise the object, which takes a wide view. To paint up
# to the outline, it must know where each edge is, to the pixel. An encoder that keeps halving the
# picture gains the first and loses the second.
#
# The **U-Net** {cite:p}`ronneberger2015unet` keeps both. At each size, a *skip connection* hands
# the encoder's features $e_\ell$ straight to the decoder, which stacks them on its own features
# $u_\ell$ and doubles the size:
#
# $$
# \begin{aligned}
# e_{\ell+1} &= \operatorname{down}_\ell(e_\ell), \\
# u_{\ell-1} &= \operatorname{up}_\ell\bigl([\, \Content{e_\ell}, \, u_\ell \,]\bigr).
# \end{aligned}
# $$ (pix2pix-unet)
#
# ```{literalinclude} ../course_lib/nets/unet.py
# :pyobject: UNet.forward
# :dedent:
# ```

# %% tags=["plot"]
features, shapes = hinted[:1], []
with torch.no_grad():
    for down in model.generator.encoder:
        features = down(features)
        shapes.append(features.shape[1:])

d = show.Diagram(16, 9)
ends = d.picture((1.1, 7.9), hinted[6], size=1.8), d.picture((14.9, 7.9), outputs[6], size=1.8)
d.note(ends[0], "64 × 64 × 3", "right")
d.note(ends[1], "64 × 64 × 3", "left")
above = ends
for level, (channels, side, _) in enumerate(shapes):
    y, inset = 5.7 - 5.1 * level / (len(shapes) - 1), 2 + 0.75 * level
    label, size = f"{side} × {side} × {channels}", (3.4 - 0.15 * level, 0.8)
    if level < len(shapes) - 1:
        nodes = [d.box((x, y), label, show.MAGENTA, size) for x in (inset + 0.9, 15.1 - inset)]
        d.arrow(*nodes, "skip" * (level == 0), show.CONTENT)
    else:
        nodes = [d.box((8, y), label, show.MAGENTA, size)] * 2
    turns = [
        [(node.x - side * (node.width / 2 - 0.25), y)]
        for node, side in zip(above, (1, -1), strict=True)
    ]
    starts = [
        (turn[0][0], node.y - node.height / 2 - 0.08)
        for node, turn in zip(above, turns, strict=True)
    ]
    d.arrow(starts[0], nodes[0], via=turns[0])
    d.arrow(nodes[1], starts[1], via=turns[1])
    above = nodes
d.text((1.6, 1.4), "encoder:\nhalve", show.GREY)
d.text((14.4, 1.4), "decoder:\ndouble", show.GREY)
show.figure(
    d,
    caption="**Detail crosses at the top, and context goes round the bottom.** These are the sizes in "
    "the emoji model, as height × width × channels. The paper's U-Net halves 256 pixels eight times, "
    "down to one.",
    alt="A U shape of feature maps that shrink from 64 pixels to 2 and grow back, with a skip "
    "connection across each level.",
)

# %% [markdown]
# Without the skips, everything must pass through the few hundred numbers at the bottom.

# %% tags=["plot"]
show.figure(
    compare({"both": "Skips", "no-skips": "No skips"}, start=2),
    caption="**Without skips, the faces have no features.** A rough silhouette gets through the "
    "bottom of the U, and little else. Both runs use both losses.",
    alt="With skips, the outputs have eyes and mouths. Without them, they are smooth coloured blobs.",
)

# %% tags=["check"]
faces = {name: results[name][[2, 6], :, 16:48, 16:48] for name in ("both", "no-skips")}
assert l1(*faces["no-skips"].split(1)) < l1(*faces["both"].split(1)) / 2
assert faces["no-skips"].diff(dim=2).abs().mean() < faces["both"].diff(dim=2).abs().mean() / 2
assert 200 < shapes[-1].numel() < 1000

# %% [markdown]
# ## The critic: a PatchGAN
#
# The paired loss already gets the broad layout right. What it loses is local, so a local critic may
# be enough. A **PatchGAN** is a short stack of convolutions with no pooling at the end. It returns
# a map of scores, each of which judges one patch, and the loss is the mean over that map.
#
# How large is a patch? Work backwards from one score. A convolution with kernel $k$ and stride $s$
# makes $r$ neighbouring outputs from $r$ windows. The first window covers $k$ inputs, and each of
# the others adds $s$ more:
#
# $$
# r_{\text{in}} = k + s \, (r_{\text{out}} - 1) .
# $$ (pix2pix-field)
#
# The paper's critic has five layers with $k = 4$, and strides 2, 2, 2, 1, 1. From the score back to
# the picture, $r$ goes 1, 4, 7, 16, 34, 70. This is the **receptive field**. No patch is ever cut
# out: "70 × 70" is only a consequence of the layers.

# %% tags=["plot"]
d = show.Diagram(16, 6.3)
layers = [(256, 6, 70), (128, 64, 34), (64, 128, 16), (32, 256, 7), (31, 512, 4), (30, 1, 1)]
previous = None
for place, (side, channels, field) in enumerate(layers):
    x, height = 1.1 + 2.76 * place, 3.4 * (side / 256) ** 0.4
    layer = d.box((x, 3.2), colour=show.OLIVE if place else show.INK, size=(0.7, height))
    lit = 0.03 + 0.5 * height * field / side
    d.axes.fill_between([x - 0.35, x + 0.35], 3.2 - lit, 3.2 + lit, color=show.CONTENT, lw=0)
    if previous:
        edges = torch.tensor([previous[1], lit])
        span = [previous[0] + 0.35, x - 0.35]
        d.axes.fill_between(span, 3.2 - edges, 3.2 + edges, color=show.CONTENT, alpha=0.2, lw=0)
        d.text((x - 1.38, 2.2), f"$s = {2 if place < 4 else 1}$", show.GREY, size=14)
    previous = x, lit
    d.text((x, 5.4), f"{side}² × {channels}")
    d.text((x, 0.9), f"$r = {field}$", show.CONTENT)
d.text((1.1, 6), "pair", show.GREY)
d.text((14.9, 6), "scores", show.GREY)
show.figure(
    d,
    caption="**One score and all that feeds it.** The paper's critic turns a pair of 256 px pictures "
    "into 30 × 30 scores. Blue marks what the convolutions feed to one of them.",
    alt="Six layers from the input pair to the map of scores. A cone widens from one score back to "
    "70 pixels of the input.",
)

# %% [markdown]
# We can also measure the field. Take the gradient of one score with respect to the picture, and see
# where it is not zero. The argument `halvings` counts the layers of stride 2. We try two ways to
# keep a critic's signals in range: instance norm, and *spectral norm*, which divides each layer's
# weights by their largest singular value.


# %%
def influence(halvings, norm):
    critic = PatchGAN(channels=6, width=8, halvings=halvings, norm=norm)
    pair = torch.randn(1, 6, 192, 192, requires_grad=True)
    scores = critic(pair)[0, 0]
    middle = len(scores) // 2
    return torch.autograd.grad(scores[middle, middle], pair)[0][0].norm(dim=0)


maps = {norm: [influence(h, norm) for h in range(5)] for norm in ("spectral", "instance")}
widths = {norm: [int(m.any(dim=0).sum()) for m in maps[norm]] for norm in maps}
for norm, found in widths.items():
    print(f"With {norm} norm: {found}")


# %% tags=["plot"]
def fields(halvings):
    panels = []
    for norm in maps:
        axes = show.plane(f"With {norm} norm", limit=96, size=2.6)
        strength = (maps[norm][halvings] / maps[norm][halvings].max()).clamp(min=1e-9).log10()
        coarse = nn.functional.max_pool2d(strength[None], 2)[0]
        style = {"cmap": show.fade(show.CONTENT), "vmin": -4, "vmax": 0, "interpolation": "none"}
        axes.imshow((2 * coarse).round() / 2, extent=(-96, 96, -96, 96), **style)
        axes.set_xlabel(f"reaches {widths[norm][halvings]} of 192 px")
        panels.append(axes)
    return panels


show.slider(
    fields,
    range(5),
    "Halvings",
    start=3,
    caption="**The pixels that move one score**, in an untrained critic, on a logarithmic scale that "
    "spans four powers of ten. With no halvings, the library uses 1 × 1 kernels.",
    alt="With spectral norm the gradient fills a square that grows with the number of halvings. With "
    "instance norm the same square lies on a faint haze that covers the whole picture.",
)

# %% tags=["check"]
for halvings in range(1, 5):
    field = 1
    for stride in reversed([2] * halvings + [1, 1]):
        field = 4 + stride * (field - 1)
    assert field == widths["spectral"][halvings]
assert widths == {"spectral": [1, 16, 34, 70, 142], "instance": [192] * 5}
assert maps["instance"][3][:40].mean() < maps["instance"][3][80:112, 80:112].mean() / 10

flow, sizes = torch.zeros(1, 6, 256, 256), []
with torch.no_grad():
    for layer in PatchGAN(6):
        flow = layer(flow)
        sizes += [(flow.shape[2], flow.shape[1])] * isinstance(layer, nn.Conv2d)
assert sizes == [layer[:2] for layer in layers[1:]]

# %% [markdown]
# The formula is exact for spectral norm, which touches only weights. But the paper normalizes
# *features*, with batch norm on one picture at a time, which is instance norm
# ([lesson 1](01-normalization.py)). Its means and variances come from the whole picture, so every
# pixel has a faint say in every score. The famous 70 px critic is only nearly local.
#
# What does the size of the patch buy? A critic of single pixels can judge which colours occur, but
# not how they are arranged. To judge an edge, it must see both sides.

# %% tags=["plot"]
patches = {"l1-only": "No critic", "patch-1": "1 px", "patch-16": "16 px", "both": "70 px"}
show.figure(
    compare(patches, start=2),
    caption="**Sharpness takes a critic that sees more than a pixel.** All four runs have the paired "
    "loss. Our emoji are 64 px wide, so the largest patch can cover a whole one.",
    alt="Emoji trained with no critic and with critics of 1, 16 and 70 pixels. The first two rows are "
    "soft, and the last has the strongest colours and edges.",
)
measures(
    patches | {"truth": "Truth"}, "**One pixel adds a little colour, and hardly any contrast.**"
)

# %% tags=["check"]
assert colour["l1-only"] < colour["patch-1"] < colour["both"]
assert contrast["patch-1"] < 1.1 * contrast["l1-only"]
assert min(contrast["patch-16"], contrast["both"]) > 1.1 * contrast["patch-1"]

# %% [markdown]
# A local critic has practical merits too. It is small, it fits pictures of any size, and every
# picture gives it many examples. Its blind spot is whatever lies further apart than one patch, such
# as two wings that ought to match.

# %% [markdown]
# ## Why the noise is ignored
#
# We have written $G(x, z)$ throughout, yet `UNet.forward` takes no $z$. The authors tried giving
# the generator a noise input, and found that it learned to ignore it. The objective gives two
# reasons to expect this.
#
# **The paired loss charges for variety.** The noise knows nothing of the target. By the triangle
# inequality, averaging the output over $z$ can only bring it closer:
#
# $$
# \begin{aligned}
# & \lVert y - \mathbb{E}_z G(x, z) \rVert_1 \\
# & \quad \le \mathbb{E}_z \lVert y - G(x, z) \rVert_1 .
# \end{aligned}
# $$ (pix2pix-jensen)
#
# We saw the result on the slider for $\lambda$, where the cloud shrank to a curve.
#
# **The data show no variety.** Our toy drew fresh pairs for ever. A real training set has one
# target for each input, and its pictures lie far apart. In that set, $p(y \mid x)$ is a single
# point, so even equation {eq}`pix2pix-js` is smallest for a generator that ignores $z$. Let us
# remove the paired loss and train on just eight pairs.

# %%
few_x = torch.linspace(-0.9, 0.9, 8)[:, None]
few_y = wave(few_x) + doubt(few_x) * torch.randn(8, 1)
memoriser = train(weight=0, data=lambda n: (few_x.repeat(n // 8, 1), few_y.repeat(n // 8, 1)))
print(f"Variety from endless pairs: {variety(sighted):.2f}")
print(f"Variety from eight pairs:   {variety(memoriser):.2f}")

# %% tags=["plot"]
show.figure(
    scatter("Endless pairs", sighted),
    scatter("One answer for each input", memoriser, data=(few_x, few_y)),
    caption="**The critic alone can silence the noise.** Both runs have $\\lambda = 0$. A critic that "
    "has learned the training pairs by heart rejects any other answer.",
    alt="Trained on endless pairs, the fakes form a wide band. Trained on eight, they form a thin "
    "curve through the eight points.",
)

# %% tags=["check"]
assert variety(memoriser) < variety(sighted) / 3

# %% [markdown]
# Pix2Pix's remedy is noise that is harder to switch off: **dropout** in the inner layers of the
# decoder, left on after training. In the library, a `seed` turns it on.

# %%
draws = [model.translate(hinted[:24], seed=seed) for seed in range(4)]
between, to_truth = l1(draws[0], draws[1]).mean(), l1(draws[0], truths[:24]).mean()
print(f"Between two draws:    {between:.3f}")
print(f"From a draw to truth: {to_truth:.3f}")

# %% tags=["plot"]
show.slider(
    lambda seed: show.grid(draws[seed][chosen]),
    range(4),
    "Seed",
    caption="**Another seed, nearly the same picture.** Dropout stirs the shading. It does not offer a "
    "different choice of colours.",
    alt="Six coloured emoji, which change only slightly from one seed to the next.",
)

# %% tags=["check"]
assert 0 < between < to_truth / 2
assert l1(outputs, truths).mean() < 0.75 * l1(hinted, truths).mean()

# %% [markdown]
# If the draws came from the true distribution, the truth would be just one more draw, and those two
# numbers would agree on average. The first is far smaller. In effect, Pix2Pix learns a function,
# with one answer for each input. To get real variety, the objective must ask for it: BicycleGAN
# {cite:p}`zhu2017bicyclegan`, for one, requires that $z$ can be recovered from the output.

# %% [markdown]
# ## Facades, and pairs of your own
#
# Nothing in the objective mentions emoji. The same code, trained on 360 photographs of buildings
# and their label maps {cite:p}`tylecek2013facades`, paints a facade from coloured rectangles. The
# maps below were drawn by a small program, so these buildings do not exist.

# %%
painter = course_lib.load("pix2pix-facades", "cpu")
plans = torch.stack([draw_facade(seed, size=painter.data.size) for seed in range(4)])
facades = painter.translate(plans)

# %% tags=["plot"]
show.figure(
    show.grid([plans, facades], width=128),
    caption="**From a plan to a building.** Each colour in the top row is a class, such as wall, window, "
    "door or balcony. The generator supplies the stone, the glass and the shadows.",
    alt="Four label maps made of coloured rectangles, and below each the facade painted from it.",
)


# %% tags=["check"]
def brightness(label):
    colour = torch.tensor(PALETTE[label])[:, None, None] / 127.5 - 1
    return facades.mean(1)[(plans - colour).abs().sum(1) < 0.01].mean()


assert brightness("window") < brightness("facade") - 0.05
for shipped in (model, painter):
    s = shipped.settings
    assert (s.objective, s.critic_norm, s.smooth) == ("hinge", "spectral", True) and s.ema
    assert s.l1 < 100 and s.dropout < 0.5 and s.batch > 1 and s.lr > 2e-4
    assert 0.5e6 < sum(p.numel() for p in shipped.generator.parameters()) < 1.5e6
assert painter.settings.augment != "none" and model.settings.edges and not model.settings.norm
assert (model.data.size, painter.data.size) == (64, 128)

# %% [markdown]
# Now be the architect. Pick a label and drag a rectangle. The label `facade` is bare wall, so it also
# rubs out.

# %% tags=["plot"]
show.demo("facade")

# %% [markdown]
# :::{admonition} Where these models depart from the paper
# The two shipped models are small enough to come with the library: about a million parameters
# against 54 million, at 64 and 128 px against 256.
#
# Their critics use spectral norm and the hinge loss, which stops rewarding a score once it is
# beyond $\pm 1$. They have a lower $\lambda$, less dropout, larger batches and a higher learning
# rate, they upsample by interpolation, and their weights are a moving average. The critic of facades
# sees augmented pictures {cite:p}`zhao2020diffaugment`.
#
# A program traced the emoji's sketches from their edges, as for the paper's shoes and handbags. The
# dabs are from Scribbler {cite:p}`sangkloy2017scribbler`, and the emoji model has
# [a few more changes](../docs/methods.md#colouring-sketches) to make use of them.
# `model.record["command"]` holds each exact recipe.
# :::
#
# To train your own, put the inputs in one folder and the targets in another, with the same name for
# the two halves of a pair. Pictures joined side by side work too, as
# [the manual](../docs/your-data.md) explains.
#
# ```bash
# course-lib train pix2pix --data sketches/ --data photos/ \
#     --out runs/mine --dry-run
# ```
#
# This trains nothing. It saves a sheet of the pairs as the network will see them: check that they
# line up and run in the right direction. Then repeat the command without `--dry-run`, and use the
# result:
#
# ```bash
# course-lib translate runs/mine new-sketches/ --out painted
# ```
#
# | If | Add to the training command |
# |---|---|
# | Left and right differ, as in text | `--set flip=false` |
# | The outputs are washed out | `--set l1=10`, a lower $\lambda$ |
# | Invented detail would be worse than none | `--set adversarial=0` |
# | You want the published recipe | `--preset paper` |
#
# ## Where it fails
#
# **What the input does not say, it makes up.** A thousand drawings are too few to teach what colour
# a goose is. Take the dabs away, and the generator paints something anyway. Nothing in the output
# marks it as a guess. That is harmless in an emoji, and dangerous in a medical scan.
#
# **It knows one kind of input.** White lines on black carry the same information as black on white,
# but no training pair looked like that.

# %% tags=["plot"]
cases = {"With dabs": hinted[:48], "No dabs": sketches[:48], "In negative": -sketches[:48]}
trials = {name: (x, model.translate(x), truths[:48]) for name, x in cases.items()}
misses = {name: l1(output, y).mean().item() for name, (_, output, y) in trials.items()}
show.slider(
    lambda name: show.grid([x[2:8] for x in trials[name]], rows=["Input", "Pix2Pix", "Truth"]),
    trials,
    "Inputs",
    start=1,
    caption="**The less it can read from the input, the worse.** Over 48 new emoji, the L1 error is "
    "{:.2f} with dabs, {:.2f} without them and {:.2f} on negatives.".format(*misses.values()),
    alt="Sketches, outputs and targets. Outputs with dabs are close to their targets, those "
    "without often have the wrong colours, and those for negatives are garbled.",
)

# %% tags=["check"]
with_dabs, without, on_negative = misses.values()
assert 1.2 * with_dabs < without < on_negative / 1.2

# %% [markdown]
# **It needs aligned pairs.** If the targets are shifted at random against their inputs, the paired
# loss meets the doubt of our first slider, and erases fine detail. And often there are no pairs at
# all: nobody has a photograph of what Monet saw. Pix2Pix uses a GAN, but it is fully supervised.
# [Lesson 12](12-cyclegan.py) does without the pairs.
#
# ## Exercises
#
# **1. A colour that nobody drew.** A shirt is cyan, magenta or yellow, with equal chances, and its
# outline does not say which. In RGB these are $(0, 1, 1)$, $(1, 0, 1)$ and $(1, 1, 0)$. What colour
# does L1 paint it? What does the squared error paint?
#
# :::{dropdown} Solution
# Each channel is 1 in two cases out of three, so its median is 1. L1 paints the shirt $(1, 1, 1)$,
# pure white. The mean is $(2/3, 2/3, 2/3)$, a light grey. Every shirt in the data is vivid, and
# neither answer has any colour at all.
# :::
#
# **2. The price of being right.** Given $x$, let $y$ be Gaussian with deviation $\sigma$. Find the
# L1 error of the median, and that of a perfect generator, which draws from the same Gaussian. Then
# show that for any distribution the second is at most twice the first.
#
# :::{dropdown} Solution
# The median's error is $\sigma \sqrt{2/\pi}$. The difference of two independent draws has deviation
# $\sqrt{2} \, \sigma$, so the perfect generator's error is $\sqrt{2}$ times as large: 41% worse.
# For our wave the two are 0.19 and 0.27, close to the ends of the curve on the slider.
#
# In general, with the median $m$ and a second draw $y'$, the triangle inequality gives
#
# $$
# \lvert y - y' \rvert \le \lvert y - m \rvert + \lvert m - y' \rvert ,
# $$
#
# and the two terms on the right have the same mean.
# :::

# %% tags=["solution"]
of_median = (TEST_Y - wave(TEST_X)).abs().mean()
of_perfect = (TEST_Y - wave(TEST_X) - doubt(TEST_X) * torch.randn_like(TEST_X)).abs().mean()
print(f"The median's error is {of_median:.2f}, and a perfect generator's is {of_perfect:.2f}.")
assert math.isclose(of_perfect / of_median, math.sqrt(2), abs_tol=0.1)
assert abs(errors[-1] - of_median) < 0.02 and abs(errors[0] - of_perfect) < 0.07

# %% [markdown]
# **3. Any patch size.** A PatchGAN has $h \ge 1$ layers of stride 2, then two of stride 1, all with
# $k = 4$. Find its receptive field as a formula in $h$. How many halvings let one score see a whole
# picture of 256 px?
#
# :::{dropdown} Solution
# The last two layers give $r = 7$. By equation {eq}`pix2pix-field`, each halving turns $r$ into
# $2r + 2$, and so doubles $r + 2$. Hence $r = 9 \cdot 2^h - 2$, which gives 16, 34, 70, 142
# and 286. It takes five halvings.
# :::
#
# **4. Can L1 stand in for the condition?** Train the one-pixel model with the critic that sees $y$
# alone, but with $\lambda = 10$. Predict whether the fakes find the wave.
#
# :::{dropdown} Solution
# They do. The blind critic does not mind which input gets which answer, so the paired loss is free
# to decide that. This is why our comparisons of the two critics left the paired loss out: with it,
# much of the difference is hidden. What the blind critic still cannot do is check the *spread* of
# the answers to each input.
# :::

# %% tags=["solution"]
guided = train(weight=10, conditional=False)
print(f"Near the wave: {on_the_wave(guided):.0%} with L1, and {on_the_wave(blind):.0%} without.")
assert on_the_wave(guided) > 0.85

# %% [markdown]
# ## Practice
#
# [Lab 3](../labs/3-pix2pix.py) trains Pix2Pix with and without each loss, and
# [assignment 4](assignments.md) covers paired and unpaired translation.
