"""Whose work is a file? Canvas and Moodle say so in its name."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.sheets import read_sheet

# doejane_LATE_1001_5002_work.ipynb, and Jane Doe_1001_assignsubmission_file/work.ipynb
CANVAS = re.compile(r"(?:^|/)(?P<name>[^/]*?)_(?P<late>LATE_)?(?P<id>\d{2,})_\d{3,}_", re.I)
MOODLE = re.compile(r"(?:^|/)(?P<name>[^/]*?)_(?P<id>\d+)_assignsubmission_")

NAMES = "full name", "student name", "name", "student"
FIRST_NAMES = "first name", "firstname", "given name", "forename"
LAST_NAMES = "last name", "lastname", "surname", "family name"
IDS = "id", "identifier", "id number", "student id", "student number", "sis user id"
LOGINS = "sis login id", "username", "login", "email", "e-mail", "email address"
CANVAS_ROWS = "points possible", "student, test", "test student"


@dataclass(frozen=True)
class Student:
    name: str
    id: str = ""
    aliases: tuple[str, ...] = ()  # other numbers and logins

    @property
    def spellings(self) -> set[str]:
        """The name run together, starting at any of its words: janedoe and doejane."""
        words = _words(self.name)
        return {"".join(words[i:] + words[:i]) for i in range(len(words))}


def read_roster(path: Path) -> list[Student]:
    """Canvas's gradebook, Moodle's grading worksheet, or any table with a column of names."""
    students = []
    for cells in read_sheet(path, ("name", *NAMES, *LAST_NAMES, *IDS, "last_name")):
        row = {key.replace("_", " "): " ".join(x.split()) for key, x in cells.items()}
        whole, first, last = (
            next((row[key] for key in keys if key in row), "")
            for keys in (NAMES, FIRST_NAMES, LAST_NAMES)
        )
        # Beside a column of surnames, one headed Name may hold only the first names.
        name = f"{first or whole} {last}".strip() if first or last not in whole else whole
        numbers = [row[key] for key in IDS if row.get(key)]
        ids = [number.removeprefix("Participant ").removesuffix(".0") for number in numbers]
        logins = [row[key].partition("@")[0] for key in LOGINS if row.get(key)]
        if (name or ids) and name.lower() not in CANVAS_ROWS:
            students.append(Student(name, ids[0] if ids else "", (*ids, *logins)))
    if not students:
        raise CourseError(f"{path} lists no students under its headings.")
    return list(dict.fromkeys(students))


def sender(file: str) -> Student | None:
    """Who the platform says handed in this file."""
    found = MOODLE.search(file) or CANVAS.search(file)
    return Student(found["name"], found["id"]) if found else None


def is_late(file: str) -> bool:
    return bool((found := CANVAS.search(file)) and found["late"])


def match(file: str, roster: Sequence[Student]) -> Student | None:
    """The one student whose file this is. Between two who fit, it never guesses."""
    if given := sender(file):  # the rest of the name is the student's own, and proves nothing
        named = [student for student in roster if "".join(_words(given.name)) in student.spellings]
        # A roster may number its students otherwise than the platform, so a name outranks a number.
        fits = [student for student in named or roster if student.id == given.id] or named
        return fits[0] if len(fits) == 1 else None
    words = _words(file)
    runs = {"".join(words[i:j]) for j in range(len(words) + 1) for i in range(j)}
    hits = {}
    for student in roster:
        aliases = {"".join(_words(alias)) for alias in student.aliases if len(alias) > 2}
        if found := runs & (student.spellings | aliases):
            hits[student] = max(found, key=len)
    # Ann Lee fits the file of Mary Ann Lee too, but only as a part of her name.
    fits = [s for s, hit in hits.items() if not any(hit in h and hit != h for h in hits.values())]
    return fits[0] if len(fits) == 1 else None


def _words(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain.casefold())
