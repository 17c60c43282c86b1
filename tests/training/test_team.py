"""Two CPU processes under torchrun. Run as a script, this file is what each of them does."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import course_lib
from course_lib.data.dataset import parse_domains
from course_lib.methods import METHODS
from course_lib.ops.randomness import seeded
from course_lib.training.checkpoints import read_record
from course_lib.training.hardware import Hardware
from course_lib.training.team import Team
from course_lib.training.trainer import Trainer

SMALL = dict(size=32, crop=32, batch=4, width=4, max_width=8, critic_width=4, critic_max_width=8)
SMALL |= dict(capacity=128, latent=8, blocks=1, warm_up=0, growing=0)
# With no random draw and no layer that mixes pictures, a shared batch is the joined batch.
EXACT = {
    "pix2pix": dict(dropout=0, augment="none"),
    "cyclegan": dict(augment="none", identity=1),
    "adain": dict(varied=0, rebuilt=0, relative=False),
}


def trained(name, hardware, steps, **changes):
    kind = METHODS[name]
    wanted = SMALL | (dict(size=64, crop=64) if name == "discogan" else {})
    known = {key: wanted[key] for key in wanted if hasattr(kind.presets["cpu"], key)}
    settings = kind.presets["cpu"].with_changes(known | changes)
    data, domains = next(iter(kind.bundled_domains.items()))
    feed = kind.feed([data], parse_domains(domains), settings, hardware.device)
    with seeded(0):
        trainer = Trainer(kind(settings, feed.description), feed, hardware)
    before = weights(trainer.method)
    for _ in range(steps):
        trainer.advance()
    assert not torch.equal(before, weights(trainer.method))
    return trainer


def weights(module):
    return torch.cat([p.detach().flatten() for p in module.parameters()])


def first_gradients(name, hardware):
    trainer = trained(name, hardware, 1, lr=1e-7, **EXACT[name])
    states = [s for adam in trainer.updates.optimisers.values() for s in adam.state.values()]
    return torch.cat([s["exp_avg"].flatten() for s in states]), trainer.updates.take_losses()


def run_settings(folder):
    small = dict(size=32, batch=3, width=4, max_width=8, critic_width=4, steps=6)
    return dict(method="pix2pix", data="emoji", out=folder / "run", device="cpu", **small)


def member(folder):
    hardware = Hardware.fastest("cpu", "float32")
    found = {
        "weights": {name: weights(trained(name, hardware, 2).method) for name in METHODS},
        "gradients": {name: first_gradients(name, hardware) for name in EXACT},
    }
    # A follower is given a folder that it must never make, as on a machine of its own.
    settings = run_settings(folder if hardware.team.leads else folder / "elsewhere")
    found["model"] = weights(course_lib.train(**settings, minutes=0))
    torch.save(found, folder / f"{hardware.team.rank}.pt")


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_processes_train_as_one(tmp_path):
    course_lib.train(**run_settings(tmp_path), minutes=0, quiet=True)  # one step, alone
    printed = torchrun(__file__, tmp_path)
    leader, follower = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))

    for name in METHODS:
        assert torch.equal(leader["weights"][name], follower["weights"][name]), name
    for name in EXACT:
        gradient, losses = first_gradients(name, Hardware.fastest("cpu", "float32"))
        shared_gradient, shared_losses = leader["gradients"][name]
        assert (shared_gradient - gradient).norm() < 2e-3 * gradient.norm(), name
        assert shared_losses == pytest.approx(losses, rel=1e-3, abs=1e-5), name

    assert torch.equal(leader["model"], follower["model"])
    assert not (tmp_path / "elsewhere").exists()
    assert printed.count("Continuing from step 1.") == 1
    assert "batch 4 (raised from 3 to be shared)" in printed

    course_lib.train(**run_settings(tmp_path), minutes=0, quiet=True)
    run = tmp_path / "run"
    options = "--data", "emoji", "--device", "cpu", "--out", run
    assert "Continuing from step 3." in torchrun("-m", "course_lib", "train", "pix2pix", *options)
    record = read_record(run / "model.safetensors")
    assert record["step"] == 6 and any(each.startswith("2 x ") for each in record["hardware"])
    assert json.loads((run / "config.json").read_text())["settings"]["batch"] == 3


@pytest.mark.parametrize(
    ("size", "batch", "fewest", "share"),
    [(1, 2, 4, 2), (2, 8, 1, 4), (3, 8, 1, 3), (8, 1, 1, 1), (8, 16, 4, 4)],
)
def test_shares_are_equal_and_large_enough(size, batch, fewest, share):
    assert Team(0, size).share_of(batch, fewest) == share


if __name__ == "__main__":
    member(Path(sys.argv[1]))
