"""Three pages of the site, printed and bound."""

import pytest
from pypdf import PdfReader

from booktools import ROOT
from booktools.browser import chromium, serve
from booktools.pdf import chapters, write_pdf

pytestmark = pytest.mark.site

WANTED = ("/index.html", "/03-wct.html", "/bibliography.html")


def test_the_pdf_is_numbered_bookmarked_and_linked_within_itself(tmp_path):
    with serve(ROOT / "_build" / "html") as site, chromium() as browser:
        page = browser.new_page()
        three = [chapter for chapter in chapters(page, site) if chapter.address.endswith(WANTED)]
        write_pdf(page, site, three, tmp_path / "book.pdf")
    pdf = PdfReader(tmp_path / "book.pdf")
    texts = ["".join(page.extract_text().split()) for page in pdf.pages]
    assert pdf.page_labels == ["i", *map(str, range(1, len(texts)))]
    assert all(text.startswith(str(number)) for number, text in enumerate(texts[1:], 1))

    *_, part, (lesson, sections), _, (bibliography,) = pdf.outline
    assert (part.title, lesson.title) == ("I. Features", three[1].title)
    (exercises,) = (section for section in sections if section.title == "Exercises")
    start, last, end = map(pdf.get_destination_page_number, (lesson, exercises, bibliography))
    assert "".join(f"{lesson.title}{start}".split()) in texts[0]
    assert "Exercises" in texts[last]
    assert "Codeforthefigure" not in "".join(texts)

    links = [note.get_object() for page in pdf.pages[start:end] for note in page.annotations or []]
    assert not any(link["/A"]["/URI"].startswith(site) for link in links if "/A" in link)
    targets = {
        pdf.get_page_number(link["/Dest"][0].get_object()) for link in links if "/Dest" in link
    }
    assert max(targets) > end  # a citation leads to its entry, not to the first page of entries
