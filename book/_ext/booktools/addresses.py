"""Where the site is published, from `book_repository` and `html.baseurl` in _config.yml."""

import re

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError


def site_address(config: Config) -> str | None:
    """The site's root, ending in a slash. None while nobody has said where it will be."""
    if config.html_baseurl:
        return f"{config.html_baseurl.rstrip('/')}/"
    if not config.book_repository:
        return None
    owner, name = config.book_repository.split("/")
    host = f"{owner.lower()}.github.io"
    return f"https://{host}/" if name.lower() == host else f"https://{host}/{name}/"


def colab_address(config: Config, notebook: str) -> str | None:
    """Colab reads a notebook of the site from its branch on GitHub, whatever the site's domain."""
    if not config.book_repository:
        return None
    return f"https://colab.research.google.com/github/{config.book_repository}/blob/gh-pages/{notebook}"


def check_settings(app: Sphinx, config: Config) -> None:
    if not re.fullmatch(r"([A-Za-z0-9-]+/[\w.-]+(?<!\.git))?", config.book_repository or "", re.A):
        raise ConfigError(f"book_repository must be OWNER/NAME, not '{config.book_repository}'")
    # The install cell hands this address to a shell.
    if not re.fullmatch(r"(https?://[\w./:~-]+)?", config.html_baseurl or "", re.A):
        raise ConfigError(f"html.baseurl must be a plain address, not '{config.html_baseurl}'")


def setup(app: Sphinx) -> None:
    app.add_config_value("book_repository", "", "env")
    app.connect("config-inited", check_settings)
    app.setup_extension("sphinx.ext.githubpages")  # .nojekyll, and CNAME for a custom domain
