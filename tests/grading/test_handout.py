import subprocess
import sys

import nbformat
import pytest
import torch

import course_lib
from course_lib import CourseError
from course_lib.grading import checker, training_steps
from course_lib.grading.notebooks import make_notebook

SMALL = """# %%
def f(x):
    # BEGIN SOLUTION
    return x + 1
    # END SOLUTION


def g(x):
    # BEGIN SOLUTION
    return 2 * x
    # HANDOUT
    # if x:
    #     return 3 * x
    # END SOLUTION

# %% tags=["solution"]
assert f(1) == 2

# %% [markdown]
# **Question 1 (2 marks).** Why?

# %% [markdown]
# **Answer 1.** Because.
"""


def sources(tmp_path, text, solutions=False):
    (tmp_path / "m.py").write_text(text)
    return [cell.source for cell in make_notebook(tmp_path / "m.py", solutions).cells]


def test_one_master_gives_both_notebooks(tmp_path):
    assert sources(tmp_path, SMALL) == [
        "def f(x):\n    raise NotImplementedError  # your code here\n\n\n"
        "def g(x):\n    if x:\n        return 3 * x",
        "**Question 1 (2 marks).** Why?",
        "**Answer 1.**\n\n*Write your answer here.*",
        "*End of answer 1.*",
    ]
    code, claim, _, answer, _ = sources(tmp_path, SMALL, solutions=True)
    assert code == "def f(x):\n    return x + 1\n\n\ndef g(x):\n    return 2 * x"
    assert (claim, answer) == ("assert f(1) == 2", "**Answer 1.** Because.")


@pytest.mark.parametrize(
    "old, new",
    [
        ("    # END SOLUTION\n", ""),
        ("    # BEGIN SOLUTION\n", ""),
        ("# BEGIN SOLUTION", "#begin solution"),
        ("**Answer 1.**", "**Answr 1.**"),
    ],
)
def test_a_mistyped_marker_is_refused_rather_than_leaked(tmp_path, old, new):
    with pytest.raises(CourseError, match=r"m\.py"):
        sources(tmp_path, SMALL.replace(old, new, 1))


def test_handouts_are_valid_and_flat(tmp_path, master):
    written = course_lib.handout([master.parent], tmp_path)
    assert written == [tmp_path / f"{m.stem}.ipynb" for m in sorted(master.parent.glob("*.py"))]
    notebook = nbformat.read(written[0], 4)
    nbformat.validate(notebook)
    with pytest.raises(CourseError, match="not a master"):
        course_lib.handout(written[:1], tmp_path)


def test_a_notebook_that_was_worked_in_is_not_overwritten(tmp_path):
    (tmp_path / "m.py").write_text(SMALL, encoding="utf-8-sig")
    for _ in range(2):
        (path,) = course_lib.handout([tmp_path / "m.py"], tmp_path)
    notebook = nbformat.read(path, 4)
    assert notebook.cells[0].source.startswith("def f")
    notebook.cells[0].outputs = [nbformat.v4.new_output("stream", text="my result")]
    nbformat.write(notebook, path)
    with pytest.raises(CourseError, match="somebody's work"):
        course_lib.handout([tmp_path / "m.py"], tmp_path)
    assert "my result" in path.read_text()


def test_check_prints_a_hint_and_leaves_the_random_state_alone(master, capsys):
    def masked_norm(x, known, eps=1e-5):
        return x.no_such_method()

    check, state = checker(master.stem), torch.get_rng_state()
    check(masked_norm)
    printed = capsys.readouterr().out
    assert "masked_norm: 0 of 10" in printed and "return x.no_such_method()" in printed
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(CourseError, match="without calling it"):
        check(torch.zeros(1))


@pytest.mark.parametrize("switch, steps", [("1", 2), ("0", 500)])
def test_quick_runs(monkeypatch, switch, steps):
    monkeypatch.setenv("COURSE_LIB_QUICK", switch)
    assert training_steps(500) == steps


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "course_lib", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "grade" in done.stdout and " torch\n" not in done.stderr


def test_one_path_needs_no_list_and_may_start_at_home(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "m.py").write_text(SMALL)
    (tmp_path / "class.csv").write_text("Name\nJane Doe\n")
    assert course_lib.handout("~/m.py", "~/sent") == [tmp_path / "sent" / "m.ipynb"]
    grades = course_lib.grade("~/sent", "~/marked", roster="~/class.csv")
    assert [result.submission.name for result in grades.results] == ["m.ipynb"]
    assert "Jane Doe" in (tmp_path / "marked" / "grades.csv").read_text()
