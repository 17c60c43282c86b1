"""The assignments that a run of the grader knows, and which of them a submission answers."""

import re
import runpy
from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.tasks import Assignment, Task, explain, load_assignment

DEFINED = re.compile(r"^(?:[ \t]*def +|(?=\w+ *=[^=]))(\w+)", re.M)


def load_assignments(names: Iterable[str], private: Sequence[str | Path]) -> dict[str, Assignment]:
    """The named stock assignments, with the checks of each private file after their own."""
    known = {name: deepcopy(load_assignment(name)) for name in names}
    for file in private:
        try:
            extra = runpy.run_path(str(file)).get("assignment")
        except Exception as error:
            raise CourseError(f"The checks in {file} do not load. {explain(error)}") from error
        if not isinstance(extra, Assignment) or not extra.tasks:
            raise CourseError(f"{file} should define `assignment = Assignment(name)` and a check.")
        if extra.name not in known and not extra.questions:
            raise CourseError(
                f"{file} adds to the unknown assignment '{extra.name}'. Choose from "
                f"{', '.join(known)}, or give a new assignment its `questions`."
            )
        assignment = known.setdefault(extra.name, Assignment(extra.name))
        assignment.questions = extra.questions or assignment.questions
        for name, task in extra.tasks.items():
            assignment.tasks.setdefault(name, Task(name)).checks += task.checks
    return known


def recognise(code: Sequence[str], known: Iterable[Assignment]) -> Assignment | None:
    """The assignment with the most tasks defined. Its name in the code breaks a tie.

    The code is not parsed here, where no limit would stop one file from stalling the class.
    """
    text = "\n".join(code)
    defined = set(DEFINED.findall(text))
    votes = [(2 * len(defined & a.tasks.keys()) + (a.name in text), a) for a in known]
    most = max(count for count, _ in votes)
    winners = [assignment for count, assignment in votes if count == most]
    return winners[0] if most and len(winners) == 1 else None
