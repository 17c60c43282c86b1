import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pooch
import pytest

import course_lib
from course_lib.data import downloads
from course_lib.data.layouts import find_collection

PAIRS = [f"facades/train{side}/{n}_{side}.jpg" for side in "AB" for n in range(5)]
PAIRS += [f"facades/test{side}/{n}.jpg" for side in "AB" for n in range(2)]


@pytest.fixture(autouse=True)
def server(tmp_path, make_pictures, monkeypatch):
    """A small facades.zip, laid out like the published one, served on the loopback address."""
    packed = make_pictures("packed", [*PAIRS, "facades/train/1.jpg"], size=(32, 32))
    archive = tmp_path / "served" / "facades.zip"
    shutil.make_archive(archive.with_suffix(""), "zip", packed)
    served = SimpleNamespace(archive=archive, requests=[], cache=tmp_path / "cache", most=None)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            served.requests.append(self.path)

        def copyfile(self, source, output):
            output.write(source.read(served.most))

    http = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=archive.parent))
    threading.Thread(target=http.serve_forever, args=(0.01,)).start()
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    facades = downloads.DOWNLOADS["facades"]._replace(sha256=digest)
    monkeypatch.setitem(downloads.DOWNLOADS, "facades", facades)
    monkeypatch.setattr(downloads, "ADDRESS", f"http://127.0.0.1:{http.server_port}")
    monkeypatch.setattr(pooch, "os_cache", lambda _: served.cache)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield served
    http.shutdown()
    http.server_close()


def test_a_set_is_fetched_once_with_a_progress_bar(server, capsys):
    folder = downloads.download("Facades")
    files = sorted(f"facades/{p.relative_to(folder).as_posix()}" for p in folder.glob("*/*"))
    assert files == sorted(PAIRS)
    assert "100%" in capsys.readouterr().err
    assert downloads.download("facades") == folder
    assert server.requests == ["/facades.zip"]


def test_a_name_trains_and_continues_even_in_a_run_folder_of_that_name(server, tiny):
    settings = tiny["pix2pix"] | dict(domains="labels=B,photo=A", steps=2, quiet=True)
    assert (
        course_lib.train("pix2pix", "facades", "facades", minutes=0, **settings).record["step"] == 1
    )
    model = course_lib.train("pix2pix", "facades", "facades", **settings)
    assert model.record["step"] == 2
    assert "labels (B): 5 train, 2 held out" in model.record["data"]["Pictures"]
    assert len(server.requests) == 1


def test_a_folder_of_that_name_comes_first(server, make_pictures):
    make_pictures("facades", ["old/1.png", "new/1.png"])
    assert list(find_collection(["facades"]).domains) == ["new", "old"]
    assert not server.requests


def test_a_path_is_never_downloaded(server):
    with pytest.raises(course_lib.CourseError, match=r"No folder.*by name: facades, monet2photo"):
        find_collection(["./facades"])
    assert not server.requests


@pytest.mark.parametrize("fault", ["missing", "altered", "cut off"])
def test_a_failure_names_a_bundled_set_and_leaves_nothing_to_spoil_the_next_try(server, fault):
    whole = server.archive.read_bytes()
    if fault == "missing":
        server.archive.unlink()
    elif fault == "altered":
        server.archive.write_bytes(whole + b"!")
    else:
        server.most = len(whole) // 2
    with pytest.raises(downloads.DownloadFailed, match=r"facades.*failed.*'emoji'") as caught:
        find_collection(["facades"])
    assert ("checksum" in str(caught.value)) == (fault == "altered")
    assert [path for path in server.cache.iterdir() if path.suffix != ".lock"] == []
    server.archive.write_bytes(whole)
    server.most = None
    assert list(find_collection(["facades"]).domains) == ["A", "B"]


def test_the_catalogue_names_them_with_their_sizes(server):
    listed = course_lib.catalogue()["downloads"]
    assert list(listed) == ["facades", "monet2photo", "horse2zebra", "maps"]
    assert listed["maps"].endswith("1,477 MB")
    assert not server.requests
