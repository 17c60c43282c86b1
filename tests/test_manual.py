"""What the README and the manual print must work. CI parses it all, and `make soak` runs it."""

import inspect
import random
import re
import runpy
import shlex
import shutil
import sys
import zipfile
from functools import partial
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt
from PIL import Image

import course_lib
from course_lib import cli
from course_lib.commands import tables
from course_lib.data import feeds, layouts, mri
from course_lib.data.faces import pictures as faces
from course_lib.data.samples import PAINTINGS, PHOTOS, sample_path
from course_lib.methods import domains, gatys, sampler, translator
from course_lib.training.checkpoints import find_model

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RUN_HERE = ("course-lib ", "python -m tools.table_study ")
NOT_RUN_HERE = {
    r"make |(\w+=\S+ )?pytest |ruff |mypy|jupyter-book |python -m booktools": "CI's own commands",
    r"pip |pipx |npm |py |\.venv|\$env:|python -m venv": "installing: soak/test_packaging.py",
    r"git |docker |mkdir |cd |ghp-import ": "other programs, and other machines",
    r"python -m tools\.": "they rebuild the repository's assets: tools/",
    r".*python -m benchmarks": "timings",
    r"python -m pytorch_fid": "another project's tool, which downloads its weights",
    r"torchrun ": "parsed here, and run by training/test_team.py",
}
FRAGMENTS = ("adding-a-method", "writing-assignments", "writing-lessons")  # their Python is parts


def blocks(page):
    tokens = MarkdownIt().parse(PAGES[page].read_text(encoding="utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def lines(language, text):
    """A shell block's commands, each on one line."""
    if language not in ("bash", "powershell"):
        return []
    joined = re.sub(r"<<'EOF'.*?\nEOF", "", text.replace("\\\n", " "), flags=re.S)
    return [line.strip() for line in joined.splitlines() if line.strip()[:1] not in ("", "#")]


@pytest.mark.parametrize("page", PAGES)
def test_every_printed_command_is_understood(page):
    commands = typer.main.get_command(cli.app).commands
    for line in (line for block in blocks(page) for line in lines(*block)):
        if ours := re.fullmatch(r"(?:course-lib|torchrun .* -m course_lib) (.*)", line):
            name, *words = shlex.split(ours[1], comments=True)
            commands[name].make_context(name, words)  # raises on an unknown or a missing option
        else:
            known = line.startswith(RUN_HERE) or any(re.match(p, line) for p in NOT_RUN_HERE)
            assert known, f"Run this here, or say why not: {line}"


def write_tables(rng):
    def table(name, response, more):
        rows = [[rng.random() * 9 for _ in more] for _ in range(40)]
        cells = [
            [*row, *(sum(row) + n if c != "num" else n % 3 for c in response)]
            for n, row in enumerate(rows)
        ]
        text = [",".join([*more, *response]), *(",".join(f"{x:.2f}" for x in row) for row in cells)]
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("\n".join(text))

    table("big.csv", ["price"], ["area", "age", "rooms"])
    table("small.csv", ["price"], ["area", "floor"])
    for hospital in ("cleveland", "va"):
        table(f"heart/{hospital}.csv", ["thalach", "num"], ["age", "chol"])


def write_pictures(rng):
    sources = [Image.open(sample_path(name)).reduce(2) for name in PHOTOS + PAINTINGS]

    def picture(name, width=64):
        left, top = rng.randrange(32), rng.randrange(96)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        rng.choice(sources).crop((left, top, left + width, top + 64)).save(name)

    for name in ("photo", "painting", "canvas", "me", "cat", "collie"):
        picture(f"{name}.jpg")
    picture("zero-filled.png")
    folders = """summer winter holiday my-pictures facade-photos photos paintings sketches clean
        portraits animals/cat animals/dog scans/t1 scans/t2 scans/flair new/t1 new/t2 val/photos
        val/sketches monet2photo/testB gpu-pack/monet2photo/trainA gpu-pack/monet2photo/trainB
        data/photos-and-paintings/content data/photos-and-paintings/style download/trainA
        download/trainB facades/train gpu-pack/facades/train"""
    for folder in folders.split():
        for n in range(20):
            picture(f"{folder}/{n}.png", width=128 if "facades" in folder else 64)
    rows = [f"{n}.png,{'blond' if n % 2 else 'black'},{n // 10}" for n in range(20)]
    Path("portraits/labels.csv").write_text("\n".join(["file,hair,smiling", *rows]))


def write_class():
    shutil.copytree(ROOT / "labs" / "assignments", "labs/assignments")
    first = min(Path("labs/assignments").glob("*.py"))
    shutil.copy(first, "labs/assignments/2-some-name.py")
    (solved,) = course_lib.handout([first], "class", solutions=True)
    with zipfile.ZipFile("submissions.zip", "w") as archive:
        archive.write(solved, "Ada Lovelace.ipynb")
    Path("roster.csv").write_text("Name\nAda Lovelace\n")
    Path("private.py").write_text(
        next(text for kind, text in blocks("grading") if kind == "python")
    )


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The files that the pages suppose a reader to have."""
    folder, rng = tmp_path_factory.mktemp("reader"), random.Random(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_tables(rng)
        write_pictures(rng)
        write_class()
        Path("runs/stylegan2-faces").mkdir(parents=True)  # a recorded command starts from it
        shutil.copy(find_model("stylegan2-faces"), "runs/stylegan2-faces/model.safetensors")
    return folder


@pytest.fixture
def shrunk(stand_ins, tmp_path, monkeypatch):
    """Work among the stand-ins, with one step for each run and few pictures in each set."""

    def shrink(owner, name, **changes):
        function = getattr(owner, name)

        def shrunken(*arguments, **options):
            return function(*arguments, **options | changes)

        shrunken.__signature__ = inspect.signature(function)
        monkeypatch.setattr(owner, name, shrunken)

    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "reader"))
    monkeypatch.setattr(layouts, "download", lambda name: Path("download"))
    monkeypatch.setattr("pooch.retrieve", lambda *given: pytest.fail("A page went to the network."))
    shrink(course_lib, "train", steps=1, batch=2, device="cpu")
    shrink(tables, "study", steps=1)
    shrink(gatys, "gatys", steps=1)
    monkeypatch.setattr(feeds, "WATCHED_PIXELS", 0)
    for module in (domains, sampler, translator):
        monkeypatch.setattr(module, "MOST_EVALUATED", 4)
    for counts in (faces.COUNTS, mri.COUNTS):
        for split, count in {"train": 48, "val": 16, "test": 16}.items():
            monkeypatch.setitem(counts, split, count)


def run(line, monkeypatch):
    wheel = "https://example.org/course_lib-0.1.0-py3-none-any.whl"  # only written into a cell
    words = shlex.split(line.replace("WHEEL_URL", wheel), comments=True)
    ours = words[0] == "course-lib"
    monkeypatch.setattr(sys, "argv", words if ours else words[2:])
    try:
        (cli.main if ours else partial(runpy.run_module, words[2], run_name="__main__"))()
    except SystemExit as ended:
        return ended.code
    return 0


def runnable(page):
    """The page's commands and Python, in order, since one may use what another made."""
    for language, text in blocks(page):
        yield from (("bash", line) for line in lines(language, text) if line.startswith(RUN_HERE))
        if language == "python" and page not in FRAGMENTS:
            yield language, text


@pytest.mark.soak
@pytest.mark.parametrize("page", [page for page in PAGES if any(runnable(page))])
def test_a_page_runs_from_top_to_bottom(page, shrunk, monkeypatch):
    names, failures = {"course_lib": course_lib, "__name__": "__main__"}, {}
    for language, text in runnable(page):
        if language == "python":
            exec(text, names)
        elif status := run(text, monkeypatch):
            failures[text] = status
    assert not failures
