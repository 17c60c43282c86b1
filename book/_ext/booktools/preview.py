"""Build the site with one page executed, in a folder of its own, and photograph that page.

`python -m booktools.preview PAGE` exits with 1 if the page has a warning or a visible fault.
"""

import shutil
import subprocess
import sys
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any

import yaml
from PIL import Image

from booktools import ROOT
from booktools.browser import SCREENS, chromium, faults, serve, unfold, visit

# screen: (height of a strip in CSS pixels, strips side by side in one file)
SHEETS = {"desktop": (1100, 2), "phone": (900, 4)}


def build(page: Path, out: Path) -> list[str]:
    """Build into `out`, and return the warnings about `page`."""
    config = yaml.safe_load((ROOT / "_config.yml").read_text())
    others = [other for other in ROOT.glob("*/*.py") if other != page]
    config["execute"]["exclude_patterns"] += [str(other) for other in others]
    out.mkdir(parents=True, exist_ok=True)
    (out / "_config.yml").write_text(yaml.safe_dump(config))
    command = [Path(sys.executable).with_name("jupyter-book"), "build", ROOT, "--all", "-n", "-q"]
    command += ["--path-output", out, "--config", out / "_config.yml"]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return [line for line in result.stderr.splitlines() if page.stem in line or ".bib" in line]


def cut(shot: Image.Image, height: int, across: int) -> list[Image.Image]:
    """A tall screenshot as sheets of `across` strips, each `height` tall."""
    sheets = []
    for top in range(0, shot.height, height * across):
        sheet = Image.new("RGB", ((shot.width + 16) * across - 16, height), "grey")
        for place in range(across):
            start = top + place * height
            strip = shot.crop((0, start, shot.width, max(start, min(start + height, shot.height))))
            sheet.paste(strip, (place * (shot.width + 16), 0))
        sheets.append(sheet)
    return sheets


def photograph(name: str, site: Path, out: Path) -> list[str]:
    """Write screenshots of the page `name` to `out`, and return its faults."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    found = []
    with serve(site) as address, chromium() as browser:
        for screen, theme in product(SCREENS, ("light", "dark")):
            scale = {"desktop": 1, "phone": 1.25}[screen]
            settings: dict[str, Any] = SCREENS[screen] | {
                "color_scheme": theme,
                "device_scale_factor": scale,
            }
            page = browser.new_page(**settings)
            visit(page, address + name)
            page.screenshot(path=out / f"{screen}-{theme}-top.png", animations="disabled")
            box = page.locator("article").bounding_box()
            assert box is not None
            shot = Image.open(BytesIO(page.screenshot(full_page=True, clip=box)))
            height, across = SHEETS[screen]
            for number, sheet in enumerate(cut(shot, round(height * scale), across), 1):
                sheet.save(out / f"{screen}-{theme}-{number}.png", compress_level=1)
            unfold(page)
            found += [f"{screen}: {fault}" for fault in faults(page)]
            page.close()
    return sorted(set(found))


def main(page: Path) -> None:
    if not page.is_file():
        sys.exit(f"{page} is not a page: try `make preview PAGE=book/index.py`")
    out = ROOT / "_build" / "preview" / page.stem
    problems = build(page, out)
    name = page.relative_to(ROOT).with_suffix(".html").as_posix()
    site = out / "_build" / "html"
    if not (site / name).exists():
        sys.exit(f"no entry of _toc.yml matches {page}")
    problems += photograph(name, site, out / "shots")
    print(f"Page: {site / name}", "Screenshots:", *sorted((out / "shots").iterdir()), sep="\n")
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
