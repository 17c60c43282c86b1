"""How long each demo takes to answer a tap, in Chromium, on a built site.

PYTHONPATH=book/_ext python -m benchmarks.demos [--site FOLDER]
"""

import argparse
from pathlib import Path
from statistics import median

from booktools import ROOT
from booktools.browser import chromium, serve, visit

# demo: (a control that makes it draw again, what is then drawn)
TAPS = {
    "emoji": (".thumbnails button", "64 px"),
    "facade": (".thumbnails button", "128 px"),
    "monet": (".thumbnails button", "341 x 256 px"),
    "faces": (".frame button", "three of 64 px"),
    "reference": (".gallery input:not(:checked)", "64 px"),
}

# From the tap until the last canvas is filled, by the page's own clock.
TIME_ONE_TAP = """(stage, control) => new Promise((resolve) => {
  const box = stage.parentElement;
  const watcher = new MutationObserver(() => {
    if (box.ariaBusy === "true") return;
    watcher.disconnect();
    resolve(performance.now() - began);
  });
  watcher.observe(box, { attributeFilter: ["aria-busy"] });
  const began = performance.now();
  stage.querySelector(control).click();
})"""


def main(site: Path, rounds: int) -> None:
    with serve(site) as address, chromium() as browser:
        page = browser.new_page()
        visit(page, f"{address}book/playground.html")
        print(f"Chromium {browser.version}; milliseconds, least and median of {rounds}")
        for name, (control, drawn) in TAPS.items():
            page.locator(f"[data-demo={name}]").click()
            stage = page.locator(f".stage.{name}")
            times = [stage.evaluate(TIME_ONE_TAP, control) for _ in range(rounds)]
            print(f"{name:<10} {drawn:<15} {min(times):5.0f} {median(times):5.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.demos", description="Time the demos.")
    parser.add_argument("--site", type=Path, default=ROOT / "_build" / "html")
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    main(options.site.resolve(), options.rounds)
