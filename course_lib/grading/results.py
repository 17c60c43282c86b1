"""What is known of one submission, and of a class."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from course_lib.grading.roster import Student
from course_lib.grading.runner import Marked
from course_lib.grading.submissions import Submission
from course_lib.grading.tasks import Assignment


@dataclass
class Result:
    submission: Submission
    assignment: Assignment | None
    student: Student | None = None
    flags: list[str] = field(default_factory=list)  # for the instructor, such as "duplicate"
    marked: dict[str, Marked] = field(default_factory=dict)
    written: dict[int, float] = field(default_factory=dict)  # from marks.csv, by question
    comment: str = ""

    @property
    def scores(self) -> dict[str, int]:
        tasks = self.assignment.tasks if self.assignment else {}
        return {name: tasks[name].score(marked.outcome) for name, marked in self.marked.items()}

    @property
    def score(self) -> int:
        return sum(self.scores.values())

    @property
    def max_score(self) -> int:
        return self.assignment.marks if self.assignment else 0

    @property
    def questions(self) -> dict[int, int]:
        """The marks on offer for each written question."""
        return dict(enumerate(self.assignment.questions, 1)) if self.assignment else {}

    @property
    def doubts(self) -> list[str]:
        """Lost marks that may be the fault of the grader's machine, and not of the student."""
        lost = {name: marked for name, marked in self.marked.items() if marked.outcome.hint}
        said = " ".join(text for m in lost.values() for text in (m.outcome.hint, *m.notes))
        modules = dict.fromkeys(re.findall(r"No module named '([\w.]+)'", said))
        stopped = [f"stopped in {name}" for name, marked in lost.items() if not marked.finished]
        return stopped + [f"needs the module {module}" for module in modules]

    @property
    def page(self) -> str:
        """A file name that is legal everywhere, and that no other submission shares."""
        name = self.submission.name
        plain = re.sub(r"[\W_]+", "-", name.removesuffix(PurePosixPath(name).suffix)).strip("-")
        return f"feedback/{plain[:50] or 'work'}-{digest(name)}.html"

    def summary(self) -> dict[str, str | int | None]:
        return {
            "submission": self.submission.name,
            "assignment": self.assignment.name if self.assignment else None,
            "score": self.score,
            "max_score": self.max_score,
        }


class Absence(NamedTuple):
    """A student with no work for an assignment, and whatever else they handed in."""

    student: Student
    assignment: str
    files: list[str]


@dataclass
class Grades:
    results: list[Result]
    seed: int
    missing: list[Absence]
    skipped: list[str]

    def attention(self) -> list[str]:
        """A line for everything that the instructor should look at."""
        lines = [f"missing: {who.name or who.id} {what}".strip() for who, what, _ in self.missing]
        lines += [f"{flag}: {r.submission.name}" for r in self.results for flag in r.flags]
        lines += [f"skipped, not a notebook or script: {name}" for name in self.skipped]
        return sorted(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line) for line in lines)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
