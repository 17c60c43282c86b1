"""Reading and writing tables, their columns, and their splits."""

import csv
import io
import shutil
import statistics

import numpy as np
import pytest
import torch

from course_lib import CourseError
from course_lib.data.tables import Table, read_table, to_csv
from course_lib.data.tables_columns import decode, encode, fit_column
from course_lib.data.tables_feed import TableFeed, split_rows
from course_lib.data.tables_generated import measure, patients, site_tables
from course_lib.methods.radialgan import RadialGAN

EXPECTED = {"dose": [1234.5, -0.25], "ward": ["a, b", None], "y": [1.0, 2.0]}


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / "t.csv")


def table(name="t", **columns):
    return Table(name, columns, range(len(next(iter(columns.values())))))


def ward(count=40, **more):
    x = [float(i * 7 % 41) / 2 for i in range(count)]
    return table(**{"x": x, "outcome": [2 * value for value in x]} | more)


def feed(tmp_path, first, second=None, **changes):
    for name, each in (("a", first), ("b", second or first)):
        (tmp_path / f"{name}.csv").write_bytes(to_csv(each))
    return opened([tmp_path], **changes)


def opened(sources, origins=None, **changes):
    settings = RadialGAN.presets["cpu"].with_changes(changes)
    return TableFeed(list(map(str, sources)), origins, settings, torch.device("cpu"))


@pytest.mark.parametrize(
    "text",
    [
        'dose,ward,y\n1234.5,"a, b",1\n-.25,,2',
        "\ufeffdose;ward;y\r\n1234,5;a, b;1\r\n-0,25;NA;2\r\n",
        "sep=;\nDoses, by ward;;\n;;\ndose;ward;y\n1.234,5;a, b;1\n\n;;\n−0,25;?;2\n",
        "dose\tward\ty\r1 234.5\ta, b\t1\r-2.5e-1\t\t2\r",
        ',dose,ward,y,\n0,"$1,234.50","a, b",1,\n1,-$0.25,#N/A,2,\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text).columns == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "needs a header"),
        ("a,A\n1,2\n", "2 columns called 'a'"),
        ("a,b\n1,2\n1,5,2\n", "row 3: '2' is in column 3"),
        ("a;b\n1,234;2\n", "'1,234' in row 2 may hold decimals or thousands"),
        ("a;b\n1.234;2\n", "decimals or thousands"),
        ("a;b\n1,5;2.5\n", "mixes decimal marks"),
        ("a,b\nx,2\nTotal,2\n", "row 3 is a summary"),
        ('a,b\n"x,2\ny,3\n', "quote"),
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(CourseError, match=cause):
        read(tmp_path, text)


def test_text_is_written_inert_and_negative_numbers_stay_numbers():
    written = to_csv(table(**{"=a": ["@x", "b;=1", "-c"], "n": [-1.5, None, 3.0]})).decode()
    rows = [["'=a", "n"], ["'@x", "-1.5"], ["b;'=1", ""], ["'-c", "3"]]
    assert list(csv.reader(io.StringIO(written))) == rows


def test_cells_become_standard_scores_and_come_back():
    t = table(n=[1.5, 3.5, None, 2.5], pair=["no", "Yes", "yes", "no"], many=["a", "b", "c", "a"])
    columns = [fit_column(name, cells) for name, cells in t.columns.items()]
    records = encode(t, columns)
    assert records.shape == (4, 5) and records[2, 0].isnan()
    assert records[1, :2].tolist() == pytest.approx([1.5**0.5, 1])
    assert decode(records[[0, 1, 3]], columns) == t.take([0, 1, 3]).columns


def test_outputs_keep_to_a_columns_range_decimals_and_codes():
    columns = [fit_column("n", [1.5, 3.5]), fit_column("code", [3.0, 7.0])]
    cells = decode(torch.tensor([[9, 0.1], [0.123, -0.1]]), columns)
    assert cells == {"n": [3.5, 2.6], "code": [7, 3]}


def test_unusable_columns_are_left_out_by_name(tmp_path):
    extra = {
        "PatientID": [float(i * i) for i in range(40)],
        "row": [float(i) for i in range(40)],
        "who": [f"person {i}" for i in range(40)],
        "seen": ["2024-03-01", "2024-03-02"] * 20,
        "site": ["here"] * 40,
        "blank": [None] * 40,
        "lipid": [1.0, 2.5] * 20,
        "secret": [1.0, 2.0] * 20,
    }
    found = feed(tmp_path, ward(**extra), ward(), ignore="Secret")
    assert [column.name for column in found.columns[0]] == ["outcome", "x", "lipid"]
    assert found.summary()["Left out"] == (
        "a: PatientID (an ID), row (an ID), who (an ID or free text), seen (dates), "
        "site (constant), blank (empty), secret (ignored)"
    )


def test_rows_with_no_response_are_counted_and_left_out(tmp_path):
    found = feed(tmp_path, ward(outcome=[None] * 3 + [1.5 * i for i in range(37)]), ward())
    assert found.summary()["Left out"] == "a: 3 rows with no response"
    assert sum(len(part[0]) for part in (found.train, found.val, found.test)) == 37


@pytest.mark.parametrize(
    ("first", "changes", "cause"),
    [
        (ward(), {"response": "y"}, "no response column 'y'.*x, outcome"),
        (ward(8), {}, "At least 12"),
        (ward(), {"ignore": "z"}, "No table has the column 'z'"),
        (ward(), {"ignore": "x"}, "no usable feature"),
        (ward(), {"threshold": 39}, "5 or more rows of each class"),
        (ward(), {"threshold": "high"}, "must be a number"),
        (ward(z=["<5"] + [1.0, 2.0, 3.0] * 13), {}, "row 2: '<5' in the column 'z'"),
        (ward(outcome=list("abcd") * 10), {}, "same two values"),
    ],
)
def test_data_that_cannot_train_is_refused(tmp_path, first, changes, cause):
    with pytest.raises(CourseError, match=cause):
        feed(tmp_path, first, **changes)


def test_statistics_and_batches_come_from_training_rows_only(tmp_path):
    found = feed(tmp_path, ward(z=[None, 1.0, 2.0, 4.0] * 10), ward())
    train, column = found.train[0].columns["x"], found.columns[0][1]
    assert column.mean == pytest.approx([statistics.mean(train)])
    assert column.deviation == pytest.approx([statistics.pstdev(train)])
    u, known = found.batch(0, 0, 500)
    assert set(decode(u[0], found.columns[0])["x"]) == set(train)
    assert not set(train) & set(found.val[0].columns["x"] + found.test[0].columns["x"])
    assert 0 < known[0, :, 2].mean() < 1 and not known[1, :, 2].any() and not u[known == 0].any()


def test_a_split_follows_content_keeps_copies_together_and_spreads_a_rare_class():
    whole = table(y=[1.0] * 5 + [0.0] * 35, x=ward().columns["x"]).take([*range(40)] * 2)
    parts = split_rows(whole, 0, binary=True)
    assert [len(set(part.lines)) for part in parts] == [24, 6, 10]
    assert all(1.0 in part.columns["y"] for part in parts)
    assert parts == split_rows(whole.take(reversed(range(80))), 0, binary=True)
    assert parts != split_rows(whole, 1, binary=True)


def test_files_a_folder_and_an_archive_are_the_same_data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    whole = feed(folder, ward(), ward(30))
    archive = shutil.make_archive(tmp_path / "data", "zip", folder)
    for sources in ([archive], [folder / "a.csv", folder / "b.csv"]):
        assert opened(sources).fingerprint() == whole.fingerprint()
    turned = opened([folder], {"first": "B", "last": "a"}, target_rows=7)
    assert turned.description.domains == ("first", "last")
    assert list(map(len, turned.train)) == [18, 7]


def test_generated_sites_differ_in_columns_and_units_but_share_their_causes(tmp_path):
    sites = site_tables()
    assert len({frozenset(site.columns) for site in sites.values()}) == 4
    assert read(tmp_path, to_csv(sites["north"])).columns == sites["north"].columns
    causes = patients("north", 2000)
    a, b = (np.array(measure(causes, s).columns["pressure"], float) for s in ("north", "south"))
    both = ~np.isnan(a + b)
    assert np.nanmean(b) / np.nanmean(a) == pytest.approx(0.133, rel=0.02)
    assert np.corrcoef(a[both], b[both])[0, 1] == pytest.approx(1 / (1 + 0.6**2), abs=0.04)
