"""The written answers in a notebook, found by their labels."""

import re
from collections import Counter
from collections.abc import Sequence

from course_lib.grading.notebooks import ANSWER, END, PROMPT, QUESTION
from course_lib.grading.submissions import Cell


def questions(cells: Sequence[Cell]) -> dict[int, str]:
    """The text of each question, as this notebook has it."""
    prose = [cell.text for cell in cells if cell.kind != "code"]
    return {int(found[1]): text for text in prose if (found := QUESTION.match(text))}


def answers(cells: Sequence[Cell]) -> dict[int, list[Cell]]:
    """For each question, the cells between it and its closing line, and any under its label.

    Text that was added to the question's own cell is not here: compare it with `questions`.
    """
    gathered: dict[int, list[Cell]] = {}
    number, pending = 0, []  # cells that count once the closing line of `number` turns up
    for cell, label in zip(cells, _labels(cells), strict=True):
        if not label:
            pending.append(cell)
            continue
        own = gathered.setdefault(int(label[1]), [])
        if int(label[1]) == number and label.re is not QUESTION:
            own += pending
        if label.re is not QUESTION:
            own.append(cell._replace(text=cell.text[label.end() :]))
        number, pending = 0 if label.re is END else int(label[1]), []
    trimmed = {n: [_without_prompt(cell) for cell in own] for n, own in gathered.items()}
    return {n: [cell for cell in own if cell.text] for n, own in trimmed.items()}


def closed(cells: Sequence[Cell]) -> set[int]:
    """The questions that still have their closing line. Of the others, cells may be missed."""
    return {int(label[1]) for label in _labels(cells) if label and label.re is END}


def _labels(cells: Sequence[Cell]) -> list[re.Match[str] | None]:
    """A second "Answer 2", just before the closing line of another question, is its part 2."""
    texts = ["" if cell.kind == "code" else cell.text for cell in cells]
    labels = [QUESTION.match(text) or ANSWER.match(text) or END.match(text) for text in texts]
    copies = Counter(label[1] for label in labels if label and label.re is ANSWER)
    closing = None
    for index, label in reversed(list(enumerate(labels))):
        if label and label.re is not ANSWER:
            closing = label[1] if label.re is END else None
        elif label and closing not in (None, label[1]) and copies[label[1]] > 1:
            labels[index] = None
    return labels


def _without_prompt(cell: Cell) -> Cell:
    return cell._replace(text=cell.text.replace(PROMPT, "").strip())
