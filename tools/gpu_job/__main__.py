import argparse
import sys
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.training.checkpoints import SHIPPED
from tools.gpu_job.adopt import adopt
from tools.gpu_job.jobs import runs_of
from tools.gpu_job.pack import pack
from tools.gpu_job.run import benchmark, run

parser = argparse.ArgumentParser("python -m tools.gpu_job", description="See docs/gpu-job.md.")
steps = parser.add_subparsers(dest="step", required=True)
packing, running, adopting = (steps.add_parser(name) for name in ("pack", "run", "adopt"))
timing = steps.add_parser("benchmark")
timing.add_argument("names", nargs="*", help="the benchmark's rows; all by default")
timing.add_argument("--peers", help="a folder of the authors' checkouts")
for step in (packing, running):
    step.add_argument("names", nargs="*", help="checkpoints and experiments; all by default")
for step in (packing, running, timing, adopting):
    step.add_argument("--pack", type=Path, default=Path("gpu-pack"))
for step in (packing, adopting):
    step.add_argument("--sources", type=Path, default=Path("data"), help="holds the full sets")
for step in (running, timing, adopting):
    step.add_argument("--results", type=Path, default=Path("runs/results"), help="the archives")
packing.add_argument("--megabytes", type=float, default=18)
running.add_argument("--work", type=Path, default=Path("runs"), help="holds the run folders")
running.add_argument("--minutes", type=float, default=9)
running.add_argument("--steps", type=int, help="shorten every run, for a rehearsal")
running.add_argument("--skip-tests", action="store_true")
adopting.add_argument("--assets", type=Path, default=SHIPPED.parent)
given = parser.parse_args()

try:
    if given.step == "pack":
        print(pack(runs_of(given.names).values(), given.sources, given.pack, given.megabytes))
    elif given.step == "run":
        shorter = {"steps": given.steps} if given.steps else {}
        runs = {name: recipe.but(**shorter) for name, recipe in runs_of(given.names).items()}
        tests = not given.skip_tests
        sys.exit(0 if run(runs, given.pack, given.work, given.results, given.minutes, tests) else 1)
    elif given.step == "benchmark":
        options = [*given.names, *(["--peers", given.peers] if given.peers else [])]
        sys.exit(0 if benchmark(options, given.pack, given.results) else 1)
    else:
        for line in adopt(given.results, given.pack, given.sources, given.assets):
            print(line)
except CourseError as error:
    sys.exit(f"Error: {error}")
