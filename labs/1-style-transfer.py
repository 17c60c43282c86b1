# %% [markdown]
# # Lab 1 · Style transfer on your own photos
#
# **Save a copy in Drive** first, from Colab's File menu, or your notes will be lost. Then choose a T4
# under Runtime > Change runtime type, and Run all. After a disconnect, Run all again: the lab carries
# on from its last copy.
#
# You will paint your own photograph in the manner of any picture, race four ways of doing it, and teach
# the decoder one painting by heart. Allow about 45 minutes on a T4, which is an estimate. The lab rests on
# [lesson 5](../book/05-style-transfer.py), and downloads VGG-16 (553 MB).

# %%
PHOTO = ""  # a file name without its ending; if empty, your first upload or else a bundled one
PAINTING = ""  # likewise
STYLE_WEIGHT = 50  # the one thing to change, in part 4
MINUTES = 12  # the most that a run may train
WITHOUT_GPU = "shipped"  # "shipped" skips the training, and "cpu" trains at a small size

# %%
import time

import torch

import course_lib
from course_lib import show
from course_lib.data.samples import PAINTINGS, PHOTOS, sample_path
from course_lib.errors import choose
from course_lib.labs import Lab, read_pictures
from course_lib.methods.gatys import gatys
from course_lib.metrics.perceptual import scaled_to, style_loss

lab = Lab("1-style-transfer", WITHOUT_GPU)
SIZE = lab.pick(gpu=512, cpu=256, quick=64)  # the short side, in pixels

# %% [markdown]
# ## 1. Your pictures
#
# Upload a few photographs, and a few styles: paintings, fabrics, a child's drawing. Phone photos and zip
# files are fine. Nothing waits for you, so Run all again when they have arrived. The bundled pictures are
# always there too.

# %%
my_photos = lab.uploads("photos", side=768)
my_styles = lab.uploads("styles", side=768)

# %%
style_files = [*my_styles.paths, *map(sample_path, PAINTINGS)]
photos = read_pictures([*my_photos.paths, *map(sample_path, PHOTOS)], SIZE)
styles = read_pictures(style_files, SIZE)
PHOTO = choose("photo", PHOTO or (next(iter(photos)) if my_photos else "chateau"), photos)
PAINTING = choose("painting", PAINTING or next(iter(styles)), styles)
photo, painting = photos[PHOTO], styles[PAINTING]

# %%
model = course_lib.load("adain")
show.figure(
    show.grid([photo, model.stylize(photo, painting)], width=268),
    show.grid([painting], width=150),
    caption="**One pass through a network**, from a photograph and a style.",
    alt="A photograph, the same in a painting's style, and that painting.",
)

# %% [markdown]
# ## 2. The studio
#
# **Predict.** At a strength of 0, do you get your photograph back exactly? And if the photograph is made
# smaller before it is painted, do the strokes look broader or finer?


# %%
def studio(photo=PHOTO, style=PAINTING, method="adain", strength=1.0, size=SIZE, keep_colour=False):
    small = scaled_to(photos[photo][None], size)[0]
    painted = model.stylize(
        small, styles[style], method=method, alpha=strength, keep_colour=keep_colour
    )
    return scaled_to(painted[None], SIZE)[0]


lab.controls(
    studio,
    photo=photos,
    style=styles,
    method=["adain", "wct", "ot"],
    strength=[0.0, 0.2, 0.4, 0.6, 0.8, 1.0],
    size=[SIZE // 4, SIZE // 2, SIZE],
    keep_colour=[False, True],
)

# %% [markdown]
# :::{dropdown} What the lesson found
# At 0 the features are untouched, but the decoder has still to rebuild the photograph from them, and it does
# so imperfectly. Strokes have a size in pixels, because VGG's windows do, so a small photograph gets broad
# ones. Look also at any clear sky: the painting's variance has to go somewhere, and it creases the sky.
# :::
#
# Nothing tells the decoder what belongs where. A mask can: here one style takes the top of the picture,
# and another the bottom.


# %%
def two_styles(above=PAINTING, below="night-cafe", horizon=0.5):
    height = torch.linspace(0, 1, 100)[:, None]
    mask = torch.sigmoid(30 * (horizon - height))  # 1 above the horizon, and 0 below
    return model.stylize(photo, [styles[above], styles[below]], mask=mask)


lab.controls(two_styles, above=styles, below=styles, horizon=[n / 10 for n in range(1, 10)])

# %% [markdown]
# ## 3. The race
#
# AdaIN, WCT and the optimal map move VGG's features by a formula, and decode them once. Gatys's method has
# no decoder: it searches for the pixels, with a pass through VGG and back at every step.
#
# **Predict.** Rank the four by how much of the style loss they remove, and guess how many times slower
# the search is.

# %%
STEPS = lab.pick(gpu=300, cpu=30, quick=2)
results, seconds = {}, {}
for method in ("adain", "wct", "ot", "gatys"):
    began = time.perf_counter()
    if method == "gatys":
        results[method] = gatys(photo.to(lab.device), painting, steps=STEPS).cpu()
    else:
        results[method] = model.stylize(photo, painting, method=method)
    seconds[method] = time.perf_counter() - began


# %%
def removed(result, style):
    """The share of the photograph's style loss that has gone."""
    before, after = style_loss(torch.stack([photo, result]), style[None], lab.device)
    return f"{1 - after / before:.0%}"


race = [show.grid([result], columns=[name], width=340) for name, result in results.items()]
show.figure(race, caption="**Four painters.**", alt="The photograph stylized by four methods.")
show.table(
    [(name, removed(result, painting), seconds[name]) for name, result in results.items()],
    ["Method", "Style loss removed", "Seconds"],
)

# %% [markdown]
# :::{dropdown} What the lesson found
# On two small pairs, 60 steps of the search beat the decoder even on the decoder's own loss, for about a hundred
# times the work. WCT did little better than AdaIN. Your pair may differ. Does the table agree with your eye?
# :::
#
# ## 4. A decoder that knows one painting
#
# The shipped decoder has to please every painting, and most of those that it met were soft Monets. We now
# train it further on your painting alone, with six bundled photographs as the content.
#
# **Predict.** The specialist still gets its style through AdaIN. What will it do when you hand it a
# *different* painting?

# %%
decoders = {"Shipped": model}
if lab.trains:
    style_file = style_files[list(styles).index(PAINTING)]
    data = lab.gather(
        "one-painting",
        {
            "train/content": [sample_path(name) for name in PHOTOS if name != "chateau"],
            "test/content": [sample_path("chateau")],
            "train/style": [style_file],
            "test/style": [style_file],
        },
    )
    recipe = lab.pick(gpu=dict(steps=3000, crop=192), cpu=dict(steps=300, crop=96))
    recipe |= dict(size=SIZE, lr=3e-4, pixel=25, varied=0, style=STYLE_WEIGHT)
    decoders["Yours"] = lab.train("adain", data, init="adain", minutes=MINUTES, **recipe)

# %%
other = styles["harvest" if PAINTING != "harvest" else "church"]
painted = {
    name: [decoder.stylize(photo, style) for style in (painting, other)]
    for name, decoder in decoders.items()
}
columns = ["Your painting", "Another painting"]
show.figure(
    show.grid(painted.values(), rows=list(painted), columns=columns, width=330),
    caption="**Each decoder, given two styles.**",
    alt="The photograph in two styles, with a row for each decoder.",
)
show.table(
    [(name, *map(removed, row, (painting, other))) for name, row in painted.items()],
    ["Style loss removed", *columns],
)

# %% [markdown]
# **Change one thing.** Set `STYLE_WEIGHT = 500` and Run all. That starts a new run, and keeps the old one.
# What will happen to the table, and what to the scene? Write your guess down first.
#
# :::{dropdown} What the lesson found
# Trained on the style loss alone, a copy of the decoder grew bolder, and found a yellow that the original lacks.
# Its content error began to climb. The weight chooses the compromise, and the table shows only one side of it.
# :::
#
# ## 5. A picture to keep
#
# Your photograph, through your own decoder if you trained one. "Keep this picture" in the studio saves others.

# %%
best = decoders.get("Yours", model).stylize(photo, painting)
show.figure(best, caption="**Your painting.**", alt="The stylized photograph.")
lab.keep("painted", best)

# %% [markdown]
# **Write down** one prediction that was wrong, and why. Then find a photograph that no setting paints well,
# and say which limit of the method it meets. A close portrait is a good place to start.
