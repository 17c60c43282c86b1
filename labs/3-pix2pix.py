# %% [markdown]
# # Lab 3 · Pix2Pix, one loss at a time
#
# **Save a copy in Drive** first, from Colab's File menu, or your notes will be lost. Then choose a T4
# under Runtime > Change runtime type, and Run all. After a disconnect, Run all again: the lab carries
# on from its last copy.
#
# You will teach a network to paint a building from coloured rectangles, three times: with the paired loss, with
# the critic, and with both. Allow about 45 minutes on a T4, which is an estimate. The lab rests on
# [lesson 11](../book/11-pix2pix.py). The facades {cite:p}`tylecek2013facades` are a download of 35 MB.

# %%
DATA = "facades"  # "facades", "maps" (1.5 GB), "emoji" (bundled) or a folder; uploads come first
L1 = 5  # the weight of the paired loss: the one thing to change, in part 3
MINUTES = 9  # the most that each of the three runs may train
WITHOUT_GPU = "shipped"  # "shipped" skips the training, and "cpu" trains at a small size

# %%
import torch

import course_lib
from course_lib import show
from course_lib.data import emoji
from course_lib.data.facade_labels import PALETTE, draw_facade
from course_lib.data.recorded import recorded
from course_lib.labs import Lab, held_out, read_pictures
from course_lib.metrics.paired import l1
from course_lib.metrics.patches import patch_distance

lab = Lab("3-pix2pix", WITHOUT_GPU)

# %% [markdown]
# ## 1. The pairs
#
# For pairs of your own, upload a zip with two folders, such as `1-sketch` and `2-photo`, in which partners have the
# same file name, and Run all. The first in alphabetical order is the input. Pictures joined side by side
# work too, from left to right.

# %%
my_pairs = lab.uploads("pairs", side=256)

# %%
data = lab.data(my_pairs.folder if my_pairs else DATA, bundled="emoji")
domains = {"facades": "labels=B,photo=A", "maps": "map=B,photo=A"}.get(str(data))

# %% [markdown]
# ## 2. Three runs
#
# The generator's loss is $\mathcal{L}_{\text{adv}} + \lambda \lVert G(x) - y \rVert_1$. We keep one term, then the
# other, then both. Network, seed and batches are the same each time.
#
# **Predict**, before the pictures arrive:
#
# 1. A label map does not give the colour of the wall. What colour will the paired loss alone paint it?
# 2. Without the paired loss, will the windows still be in the right places?
# 3. Which run will have the lowest error against the true photograph?

# %%
LOSSES = {
    "l1-only": dict(l1=L1, adversarial=0),
    "adversarial-only": dict(l1=0, adversarial=1),
    "both": dict(l1=L1, adversarial=1),
}
recipe = lab.pick(
    gpu=dict(steps=12_000, size=128, width=32, max_width=128, depth=6, critic_width=32, lr=8e-4),
    cpu=dict(steps=2000),
)

# %%
if lab.trains:
    models = {
        name: lab.train("pix2pix", data, domains=domains, minutes=MINUTES, **recipe, **weights)
        for name, weights in LOSSES.items()
    }
    model = models["both"]
    x, truth = held_out(model, data, 100)
    outputs = {name: each.translate(x) for name, each in models.items()}
else:
    print("Not training: these are lesson 11's recorded runs on emoji, in which λ = 100.")
    model = course_lib.load("pix2pix-emoji")
    outputs = {name: recorded("pix2pix-ablations")[name].pictures["output"] for name in LOSSES}
    rows = [row for row, concept in enumerate(emoji.concepts()) if concept.split == "test"][:24]
    x, truth = (
        torch.tensor(emoji.pixels(style)[rows]).permute(0, 3, 1, 2) / 127.5 - 1
        for style in ("outline", "3d")
    )

# %% [markdown]
# ## 3. Compare them
#
# Training saw none of these pictures. If a run was stopped by its time limit, it has had fewer steps than the
# others, so allow for that.


# %%
def ablation(first=0):
    rows = {"Input": x, **outputs, "Truth": truth}
    return show.grid([row[first : first + 5] for row in rows.values()], rows=list(rows), width=128)


lab.controls(ablation, first=range(0, len(x), 5))

# %% [markdown]
# Two measures, and lower is better in both. The *paired error* compares each output with its own truth. The *patch
# distance* asks only whether the outputs, as a set, are made of the same small patches as real pictures.

# %%
rivals = outputs | {"A real picture of another scene": truth.roll(1, dims=0)}
show.table(
    [
        (name, l1(y, truth).mean(), patch_distance(y, truth) if name in outputs else "")
        for name, y in rivals.items()
    ],
    ["Output", "Paired error", "Patch distance"],
    digits=3,
)

# %% [markdown]
# :::{dropdown} What the lesson found
# Where the input leaves doubt, the paired loss paints the median, which is dull and smooth. On the emoji it had the
# lowest paired error of the three and the worst patch distance, so a paired error cannot tell you which pictures
# are better. The critic alone kept the layout, since it sees the input and the U-Net's skips make copying easy. Both
# together came nearest to real patches. Those were short runs from one seed: trust only large differences, there
# and here.
# :::
#
# **Change one thing.** Set `L1 = 100`, the paper's weight, and Run all. Two new runs start, and the old ones are
# kept. Where will the new `both` fall in each column? Will `l1-only` change at all? (Think of what Adam does to a
# loss that is multiplied by 20.)
#
# ## 4. Is there more than one answer?
#
# Many buildings fit one map. Pix2Pix's only noise is dropout, which a `seed` switches on.
#
# **Predict.** Will two seeds differ as much as an output differs from the truth?

# %%
inputs, _ = held_out(model, data, 16)
draws = [model.translate(inputs, seed=seed) for seed in range(4)]
show.figure(
    show.grid(
        [inputs[0], *(draw[0] for draw in draws), truth[0]],
        columns=["Input", "Seed 0", "Seed 1", "Seed 2", "Seed 3", "Truth"],
    ),
    caption=f"**Two seeds differ by {l1(draws[0], draws[1]).mean():.3f}**, and an output and the "
    f"truth by {l1(draws[0], truth[:16]).mean():.3f}.",
    alt="An input, four outputs with different dropout, and the truth.",
)

# %% [markdown]
# :::{dropdown} What the lesson found
# If the outputs were drawn from the true distribution, the two numbers would agree. The first was far smaller. The
# paired loss charges for variety, and the training set shows one answer for each input.
# :::
#
# ## 5. Be the architect
#
# A small program draws label maps of buildings that do not exist. Replace every window with something else, and see
# what the network knows of it. If you did not train on facades, the shipped model paints these.

# %%
architect = model if data == "facades" else course_lib.load("pix2pix-facades")
COLOURS = {name: torch.tensor(rgb)[:, None, None] / 127.5 - 1 for name, rgb in PALETTE.items()}


def building(plan=0, windows_become="window"):
    labels = draw_facade(plan, architect.data.size)
    windows = torch.isclose(labels, COLOURS["window"]).all(0)
    labels = torch.where(windows, COLOURS[windows_become], labels)
    return show.grid([labels, architect.translate(labels)], width=256)


lab.controls(building, plan=range(50), windows_become=PALETTE)

# %% [markdown]
# Now draw an input yourself, in any paint program, and upload it. For a facade, borrow the colours above. Then try
# one that is unlike any training input: the network will paint something, and show no doubt.

# %%
my_drawings = lab.uploads("drawings", side=256)

# %%
painter = model if lab.trains else architect
if drawings := read_pictures(my_drawings.paths[:4], painter.data.size, square=True):
    inputs = torch.stack(list(drawings.values()))
    show.figure(
        show.grid([inputs, painter.translate(inputs)], width=176),
        caption="**Your drawings, translated.**",
        alt="Your drawings above their translations.",
    )

# %% [markdown]
# ## 6. Pictures to keep
#
# Your ablation, and a street that was never built.

# %%
plans = torch.stack([draw_facade(plan, architect.data.size) for plan in range(10, 15)])
street = torch.cat([torch.cat(list(row), 2) for row in (plans, architect.translate(plans))], 1)
show.figure(
    street,
    caption="**A street, below its plans.**",
    alt="Five label maps in a row, above five painted facades.",
)
lab.keep("street", street)
lab.keep("ablation", ablation())

# %% [markdown]
# **Write down** one prediction that was wrong, and why. Which of the three would you use for a film set, and which
# for a medical scan?
