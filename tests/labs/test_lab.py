import shutil
import time
from functools import partial

import pytest
import torch

import course_lib
from course_lib.data import downloads
from course_lib.data.samples import sample_path
from course_lib.labs import Lab, drive, held_out, read_pictures, runs
from course_lib.labs.runs import run_name
from course_lib.training.trainer import Trainer


class Disconnected(BaseException):
    pass


@pytest.fixture
def settings(tiny):
    return {key: value for key, value in tiny["pix2pix"].items() if key != "device"} | {"steps": 6}


@pytest.fixture
def run_all(pairs, settings):
    def run(minutes=5, **changes):
        return Lab("lab", "cpu").train("pix2pix", pairs, minutes=minutes, **settings | changes)

    return run


@pytest.fixture
def taken(monkeypatch):
    """The steps that training takes. An entry in `taken.before` runs ahead of that step."""

    class Taken(list):
        pass

    steps, advance = Taken(), Trainer.advance
    steps.before = {}

    def watched(trainer):
        steps.before.pop(trainer.step + 1, lambda: None)()
        advance(trainer)
        steps.append(trainer.step)

    monkeypatch.setattr(Trainer, "advance", watched)
    return steps


def same_weights(a, b):
    return all(map(torch.equal, a.state_dict().values(), b.state_dict().values()))


@pytest.mark.parametrize(("cut_off", "repeated"), [(False, [5, 6]), (True, [4, 5, 6])])
def test_run_all_after_a_disconnect_ends_where_an_unbroken_run_does(
    colab, run_all, taken, pairs, settings, monkeypatch, tmp_path, capsys, cut_off, repeated
):
    unbroken = course_lib.train("pix2pix", pairs, tmp_path / "plain", quiet=True, **settings)
    monkeypatch.setattr(runs, "COPY_EVERY", 0.01)
    monkeypatch.setattr(course_lib, "train", partial(course_lib.train, save_every=0))

    def copies():
        return [c for shelf in colab.kept.glob("lab/runs/*") for c in drive._whole_copies(shelf)]

    def wait_for(step):
        deadline = time.monotonic() + 60
        while step not in [copy.version for copy in copies()]:
            assert time.monotonic() < deadline, "no copy was made while training"
            time.sleep(0.01)

    def vanish():
        wait_for(4)
        drive.MOUNT.unlink()  # a machine that is switched off makes no parting copy
        raise Disconnected

    taken.before = {4: partial(wait_for, 3), 5: vanish}
    with pytest.raises(Disconnected):
        run_all()
    if cut_off:
        last = copies()[-1].path
        last.write_bytes(last.read_bytes()[:5000])
    colab.disconnect()
    taken.clear()
    assert same_weights(run_all(), unbroken)
    assert taken == repeated
    assert ("was cut off" in capsys.readouterr().out) == cut_off


def test_a_changed_knob_starts_a_new_run_and_the_old_one_returns_untrained(colab, run_all, taken):
    first, second = run_all(), run_all(l1=7)
    assert len(taken) == 12 and not same_weights(first, second)
    colab.disconnect()
    assert same_weights(run_all(), first) and same_weights(run_all(l1=7), second)
    assert len(taken) == 12
    assert sum("l1=7" in shelf.name for shelf in colab.kept.glob("lab/runs/*")) == 1


def test_minutes_bound_a_run_over_all_sittings_and_can_be_raised(colab, run_all, taken, capsys):
    run_all(minutes=1e-9)
    colab.disconnect()
    assert run_all(minutes=1e-9).record["step"] == 1
    assert "1 of 6 steps" in capsys.readouterr().out
    run_all(minutes=5)
    assert taken == [1, 2, 3, 4, 5, 6]


def test_a_full_drive_is_reported_and_training_goes_on(colab, run_all, monkeypatch, capsys):
    monkeypatch.setattr(drive, "MOST_BYTES", 1000)
    assert run_all().record["step"] == 6
    assert capsys.readouterr().out.count("NOT copied") == 1


def test_outside_colab_a_run_is_a_plain_folder(run_all, pairs, tmp_path):
    model = run_all()
    (folder,) = tmp_path.glob("machine/course-lab/lab/runs/*")
    assert same_weights(course_lib.load(folder), model)
    assert [x.shape for x in held_out(model, pairs)] == [(2, 3, 32, 32)] * 2


def test_a_name_changes_with_whatever_decides_the_run_and_with_nothing_else(pairs, tmp_path):
    def name(data=pairs, device="cpu", preset="cpu", seed=0, domains=None, **settings):
        return run_name(
            "pix2pix", [str(data)], device, preset, settings, seed=seed, domains=domains
        )

    moved = shutil.copytree(pairs, tmp_path / "elsewhere" / "pairs")
    assert name(moved) == name() == name(l1=30.0)  # the preset's own value
    shutil.copy(moved / "0.png", moved / "1.png")
    others = [name(moved), name("emoji"), name(device="cuda"), name(preset="gpu"), name(seed=1)]
    others += [name(), name(l1=5), name(steps=5), name(domains="B,A")]
    assert len(set(others)) == len(others)
    assert name("emoji", "cuda", l1=5).startswith("pix2pix-emoji-cuda-l1=5-")


def test_without_a_gpu_it_says_how_to_get_one_and_offers_both_ways_on(taken, capsys):
    lab = Lab("lab")
    said = capsys.readouterr().out
    assert "Change runtime type" in said and "shipped" in said and '"cpu"' in said
    data = lab.data("facades", bundled="emoji")
    model = lab.train("pix2pix", data, minutes=5, shipped="pix2pix-emoji")
    assert data == "emoji" and not taken
    assert same_weights(model, course_lib.load("pix2pix-emoji"))
    with pytest.raises(course_lib.CourseError, match="shipped, cpu"):
        Lab("lab", "gpu")


def test_with_a_gpu_it_trains_at_the_gpu_size(monkeypatch, capsys):
    monkeypatch.setattr("course_lib.labs.lab.find_device", lambda: torch.device("cuda"))
    lab = Lab("lab")
    assert lab.trains and lab.pick(gpu=1, cpu=2, quick=3) == 1
    assert "no GPU" not in capsys.readouterr().out


def test_the_quick_switch_takes_two_steps_and_bundled_data(run_all, taken, monkeypatch):
    monkeypatch.setenv("COURSE_LIB_QUICK", "1")
    lab = Lab("lab")
    assert lab.trains and lab.data("my-folder", bundled="emoji") == "emoji"
    assert (lab.pick(gpu=1, cpu=2), lab.pick(gpu=1, cpu=2, quick=0)) == (2, 0)
    run_all()
    assert taken == [1, 2]


def test_a_failed_download_names_the_setting_to_change(monkeypatch):
    def fail(name):
        raise downloads.DownloadFailed(f"The download of {name} failed.")

    monkeypatch.setattr("course_lib.labs.lab.download", fail)
    with pytest.raises(course_lib.CourseError, match=r'maps failed.*DATA = "emoji"'):
        Lab("lab", "cpu").data("maps", bundled="emoji")


def test_results_reach_drive_and_never_replace_each_other(colab):
    pictures = torch.ones(3, 8, 8), -torch.ones(3, 8, 8)
    for picture in (*pictures, pictures[0]):
        colab.disconnect()
        Lab("lab").keep("best", picture)
    kept = [course_lib.read_image(path).mean() for path in colab.kept.glob("lab/results/*")]
    assert sorted(kept) == [-1, 1]


def test_a_gathered_folder_holds_only_what_was_asked_for():
    lab = Lab("lab")
    first, second = (lab.gather("set", {"a/b": [sample_path(n)]}) for n in ("castle", "hills"))
    assert [path.name for path in first.glob("a/b/*")] == ["castle.webp"]
    assert [path.name for path in second.glob("a/b/*")] == ["hills.webp"]


def test_pictures_with_one_stem_are_all_read(make_pictures):
    folder = make_pictures("set", ["a/1.png", "b/1.png"], size=(60, 40))
    found = read_pictures(sorted(folder.rglob("*.png")), 20)
    assert [x.shape for x in found.values()] == [(3, 20, 30)] * 2
