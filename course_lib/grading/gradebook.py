"""grades.csv, which is written afresh, and marks.csv, from which nothing is ever dropped."""

from collections.abc import Sequence
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading import written
from course_lib.grading.results import Grades, Result, digest
from course_lib.grading.sheets import read_sheet, write_sheet

TOTALS = "score", "max_score", "written", "max_written", "unmarked", "total", "max_total"


def write_grades(path: Path, grades: Grades) -> None:
    rows: list[dict[str, object]] = []
    for result in grades.results:
        marks, most = sum(result.written.values()), sum(result.questions.values())
        rows.append(
            {
                **result.summary(),
                **result.scores,
                "student": result.student.name if result.student else "",
                "id": result.student.id if result.student else "",
                "status": ", ".join(result.flags) or "ok",
                "written": round(marks, 4),
                "max_written": most,
                "unmarked": len(result.questions) - len(result.written),
                "total": round(result.score + marks, 4),
                "max_total": result.max_score + most,
                "feedback": result.page,
            }
        )
    for student, assignment, files in grades.missing:
        status = f"missing, but handed in {', '.join(files)}" if files else "missing"
        rows.append(dict(student=student.name, id=student.id, assignment=assignment, status=status))
    tasks = dict.fromkeys(name for result in grades.results for name in result.scores)
    columns = ["student", "id", "submission", "assignment", "status", *tasks, *TOTALS, "feedback"]
    write_sheet(path, columns, rows)


def join_marks(path: Path, results: Sequence[Result]) -> None:
    """Give each result the marks typed in `path`, and add a row there for each new one."""
    rows = read_sheet(path) if path.exists() else []
    if rows and "assignment" not in rows[0]:
        raise CourseError(f"{path} has lost its column 'assignment'. Put it back.")
    graded = {(r.submission.name.strip(), r.assignment.name): r for r in results if r.assignment}
    for (name, assignment), result in graded.items():
        answers = written.answers(result.submission.cells).items()
        texts = [(n, cell.text) for n, cells in answers for cell in cells if cell.kind != "code"]
        fingerprint = "x" + digest(repr(sorted(texts)))  # the x keeps it from looking a number
        own = [row for row in rows if _key(row) == (name, assignment)]
        if len(own) > 1:
            raise CourseError(f"{path} has two rows for {name}. Delete one.")
        if not own and texts:  # the same answers under a new file name keep their marks
            strays = [row for row in rows if _key(row) not in graded]
            own = [row for row in strays if _is_renamed(row, result, fingerprint)]
        if len(own) != 1:
            rows += (own := [{}])
        (row,) = own
        row.update(submission=name, assignment=assignment)
        row["student"] = result.student.name if result.student else row.get("student", "")
        result.written, result.comment = _marks(path, row, result), row.get("comment", "").strip()
        if result.written and row.get("fingerprint", "").strip() not in ("", fingerprint):
            result.flags.append("answers changed since marking")
        else:
            row["fingerprint"] = fingerprint
    count = max((len(result.questions) for result in results), default=0)
    questions = [f"question {number}" for number in range(1, count + 1)]
    usual = ["student", "submission", "assignment", *questions, "comment", "fingerprint"]
    write_sheet(path, list(dict.fromkeys([*usual, *(key for row in rows for key in row)])), rows)


def _key(row: dict[str, str]) -> tuple[str, str]:
    return row["submission"].strip(), row["assignment"].strip()


def _is_renamed(row: dict[str, str], result: Result, fingerprint: str) -> bool:
    """A classmate's row stays theirs, even if the two gave the same answers."""
    names = {row.get("student", "").strip(), result.student.name if result.student else ""}
    return row.get("fingerprint", "").strip() == fingerprint and len(names - {""}) < 2


def _marks(path: Path, row: dict[str, str], result: Result) -> dict[int, float]:
    marks = {}
    for number, most in result.questions.items():
        if not (typed := row.get(f"question {number}", "").strip()):
            continue
        plain = typed.replace(",", ".")
        if not plain.replace(".", "", 1).isdecimal() or float(plain) > most:
            raise CourseError(
                f"{path}: {row['submission']} has '{typed}' for question {number}. "
                f"Give a number from 0 to {most}, or leave it empty."
            )
        marks[number] = float(plain) if "." in plain else int(plain)
    return marks
