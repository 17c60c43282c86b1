"""Notebooks as students leave them. In each, `f()` should return 6."""

import pytest

from course_lib.grading.catalogue import recognise
from course_lib.grading.program import Program
from course_lib.grading.tasks import Assignment, Mistake, Task

F = "def f():\n    return K"
STUB = 'def f():\n    "Write me."\n    raise NotImplementedError'
NOTEBOOKS = {
    "reordered": [F, "K = math.factorial(n)", "n = 3", "import math"],
    "magics": ["!pip install x\n%matplotlib inline\n%time K = 6\nK?", f"%%time\n{F}"],
    "a magic inside": ["def f():\n    files = !ls\n    return (13\n        % 7)"],
    "a shell cell": ["%%bash\nfor x in *; do echo $x; done", "K = 6", F],
    "a cell that raises": [f"1 / 0\nimport not_installed\nK = 6\n{F}"],
    "a slip in the same cell": [f"def g(:\n    pass\nK = 6\n@staticmethod\n{F}"],
    "a slip just after it": ["def f():\n    return 6\nfor i in range(3)\n    print(i)"],
    "Colab's script, with LaTeX in a string": ['def f():\n    return 6\n"""$\\underbrace x$"""'],
    "a slip beside a branch": ["if False:\n    K = 0\nelse:\n    K = 6\nprint(K", F],
    "an indented cell": ["  def f():\n    return 6"],
    "a constant from a helper": ["def make():\n    return 6", "K = make()", F],
    "a table filled by a loop": ["T = []\nfor i in range(4):\n    T.append(i)", "K = sum(T)", F],
    "entries assigned": ["T = [0]\nT[0] = 2\nT *= 3\nK = sum(T)", F],
    "a name used again later": ["K = 6", F, "check(f)", "K = 0\nf = f()"],
    "a helper mended later": [
        "def g(): return 0",
        "def f(): return g()\ncheck(f)",
        "def g(): return 6",
    ],
    "an answer above the stub": ["K = 6", F, STUB],
    "a second try": ["K = 6", "def f(): return 0", F],
    "a star import": ["from math import *", "def f(): return factorial(3)"],
    "a guarded import": [
        "try:\n    import math\nexcept ImportError:\n    pass",
        "K = math.perm(3)",
        F,
    ],
    "an alias of a step": ["def mine(x=None): return x.backward() if x else 6", "f = mine"],
    "a dataclass": [
        "from dataclasses import dataclass\n@dataclass\nclass S:\n    k: int = 6\nK = S().k",
        F,
    ],
    "annotations": ["from __future__ import annotations", "def f() -> Unknown: return 6"],
    "a main guard": [f"K = 6\n{F}\nif __name__ == '__main__':\n    K = 0"],
    "an exit": ["import sys\nsys.exit()\nK = 6", F],
    "a patched library": ["import math\nmath.perm = None\nK = math.perm(3)", F],
}


@pytest.mark.parametrize("cells", NOTEBOOKS.values(), ids=NOTEBOOKS)
def test_the_function_is_found_with_what_it_needs(cells):
    assert Program(cells).function("f")[0]() == 6


def test_nothing_else_runs_and_training_never(capsys):
    cells = [
        "def train():\n    print('training')\n    loss.backward()",
        "def run(): return train()",
        "print('plotting')\nother = print('experiment')\nK = 6\nK = run()",
        "for K in range(3):\n    print('loop')\n    optimiser.step()",
        F,
    ]
    function, notes = Program(cells).function("f")
    assert function() == 6 and capsys.readouterr().out == ""
    assert notes[0] == "`K = run()` trains, so it was not run."


@pytest.mark.parametrize(
    "cells, hint",
    [(["def f()\n    return 6", STUB], "SyntaxError.*def f"), (["g = 1"], "No function called f")],
)
def test_a_missing_function_is_explained(cells, hint):
    with pytest.raises(Mistake, match=hint):
        Program(cells).function("f")


def test_the_assignment_is_known_from_the_code():
    one, two = (
        Assignment(n, tasks={t: Task(t) for t in ts}) for n, ts in [("1-a", "fs"), ("2-b", "gs")]
    )
    assert recognise(["def g(): pass\ndef s(): pass", "checker('1-a')"], [one, two]) is two
    assert recognise(["def s(): pass", "checker('1-a')"], [one, two]) is one
    assert recognise(["def s(): pass"], [one, two]) is None
    assert recognise(["  def g(:", "f == 1"], [one, two]) is two
    assert recognise(["f = mine"], [one, two]) is one
    assert recognise(["print(1)"], [one]) is None
