"""The built site as one PDF, with contents, page numbers, bookmarks and links within itself.

`python -m booktools.pdf SITE FILE` prints each page in Chromium and joins them.
"""

import sys
from dataclasses import dataclass
from html import escape
from io import BytesIO
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag

from playwright.sync_api import Page
from pypdf import PdfReader, PdfWriter
from pypdf.annotations import Link
from pypdf.constants import PageLabelStyle
from pypdf.generic import Destination, Fit

from booktools.browser import chromium, serve, unfold, visit

START = "book/index.html"
SCREEN_ONLY = ("book/playground.html",)

MENU = """links => links.map(link => ({
    address: link.href.split("#")[0],
    title: link.textContent.trim(),
    part: link.closest(".bd-sidenav").previousElementSibling?.textContent.trim() ?? "",
}))"""
# Chromium records where an element fell only if the page links to it.
MARK_TARGETS = """targets => targets.forEach(target => document.body.append(
    Object.assign(document.createElement("a"), {href: `#${target.id}`})))"""
# A PDF holds a JPEG as it is, but a lossy WebP only unpacked, at several times the size.
PHOTOS_AS_JPEG = """pictures => Promise.all(pictures.map(async picture => {
    const file = await (await fetch(picture.src)).blob();
    if (!(await file.slice(0, 18).text()).includes("VP8 ")) return;
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [picture.naturalWidth, picture.naturalHeight];
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.src = canvas.toDataURL("image/jpeg", 0.92);
    return picture.decode();
}))"""


@dataclass
class Chapter:
    address: str
    title: str
    part: str


@dataclass
class Printed(Chapter):
    pdf: PdfReader
    first: int  # its first page's number


def chapters(page: Page, site: str) -> list[Chapter]:
    visit(page, site + START)
    menu = [Chapter(**each) for each in page.locator("nav.bd-links a.reference").evaluate_all(MENU)]
    return [chapter for chapter in menu if not chapter.address.endswith(SCREEN_ONLY)]


def print_page(page: Page) -> PdfReader:
    printed = page.pdf(prefer_css_page_size=True, print_background=True, outline=True, tagged=True)
    return PdfReader(BytesIO(printed))


def print_chapter(page: Page, chapter: Chapter, first: int) -> Printed:
    visit(page, chapter.address)
    unfold(page)
    page.locator("article [id]:is(section, .citation, .math, dt)").evaluate_all(MARK_TARGETS)
    page.locator('img[src$=".webp"]:visible').evaluate_all(PHOTOS_AS_JPEG)
    page.add_style_tag(content=f"@page :first {{ counter-set: page {first} }}")
    return Printed(**vars(chapter), pdf=print_page(page), first=first)


def print_contents(page: Page, site: str, book: list[Printed]) -> Printed:
    """The title and the contents, put in the place of the start page to get the book's type."""
    visit(page, site + START)
    html = f"<h1>{escape(book[0].title)}</h1>"
    for part, members in groupby(book[1:], lambda chapter: chapter.part):
        html += f"<div><h2>{escape(part)}</h2>"
        for each in members:
            html += f'<a href="{each.address}">{escape(each.title)}<span>{each.first}</span></a>'
        html += "</div>"
    page.locator("article").evaluate(
        "(article, html) => article.innerHTML = html", f'<div class="printed-contents">{html}</div>'
    )
    page.add_style_tag(content="@page { @bottom-center { content: none } }")
    pdf = print_page(page)
    return Printed("contents", "Contents", "", pdf, first=1 - len(pdf.pages))


class Binder:
    """Joins the printed chapters, and turns their links to the site into links within the file."""

    def __init__(self, book: list[Printed], site: str) -> None:
        self.book, self.site, self.writer = book, site, PdfWriter()
        self.places: dict[tuple[str, str], tuple[int, Fit]] = {}
        for chapter in book:
            self.places[chapter.address, ""] = self.start(chapter), Fit.xyz()
            for name, target in chapter.pdf.named_destinations.items():
                self.places[chapter.address, name.lstrip("/")] = self.place(chapter, target)

    def start(self, chapter: Printed) -> int:
        return chapter.first - self.book[0].first

    def place(self, chapter: Printed, target: Destination) -> tuple[int, Fit]:
        page = chapter.pdf.get_destination_page_number(target) or 0
        return self.start(chapter) + page, Fit.xyz(top=target.top)

    def bind(self) -> PdfWriter:
        for chapter in self.book:
            for page in chapter.pdf.pages:
                self.writer.add_page(page, excluded_keys=["/Annots"])
        for part, members in groupby(self.book, lambda chapter: chapter.part):
            group = list(members)
            parent = self.bookmark(part, self.start(group[0])) if part else None
            for chapter in group:
                self.add_bookmarks(chapter, parent)
                self.add_links(chapter)
        body, last = self.start(self.book[1]), len(self.writer.pages) - 1
        self.writer.set_page_label(0, body - 1, PageLabelStyle.LOWERCASE_ROMAN)
        self.writer.set_page_label(body, last, PageLabelStyle.DECIMAL)
        self.writer.add_metadata({"/Title": self.book[1].title})
        return self.writer

    def bookmark(self, title: str, page: int, **options: Any) -> Any:
        return self.writer.add_outline_item(title=title, page_number=page, **options)

    def add_bookmarks(self, chapter: Printed, part: Any) -> None:
        parent = self.bookmark(chapter.title, self.start(chapter), parent=part, is_open=False)
        if chapter is self.book[0]:
            return
        # Chromium's outline is the page's title, followed by a list of its sections.
        sections = next((item for item in chapter.pdf.outline if isinstance(item, list)), [])
        for section in sections:
            if isinstance(section, Destination):
                page, fit = self.place(chapter, section)
                self.bookmark(str(section.title), page, parent=parent, fit=fit)

    def add_links(self, chapter: Printed) -> None:
        for number, page in enumerate(chapter.pdf.pages, self.start(chapter)):
            for note in (each.get_object() for each in page.annotations or []):
                inner = f"{chapter.address}#{note.get('/Dest', '').lstrip('/')}"
                url = note["/A"]["/URI"] if "/A" in note else inner
                address, name = urldefrag(url)
                if not url.startswith(self.site):
                    self.writer.add_annotation(number, Link(rect=note["/Rect"], url=url))
                elif (address, "") in self.places:  # downloads have no place in the file
                    target, fit = self.places.get(
                        (address, unquote(name)), self.places[address, ""]
                    )
                    link = Link(rect=note["/Rect"], target_page_index=target, fit=fit)
                    self.writer.add_annotation(number, link)


def write_pdf(page: Page, site: str, wanted: list[Chapter], out: Path) -> None:
    book, first = [], 1
    for chapter in wanted:
        book.append(print_chapter(page, chapter, first))
        first += len(book[-1].pdf.pages)
    Binder([print_contents(page, site, book), *book], site).bind().write(out)


def main(html: Path, out: Path) -> None:
    with serve(html.resolve()) as site, chromium() as browser:
        page = browser.new_page(color_scheme="light")
        write_pdf(page, site, chapters(page, site), out)
    print(f"Wrote {out}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
