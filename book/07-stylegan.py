# %% [markdown]
# # 7 · StyleGAN
#
# The generator of [lesson 6](06-adversarial-training.py) has one input, $z$, which decides
# everything at once. Change it and you get another picture, different in every way. How could we
# ask for the pose of one face in the colours of another, when nobody has told the network what a
# pose is?

# %% tags=["plot"]
from dataclasses import replace

import torch
from torch import nn

import course_lib
from course_lib import show
from course_lib.data.faces import CONTENT, FACTORS, draw, random_factors
from course_lib.methods.style_game import as_grown
from course_lib.metrics.latent import influence
from course_lib.metrics.neighbours import precision_recall
from course_lib.metrics.perceptual import deep_features
from course_lib.metrics.probe import CLEAN, read_factors, redraw_error
from course_lib.nets import equalised
from course_lib.nets.codes import Codes
from course_lib.nets.style_generator import Stage

torch.manual_seed(0)
model = course_lib.load("stylegan-faces", "cpu")
generator = model.generator
NAMES = [name.replace("_", " ") for name in FACTORS]

codes = model.codes(160)
samples = model.render(codes)
readings, flaws = read_factors(samples), redraw_error(samples)
taken = flaws > flaws.median()


def extreme(factor, sign):
    """Of the cleaner half of the samples, the unused one that has the most of a factor."""
    index = (sign * readings[:, FACTORS.index(factor)]).masked_fill(taken, -2).argmax().item()
    taken[index] = True
    return codes[index]


shapes = Codes.join([extreme("yaw", -1), extreme("yaw", 1), extreme("hair_length", 1)])
colours = Codes.join(extreme(name, sign) for name in ("hair_colour", "skin") for sign in (-1, 1))


def mixing_grid(switch):
    d = show.Diagram(13.4, 10.9)
    xs, ys = [4.75, 7.2, 9.65, 12.1], [6.15, 3.7, 1.25]
    for x, face in zip(xs, model.render(colours), strict=True):
        d.picture((x, 8.95), face, size=2.35)
    for row, y in enumerate(ys):
        d.picture((1.95, y), model.render(shapes[row])[0], size=2.35)
        mixed = shapes[row].mix(colours, style=range(switch, 10))
        for x, face in zip(xs, model.render(mixed), strict=True):
            d.picture((x, y), face, size=2.35)
    d.text((8.4, 10.55), "the later layers from", show.STYLE)
    d.text((0.35, 3.7), "the first layers from", show.CONTENT, rotation=90)
    d.axes.plot([3.6, 13.25], [7.55, 7.55], color=show.STYLE, lw=2)
    d.axes.plot([3.35, 3.35], [0.1, 7.3], color=show.CONTENT, lw=2)
    return d


show.slider(
    mixing_grid,
    range(0, 11, 2),
    "Switch at layer",
    start=2,
    caption="**One generator, steered by two faces at once.** Each inner face takes its first layers "
    "from the left and the rest from above. The sources are extremes of pose, hair and skin among "
    "the cleaner half of 160 samples.",
    alt="A grid of generated cartoon faces. With the switch at layer 4, each row shares a pose and "
    "each column shares its background and much of its colouring.",
)

# %% [markdown]
# StyleGAN {cite:p}`karras2019stylegan` does this with no new loss and no labels. It plays the game
# of lesson 6, and changes only *where the random numbers enter the generator*. Its tool is the
# AdaIN of [lesson 2](02-transport-and-adain.py).
#
# ## Faces whose truth we know
#
# A generator is **disentangled** if we can vary one group of attributes while another stays put.
# On photographs that is judged mostly by eye. We want to measure it, so our portraits are drawn by
# a program from ten independent **factors**, each uniform between −1 and 1.
#
# Five move edges, and we call them $\Content{\text{content}}$. Five change only colours, and we
# call them $\Style{\text{style}}$. The division is a convention, but a testable one. Strands of
# hair and freckles are random and belong to neither.


# %% tags=["plot"]
def one_at_a_time(value):
    faces = draw(value * torch.eye(10), 96, seed=[0] * 10)
    return [show.grid(faces[n : n + 5], columns=NAMES[n : n + 5], width=96) for n in (0, 5)]


show.slider(
    one_at_a_time,
    (-1.0, -0.5, 0.0, 0.5, 1.0),
    "Value",
    start=-1,
    caption="**Content above, style below.** The named factor has the slider's value, and the other "
    "nine are 0. Drawings like these, at 64 px, are our real data.",
    alt="Ten cartoon portraits that differ in yaw, tilt, width, smile, hair length, skin, hair "
    "colour, shirt, background and light.",
)

# %% [markdown]
# Training uses only the pictures. To learn what a generator has drawn, we use the **probe**: a
# small network, trained separately, that reads the factors back. We can also redraw the face that
# the probe reads and find the patch where the picture differs most from it. If even that patch is
# close, the face is **clean**. [The manual](../docs/faces.md) has the details.

# %%
truth = random_factors(160, seed=1)
real = draw(truth, size=64)

probe_error = (read_factors(real) - truth).abs().mean()
real_clean = (redraw_error(real) < CLEAN).float().mean()
print(f"Probe's error: {probe_error:.3f} (a guess of 0: 0.5)")
print(f"{real_clean:.0%} of real faces count as clean.")

# %% tags=["check"]
assert probe_error < 0.03 and real_clean > 0.97

# %% [markdown]
# ## The architecture
#
# A traditional generator feeds $z$ to its first layer and enlarges the result. Whatever the last
# layer needs to know, such as the colour of the shirt, must be carried through all the others.
# StyleGAN starts every picture from the same **learned constant**, and feeds each layer from the
# side.

# %% tags=["plot"]
d = show.Diagram(16, 11.6)
columns, sides = [3.9, 6, 8.1, 10.2, 12.3], [4, 8, 16, 32, 64]


def stack(start, y, face):
    blocks = [
        d.box((x, y), f"{side}", size=(1.3, 0.9 + 0.2 * n))
        for n, (x, side) in enumerate(zip(columns, sides, strict=True))
    ]
    d.chain(start, *blocks, d.picture((14.8, y), face))
    return blocks


d.text((0.1, 11.2), "A traditional generator", ha="left", weight="bold")
stack(d.text((1.3, 9.7), "$z$"), 9.7, samples[0])
d.text((0.1, 7.9), "StyleGAN", ha="left", weight="bold")
blocks = stack(d.box((1.3, 3.3), "constant", size=(2.4, 1.1)), 3.3, samples[0])
mapping = d.box((3.3, 6.75), "mapping $m$", size=(3.2, 1))
w = d.text((6, 6.75), "$w$", show.STYLE)
d.chain(d.text((0.4, 6.75), "$z$"), mapping, w)
d.arrow(w, (6, 5.9), colour=show.STYLE, head=False)
d.arrow((3.9, 5.9), (12.3, 5.9), colour=show.STYLE, head=False)
for block in blocks:
    affine = d.box((block.x, 5.1), "$L$", show.STYLE, size=(0.9, 0.8))
    d.arrow((block.x, 5.9), affine, colour=show.STYLE, head=False)
    d.arrow(affine, block, colour=show.STYLE)
    speckle = d.matrix((block.x, 1.2), torch.rand(4, 4), show.DIVERSITY, cell=0.24)
    d.arrow(speckle, block, colour=show.DIVERSITY)
d.text((13.2, 5.1), "styles", show.STYLE, ha="left")
d.text((13.2, 1.2), "noise", show.DIVERSITY, ha="left")
show.figure(
    d,
    caption="**One way in, or a way in at every layer.** Each numbered block is two layers at that "
    "resolution. Together the blocks are the synthesis network $g$.",
    alt="Above, z passes through five blocks to a face. Below, a constant passes through the same "
    "blocks, while z is mapped to w, which sends a style to each block, and each receives noise.",
)

# %% [markdown]
# ### From $z$ to $w$
#
# From here on we call $z$ a **latent**, and keep the word *noise* for the input at the bottom of
# the diagram. The **mapping network** is a *perceptron*: a stack of linear layers with a
# nonlinearity after each. It turns the Gaussian $z$ into a second latent of the same length:
#
# $$
# w = m(z), \qquad z \sim \mathcal{N}(0, I).
# $$ (stylegan-mapping)
#
# The paper calls it $f$, a letter that we keep for the critic. The point of it is that $w$ need not
# be Gaussian: the network may give the space $\mathcal{W}$ whatever shape suits the pictures.
# [Lesson 8](08-latent-spaces.py) asks whether it does. In the code, `pixel_norm` scales $z$ to a
# fixed length and `activate` is a leaky ReLU.
#
# ```{literalinclude} ../course_lib/nets/style_generator.py
# :pyobject: Mapping
# ```
#
# ### One layer
#
# Layer $\ell$ turns the features $X_{\ell - 1}$ into $X_\ell$ in three steps. First it convolves
# them, after doubling their size if it opens a new resolution:
#
# $$
# h = \operatorname{Conv}\bigl(\operatorname{Up}(X_{\ell - 1})\bigr).
# $$
#
# Layer 0 takes the constant as its $h$.
#
# Next, the layer draws a map $\Diversity{n}$ of Gaussian **noise**, one number for each position.
# Every channel $c$ receives this same map, with a learned strength $\Diversity{b_c}$, and then a
# bias $a_c$ and the leaky ReLU $\rho$:
#
# $$
# u_c = \rho\bigl(h_c + \Diversity{b_c \, n} + a_c\bigr).
# $$ (stylegan-noise)
#
# Last comes AdaIN. Each channel loses its own mean and deviation over positions, and is given new
# ones. They are the layer's **style**, a learned affine function $\Style{L_\ell}$ of $w$:
#
# $$
# \begin{aligned}
# X_{\ell c} &= \Style{\gamma_c} \, \frac{u_c - \mu(u_c)}{\sigma(u_c)} + \Style{\beta_c}, \\[4pt]
# (\Style{\gamma}, \Style{\beta}) &= \Style{L_\ell}(w).
# \end{aligned}
# $$ (stylegan-adain)

# %% tags=["plot"]
d = show.Diagram(16, 6.2)
conv, plus = d.box((3.4, 3), "up,\nconv", size=(1.7, 1.5)), d.circle((5.6, 3), "+")
bend, norm = d.box((7.4, 3), r"$\rho$", size=(1.1, 1.1)), d.box((9.9, 3), "norm", size=(1.8, 1.1))
restyle = d.box((12.6, 3), "scale,\nshift", show.STYLE, size=(1.8, 1.5))
before, after = d.text((0.8, 3), r"$X_{\ell-1}$"), d.text((15.3, 3), r"$X_\ell$")
d.chain(before, conv, plus, bend, norm, restyle, after)
d.note(d.group(norm, restyle, pad=0.25), "AdaIN")
affine = d.box((9.9, 5.4), r"$L_\ell$", show.STYLE, size=(1.3, 1.1))
d.arrow(d.text((7.4, 5.4), "$w$", show.STYLE), affine, colour=show.STYLE)
d.arrow(affine, restyle, r"$\gamma, \beta$", show.STYLE, via=[(12.6, 5.4)])
speckle = d.matrix((3.4, 0.8), torch.rand(5, 5), show.DIVERSITY, cell=0.24)
d.note(speckle, "noise $n$", "left", show.DIVERSITY)
strength = d.box((5.6, 0.8), "$b$", show.DIVERSITY, size=(1, 1))
d.chain(speckle, strength, plus, colour=show.DIVERSITY)
show.figure(
    d,
    caption="**Two inputs of opposite shapes.** The style has a gain and a shift for each channel, "
    "the same at every position. The noise has a number for each position, shared by all channels.",
    alt="Features are enlarged and convolved, scaled noise is added, and after the nonlinearity "
    "they are normalized, then scaled and shifted by an affine function of w.",
)

# %% [markdown]
# ```{literalinclude} ../course_lib/nets/stylegan.py
# :pyobject: StyleLayer
# ```
#
# ```{literalinclude} ../course_lib/nets/stylegan.py
# :pyobject: LearnedAdaIN
# ```
#
# In the book's form $Y = \Content{A} X \Style{T} + B$, a style is a diagonal $\Style{T}$ and an
# offset. It cannot address a position, and noise can. Noise, in turn, is a poor way to choose
# something global, since each position draws it independently. So the shapes of the two inputs
# suggest a division of labour that no loss demands.
#
# Equation {eq}`stylegan-adain` has a second consequence. Whatever came before, channel $c$ leaves
# with mean $\Style{\beta_c}$ and deviation $\lvert\Style{\gamma_c}\rvert$. A style therefore has
# *one convolution* in which to act, by setting how much each channel counts in it. Then the next
# AdaIN overwrites the statistics, and only the pattern that the style caused lives on.
#
# Let us test that on `model`, a small trained StyleGAN. The call `codes = model.codes(160)` gave us
# the *codes*, or inputs, of 160 pictures: a $w$ and a noise map for each of ten layers. `render`
# draws them, and `mix` swaps some inputs for another picture's. We replace all that comes before
# layer 5, and look at what leaves that layer.

# %%
layer, outputs = generator.layers[5], []
others = model.codes(160, seed=1)

with layer.register_forward_hook(lambda module, inputs, output: outputs.append(output)):
    model.render(codes[:16])
    model.render(codes[:16].mix(others[:16], style=range(5), noise=range(5)))

features_moved = (outputs[0] - outputs[1]).abs().mean()
means_moved = (outputs[0] - outputs[1]).mean((2, 3)).abs().max()
gains = 1 + layer.adain.affine(codes.style[:16, 5]).chunk(2, dim=1)[0]
print(f"The features move by {features_moved:.2f}.\nTheir means move by {means_moved:.5f}.")
print(f"{(gains < 0).float().mean():.0%} of the gains are negative.")

# %% tags=["check"]
assert features_moved > 0.1 and means_moved < 1e-3 and (gains < 0).any()
for output in outputs:
    assert (output.std((2, 3), correction=0) / gains.abs() - 1).abs().median() < 0.01

# %% [markdown]
# The pattern changes and the statistics do not.
#
# The negative gains mark a difference from lesson 2. There a gain was the deviation of a painting's
# features. Here there is no painting, and a style is free to turn a channel upside down.
#
# ## Training
#
# StyleGAN inherits its critic and two training devices from {cite:t}`karras2018progressive`.
#
# ### Equalised learning rate
#
# A layer with $k$ inputs to each output keeps its signal at a steady size if its weights have
# deviation $\sqrt{2/k}$. But Adam divides each gradient by its own recent size, so it moves every
# weight by about the learning rate $\eta$, however small the weight is. The *relative* step is
#
# $$
# \frac{\eta}{\sqrt{2/k}} = \eta \sqrt{k/2},
# $$
#
# and a rate that suits a narrow layer is too fast for a wide one. The cure is to store weights $V$
# of deviation 1, and to use $\sqrt{2/k} \; V$ in the forward pass. The network starts as the same
# function, and the relative step is $\eta$ everywhere.
#
# ```{literalinclude} ../course_lib/nets/equalised.py
# :pyobject: Equalised
# ```
#
# We give layers of three widths one step each, built in the ordinary way and in this one.


# %%
def relative_step(layer):
    """How far one step of Adam moves the weights, as a share of their size."""
    before = layer.weight.detach().clone()
    layer(torch.randn(8, before.shape[1])).square().mean().backward()
    torch.optim.Adam([layer.weight], lr=0.001).step()
    return ((layer.weight - before).norm() / before.norm()).item()


moves = {}
for inputs in (3, 9 * 16, 9 * 512):  # from the paper's narrowest layer to its widest convolution
    ordinary = nn.Linear(inputs, 64)
    nn.init.kaiming_normal_(ordinary.weight)
    moves[inputs] = relative_step(ordinary), relative_step(equalised.Linear(inputs, 64, 2**0.5))

# %% tags=["plot"]
show.table(
    [(f"{inputs:,}", f"{plain:.2%}", f"{even:.2%}") for inputs, (plain, even) in moves.items()],
    ["Inputs $k$", "Ordinary", "Equalised"],
    "**The first step of Adam at $\\eta = 0.001$**, as a share of the weights' size. Ordinary layers "
    "differ about fortyfold.",
)

# %% tags=["check"]
assert 30 < moves[4608][0] / moves[3][0] < 50
assert all(abs(even / 0.001 - 1) < 0.2 for _, even in moves.values())

# %% [markdown]
# The argument `rate` makes one deliberate exception. The mapping network is deep and moves every
# style at once, so the paper has it learn a hundred times more slowly than the rest.
#
# ### Progressive growing
#
# At full size, a critic can reject a young generator for its texture alone, and so says little
# about layout. Training therefore starts at 8 px and doubles the resolution in stages. A new,
# untrained block would wreck the picture, so it is faded in. With $y_r$ the picture read from the
# features at resolution $r$, the output is
#
# $$
# (1 - \alpha) \operatorname{Up}(y_{r/2}) + \alpha \, y_r ,
# $$ (stylegan-fade)
#
# while $\alpha$ rises from 0 to 1. The real pictures get the same treatment, or their sharpness
# would give them away. In the code, `stage.blend` is this sum.
#
# ```{literalinclude} ../course_lib/nets/stylegan.py
# :pyobject: GrowingGenerator.forward
# :dedent:
# ```

# %% tags=["plot"]
recipe, schedule = model.settings, model.phases
stages = {}
for phase in schedule:
    stages[round(50 * (phase.start + phase.stop) / recipe.steps)] = Stage(
        phase.side, 0.5 if phase.fading else 1.0
    )


def growth(percent):
    stage = stages[percent]
    axes = show.plot("The schedule", (3.4, 2.2), xlabel="% of training", ylabel="resolution")
    ends = [0] + [100 * phase.stop / recipe.steps for phase in schedule]
    levels = [3] + [phase.side.bit_length() - 1 for phase in schedule]
    axes.plot(ends, levels)
    axes.set_yticks([3, 4, 5, 6], ["8", "16", "32", "64"])
    axes.plot(percent, stage.side.bit_length() - 2 + stage.fade, "o", color=show.MAGENTA, ms=8)
    shown = nn.functional.interpolate(as_grown(real[:6], stage), size=64)
    return axes, show.grid(shown, across=3, width=96)


show.slider(
    growth,
    stages,
    "% of training",
    start=2,
    caption="**The real faces, as the critic sees them.** Pose and colour are there to be learned "
    "long before the eyes are. Each slope in the schedule is a fade.",
    alt="A staircase of resolutions from 8 to 64 pixels, beside six faces at the chosen resolution.",
)

# %% [markdown]
# ### The critic and the step
#
# The critic mirrors the generator, and grows with it. It has no styles and no normalization. Near
# its end it is told how much its features vary across a few pictures of the batch, which exposes
# the mode collapse of lesson 6.

# %% tags=["plot"]
d = show.Diagram(16, 3.6)
blocks = [
    d.box((3.3 + 1.65 * n, 2.2), f"{side}", show.OLIVE, size=(1.05, 1.7 - 0.2 * n))
    for n, side in enumerate([64, 32, 16, 8])
]
variety = d.box((10.45, 2.2), "batch\nvariety", show.DIVERSITY, size=(2.1, 1.5))
last = d.box((12.7, 2.2), "4", show.OLIVE, size=(1.05, 0.9))
d.chain(d.picture((1.1, 2.2), real[0]), *blocks, variety, last, d.text((14.9, 2.2), "score $f$"))
d.text((5.8, 0.7), "two convolutions, then halve", show.GREY)
d.text((12.9, 0.7), "convolution, perceptron", show.GREY)
show.figure(
    d,
    caption="**The critic.** Its measure of variety, the minibatch deviation, joins the features as "
    "one more channel.",
    alt="A face passes through blocks at 64, 32, 16 and 8 pixels, gains a channel of batch "
    "variety, and passes through a last block to a score.",
)

# %% [markdown]
# The losses are the non-saturating pair of lesson 6, with R1 on the critic:
#
# $$
# \begin{aligned}
# \mathcal{L}_f &= \mathbb{E} \operatorname{softplus}(-f(y)) + R_1 \\
# &\quad + \mathbb{E} \operatorname{softplus}(f(G(z))), \\[4pt]
# \mathcal{L}_G &= \mathbb{E} \operatorname{softplus}(-f(G(z))).
# \end{aligned}
# $$ (stylegan-losses)
#
# ```{literalinclude} ../course_lib/methods/style_game.py
# :pyobject: StyleGame.play
# :dedent:
# ```
#
# Each `step.update` adds up its terms and moves one network. The paper applies R1 at every step,
# which is the `eager` path. Our short runs apply it `lazily`, every few steps, and weaken it as
# they go. `generator_terms` is empty here and waits for [StyleGAN2](09-stylegan2.py). The generator
# that we keep is a moving average of the weights, which smooths out the circling of the game.
#
# Our model is a miniature, trained for minutes. Bear that in mind in all that follows.

# %% tags=["plot"]
settings, record, paper = model.settings, model.record, model.presets["paper"]
weights = sum(p.numel() for p in generator.parameters())
constant = "4 × 4 × {}".format
show.table(
    [
        ("Resolution", f"{paper.size:,}", f"{settings.size}"),
        ("Layers with a style", "18", f"{len(generator.layers)}"),
        ("Constant", constant(paper.max_width), constant(generator.plan.width(4))),
        ("Length of $z$ and $w$", f"{paper.latent}", f"{settings.latent}"),
        ("Mapping layers", f"{paper.mapping_depth}", f"{settings.mapping_depth}"),
        ("Weights, in millions", "26.2", f"{weights / 1e6:.2f}"),
        ("Pictures seen, in millions", "25", f"{record['step'] * settings.batch / 1e6:.2f}"),
        ("Share with mixed styles", f"{paper.mixing:.0%}", f"{settings.mixing:.0%}"),
    ],
    ["Generator", "The paper's", "Ours"],
    f"**The same code at two sizes.** Ours trained for {record['seconds'] / 60:.0f} minutes.",
)
clean = (flaws < CLEAN).float().mean()
show.figure(
    show.grid([real[:6], samples[:6], samples[6:12]], rows=["Real", "Generated", "More"]),
    caption=f"**The first twelve samples, unselected.** Of the first 160, {clean:.0%} are clean. "
    "Look for faults in the eyes and mouths.",
    alt="Six real cartoon faces above twelve generated ones, which are similar but rougher.",
)

# %% [markdown]
# ## Style mixing
#
# Nothing obliges the layers to share one $w$. Take two latents and switch at layer $j$:
#
# $$
# w_\ell = \begin{cases} m(z_1) & \ell < j, \\ m(z_2) & \ell \ge j. \end{cases}
# $$ (stylegan-mixing)
#
# That is the opening figure. But a network that had only ever met one $w$ at a time could rely on
# its layers agreeing: an early style might make a change that a later one cancels. So styles are
# mixed in training too, at a random layer, and the critic must accept the result.
#
# ```{literalinclude} ../course_lib/methods/style_game.py
# :pyobject: StyleGame.training_codes
# :dedent:
# ```
#
# Which layer has taken which job? We redraw the styles of one resolution and let the probe say what
# moved. The **influence** on a factor is its mean squared change, divided by the change when
# everything is redrawn.

# %%
parts = {name: part for name, part in model.parts().items() if name.startswith("style")}
parts["noise"] = {"noise": range(10)}
parts["coarse"], parts["rest"] = {"style": range(4)}, {"style": range(4, 10)}

moved = influence(model.render, read_factors, codes[:96], others[:96], parts)
moved = dict(zip(parts, moved, strict=True))
for name in ("coarse", "rest"):
    content, style = moved[name].view(2, 5).mean(1)
    print(f"{name:>6}: content {content:.2f}, style {style:.2f}")

# %% tags=["plot"]
matrix = torch.stack(list(moved.values())[:6]).T
axes = show.plot("Influence on each factor", (4.2, 3.7), xlabel="the resolution of the style")
for rows, colour in ((range(5), show.CONTENT), (range(5, 10), show.STYLE)):
    for row in rows:
        for column, value in enumerate(matrix[row].tolist()):
            shade = (colour, 0.04 + 0.5 * min(value, 1))
            axes.bar(column, 0.9, 0.94, row - 0.45, color=shade)
            if value >= 0.05:
                axes.text(column, row, f"{value:.1f}", ha="center", va="center")
axes.set_xticks(range(6), ["4", "8", "16", "32", "64", "noise"])
axes.set_yticks(range(10), NAMES)
for label, factor in zip(axes.get_yticklabels(), FACTORS, strict=True):
    label.set_color(show.CONTENT if factor in CONTENT else show.STYLE)
axes.set(xlim=(-0.5, 5.5), ylim=(9.5, -0.5))
axes.grid(False)
axes.spines[:].set_visible(False)
axes.tick_params(length=0)
show.figure(
    axes,
    caption="**Shape is settled early, and colour is spread out.** The first five factors are content, "
    "and the rest style. Blank cells are below 0.05. A row need not add up to 1, because layers interact.",
    alt="A matrix of ten factors by six inputs. The content factors respond to the styles at 4 and 8 "
    "pixels, the background to the finest styles, and nothing to the noise.",
)

# %% tags=["check"]
assert moved["coarse"][:5].mean() > 0.7 and moved["rest"][:5].mean() < 0.25
assert moved["rest"][:2].max() < 0.1 and moved["noise"].max() < 0.05
assert moved["rest"][5:].mean() > 2 * moved["rest"][:5].mean()
assert moved["rest"][FACTORS.index("background")] > 0.5
assert moved["coarse"][5:].mean() > 0.15 and moved["coarse"][FACTORS.index("light")] > 0.35

# %% [markdown]
# The coarse styles, at 4 and 8 px, decide most of the content. The later ones leave the pose alone
# and change colours, above all the background's. This follows the layers' reach: one convolution at
# 4 px spans most of the face, while one at 64 px cannot move an eye. Exercise 1 shows why colour is
# drawn to the other end.
#
# The split is by *scale*, and not by our two names. We filed the light under style, but it makes
# one whole side of the face brighter, and the generator files it mostly with the pose.
#
# ## Noise
#
# Where exactly does each freckle go? A generator without noise has to make up such accidents from
# $z$, and spend capacity on turning a few numbers into many. Equation {eq}`stylegan-noise` supplies
# them ready made.
#
# The paper's evidence is an *ablation*: take one part away, and see what changes. With $w$ fixed,
# fresh noise rearranges strands of hair and pores, and leaves the person the same. With no noise
# the picture is not cleaner but flat, as if painted. Coarse noise alone brings back large curls,
# and fine noise alone the fine grain. We repeat the experiment on our first sample.

# %%
face = codes[0]
COARSE, FINE = range(6), range(6, 10)  # up to 16 px, and above
variants = {
    "No noise": face.without_noise(),
    "Coarse only": face.without_noise(FINE),
    "Fine only": face.without_noise(COARSE),
    "All noise": face,
}


def amplified(codes, times):
    return replace(codes, noise=tuple(times * noise for noise in codes.noise))


# %% tags=["plot"]
def ablation(times):
    faces = model.render(amplified(Codes.join(variants.values()), times))
    changes = (faces - faces[0]).mean(1)
    changes = changes / changes.abs().amax((1, 2), keepdim=True).clamp(min=1e-4)
    return show.grid([faces, changes], rows=["Face", "Change"], columns=list(variants))


show.slider(
    ablation,
    (1, 3, 10, 30, 100),
    "Noise multiplied by",
    caption="**At its trained strength, our noise is hard to see.** Turn it up: coarse noise bends the "
    "face and then wrecks it, while fine noise adds only a faint grain. The lower row is the change from the first picture, each "
    "stretched to full contrast.",
    alt="One face with no noise, coarse noise, fine noise and both, and the differences between them.",
)

# %% [markdown]
# Our face does not turn flat without its noise. To see how much the noise does, and where, we keep
# $w$, draw the noise 48 times, and take each pixel's deviation. The program that draws the real
# faces gives the right answer to compare with: the same factors, with 48 draws of strands and
# freckles.

# %%
redrawn = {
    "Coarse": model.render(face.mix(others[:48], noise=COARSE)),
    "Fine": model.render(face.mix(others[:48], noise=FINE)),
    "All": model.render(face.mix(others[:48], noise=range(10))),
    "Real": draw(readings[:1].expand(48, -1), 64, seed=list(range(48))),
}
variances = {name: faces.var(0).mean(0) for name, faces in redrawn.items()}
noise_share = variances["All"].mean() / variances["Real"].mean()
print(f"Variance: {noise_share:.1%} of real detail's")

# %% tags=["plot"]
show.figure(
    show.grid(
        [2 * (variance / variance.max()).sqrt() - 1 for variance in variances.values()],
        columns=[f"{name}: {variance.max().sqrt():.3f}" for name, variance in variances.items()],
    ),
    caption="**Where the picture varies when only the noise does.** White is the deviation given above "
    "each map, on a pixel range of 2. Real detail lives in the hair and on the cheeks.",
    alt="Four maps of deviation. The generator's follow the outlines of the face and eyes. The real "
    "one fills the hair and the cheeks.",
)

# %% tags=["check"]
assert noise_share < 0.1
loud = read_factors(model.render(amplified(Codes.join(variants.values()), 100)))
bent, roughened = (loud[1:3] - loud[0])[:, :5].norm(dim=1)
assert bent > 2 * roughened
changes = model.render(amplified(Codes.join(variants.values()), 30))
changes = changes[1:3] - changes[0]
grain = changes.diff().square().mean((1, 2, 3)) / changes.square().mean((1, 2, 3))
assert grain[1] > 1.2 * grain[0]  # for its size, the fine change differs more between neighbours
assert (model.render(variants["No noise"]) - samples[0]).abs().mean() < 0.03

# %% [markdown]
# Half of the paper's story holds. The noise acts at the scale of the layer that it enters, and at
# its trained strength it leaves all ten factors alone. But **our model has learned to use very
# little of it**: it makes the outlines tremble, where real faces vary in strands and freckles.
#
# Nothing forced it to do better. The strengths $\Diversity{b_c}$ start at zero, and the critic
# never sees two pictures of one $w$, so it cannot tell whether a freckle came from the noise or
# from the style. The architecture offers a division of labour, and a short run may decline the
# offer.
#
# ## Truncation
#
# Unusual latents are seldom met in training, and tend to give the worst pictures. We can avoid them
# afterwards, by pulling each $w$ towards the mean $\bar w = \mathbb{E}\, m(z)$:
#
# $$
# w' = \bar w + \psi \, (w - \bar w).
# $$ (stylegan-truncation)
#
# At $\psi = 1$ nothing changes, and at $\psi = 0$ every face is the average face. This is done in
# $\mathcal{W}$, where a straight step tends to be a gentle change of the picture
# ([lesson 8](08-latent-spaces.py)). The paper uses $\psi = 0.7$ on its eight coarsest layers, and
# we pull all ten.
#
# ```{literalinclude} ../course_lib/methods/sampler.py
# :pyobject: Sampler.truncated
# :dedent:
# ```
#
# To see the price we need two numbers {cite:p}`kynkaanniemi2019precision`. Describe each picture by
# its deep VGG-16 features, and put a ball around each real one that reaches to its third-nearest
# real neighbour. **Precision** is the share of samples that land in some ball: do they look real?
# Swap the two sets and you have **recall**: is every kind of real face produced?
#
# ```{literalinclude} ../course_lib/metrics/neighbours.py
# :pyobject: share_inside
# ```

# %%
real_features = deep_features(real)
truncated, scores = {}, {}
for psi in (0.2, 0.4, 0.6, 0.8, 1.0, 1.2):
    truncated[psi] = model.sample(160, truncation=psi)
    scores[psi] = precision_recall(deep_features(truncated[psi]), real_features)

best = precision_recall(deep_features(draw(random_factors(160, seed=2), 64)), real_features)
print("Untruncated: precision {:.2f}, recall {:.2f}".format(*scores[1.0]))
print("Real faces:  precision {:.2f}, recall {:.2f}".format(*best))


# %% tags=["plot"]
def trade(psi):
    axes = show.plot("Quality against variety", (3.3, 2.9), xlabel=r"$\psi$", ylim=(-0.03, 1.03))
    curves = [("precision", show.INK, "-"), ("recall", show.DIVERSITY, "--")]
    for which, (name, colour, dashes) in enumerate(curves):
        axes.plot(
            scores.keys(), [s[which] for s in scores.values()], dashes, color=colour, label=name
        )
        axes.plot(psi, scores[psi][which], "o", color=colour, ms=8)
    axes.set_xticks(list(scores))
    axes.legend(loc="center left")
    return show.grid(truncated[psi][:9], across=3, width=96), axes


show.slider(
    trade,
    scores,
    "Truncation ψ",
    start=2,
    caption="**Better faces, and fewer kinds of them.** The same nine latents at each $\\psi$. With 160 "
    "pictures a set, differences of less than about 0.1 may be chance.",
    alt="Nine faces grow alike as psi falls. In the plot beside them, precision rises and recall "
    "falls towards zero.",
)

# %% tags=["check"]
assert scores[0.4][0] > scores[1.2][0] + 0.1 and scores[0.4][0] > scores[1.0][0]
assert scores[1.0][1] > scores[0.4][1] + 0.1 and scores[0.2][1] < 0.05
assert best[1] > scores[1.0][1] + 0.15 and clean < 0.5

# %% [markdown]
# Precision rises as $\psi$ falls, and recall collapses. Truncation repairs nothing: it stops asking
# for the faces that the generator draws badly. So when you see a gallery of samples, ask for its
# $\psi$, and compare generators at $\psi = 1$.
#
# ## Where it fails
#
# **Style is more than style.** The input that sets colours also sets the pose. There is no separate
# input for content, and none that says "change only this part of the picture".
# [Lesson 10](10-sni-and-diagonal-gan.py) adds them.
#
# **Layers are not factors.** Five content factors share the first two resolutions, and some of the
# colours leak into them too. Mixing cannot borrow a haircut and leave the pose behind. For that we
# need directions within $\mathcal{W}$, which [lesson 8](08-latent-spaces.py) finds.
#
# **Normalization can be gamed.** AdaIN throws away each channel's strength. The full-size generator
# learns to smuggle it through in a spike, which shows in its pictures as a blob like a drop of
# water {cite:p}`karras2020stylegan2`. That is where [lesson 9](09-stylegan2.py) begins.
#
# **A short run is a short run.** Even untruncated, our recall is well below that of real faces, and
# most samples are not clean. Those are limits of our model, and not of the design.
#
# ## Exercises
#
# **1. Who sets the mean colour?** The picture is a $1 \times 1$ convolution of the last layer's
# output. Before it is clipped to $[-1, 1]$, which inputs can change its mean colour?
#
# :::{dropdown} Solution
# Only the last style. Write the convolution as $X_9 R + r$, with a $C \times 3$ matrix $R$. By
# equation {eq}`stylegan-adain`, the mean row of $X_9$ is $\Style{\beta}$, so the mean colour is
# $\Style{\beta} R + r$. The other nine styles and all the noise can move colour about, but cannot
# add any. If a coarse style darkens the hair, something else must get lighter.
# :::

# %% tags=["solution"]
with torch.no_grad():
    first = model.synthesise(codes[:16])
    for name, layers in (("all but the last", range(9)), ("the last", [9])):
        second = model.synthesise(codes[:16].mix(others[:16], style=layers, noise=range(10)))
        shift = (first - second).mean((2, 3)).abs().mean()
        print(f"Redrawing {name} moves the mean colour by {shift:.4f}.")
        assert shift > 0.02 if layers == [9] else shift < 1e-3

# %% [markdown]
# **2. Truncate $z$ instead.** Some generators are truncated by shrinking $z$. What does halving $z$
# do here?
#
# :::{dropdown} Solution
# Nothing. The mapping network begins by scaling $z$ to a fixed length, so only its direction
# counts. In effect $\mathcal{Z}$ is a sphere, on which no point is more typical than another.
# :::

# %% tags=["solution"]
z = torch.randn(16, settings.latent)
assert torch.allclose(generator.mapping(z / 2), generator.mapping(z), atol=1e-4)

# %% [markdown]
# **3. The opposite of a face.** Predict what $\psi = -1$ does to a smiling face that looks left.
#
# :::{dropdown} Solution
# It reflects $w$ through $\bar w$. As far as the factors are linear in $w$, each is reflected about
# its average, and we get a glummer face that looks right. The code confirms that the factors of a
# face and of its opposite are strongly anticorrelated. Nothing says that the reflected point is a
# $w$ that the mapping network could produce, so the picture may be poor.
# :::

# %% tags=["solution"]
opposites = model.sample(160, truncation=-1)
agreement = torch.cat([readings, read_factors(opposites)], dim=1).T.corrcoef().diagonal(10)
show.figure(
    show.grid([samples[:6], opposites[:6]], rows=["$\\psi = 1$", "$\\psi = -1$"]),
    caption=f"**Faces and their opposites.** The mean correlation is {agreement.mean():.2f}.",
    alt="Six faces above six others with the opposite pose and colours.",
)
assert agreement.mean() < -0.5

# %% [markdown]
# **4. Truncate only the shapes.** Apply $\psi = 0.2$ to the first four layers alone. Which factors
# lose their variety?
#
# :::{dropdown} Solution
# Those that the coarse styles control, by the influence matrix. The poses lose most of their range,
# and the backgrounds stay as varied as before.
# :::

# %% tags=["solution"]
posed = model.render(codes.mix(model.codes(160, truncation=0.2), style=range(4)))
kept = dict(zip(NAMES, (read_factors(posed).std(0) / readings.std(0)).tolist(), strict=True))
show.table(kept.items(), ["Factor", "Deviation kept"], digits=2)
assert kept["yaw"] < 0.5 and kept["tilt"] < 0.5 and kept["background"] > 0.75

# %% [markdown]
# ## Practice
#
# [Lab 2](../labs/2-stylegan2.py) mixes and truncates the styles of a generator that you train, and
# [assignment 3](assignments.md) covers the StyleGANs.
