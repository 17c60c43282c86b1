"""A recorded experiment: variants of one recipe, scored and drawn on the same test pictures."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from course_lib.data.recorded import RECORD_FILE
from course_lib.labs import held_out
from course_lib.methods.contract import Method
from tools.recipes import Recipe

# One variant's scores, and its named batches of pictures.
Measure = Callable[[Any], tuple[dict[str, float], dict[str, Tensor]]]
MOST_TESTED = 500


def test_pictures(model: Method, data: str) -> list[Tensor]:
    """A bundled set's test split, which no run has seen, in each of the model's domains."""
    return held_out(model, data, MOST_TESTED)


@dataclass(frozen=True)
class Experiment:
    name: str
    variants: Mapping[str, Recipe]
    measure: Measure

    def runs(self) -> dict[str, Recipe]:
        """The variants by the name of their run folders."""
        return {f"{self.name}.{variant}": recipe for variant, recipe in self.variants.items()}

    def examples_seen(self, models: Mapping[str, Method]) -> int:
        """A comparison is fair only if this is one number."""
        (seen,) = {sum(map(m.batch_size, range(m.record["step"]))) for m in models.values()}
        return seen

    def recorded_examples(self, folder: Path) -> int:
        path = folder / self.name / RECORD_FILE
        return json.loads(path.read_text())["examples_seen"] if path.exists() else 0
