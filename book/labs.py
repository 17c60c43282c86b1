# %% [markdown]
# # Labs
#
# A lesson trains for seconds. In a lab you train for real, on a free GPU in Colab, and mostly on pictures of
# your choice. Each lab asks for predictions, gives you one thing to change, and ends with a picture to keep.
#
# Open a lab below, and start it from the top of its page. Allow about 45 minutes on a T4, which is an
# estimate. A lab copies its work to your Drive as it goes, so after a disconnect you run all the cells
# again and it carries on. [The manual](../docs/labs.md) has the details, and says what to do without a GPU.
#
# The pictures here come from the shipped checkpoints, which are small and were trained briefly.

# %% tags=["setup"]
import torch

import course_lib
from course_lib import show
from course_lib.data.facade_labels import draw_facade
from course_lib.data.mri import CONTRASTS, scans
from course_lib.data.pictures import open_picture, square, to_tensor
from course_lib.data.samples import sample_path
from course_lib.ops.operators import undersample


def picture(name, side=256):
    return to_tensor(square(open_picture(sample_path(name)), side))


def strip(pictures, caption, alt):
    panel = show.grid(pictures.values(), columns=list(pictures), width=170)
    show.figure(panel, caption=caption, alt=alt)


# %% [markdown]
# ## 1 · Style transfer on your own photos
#
# Paint a photograph in the manner of any picture, race four ways of doing it, and teach the decoder one
# painting by heart. After lesson 5: [open lab 1](../labs/1-style-transfer.py).

# %% tags=["plot"]
photo, painting = picture("red-panda"), picture("cafe-terrace")
decoder = course_lib.load("adain", "cpu")
strip(
    {
        "Photograph": photo,
        "Painting": painting,
        "AdaIN": decoder.stylize(photo, painting),
        "Optimal map": decoder.stylize(photo, painting, method="ot"),
    },
    "**One decoder, any painting.** Two of the four ways.",
    "A red panda, a painting of a café, and the panda twice in the painting's colours.",
)

# %% [markdown]
# ## 2 · StyleGAN2, and what its codes control
#
# Train a generator from nothing. Truncate it, mix its styles, find a given picture in it and edit that
# picture, then compare a Diagonal GAN. After lesson 10: [open lab 2](../labs/2-stylegan2.py).

# %% tags=["plot"]
generator = course_lib.load("stylegan2-faces", "cpu")
a, b = generator.codes(1, seed=0), generator.codes(1, seed=1)
fine = range(a.style.shape[1] // 2, a.style.shape[1])
mixes = {"A": a, "B": b, "A, then B": a.mix(b, style=fine), "B, then A": b.mix(a, style=fine)}
strip(
    {name: generator.render(codes)[0] for name, codes in mixes.items()},
    "**Two codes, four faces.** In a mix, the code changes half-way through the generator.",
    "Two cartoon portraits, and two that mix their features.",
)

# %% [markdown]
# ## 3 · Pix2Pix, one loss at a time
#
# Teach a network to paint a building from coloured rectangles, three times: with the paired loss, with the
# critic, and with both. After lesson 11: [open lab 3](../labs/3-pix2pix.py).

# %% tags=["plot"]
plans = torch.stack([draw_facade(seed, 128) for seed in (5, 6)])
facades = course_lib.load("pix2pix-facades", "cpu").translate(plans)
strip(
    {"A plan": plans[0], "Its facade": facades[0], "Another": plans[1], "And its own": facades[1]},
    "**From rectangles to buildings.** A colour of the plan marks a window, a door or a balcony.",
    "Two label maps, each beside the facade that was painted from it.",
)

# %% [markdown]
# ## 4 · CycleGAN: break it, mend it, catch it cheating
#
# Train between two folders of your choice with the game out of balance, and repair it. Then catch a
# generator hiding information. After lesson 13: [open lab 4](../labs/4-cyclegan.py).

# %% tags=["plot"]
photos = torch.stack([picture("canyon", 176), picture("hills", 176)])
monets = course_lib.load("cyclegan-monet", "cpu").translate(photos)
strip(
    {"A canyon": photos[0], "Painted": monets[0], "Hills": photos[1], "Painted too": monets[1]},
    "**No pairs.** The model saw a folder of photographs and a folder of Monets.",
    "A canyon and some hills, each beside a painted version.",
)

# %% [markdown]
# ## 5 · StarGAN against StarGAN v2
#
# One is steered by a label, and the other by a style. Train both, give them the same task, and measure what
# each changes that you did not ask for. After lesson 16: [open lab 5](../labs/5-stargans.py).

# %% tags=["plot"]
by_label, by_style = (course_lib.load(f"{name}-faces", "cpu") for name in ("stargan", "stargan2"))
feed = by_style.feed(["faces"], by_style.record["domains"], by_style.settings, by_style.device)
face = feed.squares(feed.data.test, 8)[0][0]
strip(
    {
        "Short hair": face,
        "StarGAN": by_label.translate(face, "long-hair"),
        "v2, one style": by_style.translate(face, "long", seed=0),
        "v2, another": by_style.translate(face, "long", seed=1),
    },
    "**One answer, or many.** Both models were asked for long hair.",
    "A cartoon face with short hair, and three versions with longer hair.",
)

# %% [markdown]
# ## 6 · MRI: the scan that was not taken
#
# CollaGAN makes up for a contrast that was left out, and OT-CycleGAN for a scan that was hurried. Train both,
# then plant lesions to see what they lose. After lesson 17: [open lab 6](../labs/6-mri.py).

# %% tags=["plot"]
scan = {name: x.expand(3, -1, -1) for name, x in zip(CONTRASTS, scans("test", 1)[0], strict=True)}
t2 = scan.pop("t2")
quick = undersample(t2[None])
strip(
    {
        "The full scan": t2,
        "CollaGAN": course_lib.load("collagan-mri", "cpu").translate(scan, to="t2").mean(0),
        "A quick scan": quick[0],
        "OT-CycleGAN": course_lib.load("ot-cyclegan-mri", "cpu").translate(quick)[0],
    },
    "**Two ways to a simulated T2 scan.** CollaGAN was given the other three contrasts, and "
    "OT-CycleGAN the quick scan.",
    "Four slices of one brain: the truth, an imputed one, a smeared one and its reconstruction.",
)
