# %% [markdown]
# # Playground
#
# The book's own models, running in this page. Tap a picture to start one. Nothing that you draw or
# choose leaves your device.
#
# ## Draw an emoji
#
# Pix2Pix repaints the whole picture as your pen moves. Start from the empty face and give it eyes and a
# mouth. Dab a colour on it, then rub out a piece of the rim, and see whether the colour stays inside.
# [Lesson 11](11-pix2pix.py) explains the network and its two losses.

# %% tags=["plot"]
from course_lib import show

show.demo("emoji")

# %% [markdown]
# ## Build a facade
#
# The same method, trained on buildings. Pick a label and drag a rectangle, or tap for a small one. The
# label `facade` is bare wall, so it also rubs out.

# %% tags=["plot"]
show.demo("facade")

# %% [markdown]
# ## Turn a photo into a Monet
#
# CycleGAN learned this from a folder of photographs and a folder of paintings, with no pair between
# them. Choose a photo of your own, or drop one on the demo. [Lesson 12](12-cyclegan.py) shows why the
# scene survives.

# %% tags=["plot"]
show.demo("monet")

# %% [markdown]
# ## Mix two faces
#
# Diagonal GAN draws a face from two codes. Slide the content from face A to face B and the colours stay.
# Slide the style and the pose stays. Then mix the style at only some of the layers, which are named by
# their resolution.
#
# Diagonal GAN has no noise, because its content gates take that place. Switch to StyleGAN, which has
# noise and no content code, so that its coarse styles must hold the pose. Ours hardly uses its noise:
# turn it up to twenty times its usual strength or more, and then draw new noise.
# [Lesson 10](10-sni-and-diagonal-gan.py) measures who controls what.

# %% tags=["plot"]
show.demo("faces")

# %% tags=["check"]
from dataclasses import replace

import course_lib
from course_lib.data.faces import FACTORS
from course_lib.metrics.probe import read_factors


def moved(model, before, after):
    """How far the probe sees the pose, and the colours, move."""
    gaps = (read_factors(model.render(after)) - read_factors(model.render(before))).abs().mean(0)
    groups = ("yaw", "tilt"), ("skin", "hair_colour", "shirt", "background")
    return [gaps[[FACTORS.index(name) for name in group]].mean().item() for group in groups]


model = course_lib.load("diagonal-gan-faces", "cpu")
a, b = model.codes(32, seed=0), model.codes(32, seed=1)
pose, colours = moved(model, a, replace(a, content=b.content))
assert pose > 3 * colours, (pose, colours)
pose, colours = moved(model, a, replace(a, style=b.style))
assert colours > 3 * pose, (pose, colours)

model = course_lib.load("stylegan-faces", "cpu")
a, b = model.codes(32, seed=0), model.codes(32, seed=1)
coarse, _ = moved(model, a, a.mix(b, style=range(4)))
fine, _ = moved(model, a, a.mix(b, style=range(4, 10)))
assert coarse > 2 * fine, (coarse, fine)
assert (model.render(a) - model.render(a.without_noise())).abs().mean() < 0.02

# %% [markdown]
# ## Borrow a look
#
# StarGAN v2 reads a style code from a reference, and redraws the source with it. Its only labels in
# training were "short hair" and "long hair". [Lesson 16](16-stargan2.py) asks how it knows what else to
# take.

# %% tags=["plot"]
show.demo("reference")

# %% [markdown]
# ## Move one cloud onto another
#
# This one has no network, only the three maps of [lesson 3](03-wct.py). Each ellipse is a covariance,
# drawn at two standard deviations. Give the two the same axes, and WCT costs no more than the optimal
# map. Set both upright, and AdaIN joins them.

# %% tags=["plot"]
show.demo("ellipses")

# %% [markdown]
# Each of these models was trained in under an hour on one CPU core, and
# [their scores](../docs/checkpoints.md) say how far they are from the papers'. In a notebook or on
# paper, the still pictures stand in for the demos.
#
# To run a model of your own outside Python, [export it as ONNX](../docs/export.md), as the book's build
# does with these.
