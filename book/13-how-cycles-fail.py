# %% [markdown]
# # 13 · How cycle consistency fails
#
# A CycleGAN has turned these emoji into black-and-white drawings, and then turned the drawings
# back. The sea is blue again and the face is yellow. The way back saw nothing but the middle row.
# How did it know?

# %% tags=["plot"]
import io
import math

import torch
from PIL import Image
from torch.nn.functional import l1_loss, pad

import course_lib
from course_lib import ops, show, theory
from course_lib.data import emoji
from course_lib.data.pictures import from_bytes, to_picture, to_tensor
from course_lib.data.recorded import recorded
from course_lib.nets.patchgan import PatchGAN
from course_lib.nets.resnet import ResNetGenerator
from course_lib.ops import adversarial

torch.manual_seed(0)


def pictures(style, split="test"):
    rows = [i for i, concept in enumerate(emoji.concepts()) if concept.split == split]
    return torch.tensor(emoji.pixels(style)[rows]).permute(0, 3, 1, 2)


shaded, outlines, flat, twemoji = (
    from_bytes(pictures(style)) for style in ("3d", "outline", "flat", "twemoji")
)
model = course_lib.load("cyclegan-outline", "cpu")
drawings = model.translate(shaded, to="outline")
returned = model.translate(drawings, to="3d")


def first_few(rows, count=6):
    return show.grid([row[:count] for row in rows.values()], rows=list(rows), width=104)


show.figure(
    first_few({"$x$": shaded, "$G(x)$": drawings, "Back": returned}),
    caption="**Colour returns from a picture that seems to have none**, though not always the right "
    "colour. Here and below, these are the first held-out emoji.",
    alt="Six coloured emoji, black-and-white drawings of them, and coloured emoji recovered from the "
    "drawings. Several have roughly their original colours.",
)

# %% [markdown]
# [CycleGAN](12-cyclegan.py) asks for two things: outputs that look real, and round trips that come
# home. We hope for a third, a faithful translation. This lesson shows three ways to have the first
# two without it. The generators can **pair the wrong things**, they can **hide a message** for each
# other, and they can **leave the shapes alone**. These are not mere accidents of training: the loss
# has little or nothing against any of them.
#
# ## Every loss is small, and the answer is wrong
#
# Lesson 12 showed that a wrong pairing can have the right marginals, and can be undone as easily as
# the right one. Even two equally likely inputs and two equally likely targets leave two answers.
# Does training really find a wrong one?
#
# Take four modes, or clusters, in the plane, and let the true translation $G^*$ turn them by 30°.


# %%
def turn(x, degrees):
    angle = torch.as_tensor(degrees).deg2rad()
    sideways = torch.stack([-x[..., 1], x[..., 0]], dim=-1)
    return angle.cos() * x + angle.sin() * sideways


SOURCE = theory.Charts(2 * torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]]), spread=0.15)
TARGET = theory.Charts(turn(SOURCE.centres, 30), spread=0.15)

# %% [markdown]
# One run would be an anecdote, so we train 24 complete CycleGANs, each with two generators and two
# least-squares critics. An `Ensemble` holds many small networks that share no weights, and runs
# them as one. (Leave `noise` at zero until exercise 3.)
#
# ```{literalinclude} ../course_lib/theory/ensemble.py
# :pyobject: Ensemble.forward
# :dedent:
# ```


# %% tags=["setup"]
def networks(count, inputs, outputs):
    return theory.Ensemble(count, (inputs, 32, 32, outputs), leak=0.2)


def descent(rate, steps, *ensembles):
    """A function that takes one step of Adam. The rate fades out over the second half."""
    weights = [weight for ensemble in ensembles for weight in ensemble.parameters()]
    optimiser = torch.optim.Adam(weights, rate, betas=(0.5, 0.99), fused=True)
    fade = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 - 2 * step / steps))

    def step(loss):
        optimiser.zero_grad()
        loss.backward(inputs=weights)
        optimiser.step()
        fade.step()

    return step


# %%
def train(G, F, draw_x, draw_y, batch=32, steps=700, rate=3e-3, weight=1, noise=0):
    f_x, f_y = (networks(G.count, draw_x(batch).shape[-1], 1) for _ in "XY")
    generators, critics = descent(rate, steps, G, F), descent(2 * rate, steps, f_x, f_y)
    game = adversarial.OBJECTIVES["least-squares"]
    for _ in range(steps):
        x, y = draw_x(G.count, batch), draw_y(G.count, batch)
        fake_y, fake_x = G(x), F(y)
        cycle = l1_loss(F(fake_y + noise * torch.randn_like(x)), x) + l1_loss(G(fake_x), y)
        generators(game.generator(f_y(fake_y)) + game.generator(f_x(fake_x)) + weight * cycle)
        judge_x = game.critic(f_x(x), f_x(fake_x.detach()))
        critics(judge_x + game.critic(f_y(y), f_y(fake_y.detach())))
    return G.requires_grad_(False), F.requires_grad_(False)


G, F = train(networks(24, 2, 2), networks(24, 2, 2), SOURCE.balanced, TARGET.balanced)

# %% tags=["plot"]
COLOURS = (show.CONTENT, show.MAGENTA, show.OLIVE, show.INK)


def fourfold(charts):
    """A fresh sample, mode by mode, that a quarter turn leaves exactly as it is."""
    one = charts.within(torch.zeros(40, dtype=torch.long))
    return torch.cat([turn(one, 90 * k) for k in range(4)])


X, Y = fourfold(SOURCE), fourfold(TARGET)


def audit(G, F):
    """The two marginals' gaps, the cycle loss, and the mean distance to the true partner."""
    cycle = (F(G(X)) - X).abs().mean((-2, -1)) + (G(F(Y)) - Y).abs().mean((-2, -1))
    error = (G(X) - turn(X, 30)).norm(dim=-1).mean(-1)
    return ops.wasserstein1(G(X), Y), ops.wasserstein1(F(Y), X), cycle, error


def pairings(G):
    return [theory.learned_pairing(landed.chunk(4)) for landed in TARGET.locate(G(X))]


def modes(title, points, charts):
    axes = show.plane(title, limit=3.3, size=2.25)
    for k, (part, colour) in enumerate(zip(points.chunk(4), COLOURS, strict=True)):
        show.points(axes, part, colour)
        axes.plot(*charts.centres[k], "o", color=colour, mfc="none", markersize=27, mew=1.1)
        ring = int(charts.locate(part).mode().values)
        name = "ABCD"[k] + ("" if ring == k else f", not {'ABCD'[ring]}")
        x, y = part.mean(0).tolist()
        axes.text(x, y - 0.95, name, ha="center", va="center")
    return axes


gaps, _, cycles, errors = audit(G, F)
show.slider(
    lambda run: [
        modes("The inputs", X, SOURCE),
        modes(f"After $G$: $W_1$ = {gaps[run - 1]:.2f}", G(X)[run - 1], TARGET),
        modes(f"Back: cycle = {cycles[run - 1]:.3f}", F(G(X))[run - 1], SOURCE),
    ],
    range(1, 7),
    "Run",
    caption="**Only the middle panel changes.** These are the first six runs. A cluster keeps the "
    "letter and colour of its source, and a ring has the colour that belongs in it. No loss can see "
    "either.",
    alt="Four coloured clusters, their images under G, and their return under F. G fills all four "
    "rings, usually with the wrong colours, and F brings every cluster home.",
)

# %%
right = torch.tensor([pairing.in_family((0, 1, 2, 3)) for pairing in pairings(G)])
floor = ops.wasserstein1(turn(X, 30), Y)
solved = (gaps < floor + 0.1) & (cycles < 0.05)
print(f"{solved.sum()} of 24 runs match the marginal and close the cycle.")
print(f"{right.sum()} of 24 pair the modes rightly.")
print(f"Median W1: {gaps.median():.2f}. The true map has {floor:.2f} on this sample.")

# %% tags=["check"]
assert solved.sum() >= 18 and right.sum() <= 8 and gaps.median() < floor + 0.05
assert len({pairing.targets for pairing in pairings(G)}) >= 5

# %% [markdown]
# Nearly every run does all that we asked, and most are wrong. They have not stopped short of the
# optimum: their outputs are about as close to the target as those of $G^*$ itself.
#
# ### All the solutions
#
# How many wrong answers are there? Call a map $\tau$ of the target domain **measure-preserving** if
# it leaves the distribution as it was: $\tau_\# p_{\mathcal{Y}} = p_{\mathcal{Y}}$. A quarter turn
# of our modes is one. If $G$ satisfies its critic, then so does $G$ followed by $\tau$:
#
# $$
# \begin{aligned}
# (\tau \circ G)_\# \, p_{\mathcal{X}} &= \tau_\# (G_\# \, p_{\mathcal{X}}) \\
# &= \tau_\# \, p_{\mathcal{Y}} = p_{\mathcal{Y}} .
# \end{aligned}
# $$ (cycles-orbit)
#
# If $\tau$ also has an inverse, let the way back begin by undoing it. With $G' = \tau \circ G$ and
# $F' = F \circ \tau^{-1}$,
#
# $$
# \begin{aligned}
# \Consistency{F' \circ G'} &= F \circ G, \\
# \Consistency{G' \circ F'} &= \tau \circ (G \circ F) \circ \tau^{-1} .
# \end{aligned}
# $$ (cycles-conjugate)
#
# If both round trips were the identity, they still are. The other critic is content too, because
# $\tau^{-1}$ hands $F$ the same distribution as before.

# %% tags=["plot"]
d = show.Diagram(16, 6.4)
start = d.circle((1, 3.2), "$x$", size=1.3)
out, home = (d.box((4.4, y), name, show.MAGENTA) for y, name in ((4.9, "$G$"), (1.5, "$F$")))
mix, unmix = (d.box((8.2, y), name) for y, name in ((4.9, r"$\tau$"), (1.5, r"$\tau^{-1}$")))
end = d.circle((11.6, 3.2), "$y$", size=1.3)
critic = d.box((14.6, 3.2), "critic", show.OLIVE, size=(2.1, 1.1))
d.arrow(start, out, via=[(1, 4.9)])
d.arrow(out, mix)
d.arrow(mix, end, via=[(11.6, 4.9)])
d.arrow(end, unmix, via=[(11.6, 1.5)])
d.arrow(unmix, home)
d.arrow(home, start, via=[(1, 1.5)])
d.arrow(end, critic)
d.arrow(mix, unmix, colour=show.CONSISTENCY, dashed=True, head=False)
d.text((7.9, 3.2), "these cancel", show.CONSISTENCY, ha="right")
d.note(critic, "sees the same\ndistribution", colour=show.OLIVE)
show.figure(
    d,
    caption="**A detour that no loss can see.** Only the pairing has changed.",
    alt="A loop from x through G and tau to y, and back through the inverse of tau and F. A critic "
    "looks at y.",
)

# %% [markdown]
# That is for perfect generators. A quarter turn also keeps distances, so it leaves even the small
# losses of a real run unchanged. Try it on our first run, with $W_1$ in the place of each critic.


# %%
def detour(degrees):
    return audit(lambda x: turn(G(x)[0], degrees), lambda y: F(turn(y, -degrees))[0])


detours = {degrees: detour(degrees) for degrees in (0, 90, 180, 270)}

# %% tags=["plot"]
show.table(
    [(f"{degrees}°", *scores) for degrees, scores in detours.items()],
    [r"$\tau$", "$W_1$ of $G$", "$W_1$ of $F$", "Cycle", "Error to partner"],
    "**Four translators with one loss.** Only the last column differs, and training never sees it.",
    digits=4,
)

# %% tags=["check"]
turned = torch.tensor(list(detours.values()))
assert torch.allclose(turned[:, :3], turned[0, :3], atol=1e-4)
assert turned[:, 3].max() > turned[:, 3].min() + 0.01

# %% [markdown]
# The invertible $\tau$ form a *group*: chain two of them, or invert one, and you get another. They
# give *every* perfect solution (exercise 1). So the solutions are not one point but an **orbit**,
# all that the group can make from one of them {cite:p}`moriakov2020kernel`.
#
# Swapping modes is the least of it. Take a single round Gaussian, and turn each circle around its
# centre by its own angle. The density is constant on each circle, so nothing changes. We may choose
# any function of the radius for the angle, which makes this group infinite-dimensional.


# %%
def swirl(y, strength):
    return turn(y, strength * y.norm(dim=-1, keepdim=True))


# %% tags=["plot"]
cloud = torch.randn(1200, 2)
quadrant = (cloud[:, 0] > 0) + 2 * (cloud[:, 1] > 0)


def swirled(strength):
    ours, theirs = (show.plane(title, 3, 2.7) for title in ("What we see", "What a critic sees"))
    for k, colour in enumerate(COLOURS):
        alpha = 1 if k in (0, 3) else 0.35  # neighbouring quarters differ in grey too
        show.points(ours, swirl(cloud, strength)[quadrant == k], colour, size=3, alpha=alpha)
    show.points(theirs, swirl(cloud, strength), show.GREY, size=3)
    return ours, theirs


show.slider(
    swirled,
    (0, 30, 90, 240),
    "Twist",
    start=2,
    caption="**A continuum of perfect translators.** The twist is in degrees per unit of radius, "
    "and the colours mark where each point began. Every "
    "frame is a sample of the same Gaussian, and the opposite swirl undoes it.",
    alt="A Gaussian cloud whose four coloured quarters twist into a spiral, beside the same cloud in "
    "grey, which looks alike in every frame.",
)

# %% tags=["check"]
assert torch.allclose(swirl(swirl(cloud, 240), -240), cloud, atol=1e-3)
assert ops.energy_distance(swirl(cloud, 240), torch.randn(1200, 2)) < 0.02
assert (swirl(cloud, 240) - cloud).norm(dim=-1).mean() > 1

# %% [markdown]
# :::{admonition} Measure-preserving does not mean invertible
# The lecture notes {cite:p}`ye2026notes` define $\tau$ as any map that preserves the distribution,
# and go on to speak of the group of such maps. A group needs inverses. The map
# $\tau(y) = 2y \bmod 1$ keeps the uniform distribution on $[0, 1)$, but sends $y$ and
# $y + \tfrac12$ to one place, so it has no inverse. Such maps are just what the cycle removes. The
# group is what it leaves.
# :::

# %%
even = (torch.arange(1024) + 0.5) / 1024
doubled = 2 * even % 1
print("Points in each quarter:", doubled.histc(4, 0, 1).int().tolist())
print(f"{len(even)} inputs have {len(doubled.unique())} different outputs.")

# %% tags=["check"]
assert doubled.histc(4, 0, 1).tolist() == [256] * 4 and len(doubled.unique()) == 512

# %% [markdown]
# ## The hidden message
#
# So far a perfect solution existed, and the trouble was to choose. Now let one domain hold less
# information than the other. Many colourings share one outline, so an honest $G$ must forget the
# colour, and the cycle fines it for forgetting.
#
# But the cycle constrains only $F \circ G$. It rewards *any* channel that gets the information
# through, visible or not. Write $h(x)$ for the honest translation and $c(x)$ for what it forgets,
# and let
#
# $$
# G(x) = h(x) + \epsilon \, \Consistency{c(x)} ,
# $$ (cycles-code)
#
# with $c$ written in a direction in which real targets never vary. As $\epsilon$ shrinks, the
# outputs come as close to the real ones as we like. Yet for any $\epsilon > 0$, $F$ can read off
# that direction and divide by $\epsilon$. This is **steganography**: a message hidden in an
# innocent picture.
#
# {cite:t}`chu2017steganography` found it in a CycleGAN between aerial photographs and maps. Details
# of buildings that the generated map did not show came back in the photograph, carried by a faint
# signal of high frequency.
#
# The trick has a weakness. If noise $n$ is added to the middle picture, $F$ reads
#
# $$
# \frac{\epsilon \, \Consistency{c(x)} + n}{\epsilon} = \Consistency{c(x)} + \frac{n}{\epsilon} .
# $$ (cycles-noise)
#
# The fainter the message, the more the noise is amplified. That gives us a test.
#
# ### Caught in the act
#
# Will gradient descent invent this unaided? Here is the smallest case, from colour to grey, one
# pixel at a time. Each domain is a heap of pixels from the training emoji, and a grey pixel has
# three equal values. We use the same training loop, for five runs.


# %% tags=["setup"]
def grey(x):
    return x.mean(dim=-3, keepdim=True).expand_as(x)


def tint(x):
    """What is left of a picture when its grey is taken away."""
    return x - grey(x)


def heap(batch):
    """A function that draws random pixels from these pictures."""
    pixels = batch.movedim(1, -1).flatten(0, 2)
    return lambda *shape: pixels[torch.randint(len(pixels), shape)]


def per_pixel(ensemble, run=0):
    network = ensemble.member(run).requires_grad_(False)
    return lambda x: network(x.movedim(1, -1)).movedim(-1, 1).clamp(-1, 1)


def noisy(x, levels):
    return (x + levels / 127.5 * torch.randn_like(x)).clamp(-1, 1)


def jpeg(batch, quality):
    files = [io.BytesIO() for _ in batch]
    for picture, file in zip(batch, files, strict=True):
        to_picture(picture).save(file, "JPEG", quality=quality)
    return torch.stack([to_tensor(Image.open(file)) for file in files])


known = from_bytes(pictures("3d", "train")[..., ::4, ::4])


# %%
def colour_to_grey(noise=0):
    G, F, domains = networks(5, 3, 3), networks(5, 3, 3), (known[::2], grey(known[1::2]))
    G, F = train(G, F, *map(heap, domains), batch=128, steps=1500, rate=1e-2, weight=5, noise=noise)
    return [(per_pixel(G, run), per_pixel(F, run)) for run in range(5)]


smugglers = colour_to_grey()
hide, reveal = min(smugglers, key=lambda run: l1_loss(run[1](run[0](known)), known))
DAMAGE = {
    "None": lambda y: y,
    "Noise of 2 levels": lambda y: noisy(y, 2),
    "Noise of 8 levels": lambda y: noisy(y, 8),
    "JPEG, quality 50": lambda y: jpeg(y, 50),
    "Exactly grey": grey,
}


# %% tags=["plot"]
def tampered(name):
    middle = DAMAGE[name](hide(shaded[:4]))
    magnified = (10 * tint(middle)).clamp(-1, 1)
    return first_few(
        {"$x$": shaded, "$G(x)$": middle, "Tint ×10": magnified, "Back": reveal(middle)}, count=4
    )


show.slider(
    tampered,
    ("None", "Noise of 8 levels", "JPEG, quality 50"),
    "Damage to G(x)",
    caption="**The grey is not quite grey.** This is the run with the best round trip on the training "
    "pixels. The third row magnifies the differences between the channels of $G(x)$. "
    "Move the slider: the second row hardly changes, and the last is spoiled. Noise is given as a "
    "standard deviation, in levels out of 255.",
    alt="Four emoji, nearly grey versions, the faint colours in those magnified, and the recovered "
    "emoji. Slight noise in the grey pictures turns the recovered ones into coloured speckle.",
)

# %% [markdown]
# $G$ writes the colours as a faint *tint*, the part of a picture that is not grey, in a code of its
# own. $F$ amplifies and decodes it. Let us put numbers on that, and give the same test to the model
# of our opening picture. The *colour error* is the mean absolute difference between the tints of a
# picture and of its round trip.


# %%
def colour_error(a, b):
    return l1_loss(tint(a), tint(b)).item()


def colour_in(drawing):
    return model.translate(drawing, to="3d")


def noise_test(there, back, x=shaded[:48]):
    middle = there(x)
    return [colour_error(back(damage(middle)), x) for damage in DAMAGE.values()]


by_pixel = torch.tensor([noise_test(*run) for run in smugglers]).quantile(0.5, dim=0)
by_outline = noise_test(lambda x: model.translate(x, to="outline"), colour_in)

# %% tags=["plot"]
colourless = colour_error(grey(shaded[:48]), shaded[:48])
show.table(
    list(zip(DAMAGE, by_pixel.tolist(), by_outline, strict=True)),
    ["Damage", "Via grey", "Via outline"],
    "**One model fails the test, and the other passes.** Colour errors on the first 48 held-out emoji; "
    f"the grey column is the median of the five runs. Returning no colour at all scores {colourless:.3f}.",
    digits=3,
)

# %% tags=["check"]
clean, slight, strong, compressed, erased = by_pixel
assert clean < 0.35 * colourless and slight > 1.5 * clean and compressed > 2 * clean
assert strong > 0.8 * colourless and erased > 3 * clean
assert tint(hide(shaded[:48])).abs().mean() < 0.15 * colourless
assert by_outline[0] < 0.8 * colourless and max(by_outline) < 1.15 * by_outline[0]

# %% [markdown]
# ### A message that noise does not erase
#
# The grey model behaves as equation {eq}`cycles-noise` predicts. The outline model does not: noise
# and JPEG barely touch it. Is it honest, then? It might simply have learned that faces are yellow
# and seas are blue.
#
# We can find out by changing the colours and keeping the shapes. Exchange red and blue in the
# input. A network that guesses from the shape will go on painting yellow faces. To be strict, we
# also round the drawing to pure black and white, which leaves no faint signal at all.

# %%
swapped = shaded.flip(1)
ink = grey(model.translate(swapped, to="outline")).sign()
answer = colour_in(ink)
to_swapped, to_usual = colour_error(answer, swapped), colour_error(answer, shaded)
print(f"Colour error to the swapped input: {to_swapped:.3f}")
print(f"Colour error to the usual colours: {to_usual:.3f}")

# %% tags=["plot"]
show.figure(
    first_few({"Swapped": swapped, "Rounded": ink, "Back": answer}),
    caption="**A blue face comes back blue**, through a drawing in which every pixel is black or white. "
    "Compare its strokes with those of the yellow face at the top of the page.",
    alt="Six emoji with red and blue exchanged, their pure black-and-white drawings, and the recovered "
    "emoji, in which the face is blue.",
)

# %% tags=["check"]
assert to_swapped < 0.75 * to_usual and ink.abs().min() == 1
assert answer[2, 2].mean() > answer[2, 0].mean() and returned[2, 0].mean() > returned[2, 2].mean()

# %% [markdown]
# So there is a message, and it is in **the strokes themselves**: in exactly which pixels are black.
# The critic accepts many drawings of one face, and $G$ uses its choice among them to name a colour.
#
# Two more tests agree. An artist's outline has the right shape and no message, and $F$ colours it
# wrongly. And moving the drawing by just two pixels garbles the message. The move also crowds the
# picture's border, so as a control we make it before $G$. That does about half as much harm.


# %%
def moved(x):
    return pad(x, (2, -2, 2, -2), value=1.0)  # two pixels down and right, over white


sources = {
    "$G$'s drawing": (returned, shaded),
    "Moved before $G$": (colour_in(model.translate(moved(shaded), to="outline")), moved(shaded)),
    "Moved after $G$": (colour_in(moved(drawings)), moved(shaded)),
    "The artist's drawing": (colour_in(outlines), shaded),
}

# %% tags=["plot"]
readings = {name: colour_error(*pair) for name, pair in sources.items()}
show.figure(
    first_few(
        {"Moved": sources["Moved after $G$"][0], "Artist's": sources["The artist's drawing"][0]}
    ),
    caption="**Without its message, $F$ is lost.** It was given $G$'s drawings moved by two pixels, and "
    "then the true outlines of the same six emoji.",
    alt="Two rows of recovered emoji with recognisable shapes and many wrong colours.",
)
show.table(
    list(readings.items()),
    ["Given to $F$", "Colour error"],
    "**The true translation is the worst input.** On all 150 held-out emoji.",
    digits=3,
)

# %% tags=["check"]
own, before, after, artist = readings.values()
assert own < before < 0.8 * after and after > 1.7 * own and artist > after

# %% [markdown]
# Read the last row again. If $G$ drew exactly what the artist drew, its round trip through this $F$
# would be *worse*. The cycle is pulling $G$ away from the truth.
#
# This is one small model, trained for minutes from one seed, and a larger one may well find the
# fainter code that Chu and colleagues saw. But it shows that **the noise test can convict and
# cannot acquit**. The safer test is to change something that the target domain should not be able
# to express, and see if it comes back.
#
# ## What chooses the answer?
#
# If the loss cannot tell a translation from its whole orbit, why does CycleGAN so often work?
# Something else must prefer one solution. The lecture notes name two things: a generator that
# starts near the identity, and one whose receptive field ([lesson 11](11-pix2pix.py)) is much
# smaller than the picture. We shall ask whether each would help, and whether CycleGAN has it.
#
# ### The start
#
# Return to the four modes. We keep the networks and the loss, but first teach both generators to
# copy their input.

# %%
copiers = networks(24, 2, 2), networks(24, 2, 2)
update = descent(1e-2, 150, *copiers)
for _ in range(150):
    x = 2 * torch.randn(64, 2)
    update(sum((network(x) - x).abs().mean() for network in copiers))

G_near, F_near = train(*copiers, SOURCE.balanced, TARGET.balanced)
right_near = sum(pairing.in_family((0, 1, 2, 3)) for pairing in pairings(G_near))
print(f"Right, of 24: {right.sum()} from a random start, {right_near} from the identity.")

# %% tags=["check"]
assert right_near >= 20

# %% [markdown]
# A dramatic gain, and no new knowledge. Each mode has gone to the *nearest* target, and we happened
# to choose a truth that is near. Had $G^*$ been a turn of 120°, the two domains would have been
# exactly the same, and so would the runs. Every run that we count as right would then be wrong. An
# identity start is a bet that the translation is small.
#
# The published CycleGAN does not make that bet. Its weights start as Gaussian noise with a
# deviation of 0.02, and no path skips from its input to its output. Here is the paper's generator
# before training.

# %%
static = 2 * torch.rand(1, 3, 64, 64) - 1
correlations, untrained = [], []
for _ in range(3):
    generator = ResNetGenerator().requires_grad_(False)
    from_static, from_face = generator(torch.cat([static, flat[2:3]]))
    correlations.append(
        torch.corrcoef(torch.stack([static.flatten(), from_static.flatten()]))[0, 1]
    )
    untrained.append(from_face)
print("Correlation of output and input, on noise:", *(f"{r:+.3f}" for r in correlations))

# %% tags=["plot"]
show.figure(
    show.grid([flat[2], *untrained], columns=["Input", "Seed 1", "Seed 2", "Seed 3"], width=128),
    caption="**Nothing like the identity.** Three new generators, given a face.",
    alt="A yellow face and three patterns of coloured noise that bear no likeness to it.",
)

# %% tags=["check"]
assert max(map(abs, correlations)) < 0.05
assert all(l1_loss(output, flat[2]) > 0.5 for output in untrained)

# %% [markdown]
# ### The receptive field
#
# We measure it as we did the PatchGAN's, by where the gradient of one output pixel is not zero. The
# number of channels makes no difference to the extent, so we use thin networks.


# %%
def influence(generator, size):
    x = (2 * torch.rand(1, 3, size, size) - 1).requires_grad_()
    (slope,) = torch.autograd.grad(generator(x)[0, :, size // 2, size // 2].sum(), x)
    return slope[0].abs().sum(0)


def span(field):
    return int(field.any(dim=0).sum())


bare = influence(ResNetGenerator(width=8, norm=False), 256)
whole = influence(ResNetGenerator(width=8), 256)
central = whole[96:160, 96:160].square().sum() / whole.square().sum()
print(f"The convolutions span {span(bare)} of 256 pixels; with instance norm, {span(whole)}.")
print(f"The central 64 × 64 pixels hold {central:.1%} of the squared gradient.")


# %% tags=["plot"]
def field_picture(field):
    return ((field / field.max()).log10() / -3 - 1).clamp(-1, 1).expand(3, -1, -1)


show.figure(
    show.grid(
        [field_picture(bare), field_picture(whole)],
        columns=["Convolutions alone", "With instance norm"],
    ),
    caption="**A wide field with a strong centre.** The influence of each input pixel on the central "
    "output pixel, before training. The scale is logarithmic, from black for the strongest to white for "
    "a millionth of that.",
    alt="Two squares, each with a dark spot in the middle that fades outwards. The first is white "
    "far from the middle, and the second is grey everywhere.",
)

# %% tags=["check"]
assert 160 <= span(bare) <= 169 and span(whole) == 256 and central > 0.8

# %% [markdown]
# The field is not small. The convolutions cover two thirds of the picture's width, and instance
# norm ([lesson 1](01-normalization.py)) joins every pixel to every other through its means. So the
# usual account is wrong on both counts.
#
# What is true is milder. In a new network the influence is *concentrated* near the middle, where
# far more paths lead. And a convolution applies one rule everywhere, so moving the input moves the
# output (exactly so for multiples of the stride, away from the border). "Repaint each thing where
# it stands" is therefore easy to learn, and a rearrangement is hard.
#
# Such a leaning is called an **inductive bias**. This one weighs against most of the orbit, but not
# against a $\tau$ that is itself local, such as the swap of hues in lesson 12.
#
# ## Textures change, and shapes resist
#
# The same bias has a price. {cite:t}`zhu2017cyclegan` report that tasks of colour and texture often
# succeed, and tasks of geometry fail. An apple becomes an orange with an apple's outline, and a dog
# asked to become a cat hardly changes. A horse gets its stripes, and so does its rider, since
# nothing in the loss knows that a rider is not a horse.
#
# Three things lean the same way. The generator finds it hard to move content. The cycle would make
# it move everything back again, pixel for pixel. And a PatchGAN scores one patch at a time, so it
# cares a great deal about texture and little about layout (exercise 4).
#
# We can measure the result. The emoji set called Twemoji has the same concepts as our flat emoji,
# drawn by other artists with other silhouettes.
#
# Four **recorded** runs translate from flat to Twemoji, with two starts and two receptive fields.
# They have no instance norm, so that the field is really limited, and no identity term. The
# identity start is the shortcut of lesson 12, with no blur. First we measure each untrained
# generator's field, in pixels, and how much it changes its input.

# %%
designs = {
    f"{start}-{field}": ResNetGenerator(3, 16, blocks, smooth=True, shortcut=shortcut, norm=False)
    for start, shortcut in [("random", 0), ("identity", 1)]
    for field, blocks in [("narrow", 0), ("wide", 6)]
}
facts = {
    name: (span(influence(network, 160)), l1_loss(network(flat[:6]), flat[:6]).item())
    for name, network in designs.items()
}
for name, (reach, change) in facts.items():
    print(f"{name:15} field {reach:3}, change {change:.2f}")

# %% tags=["check"]
for name, (reach, change) in facts.items():
    assert reach == (25 if "narrow" in name else 121)
    assert change < 0.2 if "identity" in name else change > 0.4

# %% tags=["plot"]
bias = recorded("cycle-bias")
NAMES = {name.capitalize().replace("-", ", "): name for name in designs}
show.slider(
    lambda name: first_few(
        {"$x$": flat, "$G(x)$": bias[NAMES[name]].pictures["output"], "Truth": twemoji}
    ),
    NAMES,
    "Start, field",
    caption="**New paint on the old shape.** The stone head should turn to face us, and the boat should "
    "grow its sails. No run does either, and one has collapsed altogether.",
    alt="Six flat emoji, their translations and their Twemoji partners. The translations have the "
    "shapes of the inputs, with other colours from a random start and similar ones from the identity. "
    "The random, wide run gives plain yellow squares.",
)
copying = bias["identity-narrow"].scores["input_overlap_with_partner"]
KEYS = ("overlap_with_input", "overlap_with_partner", "l1")
show.table(
    [(title, *(bias[name].scores[key] for key in KEYS)) for title, name in NAMES.items()]
    + [("Copy the input", 1.0, copying, l1_loss(flat, twemoji).item())],
    ["Start, field", "Overlap, input", "Overlap, partner", "Error to partner"],
    "**Recorded: 2,500 steps and one seed each**, on 150 held-out emoji. Overlap is the area that two "
    "silhouettes share, over the area that either covers. A true translator would score 1 with the partner.",
    digits=2,
)

# %% tags=["check"]
loose, dead, narrow, wide = (bias[name].scores for name in designs)
for run in (narrow, wide):
    assert run["overlap_with_input"] > 0.97 and abs(run["overlap_with_partner"] - copying) < 0.02
    assert run["change_l1"] < 0.1 and abs(run["l1"] - l1_loss(flat, twemoji)) < 0.02
assert loose["overlap_with_input"] > loose["overlap_with_partner"] > copying + 0.03
assert loose["l1"] > 1.2 * narrow["l1"] and loose["change_l1"] > 0.3
assert bias["random-wide"].pictures["output"].std(dim=(0, 2, 3)).max() < 0.02
assert abs(dead["overlap_with_partner"] - copying) < 0.02

# %% [markdown]
# **The start decides the colours.** From the identity, the generators adjust a few shades and stop,
# no nearer to the partners than a copy. From a random start, yellow faces turn blue, as a local
# $\tau$ would have them do.
#
# **The layout stays from either start.** The random, narrow run thickens the silhouettes, since
# Twemoji fill more of their frame, and that improves its overlap a little. But a change at the edge
# is all it is. The head still looks left.
#
# **A wider field did not buy a change of shape.** From the identity, a field of 121 pixels and one
# of 25 give almost the same pictures. Being able to see the whole emoji is no reason to redraw it.
#
# The remaining run, random and wide, **collapsed** to plain yellow, with its last tanh saturated. A
# deep generator with neither norms nor a shortcut can do that. It tells us nothing about receptive
# fields, and leaves that corner of the comparison open. It does warn us about the overlap score: a
# filled square does as well against the partners as a copy.
#
# These runs are short, and show a tendency, not an impossibility. To change shapes, one can try
# another bias, such as the bottleneck of DiscoGAN in [lesson 12](12-cyclegan.py), at the cost of
# the protection that this one offers.
#
# ## What to check in your own model
#
# | Failure | What does not reveal it | What can |
# |---|---|---|
# | Wrong pairing | Any of the losses | A few known pairs; several seeds |
# | Hidden message | A good round trip | Damage $G(x)$; change what it should forget |
# | Unchanged shape | A satisfied patch critic | Compare with copying the input |
#
# ## Exercises
#
# **1. Nothing but the orbit.** Let $(G, F)$ and $(G', F')$ both match the marginals and close both
# cycles exactly. Show that $G' = \tau \circ G$ for an invertible, measure-preserving $\tau$.
#
# :::{dropdown} Solution
# Take $\tau = G' \circ F$. Then $\tau \circ G = G'$, because $F$ undoes $G$. It preserves the
# measure, because $F$ takes $p_{\mathcal{Y}}$ to $p_{\mathcal{X}}$ and $G'$ takes that back to
# $p_{\mathcal{Y}}$. Its inverse is $G \circ F'$.
# :::
#
# **2. Are all mistakes equally likely?** Four modes can be paired in 24 ways, all with the same
# loss. Eight of them are turns or reflections of the square. How many of our randomly started runs
# do you expect among those eight? Count them.
#
# :::{dropdown} Solution
# Chance would put a third there, but nearly all are. A small new network is close to an affine map,
# and an affine map keeps opposite corners opposite. So even a plain perceptron has a bias. It
# raises the odds of the truth from 1 in 24 to about 1 in 8.
# :::

# %% tags=["solution"]
rigid = {tuple((first + way * k) % 4 for k in range(4)) for first in range(4) for way in (1, -1)}
count = sum(pairing.targets in rigid for pairing in pairings(G))
print(f"{count} of 24 runs turn or reflect the square.")
assert len(rigid) == 8 and count >= 17

# %% [markdown]
# **3. Jam the channel.** {cite:t}`bashkirova2019defense` add noise to the middle picture during
# training. Try `colour_to_grey(noise=0.06)`, which is about 8 levels. Does $G$ become honest?
#
# :::{dropdown} Solution
# It now passes the noise test, at the price of a much worse round trip. But the cycle still wants
# the colour, and noise rules out only the *faint* codes. A run can give up and let $F$ guess the
# colour from the brightness, or it can speak louder and leave a visible tint. The cure is to stop
# asking for the impossible: drop the cycle that starts in the richer domain, or give the missing
# information a channel of its own, like the style code of [lesson 16](16-stargan2.py).
# :::

# %% tags=["solution"]
jammed = colour_to_grey(noise=0.06)
after_jamming = torch.tensor([noise_test(*run) for run in jammed]).quantile(0.5, dim=0)
for name, scores, runs in [("Before", by_pixel, smugglers), ("After", after_jamming, jammed)]:
    shown = sum(tint(there(shaded[:48])).abs().mean() for there, _ in runs) / 5
    print(f"{name}: tint {shown:.3f}; colour error {scores[0]:.3f}, or {scores[2]:.3f} with noise")
assert after_jamming[2] < 1.25 * after_jamming[0] and 1.5 * clean < after_jamming[0] < colourless

# %% [markdown]
# **4. A critic that cannot see a layout.** Put two emoji far apart on a white page, and then
# exchange them. Can a PatchGAN be trained to prefer one page to the other? Does its instance norm
# help?
#
# :::{dropdown} Solution
# No. If no patch touches both emoji, or an emoji and the border, the two pages hold the same
# patches in another order. The loss is a mean over patches, so it is the same for any weights.
# Instance norm sees the whole page, but only through means and deviations, which ignore order too.
# (This is exact when the move is a multiple of the critic's stride.)
# :::

# %% tags=["solution"]
face, boat = (pad(flat[k], (48, 48, 48, 48), value=1.0) for k in (2, 0))
pages = torch.stack([torch.cat([face, boat], 2), torch.cat([boat, face], 2), face.repeat(1, 1, 2)])
scores = PatchGAN(width=8, halvings=2).double()(pages.double()).detach()
losses = [adversarial.least_squares_generator_loss(each).item() for each in scores]
print("Face and boat: {:.6f}. Boat and face: {:.6f}. Two faces: {:.6f}.".format(*losses))
assert math.isclose(losses[0], losses[1], abs_tol=1e-9) and abs(losses[0] - losses[2]) > 1e-7

# %% [markdown]
# ## Practice
#
# In [lab 4](../labs/4-cyclegan.py) you look for a hidden message in a CycleGAN of your own.
