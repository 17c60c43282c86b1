import pytest
import torch
from torch import nn

from course_lib.data.feeds import Description
from course_lib.methods.contract import Method, Optimiser
from course_lib.methods.settings import Settings
from course_lib.training.hardware import Hardware
from course_lib.training.trainer import Trainer


class Slope(Method):
    """Two weights under a constant gradient, which Adam moves by exactly its rate."""

    inference_networks = ("a",)
    score = evaluate = None

    def __init__(self, interval=0, **settings):
        super().__init__(Settings(**{"lr": 1, "decay": 0} | settings), Description(("x",)))
        self.a, self.b = (nn.Linear(1, 1, bias=False) for _ in "ab")
        self.a.register_buffer("stage", torch.zeros(()))
        self.interval = interval
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def optimisers(self):
        return {
            "a": Optimiser([self.a], lazy_interval=self.interval),
            "b": Optimiser([self.b], rate=0.5),
        }

    def training_step(self, batch, step):
        self.a.stage.fill_(step.number)
        step.update("a", {"loss": -(self.a.weight + self.b.weight).sum()})
        step.lazily("a", lambda: {"penalty": -self.a.weight.sum() / self.interval})


class NoData:
    example_axis = 0

    def batch(self, seed, step, count):
        return ()


def trained(method, steps):
    trainer = Trainer(method, NoData(), Hardware.fastest("cpu", "float32"))
    for _ in range(steps):
        trainer.advance()
    return trainer


def test_a_phase_touches_only_its_own_networks():
    method = trained(Slope(), 3).method
    assert method.a.weight.item() == pytest.approx(3)
    assert method.b.weight.item() == 0 and method.b.weight.grad is None


def test_one_phase_can_move_several_optimisers_at_their_own_rates():
    trainer = trained(Slope(), 0)
    trainer.updates.follow_schedules()
    a, b = trainer.method.a.weight, trainer.method.b.weight
    trainer.updates.update(["a", "b"], {"loss": -(a + b).sum()})
    assert (a.item(), b.item()) == pytest.approx((1, 0.5))
    trainer.updates.reset("a")
    trainer.updates.update("a", {"loss": a.sum()})  # with no momentum left, a full step back
    assert a.item() == pytest.approx(0, abs=1e-6)


def test_the_rate_falls_in_a_line_over_the_last_part():
    method = trained(Slope(steps=8, decay=0.5), 8).method
    assert method.a.weight.item() == pytest.approx(5 + 0.75 + 0.5 + 0.25)


def test_a_lazy_term_is_multiplied_by_its_interval_and_keeps_the_overall_pace():
    trainer = trained(Slope(interval=4), 8)
    assert [names for names, _ in trainer.updates.logged].count(("penalty",)) == 2
    assert trainer.method.a.weight.item() == pytest.approx(8, rel=1e-5)  # 10 updates of 4/5
    assert trainer.updates.optimisers["a"].defaults["betas"][0] == pytest.approx(0.5**0.8)


def test_the_average_lags_by_its_half_life_and_copies_buffers():
    trainer = trained(Slope(ema=4, batch=4), 60)  # a half-life of one step lags a ramp by one
    assert trainer.model.a.weight.item() == pytest.approx(59, rel=1e-5)
    assert trainer.model.a.stage == 59 and not hasattr(trainer.model, "b")
    assert trained(Slope(ema=0), 5).model.a.weight.item() == pytest.approx(5)


def test_a_penalty_sees_the_true_gradient_under_loss_scaling():
    updates = Trainer(Slope(), NoData(), Hardware.fastest("cpu", "float16")).updates
    x = torch.tensor([1e-4], requires_grad=True)
    tiny = ((x.half() * 1e-4) * 1e-4).float()  # its gradient underflows float16 unless scaled
    assert updates.gradient(tiny, of=x).item() == pytest.approx(1e-8, rel=0.01)


@pytest.mark.parametrize(
    ("capability", "dtype"),
    [((6, 0), torch.float32), ((7, 5), torch.float16), ((9, 0), torch.bfloat16)],
)
def test_precision_follows_what_the_gpu_really_has(monkeypatch, capability, dtype):
    monkeypatch.setattr("course_lib.training.hardware.find_device", torch.device)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert Hardware.fastest("cuda").dtype == dtype


@pytest.mark.parametrize(("orthogonal", "moved"), [(False, [1, 1, 1, 1]), (True, [1, 1, 1, -1])])
def test_an_orthogonal_step_follows_the_polar_factor(orthogonal, moved):
    method = Slope(orthogonal=orthogonal)
    method.a.weight = nn.Parameter(torch.zeros(2, 2))
    updates = trained(method, 0).updates
    updates.follow_schedules()
    # This symmetric matrix has a negative determinant, so its polar factor is a reflection.
    slope = torch.tensor([[3.0, 2.0], [2.0, 0.1]])
    updates.update("a", {"loss": -(slope * method.a.weight).sum()})
    assert method.a.weight.flatten().tolist() == pytest.approx(moved)
