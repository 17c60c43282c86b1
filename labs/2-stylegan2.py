# %% [markdown]
# # Lab 2 · StyleGAN2, and what its codes control
#
# **Save a copy in Drive** first, from Colab's File menu, or your notes will be lost. Then choose a T4
# under Runtime > Change runtime type, and Run all. After a disconnect, Run all again: the lab carries
# on from its last copy.
#
# You will train a generator from nothing, then truncate it, mix its styles, find a given picture in it and
# edit that picture. A Diagonal GAN is the comparison. Allow about 45 minutes on a T4, which is an estimate.
# The lab rests on lessons [8](../book/08-latent-spaces.py), [9](../book/09-stylegan2.py) and
# [10](../book/10-sni-and-diagonal-gan.py), and downloads VGG-16 (553 MB).

# %%
DATA = "faces"  # "faces", "emoji" or a folder; an uploaded training set comes first
MIXING = 0.5  # the one thing to change, in part 3
MINUTES = 14  # the most that each of the two runs may train
WITHOUT_GPU = "shipped"  # "shipped" skips the training, and "cpu" trains at a small size

# %%
from dataclasses import replace

import torch

from course_lib import show
from course_lib.data.faces import FACTORS
from course_lib.data.samples import sample_path
from course_lib.labs import Lab, held_out, read_pictures
from course_lib.metrics.latent import influence
from course_lib.metrics.probe import read_factors

lab = Lab("2-stylegan2", WITHOUT_GPU)

# %% [markdown]
# ## 1. Train it
#
# The bundled faces are drawn from ten known factors, so we can measure what each code does. Start with
# them. To use a set of your own, upload a few hundred pictures of one kind of thing, framed alike, and Run
# all. Expect palette and layout from so few, and no more.

# %%
my_set = lab.uploads("training-set", side=128)

# %% [markdown]
# **Predict.** Which will the samples get right first: the colours, the outline of the head, or the mouth?
# Watch the picture as it trains.

# %%
data = lab.data(my_set.folder if my_set else DATA, bundled="faces")
recipe = lab.pick(
    gpu=dict(steps=12_000, size=64, capacity=2048, max_width=96, latent=64),
    cpu=dict(steps=3000),
)
model = lab.train(
    "stylegan2", data, minutes=MINUTES, shipped="stylegan2-faces", **recipe, mixing=MIXING
)

# %% [markdown]
# ## 2. Truncate
#
# Truncation moves every style towards the mean: $w' = \bar w + \psi\,(w - \bar w)$.
#
# **Predict.** What is left at $\psi = 0$? What does a negative $\psi$ do?


# %%
def truncated(psi=1.0, seed=0):
    return show.grid(model.sample(12, seed=seed, truncation=psi), across=6)


lab.controls(truncated, psi=[-1.0, -0.5, 0.0, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0], seed=range(20))

# %% [markdown]
# :::{dropdown} What to expect
# At 0 every picture has the mean style, and only the noise differs. A negative $\psi$ reflects each style through
# the mean, so a face that looked left tends to look right. Between 0 and 1, you pay for safety with variety.
# :::
#
# ## 3. Mix
#
# Each layer gets its own copy of $w$. Below, the first few layers take the style of the picture at the left, and
# the others take that of the picture at the top.
#
# **Predict.** How many layers must come from the left before the pose does? And the colours?

# %%
LAYERS = model.codes(1).style.shape[1]


def family(generator, seed, **from_top):
    left, top = generator.codes(3, seed, truncation=0.8), generator.codes(5, seed + 100, 0.8)
    rows = [[torch.ones_like(generator.render(top[0])[0]), *generator.render(top)]]
    for n, parent in enumerate(generator.render(left)):
        rows.append([parent, *generator.render(left[n].mix(top, **from_top))])
    return show.grid(rows)


def mixed(layers_from_left=4, seed=0):
    return family(model, seed, style=range(layers_from_left, LAYERS))


lab.controls(mixed, layers_from_left=range(LAYERS + 1), seed=range(20))

# %% [markdown]
# **Change one thing.** Half of the training pictures had mixed styles. When you have finished the lab, set
# `MIXING = 0` and Run all: that starts a new run, and keeps the old one. Its layers will never have met two
# styles at once. Will this grid survive? We have not tried, so the answer is yours to find.
#
# ## 4. Project
#
# A GAN has no encoder, so to edit a given picture we must search for its $w$. We try two held-out pictures, and up
# to three of yours, or else a photograph of an astronaut. The middle square of each is used.

# %%
my_targets = lab.uploads("to-project", side=128)

# %% [markdown]
# **Predict.** What will the search return for a picture unlike any in the training set? Will a $w$ for each
# layer, the space $\mathcal{W}^+$, help?

# %%
(real,) = held_out(model, data, 2)
files = my_targets.paths[:3] or [sample_path("astronaut")]
targets = torch.stack([*real, *read_pictures(files, model.data.size, square=True).values()])

steps = lab.pick(gpu=300, cpu=60, quick=2)
found = model.project(targets, steps)
found_per_layer = model.project(targets, steps, per_layer=True)
show.figure(
    show.grid(
        [targets, model.render(found), model.render(found_per_layer)],
        rows=["Target", "In $W$", "In $W^+$"],
    ),
    caption="**A projection is the nearest thing that the generator can draw.**",
    alt="Target pictures above their two projections.",
)

# %% [markdown]
# ## 5. Edit
#
# An edit adds a direction to $w$. On the faces, a probe reads each sample's factors, and least squares finds
# the direction of each. Other data has no probe, so there we take the directions in which $w$ varies most,
# and you must name them.
#
# **Predict.** Which factor will be hardest to move on its own?

# %%
codes = model.codes(lab.pick(gpu=2000, cpu=500, quick=32), seed=1, truncation=1)
w = codes.style[:, 0].cpu()
w = w - w.mean(0)
if data == "faces":
    factors = read_factors(model.render(codes)).cpu()
    fit = torch.linalg.lstsq(factors - factors.mean(0), w).solution
    directions = dict(zip(FACTORS, fit, strict=True))
else:
    _, lengths, axes = torch.linalg.svd(w / len(w) ** 0.5, full_matrices=False)
    directions = {f"direction {n + 1}": 2 * lengths[n] * axes[n] for n in range(8)}


# %%
def edited(target=0, direction="yaw", reach=1.0):
    start, amounts = found[target], reach * torch.linspace(-1, 1, 5)
    step = directions[direction].to(start.style)
    row = [model.render(replace(start, style=start.style + a * step))[0] for a in amounts.tolist()]
    return show.grid([targets[target], *row], columns=["Target", *(f"{a:+.1f}" for a in amounts)])


lab.controls(edited, target=range(len(targets)), direction=directions, reach=[0.5, 1.0, 2.0, 4.0])

# %% [markdown]
# :::{dropdown} What the lesson found
# With the first StyleGAN, the pose and the hair moved about as far as was asked, and the smile far less. A
# direction is a fit to typical faces: raise the reach, and you leave them.
# :::
#
# ## 6. Give content a code of its own
#
# StyleGAN2 keeps pose and colour in one code. Diagonal GAN adds a content code, which gates the *positions* of
# each layer, while the style scales its *channels*. We train it on the same data, at the same size.
#
# **Predict.** Which code will take the length of the hair? And the direction of the light?

# %%
diagonal = lab.train("diagonal-gan", data, minutes=MINUTES, shipped="diagonal-gan-faces", **recipe)


def content_and_style(seed=0):
    return family(diagonal, seed, style=range(diagonal.codes(1).style.shape[1]))


lab.controls(content_and_style, seed=range(20))

# %% [markdown]
# The content comes from the left, and the style from the top. A grid can persuade and still hide a leak, so on the
# faces we measure. Redraw one part of the codes, and see how far each factor moves: 0 is not at all, and 1 is as
# far as when everything is redrawn.

# %%
if data == "faces":
    count, columns = lab.pick(gpu=512, cpu=128, quick=8), []
    gates = range(len(diagonal.codes(1).content))
    for generator, parts in [
        (model, {"coarse": dict(style=range(4)), "fine": dict(style=range(4, LAYERS))}),
        (diagonal, {"content": dict(content=gates)}),
        (diagonal, {"style": dict(style=range(diagonal.codes(1).style.shape[1]))}),
    ]:
        ours, others = (generator.codes(count, seed, truncation=1) for seed in (2, 3))
        columns += influence(generator.render, read_factors, ours, others, parts).tolist()
    show.table(
        zip(FACTORS, *columns, strict=True),
        ["Factor", "StyleGAN2, coarse", "StyleGAN2, fine", "Diagonal, content", "Diagonal, style"],
        digits=2,
    )

# %% [markdown]
# :::{dropdown} What the lesson found
# The shipped Diagonal GAN gives the pose and the smile to its gates, and the four colours to its styles. But the
# length of the hair stays mostly with the style, and the light goes to the content. The two doors separate what is
# spatial from what is not, which is near to our idea of content and style, and not the same.
# :::
#
# ## 7. A picture to keep
#
# Four samples in the corners, and the straight lines in $\mathcal{W}$ between them. Choose your own seed.

# %%
a, b, c, d = (model.codes(4, seed=7, truncation=0.8)[n] for n in range(4))
t = torch.linspace(0, 1, 7)
quilt = show.grid([model.render(a.lerp(b, down).lerp(c.lerp(d, down), t)) for down in t[::2]])
show.figure(
    quilt,
    caption="**Four samples, and those between.**",
    alt="A grid of pictures that changes smoothly between its corners.",
)
lab.keep("quilt", quilt)

# %% [markdown]
# **Write down** one prediction that was wrong, and why. Which generator would you choose to turn a head and keep
# everything else, and which numbers support you?
