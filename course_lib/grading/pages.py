"""A feedback page for each submission, and a page of the class's answers for each question."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from course_lib.grading import written
from course_lib.grading.markup import cell_html, prose_html
from course_lib.grading.results import Result
from course_lib.grading.submissions import Cell
from course_lib.grading.tasks import Assignment

_TEMPLATES = Environment(
    loader=PackageLoader("course_lib.grading"), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.filters.update(cell=cell_html, prose=prose_html)


def write_feedback(out: Path, result: Result) -> None:
    _write(out / result.page, "feedback.html", result=result)


def write_answers(out: Path, assignment: Assignment, results: Sequence[Result]) -> None:
    asked = [written.questions(result.submission.cells) for result in results]
    answered = [written.answers(result.submission.cells) for result in results]
    for number in range(1, len(assignment.questions) + 1):
        # The wheel holds no master, so the question is the wording that most notebooks have.
        wordings = Counter(questions[number] for questions in asked if number in questions)
        question = min(wordings, key=lambda text: (-wordings[text], len(text)), default="")
        entries = []
        for result, questions, answers in zip(results, asked, answered, strict=True):
            added = questions.get(number, "").removeprefix(question).strip()
            cells = [Cell("markdown", added)] if added else []
            whole = number in written.closed(result.submission.cells)
            entries.append((result, cells + answers.get(number, []), whole))
        _write(
            out / "answers" / assignment.name / f"question-{number}.html",
            "answers.html",
            assignment=assignment,
            number=number,
            question=question,
            entries=entries,
        )


def _write(path: Path, template: str, **values: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(_TEMPLATES.get_template(template).render(values).encode(errors="replace"))
