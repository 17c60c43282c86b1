import sys

import pytest

import course_lib
from course_lib import cli


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line here; return its exit status or error message, and what it printed."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["course-lib", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, capsys.readouterr().out

    return run


@pytest.fixture
def run(pairs, tiny, tmp_path):
    options = dict(domains="photo=B,labels=A", steps=1, quiet=True)
    course_lib.train("pix2pix", pairs, tmp_path / "run", **tiny["pix2pix"], **options)
    return tmp_path / "run"
