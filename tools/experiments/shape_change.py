"""Turning a head, which moves every feature: DiscoGAN's bottleneck against CycleGAN's ResNet."""

from torch import Tensor

from course_lib.data.faces import FACTORS
from course_lib.methods.translator import Translator
from course_lib.metrics.paired import l1
from course_lib.metrics.probe import read_factors
from course_lib.metrics.recognition import faces_recognised
from tools.checkpoints import CYCLEGAN, DISCOGAN
from tools.experiments.experiment import Experiment, test_pictures
from tools.experiments.faces import agreement, flaws
from tools.recipes import Recipe

BOTTLENECK = DISCOGAN.but(steps=2500, batch=8, warm_up=0.5)
# The paper's generator, with no shortcut, and a critic that sees patches of 34 px.
RESNET = (
    Recipe("cyclegan", DISCOGAN.data, DISCOGAN.domains, CYCLEGAN)
    .but(steps=2500, batch=8)
    .but(ema=2000, size=64, width=16, blocks=3, identity=0, critic_width=32, critic_halvings=2)
)


def measure(model: Translator) -> tuple[dict[str, float], dict[str, Tensor]]:
    x, _ = test_pictures(model, "faces")
    output, yaw = model.translate(x, to="right"), FACTORS.index("yaw")
    scores = {
        "recognised": faces_recognised(output, "not-facing-left"),
        "yaw_before": read_factors(x)[:, yaw].mean().item(),
        "yaw_after": read_factors(output)[:, yaw].mean().item(),
        "round_trip_l1": l1(model.translate(output, to="left"), x).mean().item(),
    }
    return scores | flaws(output) | agreement(output, x, "kept"), {}


EXPERIMENT = Experiment("shape-change", {"discogan": BOTTLENECK, "cyclegan": RESNET}, measure)
