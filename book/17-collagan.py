# %% [markdown]
# # 17 · CollaGAN
#
# One visit to an MRI scanner gives several pictures of the same slice, called *contrasts*. Suppose
# that one was skipped, or spoiled by movement. Can the others stand in for it? Each picture in the
# lower row was computed from the other three contrasts. They are close, but one hides something
# that a doctor would want to see. Can you find it?

# %% tags=["plot"]
import math
from itertools import combinations
from statistics import mean

import torch
from scipy.spatial import KDTree
from torch.nn.functional import avg_pool2d, l1_loss

import course_lib
from course_lib import show
from course_lib.data.mri import CONTRASTS, LESIONS, Lesion, scans, simulate
from course_lib.data.recorded import recorded
from course_lib.methods.collagan import CollaGAN, structure_loss
from course_lib.metrics.paired import psnr

NAMES = dict(zip(CONTRASTS, ["T1", "T2", "FLAIR", "T1-Gd"], strict=True))


def by_contrast(subjects):
    """From `(M, 4, H, W)` to a batch of grey RGB pictures for each contrast."""
    return {name: subjects[:, [i, i, i]] for i, name in enumerate(CONTRASTS)}


def others(target):
    return [name for name in CONTRASTS if name != target]


def only(scene, names):
    return {name: scene[name] for name in names}


model = course_lib.load("collagan-mri", "cpu")
scene = by_contrast(scans("test", 4))
imputed = {t: model.translate(only(scene, others(t)), to=t) for t in CONTRASTS}
show.figure(
    show.grid(
        [[each[t][0].mean(dim=0) for t in CONTRASTS] for each in (scene, imputed)],
        rows=["Scanned", "Imputed"],
        columns=list(NAMES.values()),
        width=160,
    ),
    caption="**Any contrast from the other three.** The first test subject, imputed by one small "
    "network as this page ran. Every scan in this lesson is simulated, and none is a patient's.",
    alt="A simulated brain slice in four contrasts, above four close imitations. A bright spot near "
    "the back of the brain in the scanned T1-Gd is absent from its imitation.",
)

# %% [markdown]
# ## Many inputs, one output
#
# [StarGAN](15-radialgan-and-stargan.py) also serves many domains with one generator, but it reads
# one picture at a time. CollaGAN {cite:p}`lee2019collagan` is for **imputation**: a subject has $K$
# aligned pictures $x_1, \dots, x_K$, the one in domain $\Domain{t}$ is missing, and the generator
# reads all the rest.
#
# $$
# \hat x_t = G\bigl(\Content{\{x_j : j \ne t\}}, \Domain{t}\bigr) .
# $$ (collagan-impute)
#
# This asks more of the data than lessons 12 to 16 did. Training needs complete, aligned sets, so
# CollaGAN is a relative of [Pix2Pix](11-pix2pix.py), and no help with unpaired folders.
#
# Why should more inputs help? Each contrast measures the same tissue in a different way, and
# confuses different things. Our [simulator](../docs/mri.md) knows the tissue in every pixel, so we
# can plot them. A *plaque* is a patch of damaged white matter. T1-Gd is T1 again, after an
# injection of gadolinium that brightens veins and leaky tissue.

# %% tags=["plot"]
training = [simulate("train", i) for i in range(32)]
pixels = torch.stack([subject.scans for subject in training]).movedim(1, -1)
KINDS = {
    "white": ("White matter", show.GREY),
    "grey": ("Grey matter", show.INK),
    "fluid": ("Fluid", show.OLIVE),
    "plaque": ("Plaque", show.MAGENTA),
}
OFFSETS = {"white": (-18, -22), "grey": (-76, 14), "fluid": (25, 3), "plaque": (29, -3)}
shares = {k: torch.stack([subject.tissues[k] for subject in training]) for k in KINDS}
pure = {k: pixels[share > 0.8] for k, share in shares.items()}
panels = []
for up in (1, 2):
    name = NAMES[CONTRASTS[up]]
    axes = show.plot(f"{name} against T1", xlabel="T1", ylabel=name, xlim=(-0.8, 0.5), ylim=(-1, 1))
    for kind, (label, colour) in KINDS.items():
        some = pure[kind][:: len(pure[kind]) // 200]
        show.points(axes, some[:, [0, up]], colour, alpha=0.6)
        centre = some[:, [0, up]].median(0).values.tolist()
        axes.annotate(label, centre, OFFSETS[kind], textcoords="offset points", color=colour)
    panels.append(axes)
show.figure(
    *panels,
    caption="**One measurement is ambiguous, and two are less so.** Each dot is a simulated pixel "
    "that is mostly one tissue. By T1 alone, a plaque lies between grey and white matter. Its "
    "brightness in FLAIR is like neither.",
    alt="Two scatter plots with four clusters each. The plaque cluster overlaps grey and white "
    "matter along the T1 axis, and stands well above them along the T2 and FLAIR axes.",
)

# %% tags=["check"]
white, grey, _, plaque = (pure[kind].mean(dim=0) for kind in KINDS)
assert grey[0] < plaque[0] < white[0]
assert (plaque[1:3] > torch.maximum(white, grey)[1:3] + 0.3).all()

# %% [markdown]
# ### The generator
#
# The input has a slot for each domain, with zeros in the slots of missing pictures. The target is
# given as $K$ constant planes, one of ones and the rest of zeros, as in StarGAN. (The code calls
# the number of domains `N`.)
#
# ```{literalinclude} ../course_lib/methods/collagan.py
# :pyobject: CollaGAN.G
# :dedent:
# ```

# %% tags=["plot"]
d = show.Diagram(16, 9.4)
decoder = d.trapezoid((10.9, 5), "Decoder", size=(2.5, 3), narrow="left")
join = d.box((8.3, 5), "Join", size=(1.3, 7.2))
branches = []
for name, y in zip(CONTRASTS, (8, 6, 4, 2), strict=True):
    if name == "t2":
        slot = d.box((3, y), "zeros", show.GREY, size=(1.7, 1.7))
    else:
        slot = d.picture((3, y), scene[name][0], size=1.7)
    d.note(slot, NAMES[name], "left", show.INK)
    branches.append(d.trapezoid((5.8, y), "Encoder", show.CONTENT, size=(2.3, 1.5), taper=0.6))
    d.arrow(slot, branches[-1])
    d.arrow(branches[-1], (7.55, y))
frame = d.group(*branches, colour=show.DOMAIN, pad=0.2)
label = d.text((10.6, 0.3), "$t = (0, 1, 0, 0)$", show.DOMAIN)
d.arrow(label, frame, colour=show.DOMAIN, via=[(5.8, label.y)])
d.chain(join, decoder, d.picture((14.3, 5), imputed["t2"][0], r"$\hat x_t$", size=2.6))
show.figure(
    d,
    caption="**A branch for each input, and one decoder.** Every branch is told the target. Each "
    "hands over features at three scales, as in a U-Net. Our small model merges the branches into "
    "one encoder, so that its inputs meet in the first layer.",
    alt="Three scans and a slot of zeros each enter an encoder. Their features are joined, and a "
    "decoder makes the missing T2. A one-hot target label goes to all encoders.",
)

# %% [markdown]
# More than one picture may be missing. So in training we pick a target at random, and then withhold
# a random number of the other domains too. One network thereby learns every task.
#
# ```{literalinclude} ../course_lib/methods/collagan.py
# :pyobject: CollaGAN.draw_tasks
# :dedent:
# ```
#
# ## The objective
#
# ### The multiple cycle
#
# Three pictures went in and one came out, so what is the way back? Put the fake in the empty slot,
# take out a real picture $x_j$, and ask the same generator for that one:
#
# $$
# \tilde x_{j \mid t} = G\bigl(\{\hat x_t\} \cup \Content{\{x_i : i \ne t, j\}}, \Domain{j}\bigr) .
# $$ (collagan-back)
#
# There are $K - 1$ ways to do so, and the **multiple cycle** loss takes them all:
#
# $$
# \Consistency{\mathcal{L}_{\text{mcyc}} = \mathbb{E}_{x, t} \sum_{j \ne t}
# \lVert x_j - \tilde x_{j \mid t} \rVert_1} .
# $$ (collagan-cycle)

# %% tags=["plot"]
d = show.Diagram(16, 10.6)
COLUMN = dict(zip(CONTRASTS, (1.1, 3.1, 5.1, 7.1), strict=True))
for name, x in COLUMN.items():
    d.text((x, 10.1), NAMES[name])
first = {name: x[:1] for name, x in scene.items()}
filled = first | {"t2": imputed["t2"][:1]}
for asked, y in zip(["t2", *others("t2")], (8.8, 5.3, 3.2, 1.1), strict=True):
    for name, x in COLUMN.items():
        if name == asked:
            d.box((x, y), "?", show.DOMAIN, size=(1.6, 1.6))
        else:
            slot = d.picture((x, y), filled[name][0], size=1.6)
            if name == "t2":
                d.group(slot, colour=show.CONSISTENCY, pad=0.12)
    generator = d.box((9.4, y), "$G$", show.MAGENTA, size=(1.3, 1.1))
    answer = d.picture((11.7, y), model.translate(only(filled, others(asked)), asked)[0], size=1.6)
    d.arrow((8.1, y), generator)
    d.arrow(generator, answer)
    if asked == "t2":
        fake = d.group(answer, colour=show.CONSISTENCY, pad=0.12)
        d.note(fake, r"$\hat x_t$", "right", show.INK)
        route = [(11.7, 7), (3.1, 7)]
        d.arrow(fake, (3.1, 6.3), "the fake fills the gap", show.CONSISTENCY, route, dashed=True)
    else:
        d.text((13.2, y), r"$\approx$", show.CONSISTENCY)
        d.picture((14.7, y), first[asked][0], size=1.6)
d.text((14.7, 6.6), "$x_j$")
show.figure(
    d,
    caption="**One trip out, three trips back.** Each trip back reads the fake, framed, and two real "
    "scans. Its answer is compared with the real scan that was taken out.",
    alt="In the first row, G makes T2 from three scans. In each of three more rows, the fake T2 and "
    "two real scans give another contrast, which is compared with the real one.",
)

# %% [markdown]
# ```{literalinclude} ../course_lib/methods/collagan.py
# :pyobject: CollaGAN.way_back
# :dedent:
# ```
#
# ### Keep the structure
#
# Fine detail takes up few pixels, so blurring it costs little in L1. The *structural similarity*
# {cite:p}`wang2004ssim` compares two pictures $a$ and $b$ by their means, variances and covariance
# in a small window, and averages over the windows:
#
# $$
# \begin{aligned}
# \operatorname{SSIM}(a, b) = {} & \frac{2 \mu_a \mu_b + c_1}{\mu_a^2 + \mu_b^2 + c_1} \\
# & \times \frac{2 \sigma_{ab} + c_2}{\sigma_a^2 + \sigma_b^2 + c_2} .
# \end{aligned}
# $$ (collagan-ssim)
#
# The small constants prevent division by zero. The score lies between $-1$ and 1, and is 1 for
# equal pictures. CollaGAN turns it into a second loss on each trip back:
#
# $$
# \Consistency{\mathcal{L}_{\text{ssim}} = -\mathbb{E}_{x, t} \sum_{j \ne t}
# \log \frac{1 + \operatorname{SSIM}(x_j, \tilde x_{j \mid t})}{2}} .
# $$ (collagan-structure)
#
# ```{literalinclude} ../course_lib/methods/collagan.py
# :pyobject: structure_loss
# ```

# %% tags=["plot"]
sharp = first["t2"]
blurred = avg_pool2d(sharp, 3, 1, 1, count_include_pad=False)
dimmed = sharp - (sharp + 1) * l1_loss(blurred, sharp) / (sharp + 1).mean()
spoiled = {"Dimmed": dimmed, "Blurred": blurred}
costs = {name: (l1_loss(x, sharp), structure_loss(x, sharp)) for name, x in spoiled.items()}
show.figure(
    show.grid(
        torch.cat([sharp, dimmed, blurred]),
        columns=["Simulated T2", *(f"{name}: {cost:.3f}" for name, (_, cost) in costs.items())],
        width=180,
    ),
    caption=f"**Equal in L1, unequal in structure.** Both copies have an L1 error of "
    f"{costs['Blurred'][0]:.3f}. The labels give the structural loss, which minds the blur more.",
    alt="A T2 slice, a dimmer copy with all its folds, and a blurred copy.",
)

# %% tags=["check"]
assert math.isclose(costs["Dimmed"][0], costs["Blurred"][0], rel_tol=1e-3)
assert costs["Blurred"][1] > 2 * costs["Dimmed"][1]

# %% [markdown]
# ### Look real, and like the right contrast
#
# The critic is StarGAN's, with two heads. One gives a score $f$, trained by the least-squares loss
# of [lesson 6](06-adversarial-training.py). The other is a classifier $D_{\text{cls}}$ that learns
# to name the contrast, from real scans only. The generator must satisfy both:
#
# $$
# \begin{aligned}
# \mathcal{L}_{\text{adv}} &= \mathbb{E} \, \bigl(f(\hat x_t) - 1\bigr)^2 , \\
# \Domain{\mathcal{L}_{\text{cls}}} &= \Domain{-\mathbb{E} \log D_{\text{cls}}(t \mid \hat x_t)} .
# \end{aligned}
# $$ (collagan-critic)
#
# Each $\tilde x_{j \mid t}$ adds the same two terms, with $j$ as its label.
#
# ### The term that is not in the equation
#
# Notice that equation {eq}`collagan-cycle` never uses $x_t$ itself. Yet in training we have it,
# since we hid it ourselves. The authors' code for faces uses it, in a **paired** term that is no
# part of the multiple cycle, and their code for MRI does not:
#
# $$
# \Consistency{\mathcal{L}_{\text{pair}} = \mathbb{E}_{x, t} \lVert x_t - \hat x_t \rVert_1} .
# $$ (collagan-paired)
#
# The generator minimises a weighted sum of these five losses. Our model leans hard on the
# paired one, so its results are mostly those of supervised learning. We shall switch that term
# off when we come to test the cycle. Here is one whole step:
#
# ```{literalinclude} ../course_lib/methods/collagan.py
# :pyobject: CollaGAN.training_step
# :dedent:
# ```


# %% tags=["plot"]
def recipe(settings):
    with torch.device("meta"):
        weights = sum(w.numel() for w in CollaGAN(settings, model.data).generator.parameters())
    return {
        "Paired term": f"{settings.paired:g}",
        "Multiple cycle": f"{settings.cycle:g}",
        "Structural term": f"{settings.ssim:g}",
        "Adversarial term": f"{settings.adversarial:g}",
        "Classifier's term": f"{settings.classify:g}",
        "Weights in $G$": f"{weights / 1e6:.1f} M",
        "Steps": f"{settings.steps:,}",
    }


paper, ours = recipe(model.presets["paper"]), recipe(model.settings)
show.table(
    [(key, paper[key], ours[key]) for key in paper],
    ["Setting", "Paper preset", "Ours"],
    "**The five weights, and the scale.** The paper preset follows the authors' code for faces, "
    f"here with four domains. Ours learned from {model.settings.crop} px crops, on one CPU core.",
)

# %% tags=["check"]
assert model.settings.paired >= 10 * model.settings.cycle and not model.settings.branches

# %% [markdown]
# ## Error against the number of inputs
#
# Ask for T2, and hand over the other contrasts one by one. Here `scene` maps each contrast to the
# scans of four test subjects, and `only` keeps the contrasts that we name.

# %%
GIVEN = {1: ["t1"], 2: ["t1", "flair"], 3: ["t1", "flair", "t1-gd"]}
answers = {n: model.translate(only(scene, names), to="t2") for n, names in GIVEN.items()}
decibels = {n: psnr(answer, scene["t2"]).mean().item() for n, answer in answers.items()}
for n, names in GIVEN.items():
    print(f"{decibels[n]:.1f} dB from {', '.join(names)}")


# %% tags=["plot"]
def error_maps(n):
    answer = answers[n].mean(dim=1, keepdim=True)
    errors = 4 * (answer - scene["t2"][:, :1]).abs() - 1
    return show.grid([answer, errors], rows=["Imputed", "Error"], width=128)


show.slider(
    error_maps,
    GIVEN,
    "Inputs",
    caption="**The second input does most of the work.** T2 for the first four simulated test "
    "subjects, from T1, then with FLAIR, then with T1-Gd too. White is an error of a quarter of the "
    "range or more. The scores above are PSNR, which gains 3 dB when the squared error halves.",
    alt="Four imputed T2 slices above their error maps. From one input the maps show bright "
    "patches and folds, which fade with two.",
)

# %% tags=["check"]
assert decibels[2] - decibels[1] > max(1, 2 * (decibels[3] - decibels[2]))

# %% [markdown]
# Is that fair to one input? Our network had to share its effort among many tasks. So a **recorded**
# experiment trains the same network on one input at a time, with equally many pictures, and lets it
# use its best input for each target. A second baseline is linear regression, which predicts each
# pixel from the same pixel of the other three scans, with one set of weights for all places.

# %% tags=["plot"]
runs = recorded("collagan-inputs")


def scores(variant, t, n):
    tasks = (f"{t} from {'+'.join(given)}" for given in combinations(others(t), n))
    return [runs[variant].scores[task] for task in tasks]


rivals, panels = {}, []
for t, name in NAMES.items():
    linear = model.record["scores"][f"{t} from the others"]["psnr"]["linear regression"]
    rivals[t] = (*scores("collaborative", t, 3), max(scores("single-input", t, 1)), linear)
    axes = show.plot(name, (3.4, 2.2), xlabel="Inputs", ylabel="PSNR in dB", xticks=[1, 2, 3])
    each = {n: scores("collaborative", t, n) for n in (1, 2, 3)}
    axes.plot(list(each), [mean(v) for v in each.values()], color=show.MAGENTA, label="CollaGAN")
    show.points(axes, [(n, y) for n, v in each.items() for y in v], show.MAGENTA, size=5)
    axes.axhline(rivals[t][1], color=show.INK, ls="--", lw=1.2, label="Best single")
    axes.axhline(linear, color=show.OLIVE, ls=":", label="Linear")
    axes.set_ylim(15, 37)
    panels.append(axes)
panels[0].legend(loc="lower right", borderaxespad=0.1)
show.figure(
    *panels,
    caption="**More inputs help, and it matters which.** A panel for each target, and a dot for "
    "each set of inputs. The line joins their means. Recorded, on 200 simulated test subjects.",
    alt="Four plots of PSNR, each rising from one input to three, beside two level baselines.",
)
show.table(
    [(NAMES[t], *row, f"{row[0] - row[1]:+.1f}") for t, row in rivals.items()],
    ["Target", "CollaGAN", "Best single", "Linear", "Gain on single"],
    "**PSNR in dB**, from one seed. CollaGAN and the regression read all three inputs.",
    digits=1,
)

# %% tags=["check"]
gains = {t: row[0] - row[1] for t, row in rivals.items()}
assert 2 < mean(gains.values()) < 3 and gains["t1"] > 4 and 0 < gains["flair"] < 1
assert gains["t2"] > 2 > gains["t1-gd"] > 1
for t in CONTRASTS:
    one, two, three = (mean(scores("collaborative", t, n)) for n in (1, 2, 3))
    assert one < two < three and mean(scores("single-input", t, 1)) > one
leads = {t: row[0] - row[2] for t, row in rivals.items()}
assert min(leads.values()) == leads["t1-gd"] > 2 and max(leads.values()) == leads["t2"] > 10

# %% [markdown]
# Collaboration gains a little over 2 dB on average, but unevenly: more than 4 dB for T1, under 2 dB
# for T1-Gd, and **hardly anything for FLAIR**. Given just one input, our model is on average worse
# than the specialist.
#
# The regression loses everywhere. It comes closest for T1-Gd, which is nearly a copy of T1, and is
# far behind for T2. Air and fluid are both dark in the other three contrasts, yet T2 makes one
# black and the other white, which is hard to do with a weighted sum.

# %% [markdown]
# ## What the multiple cycle really does
#
# The lecture notes {cite:p}`ye2026notes` argue like this: a single round trip shows only that the
# fake can be undone, but the multiple cycle checks it against every other contrast, so a plausible
# but wrong fake fails. Let us try it, with the fake T2 of four test subjects, and then with
# substitutes.


# %%
def cycle_error(generate, scene, t, fake):
    filled = scene | {t: fake}
    trips = {j: generate(only(filled, others(j)), j) for j in others(t)}
    return sum(l1_loss(back, scene[j]).item() for j, back in trips.items())


candidates = {
    "The model's fake": imputed["t2"],
    "The true scan": scene["t2"],
    "Another subject's scan": scene["t2"].roll(1, dims=0),
}
cycle_errors = {k: cycle_error(model.translate, scene, "t2", x) for k, x in candidates.items()}
for name, error in cycle_errors.items():
    print(f"{name}: {error:.3f}")

# %% tags=["check"]
own, true, stranger = cycle_errors.values()
assert stranger > 1.5 * max(own, true) and 0.8 < own / true < 1.2

# %% [markdown]
# This generator does reject a stranger's scan, and scores its own fake about as well as the truth.
# But the judge of the fake is the network that made it, and the fake was made *from* $x_j$, the
# very picture that it must help to recover. Nothing stops it from carrying the answer. Here is a
# generator that knows nothing about brains:
#
# $$
# G\bigl(\{x_j : j \ne t\}, t\bigr) = -\sum_{j \ne t} x_j .
# $$ (collagan-checksum)
#
# Its output is a **checksum**, which makes the four slots add up to zero. Take out any one, and the
# same rule restores it exactly.


# %%
def checksum(inputs, to):
    return -sum(inputs.values())


cheat = checksum(only(scene, others("t2")), "t2")
cheats_error = cycle_error(checksum, scene, "t2", cheat)
print(f"Multiple cycle: {cheats_error:.6f}")
print(f"Error to the true T2: {l1_loss(cheat, scene['t2']):.2f}")

# %% tags=["check"]
assert cheats_error < 1e-5 and l1_loss(cheat, scene["t2"]) > 1

# %% [markdown]
# So **a perfect multiple cycle does not make the fake right**. It even prefers the cheat, because
# an honest generator cannot predict the noise in $x_j$. A critic would object to this particular
# checksum, but exercise 3 builds one that no critic can see, and [lesson 13](13-how-cycles-fail.py)
# shows a trained network hiding such messages.
#
# There is a better reason to expect the multiple cycle to work. Look again at a trip back: real
# scans go in, and the answer is compared with a real scan of the same subject. That is **supervised
# learning**, with one unreliable extra input. It trains the same $G$ that makes the trip out. And
# when $x_j$ was withheld from the trip out, as it often is in our training, the fake has no answer
# to carry.
#
# A *single* cycle has none of this. It asks for one of the inputs back from the fake alone, so any
# reversible code will do.
#
# We trained both from one seed, on equally many pictures, with the paired term off and a weight of
# 10 on the cycle. These short runs are **recorded**.

# %% tags=["plot"]
cycles = recorded("collagan-cycles")
show.figure(
    show.grid(
        [
            [each[t][0].mean(dim=0) for t in CONTRASTS]
            for each in (scene, cycles["multiple"].pictures, cycles["single"].pictures)
        ],
        rows=["Scanned", "Multiple", "Single"],
        columns=list(NAMES.values()),
        width=128,
    ),
    caption="**Only the multiple cycle learns the contrasts.** The first simulated test subject, each "
    "contrast from the other three. Follow the bright spot.",
    alt="With the multiple cycle all four contrasts look right, but the bright spot has moved from "
    "T1-Gd to T1. With the single cycle the anatomy is right and the shades of grey are wrong.",
)
show.table(
    [(NAMES[t], *(run.scores[f"psnr {t}"] for run in cycles.values())) for t in CONTRASTS],
    ["Target", *(f"{name.capitalize()} cycle" for name in cycles)],
    "**PSNR in dB, with no paired term.** Recorded, on 200 test subjects.",
    digits=1,
)

# %% tags=["check"]
multiple, single = cycles["multiple"], cycles["single"]
assert all(multiple.scores[f"psnr {t}"] > single.scores[f"psnr {t}"] + 7 for t in CONTRASTS)
brain = torch.stack([x["t2"][0, 0, 40:90, 40:90].flatten() for x in (scene, single.pictures)])
assert brain.corrcoef()[0, 1] < -0.5
spot = simulate("test", 0).masks["enhancing"] > 0.8
smuggled, left = ((x["t1"] - first["t1"])[0, 0, spot].mean() for x in (multiple.pictures, imputed))
assert smuggled > 0.2 and smuggled > 2 * abs(left)

# %% [markdown]
# The multiple cycle wins by about 10 dB. The single cycle keeps the anatomy and gets the contrast
# wrong: its T2 has dark fluid, where it should be bright. The critic has not put that right in so
# short a run. The comparison is not only about consistency, since the multiple cycle also makes
# three trips back to the other's one, and only its trips are supervised.
#
# Now look at the multiple cycle's T1. It has a bright spot that no T1 scan shows. That is just what
# the loss rewards: the trip back to T1-Gd can recover the spot only if the fake carries it. **The
# cycle pays for a false lesion.** Our main model, with its paired term and longer training, leaves
# at most a trace.

# %% [markdown]
# ## Where it fails
#
# An average over pixels says little about a lesion, which covers a few dozen of them. The simulator
# allows a cleaner test: scan the same subject twice, with and without one lesion, and with
# everything else equal, down to the noise. We plant each of its three kinds in the deep white
# matter of 16 test subjects, and keep a 48 px window around the spot.


# %%
def twins(index):
    healthy = simulate("test", index, lesions=[])
    depth = avg_pool2d(healthy.tissues["white"][None], 9, stride=1, padding=4)
    row, column = divmod(depth.argmax().item(), 128)
    ill = [simulate("test", index, [Lesion(kind, row, column, radius=4)]) for kind in LESIONS]
    both = torch.stack([subject.scans for subject in (healthy, *ill)])
    return both[..., row - 24 : row + 24, column - 24 : column + 24]


healthy, *ill = map(by_contrast, torch.stack([twins(i) for i in range(16)], dim=1))
ill = dict(zip(LESIONS, ill, strict=True))


def change(with_lesion, without):
    """How much brighter the lesion makes its central 5 by 5 pixels, in each subject."""
    return (with_lesion - without)[..., 22:27, 22:27].mean((1, 2, 3))


# %% tags=["plot"]
TASKS = [(t, given) for t in CONTRASTS for given in [tuple(others(t)), *zip(others(t))]]
outputs = {
    kind: {(t, given): model.translate(only(each, given), t) for t, given in TASKS}
    for kind, each in {"none": healthy, **ill}.items()
}


def true_change(kind, t):
    return change(ill[kind][t], healthy[t])


def imputed_change(kind, t, *given):
    task = t, given or tuple(others(t))
    return change(outputs[kind][task], outputs["none"][task])


def lesion_view(kind):
    rows = [
        [ill[kind][t][0] for t in CONTRASTS],
        [outputs[kind][t, tuple(others(t))][0] for t in CONTRASTS],
    ]
    axes = show.plot("Change in brightness at the lesion", (4.6, 2.3), ylim=(-0.9, 1.4))
    axes.set_xticks(range(4), NAMES.values())
    axes.grid(axis="x", visible=False)
    axes.axhline(0, color=show.GREY, lw=0.7)
    for shift, label, measure, colour, alpha in [
        (-0.18, "Scanned", true_change, show.GREY, 0.2),
        (0.18, "Imputed", imputed_change, show.MAGENTA, 0.6),
    ]:
        values = torch.stack([measure(kind, t) for t in CONTRASTS])
        places = torch.arange(4) + shift
        axes.bar(places, values.mean(dim=1), 0.34, color=colour, alpha=alpha, label=label)
        dots = torch.stack([places[:, None] + torch.linspace(-0.1, 0.1, 16), values], dim=-1)
        show.points(axes, dots.flatten(0, 1), show.INK, size=2)
    axes.legend(loc="upper left")
    return [show.grid(rows, ["Scanned", "Imputed"], list(NAMES.values()), width=132), axes]


show.slider(
    lesion_view,
    LESIONS,
    "Lesion",
    start=1,
    caption="**The cyst survives. Now slide to the other two.** Each contrast is imputed from the "
    "other three. The pictures show the first simulated subject, and the dots all 16.",
    alt="Close-ups of a lesion in four scanned and four imputed contrasts, with a bar chart. The "
    "cyst shows in all. The plaque is missing from the imputed FLAIR, and the enhancing lesion "
    "from the imputed T1-Gd.",
)

# %% tags=["check"]
LOST = [("plaque", "flair"), ("enhancing", "t1-gd")]
for kind in LESIONS:
    for t in CONTRASTS:
        real, made = true_change(kind, t).mean(), imputed_change(kind, t).mean()
        if (kind, t) in LOST:
            assert real > 0.4 and abs(made) < 0.2 * real
        else:
            assert abs(made - real) < 0.15

# %% [markdown]
# The cyst, a pocket of fluid, is carried into every contrast. Two lesions are lost, for quite
# different reasons.
#
# ### Lost, because the inputs do not show it
#
# The *enhancing* lesion shows only after the injection. It is the bright spot that vanished from
# our opening picture. The ill subject and the healthy twin give the generator the same three
# inputs, so they get the same output, to the last bit.

# %%
ill_gd = model.translate(only(ill["enhancing"], others("t1-gd")), to="t1-gd")
healthy_gd = model.translate(only(healthy, others("t1-gd")), to="t1-gd")
print("The same picture:", torch.equal(ill_gd, healthy_gd))

# %% tags=["check"]
assert torch.equal(ill_gd, healthy_gd)

# %% [markdown]
# What the model invents here is **healthy tissue**, as convincing as the rest of the picture, with
# no sign of doubt. No larger network, longer training or better loss could find the lesion. Our
# simulator makes this absolute, and real lesions often leave some trace in other contrasts. Still,
# on real scans the authors too concluded that the injected contrast cannot be replaced
# {cite:p}`lee2020contrasts`.
#
# ### Lost, although the inputs show it
#
# The plaque is plain to see in T2, yet the imputed FLAIR leaves it out. Is the information there?
# Try a method with no network at all: for each pixel, find the training pixel with the nearest
# three input values, and copy its FLAIR.

# %%
known = pixels.flatten(0, 2)
tree = KDTree(known[:, [0, 1, 3]])


def look_up(scene):
    values = torch.stack([scene[name][:, :1] for name in others("flair")], dim=-1)
    return known[:, 2][tree.query(values)[1]]


looked_up = change(look_up(ill["plaque"]), look_up(healthy)).mean()
print(f"Scanned:   {true_change('plaque', 'flair').mean():+.2f}")
print(f"Looked up: {looked_up:+.2f}")
print(f"CollaGAN:  {imputed_change('plaque', 'flair').mean():+.2f}")
print(f"Plaques fill {shares['plaque'].mean():.1%} of the training pixels.")

# %% tags=["check"]
assert looked_up > 0.7 * true_change("plaque", "flair").mean()
assert shares["plaque"].mean() < 0.01

# %% [markdown]
# The look-up finds the plaque, so this failure belongs to our small, briefly trained model.
# A likely cause is that plaques are rare: ignoring them costs little in a loss that averages over
# pixels. Elsewhere in the brain, what is very bright in T2 is fluid, and fluid is dark in FLAIR.
#
# ### Invented
#
# Now the other direction. Give the model only a contrast that shows the lesion, and see what it
# draws in the others.

# %% tags=["plot"]
CASES = [
    ("plaque", "flair", "t2"),
    ("plaque", "flair", "t1"),
    ("plaque", "t2", "t1"),
    ("enhancing", "t1-gd", "t1"),
]
columns = [
    (ill[kind][source][0], outputs[kind][t, (source,)][0], ill[kind][t][0])
    for kind, source, t in CASES
]
show.figure(
    show.grid(
        zip(*columns, strict=True),
        rows=["Input", "Imputed", "Scanned"],
        columns=[f"{NAMES[source]} to {NAMES[t]}" for _, source, t in CASES],
        width=132,
    ),
    caption="**From one input, a lesion can change its nature.** The first three columns hold the "
    "same simulated plaque, and the last an enhancing lesion.",
    alt="A plaque is translated faithfully from FLAIR, but from T2 it becomes a dark hole in T1. An "
    "enhancing lesion leaves a faint ring in the imputed T1.",
)
show.table(
    [
        (
            f"{kind.capitalize()}, {NAMES[source]} to {NAMES[t]}",
            true_change(kind, t).mean().item(),
            imputed_change(kind, t, source).mean().item(),
            imputed_change(kind, t).mean().item(),
        )
        for kind, source, t in CASES
    ],
    ["Lesion and task", "Scanned", "That input", "All three"],
    "**Change in brightness at the lesion**, on a scale from −1 to 1, averaged over 16 subjects.",
    digits=2,
)

# %% tags=["check"]
for t in others("flair"):
    assert (imputed_change("plaque", t, "flair") - true_change("plaque", t)).mean().abs() < 0.15
assert imputed_change("plaque", "t1", "t2").mean() < 3 * true_change("plaque", "t1").mean() < 0
for t, given in TASKS:
    assert imputed_change("cyst", t, *given).mean() / true_change("cyst", t).mean() > 0.7
ghost = imputed_change("enhancing", "t1", "t1-gd").abs().mean()
assert 0.02 < ghost < 0.4 * true_change("enhancing", "t1-gd").mean()

# %% [markdown]
# From FLAIR, the plaque is carried over well. From T2 alone, the model seems to take it for fluid,
# and draws a **dark hole in T1**, several times deeper than the truth. The other inputs put that
# right, which is collaboration at its most useful. The enhancing lesion should leave no mark in T1.
# The model removes most of it, but leaves a ghost.
#
# An imputed scan is a prediction from the scans that were made. It may help a program that needs
# all four inputs. It is no evidence that a lesion is absent, or present.
#
# ## Train it on your own sets
#
# Put each domain in a folder, and give the pictures of one subject the same file name. They must be
# aligned already.
#
# ```bash
# course-lib train collagan --data scans/ --out runs/scans
# course-lib translate runs/scans t1=new/t1 t2=new/t2 --to flair --out imputed/
# course-lib evaluate runs/scans --data scans/
# ```
#
# The last command scores each domain beside linear regression and the model's best single input.
# Then test the rare things that you care about, one at a time, as we did.
#
# ## Exercises
#
# **1. Count the tasks.** With $K$ domains, a task is a target and a non-empty set of inputs. How
# many are there? How many Pix2Pix generators would it take to replace our model?
#
# :::{dropdown} Solution
# Each of $K$ targets has $2^{K-1} - 1$ non-empty sets of inputs. For four contrasts that is
# $4 \times 7 = 28$ generators, and for eight domains 1,016. Training draws every one of our 28.
# :::

# %% tags=["solution"]
torch.manual_seed(0)
order, given = model.draw_tasks(2000)
drawn = torch.cat([order[0], given], dim=1).unique(dim=0)
print(f"{len(drawn)} different tasks were drawn.")
assert len(drawn) == 4 * (2**3 - 1)

# %% [markdown]
# **2. What a second input is worth.** Let $z$ be a standard Gaussian, and let each contrast be $z$
# plus its own Gaussian noise of variance $s^2$. What is the least mean squared error in predicting
# one contrast from $n$ others? With $s = 0.3$, how many decibels do the second and third inputs
# add?
#
# :::{dropdown} Solution
# For Gaussians, each independent measurement adds its inverse variance to what we know. So given
# $n$ inputs, $z$ has a variance of $1 / (1 + n / s^2)$. The target's own noise comes on top:
#
# $$
# s^2 + \frac{s^2}{s^2 + n} .
# $$
#
# The second input adds about 1.1 dB and the third 0.5 dB. Inputs that only repeat each other can
# never add more than 3 dB in all, since the error falls from under $2 s^2$ to no less than $s^2$.
# Larger gains need inputs that measure different things.
# :::

# %% tags=["solution"]
noisy = torch.randn(200_000, 1) + 0.3 * torch.randn(200_000, 4)
least = []
for n in (1, 2, 3):
    inputs, target = noisy[:, 1 : n + 1], noisy[:, :1]
    least.append((inputs @ torch.linalg.lstsq(inputs, target).solution - target).square().mean())
    assert math.isclose(least[-1], 0.09 + 0.09 / (0.09 + n), rel_tol=0.02)
print(
    f"Gains: {10 * (least[0] / least[1]).log10():.1f} and {10 * (least[1] / least[2]).log10():.1f} dB"
)

# %% [markdown]
# **3. A checksum that looks real.** Let a "picture" be an angle, drawn uniformly, and the same in
# all four domains. Show that equation {eq}`collagan-checksum`, taken modulo a full turn, satisfies
# both the multiple cycle and the critic. Is it right? What happens if training withholds a second
# domain and then asks for it?
#
# :::{dropdown} Solution
# From the angle $\theta$ it makes $-3\theta$, which is uniform too. So the fakes are distributed
# exactly like real pictures, and every trip back returns $3\theta - 2\theta = \theta$. Yet the fake
# is on average a quarter of a turn from the truth, no better than a guess.
#
# With two inputs the fake is $-2\theta$. Asked for the withheld domain, the rule adds up the fake
# and both inputs and answers 0, whatever $\theta$ is. That trip exposes it. The honest rule, "copy
# an input", passes every test.
# :::

# %% tags=["solution"]
turns = (torch.arange(1200, dtype=torch.float64) + 0.5) / 1200
angles = dict.fromkeys(CONTRASTS, turns)


def wrapped(inputs, to):
    return checksum(inputs, to) % 1


fakes = wrapped(only(angles, others("t2")), "t2")
miss = ((fakes - turns + 0.5) % 1 - 0.5).abs().mean()
print(f"The fakes miss by {miss:.2f} of a turn.")
assert cycle_error(wrapped, angles, "t2", fakes) < 1e-9 and (fakes.histc(10, 0, 1) == 120).all()
assert math.isclose(miss, 1 / 4, abs_tol=1e-3)

# %% [markdown]
# **4. Omit or invent.** Enhancing lesions occur in 40% of our subjects, at places that the inputs
# do not reveal. What does the paired L1 term want the generator to draw? What would a perfect
# critic want?
#
# :::{dropdown} Solution
# The L1 error is least at each pixel's median. Any one pixel is healthy in far more than half of
# the subjects, so the best answer never has a lesion. That is what our model does.
#
# A perfect critic would notice that the fakes are too healthy, and demand lesions in 40% of them.
# Those would be independent of the real ones, so 40% of the subjects with no lesion would be given
# one, and 60% of those with a lesion would not. The weights choose between omitting and inventing,
# and neither is a measurement.
# :::
#
# ## Practice
#
# [Lab 6](../labs/6-mri.py) trains CollaGAN to supply a missing contrast.
