"""Lines of links that open a lab or an assignment, and the handouts that they lead to."""

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import SphinxDirective
from sphinx.util.osutil import relative_uri

from booktools import ROOT
from booktools.addresses import colab_address, site_address
from booktools.library import add_install_cell
from course_lib.errors import CourseError
from course_lib.grading.notebooks import make_notebook


def links(env: BuildEnvironment, notebook: str) -> nodes.paragraph:
    """Links from the page being read to `notebook`, a path within the site."""
    line = nodes.paragraph(classes=["launch"])
    if colab := colab_address(env.config, notebook):
        line += nodes.reference(text="Open in Colab", refuri=colab)
    here = relative_uri(env.docname, notebook)
    line += nodes.raw(text=f'<a download href="{here}">Download the notebook</a>', format="html")
    return line


class Handout(SphinxDirective):
    """`{handout} NAME` publishes the students' copy of that master. No other master is read."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        master = ROOT / "labs" / "assignments" / f"{self.arguments[0]}.py"
        self.env.note_dependency(str(master))
        try:
            notebook = make_notebook(master)
        except (CourseError, FileNotFoundError) as error:
            raise self.error(str(error)) from error
        add_install_cell(notebook, site_address(self.config))
        name = f"handouts/{master.stem}.ipynb"
        target = self.env.app.outdir / name
        target.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(notebook, target)
        return [links(self.env, name)]


def open_lab(app: Sphinx, doctree: nodes.document) -> None:
    if app.env.docname.startswith("labs/") and (title := doctree.next_node(nodes.title)):
        line = links(app.env, f"_sources/{app.env.docname}.ipynb")
        line += nodes.inline(text="This page shows the lab without running it.")
        title.parent.insert(title.parent.index(title) + 1, line)


def setup(app: Sphinx) -> None:
    app.add_directive("handout", Handout)
    app.connect("doctree-read", open_lab)
