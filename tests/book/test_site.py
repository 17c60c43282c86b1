"""Every built page, in Chromium, on a desk and on a phone."""

import re
from html import unescape
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
import yaml

from booktools import ROOT
from booktools.browser import SCREENS, faults, unfold, visit

pytestmark = pytest.mark.site

SITE = ROOT / "_build" / "html"
PATTERNS = ("book/*.py", "book/*.md", "labs/*.py", "docs/*.md")
SOURCES = [source for pattern in PATTERNS for source in ROOT.glob(pattern)]
PAGES = sorted(source.relative_to(ROOT).with_suffix("").as_posix() for source in SOURCES)
NOTEBOOKS = [name for name in PAGES if (ROOT / f"{name}.py").exists()]
LABS = [name for name in NOTEBOOKS if name.startswith("labs/")]  # shown without being run
EXECUTED = [name for name in NOTEBOOKS if name not in LABS]
SLIDERS = [name for name in EXECUTED if "show.slider(" in (ROOT / f"{name}.py").read_text()]
SHARED = re.compile(r"/_static/|/searchindex\.js")  # fetched once for the whole book


def file_of(link, folder=SITE):
    return folder / unquote(urlsplit(link).path)


def links_of(file):
    return [unescape(link) for link in re.findall(r'<a\b[^>]* href="([^"]*)"', file.read_text())]


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def page(browser, screen):
    with browser.new_context(**SCREENS[screen]) as context:
        yield context.new_page()


@pytest.mark.parametrize("name", [*PAGES, "search"])
def test_page_is_whole_and_asks_no_other_host(page, address, name):
    strangers, missing = [], []
    page.route(
        lambda url: not url.startswith(address),
        lambda route: (strangers.append(route.request.url), route.abort()),
    )
    page.on("response", lambda response: response.ok or missing.append(response.url))
    asked = set()
    page.on("request", lambda request: asked.add(request.url))
    visit(page, f"{address}{name}.html")
    own = [url for url in asked if url.startswith(address) and not SHARED.search(url)]
    assert sum(file_of(url.removeprefix(address)).stat().st_size for url in own) < 3e6
    unfold(page)
    assert (strangers, missing) == ([], [])
    assert faults(page) == []


@pytest.mark.parametrize("name", SLIDERS)
def test_sliders_change_their_picture(page, screen, address, name):
    visit(page, f"{address}{name}.html")
    unfold(page)
    sliders = page.locator(".book-slider").all()
    assert sliders
    for slider in sliders:
        control, frames = slider.locator("input"), slider.locator(".frames")
        point = control.tap if screen == "phone" else control.click
        control.press("Home")
        first, reading = frames.screenshot(), slider.locator("output").inner_text()

        box = control.bounding_box()
        point(position={"x": box["width"] - 3, "y": box["height"] / 2})
        last = int(control.get_attribute("max"))
        assert int(control.input_value()) == last
        assert slider.locator("output").inner_text() != reading
        assert frames.screenshot() != first

        control.press("ArrowLeft")
        visible = [frame.is_visible() for frame in frames.locator("> *").all()]
        assert visible == [index == last - 1 for index in range(last + 1)]


def test_the_menu_leads_to_every_page(page, screen, address):
    visit(page, f"{address}book/notation.html")
    if screen == "phone":
        page.locator("button.primary-toggle:visible").tap()
    for toggle in page.locator("nav.bd-links summary .toctree-toggle").all():
        toggle.click()
    links = page.locator("nav.bd-links a.reference:visible")
    links.first.wait_for()
    targets = {link.evaluate("link => link.pathname") for link in links.all()}
    assert targets == {f"/html/{name}.html" for name in PAGES}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_download_stands_alone(name):
    html = (SITE / f"{name}.html").read_text()
    assert f'_sources/{name}.ipynb"' in html
    notebook = nbformat.read(SITE / "_sources" / f"{name}.ipynb", as_version=4)
    nbformat.validate(notebook)

    outputs = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    text = "\n".join(prose + [data.get("text/markdown", "") for data in outputs])
    text = re.sub(r"```python\n.*?```", "", text, flags=re.S)  # layers[n](x) is no link
    leftovers = r":::|```\{|\{[\w:]+\}`|\$\$ *\(|\]\((?!https?://)[\w./#-]+\)|\\(?:Content|Style)\b"
    assert re.findall(leftovers, text) == []
    assert not any("book-figure" in data.get("text/html", "") for data in outputs)
    figures = len(re.findall(r'<figure class="book-figure"><div (?:role|class="book-slider)', html))
    assert sum("image/png" in data for data in outputs) == figures


def test_no_link_within_the_site_is_dead():
    dead = {
        (name, link)
        for name in PAGES
        for link in links_of(SITE / f"{name}.html")
        if not urlsplit(link).scheme and not file_of(link, (SITE / name).parent).exists()
    }
    assert dead == set()


def published_notebooks():
    """Each notebook of the site, and the page that offers it."""
    handouts = [file.relative_to(SITE).as_posix() for file in SITE.glob("handouts/*.ipynb")]
    pages = {f"_sources/{name}.ipynb": name for name in NOTEBOOKS}
    return pages | dict.fromkeys(handouts, "book/assignments")


def test_every_notebook_starts_by_getting_the_library():
    firsts = set()
    for name in published_notebooks():
        cells = nbformat.read(SITE / name, as_version=4).cells
        firsts.add(next(cell.source for cell in cells if cell.cell_type == "code"))
    (first,) = firsts
    assert "%pip install" in first
    (wheel,) = SITE.glob("library/*.whl")
    if found := re.search(r"-r (\S+/)requirements.txt", first):
        wanted = (SITE / "library" / "requirements.txt").read_text()
        assert unquote(wanted) == f"course-lib @ {found[1]}{wheel.name}\n"
    assert f"../library/{wheel.name}" in map(unquote, links_of(SITE / f"{EXECUTED[0]}.html"))


def test_colab_links_lead_to_every_notebook_or_are_absent():
    config = yaml.safe_load((ROOT / "_config.yml").read_text())
    repository = config["sphinx"]["config"]["book_repository"]
    branch = f"https://colab.research.google.com/github/{repository}/blob/gh-pages/"
    wanted = {(page, branch + name) for name, page in published_notebooks().items()}
    found = {
        (name, link)
        for name in PAGES
        for link in links_of(SITE / f"{name}.html")
        if link.startswith("https://colab.research.google.com/github/")
    }
    assert found == (wanted if repository else set())


def test_the_overview_leads_to_every_lab():
    article = (SITE / "book" / "labs.html").read_text().split('class="bd-article"')[1]
    article = article.split("</article>")[0]
    assert LABS and [name for name in LABS if f"{name}.html" not in article] == []


@pytest.mark.parametrize(
    ("words", "name"), [("demodulation", "book/09-stylegan2"), ("gaussian_transport", "book/api")]
)
def test_search_finds_lessons_and_functions(page, address, words, name):
    page.goto(f"{address}search.html?q={words}")
    result = page.locator(f'#search-results a[href*="{name}.html"]').first
    result.wait_for()
    assert result.inner_text()


def test_search_quotes_prose_and_no_source(page, address):
    page.goto(f"{address}search.html?q=demodulation")
    for name in ("09-stylegan2", "notation"):
        quoted = page.locator(f'#search-results li:has(a[href*="{name}.html"]) .context').first
        assert "demodulat" in quoted.inner_text()
        assert not re.search(r"\\|show\.", quoted.inner_text())
