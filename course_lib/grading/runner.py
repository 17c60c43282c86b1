"""Running a submission in a process and folder of its own, within limits. This is no sandbox.

The limits are watched from outside, with psutil, so they need neither `fork` nor `resource`.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from course_lib.errors import CourseError
from course_lib.grading.tasks import Assignment, Outcome

PATIENCE = 6  # a task may wait this many times its processor time, for a busy machine's sake
STARTING = 300  # seconds to import torch
ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",
    "MPLBACKEND": "Agg",
    "OMP_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
}


class Marked(NamedTuple):
    outcome: Outcome
    notes: Sequence[str]
    finished: bool = True  # False if a limit or an exit ended its process


@dataclass(frozen=True)
class Runner:
    """Each task gets `seconds` of processor time and may add `gigabytes` to the memory in use."""

    seed: int
    private: Sequence[str | Path] = ()
    seconds: float = 10
    gigabytes: float = 2

    def run(self, code: Sequence[str], assignment: Assignment) -> dict[str, Marked]:
        """A task that ends its process is blamed for that, and a new process does the rest."""
        marked: dict[str, Marked] = {}
        while tasks := [name for name in assignment.tasks if name not in marked]:
            states, reason = self._attempt(code, assignment.name, tasks)
            for name, state in states.items():
                done = state.get("done", False)
                outcome = Outcome(state.get("passed", 0), state.get("hint", "") if done else reason)
                marked[name] = Marked(outcome, state.get("notes", []), done)
        return marked

    def _attempt(
        self, code: Sequence[str], assignment: str, tasks: list[str]
    ) -> tuple[dict[str, dict[str, Any]], str]:
        private = [str(Path(file).resolve()) for file in self.private]
        path = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
        with TemporaryDirectory(prefix="course-lib-", ignore_cleanup_errors=True) as folder:
            job, log, home = (Path(folder, name) for name in ("job.json", "log", "home"))
            order = dict(code=code, assignment=assignment, tasks=tasks, private=private)
            job.write_text(json.dumps(order | {"seed": self.seed}), encoding="utf-8")
            log.touch()
            home.mkdir()
            process = psutil.Popen(
                [sys.executable, "-m", "course_lib.grading.worker", job, log],
                cwd=home,
                env=os.environ | ENVIRONMENT | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            reason = self._watch(process, log)
            states = _states(log)
        if not states:  # no line of the student's has run, so this must not become a zero
            raise CourseError(
                f"The grading process did not start (status {process.returncode}). To see why, "
                f'run: {sys.executable} -c "import course_lib.grading.worker"'
            )
        return states, reason

    def _watch(self, process: psutil.Popen, log: Path) -> str:
        """Wait for the end, or bring it about. Returns the hint for a task left unfinished."""
        family: set[psutil.Process] = {process}
        started, since = 0, time.monotonic()
        try:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family.update(process.children(recursive=True))
                cpu, memory = _usage(family)
                states = list(_states(log).values())  # read last: no task pays for an earlier one
                if len(states) > started:
                    started, since = len(states), time.monotonic()
                elif not states:
                    if time.monotonic() - since > STARTING:
                        break
                elif memory - states[-1]["memory"] > self.gigabytes * 1e9:
                    return f"It was stopped for using more than {self.gigabytes:g} GB of memory."
                elif (
                    cpu - states[-1]["cpu"] > self.seconds
                    or time.monotonic() - since > PATIENCE * self.seconds
                ):
                    return f"It was stopped after {self.seconds:g} seconds. Is a loop endless?"
                time.sleep(0.05)
            return "It ended the Python process, by an exit, a crash or running out of memory."
        finally:
            for member in family:
                with suppress(psutil.Error):
                    member.kill()
            process.wait()


def _usage(family: set[psutil.Process]) -> tuple[float, int]:
    cpu, memory = 0.0, 0
    for member in family:
        with suppress(psutil.Error):  # it has just ended
            cpu += sum(member.cpu_times()[:2])
            memory += member.memory_info().rss
    return cpu, memory


def _states(log: Path) -> dict[str, dict[str, Any]]:
    """The latest news of each task that has started."""
    states: dict[str, dict[str, Any]] = {}
    for line in log.read_text(encoding="utf-8").split("\n")[:-1]:  # the last may be half written
        news = json.loads(line)
        states.setdefault(news["task"], {}).update(news)
    return states
