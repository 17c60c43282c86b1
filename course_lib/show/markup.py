"""Where output goes, and the little markup that captions and labels may hold."""

import os
import re
from html import escape
from typing import Any

# Set by the book's build. No kernel stands behind the site, so all output must be plain HTML.
STATIC_SWITCH = "COURSE_LIB_STATIC"

PAGE_WIDTH = 720  # of the site's text column, in CSS pixels


def is_static() -> bool:
    """Is this output bound for the site, rather than a running notebook?"""
    return os.environ.get(STATIC_SWITCH) == "1"


def inline_html(text: str) -> str:
    """Text with `$maths$`, `**bold**` and backticks, as HTML."""

    def convert(found: re.Match[str]) -> str:
        maths, code, bold = found.groups()
        if found[0] == "'":
            return "’"
        if maths:
            return rf'<span class="math">\({maths}\)</span>'
        return f"<code>{code}</code>" if code else f"<strong>{inline(bold)}</strong>"

    def inline(escaped: str) -> str:
        return re.sub(r"\$(.+?)\$|`(.+?)`|\*\*(.+?)\*\*|(?<=[\w$`])'", convert, escaped)

    return inline(escape(text, quote=False))


def format_value(value: Any, digits: int | None = None) -> str:
    """A slider's stop or a table's cell. Floats get `digits` decimals, or three in all."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if type(value) is int:
        return f"{value:,}".replace("-", "−")
    if not isinstance(value, float):
        return str(value)
    if digits is None and abs(value) < 999.5:
        return f"{value:z.3g}".replace("-", "−")
    return f"{value:z,.{digits or 0}f}".replace("-", "−")
