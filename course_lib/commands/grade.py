"""`course-lib grade` and `course-lib autograder`: from submissions to a gradebook."""

import os
import secrets
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from course_lib.data.pictures import PathLike, as_paths
from course_lib.errors import CourseError, choose
from course_lib.files import write_atomically
from course_lib.grading import gradebook, gradescope, pages
from course_lib.grading.catalogue import load_assignments, recognise
from course_lib.grading.results import Absence, Grades, Result
from course_lib.grading.roster import Student, is_late, match, read_roster, sender
from course_lib.grading.runner import Runner
from course_lib.grading.submissions import collect
from course_lib.grading.tasks import assignment_names


def grade(
    submissions: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    roster: PathLike | None = None,
    checks: PathLike | Sequence[PathLike] = (),
    seed: int | None = None,
    seconds: float = Runner.seconds,
    gigabytes: float = Runner.gigabytes,
    jobs: int | None = None,
    quiet: bool = True,
) -> Grades:
    """Mark notebooks and scripts, or folders and zips of them, and write the gradebook in `out`.

    This runs the students' code with your permissions. `checks` are files of private checks, and
    the limits are for each task. Without a `seed`, the one recorded in `out` is used, or a new one.
    """
    submissions, checks, out = as_paths(submissions), as_paths(checks), Path(out).expanduser()
    roster = Path(roster).expanduser() if roster else None
    if roster and roster.resolve() in (out.resolve() / "grades.csv", out.resolve() / "marks.csv"):
        raise CourseError(f"The roster {roster} would be overwritten. Rename it, or change --out.")
    known = load_assignments(assignment_names(), checks)
    students = read_roster(roster) if roster else None
    found, skipped = collect(submissions, out)
    if not found:
        raise CourseError(f"There is no notebook or script in {', '.join(submissions)}.")
    results = [Result(one, recognise(one.code, known.values())) for one in found]
    _attribute(results, students)
    missing = _absences(results, students or [], skipped)
    gradebook.join_marks(out / "marks.csv", results)  # first, so that a slip there costs no wait
    runner = Runner(_recorded_seed(out / "seed.txt", seed), checks, seconds, gigabytes)

    def mark(result: Result) -> None:
        if result.assignment:
            result.marked = runner.run(result.submission.code, result.assignment)
            result.flags += result.doubts

    with ThreadPoolExecutor(jobs or min(4, os.cpu_count() or 1)) as pool:
        list(tqdm(pool.map(mark, results), "Grading", len(results), disable=quiet or None))
    grades = Grades(results, runner.seed, missing, skipped)
    gradebook.write_grades(out / "grades.csv", grades)
    for result in results:  # only now, as Ctrl-C ends running tasks and would leave false zeros
        pages.write_feedback(out, result)
    for assignment in known.values():
        if theirs := [result for result in results if result.assignment is assignment]:
            pages.write_answers(out, assignment, theirs)
    return grades


def autograder(
    assignment: str,
    out: PathLike,
    *,
    checks: PathLike | Sequence[PathLike] = (),
    seed: int | None = None,
) -> Path:
    """Write the zip that Gradescope takes as the autograder of one assignment."""
    checks, out = as_paths(checks), Path(out).expanduser()
    if out.suffix != ".zip":
        raise CourseError(f"--out should name a .zip file, not {out}.")
    name = choose("assignment", assignment, load_assignments(assignment_names(), checks))
    write_atomically(out, gradescope.archive(name, checks, _new_seed() if seed is None else seed))
    return out


def _attribute(results: list[Result], students: list[Student] | None) -> None:
    """Give each result its student and its flags."""
    for result in results:
        name = result.submission.name
        result.student = match(name, students) if students else sender(name)
    work = [(r.student, r.assignment.name) if r.student and r.assignment else None for r in results]
    copies, due = Counter(filter(None, work)), _due(results)
    for result, key in zip(results, work, strict=True):
        flags = {
            "unreadable": result.submission.problem,
            "unrecognised": not result.assignment and not result.submission.problem,
            "unmatched": students and not result.student,
            "other assignment": due and result.assignment and result.assignment.name not in due,
            "duplicate": key and copies[key] > 1,
            "late": is_late(result.submission.name),
        }
        result.flags = [flag for flag, raised in flags.items() if raised]


def _due(results: list[Result]) -> list[str]:
    """The assignments that more than half of the class handed in."""
    work = {(r.student or r.submission.name, r.assignment.name) for r in results if r.assignment}
    counts, size = Counter(name for _, name in work), len({who for who, _ in work})
    return sorted(name for name, count in counts.items() if count > size / 2)


def _absences(results: list[Result], students: list[Student], skipped: list[str]) -> list[Absence]:
    """Who lacks which assignment. If none is clearly due, any will do."""
    due, senders = _due(results), {name: match(name, students) for name in skipped}
    absences = []
    for student in students:
        own = [result for result in results if result.student == student]
        done = {result.assignment.name for result in own if result.assignment}
        files = [r.submission.name for r in own if not r.assignment or r.assignment.name not in due]
        files += [name for name in skipped if senders[name] == student]
        lacking = [name for name in due if name not in done] if due or done else [""]
        absences += [Absence(student, name, files) for name in lacking]
    return absences


def _recorded_seed(path: Path, seed: int | None) -> int:
    if seed is None:
        try:
            seed = int(path.read_text()) if path.exists() else _new_seed()
        except ValueError:
            raise CourseError(f"{path} should hold one whole number. Give --seed.") from None
    write_atomically(path, f"{seed}\n".encode())
    return seed


def _new_seed() -> int:
    return secrets.randbelow(10**9)
