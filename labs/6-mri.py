# %% [markdown]
# # Lab 6 · MRI: the scan that was not taken
#
# **Save a copy in Drive** first, from Colab's File menu, or your notes will be lost. Then choose a T4
# under Runtime > Change runtime type, and Run all. After a disconnect, Run all again: the lab carries
# on from its last copy.
#
# A scanner's time is dear, and there are two ways to save it: leave out a contrast, or measure less of each. You will
# train CollaGAN to make up for the first and OT-CycleGAN for the second, then plant lesions to see what they lose.
# Allow about 45 minutes on a T4, which is an estimate. The lab rests on lessons [14](../book/14-ot-cyclegan.py) and
# [17](../book/17-collagan.py).
#
# Every scan here is simulated. No result on them is evidence about patients.

# %%
ACCELERATION = 4  # the one thing to change, in part 3
MINUTES = 13  # the most that each of the two runs may train
WITHOUT_GPU = "shipped"  # "shipped" skips the training, and "cpu" trains at a small size

# %%
from itertools import combinations

import torch

from course_lib import show
from course_lib.data.mri import CONTRASTS, Lesion, scans, simulate
from course_lib.data.samples import sample_path
from course_lib.labs import Lab, read_pictures
from course_lib.metrics.paired import psnr
from course_lib.ops.operators import undersample

lab = Lab("6-mri", WITHOUT_GPU)


# %%
def by_contrast(batch):
    """Scans `(M, 4, H, W)` as a batch of pictures for each contrast."""
    return {name: batch[:, [n] * 3] for n, name in enumerate(CONTRASTS)}


test = by_contrast(scans("test", lab.pick(gpu=64, cpu=16, quick=2)))
show.figure(
    show.grid([test[name][0] for name in CONTRASTS], columns=CONTRASTS, width=176),
    caption="**One simulated subject in four contrasts.** The last is T1 after an injection.",
    alt="Four scans of the same slice of a brain.",
)

# %% [markdown]
# ## 1. A missing contrast
#
# CollaGAN makes any one contrast from any of the others.
#
# **Predict.** Which single contrast says most about FLAIR? How much will the other two add?

# %%
collagan = lab.train("collagan", "mri", minutes=MINUTES, shipped="collagan-mri")


# %%
def impute(subjects, target, given=CONTRASTS):
    return collagan.translate({name: subjects[name] for name in given if name != target}, target)


rows = []
for target in CONTRASTS:
    others = [name for name in CONTRASTS if name != target]
    scores = {
        given: psnr(impute(test, target, given), test[target]).mean().item()
        for given in [*combinations(others, 1), tuple(others)]
    }
    alone = max(combinations(others, 1), key=scores.get)
    rows.append((target, *alone, scores[alone], scores[tuple(others)]))
show.table(rows, ["Target", "Best single input", "From that, dB", "From all three, dB"], digits=1)

# %% [markdown]
# The scores are PSNR, on which 3 dB more means half the squared error. Now look at where the errors are.


# %%
def error_map(output, truth):
    return (8 * (output - truth).abs() - 1).clamp(max=1)  # black for none


def imputed(subject=0, target="flair", t1=True, t2=True, flair=True, t1_gd=True):
    given = [name for name, used in zip(CONTRASTS, (t1, t2, flair, t1_gd), strict=True) if used]
    one = {name: batch[subject] for name, batch in test.items()}
    output, truth = impute(one, target, given), one[target]
    columns = ["Imputed", "Truth", "Error × 8"]
    return show.grid([output, truth, error_map(output, truth)], columns=columns, width=232)


boxes = {name: [False, True] for name in ("t1", "t2", "flair", "t1_gd")}
lab.controls(imputed, subject=range(len(test["t1"])), target=CONTRASTS, **boxes)

# %% [markdown]
# ## 2. Plant a lesion
#
# An average over pixels says little about the few that a doctor cares about. The simulator can scan one subject with
# any lesion that you like. A *cyst* is a pocket of fluid. A *plaque* is bright in T2 and FLAIR. An *enhancing* lesion
# shows only after the injection.
#
# **Predict.** Each contrast below is made from the other three. Which lesions will survive, and in which contrasts?


# %%
def patient(lesion, radius, row=40, column=48):
    return by_contrast(simulate("test", 2, [Lesion(lesion, row, column, radius)]).scans[None])


def planted(lesion="enhancing", radius=4, row=40, column=48):
    truth = patient(lesion, radius, row, column)
    pairs = [(truth[name][0], impute(truth, name)[0]) for name in CONTRASTS]
    return show.grid(zip(*pairs, strict=True), ["Truth", "Imputed"], CONTRASTS, width=160)


PLACES = range(32, 97, 4)
lab.controls(
    planted, lesion=["cyst", "plaque", "enhancing"], radius=range(2, 8), row=PLACES, column=PLACES
)

# %% [markdown]
# :::{dropdown} What the lesson found
# The shipped model carries the cyst into every contrast. It paints healthy tissue over the enhancing lesion, and so must
# any model: the three inputs are the same with it and without. It also leaves the plaque out of FLAIR, although T2 shows
# it plainly. That is a failure of a small, briefly trained network. And it leaves a ghost of the enhancing lesion in T1, where
# there should be none. If you trained your own, has it done better?
# :::
#
# ## 3. A quicker scan
#
# A scanner measures the picture's Fourier transform, a column at a time. To go four times as fast, skip three columns in
# four. OT-CycleGAN learns to undo the damage from quick scans of some subjects and clean scans of others. It knows the
# operator, so it needs only one generator and one critic.
#
# **Predict.** How many decibels will it gain over filling the gaps with zeros? And on a *slower* scan than the one it was
# trained for, with more of the columns measured?

# %%
restorer = lab.train(
    "ot-cyclegan",
    "mri",
    minutes=MINUTES,
    shipped="ot-cyclegan-mri",
    steps=lab.pick(gpu=6000, cpu=2000),
    acceleration=ACCELERATION,
)
trained_for = restorer.settings.acceleration

# %%
clean, speeds = test["t2"], sorted({2, 3, 4, 6, 8, trained_for})
measured = [undersample(clean, speed) for speed in speeds]
axes = show.plot("One model, many scanners", (5, 3), xlabel="Acceleration", ylabel="PSNR, dB")
axes.plot(speeds, [psnr(y, clean).mean() for y in measured], "s--", label="Zero filling")
restored = [psnr(restorer.translate(y), clean).mean() for y in measured]
axes.plot(speeds, restored, "o-", label=f"Trained for {trained_for:g}")
axes.legend()
show.figure(
    axes,
    caption="**Simulated scans at each speed.** Higher is better.",
    alt="PSNR against acceleration, with and without the model.",
)

# %% [markdown]
# **Change one thing.** Set `ACCELERATION = 8` and Run all, which starts one new run and keeps the old. Sketch the new curve
# first.
#
# ## 4. What was not measured is guessed
#
# Plant a cyst again, and scan it quickly. You can also put any picture in the scanner, to see what a network that knows
# only brains makes of it. Upload a photograph if you like, but no real patient's scan.
#
# **Predict.** How small must the cyst be before you would miss it? Will the PSNR warn you?

# %%
my_pictures = lab.uploads("to-scan", side=128)

# %%
pictures = read_pictures([*my_pictures.paths, sample_path("astronaut")], 128, square=True)


def scanned(scene="a brain with a cyst", radius=3.0, acceleration=trained_for):
    if scene in pictures:
        truth = pictures[scene].mean(0).expand(1, 3, -1, -1)
    else:
        truth = patient("cyst", radius)["t2"]
    quick = undersample(truth, acceleration)
    results = {"Zero filling": quick, "Restored": restorer.translate(quick)}
    titles = [f"{name}, {psnr(y, truth).item():.1f} dB" for name, y in results.items()]
    return show.grid(torch.cat([*results.values(), truth]), columns=[*titles, "Truth"], width=232)


lab.controls(
    scanned,
    scene=["a brain with a cyst", *pictures],
    radius=[1.0, 1.5, 2.0, 3.0, 4.0, 6.0],
    acceleration=speeds,
)

# %% [markdown]
# :::{dropdown} What the lesson found
# At the speed it was trained for, the shipped model gains nearly 5 dB. But it inverts that one operator, and it returns a
# *typical* brain. The smallest cyst lost more than half of its contrast, and the PSNR hardly moved. The gain is owed to
# the operator, which turns every clean scan into a training pair: a run with no critic did as well.
# :::
#
# ## 5. Pictures to keep
#
# A success and a failure, to be shown together.

# %%
lab.keep("restored", scanned())
lab.keep("lost-lesion", planted("enhancing"))

# %% [markdown]
# **Write down** one prediction that was wrong, and why. Then write the one sentence that should be printed under every
# imputed scan.
