# %% [markdown]
# # 10 · SNI and Diagonal GAN
#
# Each face below is drawn from two random codes. A column shares one of them, and a row shares the
# other. Nobody labelled a pose or a colour, and the critic only ever judged whether a face looked
# real. So what decides which code controls what?

# %% tags=["plot"]
from dataclasses import replace
from itertools import product

import torch
from torch.nn import functional as F

import course_lib
from course_lib import ops, show
from course_lib.data import faces
from course_lib.metrics.latent import influence
from course_lib.metrics.probe import CLEAN, read_factors, redraw_error
from course_lib.nets.codes import Codes
from course_lib.ops.latent import diversity_shortfall

torch.manual_seed(0)
stylegan = course_lib.load("stylegan-faces", "cpu")
sni = course_lib.load("sni-faces", "cpu")
diagonal = course_lib.load("diagonal-gan-faces", "cpu")
models = {"StyleGAN": stylegan, "SNI": sni, "Diagonal GAN": diagonal}


def table_of_faces(model, rows=3, columns=6):
    """The first styles of one seed, each with the first contents of another."""
    styles, contents = model.codes(rows, seed=0), model.codes(columns, seed=1)
    everything = range(len(contents.content))
    return show.grid(
        [model.render(styles[row].mix(contents, content=everything)) for row in range(rows)],
        rows=[f"style {row + 1}" for row in range(rows)],
        columns=[f"content {column + 1}" for column in range(columns)],
    )


show.figure(
    table_of_faces(diagonal, columns=5),
    caption="**Two codes, two jobs.** These are samples of a small Diagonal GAN.",
    alt="A grid of cartoon faces. Each row keeps its colours, and each column keeps its pose.",
)

# %% [markdown]
# The answer is the *door* through which each code enters. Recall the equation of
# [lesson 4](04-attention.py), for features $X$ with a row for each position and a column for each
# channel:
#
# $$
# Y = \Content{A} \, X \, \Style{T} + B .
# $$ (content-unified)
#
# A code that enters through $\Style{T}$ treats all positions alike. It can easily say "more red",
# and only indirectly "further left". A code that enters through $\Content{A}$, or through $X$
# itself, speaks about places. We call the first kind **style** and the second **content**, and hope
# that training gives each the work that it finds easiest.
#
# This lesson builds two generators on that hope. Then it measures how far the hope comes true.
#
# ## Where content enters
#
# [StyleGAN](07-stylegan.py) has a door for style at every layer. It has a spatial input too, the
# noise. But noise is drawn independently at each position and each layer, which suits freckles, and
# is a poor way to say that a whole head has turned. So the styles take on the pose as well as the
# colours.

# %% tags=["plot"]
d = show.Diagram(16, 12.3)
for y, name in ((10.2, "StyleGAN"), (6.1, "SNI"), (2, "Diagonal GAN")):
    d.text((0.1, y + 1.6), name, ha="left", weight="bold")
    coded = name == "SNI"
    first = d.box(
        (2.4, y),
        "grid of cells" if coded else "constant",
        size=(3.1, 1),
        colour=show.CONTENT if coded else show.INK,
    )
    blocks = [
        d.box((x, y), label, size=(1.9, 1))
        for x, label in ((6, "coarse"), (8.9, "middle"), (11.8, "fine"))
    ]
    d.chain(first, *blocks, d.picture((14.9, y), models[name].sample(1)[0]))
    styled = blocks[1:] if coded else blocks
    d.text((12.1, y + 1.3), "style", show.STYLE, ha="left")
    d.arrow((11.8, y + 1.3), (styled[0].x, y + 1.3), colour=show.STYLE, head=False)
    for block in styled:
        d.arrow((block.x, y + 1.3), block, colour=show.STYLE)
    if coded:
        code = d.text((4, y - 1.4), "content", show.CONTENT)
        d.arrow(code, first, colour=show.CONTENT, via=[(2.4, y - 1.4)])
    if name == "Diagonal GAN":
        code = d.text((3.4, y - 1.3), "content", show.CONTENT)
        d.arrow(code, (11.8, y - 1.3), colour=show.CONTENT, head=False)
        for block in blocks:
            d.arrow((block.x, y - 1.3), block, colour=show.CONTENT)
    else:
        for block in blocks:
            d.arrow(d.text((block.x, y - 1.4), "noise", show.GREY), block)
show.figure(
    d,
    caption="**No content code, one at the start, or one at every scale.** The style's door is AdaIN in "
    "all three.",
    alt="Three generators. StyleGAN has style and noise at every block. SNI starts from a grid made "
    "from a content code. Diagonal GAN has style and content at every block.",
)

# %% [markdown]
# We have one small model of each, at 64 px. They have the same kind of critic, and saw equally many
# of the cartoon faces. Each is a single short run, so take their differences as examples, and not
# as a ranking of the papers. Many of their faces have a flaw somewhere, as the last column shows.

# %% tags=["plot"]
clean = {name: (redraw_error(m.sample(96)) < CLEAN).float().mean() for name, m in models.items()}
seen = {name: m.record["step"] * m.settings.batch for name, m in models.items()}
show.table(
    [
        (name, f"{seen[name]:,}", round(m.record["seconds"] / 60), f"{clean[name]:.0%}")
        for name, m in models.items()
    ],
    ["Generator", "Pictures seen", "Minutes", "Clean faces"],
    "**The three models.** A face is clean if it matches the drawing of the factors that a probe reads "
    "from it. The share is of 96 samples.",
)

# %% tags=["check"]
assert max(clean.values()) < 0.8
assert len(set(seen.values())) == 1 and len({m.settings.critic for m in models.values()}) == 1

# %% [markdown]
# ## Structured Noise Injection
#
# StyleGAN starts every picture from the same learned tensor. **Structured Noise Injection**, or SNI
# {cite:p}`alharbi2020sni`, builds that tensor from a code instead.
#
# The obvious way is one dense layer, but then every number of the code reaches every position. SNI
# cuts most of those connections. It divides the picture into $8 \times 8$ cells, and gives each
# cell $n$ three codes: a *local* one of its own, a *regional* one that it shares with its quarter
# $q(n)$ of the grid, and a *global* one that all cells share. Joined into a row, they pass through
# the cell's own matrix:
#
# $$
# \begin{aligned}
# \Content{z^n} &= \bigl[\, \Content{z_{\text{global}}}, \; \Content{z_{\text{region}}^{q(n)}}, \;
# \Content{z_{\text{local}}^{n}} \,\bigr], \\
# x^n &= \Content{z^n} P_n + b_n .
# \end{aligned}
# $$ (content-cells)
#
# ```{literalinclude} ../course_lib/nets/sni.py
# :pyobject: Cells
# ```

# %% tags=["plot"]
d = show.Diagram(16, 7.4)
one_cell, one_quarter = torch.zeros(8, 8), torch.zeros(2, 2)
one_cell[5, 2] = one_quarter[1, 0] = 0.8
tensor = d.matrix((9.3, 3.7), one_cell, show.INK, cell=0.3)
d.note(tensor, "first tensor")
matrix = d.box((6.2, 3.7), "$P_n$", show.CONTENT, size=(1.4, 1.2))
for y, label, values in (
    (6.1, "global", [[0.8]]),
    (3.7, "region", one_quarter),
    (1.3, "local", one_cell),
):
    code = d.matrix((3, y), values, show.CONTENT, cell=2 / len(values))
    d.note(code, label, "left", show.CONTENT)
    d.arrow(code, matrix, colour=show.CONTENT, via=[] if y == 3.7 else [(6.2, y)])
body = d.trapezoid((12.2, 3.7), "$G$", narrow="left", size=(1.5, 2))
d.chain(matrix, tensor, body, d.picture((14.9, 3.7), sni.sample(1)[0]))
d.arrow(d.text((12.2, 6.1), "style", show.STYLE), body, colour=show.STYLE)
d.arrow(d.text((12.2, 1.3), "noise", show.GREY), body)
show.figure(
    d,
    caption="**What one cell sees.** The marked cell is made from the three marked codes, and from no other.",
    alt="One global code, one of four regional codes and one of 64 local codes pass through a cell's "
    "own matrix to fill that cell of the first tensor, from which the generator draws a face.",
)

# %% [markdown]
# Why should this sort out the factors? A turn of the head needs all the cells to agree, and
# independent local codes do not. A shared code is the easy way to carry it. The curl of a lip
# concerns a few cells, and a narrower code will do.
#
# The rest is StyleGAN, with the same loss and a separate latent for the styles. These begin late,
# at the second 16 px layer, to give the layout a head start.
#
# The paper has 1 global number, 1 for each region and 16 for each cell, and all cells share one
# bias. Our short run departs from that: it has 6, 2 and 2, and a bias $b_n$ for each cell.
#
# ### Editing one cell
#
# Let us redraw one code at a time, and see where the picture changes. We take the region and the
# cell that do most to the smile, as judged by the probe of [lesson 7](07-stylegan.py).

# %%
codes, others = sni.codes(32, seed=0), sni.codes(32, seed=1)
FACTOR = {name: number for number, name in enumerate(faces.FACTORS)}
GLOBAL, REGIONAL, LOCAL = range(3)


def read(model, codes, factor):
    return read_factors(model.render(codes))[:, FACTOR[factor]]


def smiliest(part, side, count):
    before = read(sni, codes[:count], "smile")

    def effect(place):
        edited = codes[:count].mix(others[:count], content=[part], where=place)
        return (read(sni, edited, "smile") - before).abs().mean()

    return max(product(range(side), repeat=2), key=effect)


region, cell = smiliest(REGIONAL, 2, count=16), smiliest(LOCAL, 8, count=4)
edits = {
    "global": codes.mix(others, content=[GLOBAL]),
    "one region": codes.mix(others, content=[REGIONAL], where=region),
    "one cell": codes.mix(others, content=[LOCAL], where=cell),
}

# %% tags=["plot"]
originals = sni.render(codes)
changes = {name: (sni.render(e) - originals).square().mean((0, 1)) for name, e in edits.items()}


def heat(title, change, window=None):
    """A map of change, with a frame around the edited window."""
    axes = show.plot(title, (2.1, 2.35), xticks=[], yticks=[], aspect="equal")
    axes.imshow(change.sqrt(), cmap=show.fade(show.CONTENT), vmin=0, extent=(0, 64, 64, 0))
    axes.spines[:].set(visible=True, color=show.RULE, linewidth=1)
    if window:
        top, left, side = window
        xs, ys = (
            [left, left + side, left + side, left, left],
            [top, top, top + side, top + side, top],
        )
        axes.plot(xs, ys, color=show.INK, lw=1)
    axes.set(xlim=(0, 64), ylim=(64, 0))
    return axes


windows = [None, (32 * region[0], 32 * region[1], 32), (8 * cell[0], 8 * cell[1], 8)]
show.figure(
    *(
        heat(f"{name.capitalize()}: peak {change.max().sqrt():.2f}", change, window)
        for (name, change), window in zip(changes.items(), windows, strict=True)
    ),
    caption="**A code acts near where it enters.** Each map is the root mean square change of 32 faces, "
    "scaled to its own peak. The frame marks the cells whose code was redrawn.",
    alt="The global code changes the whole head, a regional code the mouth at the edge of its "
    "quarter, and a local code a small patch around its cell.",
)

# %% [markdown]
# The global code moves the whole head, and the cell's code stays close to home. But look at the
# peaks: the cell's is many times lower. Our generator has all but switched its local codes off. It
# keeps the smile in a *regional* code, which draws the whole mouth, even the half outside its
# quarter. The slider turns both knobs.


# %% tags=["plot"]
def nudge(codes, part, direction, amount):
    """The codes with one content part moved along a direction."""
    content = list(codes.content)
    content[part] = content[part] + amount * direction
    return replace(codes, content=tuple(content))


def smile_direction(part, place):
    """The unit direction, in the code at one place, along which the smile rises fastest."""
    direction = torch.zeros_like(codes.content[part][0])
    for number in range(len(direction)):
        step = torch.zeros_like(direction)
        step[number][place] = 1
        up, down = (read(sni, nudge(codes[:16], part, step, t), "smile") for t in (1, -1))
        direction += (up - down).mean() * step
    return direction / direction.norm()


knobs = {REGIONAL: smile_direction(REGIONAL, region), LOCAL: smile_direction(LOCAL, cell)}


def cell_edit(amount):
    by_region, by_cell = (sni.render(nudge(codes[:4], *knob, amount)) for knob in knobs.items())
    rows = ["One region", "One cell", "Its change × 20"]
    return show.grid([by_region, by_cell, 20 * (by_cell - originals[:4])], rows=rows, width=112)


show.slider(
    cell_edit,
    [step / 2 for step in range(-4, 5)],
    "Code",
    start=0,
    caption="**A strong knob and a faint one.** Each code moves in the direction that raises the smile, "
    "in units of its standard deviation. The last row magnifies what the cell does, with grey for "
    "no change.",
    alt="Four faces whose smiles follow a regional code, the same faces hardly changed by a local "
    "code, and that small change magnified, which lies around the mouth.",
)

# %% tags=["check"]
assert changes["one cell"].max() < changes["one region"].max() / 25  # squared
top, left = (max(0, 8 * n - 8) for n in cell)
assert changes["one cell"][top : top + 24, left : left + 24].sum() > 0.6 * changes["one cell"].sum()
top, left, _ = windows[1]
assert (
    changes["one region"][top : top + 32, left : left + 32].sum()
    < 0.85 * changes["one region"].sum()
)
grin, glum = (read(sni, nudge(codes, REGIONAL, knobs[REGIONAL], t), "smile") for t in (2, -2))
assert (grin - glum).mean() > 0.8

# %% [markdown]
# ### Local, but not exactly
#
# Equation {eq}`content-cells` is exactly local. The generator is not, for three reasons. Each
# convolution spreads a change to the neighbours. The whole code is scaled to a fixed length before
# it is used. And every instance norm divides by a statistic of *all* positions, the same long reach
# that a spike exploits in [lesson 9](09-stylegan2.py). We can watch locality end inside `Cells`.

# %%
start, outside = sni.generator.start, torch.ones(8, 8, dtype=torch.bool)
outside[cell] = False
with torch.no_grad():
    linear = start.project(edits["one cell"].content) - start.project(codes.content)
    normed = start(edits["one cell"]) - start(codes)
for name, change in {"linear maps": linear, "norm": normed}.items():
    moved = (change.abs().amax((0, 1))[outside] > 1e-5).sum()
    print(f"After the {name}, {moved} of the other 63 cells have changed.")

# %% tags=["check"]
assert linear[..., outside].abs().max() < 1e-5
assert (normed.abs().amax((0, 1)) > 1e-5).all()

# %% [markdown]
# SNI is also lopsided. Style has a door at many layers, and content only one, at one resolution.
# Whatever the content code has to say about fine detail must survive the whole network.
#
# ## Diagonal GAN
#
# {cite:t}`kwon2021diagonal` give content the same standing as style. It gets a mapping network of
# its own, and a door at each layer:
#
# $$
# \Content{c} = m_c(z_c), \qquad \Style{s} = m_s(z_s) .
# $$
#
# AdaIN has a diagonal $\Style{T}$: one number for each channel, the same at every position. Its
# mirror image is a diagonal $\Content{A}$: one number for each position, the same in every channel.
# Each layer makes these $N$ numbers from $\Content{c}$, with its own affine map $M$ and a sigmoid:
#
# $$
# \begin{aligned}
# \Content{d} &= \operatorname{sigmoid}\bigl(M(\Content{c})\bigr), \\
# \Content{A} &= I + \eta \operatorname{diag}(\Content{d}), \\
# Y &= \operatorname{AdaIN}(\Content{A} X, \Style{s}) .
# \end{aligned}
# $$ (content-gate)
#
# This is the **gate**. Its gain $\eta$ is one learned number, and at $\eta = 0$ the identity lets
# the features through untouched. The gates take the place of StyleGAN's noise.
#
# ```{literalinclude} ../course_lib/nets/diagonal.py
# :pyobject: GatedLayer
# ```

# %% tags=["plot"]
d = show.Diagram(16, 8.4)
by_position, by_channel = (
    torch.tensor([0.15, 1, 0.6, 0.1, 0.85, 0.3]),
    torch.tensor([1, 0.2, 0.7, 0.4]),
)
flat = torch.full((6, 4), 0.55)
x = d.matrix((1.2, 4), flat, cell=0.42)
gate, adain = d.box((4.3, 4), "gate", show.CONTENT), d.box((11, 4), "AdaIN", show.STYLE)
gated = d.matrix((7.65, 4), by_position[:, None].expand(6, 4), show.CONTENT, cell=0.42)
y = d.matrix((14.5, 4), by_position[:, None] * by_channel, cell=0.42)
d.chain(x, gate, gated, adain, y)
for node, label in ((x, "$X$"), (gated, "$AX$"), (y, "$Y$")):
    d.note(node, label, "above", show.INK)
d.note(x, "positions\n× channels")
for height, latent, net, code, door, values, colour in (
    (0.7, "$z_c$", "$m_c$", "$c$", gate, by_position[None], show.CONTENT),
    (7.7, "$z_s$", "$m_s$", "$s$", adain, by_channel[None], show.STYLE),
):
    sign = 1 if door is gate else -1
    numbers = d.matrix((door.x, height + sign * 0.5), values, colour, cell=0.42)
    mapping = d.box((door.x + sign * 4, numbers.y), net, colour, size=(1.5, 1))
    d.arrow(d.text((door.x + sign * 6.2, numbers.y), latent, colour), mapping, colour=colour)
    d.arrow(mapping, numbers, code, colour, side="above" if sign > 0 else "below")
    d.arrow(numbers, door, colour=colour)
    d.note(
        numbers,
        "one per position" if sign > 0 else "one per channel",
        "below" if sign > 0 else "above",
        colour,
    )
show.figure(
    d,
    caption="**The gate weighs rows, and AdaIN weighs columns.** In a picture of the features as a "
    "cube, the gate is one $H \\times W$ sheet, and the style is one rod of length $C$.",
    alt="A matrix of features has its rows scaled by a gate from the content code, and then its "
    "columns scaled by AdaIN from the style code.",
)

# %% [markdown]
# The paper calls the gate *diagonal attention*, but there are no queries or keys. It costs $N$
# numbers and not $N^2$, and it is computed from the code without a look at the features. Being
# diagonal, it cannot carry anything from one position to another. It can only strengthen a feature
# here and weaken it there, and leave the later convolutions to turn that into a moved edge.
#
# ### A gate must be uneven
#
# AdaIN takes its statistics from the *gated* features. So suppose that the gate has the same value
# $a$ everywhere. A channel's mean is multiplied by $a$ and its deviation by $\lvert a \rvert$, and
#
# $$
# \frac{a x - a \mu}{\lvert a \rvert \, \sigma} = \operatorname{sign}(a) \, \frac{x - \mu}{\sigma} .
# $$ (content-cancel)
#
# A uniform positive gate does nothing at all, as in the first exercise of
# [lesson 1](01-normalization.py). Only the *ratios* between positions get through.

# %%
x = torch.tensor([1.0, 2, 3, 4])
gates = torch.tensor([[1, 1, 1, 1], [1.5, 1.5, 1.5, 1.5], [-1, -1, -1, -1], [2, 1, 1, 1]])
outputs = ops.instance_norm((gates * x).view(4, 1, 2, 2), eps=0).flatten(1)

# %% tags=["plot"]
show.table(
    [
        (", ".join(f"{a:g}".replace("-", "−") for a in gate), *y.tolist())
        for gate, y in zip(gates, outputs, strict=True)
    ],
    ["Gate", "$y_1$", "$y_2$", "$y_3$", "$y_4$"],
    "**The channel $(1, 2, 3, 4)$, gated and normalized.** Only the last gate changes its pattern.",
    digits=2,
)

# %% tags=["check"]
plain = torch.tensor([-3.0, -1, 1, 3]) / 5**0.5
uneven = torch.tensor([-3.0, -3, 1, 5]) / 11**0.5
assert torch.allclose(outputs, torch.stack([plain, plain, -plain, uneven]), atol=1e-5)

# %% [markdown]
# This helps the division of labour. The content code cannot turn a whole layer up or down, which is
# the style's job.
#
# ### Making the generator listen
#
# StyleGAN draws good faces with no gates at all. So nothing in the adversarial loss stops the
# generator from ignoring $\Content{c}$. The paper adds a term that does. Draw two pictures with the
# same style and different contents, and charge the generator if they are closer than a threshold
# $\tau$:
#
# $$
# \begin{aligned}
# \Delta &= \bigl\lVert G(z_s, z_c) - G(z_s, z_c') \bigr\rVert_1, \\
# \Diversity{\mathcal{L}_{\text{div}}} &= \mathbb{E} \max(\tau - \Delta, \, 0), \\
# \mathcal{L}_G &= \mathcal{L}_{\text{adv}} + \Diversity{\mathcal{L}_{\text{div}}} .
# \end{aligned}
# $$ (content-diversity)
#
# Here the norm is the mean absolute difference of the pixels, and $\mathcal{L}_{\text{adv}}$ is the
# non-saturating loss of [lesson 6](06-adversarial-training.py), against a critic with R1. Like the
# authors' code, ours averages $\Delta$ over the batch before it applies the threshold.
#
# ```{literalinclude} ../course_lib/ops/latent.py
# :pyobject: diversity_shortfall
# ```
#
# The threshold is a floor and not a ceiling. Above it the term is silent, and neither rewards nor
# forbids a larger distance. Notice also that it does not say *what* must differ: a new colour of
# background would satisfy it as well as a new pose.
#
# So $\tau$ should be no more than true content can supply. With our faces we can measure that.

# %%
first, second = faces.random_factors(256, seed=0), faces.random_factors(256, seed=1)
is_content = torch.tensor([name in faces.CONTENT for name in faces.FACTORS])
reposed = torch.where(is_content, second, first)
true_gap = (faces.draw(first, 64) - faces.draw(reposed, 64)).abs().mean()

codes, others = diagonal.codes(64, seed=0), diagonal.codes(64, seed=1)
originals = diagonal.render(codes)
gap = (originals - diagonal.render(replace(codes, content=others.content))).abs().mean()
print(f"Real faces of one style differ by {true_gap:.2f}, and generated ones by {gap:.2f}.")
print(f"The threshold was {diagonal.settings.threshold}.")

# %% tags=["check"]
assert diagonal.settings.threshold == 0.15 and 0.15 < true_gap < 0.19
assert gap > 0.85 * diagonal.settings.threshold
assert diagonal.settings.finest_gate == 32
s = sni.settings
assert (s.global_code, s.regional_code, s.local_code, s.cell_bias) == (6, 2, 2, True)

# %% [markdown]
# The authors use 0.3 for photographs. Our faces cannot differ so much without changing colour, so
# we set 0.15, just under the true distance. That is a hint from the known factors, which a user
# with real photographs would not have. Our gates also stop at 32 px, and the paper's at 256.
#
# ### Editing one gate
#
# Each resolution has two gates, and we can edit them while the others stay as they are. Start with
# the coarsest. We sort 64 samples by the direction of their light, and move the 4 px gates along
# the difference between the two ends. The helper `nudge` adds a multiple of a direction to one
# gate.

# %%
gate_layers = {
    name: part["content"] for name, part in diagonal.parts().items() if "content" in part
}
order = read(diagonal, codes, "light").argsort()
from_left, from_right = codes[order[:16]], codes[order[-16:]]


def relit(amount, count=4):
    edited = codes[:count]
    for n in gate_layers["gate 4"]:
        edited = nudge(edited, n, (from_right.content[n] - from_left.content[n]).mean(0), amount)
    return edited


# %% tags=["plot"]
def gate_map(codes, layer):
    return F.interpolate(2 * codes.content[layer].sigmoid() - 1, size=64)


def gate_edit(amount):
    edited = relit(amount)
    maps = [gate_map(edited, n) for n in gate_layers["gate 4"]]
    rows = ["Face", "First gate", "Second gate"]
    return show.grid([diagonal.render(edited), *maps], rows=rows, width=112)


show.slider(
    gate_edit,
    (-1.0, -0.75, -0.5, -0.25, 0.0, 0.25, 0.5, 0.75, 1.0),
    "4 px gates",
    start=-1,
    caption="**Thirty-two numbers move the lamp.** Watch the cheeks as the light crosses from left to "
    "right. In the gates, black is $d = 0$ and white is $d = 1$.",
    alt="Four faces above their two 4 by 4 gates. As the gates change, the lit side of each face "
    "changes.",
)

# %% [markdown]
# On photographs, the paper finds the pose in the 4 px gates, the expression at 8 px, and details
# such as the eyes in finer ones. Those are observations, and not a law. Let us look for the pose in
# ours. We take the sample that faces furthest left, and slide its gates towards those of the one
# that faces furthest right.

# %%
yaws = read(diagonal, codes, "yaw")
left, right = codes[yaws.argmin().item()], codes[yaws.argmax().item()]
choices = gate_layers | {"all gates": range(len(codes.content))}


def turned(share):
    return Codes.join(left.mix(left.lerp(right, share), content=n) for n in choices.values())


# %% tags=["plot"]
show.slider(
    lambda share: show.grid(diagonal.render(turned(share)), columns=list(choices)),
    [step / 8 for step in range(9)],
    "Share",
    start=-1,
    caption="**It takes all the gates to turn a head.** Each face has only the named gates moved.",
    alt="Five versions of a face. With one resolution's gates moved it is unchanged or distorted, and "
    "with all of them moved it faces the other way.",
)

# %% tags=["check"]
swing = (
    read_factors(diagonal.render(relit(1, 16))) - read_factors(diagonal.render(relit(-1, 16)))
).mean(0)
assert swing[FACTOR["light"]] > 0.8 and swing.abs().topk(2).values[1] < swing[FACTOR["light"]] / 2
turns = (read(diagonal, turned(1), "yaw") - yaws.min()) / (yaws.max() - yaws.min())
assert turns[-1] > 0.9 and turns[:-1].max() < 0.75
errors = redraw_error(diagonal.render(turned(1)))
assert errors[:-1].max() > 1.3 * errors[-1]

# %% [markdown]
# No one resolution holds the pose. Moved alone, a gate does little, or it contradicts the others
# and the face comes apart. All the gates are made from one $\Content{c}$, and training never mixed
# two contents, so nothing asked them to work separately.
#
# Moved together, they work. Below you can slide all the content from one face to another, or the style
# at the layers that you choose. Switch to StyleGAN to compare: it has noise in place of the gates, so
# its coarse styles must hold the pose.

# %% tags=["plot"]
show.demo("faces")

# %% [markdown]
# ## Who controls what?
#
# A grid of faces can be persuasive and still hide a leak. But we know the five content factors and
# five style factors of our faces, so we can measure it.
#
# Let $\phi$ be the probe's reading of one factor. Draw a face, redraw just one part $p$ of its
# codes, and read it again to get $\phi_p$. Compare the change with that from redrawing everything:
#
# $$
# I_p = \frac{\mathbb{E} \, (\phi_p - \phi)^2}{\mathbb{E} \, (\phi_{\text{all}} - \phi)^2} .
# $$ (content-influence)
#
# This is the **influence** of [lesson 7](07-stylegan.py), as a formula. It is 0 if the factor
# ignores the part, and 1 if the part alone decides it.
#
# ```{literalinclude} ../course_lib/metrics/latent.py
# :pyobject: influence
# ```


# %%
def influences(model, count=96):
    """The influence of each part, and of all the content, all the style and all the noise."""
    parts = {name: part for name, part in model.parts().items() if "noise" not in part}
    for part in model.parts().values():
        for kind, numbers in part.items():
            parts.setdefault(f"all {kind}", {kind: []})[kind] += numbers
    codes, others = model.codes(count, seed=2), model.codes(count, seed=3)
    return dict(
        zip(parts, influence(model.render, read_factors, codes, others, parts), strict=True)
    )


matrices = {name: influences(model) for name, model in models.items()}


# %% tags=["plot"]
def matrix_panel(title, rows):
    names = list(rows)
    axes = show.plot(title, (2.25, 1.1 + 0.145 * len(names)))
    for place, name in enumerate(names):
        colour = show.STYLE if "style" in name else show.GREY if "noise" in name else show.CONTENT
        extent = (-0.5, 9.5, place + 0.5, place - 0.5)
        axes.imshow(rows[name][None], cmap=show.fade(colour), vmin=0, vmax=1, extent=extent)
    axes.axvline(4.5, color=show.INK, lw=0.8)
    axes.set(xlim=(-0.5, 9.5), ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(range(len(names)), names)
    axes.axhline(sum(not name.startswith("all") for name in names) - 0.5, color=show.INK, lw=0.8)
    axes.set_xticks(range(10), [name.replace("_", " ") for name in faces.FACTORS], rotation=90)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set(visible=True, color=show.RULE, linewidth=1)
    return axes


show.figure(
    *(matrix_panel(name, rows) for name, rows in matrices.items()),
    caption="**The influence of each input on each factor**, from blank for 0 to full colour for 1. "
    "The bottom rows redraw a whole code. Content factors are left of the line. With a perfect "
    "split, the styles would act only on its right, and the content only on its left.",
    alt="Three heat maps of inputs against the ten factors of a face.",
)
show.table(
    [
        (
            f"{name}, {kind}",
            *(rows[f"all {kind}"][side].mean().item() for side in (is_content, ~is_content)),
        )
        for name, rows in matrices.items()
        for kind in ("content", "style", "noise")
        if f"all {kind}" in rows
    ],
    ["Redrawn", "Content factors", "Style factors"],
    "**The influence of a whole code**, averaged over the five factors of each kind.",
    digits=2,
)

# %% [markdown]
# In the heat maps, trust the bottom rows most. SNI and Diagonal GAN train without mixing, so to
# redraw a single gate or style is to show them something new, and the probe may then be reading a
# broken face.
#
# - **StyleGAN** has one code that matters. Its styles decide everything, and its noise moves none
#   of the ten factors.
# - **SNI** takes the pose and the smile away from the style. But its global code also takes
#   most of the skin and the shirt. A code that every cell shares is as good a door for a colour as
#   AdaIN is, and it comes first.
# - **Diagonal GAN** comes closest. The gates have the pose and the smile, and the styles have all
#   four colours. A gate treats every channel alike, so it has no direct way to name a colour.
#
# ## Where it fails
#
# **Content leaks into style.** Look back at the opening grid: the length of the hair follows the
# *row*. Diagonal GAN keeps most of that factor in its styles, and some of the face's width. A
# channel that draws "hair beside the neck" can be turned up or down as a whole, so a channel's gain
# can move an edge after all.
#
# **Style leaks into content.** Here is the same grid for SNI. A row should keep its colours.

# %% tags=["plot"]
show.figure(
    table_of_faces(sni, columns=5),
    caption="**SNI's leak.** The background follows the row, but the skin mostly follows the column, "
    "and the shirt answers to both.",
    alt="A grid of faces in which each column keeps its pose and also its skin colour.",
)


# %% tags=["check"]
def share(model, part, *factors):
    return matrices[model][part][[FACTOR[name] for name in factors]]


COLOURS = ("skin", "hair_colour", "shirt", "background")
assert (
    matrices["StyleGAN"]["all style"].min() > 0.9 and matrices["StyleGAN"]["all noise"].max() < 0.05
)
for name in ("SNI", "Diagonal GAN"):
    assert share(name, "all content", "yaw", "tilt", "smile", "light").min() > 0.8
    assert share(name, "all style", "yaw", "tilt", "smile", "light").max() < 0.15
    assert share(name, "all style", "background") > 0.8
assert (
    share("SNI", "global", "skin", "shirt").min() > 0.5 and share("SNI", "regional", "smile") > 0.6
)
assert matrices["SNI"]["local"].max() < 0.05
assert share("Diagonal GAN", "all content", *COLOURS).max() < 0.1
assert share("Diagonal GAN", "all style", "hair_length") > 0.5
assert share("Diagonal GAN", "all style", "width") > 0.15

# %% [markdown]
# **The networks do not share our words.** We listed the light under style, because it moves no
# edge. Both models give it to the content code, and they have a case: "brighter on the left" is a
# statement about places. The doors separate what is spatial from what is not. That is near to our
# idea of content and style, and not the same.
#
# **Nothing is guaranteed.** The critic sees only the distribution of pictures. Rotate the two
# Gaussian latents into each other, and that distribution is unchanged, while every factor now
# depends on both. Without labels, only the bias of the architecture or the loss can prefer one
# split to another {cite:p}`locatello2019challenging`. Both papers report better scores for
# disentanglement than StyleGAN's, on photographs. That is evidence, and no theorem.
#
# | Generator | Spatial input | What it offers | What it lacks |
# |---|---|---|---|
# | StyleGAN | Noise | A style for each scale | A code for the layout |
# | SNI | The first tensor | Edits by place | Content at later layers |
# | Diagonal GAN | A gate at each layer | Content at each scale | Independent gates |
#
# All three draw from nothing. In Part III the content arrives as a picture, and the task is to keep
# it while the style changes. [Lesson 11](11-pix2pix.py) begins with the easy case, where we have
# pairs.
#
# ## Exercises
#
# **1. Influence is a share of variance.** Suppose that a factor is a sum $\phi = u + v$, where $u$
# depends on the content code and $v$ on the style code. Find the two influences. Then find them for
# $\phi = uv$, where $u$ and $v$ have mean 0.
#
# :::{dropdown} Solution
# Two independent copies of $u$ have $\mathbb{E}(u - u')^2 = 2 \operatorname{Var} u$. For the sum,
# the content's influence is therefore
# $\operatorname{Var} u / (\operatorname{Var} u + \operatorname{Var} v)$, and the two add up to 1.
#
# For the product, redrawing $u$ gives $\mathbb{E} \, v^2 (u - u')^2 = 2 \operatorname{Var} \phi$,
# as much as redrawing both. Each influence is 1. So when independent codes have influences that add
# up to more than 1, the effect of one depends on the other.
# :::

# %% tags=["solution"]
u, v, new_u, new_v = torch.randn(4, 200_000)
for combine, expected in ((torch.add, 0.5), (torch.mul, 1.0)):
    one, both = (combine(new_u, other) - combine(u, v) for other in (v, new_v))
    assert abs(one.square().mean() / both.square().mean() - expected) < 0.03

# %% [markdown]
# **2. Does the order matter?** A diagonal $\Content{A}$ and a diagonal $\Style{T}$ commute, in that
# $(AX)T = A(XT)$. Could we then put the gate after AdaIN?
#
# :::{dropdown} Solution
# It would be a different layer. AdaIN's $\Style{T}$ holds $1/\sigma$, which is measured from its
# input, and it has an offset too. With the gate first, the output's means and deviations are
# exactly the style's. With the gate last, the content code changes them, and a uniform gate scales
# the whole layer. The order keeps content out of the channel statistics.
# :::

# %% tags=["solution"]
x, style = torch.randn(1, 3, 8, 8), 2 * torch.randn(1, 3, 8, 8) + 1
gate = 1 + torch.rand(1, 1, 8, 8)
assert torch.allclose(ops.adain(gate * x, style).std((2, 3)), style.std((2, 3)), atol=1e-3)
assert ((gate * ops.adain(x, style)).std((2, 3)) > 1.2 * style.std((2, 3))).all()

# %% [markdown]
# **3. The price of a gate.** The paper's content code has 512 numbers, and there are two gates at
# each resolution from 4 to 256 px. How many parameters do the maps $M$ hold? Why stop at 256 px,
# when the pictures have 1,024?
#
# :::{dropdown} Solution
# Each position needs 512 weights and a bias, so the count is
#
# $$
# 2 \cdot 513 \cdot (4^2 + 8^2 + \dots + 256^2),
# $$
#
# or 89.6 million. That is three quarters of a generator of 118 million. Each further resolution
# costs four times the last, so gates up to 1,024 px would hold 1.4 billion. A gate is cheap to
# apply, and dear to predict.
# :::

# %% tags=["solution"]
counts = [2 * 513 * sum(4**n for n in range(2, finest + 1)) for finest in (8, 10)]
print(f"{counts[0]:,} parameters up to 256 px, and {counts[1]:,} up to 1,024 px.")
assert round(counts[0] / 1e6, 1) == 89.6 and round(counts[1] / 1e9, 1) == 1.4

# %% [markdown]
# **4. A generator that is deaf.** Suppose that the pictures do not depend on the content code at
# all. What is $\Diversity{\mathcal{L}_{\text{div}}}$, and what gradient does it give? Why is it
# then wise to start with $\eta = 1$, and not 0?
#
# :::{dropdown} Solution
# The two pictures are equal, so the loss is $\tau$, its largest value. But $\lvert \cdot \rvert$
# has a corner at zero, where PyTorch takes its slope to be 0. The term is at its worst and gives no
# gradient. At $\eta = 0$ the maps $M$ get none from the critic either, since they are multiplied by
# $\eta$. Starting at 1 gives both losses something to work on from the first step.
# :::

# %% tags=["solution"]
gain = torch.zeros((), requires_grad=True)
loss = diversity_shortfall(*(x * (1 + gain * torch.rand(2, 1, 1, 8, 8))), threshold=0.15)
assert torch.isclose(loss, torch.tensor(0.15)) and torch.autograd.grad(loss, gain)[0] == 0

# %% [markdown]
# ## Practice
#
# [Lab 2](../labs/2-stylegan2.py) compares Diagonal GAN with StyleGAN2.
