# %% [markdown]
# # The models compared
#
# The library trains thirteen methods. One restyles a picture, four draw pictures from nothing, and
# eight translate. Three questions tell them apart: what data does it need, what steers its output,
# and what holds that output to account?
#
# ## Which one should I use?
#
# Start from the data that you have. The names are those that `course-lib train` takes.
#
# **One picture whose look you want.** Use `course-lib stylize`, and train nothing. It runs a
# shipped `adain` decoder ([lesson 5](05-style-transfer.py)).
#
# **One folder, and you want more like it.**
#
# - Begin with `stylegan2` ([lesson 9](09-stylegan2.py)). It is the repaired `stylegan`
#   ([lesson 7](07-stylegan.py)).
# - To change the layout and keep the colours, use `diagonal-gan`. To edit one region, use `sni`
#   ([lesson 10](10-sni-and-diagonal-gan.py)).
#
# **Aligned pictures of the same scenes.** Use the alignment: it tells the network the right answer.
#
# - With one input and one output, use `pix2pix` ([lesson 11](11-pix2pix.py)).
# - With three or more views, of which any may be missing, use `collagan`
#   ([lesson 17](17-collagan.py)).
#
# **Folders with no pairs.** Read [how cycles fail](13-how-cycles-fail.py) before you trust a
# result.
#
# - For a change of colour or texture, use `cyclegan`. For a change of shape in small, centred
#   pictures, try `discogan` too ([lesson 12](12-cyclegan.py)).
# - If one side is a blurred or undersampled measurement of the other, use `ot-cyclegan`
#   ([lesson 14](14-ot-cyclegan.py)). If you can simulate the measurement faithfully, you can also
#   make pairs, so compare it with supervised training.
# - For many domains, or attributes that combine, use `stargan`
#   ([lesson 15](15-radialgan-and-stargan.py)).
# - For many answers to one input, or the look of a reference picture, use `stargan2`
#   ([lesson 16](16-stargan2.py)).
#
# **Tables with different columns, one of them too small.** Try `radialgan`
# ([lesson 15](15-radialgan-and-stargan.py)), and compare it with simply pooling the rows.
#
# ## Data and control
#
# | Method | Learns from | Output is steered by |
# |---|---|---|
# | AdaIN | Any photographs and paintings | A picture, and a second for its style |
# | StyleGAN | One set | A style for each layer, and noise |
# | StyleGAN2 | One set | The same, with styles that scale the weights |
# | SNI | One set | Styles, and a code for each place |
# | Diagonal GAN | One set | Styles, and a content code for each layer |
# | Pix2Pix | Aligned pairs | The input |
# | CycleGAN | Two unpaired sets | The input |
# | DiscoGAN | Two unpaired sets | The input |
# | OT-CycleGAN | Unpaired measurements and clean pictures | The measurement |
# | RadialGAN | A table for each domain | A row, and the choice of decoder |
# | StarGAN | Pictures with domain labels | The input and a target label |
# | StarGAN v2 | Pictures with domain labels | The input and a style, drawn or copied |
# | CollaGAN | Aligned sets of views | Several inputs and a target label |
#
# ### Where content enters a generator
#
# All four generators give each layer a style, which acts on its channels. They differ in what acts
# on its positions.

# %% tags=["plot"]
import course_lib
from course_lib import show
from course_lib.methods import METHODS


def panel(title, height):
    d = show.Diagram(7.8, height)
    d.box((3.9, height / 2), colour=show.RULE, size=(7.7, height - 0.1))
    d.text((3.9, height - 0.55), title, weight="bold")
    return d


def generator(title, start, start_colour, mechanism, spatial="", spatial_colour=show.INK):
    d = panel(title, 5.3)
    first = d.box((1.3, 2.3), start, start_colour, size=(2.1, 1.3))
    layers = [d.box((x, 2.3), colour=show.MAGENTA, size=(0.6, 1.1)) for x in (3.3, 4.6, 5.9)]
    d.chain(first, *layers, d.text((7.15, 2.3), "$x$"))
    d.text((4.6, 3.85), f"styles: {mechanism}", show.STYLE)
    d.text((4.6, 0.75), spatial, spatial_colour)
    for layer in layers:
        d.arrow((layer.x, 3.5), layer, colour=show.STYLE)
        if spatial:
            d.arrow((layer.x, 1.1), layer, colour=spatial_colour)
    return d


show.figure(
    generator("StyleGAN", "constant", show.GREY, "AdaIN", "noise", show.DIVERSITY),
    generator("StyleGAN2", "constant", show.GREY, "modulation", "noise", show.DIVERSITY),
    generator("SNI", "content\ncodes", show.CONTENT, "AdaIN", "noise", show.DIVERSITY),
    generator("Diagonal GAN", "constant", show.GREY, "AdaIN", "content: gates", show.CONTENT),
    caption="**From no content code, to one at the start, to one at each scale.** Noise varies only "
    "fine detail. SNI builds the first tensor from codes, and Diagonal GAN gates the positions of "
    "its layers as the styles scale their channels.",
    alt="Four chains of layers, each with styles from above. The StyleGANs start from a constant and "
    "take noise from below. SNI starts from content codes. Diagonal GAN takes content gates from below.",
)

# %% [markdown]
# ### What a translator is told, and how it is checked
#
# A critic can say that an output looks real. It takes a second check to tie the output to its
# input, and the data decides which check is possible.


# %% tags=["plot"]
def trip(title, start, there, middle, back, end, critic="critic", check="cycle"):
    """A round trip that a critic judges halfway. Returns the panel and its two networks."""
    d = panel(title, 6)
    first, fake, last = (
        d.text((x, 3.2), f"${name}$") for x, name in ((0.55, start), (3.9, middle), (7.25, end))
    )
    go, come = (
        d.box((x, 3.2), f"${name}$", show.MAGENTA, size=(1.4, 1))
        for x, name in ((2.2, there), (5.6, back))
    )
    d.chain(first, go, fake, come, last)
    d.arrow(fake, d.box((3.9, 1.8), critic, show.OLIVE, size=(5.2, 0.8)))
    below = [(last.x, 0.95), (first.x, 0.95)]
    d.arrow(last, first, check, show.CONSISTENCY, via=below, side="below", dashed=True)
    return d, go, come


def tell(d, network, label, colour):
    d.arrow(d.text((network.x, 4.6), label, colour), network, colour=colour)


def one_way(title, network, goal, colour):
    """An output that is compared with something given. Returns the panel and its nodes."""
    d = panel(title, 6)
    x, output = d.text((0.55, 3.2), "$x$"), d.text((3.9, 3.2), r"$\hat y$")
    go = d.box((2.2, 3.2), network, show.MAGENTA, size=(1.4, 1))
    d.chain(x, go, output)
    d.arrow(output, d.text((7.2, 3.2), goal[0]), goal[1], colour, dashed=True)
    return d, x, go, output


adain, x, go, output = one_way("AdaIN", "$G$", ("$s$", "statistics"), show.STYLE)
tell(adain, go, "style picture $s$", show.STYLE)
below = [(output.x, 1.6), (x.x, 1.6)]
adain.arrow(output, x, "restyled features", show.CONTENT, via=below, side="below", dashed=True)

pix2pix, x, _, output = one_way("Pix2Pix", "$G$", ("$y$", "partner"), show.CONSISTENCY)
judge = pix2pix.box((3.9, 1.6), "critic of pairs", show.OLIVE, size=(3.6, 0.8))
pix2pix.arrow(output, judge)
pix2pix.arrow(x, judge, via=[(x.x, judge.y)])

cycle, _, _ = trip("CycleGAN and DiscoGAN", "x", "G", r"\hat y", "F", r"\hat x")

ot, _, come = trip("OT-CycleGAN", "y", "R", r"\hat x", "H", r"\hat y", "critic of slope 1")
ot.note(come, "known, or\nlearned", "above")

radial, go, come = trip(
    "RadialGAN", "z", "G_j", r"\hat u_j", "E_j", r"\hat z", "critic of table $j$"
)
radial.text((1.9, 4.35), "$z = E_i(u_i)$")

star, go, come = trip("StarGAN", "x", "G", r"\hat y", "G", r"\hat x", "critic and classifier")
tell(star, go, "target $t$", show.DOMAIN)
tell(star, come, "source $k$", show.DOMAIN)

star2, go, come = trip("StarGAN v2", "x", "G", r"\hat y", "G", r"\hat x", "critic's head for $t$")
tell(star2, go, "a style of $t$", show.STYLE)
tell(star2, come, "the style of $x$", show.STYLE)

colla, go, come = trip(
    "CollaGAN", "x_j", "G", r"\hat x_t", "G", r"\hat x_j", "critic and classifier", "for every $j$"
)
tell(colla, go, "other views, $t$", show.DOMAIN)
tell(colla, come, "other views, $j$", show.DOMAIN)

show.figure(
    *(adain, pix2pix, cycle, ot, radial, star, star2, colla),
    caption="**Inputs come from the left and above, and dashed arrows are comparisons.** With no "
    "partner to compare with, a method goes back and compares with its own start. One trip is drawn "
    "for each. CycleGAN, DiscoGAN and OT-CycleGAN also make the opposite one, RadialGAN also rebuilds "
    "$u_i$ from $z$, and CollaGAN's code also compares $\\hat x_t$ with the true view.",
    alt="Eight small diagrams. AdaIN compares its output with a style picture and the input's "
    "features, and Pix2Pix with a partner. The other six make a round trip past a critic: by two "
    "networks, by a decoder and an encoder, or by one generator that is told a label or a style.",
)

# %% [markdown]
# The step from StarGAN to StarGAN v2 is not to more domains. A label says *which domain*, and
# allows one answer. A style says *which look within it*, and comes from a random latent or from a
# reference picture.
#
# ## Loss terms
#
# These are the losses of the `paper` presets, in
# [the colour key](index.py#the-colour-key). Each lesson gives the weights, and says where the small
# presets differ. [Lesson 6](06-adversarial-training.py) explains the games.
#
# | Method | Adversarial game | Other terms |
# |---|---|---|
# | AdaIN | None | $\Content{\textsf{content}}$, $\Style{\textsf{statistics}}$ |
# | StyleGAN | Log, with R1 | None |
# | StyleGAN2 | Log, with R1 | path length |
# | SNI | Log, with R1 | None |
# | Diagonal GAN | Log, with R1 | $\Diversity{\textsf{threshold}}$ |
# | Pix2Pix | Log, on pairs | $\Consistency{\textsf{partner}}$ |
# | CycleGAN | Least squares | $\Consistency{\textsf{cycle}}$, $\Consistency{\textsf{identity}}$ |
# | DiscoGAN | Log, with feature matching | $\Consistency{\textsf{cycle}}$ (squared) |
# | OT-CycleGAN | Wasserstein | $\Consistency{\textsf{cycle}}$ |
# | RadialGAN | Log | $\Consistency{\textsf{cycle}}$ (of rows and of codes) |
# | StarGAN | Wasserstein | $\Domain{\textsf{class}}$, $\Consistency{\textsf{cycle}}$ |
# | StarGAN v2 | Log, with R1 | $\Style{\textsf{recovery}}$, $\Diversity{\textsf{reward}}$, $\Consistency{\textsf{cycle}}$ |
# | CollaGAN | Least squares | $\Domain{\textsf{class}}$, $\Consistency{\textsf{cycle}}$ (multiple, with SSIM), $\Consistency{\textsf{partner}}$ |
#
# Below, $\hat y$ is an output, and $\hat y'$ is a second one that differs only in one code.
#
# | Term | Is least when |
# |---|---|
# | $\Content{\textsf{content}}$ | The VGG features of $\hat y$ are those that the decoder was given |
# | $\Style{\textsf{statistics}}$ | Their channels have the style picture's means and deviations |
# | $\Style{\textsf{recovery}}$ | An encoder reads the style code back from $\hat y$ |
# | $\Consistency{\textsf{partner}}$ | $\hat y$ is the true answer $y$ |
# | $\Consistency{\textsf{cycle}}$ | The way back ends at the start: $F(G(x)) = x$ |
# | $\Consistency{\textsf{identity}}$ | A picture of the target domain is left alone: $G(y) = y$ |
# | $\Domain{\textsf{class}}$ | A classifier sees the target domain in $\hat y$ |
# | $\Diversity{\textsf{threshold}}$ | $\lVert \hat y - \hat y' \rVert_1$ reaches a set size. More earns nothing |
# | $\Diversity{\textsf{reward}}$ | $\lVert \hat y - \hat y' \rVert_1$ is as large as possible |
# | path length | A step in $w$ moves the picture equally far, wherever it is taken |
#
# No single loss is minimised by all the networks. A critic learns from fakes that are detached from
# their generator. A generator's gradient passes through the critic, whose weights stay fixed for
# that update, and through both legs of a cycle.
#
# ## What each cannot do
#
# | Method | It cannot |
# |---|---|
# | AdaIN | Match correlations between channels, or put the sky's style on the sky |
# | StyleGAN | Offer a code for the layout alone. At full size it also draws droplets |
# | StyleGAN2 | Offer that code either: an even latent space need not be disentangled |
# | SNI | Give content to later layers, or keep an edit strictly local |
# | Diagonal GAN | Promise that its content and style are the ones that you mean |
# | Pix2Pix | Learn without aligned pairs, or show the range of possible answers |
# | CycleGAN | Tell the right pairing from any other reversible one, or give several answers |
# | DiscoGAN | Do either of those, or keep detail that its bottleneck drops |
# | OT-CycleGAN | Know what the instrument did not measure. It fills that in from other pictures |
# | RadialGAN | Help unless the tables share a structure that one latent space can hold |
# | StarGAN | Give two answers for one input and label, or use several inputs |
# | StarGAN v2 | Learn without domain labels, or add variety at no risk to the content |
# | CollaGAN | Learn without aligned views, or recover what shows only in the missing one |
#
# And no translator marks which parts of its output are guesses.
#
# ## Sizes
#
# `course_lib.info` builds a method's networks without their weights, and counts them.

# %%
about = course_lib.info("cyclegan", "paper")
about["parameters"]

# %% tags=["plot"]
NAMES = {
    "adain": "AdaIN",
    "stylegan": "StyleGAN",
    "stylegan2": "StyleGAN2",
    "sni": "SNI",
    "diagonal-gan": "Diagonal GAN",
    "pix2pix": "Pix2Pix",
    "cyclegan": "CycleGAN",
    "discogan": "DiscoGAN",
    "ot-cyclegan": "OT-CycleGAN",
    "radialgan": "RadialGAN",
    "stargan": "StarGAN",
    "stargan2": "StarGAN v2",
    "collagan": "CollaGAN",
}


def millions(method, preset):
    """The parameters that make the output, and those of the critics."""
    counts = course_lib.info(method, preset)["parameters"]
    critics = sum(count for name, count in counts.items() if "discriminator" in name)
    return (sum(counts.values()) - critics) / 1e6, critics / 1e6


sizes = {name: (*millions(name, "paper"), millions(name, "cpu")[0]) for name in METHODS}
show.table(
    [
        (NAMES[name], *(f"{size:.{2 if size > 0.1 else 3}f}" if size else "–" for size in row))
        for name, row in sizes.items()
    ],
    ["Method", "Paper: $G$", "Paper: critics", "Small: $G$"],
    "**Millions of parameters, counted as this page ran.** $G$ is all that is trained but the "
    "critics: both directions, encoders and mapping networks. Small is the `cpu` preset.",
)

# %% tags=["check"]
assert len(METHODS) == 13 and set(NAMES) == set(METHODS)
assert max(sizes, key=lambda name: sizes[name][0]) == "diagonal-gan"
assert sizes["stargan"][0] < sizes["cyclegan"][0] / 2 and sizes["adain"][1] == 0
assumed = {name: kind.example_data(kind.presets["paper"]) for name, kind in METHODS.items()}
for size, names in {
    1024: ("stylegan", "stylegan2", "diagonal-gan"),
    256: ("sni", "pix2pix", "cyclegan", "ot-cyclegan", "stargan2"),
    128: ("stargan", "collagan"),
    64: ("discogan",),
}.items():
    assert all(assumed[name].size == size for name in names)
for name, count in {"radialgan": 3, "stargan": 5, "stargan2": 3, "collagan": 8}.items():
    assert len(assumed[name].domains) == count
assert all(len(table["columns"]) == 1 + 30 for table in assumed["radialgan"].columns)

# %% [markdown]
# The counts are not a ranking, because the tasks differ. The `paper` presets assume:
#
# - 1,024 px for StyleGAN, StyleGAN2 and Diagonal GAN, 128 px for StarGAN and CollaGAN, 64 px for
#   DiscoGAN, and 256 px for the other picture GANs.
# - Five labels for StarGAN, three domains for StarGAN v2, eight for CollaGAN, and three tables of
#   30 features for RadialGAN.
# - A known operator for OT-CycleGAN, whose network sizes are this library's choice. AdaIN's decoder
#   mirrors VGG-16, not the paper's VGG-19, and its frozen encoder is not counted.
#
# StarGAN serves five labels with fewer generator weights than CycleGAN spends on one direction.
# Separate generators for $K$ domains would number $K(K - 1)$.
#
# Once training ends, the critics can be thrown away. Our StarGAN is the exception: it keeps its
# classifier, to read the attributes that you did not ask it to change.
