"""`labels.csv`: a table that sorts the pictures of a flat folder into domains."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from course_lib.data.collection import Collection, FilePicture, Picture
from course_lib.data.tables import MISSING, parse_number, read_rows
from course_lib.errors import CourseError, folded

YES, NO = {"1", "true", "yes"}, {"0", "-1", "false", "no"}
FEW = 20  # a column with more values than this, most of them used once, sorts nothing


def labelled_collection(table: Path, pictures: Sequence[FilePicture]) -> Collection:
    """A column of names gives a domain per name; a yes/no column `c` gives `c` and `not-c`."""
    named: dict[str, list[FilePicture]] = defaultdict(list)
    for picture in pictures:
        relative = picture.path.relative_to(table.parent).as_posix()
        for name in {relative, picture.path.name, picture.path.stem}:
            named[folded(name)].append(picture)

    def lookup(cell: str) -> list[FilePicture]:
        return named.get(folded(PureWindowsPath(cell).as_posix()), [])

    rows, _ = read_rows(table)
    columns = range(max(map(len, rows), default=0))
    rows = [row + [""] * (len(columns) - len(row)) for row in rows]
    # A column of row numbers may match stems as well, but full names are longer.
    matches = [{row[column] for row in rows if lookup(row[column])} for column in columns]
    files = max(columns, key=lambda c: (len(matches[c]), len("".join(matches[c]))), default=0)
    listed = [index for index, row in enumerate(rows) if lookup(row[files])]
    if not listed:
        raise CourseError(f"No column of {table} holds the names of the pictures beside it.")
    # A title above the header fills fewer cells, and a nameless column is a row index.
    header = max(rows[: listed[0]], key=lambda row: sum(map(bool, row)), default=[])
    if sum(map(bool, header)) < 2:
        raise CourseError(f"{table} needs a header row, such as: file,label")
    body = [row for row in rows[rows.index(header) + 1 :] if row != header and row[files]]
    for row in body:
        if len(lookup(row[files])) != 1:
            count = len(lookup(row[files]))
            raise CourseError(
                f"{table} lists {row[files]!r}, which matches {count} pictures. "
                "Below the header, each row must name one."
            )

    domains: dict[tuple[str, str], dict[Path, Picture]] = defaultdict(dict)
    left_out = []
    for column in (column for column in columns if column != files and header[column]):
        title = folded(header[column])
        cells = ((_label(row[column]), lookup(row[files])[0]) for row in body)
        values = [(value, picture) for value, picture in cells if value not in MISSING]
        counts = Counter(value for value, _ in values)
        if len(counts) > max(FEW, len(values) / 2):
            left_out.append(f"the column {title}")
            continue
        binary = _is_binary(counts, f"{table}, column '{title}'")
        for value, picture in values:
            name = value if not binary else title if value in YES else f"not-{title}"
            domains[name, title][picture.path] = picture
    if not domains:
        raise CourseError(f"{table} has no column of labels that several pictures share.")
    if unlisted := len(pictures) - len({lookup(row[files])[0].path for row in body}):
        left_out.append(f"{unlisted} unlisted pictures")
    uses = Counter(name for name, _ in domains)  # brown hair is not brown eyes
    return Collection(
        "a folder with labels" + (f" ({', '.join(left_out)} left out)" if left_out else ""),
        {
            name if uses[name] == 1 else f"{title}-{name}": list(domains[name, title].values())
            for name, title in sorted(domains)
        },
    )


def _label(cell: str) -> str:
    """A spreadsheet may write a yes as 1.00 or 1,0."""
    number = parse_number(cell.replace(",", "."), ".")
    return str(int(number)) if number is not None and number in (-1, 0, 1) else folded(cell)


def _is_binary(counts: Counter[str], where: str) -> bool:
    others = [value for value in counts if value not in YES | NO]
    mostly_digits = counts["1"] + counts["0"] + counts["-1"] > counts.total() / 2
    if others and mostly_digits and all(parse_number(value, ".") is None for value in others):
        raise CourseError(f"{where}: {others[0]!r} is neither a yes nor a no. Correct or empty it.")
    return not others
