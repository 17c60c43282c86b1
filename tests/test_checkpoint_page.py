"""The manual's page of checkpoints agrees with the files that ship."""

from pathlib import Path

import pytest

from course_lib.training.checkpoints import read_record, shipped_checkpoints

PAGE = (Path(__file__).parents[1] / "docs" / "checkpoints.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", shipped_checkpoints())
def test_the_page_lists_a_checkpoint_with_its_command(name):
    command = read_record(shipped_checkpoints()[name])["command"]
    assert f"\n| `{name}` |" in PAGE
    assert f"# {name}\n{command}\n" in PAGE.replace(" \\\n    ", " ")
