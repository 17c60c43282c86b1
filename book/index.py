# %% [markdown]
# # Style, Attention and Translation
#
# How does a network keep *what* a picture shows while it changes *how* the picture looks?
#
# This book answers with one equation and a series of experiments. It goes from normalization and
# attention, through the StyleGAN generators, to networks that turn drawings into objects and
# photographs into paintings, and it ends with the theory of why they work and when they cannot.
#
# Begin with [lesson 1](01-normalization.py), or try the networks yourself in the
# [Playground](playground.py).

# %% tags=["plot"]
import torch

import course_lib
from course_lib import show
from course_lib.data.facade_labels import draw_facade
from course_lib.data.mri import CONTRASTS, scans
from course_lib.data.pictures import fit, open_picture, square, to_tensor
from course_lib.data.samples import sample_path
from course_lib.ops.operators import undersample


def sample(name, side=288):
    return to_tensor(square(open_picture(sample_path(name)), side))


def shipped(name):
    return course_lib.load(name, "cpu")


painter = shipped("adain")
view = to_tensor(fit(open_picture(sample_path("chateau")), 448))
pairs = [("castle", "cafe-terrace"), ("red-panda", "night-cafe"), ("canyon", "drawbridge")]
show.figure(
    show.grid([painter.stylize(view, sample("church", 384), method="ot")], width=720),
    show.grid([painter.stylize(sample(x), sample(s), method="ot") for x, s in pairs], width=237),
    show.grid([sample(name, 128) for pair in pairs for name in pair], width=116),
    caption="**Style, from one painting** (lesson 5). Chenonceau after Van Gogh's Church at Auvers, "
    "and three more photographs, each above the two pictures that it was made from.",
    alt="A château painted in blue and yellow strokes. Below it a castle, a red panda and a canyon, "
    "each in the manner of a different Van Gogh, above their photographs and those paintings.",
)

# %% tags=["plot"]
portraits = shipped("diagonal-gan-faces")
styles, contents = (portraits.codes(n, seed=seed, truncation=0.7) for n, seed in [(2, 0), (6, 1)])
every_gate = range(len(contents.content))
show.figure(
    show.grid(
        [portraits.render(styles[row].mix(contents, content=every_gate)) for row in range(2)],
        width=116,
    ),
    caption="**Portraits, from random numbers** (lesson 10). A column shares a code for the pose, and "
    "a row shares a code for the colours. Nobody labelled either. The codes are truncated to 0.7, as lesson 7 explains.",
    alt="Two rows of six generated cartoon faces. Each column has one pose, and each row one palette.",
)

# %% tags=["plot"]
photos = torch.stack([sample("canyon", 176), sample("hills", 176)])  # shrinking hides the strokes
plans = torch.stack([draw_facade(seed, 128) for seed in (1, 4)])
barber = shipped("stargan2-faces")
feed = barber.feed(["faces"], barber.record["domains"], barber.settings, barber.device)
short, long = (faces[[1, 4, 5]] for faces in feed.squares(feed.data.test, 8))
quick = undersample(scans("test", 3)[[0, 2]][:, [CONTRASTS.index("t2")] * 3])
translations = {
    ("Photograph", "Monet"): (photos, shipped("cyclegan-monet").translate(photos)),
    ("Label map", "Facade"): (plans, shipped("pix2pix-facades").translate(plans)),
    ("Face", "Reference", "Restyled"): (
        long,
        short,
        barber.translate(long, "short", reference=short),
    ),
    ("Quick scan", "Repaired"): (quick, shipped("ot-cyclegan-mri").translate(quick)),
}
show.figure(
    *(
        show.grid(torch.stack(batches, dim=1), columns=names, width=352 // len(names) - 4)
        for names, batches in translations.items()
    ),
    caption="**Translations** by CycleGAN, Pix2Pix, StarGAN v2 and OT-CycleGAN (lessons 12, 11, 16 and "
    "14). The scans are simulated. Every result on this page was made as it ran, by a small network "
    "that comes with the book. We chose good cases, and the lessons show bad ones too.",
    alt="Four blocks of inputs beside outputs: landscapes and their paintings, label maps and "
    "facades, cartoon faces given another's hair and colours, and smeared brain scans and clearer ones.",
)

# %% [markdown]
# ## The idea
#
# Many of the layers in this book are one operation with different factors switched on:
#
# $$
# Y = \Content{A} \, X \, \Style{T} + B .
# $$

# %% tags=["plot"]
torch.manual_seed(0)
positions, channels = torch.arange(7.0), 4
A = (-((positions[:, None] - positions) ** 2) / 2).softmax(1)
X = torch.rand(len(positions), channels)
T = 0.75 * torch.eye(channels) + 0.3 * torch.rand(channels, channels)
B = 0.4 * torch.rand(channels).expand_as(X)
Y = A @ X @ T + B

d = show.Diagram(16, 5.2)
for x, matrix, name, meaning, colour in [
    (1.0, Y, "$Y$", "output", show.INK),
    (4.9, A, "$A$", "mixes\npositions", show.CONTENT),
    (8.0, X, "$X$", "features", show.INK),
    (10.5, T, "$T$", "mixes\nchannels", show.STYLE),
    (14.0, B, "$B$", "offset", show.GREY),
]:
    d.matrix((x + 0.5, 2.75), matrix / matrix.max(), colour, cell=0.44)
    d.text((x + 0.5, 4.85), name, colour, size=22)
    d.text((x + 0.5, 0.95), meaning, colour, va="top")
d.text((3.1, 2.75), "$=$", size=22)
d.text((12.75, 2.75), "$+$", size=22)
show.figure(
    d,
    caption="**One equation.** The features $X$ of a picture have a row for each position and a "
    "column for each channel. A matrix on the left can only combine positions, and a matrix on "
    "the right can only combine channels.",
    alt="The equation Y = A X T + B drawn as shaded matrices, with A in blue and T in red.",
)

# %% [markdown]
# Attention computes $\Content{A}$, and so decides *where* information goes. Normalization and style
# transfer compute $\Style{T}$ and $B$, and so decide *how it looks*. The factors depend on the input,
# which makes these layers far from linear. To understand a new architecture, ask which factor it
# controls, and what it computes that factor from.
#
# ## The map
#
# **I. Features.** What do a picture's statistics hold, and how can we swap them for another's?
#
# 1. [Normalization](01-normalization.py) takes them out.
# 2. [Optimal transport and AdaIN](02-transport-and-adain.py) puts new ones in, channel by channel.
# 3. [The WCT counterexample](03-wct.py) matches how the channels vary together.
# 4. [Attention](04-attention.py) works on positions, and completes the equation.
# 5. [Style transfer](05-style-transfer.py) turns the result back into a picture.
#
# **II. Generators.** Where should random numbers enter a network, if we want to control what it
# draws?
#
# 6. [Adversarial training](06-adversarial-training.py) learns its own loss.
# 7. [StyleGAN](07-stylegan.py) gives each layer a style.
# 8. [Latent spaces](08-latent-spaces.py) are measured, and used to edit.
# 9. [StyleGAN2](09-stylegan2.py) moves the style into the weights.
# 10. [SNI and Diagonal GAN](10-sni-and-diagonal-gan.py) give content a code of its own.
#
# **III. Translation.** What ties an output to its input?
#
# 11. [Pix2Pix](11-pix2pix.py) has pairs to learn from.
# 12. [CycleGAN and DiscoGAN](12-cyclegan.py) have only a round trip.
# 13. [How cycle consistency fails](13-how-cycles-fail.py) shows what that lets through.
# 14. [OT-CycleGAN](14-ot-cyclegan.py) adds the physics of a scanner.
# 15. [RadialGAN and StarGAN](15-radialgan-and-stargan.py) serve many kinds of data at once.
# 16. [StarGAN v2](16-stargan2.py) gives many answers to one input.
# 17. [CollaGAN](17-collagan.py) gives one answer from many inputs.
#
# **IV. Theory.** Which of these effects can we prove?
#
# 18. [Charts, localization and artifacts](18-charts-and-artifacts.py) explains sharp but wrong answers.
# 19. [Sharpness and generalization](19-sharpness-and-generalization.py) explains blurred ones.
#
# [Beyond this book](20-beyond.py) finds the same equation in newer networks, and says when a diffusion
# model is the better choice.
#
# ## How to read it
#
# The book is for readers who know linear algebra and have trained a network in PyTorch.
# [Notation](notation.md) lists the symbols, with the little probability that you will need. If you
# came for generators and translation, read lessons 1 and 2 and go on to lesson 6.
#
# - **Every claim is an experiment.** Each lesson is a program, and its figures and numbers are that
#   program's output. Folded cells assert what the text says, so the book does not build if a result
#   changes. Runs that are too long for a page were made beforehand, and are marked *recorded*.
# - **The code beside an equation is the code that runs.** It is printed from `course_lib`, the
#   library that also [trains on your own pictures](../docs/your-data.md).
# - **The sliders work here**, with nothing to install. To change more than a slider can, take the
#   lesson's notebook from the download button at the top of its page.
#
# Parts I to III follow the *lecture notes* of {cite:t}`ye2026notes`, and Part IV a paper by
# {cite:t}`pan2018theoretical`. Where an experiment or a proof disagrees with them, we say so, and
# [Corrections to the literature](corrections.md) gathers those places.
#
# ## Then make something
#
# | Go to | To |
# |---|---|
# | [Playground](playground.py) | Run the networks in your browser |
# | [Labs](labs.py) | Train larger ones on Colab, in six guided experiments |
# | [Assignments](assignments.md) | Derive and write the methods yourself, with checks as you go |
# | [The models compared](models-compared.py) | Choose a method for your own data |
# | [Checkpoints](../docs/checkpoints.md) | See how each shipped network was trained, and how it scores |
#
# ## The colour key
#
# A colour means the same in every equation, diagram and plot, and always comes with a label.
#
# | Colour | Marks | For example |
# |---|---|---|
# | $\Content{\blacksquare}$&nbsp;Blue | Space and content | $\Content{A}$, an attention map |
# | $\Style{\blacksquare}$&nbsp;Red | Style and channels | $\Style{T}$, a change of channel statistics |
# | $\Consistency{\blacksquare}$&nbsp;Violet | Consistency | $\Consistency{\lVert F(G(x)) - x \rVert_1}$, a round trip |
# | $\Domain{\blacksquare}$&nbsp;Teal | Domain | $\Domain{t}$, the label of a target domain |
# | $\Diversity{\blacksquare}$&nbsp;Orange | Diversity | $\Diversity{\lVert G(x, s) - G(x, s') \rVert_1}$, two outputs kept apart |
#
# Adversarial terms, which nearly all the methods share, have no colour.
