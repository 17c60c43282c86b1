"""The whole job, rehearsed on the CPU, and each recorded experiment for two steps."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import course_lib
from course_lib.data import mri
from course_lib.data.faces import pictures as faces
from course_lib.data.pictures import find_pictures
from course_lib.data.recorded import recorded
from course_lib.methods import METHODS
from course_lib.training.checkpoints import read_record, read_tensors
from tools.checkpoints import CHECKPOINTS
from tools.experiments import experiment as testing
from tools.experiments import experiments, path_length, record_experiment
from tools.gpu_job.adopt import adopt
from tools.gpu_job.jobs import runs_of
from tools.gpu_job.pack import VGG_FILE, pack
from tools.gpu_job.run import benchmark, run

NAME = "pix2pix-facades"


@pytest.fixture
def sources(make_pictures):
    names = [f"train/{n}.jpg" for n in range(30)] + [f"val/{n}.jpg" for n in range(2)]
    return make_pictures("sources/facades", names, size=(512, 256)).parent


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_pack_keeps_to_its_size_and_replaces_only_a_pack(sources, tmp_path):
    recipe, out = runs_of([NAME])[NAME], tmp_path / "pack"
    pack([replace(recipe, needs_vgg=True)], sources, out, 18)
    assert len(find_pictures(out)) == 30  # the test split stays at home
    assert {x.dtype for x in read_tensors(out / VGG_FILE).values()} == {torch.float16}
    pack([recipe], sources, out, 0.02)
    assert 10_000 < size_of(out) <= 20_000
    with pytest.raises(course_lib.CourseError, match="not a pack"):
        pack([recipe], sources, sources, 18)


def test_slices_continue_and_adopt_keeps_only_what_is_better(sources, tmp_path):
    packed, work, results, assets = (tmp_path / n for n in ("pack", "work", "results", "assets"))
    recipe = runs_of([NAME])[NAME].but(steps=2, batch=2, size=32, width=4, max_width=4)
    pack([recipe], sources, packed, 18)
    recipe.train(packed, work / NAME, minutes=0)

    def slice_then_adopt(minutes):
        assert run({NAME: recipe}, packed, work, results, minutes, tests=False)
        (verdict,) = adopt(results, packed, sources, assets)
        return verdict

    assert "is unfinished" in slice_then_adopt(0) and not assets.exists()
    assert "adopted" in slice_then_adopt(9)
    record = read_record(assets / "checkpoints" / f"{NAME}.safetensors")
    assert record["step"] == 2 and record["command"].startswith("course-lib train pix2pix")
    assert record["credit"] == CHECKPOINTS[NAME].credit and "labels to photo" in record["scores"]
    assert "not better" in slice_then_adopt(0)


@pytest.mark.parametrize("name", experiments())
def test_every_experiment_runs_for_two_steps(name, sources, tmp_path, monkeypatch):
    monkeypatch.setattr(testing, "MOST_TESTED", 12 if name == "stargan-mask" else 3)
    monkeypatch.setattr(path_length, "SCORED", 8)
    for counts in (faces.COUNTS, mri.COUNTS):  # drawing them all takes seconds
        for split in counts:
            monkeypatch.setitem(counts, split, 40 if counts is faces.COUNTS else 6)

    def train(variant, recipe):
        small = dict(steps=2, batch=2, width=4, max_width=4, critic_width=4)
        known = METHODS[recipe.method].presets["cpu"]
        small = {key: value for key, value in small.items() if hasattr(known, key)}
        return recipe.but(**small).train(sources, tmp_path / variant, quiet=True)

    experiment = experiments()[name]
    models = {variant: train(variant, recipe) for variant, recipe in experiment.variants.items()}
    record_experiment(experiment, models, tmp_path / "out")
    fresh, shipped = recorded(name, tmp_path / "out"), recorded(name)
    assert list(fresh) == list(shipped)
    for variant, result in fresh.items():
        assert result.scores.keys() == shipped[variant].scores.keys()
        assert result.pictures.keys() == shipped[variant].pictures.keys()
        model = models[variant]
        if not result.pictures:
            continue
        if "samples" in result.pictures:
            stored, expected = result.pictures["samples"], model.sample(8)
        elif "output" in result.pictures:
            stored = result.pictures["output"]
            inputs, _ = testing.test_pictures(model, experiment.variants[variant].data[0])
            expected = model.translate(inputs)
        else:
            stored, (_, expected) = result.pictures, experiment.measure(model)
        torch.testing.assert_close(stored, expected, atol=0.004, rtol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads Linux's peak memory")
def test_the_benchmark_step_writes_its_rows(tmp_path):
    assert benchmark(["radialgan", "--seconds", "0"], tmp_path, tmp_path)
    (row,) = json.loads((tmp_path / "benchmark.json").read_text())
    assert (row["name"], row["size"], row["peer"], row["rounds"]) == ("radialgan", "gpu", False, 3)
    assert row["spread"][0] <= row["ratio"] <= row["spread"][1]
    assert min(row["peak_megabytes"].values()) > 0


@pytest.mark.parametrize("module", ["tools.gpu_job", "tools.experiments", "benchmarks"])
def test_the_tools_start(module):
    command = [sys.executable, "-m", module, "--help"]
    assert module in subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
