# %% [markdown]
# # 12 · CycleGAN and DiscoGAN
#
# Monet never saw this photograph, so nobody can tell a network how he would have painted it. The
# network behind this picture was given only a folder of photographs and a folder of paintings, with
# no picture in one matched to a picture in the other. How did it learn what to change, and what to
# keep?

# %% tags=["plot"]
import math

import torch
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.nn.functional import avg_pool2d, l1_loss

import course_lib
from course_lib import show
from course_lib.data import emoji, faces
from course_lib.data.pictures import fit, from_bytes, open_picture, to_tensor
from course_lib.data.recorded import recorded
from course_lib.data.samples import PHOTOS, sample_path
from course_lib.metrics.patches import patch_distance
from course_lib.metrics.probe import CLEAN, read_factors
from course_lib.nets.pool import ImagePool
from course_lib.nets.resnet import ResNetGenerator
from course_lib.ops import adversarial

torch.manual_seed(0)


def photo(name, short_side=256):
    return to_tensor(fit(open_picture(sample_path(name)), short_side))


monet = course_lib.load("cyclegan-monet", "cpu")
view = photo("canyon", 512)
show.figure(
    show.grid([monet.translate(view, to="monet")], width=720),
    show.grid([view], columns=["The photograph"], width=240),
    caption="**Painted without pairs.** A photograph of Canyon de Chelly, translated by a small "
    "CycleGAN as this page ran, at twice the scale of its training pictures.",
    alt="A river in a red canyon as a painting, above the photograph that it was made from.",
)

# %% [markdown]
# [Pix2Pix](11-pix2pix.py) compares each output with the right answer. Here there is none. We have
# samples $x \sim p_{\mathcal{X}}$ from one domain and $y \sim p_{\mathcal{Y}}$ from another, and
# want a generator $G$ from the first to the second. We first see why the samples cannot tell us
# which $G$ is right, and then what CycleGAN {cite:p}`zhu2017cyclegan` assumes in order to choose
# one. DiscoGAN assumes the same, with other networks, and we end by comparing them.
#
# ## Two folders do not define a translation
#
# To check a translator we need a secret answer, so we turn to emoji. The same concepts have been
# drawn in a *flat* style and in a shaded *3d* style. We know each picture's partner, and can hide
# it from the network.
#
# A pairing is a joint distribution $p(x, y)$: a table with a row for each input and a column for
# each output. Two folders show us only its **marginals**, the sums of its rows and of its columns.

# %% tags=["plot"]
TEST = [i for i, concept in enumerate(emoji.concepts()) if concept.split == "test"]
flat, shaded = (
    from_bytes(torch.tensor(emoji.pixels(style)[TEST]).permute(0, 3, 1, 2))
    for style in ("flat", "3d")
)
SHOWN = [0, 2, 3, 4, 7, 11]  # a boat, two faces, a cake, a goose and a ball


def joint_table(title, partners):
    d, things = show.Diagram(7.8, 8.7), [0, 2, 4]
    d.text((3.9, 8.3), title, weight="bold")
    joint = torch.eye(3)[partners] / 3
    d.matrix((4.15, 3.45), 2.4 * joint, show.CONTENT, cell=1.7)
    for i, thing in enumerate(things):
        across, down = 2.45 + 1.7 * i, 5.15 - 1.7 * i
        d.picture((0.8, down), flat[thing], size=1.45)
        d.picture((across, 6.85), shaded[thing], size=1.45)
        d.text((2.45 + 1.7 * partners[i], down), "1/3", show.PAPER, weight="bold")
        d.text((7.25, down), f"1/{1 / joint[i].sum():.0f}", show.GREY)
        d.text((across, 0.5), f"1/{1 / joint[:, i].sum():.0f}", show.GREY)
    d.text((7.25, 0.5), "sum", show.GREY)
    return d


show.figure(
    joint_table("The pairing we mean", [0, 1, 2]),
    joint_table("Another pairing", [1, 2, 0]),
    caption="**Different tables, the same margins.** Flat inputs label the rows and 3d outputs the "
    "columns. On the second table a boat becomes a face, and the grey sums cannot tell.",
    alt="Two three-by-three tables that pair a boat, a face and a cake in two styles. One is "
    "diagonal and one is not. Every row and every column of both sums to a third.",
)

# %% [markdown]
# The critic of [lesson 6](06-adversarial-training.py) can make the outputs of $G$ look like the
# second folder. In the notation of [lesson 2](02-transport-and-adain.py), it asks for
#
# $$
# G_\# \, p_{\mathcal{X}} = p_{\mathcal{Y}} .
# $$ (cyclegan-marginal)
#
# Both tables satisfy this exactly. Try the same on all 150 held-out emoji. The **patch distance**
# stands in for a critic. It is the sliced Wasserstein distance of [lesson 8](08-latent-spaces.py)
# between the small patches of two sets of pictures, and is zero when they are distributed alike.

# %%
translators = {
    "The true partner": shaded,
    "The next emoji's partner": shaded.roll(-1, dims=0),
    "Always the boat": shaded[:1].expand_as(shaded),
    "Copy the input": flat,
}
verdicts = {
    name: (patch_distance(outputs, shaded), l1_loss(outputs, shaded).item())
    for name, outputs in translators.items()
}

# %% tags=["plot"]
show.table(
    [(name, *scores) for name, scores in verdicts.items()],
    ["Translator", "Patch distance", "Error to partner"],
    "**A perfect score, with every answer wrong.** The error is the mean absolute difference per "
    "pixel value, on a scale from −1 to 1. Training can never see that column.",
    digits=3,
)

# %% tags=["check"]
right, shifted, constant, copied = verdicts.values()
assert len(flat) == 150
assert max(right[0], shifted[0]) < 1e-5 and min(constant[0], copied[0]) > 0.02
assert shifted[1] > 3 * copied[1]

# %% [markdown]
# With $n$ pictures a side there are $n!$ such *bijections*, or one-to-one pairings, and one is
# right. The problem is **ill-posed**: more data cannot settle it, and neither can a better critic.
# Whatever chooses the answer must be an assumption that we add.
#
# ## The objective
#
# CycleGAN's assumption is that a translation can be undone. So it trains a second generator $F$ to
# go back, and gives each domain a critic of its own.

# %% tags=["plot"]
translator = course_lib.load("cyclegan-emoji", "cpu")
d = show.Diagram(16, 11.4)
for y, start, there, back, names, other in [
    (8.4, flat[2], "3d", "flat", ("x", "G", "F", "Y"), shaded[3]),
    (2.7, shaded[3], "flat", "3d", ("y", "F", "G", "X"), flat[2]),
]:
    a, out, home, domain = names
    middle = translator.translate(start, to=there)
    first = d.picture((1.2, y + 0.7), start, f"${a}$", size=1.7)
    fake = d.picture((7.6, y + 0.7), middle, size=1.7)
    d.text((6.5, y - 0.6), f"${out}({a})$")
    last = d.picture((14, y + 0.7), translator.translate(middle, to=back), size=1.7)
    d.note(last, f"${home}({out}({a}))$", colour=show.INK)
    go, come = (
        d.box((x, y + 0.7), f"${name}$", show.MAGENTA, size=(1.8, 1.3))
        for x, name in ((4.4, out), (10.8, home))
    )
    d.chain(first, go, fake, come, last)
    over = [(first.x, y + 2.2), (last.x, y + 2.2)]
    d.arrow(last, first, "should be equal", show.CONSISTENCY, via=over[::-1], dashed=True)
    critic = d.box((7.6, y - 1.8), rf"$f_\mathcal{{{domain}}}$", show.OLIVE, size=(1.8, 1.1))
    d.note(critic, f"real {there}, or fake?", "right", show.OLIVE)
    real = d.picture((4.4, y - 1.8), other, size=1.2)
    d.note(real, f"any real {there}", "left")
    d.arrow(fake, critic)
    d.arrow(real, critic)
show.figure(
    d,
    caption="**Four networks, two round trips.** The same $G$ and $F$ appear in both rows. The "
    "middle of each trip is judged by a critic, and its end by comparison with its own start, so no "
    "partner is ever needed.",
    alt="A flat emoji passes through G to become 3d and through F to become flat again. Below, a 3d "
    "emoji makes the opposite trip. A critic sees the middle picture of each trip.",
)

# %% [markdown]
# ### Look real
#
# The paper states its game as lesson 6's value $V$, once for each direction, but trains with the
# least-squares losses. The critic $f_{\mathcal{Y}}$ should score real pictures 1 and fakes 0:
#
# $$
# \begin{aligned}
# \mathcal{L}_{f_{\mathcal{Y}}} = {} & \tfrac12 \, \mathbb{E}_y \bigl(f_{\mathcal{Y}}(y) - 1\bigr)^2 \\
# & + \tfrac12 \, \mathbb{E}_x \, f_{\mathcal{Y}}(G(x))^2 ,
# \end{aligned}
# $$ (cyclegan-critic)
#
# and $f_{\mathcal{X}}$ does the same for $F$. Each is a PatchGAN, as in Pix2Pix, but sees one
# picture and not a pair. The generators want both critics to answer 1:
#
# $$
# \begin{aligned}
# \mathcal{L}_{\text{adv}} = {} & \mathbb{E}_x \bigl(f_{\mathcal{Y}}(G(x)) - 1\bigr)^2 \\
# & + \mathbb{E}_y \bigl(f_{\mathcal{X}}(F(y)) - 1\bigr)^2 .
# \end{aligned}
# $$ (cyclegan-adversarial)
#
# ### Come back
#
# So far these are two unrelated GANs. The **cycle** term ties them together, with the L1 error of
# each round trip:
#
# $$
# \begin{aligned}
# \Consistency{\mathcal{L}_{\text{cyc}}} = {} & \Consistency{\mathbb{E}_x \lVert F(G(x)) - x \rVert_1} \\
# & + \Consistency{\mathbb{E}_y \lVert G(F(y)) - y \rVert_1} .
# \end{aligned}
# $$ (cyclegan-cycle)
#
# What does it rule out? Suppose that $G$ sends two inputs $x$ and $x'$ to the same picture. Then
# $F$ has one answer $\hat x$ for both, and by the triangle inequality
#
# $$
# \lVert \hat x - x \rVert_1 + \lVert \hat x - x' \rVert_1 \ge \lVert x - x' \rVert_1 .
# $$ (cyclegan-merge)
#
# **Merging two inputs costs at least the distance between them.** That penalises mode collapse. It
# also penalises a quieter loss of information, which even a perfect critic allows. Let both domains
# be uniform on $[0, 1]$, and compare three maps.

# %% tags=["plot"]
maps = {
    "Keep: $x$": lambda x: x,
    "Flip: $1 - x$": lambda x: 1 - x,
    "Fold: $|2x - 1|$": lambda x: (2 * x - 1).abs(),
}
panels, ticks = [], (torch.arange(16) + 0.5) / 16
for title, move in maps.items():
    axes = show.plot(title, (2.25, 2.1), xlim=(0, 1), ylim=(-0.08, 1.08), xticks=[0, 0.5, 1])
    axes.set_yticks([1, 0], ["$x$", "$G(x)$"])
    axes.grid(False)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for x in ticks:
        colour = show.INK if x < 0.5 else show.MAGENTA
        axes.plot([x, move(x)], [1, 0], "o-", color=colour, lw=0.9, markersize=3, alpha=0.8)
    panels.append(axes)
show.figure(
    *panels,
    caption="**All three outputs are uniform.** The fold sends two inputs to each output, so no $F$ "
    "can undo it. The flip is undone by another flip, and passes both tests.",
    alt="Lines join evenly spaced inputs to their outputs. They are parallel for the identity, cross "
    "for the flip, and meet in pairs for the fold.",
)

# %% tags=["check"]
even = (torch.arange(1000) + 0.5) / 1000
for move in maps.values():
    assert torch.equal(move(even).histc(10, 0, 1), torch.full((10,), 100.0))

# %% [markdown]
# The cycle rejects the fold, but accepts the flip, and all $n!$ pairings of our emoji. It makes $G$
# keep the information in $x$, and does not say in what form. [Lesson 13](13-how-cycles-fail.py) is
# about what that allows.
#
# ### Leave alone what is already right
#
# The optional **identity** term hands each generator a picture from its *target* domain, and asks
# it to do nothing:
#
# $$
# \begin{aligned}
# \Consistency{\mathcal{L}_{\text{id}}} = {} & \Consistency{\mathbb{E}_y \lVert G(y) - y \rVert_1} \\
# & + \Consistency{\mathbb{E}_x \lVert F(x) - x \rVert_1} .
# \end{aligned}
# $$ (cyclegan-identity)
#
# If the domains do not overlap, this says nothing about $G(x)$: an arbitrary function could copy
# every $y$ and scramble every $x$. But $G$ is a small network, and the same filters see both.
# Taught to leave yellow alone in 3d emoji, it tends to leave it alone in flat ones.
#
# The two generators share one loss and one optimiser:
#
# $$
# \mathcal{L}_{G,F} = \mathcal{L}_{\text{adv}} + \lambda_{\text{cyc}} \Consistency{\mathcal{L}_{\text{cyc}}}
# + \lambda_{\text{id}} \Consistency{\mathcal{L}_{\text{id}}} .
# $$ (cyclegan-objective)
#
# The authors' code uses $\lambda_{\text{cyc}} = 10$ and $\lambda_{\text{id}} = 5$. Here are all
# three terms in the library:
#
# ```{literalinclude} ../course_lib/methods/cyclegan.py
# :pyobject: CycleGAN.generator_terms
# :dedent:
# ```
#
# ### What each term buys
#
# We trained from flat to 3d with the terms added one by one. The two domains held different
# concepts, so no partner was ever seen. These runs are **recorded**, not live. Each is short (4,000
# steps of two pictures a domain) and has one seed: it shows what can happen, not how often.

# %% tags=["plot"]
ablations = recorded("cyclegan-ablations")
TERMS = {"Critics alone": "adversarial-only", "+ cycle": "no-identity", "+ identity": "full"}


def trips(variant):
    pictures = ablations[variant].pictures
    rows = [flat, pictures["output"], pictures["round-trip"]]
    return show.grid([row[SHOWN] for row in rows], rows=["$x$", "$G(x)$", "Back"], width=104)


def scores_of(variants, *keys):
    return [(name, *(ablations[v].scores[key] for key in keys)) for name, v in variants.items()]


show.slider(
    lambda name: trips(TERMS[name]),
    TERMS,
    "Terms",
    start=1,
    caption="**The cycle closes on the wrong answer.** With the cycle alone, yellow turns blue on the "
    "way out and yellow again on the way back. Slide left to remove the cycle, and right to add the "
    "identity term.",
    alt="Six flat emoji, their translations and their round trips. With critics alone the "
    "translations are brown lumps, with the cycle they have swapped colours, and with the identity "
    "term they keep their colours.",
)
show.table(
    scores_of(TERMS, "patch_distance", "round_trip_l1", "l1"),
    ["Terms", "Patch distance", "Round trip", "Error to partner"],
    f"**On 150 unseen concepts.** Copying the input has a patch distance of {copied[0]:.3f} and an "
    f"error of {copied[1]:.3f}.",
    digits=3,
)

# %% tags=["check"]
alone, cycled, full = (ablations[variant].scores for variant in TERMS.values())
assert alone["patch_distance"] > copied[0] > 1.5 * cycled["patch_distance"]
assert alone["round_trip_l1"] > 2.5 * cycled["round_trip_l1"]
assert cycled["round_trip_l1"] < 1.5 * full["round_trip_l1"]
assert cycled["l1"] > 0.8 * alone["l1"] and cycled["l1"] > 2 * full["l1"]


def yellowness(pictures):
    """Red less blue, in the lower half of the yellow face, clear of the eyes."""
    red, _, blue = pictures[2, :, 34:58, 16:48].mean((1, 2))
    return red - blue


swapped, kept = ablations["no-identity"].pictures, ablations["full"].pictures
assert yellowness(swapped["output"]) < -0.3 and yellowness(swapped["round-trip"]) > 0.5
assert yellowness(kept["output"]) > 0.5

# %% [markdown]
# With critics alone, every emoji becomes a brown lump with roughly the right outline. The cycle
# brings back the detail, and the outputs now resemble the 3d set. Yet they are hardly closer to
# their partners than the lumps were, because $G$ has permuted the hues and $F$ has learned to put
# them back. This is the flip, found by a real network. With the identity term, the
# colours stay.
#
# ## The generator
#
# Even the run with blue faces left the eyes in place, though no term of its loss asked for that.
# The architecture is an assumption too: this one never shrinks the picture below a quarter of its
# width.

# %% tags=["plot"]
small = photo("chateau")[:, :, 64:320]
d = show.Diagram(16, 8.4)
x = d.picture((1, 5.2), small, "$x$", size=1.8)
down = d.trapezoid((3.7, 5.2), "halve\ntwice", size=(2, 2.4))
blocks = [d.box((5.9 + 0.65 * i, 5.2), "", show.MAGENTA, size=(0.42, 1.2)) for i in range(4)]
middle = d.group(*blocks, label="residual blocks", colour=show.MAGENTA, pad=0.25)
up = d.trapezoid((10.05, 5.2), "double\ntwice", size=(2.1, 2.4), narrow="left")
plus = d.circle((12.15, 5.2), "+", show.GREY, size=0.7)
y = d.picture((15, 5.2), monet.translate(small, to="monet"), "$G(x)$", size=1.8)
d.chain(x, down, middle, up, plus)
d.arrow(plus, y, "tanh")
d.arrow(x, plus, "our shortcut: blur, then mix colours", via=[(1, 7.5), (12.15, 7.5)], dashed=True)

labels = {3.6: "conv", 5.9: "norm", 8.2: "ReLU", 10.5: "conv", 12.8: "norm"}
layers = [d.box((x - 0.6, 2), label, size=(1.65, 0.9)) for x, label in labels.items()]
start, total = d.text((0.7, 2), "$h$"), d.circle((14.2, 2), "+", size=0.7)
d.chain(start, *layers, total)
d.arrow(total, (15.5, 2))
d.arrow(start, total, via=[(0.7, 0.8), (14.2, 0.8)])
inside = d.box((8, 1.65), colour=show.MAGENTA, size=(15.7, 2.6))
d.arrow(blocks[1], (blocks[1].x, 3), colour=show.MAGENTA, dashed=True, head=False)
d.text((blocks[1].x + 0.2, 3.35), "one block", show.MAGENTA, ha="left")
show.figure(
    d,
    caption="**Most of the work is done at a quarter of the size.** The paper has nine residual "
    "blocks there for 256 px pictures. Each adds a correction to its features $h$. The upper dashed "
    "path is not in the paper.",
    alt="A photo is halved twice, passes through residual blocks and is doubled twice to give a "
    "painting. A block is two convolutions with instance norms, whose result is added to its input.",
)

# %% [markdown]
# ```{literalinclude} ../course_lib/nets/resnet.py
# :pyobject: ResidualBlock
# ```
#
# The residual blocks {cite:p}`he2016resnet` skip over themselves, but in the paper nothing skips
# from input to output. That leaves a blind spot. Add a constant to a colour channel, and the first
# convolution adds a constant to each feature. Instance norm ([lesson 1](01-normalization.py)) then
# subtracts it.

# %%
paper = ResNetGenerator().requires_grad_(False)
x = flat[2:3]
tint = torch.tensor([-0.5, -0.3, 0.0]).view(3, 1, 1)
effect = l1_loss(paper(x + tint), paper(x))
print(f"Tinting the whole input changes the output by {effect:.5f}.")

# %% tags=["check"]
assert effect < 1e-4 and l1_loss(paper(flat[3:4]), paper(x)) > 0.05
assert sum(weight.numel() for weight in paper.parameters()) == 11_378_179

# %% [markdown]
# This holds whatever the weights. The paper's generator **cannot see a picture's mean colour**, and
# must guess it from everything else. A small network is slow to learn that guess, so our shipped
# models drop the norms, and add a blurred copy of the input just before the last tanh. This
# shortcut is one more assumption: colours start out where they were. It does the identity term's
# job, and our models do without that term.
#
# ```{literalinclude} ../course_lib/nets/resnet.py
# :pyobject: ResNetGenerator.forward
# :dedent:
# ```
#
# ## Training four networks
#
# Each step updates both generators, and then both critics. With `critic_steps` above 1, the
# generators sit out some of the steps.
#
# ```{literalinclude} ../course_lib/methods/cyclegan.py
# :pyobject: CycleGAN.training_step
# :dedent:
# ```
#
# ### The image pool
#
# A critic that sees only the newest fakes can forget an old trick, and the generator can then
# return to it. Following {cite:t}`shrivastava2017simgan`, CycleGAN keeps a **pool** of 50 earlier
# fakes. Half of the time, a new fake goes into the pool and the critic is shown the one that it
# replaces.
#
# ```{literalinclude} ../course_lib/nets/pool.py
# :pyobject: ImagePool.forward
# :dedent:
# ```
#
# How far back does this memory reach? Feed the pool one-pixel pictures that hold their own dates.

# %%
pool = ImagePool(capacity=50, channels=1, size=1)
ages = [step - pool(torch.full((1, 1, 1, 1), step), step).item() for step in range(6000)]
ages = torch.tensor(ages[1000:])
old = ages[ages > 0]
print(f"{len(old) / len(ages):.0%} of the fakes are old, by {old.mean():.0f} steps on average.")

# %% tags=["check"]
assert 0.45 < len(old) / len(ages) < 0.55 and 90 < old.mean() < 110
assert 0.53 < (old > 50).float().mean() < 0.68

# %% [markdown]
# So the critic plays against a mixture: half today's generator, half older ones, on average a
# hundred steps old (exercise 3). The generators' own loss always uses fresh fakes, because a stored
# picture has no gradient.
#
# ### Unbalanced updates
#
# The cycle is a fixed target, while the critics are moving ones. To see what happens when they move
# at the wrong speed, we train a whole CycleGAN in the plane, from a square to an arch. It has no
# pool and no identity term, and $\lambda_{\text{cyc}} = 1$.


# %% tags=["setup"]
def square(count):
    return 3 * torch.rand(count, 2) - 1.5


def polar(angle, radius):
    return torch.stack([radius * angle.sin(), radius * angle.cos() - 0.6], dim=-1)


def arch(count):
    return polar((torch.rand(count) - 0.5) * 1.3 * math.pi, 1.4 + 0.8 * torch.rand(count))


def network(outputs):
    hidden = [nn.Linear(2, 48), nn.LeakyReLU(0.2), nn.Linear(48, 48), nn.LeakyReLU(0.2)]
    return nn.Sequential(*hidden, nn.Linear(48, outputs))


def descent(rate, *networks):
    """A function that takes one step of Adam down the loss that it is given."""
    weights = nn.ModuleList(networks).parameters()
    optimiser = torch.optim.Adam(weights, rate, betas=(0.5, 0.99), fused=True)

    def step(loss):
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


# %%
def train(critic_rate, steps=600):
    G, F, f_x, f_y = network(2), network(2), network(1), network(1)
    update_generators, update_critics = descent(2e-3, G, F), descent(2e-3 * critic_rate, f_x, f_y)
    game = adversarial.OBJECTIVES["least-squares"]
    for _ in range(steps):
        x, y = square(128), arch(128)
        fake_y, fake_x = G(x), F(y)
        cycle = l1_loss(F(fake_y), x) + l1_loss(G(fake_x), y)
        update_generators(game.generator(f_y(fake_y)) + game.generator(f_x(fake_x)) + cycle)
        judge_x = game.critic(f_x(x), f_x(fake_x.detach()))
        judge_y = game.critic(f_y(y), f_y(fake_y.detach()))
        update_critics((judge_x + judge_y) / 2)
    return G.requires_grad_(False), F.requires_grad_(False)


toys = {rate: train(rate) for rate in (0.01, 0.03, 0.1, 1, 10)}

# %% tags=["plot"]
inputs, targets = square(400), arch(400)


def distance(samples):
    """W1 to the arch: the mean distance under the best one-to-one matching."""
    costs = torch.cdist(samples, targets)
    return costs[linear_sum_assignment(costs)].mean().item()


outcomes = {
    rate: (distance(G(inputs)), l1_loss(F(G(inputs)), inputs).item())
    for rate, (G, F) in toys.items()
}
mesh = torch.cartesian_prod(torch.linspace(-1.5, 1.5, 9), torch.linspace(-1.5, 1.5, 33))
mesh = torch.cat([mesh, mesh.flip(1)]).view(18, 33, 2)
turn = torch.linspace(-0.65, 0.65, 40) * math.pi
OUTLINES = {
    "square": 1.5 * torch.tensor([[-1, -1], [1, -1], [1, 1], [-1, 1]]),
    "arch": torch.cat([polar(turn, 1.4), polar(turn.flip(0), 2.2)]),
}


def mesh_over(title, shape, lines, limit=2.6):
    axes = show.plane(title, limit, size=2.25)
    axes.fill(*OUTLINES[shape].T, color=show.GREY, alpha=0.3, lw=0)
    axes.plot(*lines.permute(2, 1, 0), color=show.CONTENT, lw=0.8)
    return axes


def toy_trip(rate):
    (G, F), (gap, error) = toys[rate], outcomes[rate]
    reach = max(2.6, 1.05 * G(mesh).abs().max().item())
    return [
        mesh_over("A mesh on the square", "square", mesh),
        mesh_over(f"After $G$: distance {gap:.2f}", "arch", G(mesh), reach),
        mesh_over(f"Back: error {error:.2f}", "square", F(G(mesh))),
    ]


show.slider(
    toy_trip,
    toys,
    "Critics' relative rate",
    start=3,
    caption="**The round trip looks fine in every run.** The mesh should cover the grey arch. Slide "
    "left: with slow critics it sprawls, and the view must zoom out. The distance is $W_1$.",
    alt="A square mesh, its image under G over an arch, and the mesh again after F. With very slow "
    "critics the image misses the arch, but the mesh still comes back.",
)

# %% tags=["check"]
assert outcomes[0.01][0] > 1.5 * max(outcomes[1][0], outcomes[10][0])
assert max(outcomes[1][0], outcomes[10][0]) < 0.8 * distance(inputs)
assert all(error < 0.25 for _, error in outcomes.values())

# %% [markdown]
# At equal rates, $G$ bends most of the square onto the arch, though this short run leaves some of
# it stretched across the opening. Critics that are ten times faster do about as well.
#
# Very slow critics give stale advice, and the generators follow it past the data. The cycle does
# not object, since $F$ simply learns to fetch the points from wherever they land. **A small cycle
# loss is no evidence of a good translation.**
#
# On the emoji, the recorded runs tell a different story.

# %% tags=["plot"]
BALANCE = {"Slow critics": "weak-critic", "Balanced": "full", "Ten turns to one": "strong-critic"}
show.figure(
    show.grid(
        [flat[SHOWN], *(ablations[v].pictures["output"][SHOWN] for v in BALANCE.values())],
        rows=["$x$", "Slow", "Balanced", "10 to 1"],
        width=104,
    ),
    caption="**Here the slow critics get away with it.** They have a hundredth of the learning rate. "
    "In the last row the critics take ten turns for each of the generators'.",
    alt="Six emoji under three schedules. Slow critics give slightly paler results than balanced "
    "ones, and ten critic turns to one gives muddy colours and lost detail.",
)
show.table(
    scores_of(BALANCE, "critic_loss", "patch_distance", "l1"),
    ["Updates", "Critic's loss", "Patch distance", "Error to partner"],
    "**Recorded, one seed each.** A critic that can only guess answers 1/2, and has a loss of 0.25.",
    digits=3,
)

# %% tags=["check"]
slow, _, fast = (ablations[variant].scores for variant in BALANCE.values())
assert slow["critic_loss"] > 0.24 and slow["l1"] < 1.2 * full["l1"]
assert fast["critic_loss"] < 0.7 * full["critic_loss"] and fast["l1"] > 1.2 * full["l1"]

# %% [markdown]
# The slow critic does no better than a guess, yet the error barely rises. A likely reason is that
# these two styles are close, so the identity term alone leads most of the way. With ten turns to
# one, the critic is winning and the pictures are muddy. But all runs had the same number of steps,
# so those generators also had **a tenth of the updates**, and this experiment cannot separate the
# two causes.
#
# There is no universal right ratio. Watch the critic's loss for a slide towards 0, and watch
# held-out pictures for everything else.
#
# ## Photographs into paintings
#
# Now the model of the opening picture. It learned from part of the authors' photographs and Monets,
# at a short side of 256 px, and has seen none of the photographs below.

# %%
monet = course_lib.load("cyclegan-monet", "cpu")
photos = {name: photo(name) for name in PHOTOS}
paintings = {name: monet.translate(x, to="monet") for name, x in photos.items()}
returns = {name: monet.translate(y, to="photo") for name, y in paintings.items()}


# %% tags=["plot"]
def round_trip(name):
    left = (photos[name].shape[2] - 256) // 2
    stages = [each[name][:, :256, left : left + 256] for each in (photos, paintings, returns)]
    return show.grid(stages, columns=["Photograph", "Painting", "Back again"])


show.slider(
    round_trip,
    PHOTOS,
    "Photograph",
    caption="**There and back.** The middle squares of $x$, $G(x)$ and $F(G(x))$.",
    alt="A photograph, the painting made from it, and the photograph recovered from the painting.",
)


# %% tags=["check"]
def shadows(picture):
    return picture.mean(dim=0).quantile(0.05)


def layout(picture):
    return avg_pool2d(picture, 8).mean(dim=0).flatten()


assert sum(shadows(paintings[name]) > shadows(x) for name, x in photos.items()) >= 5
assert sum(l1_loss(returns[n], x) < l1_loss(paintings[n], x) for n, x in photos.items()) >= 6
for name, x in photos.items():
    assert torch.corrcoef(torch.stack([layout(x), layout(paintings[name])]))[0, 1] > 0.7
    assert l1_loss(returns[name], x) > 0.02

# %% [markdown]
# The shadows lift, and fine detail gives way to a mottled surface. The way back restores the dark
# tones, though not every detail. Each tower and tree stays where it stood. This small model has
# learned a palette and a texture, and nobody would take its grain for Monet's brush.
#
# Try it on a photograph of your own. The model runs in this page, so the picture never leaves your
# device.

# %% tags=["plot"]
show.demo("monet")

# %% [markdown]
# ### How close to the hidden answer?
#
# For the shipped emoji model, we can open the envelope.

# %%
outputs = translator.translate(flat, to="3d")
error, gap = l1_loss(outputs, shaded).item(), patch_distance(outputs, shaded)
print(f"Patch distance:   {gap:.3f} (copying: {copied[0]:.3f})")
print(f"Error to partner: {error:.3f} (copying: {copied[1]:.3f})")

# %% tags=["plot"]
show.figure(
    show.grid(
        [row[SHOWN] for row in (flat, outputs, shaded)], rows=["$x$", "$G(x)$", "Truth"], width=104
    ),
    caption="**Nearer the style than the answer.** The network never saw these concepts, "
    "nor any pair.",
    alt="Six flat emoji, the model's shaded versions, and the artists' own shaded versions.",
)

# %% tags=["check"]
assert gap < 0.7 * copied[0] and 0.6 * copied[1] < error < 0.95 * copied[1]

# %% [markdown]
# As a set, the outputs are nearer the 3d style than the inputs were, though softer than the real
# thing. One by one, they are **only modestly closer to their partners than a plain copy**. Some of
# that error is hard for any method to remove, because the artists also moved outlines and changed
# colours.
#
# ### Where our CycleGANs depart from the paper
#
# Both are cut down to train without a large machine and to ship inside a library.


# %% tags=["plot"]
def recipe(settings, generator):
    return {
        "Weights in $G$": f"{sum(weight.numel() for weight in generator.parameters()) / 1e6:.2f} M",
        "Residual blocks": settings.blocks,
        "Norm in $G$": "instance" if settings.norm else "none",
        "Shortcut's blur": f"{settings.shortcut} px" if settings.shortcut else "no shortcut",
        r"$\lambda_{\text{cyc}}$": f"{settings.cycle:g}",
        r"$\lambda_{\text{id}}$": f"{settings.identity:g}",
        "Critic's norm": settings.critic_norm,
        "Critic's patch": f"{[1, 16, 34, 70, 142][settings.critic_halvings]} px",
        "Critic's augmentation": settings.augment,
        "Batch": settings.batch,
        "Learning rate": f"{settings.lr:g}",
    }


recipes = [recipe(monet.presets["paper"], paper)]
recipes += [recipe(model.settings, model.generator_xy) for model in (monet, translator)]
show.table(
    [(key, *(str(each[key]) for each in recipes)) for key in recipes[0]],
    ["Setting", "Paper", "Monet", "Emoji"],
    "**Read from the models themselves.** Ours also train for far fewer steps, average their weights "
    "over time, and enlarge without transposed convolutions. The Monet model learns from small "
    "crops.",
)

# %% tags=["check"]
for settings in (monet.settings, translator.settings):
    assert settings.shortcut and settings.ema and settings.smooth
    assert not settings.norm and not settings.identity
    assert settings.steps < monet.presets["paper"].steps / 4
assert 0 < monet.settings.crop < monet.settings.size == 256

# %% [markdown]
# ## DiscoGAN
#
# {cite:t}`kim2017discogan` found the same idea independently: two generators, two critics and two
# round trips. With $d$ a distance between pictures, their objective has the form
#
# $$
# \begin{aligned}
# \mathcal{L}_{G,F} = {} & \mathcal{L}_{\text{adv}}^{\mathcal{X} \to \mathcal{Y}}
# + \mathcal{L}_{\text{adv}}^{\mathcal{Y} \to \mathcal{X}} \\
# & + \Consistency{\lambda_{\mathcal{X}} \, \mathbb{E}_x \, d\bigl(F(G(x)), x\bigr)} \\
# & + \Consistency{\lambda_{\mathcal{Y}} \, \mathbb{E}_y \, d\bigl(G(F(y)), y\bigr)} .
# \end{aligned}
# $$ (discogan-objective)
#
# With the L1 error as $d$, this is CycleGAN without its identity term, and it accepts the same
# wrong pairings. But DiscoGAN takes on changes of shape, such as handbags into shoes, and makes
# three other choices.
#
# ### A bottleneck
#
# Its generator halves a 64 px picture four times, and draws the output from the $4 \times 4$
# positions that remain. Nothing skips around them, so an edge must be redrawn even to stay where it
# was. Its critic gives one score to the whole picture, and so can object to a layout whose every
# patch looks right.

# %% tags=["plot"]
disco = course_lib.load("discogan-faces", "cpu")
feed = disco.feed(["faces"], disco.record["domains"], disco.settings, disco.device)
lefts, rights = feed.squares(feed.data.test, 6)
turned = disco.translate(lefts, to="right")


def tower(x, y, side, colour):
    return d.box((x, y), colour=colour, size=(0.6, 0.3 + side / 16))


d = show.Diagram(16, 10.6)
sides = [32, 16, 8, 4, 8, 16, 32]
maps = [tower(3.5 + 1.5 * i, 8.5, side, show.MAGENTA) for i, side in enumerate(sides)]
fake = d.picture((14.9, 8.5), turned[1], size=1.9)
d.note(fake, "$G(x)$", "above", show.INK)
start = d.picture((1.1, 8.5), lefts[1], size=1.9)
d.note(start, "$x$", "above", show.INK)
d.chain(start, *maps, fake)
d.text((8, 10.1), "generator: no skips", show.MAGENTA)
for node, side in zip(maps, sides, strict=True):
    d.text((node.x, 6.95), str(side), show.GREY)

real = d.picture((14.9, 1.3), rights[0], size=1.9)
d.note(real, "any real $y$", "above")
upper, lower = (
    [tower(12.5 - 2.3 * i, y, side, show.OLIVE) for i, side in enumerate(sides[:4])]
    for y in (5, 1.3)
)
d.arrow(fake, upper[0], via=[(fake.x, 5)])
d.chain(*upper, d.text((2.6, 5), "one score", show.OLIVE))
d.chain(real, *lower, d.text((2.6, 1.3), "one score", show.OLIVE))
d.text((2.6, 3.15), "the same\ncritic, twice", show.OLIVE)
for a, b in zip(upper[1:], lower[1:], strict=True):
    match = d.box((a.x, 3.15), "match", size=(1.7, 0.75))
    d.arrow(a, match, dashed=True)
    d.arrow(b, match, dashed=True)
show.figure(
    d,
    caption="**Everything passes through sixteen positions.** Numbers give the side of each feature "
    "map. Below, the critic's deeper features are averaged over a batch, and matched between fake "
    "and real. The other direction is alike.",
    alt="A face shrinks to four by four features and grows into a face turned the other way. That and "
    "a real face pass through a critic, whose last three layers are compared.",
)

# %% tags=["check"]
assert disco.generator_xy.encoder(lefts).shape[2:] == (4, 4)

# %% [markdown]
# ### Feature matching
#
# The authors' code gives the critic's verdict only a tenth of the adversarial term. The rest asks
# the fakes to excite the critic's layers $\phi_\ell$ as real pictures do, on average
# {cite:p}`salimans2016improved`:
#
# $$
# \begin{aligned}
# \delta_\ell &= \mathbb{E}_y \, \phi_\ell(y) - \mathbb{E}_x \, \phi_\ell(G(x)) , \\
# \mathcal{L}_{\text{adv}}^{\mathcal{X} \to \mathcal{Y}} &= -0.1 \, \mathbb{E}_x \log D_{\mathcal{Y}}(G(x)) \\
# & \quad {} + 0.9 \textstyle\sum_{\ell=2}^{4} \lVert \delta_\ell \rVert_2^2 .
# \end{aligned}
# $$ (discogan-matching)
#
# Here $D_{\mathcal{Y}}$ is the critic's score as a probability, and the squared norm is a mean over
# its entries.
#
# ```{literalinclude} ../course_lib/methods/discogan.py
# :pyobject: feature_matching
# ```
#
# The batch is averaged *before* the comparison, so no pairs are needed. Against a fixed critic, the
# best verdict comes from piling every output onto its favourite picture. A mean can be overshot, so
# it gives the generator a place to stop.
#
# ### A squared round trip
#
# DiscoGAN's $d$ is the mean squared error. Its pull fades as the error shrinks, while that of L1
# stays constant. So it punishes a misplaced head, and nearly forgives a soft edge. Where $F$ is in
# doubt, its best answer is the mean of the candidates, which is a blur (exercise 1).
#
# The authors' code weights the round trips by $r$ and the adversarial terms by $1 - r$, so both
# $\lambda$ are $r / (1 - r)$. It begins with $r = 0.01$, and raises it to $0.5$ after 10,000 steps.
#
# ### Turning heads
#
# Colour and texture cannot turn a head: the eyes, nose and ears must move. The shipped DiscoGAN
# learned from cartoon faces that look left, and from others that look right.

# %% tags=["plot"]
show.figure(
    show.grid([lefts, turned], rows=["$x$", "$G(x)$"], width=104),
    caption="**The same people, looking the other way.** The first six test faces. Every pixel was "
    "redrawn from the bottleneck. Freckles do not survive that, and mouths come out softer.",
    alt="Six faces that look left, above the same faces turned to the right.",
)

# %% [markdown]
# Could CycleGAN do that? We recorded a short run of each method: 2,500 steps of eight pictures a
# domain. This CycleGAN has the paper's kind of generator, with no shortcut. The probe of
# [lesson 7](07-stylegan.py) reads each output's *yaw*, from −1 for far left to 1 for far right.

# %% tags=["plot"]
heads = recorded("shape-change")
RIVALS = {"CycleGAN": heads["cyclegan"], "DiscoGAN": heads["discogan"]}
MEASURES = {
    "Share facing right": "recognised",
    "Mean yaw": "yaw_after",
    "Yaw kept": "yaw kept",
    "Smile kept": "smile kept",
    "Hair colour kept": "hair_colour kept",
    "Round trip": "round_trip_l1",
    "Worst flaw": "redraw_error",
}
show.table(
    [(name, *(run.scores[key] for run in RIVALS.values())) for name, key in MEASURES.items()],
    ["Measure", *RIVALS],
    "**On 500 test faces, one seed each.** Real right-facing heads have a mean yaw of 0.5. “Kept” is "
    "the correlation between input and output. The flaw is the error in a median face's worst patch, "
    f"and a clean face stays under {CLEAN}.",
    digits=2,
)

# %% tags=["check"]
resnet, bottleneck = (run.scores for run in RIVALS.values())
assert bottleneck["recognised"] > 0.95 and 0.65 < resnet["recognised"] < 0.85
assert abs(bottleneck["yaw_after"] - 0.5) < 0.1
assert 0.65 < resnet["yaw_after"] - resnet["yaw_before"] < 0.85
for run in RIVALS.values():
    assert run.scores["redraw_error"] > CLEAN
    assert run.scores["smile kept"] < 0.9 and run.scores["hair_colour kept"] > 0.95
assert bottleneck["redraw_error"] < resnet["redraw_error"]
assert resnet["yaw kept"] > 0.9 and bottleneck["yaw kept"] < -0.5
assert "warm_up=0.5" in heads["discogan"].command
ours = disco.settings
assert ours.warm_up and ours.r1 and ours.blocks == 2 and ours.orthogonal
assert not (ours.norm or ours.critic_norm or ours.squared)

# %% [markdown]
# DiscoGAN turns the heads all the way, with smaller flaws. CycleGAN gets about three quarters of the
# way. So it *can* change a shape, at least when the features move by only a few pixels.
#
# **This does not show that the bottleneck makes the difference.** The two also differ in their
# critics, losses and sizes, and both runs are short. Our DiscoGAN also departs from the authors'.
# It trades batch norm for an R1 penalty, takes the L1 round trip, has two residual blocks at the
# bottleneck, and evens out its gradients {cite:p}`jordan2024muon`. And it begins by learning only to
# copy, $G(x) = x$. That warm-up took half of this run, and CycleGAN had none.
#
# ### A turn, or a mirror?
#
# Which right-facing head should a left-facing one become? We never said. The mirror image would do,
# and so would a turn through a fixed angle: the flip and the keep of our three maps. We ask the
# shipped DiscoGAN, which saw more pictures.

# %%
factors = faces.random_factors(100, seed=0)
YAW = faces.FACTORS.index("yaw")
factors[:, YAW] = before = torch.linspace(-1, 0, 100)
after = read_factors(disco.translate(faces.draw(factors), to="right"))[:, YAW]
print(f"The yaw grows by {(after - before).mean():.2f} ± {(after - before).std():.2f}.")

# %% tags=["plot"]
poses = factors[:1].repeat(6, 1)
poses[:, YAW] = torch.linspace(-1, 0, 6)
poses = faces.draw(poses, seed=[0] * 6)
axes = show.plot("Yaw of 100 new faces", xlabel="input", ylabel="output")
axes.plot([-1, 0], [1, 0], "--", color=show.GREY)
axes.plot([-1, 0], [0, 1], color=show.GREY)
show.points(axes, torch.stack([before, after], dim=1), show.CONTENT, size=3.5)
axes.text(-0.85, 0.92, "mirror", color=show.GREY)
axes.text(-0.76, 0.02, "fixed turn", color=show.GREY)
show.figure(
    show.grid([poses, disco.translate(poses, to="right")], rows=["$x$", "$G(x)$"], width=104),
    axes,
    caption="**It turns every head by about the same angle.** Dots are outputs. A face that looks far left comes out looking "
    "ahead, and one that looks ahead comes out looking far right.",
    alt="One face in six poses above its translations. A plot of output yaw against input yaw rises "
    "along the line of a fixed turn, and crosses the falling line of a mirror.",
)

# %% tags=["check"]
assert disco.record["step"] * disco.settings.batch > 2500 * 8
assert 0.8 < (after - before).mean() < 1.2 and (after - before).std() < 0.15

# %% [markdown]
# Both answers can satisfy every term of equation {eq}`discogan-objective`. This network took the
# fixed turn, which moves no feature far. So did the recorded CycleGAN. But look again at *yaw kept*
# in the table: the short DiscoGAN mostly *reversed* the order of the poses, as a mirror does. Two
# runs of one method, on the same data, settled on opposite pairings.
#
# ## Where they fail
#
# **They do not know when a picture is finished.** Our Monet model has no identity term, and so was
# never asked what to do with a painting. Hand it its own output, and it paints it again.

# %% tags=["plot"]
coats = [photos["horses"][:, :, 70:326]]
for _ in range(4):
    coats.append(monet.translate(coats[-1], to="monet"))
show.figure(
    show.grid([coats[1], coats[2], coats[4]], columns=["Painted once", "Twice", "Four times"]),
    caption="**Each pass takes the horses further from the photograph.** Nothing in the loss says "
    "what $G$ should do outside the domain that it was trained on.",
    alt="Horses translated once, twice and four times, less distinct each time.",
)

# %% tags=["check"]
drift = [l1_loss(coat, coats[0]) for coat in coats]
assert monet.settings.identity == 0 and drift[4] > drift[2] > 1.1 * drift[1]

# %% [markdown]
# **They make the proportions match, true or not.** Equation {eq}`cyclegan-marginal` covers content
# as well as style. If one folder has more trees, a generator that satisfies it must plant some
# (exercise 4). {cite:t}`cohen2018hallucinate` show translators between kinds of brain scan adding
# and removing tumours for this reason. A translation is not a measurement.
# [Lesson 19](19-sharpness-and-generalization.py) tests how the variety and balance of a data set
# matter.
#
# **They give one answer.** A photograph could be painted in many ways, and $G$ returns one, until
# [lesson 16](16-stargan2.py) adds a style code. Where one domain holds less information than the
# other, no bijection exists, and [lesson 13](13-how-cycles-fail.py) shows how the generators cheat.
#
# **They know two domains.** For $K$ of them, either method needs $K(K - 1)$ generators.
# [Lesson 15](15-radialgan-and-stargan.py) does it with one.
#
# ## Train it on your own folders
#
# Put each domain in a folder. The names, sizes and numbers of the pictures need not match.
#
# ```bash
# course-lib train cyclegan --data summer/ --data winter/ --out runs/seasons
# course-lib translate runs/seasons holiday.jpg --to winter --out snowy/
# ```
#
# 1. **Match the content.** Choose folders that differ in the one thing that you want changed.
# 2. **Look first.** Add `--dry-run` to the first command, and it saves a batch as the networks will
#    see it. Use `--set flip=false` if left and right matter.
# 3. **Watch `samples/`** in the run's folder. It shows held-out pictures as training goes on. After
#    an interruption, the same command carries on.
# 4. **If colours are swapped**, start a new run with `--set identity=5`. If too little changes,
#    lower `cycle`, or take away the shortcut with `--set shortcut=0 --set norm=true`. For a change
#    of shape, try `discogan` in place of `cyclegan`.
# 5. **Compare with doing nothing.** `course-lib evaluate` prints each score beside that of copying
#    the input.
#
# ## Exercises
#
# **1. The price of a fold.** Let $x$ be uniform on $[0, 1]$ and $G(x) = \lvert 2x - 1 \rvert$. What
# is the least $\mathbb{E}_x \lvert F(G(x)) - x \rvert$ that any $F$ can reach? What changes with
# DiscoGAN's squared error?
#
# :::{dropdown} Solution
# The output $y$ comes from $(1 - y)/2$ or $(1 + y)/2$, with equal chance. These are $y$ apart, so
# by equation {eq}`cyclegan-merge` the mean error there is at least $y/2$. Any answer between the
# two reaches that bound. Since $y$ is uniform, the least loss is $1/4$. The constant $F = 1/2$ does
# as well as anything: by this measure, one fold has made $G(x)$ useless.
#
# With squared error, the only best answer is the mean of the two, $1/2$, for a loss of
# $\mathbb{E} \, y^2/4 = 1/12$. L1 lets $F$ commit to one candidate, and the square makes it blend
# them.
# :::

# %% tags=["solution"]
folded, guesses = (2 * even - 1).abs(), torch.linspace(0, 1, 201)[:, None]
misses = torch.stack([guesses - (1 - folded) / 2, guesses - (1 + folded) / 2]).abs()
least, squared = (errors.mean(0).amin(0).mean().item() for errors in (misses, misses**2))
print(f"The best guesses give an L1 loss of {least:.3f}, and a squared loss of {squared:.3f}.")
assert math.isclose(least, 1 / 4, abs_tol=2e-3) and math.isclose(squared, 1 / 12, abs_tol=2e-3)

# %% [markdown]
# **2. Half a CycleGAN.** Suppose that $G_\# p_{\mathcal{X}} = p_{\mathcal{Y}}$ and $F(G(x)) = x$
# hold exactly. Show that the second critic and the second cycle then have nothing to object to. Why
# keep them?
#
# :::{dropdown} Solution
# A draw from $p_{\mathcal{Y}}$ can be made as $y = G(x)$. Then $F(y) = x$, which is distributed as
# $p_{\mathcal{X}}$, and $G(F(y)) = G(x) = y$.
#
# The argument needs $G$ to cover all of $p_{\mathcal{Y}}$, and during training it does not. With
# one cycle, $F$ would learn to translate only the fakes of $G$, and never a real $y$.
# :::
#
# **3. The pool's memory.** A full pool holds $P$ pictures and receives one fake a step. How long
# does a stored picture stay? With $P = 50$, what share stays more than 50 steps? What changes with
# a batch of $M \le P$?
#
# :::{dropdown} Solution
# At each step there is a swap with chance $1/2$, and it hits a given slot with chance $1/P$. The
# stay is geometric, with mean $2P = 100$ steps, as we measured. A share $0.99^{50} \approx 0.6$
# stays more than 50, so the pool is not a list of the *last* 50 fakes.
#
# A batch picks $M$ different slots, and the mean falls to $2P/M$. With a batch of 16, the same pool
# remembers about six steps.
# :::

# %% tags=["solution"]
pool = ImagePool(capacity=50, channels=1, size=1)
ages = torch.cat([step - pool(torch.full((16, 1, 1, 1), step), step) for step in range(500)])
print(f"With a batch of 16, the old fakes are {ages[ages > 0].mean():.1f} steps old.")
assert math.isclose(ages[ages > 0].mean(), 100 / 16, rel_tol=0.1)

# %% [markdown]
# **4. Forced invention.** A tumour shows in 10% of the scans in $\mathcal{X}$ and 40% of those in
# $\mathcal{Y}$. If $G$ satisfies equation {eq}`cyclegan-marginal`, what share of the scans, at
# least, does it falsify? Does a perfect cycle help?
#
# :::{dropdown} Solution
# Of the outputs, 40% show a tumour, and at most 10% can have inherited one. So at least 30% of all
# scans gain a tumour: a third of the healthy ones.
#
# The cycle does not help. It asks only that $F$ be able to tell which tumours to take out again.
# The remedy is in the data: give both folders the same mix of cases.
# :::
#
# **5. Why not compare with the input?** Replace the cycle by $\lVert G(x) - x \rVert_1$, which
# prefers the pairing that moves the pixels least. Would that find the partners of our 150 emoji?
# Think of two domains where it would not.
#
# :::{dropdown} Solution
# This is the transport problem of lesson 2 with an L1 cost, and we can solve it exactly. It finds
# all or nearly all of the partners, because the two styles share positions and colours.
#
# Now take the negative of every 3d emoji. The true translation is as easy to undo as before, but
# the cheapest pairing is almost entirely wrong. "Stay close" is a stronger assumption than "be
# reversible": it decides more, and so it can be more wrong. [Lesson 14](14-ot-cyclegan.py) builds
# CycleGAN from a transport cost.
# :::

# %% tags=["solution"]
found = {}
for name, domain in {"3d": shaded, "Negative 3d": -shaded}.items():
    costs = torch.cdist(flat.flatten(1), domain.flatten(1), p=1)
    rows, partners = linear_sum_assignment(costs)
    found[name] = (rows == partners).mean()
    print(f"{name}: {found[name]:.0%} of the partners found.")
assert found["3d"] > 0.9 and found["Negative 3d"] < 0.1

# %% [markdown]
# ## Practice
#
# [Lab 4](../labs/4-cyclegan.py) trains a CycleGAN on two folders of your choice, and
# [assignment 4](assignments.md) covers paired and unpaired translation.
