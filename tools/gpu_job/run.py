"""Step 2, on the borrowed machine: test the GPU, train side by side for one slice, archive."""

import os
import shlex
import subprocess
import sys
import time
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from course_lib.nets.vgg import FILE_VARIABLE
from course_lib.training.checkpoints import load_model, read_record, save_model
from course_lib.training.folder import RunFolder
from tools.gpu_job.pack import VGG_FILE
from tools.recipes import Recipe

MOST_ARCHIVE_BYTES = 15_500_000
SAVING_SECONDS = 20  # kept back from the slice, for the last saves and the archives
TESTS = ("tests/test_fast_path.py", "tests/ops", "tests/nets", "tests/methods", "tests/data")
# These import POT and pooch, which the machine may lack and no training needs.
LEFT_OUT = ("tests/ops/test_distances.py", "tests/data/test_downloads.py")


def run(
    recipes: Mapping[str, Recipe], pack: Path, work: Path, out: Path, minutes: float, tests: bool
) -> bool:
    """Take one slice. The runs stay in `work`, so the same command continues them."""
    deadline = time.monotonic() + 60 * minutes - SAVING_SECONDS
    environment = _offline(pack) | {"OMP_NUM_THREADS": "1"}
    work.mkdir(parents=True, exist_ok=True)
    if tests and not _tests_pass(work / "tests-passed.txt", environment):
        return False

    def train(name: str) -> int:
        if time.monotonic() > deadline:
            return 0
        arguments = shlex.split(recipes[name].command(pack, work / name))[1:]
        with (work / f"{name}.txt").open("a") as log:
            command = [sys.executable, "-m", "course_lib", *arguments]
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            return process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            process.terminate()  # it finishes its step and saves
            process.wait()
            return 0

    with ThreadPoolExecutor(os.cpu_count()) as workers:
        codes = dict(zip(recipes, workers.map(train, recipes), strict=True))
    for name, code in codes.items():
        print(f"{name}: {_progress(RunFolder(work / name))}")
        if code:
            print(f"  failed: {(work / f'{name}.txt').read_text().splitlines()[-1]}")
    _write_archives([RunFolder(work / name) for name in recipes], out)
    return not any(codes.values())


def benchmark(options: Sequence[str], pack: Path, out: Path) -> bool:
    """Time the `gpu` presets and inference. Nothing else should be using the GPU."""
    out.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "benchmarks", "--json", "--preset", "gpu", *options]
    with (out / "benchmark.json").open("w") as rows:
        return subprocess.run(command, env=_offline(pack), stdout=rows).returncode == 0


def _offline(pack: Path) -> dict[str, str]:
    vgg = {FILE_VARIABLE: str((pack / VGG_FILE).resolve())} if (pack / VGG_FILE).exists() else {}
    return os.environ | {"HF_HUB_OFFLINE": "1"} | vgg


def _tests_pass(record: Path, environment: Mapping[str, str]) -> bool:
    """Once per work folder. Without a GPU the same tests rehearse on the CPU."""
    if record.exists():
        return True
    chosen = ["-k", "cuda" if torch.cuda.is_available() else "cpu"]
    chosen += [f"--ignore={path}" for path in LEFT_OUT]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *chosen, *TESTS]
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    if result.returncode == 0:
        record.write_text(result.stdout)
    return result.returncode == 0


def _progress(folder: RunFolder) -> str:
    if not folder.model.exists():
        return "not started"
    record = read_record(folder.model)
    return f"step {record['step']} of {record['settings']['steps']} in {record['seconds']:.0f} s"


def _write_archives(folders: list[RunFolder], out: Path) -> None:
    """As few archives as hold every run's model in float16, its log and its pictures."""
    archives: list[dict[str, bytes]] = [{}]
    for folder in folders:
        files = _keepsakes(folder) if folder.model.exists() else {}
        if sum(map(len, [*archives[-1].values(), *files.values()])) > MOST_ARCHIVE_BYTES:
            archives.append({})
        archives[-1] |= files
    out.mkdir(parents=True, exist_ok=True)
    for stale in out.glob("results-*.zip"):
        stale.unlink()
    for number, files in enumerate(filter(None, archives), start=1):
        with zipfile.ZipFile(out / f"results-{number}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)


def _keepsakes(folder: RunFolder) -> dict[str, bytes]:
    model = load_model(folder.model, torch.device("cpu"))
    with TemporaryDirectory() as scratch:
        small = Path(scratch, folder.model.name)
        save_model(model, small, model.record, torch.float16)
        paths = [small, folder.log, folder.curve, *sorted(folder.samples.glob("*.jpg"))[-1:]]
        return {f"{folder.path.name}/{p.name}": p.read_bytes() for p in paths if p.exists()}
