"""The library as a stranger installs it: in a fresh environment, far from this checkout.

It needs `python3.11` and `python3.13` on the path, and the package index. PyTorch is installed once
for each, in ~/.cache/course-lib-soak, and every environment finds it there, as on Colab.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from booktools import ROOT
from booktools.browser import serve
from booktools.library import publish_library
from course_lib.data.samples import sample_path

pytestmark = pytest.mark.soak

PYTHONS = ("3.11", "3.13")  # the oldest and the newest that docs/install.md claims
TORCH = re.search(r"^torch==\S+", (ROOT / "requirements.txt").read_text(), re.M)[0]
INSTALL = ("-m", "pip", "install", "--quiet", "--no-compile")


def run(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def fresh_python(version, folder):
    assert shutil.which(f"python{version}"), f"Put python{version} on the path."
    run(f"python{version}", "-m", "venv", folder)
    return folder / "bin" / "python"


def provide_torch(python, version):
    cache = Path.home() / ".cache" / "course-lib-soak" / f"{version}-{TORCH.replace('==', '-')}"
    if not cache.exists():
        partial = cache.with_name("partial")
        shutil.rmtree(partial, ignore_errors=True)
        run(python, *INSTALL, "--target", partial, TORCH)
        partial.rename(cache)
    packages = run(python, "-c", "import site; print(site.getsitepackages()[0])")
    (Path(packages) / "torch.pth").write_text(f"{cache}\n")


@pytest.fixture
def site(tmp_path):
    """An empty site, and its address."""
    (tmp_path / "html").mkdir()
    with serve(tmp_path / "html") as address:
        yield tmp_path / "html", address


@pytest.fixture(params=["wheel", "git"])
def source(request, site):
    """What to give pip. The git address gives the last commit, and the wheel the working tree."""
    if request.param == "git":
        return [f"git+{ROOT.as_uri()}"]
    publish_library(*site)
    return ["-r", f"{site[1]}library/requirements.txt"]


@pytest.mark.parametrize("version", PYTHONS)
def test_the_commands_work_when_installed(tmp_path, version, source):
    python, work = fresh_python(version, tmp_path / "env"), tmp_path / "work"
    provide_torch(python, version)
    run(python, *INSTALL, *source)
    work.mkdir()
    shutil.copy(sample_path("hills"), work / "photo.webp")
    shutil.copy(sample_path("harvest"), work / "painting.webp")
    shutil.copy(next(ROOT.glob("labs/assignments/1-*.py")), work / "master.py")
    home = run(python, "-c", "import course_lib; print(course_lib.__file__)", cwd=work)
    assert Path(home).is_relative_to(tmp_path / "env")
    assert not list((tmp_path / "env").glob("lib/*/site-packages/torch"))  # the one there was kept

    def course_lib(line):
        return run(python.with_name("course-lib"), *line.split(), cwd=work)

    course_lib("stylize photo.webp --style painting.webp --size 128 --out styled")
    course_lib("translate cyclegan-monet photo.webp --out monet")
    course_lib("sample stylegan2-faces --count 2 --out faces")
    for name in ("styled/photo.png", "monet/photo.png", "faces/0001.png"):
        darkest, brightest = Image.open(work / name).convert("L").getextrema()
        assert brightest - darkest > 64, name

    course_lib("train pix2pix --data emoji --preset cpu --steps 2 --out run")
    assert (work / "run" / "model.safetensors").is_file()

    course_lib("handout master.py --solutions --out solved")
    (grade,) = json.loads(course_lib("grade solved --out graded --json"))
    assert grade["score"] == grade["max_score"] == 60


def test_a_saved_notebook_gets_the_library_that_was_published_since(tmp_path, site):
    root, python = tmp_path / "book", fresh_python(PYTHONS[0], tmp_path / "env")
    (root / "course_lib").mkdir(parents=True)
    for name in ("README.md", "LICENSE", "requirements.txt"):
        (root / name).touch()
    for release, (version, text) in enumerate([("1.0", "old"), ("1.0", "mended"), ("1.1", "new")]):
        (root / "pyproject.toml").write_text(f"[project]\nname='course-lib'\nversion='{version}'")
        (root / "course_lib" / "__init__.py").write_text(f"print('{text}')")
        publish_library(*site, root)
        run(python, *INSTALL, "-r", f"{site[1]}library/requirements.txt")
        assert run(python, "-B", "-c", "import course_lib", cwd=tmp_path) == text, release
