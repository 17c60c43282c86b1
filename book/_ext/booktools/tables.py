"""Mark the tables that are too wordy for a phone, where the style sheet stacks their cells."""

from docutils import nodes
from sphinx.application import Sphinx

# In characters: the most that a phone has room for, in one of three columns or on one line.
LONGEST_CELL, LONGEST_WORD = 70, 26


def is_wordy(rows: list[nodes.row]) -> bool:
    texts = [cell.astext() for row in rows for cell in row.children]
    columns, words = len(rows[0]), " ".join(texts).split()
    cramped = columns > 2 and max(map(len, texts)) > LONGEST_CELL
    # Many columns of short cells are figures to compare, and scroll instead.
    return cramped or (columns < 4 and max(map(len, words)) > LONGEST_WORD)


def stack_wordy_tables(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    for table in doctree.findall(nodes.table):
        head, *body = table.findall(nodes.row)
        if any(table.findall(nodes.math)) or not is_wordy(body):  # TeX is longer than it looks
            continue
        table["classes"].append("stacked")
        names = [cell.astext() for cell in head.children]
        for row in body:
            for name, cell in zip(names, row.findall(nodes.entry), strict=True):
                if cell.astext():
                    cell.insert(0, nodes.inline(text=name, classes=["column-name"]))


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", stack_wordy_tables)
