"""Keep on one line what is read as one thing, and give negative numbers a minus sign."""

import re
from typing import Any

from sphinx.application import Sphinx

MATHS = r'<span class="math[^>]*>[^<]*</span>'
# A browser may break a line on either side of an equation, even before a comma.
PUNCTUATED = re.compile(rf"[(“]*{MATHS}(?:[.,;:?!)’”]+|\xa0\w+)|[(“]+{MATHS}")
NOT_PROSE = re.compile(
    r"<(pre|code|svg|script|style)\b.*?</\1>"
    rf'|{MATHS}|<div class="math.*?</div>|<dt class="sig.*?</dt>|<[^>]*>',
    re.S,
)
TIES = re.compile(
    r"\b(?:[Ll]essons?|[Ee]xercise|[Tt]heorem|[Ss]ection)\s(?=\d)"
    r"|\d\s(?=(?:px|dB|[MG]B|m?s)\b)"
    r"|\d [±×] (?=\d)"
)
MINUS = re.compile(r"(?<![^\s(\[])-(?=\d)")


def set_prose(text: str) -> str:
    return MINUS.sub("−", TIES.sub(lambda tie: re.sub(r"\s", "\N{NO-BREAK SPACE}", tie[0]), text))


def typeset(html: str) -> str:
    pieces, done = [], 0
    for kept in NOT_PROSE.finditer(html):
        pieces += [set_prose(html[done : kept.start()]), kept[0]]
        done = kept.end()
    pieces.append(set_prose(html[done:]))
    return PUNCTUATED.sub(r'<span class="text-nowrap">\g<0></span>', "".join(pieces))


def typeset_page(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if "body" in context:
        context["body"] = typeset(context["body"])


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", typeset_page)
