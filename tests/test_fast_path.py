"""Every registered method, on each device and in each precision, against plain float32."""

import dataclasses
import os
from functools import cache

import pytest
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from course_lib.data.dataset import parse_domains
from course_lib.errors import CourseError
from course_lib.methods import METHODS
from course_lib.ops.randomness import seeded
from course_lib.training.hardware import Hardware
from course_lib.training.trainer import Trainer
from course_lib.training.updates import under

PENALTIES = (("objective", "wgan-gp"), ("r1", 1.0))
CASES = [(name, ()) for name in METHODS]
CASES += [("pix2pix", PENALTIES), ("cyclegan", (*PENALTIES, ("critic_norm", "none")))]
CASES += [("stylegan", (("growing", 0), ("r1_interval", 1)))]
IDS = [name + "-penalties" * bool(changes) for name, changes in CASES]


class SameDraws(TorchFunctionMode):
    """Draw on the CPU in float32, so that every device and layout gets the same numbers."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.rand, torch.randn, torch.randint, torch.randperm):
            device = kwargs.pop("device", "cpu")
            return function(*args, **kwargs).to(device)
        if function in (torch.rand_like, torch.randn_like):
            return function(torch.empty(args[0].shape)).to(args[0])
        if function is F.dropout and kwargs["training"]:
            return args[0] * F.dropout(torch.ones(args[0].shape), kwargs["p"]).to(args[0])
        return function(*args, **kwargs)


class NoReadBack(TorchDispatchMode):
    """Fail on the operations that make the host wait for a device."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function.overloadpacket.__name__ not in ("_local_scalar_dense", "nonzero")
        return function(*args, **(kwargs or {}))


@cache
def open_feed(name, device):
    kind = METHODS[name]
    data, domains = next(iter(kind.bundled_domains.items()))
    return kind.feed([data], parse_domains(domains), kind.presets["cpu"], device)


def make_trainer(name, changes, hardware):
    kind = METHODS[name]
    settings = kind.presets["cpu"].with_changes({"batch": 2, "lr": 1e-7, **dict(changes)})
    if hasattr(settings, "warm_up"):
        settings = settings.with_changes({"warm_up": 0})
    feed = open_feed(name, hardware.device)
    with seeded(0):
        return Trainer(kind(settings, feed.description), feed, hardware)


def advance(trainer):
    try:
        trainer.advance()
    except CourseError as error:
        if "VGG-16" in str(error) and os.environ.get("HF_HUB_OFFLINE"):
            pytest.skip("offline, and VGG-16 was not packed")
        raise


def first_step(name, changes, hardware, scale=256.0):
    """The losses, and each optimiser's gradient as Adam recorded it."""
    trainer = make_trainer(name, changes, hardware)
    scaler = trainer.updates.scaler
    if scaler.is_enabled():
        scaler.load_state_dict(scaler.state_dict() | {"scale": scale})
    with SameDraws():
        advance(trainer)
    if scaler.is_enabled() and 1 < scaler.get_scale() < scale:  # overflow: back off, as a run does
        return first_step(name, changes, hardware, scale / 16)
    means = {key: x for key, x in trainer.updates.state().items() if key.endswith(".exp_avg")}
    gradients = {
        name: torch.cat([x.flatten().cpu() for x in under(name, means).values()])
        for name in trainer.updates.optimisers
    }
    return trainer.updates.take_losses(), gradients


@cache
def plain_step(name, changes):
    return first_step(name, changes, Hardware(torch.device("cpu")))


@pytest.mark.parametrize(("name", "changes"), CASES, ids=IDS)
@pytest.mark.parametrize(
    ("precision", "loss_error", "gradient_error"),
    # CUDA's float32 convolutions round their inputs to ten bits, as float16 does.
    [("float32", 0.005, 0.12), ("float16", 0.01, 0.12), ("bfloat16", 0.05, 0.3)],
)
def test_a_step_matches_the_plain_path(
    name, changes, device, precision, loss_error, gradient_error
):
    expected_losses, expected_gradients = plain_step(name, changes)
    losses, gradients = first_step(name, changes, Hardware.fastest(device, precision))
    assert losses == pytest.approx(expected_losses, rel=loss_error, abs=loss_error / 2)
    for optimiser, expected in expected_gradients.items():
        assert (gradients[optimiser] - expected).norm() / expected.norm() < gradient_error


@pytest.mark.parametrize(("name", "changes"), CASES, ids=IDS)
def test_a_step_never_waits_for_the_device(name, changes, device):
    on_gpu = device.type == "cuda"
    trainer = make_trainer(name, changes, Hardware.fastest(device, "float16" if on_gpu else None))
    advance(trainer)
    trainer.updates.number = 32  # past the filling of pools, and on a lazy regulariser's turn
    if on_gpu:
        torch.cuda.set_sync_debug_mode("error")
    try:
        with NoReadBack():
            trainer.advance()
    finally:
        if on_gpu:
            torch.cuda.set_sync_debug_mode("default")
    assert trainer.is_finite()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_cuda_replays_match_fresh_steps_across_a_restart(name, precision):
    wanted = dict(steps=30, decay=1, lr=1e-5, r1=1, r1_interval=3, augment="shift", pool=4)
    wanted |= dict(growing=0, path_interval=3, critic_steps=1 if name == "stargan2" else 2)
    changes = {key: wanted[key] for key in wanted if hasattr(METHODS[name].presets["cpu"], key)}
    fast = Hardware.fastest("cuda", precision)
    fresh, first, replayed = (
        make_trainer(name, changes, h)
        for h in (dataclasses.replace(fast, replay=False), fast, fast)
    )
    start = torch.nn.utils.parameters_to_vector(fresh.model.parameters())
    for _ in range(2):
        advance(fresh)
        first.advance()
    replayed.restore({key: x.cpu() for key, x in first.state().items()}, first.step)
    fresh.updates.take_losses()
    while fresh.step < 30:
        fresh.advance()
        replayed.advance()
        expected = fresh.updates.take_losses()
        assert replayed.updates.take_losses() == pytest.approx(expected, rel=0.05, abs=0.02)
    assert replayed.replayer.recordings and not fresh.replayer.recordings
    ours, theirs = (
        torch.nn.utils.parameters_to_vector(t.model.parameters()) - start for t in (replayed, fresh)
    )
    assert (ours - theirs).norm() < 0.3 * theirs.norm()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_replays_follow_a_fade():
    changes, fast = dict(steps=100, growing=0.9, lr=1e-5, r1=0), Hardware.fastest("cuda", "float32")
    fresh, replayed = (
        make_trainer("stylegan", changes, h)
        for h in (dataclasses.replace(fast, replay=False), fast)
    )
    while fresh.step < 55:
        fresh.advance()
        replayed.advance()
        assert replayed.method.current_stage() == pytest.approx(fresh.method.stage(fresh.step - 1))
        expected = fresh.updates.take_losses()
        assert replayed.updates.take_losses() == pytest.approx(expected, rel=0.05, abs=0.02)
    assert (32, True) in [path for path, *_ in replayed.replayer.recordings]
