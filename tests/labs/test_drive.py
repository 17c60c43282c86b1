import os
import shutil
import time
from pathlib import Path

import pytest

from course_lib import CourseError
from course_lib.labs import Lab, drive
from course_lib.labs.drive import Drive, NotCopied


def save(name, version, final=False, size=1000):
    folder = Path.cwd() / "course-lab" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "work").write_bytes(bytes([version]) * size)
    Drive(folder.parent).save(folder, [folder / "work"], version, final)


def restored(name):
    folder = Path.cwd() / "course-lab" / name
    version = Drive(folder.parent).restore(folder, 0)
    assert version == ((folder / "work").read_bytes()[-1] if folder.exists() else 0)
    return version


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


HARMS = {
    "empty": lambda whole: b"",
    "half": lambda whole: whole[: len(whole) // 2],
    "all but a byte": lambda whole: whole[:-1],
    "a hole": lambda whole: whole[:200] + bytes(200) + whole[400:],
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_spoiled_last_copy_costs_only_itself_even_twice_running(colab, harm):
    for version in (1, 2):
        save("run", version)
    for version in (3, 4):
        before = contents(colab.kept)
        save("run", version)
        (last,) = [path for path, now in contents(colab.kept).items() if now != before[path]]
        last.write_bytes(HARMS[harm](last.read_bytes()))
        colab.disconnect()
        assert restored("run") == 2
    save("run", 5)
    colab.disconnect()
    assert restored("run") == 5


def test_older_work_never_replaces_newer_in_either_direction(colab):
    save("run", 5)
    save("run", 3)
    folder = Path.cwd() / "course-lab" / "run"
    Drive(folder.parent).restore(folder, 7)
    assert (folder / "work").read_bytes()[0] == 3
    assert restored("run") == 5


def test_at_the_limit_nothing_is_written_or_deleted_and_the_largest_is_named(colab, monkeypatch):
    monkeypatch.setattr(drive, "MOST_BYTES", 10_000)
    save("large", 1, size=6000)
    (colab.kept / "notes.txt").write_bytes(b"mine" * 500)
    before = contents(colab.kept)
    with pytest.raises(NotCopied, match=r"(?s)small was NOT copied.*course-lab/large"):
        save("small", 1, size=2000)
    assert contents(colab.kept) == before
    shutil.rmtree(colab.kept / "large")
    save("small", 1, size=2000)
    colab.disconnect()
    assert restored("small") == 1


def test_room_comes_only_from_the_spare_copy_of_finished_work(colab, monkeypatch, capsys):
    monkeypatch.setattr(drive, "MOST_BYTES", 5000)
    for name, final in (("finished", True), ("unfinished", False)):
        save(name, 1)
        save(name, 2, final)
    with pytest.raises(NotCopied):  # the last copy may not have left the machine yet
        save("new", 1)
    for path in contents(colab.kept):
        os.utime(path, (0, time.time() - 3600))
    unfinished = contents(colab.kept / "unfinished")
    save("new", 1)
    assert "finished now has only its latest copy" in capsys.readouterr().out
    assert sum(map(len, contents(colab.kept).values())) < 5000
    assert contents(colab.kept / "unfinished") == unfinished
    colab.disconnect()
    assert [restored(name) for name in ("finished", "unfinished", "new")] == [2, 2, 1]


def test_a_mount_that_has_gone_is_not_mistaken_for_drive(colab):
    lab = Lab("lab")
    (lab.folder / "work").write_text("new")
    drive.MOUNT.unlink()
    with pytest.raises(NotCopied):
        lab.drive.save(lab.folder, [lab.folder / "work"], 1, False)
    assert not drive.MOUNT.exists()


def test_a_refused_mount_stops_the_lab_unless_drive_is_turned_off(colab, capsys):
    def refuse(place):
        raise ValueError("mount failed")

    colab.drive.mount = refuse
    with pytest.raises(CourseError, match=r"mount failed.*drive=False"):
        Lab("lab")
    assert Lab("lab", drive=False).drive is None
    assert "until a disconnect" in capsys.readouterr().out
