# %% [markdown]
# # Lab 5 · StarGAN against StarGAN v2
#
# **Save a copy in Drive** first, from Colab's File menu, or your notes will be lost. Then choose a T4
# under Runtime > Change runtime type, and Run all. After a disconnect, Run all again: the lab carries
# on from its last copy.
#
# Both models serve many domains with one generator. One is steered by a label, and the other by a style. You will
# train the two, give them the same task, and measure what each changes that you did not ask for. Allow about 45 minutes on a
# T4, which is an estimate. The lab rests on lessons [15](../book/15-radialgan-and-stargan.py) and
# [16](../book/16-stargan2.py).

# %%
DATA = "faces"  # "faces", "emoji" or a folder that holds one for each domain; uploads come first
RELIEF = True  # the one thing to change, in part 4
MINUTES = 14  # the most that each of the two runs may train
WITHOUT_GPU = "shipped"  # "shipped" skips the training, and "cpu" trains at a small size

# %%
import torch

from course_lib import show
from course_lib.data.faces import FACTORS
from course_lib.labs import Lab, held_out, read_pictures
from course_lib.metrics.paired import l1
from course_lib.metrics.probe import read_factors

lab = Lab("5-stargans", WITHOUT_GPU)

# %% [markdown]
# ## 1. The domains
#
# Start with the bundled faces, whose factors a probe can read. For domains of your own, upload a zip for each, such as
# `cats.zip` and `dogs.zip`, with some hundreds of pictures framed alike, and Run all.

# %%
my_domains = lab.uploads("domains", side=128)

# %%
data = lab.data(my_domains.folder if my_domains else DATA, bundled="faces")

# %% [markdown]
# ## 2. StarGAN: say which domain
#
# On the faces it learns four attributes at once: the smile, the length and colour of the hair, and the width.
#
# **Predict.** Which will be the hardest to change cleanly?

# %%
recipe = lab.pick(gpu=dict(steps=8000, batch=32, width=24, max_width=80), cpu=dict(steps=3000))
stargan = lab.train(
    "stargan", data, minutes=MINUTES, shipped="stargan-faces", preset="cpu", **recipe
)

# %% [markdown]
# ## 3. StarGAN v2: say which style
#
# Its domains may not overlap, so on the faces it gets just two: short hair and long. For the first quarter of the run
# it only learns to copy its input, so be patient. (In both runs, `preset="cpu"` picks the small networks that the
# lessons measured. They train on the GPU.)

# %%
recipe = lab.pick(gpu=dict(steps=10_000, batch=8), cpu=dict(steps=2000))
stargan2 = lab.train(
    "stargan2",
    data,
    minutes=MINUTES,
    shipped="stargan2-faces",
    preset="cpu",
    **recipe,
    relief=RELIEF,
)

# %%
sets = held_out(stargan2, data, lab.pick(gpu=200, cpu=100, quick=8))
x, references = sets[0], sets[-1]  # from the first domain, and from the last
last = stargan2.data.domains[-1]
label = stargan2.record["domains"][last]  # what StarGAN calls that domain


def by_label(to=label, then="nothing more"):
    wanted = to if then == "nothing more" else f"{to},{then}"
    return show.grid([x[:6], stargan.translate(x[:6], to=wanted)], rows=["Input", "StarGAN"])


lab.controls(by_label, to=stargan.data.domains, then=["nothing more", *stargan.data.domains])

# %% [markdown]
# A style can be drawn from a seed, or read from a reference picture. Since StarGAN v2 takes no label, you can also stop
# part of the way from a picture's own style.


# %%
def by_style(style_from="reference", which=0, blend=1.0):
    reference = references[which % len(references)]
    if style_from == "reference":
        style = stargan2.style(last, reference=reference)
    else:
        style, reference = stargan2.style(last, seed=which), torch.ones_like(reference)
    own = stargan2.style(stargan2.data.domains[0], reference=x[:5])
    outputs = stargan2.render(x[:5], own.lerp(style, blend))
    return show.grid([[torch.ones_like(reference), *x[:5]], [reference, *outputs]])


lab.controls(
    by_style, style_from=["reference", "seed"], which=range(20), blend=[0.0, 0.25, 0.5, 0.75, 1.0]
)

# %% [markdown]
# ## 4. The same task for both
#
# Each must move the held-out pictures into the last domain: on the faces, to give them long hair.
#
# **Predict.** Which changes the picture more? Which can give two different answers? On the faces, which factors will
# StarGAN v2 take from its reference?

# %%
guides = references[torch.arange(len(x)) % len(references)]
answers = {
    "StarGAN": [stargan.translate(x, to=label, seed=seed) for seed in (0, 1)],
    "v2, seeds": [stargan2.translate(x, to=last, seed=seed) for seed in (0, 1)],
    "v2, references": [
        stargan2.translate(x, last, reference=g) for g in (guides, guides.roll(1, 0))
    ],
}
rows = {"Input": x} | {name: first for name, (first, _) in answers.items()} | {"Reference": guides}
duel = show.grid([row[:6] for row in rows.values()], rows=list(rows), width=104)
show.figure(duel, caption="**One task, three answers.**", alt="Inputs, outputs and references.")
show.table(
    [(name, l1(a, x).mean(), l1(a, b).mean()) for name, (a, b) in answers.items()],
    ["Model", "Change to the input", "Between two answers"],
    digits=3,
)

# %% [markdown]
# On the faces we can say exactly what moved. The table correlates each factor of the outputs with that of the inputs,
# or of the references. Near 1, the factor was taken from there.


# %%
def correlation(a, b):
    return torch.cosine_similarity(a - a.mean(0), b - b.mean(0), dim=0).tolist()


if data == "faces":
    given, guide = read_factors(x), read_factors(guides)
    first, second = (read_factors(answers[name][0]) for name in ("StarGAN", "v2, references"))
    columns = correlation(first, given), correlation(second, given), correlation(second, guide)
    show.table(
        zip(FACTORS, *columns, strict=True),
        ["Factor", "StarGAN with input", "v2 with input", "v2 with reference"],
        digits=2,
    )

# %% [markdown]
# :::{dropdown} What the lesson found
# StarGAN has one answer for each label, and leaves most of the picture alone. StarGAN v2 has many, but its code comes
# as a bundle: ask for long hair, and you get a new skin, shirt and wall as well. Pose, width and smile stay with the
# input. Its styles from seeds were grainier than those from references, until a short run with `imitate=True`.
# :::
#
# **Change one thing.** No term of the loss says that colour is style. Our generator is helped: `relief` hides the
# input's colours from it. Set `RELIEF = False` and Run all, which starts one new run and keeps the old. Which rows of
# the table will move from the last column to the one before?
#
# :::{dropdown} What the lesson found
# In a short run with neither this help nor the identity term, the split did not appear: the light followed the input,
# and the reference had little say. We have not tried removing the relief alone.
# :::
#
# ## 5. Pictures of your own
#
# Upload a few pictures, such as a portrait with the head in the middle.
#
# **Predict.** These models have met only their training set. What will StarGAN v2 take from a reference whose colours it
# has never seen?

# %%
my_pictures = lab.uploads("to-try", side=128)

# %%
pictures = read_pictures(my_pictures.paths, stargan2.data.size, square=True)
pictures |= {"an input": x[0], "a reference": references[0], "a blue reference": guides[0].flip(0)}


def tried(picture="an input", reference="a blue reference"):
    given, guide = pictures[picture], pictures[reference]
    outputs = stargan.translate(given, label), stargan2.translate(given, last, reference=guide)
    return show.grid([given, guide, *outputs], columns=["Input", "Reference", "StarGAN", "v2"])


lab.controls(tried, picture=pictures, reference=pictures)

# %% [markdown]
# ## 6. A picture to keep
#
# Every input along the top, in the style of every reference down the side.

# %%
rows = [[guide, *stargan2.translate(x[:6], last, reference=guide)] for guide in references[:6]]
wall = show.grid([[torch.ones_like(x[0]), *x[:6]], *rows])
show.figure(
    wall,
    caption="**Inputs along the top, and references down the side.**",
    alt="A grid of inputs in the styles of six references.",
)
lab.keep("wall", wall)
lab.keep("duel", duel)

# %% [markdown]
# **Write down** one prediction that was wrong, and why. Which model would you put in a photo editor with a button that
# says "longer hair"? What would you warn its users of?
