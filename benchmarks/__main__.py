import argparse
import json
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

COUNTS = {"1": 1, "16": 16, "1000": 1000, "12mp": None}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description="See docs/performance.md.")
    add = parser.add_argument
    add("names", nargs="*", help="methods, stylize-adain, stylize-wct, translate, sample; or all")
    add("--peers", type=Path, help="a folder of the authors' checkouts, each named owner+name")
    add("--json", action="store_true", help="print one array of rows")
    add("--preset", action="append", choices=["cpu", "gpu", "paper"])
    add("--interface", action="append", choices=["python", "command"])
    add("--pictures", action="append", choices=COUNTS, help="for inference; 1 and 16 by default")
    add("--quality", action="store_true", help="time to quality, in place of the other rows")
    add("--budget", type=float, default=180, help="seconds for the paper's recipe, in --quality")
    add("--seed", action="append", type=int, help="for --quality; 0, 1 and 2 by default")
    add("--sources", type=Path, default=Path("data"), help="facades are downloaded if not here")
    add("--seconds", type=float, default=3, help="the least time spent on each row")
    add("--device")
    add("--precision", choices=["float32", "bfloat16", "float16"])
    return parser.parse_args()


def rows(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    from benchmarks import inference, quality, training
    from benchmarks.contest import hold
    from course_lib.errors import choose
    from course_lib.methods import METHODS
    from course_lib.training.hardware import Hardware, default_preset

    hardware = Hardware.fastest(options.device, options.precision)
    print(f"{hardware}. Each ratio is the baseline's time over ours.", file=sys.stderr)
    known = list(quality.RACES) if options.quality else [*METHODS, *inference.tasks()]
    names = [choose("row", name, known) for name in options.names] or known
    peers = options.peers and options.peers.resolve(strict=True)
    if options.quality:
        for name, seed in product(names, options.seed or range(3)):
            yield quality.race(name, seed, options.budget, hardware, options.sources)
        return
    presets = options.preset or [default_preset(hardware.device), "paper"]
    for preset, name in product(presets, names):
        if name in METHODS:
            yield hold(training.contest(name, preset, hardware, peers), options.seconds)
    counts = [COUNTS[name] for name in options.pictures or ("1", "16")]
    with TemporaryDirectory() as work:
        for name in (name for name in names if name not in METHODS):
            for contest in inference.contests(name, Path(work), hardware.device, peers, counts):
                if contest.kind in (options.interface or [contest.kind]):
                    yield hold(contest, options.seconds)


def line(row: dict[str, Any]) -> str:
    def pair(key: str, style: str) -> str:
        return "{ours:{0}} / {baseline:{0}}".format(style, **row[key])

    ratio = f"{row['ratio']:.2f}x" if row["ratio"] else "never"
    words = [f"{row['name']:<13} {row['kind']:<7} {row['size']:<13} {ratio:>6}"]
    if "spread" in row:
        words += ["({:.2f} to {:.2f})".format(*row["spread"]), f"{pair('seconds', '.3g')} s"]
        words += [f"warm-up {pair('warm_up_seconds', '.1f')} s"]
        words += [f"peak {pair('peak_megabytes', '.0f')} MB"]
    else:
        words += [f"{pair('seconds', '.0f')} s to a score of {row['goal']:.4f}"]
    return "  ".join([*words, f"against {row['against']}"])


if __name__ == "__main__":
    options, found = parse(), []
    for row in rows(options):
        found.append(row)
        print(line(row), file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps(found, indent=2))
