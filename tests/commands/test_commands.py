import json
import re
import subprocess
import sys

import pytest
import torch
from PIL import Image

import course_lib
from course_lib import CourseError
from course_lib.methods import METHODS


def sizes(folder):
    return {path.name: Image.open(path).size for path in folder.iterdir()}


def test_list_names_methods_data_and_checkpoints(command):
    status, said = command("list")
    assert status == 0 and all(name in said for name in (*METHODS, "emoji", "cyclegan-monet"))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preset", ["cpu", "gpu", "paper"])
def test_info_describes_every_preset(command, method, preset):
    found = json.loads(command("info", method, "--preset", preset, "--json")[1])
    assert found["preset"] == preset and found["about"].keys() == found["settings"].keys()
    said = command("info", method, "--preset", preset)[1]
    assert all(f"{count:,}" in said for count in found["parameters"].values())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_opens_a_bundled_set_with_no_further_option(command, method, tmp_path):
    data = next(iter(METHODS[method].bundled_domains))
    status, said = command("train", method, "--data", data, "--out", tmp_path, "--dry-run")
    assert status == 0 and "bundled" in said and (tmp_path / "data.png").exists()


def test_translate_keeps_proportions_and_never_blows_up(command, run, make_pictures, tmp_path):
    make_pictures("in", ["wide.jpg"], size=(300, 100))
    folder = make_pictures("in", ["deep/small.PNG"], size=(7, 9))
    for size, wide, small in [
        ([], (96, 32), (7, 9)),
        (["--size", "native"], (300, 100), (7, 9)),
        (["--size", "14"], (42, 14), (14, 18)),
    ]:
        assert command("translate", run, folder, "--out", tmp_path / "out", *size)[0] == 0
        assert sizes(tmp_path / "out") == {"wide.png": wide, "small.png": small}


def test_the_command_writes_what_python_returns(command, run, make_pictures, tmp_path):
    picture = make_pictures("in", ["a.png"]) / "a.png"
    options = "--seed", 4, "--count", 2, "--precision", "float32"
    command("translate", run, picture, "--out", tmp_path / "out", *options)
    model, x = course_lib.load(run), course_lib.read_image(picture)
    for index in range(2):
        written = course_lib.read_image(tmp_path / "out" / f"a-{index}.png")
        torch.testing.assert_close(written, model.translate(x, seed=4 + index), atol=0.004, rtol=0)


def test_no_input_is_overwritten_and_clashing_stems_all_get_an_output(run, make_pictures):
    folder = make_pictures("in", ["a.jpg", "a.png", "more/a.png", "b.jpg", "b.png"])
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    inputs = [path for path in before if path.name != "b.png"]  # b.png is a bystander
    written = course_lib.translate(run, inputs, folder)
    assert len(set(written) - set(before)) == 4
    assert {path: path.read_bytes() for path in before} == before


def test_a_users_file_in_the_output_folder_is_kept(run, make_pictures):
    out = make_pictures("out", ["a.png"])
    before = (out / "a.png").read_bytes()
    assert course_lib.translate(run, make_pictures("in", ["a.jpg"]), out) == [out / "a-jpg.png"]
    assert (out / "a.png").read_bytes() == before


def test_earlier_outputs_are_not_taken_for_inputs(run, make_pictures):
    folder = make_pictures("in", ["a.jpg"])
    for _ in range(2):
        assert course_lib.translate(run, folder, folder / "out") == [folder / "out" / "a.png"]


def test_a_corrupt_picture_is_named_and_the_others_finish(command, run, make_pictures, tmp_path):
    folder = make_pictures("in", ["a.png", "c.png"])
    (folder / "b.png").write_text("oops")
    status, _ = command("translate", run, folder, "--out", tmp_path / "out")
    assert "b.png is damaged" in status and set(sizes(tmp_path / "out")) == {"a.png", "c.png"}


def test_evaluate_puts_each_metric_beside_its_baselines(command, run, pairs):
    status, said = command("evaluate", run, "--data", pairs, "--json")
    scores = json.loads(said)["photo to labels"]
    assert status == 0 and list(scores) == [
        "frechet_distance",
        "style_distance",
        "l1",
        "psnr",
        "ssim",
    ]
    assert all(
        list(row) == ["model", "copy the input", "real against real"] for row in scores.values()
    )

    model = course_lib.load(run, "cpu")
    x, truth = model.feed(
        [str(pairs)], {"photo": "B", "labels": "A"}, model.settings, model.device
    ).watched
    assert scores["l1"]["copy the input"] == pytest.approx((x - truth).abs().mean().item())
    assert scores["l1"]["model"] == pytest.approx((model.translate(x) - truth).abs().mean().item())


def test_evaluate_finds_domains_under_the_models_own_names(run, make_pictures):
    names = [
        f"{split}/{d}/{n}.png"
        for split in ("train", "val")
        for d in ("labels", "photo")
        for n in "01"
    ]
    assert list(course_lib.evaluate(run, make_pictures("other", names))) == ["photo to labels"]
    with pytest.raises(CourseError, match="Unknown domain"):
        course_lib.evaluate(run, "emoji")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train pix3pix --data emoji --out x", "Unknown method 'pix3pix'"),
        ("train pix2pix --data emoji --out x --set width", "key=value"),
        ("train pix2pix --data emoji --out x --set seed=3", "not a setting"),
        ("train pix2pix --data emoji --out x --steps 0", "steps must be"),
        ("train pix2pix --data emoji --out x --device tpu", "no device 'tpu'"),
        ("train pix2pix --data emoji --out x --init cyclegan-emoji", "is a cyclegan model"),
        ("info pix2pix --preset huge", "Unknown preset"),
        ("translate nothing a.png --out x", "checkpoints are: .*cyclegan-monet"),
        ("translate cyclegan-monet a.png --out x", "a.png does not exist"),
        ("translate cyclegan-monet a.png --out x --to zebra", "Choose from: photo, monet"),
        ("translate cyclegan-monet a.png --out x --size big", "number of pixels"),
        ("translate cyclegan-monet a.png --out x --count 2", "gives one output"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(command, words, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _ = command(*words.split())
    assert re.search(cause, status) and "\n" not in status and not any(tmp_path.iterdir())


def test_a_damaged_model_is_named(run):
    model = run / "model.safetensors"
    model.write_bytes(model.read_bytes()[:-100])
    with pytest.raises(CourseError, match=r"model\.safetensors is damaged"):
        course_lib.load(run)


def test_help_needs_no_torch_and_training_no_optional_library(tmp_path):
    script = """
import sys
for name in "matplotlib scipy ot pandas huggingface_hub pillow_heif IPython ipywidgets".split():
    sys.modules[name] = None
import course_lib.cli
assert "torch" not in sys.modules
del sys.modules["IPython"]
course_lib.train("pix2pix", "emoji", "run", steps=1, size=32, width=4, max_width=4, preset="cpu")
course_lib.translate("run", "run/data.png", "out")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "out" / "data.png").exists()
