# %% [markdown]
# # Assignment 5 · Many domains
#
# Three hospitals scan brains, and none of them takes all four contrasts. By the end of this notebook,
# one network built from your own functions will make any contrast from any others. It will also draw a
# map of its own doubt, and you will find out how far to trust that.
#
# Lesson 17 needed complete sets to learn from, and gave one answer with no sign of doubt. You will mend
# both, with the hub of lesson 15 and the style code of lesson 16.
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
from torch import nn
from torch.nn import functional as F

from course_lib import show
from course_lib.data.mri import scans
from course_lib.grading import checker, training_steps

check = checker("5-many-domains")

# %% [markdown]
# There are $K = 4$ domains. The mask `present` is boolean, `(M, K)`, and **True where a subject has that
# contrast**. Every scan here is simulated. Only the test subjects have all four, so that we can mark the
# answers.

# %%
NAMES = ["T1", "T2", "FLAIR", "T1-Gd"]
T1, T2, FLAIR, GD = range(4)
HOSPITALS = {"North": [1, 1, 1, 0], "South": [1, 0, 0, 1], "East": [1, 0, 1, 1]}

torch.manual_seed(0)
train_present = torch.tensor(list(HOSPITALS.values())).bool().repeat(20, 1)
train_scans = scans("train", 60)[..., 8:120, 16:112] * train_present[..., None, None]
test_scans = scans("test", 16)[..., 8:120, 16:112]
show.figure(
    show.grid(train_scans[:3, :, None], rows=list(HOSPITALS), columns=NAMES),
    caption="**One subject from each hospital.** Nobody has both T2 and T1-Gd.",
    alt="Three rows of simulated brain slices, with grey squares for the missing contrasts.",
)

# %% [markdown]
# ## 1. A hub that takes any number of inputs
#
# As in RadialGAN, each contrast has an encoder into one shared space. But now several may speak at once,
# and they are not equally sure. So each reports a code $m_k$ and a **precision** $p_k$, which is one over
# a variance.

# %% [markdown]
# **Question 1 (5 marks).** The true code $c$ is one number, with a standard Gaussian prior. Each contrast
# that is present reports $m_k = c + e_k$, where the errors $e_k$ are independent Gaussians of mean 0 and
# variance $1 / p_k$.
#
# 1. Derive the mean and the variance of $c$, given the reports.
# 2. By mistake, one scan is handed in $n$ times. What happens to the two as $n$ grows, and which
#    assumption has failed? Which two of our contrasts come nearest to this?

# %% [markdown]
# **Answer 1.**
#
# 1. The log of the posterior is $-\frac12 c^2 - \frac12 \sum_k p_k (m_k - c)^2$ plus a constant. Completing
#    the square gives a Gaussian with variance $v = 1 / (1 + \sum_k p_k)$ and mean $v \sum_k p_k m_k$.
# 2. The variance $1 / (1 + np)$ tends to 0 and the mean to $m$, though nothing new was learned. The errors
#    are not independent. T1 and T1-Gd are nearly the same picture.
#
# *Marking: the log density 1, variance 1, mean 1, the limit and its cause 1, the pair 1.*

# %% [markdown]
# ### Task: `fuse` (12 marks)
#
# Apply your answer to each of the $D$ entries of each subject's code, using only the contrasts that are
# present. With none, the result is the prior.
#
# The slots of absent contrasts may hold anything, **even NaN**. That must reach neither the result nor any
# gradient. Remember that 0 times NaN is NaN.


# %%
def fuse(means, precisions, present):
    """means, precisions: (M, K, D). present: boolean (M, K). Returns a mean and a variance, (M, D)."""
    # BEGIN SOLUTION
    means, precisions = (x.masked_fill(~present[..., None], 0) for x in (means, precisions))
    variance = 1 / (1 + precisions.sum(1))
    return variance * (precisions * means).sum(1), variance
    # END SOLUTION


check(fuse)

# %% [markdown]
# ## 2. Exercises from incomplete sets
#
# To train, we hide a contrast that a subject does have, and ask for it back. An **exercise** is a target
# and a non-empty set of given contrasts, which does not hold the target.

# %% [markdown]
# **Question 2 (6 marks).**
#
# 1. How many different exercises can our three hospitals set between them? Complete sets would allow 28.
# 2. For a fixed target, two other contrasts are present. A colleague tosses a coin for each, and if neither
#    is given, gives one of them at random. Find the chance of each set. How would you make them equal?
# 3. A hub has a route from T1-Gd to T2, though no exercise uses it. Describe encoders and decoders that
#    are as good as possible on every exercise that can be set, and useless on this route.

# %% [markdown]
# **Answer 2.**
#
# 1. North and East set $3 \times 3 = 9$ each, and share the two between T1 and FLAIR. South's two are among
#    East's. That makes 16.
# 2. Both are given with chance $1/4$, and each alone with $1/4 + 1/8 = 3/8$. Toss both coins again whenever
#    neither is given, and each set has $1/3$.
# 3. Let each encoder copy its scan into entries of its own, with high precision there and none elsewhere.
#    The code then holds all the inputs, so each decoder can be the best possible. T2's decoder never meets
#    anything in T1-Gd's entries, and may ignore them. Sharing a space does not force sharing a language.
#
# *Marking: 2 for each part.*

# %% [markdown]
# ### Task: `draw_exercises` (10 marks)
#
# For each subject separately, draw the target uniformly from the contrasts that are present. Then draw the
# given set uniformly from the non-empty subsets of the rest of them. Every subject has at least two.
#
# This runs at each training step on hundreds of subjects, so avoid a Python loop over them.


# %%
def draw_exercises(present):
    """present: boolean (M, K). Returns target, integers (M,), and given, boolean (M, K)."""
    # BEGIN SOLUTION
    target = torch.multinomial(present.float(), 1)[:, 0]
    rest = present & (torch.arange(present.shape[1]) != target[:, None])
    given = torch.zeros_like(rest)
    while (empty := ~given.any(1, keepdim=True)).any():
        given |= empty & rest & (torch.rand(rest.shape) < 0.5)
    return target, given
    # END SOLUTION


check(draw_exercises)

# %% [markdown]
# ## 3. Labels that are only partly known
#
# StarGAN's classifier learns from real pictures and their labels. But suppose that an archive is untidy,
# and says only "this scan is T1 *or* FLAIR". StarGAN's mask drops a label that is unknown. We can use one
# that is half known, by asking the classifier to put its probability somewhere in the set $S$ of
# candidates. With logits $l$ and $q = \operatorname{softmax}(l)$,
#
# $$
# \mathcal{L}_{\text{cls}} = -\log \sum_{k \in S} q_k .
# $$

# %% [markdown]
# **Question 3 (5 marks).**
#
# 1. Find $\partial \mathcal{L}_{\text{cls}} / \partial l_j$, for $j$ inside $S$ and outside it.
# 2. What do the loss and its gradient become if $S$ has one member? And if it has all $K$?
# 3. Suppose that every set which holds T1 or T1-Gd holds both. What can the classifier not learn?

# %% [markdown]
# **Answer 3.**
#
# 1. The loss is $\log \sum_k e^{l_k} - \log \sum_{k \in S} e^{l_k}$. Its slope is $q_j$ outside $S$, and
#    $q_j - q_j / \sum_{k \in S} q_k$ inside: the cross-entropy's, with the classifier's own belief among the
#    candidates as the label.
# 2. With one member it is the usual cross-entropy. With all $K$, loss and gradient are 0, as with the mask.
# 3. To tell the two apart. The loss depends on them only through the sum of their probabilities.
#
# *Marking: the gradient 2, the two cases 2, the last part 1.*

# %% [markdown]
# ### Task: `candidate_loss` (8 marks)
#
# Return the mean of this loss over a batch. Every row has at least one candidate. Logits can differ by
# hundreds, and the loss and its gradient must still be right, so look up `torch.logsumexp`.


# %%
def candidate_loss(logits, candidates):
    """logits: (M, K). candidates: boolean (M, K). Returns a scalar tensor."""
    # BEGIN SOLUTION
    inside = logits.masked_fill(~candidates, -torch.inf)
    return (logits.logsumexp(1) - inside.logsumexp(1)).mean()
    # END SOLUTION


check(candidate_loss)

# %% [markdown]
# Try it on a linear classifier that sees only a scan's shades, in order from dark to bright. Each training
# label names the true contrast and a random wrong one, so it is never told a single right answer.


# %%
def shades(pictures):
    return pictures.flatten(1).sort(1).values[:, 83::84]


torch.manual_seed(0)
real, labels = shades(train_scans[train_present]), train_present.nonzero()[:, 1]
decoys = (labels + torch.randint(1, 4, labels.shape)) % 4
candidates = (F.one_hot(labels, 4) + F.one_hot(decoys, 4)).bool()
judge = nn.Sequential(nn.BatchNorm1d(128), nn.Linear(128, 4))
optimiser = torch.optim.Adam(judge.parameters(), 0.01)
for _ in range(training_steps(300)):
    optimiser.zero_grad()
    candidate_loss(judge(real), candidates).backward()
    optimiser.step()
verdicts = judge.eval()(shades(test_scans.flatten(0, 1))).argmax(1).view(-1, 4)
accuracy = (verdicts == torch.arange(4)).float().mean()
print(f"It names {accuracy:.0%} of {verdicts.numel()} test scans. Guessing would name 25%.")

# %% tags=["solution"]
assert accuracy > 0.8 or training_steps(300) != 300

# %% [markdown]
# ## 4. How much variety is honest?
#
# Like StarGAN v2, our generator takes a random code $z$, and is rewarded when two outputs differ. In
# lesson 16, even a small reward overshot what the critic wanted. But we have a true answer $y$, and can set the
# reward against the paired loss instead. For independent outputs $\hat y$ and $\hat y'$, minimise
#
# $$
# \underbrace{\mathbb{E} \lvert \hat y - y \rvert}_{\text{error}} \; - \;
# \lambda \, \underbrace{\mathbb{E} \lvert \hat y - \hat y' \rvert}_{\text{variety}} .
# $$

# %% [markdown]
# **Question 4 (7 marks).** Given the inputs, let $y$ be a standard Gaussian, and let $\hat y = bz$ for an
# independent standard Gaussian $z$ and $b \ge 0$. A centred Gaussian of deviation $\sigma$ has a mean
# absolute value of $\sigma \sqrt{2 / \pi}$.
#
# 1. Write the loss as a function of $b$, and find the best $b$.
# 2. Which $\lambda$ makes the outputs exactly as varied as the truth? From which $\lambda$ on is there no
#    best $b$?
# 3. Show that at the best $b$, variety divided by error is $2\lambda$. This gives us a test that needs only
#    one true answer for each input.

# %% [markdown]
# **Answer 4.**
#
# 1. $\hat y - y$ has deviation $\sqrt{1 + b^2}$ and $\hat y - \hat y'$ has $\sqrt2 \, b$. The loss is
#    $\sqrt{2/\pi} \, (\sqrt{1 + b^2} - \sqrt2 \lambda b)$. It is convex, and its slope vanishes where
#    $b / \sqrt{1 + b^2} = \sqrt2 \lambda$, so $b^2 = 2\lambda^2 / (1 - 2\lambda^2)$.
# 2. $b = 1$ at $\lambda = 1/2$. For $\lambda \ge 1/\sqrt2$ the slope is always negative, and $b$ grows for ever.
# 3. The ratio is $\sqrt2 \, b / \sqrt{1 + b^2}$, which is $2\lambda$ by part 1. An honest generator scores 1.
#
# *Marking: the loss 2, its minimum 2, the two weights 2, the ratio 1.*

# %% [markdown]
# ### Task: `variety_loss` (10 marks)
#
# Estimate this loss from $S \ge 2$ draws for each input. The error is the mean over all draws and entries.
# The variety is the mean over all pairs of **different** draws, and over all entries. Detach nothing.


# %%
def variety_loss(draws, truth, weight):
    """draws: (S, M, N). truth: (M, N). weight is λ. Returns a scalar tensor."""
    # BEGIN SOLUTION
    first, second = torch.triu_indices(len(draws), len(draws), 1)
    return (draws - truth).abs().mean() - weight * (draws[first] - draws[second]).abs().mean()
    # END SOLUTION


check(variety_loss)

# %% [markdown]
# ## 5. A cycle that cannot smuggle
#
# An East subject has no true T2 to compare with. CollaGAN's multiple cycle needs none, but lesson 17
# beat it with a checksum: the fake was made from the very scan that it had to give back.
#
# So **seal** each trip. For each scan $x_j$ that the subject has, set it aside first, and call the other
# real scans $R_j$. Make the missing contrast $t$ from those alone, and then ask for $x_j$:
#
# $$
# \hat x_t^{\,j} = G(R_j, t), \qquad
# \mathcal{L}_{\text{sealed}} = \sum_j \lVert x_j - G(R_j \cup \{\hat x_t^{\,j}\}, j) \rVert_1 .
# $$
#
# As in the lessons, $\lVert \cdot \rVert_1$ is the *mean* absolute value.

# %% [markdown]
# **Question 5 (5 marks).**
#
# 1. What does the checksum of lesson 17, which returns minus the sum of its inputs, score now?
# 2. Show that no $G$ can score less than the best predictors of each $x_j$ from $R_j$ alone.
# 3. Does a $G$ that reaches this bound have to make a good fake? Prove it, or give a counterexample.

# %% [markdown]
# **Answer 5.**
#
# 1. The fake cancels the sum of $R_j$, so every trip returns 0. It scores $\sum_j \lVert x_j \rVert_1$.
# 2. The fake is a function of $R_j$, and perhaps of noise that knows nothing of $x_j$. So the whole trip is
#    itself one of the predictors of $x_j$ from $R_j$.
# 3. No. Let $G$ be the best predictor of each $x_j$ from the real scans, ignore any input in slot $t$, and
#    paint nonsense when asked for $t$. Sealing removes the pay for smuggling, and adds none for the truth.
#
# *Marking: the checksum 1, the bound 2, the counterexample 2.*

# %% [markdown]
# ### Task: `sealed_cycle` (10 marks)
#
# `scene` is a dictionary from each domain that the subject has to a tensor. There are at least two.
# `generate(inputs, to)` takes such a dictionary and a domain, and returns a tensor. Leave `scene` as you
# found it, and let gradients pass through the fakes.


# %%
def sealed_cycle(generate, scene, missing):
    """missing is a domain that is not in scene. Returns a scalar tensor."""
    # BEGIN SOLUTION
    total = 0
    for aside, scan in scene.items():
        rest = {domain: x for domain, x in scene.items() if domain != aside}
        total = total + F.l1_loss(generate(rest | {missing: generate(rest, missing)}, aside), scan)
    return total
    # END SOLUTION


check(sealed_cycle)

# %% [markdown]
# ## 6. A training step with three faults
#
# Here is the network. To train in seconds, it works on patches of $3 \times 3$ pixels, flattened to nine
# numbers. Four encoders meet in your `fuse`. One decoder reads the fused code, its variance and $z$, and has
# a head for each domain. To make a whole scan, we keep the middle pixel of every patch, and give them all
# the same $z$.


# %%
def perceptron(inputs, width, outputs):
    hidden = [nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class Hub(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoders = nn.ModuleList(perceptron(9, 48, 2 * 16) for _ in NAMES)
        self.decoder = perceptron(2 * 16 + 2, 96, 4 * 9)

    def forward(self, patches, given, target, z):
        """patches: (M, K, 9). given: boolean (M, K). target: (M,). z: (M, 2). Returns (M, 9)."""
        reports = torch.stack([E(3 * patches[:, k] + 1) for k, E in enumerate(self.encoders)], 1)
        code = fuse(reports[..., :16], F.softplus(reports[..., 16:]), given)
        heads = self.decoder(torch.cat([*code, z], 1)).view(-1, 4, 9)
        return heads[torch.arange(len(heads)), target]


def patches_of(subjects):
    """From (M, K, H, W) to (M, H W, K, 9)."""
    windows = F.unfold(F.pad(subjects, (1, 1, 1, 1), value=-1), 3)
    return windows.mT.unflatten(2, (4, 9))


train_patches = patches_of(train_scans)


def train(step, steps, weight=0.5):
    """A trained network, and the mean of its last fifty losses."""
    torch.manual_seed(0)
    net, losses = Hub(), []
    optimiser = torch.optim.Adam(net.parameters(), 0.01, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)

    def score(draws, truth):
        return variety_loss(draws, truth, weight)

    for _ in range(steps):
        who, where = (torch.randint(size, (256,)) for size in train_patches.shape[:2])
        batch = train_patches[who, where], train_present[who]
        losses.append(float(step(net, optimiser, *batch, draw_exercises, score)))
        schedule.step()
    return net.requires_grad_(False), torch.tensor(losses[-50:]).mean().item()


def impute(net, scene, to, z):
    """A scan (H, W) of the domain `to`, from a dictionary of one subject's scans and a code (2,)."""
    blank = torch.zeros(112, 96)
    patches = patches_of(torch.stack([scene.get(k, blank) for k in range(4)])[None])[0]
    given, count = torch.tensor([k in scene for k in range(4)]), len(patches)
    middles = net(patches, given.expand(count, 4), torch.full((count,), to), z.expand(count, 2))
    return middles[:, 4].view_as(blank)


test_patches = patches_of(test_scans).flatten(0, 1)[::41]


def measure(net, inputs, to):
    """The error of a draw on the test subjects, and the variety as a share of that."""
    count = len(test_patches)
    given = torch.tensor([k in inputs for k in range(4)]).expand(count, 4)
    a, b = (net(test_patches, given, torch.full((count,), to), z) for z in torch.randn(2, count, 2))
    error = F.l1_loss(a, test_patches[:, to]).item()
    return error, F.l1_loss(a, b).item() / error


def report(net, loss):
    error, ratio = measure(net, [T1], GD)
    print(
        f"Training loss {loss:.3f}. T1-Gd from T1: test error {error:.3f}, variety / error {ratio:.2f}"
    )


# %% [markdown]
# ### Task: `training_step` (10 marks)
#
# A colleague wrote the step below. It should set each subject an exercise with `choose(present)`, and make
# two draws for it, each with a fresh standard Gaussian $z$ for every subject. It should then take one step
# on `score(draws, truth)`, and return that loss. (`train` passes your `draw_exercises` as `choose`, and
# your `variety_loss` as `score`.) The step raises no error, but it has **three faults**.
#
# Run the next two cells as they are, and look at the symptoms before you ask `check`. Then mend one fault
# at a time, and note what each repair changes.


# %%
def training_step(net, optimiser, patches, present, choose, score):
    """patches: (M, K, 9). present: boolean (M, K). Returns the loss as a number."""
    # BEGIN SOLUTION
    target, given = choose(present)
    codes = torch.randn(2, len(patches), 2)
    draws = torch.stack([net(patches, given, target, z) for z in codes])
    loss = score(draws, patches[torch.arange(len(patches)), target])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()
    # HANDOUT
    # target, given = choose(present)
    # z = torch.randn(len(patches), 2)
    # draws = torch.stack([net(patches, present, target, z) for _ in range(2)])
    # loss = score(draws, patches[:, target[0]])
    # optimiser.zero_grad()
    # loss.backward()
    # optimiser.step()
    # return loss.item()
    # END SOLUTION


# %%
net, loss = train(training_step, training_steps(300))
report(net, loss)
subject = test_scans[0]
sketches = [impute(net, {T1: subject[T1]}, to, torch.zeros(2)) for to in (T2, FLAIR, GD)]
show.figure(
    show.grid([sketches, subject[1:]], rows=["From T1", "Scanned"], columns=NAMES[1:]),
    caption="**After a short run.** With a right step, the three are rough, but clearly differ.",
    alt="Three contrasts imputed from T1, above the true ones.",
)

# %%
check(training_step)

# %% [markdown]
# **Question 6 (6 marks).** Name the three faults. For each, say what the network learns if it is the only
# one left, and how you could notice it from the three printed numbers or the pictures.

# %% [markdown]
# **Answer 6.**
#
# - Every subject was compared with the contrast that the *first* subject was asked for. The truth then has
#   almost nothing to do with the label, so all the heads learn one blend of the contrasts and the blanks.
#   The training loss and the test error are both high, and the three pictures look alike.
# - The network was given all that was present, the target included, and learns to lean on it. The
#   training loss looks *better* than the right step's. In testing the target is gone, and the draws are too
#   sure of themselves: variety over error is well below 1.
# - Both draws had the same $z$. The variety is then always 0, only the paired loss is left, and the network
#   learns to ignore its code. Variety over error falls almost to 0.
#
# *Marking: for each fault, 1 for naming it and 1 for its effect and symptom.*


# %% tags=["solution"]
def with_fault(fault):
    """The right step, with one fault slipped in through its arguments."""

    def step(net, optimiser, patches, present, choose, score):
        (target, given), z = choose(present), torch.randn(len(patches), 2)
        return training_step(
            (lambda x, given, to, _: net(x, given, to, z)) if fault == "same z" else net,
            optimiser,
            patches,
            present,
            lambda _: (target, present if fault == "leak" else given),
            lambda draws, y: score(draws, patches[:, target[0]] if fault == "first" else y),
        )

    return step


def gap_between_heads(net):
    return F.l1_loss(*(impute(net, {T1: subject[T1]}, to, torch.zeros(2)) for to in (T2, GD)))


if training_steps(300) == 300:
    runs = {fault: train(with_fault(fault), 300) for fault in ("first", "leak", "same z")}
    for run in runs.values():
        report(*run)
    right, first, leak, same_z = (
        measure(each, [T1], GD) for each in (net, *(run[0] for run in runs.values()))
    )
    assert runs["first"][1] > 1.5 * loss and first[0] > 1.5 * right[0]
    assert gap_between_heads(runs["first"][0]) < 0.6 * gap_between_heads(net)
    assert runs["leak"][1] < 0.85 * loss and leak[1] < 0.85 < right[1]
    assert same_z[1] < 0.2

# %% [markdown]
# ## 7. Does it know what it does not know?
#
# Now train properly, with $\lambda = 0$ and with $\lambda = 1/2$. The two runs take under a minute together.
# The **doubt** at a pixel is the deviation of fifteen draws, whose codes are spread evenly over the Gaussian.

# %% [markdown]
# **Question 7 (6 marks).**
#
# 1. *Before you run the next cell:* use question 4 to predict variety over error for both runs. Which run
#    will have the lower error?
# 2. Run it, and compare. How does the route that was never trained fare?
# 3. Set the maps of doubt beside those of the error. The bright spot in the scanned T1-Gd is an enhancing
#    lesion. Does the doubt point to it? Could any amount of training make it do so?

# %%
steps = training_steps(2000)
nets = {weight: train(training_step, steps, weight)[0] for weight in (0, 0.5)}
ROUTES = {
    "T2 from T1": ([T1], T2),
    "FLAIR from T1, T2": ([T1, T2], FLAIR),
    "T1-Gd from T1": ([T1], GD),
    "T2 from T1-Gd (untrained)": ([GD], T2),
}
results = {name: [measure(net, *route) for net in nets.values()] for name, route in ROUTES.items()}
show.table(
    [(name, *plain, *varied) for name, (plain, varied) in results.items()],
    ["Route", "Error, λ = 0", "Variety / error", "Error, λ = 1/2", "Variety / error"],
    "**One draw against the truth**, on patches of 16 test subjects.",
    digits=3,
)

quantiles = torch.special.ndtri((torch.arange(15) + 0.5) / 15)
codes, rows, labels = (
    torch.stack([quantiles, quantiles[(4 * torch.arange(15) + 9) % 15]], 1),
    [],
    [],
)
for inputs, to in ROUTES.values():
    scene = {k: subject[k] for k in inputs}
    draws = torch.stack([impute(nets[0.5], scene, to, z) for z in codes])
    guess = draws.median(0).values
    rows.append([subject[to], guess, 4 * draws.std(0) - 1, 4 * (guess - subject[to]).abs() - 1])
    labels.append(f"{', '.join(NAMES[k] for k in inputs)}\nto {NAMES[to]}")
show.figure(
    show.grid(rows, rows=labels, columns=["Scanned", "Median draw", "Doubt", "Error"], width=150),
    caption="**The doubt needs no true scan**, and the error does. Both are drawn on one scale, for "
    "the run with λ = 1/2. No exercise used the last route.",
    alt="For four routes, the true scan, the imputed one, and maps of doubt and error.",
)

# %% [markdown]
# **Answer 7.**
#
# 1. The ratios should be $2\lambda$: 0 and 1. The first run should have the lower error, since it can sit
#    on the median.
# 2. On the trained routes the ratios are near 0 and near 1, and the first run's errors are lower. The
#    untrained route is clearly worse than T2 from T1, although T1-Gd is nearly the same picture as T1. The
#    hub has not made the two encoders agree, as question 2 warned.
# 3. For T2 from T1, the doubt is large where the errors are, along the fluid and the skull. It does not point
#    to the lesion, and never could. A subject with no lesion would have the very same T1, and so the same
#    draws. At best, an honest model spreads a little doubt over every place where a lesion might be.
#
# *Marking: any honest prediction 1, numbers and comparison 2, the untrained route 1, the lesion 2.*

# %% tags=["solution"]
from course_lib.data.mri import simulate

if steps == 2000:
    *trained, untrained = results.values()
    for plain, varied in trained:
        assert plain[0] < varied[0] and plain[1] < 0.2 and 0.7 < varied[1] < 1.3
    assert all(a[0] > 1.15 * b[0] for a, b in zip(untrained, trained[0], strict=True))
    assert torch.stack(rows[0][2:]).flatten(1).corrcoef()[0, 1] > 0.4
    lesion = simulate("test", 0).masks["enhancing"][8:120, 16:112] > 0.8
    doubt, error = ((x[lesion].mean() + 1) / 4 for x in rows[2][2:])
    assert error > 4 * doubt

# %% [markdown]
# ## 8. An audit with no truth
#
# Last, be the East hospital, which can never see a true T2. Score three generators with your `sealed_cycle`:
# the trained one, the checksum, and a liar that paints T2 upside down and ignores it on the way back.
# Compare the result with your answer to question 5.


# %%
def honest(inputs, to):
    return impute(nets[0], inputs, to, torch.zeros(2))


def liar(inputs, to):
    answer = honest({k: x for k, x in inputs.items() if k != T2}, to)
    return answer.flip(0) if to == T2 else answer


east = {k: subject[k] for k in (T1, FLAIR, GD)}
rivals = {"Trained": honest, "Checksum": lambda inputs, to: -sum(inputs.values()), "Liar": liar}
sealed = {name: float(sealed_cycle(G, east, T2)) for name, G in rivals.items()}
show.figure(
    show.grid(
        [subject[T2], *(G(east, T2) for G in rivals.values())],
        columns=["The true T2", *(f"{name}: {loss:.2f}" for name, loss in sealed.items())],
        width=150,
    ),
    caption="**The sealed cycle catches the checksum, and not the liar.** The labels give its loss.",
    alt="A true T2 scan and three fakes: a fair one, a negative, and one upside down.",
)

# %% tags=["solution"]
if steps == 2000:
    assert sealed["Checksum"] > 4 * sealed["Trained"] and sealed["Liar"] < 1.2 * sealed["Trained"]

# %% [markdown]
# Before you hand in, restart and run all the cells, and read your marks here.

# %%
check(fuse, draw_exercises, candidate_loss, variety_loss, sealed_cycle, training_step)
