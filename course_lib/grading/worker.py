"""The process in which one submission runs: `python -m course_lib.grading.worker JOB LOG`.

It appends a line to LOG as each task starts and as each check ends, so what was earned before an
endless loop or an exit is kept. Nothing that the submission prints is read.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import psutil
import torch

from course_lib.grading.catalogue import load_assignments
from course_lib.grading.program import Program
from course_lib.grading.tasks import Mistake, assignment_names, seeded


def work(job: dict[str, Any], log: Path) -> None:
    def record(task: str, **news: Any) -> None:
        with log.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"task": task, **news}) + "\n")

    tasks = load_assignments(assignment_names(), job["private"])[job["assignment"]].tasks
    program, me = None, psutil.Process()
    for name in job["tasks"]:
        torch.set_default_dtype(torch.float32)  # whatever the task before has done
        record(name, cpu=sum(me.cpu_times()[:2]), memory=me.memory_info().rss)
        program = program or Program(job["code"])  # within the limits, as parsing can stall too
        try:
            with seeded(f"{job['seed']} {name}"):
                function, notes = program.function(name)
            record(name, notes=notes)
            for outcome in tasks[name].climb(function, job["seed"]):
                record(name, **outcome._asdict())
        except Mistake as mistake:
            record(name, hint=str(mistake))
        record(name, done=True)


if __name__ == "__main__":
    work(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")), Path(sys.argv[2]))
    os._exit(0)  # without waiting for any thread that the submission left running
