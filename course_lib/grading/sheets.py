"""CSV files that a spreadsheet opens as text, and that survive being saved by one."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile, zip_longest
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.submissions import decode

FORMULA = r"(?=['\s]*[=+\-@]|'*[\t\r])"


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Text that would be taken for a formula gets an apostrophe in front."""
    buffer = io.StringIO()
    # All text is quoted, as a spreadsheet may otherwise split it at a semicolon.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    for values in [columns, *([row.get(column, "") for column in columns] for row in rows)]:
        writer.writerow(re.sub(f"^{FORMULA}", "'", x) if isinstance(x, str) else x for x in values)
    text = buffer.getvalue()
    write_atomically(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))  # for Excel


def read_sheet(path: Path, keys: Sequence[str] = ("submission",)) -> list[dict[str, str]]:
    """Rows under their headings, in lower case. A title may stand above the headings."""
    text = decode(path.read_bytes())
    if "\0" in text:
        raise CourseError(f"{path} is not a CSV file. Save it from your spreadsheet as CSV.")
    try:
        delimiter = max(",;\t", key=lambda each: len(next(_table(text, each, keys), [])))
        table = list(_table(text, delimiter, keys, strict=True))
    except csv.Error as error:
        raise CourseError(f"{path} cannot be read ({error}). Check its quotation marks.") from error
    if not table:
        raise CourseError(f"{path} has no column headed '{keys[0]}'.")
    headings: list[str] = []
    for index, heading in enumerate(map(_heading, table[0]), 1):
        headings.append(heading if heading and heading not in headings else f"column {index}")
    rows = [row for row in table[1:] if any(map(str.strip, row))]
    for row in rows:
        if any(row[len(headings) :]):  # every cell after the stray separator would be misread
            raise CourseError(
                f"{path}: the row that starts {row[:2]} has more cells than there are headings. "
                'Put text that holds a comma in quotation marks, as in "3,5".'
            )
    return [
        {
            key: re.sub(f"^'{FORMULA}", "", x)
            for key, x in zip_longest(headings, row, fillvalue="")
            if key
        }
        for row in rows
    ]


def _table(
    text: str, delimiter: str, keys: Sequence[str], strict: bool = False
) -> Iterator[list[str]]:
    """The rows from the first that holds one of the keys."""
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)
    return dropwhile(lambda row: not any(_heading(cell) in keys for cell in row), rows)


def _heading(cell: str) -> str:
    return " ".join(cell.lower().split())
