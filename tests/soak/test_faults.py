"""Real kills, limits and damage. The last good state survives, and the message says what to do."""

import random
import shutil
import signal
import sys
import time
from functools import partial

import pytest
import torch

import course_lib
from course_lib.training.checkpoints import read_record, read_tensors
from course_lib.training.folder import RunFolder

if sys.platform != "linux":
    pytest.skip("needs fork and Linux's resource limits", allow_module_level=True)

from tests.soak.processes import limit_files, limit_memory, start

pytestmark = pytest.mark.soak
SAVED = ("state.safetensors", "model.safetensors", "best.safetensors")


@pytest.fixture
def train(pairs, tiny, tmp_path):
    """Start CycleGAN, whose pools of old fakes are state too. It saves after every step."""
    course_lib.train("cyclegan", pairs, tmp_path / "warm", steps=1, **tiny["cyclegan"])

    def begin(*words, out="run", data=pairs, before=lambda: None, **changes):
        settings = tiny["cyclegan"] | changes
        options = [f"--{key}={settings.pop(key)}" for key in ("preset", "device")]
        options += [f"--set={key}={value}" for key, value in settings.items()]
        places = ["--data", data, "--out", tmp_path / out, "--save-every", 0]
        return start("train", "cyclegan", *places, *options, *words, before=before)

    return begin


@pytest.fixture
def run(tmp_path):
    return RunFolder(tmp_path / "run")


def step(run):
    return read_record(run.state)["step"] if run.state.exists() else 0


def wait_for_step(run, number, child):
    while step(run) < number and child.process.is_alive():
        time.sleep(0.005)


def assert_as_if_unbroken(train, run, steps):
    assert train(steps=steps).result() == train(out="whole", steps=steps).result() == 0
    for name in SAVED:
        whole = read_tensors(run.path.with_name("whole") / name)
        torch.testing.assert_close(read_tensors(run.path / name), whole, rtol=0, atol=0)
    logged = [line.partition(",")[0] for line in run.log.read_text().splitlines()]
    assert len(logged) == len(set(logged)) and not list(run.path.glob(".*.partial"))


def test_fifty_kills_at_random_moments(train, run):
    rng, reached, began = random.Random(0), 0, time.monotonic()
    assert train("--minutes", 0, out="timed", steps=400).result() == 0
    one_sitting = time.monotonic() - began
    for kill in range(50):
        child = train(steps=400)
        if kill % 5:  # during a step, a scoring or a save; otherwise while it starts or resumes
            wait_for_step(run, reached + 1, child)
            time.sleep(rng.uniform(0, one_sitting / 3))
        else:
            time.sleep(rng.uniform(0, one_sitting / 2))
        child.process.kill()
        assert child.result() is None and child.process.exitcode == -signal.SIGKILL
        assert step(run) >= reached
        reached = step(run)
        for model in (run.model, run.best):
            assert not model.exists() or course_lib.load(model).record["step"] <= reached
    assert 40 <= reached < 400
    assert_as_if_unbroken(train, run, 400)


def test_a_polite_kill_saves_the_step_in_hand(train, run):
    child = train(steps=60)
    wait_for_step(run, 2, child)
    child.process.terminate()
    assert child.result() == 130 and course_lib.load(run.path).record["step"] == step(run) < 60
    assert_as_if_unbroken(train, run, 60)


def test_a_disk_that_fills_during_a_save(train, run):
    assert train("--minutes", 0, steps=4).result() == 0
    state = run.state.read_bytes()
    said = train(steps=4, before=lambda: limit_files(len(state) - 1000)).result()
    assert f"no room for {run.state}" in said and "Free some space" in said
    assert run.state.read_bytes() == state and course_lib.load(run.path).record["step"] == 1
    assert_as_if_unbroken(train, run, 4)


@pytest.mark.parametrize("packed", [False, True])
def test_a_full_temporary_folder(train, pairs, tmp_path, packed):
    data = shutil.make_archive(tmp_path / "pairs", "zip", pairs) if packed else pairs
    said = train(data=data, steps=1, before=lambda: limit_files(1000)).result()
    assert "TMPDIR" in said and ("pairs.zip" if packed else "decoded pictures") in said


def test_running_out_of_memory(train, run):
    """Torch's convolutions sometimes crash on a refused allocation, which is then like a kill."""
    large = dict(steps=2, batch=256, width=16)
    assert train("--minutes", 0, **large).result() == 0
    state, explained = run.state.read_bytes(), 0
    for megabytes in range(20, 200, 20):
        child = train(before=partial(limit_memory, megabytes * 2**20), **large)
        if said := child.result():
            assert "Out of memory" in said and "--set batch=" in said
            explained += 1
        assert said or child.process.exitcode == -signal.SIGSEGV
        assert run.state.read_bytes() == state
    print(f"{explained} of 9 limits were explained")
    assert explained and train(**large).result() == 0 and step(run) == 2


@pytest.mark.parametrize("name", SAVED)
def test_a_file_cut_at_any_length(train, run, pairs, tmp_path, name):
    assert train(steps=2).result() == 0
    file, weights = run.path / name, read_tensors(run.model)
    whole = file.read_bytes()
    for length in (0, 4, 8, 100, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:length])
        if file == run.state:
            said = train(steps=2).result()
            assert said.endswith(f"--init {run.model}")
            assert train("--init", run.model, out=f"new-{length}", steps=1).result() == 0
        else:
            said = start("translate", file, pairs, "--out", tmp_path / "out").result()
            assert ("train command again" if file == run.model else str(run.model)) in said
            assert train(steps=2).result() == 0
        assert f"{file} is damaged" in said and "\n" not in said
        torch.testing.assert_close(read_tensors(run.model), weights, rtol=0, atol=0)


@pytest.mark.parametrize("head_start", [0, 3], ids=["together", "one is running"])
def test_two_runs_on_one_folder(train, run, head_start):
    first = train(steps=100)
    wait_for_step(run, head_start, first)
    second = train(steps=100)
    done, refused = sorted([first.result(), second.result()], key=bool)
    assert done == 0 and "Another process" in refused and "another folder" in refused
    assert_as_if_unbroken(train, run, 100)
