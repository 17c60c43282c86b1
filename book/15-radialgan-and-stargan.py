# %% [markdown]
# # 15 · RadialGAN and StarGAN
#
# Four yes-or-no attributes sort faces into sixteen kinds. To turn every kind into every other with
# CycleGANs, we would train 240 generators. Every edit below came from **one**. What can the
# translations share, and how does a single network know which of them we want?

# %% tags=["plot"]
import math
from itertools import permutations

import torch

import course_lib
from course_lib import show
from course_lib.commands.models import info
from course_lib.commands.tables import Study
from course_lib.data.faces import ATTRIBUTES, FACTORS, attributes, draw, random_factors
from course_lib.data.recorded import recorded
from course_lib.data.tables_columns import encode
from course_lib.data.tables_feed import TableFeed
from course_lib.data.tables_generated import measure, patients
from course_lib.methods.radialgan import RadialGAN
from course_lib.metrics.prediction import fit_linear
from course_lib.metrics.probe import CLEAN, read_factors, redraw_error
from course_lib.nets.stargan import ClassifyingCritic, LabelGenerator
from course_lib.ops.randomness import seeded
from course_lib.training.hardware import Hardware
from course_lib.training.trainer import Trainer

torch.manual_seed(0)
star = course_lib.load("stargan-faces", "cpu")
NAMES = {"smiling": "Smile", "long-hair": "Length", "fair-hair": "Colour", "wide-face": "Width"}


def labels_of(factors):
    return torch.stack([attributes(factors)[name] for name in NAMES], dim=1).float()


factors = random_factors(96, seed=0)
faces, own = draw(factors, size=64), labels_of(factors)
flips = dict(zip(NAMES.values(), torch.eye(4), strict=True)) | {"All four": torch.ones(4)}
targets = {name: (own - flip).abs() for name, flip in flips.items()}
edits = {name: star.generator(faces, t).clamp(-1, 1) for name, t in targets.items()}
EDITED = [FACTORS.index(ATTRIBUTES[name][0]) for name in NAMES]
SHOWN = (factors[:, EDITED].abs() > 0.4).all(1).nonzero()[:4, 0]
show.figure(
    show.grid(
        torch.stack([faces, *edits.values()], dim=1)[SHOWN], columns=["Input", *edits], width=112
    ),
    caption="**One generator, five requests.** A small StarGAN reverses the smile, the hair's length, "
    "its colour, the face's width, and then all four. These are the first four test faces that "
    "are not borderline in any attribute.",
    alt="Four cartoon faces, each followed by five edited versions of itself.",
)

# %% [markdown]
# ## Counting generators
#
# A [CycleGAN](12-cyclegan.py) joins two domains. With $K$ domains there are $K$ choices of source
# and $K - 1$ of target, so a generator for each direction makes $K(K - 1)$. Trained as separate
# CycleGANs, they have $K(K - 1)$ critics too, though $K$ would do if all the generators into a
# domain shared its critic. Each generator also learns from only two of the $K$ folders.
#
# That is the cost of one design, and not a lower bound. This lesson has two others.


# %% tags=["plot"]
def network_of(title, count):
    d = show.Diagram(5.6, 6.3)
    d.text((2.8, 5.9), title, weight="bold")
    d.text((2.8, 0.35), count, show.GREY)
    turns = [math.pi / 2 - 2 * math.pi * k / 5 for k in range(5)]
    places = [(2.8 + 2.1 * math.cos(turn), 2.9 + 2.1 * math.sin(turn)) for turn in turns]
    return d, [d.circle(at, str(k + 1), show.DOMAIN, 0.7) for k, at in enumerate(places)]


pairs, nodes = network_of("Pairs", "20 generators")
for source, target in permutations(nodes, 2):
    pairs.arrow(source, target, colour=show.MAGENTA)
hub, nodes = network_of("RadialGAN", "5 encoders, 5 decoders")
centre = hub.circle((2.8, 2.9), "$z$", show.CONTENT)
for node in nodes:
    hub.arrow(node, centre, colour=show.MAGENTA)
    hub.arrow(centre, node, colour=show.MAGENTA)
single, nodes = network_of("StarGAN", "1 generator")
centre = single.box((2.8, 2.9), "$G$", show.MAGENTA, size=(1, 1))
for node in nodes:
    single.arrow(node, centre, head=False)
show.figure(
    pairs,
    hub,
    single,
    caption="**Three ways to join five domains.** Each arrowhead or box is a network. "
    "RadialGAN shares a space, and StarGAN shares the weights.",
    alt="Five domains joined by arrows between all pairs, by arrows to and from a central code, and "
    "by lines to one central generator.",
)

# %% [markdown]
# Count the weights at the papers' sizes, critics included. RadialGAN was not built for pictures, so
# for a hub we suppose that each domain needs one CycleGAN generator, cut in two, and one critic.

# %%
one_way = sum(info("cyclegan", "paper")["parameters"].values()) // 2  # a generator and a critic


def stargan_weights(K):
    with torch.device("meta"):  # shapes only
        networks = LabelGenerator(labels=K), ClassifyingCritic(3, labels=K, size=128)
    return sum(weight.numel() for network in networks for weight in network.parameters())


weights = {K: (K * (K - 1) * one_way, K * one_way, stargan_weights(K)) for K in (2, 3, 5, 8, 16)}

# %% tags=["plot"]
show.table(
    [(str(K), *(count / 1e6 for count in counts)) for K, counts in weights.items()],
    ["Domains", "Pairs", "A hub", "StarGAN"],
    "**Quadratic, linear and almost flat.** Millions of weights. StarGAN's large critic makes it the "
    "dearest for two domains, but it is cheaper than pairs from three on.",
    digits=1,
)

# %% tags=["check"]
assert one_way == 11_378_179 + 2_764_737 and weights[5][2] == 8_430_528 + 44_762_048
assert weights[2][2] > weights[2][0] and weights[3][2] < weights[3][0]

# %% [markdown]
# ## RadialGAN: meet in the middle
#
# RadialGAN {cite:p}`yoon2018radialgan` translates rows of tables, in order to *predict* better. A
# small clinic wants to predict an outcome, and has 30 patients to learn from. Three hospitals have
# 480 each, but they measure other things, in other units, on other populations. Can the clinic
# borrow their rows?
#
# Our four sites are invented. Four hidden causes set all of a patient's numbers, so we can examine
# the *same* patient at two sites, and have a true partner that training never sees.

# %%
causes = patients("north", 300, seed=1)  # new patients
north, partners = measure(causes, "north", seed=1), measure(causes, "clinic", seed=1)
translated = course_lib.load("radialgan-tables", "cpu").translate(north, to="clinic")


# %% tags=["plot"]
def first_cell(table, name):
    cell = table.columns.get(name, ["—"])[0]
    return "missing" if cell is None else cell


show.table(
    [
        (name, *(first_cell(table, name) for table in (north, translated, partners)))
        for name in ("age", "pressure", "weight", "glucose", "temperature", "sleep", "outcome")
    ],
    ["Column", "At North", "Translated", "At the clinic"],
    "**One patient, in some of the columns.** Pressure, weight and glucose change units. A dash marks a "
    "column that the site lacks, so the sleep is invented. Real readings are noisy, and some get lost. "
    "The translation comes from a RadialGAN that ships with the library.",
    digits=1,
)

# %% [markdown]
# A *record* $u_i$ of domain $i$ is a whole row: its features, and the response that we want to
# predict. Each domain has an encoder $E_i$ into one shared latent space $\mathcal{Z}$, and a
# decoder $G_i$ out of it. Every translation passes through this hub:
#
# $$
# u_i \xrightarrow{\;E_i\;} \Content{z} \xrightarrow{\;G_j\;} \hat u_j .
# $$ (radial-route)
#
# Only $E_i$ and $G_i$ need to know the columns of domain $i$, so the tables may differ in width. A
# new domain adds three small networks, however many domains there are already.

# %% tags=["plot"]
d = show.Diagram(16, 8.6)
code = d.circle((8, 4.7), "$z$", show.CONTENT, size=1.3)
for y, site, index in [(7.4, "North", 1), (4.7, "South", 2), (2.0, "East", 3)]:
    record = d.box((1.2, y), site, show.DOMAIN, size=(2, 1))
    encoder = d.trapezoid((4.4, y), f"$E_{index}$", show.MAGENTA, size=(1.6, 1.6))
    d.chain(record, encoder, code)
decoder = d.trapezoid((10.9, 4.7), "$G_4$", show.MAGENTA, size=(1.6, 1.6), narrow="left")
fake = d.box((14.3, 4.7), r"$\hat u_4$", show.DOMAIN, size=(2, 1))
d.chain(code, decoder, fake)
critic = d.box((14.3, 7.4), "$f_4$", show.OLIVE, size=(1.6, 1.1))
d.arrow(fake, critic)
d.arrow(d.box((10.9, 7.4), "Clinic", show.DOMAIN, size=(2, 1)), critic)
encoder = d.trapezoid((10.9, 2), "$E_4$", show.MAGENTA, size=(1.6, 1.6), narrow="left")
d.arrow(fake, encoder, colour=show.CONSISTENCY, via=[(14.3, 2)])
d.arrow(encoder, code, colour=show.CONSISTENCY, via=[(8, 2)], dashed=True)
d.text((10.9, 0.6), "should give back the same code", show.CONSISTENCY)
show.figure(
    d,
    caption="**The clinic's turn as the target.** Its critic $f_4$ compares its real rows with the "
    "rows decoded from the other sites' codes. Every site plays this part in every step.",
    alt="Three sites' encoders lead to one code. The clinic's decoder makes a record from it, which "
    "goes to the clinic's critic, and back to the code through the clinic's encoder.",
)

# %% [markdown]
# ### The objective
#
# Each domain plays the game of [lesson 6](06-adversarial-training.py), with one change. The latent
# $z$ is not noise, but the code of a record from any of the *other* domains. With
# $D_i = \operatorname{sigmoid}(f_i)$, the critic raises
#
# $$
# \begin{aligned}
# V_i = {} & \mathbb{E} \log D_i(u_i) \\
# & + \mathbb{E} \log \bigl(1 - D_i(G_i(z))\bigr) ,
# \end{aligned}
# $$ (radial-adversarial)
#
# and the encoders and decoders lower it, in the non-saturating form. A decoder could win by
# ignoring its code, so each domain also has two round trips, one from each end of its spoke:
#
# $$
# \begin{aligned}
# \Consistency{\mathcal{L}_{\text{cyc}}^i} = {} & \Consistency{\mathbb{E} \lVert u_i - G_i(E_i(u_i)) \rVert_2} \\
# & + \Consistency{\mathbb{E} \lVert z - E_i(G_i(z)) \rVert_2} .
# \end{aligned}
# $$ (radial-cycle)
#
# The first makes a code keep its record. The second makes a translated record keep its code. In the
# library, every column is standardised, and `known` leaves missing cells out of the error.
#
# ```{literalinclude} ../course_lib/methods/radialgan.py
# :pyobject: RadialGAN.cycle_loss
# :dedent:
# ```
#
# The authors' code differs from this equation: it makes one trip through another domain and back,
# and never translates the response. That is the setting `variant=authors`.
#
# ### Do the borrowed rows help?
#
# The test is a *ridge regression*, a least-squares fit with a penalty on large weights. It is
# fitted to the clinic's 30 rows and the 1,440 translated ones, and scored on real, unseen patients
# of the clinic. (Another 100 of its rows choose the penalty, for every method alike.)
#
# One draw of 30 rows could show anything, so we divide the data ten times and train anew each time,
# live, for 500 steps.
#
# The library has two additions that are not in the paper, `anchor` and `scatter`. We try each one
# off and on, and explain them afterwards.

# %%
cpu, models, results = Hardware.fastest("cpu", "float32"), {}, {}
for anchor in (0, 3):
    for split in range(10):
        settings = RadialGAN.presets["cpu"].with_changes({"anchor": anchor, "split": split})
        feed = TableFeed(["tables"], None, settings, cpu.device)
        with seeded(split, "weights"):
            trainer = Trainer(RadialGAN(settings, feed.description), feed, cpu, seed=split)
        for _ in range(settings.steps):
            trainer.advance()
        model = models[anchor, split] = trainer.model
        for scatter in (0, 0.7):  # it acts only in translation, so one model serves both
            model.settings = settings.with_changes({"scatter": scatter})
            results.setdefault((anchor, scatter), []).append(model.evaluate(feed))

# %% tags=["plot"]
VARIANTS = {"Paper's losses": (0, 0), "+ scatter": (0, 0.7), "+ anchor": (3, 0), "+ both": (3, 0.7)}
studies = {name: Study(results[key]) for name, key in VARIANTS.items()}
baselines = studies["+ both"].scores("rmse", "clinic")
errors = {
    "Clinic alone": baselines["target only"],
    "Naive pooling": baselines["naive pooling"],
    "Scaled pooling": baselines["standardised pooling"],
} | {name: study.scores("rmse", "clinic")["model"] for name, study in studies.items()}
gains = {name: errors["Clinic alone"] - error for name, error in errors.items()}
wins = {name: f"{(gain > 0).sum()} of 10" for name, gain in list(gains.items())[1:]}

axes = show.plot("Gain over the clinic's own rows", (4.6, 2.9), xlabel="Fall in error")
for place, (name, gain) in enumerate(list(gains.items())[1:]):
    colour = show.MAGENTA if name in VARIANTS else show.GREY
    axes.barh(-place, gain.mean(), height=0.7, color=colour, alpha=0.25, lw=0)
    show.points(axes, [(each, -place) for each in gain.tolist()], colour, size=4.5)
axes.set_yticks(range(0, -6, -1), list(gains)[1:])
axes.axvline(0, color=show.INK, lw=1)
axes.grid(False, axis="y")
show.figure(
    axes,
    caption="**Left of the line, borrowing does harm.** A dot is one split, and a bar is the mean. "
    "Naive pooling adds the other sites' rows as they are, matched by column name. Scaled pooling "
    "first standardises each table by its own statistics.",
    alt="Gains on ten splits for six methods. Only scaled pooling, and RadialGAN with both additions, "
    "have a positive mean.",
)
show.table(
    [
        (name, f"{error.mean():.2f} ± {error.std():.2f}", wins.get(name, "—"))
        for name, error in errors.items()
    ],
    ["Training rows", "Error", "Splits that gain"],
    "**Root mean square error, and its deviation over the splits.** The splits share rows, so they "
    "are not independent trials. Every RadialGAN here also adds noise to what its critics see, so "
    "that they cannot memorise 30 rows.",
)

# %% tags=["check"]
assert [len(table) for table in feed.train] == [480, 480, 480, 30]
assert gains["Paper's losses"].mean() < -0.4 and (gains["Paper's losses"] < 0).sum() >= 8
assert max(gains[name].mean() for name in ("+ scatter", "+ anchor", "Naive pooling")) < 0
assert 0.02 < gains["+ both"].mean() / errors["Clinic alone"].mean() < 0.08
assert gains["Paper's losses"].mean() < gains["Naive pooling"].mean()
assert (gains["+ both"] > 0).sum() >= 7
assert abs((edge := gains["+ both"] - gains["Scaled pooling"]).mean()) < edge.std()
for site in ("north", "south", "east"):
    assert studies["+ both"].gains("rmse", site)["target only"].mean() < 0.1

# %% [markdown]
# On these tables, with only the paper's two losses, **the borrowed rows make the clinic's
# predictions worse**, and by more than pooling pounds with kilograms does. Neither addition is
# enough alone. Together they cut the error by about 5%. What went wrong, twice?
#
# ### The anchor: which patient is which?
#
# The critic asks for plausible patients and the cycle for a reversible map. Neither asks that an
# old patient stay old. This is the wrong pairing of [lesson 13](13-how-cycles-fail.py), and a
# perceptron has no convolutions to lean it towards the right one.
#
# The anchor supplies what is missing. If two tables have a column of the same name, a patient's
# *standard score* in it, the number of deviations from the mean, should survive the trip:
#
# ```{literalinclude} ../course_lib/methods/radialgan.py
# :pyobject: RadialGAN.anchor_loss
# :dedent:
# ```


# %% tags=["plot"]
def as_clinic(model, scatter):
    return encode(model.translate(north, to="clinic", scatter=scatter), model.columns[-1])


def agreement(model):
    """Each column's correlation with the true partners, over the cells that the clinic kept."""
    both = torch.stack([as_clinic(model, 0), encode(partners, model.columns[-1])]).permute(2, 0, 1)
    return torch.stack([torch.corrcoef(pair[:, pair[1].isfinite()])[0, 1] for pair in both])


COLUMNS = [column.name for column in model.columns[-1]]
agreements, panels = {}, []
for anchor, title in [(0, "Without the anchor"), (3, "With it")]:
    agreements[anchor] = torch.stack([agreement(models[anchor, split]) for split in range(10)])
    axes = show.plot(title, (3.3, 3.1), xlabel="Correlation with the true partner")
    dots = [(r, -place) for run in agreements[anchor].tolist() for place, r in enumerate(run)]
    show.points(axes, dots, show.MAGENTA, size=4)
    axes.set(xlim=(-1, 1), yticks=range(0, -len(COLUMNS), -1), yticklabels=COLUMNS)
    axes.axvline(0, color=show.INK, lw=1)
    panels.append(axes)
show.figure(
    *panels,
    caption="**Without the anchor, each run picks its own pairing.** North's patients are translated "
    "for the clinic by the ten models of each kind. Left of the line, high becomes low. Noise in the "
    "readings keeps even a perfect translation below 1.",
    alt="Correlations for thirteen columns. Without the anchor they scatter on both sides of zero. "
    "With it they gather near 0.7.",
)

# %% tags=["check"]
assert abs(agreements[0].mean()) < 0.25 and (agreements[0] < 0).float().mean() > 0.2
assert agreements[3].mean() > 0.6 and agreements[3].min() > 0

# %% [markdown]
# ### The scatter: invented cells know too much
#
# North never measured grip, cells or sleep, so the decoder computes them from the rest of the
# record. But the record *includes the response*. An invented cell can therefore give the answer
# away, as no real measurement would, and the regression learns to trust it. The remedy is to add
# noise of deviation `scatter` to those cells, in standard units.

# %% tags=["plot"]
INVENTED = torch.tensor([name not in north.columns for name in COLUMNS[1:]])


def trust(model, scatter=None):
    """The size of each feature's weight, fitted to translated rows or else to the true partners."""
    rows = encode(partners, model.columns[-1]) if scatter is None else as_clinic(model, scatter)
    return fit_linear(rows, penalty=1, binary=False)[1:].abs()


def mean_trust(scatter=None):
    return torch.stack([trust(models[3, split], scatter) for split in range(10)]).mean(0)


deserved = mean_trust()
trusted = {scatter: mean_trust(scatter) for scatter in (0, 0.1, 0.2, 0.4, 0.7, 1.5)}


def trust_plot(scatter):
    axes = show.plot("What the regression relies on", (4.6, 3.1), xlabel="Size of the weight")
    places = -torch.arange(len(INVENTED))
    for chosen, colour, alpha, label in [
        (INVENTED, show.MAGENTA, 0.65, "Invented"),
        (~INVENTED, show.GREY, 0.22, "Measured"),
    ]:
        sizes = trusted[scatter][chosen]
        axes.barh(places[chosen], sizes, color=colour, alpha=alpha, lw=0, label=label)
    axes.plot(deserved, places, "o", color=show.INK, label="True partners")
    axes.set(xlim=(0, 1.1 * trusted[0].max()), yticks=places, yticklabels=COLUMNS[1:])
    axes.grid(False, axis="y")
    axes.legend(loc="center right")
    return axes


show.slider(
    trust_plot,
    trusted,
    "Scatter",
    caption="**Invented columns get more weight than they deserve.** Bars are fitted to translated "
    "rows and dots to real ones, averaged over the ten anchored models. Slide right to add noise.",
    alt="Regression weights for twelve columns. With no scatter the three invented columns stand far "
    "beyond their true weights, and with more scatter they shrink.",
)

# %% tags=["check"]
assert [name for name in COLUMNS if name not in north.columns] == ["grip", "cells", "sleep"]
assert trusted[0][INVENTED].sum() > 2 * deserved[INVENTED].sum()
assert (trusted[0.7] - deserved).norm() < 0.5 * (trusted[0] - deserved).norm()

# %% [markdown]
# Keep the gain in proportion. The anchor tells the model what scaled pooling assumes, and that
# baseline comes within the spread of RadialGAN with no network at all. The three large sites gain
# next to nothing. The authors report gains on private medical records, which we cannot check.
# [The manual](../docs/tables.md) repeats the study on four real hospitals, with little or no gain.
#
# ## StarGAN: tell the generator where to go
#
# A hub still grows with $K$. Pictures all have the same "columns", so StarGAN
# {cite:p}`choi2018stargan` can share everything. Its one generator $G(x, \Domain{t})$ takes a
# picture and the label $\Domain{t}$ of a target domain. It is never told the source, $\Domain{k}$.
#
# A label is a vector: one-hot for classes that exclude each other, or a bit for each attribute.
# Each entry is spread into a constant plane, and stacked on the picture as one more channel.

# %% tags=["plot"]
d, n = show.Diagram(16, 9.4), SHOWN[0]
first = d.picture((1.1, 6.6), faces[n], "$x$", size=1.8)
fake = d.picture((8, 6.6), edits["Colour"][n], size=1.8)
d.text((7, 5.25), "$G(x, t)$")
back = star.generator(edits["Colour"][n, None], own[n, None])[0].clamp(-1, 1)
last = d.picture((14.7, 6.6), back, size=1.8)
go, come = (d.box((x, 6.6), "$G$", show.MAGENTA, size=(1.8, 1.3)) for x in (4.5, 11.4))
d.chain(first, go, fake, come, last)
for network, label, name in [(go, targets["Colour"], "target $t$"), (come, own, "source $k$")]:
    bits = d.matrix((network.x, 4.7), label[n, None], show.DOMAIN, cell=0.45)
    d.note(bits, name, colour=show.DOMAIN)
    d.arrow(bits, network, colour=show.DOMAIN)
d.arrow(
    last, first, "should be equal", show.CONSISTENCY, via=[(14.7, 8.4), (1.1, 8.4)], dashed=True
)
critic = d.trapezoid((8, 1.7), "Critic", show.OLIVE, size=(2.2, 2.2))
real = d.picture((4.5, 1.7), faces[SHOWN[1]], size=1.5)
d.note(real, "any real face", "left")
d.arrow(fake, critic)
d.arrow(real, critic)
for y, head, question, colour in [
    (2.5, "$D$", "real or fake?", show.OLIVE),
    (0.9, r"$D_\mathrm{cls}$", "which label?", show.DOMAIN),
]:
    box = d.box((11.4, y), head, colour, size=(1.8, 1.1))
    d.arrow(critic, box)
    d.note(box, question, "right", colour)
show.figure(
    d,
    caption="**Two networks in all.** The same $G$ goes out and comes back, with different labels. "
    "The critic has one trunk and two heads.",
    alt="A face and a target label enter G. The result passes through G again with the source label, "
    "and also goes to a critic, which says whether it is real and which label it has.",
)

# %% [markdown]
# ### The objective
#
# **Look real.** One head $D$ of the critic plays the usual game, with all the domains together:
#
# $$
# \begin{aligned}
# V = {} & \mathbb{E}_x \log D(x) \\
# & + \mathbb{E}_{x,t} \log \bigl(1 - D(G(x, \Domain{t}))\bigr) .
# \end{aligned}
# $$ (stargan-adversarial)
#
# The paper explains itself with this $V$, but its experiments use WGAN-GP, from lesson 6.
#
# **Arrive.** A generator that copies its input wins that game. So a second head, the *auxiliary
# classifier* $D_{\text{cls}}$, gives the probability of each label. It is used twice:
#
# $$
# \begin{aligned}
# \Domain{\mathcal{L}_{\text{cls}}^{\text{real}}} &= \Domain{-\mathbb{E}_{x,k} \log D_{\text{cls}}(k \mid x)} , \\
# \Domain{\mathcal{L}_{\text{cls}}^{\text{fake}}} &= \Domain{-\mathbb{E}_{x,t} \log D_{\text{cls}}(t \mid G(x, t))} .
# \end{aligned}
# $$ (stargan-classes)
#
# The first trains only the critic, and the second only the generator. If the classifier learned
# from fakes too, the two could agree on a private signal for each label. Classes use a softmax, and
# attributes a sigmoid each:
#
# ```{literalinclude} ../course_lib/methods/labels.py
# :pyobject: Labels.loss
# :dedent:
# ```
#
# **Come back.** The cycle needs no second generator. We ask $G$ for the picture's own label, in
# what the paper calls the *reconstruction* loss:
#
# $$
# \Consistency{\mathcal{L}_{\text{cyc}} = \mathbb{E}_{x,k,t} \lVert x - G(G(x, t), k) \rVert_1} .
# $$ (stargan-cycle)
#
# The critic's loss and the generator's are then
#
# $$
# \begin{aligned}
# \mathcal{L}_f &= -V + \lambda_{\text{cls}} \Domain{\mathcal{L}_{\text{cls}}^{\text{real}}} , \\
# \mathcal{L}_G &= V + \lambda_{\text{cls}} \Domain{\mathcal{L}_{\text{cls}}^{\text{fake}}}
# + \lambda_{\text{cyc}} \Consistency{\mathcal{L}_{\text{cyc}}} ,
# \end{aligned}
# $$ (stargan-objective)
#
# with $\lambda_{\text{cls}} = 1$ and $\lambda_{\text{cyc}} = 10$ in the paper. The targets are the
# batch's own labels, shuffled, so $G$ is asked only for combinations that exist.
#
# ```{literalinclude} ../course_lib/methods/stargan.py
# :pyobject: StarGAN.training_step
# :dedent:
# ```
#
# ### The label that almost vanishes
#
# The paper's generator begins with a convolution and an instance norm. A convolution is linear, and
# turns constant planes into a constant $b_c(\Domain{t})$ in each channel $c$. But instance norm,
# from [lesson 1](01-normalization.py), subtracts each channel's mean:
#
# $$
# \operatorname{IN}\bigl(h_c + b_c(\Domain{t})\bigr) = \operatorname{IN}(h_c) .
# $$ (stargan-erased)
#
# Here $\operatorname{IN}$ is instance norm, and $h_c$ is the picture's share of the channel. By
# this argument, StarGAN cannot see its label at all. Yet it works. Give an untrained generator of
# the paper's design one face with two labels, and see where they make a difference.

# %%
paper = LabelGenerator(labels=4).requires_grad_(False)
convolution, norm = paper.encoder[:2]
twice, two_labels = faces[[0, 0]], torch.eye(4)[:2]
stacked = torch.cat([twice, two_labels[:, :, None, None].expand(-1, -1, 64, 64)], dim=1)

before, after, at_output = {}, {}, {}
for padding in ("zeros", "reflect"):
    convolution.padding_mode = padding
    h = convolution(stacked)
    before[padding], after[padding] = (y.diff(dim=0)[0].abs().mean(0) for y in (h, norm(h)))
    at_output[padding] = paper(twice, two_labels).diff(dim=0).abs().mean()
    print(f"Output moves ({padding}): {at_output[padding]:.6f}")

# %% tags=["plot"]
panels = []
for title, change, top in [
    ("Before the norm", before["zeros"], before["zeros"].max()),
    ("After: zero padding", after["zeros"], after["zeros"].max()),
    ("After: reflection", after["reflect"], after["zeros"].max()),
]:
    axes = show.plane(title, limit=1, size=2.1)
    axes.imshow(change, cmap=show.fade(show.DOMAIN), vmin=0, vmax=top, extent=(-1, 1, -1, 1))
    panels.append(axes)
show.figure(
    *panels,
    caption="**The label gets in through the frame.** How much the first layer's features change "
    "with the label, at each position. The last two panels share a scale.",
    alt="Three squares. The first is filled with colour, the second is coloured mainly along its "
    "border, and the third is empty.",
)

# %% tags=["check"]
inside = torch.zeros(64, 64, dtype=torch.bool)
inside[3:-3, 3:-3] = True
assert before["zeros"][inside].std() < 1e-5 < 0.05 < before["zeros"][inside].mean()
assert after["zeros"][~inside].mean() > 3 * after["zeros"][inside].mean()
assert at_output["reflect"] < 1e-4 and at_output["zeros"] > 0.01
assert not star.settings.norm and star.settings.shortcut and star.settings.class_slope
assert star.settings.objective == "log" and star.settings.r1

# %% [markdown]
# The convolution pads with zeros, so within three pixels of the edge the planes are *not* constant.
# That frame survives, and by shifting each channel's mean and deviation it also leaves a faint
# trace inside. Pad by reflection, as CycleGAN does, and the label is gone to within rounding error.
#
# Our small generator has no norm, so its label acts everywhere. To learn quickly, it also blends
# its output with its input, and plays the logarithmic game with an R1 penalty, which restrains the
# classifier too.
#
# ### Did it arrive?
#
# The generator was trained to please its own classifier, so that classifier is a poor judge of it.
# We also ask the probe of [lesson 7](07-stylegan.py), which took no part in this training. An edit
# passes if all four attributes are as requested: the changed and the kept.


# %%
def passed(seen, wanted):
    return (seen == wanted).all(dim=1).float().mean().item()


readings = {name: read_factors(output) for name, output in edits.items()}
verdicts = {
    name: (passed(star.read_labels(edits[name]), t), passed(labels_of(readings[name]), t))
    for name, t in targets.items()
}

# %% tags=["plot"]
clean = {name: (redraw_error(y) < CLEAN).float().mean().item() for name, y in edits.items()}
show.table(
    [(name, *(f"{share:.0%}" for share in (*verdicts[name], clean[name]))) for name in edits],
    ["Request", "Own classifier", "Probe", "Clean"],
    f"**On {len(faces)} unseen faces.** An output is clean if every patch of it is close to the face "
    "that the probe's reading would draw. This is a strict test, which real faces pass.",
)
moves = torch.stack([(readings[name] - read_factors(faces)).abs().mean(0) for name in edits])
d = show.Diagram(13.6, 8.4)
d.matrix((8.2, 2.8), (moves / moves.max()).tolist(), show.DOMAIN, cell=1.05)
for row, name in enumerate(edits):
    d.text((2.7, 4.9 - 1.05 * row), name, ha="right")
    for column, move in enumerate(moves[row].tolist()):
        ink = show.PAPER if move > 0.6 * moves.max() else show.INK
        d.text((3.475 + 1.05 * column, 4.9 - 1.05 * row), f"{move:.2f}", ink, size=11)
for column, name in enumerate(FACTORS):
    at = (3.475 + 1.05 * column, 5.55)
    d.text(at, name.replace("_", " "), va="bottom", rotation=90)
show.figure(
    d,
    caption="**Each request moves its own factor.** The mean size of the change in the probe's "
    "reading. Factors run from −1 to 1, and an attribute is the sign of one.",
    alt="A matrix of five requests by ten factors. Each single request has one strong entry, and the "
    "last row has four.",
)

# %% tags=["check"]
singles = list(NAMES.values())
assert moves[:4].argmax(dim=1).tolist() == EDITED
assert min(min(pair) for pair in verdicts.values()) >= 0.9
assert moves[:, [column for column in range(10) if column not in EDITED]].max() < 0.1
assert min(singles, key=clean.get) == "Width" and 0.4 < clean["Width"] < 0.65
assert max(clean.values()) < 0.9
assert (redraw_error(faces[:32]) < CLEAN).float().mean() > 0.9

# %% [markdown]
# The probe agrees with almost every request, even for four changes at once. Pose, skin, shirt and
# background hardly move, though the face's width and the hair's length do wander a little.
#
# But **arriving is easier than looking right**. Many outputs are not clean, and a change of width
# does worst. In the opening picture, a narrowed head leaves a faint rim, and a removed smile can be
# crooked. This is a small model, trained briefly and from one seed, but the caution is general: a
# classifier's score says nothing about such faults.
#
# Training used only labels of 0 and 1, but nothing stops us from asking for a half.


# %% tags=["plot"]
def turned(value):
    """Each attribute in turn set to `value` on the faces shown, with the others left as they are."""
    labels = torch.cat([own[SHOWN].lerp(torch.tensor(value), one) for one in torch.eye(4)])
    return (
        star.generator(faces[SHOWN].repeat(4, 1, 1, 1), labels).clamp(-1, 1).unflatten(0, (4, -1))
    )


dial = {value: turned(value) for value in (-0.5, 0.0, 0.25, 0.5, 0.75, 1.0, 1.5)}
show.slider(
    lambda value: show.grid(dial[value][:, 0], columns=singles, width=128),
    dial,
    "Label",
    start=1,
    caption="**A switch used as a dial.** In each column one entry of the label has this value, and "
    "the other three are the face's own. Only 0 and 1 were ever trained.",
    alt="A face whose smile, hair length, hair colour and width change as the label rises.",
)

# %% tags=["check"]
dialled = {
    value: torch.stack([read_factors(y)[:, factor] for y, factor in zip(ys, EDITED, strict=True)])
    for value, ys in dial.items()
}
assert (dialled[0.0].mean(1) < dialled[0.5].mean(1)).all()
assert (dialled[0.5].mean(1) < dialled[1.0].mean(1)).all()
assert max((dialled[a] - dialled[b]).abs().mean() for a, b in [(-0.5, 0.0), (1.5, 1.0)]) < 0.15

# %% [markdown]
# On average, a half lands between the two domains, and values beyond 0 and 1 go little further. No
# term of the loss promises either.
#
# ## Two data sets, and the mask vector
#
# The paper trains one generator on two sets of faces at once. One, CelebA, has attributes such as
# hair colour. The other, RaFD, has expressions, and neither has the other's labels. For $n$ such
# sets, the label becomes
#
# $$
# \Domain{\tilde t} = [\, \Domain{t_1}, \dots, \Domain{t_n}, \Domain{m} \,] ,
# $$ (stargan-mask)
#
# with a block $\Domain{t_i}$ for each set. The sets take turns, and all blocks but the current one
# are zero. The one-hot **mask** $\Domain{m}$ says which block that is. The classifier predicts
# every set's labels, but its loss counts only the current block, as `Labels.loss` did above.
#
# ```{literalinclude} ../course_lib/methods/labels.py
# :pyobject: Labels.vector
# :dedent:
# ```
#
# Why is the mask needed? Because a zero would have two meanings, *no* and *unknown*. Let half our
# faces be labelled only for long hair, and the other half only for fair hair.
#
# | Request | Long, fair | Mask |
# |---|---|---|
# | Long hair | 1, 0 | 1, 0 |
# | Short hair | **0, 0** | 1, 0 |
# | Fair hair | 0, 1 | 0, 1 |
# | Dark hair | **0, 0** | 0, 1 |
#
# Without the mask, "make it short" and "make it dark" are the same request. We trained both ways.
# These runs are **recorded**, short, and of one seed each.

# %% tags=["plot"]
runs = recorded("stargan-mask")
MASKS = {"Mask": runs["mask"], "No mask": runs["no-mask"]}
REQUESTS = {
    "Long": ("long-hair", "fair-hair"),
    "Short": ("not-long-hair", "fair-hair"),
    "Fair": ("fair-hair", "long-hair"),
    "Dark": ("not-fair-hair", "long-hair"),
}
answers = [run.pictures[to] for run in MASKS.values() for to in ("not-long-hair", "not-fair-hair")]
show.figure(
    show.grid(
        torch.stack([runs["mask"].pictures["long-hair"], *answers], dim=1),
        columns=["Input", "Short, mask", "Dark, mask", "Short, no mask", "Dark, no mask"],
        width=112,
    ),
    caption="**Without the mask, two requests get one answer.** The first four test faces whose hair "
    "is long and counts as fair, asked for short hair and for dark hair.",
    alt="With the mask, one request shortens the hair and the other darkens it. Without it, both give "
    "the same picture, with a dark streak and partly cut hair.",
)
obeyed, harmed = {}, {}
for name, (asked, other) in REQUESTS.items():
    obeyed[name] = [run.scores[f"{asked} recognised"] for run in MASKS.values()]
    harmed[name] = [run.scores[f"{asked} loses {other}"] for run in MASKS.values()]
show.table(
    [
        (name, *(" / ".join(f"{share:.0%}" for share in each[name]) for each in (obeyed, harmed)))
        for name in REQUESTS
    ],
    ["Request", "Obeyed", "Other attribute lost"],
    "**With the mask / without it,** as the probe sees them. Each input starts with the other set's "
    "attribute, fair or long, and should keep it.",
)

# %% tags=["check"]
assert (answers[2] - answers[3]).abs().mean() < 0.1 * (answers[0] - answers[1]).abs().mean()
assert all(obeyed[name][0] > 0.9 and harmed[name][0] < 0.05 for name in REQUESTS)
assert all(obeyed[name][1] > 0.9 and harmed[name][1] < 0.05 for name in ("Long", "Fair"))
assert all(0.25 < each[name][1] < 0.5 for each in (obeyed, harmed) for name in ("Short", "Dark"))

# %% [markdown]
# With the mask, all four requests work. Without it, the two that have a label of their own still
# do. The two that collide get a half-hearted compromise: each is obeyed less than half of the time,
# and about as often the other attribute is lost.
#
# ## Where they fail
#
# **A hub must be worth sharing.** RadialGAN assumes that one latent space describes every site, and
# its losses cannot confirm that the sites agree on what a code means. Nor does the anchor hold if
# the populations really differ: it turns an average patient of a children's ward into an average
# adult. Always compare with the target's own rows.
#
# **StarGAN needs labels, and may change what comes with them.** If fair hair goes with youth in the
# data, and age has no label, the classifier can reward a generator that changes both. Our
# attributes are independent by construction, which flatters the model.
#
# **It gives one answer.** There are many ways to have long hair, and $G(x, \Domain{t})$ is a
# function: a label says which domain, but not where in it. [Lesson 16](16-stargan2.py) replaces the
# label by a style code. And it reads one picture, where [lesson 17](17-collagan.py) combines
# several.
#
# ## Exercises
#
# **1. One more attribute.** With $a$ yes-or-no attributes, how many pairwise generators join all
# the combinations? How many weights does one more attribute add to the paper's StarGAN? Its
# generator starts with 64 filters of $7 \times 7$, and its critic's trunk ends in 2,048 channels of
# $2 \times 2$.
#
# :::{dropdown} Solution
# There are $K = 2^a$ domains and $2^a (2^a - 1)$ generators, so each attribute multiplies the count
# by about four. StarGAN gains one input plane and one output of the classifier:
# $64 \cdot 49 + 2048 \cdot 4 = 11{,}328$ weights.
#
# We could also train one CycleGAN an attribute, and chain them. That is $2a$ generators, but each
# then works on the faults of the last.
# :::

# %% tags=["solution"]
print(f"One more label adds {stargan_weights(6) - stargan_weights(5):,} weights.")
assert stargan_weights(6) - stargan_weights(5) == 11_328

# %% [markdown]
# **2. A twisted spoke.** Suppose that a RadialGAN is perfect, and that the clinic's standardised
# records are distributed symmetrically about zero. Replace $G_4(z)$ by $-G_4(z)$, and $E_4(u)$ by
# $E_4(-u)$. What happens to the losses, and to the translations? Would a linear predictor mind?
#
# :::{dropdown} Solution
# The signs cancel in the code's round trip. The record's becomes that of $-u$, which is as likely
# as $u$. By the same symmetry, every critic sees the same distribution as before. No loss changes,
# but each old, heavy patient now arrives young and light.
#
# The predictor would not mind: the response is negated too, and the rows still have the clinic's
# distribution. A wrong pairing is harmless *if* the distribution is matched. But the critic knows
# that distribution only from 30 rows, so the translations can at best repeat what those rows say.
# The anchor gives the large sites a way to pass on their own relations between columns.
# :::
#
# **3. A mask for free.** RaFD's expressions exclude each other, so its block of the label is
# one-hot. Does the generator need the mask to tell a RaFD request from a CelebA one? When does it?
#
# :::{dropdown} Solution
# Not in principle. The RaFD block sums to 1 for a RaFD request and to 0 otherwise, so the mask is a
# linear function of the other entries, plus a constant. "Neutral" is a class with its own bit, and
# not a block of zeros.
#
# Two requests collide only if *two* sets both allow a block of zeros, as in our experiment.
# Otherwise the mask may be a convenience, but it carries no information.
# :::
#
# **4. A label that survives.** Keep the instance norm and pad by reflection. Does it help to add
# the label planes before every convolution, and not only the first? Where could the label go
# instead?
#
# :::{dropdown} Solution
# It does not help at any convolution that a norm follows: equation {eq}`stargan-erased` applies to
# each. The label must act *after* the norm, for example by choosing each channel's gain and bias.
# That is [AdaIN](02-transport-and-adain.py), and it is how the generator of lesson 16 is steered.
# :::
#
# **5. Asking for no change.** Which term of equation {eq}`stargan-objective` demands that
# $G(x, k) = x$, where $k$ is the picture's own label? Predict what our model does, and then try it.
#
# :::{dropdown} Solution
# None does. When the shuffle happens to give $t = k$, the cycle asks only that $G$ applied *twice*
# return $x$, and the class term rewards making each attribute more obvious. Our model changes the
# picture only slightly, but on average it does push the attributes further the way that they
# already lean.
# :::

# %% tags=["solution"]
unchanged = star.generator(faces, own).clamp(-1, 1)
drift = ((read_factors(unchanged) - read_factors(faces))[:, EDITED] * (2 * own - 1)).mean()
print(f"Pixels move by {(unchanged - faces).abs().mean():.3f} on average.")
print(f"The four factors move {drift:+.3f} further into their own domains.")
assert 0.02 < drift < 0.2 and (unchanged - faces).abs().mean() < 0.05

# %% [markdown]
# ## Practice
#
# [Lab 5](../labs/5-stargans.py) sets StarGAN against its successor, and
# [assignment 5](assignments.md) covers translation among many domains.
