"""`make notebooks` runs each lab's training path. This file covers the rest."""

import runpy
from pathlib import Path

import pytest

LABS = sorted((Path(__file__).parents[2] / "labs").glob("*.py"))


def test_the_six_labs_have_their_parts():
    assert [path.name[0] for path in LABS] == list("123456")
    for path in LABS:
        text = path.read_text(encoding="utf-8")
        _, title, _, opening = text.splitlines()[:4]
        assert title.startswith(f"# # Lab {path.name[0]} · ")
        assert opening.startswith("# **Save a copy in Drive**")
        assert f'Lab("{path.stem}", WITHOUT_GPU)' in text
        for part in ("**Predict", "**Change one", "lab.controls(", "lab.uploads(", "lab.keep("):
            assert part in text, f"{path.name} lacks {part}"


@pytest.mark.soak
@pytest.mark.parametrize("path", LABS, ids=lambda path: path.stem)
def test_a_lab_reaches_its_result_with_the_shipped_models(path):
    lab = runpy.run_path(str(path))["lab"]
    assert list(lab.folder.glob("results/*.png")) and not (lab.folder / "runs").exists()
