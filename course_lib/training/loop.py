"""The one training loop: step, log, score, save, and carry on after any interruption."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
from PIL import Image
from tqdm.auto import tqdm

from course_lib.data.pictures import save_picture
from course_lib.data.sheets import sheet
from course_lib.errors import CourseError
from course_lib.ops.randomness import seeded
from course_lib.training.checkpoints import read_record, read_tensors, save_model, write_tensors
from course_lib.training.curve import HELD_OUT, draw_scores
from course_lib.training.folder import RunFolder
from course_lib.training.interrupts import deferred_interrupts
from course_lib.training.trainer import Trainer

Watcher = Callable[[Image.Image], None]
SCORINGS = 20  # per run


class Loop:
    """Drives a trainer and keeps its folder. Only the state file is ever read back to resume."""

    def __init__(self, trainer: Trainer, folder: RunFolder, record: Mapping[str, Any]) -> None:
        self.trainer, self.folder, self.record = trainer, folder, dict(record)
        self.steps = trainer.method.settings.steps
        self.rows: list[dict[str, float]] = []
        self.seconds = 0.0  # of training, over all sittings
        self.hardware: list[str] = []
        if folder.state.exists():
            saved = read_record(folder.state)
            trainer.restore(read_tensors(folder.state), saved["step"])
            self.rows, self.seconds = saved["log"], saved["seconds"]
            self.hardware = saved["hardware"]
            self._publish()  # a kill may have come between the state and the files made from it

    def run(self, minutes: float, save_every: float, watch: Watcher | None, quiet: bool) -> None:
        """Train until the run ends, `minutes` pass or Ctrl-C is pressed, and save."""
        trainer = self.trainer
        log_every = min(50, max(1, self.steps // 100))
        score_every = log_every * math.ceil(max(50, self.steps / SCORINGS) / log_every)
        if not self.rows:
            self.rows.append({"step": 0, "seconds": 0})
            self._score(watch)
        began = saved = time.monotonic()
        earlier = self.seconds
        bar = tqdm(
            total=self.steps, initial=trainer.step, unit="step", mininterval=1, disable=quiet
        )
        with bar, deferred_interrupts() as interrupted:
            stop = trainer.step == self.steps
            while not stop:
                trainer.advance()
                bar.update()
                now = time.monotonic()
                self.seconds = earlier + now - began
                scoring = trainer.step % score_every == 0 or trainer.step == self.steps
                stop = trainer.step == self.steps or now - began >= 60 * minutes
                stop = trainer.hardware.team.anyone(stop or interrupted.is_set())
                saving = scoring or stop or now - saved >= save_every
                if saving or trainer.step % log_every == 0:
                    self._log()
                if scoring:
                    bar.set_postfix(self._score(watch), refresh=False)
                if saving:
                    self._save()
                    saved = time.monotonic()
        if picture := self._preview():
            save_picture(picture, self.folder.result)
        save_picture(draw_scores(self.rows), self.folder.curve)
        trainer.hardware.team.anyone(True)  # the followers wait here until all is saved
        if interrupted.is_set() and trainer.step < self.steps:
            raise KeyboardInterrupt

    def watched_scores(self) -> dict[int, float]:
        """The score that picks the best model, at each step where it was measured."""
        name = next(name for name in self.rows[0] if name.startswith(HELD_OUT))
        return {int(row["step"]): row[name] for row in self.rows if name in row and row["step"]}

    def best_step(self) -> int | None:
        scores = self.watched_scores()
        return min(scores, key=scores.__getitem__, default=None)

    def _log(self) -> None:
        losses = self.trainer.updates.take_losses()
        self._require_finite(losses | {"a weight": 0 if self.trainer.is_finite() else math.nan})
        self.rows.append({"step": self.trainer.step, "seconds": round(self.seconds, 1), **losses})

    @torch.no_grad()
    def _score(self, watch: Watcher | None) -> dict[str, float]:
        with seeded("score", device=self.trainer.hardware.device):
            scores = self.trainer.model.score(self.trainer.feed)
        self._require_finite(scores)
        self.rows[-1] |= {HELD_OUT + name: value for name, value in scores.items()}
        if picture := self._preview():
            save_picture(picture, self.folder.samples / f"{self.trainer.step:07d}.jpg")
            if watch:
                watch(picture)
        return scores

    @torch.no_grad()
    def _preview(self) -> Image.Image | None:
        with seeded("preview", device=self.trainer.hardware.device):
            rows = self.trainer.model.preview(self.trainer.feed)
        return sheet(rows) if rows else None

    def _require_finite(self, values: Mapping[str, float]) -> None:
        if broken := [name for name, value in values.items() if not math.isfinite(value)]:
            kept = [path for path in (self.folder.best, self.folder.model) if path.exists()]
            raise CourseError(
                f"Training diverged by step {self.trainer.step}: {broken[0]} is not finite. "
                "Nothing saved was overwritten. Start a new run with a lower --set lr=..."
                + (f", from the best model so far: --init {kept[0]}" if kept else "")
            )

    def _progress(self) -> dict[str, Any]:
        return {"step": self.trainer.step, "seconds": self.seconds, "hardware": self.hardware}

    def _save(self) -> None:
        self.hardware = list(dict.fromkeys([*self.hardware, str(self.trainer.hardware)]))
        write_tensors(
            self.folder.state, self.trainer.state(), self._progress() | {"log": self.rows}
        )
        self._publish()

    def _publish(self) -> None:
        record = self.record | self._progress() | {"last_logged": self.rows[-1]}
        save_model(self.trainer.model, self.folder.model, record)
        if self.best_step() == self.trainer.step:
            save_model(self.trainer.model, self.folder.best, record)
        self.folder.write_log(self.rows)


def follow(trainer: Trainer) -> None:
    """The loop of a process that does not lead its team: step for as long as the leader does."""
    team = trainer.hardware.team
    with deferred_interrupts() as interrupted:
        stop = trainer.step == trainer.method.settings.steps
        while not stop:
            trainer.advance()
            trainer.updates.logged.clear()
            stop = team.anyone(interrupted.is_set())
        team.anyone(True)
