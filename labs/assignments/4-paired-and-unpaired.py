# %% [markdown]
# # Assignment 4 · Paired and unpaired translation
#
# Three kinds of film record colour in three ways. You have a folder from each, and a few pairs that
# were shot with a shaky hand. By the end of this notebook, your functions will translate round all
# three, including one step for which nobody has a single pair.
#
# Lessons 11 to 14 had two domains, exact pairs or none, and folders with the same content. You will
# give up each of these in turn.
#
# **Plan on three to five hours.** No GPU is needed. There are six functions (60 marks) and seven
# written questions (40 marks).
#
# - On Colab, first choose **File → Save a copy in Drive**. Hand in the `.ipynb`, with its outputs.
# - `check(function)` marks a function on new random inputs, and gives a hint if it fails. Keep each
#   function's name and arguments. Add any helpers and cells that you like. No task needs another, so
#   you can skip one and come back.
# - Write each answer under its bold label, with `$...$` for mathematics. You may paste in a picture,
#   or add cells before the line *End of answer*.

# %%
import torch
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.nn import functional as F

from course_lib import show
from course_lib.data.pictures import fit, open_picture, to_tensor
from course_lib.data.samples import sample_path
from course_lib.grading import checker, training_steps

check = checker("4-paired-and-unpaired")

# %% [markdown]
# The films are invented, so we know the truth. Each changes one pixel at a time, and so will our
# networks. They work on rows `(n, 3)` of colours, and `develop` applies such a function to pictures.


# %%
def negative(x):
    return torch.tensor([0.2, -0.15, -0.35]) - torch.tensor([0.8, 0.7, 0.6]) * torch.sin(1.1 * x)


def false_colour(x):
    grey = x.mean(-1, keepdim=True)
    return torch.tanh(1.2 * grey + 2 * (x[..., [1, 0, 2]] - grey))


def develop(f, pictures):
    return f(pictures.movedim(-3, -1)).movedim(-1, -3)


def photo(name, size):
    return to_tensor(fit(open_picture(sample_path(name)), size))


FILMS = [lambda x: x, negative, false_colour]
torch.manual_seed(0)
scenes = [photo(name, 96) for name in ("chateau", "canyon", "hills", "astronaut", "horses")]
colours = torch.cat([scene.flatten(1).T for scene in scenes])
colours = colours[torch.randperm(len(colours))]
folders = [film(colours[k::3]) for k, film in enumerate(FILMS)]  # no pixel is in two folders
unseen = torch.stack([photo(name, 256)[:, :256, 64:320] for name in ("red-panda", "castle")])
truths = [develop(film, unseen) for film in FILMS]
show.figure(
    show.grid([x[0] for x in truths], columns=["0: slide", "1: negative", "2: false colour"]),
    caption="**One scene in the three domains.** Training never sees this photograph.",
    alt="A red panda in natural colours, as an orange negative, and in green.",
)

# %% [markdown]
# ## 1. Pairs that do not line up
#
# The camera moved between the two shots of a pair. So some pixels are compared with their true partner,
# and some with a piece of something else.

# %% [markdown]
# **Question 1 (5 marks).** A pixel's true partner has the value $g$, between 0 and 1. With probability
# $p < 1$ the target is $g$. Otherwise it is uniform on $[0, 1]$.
#
# 1. What is the best guess under the squared error?
# 2. What is the best guess under the absolute error? For which $p$ is it right for every $g$, and what
#    happens to black and white when $p = 1/4$?

# %% [markdown]
# **Answer 1.**
#
# 1. The mean, $pg + (1 - p)/2$. Every shade is pulled towards grey, for any $p < 1$.
# 2. The median. The chance of a target below $g$ is $(1 - p)g$, and of one above it $(1 - p)(1 - g)$.
#    If neither exceeds $1/2$, the median is $g$, which holds for every $g$ just when $p \ge 1/2$.
#    Otherwise $g$ is clipped to within $p / (2(1 - p))$ of $1/2$. At $p = 1/4$, black becomes $1/3$
#    and white $2/3$.
#
# *Marking: the mean 1, the median 2, the condition 1, the two values 1.*

# %% [markdown]
# ### Task: `sliding_l1` (10 marks)
#
# Let each target be a little larger than its output, so that the true partner is somewhere inside it.
# Slide the output over the target, and charge it only where it fits best:
#
# $$
# \mathcal{L}_{\text{pair}} = \frac1M \sum_{m} \; \min_{i, j} \;
# \lVert \hat y_m - y_m[:,\; i : i + h,\; j : j + w] \rVert_1 .
# $$
#
# As in the lessons, $\lVert \cdot \rVert_1$ is the *mean* absolute value. Try every window that lies
# wholly inside the target. We shall train on this loss, so it needs a gradient.


# %%
def sliding_l1(outputs, targets):
    """outputs: (M, C, h, w). targets: (M, C, H, W), no smaller. Returns a scalar tensor."""
    # BEGIN SOLUTION
    windows = targets.unfold(2, outputs.shape[2], 1).unfold(3, outputs.shape[3], 1)
    errors = (windows - outputs[:, :, None, None]).abs().mean((1, 4, 5))
    return errors.flatten(1).amin(1).mean()
    # END SOLUTION


check(sliding_l1)

# %% [markdown]
# Here are 32 tiny pairs from slide to negative, and 32 from negative to false colour. Each is out of
# line by up to three pixels. We fit a network to the first lot, with and without sliding.


# %%
def shaky_pairs(k):
    """Inputs of 8 by 8 pixels in domain k, and targets of 14 by 14 in the next."""
    inputs, targets = [], []
    for index in range(32):
        (top, left), (i, j) = torch.randint(96 - 14, (2,)), torch.randint(7, (2,))
        targets.append(scenes[index % len(scenes)][:, top : top + 14, left : left + 14])
        inputs.append(targets[-1][:, i : i + 8, j : j + 8])
    return develop(FILMS[k], torch.stack(inputs)), develop(FILMS[k + 1], torch.stack(targets))


def network(outputs):
    hidden = [nn.Linear(3, 32), nn.LeakyReLU(0.2), nn.Linear(32, 32), nn.LeakyReLU(0.2)]
    return nn.Sequential(*hidden, nn.Linear(32, outputs))


torch.manual_seed(0)
pairs, fits = [shaky_pairs(0), shaky_pairs(1)], {}
inputs, targets = pairs[0]
for name, target in {"Fixed": targets[..., 3:11, 3:11], "Sliding": targets}.items():
    net = network(3)
    optimiser = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(training_steps(200)):
        optimiser.zero_grad()
        sliding_l1(develop(net, inputs), target).backward()
        optimiser.step()
    fits[name] = develop(net, unseen).detach()
misses = {name: F.l1_loss(y, truths[1]).item() for name, y in fits.items()}
show.figure(
    show.grid(
        [y[0] for y in (*fits.values(), truths[1])],
        columns=[*(f"{name}: error {miss:.3f}" for name, miss in misses.items()), "Truth"],
    ),
    caption="**Misaligned pairs wash the picture out**, unless the loss may slide.",
    alt="Two learned negatives beside the true one. The first has less contrast.",
)

# %% tags=["solution"]
if training_steps(200) == 200:
    assert misses["Sliding"] < 0.5 * misses["Fixed"]
    assert fits["Fixed"].std((0, 2, 3)).mean() < 0.97 * truths[1].std((0, 2, 3)).mean()

# %% [markdown]
# ## 2. A cycle over three domains
#
# CycleGANs between every two of our films would need six generators. A **ring** needs three: $G_0$
# takes domain 0 to 1, $G_1$ takes 1 to 2, and $G_2$ takes 2 back to 0. To go backwards, go the long way
# round. With $K$ domains, count all indices modulo $K$.
#
# A ring is *perfect* if each $G_k$ takes the distribution $p_k$ to $p_{k+1}$, and every trip round the
# ring ends where it began, whichever domain it starts from.

# %% [markdown]
# **Question 2 (6 marks).** Each of $K$ domains has $n$ equally likely colours.
#
# 1. Take a perfect ring, and for each domain a permutation $\tau_k$ of its colours. Show that
#    $G'_k = \tau_{k+1} \circ G_k \circ \tau_k^{-1}$ is a perfect ring too.
# 2. How many perfect rings are there?
# 3. Pairs reveal the true $G_k$ on some of the $K$ steps. How many perfect rings are left if $j$ steps
#    are known? How many steps need pairs?

# %% [markdown]
# **Answer 2.**
#
# 1. A permutation keeps a uniform distribution, so $G'_k$ still takes $p_k$ to $p_{k+1}$. On a trip from
#    domain $k$, each inner $\tau$ meets its inverse. What remains is $\tau_k$ after the old trip after
#    $\tau_k^{-1}$, which is the identity.
# 2. Each $G_k$ must reach all $n$ colours, so it is a bijection. Any $K - 1$ of them may be chosen
#    freely, and the last must undo their composition: $(n!)^{K-1}$ rings.
# 3. $(n!)^{K-1-j}$, for $j \le K - 1$. So all the steps but one need pairs, and the ring supplies the last.
#
# *Marking: 2 for each part.*

# %% [markdown]
# ### Task: `ring_loss` (10 marks)
#
# Send each domain's batch once round the ring, and add up the $K$ mean absolute errors:
#
# $$
# \mathcal{L}_{\text{ring}} = \sum_{k} \lVert (G_{k+K-1} \circ \dots \circ G_{k+1} \circ G_k)(x_k) - x_k \rVert_1 .
# $$
#
# It should work for any $K \ge 2$, and pass gradients to every generator. The batches may differ in
# length.


# %%
def ring_loss(generators, batches):
    """K functions, and K tensors: batches[k] is from domain k. Returns a scalar tensor."""
    # BEGIN SOLUTION
    total, count = 0, len(generators)
    for start, batch in enumerate(batches):
        travelled = batch
        for hop in range(count):
            travelled = generators[(start + hop) % count](travelled)
        total = total + F.l1_loss(travelled, batch)
    return total
    # END SOLUTION


check(ring_loss)

# %% [markdown]
# ## 3. What a closed ring proves
#
# Lesson 14 bounded a transport cost by the marginal terms and the cycle. Its argument extends to a ring.
# In this section norms are Euclidean. Charge a proposed *triple* for its three misses,
#
# $$
# c = \lVert x_1 - G_0(x_0) \rVert + \lVert x_2 - G_1(x_1) \rVert + \lVert x_0 - G_2(x_2) \rVert ,
# $$
#
# and let $T$ be the least mean of $c$ over all joint distributions with the marginals $p_0, p_1, p_2$.
# Write $D_k$ for the Wasserstein-1 distance between the outputs of $G_k$ and the domain $k + 1$,
# $M_k$ for the Lipschitz constant of $G_k$, and $C$ for the mean error of the trip from domain 0.

# %% [markdown]
# **Question 3 (7 marks).**
#
# 1. Show that $D_0 + D_1 + D_2 \le T$.
# 2. Show that $T \le (1 + M_1 M_2) D_0 + (1 + M_2) D_1 + C$. You may use this fact: given a coupling of
#    $p_0$ with $p_1$, and one of $p_1$ with $p_2$, some distribution of triples has them both.
# 3. Suppose that $G_0$ hides a message. It sends two inputs a distance $d$ apart to outputs only
#    $\varepsilon d$ apart, and both trips come home exactly. What follows for $M_1 M_2$, and for the
#    bound of part 2?

# %% [markdown]
# **Answer 3.**
#
# 1. Any distribution of triples gives a coupling of each neighbouring pair. So its $k$-th miss averages
#    at least $D_k$.
# 2. Join the couplings that are best for $D_0$ and $D_1$, so that the first two misses average to exactly
#    those. Reach the third by way of $G_2 G_1 G_0 x_0$ and $G_2 G_1 x_1$. By the triangle inequality it is
#    at most $\lVert x_0 - G_2 G_1 G_0 x_0 \rVert + M_2 M_1 \lVert G_0 x_0 - x_1 \rVert + M_2 \lVert G_1 x_1 - x_2 \rVert$,
#    whose mean is $C + M_1 M_2 D_0 + M_2 D_1$. This distribution costs at least $T$.
# 3. $G_2 \circ G_1$ stretches $\varepsilon d$ back to $d$, so $M_1 M_2 \ge 1 / \varepsilon$. The bound then
#    exceeds $D_0 / \varepsilon$. A small $D_0$ and a closed ring no longer guarantee a small $T$.
#
# *Marking: the floor 1, the choice of couplings 1, the triangle inequality 3, the slope and its effect 2.*

# %% [markdown]
# ### Task: `steepest_slope` (8 marks)
#
# So a faint message needs a steep reader, and we can look for one. Near a point, $f$ acts like its
# Jacobian matrix. For each row of `x`, find the largest factor by which $f$ stretches a tiny step, over
# all directions. That is the matrix's largest singular value.
#
# `f` treats every row separately, so one backward pass can serve all the rows at once. Autograd and
# `torch.linalg` are allowed.


# %%
def steepest_slope(f, x):
    """f takes rows (n, d) to rows (n, d'). x: (n, d). Returns (n,)."""
    # BEGIN SOLUTION
    x = x.detach().requires_grad_()
    slopes = [torch.autograd.grad(column.sum(), x, retain_graph=True)[0] for column in f(x).T]
    return torch.linalg.svdvals(torch.stack(slopes, 1))[:, 0]
    # END SOLUTION


check(steepest_slope)

# %% [markdown]
# Try it on a smuggler like that of lesson 13, which shrinks every colour towards its grey.


# %%
def saturate(x, factor):
    return torch.lerp(x.mean(-1, keepdim=True), x, factor)


hidden = develop(lambda x: saturate(x, 0.01), unseen[0])
slope = steepest_slope(lambda y: saturate(y, 100), hidden.flatten(1).T[:100]).median()
show.figure(
    show.grid(
        [hidden, develop(lambda y: saturate(y, 100), hidden)],
        columns=["The message", f"Read with a slope of {slope:.0f}"],
    ),
    caption="**The left picture holds all the colours of the right**, at a hundredth of their strength.",
    alt="A red panda that looks grey, and the same in full colour.",
)

# %% tags=["solution"]
assert abs(slope - 100) < 0.1

# %% [markdown]
# ## 4. Folders with different content
#
# If one folder has more sky, then $W_1$ objects even to a perfect translation. A fairer measure may
# leave some points out. Given sets of $n$ and $n'$ points, choose just $m$ pairs, using no point twice.
# The **partial distance** is the least mean Euclidean distance that $m$ such pairs can have.

# %% [markdown]
# **Question 4 (5 marks).**
#
# 1. Two folders have 100 pixels each, all either blue or green, a distance $d$ apart. One has 20 blue
#    pixels, and the other 50. Find the partial distance as a function of $m$.
# 2. `linear_sum_assignment` finds the cheapest way to pair *every* row of a square cost matrix with a
#    column. Add dummy points to both sets, so that it solves the partial problem. Say how many, give
#    their costs, and show that exactly $m$ real pairs result.

# %% [markdown]
# **Answer 4.**
#
# 1. There are 20 free blue pairs and 50 free green ones, and every further pair costs $d$. The distance
#    is $d \max(m - 70, 0) / m$.
# 2. Add $n' - m$ dummies to the first set and $n - m$ to the second, so that both have $n + n' - m$
#    points. A dummy costs 0 with a real point, and infinity with another dummy. The $n - m$ dummies of the
#    second set must then take real points of the first, which leaves exactly $m$ for real partners. Any
#    $m$ real pairs can be completed in this way at no cost, so the two minima agree.
#
# *Marking: the function 2, the counts 1, the costs 1, the argument 1.*

# %% [markdown]
# ### Task: `partial_w1` (10 marks)
#
# Turn your answer into code. `rows, columns = linear_sum_assignment(costs)` gives the chosen entries,
# and accepts infinite costs. No gradient is needed. It must cope with hundreds of points.


# %%
def partial_w1(a, b, m):
    """a: (n, d). b: (n', d). 1 <= m <= min(n, n'). Returns a number."""
    # BEGIN SOLUTION
    costs = F.pad(torch.cdist(a, b), (0, len(a) - m, 0, len(b) - m))
    costs[len(a) :, len(b) :] = torch.inf
    return costs[linear_sum_assignment(costs)].sum().item() / m
    # END SOLUTION


check(partial_w1)

# %% [markdown]
# Compare 300 pixels of slide film with three other sets. One has the right colours, but a quarter of it
# has been replaced by blue sky.

# %%
ours, others = folders[0][:300], folders[0][300:600]
sky = folders[0][(folders[0][:, 2] - folders[0][:, 0]).argsort(descending=True)[:75]]
rivals = {"Alike": others, "More sky": torch.cat([others[75:], sky])}
rivals["Wrong film"] = folders[1][:300]
counts = range(30, 301, 30)
curves = {name: [partial_w1(ours, x, m) for m in counts] for name, x in rivals.items()}
axes = show.plot("", (4.4, 2.7), xlabel="Pairs chosen, $m$", ylabel="Partial distance")
for name, curve in curves.items():
    axes.plot(counts, curve, "o-", label=name)
axes.legend()
show.figure(
    axes,
    caption="**Leave out a third, and the extra sky is forgiven.** The wrong film is not.",
    alt="Three rising curves. That for more sky follows the lowest until near its end.",
)

# %% tags=["solution"]
alike, more_sky, wrong_film = curves.values()
assert more_sky[5] < 1.5 * alike[5] and more_sky[-1] > alike[-1] + 0.1
assert wrong_film[5] > 3 * more_sky[5]

# %% [markdown]
# ## 5. A known operator, obeyed exactly
#
# Black-and-white film has no secrets: it records a known weighted sum of the three colours. In general,
# let a row $x$ of $C$ values give $D < C$ measurements $y = xH$, where the columns of $H$ are
# independent, but need not be orthogonal or of length 1.
#
# OT-CycleGAN *penalises* a guess $g$ that disagrees with $y$. We can simply correct it.

# %% [markdown]
# **Question 5 (5 marks).**
#
# 1. Among all rows $g'$ with $g'H = y$, find the one nearest to $g$ in the Euclidean norm.
# 2. Show that $\lVert g' - x \rVert \le \lVert g - x \rVert$ for the true $x$. Which errors does the
#    correction leave wholly untouched?

# %% [markdown]
# **Answer 5.**
#
# 1. A move at right angles to the columns of $H$ changes no measurement and only adds length. So
#    $g' = g + aH^\top$ for some row $a$, and $g'H = y$ gives $g' = g + (y - gH)(H^\top H)^{-1} H^\top$.
# 2. $(g' - x)H = 0$, so $g' - x$ is at right angles to the move $g - g'$. By Pythagoras,
#    $\lVert g - x \rVert^2 = \lVert g' - x \rVert^2 + \lVert g - g' \rVert^2$. An error $e$ with $eH = 0$
#    stays: for black-and-white film, any wrong colour of the right brightness.
#
# *Marking: the formula with its reason 2, the inequality 2, the unseen errors 1.*

# %% [markdown]
# ### Task: `keep_measured` (10 marks)
#
# Correct every row, as in your answer. Do not clamp the result. We use it in the last section.


# %%
def keep_measured(guess, measured, H):
    """guess: (n, C). measured: (n, D). H: (C, D). Returns (n, C)."""
    # BEGIN SOLUTION
    return guess + (measured - guess @ H) @ torch.linalg.solve(H.T @ H, H.T)
    # END SOLUTION


check(keep_measured)

# %% [markdown]
# ## 6. A training step with three faults
#
# Each domain has a critic $f_k$, which tells that domain's real colours from fakes of it. Besides
# fooling the critics, the generators lower a term that we call the `tie`. It is made of your ring loss,
# and your sliding loss on the first two steps. **$G_2$ gets no pairs.**


# %%
def train(step, steps, ring=2, paired=5):
    """Three generators, and the critics' mean loss over the last ten steps."""
    torch.manual_seed(0)
    generators, critics = (nn.ModuleList(network(width) for _ in FILMS) for width in (3, 1))
    optimisers = [
        torch.optim.Adam(nets.parameters(), rate, betas=(0.5, 0.99), fused=True)
        for nets, rate in [(generators, 0.005), (critics, 0.01)]
    ]
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0, steps) for each in optimisers]

    def tie():
        total, some = ring * ring_loss(generators, batches), torch.randint(32, (8,))
        for G, (x, y) in zip(generators, pairs if paired else [], strict=False):
            total = total + paired * sliding_l1(develop(G, x[some]), y[some])
        return total

    losses = []
    for _ in range(steps):
        batches = [folder[torch.randint(len(folder), (128,))] for folder in folders]
        losses.append(float(step(generators, critics, *optimisers, batches, tie)))
        for schedule in schedules:
            schedule.step()
    return generators.requires_grad_(False), torch.tensor(losses[-10:]).mean().item()


def errors_of(generators):
    """Each generator's mean absolute error to the hidden partners, on the unseen photographs."""
    return [
        F.l1_loss(develop(G, truths[k]), truths[(k + 1) % 3]).item()
        for k, G in enumerate(generators)
    ]


def report(generators, loss):
    errors = ", ".join(f"{error:.3f}" for error in errors_of(generators))
    print(f"Critics' loss {loss:.2f}, ring {ring_loss(generators, folders):.3f}, errors {errors}")


# %% [markdown]
# ### Task: `training_step` (12 marks)
#
# A colleague wrote the step below. It should move the critics once, down the loss
#
# $$
# \mathcal{L}_f = \sum_k \; \mathbb{E} \bigl(f_k(x_k) - 1\bigr)^2 + \mathbb{E} \, f_k(\hat x_k)^2 ,
# $$
#
# where $\hat x_k$ is the batch of fakes that *arrives* in domain $k$. Then it should move the generators
# once, down $\sum_k \mathbb{E} (f_k(\hat x_k) - 1)^2$ plus `tie()`, and return $\mathcal{L}_f$. Neither
# side should feel the other's loss. The step raises no error, but it has **three faults**.
#
# Run the next two cells as they are, and look at the symptoms before you ask `check`. Then mend one fault
# at a time, and note what each repair changes. Critics that can only guess have a loss of 1.5.


# %%
def training_step(generators, critics, generator_optimiser, critic_optimiser, batches, tie):
    """Two nn.ModuleLists of K networks, their optimisers, K batches, and a function of nothing.

    Returns the critics' loss as a number.
    """
    # BEGIN SOLUTION
    arrivals = [generators[k - 1](batches[k - 1]) for k in range(len(batches))]
    judging = sum(
        (f(real) - 1).square().mean() + f(fake.detach()).square().mean()
        for f, real, fake in zip(critics, batches, arrivals, strict=True)
    )
    critic_optimiser.zero_grad()
    judging.backward()
    critic_optimiser.step()
    scores = [f(fake) for f, fake in zip(critics, arrivals, strict=True)]
    generator_optimiser.zero_grad()
    (sum((score - 1).square().mean() for score in scores) + tie()).backward()
    generator_optimiser.step()
    return judging.item()
    # HANDOUT
    # generator_optimiser.zero_grad()
    # critic_optimiser.zero_grad()
    # judging, fooling = 0, 0
    # for k in range(len(batches)):
    #     fake = generators[k](batches[k])
    #     judging += (critics[k](batches[k]) - 1).square().mean() + critics[k](fake).square().mean()
    # judging.backward()
    # critic_optimiser.step()
    # for k in range(len(batches)):
    #     fake = generators[k](batches[k])
    #     fooling += (critics[k](fake) - 1).square().mean()
    # (fooling + tie().item()).backward()
    # generator_optimiser.step()
    # return judging.item()
    # END SOLUTION


# %%
generators, loss = train(training_step, training_steps(250))
report(generators, loss)
show.figure(
    show.grid(
        [develop(G, x[0]) for G, x in zip(generators, truths, strict=True)],
        columns=["$G_0$: a negative?", "$G_1$: false colour?", "$G_2$: a slide?"],
    ),
    caption="**After a short run.** With a right step, each is close to its film at the top of the page.",
    alt="A red panda as each of the three generators translates it.",
)

# %%
check(training_step)

# %% [markdown]
# **Question 6 (6 marks).** Name the three faults. For each, say what the generators learn if it is the
# only one left, and what you would see. One of them does surprisingly little harm here: find the score
# that the generators then aim for, and explain.

# %% [markdown]
# **Answer 6.**
#
# - Each fake went to the critic of the domain that it came *from*. That critic tells the generator to stay
#   at home, against the pairs. The critics' loss stays well below 1.5, and the errors are high.
# - `tie().item()` is a plain number, with no gradient. The generators become three unrelated GANs.
#   Nothing chooses their pairings, so the errors and the ring's loss stay large.
# - The fakes were not detached in the critics' loss, and that gradient was still there at the generators'
#   step. They descend $f^2 + (f - 1)^2$, and so aim for a score of $1/2$. That is what a critic answers
#   when the fakes match the data, so the game keeps its equilibrium and the errors stay small. With the
#   Wasserstein losses, the two gradients would cancel.
#
# *Marking: for each fault, 1 for naming it and 1 for its effect and symptom.*


# %% tags=["solution"]
def misjudged_step(generators, critics, generator_optimiser, critic_optimiser, batches, tie):
    """The right step, with each generator's fakes slipped to the critic of its source."""
    slipped = [lambda _, k=k: generators[k](batches[k]) for k in (1, 2, 0)]
    return training_step(slipped, critics, generator_optimiser, critic_optimiser, batches, tie)


def undetached_step(generators, critics, generator_optimiser, critic_optimiser, batches, tie):
    """The right step, with the critics' loss on the fakes added to the generators'."""

    def leaky():
        fakes = [generators[k - 1](batches[k - 1]) for k in range(3)]
        return tie() + sum(f(x).square().mean() for f, x in zip(critics, fakes, strict=True))

    return training_step(generators, critics, generator_optimiser, critic_optimiser, batches, leaky)


if training_steps(250) == 250:
    faulty = (
        train(misjudged_step, 250),
        train(training_step, 250, 0, 0),
        train(undetached_step, 250),
    )
    for run in faulty:
        report(*run)
    misjudged, untied, undetached = (nets for nets, _ in faulty)
    assert faulty[0][1] < 0.8 * loss and max(errors_of(misjudged)) > 2 * max(errors_of(generators))
    assert ring_loss(untied, folders) > 5 * ring_loss(generators, folders)
    assert max(errors_of(untied)) > 0.3
    assert max(*errors_of(undetached), *errors_of(generators)) < 0.12

# %% [markdown]
# ## 7. Who teaches the third generator?
#
# Now train three times, always with the critics: on the ring alone, on the pairs alone, and on both. The
# runs take under a minute together.

# %% [markdown]
# **Question 7 (6 marks).**
#
# 1. *Before you run the next cell:* use question 2 to predict, for each run, which generators are bound
#    to be right, and which can be right only by luck.
# 2. Run it, and compare. Could you have picked the best run from the table's last three columns, which
#    need no hidden partner? Could you have *known* that it was right?
# 3. Does the ring alone fail by a wrong pairing, or by hiding a faint message? Give your evidence.

# %%
steps = training_steps(700)
WEIGHTS = {"Ring alone": (2, 0), "Pairs alone": (0, 5), "Both": (2, 5)}
rings = {name: train(training_step, steps, *weights)[0] for name, weights in WEIGHTS.items()}
panda = [x[0] for x in truths]
rows = [
    [panda[k], *(develop(nets[k], panda[k]) for nets in rings.values()), panda[(k + 1) % 3]]
    for k in range(3)
]
show.figure(
    show.grid(rows, rows=["$G_0$", "$G_1$", "$G_2$"], columns=["Input", *rings, "Truth"]),
    caption="**Every step of every ring.** No run had pairs for the last row.",
    alt="A red panda in each film, as three runs translate it, and as it should come out.",
)


def audit(nets):
    """The ring's loss, and the worst generator's partial distance and median slope."""
    some = [folder[:300] for folder in folders]
    distance = max(partial_w1(nets[k - 1](some[k - 1]), some[k], 270) for k in range(3))
    slope = max(steepest_slope(G, x).median() for G, x in zip(nets, some, strict=True))
    return float(ring_loss(nets, folders)), float(distance), float(slope)


results = {name: (*errors_of(nets), *audit(nets)) for name, nets in rings.items()}
show.table(
    [(name, *row) for name, row in results.items()],
    ["Run", "Error 0", "Error 1", "Error 2", "Ring", "Distance", "Slope"],
    "**The errors need the hidden partners.** Distance and slope are the worst of the three generators'.",
    digits=3,
)

# %% [markdown]
# **Answer 7.**
#
# 1. The ring alone settles nothing. The pairs alone settle $G_0$ and $G_1$, and leave $G_2$ to luck. With
#    both, $j = K - 1$, and only the true ring remains.
# 2. The ring alone gets the negative badly wrong. With the pairs alone, the first two errors are small.
#    Either run may come near the true $G_2$, by luck. With both, all three errors are small. The last
#    columns can expose an open ring or a missed distribution, and so may pick the best run. They cannot
#    prove it right: every ring of question 2 closes, and matches every distribution.
# 3. By a wrong pairing. Its ring nearly closes while its errors are large, and its slopes are in single
#    figures, far from the smuggler's 100. Nor is there anything to hide, since no film forgets a colour.
#
# *Marking: any honest prediction 1, numbers and comparison 2, what cannot be known 1, the evidence 2.*

# %% tags=["solution"]
if steps == 700:
    alone, paired_only, both = results.values()
    assert max(both[:3]) < 0.06 and max(paired_only[:2]) < 0.06
    assert min(alone[:2]) > 0.3 and alone[3] < 0.3 * sum(alone[:3]) and alone[5] < 10

# %% [markdown]
# ## 8. One more witness
#
# Print the negative as a slide with the first run's ring, by going the long way round. Suppose that the
# scene was also shot in black and white, on a tripod. See what your `keep_measured` can repair with that,
# and what it cannot.

# %%
H = torch.full((3, 1), 1 / 3)
true_rows, negative_rows = (x.flatten(1).T for x in panda[:2])
guess = rings["Ring alone"][2](rings["Ring alone"][1](negative_rows))
corrected = keep_measured(guess, true_rows @ H, H)
before, after = ((rows - true_rows).norm(dim=1) for rows in (guess, corrected))
show.figure(
    show.grid(
        [rows.T.reshape(-1, 256, 256) for rows in (guess, true_rows @ H, corrected)],
        columns=[f"Guess: {before.mean():.2f}", "Measured", f"Corrected: {after.mean():.2f}"],
    ),
    caption="**The brightness is now exact, and the rest is still a guess.** The labels give the mean "
    "distance from the true colours.",
    alt="A red panda in wrong colours, in black and white, and with its brightness corrected.",
)

# %% tags=["solution"]
assert (after <= before + 1e-4).all() and torch.allclose(corrected @ H, true_rows @ H, atol=1e-4)

# %% [markdown]
# Before you hand in, restart and run all the cells, and read your marks here.

# %%
check(sliding_l1, ring_loss, steepest_slope, partial_w1, keep_measured, training_step)
