"""A model that runs in the site's page. Until it is tapped, and anywhere else, it is a still."""

from html import escape

from course_lib.errors import choose
from course_lib.show.figures import described, publish
from course_lib.show.markup import is_static
from course_lib.show.panels import as_panels, panels_html


def demo(name: str) -> None:
    """Display the demo "emoji", "facade", "monet", "faces", "reference" or "ellipses"."""
    from course_lib.show.exhibits import EXHIBITS  # it imports torch

    name = choose("demo", name, EXHIBITS)
    exhibit = EXHIBITS[name]
    still = as_panels(exhibit.still(exhibit.examples()))
    html = None
    if is_static():
        html = (
            f'{described(panels_html(still), exhibit.alt)}<div class="book-demo">'
            f'<button type="button" data-demo="{name}">{escape(exhibit.invitation)}</button>'
            '<p role="alert"></p></div>'
        )
    publish(html, still, exhibit.caption, exhibit.alt)
