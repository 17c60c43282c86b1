import shutil
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from course_lib.labs import drive


@pytest.fixture(autouse=True)
def plain_machine(tmp_path, monkeypatch):
    """No GPU, no quick switch, and an empty working folder."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("COURSE_LIB_QUICK", raising=False)
    (tmp_path / "machine").mkdir()
    monkeypatch.chdir(tmp_path / "machine")


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """A stand-in for google.colab, whose Drive is a folder that outlives each machine."""
    cloud, mounts = tmp_path / "cloud", count()
    (cloud / "MyDrive").mkdir(parents=True)

    def mount(place):
        if not Path(place).exists():
            Path(place).symlink_to(cloud)

    def disconnect():
        for path in Path.cwd().iterdir():
            shutil.rmtree(path)
        monkeypatch.setattr(drive, "MOUNT", tmp_path / f"mount-{next(mounts)}")

    module = SimpleNamespace(drive=SimpleNamespace(mount=mount))
    monkeypatch.setitem(sys.modules, "google.colab", module)
    disconnect()
    kept = cloud / "MyDrive" / "course-lab"
    return SimpleNamespace(drive=module.drive, disconnect=disconnect, kept=kept)
