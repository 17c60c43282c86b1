import csv
import errno
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from copy import deepcopy
from pathlib import Path

import nbclient
import nbformat
import pytest
import torch
from safetensors.torch import load_file

import course_lib
from course_lib import CourseError
from course_lib.methods.pix2pix import Pix2Pix
from course_lib.training.checkpoints import read_record
from course_lib.training.folder import RunFolder
from course_lib.training.trainer import Trainer


@pytest.fixture
def train(pairs, tiny, tmp_path):
    def run(method="pix2pix", out="run", data=pairs, **options):
        return course_lib.train(method, data, tmp_path / out, **{**tiny[method], **options})

    return run


def assert_same_state(one, other):
    for name in ("state.safetensors", "model.safetensors", "best.safetensors"):
        torch.testing.assert_close(load_file(one / name), load_file(other / name), rtol=0, atol=0)


def before_step(monkeypatch, number, action):
    advance = Trainer.advance

    def advance_after_action(trainer):
        if trainer.step == number:
            action(trainer)
        advance(trainer)

    monkeypatch.setattr(Trainer, "advance", advance_after_action)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_says_what_it_sees_and_leaves_a_whole_folder(train, tmp_path, capsys):
    model = train(steps=3, domains="photo=B,labels=A")
    said = capsys.readouterr().out
    for fact in ("side-by-side", "photo (B): 18 train, 2 held out", "photo to labels", "flips"):
        assert fact in said
    run = RunFolder(tmp_path / "run")
    assert all(path.exists() for path in vars(run).values())
    assert json.loads(run.config.read_text())["format"] == 1
    rows = list(csv.DictReader(run.log.read_text().splitlines()))
    assert [row["step"] for row in rows] == ["0", "1", "2", "3"]
    assert float(rows[-1]["l1"]) > 0 and float(rows[-1]["held_out_paired_l1"]) > 0
    x = torch.zeros(3, 8, 8)
    assert torch.equal(course_lib.load(run.path, "cpu").translate(x), model.translate(x))


def test_pix2pix_learns(tmp_path):
    options = dict(domains="flat,3d", size=32, width=8, max_width=16, critic_width=8, lr=4e-3)
    course_lib.train("pix2pix", "emoji", tmp_path, preset="cpu", steps=100, **options)
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert float(rows[-1]["held_out_paired_l1"]) < 0.3 * float(rows[0]["held_out_paired_l1"])


def test_a_dry_run_shows_the_data_and_binds_nothing(train, tmp_path):
    train(dry_run=True, steps=5)
    assert {path.name for path in (tmp_path / "run").glob("[!.]*")} == {"config.json", "data.png"}
    assert train(steps=1).record["step"] == 1


@pytest.mark.parametrize("precision", [None, "float32", "float16"])
@pytest.mark.parametrize("method", ["pix2pix", "cyclegan"])
def test_pausing_changes_no_bit(train, tmp_path, method, precision):
    options = dict(steps=6, r1=1, r1_interval=2, precision=precision)
    train(method, "whole", **options)
    for step in range(1, 5):
        assert train(method, "parts", minutes=0, **options).record["step"] == step
        torch.rand(3)  # the caller's draws must not matter
    train(method, "parts", **options)
    assert_same_state(tmp_path / "whole", tmp_path / "parts")
    train(method, "other", seed=1, **options)
    with pytest.raises(AssertionError):
        assert_same_state(tmp_path / "whole", tmp_path / "other")


def test_ctrl_c_finishes_the_step_and_saves(train, tmp_path, monkeypatch):
    train(out="whole", steps=6)
    before_step(monkeypatch, 2, lambda trainer: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(steps=6)
    assert read_record(tmp_path / "run" / "model.safetensors")["step"] == 3
    train(steps=6)
    assert_same_state(tmp_path / "whole", tmp_path / "run")


def test_a_killed_process_carries_on_to_the_same_bits(train, pairs, tiny, tmp_path):
    train("cyclegan", "whole", steps=40)
    run = RunFolder(tmp_path / "run")
    settings = {k: v for k, v in tiny["cyclegan"].items() if k not in ("preset", "device")}
    command = [sys.executable, "-m", "course_lib", "train", "cyclegan", "--data", pairs]
    command += ["--out", run.path, "--steps", "40", "--save-every", "0", "--device", "cpu"]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(command, env=os.environ | threads) as process:
        while process.poll() is None and not (
            run.model.exists() and read_record(run.model)["step"] > 3
        ):
            time.sleep(0.01)
        process.kill()
    assert 3 < read_record(run.state)["step"] < 40
    train("cyclegan", steps=40)
    assert_same_state(tmp_path / "whole", run.path)
    steps = [row["step"] for row in csv.DictReader(run.log.read_text().splitlines())]
    assert steps == [str(step) for step in range(41)]


def test_files_lost_after_the_last_state_was_saved_are_made_again(train, tmp_path):
    train(steps=2)
    model = tmp_path / "run" / "model.safetensors"
    expected = load_file(model)
    model.unlink()
    train(steps=2)
    torch.testing.assert_close(load_file(model), expected, rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_non_finite_loss_costs_nothing_saved(train, tmp_path, monkeypatch, precision):
    before_step(monkeypatch, 52, lambda t: next(t.method.parameters()).data.fill_(torch.nan))
    with pytest.raises(CourseError, match=r"diverged by step 53.*--init .*best\.safetensors"):
        train(steps=60, save_every=0, precision=precision)
    run = RunFolder(tmp_path / "run")
    for path, step in [(run.best, 50), (run.model, 52), (run.state, 52)]:
        assert read_record(path)["step"] == step
        assert all(x.isfinite().all() for x in load_file(path).values())


def test_a_collapse_does_not_replace_the_best_model(train, tmp_path, monkeypatch, capsys):
    before_step(monkeypatch, 52, lambda t: t.method.generator.decoder[-1][1].bias.data.fill_(50))
    assert train(steps=60).record["step"] == 60
    assert course_lib.load(tmp_path / "run" / "best.safetensors").record["step"] == 50
    assert "best at step 50" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["thesis.txt", "config.json", "model.safetensors"])
def test_a_folder_that_is_not_a_run_is_left_alone(train, tmp_path, name):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text('{"format": 1}')
    before = snapshot(tmp_path / "run")
    with pytest.raises(CourseError, match="is not a run"):
        train(steps=1)
    assert snapshot(tmp_path / "run") == before


def test_a_run_without_its_state_keeps_its_model(train, tmp_path):
    train(steps=1)
    (tmp_path / "run" / "state.safetensors").unlink()
    with pytest.raises(CourseError, match="--init"):
        train(steps=1)


def test_one_folder_has_one_writer(train, tmp_path):
    with RunFolder(tmp_path / "run").locked(), pytest.raises(CourseError, match="Wait for it or"):
        train(steps=1)


def test_a_run_may_not_lie_inside_its_data(train):
    with pytest.raises(CourseError, match="would become data"):
        train(out="pairs/run")


@pytest.mark.parametrize(
    "change", [{"steps": 9}, {"lr": 0.1}, {"seed": 1}, {"domains": "B,A"}, {"method": "cyclegan"}]
)
def test_a_contradiction_is_refused_with_the_command_that_carries_on(
    train, tmp_path, pairs, change
):
    train(steps=2, minutes=0)
    before = snapshot(tmp_path / "run")
    with pytest.raises(CourseError) as refusal:
        train(**change)
    assert snapshot(tmp_path / "run") == before
    words = shlex.split(str(refusal.value).partition("To carry on: ")[2])
    assert words[2:] == ["pix2pix", "--data", str(pairs), "--out", str(tmp_path / "run")]
    assert course_lib.train("pix2pix", pairs, tmp_path / "run").record["step"] == 2


def test_data_is_compared_by_content(train, tmp_path, pairs):
    train(steps=3, minutes=0)
    moved = pairs.rename(tmp_path / "moved")
    assert train(data=moved, minutes=0).record["step"] == 2
    (moved / "3.png").unlink()
    with pytest.raises(CourseError, match="other data"):
        train(data=moved)


def test_init_takes_the_architecture_and_says_what_it_reused(train, tmp_path, pairs, capsys):
    donor = train(steps=2, depth=3)
    for index, (init, critic) in enumerate(
        [("run", "100% reused"), ("run/best.safetensors", "new")]
    ):
        options = dict(domains="night=B,day=A", steps=1, lr=0, critic_width=4, preset="cpu")
        out = tmp_path / f"tuned-{index}"
        tuned = course_lib.train("pix2pix", pairs, out, init=tmp_path / init, **options)
        assert f"generator 100% reused, discriminator {critic}" in capsys.readouterr().out
        assert isinstance(tuned, Pix2Pix) and tuned.data.domains == ("night", "day")
        torch.testing.assert_close(tuned.cpu().state_dict(), donor.state_dict())


def test_a_notebook_gets_one_picture_that_updates(pairs, tiny, tmp_path):
    options = dict(data=str(pairs), out=str(tmp_path / "run"), steps=2, **tiny["pix2pix"])
    cell = nbformat.v4.new_code_cell(f"from course_lib import train\ntrain('pix2pix', **{options})")
    (cell,) = nbclient.execute(nbformat.v4.new_notebook(cells=[cell]), timeout=300).cells
    assert sum("image/png" in output.get("data", {}) for output in cell.outputs) == 1


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("name", ["state.safetensors", "config.json"])
def test_the_advice_for_a_damaged_run_keeps_its_weights(train, tmp_path, name):
    before = train(steps=3, minutes=0)
    cut_short(tmp_path / "run" / name)
    files = snapshot(tmp_path / "run")
    with pytest.raises(CourseError, match=f"{name} is damaged") as refusal:
        train(steps=3)
    assert snapshot(tmp_path / "run") == files
    after = train(out="new", init=str(refusal.value).partition("--init ")[2], steps=1, lr=0)
    torch.testing.assert_close(after.state_dict(), before.state_dict())


def test_a_damaged_model_is_rebuilt_as_its_message_says(train, tmp_path):
    before = train(steps=1)
    cut_short(tmp_path / "run" / "model.safetensors")
    with pytest.raises(CourseError, match="train command again"):
        course_lib.load(tmp_path / "run")
    torch.testing.assert_close(train().state_dict(), before.state_dict(), rtol=0, atol=0)


def test_a_full_disk_keeps_the_last_save(train, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    train(steps=3, minutes=0)
    files = snapshot(tmp_path / "run")
    before_step(monkeypatch, 1, lambda trainer: monkeypatch.setattr(os, "fsync", full))
    with pytest.raises(CourseError, match=r"no room for .*state\.safetensors.*Free some space"):
        train(save_every=0)
    assert snapshot(tmp_path / "run") == files


def test_running_out_of_memory_keeps_the_last_save(train, tmp_path, monkeypatch):
    before_step(monkeypatch, 2, lambda trainer: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(CourseError, match=r"Out of memory.*same command.*batch="):
        train(steps=3, save_every=0)
    assert read_record(tmp_path / "run" / "state.safetensors")["step"] == 2


def test_loading_a_model_runs_no_code(train, tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(Marker(), tmp_path / "model.pt")
    for use in (course_lib.load, lambda path: train(init=path)):
        with pytest.raises(CourseError, match="Pickled weights"):
            use(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_a_run_of_format_1_opens_and_resumes(tmp_path, monkeypatch):
    """The fixture is never remade: it stands for the folders that people already have."""
    root = shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "copy")
    pair = course_lib.read_image(root / "pairs" / "0.png")
    output = course_lib.load(root / "run", "cpu").translate(pair[..., :32])
    expected = course_lib.read_image(root / "translated.png")
    torch.testing.assert_close(output, expected, rtol=0, atol=0.01)

    saved, restored = load_file(root / "run" / "state.safetensors"), {}
    before_step(monkeypatch, 3, lambda trainer: restored.update(deepcopy(trainer.state())))
    resumed = course_lib.train("cyclegan", root / "pairs", root / "run", device="cpu")
    torch.testing.assert_close({name: restored[name] for name in saved}, saved, rtol=0, atol=0)
    rows = list(csv.DictReader((root / "run" / "log.csv").read_text().splitlines()))
    assert resumed.record["step"] == 6 and [row["step"] for row in rows] == list("0123456")
