# %% [markdown]
# # 20 · Beyond this book
#
# Architectures change faster than books do. Here are four layers that we have not met, each of which
# steers a network with something from outside: a question, a map, a class or a sentence. Can we
# read them with what we already know?

# %% tags=["plot"]
import torch
from torch import nn
from torch.nn import functional as F

from course_lib import ops, show
from course_lib.data.pictures import open_picture, square, to_tensor
from course_lib.data.samples import sample_path
from course_lib.ops.attention import as_maps, as_rows, attention_weights

torch.manual_seed(0)
photo = to_tensor(square(open_picture(sample_path("castle")), 320))
pixels = as_rows(photo)
few = torch.tensor([20, 70, 120, 170, 230, 290]) * 320 + 130  # down one column of the picture
identity, ones = torch.eye(6), torch.ones(6, 1)


def panel(title, told, rows, *terms):
    """A result above its matrices. A term is a list of (name, matrix), and terms are added."""
    d = show.Diagram(7.8, 10.2)
    d.text((3.9, 9.8), title, weight="bold")
    d.picture((3.9, 6.35), as_maps(rows, like=photo).clamp(-1, 1), size=5.9)
    d.text((3.9, 2.95), told, show.GREY)
    width = sum(0.2 * m.shape[1] + 0.12 for term in terms for _, m in term) + 0.5 * (len(terms) - 1)
    left = 3.96 - width / 2
    for number, term in enumerate(terms):
        if number:
            d.text((left + 0.19, 1.65), "$+$")
            left += 0.5
        for name, matrix in term:
            colour = {"A": show.CONTENT, "T": show.STYLE, "B": show.GREY}.get(name[0], show.INK)
            middle = left + 0.1 * matrix.shape[1]
            d.matrix((middle, 1.65), matrix.abs() / matrix.abs().max(), colour, cell=0.2)
            d.text((middle, 0.6), f"${name}$", colour)
            left += 0.2 * matrix.shape[1] + 0.12
    return d


gains = torch.tensor([[0.9, 0.7, 0.45], [0.35, 0.45, 0.6]])  # sunset, and moonlight
biases = torch.tensor([[0.25, -0.1, -0.45], [-0.55, -0.4, -0.05]])
film = panel(
    "FiLM",
    "one style everywhere",
    gains[0] * pixels + biases[0],
    [("A", identity), ("X", pixels[few]), ("T", gains[0].diag())],
    [("B", ones * biases[0])],
)

steps = torch.arange(320)
labels = ((steps[:, None] - 135) ** 2 + (steps - 140) ** 2 > 100**2).flatten().long()
standard = as_rows(ops.instance_norm(photo[None]))[0]
spade = panel(
    "SPADE",
    "one style for each label",
    0.6 * gains[labels] * standard + biases[labels],
    *(
        [
            (f"A_{k + 1}", (labels[few] == k).float().diag()),
            (r"\hat X", standard[few]),
            (f"T_{k + 1}", gains[k].diag()),
        ]
        for k in range(2)
    ),
    [("B", biases[labels[few]])],
)

padded = F.pad(pixels, (0, 1))
scales = (padded.var(1, correction=0) + 1e-3).rsqrt()
gain, bias = F.pad(0.7 * gains[0], (0, 1)), F.pad(biases[0] / 2, (0, 1))
adaptive = panel(
    "Adaptive layer norm",
    "each position is rescaled first",
    F.layer_norm(padded, [4], gain, bias, eps=1e-3)[:, :3],
    [("A", scales[few].diag()), ("X", padded[few]), ("T", (torch.eye(4) - 1 / 4) @ gain.diag())],
    [("B", ones * bias)],
)

# Each word seeks the pixels of one colour (sky, wall, roof, leaves), and hands over another.
sought = torch.tensor([[0.1, 0.45, 0.85], [0.7, 0.7, 0.7], [-0.4, -0.4, -0.3], [-0.5, -0.35, -0.8]])
words = torch.tensor(
    [[0.9, -0.05, -0.25], [1, 0.85, 0.5], [-0.35, -0.75, -0.2], [-0.9, -0.3, -0.2]]
)
keys = torch.cat([2 * sought, -sought.square().sum(1, keepdim=True)], dim=1)
choices = attention_weights(F.pad(pixels, (0, 1), value=1), keys, "dot", temperature=0.06)
text = panel(
    "Text cross-attention",
    "each position picks a word",
    choices @ words,
    [("A", choices[few]), ("S", words), ("T", torch.eye(3))],
)
show.figure(
    *(film, spade, adaptive, text),
    caption="**Four layers, applied to the colours of one photograph.** We set their conditions by "
    "hand. SPADE's two labels are the inside and the outside of a circle, and each word is a colour. "
    "The layer norm is given a fourth channel of zeros, or it would keep only the hues. "
    "Below each picture are the layer's factors for six of its pixels.",
    alt="A castle four times: tinted orange all over, orange inside a circle and blue outside it, "
    "with its light and shade flattened, and repainted in four flat colours. Under each are shaded matrices.",
)

# %% [markdown]
# We can, by asking two things of each. Which factor of [lesson 4](04-attention.py)'s equation
#
# $$
# Y = \Content{A} \, X \, \Style{T} + B
# $$
#
# does the layer set, and from what does it compute that factor? We build each layer in plain PyTorch,
# with random weights, and check our answer against it. `X` holds the features `x` as a matrix, and
# `condition` is the vector that steers.

# %%
N, C = 5 * 6, 8
x, condition = torch.randn(1, C, 5, 6), torch.randn(4)
X = as_rows(x)[0]


def compare(ours, theirs):
    error = (ours - theirs).abs().max()
    print(f"Largest error: {error:.0e}")
    assert error < 1e-4


# %% [markdown]
# ## FiLM
#
# *Feature-wise linear modulation* {cite:p}`perez2018film` was made to answer questions about a
# picture. A small network turns the question into a gain $\Style{\gamma}$ and a bias
# $\Style{\beta}$ for each channel of the picture's features:
#
# $$
# \begin{aligned}
# \Content{A} &= I, \qquad \Style{T} = \operatorname{diag}(\Style{\gamma}), \\
# B &= \mathbf{1}_N \Style{\beta}^\top .
# \end{aligned}
# $$ (beyond-film)

# %%
gain, bias = nn.Linear(4, 2 * C)(condition).chunk(2)
plain = gain[:, None, None] * x + bias[:, None, None]

A, T, B = torch.eye(N), gain.diag(), bias.expand(N, C)
compare(A @ X @ T + B, as_rows(plain)[0])

# %% [markdown]
# Put an instance norm in front, and this is the style of [StyleGAN](07-stylegan.py). Like that, it
# cannot address a position.
#
# ## SPADE
#
# *Spatially adaptive normalization* {cite:p}`park2019spade` paints a scene from a label map, as
# [Pix2Pix](11-pix2pix.py) does. It starts from a fault that we saw in
# [StarGAN](15-radialgan-and-stargan.py): instance norm erases a label that is the same everywhere.
# So the map enters *after* the norm. Convolutions turn it into a gain and a bias for every position
# and every channel. With $\hat X$ for the normalized features,
#
# $$
# Y_{nc} = \gamma_{nc} \, \hat X_{nc} + B_{nc} .
# $$
#
# Here one term is not enough. A diagonal $\Content{A}$ and a diagonal $\Style{T}$ give the gains
# $a_n t_c$, a matrix of rank one. But the singular value decomposition writes any $\gamma$ as a sum
# of at most $C$ such matrices, and so
#
# $$
# Y = \sum_r \Content{A_r} \, \hat X \, \Style{T_r} + B ,
# $$ (beyond-spade)
#
# with every factor diagonal. Each term is a gate of [Diagonal GAN](10-sni-and-diagonal-gan.py) with
# a style of its own. If the gains depend only on a position's own label, as in the figure, there is
# one term for each label, and $\Content{A_r}$ is that label's mask.

# %%
label_map = F.one_hot(torch.randint(3, (1, 5, 6)), 3).movedim(-1, 1).float()
read = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 2 * C, 3, padding=1))
change, bias = read(label_map).chunk(2, dim=1)
plain = (1 + change) * F.instance_norm(x) + bias

normalized, B = as_rows(ops.instance_norm(x))[0], as_rows(bias)[0]
where, sizes, how = torch.linalg.svd(as_rows(1 + change)[0], full_matrices=False)
terms = [a.diag() @ normalized @ t.diag() for a, t in zip((where * sizes).T, how, strict=True)]
compare(sum(terms) + B, as_rows(plain)[0])

# %% tags=["check"]
assert len(terms) == C and (terms[0] + B - as_rows(plain)[0]).abs().max() > 0.05
one_label = nn.Conv2d(3, C, 1)(torch.eye(3)[0].view(1, 3, 1, 1).expand(1, 3, 5, 6))
assert F.instance_norm(one_label).abs().max() < 1e-3

# %% [markdown]
# ## Adaptive layer norm
#
# A *transformer* alternates self-attention with a perceptron at each position, and puts the per-token
# layer norm of [lesson 1](01-normalization.py) before both. To tell one the class of a picture and
# how noisy it is, {cite:t}`peebles2023dit` compute each norm's gain and bias from those two things.
# That is FiLM after a layer norm.
#
# Subtracting a row's mean mixes its channels, so it goes into $\Style{T}$. Dividing row $n$ by its
# deviation $\sigma_n$ goes into $\Content{A}$:
#
# $$
# \begin{aligned}
# \Content{A} &= \operatorname{diag}(1 / \sigma_n), \qquad B = \mathbf{1}_N \Style{\beta}^\top , \\
# \Style{T} &= (I_C - \mathbf{1}_C \mathbf{1}_C^\top / C) \operatorname{diag}(\Style{\gamma}) .
# \end{aligned}
# $$ (beyond-adaptive)

# %%
change, bias = nn.Sequential(nn.SiLU(), nn.Linear(4, 2 * C))(condition).chunk(2)
plain = (1 + change) * nn.LayerNorm(C, elementwise_affine=False)(X) + bias

A = (X.var(1, correction=0) + 1e-5).rsqrt().diag()
T, B = (torch.eye(C) - 1 / C) @ (1 + change).diag(), bias.expand(N, C)
compare(A @ X @ T + B, plain)

# %% [markdown]
# The features set $\Content{A}$, and the condition reaches only $\Style{T}$ and $B$. So it is a
# style, in our sense: it says the same thing to every position.
#
# ## Text cross-attention
#
# A sentence has more to say than one vector holds, and its words concern different places. So a text
# encoder makes a matrix $S$ with a row for each word, and the picture's positions query it
# {cite:p}`rombach2022latent`. This is the cross-attention of lesson 4, with several heads $h$ and
# with the input added back:
#
# $$
# Y = X + \sum_h \Content{A_h} \, S \, \Style{T_h} .
# $$ (beyond-text)
#
# Each $\Content{A_h}$ has a row for each position and a column for each word. $\Style{T_h}$ is the
# head's value matrix times its rows of the output matrix.

# %%
S = torch.randn(7, 12)  # seven words
layer = nn.MultiheadAttention(C, num_heads=2, kdim=12, vdim=12, bias=False)
plain = X + layer(X, S, S)[0]

weights = layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight, layer.out_proj.weight.T
Y = X
for query, key, value, output in zip(*(w.chunk(2) for w in weights), strict=True):
    A, T = attention_weights(X @ query.T, S @ key.T), value.T @ output
    Y = Y + A @ S @ T
compare(Y, plain)

# %% [markdown]
# A column of $\Content{A_h}$ is a map of where one word acts. So this is SPADE's idea again, with
# the network drawing the masks for itself.
#
# | Layer | $\Content{A}$ comes from | $\Style{T}$ comes from | Can it say where? |
# |---|---|---|---|
# | FiLM | Nothing: it is $I$ | The condition | No |
# | SPADE | The label map | The label map | Yes |
# | Adaptive layer norm | The features | The condition | No |
# | Text cross-attention | The features and the words | Training | Yes |
#
# ## When to choose diffusion
#
# The last two layers are best known from **diffusion models** {cite:p}`ho2020diffusion`. Such a
# model learns to remove noise from real pictures, with a squared error and no critic. To draw, it
# starts from pure noise and removes a little at a time.
#
# [Lesson 11](11-pix2pix.py) showed that a squared error learns the conditional mean, and that holds
# here too. But the model takes only a small step towards that blurred mean, and then asks again.
# Each step narrows the doubt, until one sharp answer is left.
#
# We have trained no diffusion model, so the advice below rests on the papers, and on no cell.
#
# **Choose diffusion** when variety matters more than speed.
#
# - **The pictures are of many kinds.** Every training picture counts in the loss, so dropping a mode
#   is costly. On varied photographs these models cover the data better than GANs do
#   {cite:p}`dhariwal2021beat`.
# - **An input has many right answers**, and you want to see several. A conditional diffusion model
#   gives them {cite:p}`saharia2022palette`, where Pix2Pix ignores its noise.
# - **You want to steer with words**, or have few pictures of a common subject. A large pretrained
#   model can be adapted to a new kind of input {cite:p}`zhang2023controlnet`.
#
# **Choose a method of this book** when one pass must do.
#
# - **Time or memory is short.** Our networks run once for a picture, and a diffusion model usually
#   runs tens of times or more. Those that need only a few passes have often been taught by a critic
#   {cite:p}`sauer2024distillation`.
# - **You want a small latent space** in which to mix and edit, as in [lesson 8](08-latent-spaces.py).
# - **You have two unpaired folders** of something that no pretrained model has seen.
#
# Neither choice changes what the data can tell. Two folders still do not define a pairing, and what
# an instrument did not measure is still a guess, however real it looks. Whatever you train next,
# find a case whose truth you know, and measure.
