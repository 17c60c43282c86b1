"""From cells to standardised numbers and back. A column keeps statistics, never rows."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from course_lib.data.tables import Cell, Table, as_text
from course_lib.errors import CourseError, folded

MOST_LEVELS, MOST_CODES = 20, 8
IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|mrn)$|^id[\W_]|^(index|unnamed: 0)$)|[a-z]I[dD]$")
DATE_NAME = re.compile(r"(^|[\W_])(date|timestamp)($|[\W_])", re.I)
DATE = re.compile(
    r"\d{1,4}[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|\d\d?:\d\d|[a-z]+ \d\d?, \d{4}", re.I
)


@dataclass(frozen=True)
class Column:
    """A number fills one slot of a record. A category fills one for each level, or one for two."""

    name: str
    mean: Sequence[float] = (0.0,)  # of each slot
    deviation: Sequence[float] = (1.0,)
    levels: Sequence[Cell] = ()  # of a category
    codes: Sequence[float] = ()  # the only values of a number that takes few, such as 1 to 4
    limits: Sequence[float] = (-1e300, 1e300)
    decimals: int = 6

    def raw(self, cells: Sequence[Cell]) -> np.ndarray:
        """`(n, slots)`, with NaN for a missing cell and for a level that training never saw."""
        if not self.levels:
            return np.array([[x if isinstance(x, float) else math.nan] for x in cells])
        hot = np.eye(len(self.levels))[:, len(self.levels) == 2 :]
        rows = dict(zip(map(_key, self.levels), hot, strict=True))
        return np.array([rows.get(_key(x), hot[0] * math.nan) for x in cells])

    def cells(self, standardised: np.ndarray) -> list[Cell]:
        """The nearest cells that this column could hold."""
        raw = standardised * self.deviation + self.mean
        if self.levels:
            chosen = raw[:, 0] > 0.5 if len(self.levels) == 2 else raw.argmax(1)
            return [self.levels[int(index)] for index in chosen]
        if self.codes:
            return [self.codes[index] for index in np.abs(raw - self.codes).argmin(1)]
        return raw[:, 0].clip(*self.limits).round(self.decimals).tolist()


def encode(table: Table, columns: Sequence[Column]) -> Tensor:
    """Standardised records `(n, slots)`. What the table lacks, a cell or a column, is NaN."""
    parts = [
        (column.raw(cells_of(table, column.name)) - column.mean) / column.deviation
        for column in columns
    ]
    return torch.from_numpy(np.concatenate(parts, axis=1)).float()


def decode(records: Tensor, columns: Sequence[Column]) -> dict[str, list[Cell]]:
    """Cells in the columns' own units."""
    parts = records.cpu().double().split([len(column.mean) for column in columns], dim=1)
    return {c.name: c.cells(part.numpy()) for c, part in zip(columns, parts, strict=True)}


def cells_of(table: Table, name: str) -> list[Cell]:
    own = table.find(name)
    return table.columns[own] if own else [None] * len(table)


def slot_names(columns: Sequence[Column]) -> list[tuple[str, str]]:
    """What each slot means, so that two tables' slots can be matched."""
    return [
        (folded(column.name), _key(level))
        for column in columns
        for level in column.levels[len(column.levels) == 2 :] or [None]
    ]


def require_numbers(table: Table, name: str) -> None:
    for line, cell in zip(table.lines, cells_of(table, name), strict=True):
        if isinstance(cell, str):
            raise CourseError(
                f"{table.name}, row {line}: '{cell}' in the column '{name}' is not a number. "
                "Correct the cell or empty it. In training, --set ignore=... leaves a column out."
            )


def unusable(name: str, cells: Sequence[Cell]) -> str | None:
    """Why a column cannot serve as a feature, if it cannot."""
    known = [cell for cell in cells if cell is not None]
    distinct, texts = set(map(_key, known)), [cell for cell in known if isinstance(cell, str)]
    if len(distinct) < 2:
        return "constant" if known else "empty"
    if DATE_NAME.search(name) or sum(bool(DATE.match(text)) for text in texts) > len(known) / 2:
        return "dates"
    if IDENTIFIER.search(name):
        return "an ID"
    if not is_numeric(cells) and len(distinct) > min(MOST_LEVELS, len(known) / 2):
        return "an ID or free text"
    return None


def counts_rows(cells: Sequence[Cell]) -> bool:
    """Whether a whole column is 1, 2, 3, ... from any start and in any order."""
    numbers = [cell for cell in cells if isinstance(cell, float) and cell.is_integer()]
    return len(numbers) == len(cells) > 10 and bool((np.diff(sorted(numbers)) == 1).all())


def is_numeric(cells: Sequence[Cell]) -> bool:
    kinds = Counter(map(type, cells))
    return kinds[float] > kinds[str]


def levels_of(cells: Sequence[Cell]) -> list[Cell]:
    spellings = {_key(cell): cell for cell in reversed(cells) if cell is not None}
    return [spellings[key] for key in sorted(spellings)]


def fit_column(name: str, cells: Sequence[Cell]) -> Column:
    """The statistics of these cells, which must be training cells."""
    column = Column(name, levels=() if is_numeric(cells) else levels_of(cells))
    raw = column.raw(cells)
    column = replace(column, mean=np.nanmean(raw, 0).tolist(), deviation=np.nanstd(raw, 0).tolist())
    if column.levels:
        return column
    values = np.unique(raw[~np.isnan(raw)])
    decimals = next((d for d in range(15) if np.allclose(values.round(d), values, 1e-9, 0)), 30)
    codes = values.tolist() if decimals == 0 and len(values) <= MOST_CODES else []
    return replace(column, codes=codes, limits=values[[0, -1]].tolist(), decimals=decimals)


def with_response(table: Table, response: str, threshold: str) -> Table:
    """The table with its response first. A threshold turns `num` into the 0 or 1 of `num>0`."""
    name = f"{response}>{threshold}" if threshold else response
    own = table.find(name) or table.find(response)
    if own is None:
        raise CourseError(
            f"{table.name} has no response column '{response}'. Training takes its name from "
            f"--set response=COLUMN. The columns are: {', '.join(table.columns)}."
        )
    columns = dict(table.columns)
    cells = columns.pop(own)
    if not table.find(name):
        require_numbers(table, own)
        cells = [x if x is None else float(float(x) > float(threshold)) for x in cells]
        own = name
    return replace(table, columns={own: cells} | columns)


def _key(cell: Cell) -> str:
    return folded(as_text(cell))
