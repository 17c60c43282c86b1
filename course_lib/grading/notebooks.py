"""One master gives two notebooks: the student's and the solved one."""

import re
from pathlib import Path

import jupytext
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from course_lib.errors import CourseError

# Notebooks lose their metadata on the way to the grader, so cells are known by their visible text.
QUESTION = re.compile(r"\s*\*\*Question (\d+) \((\d+) marks?\)\.\*\*")
ANSWER = re.compile(r"[\s#*]*Answer (\d+)\b[.:]?(?:\*\*)?[.:]?")
END = re.compile(r"[\s*_]*End of answer (\d+)\.?[*_]*")
PROMPT = "*Write your answer here.*"

SOLUTION = re.compile(
    r"^( *)# BEGIN SOLUTION\n(.*?)(?:^ *# HANDOUT\n(.*?))?^ *# END SOLUTION$\n?", re.M | re.S
)
MARKER = re.compile(r"#\s*((BEGIN|END)\s+SOLUTION|HANDOUT\s*$)", re.I | re.M)


def make_notebook(master: Path, solutions: bool = False) -> NotebookNode:
    """The student's notebook, or with `solutions` the solved one."""
    cells = []
    for cell in jupytext.reads(master.read_text(encoding="utf-8-sig"), fmt="py:percent").cells:
        if "solution" in cell.metadata.get("tags", []) and not solutions:
            continue
        if cell.cell_type == "code":
            cells.append(new_code_cell(_code(cell.source, solutions)))
        elif answer := ANSWER.match(cell.source):
            blank = f"**Answer {answer[1]}.**\n\n{PROMPT}"
            cells.append(new_markdown_cell(cell.source if solutions else blank))
            cells.append(new_markdown_cell(f"*End of answer {answer[1]}.*"))
        else:
            cells.append(new_markdown_cell(cell.source))
    _refuse_leaks(master, [cell.source for cell in cells])
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"  # not random, so that a master always gives the same file
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def _code(source: str, solutions: bool) -> str:
    def replace(block: re.Match[str]) -> str:
        indent, solution, handout = block.groups()
        if solutions or MARKER.search(solution):  # a stray marker stays, to be refused
            return solution
        if handout is None:
            return f"{indent}raise NotImplementedError  # your code here\n"
        return re.sub(r"^( *)# ?", r"\1", handout, flags=re.M)

    return SOLUTION.sub(replace, source).rstrip()


def _refuse_leaks(master: Path, sources: list[str]) -> None:
    """A mistyped marker would hand the solution to the class."""
    for source in sources:
        if MARKER.search(source):
            raise CourseError(
                f"{master}: the cell that starts '{source.splitlines()[0]}' has a stray marker. "
                "In code, put '# BEGIN SOLUTION' and '# END SOLUTION' on lines of their own."
            )
    asked, answered = ([m[1] for m in map(p.match, sources) if m] for p in (QUESTION, ANSWER))
    if asked != answered:
        raise CourseError(
            f"{master} has the questions {asked} but the answers {answered}. Start their cells "
            "with '**Question 1 (5 marks).**' and '**Answer 1.**'."
        )
