"""An assignment's tasks, and how a function is put through a task's checks."""

import inspect
import os
import pkgutil
import random
import secrets
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import torch

from course_lib.errors import CourseError, choose
from course_lib.grading import assignments

Function = Callable[..., Any]
Test = Callable[[Function], None]


class Mistake(Exception):
    """Raised by a check. The message is the hint that the student reads."""


class Check(NamedTuple):
    test: Test
    marks: int
    trials: int

    @property
    def claim(self) -> str:
        """What a right answer does: the first line of the test's docstring."""
        return (inspect.getdoc(self.test) or self.test.__name__).splitlines()[0]


class Outcome(NamedTuple):
    """How many of a task's checks passed, and the hint from the one that did not."""

    passed: int
    hint: str = ""


@dataclass
class Task:
    """One function to write. Its checks run in order, and the first to fail ends the task."""

    name: str
    checks: list[Check] = field(default_factory=list)

    @property
    def marks(self) -> int:
        return sum(check.marks for check in self.checks)

    def score(self, outcome: Outcome) -> int:
        return sum(check.marks for check in self.checks[: outcome.passed])

    def run(self, function: Function, seed: int) -> Outcome:
        *_, outcome = self.climb(function, seed)
        return outcome

    def climb(self, function: Function, seed: int) -> Iterator[Outcome]:
        """The outcome so far, after each check."""
        for index, check in enumerate(self.checks):
            try:
                for trial in range(check.trials):
                    with seeded(f"{seed} {self.name} {index} {trial}"):
                        check.test(function)
            except (Exception, SystemExit) as error:
                yield Outcome(index, explain(error, function))
                return
            yield Outcome(index + 1)

    def report(self, outcome: Outcome) -> str:
        lines = [f"{self.name}: {self.score(outcome)} of {self.marks} marks"]
        for index, check in enumerate(self.checks):
            if index == outcome.passed:
                lines += [f"  ✗ {check.claim}", f"    {outcome.hint}"]
            else:
                lines.append(f"  {'✓' if index < outcome.passed else '·'} {check.claim}")
        return "\n".join(lines)


@dataclass
class Assignment:
    """`name` is the master's stem, and `questions` holds the marks of each written question."""

    name: str
    questions: Sequence[int] = ()
    tasks: dict[str, Task] = field(default_factory=dict)

    @property
    def marks(self) -> int:
        """For the automatic checks alone."""
        return sum(task.marks for task in self.tasks.values())

    def check(self, task: str, marks: int, trials: int = 3) -> Callable[[Test], Test]:
        """Add a check of the function named `task`. It runs `trials` times, on new random draws."""

        def add(test: Test) -> Test:
            self.tasks.setdefault(task, Task(task)).checks.append(Check(test, marks, trials))
            return test

        return add


def assignment_names() -> list[str]:
    modules = pkgutil.iter_modules(assignments.__path__)
    return sorted(m.name[1:].replace("_", "-") for m in modules if m.name[1].isdigit())


def load_assignment(name: str) -> Assignment:
    module = "a" + choose("assignment", name, assignment_names()).replace("-", "_")
    return import_module(f"{assignments.__name__}.{module}").assignment


def checker(name: str) -> Callable[..., None]:
    """The notebook's `check(function, ...)`, which prints marks and a hint."""
    tasks = load_assignment(name).tasks

    def check(*functions: Function) -> None:
        for function in functions:
            called = getattr(function, "__name__", None)
            if called not in tasks:
                raise CourseError(
                    f"Give check one of the functions {', '.join(tasks)}, under that name and "
                    f"without calling it: check({next(iter(tasks))})."
                )
            print(tasks[called].report(tasks[called].run(function, secrets.randbits(32))))

    return check


def training_steps(full: int, quick: int = 2) -> int:
    """`full`, unless COURSE_LIB_QUICK=1 asks only to see that the notebook runs."""
    return quick if os.environ.get("COURSE_LIB_QUICK") == "1" else full


def explain(error: BaseException, function: Function | None = None) -> str:
    """A hint as it is, or an error with the student's line that raised it."""
    if isinstance(error, Mistake):
        return str(error)
    if isinstance(error, NotImplementedError) and not error.args:
        return "Not written yet: the function still raises NotImplementedError."
    if isinstance(error, SystemExit):
        return "The function tried to end the program. Return a value instead."
    frames = traceback.walk_tb(error.__traceback__)
    theirs = [f for f in frames if f[0].f_globals is getattr(function, "__globals__", None)]
    lines = [frame.line for frame in traceback.StackSummary.extract(iter(theirs)) if frame.line]
    where = f" The line was: {lines[-1]}" if lines else ""
    return f"{type(error).__name__}: {str(error)[:400].rstrip('.')}.{where}"


@contextmanager
def seeded(key: str) -> Iterator[None]:
    """Fix the draws of Python, NumPy and torch for a while, and then restore the notebook's."""
    state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(key)
    np.random.seed(random.Random(key).getrandbits(32))
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(random.getrandbits(63))
            yield
    finally:
        random.setstate(state)
        np.random.set_state(numpy_state)
