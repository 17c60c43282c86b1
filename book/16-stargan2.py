# %% [markdown]
# # 16 · StarGAN v2
#
# "Give this face long hair" has many right answers, and [StarGAN](15-radialgan-and-stargan.py)
# returns one. The network below also takes a *reference*, which shows it the answer that we want.
# Its only labels in training were "short" and "long". What decides which things come from the
# source, and which from the reference?

# %% tags=["plot"]
import copy
import math

import torch
from torch import nn
from torch.nn.functional import l1_loss

import course_lib
from course_lib import show
from course_lib.data import faces
from course_lib.data.recorded import recorded
from course_lib.metrics.probe import read_factors
from course_lib.metrics.recognition import faces_recognised
from course_lib.nets.stargan2 import Relief
from course_lib.ops import adversarial
from course_lib.ops.latent import diversity_shortfall

torch.manual_seed(0)
model = course_lib.load("stargan2-faces", "cpu")
feed = model.feed(["faces"], model.record["domains"], model.settings, model.device)
short, long = feed.squares(feed.data.test, 200)

d = show.Diagram(16, 13.6)
d.text((9.5, 13.2), "Sources, with short hair", show.CONTENT)
d.text((0.35, 5.1), "References, with long hair", show.STYLE, rotation=90)
for column, source in enumerate(short[:5]):
    d.picture((4.7 + 2.5 * column, 11.55), source, size=2.4)
for row, reference in enumerate(long[2:6]):
    d.picture((1.95, 8.8 - 2.5 * row), reference, size=2.4)
    for column, output in enumerate(model.translate(short[:5], "long", reference=reference)):
        d.picture((4.7 + 2.5 * column, 8.8 - 2.5 * row), output, size=2.4)
show.figure(
    d,
    caption="**Pose from above, colours from the left.** The first five test faces, in the styles of "
    "four others that were picked for their different colours.",
    alt="A table of cartoon faces. Each column keeps the pose and expression of the short-haired face "
    "above it, and each row takes the colours and longer hair of the face to its left.",
)

# %% [markdown]
# StarGAN's generator is a function of a picture and a label, so the two fix its output. StarGAN v2
# {cite:p}`choi2020stargan2` replaces the label with a **style code**. A label says which domain. A
# code also says *where in that domain*.
#
# We use the faces of [lesson 7](07-stylegan.py), whose ten factors a probe can read
# back. The two domains are short and long hair. Hair length is a *content* factor of these faces,
# because it moves edges, so the code will have to change one shape and leave the other four alone.
#
# ## A code in place of a label
#
# A code $\Style{s_t}$ for the target domain $\Domain{t}$ can be **drawn**, by a mapping network $M$
# from a Gaussian latent $z$. Or it can be **copied**, by a style encoder $E$ from a reference
# picture of that domain. Both have an output for each domain, and a subscript picks one.
#
# The encoder also gives the input $x$ a code in its own domain $\Domain{k}$, which we shall need
# for the way back:
#
# $$
# \begin{aligned}
# \Style{s_t} &= M_{\Domain{t}}(z) \quad \text{or} \quad E_{\Domain{t}}(x_{\text{ref}}), \\
# \hat x &= G(x, \Style{s_t}), \qquad \Style{s_k} = E_{\Domain{k}}(x) .
# \end{aligned}
# $$ (stargan2-codes)
#
# The paper calls these two uses *latent-guided* and *reference-guided* translation.

# %% tags=["plot"]
d = show.Diagram(16, 11.6)


def headed(start, at, name):
    """A shared trunk, and a head for each domain. Returns the head for long hair."""
    trunk = d.trapezoid(at, f"${name}$", show.OLIVE if name == "D" else show.STYLE, (1.6, 1.8))
    unused = d.box((at[0] + 2.6, at[1] + 0.55), "short", show.GREY, size=(1.7, 0.8))
    used = d.box((at[0] + 2.6, at[1] - 0.55), "long", show.DOMAIN, size=(1.7, 0.8))
    d.chain(start, trunk, used)
    d.arrow(trunk, unused, dashed=True)
    return used


drawn_head = headed(d.circle((1.2, 10.2), "$z$", show.DIVERSITY, 1.1), (4, 10.2), "M")
copied_head = headed(d.picture((1.2, 7.8), long[5], r"$x_\mathrm{ref}$", 1.7), (4, 7.8), "E")
code = d.box((9.6, 7.25), "$s_t$", show.STYLE, size=(1.4, 1))
d.arrow(drawn_head, code, colour=show.STYLE, via=[(9.6, drawn_head.y)])
d.arrow(copied_head, code, colour=show.STYLE)
d.text((10.9, 8.7), "either one", show.GREY)
down = d.trapezoid((5, 4.2), "Instance\nnorm", show.CONTENT, size=(2.8, 2.3), taper=0.65)
up = d.trapezoid((9.6, 4.2), "AdaIN", show.STYLE, size=(2.8, 2.3), narrow="left", taper=0.65)
d.group(down, up, label="$G$", pad=0.25)
output = d.picture((14.3, 4.2), model.translate(short[0], "long", reference=long[5]), size=1.7)
d.note(output, r"$\hat x$", "above", show.INK)
d.chain(d.picture((1.2, 4.2), short[0], "$x$", 1.7), down, up, output)
d.arrow(code, up, colour=show.STYLE)
critic = d.trapezoid((11.6, 1.3), "$D$", show.OLIVE, (1.6, 1.8), narrow="left")
d.arrow(output, critic, via=[(14.3, 1.3)])
d.arrow(critic, d.box((9, 1.85), "short", show.GREY, size=(1.7, 0.8)), dashed=True)
verdict = d.box((9, 0.75), "long", show.DOMAIN, size=(1.7, 0.8))
d.arrow(critic, verdict)
d.note(verdict, "a real face with long hair?", "left", show.OLIVE)
show.figure(
    d,
    caption="**Four networks, and three have a head for each domain.** The target picks the head. "
    "The generator has none, and learns of the domain only through the code.",
    alt="Noise through M, or a reference through E, gives a style code from the head for long hair. "
    "The code enters the second half of G. The output goes to a critic with two heads.",
)

# %% [markdown]
# The generator is [lesson 5](05-style-transfer.py) over again. Its first half uses instance norm,
# which removes each channel's mean and deviation. Its second half uses AdaIN to put in new ones,
# computed from the code as in [StyleGAN](07-stylegan.py). In $Y = \Content{A} X \Style{T} + B$, the
# code sets a diagonal $\Style{T}$ and the offset $B$.
#
# ```{literalinclude} ../course_lib/nets/stargan2.py
# :pyobject: StyledNorm
# ```
#
# The other three networks each share their first layers among the domains, and end in one branch
# for each. So a new domain costs three small heads, and nothing in $G$.
#
# ```{literalinclude} ../course_lib/nets/stargan2.py
# :pyobject: MappingNetwork
# ```
#
# ## Four terms
#
# **Look real, in the right domain.** The critic's head $D_{\Domain{k}}$ sees only the real pictures
# of domain $\Domain{k}$, and the fakes that were sent there:
#
# $$
# \begin{aligned}
# V = {} & \mathbb{E}_{x,k} \log D_{\Domain{k}}(x) \\
# & + \mathbb{E}_{x,t,z} \log \bigl(1 - D_{\Domain{t}}(G(x, \Style{s_t}))\bigr) .
# \end{aligned}
# $$ (stargan2-adversarial)
#
# A perfect face with short hair is a fake to the head for long hair. That is why StarGAN's
# auxiliary classifier is gone.
#
# **Use the code.** The critic would be satisfied if $G$ read the domain from the code and ignored
# the rest. So the encoder must be able to recover the code from the output:
#
# $$
# \Style{\mathcal{L}_{\text{sty}} = \mathbb{E} \, \lVert s_t - E_t(G(x, s_t)) \rVert_1} .
# $$ (stargan2-style)
#
# This compares a code with its own reconstruction. It does not ask that a drawn code equal the
# code of some unrelated reference.
#
# **Use it visibly.** That term has two loopholes. The mapping network can make all its codes alike,
# and then they are easy to recover (exercise 1). Or $G$ can write the code in marks too faint to
# see, as in [lesson 13](13-how-cycles-fail.py). So draw two codes
# $\Style{s_t^i} = M_{\Domain{t}}(z_i)$, and measure how much the outputs differ:
#
# $$
# \Diversity{\mathcal{L}_{\text{ds}} = \mathbb{E} \, \lVert G(x, s_t^1) - G(x, s_t^2) \rVert_1} .
# $$ (stargan2-diversity)
#
# **Come back.** The outputs would differ most if the code set everything. But with the input's own
# code, we must be able to return to the input:
#
# $$
# \Consistency{\mathcal{L}_{\text{cyc}} = \mathbb{E} \, \lVert x - G(G(x, s_t), s_k) \rVert_1} .
# $$ (stargan2-cycle)
#
# This cycle is easier to close than CycleGAN's. Whatever $\Style{s_k}$ records may be lost on the
# way out, so $G$ need not hide it in the picture. Together:
#
# $$
# \begin{aligned}
# \min_{G,M,E} \, \max_D \quad & V + \Style{\lambda_{\text{sty}} \mathcal{L}_{\text{sty}}} \\
# & - \Diversity{\lambda_{\text{ds}} \mathcal{L}_{\text{ds}}}
# + \Consistency{\lambda_{\text{cyc}} \mathcal{L}_{\text{cyc}}} .
# \end{aligned}
# $$ (stargan2-objective)
#
# Note the minus sign: diversity is a **reward**. For animal faces the authors set
# $\lambda_{\text{sty}} = \lambda_{\text{cyc}} = 1$, and let $\lambda_{\text{ds}}$ fall from 2 to 0
# during the run. They train with the non-saturating loss and R1 of
# [lesson 6](06-adversarial-training.py).
#
# ```{literalinclude} ../course_lib/methods/stargan2.py
# :pyobject: StarGAN2.play
# :dedent:
# ```
#
# Each step plays this twice. With drawn codes, $G$, $M$ and $E$ all learn. With codes copied from
# two references, only $G$ does.
#
# ## What nobody told it
#
# Read the four terms again, and look for the one that says "pose is content and colour is style".
# There is none. A code that held the smile, and left the colours to the source, could satisfy them
# all. The split is left to the architecture: AdaIN treats every position alike, so colour is the
# easiest thing for it to set.
#
# The paper gives that preference 100,000 steps to act. (For human faces, its code also passes edges
# from the source to the output, guided by facial landmarks.) Our small model had a tenth as many,
# and **two helps that the paper lacks**:
#
# - **`relief`** hides the input's colours from the generator, which sees only edges and fine
#   shading.
# - **`identity`** is a fifth term, $\Consistency{\lVert G(x, s_k) - x \rVert_1}$. The first quarter
#   of the run is a warm-up on this term alone.

# %% tags=["plot"]
rebuilt = model.translate(short[:5], "short", reference=short[:5])
show.figure(
    show.grid(
        [short[1], (Relief()(short[1:2])[0] / 2).clamp(-1, 1).expand(3, -1, -1), rebuilt[1]],
        columns=["$x$", "Relief", "$G(x, s_k)$"],
    ),
    caption="**The split is partly built in.** Our generator sees the middle picture, and must rebuild the "
    "first, so the code is the easy road for the colours.",
    alt="A face, its grey embossed outline, and the face rebuilt in colour from the outline.",
)

# %% tags=["check"]
ours, paper = model.settings, model.presets["paper"]
assert ours.relief and ours.identity and ours.warm_up == 0.25
assert not (paper.relief or paper.identity or paper.warm_up)
assert (paper.steps, paper.style, paper.cycle, paper.diversity) == (100_000, 1, 1, 2)
assert l1_loss(rebuilt, short[:5]) < 0.08

# %% [markdown]
# So when colour follows the reference below, that is no discovery of equation
# {eq}`stargan2-objective`. We shall see later what a short run does without the helps.
#
# ## What follows what
#
# Give each of 200 test faces a different reference, and read the outputs with the probe. For each
# factor, how well does the output correlate with its source, and with its reference?


# %%
def agreement(pictures, others):
    """For each factor, its correlation between two batches."""
    a, b = (read_factors(batch) for batch in (pictures, others))
    correlations = torch.cosine_similarity(a - a.mean(0), b - b.mean(0), dim=0)
    return dict(zip(faces.FACTORS, correlations.tolist(), strict=True))


guided = model.translate(short, to="long", reference=long)
with_source, with_reference = agreement(guided, short), agreement(guided, long)
print(f"The probe sees long hair in {faces_recognised(guided, 'long-hair'):.0%} of the outputs.")

# %% tags=["plot"]
panels = []
for title, found, colour in [
    ("Follows the source", with_source, show.CONTENT),
    ("Follows the reference", with_reference, show.STYLE),
]:
    axes = show.plot(title, (3.4, 2.9), xlim=(-0.2, 1.05), xlabel="Correlation")
    axes.barh([name.replace("_", " ") for name in found], list(found.values()), color=colour)
    axes.invert_yaxis()
    panels.append(axes)
show.figure(
    *panels,
    caption="**Each factor has one parent.** The first five are the faces' content factors, and the "
    "last five their style factors. Hair length has changed sides.",
    alt="Two bar charts. Yaw, tilt, width and smile correlate almost perfectly with the source. Colours "
    "and light do so with the reference, and hair length does so less strongly.",
)

# %% tags=["check"]
KEPT = [name for name in faces.CONTENT if name != "hair_length"]
assert all(with_source[name] > 0.95 and abs(with_reference[name]) < 0.2 for name in KEPT)
assert all(with_reference[name] > 0.95 and abs(with_source[name]) < 0.2 for name in faces.STYLE)
assert 0.5 < with_reference["hair_length"] < 0.85 and abs(with_source["hair_length"]) < 0.2
assert 0.85 < faces_recognised(guided, "long-hair") < 0.97

# %% [markdown]
# Pose, width and smile stay with the source. Colours and light come from the reference. So does
# hair length, and not merely as a label: all these references have long hair, and the longer ones
# give longer outputs. To StarGAN v2, **style includes whatever separates the domains**, even a
# shape.
#
# Because $G$ takes no label, we can walk from one domain into the other. Blend a face's own code
# with a reference's.


# %%
def blended(amount, x=short[:5], reference=long[5]):
    own, theirs = model.style("short", reference=x), model.style("long", reference=reference)
    return model.render(x, torch.lerp(own, theirs, amount))


# %% tags=["plot"]
walk = {amount: blended(amount) for amount in (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)}
show.figure(
    show.grid([y[0] for y in walk.values()], columns=[f"{amount:.0%}" for amount in walk]),
    caption="**The colours blend, and the hair grows in the second half.** The reference is the last one of the opening picture.",
    alt="One face in six steps, whose hair turns blond and then lengthens.",
)

# %% tags=["check"]
lengths = [read_factors(y)[:, faces.FACTORS.index("hair_length")].mean() for y in walk.values()]
assert abs(lengths[2] - lengths[0]) < 0.15 and lengths[5] > lengths[2] + 0.6

# %% [markdown]
# Without a reference, we draw the codes from random latents. No term says that drawn codes should
# resemble copied ones, and after our short run they gave grainier faces. So we froze $G$ and $E$,
# and trained $M$ for one more minute, to make the two kinds of code alike in distribution. Its loss
# pulls each drawn code towards the copied ones, and pushes it from the other drawn ones. That is the
# *energy distance*, which [lesson 19](19-sharpness-and-generalization.py) explains.
#
# ```{literalinclude} ../course_lib/methods/stargan2.py
# :pyobject: StarGAN2.imitation
# :dedent:
# ```

# %%
codes = torch.cat([model.style("long", seed=seed) for seed in range(len(short))])
drawn, redrawn = model.render(short, codes), model.render(short, codes.roll(1, dims=0))
print(f"The probe sees long hair in {faces_recognised(drawn, 'long-hair'):.0%} of the outputs.")
print(f"Two outputs for one input differ by {l1_loss(drawn, redrawn):.2f}.")

# %% tags=["plot"]
show.figure(
    show.grid(
        [[x, *model.render(x.expand(5, -1, -1, -1), codes[:5])] for x in short[:2]],
        columns=["$x$", *(f"$z_{n}$" for n in range(1, 6))],
        width=104,
    ),
    caption="**One input, many answers.** The first two test faces and the first five seeds. A code "
    "means the same for every face.",
    alt="Two faces, each followed by five long-haired versions in different colours.",
)

# %% tags=["check"]
assert faces_recognised(drawn, "long-hair") > 0.9 and model.settings.imitate
assert l1_loss(drawn, redrawn) > 0.18

# %% [markdown]
# Now pick your own pairs. Keep a source and step through the references, and then do the reverse. What
# stays the same each time?

# %% tags=["plot"]
show.demo("reference")

# %% [markdown]
# ## Each term removed in turn
#
# These runs are **recorded**, not live. Each has one seed and only 1,600 steps, so its faces are
# smudged, and the probe's readings of them are rough. Five runs keep both helps: one with all the
# terms, and one without each. We call the style term *recovery* and the diversity term the
# *reward*. Two *unaided* runs have the paper's terms alone, with settings nearer to the paper's.

# %% tags=["plot"]
ablations = recorded("stargan2-ablations")
RUNS = {
    "All terms": "full",
    "No critic": "no-adversarial",
    "No recovery": "no-style",
    "No reward": "no-diversity",
    "No cycle": "no-cycle",
    "Unaided": "unaided",
    "Unaided, no reward": "unaided-no-diversity",
}


def summary(scores):
    content = sum(scores[f"{name} source"] for name in KEPT) / len(KEPT)
    style = sum(scores[f"{name} reference"] for name in faces.STYLE) / len(faces.STYLE)
    return scores["recognised"], scores["diversity"], scores["round_trip_l1"], content, style


results = {name: summary(ablations[run].scores) for name, run in RUNS.items()}
show.table(
    [(name, f"{seen:.0%}", *rest) for name, (seen, *rest) in results.items()],
    ["Run", "Long", "Variety", "Round trip", "Content", "Style"],
    "**On the test faces.** Long is the share seen as long-haired, and variety is the distance between "
    "two drawn styles. Content is the mean correlation with the source of yaw, tilt, width and smile. "
    "Style is that of the five style factors with the reference.",
    digits=2,
)

# %% tags=["check"]
seen, variety, trip, content, style = (
    dict(zip(RUNS, column, strict=True)) for column in zip(*results.values(), strict=True)
)
assert all("--steps 1600" in run.command for run in ablations.values())
assert all(("relief=False" in run.command) == ("unaided" in n) for n, run in ablations.items())
assert seen["No critic"] < 0.5 and all(seen[n] > 0.85 for n in RUNS if n != "No critic")
assert trip["No cycle"] > 1.15 * trip["All terms"] and content["No cycle"] >= content["All terms"]
assert style["No recovery"] >= style["All terms"]
assert variety["No reward"] > 0.9 * variety["All terms"]
assert 0.6 < variety["Unaided, no reward"] / variety["Unaided"] < 0.9
assert style["Unaided"] < 0.5 * style["All terms"] and content["Unaided"] < 0.6
assert ablations["unaided"].scores["light source"] > 0.8
assert ablations["full"].scores["shirt source"] > 0.5 > ablations["full"].scores["smile source"]

# %% [markdown]
# The table is less tidy than the story of the four terms.
#
# - **Here only the critic is indispensable.** No other term knows what long hair is.
# - **Without the cycle**, the round trip is worse, but no content is lost. **Without recovery**,
#   the style follows the reference at least as well. The identity term already asks $G$ to keep the
#   source and obey the code, and probably stands in for both.
# - **Without the reward, the outputs still differ.** With the helps, the variety is unchanged: a
#   generator that is shown no colours must get them from the code, or the critic will notice.
#   Unaided, the variety falls, but most of it remains.
# - **Unaided, the split does not appear** in a run this short. The light follows the source, the
#   reference has little say, and much of the pose is lost.
#
# Even the helps need time: with all the terms, the shirt's colour still follows the source, from
# hints left in the relief, and the smile is mostly lost.
#
# So these runs do not show that the paper's terms are needless. They show what a term is worth
# when something else does its job. To see the reward at work, we need a case where nothing does.

# %% [markdown]
# ## A reward or a threshold?
#
# [Diagonal GAN](10-sni-and-diagonal-gan.py) {cite:p}`kwon2021diagonal` also feared that a code
# would be ignored. Write $\Delta$ for the mean distance between two outputs. The two papers add
#
# $$
# \begin{aligned}
# \text{reward:} \quad & \Diversity{-\lambda \Delta}, \\
# \text{threshold:} \quad & \Diversity{\lambda \max(\tau - \Delta, \, 0)} .
# \end{aligned}
# $$ (stargan2-rules)
#
# Below $\tau$ these have the same gradient. Above it, the threshold is silent and the reward never
# is. To see what follows, shrink a picture to one number, its colour. The input $x$, the noise $z$
# and the real targets are all standard Gaussians, and the generator has two weights:
#
# $$
# G(x, z) = \Content{a} \, x + \Diversity{b} \, z .
# $$ (stargan2-toy)
#
# The outputs have variance $a^2 + b^2$, so **the critic is satisfied anywhere on the unit circle**.
# At $(1, 0)$ the generator copies its input, and at $(0, 1)$ it forgets it. Only $b$ makes two
# outputs differ: $\Delta = 2 \lvert b \rvert / \sqrt{\pi}$. We start near the copy, and train
# against a critic that looks at the square of its input, which is all that it takes to tell centred
# Gaussians apart.

# %%
RULES = {
    "Reward": lambda y, other, progress: -l1_loss(y, other),
    "Fading reward": lambda y, other, progress: -(1 - progress) * l1_loss(y, other),
    "Threshold": lambda y, other, progress: diversity_shortfall(y, other, threshold=0.6),
}


def train_toy(rule, strength, steps=300):
    weights, critic = torch.tensor([1.0, 0.1], requires_grad=True), nn.Linear(1, 1)
    for weight in critic.parameters():
        nn.init.zeros_(weight)
    mover, judge = torch.optim.SGD([weights], 0.15), torch.optim.SGD(critic.parameters(), 0.3)
    path = []
    for step in range(steps):
        path.append(weights.detach().clone())
        (a, b), (x, z, other_z, real) = weights, torch.randn(4, 1024, 1)
        y, other = a * x + b * z, a * x + b * other_z
        judge.zero_grad()
        adversarial.log_critic_loss(critic(real**2), critic(y.detach() ** 2)).backward()
        judge.step()
        mover.zero_grad()
        fooling = adversarial.non_saturating_loss(critic(y**2))
        (fooling + strength * rule(y, other, step / steps)).backward()
        mover.step()
    return torch.stack(path)


STRENGTHS = (0.0, 0.1, 0.2, 0.4, 0.8)
paths = {s: {name: train_toy(rule, s) for name, rule in RULES.items()} for s in STRENGTHS}

# %% tags=["plot"]
FLOOR = 0.6 * math.sqrt(math.pi) / 2  # the b at which Δ reaches the threshold


def journeys(strength):
    panels, angle = [], torch.linspace(-0.1, math.pi / 2 + 0.2, 50)
    for name, path in paths[strength].items():
        axes = show.plot(name, (2.25, 3), xlim=(-0.2, 1.25), ylim=(-0.1, 2), aspect="equal")
        axes.set(xlabel="$a$: source", ylabel="$b$: noise", xticks=[0, 1], yticks=[0, 1, 2])
        axes.plot(angle.cos(), angle.sin(), color=show.GREY, lw=1)
        if name == "Threshold":
            axes.axhline(FLOOR, color=show.GREY, ls="--", lw=1)
            axes.text(-0.1, FLOOR + 0.06, r"$\Delta = \tau$", color=show.GREY)
        axes.plot(*path[::3].T, color=show.DIVERSITY)
        axes.plot(*path[-1], "o", color=show.DIVERSITY)
        panels.append(axes)
    return panels


show.slider(
    journeys,
    STRENGTHS,
    "Weight λ",
    start=3,
    caption="**The reward leaves the data, and the threshold stops.** Each run ends at the dot. On the "
    "grey arc, the outputs have exactly the real distribution.",
    alt="Three paths in the plane of a and b. The reward's ends above the unit circle, the fading "
    "reward's returns to the top of the circle, and the threshold's stops part of the way up it.",
)

# %% tags=["check"]
assert all(path[-1, 1] < 0.2 for path in paths[0].values())
for strength in STRENGTHS[1:]:
    reward, fading, threshold = (path[-1] for path in paths[strength].values())
    assert reward.norm() > 1 + 0.6 * strength and abs(reward[0]) < 0.15
    assert abs(fading.norm() - 1) < 0.06 and abs(fading[0]) < 0.3
    assert abs(threshold.norm() - 1) < 0.06 and FLOOR - 0.03 < threshold[1] < FLOOR + 0.15

# %% [markdown]
# At $\lambda = 0$ the noise stays unused, and the critic never notices, because the inputs supply
# all the variety that it wants. With any of our other weights:
#
# - **The reward overshoots.** On the circle a perfect critic exerts no force, and the reward still
#   does. The two balance only where the outputs are more varied than the data.
# - **The fading reward comes back** to the circle, which is a reason to let $\lambda_{\text{ds}}$
#   fall to 0. But it does not come back *along* the circle: the source is forgotten for good.
# - **The threshold stops** just past $\Delta = \tau$, whatever its weight, and keeps most of the
#   source. The price is that somebody must know $\tau$ (exercise 3).
#
# So the reward hands the code everything that it can. That is what we want for colour. For the
# pose, it is the job of the cycle, which this toy lacks, to resist.
#
# ## Where it fails
#
# **A reference is only as good as the code for it.** The encoder has met only the colours of the
# training set. Swap the red and blue channels of a reference, and the output's skin stays brown.
# And the head for long hair was never shown real short hair, so a reference from the wrong domain
# gives no assurance of the right one.

# %% tags=["plot"]
blue, misled = long[:50].flip(1), short[50:100]
from_blue, from_misled = (model.translate(short[:50], "long", reference=r) for r in (blue, misled))
show.figure(
    *(
        show.grid([given[:2], got[:2]], rows=[label, "Output"], width=104)
        for label, given, got in [("Blue", blue, from_blue), ("Short", misled, from_misled)]
    ),
    caption="**Two references that it cannot serve.** Every output was asked for long hair. With "
    f"short-haired references, {faces_recognised(from_misled, 'long-hair'):.0%} of 50 outputs have it.",
    alt="Blue faces as references give murky brown faces. Short-haired references give short hair.",
)


# %% tags=["check"]
def blueness(pictures):
    red, _, blue = pictures[:, :, 30:44, 26:38].mean((0, 2, 3))
    return blue - red


assert blueness(from_blue) < 0 < blueness(blue)
assert faces_recognised(from_misled, "long-hair") < 0.3

# %% [markdown]
# **The right factors do not make a real picture.** Our model's new hair has
# ragged ends. The probe forgives that, and the Fréchet distance of
# [lesson 9](09-stylegan2.py) does not.

# %% tags=["plot"]
scores = model.record["scores"]["to long"]
show.table(
    [
        (label, f"{scores['recognised'][key]:.0%}", scores["frechet_distance"][key])
        for label, key in [
            ("Our model, drawn styles", "model"),
            ("Copy the input", "copy the input"),
            ("Real long hair", "real against real"),
        ]
    ],
    ["Pictures", "Seen as long", "Fréchet distance"],
    "**In the right domain, and further from it than a copy.** Test scores stored with the model.",
    digits=1,
)

# %% tags=["check"]
assert scores["frechet_distance"]["model"] > 1.2 * scores["frechet_distance"]["copy the input"]

# %% [markdown]
# **The code comes as a bundle.** We asked for long hair, and got a new skin, shirt and wall as
# well. Nothing in the objective separates one part of a style from another, or knows which changes
# would make this a different person.
#
# **It still needs labels**, one domain for each training picture. Nor can it be told a style in
# words. A text prompt steers a [diffusion model](20-beyond.py) somewhat as the code steers $G$, but
# that is only an analogy: StarGAN v2 has no text encoder and no cross-attention.
#
# To train it on a folder for each domain, see [the manual](../docs/many-domains.md). The
# [next lesson](17-collagan.py) deals with many right answers in the opposite way: it gives the
# generator more inputs, until few answers are left.
#
# ## Exercises
#
# **1. A free lunch.** Show that $\Style{\mathcal{L}_{\text{sty}}}$ can be made a hundred times
# smaller without changing a single output picture. What does that say about comparing this loss
# between runs?
#
# :::{dropdown} Solution
# Divide the last layers of $M$ and $E$ by 100, and multiply the weights of each AdaIN's linear map
# by 100. Every gain and shift is as it was, and so is every picture. The codes, and the error in
# recovering them, are a hundred times smaller.
#
# So the loss means nothing without the spread of the codes beside it. It forces $G$ to use its code
# only so long as the codes stay apart. The mapping network's low learning rate, a hundredth of the
# others' in the paper, makes this loophole slow to reach.
# :::

# %% tags=["solution"]
shrunk = copy.deepcopy(model)
for layer in [shrunk.encoder.heads, *(branch[-1] for branch in shrunk.mapping.branches)]:
    layer.weight.data /= 100
    layer.bias.data /= 100
for block in shrunk.generator.decoder:
    for norm in (block.norm1, block.norm2):
        norm.affine.weight.data *= 100

outputs, errors = [], []
for each in (model, shrunk):
    style = each.style("long", seed=0)
    outputs.append(each.render(short[:8], style))
    errors.append((each.style("long", reference=outputs[-1]) - style).abs().mean())
print(f"The loss falls from {errors[0]:.5f} to {errors[1]:.5f}.")
assert torch.allclose(*outputs, atol=1e-3) and 99 < errors[0] / errors[1] < 101

# %% [markdown]
# **2. A useless optimum.** Suppose that a code could hold a whole picture. Find $G$, $M$ and $E$
# that fool the critic, make both reconstruction terms zero, are as diverse as the data, and
# translate nothing.
#
# :::{dropdown} Solution
# Let $E(x) = x$, let $M_t$ draw real pictures of domain $t$, and let $G(x, s) = s$. The output is
# real, and the encoder returns its code exactly. The way back gives $G(\hat x, E(x)) = x$. The
# source has played no part.
#
# So the cycle protects only what the code cannot carry. Our codes have 32 numbers, which is room
# for all ten factors. The pose stays out because it is easier to copy from the source than to
# redraw through AdaIN.
# :::
#
# **3. Too high a bar.** In the toy, what is the largest $\tau$ that a generator can reach while its
# outputs have the real distribution? What happens with $\tau = 1.6$?
#
# :::{dropdown} Solution
# Two outputs differ by $b(z - z')$, a Gaussian of deviation $\sqrt{2} \lvert b \rvert$, whose mean
# absolute value is $2 \lvert b \rvert / \sqrt{\pi}$. On the circle $\lvert b \rvert \le 1$, so
# $\tau \le 2 / \sqrt{\pi} \approx 1.13$: the distance between two real samples.
#
# A higher threshold is still pushing when the generator reaches the top of the circle. It acts as a
# reward, forgets the source and leaves the data.
# :::

# %% tags=["solution"]
a, b = train_toy(lambda y, other, _: diversity_shortfall(y, other, 1.6), strength=0.4)[-1]
print(f"a = {a:.2f}, b = {b:.2f}")
assert abs(a) < 0.15 and b > 1.2
assert math.isclose(l1_loss(*torch.randn(2, 100_000)), 2 / math.sqrt(math.pi), rel_tol=0.02)

# %% [markdown]
# **4. Only the hair, please.** Use the trained model to lengthen the hair of a face and keep its
# colours, with no further training.
#
# :::{dropdown} Solution
# Average the codes of many long-haired faces, and subtract the average for short hair. Colours are
# independent of length, so they cancel, and what remains is a direction for length. Add it to the
# face's own code. This is the editing of [lesson 8](08-latent-spaces.py), and it would drag along
# anything else that differed between the two folders.
# :::

# %% tags=["solution"]
own = model.style("short", reference=short)
longer = model.style("long", reference=long).mean(0) - own.mean(0)
edited = model.render(short[:50], own[:50] + longer)
show.figure(
    show.grid([short[:3], edited[:3]], rows=["$x$", "Edited"]),
    caption="**Longer hair, the same colours.** The probe sees long hair in "
    f"{faces_recognised(edited, 'long-hair'):.0%} of 50 such edits.",
    alt="Three short-haired faces, and the same faces with longer hair.",
)
kept = agreement(edited, short[:50])
assert faces_recognised(edited, "long-hair") > 0.7 and min(kept[n] for n in faces.STYLE) > 0.9

# %% [markdown]
# ## Practice
#
# [Lab 5](../labs/5-stargans.py) trains both StarGANs side by side, and
# [assignment 5](assignments.md) covers translation among many domains.
