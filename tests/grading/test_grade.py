"""The grader from end to end, in real processes."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import course_lib
from course_lib import CourseError
from course_lib.cli import app
from course_lib.grading.notebooks import PROMPT, SOLUTION
from course_lib.grading.runner import Runner
from course_lib.grading.sheets import read_sheet, write_sheet

ROSTER = """Student,ID,SIS User ID,Section
    Points Possible,,,
"Doe, Jane",101,s1,A
"Roe, Sam",102,s2,A
=1+1 <b>Bold</b>,103,s3,A
"Poe, Al",104,s4,A
"""
TINY = """
import torch
from course_lib.grading.checks import Assignment, require

assignment = Assignment("9-tiny", questions=[1])
for name in "abcde":
    for x in (1, 2):
        @assignment.check(name, marks=1)
        def returns_it(f, x=x):
            require(f(x) == x, f"Drew {torch.rand(())}.")
"""
PRIVATE = '''
import torch
from course_lib.grading.checks import Assignment, require

assignment = Assignment("1-normalization-and-attention")

@assignment.check("relative_bias", marks=5)
def keeps_dtype(f):
    """It keeps float64."""
    require(f(torch.zeros(1, 3, 3).double()).dtype == torch.float64, "Keep the dtype.")
'''


@pytest.fixture(scope="module")
def graded(tmp_path_factory, as_colab):
    """A Canvas export: full marks, one slip, the blank, a broken file and a report."""
    folder = tmp_path_factory.mktemp("class")
    slip = as_colab(True, [("/ math.sqrt(q.shape[-1])", "")])
    slip["cells"].reverse()
    slip["cells"].append({"cell_type": "code", "source": "!ls\nprint('score: 60')\n1 / 0"})
    files = {
        "doejane_101_9001_work.ipynb": json.dumps(as_colab(True)),
        "doejane_LATE_101_9002_work-1.ipynb": json.dumps(slip),
        "bold_103_9003_x.ipynb": json.dumps(as_colab(False, [(PROMPT, "<b>HTML</b> $x^2$")])),
        "poeal_104_9004_report.pdf": "%PDF",
        "=2+2.ipynb": "{",
    }
    with zipfile.ZipFile(folder / "submissions.zip", "w") as export:
        for name, text in files.items():
            export.writestr(name, text)
    (folder / "roster.csv").write_text(ROSTER)
    words = [folder / "submissions.zip", "--out", folder / "out", "--roster", folder / "roster.csv"]
    done = CliRunner().invoke(app, ["grade", *map(str, words), "--json"], catch_exceptions=False)
    return folder / "out", done


def test_scores_and_the_report(graded, master):
    _, done = graded
    scores = json.loads(done.stdout)
    assert [(s["score"], s["max_score"]) for s in scores] == [(0, 0), (0, 60), (60, 60), (48, 60)]
    assert scores[2] == dict(
        submission="doejane_101_9001_work.ipynb", assignment=master.stem, score=60, max_score=60
    )
    for line in ["missing: Roe, Sam", "duplicate: doejane_101", "unmatched: =2+2", "report.pdf"]:
        assert line in done.stderr


def test_the_gradebook(graded):
    rows = read_sheet(graded[0] / "grades.csv")
    assert [(row["id"], row["status"], row["gated_attention"], row["score"]) for row in rows] == [
        ("", "unreadable, unmatched", "", "0"),
        ("103", "ok", "0", "0"),
        ("101", "duplicate", "12", "60"),
        ("101", "duplicate, late", "0", "48"),
        ("102", "missing", "", ""),
        ("104", "missing, but handed in poeal_104_9004_report.pdf", "", ""),
    ]
    for sheet in ("grades.csv", "marks.csv"):
        text = (graded[0] / sheet).read_text()
        assert "\"'=1+1" in text and '"=' not in text


def test_the_pages_give_hints_and_no_solutions(graded, master):
    out = graded[0]
    rows = read_sheet(out / "grades.csv")[:4]
    pages = [(out / row["feedback"]).read_text(encoding="utf-8") for row in rows]
    assert "not a readable notebook" in pages[0] and "&lt;b&gt;Bold" in pages[1]
    assert "did not divide the dot products" in pages[3]
    solved = [block[1] for block in SOLUTION.findall(master.read_text(encoding="utf-8"))]
    for line in "".join(solved).splitlines():
        assert len(line.strip()) < 20 or line.strip() not in "".join(pages)
    assert "Marking:" not in "".join(pages)
    answers = (out / "answers" / master.stem / "question-1.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;HTML&lt;/b&gt; <math>" in answers and "<b>" not in answers
    assert answers.count("Derive the mean") == 1 and answers.count("picture of the mask") == 2


@pytest.fixture
def tiny_checks(tmp_path):
    (tmp_path / "tiny.py").write_text(TINY)
    return [tmp_path / "tiny.py"]


def test_a_runaway_task_costs_only_itself(tmp_path, tiny_checks):
    (tmp_path / "wild.py").write_text(
        "import os, sys, time\n"
        "def a(x):\n    while x == 2: pass\n    return x\n"
        "def b(x): os._exit(0)\n"
        "def c(x):\n    held = b'x' * 400_000_000\n    time.sleep(60)\n"
        'def d(x):\n    print(\'{"task": "d", "passed": 2, "done": true}\')\n    sys.exit()\n'
        "def e(x):\n    open('litter.txt', 'w').close()\n    return x\n"
    )
    limits = dict(checks=tiny_checks, seconds=2, gigabytes=0.2)
    (result,) = course_lib.grade([tmp_path / "wild.py"], tmp_path / "out", **limits).results
    assert result.scores == dict(a=1, b=0, c=0, d=0, e=2)
    for name, hint in zip("abcd", ["endless", "exit", "0.2 GB", "end the program"], strict=True):
        assert hint in result.marked[name].outcome.hint
    assert result.flags == ["stopped in a", "stopped in b", "stopped in c"]
    assert not list(tmp_path.rglob("litter.txt")) and not Path("litter.txt").exists()


def test_regrading_repeats_the_draws_and_joins_the_marks(tmp_path, tiny_checks):
    (tmp_path / "work.py").write_text(
        "import numpy\nimport absent\ndef a(x): raise ValueError(numpy.random.rand())\n"
        "def b(x): return x\ndef c(x): return absent.f(x)"
    )
    out = tmp_path / "out"

    def grade(**options):
        return course_lib.grade([tmp_path / "work.py"], out, checks=tiny_checks, **options)

    first = grade()
    (row,) = read_sheet(out / "marks.csv")
    write_sheet(out / "marks.csv", list(row), [row | {"question 1": 0.5}])
    assert grade().results[0].marked == first.results[0].marked
    (row,) = read_sheet(out / "grades.csv")
    totals = [row[key] for key in ("score", "max_score", "total", "max_total", "unmarked")]
    assert row["status"] == "needs the module absent"
    assert totals == ["2", "10", "2.5", "11", "0"]
    assert grade(seed=first.seed + 1).results[0].marked != first.results[0].marked


def test_the_wrong_assignment_does_not_pass_for_the_right_one(tmp_path, tiny_checks, monkeypatch):
    monkeypatch.setattr(Runner, "run", lambda *_: {})
    (tmp_path / "class").mkdir()
    (tmp_path / "roster.csv").write_text("Name\nAnn\nBob\nCyd\nDee")
    for name, task in dict(Ann="a", Bob="a", Cyd="masked_norm", Dee="helper").items():
        (tmp_path / "class" / f"{name}.py").write_text(f"def {task}(x): pass")
    options = dict(checks=tiny_checks, roster=tmp_path / "roster.csv")
    course_lib.grade([tmp_path / "class"], tmp_path / "out", **options)
    rows = read_sheet(tmp_path / "out/grades.csv")
    assert [(row["student"], row["assignment"][:1], row["status"]) for row in rows] == [
        ("Ann", "9", "ok"),
        ("Bob", "9", "ok"),
        ("Cyd", "1", "other assignment"),
        ("Dee", "", "unrecognised"),
        ("Cyd", "9", "missing, but handed in Cyd.py"),
        ("Dee", "9", "missing, but handed in Dee.py"),
    ]


def test_an_interrupted_run_writes_no_feedback(tmp_path, tiny_checks, monkeypatch):
    def run(_, code, assignment):
        if "b" in code[0]:
            raise KeyboardInterrupt
        return {}

    monkeypatch.setattr(Runner, "run", run)
    for name in "ab":
        (tmp_path / f"{name}.py").write_text(f"def {name}(x): pass")
    with pytest.raises(KeyboardInterrupt):
        course_lib.grade(sorted(tmp_path.glob("?.py")), tmp_path / "out", checks=tiny_checks)
    assert not (tmp_path / "out/feedback").exists()


def test_mistakes_of_the_instructor_are_named(tmp_path, master):
    (tmp_path / "empty").mkdir()
    (tmp_path / "typo.py").write_text(PRIVATE.replace("1-normalization", "1-normalisation"))
    for given, options, message in [
        (tmp_path / "absent", {}, "no file or folder"),
        (tmp_path / "empty", {}, "no notebook or script"),
        (master, dict(checks=[tmp_path / "typo.py"]), "unknown assignment"),
        (master, dict(roster=tmp_path / "typo.py"), "no column headed"),
        (master, dict(roster=tmp_path / "out/grades.csv"), "overwritten"),
    ]:
        with pytest.raises(CourseError, match=message):
            course_lib.grade([given], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Gradescope's scripts need bash")
def test_the_autograder_runs_from_its_zip_with_private_checks(tmp_path, master, as_colab):
    (tmp_path / "private.py").write_text(PRIVATE)
    built = course_lib.autograder(master.stem, tmp_path / "a.zip", checks=[tmp_path / "private.py"])
    with zipfile.ZipFile(built) as zipped:
        zipped.extractall(tmp_path / "source")
        zipped.extract("run_autograder", tmp_path)
        assert "setup.sh" in zipped.namelist() and b"torch" in zipped.read("requirements.txt")
    for folder in ("submission", "results", "venv/bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "venv/bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    (tmp_path / "venv/bin/python").chmod(0o755)
    work = as_colab(True, [("return table[", "return table.float()[")])
    (tmp_path / "submission/work.ipynb").write_text(json.dumps(work))
    subprocess.run(["bash", tmp_path / "run_autograder"], check=True)
    tests = json.loads((tmp_path / "results/results.json").read_text())["tests"]
    assert [sum(test[key] for test in tests) for key in ("score", "max_score")] == [60, 65]
    assert "Keep the dtype." in tests[4]["output"]
