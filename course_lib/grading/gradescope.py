"""A Gradescope autograder: the zip to upload, and what runs inside its container."""

import io
import json
import sys
import zipfile
from collections.abc import Sequence
from importlib.metadata import requires
from pathlib import Path
from typing import Any

from course_lib.grading.catalogue import load_assignments, recognise
from course_lib.grading.results import Result
from course_lib.grading.runner import Runner
from course_lib.grading.submissions import collect
from course_lib.grading.tasks import assignment_names

# The image's own Python may be older than the library needs, or than the students' code.
SETUP = """#!/usr/bin/env bash
set -e
apt-get update && apt-get install -y python3-venv
python3 -m venv /opt/tools && /opt/tools/bin/pip install uv
/opt/tools/bin/uv venv --python 3.13 /autograder/venv
/opt/tools/bin/uv pip install --python /autograder/venv --torch-backend cpu --compile-bytecode \\
    -r /autograder/source/requirements.txt
"""
RUN = """#!/usr/bin/env bash
root="$(cd "$(dirname "$0")" && pwd)"
cd "$root/source" && "$root/venv/bin/python" -m course_lib.grading.gradescope "$root"
"""


def archive(assignment: str, private: Sequence[str | Path], seed: int) -> bytes:
    """It carries this very library, so Gradescope marks as `course-lib grade` does here."""
    checks = {f"checks/{i}.py": Path(file).read_bytes() for i, file in enumerate(private)}
    settings = {"assignment": assignment, "private": list(checks), "seed": seed}
    package, buffer = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, script in [("setup.sh", SETUP), ("run_autograder", RUN)]:
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100755 << 16  # executable, on Unix
            zipped.writestr(entry, script)
        needs = [line for line in requires("course-lib") or [] if "extra ==" not in line]
        zipped.writestr("requirements.txt", "\n".join(needs) + "\n")
        zipped.writestr("settings.json", json.dumps(settings))
        for name, content in checks.items():
            zipped.writestr(name, content)
        for file in sorted(package.rglob("*")):
            if file.is_file() and file.parent.name not in ("__pycache__", "checkpoints"):
                zipped.write(file, file.relative_to(package.parent))
    return buffer.getvalue()


def mark(folder: Path, assignment: str, private: Sequence[str], seed: int) -> dict[str, Any]:
    """Gradescope's results.json for the files in `folder`. Of several, the best counts."""
    known = load_assignments(assignment_names(), private)
    wanted, runner = known[assignment], Runner(seed, private)
    submissions, _ = collect([folder])
    results = [
        Result(submission, wanted, marked=runner.run(submission.code, wanted))
        for submission in submissions
        if recognise(submission.code, known.values()) is wanted
    ]
    if not results:
        problems = [submission.problem for submission in submissions if submission.problem]
        return {"score": 0, "output": " ".join([f"No file answers {assignment}.", *problems])}
    best = max(results, key=lambda result: result.score)
    tests = [
        {
            "name": name,
            "score": best.scores[name],
            "max_score": wanted.tasks[name].marks,
            "output": "\n".join([wanted.tasks[name].report(outcome), *notes]),
            "output_format": "text",
        }
        for name, (outcome, notes, _) in best.marked.items()
    ]
    return {"output": f"Marked {best.submission.name}.", "output_format": "text", "tests": tests}


if __name__ == "__main__":
    root = Path(sys.argv[1])
    report = mark(root / "submission", **json.loads((root / "source/settings.json").read_bytes()))
    (root / "results/results.json").write_text(json.dumps(report), encoding="utf-8")
