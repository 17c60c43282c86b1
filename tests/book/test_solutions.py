"""No solution of an assignment is published: not in a page, a source, the index or the wheel.

Texts are compared as runs of words, so highlighting, JSON and line breaks hide nothing.
"""

import json
import re
import zipfile
from html import escape, unescape
from io import BytesIO

import nbformat
import pytest

from booktools import ROOT
from course_lib.grading.notebooks import SOLUTION, make_notebook

MASTERS = sorted(ROOT.glob("labs/assignments/*.py"))
LEAST = 12  # words. A shorter run may be anybody's


def words(text):
    text = re.sub(r"[A-Za-z0-9+/=]{200,}|(BEGIN|END) SOLUTION", " ", text)  # pictures, markers
    return re.findall(r"[A-Za-z]+", text)


def secrets(master):
    """Each solution in code, and each paragraph or list item that only the solved copy has."""
    source, found = master.read_text(encoding="utf-8"), []
    for block in SOLUTION.finditer(source):
        own = words(block[2])
        found.append((words(source[: block.start()]) + own)[-max(LEAST, len(own)) :])
    handout = [cell.source for cell in make_notebook(master).cells]
    for cell in make_notebook(master, solutions=True).cells:
        if cell.source not in handout:
            found += map(words, re.split(r"\n\n|\n(?=\d\. |- )", cell.source))
    given = " ".join(words(" ".join(handout)))
    return {" ".join(run) for run in found if len(run) >= LEAST and " ".join(run) not in given}


def texts(name, data):
    if name.endswith((".whl", ".zip")):
        with zipfile.ZipFile(BytesIO(data)) as archive:
            for member in archive.namelist():
                yield from texts(f"{name}/{member}", archive.read(member))
        return
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return
    if name.endswith(".html"):
        text = unescape(re.sub(r"<[^>]*>", "", text))
    elif name.endswith(".ipynb"):
        text = "\n".join(cell.source for cell in nbformat.reads(text, 4).cells)
    yield name, text


def leaks(site, masters):
    wanted, found = set().union(*map(secrets, masters)), []
    for file in sorted(file for file in site.rglob("*") if file.is_file()):
        for name, text in texts(file.relative_to(site).as_posix(), file.read_bytes()):
            run = " ".join(words(text))
            found += [(name, secret) for secret in wanted if secret in run]
            if name == "searchindex.js":  # it holds single words, so ask which pages gave them
                pages = json.loads(text[text.index("(") + 1 : text.rindex(")")])["docnames"]
                found += [(name, page) for page in pages if page.startswith("labs/assignments/")]
    return found


@pytest.mark.site
def test_the_site_holds_no_solution():
    site = ROOT / "_build" / "html"
    assert all(any(site.glob(part)) for part in ("library/*.whl", "_sources/*", "searchindex.js"))
    assert leaks(site, MASTERS) == []


@pytest.mark.parametrize("master", MASTERS, ids=lambda master: master.stem)
def test_a_planted_solution_is_found_and_the_handout_is_not(tmp_path, master):
    solved = make_notebook(master, solutions=True)
    code = SOLUTION.search(master.read_text(encoding="utf-8"))
    first = code.string[max(0, code.start() - 300) : code.start()] + code[2]
    answer = next(cell.source for cell in solved.cells if cell.source.startswith("**Answer"))
    highlighted = "".join(f"<span>{escape(part)}</span>" for part in re.split(r"(\W+)", first))

    nbformat.write(make_notebook(master), tmp_path / "handout.ipynb")
    nbformat.write(solved, tmp_path / "solved.ipynb")
    (tmp_path / "code.html").write_text(f"<pre>{highlighted}</pre>", encoding="utf-8")
    (tmp_path / "answer.html").write_text(f"<p>{escape(answer)}</p>", encoding="utf-8")
    index = json.dumps({"docnames": [f"labs/assignments/{master.stem}"]})
    (tmp_path / "searchindex.js").write_text(f"Search.setIndex({index})")
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(master, "master.py")

    named = {name for name, _ in leaks(tmp_path, [master])}
    assert named == {
        "solved.ipynb",
        "code.html",
        "answer.html",
        "searchindex.js",
        "a.whl/master.py",
    }
