import pytest

from booktools import ROOT
from booktools.browser import chromium, serve


@pytest.fixture(scope="module")
def address():
    with serve(ROOT / "_build" / "html") as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser
