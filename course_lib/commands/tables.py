"""`course-lib translate` for tables, and the study of what translated rows are worth."""

import hashlib
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from course_lib.commands.batch import gather, output_folder
from course_lib.data.dataset import parse_domains
from course_lib.data.pictures import PathLike, as_paths
from course_lib.data.tables import SUFFIXES, read_table, to_csv
from course_lib.data.tables_feed import TableFeed
from course_lib.errors import CourseError, choose, folded
from course_lib.files import write_atomically
from course_lib.methods.radialgan import RadialGAN
from course_lib.metrics.report import MODEL, Scores
from course_lib.ops.randomness import seeded
from course_lib.training.hardware import Hardware
from course_lib.training.trainer import Trainer

LEDGER = ".course-lib-tables.json"  # a CSV has no room for a signature, so digests are kept here


def translate_tables(
    model: RadialGAN,
    inputs: PathLike | Sequence[PathLike],
    out: PathLike,
    source: str | None = None,
    to: str | None = None,
    seed: int | None = None,
) -> list[Path]:
    """Write one CSV for each input, or none if any fails.

    Only an earlier output is overwritten, and not if it is an input or has been edited since.
    """
    folder, scratch = output_folder(out), list[object]()
    files = gather(inputs, folder, scratch, SUFFIXES, "tables")
    contents = {file: to_csv(model.translate(read_table(file), to, source, seed)) for file in files}

    ledger, written = _read_ledger(folder / LEDGER), list[Path]()

    def is_free(path: Path) -> bool:
        if path.is_symlink() or folded(path.name) in (folded(p.name) for p in written):
            return False
        return not path.exists() or (
            path.is_file()
            and not any(map(path.samefile, files))
            and ledger.get(path.name) == _digest(path.read_bytes())
        )

    for file, content in contents.items():
        stems = itertools.chain([file.stem], (f"{file.stem}-{n}" for n in itertools.count(2)))
        target = next(filter(is_free, (folder / f"{stem}.csv" for stem in stems)))
        write_atomically(target, content)
        ledger[target.name] = _digest(content)
        write_atomically(folder / LEDGER, json.dumps(ledger, indent=1).encode())
        written.append(target)
    return written


@dataclass(frozen=True)
class Study:
    """What `evaluate` gave on each split. `target` is a domain; the last by default."""

    splits: list[dict[str, Scores]]

    def targets(self) -> list[str]:
        return [task.removeprefix("others to ") for task in self.splits[0]]

    def scores(self, metric: str = "rmse", target: str | None = None) -> dict[str, Tensor]:
        """The model's and each baseline's score on every split."""
        tasks = dict(zip(self.targets(), self.splits[0], strict=True))
        task = tasks[choose("domain", target or next(iter(tasks)), tasks)]
        found = [split[task][choose("metric", metric, split[task])] for split in self.splits]
        return {rival: torch.tensor([each[rival] for each in found]) for rival in found[0]}

    def gains(self, metric: str = "rmse", target: str | None = None) -> dict[str, Tensor]:
        """How much better than each baseline the model is on every split. Negative is worse."""
        scores, sign = self.scores(metric, target), 1 if metric.lower() == "auc" else -1
        model = scores.pop(MODEL)
        return {baseline: sign * (model - theirs) for baseline, theirs in scores.items()}


def study(
    data: PathLike | Sequence[PathLike] = "tables",
    splits: int = 10,
    *,
    domains: str | Sequence[str] | None = None,
    preset: str = "cpu",
    part: str = "test",
    **settings: Any,
) -> Study:
    """Divide the rows anew, train a new model on the CPU and evaluate it, `splits` times.

    The splits are numbered from the setting `split`. Choose settings with `part="val"`.
    """
    if splits < 1:
        raise CourseError(f"A study needs one split or more, not {splits}.")
    first = RadialGAN.presets[choose("preset", preset, RadialGAN.presets)].with_changes(settings)
    hardware, results = Hardware.fastest("cpu", "float32"), []
    origins = parse_domains(domains) if domains else None
    for number in range(first.split, first.split + splits):
        chosen = first.with_changes({"split": number})
        feed = TableFeed(as_paths(data), origins, chosen, hardware.device)
        if choose("part", part, ("val", "test")) == "val":
            feed.hide_test_split()
        with seeded(number, "weights"):
            trainer = Trainer(RadialGAN(chosen, feed.description), feed, hardware, seed=number)
        with torch.enable_grad():
            for _ in range(chosen.steps):
                trainer.advance()
        if not trainer.is_finite():
            raise CourseError(f"Training diverged on split {number}. Lower the setting lr.")
        results.append(trainer.model.evaluate(feed))
    return Study(results)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_ledger(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):  # then no file counts as an earlier output
        return {}
