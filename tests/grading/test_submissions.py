"""Files, names and answers, before anything is run."""

import json
import zipfile

import pytest

from course_lib import CourseError
from course_lib.grading import written
from course_lib.grading.gradebook import join_marks
from course_lib.grading.markup import cell_html, prose_html
from course_lib.grading.results import Result
from course_lib.grading.roster import Student, match, read_roster
from course_lib.grading.sheets import read_sheet, write_sheet
from course_lib.grading.submissions import Cell, Submission, collect
from course_lib.grading.tasks import Assignment

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": ["x = ", "1"]}]})


def test_odd_names_are_found_and_litter_is_not(tmp_path):
    good = ["a b (1).IPYNB", "Copy of work", "x.ipynb.txt", "ü/作业.ipynb"]
    litter = [".ipynb_checkpoints/a.ipynb", "__MACOSX/a.ipynb", "._a.ipynb", "out/old.ipynb"]
    for name in good + litter:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(NOTEBOOK)
    (tmp_path / "notepad.py").write_bytes("x = 1".encode("utf-16"))
    (tmp_path / "report.pdf").write_bytes(b"%PDF\xff")
    found, skipped = collect([tmp_path], tmp_path / "out")
    assert {s.name: s.code for s in found} == {n: ["x = 1"] for n in [*good, "notepad.py"]}
    assert skipped == ["report.pdf"]


def test_zips_within_zips_and_broken_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "inner.zip", "w") as inner:
        inner.writestr("work\\a.ipynb", NOTEBOOK)
    with zipfile.ZipFile(tmp_path / "class.zip", "w") as outer:
        outer.write(tmp_path / "inner.zip", "ann.zip")
        outer.writestr("bob.zip", "not a zip")
        outer.writestr("cy.ipynb", NOTEBOOK[:20])
    found, _ = collect([tmp_path / "class.zip"])
    assert [(s.name, bool(s.problem)) for s in found] == [
        ("ann.zip/work/a.ipynb", False),
        ("bob.zip", True),
        ("cy.ipynb", True),
    ]


def test_oversized_work_is_refused_and_the_rest_is_read(tmp_path):
    with (tmp_path / "huge.ipynb").open("wb") as file:
        file.truncate(100_000_001)
    (tmp_path / "pasted.py").write_text("x = 1\n" * 400_000)
    (tmp_path / "usual.ipynb").write_text(NOTEBOOK)
    huge, pasted, usual = collect([tmp_path])[0]
    assert "larger than 100 MB" in huge.problem and "2 MB of code" in pasted.problem
    assert (huge.code, pasted.code, usual.code) == ([], [], ["x = 1"])


def test_files_of_one_name_stay_apart(tmp_path):
    for name in ("ann", "bob"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "work.py").write_text("x = 1")
    found, _ = collect([*sorted(tmp_path.glob("*/work.py")), tmp_path / "ann"])
    assert [s.name for s in found] == ["ann/work.py", "bob/work.py"]


@pytest.mark.parametrize(
    "text, student",
    [
        (
            'Student,ID,SIS Login ID\n Points Possible,,\n"Doe, Jane",101,jd7\n"Student, Test",,',
            Student("Doe, Jane", "101", ("101", "jd7")),
        ),
        (
            "\ufeffIdentifier,Full name,Email address\nParticipant 55,Jane Doe,jd7@example.org",
            Student("Jane Doe", "55", ("55", "jd7")),
        ),
        ("First name;Last name\nJane;Doe\n;", Student("Jane Doe")),
        (
            "Class list, spring\n\nName;Surname;Student_ID\nJane;Doe; 7.0",
            Student("Jane Doe", "7", ("7",)),
        ),
        ("sep=;\r\nFull name;Surname\r\nDoe, Jane;Doe\r\n", Student("Doe, Jane")),
        ("Student\tName\n7\tJane Doe", Student("Jane Doe")),
    ],
)
def test_rosters(tmp_path, text, student):
    (tmp_path / "r.csv").write_text(text, encoding="utf-8")
    assert read_roster(tmp_path / "r.csv") == [student]


ROSTER = [
    Student("Lee, Ann", "101"),
    Student("Mary Ann Lee", "102"),
    Student("José O'Neil", "103", ("jon42",)),
    Student("Wei Li", "104"),
    Student("Wei Li", "105"),
]


@pytest.mark.parametrize(
    "file, number",
    [
        ("leeann_LATE_101_9001_work-1.ipynb", "101"),
        ("liwei_105_9002_Ann Lee.ipynb", "105"),
        ("oneiljose_777_9003_work.ipynb", "103"),
        ("José O'Neil_888_assignsubmission_file_/work.ipynb", "103"),
        ("Ann Lee_103_assignsubmission_file/work.ipynb", "101"),
        ("Wei Li_101_assignsubmission_file/work.ipynb", None),
        ("Participant_104_assignsubmission_file/work.ipynb", "104"),
        ("Mary-Ann-Lee.ipynb", "102"),
        ("JON42/work.py", "103"),
        ("Wei Li.ipynb", None),
        ("Ann Lee and Jose ONeil.ipynb", None),
        ("joann leeson.ipynb", None),
        ("dropout_999_9004_Ann Lee.ipynb", None),
    ],
)
def test_names_are_matched_and_never_guessed(file, number):
    assert getattr(match(file, ROSTER), "id", None) == number


def test_formulas_stay_text_and_come_back(tmp_path):
    names = ["=1+1", "+1", "-x", "@a", " =1", "\tx", "'=1", "O'Neil", "李;=1"]
    write_sheet(tmp_path / "s.csv", ["name", "n"], [{"name": name, "n": 1} for name in names])
    lines = (tmp_path / "s.csv").read_text(encoding="utf-8-sig").splitlines()[1:]
    assert lines == [f'"\'{name}",1' for name in names[:7]] + ['"O\'Neil",1', '"李;=1",1']
    assert [row["name"] for row in read_sheet(tmp_path / "s.csv", ["name"])] == names


def test_answers_are_gathered_with_added_cells_and_after_reordering():
    texts = [
        "**Answer 3.** moved",
        "not an answer",
        "**Question 1 (2 marks).** Why?",
        "above",
        "**Answer 1.**\n\n*Write your answer here.* first",
        "## below",
        "*End of answer 1.* inside",
        "lesson text",
        "**Answer 2.**\n\n*Write your answer here.*",
        "*End of answer 2.*",
    ]
    found = written.answers([Cell("markdown", text) for text in texts])
    assert {n: [cell.text for cell in cells] for n, cells in found.items()} == {
        1: ["above", "first", "## below", "inside"],
        2: [],
        3: ["moved"],
    }


def test_the_parts_of_an_answer_are_not_taken_for_other_questions():
    texts = ["**Answer 1.** own", "*End of answer 1.*", "**Answer 5.**", "Answer 1: a part", "more"]
    cells = [Cell("markdown", text) for text in [*texts, "*End of answer 5.*", "**Answer 6.**"]]
    found = {n: [cell.text for cell in own] for n, own in written.answers(cells).items()}
    assert found == {1: ["own"], 5: ["Answer 1: a part", "more"], 6: []}
    assert written.closed(cells) == {1, 5}


@pytest.mark.parametrize(
    "text", ["<b>x</b>", r"$\text{<b>x</b>}$", "$<b>x^^$", "![<b>](data:image/png;<b>)"]
)
def test_html_stays_text(text):
    assert "<b>" not in prose_html(text) and "&lt;" in prose_html(text)
    assert "<b>" not in cell_html(Cell("code", text, [{"text/plain": text, "text/html": text}]))


@pytest.mark.parametrize(
    "text", [r"$\frac12$", "so\n$$\n\\frac12\n= x \\tag{1}\n$$", r"\begin{align}\frac12\end{align}"]
)
def test_mathematics_needs_no_script(text):
    assert "<mfrac>" in prose_html(text)


@pytest.mark.parametrize("latex", ["{" * 20_000 + "x" + "}" * 20_000, "(" * 20, r"\def\a{1}\a"])
def test_a_formula_that_could_stall_the_converter_is_shown_as_its_source(latex):
    assert f"<code>{latex}</code>" in prose_html(f"${latex}$")


def test_only_pictures_inside_the_notebook_are_shown():
    pasted, address = [("my é.png", {"image/png": "QUJD"})], "data:image/png;base64,QUJD"
    for text in ["![](<attachment:my é.png>)", f"![]({address})", f'<img src="{address}" width=9>']:
        assert f'<img src="{address}"' in prose_html(text, pasted)
    assert "<img" not in prose_html("![](https://example.org/a.png)")


def marked(path, name="a.ipynb", answer="Because.", student=None):
    cells = [Cell("markdown", f"**Answer 1.** {answer}")]
    result = Result(Submission(name, cells), Assignment("1-a", [5, 5]), student)
    join_marks(path, [result])
    return result


def test_marks_survive_a_spreadsheet_a_renaming_and_an_absence(tmp_path):
    path = tmp_path / "marks.csv"
    marked(path)
    (row,) = read_sheet(path)
    row |= {"question 1": "3,5", "comment": "Très bien", "marker": "JS"}
    path.write_text(";".join(row) + "\n" + ";".join(row.values()), encoding="cp1252")
    assert marked(path, "other.ipynb", "No idea.").written == {}
    renamed = marked(path, "class/a.ipynb")
    assert (renamed.written, renamed.comment, renamed.flags) == ({1: 3.5}, "Très bien", [])
    changed = marked(path, "class/a.ipynb", "On second thoughts.")
    assert changed.written == {1: 3.5} and changed.flags == ["answers changed since marking"]
    assert [row["marker"] for row in read_sheet(path)] == ["JS", ""]


def test_a_classmate_with_the_same_answers_does_not_take_the_marks(tmp_path):
    path = tmp_path / "marks.csv"
    marked(path, student=Student("Ann"))
    (row,) = read_sheet(path)
    write_sheet(path, list(row), [row | {"question 1": 4}])
    assert marked(path, "b.ipynb", student=Student("Bob")).written == {}
    assert marked(path, "c.ipynb", student=Student("Ann")).written == {1: 4}


def test_notes_under_no_heading_are_kept(tmp_path):
    path = tmp_path / "marks.csv"
    path.write_text("Marks,,,\nsubmission,assignment,Question 1,\na.ipynb,1-a,4,ask Jo\n,,,")
    assert marked(path).written == {1: 4}
    assert [row["column 4"] for row in read_sheet(path)] == ["ask Jo"]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"submission,assignment,question 1,question 2\na.ipynb,1-a,3,5,4", "more cells"),
        (b"file,assignment,question 1\na.ipynb,1-a,3", "no column headed 'submission'"),
        (b'submission,assignment,comment\na.ipynb,1-a,"So\nb.ipynb,1-a,', "quotation marks"),
        (b"PK\x03\x04\x14\x00", "as CSV"),
    ],
)
def test_marks_that_could_be_misread_are_refused_and_left_in_place(tmp_path, content, message):
    (tmp_path / "marks.csv").write_bytes(content)
    with pytest.raises(CourseError, match=message):
        marked(tmp_path / "marks.csv")
    assert (tmp_path / "marks.csv").read_bytes() == content


@pytest.mark.parametrize("typed", ["6", "-1", "nan", "good"])
def test_an_impossible_mark_is_refused_and_left_in_place(tmp_path, typed):
    path, text = tmp_path / "marks.csv", f"submission,assignment,question 1\na.ipynb,1-a,{typed}"
    path.write_text(text)
    with pytest.raises(CourseError, match="from 0 to 5"):
        marked(path)
    assert path.read_text() == text
