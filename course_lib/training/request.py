"""What the user asked `train` for, and what that means for a new or a started run."""

import dataclasses
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from course_lib.data.dataset import format_domains, parse_domains
from course_lib.errors import CourseError, choose
from course_lib.methods.contract import Method
from course_lib.training.checkpoints import find_model, read_model_record


@dataclass(frozen=True)
class Request:
    """Only what was typed. `None` leaves the choice to the run, or to the defaults."""

    kind: type[Method]
    data: tuple[str, ...]
    out: Path
    origins: Mapping[str, str] | None = None
    preset: str | None = None
    seed: int | None = None
    init: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)

    def command(self) -> str:
        options = [("--data", source) for source in self.data]
        named = {
            "--out": self.out,
            "--domains": self.origins and format_domains(self.origins),
            "--preset": self.preset,
            "--seed": self.seed,
            "--init": self.init,
            "--steps": self.changes.get("steps"),
        }
        options += [(option, str(value)) for option, value in named.items() if value is not None]
        options += [("--set", f"{k}={v}") for k, v in self.changes.items() if k != "steps"]
        return shlex.join(["course-lib", "train", self.kind.name, *sum(options, ())])

    def new_config(self, default_preset: str) -> dict[str, Any]:
        """The preset, then the architecture of `init`, then the typed settings."""
        preset = choose("preset", self.preset or default_preset, self.kind.presets)
        settings = self.kind.presets[preset]
        if self.init:
            donor = read_model_record(find_model(self.init))
            if donor["method"] != self.kind.name:
                raise CourseError(
                    f"{self.init} is a {donor['method']} model, not {self.kind.name}."
                )
            settings = settings.with_changes(
                self.kind.settings_from(donor["settings"]).architecture()
            )
        bundled = self.kind.bundled_domains.get(",".join(self.data).lower())
        return {
            "method": self.kind.name,
            "command": self.command(),
            "data": list(self.data),
            "domains": self.origins or (parse_domains(bundled) if bundled else None),
            "preset": preset,
            "seed": self.seed or 0,
            "init": self.init,
            "settings": dataclasses.asdict(settings.with_changes(self.changes)),
        }

    def check_against(self, config: Mapping[str, Any]) -> None:
        """Refuse to continue a run if anything typed now contradicts it."""
        if config["method"] != self.kind.name:
            raise self.refusal(config, f"is a {config['method']} run")
        stored = self.kind.settings_from(config["settings"])
        before, now = (dataclasses.asdict(s) for s in (stored, stored.with_changes(self.changes)))
        typed = {
            "preset": self.preset and self.preset.lower(),
            "seed": self.seed,
            "init": self.init,
        }
        for name, value in typed.items():
            if value is not None:
                before[name], now[name] = config[name], value
        # A feed may add domains, such as `not-smiling`, to those that were first typed.
        first_words = pairwise(shlex.split(config["command"].lower()))
        if self.origins and ("--domains", format_domains(self.origins).lower()) not in first_words:
            before["domains"] = format_domains(config["domains"]).lower()
            now["domains"] = format_domains(self.origins).lower()
        if clashes := [f"{k}={before[k]} (not {now[k]})" for k in now if now[k] != before[k]]:
            raise self.refusal(config, f"was started with {', '.join(clashes)}")

    def refusal(self, config: Mapping[str, Any], reason: str) -> CourseError:
        data = [word for source in config["data"] for word in ("--data", source)]
        carry_on = ["course-lib", "train", config["method"], *data, "--out", str(self.out)]
        return CourseError(
            f"{self.out} {reason}. For a new run choose another --out, with --init {self.out} to "
            f"keep these weights. To carry on: {shlex.join(carry_on)}"
        )
