"""StarGAN v2 with each of its four terms removed in turn."""

import torch
from torch import Tensor

from course_lib.methods.stargan2 import StarGAN2
from course_lib.metrics.paired import l1
from course_lib.metrics.recognition import faces_recognised
from tools.checkpoints import STARGAN2
from tools.experiments.experiment import Experiment, test_pictures
from tools.experiments.faces import agreement, flaws

FULL = STARGAN2.but(steps=1600, warm_up=0.35, identity=5, depth=2, blocks=1)
# The paper's four terms alone, with nothing else to say that colour is style.
UNAIDED = FULL.but(relief=False, identity=0, warm_up=0, lr=5e-4, beta1=0, cycle=1, diversity=2)


def measure(model: StarGAN2) -> tuple[dict[str, float], dict[str, Tensor]]:
    short, long = test_pictures(model, "faces")
    x, reference = short[: len(long)], long[: len(short)]
    styles = torch.cat([model.style("long", seed) for seed in range(len(x))])
    drawn, other = model.render(x, styles), model.render(x, styles.roll(1, 0))
    guided = model.translate(x, "long", reference=reference)
    scores = {
        "recognised": faces_recognised(drawn, "long-hair"),
        "diversity": l1(drawn, other).mean().item(),
        "round_trip_l1": l1(model.translate(drawn, "short", reference=x), x).mean().item(),
    }
    scores |= (
        flaws(drawn) | agreement(guided, x, "source") | agreement(guided, reference, "reference")
    )
    return scores, {}


TERMS = ("adversarial", "style", "diversity", "cycle")
EXPERIMENT = Experiment(
    "stargan2-ablations",
    {"full": FULL}
    | {f"no-{term}": FULL.but(**{term: 0}) for term in TERMS}
    | {"unaided": UNAIDED, "unaided-no-diversity": UNAIDED.but(diversity=0)},
    measure,
)
