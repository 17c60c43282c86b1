"""CSV files in and out, as spreadsheets save and open them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from course_lib.data.pictures import PathLike
from course_lib.errors import CourseError, folded

Cell = float | str | None  # None is a missing cell
SUFFIXES = (".csv", ".tsv")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-", "–", "—", "."}
TOTALS = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.I)
NUMBER = {  # by decimal mark, with or without groups of thousands
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?(?<=[\d{mark}])(e[-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class Table:
    """Named columns of equal length."""

    name: str  # of its file, for messages
    columns: dict[str, list[Cell]]
    lines: Sequence[int]  # each row's number in that file
    shares: tuple[float, float] = (0.6, 0.15)  # of rows to train and validate on; the rest test

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, name: str) -> str | None:
        """This table's spelling of a column's name, if it has that column."""
        return next((own for own in self.columns if folded(own) == folded(name)), None)

    def take(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])


def read_rows(path: Path) -> tuple[list[list[str]], str]:
    """Every row's cells as text, and the mark that separates them."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CourseError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    text = re.sub(r"\Asep=.", "", text)  # Excel's hint

    def cut(mark: str, strict: bool = False) -> list[list[str]]:
        rows = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=strict)
        return [[cell.strip() for cell in row] for row in rows]

    def regularity(mark: str) -> int:
        widths = Counter(len(row) for row in cut(mark) if len(row) > 1)
        return widths.total() + max(widths.values(), default=0)

    try:
        # The comma loses a tie, since it may be a decimal mark.
        separator = max([mark for mark in "\t;|" if mark in text] + [","], key=regularity)
        return cut(separator, strict=True), separator
    except csv.Error as error:
        raise CourseError(f"{path} is not valid CSV. Is a quote left open? ({error})") from None


def read_table(file: PathLike) -> Table:
    """Read a header and the rows below it. Titles above it and empty rows are skipped."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise CourseError(f"{path} does not exist.")
    if path.suffix.lower() not in (*SUFFIXES, ".txt", ""):
        raise CourseError(f"{path} is not a table. Tables are .csv files, saved as 'CSV UTF-8'.")
    rows, separator = read_rows(path)
    filled = [sum(map(bool, row)) for row in rows]
    least = max(1, max(filled, default=0) / 2)  # a title fills few cells
    top = next((index for index, count in enumerate(filled) if count > least), None)
    if top is None:
        raise CourseError(f"{path} holds no table with two or more columns.")
    header = rows[top]
    numbers = sum(any(parse_number(cell, mark) is not None for mark in NUMBER) for cell in header)
    if numbers > filled[top] / 2:
        raise CourseError(f"{path} needs a header: row {top + 1} holds numbers, not column names.")
    for name, count in Counter(folded(name) for name in header if name).items():
        if count > 1:
            raise CourseError(f"{path} has {count} columns called '{name}'. Rename one.")
    body = {n: row for n, row in enumerate(rows, 1) if n > top and any(row) and row != header}
    if not body:
        raise CourseError(f"{path} has no rows below its header.")
    _check_rows(body, header, path)
    body = {line: row + [""] * (len(header) - len(row)) for line, row in body.items()}
    mark = _decimal_mark(body, separator, path)
    columns = {
        name: [_cell(row[index], mark) for row in body.values()]
        for index, name in enumerate(header)
        if name
    }
    return Table(str(path), columns, list(body))


def to_csv(table: Table) -> bytes:
    """Commas and decimal points. No text is left in a form that a spreadsheet would run."""
    text = io.StringIO()
    rows = [list(table.columns), *zip(*table.columns.values(), strict=True)]
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    content = text.getvalue()
    return content.encode("utf-8" if content.isascii() else "utf-8-sig")  # Excel needs the BOM


def as_text(cell: Cell) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else f"{cell + 0.0:.15g}"


def _inert(cell: Cell) -> str:
    # A spreadsheet that splits at semicolons starts a new cell in the middle of this one.
    formula = r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])"
    return re.sub(formula, r"\1'", cell) if isinstance(cell, str) else as_text(cell)


def _check_rows(body: dict[int, list[str]], header: list[str], path: Path) -> None:
    uses = Counter(cell for row in body.values() for cell in row if TOTALS.fullmatch(cell))
    for line, row in body.items():
        for index, cell in enumerate(row[1:], 1):  # a nameless first column is a row index
            if cell and not "".join(header[index : index + 1]):
                raise CourseError(
                    f"{path}, row {line}: '{cell}' is in column {index + 1}, which has no name."
                )
        first = next(filter(None, row))
        if uses[first] == 1 or first.casefold() == "subtotal":  # a category would come again
            raise CourseError(f"{path}, row {line} is a summary ('{first}'). Delete that row.")


def parse_number(text: str, mark: str) -> float | None:
    """The value of a cell whose decimal mark is `mark`, if it is a number."""
    bare = re.sub(r"^([-+]?)[$€£] ?| ?[$€£%]$", r"\1", folded(text).replace("−", "-"))
    if not NUMBER[mark].fullmatch(bare) or not re.match(r"[-+]?[.,]?\d", bare):
        return None
    value = float(re.sub(rf"[^-+\de{mark}]", "", bare).replace(",", "."))
    return value if math.isfinite(value) else None


def _cell(text: str, mark: str) -> Cell:
    if text.casefold() in MISSING:
        return None
    number = parse_number(text, mark)
    return text if number is None else number


def _decimal_mark(body: dict[int, list[str]], separator: str, path: Path) -> str:
    """The mark that the cells prove. 1,234 alone proves nothing."""
    seen: dict[str, str] = {}  # the first cell of each sort
    for line, row in body.items():
        for text in (text for text in row if "." in text or "," in text):
            if marks := "".join(mark for mark in NUMBER if parse_number(text, mark) is not None):
                doubtful = "," in text or separator == ";"
                seen.setdefault(
                    marks if doubtful or len(marks) == 1 else "plain", f"'{text}' in row {line}"
                )
    if "." in seen and "," in seen:
        raise CourseError(f"{path} mixes decimal marks: {seen['.']} and {seen[',']}. Use one.")
    if ".," in seen and not seen.keys() & NUMBER.keys():
        raise CourseError(
            f"{path}: {seen['.,']} may hold decimals or thousands. "
            "Save numbers without thousands separators, or with other than three decimals."
        )
    return "," if "," in seen else "."
