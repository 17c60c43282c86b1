"""One table for each domain: finding them, splitting their rows, and drawing batches."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

from course_lib.data.bundled import BUNDLED, TABLES
from course_lib.data.feeds import Description, Feed
from course_lib.data.layouts import is_bundled, open_folder
from course_lib.data.pictures import find_files
from course_lib.data.sheets import sheet
from course_lib.data.tables import SUFFIXES, Table, as_text, read_table
from course_lib.data.tables_columns import (
    Column,
    counts_rows,
    encode,
    fit_column,
    is_numeric,
    levels_of,
    require_numbers,
    unusable,
    with_response,
)
from course_lib.data.tables_generated import site_tables
from course_lib.errors import CourseError, choose, folded
from course_lib.ops.randomness import seed_from

FEWEST_ROWS, FEWEST_OF_A_CLASS = 12, 5


class TableFeed(Feed):
    """Records `(K, M, slots)` with the response in slot 0, and a mask of the cells that are known.

    Narrower tables are padded with unknown cells. It reads the settings `response`, `threshold`,
    `ignore`, `split` and `target_rows`.
    """

    example_axis = 1

    def __init__(
        self,
        sources: Sequence[str],
        origins: Mapping[str, str] | None,
        settings: Any,
        device: torch.device,
    ) -> None:
        self.origins, found = open_tables(sources, origins)
        self.device, self.notes = device, []
        self.layout = "the bundled tables" if is_bundled(sources) else "one table per domain"
        ignored = {folded(name.strip()) for name in settings.ignore.split(",") if name.strip()}
        if absent := [name for name in ignored if not any(t.find(name) for t in found)]:
            raise CourseError(f"No table has the column '{absent[0]}' that ignore names.")
        tables = [with_response(t, settings.response, settings.threshold) for t in found]
        classes = _classes(tables)
        self.binary = bool(classes)
        self.train, self.val, self.test = map(
            list, zip(*(split_rows(t, settings.split, self.binary) for t in tables), strict=True)
        )
        if settings.target_rows:
            self.train[-1] = self.train[-1].take(range(len(self.train[-1]))[: settings.target_rows])

        self.columns: list[list[Column]] = []
        for whole, train in zip(tables, self.train, strict=True):
            columns, left_out = _fit_columns(whole, train, classes, ignored)
            self.columns.append(columns)
            if unanswered := whole.columns[columns[0].name].count(None):
                left_out.append(f"{unanswered} rows with no response")
            self.notes.append(", ".join(left_out))
        records = tuple(
            {"order": list(table.columns), "columns": list(map(asdict, columns))}
            for table, columns in zip(found, self.columns, strict=True)
        )
        counts = np.array([len(table) for table in self.train])
        self.description = Description(
            tuple(self.origins), 0, 0, int(counts.min()), columns=records
        )

        encoded = list(map(encode, self.train, self.columns))
        width = max(x.shape[1] for x in encoded)
        rows = torch.cat([pad(x, (0, width - x.shape[1]), value=torch.nan) for x in encoded])
        self.rows = torch.stack([rows.nan_to_num(), rows.isfinite().float()]).to(device)
        self.ends, self.starts = counts.cumsum()[:, None], (counts.cumsum() - counts)[:, None]

    def batch(self, seed: int, step: int, count: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng(seed_from(seed, step, "rows"))
        index = torch.from_numpy(rng.integers(self.starts, self.ends, (len(self.ends), count)))
        drawn = self.rows.index_select(1, index.flatten().to(self.device, non_blocking=True))
        return drawn.unflatten(1, index.shape).unbind()

    def fingerprint(self) -> str:
        content = [[t.columns for t in part] for part in (self.train, self.val, self.test)]
        return hashlib.sha256(repr(content).encode()).hexdigest()

    def hide_test_split(self) -> None:
        self.test = self.val

    def summary(self) -> dict[str, str]:
        names = [n if n == origin else f"{n} ({origin})" for n, origin in self.origins.items()]
        response = self.columns[-1][0]
        kind = " or ".join(map(as_text, response.levels)) or "continuous"
        parts = zip(names, self.train, self.val, self.test, strict=True)
        notes = [f"{name}: {note}" for name, note in zip(names, self.notes, strict=True) if note]
        return {
            "Layout": self.layout,
            "Rows": "; ".join(
                f"{n}: {len(a)} train, {len(b)} held out, {len(c)} test" for n, a, b, c in parts
            ),
            "Features": "; ".join(
                f"{name}: {len(columns) - 1}"
                for name, columns in zip(names, self.columns, strict=True)
            ),
            "Response": f"{response.name} ({kind}); the target is {names[-1]}",
            "Left out": "; ".join(notes) or "nothing",
        }

    def sheet(self, seed: int) -> Image.Image:
        """A batch as a map of cells, response first: red is high, blue is low, black unknown."""
        u, known = (x.cpu() for x in self.batch(seed, 0, 32))
        high, low = u.clamp(0, 2), -u.clamp(-2, 0)
        colours = torch.stack([1 - low, 1 - high - low, 1 - high], dim=1)
        maps = interpolate(colours.where(known[:, None] > 0, -1), size=(256, 256))
        return sheet(dict(zip(self.origins, maps.split(1), strict=True)))


def open_tables(
    sources: Sequence[str], origins: Mapping[str, str] | None
) -> tuple[dict[str, str], list[Table]]:
    """The chosen domains' origins and tables. A file's stem names its domain."""
    if is_bundled(sources):
        if sources[0].casefold() != TABLES:
            raise CourseError(
                f"'{sources[0]}' holds pictures ({BUNDLED[sources[0].casefold()].about}), and this "
                f"method needs tables. Give one CSV file for each domain, or --data {TABLES}."
            )
        generated = site_tables()
        origins = _chosen(origins, list(generated))
        return origins, [generated[origin] for origin in origins.values()]
    scratch: list[object] = []  # keeps unpacked archives until they are read
    files: list[Path] = []
    for source in sources:
        plain = Path(source).suffix.lower() in (*SUFFIXES, ".txt", ".xlsx", ".xls", ".ods")
        found = [Path(source)] if plain else find_files(open_folder(source, scratch), SUFFIXES)
        if not found:
            raise CourseError(
                f"{source} holds no .csv file. This method takes tables, not pictures. "
                "Save a spreadsheet as 'CSV UTF-8'."
            )
        files += found
    names = [file.stem for file in files]
    if len(set(map(folded, names))) < len(names):  # a/data.csv and b/data.csv
        names = [f"{file.absolute().parent.name}-{file.stem}" for file in files]
    if len(set(map(folded, names))) < len(names):
        raise CourseError(f"Two of these tables have one name: {', '.join(map(str, files))}.")
    origins = _chosen(origins, names)
    return origins, [read_table(files[names.index(origin)]) for origin in origins.values()]


def split_rows(table: Table, seed: int, binary: bool) -> tuple[Table, Table, Table]:
    """Training, validation and test rows, chosen by content, so that copies stay together.

    The response is the first column. Rows without one are dropped, and a binary one is spread
    evenly over the three parts.
    """
    names = list(map(folded, table.columns))
    classes: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, row in enumerate(zip(*table.columns.values(), strict=True)):
        if row[0] is not None:
            content = sorted(zip(names, map(as_text, row), strict=True))
            classes[folded(as_text(row[0])) * binary][seed_from(seed, content)].append(index)
    sizes = [len(groups) for groups in classes.values()]
    if sum(sizes) < FEWEST_ROWS:
        raise CourseError(
            f"{table.name} has {sum(sizes)} different rows with a response. "
            f"At least {FEWEST_ROWS} are needed, since some are held out."
        )
    if binary and (len(sizes) < 2 or min(sizes) < FEWEST_OF_A_CLASS):
        raise CourseError(f"{table.name} needs {FEWEST_OF_A_CLASS} or more rows of each class.")
    places = sorted(
        ((rank + 0.5) / len(groups), key, index)
        for groups in classes.values()
        for rank, key in enumerate(sorted(groups))
        for index in groups[key]
    )
    train, val = table.shares
    first, second, third = (
        table.take(index for place, _, index in places if low <= place < high)
        for low, high in ((0, train), (train, train + val), (train + val, 1))
    )
    return first, second, third


def _chosen(origins: Mapping[str, str] | None, names: list[str]) -> dict[str, str]:
    origins = origins or {name: name for name in names}
    if len(origins) < 2:
        raise CourseError(
            f"This method needs two or more tables, one for each domain, and has only "
            f"'{next(iter(origins))}'. Give --data once for each CSV file."
        )
    return {name: choose("domain", origin, names) for name, origin in origins.items()}


def _classes(tables: Sequence[Table]) -> list[Any]:
    """The two values of a binary response, or none for a continuous one."""
    responses = [next(iter(table.columns.items())) for table in tables]
    pooled = [cell for _, cells in responses for cell in cells]
    levels = levels_of(pooled)
    if len(levels) == 2:
        return levels
    each_binary = any(len(levels_of(cells)) == 2 for _, cells in responses)
    if each_binary or not is_numeric(pooled):
        raise CourseError(
            f"The response '{responses[0][0]}' must be a quantity in every table, or take the "
            f"same two values in all. It holds: {', '.join(map(as_text, levels[:8]))}. "
            "--set threshold=T makes a number binary."
        )
    for table, (name, _) in zip(tables, responses, strict=True):
        require_numbers(table, name)
    return []


def _fit_columns(
    whole: Table, train: Table, classes: list[Any], ignored: set[str]
) -> tuple[list[Column], list[str]]:
    """The response and the usable features, fitted to the training rows, and what was left out."""
    (response, answers), *features = train.columns.items()
    if len(levels_of(answers)) < 2:
        raise CourseError(f"The response '{response}' is constant in {whole.name}'s training rows.")
    # Classes are -1 and 1 in every table, so that a label can travel unchanged.
    columns = [
        Column(response, [0.5], [0.5], classes) if classes else fit_column(response, answers)
    ]
    left_out = []
    for name, cells in features:
        reason = "an ID" if counts_rows(whole.columns[name]) else unusable(name, cells)
        if folded(name) in ignored:
            reason = "ignored"
        if reason:
            left_out.append(f"{name} ({reason})")
            continue
        if is_numeric(cells):
            require_numbers(whole, name)
        columns.append(fit_column(name, cells))
    if len(columns) < 2:
        raise CourseError(f"{whole.name} has no usable feature. Left out: {', '.join(left_out)}.")
    return columns, left_out
