# %% [markdown]
# # Lab 4 · CycleGAN: break it, mend it, catch it cheating
#
# **Save a copy in Drive** first, from Colab's File menu, or your notes will be lost. Then choose a T4
# under Runtime > Change runtime type, and Run all. After a disconnect, Run all again: the lab carries
# on from its last copy.
#
# You will train a CycleGAN between two folders with its game out of balance, repair it, and then catch one
# hiding information. Allow about 45 minutes on a T4, which is an estimate. The lab rests on lessons
# [12](../book/12-cyclegan.py) and [13](../book/13-how-cycles-fail.py). The Monets {cite:p}`zhu2017cyclegan` are a
# download of 305 MB.

# %%
DATA = "monet2photo"  # or "horse2zebra", "emoji" (bundled) or two folders; uploads come first
REPAIR = dict(critic_steps=1)  # the one thing to change, in part 3
MINUTES = 9  # the most that each of the three runs may train
WITHOUT_GPU = "shipped"  # "shipped" skips the training, and "cpu" trains at a small size

# %%
import torch

import course_lib
from course_lib import show
from course_lib.data.recorded import recorded
from course_lib.data.samples import PHOTOS, sample_path
from course_lib.labs import Lab, held_out, read_pictures
from course_lib.metrics.paired import l1
from course_lib.metrics.patches import patch_distance

lab = Lab("4-cyclegan", WITHOUT_GPU)

# %% [markdown]
# ## 1. Choose two folders
#
# To use your own, upload a hundred pictures or more to each box, loose or zipped, and Run all. They need not be
# pairs. Choose two sets that differ in colour or texture, such as summer and winter, since a CycleGAN will hardly
# change a shape. Folders that are in Drive already can go in the settings, as
# `DATA = ["/content/drive/MyDrive/summer", "/content/drive/MyDrive/winter"]`.

# %%
source = lab.uploads("source", side=286)
target = lab.uploads("target", side=286)

# %%
if bool(source) != bool(target):
    print("One box is still empty, so the lab uses DATA.")
data = lab.data([source.folder, target.folder] if source and target else DATA, bundled="emoji")
domains = "photo=B,monet=A" if data == "monet2photo" else None
recipe = lab.pick(
    gpu=dict(steps=8000, width=24, blocks=3, critic_width=32),
    cpu=dict(steps=2000),
)

# %% [markdown]
# ## 2. Unbalance it
#
# The critics take ten turns for each of the generators'. A critic's least-squares loss is 0.25 here when it can only
# guess, and 0 when it is always right.
#
# **Predict.** Where will the critic's loss end? A better critic gives better advice, so will the pictures be better?

# %%
UNBALANCED = dict(critic_steps=10)


def train(**changes):
    return lab.train("cyclegan", data, domains=domains, minutes=MINUTES, **recipe | changes)


if lab.trains:
    unbalanced = train(**UNBALANCED)

# %% [markdown]
# ## 3. Repair it
#
# The second run is the same, but for `REPAIR`.

# %%
if lab.trains:
    model = train(**UNBALANCED | REPAIR)
    x, y = held_out(model, data)
    runs = {
        name: (each.translate(x), each.record["last_logged"]["critic_y"])
        for name, each in {"Unbalanced": unbalanced, "Repaired": model}.items()
    }
else:
    print("Not training: these are lesson 12's recorded runs on emoji.")
    model, record = course_lib.load("cyclegan-emoji"), recorded("cyclegan-ablations")
    runs = {
        name: (record[run].pictures["output"], record[run].scores["critic_loss"])
        for name, run in {"Unbalanced": "strong-critic", "Repaired": "full"}.items()
    }
    x, y = held_out(model, data, len(runs["Repaired"][0]))


# %%
def balance(first=0):
    rows = {"Input": x} | {name: output for name, (output, _) in runs.items()}
    return show.grid([row[first : first + 4] for row in rows.values()], rows=list(rows), width=160)


lab.controls(balance, first=range(0, len(x), 4))
show.table(
    [(name, loss, patch_distance(output, y)) for name, (output, loss) in runs.items()]
    + [("Copy the input", "", patch_distance(x, y))],
    ["Run", "Critic's loss", "Patch distance to the target"],
    digits=3,
)

# %% [markdown]
# :::{dropdown} What the lesson found
# On the emoji, ten turns to one left the critic winning and the pictures muddy. But those generators also had a
# tenth of the updates, and that experiment could not separate the two causes. The generators that you train
# start from a blurred copy of their input, which the recorded ones did not, so their failure may look different.
# :::
#
# **Change one thing.** Separate the two causes. Set `REPAIR = dict(critic_rate=0.1)` and Run all: one new run
# starts, and the old ones are kept. The critics keep their ten turns, but take steps a tenth as long. If a strong
# critic was the trouble, this should cure it. If it was too few updates, it should not. Which do you expect?
#
# ## 4. Catch it hiding information
#
# A cycle must bring back what the target domain cannot show. An outline has no colours, so a CycleGAN between
# coloured emoji and outlines has a motive to cheat. We train one as our second suspect.

# %%
outliner = lab.train(
    "cyclegan",
    "emoji",
    domains="3d,outline",
    minutes=MINUTES,
    shipped="cyclegan-outline",
    preset="cpu",  # the small networks
    **dict(steps=6000, zoom=1, flip=False, shortcut=0, norm=True, cycle=10),
)
emoji, _ = held_out(outliner, "emoji")

# %% [markdown]
# **The noise test.** A faint code is fragile. Add a little noise to the middle picture, and see whether the way back
# suffers out of proportion. As a control, add the same noise to the *returned* picture, where nothing can amplify it.
#
# **Predict.** Will noise of 8 levels in 255 spoil either model's round trip?


# %%
def there_and_back(suspect, pictures, tamper):
    home, away = suspect.data.domains
    middle = tamper(suspect.translate(pictures, to=away))
    return middle, suspect.translate(middle, to=home)


def noisy(pictures, levels=8):
    noise = torch.randn(pictures.shape, generator=torch.Generator().manual_seed(0))
    return (pictures + levels / 127.5 * noise).clamp(-1, 1)


# %%
suspects = {"The translator": (model, x), "The outliner": (outliner, emoji)}
errors = []
for name, (suspect, pictures) in suspects.items():
    _, clean = there_and_back(suspect, pictures, lambda middle: middle)
    _, spoiled = there_and_back(suspect, pictures, noisy)
    errors.append([name, *(l1(back, pictures).mean() for back in (clean, spoiled, noisy(clean)))])
show.table(errors, ["Round-trip error", "No noise", "Noise in the middle", "Control"], digits=3)

# %% [markdown]
# That test can convict, and cannot acquit. **The swap test** is stricter: change something that the target should be
# unable to express, and see if it comes back. We exchange red and blue in the emoji, and round each drawing to pure
# black and white, which leaves no faint signal at all.
#
# **Predict.** A yellow face goes in blue. What colour does it come back? And if the drawing is moved a little?


# %%
def interrogation(swap_colours=True, round_off=True, noise=0, move=0):
    def tamper(middle):
        if round_off:
            middle = middle.mean(1, keepdim=True).sign().expand_as(middle)
        return noisy(middle, noise).roll((move, move), dims=(2, 3))

    pictures = emoji[:6].flip(1) if swap_colours else emoji[:6]
    middle, back = there_and_back(outliner, pictures, tamper)
    return show.grid([pictures, middle, back], rows=["Input", "Drawing", "Back"], width=108)


YES_OR_NO = [False, True]
lab.controls(
    interrogation, swap_colours=YES_OR_NO, round_off=YES_OR_NO, noise=[0, 2, 8, 32], move=range(5)
)

# %% [markdown]
# :::{dropdown} What the lesson found
# The shipped outliner passes the noise test, and is guilty all the same: a blue face comes back blue. Its message is
# in the strokes themselves, and moving the drawing by two pixels garbles it. That is one model from one seed. Yours may
# have found another code, or none. What would a swap test be for your own two folders?
# :::
#
# ## 5. A picture to keep
#
# Upload pictures that the model has never seen. Without a model of your own, the shipped Monet paints them.

# %%
my_photos = lab.uploads("to-translate", side=512)

# %%
painter = model if lab.trains else course_lib.load("cyclegan-monet")
size = painter.data.size
photos = read_pictures(my_photos.paths, size)
if lab.trains:
    photos |= {f"held-out {n + 1}": picture for n, picture in enumerate(x[:4])}
else:
    photos |= read_pictures(map(sample_path, PHOTOS), size)


def translated(photo, to=painter.data.domains[1]):
    return show.grid([photos[photo], painter.translate(photos[photo], to=to)], width=352)


lab.controls(translated, photo=photos, to=painter.data.domains)
lab.keep("translated", translated(next(iter(photos))))
lab.keep("evidence", interrogation())

# %% [markdown]
# **Write down** one prediction that was wrong, and why. A colleague shows you a perfect round trip as proof of a
# faithful translation. What do you ask to see?
