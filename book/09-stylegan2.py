# %% [markdown]
# # 9 · StyleGAN2
#
# Here are two trained generators, and one act of vandalism. Deep inside each, at a single position
# near the top left corner, we add a large number to the features. Both pictures get a blot. But in
# one of them the *whole face* fades, far from the damage. Why? And why might a generator learn to
# do this to itself?

# %% tags=["plot"]
import math

import torch
from torch.nn import functional as F

import course_lib
from course_lib import ops, show
from course_lib.data import emoji, faces
from course_lib.data.recorded import recorded
from course_lib.metrics.neighbours import nearest
from course_lib.metrics.perceptual import deep_features
from course_lib.metrics.probe import read_factors
from course_lib.ops.modulation import modulated_weights
from course_lib.ops.resampling import upsample

torch.manual_seed(0)
models = {
    "StyleGAN": course_lib.load("stylegan-faces", "cpu"),
    "StyleGAN2": course_lib.load("stylegan2-faces", "cpu"),
}


def with_spike(model, height, count=1):
    """The first samples, with a spike of `height` deviations in the last 32 px layer's input."""

    def plant(layer, inputs):
        x = inputs[0].clone()
        x[:, :, 3, 3] += height * x.std((2, 3))
        return x, *inputs[1:]

    with model.generator.layers[-3].register_forward_pre_hook(plant):
        return model.render(model.codes(count))


HEIGHTS = (0, 30, 100, 300, 1000)
show.figure(
    show.grid(
        [[with_spike(model, height)[0] for height in HEIGHTS] for model in models.values()],
        rows=list(models),
        columns=["no spike", *(f"{height:,}" for height in HEIGHTS[1:])],
    ),
    caption="**One position can reach the whole picture, or only its neighbours.** We planted these "
    "spikes ourselves. Their heights are in standard deviations of the features.",
    alt="Two rows of a cartoon face with a growing blot in one corner. In the StyleGAN row the whole "
    "face washes out. In the StyleGAN2 row the face does not change.",
)

# %% [markdown]
# The published [StyleGAN](07-stylegan.py) needed no vandal. Its portraits often carry a small
# blemish like a drop of water on the lens. {cite:t}`karras2020stylegan2` followed this **droplet**
# back into the network, and found a spike in the feature maps from about 64 px onwards, even when
# the picture looked clean. A critic can see such a flaw, so the generator must be getting something
# in return.
#
# Their answer, StyleGAN2, makes three changes. Styles act on *weights*, and instance norm goes.
# Skip connections replace progressive growing. And a new penalty evens out the map from $w$ to the
# picture. We take them in turn.
#
# ## How to game a normalization
#
# Instance norm ([lesson 1](01-normalization.py)) hands on every channel with variance 1. Suppose
# that a convolution has found only faint evidence for "teeth" in this picture. After the norm,
# faint and strong look alike. The style then sets a new strength, but it is computed from $w$, and
# cannot see what the convolution found.
#
# There is a loophole, which lesson 1's last exercise found. Take a channel $x$ with $N$ positions,
# mean 0 and variance 1, and overwrite one position with a height $h$. The mean hardly moves, but
# the variance becomes
#
# $$
# \sigma^2 \approx 1 + \frac{h^2}{N} .
# $$
#
# The norm divides *every* position by $\sigma$. So the rest of the channel comes out with the
# strength
#
# $$
# a = \frac{1}{\sqrt{1 + h^2 / N}} .
# $$ (sg2-spike)
#
# One position has become a volume knob for all the others. The books still balance: the output has
# variance 1, of which the picture holds $a^2$ and the spike holds $1 - a^2$. Our channel below is
# the brightness of a face.

# %%
portrait = faces.draw(faces.random_factors(1, seed=0), size=64)
channel = ops.instance_norm(portrait.mean(1, keepdim=True))
N = channel.numel()


def spiked(height):
    x = channel.clone()
    x[..., 6, 6] = height
    return x


def strength(y):
    """The deviation of everything below the spike, as a share of what it was."""
    return (y[..., 7:, :].std() / channel[..., 7:, :].std()).item()


# %% tags=["plot"]
SPIKES = (0, 16, 32, 48, 64, 96, 128, 192, 256, 384)


def knob(height):
    x = spiked(height)
    y = ops.instance_norm(x)
    curve = show.plot("What is left of the face", (3, 2.1), xlabel="height $h$", ylim=(0, 1.08))
    heights = torch.linspace(0, 400, 101)
    curve.plot(heights, (1 + heights**2 / N).rsqrt(), label="predicted")
    curve.plot(height, strength(y), "o", color=show.MAGENTA, markersize=8, label="measured")
    curve.set_ylabel("strength $a$")
    curve.legend(loc="upper right")
    return show.grid(
        [x[0] / 2.5, y[0] / 2.5], columns=["before the norm", "after"], width=160
    ), curve


show.slider(
    knob,
    SPIKES,
    "Spike",
    start=6,
    caption="**One pixel turns down the other 4,095.** The spike is the white dot at the top left. It "
    "is far brighter than a screen can show.",
    alt="A grey face with one white pixel, the same face faded by instance norm, and a falling curve "
    "of its strength against the height of the spike.",
)

# %% tags=["check"]
for height in SPIKES:
    predicted = (1 + height**2 / N) ** -0.5
    assert math.isclose(strength(ops.instance_norm(spiked(height))), predicted, rel_tol=0.01)

# %% [markdown]
# ### Gradient descent finds the loophole
#
# Would training discover this? Let us ask for the impossible: an output of instance norm that
# equals the face at *half* strength. That target has variance $1/4$, so $3/4$ must go somewhere
# else. We start from noise and descend on the pixels, with the absolute error as the loss.


# %%
def descend(loss, steps=300):
    x, history = torch.randn_like(channel), []
    for step in range(steps + 1):
        x = ops.instance_norm(x.detach()).requires_grad_()
        y = ops.instance_norm(x)
        history.append(y.detach())
        (slope,) = torch.autograd.grad(loss(y - channel / 2), x)
        x = x - 0.3 * (1 - step / steps) * slope
    return history


history = descend(lambda error: error.abs().sum())
largest = history[-1].flatten().square().topk(10).values
print(f"Ten positions of {N:,} hold {largest.sum() / N:.0%} of the variance.")


# %% tags=["plot"]
def surplus(step):
    y = history[step]
    errors = show.plot("The error, pixel by pixel", (3, 2.1), xlabel="position", ylim=(0, 60))
    errors.plot(
        (y - channel / 2).abs().flatten().view(-1, 8).amax(1).numpy(), color=show.MAGENTA, lw=1
    )
    errors.set_xticks([0, 256, 512], ["0", "2,048", "4,096"])
    return show.grid([channel[0] / 5, y[0] / 2.5], columns=["wanted", "reached"], width=160), errors


show.slider(
    surplus,
    (0, 3, 10, 30, 60, 100, 200, 300),
    "Step",
    start=-1,
    caption="**Nobody asked for a spike.** Drag back to the start: the error is first everywhere, "
    "then in many specks, and at last in a handful of very tall ones.",
    alt="Noise turns into a faint face with a few specks, while the error gathers into a few tall "
    "spikes.",
)

# %% tags=["check"]
assert 0.65 < largest.sum() / N < 0.8
assert (history[-1] - channel / 2).abs().median() < 0.03

# %% [markdown]
# The surplus ends up in a few positions, and the face is almost exact everywhere else. The reason
# is the price. Spread over $k$ positions, a surplus of $\tfrac34 N$ needs a height of
# $\sqrt{3N/(4k)}$ at each, for a mean absolute error of $\sqrt{3k/(4N)}$. That is least at $k = 1$,
# and it falls as the map grows. A judge who forgives small areas makes spikes cheap, and cheapest
# at high resolution.
#
# This shows that the trick pays. That it is the generator's motive is the paper's hypothesis. Its
# evidence is that the droplets vanish when the norm does.
#
# ### Does our StyleGAN have a droplet?
#
# A droplet would show as a channel with most of its variance in one place that means nothing in the
# picture. Let us record the features of 32 samples, and find each layer's most concentrated
# channel.


# %%
def watch(model, modules, count=32):
    """The inputs and the output of each module, for the first samples."""
    calls = {module: [] for module in modules}
    hooks = [m.register_forward_hook(lambda m, *call: calls[m].append(call)) for m in modules]
    with torch.no_grad():
        pictures = model.synthesise(model.codes(count))
    for hook in hooks:
        hook.remove()
    return pictures, [calls[module][0] for module in modules]


def peak_share(x):
    """The share of each channel's variance that its strongest position holds, `(M, C)`."""
    return ops.instance_norm(x).square().amax((2, 3)) / x[0, 0].numel()


watched = {name: watch(model, model.generator.layers) for name, model in models.items()}

# %% tags=["plot"]
rows, shares = [], []
for pictures, calls in watched.values():
    maps = [output for _, output in calls[-5::2]]  # the last layers at 16, 32 and 64 px
    rows.append([pictures[0]])
    for x in maps:
        peaked = ops.instance_norm(x)[0, peak_share(x).mean(0).argmax()]
        rows[-1].append(peaked / peaked.abs().max())
    shares.append([peak_share(x).mean(0).max().item() for x in maps])
show.figure(
    show.grid(rows, rows=list(models), columns=["sample", "16 px", "32 px", "64 px"]),
    caption="**The most concentrated channels mark the eyes.** Each map is scaled to its own "
    "peak, with grey for its mean.",
    alt="A sample of each generator and three of its feature maps, which are bright at features of "
    "the face.",
)
show.table(
    [(name, *(f"{s:.0%}" for s in row)) for name, row in zip(models, shares, strict=True)],
    ["Generator", "16 px", "32 px", "64 px"],
    "**The share of those channels' variance in one position**, averaged over the samples.",
)

# %% tags=["check"]
assert all(at_32 < 0.4 and at_64 < 0.15 for _, at_32, at_64 in shares)
assert all(first > second for first, second in list(zip(*shares, strict=True))[:2])
assert len({m.record["step"] * m.settings.batch for m in models.values()}) == 1
for pictures, calls in watched.values():
    for _, x in calls[-5::2]:
        side, peaked = x.shape[2], ops.instance_norm(x)[:, peak_share(x).mean(0).argmax()]
        row, column = torch.unravel_index(peaked.abs().flatten(1).argmax(1), (side, side))
        assert abs(row.median() / side - 0.5) < 0.1  # level with the eyes
        if side == 16:
            yaw = read_factors(pictures.clamp(-1, 1))[:, faces.FACTORS.index("yaw")]
            assert torch.stack([column.float(), yaw]).corrcoef()[0, 1] > 0.6

# %% [markdown]
# We find no droplet. StyleGAN's channels are the more concentrated, but their peaks sit on the
# eyes, and move when the head turns. StyleGAN2, with no norm to cheat, has peaks in the same
# places. The published droplets *begin* at 64 px, where our generator ends, and come from far
# longer training. That is why we had to plant a spike.
#
# ## Put the style in the weights
#
# Follow one signal through StyleGAN: a style scales each channel, a convolution mixes the channels,
# and a norm rescales the result. StyleGAN2 drops the means from the first and last of these steps,
# and moves noise and bias to after the norm. What remains is a scale on each side of a convolution,
# and both can be moved into its kernel.

# %% tags=["plot"]
d = show.Diagram(16, 9.4)
d.text((0.1, 9), "StyleGAN", ha="left", weight="bold")
y = 7.2
scale = d.box((3, y), "scale, shift", show.STYLE, size=(3, 1))
conv = d.box((6.5, y), "conv", size=(1.8, 1))
rest = d.box((10, y), "noise, bias,\nleaky ReLU", size=(3, 1.4))
divide = d.box((13.6, y), "norm", show.MAGENTA, size=(1.8, 1))
d.chain(d.text((0.4, y), "$x$"), scale, conv, rest, divide, d.text((15.6, y), "$y$"))
d.arrow(d.text((4.9, 8.6), "$w$", show.STYLE), scale, colour=show.STYLE, via=[(3, 8.6)])
measure = d.box((13.6, 8.8), r"measure $\mu$, $\sigma$", show.MAGENTA, size=(3.4, 0.9))
d.arrow(rest, measure, colour=show.MAGENTA, via=[(10, 8.8)])
d.arrow(measure, divide, colour=show.MAGENTA)

d.text((0.1, 5.2), "StyleGAN2", ha="left", weight="bold")
y = 0.9
modulate = d.box((3, 2.7), "modulate", show.STYLE, size=(2.7, 1))
demodulate = d.box((6.9, 2.7), "demodulate", show.STYLE, size=(3.1, 1))
conv = d.box((6.9, y), "conv", size=(1.8, 1))
rest = d.box((11.2, y), "noise, bias,\nleaky ReLU", size=(3, 1.4))
d.chain(d.text((0.4, y), "$x$"), conv, rest, d.text((15.6, y), "$y$"))
d.arrow(d.text((0.4, 2.7), "$K$"), modulate)
d.chain(modulate, demodulate, conv, colour=show.STYLE)
affine = d.box((6.9, 4.3), "affine", show.STYLE, size=(1.9, 0.9))
d.arrow(d.text((9.3, 4.3), "$w$", show.STYLE), affine, colour=show.STYLE)
d.arrow(affine, modulate, "$s$", show.STYLE, via=[(3, 4.3)])
show.figure(
    d,
    caption="**Nothing measures the features any more.** Above, the divisor is computed from the "
    "signal that it divides. Below, it is computed from the kernel $K$ and the style alone.",
    alt="In StyleGAN, features are scaled, convolved, activated, measured and normalized. In "
    "StyleGAN2, the style modulates the kernel, which is demodulated and then used in the convolution.",
)

# %% [markdown]
# Write $K_{ijk}$ for the weight from input channel $i$ to output channel $j$, at tap $k$ of the
# $3 \times 3$ window, and $x_{ik}$ for the input under that tap. An affine map of $w$ gives one
# scale $\Style{s_i}$ for each input channel. At one position, the output is
#
# $$
# y_j = \sum_{i,k} K_{ijk} \, (\Style{s_i} \, x_{ik}) .
# $$
#
# Move the brackets, and the style belongs to the kernel. This is **modulation**:
#
# $$
# K'_{ijk} = \Style{s_i} \, K_{ijk} .
# $$ (sg2-modulate)
#
# A style can be large, and the gains of successive layers multiply. So we still need to undo its
# effect on the overall size, but now we *predict* that effect. Suppose that the inputs are
# independent, with variance 1. The variances of independent terms add, and so
#
# $$
# \operatorname{Var} y_j = \sum_{i,k} \bigl(K'_{ijk}\bigr)^2 .
# $$ (sg2-variance)
#
# Dividing by the root of this restores variance 1. That too can be done to the kernel, and it is
# called **demodulation**:
#
# $$
# K''_{ijk} = \frac{K'_{ijk}}{\sqrt{\sum_{i',k'} \bigl(K'_{i'jk'}\bigr)^2 + \epsilon}} .
# $$ (sg2-demodulate)
#
# ```{literalinclude} ../course_lib/ops/modulation.py
# :pyobject: modulated_weights
# ```
#
# Each output channel's filter becomes a unit vector, and the style can only turn it. With two
# inputs, weights $(1, 2)$ and style $(3, 2)$, modulation gives $(3, 4)$, whose length is 5.

# %%
kernel, style = torch.tensor([1.0, 2.0]).view(1, 2, 1, 1), torch.tensor([[3.0, 2.0]])
print(modulated_weights(kernel, style).flatten())

# %% [markdown]
# Now every picture has a kernel of its own, which is awkward for a batch. So the library moves the
# brackets back. In the terms of [lesson 4](04-attention.py), it applies one diagonal $\Style{T}$
# before a shared convolution, and another after it.
#
# ```{literalinclude} ../course_lib/ops/modulation.py
# :pyobject: modulated_conv2d
# ```
#
# ### Why a spike is now useless
#
# There is no $x$ in equation {eq}`sg2-demodulate`. For a given style, what remains is an ordinary
# convolution, which is linear and local. A spike adds its own footprint to the output, and does
# nothing else. Nor is there a need for one: a faint input now gives a faint output.
#
# Return to the opening picture, and measure the change in its bottom half, far from the spike.

# %%
far_change = {}
for name, model in models.items():
    change = with_spike(model, 1000, count=8) - with_spike(model, 0, count=8)
    far_change[name] = change[:, :, 32:].abs().mean().item()
    print(f"{name}: the bottom half changes by {far_change[name]:.3f}.")

# %% tags=["check"]
assert torch.allclose(modulated_weights(kernel, style).flatten(), torch.tensor([0.6, 0.8]))
assert far_change["StyleGAN"] > 0.05 and far_change["StyleGAN2"] < 5e-4
x, kernel, style = torch.randn(1, 5, 8, 8), torch.randn(4, 5, 3, 3), torch.randn(1, 5)
slow = F.conv2d(x, modulated_weights(kernel, style)[0], padding=1)
assert torch.allclose(ops.modulated_conv2d(x, kernel, style), slow, atol=1e-4)
assert torch.allclose(ops.modulated_conv2d(x / 10, kernel, style), slow / 10, atol=1e-4)

# %% [markdown]
# ### Is the variance really 1?
#
# We assumed independent inputs. Let us test that on the trained generator's last 32 px layer, with
# its own kernel and styles. First we feed it white noise. Then we feed it its real input,
# standardised, so that independence is the only assumption left to fail.

# %%
model = models["StyleGAN2"]
layer = model.generator.layers[-3]
(features, w, _), _ = watched["StyleGAN2"][1][-3]
kernel, style = layer.scaled_weight().detach(), 1 + layer.affine(w).detach()


def deviations(x, demodulate=True):
    y = ops.modulated_conv2d(x, kernel, style, demodulate)
    return y[:, :, 1:-1, 1:-1].std((2, 3)).flatten()  # away from the padding


white = torch.randn_like(features)
spreads = {
    "noise, modulated only": deviations(white, demodulate=False),
    "noise, demodulated": deviations(white),
    "real features, demodulated": deviations(ops.instance_norm(features)),
}

# %% tags=["plot"]
axes = show.plot("The deviation of each output channel", (4.6, 2.7), xscale="log", yticks=[])
axes.set(xlim=(0.3, 30), ylim=(0, 3.1))
edges = torch.logspace(math.log10(0.3), math.log10(30), 90)
ranges = {name: s.quantile(torch.tensor([0.05, 0.5, 0.95])).tolist() for name, s in spreads.items()}
for floor, name, colour in zip(
    (2, 1, 0), spreads, (show.GREY, show.INK, show.MAGENTA), strict=True
):
    counts = spreads[name].histogram(edges).hist
    axes.stairs(
        floor + 0.65 * counts / counts.max(), edges, baseline=floor, fill=True, color=colour
    )
    axes.axhline(floor, color=colour, lw=0.7)
    axes.text(29, floor + 0.08, name.replace(", ", ",\n"), color=colour, ha="right", va="bottom")
axes.set_xticks([0.3, 1, 3, 10], ["0.3", "1", "3", "10"])
axes.spines["left"].set_visible(False)
axes.minorticks_off()
show.figure(
    axes,
    caption="**Exact for noise, rough for pictures.** Each histogram counts every channel of 32 "
    "samples, and is scaled to its own peak.",
    alt="Three histograms. With modulation alone the deviations are spread out above 1. With "
    "demodulation they stand at 1 for noise, and spread on both sides of 1 for real features.",
)
show.table(
    [(name, *row) for name, row in ranges.items()],
    ["Input", "5%", "Median", "95%"],
    "**Quantiles of those deviations.**",
    digits=2,
)

# %% tags=["check"]
modulated, promised, real = ranges.values()
assert 0.93 < promised[0] < promised[2] < 1.07 and modulated[1] > 1.5
assert 1.5 < real[2] / real[0] < 4 and 0.6 < real[1] < 1.7

# %% [markdown]
# For noise the argument holds, to within sampling error. Real features are not independent:
# neighbouring positions are alike, and so are some channels. Their terms reinforce or cancel. The
# deviations still gather around 1, but the large ones are about twice the small ones.
#
# So demodulation is a weaker promise than instance norm, and that is its virtue. It removes the
# style's overall gain, and leaves each channel free to say how much it has found.
#
# ## Skips in place of growth
#
# Progressive growing made each resolution, for a while, the output. The paper argues that this
# teaches the coarse layers to draw fine detail, tied to their own grid: as a head turns, the teeth
# stay facing the camera, and then jump.
#
# StyleGAN2 trains at full size from the first step. Each resolution has a way out to RGB, a
# modulated $1 \times 1$ convolution with output $o_n$ at $n$ pixels a side. The picture is their
# running sum, $g_{64}$ in our model:
#
# $$
# g_4 = o_4, \qquad g_{2n} = \operatorname{Up}(g_n) + o_{2n} .
# $$ (sg2-skips)
#
# ```{literalinclude} ../course_lib/nets/stylegan2.py
# :pyobject: StyleGAN2Generator.forward
# :dedent:
# ```

# %% tags=["plot"]
pictures, calls = watch(model, model.generator.to_rgb)
outputs = [output for _, output in calls]
sums = [outputs[0]]
for output in outputs[1:]:
    sums.append(upsample(sums[-1]) + output)

d = show.Diagram(16, 9.3)
w_in = d.text((0.5, 8.8), "$w$", show.STYLE)
d.arrow(w_in, (14.4, 8.8), colour=show.STYLE, head=False)
block = total = None
for place, (output, running) in enumerate(zip(outputs, sums, strict=True)):
    x, side = 2 + 3.1 * place, output.shape[2]
    before, block = block, d.box((x, 7.5), f"{side} px", size=(2, 1.1))
    d.arrow((x, 8.8), block, colour=show.STYLE)
    added = d.picture((x, 5), output[0])
    d.arrow(block, added)
    plus = d.circle((x, 3.1), "+", size=0.7)
    d.arrow(added, plus)
    last, total = total, d.picture((x, 1.2), running[0])
    d.arrow(plus, total)
    if place:
        d.arrow(before, block)
        d.arrow(last, plus, via=[(x - 1.55, 1.2), (x - 1.55, 3.1)])
d.text((0.45, 5), "$o_n$")
d.text((0.45, 1.2), "$g_n$")
show.figure(
    d,
    caption="**The generator, with its real signals.** The first block starts from a learned constant, "
    "and each receives noise too. The middle row is what each resolution adds, with grey for zero. The "
    "bottom row is the sum so far.",
    alt="Five blocks from 4 to 64 pixels, each steered by w. Each gives an RGB picture that is added "
    "to the enlarged sum of the earlier ones, ending in a face.",
)

# %% tags=["check"]
assert torch.allclose(sums[-1], pictures, atol=1e-4)
assert model.settings.r1_interval == model.settings.path_interval == 8

# %% [markdown]
# Every resolution now has a short path to the loss, which is what growing was for. No schedule says
# which should matter when. The network has settled on blurred colour from the coarse blocks, and
# edges from the fine ones.
#
# The critic gets short paths too: each of its blocks adds a shrunken copy of its input to its
# output, as in a residual network {cite:p}`he2016resnet`.
#
# ## An even map from $w$ to the picture
#
# [Lesson 8](08-latent-spaces.py) measured how fast a picture changes along a path in $\mathcal{W}$.
# The paper noticed that malformed pictures tend to lie where it changes fast. But we cannot simply
# minimise that speed, because the slowest generator draws one picture for every $w$.
#
# So ask for an *even* speed. A small step $\delta$ changes the picture $g(w)$ by $J\delta$, where
# $J = \partial g / \partial w$ is the *Jacobian*, the matrix of every pixel's derivative with
# respect to every entry of $w$. We would like $\lVert J\delta \rVert$ to depend on the length of
# the step, and neither on its direction nor on where it starts.
#
# $J$ has a row for every pixel, and is too costly to form. Instead draw a picture $r$ of white
# noise and differentiate one number:
#
# $$
# \nabla_w \langle g(w), r \rangle = J^\top r .
# $$ (sg2-vjp)
#
# This is a *vector–Jacobian* product, which is what one backward pass computes. (A Jacobian–vector
# product, $J\delta$, goes the other way.) The **path-length penalty** asks that its length be
# always the same:
#
# $$
# \mathcal{L}_{\text{path}} = \mathbb{E}_{w, r} \bigl( \lVert J^\top r \rVert - \bar\ell \, \bigr)^2 .
# $$ (sg2-path)
#
# Nobody chooses the target $\bar\ell$. It is a running average of the lengths seen so far.
#
# ```{literalinclude} ../course_lib/methods/stylegan2.py
# :pyobject: StyleGAN2.path_term
# :dedent:
# ```
#
# Each layer has its own copy of $w$, and `path_lengths` averages their squared gradients.
#
# ### What the penalty wants
#
# With $\bar\ell$ at the mean, the penalty is the *variance* of $\ell = \lVert J^\top r \rVert$. A
# variance over two random things splits in two, the variance of the means and the mean of the
# variances:
#
# $$
# \mathcal{L}_{\text{path}} = \operatorname{Var}_w \mathbb{E}_r \ell + \mathbb{E}_w
# \operatorname{Var}_r \ell .
# $$ (sg2-path-split)
#
# The first term wants the same speed in every *place*. To read the second, let $J$ stretch its
# principal directions by $\sigma_1, \sigma_2, \dots$, its singular values. White noise looks the
# same in any basis, so
#
# $$
# \ell^2 = \sum_i \sigma_i^2 \, \rho_i^2 ,
# $$
#
# with independent standard normal $\rho_i$. If one $\sigma_i$ dominates, $\ell$ is as erratic as a
# single draw. If all are equal, the draws average out. So the second term wants the same speed in
# every *direction*.
#
# The lecture notes {cite:p}`ye2026notes` say that the penalty and the perceptual path length
# measure the same quantity. They do not. The path length is a mean squared speed, in a network's
# features. The penalty is a variance, in pixels. Even with the same distance for both, one can
# change while the other stands still. Take a linear generator in two dimensions, with
# $\sigma_1^2 + \sigma_2^2 = 2$.

# %%
start, end, r = torch.randn(3, 200_000, 2)


def linear_generator(share):
    """Its Jacobian, when the first direction has this share of the squared stretch."""
    return torch.diag(torch.tensor([2 * share, 2 - 2 * share]).sqrt())


def path_length_and_penalty(J):
    squared_speeds = ((end - start) @ J.T).square().sum(1)
    return squared_speeds.mean().item(), (r @ J).norm(dim=1).var().item()


# %% tags=["plot"]
def stretch(share):
    J, turn = linear_generator(share), torch.linspace(0, 2 * math.pi, 101)
    circle = torch.stack([turn.cos(), turn.sin()], dim=1)
    steps = show.plane("Where unit steps land", limit=1.6, size=2.2)
    steps.plot(*circle.T, color=show.GREY, lw=1, ls="--")
    steps.plot(*(circle @ J.T).T, color=show.MAGENTA)
    length, penalty = path_length_and_penalty(J)
    title = f"Path length {length:.1f}, penalty {penalty:.2f}"
    lengths = show.plot(title, (3.4, 2.45), xlabel=r"length $\ell$", xlim=(0, 4), ylim=(0, 0.7))
    counts, edges = (r @ J).norm(dim=1).histogram(40, range=(0, 4), density=True)
    lengths.stairs(counts, edges, fill=True, color=show.MAGENTA, alpha=0.6)
    return steps, lengths


show.slider(
    stretch,
    (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0),
    "Share",
    start=4,
    caption="**The same path length, a different penalty.** As one direction takes a larger share of "
    "the stretch, the lengths spread out. The penalty rises from $2 - \\pi/2$ to $2 - 4/\\pi$, and the "
    "path length stays at 4.",
    alt="A circle is squashed into an ellipse, and the histogram of lengths grows wider.",
)

# %% tags=["check"]
for share, expected in ((0.5, 2 - math.pi / 2), (1.0, 2 - 4 / math.pi)):
    length, penalty = path_length_and_penalty(linear_generator(share))
    assert abs(length - 4) < 0.05 and abs(penalty - expected) < 0.015

# %% [markdown]
# ### Lazy penalties
#
# The penalty holds a gradient, so training on it means differentiating twice. The same is true of
# the critic's [R1](06-adversarial-training.py). StyleGAN2 saves time by applying each only every
# $k$ steps, in an update of its own, multiplied by $k$. Adam's rate is scaled by $k/(k+1)$ to allow
# for the extra update.
#
# For R1, $k = 16$. For the path length it is 8 in the paper and 4 in the authors' code, which uses
# half a batch as well. Our 64 px models use 8 for both.
#
# ### What it changes in practice
#
# We trained a smaller StyleGAN2 on the faces, at 32 px, with and without the penalty, from two
# seeds. That is too long for a page, so these results are **recorded**: a script made them
# beforehand, and the library keeps its scores and pictures.
#
# The *spread* is the deviation of $\ell$ divided by its mean. The **Fréchet distance** says how far
# the samples are from real faces. It fits a Gaussian to the deep VGG features of each set, and
# takes the least cost $W_2^2$ between the two, by the formula of [lesson 3](03-wct.py).

# %% tags=["plot"]
runs = recorded("path-length")
labels = {
    f"{kind}-{n}": f"{kind.capitalize()}, seed {n}" for n in (0, 1) for kind in ("with", "without")
}
MEASURES = ("jacobian_spread", "path_length_w", "frechet_distance")
show.table(
    [(label, *(runs[run].scores[key] for key in MEASURES)) for run, label in labels.items()],
    ["Penalty", "Spread", "Path length", "Fréchet distance"],
    "**Lower is better in each column.** The last two are measured in VGG features, on 256 samples.",
    digits=2,
)
show.figure(
    show.grid(
        [runs[run].pictures["path"] for run in ("with-0", "without-0")],
        rows=["With", "Without"],
        width=64,
    ),
    caption="**A straight path in $\\mathcal{W}$**, between the first two samples of each model from "
    "seed 0. Both are smooth: the penalty's effect is not one that leaps to the eye.",
    alt="Two rows of small faces, each changing gradually from left to right.",
)

# %% tags=["check"]
spread, length, quality = (
    [runs[f"with-{n}"].scores[key] / runs[f"without-{n}"].scores[key] for n in (0, 1)]
    for key in MEASURES
)
assert all(0.55 < ratio < 0.8 for ratio in spread)
assert all(0.9 < ratio < 1.1 for ratio in length) and min(quality) < 1 < max(quality)

# %% [markdown]
# The penalty does what it says: in both seeds the spread falls by about a third. The perceptual
# path length hardly moves, and the distance to the real faces improves in one seed and worsens in
# the other. On photographs, after long training, the paper does find shorter paths. That is a
# finding, and our runs show that it does not follow from the formula.
#
# ## New pictures, or old ones?
#
# Few people have thousands of pictures to train on. So we took the generator of faces and trained
# it further on just 320 smileys: 80 expressions, each in four styles of emoji. A critic soon learns
# so small a set by heart, and so we shift and mask what it sees, which is called *augmentation*
# {cite:p}`zhao2020diffaugment`.
#
# A generator could win this game by copying, and no critic would object. The test is to find each
# sample's nearest training picture. Training mirrors pictures at random, so we try each sample both
# ways round. And "near" needs a scale: we use 40 real smileys that training never saw.

# %%
painter = course_lib.load("stylegan2-emoji", "cpu")
samples = painter.sample(64, truncation=1)
training, held_out = (
    torch.tensor(emoji.smileys(split)).permute(0, 3, 1, 2) / 127.5 - 1
    for split in ("train", "test")
)


def neighbours(pictures, known, describe):
    """The distance to the nearest training smiley, either way round, and that smiley."""
    gaps, found = nearest(describe(torch.cat([pictures, pictures.flip(3)])), known)
    gaps, mirrored = gaps.view(2, -1).min(0)
    twins = training[found.view(2, -1).gather(0, mirrored[None])[0]]
    return gaps, torch.where(mirrored.bool().view(-1, 1, 1, 1), twins.flip(3), twins)


found = {}
for space, describe in {"pixels": lambda x: x.flatten(1), "VGG": deep_features}.items():
    known = describe(training)
    found[space] = [neighbours(x, known, describe) for x in (samples, held_out)]

# %% tags=["plot"]
closest = found["VGG"][0][0].argsort()[:3].tolist()
picked = [0, 1, 2, *closest]
show.figure(
    show.grid(
        [samples[picked], *(found[space][0][1][picked] for space in found)],
        rows=["Sample", "By pixels", "By VGG"],
        columns=["no. 1", "no. 2", "no. 3", "closest", "2nd", "3rd"],
    ),
    caption="**Samples and their nearest training smileys.** On the left are the first three samples. On "
    "the right are the three of 64 that come closest to a training picture in VGG features.",
    alt="Six generated emoji, each above the training emoji nearest to it in pixels and in features.",
)
panels = []
for space, ((fake, _), (real, _)) in found.items():
    axes = show.plot(f"Distance in {space}", (3.2, 2.2), xlabel="to the nearest training smiley")
    for gaps, dashes, label in ((real, ":", "held out"), (fake, "-", "samples")):
        gaps = gaps / real.median()
        axes.ecdf(gaps, linestyle=dashes, label=label)
    axes.set(xlim=(0, 2), ylabel="share within it")
    axes.legend(loc="lower right")
    panels.append(axes)
show.figure(
    *panels,
    caption="**A copy would lie near zero.** The unit is the median distance of a held-out smiley.",
    alt="Cumulative distributions of the distance to the nearest training smiley, for samples and for "
    "held-out smileys. Neither starts near zero.",
)
ratios = {
    space: (fake.median() / real.median()).item() for space, ((fake, _), (real, _)) in found.items()
}
print("Median distance of the samples:", ", ".join(f"{r:.2f} in {s}" for s, r in ratios.items()))

# %% tags=["check"]
assert len(training) == painter.record["description"]["examples"] == 320 and len(held_out) == 40
assert all(0.7 < ratio < 1.3 for ratio in ratios.values())
assert all(fake.min() > real.min() for (fake, _), (real, _) in found.values())
assert (
    neighbours(training[:4].flip(3), known, deep_features)[0].max()
    < 0.01 * found["VGG"][1][0].median()
)

# %% [markdown]
# The samples lie about as far from the training set as unseen smileys do, and none comes as close
# as the closest of those. So they are not copies. But look before you call them inventions. Some
# are wobbly versions of one training picture, and others are far from everything because they are
# malformed. This test can catch a copy, and cannot certify an idea.
#
# ## Where it fails
#
# **Better design, modest gain.** Here are our two generators of faces, after equally many pictures.

# %% tags=["plot"]
scores = {
    name: {key: row["model"] for key, row in m.record["scores"]["samples"].items()}
    for name, m in models.items()
}
perfect = {key: row["real against real"] for key, row in model.record["scores"]["samples"].items()}
show.table(
    [(name, *row.values()) for name, row in (scores | {"Real faces": perfect}).items()],
    ["Samples", "Fréchet distance", "Precision", "Recall"],
    "**One short run of each**, scored against held-out faces in VGG features.",
    digits=2,
)

# %% tags=["check"]
assert list(perfect) == ["frechet_distance", "precision", "recall"]
old, new = (row["frechet_distance"] for row in scores.values())
assert (
    old / new
    < runs["with-1"].scores["frechet_distance"] / runs["with-0"].scores["frechet_distance"]
)
assert 0.5 < new / old < 1 and new > 3 * perfect["frechet_distance"]

# %% [markdown]
# StyleGAN2 is a little ahead, and both are far from the real faces. The gap between them is
# proportionally smaller than the one between the two seeds of our recorded runs. Demodulation cures
# a disease of large generators, and ours had not caught it.
#
# **Small data is still small.** A head start and augmentation give recognisable smileys from 320
# pictures. They do not give clean ones.
#
# **Even is not disentangled.** Rotate $\mathcal{W}$, and $\lVert J^\top r \rVert$ stays the same.
# So the penalty has no opinion on which direction should mean what. Pose and colour still share one
# code, and [lesson 10](10-sni-and-diagonal-gan.py) gives them one each.
#
# ## Exercises
#
# **1. What a style cannot do.** Multiply a whole style $\Style{s}$ by a number $t \neq 0$. What
# happens to a demodulated layer? Why are the ways out to RGB modulated, but not demodulated?
#
# :::{dropdown} Solution
# In equation {eq}`sg2-demodulate` the numerator gains a factor $t$ and the denominator
# $\lvert t \rvert$. Only the sign survives, so a style controls the *proportions* of the inputs. At
# the way out we want more. Each colour's filter would otherwise have length 1 in every picture, and
# the style could not turn a colour, or a whole resolution, up or down.
# :::

# %% tags=["solution"]
once = ops.modulated_conv2d(white, kernel, style)
assert torch.allclose(ops.modulated_conv2d(white, kernel, -7 * style), -once, atol=1e-3)

# %% [markdown]
# **2. The tallest spike.** How large can one output of instance norm be, on a map of $N$ positions?
# What do the others look like then?
#
# :::{dropdown} Solution
# Let it be $u$. The mean is 0, so the other $N - 1$ add up to $-u$, and their squares add up to at
# least $u^2/(N-1)$, with equality when they are all alike. All the squares add up to $N$, so
# $u \le \sqrt{N - 1}$. At that limit the rest of the map is flat, and the picture is gone.
# :::

# %% tags=["solution"]
assert math.isclose(ops.instance_norm(spiked(1e6)).max(), math.sqrt(N - 1), rel_tol=1e-3)

# %% [markdown]
# **3. Another judge.** Repeat the descent towards the half-strength face with the *squared* error.
# Predict the result first.
#
# :::{dropdown} Solution
# There is no spike. The output $y$ has a fixed length, so for the target $x/2$ the squared error is
# a constant minus $\langle y, x \rangle$. That is least at $y = x$: the face at full strength. The
# squared error charges as much for a surplus in one place as for the same surplus spread out. A
# spike needs both a norm to cheat and a judge who forgives it.
# :::

# %% tags=["solution"]
reached = descend(lambda error: error.square().sum())[-1]
print(f"The strength is {strength(reached):.2f}; the largest output is {reached.abs().max():.1f}.")
assert torch.allclose(reached, channel, atol=0.01)

# %% [markdown]
# **4. How wrong can the prediction be?** A demodulated filter has $n$ weights, and its inputs have
# variance 1 but may be correlated. What range can the output's variance take?
#
# :::{dropdown} Solution
# For a unit filter $v$ and a correlation matrix $R$, the variance is $v^\top R v$. It lies between
# the least and the greatest eigenvalue of $R$. These are non-negative and add up to $n$, so the
# range is from 0 to $n$. Both ends occur when all the inputs are equal: a filter that sums to zero
# gives 0, and one with equal weights gives $n$.
# :::
#
# **5. Gaming the penalty.** Let the mapping network multiply $w$ by 10, and let every affine map
# divide it by 10 again. What happens to the pictures, to the perceptual path length, and to
# $\mathcal{L}_{\text{path}}$? How should we compare the evenness of two generators?
#
# :::{dropdown} Solution
# The pictures are the same, and so are the paths between them and their length. But $J$ is ten
# times smaller, so the penalty is a hundred times smaller, with nothing made more even. Compare the
# deviation of $\ell$ *divided by its mean*, which has no units. That is the spread in our table.
# :::
#
# ## Practice
#
# [Lab 2](../labs/2-stylegan2.py) trains a StyleGAN2, and [assignment 3](assignments.md) covers the
# StyleGANs.
